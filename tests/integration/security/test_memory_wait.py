"""A request that waits for memory still notices that its client has left, and a drain."""

import signal
import struct

import pytest

from core.plain import PlainTopics
from harness import wire
from harness.batches import leader_address
from harness.records import Record, produce
from operations.observe import wait_for_metric

from . import asking

MIB = 1 << 20
LARGE_BYTES = 7 * MIB  # over three quarters of the memory


@pytest.fixture
def proxy(sandbox):
    """One connection has the turn to go ahead outside the count, and keeps it."""
    proxy = PlainTopics(sandbox).serve(limits={"memory_mb": 8, "stall_ms": 600_000})
    with wire.Connection(proxy.bootstrap) as hog:
        # More than sockets hold, so the proxy is reading it when this returns.
        hog.socket.sendall(struct.pack(">i", 50 * MIB) + bytes(49 * MIB))
        yield proxy


def test_a_client_that_leaves_frees_its_place(proxy):
    with wire.Connection(proxy.bootstrap) as connection:
        connection.call(asking.list_topics([]))
        connection.socket.sendall(struct.pack(">i", LARGE_BYTES))
        wait_for_metric(proxy, 2, "kfanin_connections")

    wait_for_metric(proxy, 1, "kfanin_connections")


def test_a_drain_drops_a_fetch(sandbox, proxy):
    limit = 2 * LARGE_BYTES
    topic = sandbox.cluster.create_topic(sandbox.name("large"), config={"max.message.bytes": limit})
    record = Record(topic, None, bytes(LARGE_BYTES))
    produce(sandbox.cluster.bootstrap, [record], config={"message.max.bytes": limit})
    with wire.Connection(leader_address(proxy.bootstrap, topic)) as connection:
        connection.call(asking.list_topics([]))
        connection.send(asking.fetch(topic, [(0, 0)]))

        proxy.process.send_signal(signal.SIGTERM)

        assert asking.read_to_close(connection) == b""
    assert "connections that are still busy" not in proxy.log
    proxy.stop()
