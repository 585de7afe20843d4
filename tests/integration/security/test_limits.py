"""The `limits` section, and requests that would cause far more work than their size."""

import os
import resource
import socket
import struct

import pytest
from kafka.protocol import consumer

from core.plain import PlainTopics
from harness import wire
from harness.proxy import is_sanitized
from harness.records import Record, produce, read_all
from harness.wait import wait_until
from security import asking
from security.asking import build

MIB = 1 << 20
# docs/limits.md states these.
CONNECTION_BYTES = 64 * 1024
MEMORY_MB = 64


@pytest.fixture(scope="module")
def topics(module_sandbox):
    """12 MiB that don't compress, all on broker 1."""
    topics = PlainTopics(module_sandbox).create_on_one_broker()
    topics.write(250, padding=os.urandom(16 * 1024))
    return topics


@pytest.fixture
def many_files():
    limits = resource.getrlimit(resource.RLIMIT_NOFILE)
    assert limits[1] >= 5000, "the proxy needs two files for each connection: raise `ulimit -Hn`"
    resource.setrlimit(resource.RLIMIT_NOFILE, (limits[1], limits[1]))
    yield
    resource.setrlimit(resource.RLIMIT_NOFILE, limits)


def is_served(proxy, topics):
    try:
        return bool(wire.call(proxy.bootstrap, asking.list_topics([topics.topic])).topics)
    except ConnectionError:
        return False


def never_reading(address, request):
    """Sends more requests than the kernel's buffers can hold the replies to."""
    connection = wire.Connection(address)
    connection.socket.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 4096)
    for _ in range(150):
        connection.send(request)
    return connection


def test_2000_connections_with_100_never_reading_stay_within_the_bound(sandbox, topics, many_files):
    table = topics.route_table()
    merged = topics.route_table(topic=sandbox.name("merged"), layout="merge", partitions=1)
    table["routes"] += merged["routes"]
    proxy = sandbox.proxy(table, limits={"memory_mb": MEMORY_MB, "stall_ms": 1000})
    merged_topic = sandbox.name("merged")
    first = read_all(proxy.bootstrap, merged_topic)[0].offset
    before = proxy.memory_bytes("VmHWM")

    ping = asking.list_offsets(topics.topic, [0])
    quiet = [sandbox.enter(wire.Connection(proxy.broker_address(1 + n % 3))) for n in range(1900)]
    greedy = [
        asking.fetch(topics.topic, [(0, 0), (1, 0), (2, 0)]),
        asking.fetch(topics.source("spr"), [(0, 0)]),
        asking.fetch(merged_topic, [(0, first)]),
    ]
    for n in range(100):
        sandbox.enter(never_reading(proxy.broker_address(1), greedy[n % 3]))

    for connection in quiet:
        connection.send(ping)
    assert all(connection.receive(ping).topics for connection in quiet)
    assert read_all(proxy.bootstrap, topics.topic) == topics.union()
    assert len(read_all(proxy.bootstrap, merged_topic)) == len(topics.written)
    proxy.wait_for_log("for longer than limits.stall_ms")

    growth = proxy.memory_bytes("VmHWM") - before
    print(f"the peak grew by {growth / MIB:.0f} MiB")
    if not is_sanitized():
        assert growth < MEMORY_MB * MIB + 2000 * CONNECTION_BYTES


def test_requests_larger_than_all_the_memory_take_turns(sandbox, topics):
    proxy = sandbox.proxy(topics.route_table(), limits={"memory_mb": 8, "stall_ms": 60000})
    real = sandbox.cluster.create_topic(
        sandbox.name("large"), 3, config={"max.message.bytes": 20 * MIB}
    )
    records = [Record(real, None, bytes([n]) * 9 * MIB, partition=n) for n in range(3)]
    written = produce(proxy.bootstrap, records, config={"message.max.bytes": 20 * MIB})
    assert read_all(proxy.bootstrap, real) == written


def test_half_sent_requests_cannot_keep_the_memory(sandbox, topics):
    proxy = sandbox.proxy(topics.route_table(), limits={"memory_mb": 8, "stall_ms": 300})
    for _ in range(4):
        connection = sandbox.enter(wire.Connection(proxy.bootstrap))
        connection.socket.sendall(struct.pack(">i", 5 * MIB) + bytes(1000))
    proxy.wait_for_log("for longer than limits.stall_ms")
    assert read_all(proxy.bootstrap, topics.topic) == topics.union()


def test_connections_over_the_limit_are_refused_until_one_leaves(sandbox, topics):
    proxy = sandbox.proxy(topics.route_table(), limits={"connections": 2})
    first, second = (sandbox.enter(wire.Connection(proxy.bootstrap)) for _ in range(2))
    assert all(connection.call(asking.list_topics()) for connection in (first, second))
    assert not is_served(proxy, topics)
    proxy.wait_for_log("2 connections already", "limits.connections")
    first.socket.close()
    wait_until(lambda: is_served(proxy, topics), "the free place")


@pytest.mark.parametrize(
    ("limits", "cause"),
    [
        ({"request_bytes": 1024}, "over the limit of 1024"),
        ({"response_bytes": 4096}, "from the broker: a frame of"),
    ],
)
def test_a_connection_over_a_limit_is_closed_with_the_cause(sandbox, topics, limits, cause):
    proxy = sandbox.proxy(topics.route_table(), limits=limits)
    with wire.Connection(proxy.broker_address(1)) as connection:
        connection.send(asking.fetch(topics.source("spr"), [(n, 0) for n in range(50)]))
        asking.read_to_close(connection)
    proxy.wait_for_log(cause)


def test_an_idle_connection_is_closed(sandbox, topics):
    proxy = sandbox.proxy(topics.route_table(), limits={"idle_ms": 200})
    with wire.Connection(proxy.bootstrap) as connection:
        assert asking.read_to_close(connection) == b""
    proxy.wait_for_log("no request within limits.idle_ms")


def test_running_out_of_descriptors_drops_connections_and_not_the_process(sandbox, topics):
    proxy = sandbox.proxy(topics.route_table())
    in_use = len(os.listdir(f"/proc/{proxy.process.pid}/fd"))
    _, most = resource.prlimit(proxy.process.pid, resource.RLIMIT_NOFILE)
    resource.prlimit(proxy.process.pid, resource.RLIMIT_NOFILE, (in_use + 20, most))
    connections = [wire.Connection(proxy.bootstrap) for _ in range(60)]
    proxy.wait_for_log("Too many open files")
    for connection in connections:
        connection.socket.close()
    wait_until(lambda: is_served(proxy, topics), "descriptors to be free")


def test_running_out_of_memory_drops_connections_and_not_the_process(sandbox, topics):
    env = {
        name: f"{os.environ.get(name, '')} allocator_may_return_null=1"
        for name in ("ASAN_OPTIONS", "TSAN_OPTIONS")
    }
    proxy = sandbox.proxy(topics.route_table(), env=env)
    assert is_served(proxy, topics)
    limits = resource.prlimit(proxy.process.pid, resource.RLIMIT_AS)
    size = proxy.memory_bytes("VmSize")
    resource.prlimit(proxy.process.pid, resource.RLIMIT_AS, (size + 16 * MIB, limits[1]))
    with wire.Connection(proxy.bootstrap) as connection:
        connection.socket.sendall(struct.pack(">i", 100 * MIB))
        assert asking.read_to_close(connection) == b""
    resource.prlimit(proxy.process.pid, resource.RLIMIT_AS, limits)
    proxy.wait_for_log("out of memory for a frame")
    assert is_served(proxy, topics)


def test_repeats_in_a_request_cost_no_more_requests_to_the_broker(sandbox, topics):
    proxy = sandbox.proxy(topics.route_table())
    with wire.Connection(proxy.broker_address(1)) as connection:
        (listed,) = connection.call(asking.list_offsets(topics.topic, [0] * 20000)).topics
        assert [p.error_code for p in listed.partitions] == [0] + [42] * 19999

        asked = [{"name": topics.topic, "partition_indexes": [0]}]
        groups = [{"group_id": sandbox.name("group"), "topics": asked}] * 20000
        reply = connection.call(build(consumer.OffsetFetchRequest, version=8, groups=groups))
        assert len(reply.groups) == 1

        connection.send(asking.fetch(topics.topic, [(0, offset) for offset in range(20000)]))
        assert asking.read_to_close(connection) == b""
    proxy.wait_for_log("a Fetch names one partition twice")


def test_a_huge_assignment_is_translated_in_linear_time(sandbox, topics):
    """Comparing each pair of its partitions would outlast the socket's timeout."""
    proxy = sandbox.proxy(topics.route_table())
    given = [{"member_id": "m", "assignment": asking.assignment("other", range(1_000_000))}]
    request = build(
        consumer.SyncGroupRequest,
        version=5,
        group_id="none",
        protocol_type="consumer",
        assignments=given,
    )
    assert wire.call(proxy.bootstrap, request).error_code != 0


def test_a_request_with_too_many_entries_is_refused(sandbox, topics):
    proxy = sandbox.proxy(topics.route_table())
    with wire.Connection(proxy.bootstrap) as connection:
        empty_names = struct.pack(">i", 1_000_000) + bytes(2_000_000)
        asking.send_frame(connection, struct.pack(">hhih", 3, 1, 1, -1) + empty_names)
        assert asking.read_to_close(connection) == b""
    proxy.wait_for_log("a Metadata request has too many entries")
