"""In a replay the next reply is made ahead. It may answer only the very Fetch that was forecast."""

import random

import pytest

from core.plain import PlainTopics
from harness import wire
from harness.batches import batches_of, fetch, fetch_request, records_of
from harness.records import Record, Transactions, by_partition
from harness.wait import wait_until
from operations.observe import metric

READ_UNCOMMITTED, READ_COMMITTED = 0, 1
PARTITION_BYTES = 200_000  # several of the rewriter's pieces


class Backlog:
    """Two companies of 2 MB each, of which every third transaction was aborted."""

    def __init__(self, sandbox):
        self.topics = PlainTopics(sandbox, ["spr", "ron"]).create_on_one_broker()
        writer = Transactions(sandbox.cluster.bootstrap, sandbox.name("writer"), "lz4")
        dice, committed, written = random.Random(1), [], []
        for turn in range(45):
            records = [
                Record(self.topics.source(company), b"%d" % n, dice.randbytes(600) * 3, partition=0)
                for company in self.topics.companies
                for n in range(75)
            ]
            aborts = turn % 3 == 1
            sent = writer.abort(records) if aborts else writer.commit(records)
            written += sent
            committed += [] if aborts else sent
        self.visible = {
            READ_COMMITTED: self.topics.union(committed),
            READ_UNCOMMITTED: self.topics.union(written),
        }
        self.proxy = self.topics.serve()

    def count(self, outcome):
        return metric(self.proxy, f"kfanin_read_ahead_{outcome}_total")


class Replayer:
    def __init__(self, sandbox, backlog):
        self.backlog = backlog
        self.connection = sandbox.enter(wire.Connection(backlog.proxy.broker_address(1)))
        self.offsets = {0: 0, 1: 0}
        self.options = {"isolation_level": READ_COMMITTED, "partition_max_bytes": PARTITION_BYTES}

    def fetch(self):
        """Checks that each partition goes on from its offset with no gap, and within the limit."""
        topic = self.backlog.topics.topic
        reply = self.connection.call(fetch_request(topic, self.offsets, **self.options))
        visible, read = self.backlog.visible[self.options["isolation_level"]], []
        parts = reply.responses[0].partitions
        assert [part.partition_index for part in parts] == list(self.offsets)
        for part in parts:
            index, records = part.partition_index, records_of(topic, part)
            due = [r for r in visible if r.partition == index and r.offset >= self.offsets[index]]
            assert part.error_code == 0
            assert records == due[: len(records)]
            assert len(part.records) <= self.options["partition_max_bytes"]
            self.offsets[index] = next_offset(part, self.offsets[index])
            read += records
        assert len(self.connection.last_frame) <= self.options.get("max_bytes", 1 << 24)
        return read

    def get_ahead(self):
        """Leaves a reply waiting in the proxy. A slow machine may need several tries."""

        def third_reply_came_ahead():
            used = self.backlog.count("used")
            self.offsets = {0: 0, 1: 0}
            for _ in range(3):
                self.fetch()
            return self.backlog.count("used") > used

        wait_until(third_reply_came_ahead, "a reply that was made ahead")


def next_offset(part, offset):
    batches = batches_of(part)
    return batches[-1].base_offset + batches[-1].last_offset_delta + 1 if batches else offset


@pytest.fixture(scope="module")
def backlog(module_sandbox):
    return Backlog(module_sandbox)


def test_a_steady_replay_is_served_ahead_and_whole(sandbox, backlog):
    visible = backlog.visible[READ_COMMITTED]

    def is_served_ahead():
        used, replayer, read = backlog.count("used"), Replayer(sandbox, backlog), []
        for _ in range(100):
            if len(read) < len(visible):
                read += replayer.fetch()
        assert by_partition(read) == visible
        return backlog.count("used") > used + 3

    wait_until(is_served_ahead, "replies that were made ahead")


def test_a_replay_in_a_fetch_session_is_served_ahead_between_idle_partitions(sandbox, backlog):
    """Its replies leave out partition 0, which is at its end. Partition 2 has no source."""
    topic = backlog.topics.topic
    visible = [record for record in backlog.visible[READ_COMMITTED] if record.partition == 1]
    end = fetch(backlog.proxy.bootstrap, topic).high_watermark
    replayer = Replayer(sandbox, backlog)
    options = replayer.options | {"partition_max_bytes": 2 * PARTITION_BYTES}

    def is_served_ahead():
        used, read = backlog.count("used"), []
        session_id, offsets = 0, {0: end, 1: 0, 2: 0}
        for epoch in range(4):
            session = {"session_id": session_id, "session_epoch": epoch}
            reply = replayer.connection.call(fetch_request(topic, offsets, **session, **options))
            (part,) = (p for p in reply.responses[0].partitions if p.partition_index == 1)
            read += records_of(topic, part)
            session_id, offsets = reply.session_id, {1: next_offset(part, offsets[1]), 2: 0}
        assert read == visible[: len(read)]
        return backlog.count("used") > used

    wait_until(is_served_ahead, "a reply that was made ahead")


SURPRISES = {
    "seek back": lambda replayer: replayer.offsets.update({1: 10}),
    "seek on": lambda replayer: replayer.offsets.update({0: replayer.offsets[0] + 80}),
    "pause": lambda replayer: replayer.offsets.pop(0),
    "isolation": lambda replayer: replayer.options.update(isolation_level=READ_UNCOMMITTED),
    "partition limit": lambda replayer: replayer.options.update(partition_max_bytes=100_000),
    "reply limit": lambda replayer: replayer.options.update(max_bytes=100_000),
}


@pytest.mark.parametrize("surprise", SURPRISES)
def test_another_fetch_than_the_forecast_gets_its_own_reply(sandbox, backlog, surprise):
    replayer = Replayer(sandbox, backlog)
    replayer.get_ahead()
    used = backlog.count("used")

    SURPRISES[surprise](replayer)

    assert replayer.fetch()
    assert backlog.count("used") == used


def test_a_reply_that_is_not_asked_for_is_given_up(sandbox, backlog):
    replayer = Replayer(sandbox, backlog)
    made = backlog.count("made") - backlog.count("used")
    replayer.get_ahead()
    wait_until(lambda: backlog.count("made") - backlog.count("used") > made, "the next reply")
    used = backlog.count("used")

    wait_until(lambda: metric(backlog.proxy, "kfanin_connection_memory_bytes") == 0, "its memory")

    assert replayer.fetch()
    assert backlog.count("used") == used
