"""Fetch and Produce requests made by hand, for tests that look at a reply's own bytes."""

from collections.abc import Iterable, Mapping
from typing import Any

from kafka.protocol.consumer import FetchRequest
from kafka.protocol.producer import ProduceRequest
from kafka.record.memory_records import MemoryRecords, MemoryRecordsBuilder

from harness import wire
from harness.cluster import TIMEOUT_MS, leaders, metadata
from harness.records import Record


def topic_id(address: str, topic: str) -> Any:
    (found,) = metadata(address, [topic]).topics
    assert found.error_code == 0, found
    return found.topic_id


def leader_address(address: str, topic: str, partition: int = 0) -> str:
    """Where `address`, a broker or a proxy, sends a client for this partition."""
    leader = leaders(address, [topic])[topic][partition]
    return next(f"{b.host}:{b.port}" for b in metadata(address, []).brokers if b.node_id == leader)


def fetch_request(
    topic: Any,
    offsets: Mapping[int, int],
    version: int = 12,
    partition_max_bytes: int = 1 << 20,
    **fields: Any,
) -> Any:
    """`topic` is a name up to version 12, and then an id. `offsets` is {partition: offset}."""
    Topic = FetchRequest.FetchTopic
    partitions = [
        Topic.FetchPartition(
            partition=partition, fetch_offset=offset, partition_max_bytes=partition_max_bytes
        )
        for partition, offset in offsets.items()
    ]
    named = {"topic": topic} if version <= 12 else {"topic_id": topic}
    fields = {"max_wait_ms": 250, "min_bytes": 1, "max_bytes": 1 << 24, **fields}
    return FetchRequest(version=version, topics=[Topic(**named, partitions=partitions)], **fields)


def fetch(address: str, topic: str, partition: int = 0, offset: int = 0, **options: Any) -> Any:
    """One partition's part of a Fetch reply, from its leader."""
    named = topic_id(address, topic) if options.get("version", 12) > 12 else topic
    request = fetch_request(named, {partition: offset}, **options)
    reply = wire.call(leader_address(address, topic, partition), request)
    return reply.responses[0].partitions[0]


def batches_of(fetched: Any) -> list[Any]:
    """The batches of one partition's part of a Fetch reply, with their CRCs checked."""
    batches = list(iter(MemoryRecords(bytes(fetched.records)).next_batch, None))
    assert all(batch.validate_crc() for batch in batches)
    return batches


def records_of(topic: str, fetched: Any) -> list[Record]:
    return [
        Record(
            topic, r.key, r.value, tuple(r.headers), r.timestamp, fetched.partition_index, r.offset
        )
        for batch in batches_of(fetched)
        if not batch.is_control_batch
        for r in batch
    ]


def produce_request(topic: Any, values: Iterable[bytes], version: int = 9, acks: int = -1) -> Any:
    """One batch for partition 0. `topic` is a name up to version 12, and then an id."""
    builder = MemoryRecordsBuilder(magic=2, compression_type=0, batch_size=1 << 30)
    for value in values:
        builder.append(None, None, value)
    builder.close()
    Topic = ProduceRequest.TopicProduceData
    data = Topic.PartitionProduceData(index=0, records=builder.buffer())
    named = {"name": topic} if version <= 12 else {"topic_id": topic}
    return ProduceRequest(
        version=version,
        transactional_id=None,
        acks=acks,
        timeout_ms=TIMEOUT_MS,
        topic_data=[Topic(**named, partition_data=[data])],
    )
