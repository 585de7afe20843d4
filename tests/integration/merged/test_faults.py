"""Brokers and replicas that are killed. These tests have brokers of their own."""

import contextlib
import itertools
import os
import signal
from concurrent.futures import ThreadPoolExecutor

import pytest

from harness import wire
from harness.balancer import Balancer
from harness.batches import fetch_request, produce_request, records_of
from harness.cluster import leaders
from harness.records import Reader, read_all
from harness.wait import wait_until
from merged.backups import NOTES
from merged.topics import HASH, MERGE, MergedTopics
from merged.traffic import Traffic, wait_for_full_sync


@pytest.fixture(scope="module")
def brokers(module_sandbox):
    return module_sandbox.private_cluster(brokers=3)


@pytest.fixture
def topics(brokers, sandbox):
    """Each test starts with every broker up."""
    sandbox.use_cluster(brokers.start())
    return MergedTopics(sandbox)


@pytest.mark.parametrize(
    "rounds", [1, pytest.param(8, marks=[pytest.mark.long, pytest.mark.timeout(900)])]
)
def test_killing_replicas_and_brokers_under_load_loses_and_reorders_nothing(
    topics, brokers, rounds
):
    sandbox = topics.sandbox
    topics.create(replicas=3, config={"min.insync.replicas": 2})
    (route,) = topics.route_table()["routes"]
    layouts = {topics.topic: MERGE, sandbox.name("hashed"): HASH}
    routes = [{**route, "topic": name, **layout} for name, layout in layouts.items()]
    balancer = sandbox.enter(Balancer(sandbox.directory, 2))
    replicas = [topics.serve_replica(routes=routes, listen=each) for each in balancer.listens]
    readers = [
        (name, sandbox.enter(Reader(balancer.bootstrap)).assign(name))
        for name in layouts
        for _ in range(2)
    ]
    traffic = Traffic(topics)

    def read_until_all_have(count):
        for _, reader in readers:
            reader.read(count - len(reader.records))

    def let_it_run():
        count = len(traffic.committed) + 100
        wait_until(lambda: len(traffic.committed) >= count, "the producers")
        read_until_all_have(count)

    with ThreadPoolExecutor() as pool, contextlib.ExitStack() as stack:
        stack.callback(traffic.stopping.set)
        writers = [pool.submit(traffic.write_plainly), pool.submit(traffic.write_in_transactions)]
        let_it_run()
        victims = itertools.cycle([topics.ledger, *map(topics.source, topics.companies)])
        for led_topic in itertools.islice(victims, rounds):
            replicas[0].kill()
            let_it_run()
            replicas[0].start()
            broker = brokers.leader(led_topic)
            brokers.kill_broker(broker)
            replicas[1].kill()
            let_it_run()
            replicas[1].start()
            brokers.start_broker(broker)
            wait_for_full_sync(brokers)
            let_it_run()
    for writer in writers:
        writer.result()

    read_until_all_have(len(traffic.committed))
    for name, reader in readers:
        topics.layout = layouts[name]
        topics.check(reader.records, traffic.committed)
    for replica in replicas:
        replica.kill()
        replays = {name: set(read_all(balancer.bootstrap, name)) for name in layouts}
        assert all(set(reader.records) == replays[name] for name, reader in readers)
        replica.start()


def test_a_company_whose_broker_hangs_holds_up_no_other(topics, brokers):
    """By hand, because a client library would itself wait for the hung broker now and then."""
    topics.create()
    topics.write(2)
    proxy = topics.serve()
    position = read_all(proxy.bootstrap, topics.topic)[-1].offset + 1
    serving = leaders(proxy.bootstrap, [topics.topic])[topics.topic][0]
    sources = {brokers.leader(source): source for source in map(topics.source, topics.companies)}
    slow = next(broker for broker in sources if broker != serving)

    def write_and_read(broker, offset):
        wire.call(brokers.addresses[broker], produce_request(sources[broker], [b"%d" % offset]))
        request = fetch_request(topics.topic, {0: offset}, max_wait_ms=60000)
        fetched = wire.call(proxy.broker_address(serving), request).responses[0].partitions[0]
        assert [record.value for record in records_of(topics.topic, fetched)] == [b"%d" % offset]

    os.kill(brokers.pid(slow), signal.SIGSTOP)
    try:
        for offset in range(position, position + 3):
            write_and_read(serving, offset)
    finally:
        os.kill(brokers.pid(slow), signal.SIGCONT)
    wait_for_full_sync(brokers)
    write_and_read(slow, position + 3)


def test_a_coordinator_that_hangs_does_not_hold_up_a_stop(topics, brokers):
    topics.create()
    topics.write(2)
    proxy = topics.serve()
    records = read_all(proxy.bootstrap, topics.topic)
    coordinator = brokers.pid(brokers.coordinator(NOTES))

    os.kill(coordinator, signal.SIGSTOP)
    try:
        proxy.stop()
    finally:
        os.kill(coordinator, signal.SIGCONT)

    assert "stopping with no note of the ledger's end" in proxy.log
    wait_for_full_sync(brokers)
    assert read_all(proxy.start().bootstrap, topics.topic) == records


def test_logs_that_lose_their_ends_give_no_offset_two_records_and_stall_nobody(topics, brokers):
    """One is truncated and regrows unseen. The other keeps its end offset, but no batch there."""
    topics.create(partitions=4)
    source, truncated, compacted = topics.source("ron"), 0, 3
    broker = brokers.leader(source, truncated)
    assert broker == brokers.leader(source, compacted)
    topics.write(5)
    topics.write(5, ["ron"], compacted)
    logs = [
        brokers.directory / f"broker-{broker}/data/{source}-{p}" for p in (truncated, compacted)
    ]
    sizes = {log / f"{0:020}.log": (log / f"{0:020}.log").stat().st_size for log in logs}
    lost = topics.write(5, ["ron"], truncated) + topics.write(20, ["ron"], compacted)
    proxy = topics.serve()
    before = read_all(proxy.bootstrap, topics.topic)
    proxy.stop()

    # What a loss of power does to a log with one replica, and Kafka 3's cleaner to old tombstones.
    brokers.kill_broker(broker)
    for segment, size in sizes.items():
        os.truncate(segment, size)
    (logs[1] / f"{25:020}.log").touch()
    brokers.start_broker(broker)
    topics.reconnect()
    new = topics.write(8, ["ron"], truncated)
    assert (new[0].offset, brokers.offset(source, compacted)) == (5, 25)
    proxy.start()

    after = read_all(proxy.bootstrap, topics.topic)
    assert after[:20] == [r for r in before if r.value not in {each.value for each in lost}]
    assert after[20].offset == before[-1].offset + 1
    topics.check(after[20:], new)
    proxy.wait_for_log(f"{source} partition {truncated} was truncated")
    assert f"partition {compacted} was truncated" not in proxy.log
