"""SIGTERM drains: nothing new is taken, and what was asked is answered or safe to ask again."""

import signal
import socket

import pytest
from kafka.protocol.admin import DescribeGroupsRequest
from kafka.protocol.consumer import JoinGroupRequest
from kafka.protocol.metadata import MetadataRequest

from core.plain import PlainTopics
from harness import wire
from harness.batches import fetch_request, leader_address, produce_request
from harness.ports import is_listening
from harness.wait import wait_until

LONG_MS = 80_000
AT_DEADLINE = "connections that are still busy"


@pytest.fixture(scope="module")
def topics(module_sandbox):
    return PlainTopics(module_sandbox).create()


def connect(sandbox, address):
    """A connection that the proxy is known to have accepted."""
    connection = sandbox.enter(wire.Connection(address))
    connection.call(MetadataRequest(version=12, topics=[]))
    return connection


def begin_drain(proxy):
    proxy.process.send_signal(signal.SIGTERM)
    proxy.wait_for_log("stopping on SIGTERM")
    proxy.wait_for_status("/readyz", 503)


def join_request(group, member_id=""):
    protocol = JoinGroupRequest.JoinGroupRequestProtocol(name="any", metadata=b"")
    return JoinGroupRequest(
        version=3,
        group_id=group,
        session_timeout_ms=LONG_MS,
        rebalance_timeout_ms=LONG_MS,
        member_id=member_id,
        protocol_type="test",
        protocols=[protocol],
    )


class SlowJoin:
    """A JoinGroup through the proxy, which the broker holds until another member joins again."""

    def __init__(self, sandbox, proxy):
        self.group = sandbox.name("group")
        coordinator = sandbox.cluster.coordinator(self.group)
        self.other = sandbox.enter(wire.Connection(sandbox.cluster.addresses[coordinator]))
        self.other_id = self.other.call(join_request(self.group)).member_id
        self.connection = connect(sandbox, proxy.broker_address(coordinator))
        self.request = join_request(self.group)
        self.connection.send(self.request)
        describe = DescribeGroupsRequest(version=5, groups=[self.group])
        wait_until(lambda: len(self.other.call(describe).groups[0].members) == 2, "the join")

    def finish(self):
        self.other.call(join_request(self.group, self.other_id))
        return self.connection.receive(self.request)


def test_a_drain_takes_nothing_new_and_answers_what_was_asked(sandbox, topics):
    proxy = sandbox.proxy(topics.route_table())
    idle = connect(sandbox, proxy.bootstrap)
    join = SlowJoin(sandbox, proxy)

    begin_drain(proxy)

    assert proxy.get("/readyz") == (503, "shutting down\n")
    assert proxy.get("/healthz")[0] == 200
    assert not any(map(is_listening, range(proxy.port, proxy.port + 5)))
    assert idle.socket.recv(1) == b""
    assert join.finish().error_code == 0
    proxy.wait_for_exit()
    assert AT_DEADLINE not in proxy.log


def test_every_write_that_was_sent_is_acknowledged(sandbox, topics):
    topic = sandbox.cluster.create_topic(sandbox.name("real"))
    proxy = sandbox.proxy(topics.route_table())
    connection = connect(sandbox, leader_address(proxy.bootstrap, topic))
    connection.socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    requests = [produce_request(topic, [b"x"]) for _ in range(10)]
    # While it is stopped, the requests and the signal both wait for it.
    proxy.process.send_signal(signal.SIGSTOP)
    for request in requests:
        connection.send(request)
    proxy.process.send_signal(signal.SIGTERM)
    proxy.process.send_signal(signal.SIGCONT)

    replies = [connection.receive(request) for request in requests]

    assert [r.responses[0].partition_responses[0].base_offset for r in replies] == list(range(10))
    proxy.wait_for_exit()


def test_long_polls_do_not_hold_up_the_exit(sandbox, topics):
    (route,) = topics.route_table()["routes"]
    merged = {**route, "topic": sandbox.name("merged"), "layout": "merge", "partitions": 1}
    proxy = sandbox.proxy(topics.route_table(), routes=[route, merged])
    polls = []
    for topic in (merged["topic"], topics.topic, topics.source("spr")):
        connection = connect(sandbox, leader_address(proxy.bootstrap, topic))
        request = fetch_request(topic, {0: 0}, max_wait_ms=LONG_MS)
        connection.send(request)
        polls.append((connection, request))

    proxy.stop()

    assert AT_DEADLINE not in proxy.log
    (connection, request), *held_by_brokers = polls
    assert connection.receive(request).responses[0].partitions[0].error_code == 0
    assert [connection.socket.recv(1) for connection, _ in held_by_brokers] == [b"", b""]


def test_a_second_signal_does_not_wait(sandbox, topics):
    proxy = sandbox.proxy(topics.route_table())
    join = SlowJoin(sandbox, proxy)
    begin_drain(proxy)

    proxy.stop()

    assert join.connection.socket.recv(1) == b""
    assert AT_DEADLINE not in proxy.log


def test_the_deadline_ends_a_request_that_never_finishes(sandbox, topics):
    proxy = sandbox.proxy(topics.route_table())
    SlowJoin(sandbox, proxy)

    proxy.stop()

    assert f"closing 1 {AT_DEADLINE}" in proxy.log
