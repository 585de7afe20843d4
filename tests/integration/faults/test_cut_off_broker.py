"""A broker that can't reach the controller goes on answering, as if it still led its partitions."""

from faults.quorum import Quorum
from harness import wire
from harness.batches import fetch_request, leader_address, produce_request
from harness.records import Reader
from harness.wait import wait_until
from merged.topics import MergedTopics

OUT_OF_RANGE, NOT_LEADER = 1, 6
HUNG_UP = "hung up"


def outcome(connection, topic, offset):
    try:
        reply = connection.call(fetch_request(topic, {0: offset}))
    except ConnectionError:
        return HUNG_UP
    return reply.responses[0].partitions[0].error_code


def test_its_old_view_neither_resets_a_reader_nor_stalls_one(sandbox):
    """Discovery asks that very broker, which is the only one that the proxy is told of."""
    quorum = Quorum(sandbox)
    cluster = quorum.cluster
    topics = MergedTopics(sandbox, companies=["spr"]).create(replicas=3)
    source, stack = topics.source("spr"), sandbox.name("stack")
    topics.write(10)
    old = cluster.leader(source)
    table = topics.route_table()
    table["routes"].append(
        {"topic": stack, "source": topics.source("{empresa}"), "key": {"format": "string"}}
    )
    proxy = sandbox.proxy(table, upstream={"bootstrap": [cluster.addresses[old]]})
    readers = [sandbox.enter(Reader(proxy.bootstrap)).assign(t) for t in (topics.topic, stack)]
    for reader in readers:
        reader.read(10)
    direct = sandbox.enter(wire.Connection(cluster.addresses[old]))
    proxied = sandbox.enter(wire.Connection(proxy.broker_address(old)))
    assert outcome(proxied, stack, 10) == 0

    with quorum.cut_off(old) as others:
        later = produce_request(source, [b"later"] * 10)

        def is_written():
            reply = wire.call(leader_address(others[0], source), later)
            return reply.responses[0].partition_responses[0].error_code == 0

        wait_until(is_written, "the new leader")
        assert outcome(direct, source, 15) == OUT_OF_RANGE
        assert wait_until(lambda: outcome(proxied, stack, 15), "an error") in (NOT_LEADER, HUNG_UP)
        for reader in readers:
            assert [record.value for record in reader.read(10)] == [b"later"] * 10
        leader = sandbox.enter(wire.Connection(leader_address(proxy.bootstrap, stack)))
        assert wait_until(lambda: outcome(leader, stack, 21), "an error") == OUT_OF_RANGE
