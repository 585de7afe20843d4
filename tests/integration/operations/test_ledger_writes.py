"""What an operator sees while the ledger can't be written."""

import contextlib
import resource

from harness.proxy import kfanin
from harness.records import Reader, read_all
from merged.topics import MergedTopics
from operations.observe import wait_for_metric

HELD = "kfanin_merge_held_partitions"  # which fires KfaninMergeHeld


@contextlib.contextmanager
def no_file_grows(proxy):
    """The log is a file too, so it says nothing meanwhile."""
    usual = resource.prlimit(proxy.process.pid, resource.RLIMIT_FSIZE)
    resource.prlimit(proxy.process.pid, resource.RLIMIT_FSIZE, (0, usual[1]))
    yield
    resource.prlimit(proxy.process.pid, resource.RLIMIT_FSIZE, usual)


def test_failing_writes_hold_the_merged_topic_and_leave_the_replica_ready(sandbox):
    topics = MergedTopics(sandbox).create()
    stack = MergedTopics(sandbox, {})
    stack.topic = sandbox.name("stack")
    proxy = topics.serve(routes=topics.route_table()["routes"] + stack.route_table()["routes"])
    topics.write(1)
    reader = sandbox.enter(Reader(proxy.bootstrap)).assign(topics.topic)
    reader.read(3)

    with no_file_grows(proxy):
        topics.write(1)
        wait_for_metric(proxy, 1, HELD, topic=topics.topic)
        status = kfanin("status", "-c", proxy.table_path)
        assert status.returncode == 1
        assert "can't write: File too large" in status.stdout
        assert proxy.get("/readyz")[0] == 200
        assert read_all(proxy.bootstrap, stack.topic) == stack.union(topics.written)

    reader.poll_until(lambda: len(reader.records) == 6, "the records that waited")
    topics.check(reader.records)
    wait_for_metric(proxy, 0, HELD, topic=topics.topic)
