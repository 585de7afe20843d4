"""A restored ledger is noticed with no help from consumers, and a sound one is left alone."""

import pytest

from harness.batches import topic_id
from harness.records import Reader, after, produce, read_all
from harness.wait import wait_until
from home.topics import HomedTopics
from merged.backups import Backup, Restored, noted_totals
from merged.topics import HASH, MERGE, MergedTopics, on_both_layouts
from operations.observe import metric


class RestoredTopic(Restored):
    """A block counts only with its topic's id as the key, so the copy gets those of its own."""

    def _serve(self):
        return self.topics.serve_replica()

    def _back_up(self):
        cluster, self._copy = self.topics.cluster, self.topics.sandbox.name("copy")
        cluster.create_topic(self._copy, config={"retention.ms": -1, "retention.bytes": -1})
        blocks = read_all(cluster.bootstrap, self.topics.ledger)
        key = topic_id(cluster.address, self._copy).bytes
        produce(cluster.bootstrap, [block.replace(topic=self._copy, key=key) for block in blocks])

    def _put_back(self):
        self.proxy.write_table(ledger={"topic": self._copy})


@on_both_layouts
@pytest.mark.parametrize("store", [Restored, RestoredTopic], ids=["directory", "topic"])
def test_a_reader_that_commits_nothing_misses_nothing(sandbox, layout, store):
    """Like Spark, it asks for the ends before it comes with the offsets of its checkpoint."""
    world = store(sandbox, layout)
    world.restore(keep_notes=True)
    read_all(world.proxy.bootstrap, world.topics.topic)
    offsets = {partition: offset for (_, partition), offset in after(world.read).items()}

    with Reader(world.proxy.bootstrap, config={"auto.offset.reset": "latest"}) as reader:
        resumed = reader.assign(world.topics.topic, offsets).read_to_end()
    assert {record.value for record in resumed} >= world.unread
    world.check_told()


@pytest.mark.parametrize("home", [None, "empty"])
def test_a_backup_from_just_before_a_stop_is_noticed(sandbox, home):
    """A note has only just been written, so the last cuts come before the next is due."""
    topics = HomedTopics(sandbox, home, MERGE) if home else MergedTopics(sandbox).create()
    sources = [topics.source(company) for company in topics.companies]
    earlier, later = topics.make(2, ["ron"]), topics.make(2, ["acr"])
    proxy = topics.serve()
    with Reader(proxy.bootstrap) as reader:
        reader.assign(topics.topic).read_to_end()
        topics.write(1, ["spr"])
        reader.read(1)
        wait_until(lambda: noted_totals(sandbox.cluster, sources) == [1], "the first note")
        backup = Backup(proxy.directory / "kfanin-state")
        topics.send(later)
        checkpoint = reader.read(2)[-1].offset + 1
        unread = {record.value for record in topics.send(earlier)}
        proxy.stop()
    backup.put_back()
    proxy.start()
    read_all(proxy.bootstrap, topics.topic)

    with Reader(proxy.bootstrap, config={"auto.offset.reset": "latest"}) as reader:
        resumed = reader.assign(topics.topic, {0: checkpoint}).read_to_end()
    assert {record.value for record in resumed} >= unread
    proxy.wait_for_log("error", topics.topic, "restored from a backup")


def test_a_directory_that_was_not_closed_is_warned_of(sandbox):
    topics = MergedTopics(sandbox).create()
    topics.write(5)
    proxy = topics.serve()
    records = read_all(proxy.bootstrap, topics.topic)
    proxy.stop()
    proxy.start()
    assert "was not closed" not in proxy.log

    proxy.restart()

    proxy.wait_for_log("warning", "was not closed", "delete it if it is a backup")
    assert read_all(proxy.bootstrap, topics.topic) == records


def test_replicas_and_other_deployments_dont_make_a_sound_ledger_look_stale(sandbox):
    topics = MergedTopics(sandbox, HASH, ["spr"]).create()
    topics.write(5)
    proxies = [topics.serve_replica(), topics.serve_replica(), topics.serve()]

    def wait_for_notes(order_count):
        def are_noted():
            totals = noted_totals(sandbox.cluster, [topics.source("spr")])
            return totals.count(len(topics.written)) == order_count

        wait_until(are_noted, "the notes of the orders that went on")

    for stopped, running_orders in zip(proxies, [2, 2, 1], strict=True):
        before = read_all(stopped.bootstrap, topics.topic)
        stopped.kill()
        topics.write(5)
        wait_for_notes(running_orders)
        stopped.start()
        now = read_all(stopped.bootstrap, topics.topic)
        topics.check(now)
        assert set(before) < set(now)
        assert metric(stopped, "kfanin_merge_foreign_offsets_total") == 0
