"""Filters, new keys and new values, as a stock consumer decodes them."""

import json
from decimal import Decimal

import pytest
from confluent_kafka.schema_registry import SchemaRegistryClient
from confluent_kafka.schema_registry.json_schema import JSONDeserializer, JSONSerializer
from confluent_kafka.serialization import MessageField, SerializationContext

from harness import debezium
from harness.framing import schema_id
from harness.ksql_estate import upper_names
from harness.records import Reader, Record, produce, read_all

ROW = "COALESCE(AFTER, BEFORE)"
ODD = f"{ROW}->NUM_OS % 2 = 1"
KSQL = "io.confluent.ksql.avro_schemas"
ROUTES = {
    "reshaped": {
        "where": ODD,
        "key": {"select": f"{ROW}->NUM_OS AS CHAVE, $empresa AS empresa"},
        "value": {"select": "*, $cod_empresa AS COD_EMPRESA"},
    },
    "flat": {
        "where": "op <> 'd'",
        "value": {
            "select": "after->*, UCASE(after->des_servico) AS LOUD, after->vlr_servico * 2 X"
        },
    },
    "auto": {"where": ODD},
    "by-key": {"where": "KEY->NUM_OS = 5 AND op <> 'x'"},
    "drop": {"where": ODD, "tombstones": "drop"},
    "keep": {"key": {"select": f"{ROW}->NUM_OS"}, "tombstones": "keep"},
    "os_xst": {"shape": "ksql", "value": {"select": "before, after, op, $cod_empresa cod_empresa"}},
    "single": {"shape": "ksql", "key": {"select": "KEY->NUM_OS"}},
    "typo": {"where": "op = 'd' OR after->NUM_OSS > 0"},
}
CUTOFF = f"UNIX_TIMESTAMP({ROW}->DTH_DESPACHO) < UNIX_TIMESTAMP() + 90000"


class Estate:
    """Two companies, the second with its columns reversed, under all of ROUTES at once."""

    def __init__(self, sandbox):
        self.sandbox = sandbox
        self.table = sandbox.company_table(["spr", "ron"]).create()
        self.table.set_columns("ron", debezium.COLUMNS[::-1])
        self.table.write(12, "lz4")
        routes = [self.table.route(**ROUTES[name], topic=sandbox.name(name)) for name in ROUTES]
        chained = {
            "topic": sandbox.name("chained"),
            "source": sandbox.name("reshaped"),
            "where": f"{CUTOFF} AND COD_EMPRESA = 2",
            "value": {"select": "op, KEY->empresa"},
        }
        self.proxy = sandbox.proxy(self.table.route_table(), routes=[*routes, chained])

    def raw(self, name):
        return read_all(self.proxy.bootstrap, self.sandbox.name(name))

    def read(self, name):
        return self.sandbox.decode(self.raw(name))

    def expected(self, name, keep=lambda record: True):
        """The plain union under that route's name. Offsets keep their gaps."""
        return [r.replace(topic=self.sandbox.name(name)) for r in self.table.union() if keep(r)]

    def only_schema(self, name, side):
        (only,) = {schema_id(body) for r in self.raw(name) if (body := getattr(r, side))}
        return self.sandbox.registry.schema(only)


@pytest.fixture(scope="module")
def estate(module_sandbox):
    return Estate(module_sandbox)


def is_odd_change(record):
    return record.value is not None and record.key["NUM_OS"] % 2 == 1


def test_filter_new_key_and_extra_column(estate):
    assert estate.read("reshaped") == [
        r.replace(
            key={"CHAVE": r.key["NUM_OS"], "empresa": r.key["empresa"]},
            value={**r.value, "COD_EMPRESA": r.partition + 1},
        )
        for r in estate.expected("reshaped", is_odd_change)
    ]
    assert estate.only_schema("reshaped", "key")["name"] == "Key"
    assert estate.only_schema("reshaped", "value")["name"] == "Envelope"


def test_a_flat_row_keeps_its_types_and_has_one_schema(estate):
    def flat(row):
        price = row["VLR_SERVICO"]
        return {**row, "LOUD": row["DES_SERVICO"].upper(), "X": price and price * Decimal(2)}

    assert estate.read("flat") == [
        r.replace(value=r.value and flat(r.value["after"]))
        for r in estate.expected("flat", lambda r: not r.value or r.value["op"] != "d")
    ]
    fields = {field["name"]: field for field in estate.only_schema("flat", "value")["fields"]}
    assert all(fields[column["name"]] == column for column in debezium.COLUMNS[1:6])


@pytest.mark.parametrize(
    ("name", "keep"),
    [
        ("auto", lambda r: r.value is None or is_odd_change(r)),
        ("by-key", lambda r: r.key["NUM_OS"] == 5),
        ("drop", is_odd_change),
    ],
)
def test_tombstones_under_a_filter(estate, name, keep):
    records = estate.read(name)
    assert records == estate.expected(name, keep)
    assert any(r.value is None for r in records) == (name != "drop")


def test_a_kept_tombstone_has_no_key_from_the_value_but_names_its_origin(estate):
    assert estate.read("keep") == [
        r.replace(key={"NUM_OS": r.key["NUM_OS"]})
        if r.value
        else r.replace(key=None, headers=(*r.headers, ("empresa", r.key["empresa"].encode())))
        for r in estate.expected("keep")
    ]


def test_ksqldbs_shape(estate):
    def shaped(record):
        kept = {name: record.value[name] for name in ("before", "after", "op")}
        return upper_names({**kept, "cod_empresa": record.partition + 1})

    assert estate.read("os_xst") == [
        r.replace(key=upper_names(r.key), value=r.value and shaped(r))
        for r in estate.expected("os_xst")
    ]
    key, value = (estate.only_schema("os_xst", side) for side in ("key", "value"))
    assert (key["namespace"], key["name"][-8:]) == (KSQL, "OsXstKey")
    assert (value["namespace"], value["name"]) == (KSQL, "KsqlDataSourceSchema")
    before = value["fields"][0]["type"][1]
    assert before["name"] == "KsqlDataSourceSchema_BEFORE"
    for field in key["fields"] + value["fields"] + before["fields"]:
        assert (field["type"][0], field["default"]) == ("null", None)


def test_ksqldbs_single_key_is_unwrapped(estate):
    assert estate.read("single") == [
        r.replace(key=r.key["NUM_OS"], value=upper_names(r.value))
        for r in estate.expected("single")
    ]
    assert estate.only_schema("single", "key") == "long"


def test_a_route_over_a_route(estate):
    def is_recent(record):
        row = record.value["after"] or record.value["before"]
        return row["DTH_DESPACHO"] < record.timestamp + 90000

    of_ron = [r for r in estate.read("reshaped") if r.key["empresa"] == "ron"]
    expected = [
        r.replace(
            topic=estate.sandbox.name("chained"), value={"op": r.value["op"], "empresa": "ron"}
        )
        for r in filter(is_recent, of_ron)
    ]
    assert 0 < len(expected) < len(of_ron)
    assert estate.read("chained") == expected


def test_a_column_that_the_schema_lacks_holds_the_partition_and_is_named(estate):
    with Reader(estate.proxy.bootstrap) as reader:
        reader.assign(estate.sandbox.name("typo"))
        reader.poll_until(lambda: "NUM_OSS" in estate.proxy.log, "the log to name the column")
        assert reader.records == []
    estate.proxy.wait_for_log("where, at byte 20", "has no column NUM_OSS")


def test_json_from_a_single_topic(sandbox):
    source, topic = sandbox.cluster.create_topic(sandbox.name("movements")), sandbox.name("large")
    values = [
        b'{"id": 1, "amount": 100.10, "shop": {"name": "Cafe\\u0301 "}}',
        b'{"id": 2, "amount": 99.99}',
        b"not JSON",
        b'{"ID": 4, "Amount": "250.5", "shop": null}',
        b'{"id": 5}',
    ]
    produce(sandbox.cluster.bootstrap, [Record(source, None, value) for value in values])
    route = {
        "topic": topic,
        "source": source,
        "where": "amount >= 100",
        "key": {"format": "string", "select": "'m-' || id"},
        "value": {"format": "json", "select": "id, amount + 0.2 AS due, TRIM(shop->name) AS shop"},
        "on_error": "skip",
    }
    proxy = sandbox.proxy({"origins": [{"empresa": "spr"}], "routes": [route]})

    records = read_all(proxy.bootstrap, topic)
    assert [(r.offset, r.key, json.loads(r.value, parse_float=str)) for r in records] == [
        (0, b"m-1", {"id": 1, "due": "100.30", "shop": "Cafe\u0301"}),
        (3, b"m-4", {"id": 4, "due": "250.7", "shop": None}),
    ]


def test_a_json_schema_follows_the_select(sandbox):
    source, topic = sandbox.cluster.create_topic(sandbox.name("in.spr")), sandbox.name("out")
    schema = {
        "title": "Movement",
        "type": "object",
        "properties": {"id": {"type": "integer"}, "shop": {"$ref": "#/definitions/Shop"}},
        "additionalProperties": False,
        "definitions": {"Shop": {"type": "object", "properties": {"name": {"type": "string"}}}},
    }
    client = SchemaRegistryClient({"url": sandbox.registry.url})
    serialize = JSONSerializer(json.dumps(schema), client)
    rows = [{"id": 1, "shop": {"name": "a"}}, {}]
    values = [serialize(row, SerializationContext(source, MessageField.VALUE)) for row in rows]
    produce(sandbox.cluster.bootstrap, [Record(source, None, value) for value in values])
    route = {
        "topic": topic,
        "source": sandbox.name("in.{empresa}"),
        "key": {"format": "string"},
        "value": {"format": "json", "select": "*, ID AS copy, LEN(shop->name) AS size, $empresa"},
    }
    table = {"origins": [{"empresa": "spr"}], "routes": [route]}
    proxy = sandbox.proxy(table, schema_registry={"url": sandbox.registry.url})

    records = read_all(proxy.bootstrap, topic)
    validate = JSONDeserializer(None, schema_registry_client=client)
    assert [
        validate(r.value, SerializationContext(topic, MessageField.VALUE)) for r in records
    ] == [
        {**rows[0], "copy": 1, "size": 1, "empresa": "spr"},
        {"copy": None, "size": None, "empresa": "spr"},
    ]
    assert sandbox.registry.schema(schema_id(records[0].value)) == {
        **schema,
        "title": f"{topic}.Value",
        "properties": {
            **schema["properties"],
            "copy": {"anyOf": [{"type": "null"}, {"type": "integer"}]},
            "size": {"type": ["null", "integer"]},
            "empresa": {"type": "string"},
        },
    }
