"""The commit marker that ends a filtered tail, and the distance that librdkafka needs from it."""

import pytest
from kafka.protocol.metadata import ApiVersionsRequest

from harness import wire
from harness.batches import batches_of, fetch, fetch_request, leader_address
from harness.companies import origins
from harness.records import Record, produce
from harness.wait import wait_until


def kinds_of(part):
    return ["marker" if batch.is_control_batch else "records" for batch in batches_of(part)]


@pytest.mark.parametrize(
    ("software", "first_reply"),
    [("apache-kafka-java", ["records", "marker"]), ("confluent-kafka-python", ["records"])],
)
def test_only_librdkafka_gets_the_marker_apart_from_records(sandbox, software, first_reply):
    source, topic = sandbox.cluster.create_topic(sandbox.name("spr")), sandbox.name("all")
    produce(sandbox.cluster.bootstrap, [Record(source, b"k", b'{"N": %d}' % n) for n in range(3)])
    route = {"topic": topic, "source": sandbox.name("{empresa}"), "where": "N = 0"}
    formats = {"key": {"format": "string"}, "value": {"format": "json"}}
    proxy = sandbox.proxy({"origins": origins(["spr"]), "routes": [route | formats]})
    wait_until(lambda: fetch(proxy.bootstrap, topic).records, "the plan")
    connection = sandbox.enter(wire.Connection(leader_address(proxy.bootstrap, topic)))
    connection.call(
        ApiVersionsRequest(version=3, client_software_name=software, client_software_version="1")
    )

    def read(offset):
        return connection.call(fetch_request(topic, {0: offset})).responses[0].partitions[0]

    assert kinds_of(read(0)) == first_reply
    wait_until(lambda: kinds_of(read(1)) == ["marker"], "the position to reach the end")
    assert batches_of(read(1))[0].base_offset == 2
