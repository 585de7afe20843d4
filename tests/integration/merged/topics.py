"""Plain sources under a merged route, and what any correct merge of them looks like."""

import itertools

from confluent_kafka import TopicPartition
from confluent_kafka.admin import AdminClient
from core.plain import PlainTopics
from kafka.partitioner import murmur2

from harness.records import Record, new_producer, send
from harness.wait import PATIENCE_S

FIRST_MS = 1_700_000_000_000
MERGE = {"layout": "merge", "partitions": 1}
HASH = {"layout": "hash", "partitions": 3}
BOTH = {"argnames": "layout", "argvalues": [MERGE, HASH], "ids": ["merge", "hash"]}


def by_source(records):
    """{(company, source partition): [value, ...]}, in the order given."""
    found = {}
    for record in records:
        company, partition, _ = record.value.split(b" ", 2)
        found.setdefault((company.decode(), int(partition)), []).append(record.value)
    return found


def delete_records(cluster, topics, before, partitions=(0,)):
    admin = AdminClient({"bootstrap.servers": cluster.bootstrap})
    places = [TopicPartition(topic, p, before) for topic in topics for p in partitions]
    for done in admin.delete_records(places).values():
        done.result(PATIENCE_S)


class MergedTopics(PlainTopics):
    """Each value starts with its company and its source partition, and no two are the same."""

    def __init__(self, sandbox, layout=MERGE, companies=("spr", "ron", "acr")):
        super().__init__(sandbox, companies)
        self.layout = layout
        self.ledger = sandbox.name("ledger")
        self._numbers = itertools.count()
        self._producers = {}

    def route_table(self, **route):
        return super().route_table(**{**self.layout, **route})

    def serve_replica(self, route=None, **changes):
        return self.serve(route, ledger={"topic": self.ledger}, **changes)

    def make(self, count, companies=None, partition=0, padding=b""):
        """`count` records for each company. They take turns, a second apart."""
        return [
            Record(
                self.source(name),
                b"%d" % n,
                b"%s %d %d" % (name.encode(), partition, n) + padding,
                timestamp=FIRST_MS + 1000 * n,
                partition=partition,
            )
            for _ in range(count)
            for name, n in zip(companies or self.companies, self._numbers, strict=False)
        ]

    def send(self, records, codec="none"):
        if codec not in self._producers:
            config = {"compression.type": codec, "batch.num.messages": 100}
            self._producers[codec] = new_producer(self.cluster.bootstrap, config)
        sent = send(self._producers[codec], records)
        self.written += sent
        return sent

    def write(self, count, companies=None, partition=0, codec="none", padding=b""):
        return self.send(self.make(count, companies, partition, padding), codec)

    def reconnect(self):
        """librdkafka doesn't expect a topic to be re-created under a producer."""
        self._producers.clear()

    def partition_of(self, record):
        company = record.topic.rsplit(".", 1)[1]
        number = record.partition * len(self.companies) + self.companies.index(company)
        if self.layout["layout"] == "hash":
            number = murmur2(company.encode() + b":" + record.key) & 0x7FFFFFFF
        return number % self.layout["partitions"]

    def check(self, received, written=None):
        """Each record came once, in its partition and in its source's order, at rising offsets."""
        written = self.written if written is None else written
        assert len(received) == len(written)
        for partition in range(self.layout["partitions"]):
            got = [record for record in received if record.partition == partition]
            wanted = [record for record in written if self.partition_of(record) == partition]
            assert by_source(got) == by_source(wanted)
            assert all(a.offset < b.offset for a, b in itertools.pairwise(got))
