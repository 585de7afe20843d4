"""Change events shaped as Debezium's Oracle connector writes them through AvroConverter."""

from collections.abc import Sequence
from decimal import Decimal
from typing import Any

Schema = dict[str, Any]
Row = dict[str, Any]

FIRST_CHANGE_MS = 1_767_225_600_000  # 2026-01-01


def optional(name: str, kind: object) -> Schema:
    return {"name": name, "type": ["null", kind], "default": None}


def _connect_type(kind: str, name: str, **properties: object) -> Schema:
    return {"type": kind, **properties, "connect.version": 1, "connect.name": name}


def _record(namespace: str, name: str, fields: Sequence[Schema]) -> Schema:
    return {
        "type": "record",
        "name": name,
        "namespace": namespace,
        "fields": list(fields),
        "connect.name": f"{namespace}.{name}",
    }


TIMESTAMP = _connect_type("long", "io.debezium.time.Timestamp")
MONEY = _connect_type(
    "bytes", "org.apache.kafka.connect.data.Decimal", logicalType="decimal", precision=12, scale=2
)
VARIABLE_DECIMAL = _record(
    "io.debezium.data",
    "VariableScaleDecimal",
    [{"name": "scale", "type": "int"}, {"name": "value", "type": "bytes"}],
)

KEY_COLUMNS: list[Schema] = [{"name": "NUM_OS", "type": "long"}]
COLUMNS: list[Schema] = [
    *KEY_COLUMNS,
    optional("COD_EQUIPE", "int"),
    optional("DES_SERVICO", "string"),
    # A column with a default puts null second.
    {"name": "IND_SITUACAO", "type": [{"type": "string", "connect.default": "A"}, "null"],
     "default": "A"},
    optional("DTH_DESPACHO", TIMESTAMP),
    optional("VLR_SERVICO", MONEY),
    optional("NUM_LATITUDE", VARIABLE_DECIMAL),
]  # fmt: skip

SOURCE = _record(
    "io.debezium.connector.oracle",
    "Source",
    [
        *({"name": name, "type": "string"} for name in ("version", "connector", "name")),
        {"name": "ts_ms", "type": "long"},
        *({"name": name, "type": "string"} for name in ("db", "schema", "table")),
        optional("scn", "string"),
    ],
)
TRANSACTION = _record(
    "event", "block", [{"name": "id", "type": "string"}, {"name": "total_order", "type": "long"}]
)

SERVICES = ["Religação", "Troca de medidor", "Poda de árvore", "Inspeção", "Falta de energia"]


def key_schema(namespace: str, columns: Sequence[Schema] = KEY_COLUMNS) -> Schema:
    return _record(namespace, "Key", columns)


def envelope_schema(namespace: str, columns: Sequence[Schema] = COLUMNS) -> Schema:
    fields = [
        optional("before", _record(namespace, "Value", columns)),
        optional("after", "Value"),
        {"name": "source", "type": SOURCE},
        optional("transaction", TRANSACTION),
        {"name": "op", "type": "string"},
        optional("ts_ms", "long"),
    ]
    return _record(namespace, "Envelope", fields)


def row(number: int, salt: int = 0) -> Row:
    """A row of COLUMNS with this primary key. Each salt gives other values, some of them null."""
    mixed = number * 31 + salt * 17
    return {
        "NUM_OS": number,
        "COD_EQUIPE": 100 + mixed % 900,
        "DES_SERVICO": SERVICES[mixed % len(SERVICES)],
        "IND_SITUACAO": [None, "A", "D", "C"][mixed % 4],
        "DTH_DESPACHO": FIRST_CHANGE_MS + mixed * 1000,
        "VLR_SERVICO": None if mixed % 7 == 0 else Decimal(mixed * 137 % 10**9).scaleb(-2),
        "NUM_LATITUDE": {"scale": 6, "value": (-mixed).to_bytes(6, "big", signed=True)},
    }


def envelope(topic: str, before: Row | None, after: Row | None, timestamp: int) -> Row:
    """An insert, an update or a delete in the topic `server.SCHEMA.TABLE`."""
    server, schema, table = topic.rsplit(".", 2)
    return {
        "before": before,
        "after": after,
        "source": {
            "version": "3.7.0.Final",
            "connector": "oracle",
            "name": server,
            "ts_ms": timestamp,
            "db": "XST",
            "schema": schema,
            "table": table,
            "scn": str(timestamp // 10),
        },
        "transaction": None,
        "op": "c" if before is None else "d" if after is None else "u",
        "ts_ms": timestamp,
    }
