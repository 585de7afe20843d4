"""The `hash` layout: records go where a producer would put their new keys."""

import re

from harness.records import Reader, produce, read_all
from merged.topics import HASH, MergedTopics, by_source

TWELVE = {**HASH, "partitions": 12}


def test_it_is_co_partitioned_with_a_real_topic(sandbox):
    table = sandbox.company_table().create()
    table.write(30, "snappy")
    proxy = sandbox.proxy(table.route_table(**TWELVE))
    received = read_all(proxy.bootstrap, table.topic)
    assert len(received) == len(table.written)

    real = sandbox.cluster.create_topic(sandbox.name("real"), 12)
    copies = [record.replace(topic=real, partition=-1) for record in received]
    produce(sandbox.cluster.bootstrap, copies, config={"partitioner": "murmur2"})
    placed = {(r.key, r.partition) for r in read_all(sandbox.cluster.bootstrap, real)}
    assert {(record.key, record.partition) for record in received} == placed
    assert len({partition for _, partition in placed}) == 12


def test_a_sources_records_with_no_key_stay_together_and_in_order(sandbox):
    topics = MergedTopics(sandbox, HASH).create()
    topics.send([record.replace(key=None) for record in topics.make(20)])
    received = read_all(topics.serve().bootstrap, topics.topic)
    assert by_source(received) == by_source(topics.written)
    places = {(record.headers, record.partition) for record in received}
    assert places == {((("empresa", c.encode()),), n) for n, c in enumerate(topics.companies)}


def test_each_source_batch_is_fetched_and_rewritten_once_for_all_partitions(sandbox):
    topics = MergedTopics(sandbox, TWELVE).create()
    topics.write(500, codec="lz4", padding=b"." * 100)
    proxy = topics.serve(log={"level": "debug"})
    readers = [
        sandbox.enter(Reader(proxy.bootstrap)).assign(topics.topic, {partition: 0})
        for partition in range(12)
    ]

    def read_everything():
        for partition, reader in enumerate(readers):
            count = sum(topics.partition_of(record) == partition for record in topics.written)
            reader.read(count - len(reader.records))

    read_everything()
    topics.write(100, codec="lz4", padding=b"." * 100)
    read_everything()

    topics.check([record for reader in readers for record in reader.records])
    stretches = re.findall(r"rewrote \S+ partition 0 from offset (\d+) to (\d+)", proxy.log)
    assert sum(int(end) - int(start) for start, end in stretches) == len(topics.written)
