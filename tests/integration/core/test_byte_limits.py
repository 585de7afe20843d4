"""Replies keep within the client's byte limits, although rewritten records are larger."""

import pytest

from core.plain import PlainTopics
from harness import wire
from harness.batches import batches_of, fetch, fetch_request, records_of
from harness.records import Reader, by_partition


@pytest.fixture(scope="module")
def topics(module_sandbox):
    """Batches that the broker holds in about 2 kB and that leave the proxy at about 90 kB."""
    topics = PlainTopics(module_sandbox).create_on_one_broker()
    for _ in range(2):
        topics.write(200, codec="zstd", padding=b"." * 400)
    return topics


@pytest.fixture(scope="module")
def proxy(topics):
    return topics.serve({"compression": "none"})


def fetch_until_done(proxy, topics, **limits):
    """Reads everything, always naming the partitions in one order. Returns each reply's parts."""
    offsets, replies = dict.fromkeys(range(3), 0), []
    with wire.Connection(proxy.broker_address(1)) as connection:
        while sum(offsets.values()) < len(topics.written):
            parts = connection.call(fetch_request(topics.topic, offsets, **limits)).responses[0]
            replies.append(sorted(parts.partitions, key=lambda part: part.partition_index))
            assert [(p.partition_index, p.error_code) for p in replies[-1]] == [
                (number, 0) for number in offsets
            ]
            assert any(part.records for part in replies[-1])
            for part in replies[-1]:
                batches = batches_of(part)
                assert sum(batch.size_in_bytes for batch in batches) == len(part.records)
                offsets[part.partition_index] += sum(batch.records_count for batch in batches)
    read = [r for reply in replies for part in reply for r in records_of(topics.topic, part)]
    assert by_partition(read) == topics.union()
    return replies


def test_the_limit_on_a_whole_reply_holds_and_no_company_starves(proxy, topics):
    replies = fetch_until_done(proxy, topics, max_bytes=20_000)

    assert max(sum(len(part.records) for part in reply) for reply in replies) <= 20_000
    # One company alone would fill nine replies.
    served_early = {part.partition_index for reply in replies[:4] for part in reply if part.records}
    assert served_early == {0, 1, 2}


def test_the_limit_on_each_partition_holds(proxy, topics):
    replies = fetch_until_done(proxy, topics, partition_max_bytes=10_000)

    assert max(len(part.records) for reply in replies for part in reply) <= 10_000


def test_a_limit_below_one_record_still_makes_progress(proxy, topics):
    fetched = fetch(proxy.bootstrap, topics.topic, 1, 7, max_bytes=1, partition_max_bytes=1)

    assert records_of(topics.topic, fetched) == [topics.union()[400 + 7]]


def test_librdkafka_reads_with_the_tightest_frame_limit_it_allows(proxy, topics):
    limits = {
        "message.max.bytes": 30_000,
        "fetch.max.bytes": 30_000,
        "receive.message.max.bytes": 30_512,
    }
    errors = []

    with Reader(proxy.bootstrap, config=limits | {"error_cb": errors.append}) as reader:
        assert reader.assign(topics.topic).read_to_end() == topics.union()
    assert errors == []
