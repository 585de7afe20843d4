"""Sources of plain bytes, for the tests that need no schemas."""

from harness.companies import origins
from harness.records import Record, by_partition, produce


class PlainTopics:
    """The topics `<prefix>.raw.<company>`, read as `topic` with string keys."""

    def __init__(self, sandbox, companies=("spr", "ron", "acr")):
        self.sandbox, self.cluster = sandbox, sandbox.cluster
        self.companies = list(companies)
        self.topic = sandbox.name("all")
        self.written = []

    def source(self, company):
        return self.sandbox.name(f"raw.{company}")

    def create(self, companies=None, partitions=1, **options):
        names = map(self.source, companies or self.companies)
        self.cluster.create_topics(dict.fromkeys(names, partitions), **options)
        return self

    def create_on_one_broker(self):
        """So that a single Fetch carries every partition."""
        self.create()
        for company in self.companies:
            self.cluster.move_leader(self.source(company), to=1)
        return self

    def route_table(self, **route):
        source = self.source("{empresa}")
        route = {"topic": self.topic, "source": source, "key": {"format": "string"}, **route}
        return {"origins": origins(self.companies), "routes": [route]}

    def serve(self, route=None, **changes):
        return self.sandbox.proxy(self.route_table(**(route or {})), **changes)

    def write(self, count, companies=None, partition=0, codec="none", padding=b""):
        """Writes `count` records for each company."""
        first = len(self.written)
        records = [
            Record(self.source(name), b"%d" % n, b"%s %d" % (name.encode(), n) + padding)
            for name in companies or self.companies
            for n in range(first, first + count)
        ]
        records = [record.replace(partition=partition) for record in records]
        self.written += produce(self.cluster.bootstrap, records, codec)
        return self.written[first:]

    def union(self, records=None, slots=None):
        """What a consumer of `topic` must see of these records, or of all written."""

        def virtual(record):
            company = record.topic.rsplit(".", 1)[1]
            number = record.partition * (slots or len(self.companies))
            return record.replace(
                topic=self.topic,
                partition=number + self.companies.index(company),
                key=company.encode() + b":" + record.key,
            )

        return by_partition(map(virtual, self.written if records is None else records))
