"""The commit marker that ends a filtered tail, and when librdkafka may have it."""

import json
import subprocess
import time

import pytest
from confluent_kafka import Consumer, TopicPartition
from kafka.protocol.consumer import OffsetCommitRequest
from kafka.protocol.metadata import ApiVersionsRequest

from harness import wire
from harness.batches import batches_of, fetch, fetch_request, leader_address
from harness.companies import origins
from harness.records import Reader, Record, Transactions, produce
from harness.wait import PATIENCE_S, wait_until

FORMATS = {"key": {"format": "string"}, "value": {"format": "json"}}
ROUTES = {
    "filtered": {"where": "N >= 0"},
    "hashed": {"layout": "hash", "partitions": 2},
    "transactional": {},
}


class Tails:
    """A topic for each of ROUTES. Each has a partition that ends in offsets with no record."""

    def __init__(self, sandbox, count, **route):
        self.topics = [sandbox.name(name) for name in ROUTES]
        self.count, self.sandbox = count, sandbox
        sandbox.cluster.create_topics({f"{topic}.spr": 1 for topic in self.topics})
        filtered, hashed, transactional = self.topics
        direct = sandbox.cluster.bootstrap
        produce(direct, self.make(filtered, [*range(count), -1]) + self.make(hashed, range(count)))
        Transactions(direct, sandbox.name("writer")).commit(self.make(transactional, range(count)))
        routes = [
            {"topic": topic, "source": topic + ".{empresa}", **FORMATS, **own, **route}
            for topic, own in zip(self.topics, ROUTES.values(), strict=True)
        ]
        self.bootstrap = sandbox.proxy({"origins": origins(["spr"]), "routes": routes}).bootstrap
        self.places = {(filtered, 0), (hashed, 0), (hashed, 1), (transactional, 0)}

    @staticmethod
    def make(topic, numbers):
        return [Record(f"{topic}.spr", b"%d" % n, b'{"N": %d}' % n) for n in numbers]

    def member(self, name, config=None):
        """Alone in its group, and told apart from the others on this host by its client id."""
        config = {"client.id": name, **(config or {})}
        reader = self.sandbox.enter(Reader(self.bootstrap, self.sandbox.name(name), config))
        return reader.subscribe(*self.topics)

    def ends(self):
        with Reader(self.bootstrap) as reader:
            ask = reader.consumer.get_watermark_offsets
            return {place: ask(TopicPartition(*place), PATIENCE_S)[1] for place in self.places}

    def offsets(self, ask):
        return {
            (at.topic, at.partition): at.offset
            for at in ask([TopicPartition(*place) for place in self.places])
        }


def after_last(records):
    return {(record.topic, record.partition): record.offset + 1 for record in records}


def kinds_of(part):
    return ["marker" if batch.is_control_batch else "records" for batch in batches_of(part)]


class WireClient:
    """Reads a route that keeps the first of three records."""

    def __init__(self, sandbox, software):
        self.sandbox, self.software, self.topic = sandbox, software, sandbox.name("all")
        source = sandbox.cluster.create_topic(sandbox.name("spr"))
        records = [Record(source, b"k", b'{"N": %d}' % n) for n in range(3)]
        produce(sandbox.cluster.bootstrap, records)
        route = {"topic": self.topic, "source": sandbox.name("{empresa}"), "where": "N = 0"}
        self.proxy = sandbox.proxy({"origins": origins(["spr"]), "routes": [route | FORMATS]})
        wait_until(lambda: fetch(self.proxy.bootstrap, self.topic).records, "the plan")
        self.leader = self.connect(leader_address(self.proxy.bootstrap, self.topic))

    def connect(self, address):
        connection = self.sandbox.enter(wire.Connection(address))
        software = {"client_software_name": self.software, "client_software_version": "1"}
        connection.call(ApiVersionsRequest(version=3, **software))
        return connection

    def read(self, offset):
        return self.leader.call(fetch_request(self.topic, {0: offset})).responses[0].partitions[0]

    def commit(self, offset):
        """Over a new connection, which it returns."""
        group, Topic = self.sandbox.name("group"), OffsetCommitRequest.OffsetCommitRequestTopic
        place = Topic.OffsetCommitRequestPartition(partition_index=0, committed_offset=offset)
        topics = [Topic(name=self.topic, partitions=[place])]
        request = OffsetCommitRequest(version=8, group_id=group, topics=topics)
        link = self.connect(self.proxy.broker_address(self.sandbox.cluster.coordinator(group)))
        wait_until(lambda: link.call(request).topics[0].partitions[0].error_code == 0, "a commit")
        return link


@pytest.mark.parametrize(
    ("software", "first_reply"),
    [("apache-kafka-java", ["records", "marker"]), ("confluent-kafka-python", ["records"])],
)
def test_only_librdkafka_gets_the_marker_apart_from_records(sandbox, software, first_reply):
    client = WireClient(sandbox, software)

    assert kinds_of(client.read(0)) == first_reply
    (marker,) = wait_until(lambda: batches_of(client.read(1)), "the position to reach the end")
    assert (marker.is_control_batch, marker.base_offset) == (True, 2)


def test_the_marker_stays_back_while_a_slow_consumer_has_lost_its_coordinator(sandbox):
    client = WireClient(sandbox, "confluent-kafka-python")
    coordinator = client.commit(0)
    assert kinds_of(client.read(0)) == ["records"]
    assert kinds_of(client.read(1)) == []

    coordinator.socket.close()
    for _ in range(12):  # each waits 250 ms, and a reader outside any group would have it in 2 s
        assert kinds_of(client.read(1)) == []

    client.commit(1)
    assert kinds_of(client.read(1)) == ["marker"]


def test_a_default_consumer_that_closes_while_behind_loses_no_record(sandbox):
    tails, group, at_end = Tails(sandbox, 3000), sandbox.name("group"), set()

    def note_ends(statistics):
        for name, topic in json.loads(statistics)["topics"].items():
            partitions = topic["partitions"].values()
            at_end.update((name, p["partition"]) for p in partitions if p["eof_offset"] >= 0)

    config = {"bootstrap.servers": tails.bootstrap, "group.id": group}
    config |= {"auto.offset.reset": "earliest", "statistics.interval.ms": 200}
    slow, taken = Consumer(config, stats_cb=note_ends), set()
    slow.subscribe(tails.topics)

    def work_until_all_is_queued():
        if message := slow.poll(0):
            taken.add((message.topic(), message.key()))
        return at_end == tails.places

    try:
        wait_until(work_until_all_is_queued, "the consumer to fetch to every end")
    finally:
        slow.close()
    assert 0 < len(taken) < tails.count / 4

    def has_the_rest():
        taken.update((record.topic, record.key) for record in successor.poll())
        return len(taken) == len(tails.topics) * tails.count

    with Reader(tails.bootstrap, group) as successor:
        successor.subscribe(*tails.topics)
        wait_until(has_the_rest, "the successor to get every record that was left")


def test_consumers_that_catch_up_reach_the_end_however_they_commit(sandbox):
    tails = Tails(sandbox, 20)
    automatic = tails.member("automatic", {"enable.auto.commit": True})
    never, by_hand, late = map(tails.member, ["never", "by-hand", "late"])
    readers = [automatic, never, by_hand, late]

    def poll_all_until(condition, what):
        wait_until(lambda: [reader.poll(0) for reader in readers] and condition(), what)

    poll_all_until(lambda: all(len(r.records) == 60 for r in readers), "the records")
    by_hand.commit()
    first = late.records[0]
    late.consumer.commit(offsets=[TopicPartition(first.topic, first.partition, first.offset + 1)])
    ends = tails.ends()
    assert sum(at < ends[place] for place, at in after_last(late.records).items()) >= 3

    poll_all_until(lambda: all(r.finished == tails.places for r in readers), "the ends")
    for reader in (automatic, never, by_hand):
        assert tails.offsets(reader.consumer.position) == ends
    assert tails.offsets(late.consumer.position) == after_last(late.records)

    late.commit()
    late.poll_until(lambda: tails.offsets(late.consumer.position) == ends, "the held markers")
    for reader in (by_hand, late):
        reader.commit()
        assert tails.offsets(reader.consumer.committed) == ends
    automatic.poll_until(lambda: tails.offsets(automatic.consumer.committed) == ends, "no lag")


@pytest.mark.parametrize("isolation", ["read_committed", "read_uncommitted"])
def test_without_markers_librdkafka_still_finds_the_end(sandbox, isolation):
    tails = Tails(sandbox, 20, librdkafka_markers=False)
    reader = tails.member("member", {"isolation.level": isolation})
    records = reader.read_to_end()
    assert len(records) == 60
    assert tails.offsets(reader.consumer.position) == after_last(records) != tails.ends()

    # kcat has Debian's librdkafka, which is older.
    kcat = ["kcat", "-Ceq", "-b", tails.bootstrap, "-t", tails.topics[0]]
    kcat += ["-X", f"isolation.level={isolation}"]
    printed = subprocess.run(kcat, capture_output=True, check=True, timeout=PATIENCE_S).stdout
    assert len(printed.splitlines()) == 20


@pytest.mark.long
def test_the_end_is_reported_while_records_come_too_often_for_a_marker(sandbox):
    tails = Tails(sandbox, 1)
    reader = sandbox.enter(Reader(tails.bootstrap)).assign(tails.topics[0])

    def write_until_the_end():
        produce(sandbox.cluster.bootstrap, tails.make(tails.topics[0], [0, -1]))
        time.sleep(0.5)  # longer than a Fetch waits, so that some find nothing
        reader.poll()
        return reader.finished

    wait_until(write_until_the_end, "the end of the partition")
