"""One table in each of several companies: its source topics, its changes and their union."""

import itertools
from collections.abc import Callable, Iterable, Sequence
from typing import Any

from harness import debezium
from harness.cluster import Cluster
from harness.framing import SchemaRegistry, encoder
from harness.records import Record, by_partition, produce

COMPANIES = ["spr", "ron", "acr", "mto", "mts", "toc", "ser", "pab", "mgr"]
BAD_KEY = b"not Avro, and not for any log or page to show"


def company_code(company: str) -> int:
    return COMPANIES.index(company) + 1


def source_topic(prefix: str, company: str, table: str) -> str:
    return f"{prefix}_xst_com_{company}.ATDE{company[:2].upper()}.{table}"


def origins(companies: Iterable[str] = COMPANIES) -> list[dict[str, Any]]:
    """The `origins` of a route table."""
    return [{"empresa": name, "cod_empresa": company_code(name)} for name in companies]


class CompanyTable:
    """The topics `<prefix>_xst_com_<company>.<SCHEMA>.<table>`, read as the virtual `topic`.

    Every company counts its primary keys from 1, so they collide. Records are made decoded, and
    write() returns them so, with their offsets; `written` keeps them all.
    """

    def __init__(
        self,
        cluster: Cluster,
        registry: SchemaRegistry,
        prefix: str,
        companies: Sequence[str] = COMPANIES,
        table: str = "DESPACHO_OS",
        topic: str | None = None,
    ) -> None:
        self.cluster, self.registry = cluster, registry
        self.prefix, self.companies, self.table = prefix, list(companies), table
        self.topic = topic or f"{prefix}.{table.lower().replace('_', '-')}"
        self.written: list[Record] = []
        self._encoders: dict[str, tuple[Callable[[Any], bytes], Callable[[Any], bytes]]] = {}
        self._steps: dict[str, itertools.count] = {}
        self._clock_ms = itertools.count(debezium.FIRST_CHANGE_MS, 1000)

    def source(self, company: str) -> str:
        return source_topic(self.prefix, company, self.table)

    def company_of(self, record: Record) -> str:
        return next(name for name in COMPANIES if self.source(name) == record.topic)

    def route(self, **settings: Any) -> dict[str, Any]:
        source = f"{self.prefix}_xst_com_{{empresa}}.*.{self.table}"
        return {"topic": self.topic, "source": source, **settings}

    def route_table(self, **route_settings: Any) -> dict[str, Any]:
        return {
            "upstream": {"bootstrap": list(self.cluster.addresses.values())},
            "schema_registry": {"url": self.registry.url},
            "origins": origins(self.companies),
            "routes": [self.route(**route_settings)],
        }

    def create(
        self, companies: Iterable[str] | None = None, partitions: int = 1, **options: Any
    ) -> "CompanyTable":
        """Creates the source topics. `options` are those of Cluster.create_topics()."""
        names = map(self.source, companies or self.companies)
        self.cluster.create_topics(dict.fromkeys(names, partitions), **options)
        return self

    def set_columns(self, company: str, columns: Sequence[debezium.Schema]) -> None:
        """Registers the schemas that this company's next records are written with."""
        topic = self.source(company)
        self._encoders[topic] = (
            encoder(self.registry, f"{topic}-key", debezium.key_schema(topic)),
            encoder(self.registry, f"{topic}-value", debezium.envelope_schema(topic, columns)),
        )

    def changes(
        self, count: int, companies: Iterable[str] | None = None, partition: int = 0
    ) -> list[Record]:
        """The next `count` records of each company, which take turns a second apart."""
        names = list(companies or self.companies)
        return [self._next_change(name, partition) for _ in range(count) for name in names]

    def encode(self, record: Record) -> Record:
        """Frames the key and the value. One that is null, or bytes already, stays as it is."""
        if record.topic not in self._encoders:
            self.set_columns(self.company_of(record), debezium.COLUMNS)
        key, value = (
            datum if datum is None or isinstance(datum, bytes) else encode(datum)
            for datum, encode in zip(
                (record.key, record.value), self._encoders[record.topic], strict=True
            )
        )
        return record.replace(key=key, value=value)

    def write(
        self,
        records: int | Sequence[Record],
        codec: str = "none",
        send: Callable[[list[Record]], list[Record]] | None = None,
    ) -> list[Record]:
        """Writes the records, or that many changes a company. `send` may be Transactions.commit."""
        if isinstance(records, int):
            records = self.changes(records)
        encoded = [self.encode(record) for record in records]
        sent = send(encoded) if send else produce(self.cluster.bootstrap, encoded, codec)
        written = [s.replace(key=r.key, value=r.value) for r, s in zip(records, sent, strict=True)]
        self.written += written
        return written

    def write_around_a_bad_record(
        self, company: str = "ron", spoil: Callable[[bytes], bytes] = lambda _: BAD_KEY
    ) -> tuple[list[Record], Record, list[Record]]:
        """One batch of three good records, one whose key went through `spoil`, and three more."""
        records = self.changes(7, [company])
        records[3] = records[3].replace(key=spoil(self.encode(records[3]).key))
        written = self.write(records)
        return written[:3], written[3], written[4:]

    def union(
        self, records: Iterable[Record] | None = None, slots: int | None = None
    ) -> list[Record]:
        """What the `stack` layout must make of these records, or of all written, by partition."""

        def virtual(record: Record) -> Record:
            company = self.company_of(record)
            number = record.partition * (slots or len(self.companies))
            return record.replace(
                topic=self.topic,
                partition=number + self.companies.index(company),
                key={**record.key, "empresa": company},
            )

        return by_partition(map(virtual, self.written if records is None else records))

    def _next_change(self, company: str, partition: int) -> Record:
        """Of every six: two inserts, an update, an insert, a delete and its tombstone."""
        topic, salt = self.source(company), COMPANIES.index(company)
        step = next(self._steps.setdefault(company, itertools.count()))
        number = step // 6 * 3 + [1, 2, 1, 3, 2, 2][step % 6]
        first, second = debezium.row(number, salt), debezium.row(number, salt + 10)
        before, after = {2: (first, second), 4: (first, None)}.get(step % 6, (None, first))
        timestamp = next(self._clock_ms)
        value = None if step % 6 == 5 else debezium.envelope(topic, before, after, timestamp)
        headers = (("trace", f"{company}-{step}".encode()), ("empty", b""), ("null", None))
        return Record(topic, {"NUM_OS": number}, value, headers[: step % 4], timestamp, partition)
