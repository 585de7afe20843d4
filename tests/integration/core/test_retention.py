"""The coordinator expires a live group's offsets on topics that no member subscribes to."""

from confluent_kafka import TopicPartition

from core.plain import PlainTopics
from harness.records import Reader
from harness.wait import wait_until

# A minute is the shortest that a broker accepts.
SHORT_RETENTION = {"offsets.retention.minutes": 1, "offsets.retention.check.interval.ms": 500}


def test_a_quiet_companys_offset_outlives_the_retention_in_a_live_group(sandbox):
    """librdkafka commits only positions that moved. Java recommits all, and would hide the loss."""
    cluster = sandbox.private_cluster(settings=SHORT_RETENTION)
    topics = PlainTopics(sandbox).create(["spr", "ron"])
    proxy = topics.serve()
    reader = sandbox.enter(Reader(proxy.bootstrap, sandbox.name("group")))
    topics.write(3, ["spr", "ron"])
    reader.subscribe(topics.topic).read(6)
    reader.commit()

    # The third company was not there when the member joined, or when the proxy first started.
    proxy.restart()
    topics.create(["acr"]).write(3, ["acr"])
    reader.read(3)
    reader.commit()

    # The control is what the broker would see if the proxy left subscriptions alone: a live group
    # with a commit on a topic that it doesn't name. Being the latest commit, it expires last.
    control = sandbox.enter(Reader(cluster.bootstrap, sandbox.name("control")))
    control.subscribe(topics.source("spr")).read(3)
    quiet = topics.source("ron")
    control.consumer.commit(offsets=[TopicPartition(quiet, 0, 3)], asynchronous=False)
    assert control.committed(quiet, [0]) == {0: 3}

    def control_expired():
        control.poll()
        reader.poll(0.5)
        return not control.committed(quiet, [0])

    wait_until(control_expired, "the control's offset to expire", timeout_s=180)

    assert reader.committed(topics.topic, range(3)) == {0: 3, 1: 3, 2: 3}
