"""Ledgers that come back from a backup, and the notes by which the proxy knows them."""

import shutil
from typing import NamedTuple

from harness.records import read_all
from harness.wait import wait_until
from merged.topics import MergedTopics
from operations.observe import metric
from releases.stage import store_commits, stored_commits

NOTES = "kfanin.ledgers"


class Backup:
    """A copy of a ledger's directory, as it is now."""

    def __init__(self, ledger):
        self._ledger, self._copy = ledger, ledger.with_name("backup")
        shutil.copytree(self._ledger, self._copy)

    def put_back(self):
        shutil.rmtree(self._ledger)
        self._copy.rename(self._ledger)


class Mark(NamedTuple):
    key: int
    address: int
    base: int
    total: int

    def store(self, cluster, source):
        """In place of the source's note."""
        text = "kfanin-ledger:1: " + ",".join(map(str, self))
        store_commits(cluster.coordinator_address(NOTES), NOTES, [(source, 0, -1, text)])


def marks(cluster, sources):
    """The furthest of each order that is noted on these topics, by base."""
    found = [
        Mark(*map(int, entry.split(",")))
        for topic, _, _, text in stored_commits(cluster.coordinator_address(NOTES), NOTES)
        if topic in sources
        for entry in text.split()[1:]
    ]
    return {mark.base: mark for mark in sorted(found, key=lambda mark: mark.total)}


def noted_totals(cluster, sources):
    """How far each order that is noted on these topics has got, lowest first."""
    return sorted(mark.total for mark in marks(cluster, sources).values())


def erase_notes(cluster, sources):
    """As if the proxy had never had the right to write them."""
    address = cluster.coordinator_address(NOTES)
    notes = [note for note in stored_commits(address, NOTES) if note[0] in sources]
    store_commits(address, NOTES, [(topic, partition, -1, "") for topic, partition, _, _ in notes])


class Restored:
    """The backup lacks the last two cuts, whose records a new cut places the other way round."""

    def __init__(self, sandbox, layout):
        self.topics = topics = MergedTopics(sandbox, layout).create()
        self.sources = [topics.source(company) for company in topics.companies]
        topics.write(5)
        self.proxy = self._serve()
        read_all(self.proxy.bootstrap, topics.topic)
        self._back_up()
        earlier, later = topics.make(20, ["ron"]), topics.make(20, ["acr"])
        topics.send(later)
        self.read = read_all(self.proxy.bootstrap, topics.topic)
        self.unread = {record.value for record in topics.send(earlier)}
        read_all(self.proxy.bootstrap, topics.topic)

    def _serve(self):
        return self.topics.serve()

    def _back_up(self):
        self._backup = Backup(self.proxy.directory / "kfanin-state")

    def _put_back(self):
        self._backup.put_back()

    def restore(self, keep_notes):
        cluster, whole = self.topics.cluster, [len(self.topics.written)]
        wait_until(lambda: noted_totals(cluster, self.sources) == whole, "the order's note")
        self.proxy.kill()
        if not keep_notes:
            erase_notes(cluster, self.sources)
        self._put_back()
        self.proxy.start()

    def check_told(self):
        self.proxy.wait_for_log("error", self.topics.topic, "restored from a backup")
        assert metric(self.proxy, "kfanin_merge_foreign_offsets_total") >= 1
