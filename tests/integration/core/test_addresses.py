"""No client learns a broker's own address, and a leader move loses nothing.

The proxy advertises "localhost" here and the brokers "127.0.0.1", so a reply that holds the
brokers' host anywhere in its bytes is a leak.
"""

import json
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import pytest
from kafka.protocol.admin import DescribeClusterRequest
from kafka.protocol.metadata import FindCoordinatorRequest, MetadataRequest

from core.plain import PlainTopics
from harness import wire
from harness.batches import fetch_request, produce_request, topic_id
from harness.cluster import metadata
from harness.ports import HOST
from harness.records import Reader, by_partition, read_all

NOT_LEADER = 6
ADVERTISED = {"advertised_host": "localhost"}


@pytest.fixture(scope="module")
def moved(module_sandbox):
    """A source whose leader has moved from broker `old` to broker `new`."""
    cluster = module_sandbox.cluster
    topics = PlainTopics(module_sandbox).create(replicas=3)
    proxy = topics.serve(listen=ADVERTISED)
    source = topics.source("spr")
    old = cluster.leader(source)
    new = cluster.move_leader(source)
    return SimpleNamespace(proxy=proxy, virtual=topics.topic, real=source, old=old, new=new)


def ask(cluster, moved, request, direct_request=None):
    """Asks the old leader through the proxy, once it is clear that its own reply would leak."""
    with wire.Connection(cluster.addresses[moved.old]) as direct:
        direct.call(direct_request or request)
        assert HOST.encode() in direct.last_frame
    with wire.Connection(moved.proxy.broker_address(moved.old)) as connection:
        reply = connection.call(request)
        assert HOST.encode() not in connection.last_frame
    return reply


def assert_through_proxy(proxy, nodes, id_field="node_id"):
    assert nodes
    for node in nodes:
        assert (node.host, node.port) == ("localhost", proxy.port + 1 + getattr(node, id_field))


@pytest.mark.parametrize("version", range(14))
def test_metadata(cluster, moved, version):
    asked = [MetadataRequest.MetadataRequestTopic(name=moved.real)]

    reply = ask(cluster, moved, MetadataRequest(version=version, topics=asked))

    assert len(reply.brokers) == 3
    assert_through_proxy(moved.proxy, reply.brokers)


@pytest.mark.parametrize("version", range(7))
def test_find_coordinator(cluster, moved, version):
    keys = {"key": "a"} if version < 4 else {"coordinator_keys": ["a", "b", "c"]}

    reply = ask(cluster, moved, FindCoordinatorRequest(version=version, **keys))

    assert_through_proxy(moved.proxy, [reply] if version < 4 else reply.coordinators)


@pytest.mark.parametrize("version", range(3))
def test_describe_cluster(cluster, moved, version):
    reply = ask(cluster, moved, DescribeClusterRequest(version=version))

    assert_through_proxy(moved.proxy, reply.brokers, "broker_id")


@pytest.mark.parametrize("version", range(10, 14))
def test_produce_to_the_old_leader(cluster, moved, version):
    named = topic_id(cluster.address, moved.real) if version > 12 else moved.real

    reply = ask(cluster, moved, produce_request(named, [b"value"], version))

    assert reply.responses[0].partition_responses[0].error_code == NOT_LEADER
    assert [node.node_id for node in reply.node_endpoints] == [moved.new]
    assert_through_proxy(moved.proxy, reply.node_endpoints)


def stale_fetch(address, topic, version):
    """A follower would serve a consumer, unless the consumer's leader epoch is an old one."""
    request = fetch_request(topic_id(address, topic), {0: 0}, version)
    request.topics[0].partitions[0].current_leader_epoch = 0
    return request


@pytest.mark.parametrize("version", range(16, 19))
def test_fetch_of_a_real_topic_from_the_old_leader(cluster, moved, version):
    reply = ask(cluster, moved, stale_fetch(cluster.address, moved.real, version))

    assert [node.node_id for node in reply.node_endpoints] == [moved.new]
    assert_through_proxy(moved.proxy, reply.node_endpoints)


@pytest.mark.parametrize("version", range(16, 19))
def test_fetch_of_a_virtual_topic_from_a_broker_that_lacks_it(sandbox, cluster, version):
    topics = PlainTopics(sandbox, ["spr"]).create()
    proxy = topics.serve(listen=ADVERTISED)
    wrong = next(b for b in cluster.addresses if b != cluster.leader(topics.source("spr")))
    virtual, real = (
        fetch_request(topic_id(proxy.bootstrap, name), {0: 0}, version)
        for name in (topics.topic, topics.source("spr"))
    )

    reply = ask(cluster, SimpleNamespace(proxy=proxy, old=wrong), virtual, real)

    (fetched,) = reply.responses[0].partitions
    assert fetched.error_code == NOT_LEADER
    assert fetched.current_leader is None or fetched.current_leader.leader_epoch == -1


def test_live_consumers_follow_leader_moves_without_leaving_the_proxy(sandbox, clients):
    cluster = sandbox.cluster
    topics = PlainTopics(sandbox).create(replicas=3)
    proxy = topics.serve(listen=ADVERTISED)
    dialled = set()

    def note_brokers(statistics):
        dialled.update(b["nodename"] for b in json.loads(statistics)["brokers"].values())

    watch = {"stats_cb": note_brokers, "statistics.interval.ms": 50, "broker.address.family": "v4"}
    reader = sandbox.enter(Reader(proxy.bootstrap, sandbox.name("a"), watch))
    reader.subscribe(topics.topic)
    java = clients.consumer(
        "java4", proxy.bootstrap, group=sandbox.name("b"), topics=[topics.topic]
    )
    topics.write(5)
    reader.read(15)
    java.wait(lambda: len(java.records) == 15, "the first records")

    with ThreadPoolExecutor(1) as pool:
        moves = pool.submit(
            lambda: [cluster.move_leader(topics.source(c)) for c in topics.companies * 2]
        )
        while not moves.done():
            topics.write(5)
            reader.poll()
        moves.result()
    topics.write(5)

    # A write that a move interrupts may be stored twice, so the brokers say what there is to read.
    sources = map(topics.source, topics.companies)
    expected = topics.union(r for source in sources for r in read_all(cluster.bootstrap, source))
    assert set(expected) >= set(topics.union())
    reader.poll_until(lambda: len(reader.records) >= len(expected), "every record")
    assert by_partition(reader.records) == expected
    assert by_partition(java.take(len(expected))) == expected
    through_proxy = {f"localhost:{proxy.port + 1 + broker}" for broker in cluster.addresses}
    assert set() < dialled - {"", proxy.bootstrap} <= through_proxy


@pytest.mark.parametrize(
    ("host", "advertised", "warns"),
    [
        ("127.0.0.1", "localhost", False),
        ("0.0.0.0", "localhost", True),
        ("0.0.0.0", "gw.test", False),
    ],
)
def test_an_address_that_remote_clients_cannot_use_is_warned_of(sandbox, host, advertised, warns):
    proxy = PlainTopics(sandbox).serve(listen={"host": host, "advertised_host": advertised})

    assert ("Set listen.advertised_host" in proxy.log) == warns
    assert {broker.host for broker in metadata(proxy.bootstrap, []).brokers} == {advertised}
