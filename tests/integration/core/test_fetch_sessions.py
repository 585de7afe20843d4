"""A fetch session on virtual topics: requests and replies name only what has changed."""

import pytest
from kafka.protocol.consumer import FetchRequest

from core.plain import PlainTopics
from harness import wire
from harness.batches import fetch_request, records_of

SESSION_NOT_FOUND = 70


class Session:
    def __init__(self, sandbox):
        self.topics = PlainTopics(sandbox).create_on_one_broker()
        self.address = self.topics.serve().broker_address(1)
        self.connection = sandbox.enter(wire.Connection(self.address))
        self.id = self.epoch = 0

    def request(self, offsets, forget=(), **fields):
        forgotten = FetchRequest.ForgottenTopic(topic=self.topics.topic, partitions=list(forget))
        return fetch_request(
            self.topics.topic,
            offsets,
            **{"session_id": self.id, "session_epoch": self.epoch, "max_wait_ms": 50, **fields},
            forgotten_topics_data=[forgotten],
        )

    def fetch(self, offsets, **options):
        """The records of each partition that the reply names."""
        reply = self.connection.call(self.request(offsets, **options))
        assert reply.error_code == 0
        assert reply.session_id == (self.id or reply.session_id) != 0
        self.id, self.epoch = reply.session_id, self.epoch + 1
        parts = [part for topic in reply.responses for part in topic.partitions]
        return {part.partition_index: records_of(self.topics.topic, part) for part in parts}


def test_only_partitions_with_news_are_listed(sandbox):
    session = Session(sandbox)
    topics = session.topics

    assert session.fetch({0: 0, 1: 0, 2: 0}) == {0: [], 1: [], 2: []}
    assert session.fetch({}) == {}

    written = topics.union(topics.write(2, ["ron"]))
    assert session.fetch({}, max_wait_ms=10_000) == {1: written}
    assert session.fetch({}) == {1: written}, "the position is the client's to move"
    assert session.fetch({1: 2}) == {1: []}
    assert session.fetch({}) == {}


def test_a_forgotten_partition_is_left_out_until_it_is_named_again(sandbox):
    session = Session(sandbox)
    session.fetch({0: 0, 1: 0})

    written = session.topics.union(session.topics.write(1, ["spr"]))
    assert session.fetch({}, forget=[0]) == {}
    assert session.fetch({}) == {}
    assert session.fetch({0: 0}, max_wait_ms=10_000) == {0: written}


@pytest.mark.parametrize("mistake", ["epoch", "connection"])
def test_a_client_that_has_lost_step_is_told_to_start_again(sandbox, mistake):
    session = Session(sandbox)
    session.fetch({0: 0})

    if mistake == "epoch":
        reply = session.connection.call(session.request({}, session_epoch=5))
    else:
        reply = wire.call(session.address, session.request({}))

    assert reply.error_code == SESSION_NOT_FOUND
    session.id = session.epoch = 0
    assert session.fetch({0: 0, 2: 0}) == {0: [], 2: []}


def test_a_client_that_wants_no_session_gets_none(sandbox):
    session = Session(sandbox)

    for _ in range(2):
        reply = session.connection.call(session.request({0: 0, 1: 0}, session_epoch=-1))
        assert (reply.session_id, len(reply.responses[0].partitions)) == (0, 2)
