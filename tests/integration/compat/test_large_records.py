"""Records above every default size limit."""

import secrets

import pytest

from clients.group import Group
from clients.scene import Scene
from clients.table import cases
from harness.records import Record, produce, read_all

MIB = 1 << 20
RAISED = {"max.message.bytes": 10 * MIB}


@pytest.mark.parametrize(
    ("client", "layout"),
    cases("stack", protocol="classic", default=["java4", "librdkafka", "sarama"])
    + [("java4", "merge"), ("librdkafka", "hash")],
)
def test_records_of_megabytes_arrive(sandbox, clients, client, layout):
    scene = Scene(sandbox, layout, config=RAISED)
    # Random text, so that even the compressed batch is above 2 MiB.
    expected = scene.write(1, scene.source_partitions[:1], padding=secrets.token_urlsafe(2 * MIB))
    expected += scene.write(1)
    group = Group(clients, scene, client)
    group.join()
    group.receive(expected)
    assert group.errors == []


def test_a_real_topic_takes_a_record_of_megabytes(sandbox):
    scene = Scene(sandbox)
    topic = scene.cluster.create_topic(sandbox.name("real"), config=RAISED)
    record = Record(topic, b"key", secrets.token_bytes(5 * MIB))
    written = produce(scene.bootstrap, [record], config={"message.max.bytes": 10 * MIB})
    assert read_all(scene.bootstrap, topic) == written
