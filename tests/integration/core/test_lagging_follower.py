"""Virtual partitions have no epochs, so old metadata can send a client back to a deposed leader."""

from core.plain import PlainTopics
from harness import wire
from harness.batches import fetch_request
from harness.wait import wait_until

OUT_OF_RANGE, NOT_LEADER = 1, 6
# A new follower waits for more bytes than there are, so its log stays empty.
SLOW_FOLLOWERS = {
    "replica.fetch.min.bytes": 1 << 20,
    "replica.fetch.wait.max.ms": 120_000,
    "replica.lag.time.max.ms": 120_000,
    "replica.socket.timeout.ms": 120_000,
}


def error_of_fetch(address, topic, offset):
    request = fetch_request(topic, {0: offset})
    return wire.call(address, request).responses[0].partitions[0].error_code


def test_a_follower_that_is_behind_does_not_make_a_reader_reset(sandbox):
    cluster = sandbox.private_cluster(2, settings=SLOW_FOLLOWERS)
    topics = PlainTopics(sandbox, ["spr"]).create()
    source = topics.source("spr")
    topics.write(10)
    leader = cluster.leader(source, 0)
    follower = 3 - leader
    cluster.reassign(source, 0, [leader, follower])
    wait_until(
        lambda: error_of_fetch(cluster.addresses[follower], source, 5) == OUT_OF_RANGE,
        "the follower's empty log",
    )
    proxy = topics.serve()

    assert error_of_fetch(proxy.broker_address(follower), topics.topic, 5) == NOT_LEADER
    assert error_of_fetch(proxy.broker_address(follower), topics.topic, 10) == NOT_LEADER
    assert error_of_fetch(proxy.broker_address(leader), topics.topic, 5) == 0
    assert error_of_fetch(proxy.broker_address(leader), topics.topic, 11) == OUT_OF_RANGE
