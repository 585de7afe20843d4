"""The 235 source topics that examples/estate.yaml reads as 33 tables, and their records."""

import itertools
from collections.abc import Iterable
from typing import Any

import yaml

from harness import debezium
from harness.cache import ROOT
from harness.cluster import Cluster
from harness.companies import COMPANIES, CompanyTable, company_code
from harness.framing import encoder
from harness.records import Record, by_partition, new_producer, send
from harness.registry import Registry

SLOTS = 12
HOUR_MS = 3_600_000

# Table -> the companies that have it.
REPLICATED = {
    **dict.fromkeys(
        [
            *("DESPACHO_OS", "PDA", "SERVICO", "DESPACHANTE", "EQUIPE", "VIATURA", "ELETRICISTA"),
            *("OCORRENCIA", "INTERRUPCAO", "ALIMENTADOR", "SUBESTACAO", "TRANSFORMADOR", "POLO"),
            *("CONSUMIDOR", "MEDIDOR", "MUNICIPIO", "LOCALIDADE", "CAUSA"),
        ],
        COMPANIES,
    ),
    **dict.fromkeys(["TURNO", "ESCALA", "DESLOCAMENTO", "MATERIAL", "RECLAMACAO"], COMPANIES[:8]),
    **dict.fromkeys(["MANOBRA", "INSPECAO"], COMPANIES[2:]),
    "RETORNO_OS_TEC": COMPANIES[:6],
    "PODA": COMPANIES[1::2],
}
# Table -> the companies whose columns are in another order than the first company's.
REORDERED = {
    "PDA": COMPANIES[1:],
    "SERVICO": ["ron", "toc"],
    "DESPACHANTE": ["mgr"],
    "RETORNO_OS_TEC": ["acr"],
}
# Table -> the companies whose control topics announce it.
CONTROLLED = {
    "ATENDIMENTO_OCORRENCIA_ENCRD": COMPANIES[:4],
    "PROJETO": COMPANIES[:8],
    "SGD_SIGOD": COMPANIES,
    "ORDEM_SERVICO": COMPANIES,
}
CONTROL_KEY = [{"name": "ID", "type": "long"}]
CONTROL_COLUMNS = [
    *CONTROL_KEY,
    debezium.optional("NOM_TABELA", "string"),
    debezium.optional("CHAVE", "string"),
    debezium.optional("DTH_PREVISTA", debezium.TIMESTAMP),
]


def example_table(name: str, prefix: str) -> dict[str, Any]:
    """A file of examples/, with `prefix` before every topic's name and with no addresses."""
    table = yaml.safe_load((ROOT / "examples" / name).read_text())
    table["routes"] = [
        route | {side: prefix + route[side] for side in ("topic", "source")}
        for route in table["routes"]
    ]
    kept = ("slots", "origins", "routes")
    return {key: table[key] for key in kept}


def control_topic(company: str) -> str:
    return f"controle_conector_barit_{company_code(company)}"


def _with_company(record: Record, company: str) -> Record:
    return record.replace(
        value=record.value and record.value | {"COD_EMPRESA": company_code(company)}
    )


def _row(record: Record) -> debezium.Row:
    return record.value["after"] or record.value["before"]


class Estate:
    """`prefix` stands before the name of every source and of every virtual topic."""

    def __init__(self, cluster: Cluster, registry: Registry, prefix: str) -> None:
        self.cluster, self.registry, self.prefix = cluster, registry, prefix
        self.tables = {
            name: CompanyTable(
                cluster, registry, f"{prefix}oracle_source", table=name, topic=f"{prefix}xst.{name}"
            )
            for name in REPLICATED
        }
        self.announced: dict[str, list[Record]] = {company: [] for company in COMPANIES}
        self._control_ids = itertools.count(1)

    def control_topic(self, company: str) -> str:
        return self.prefix + control_topic(company)

    @property
    def sources(self) -> list[str]:
        replicated = [self.tables[t].source(c) for t, owners in REPLICATED.items() for c in owners]
        return [*replicated, *map(self.control_topic, COMPANIES)]

    def route_table(self) -> dict[str, Any]:
        return {
            "upstream": {"bootstrap": list(self.cluster.addresses.values())},
            "schema_registry": {"url": self.registry.url},
            **example_table("estate.yaml", self.prefix),
        }

    def create(self) -> "Estate":
        self.cluster.create_topics(self.sources)
        for name, companies in REORDERED.items():
            for turn, company in enumerate(companies, 1):
                rotated = (debezium.COLUMNS[turn:] + debezium.COLUMNS[:turn])[::-1]
                self.tables[name].set_columns(company, rotated)
        return self

    def write(self, count: int, codec: str = "none") -> None:
        """Writes `count` changes to each company's replicated and controlled tables."""
        producer = new_producer(self.cluster.bootstrap, {"compression.type": codec})
        for name, table in self.tables.items():
            table.write(table.changes(count, REPLICATED[name]), send=lambda r: send(producer, r))
        for company in COMPANIES:
            records = list(self._announcements(company, count))
            sent = send(producer, self._encode_control(company, records))
            self.announced[company] += [
                record.replace(offset=each.offset)
                for record, each in zip(records, sent, strict=True)
            ]

    def expected(self) -> dict[str, list[Record]]:
        """What each of the 33 virtual topics must hold, decoded and by partition."""
        topics = {
            table.topic: [_with_company(r, r.key["empresa"]) for r in table.union(slots=SLOTS)]
            for table in self.tables.values()
        }
        topics |= {f"{self.prefix}xst.{name}": self._controlled(name) for name in CONTROLLED}
        orders = self._controlled("ORDEM_SERVICO")
        topics[f"{self.prefix}wfm_ordem_servico"] = orders
        topics[f"{self.prefix}wfm_ordem_servico_turno"] = [
            order for order in orders if _row(order)["DTH_PREVISTA"] < order.timestamp + 8 * HOUR_MS
        ]
        return {name: [r.replace(topic=name) for r in records] for name, records in topics.items()}

    def _announcements(self, company: str, count: int) -> Iterable[Record]:
        """The tables take turns, with one that no route wants. Every third change is a delete."""
        topic = self.control_topic(company)
        tables = [name for name, owners in CONTROLLED.items() if company in owners]
        for step, table in itertools.product(range(count), [*tables, "AUDITORIA"]):
            number = next(self._control_ids)
            timestamp = debezium.FIRST_CHANGE_MS + number * 1000
            due = timestamp + step % 2 * 9 * HOUR_MS
            row = {"ID": number, "NOM_TABELA": table, "CHAVE": f"K{step}", "DTH_PREVISTA": due}
            before, after = (row, None) if step % 3 == 2 else (None, row)
            value = debezium.envelope(f"{topic}.BARIT.CONTROLE", before, after, timestamp)
            yield Record(topic, {"ID": number}, value, timestamp=timestamp)
            if after is None:
                yield Record(topic, {"ID": number}, None, timestamp=timestamp)

    def _encode_control(self, company: str, records: list[Record]) -> list[Record]:
        topic = self.control_topic(company)
        key = encoder(self.registry, f"{topic}-key", debezium.key_schema(topic, CONTROL_KEY))
        envelope = debezium.envelope_schema(topic, CONTROL_COLUMNS)
        value = encoder(self.registry, f"{topic}-value", envelope)
        return [r.replace(key=key(r.key), value=r.value and value(r.value)) for r in records]

    def _controlled(self, table: str) -> list[Record]:
        return by_partition(
            _with_company(record, company).replace(
                topic="",
                key={"CHAVE": _row(record)["CHAVE"], "empresa": company},
                partition=COMPANIES.index(company),
            )
            for company, records in self.announced.items()
            for record in records
            if record.value and _row(record)["NOM_TABELA"] == table
        )
