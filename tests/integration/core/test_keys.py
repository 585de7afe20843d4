"""How each form of key gains its company, and the schemas that Avro records are given."""

import json

import fastavro
import pytest

from core.plain import PlainTopics
from harness import debezium
from harness.framing import encoder, schema_id
from harness.records import Record, produce, read_all

HEADER = ("trace", b"1")
LABEL = ("empresa", b"ron")

CONNECT_ID = {"type": "int64", "optional": False, "field": "ID"}
CONNECT_LABEL = {"type": "string", "optional": False, "field": "empresa"}


def connect_key(fields, payload):
    return {"schema": {"type": "struct", "fields": fields, "optional": False}, "payload": payload}


def through_proxy(sandbox, key_format, keys, value=b"\xff opaque", **changes):
    """Writes the keys to the second company, and reads them with the value left as bytes."""
    topics = PlainTopics(sandbox, ["spr", "ron"]).create()
    records = [Record(topics.source("ron"), key, value, (HEADER,)) for key in keys]
    produce(sandbox.cluster.bootstrap, records)
    route = {"key": {"format": key_format}} | ({"value": {"format": "bytes"}} if changes else {})
    read = read_all(topics.serve(route, **changes).bootstrap, topics.topic)
    assert [(r.partition, r.value) for r in read] == [(1, value)] * len(keys)
    return read


def test_a_string_key_gets_a_prefix(sandbox):
    read = through_proxy(sandbox, "string", ["ação".encode(), b""])

    assert [(r.key, r.headers) for r in read] == [
        ("ron:ação".encode(), (HEADER,)),
        (b"ron:", (HEADER,)),
    ]


def test_a_bytes_key_stays_and_the_record_gets_a_header(sandbox):
    (read,) = through_proxy(sandbox, "bytes", [b"\x00\xff"])

    assert (read.key, read.headers) == (b"\x00\xff", (HEADER, LABEL))


@pytest.mark.parametrize("key_format", ["avro", "json", "string", "bytes"])
def test_a_null_key_stays_and_the_record_gets_a_header(sandbox, key_format):
    registry = {"url": sandbox.registry.url}

    (read,) = through_proxy(sandbox, key_format, [None], schema_registry=registry)

    assert (read.key, read.headers) == (None, (HEADER, LABEL))


def test_a_json_key_gains_a_last_field(sandbox):
    cases = [
        ({"ID": 7, "NOME": 'a"}ç'}, {"ID": 7, "NOME": 'a"}ç', "empresa": "ron"}),
        ({}, {"empresa": "ron"}),
        (12345678901234567890, {"key": 12345678901234567890, "empresa": "ron"}),
        ("text", {"key": "text", "empresa": "ron"}),
        (
            connect_key([CONNECT_ID], {"ID": 7}),
            connect_key([CONNECT_ID, CONNECT_LABEL], {"ID": 7, "empresa": "ron"}),
        ),
    ]

    read = through_proxy(sandbox, "json", [json.dumps(key).encode() for key, _ in cases])

    keys = [json.loads(record.key) for record in read]
    assert keys == [expected for _, expected in cases]
    assert [list(key.get("payload", key))[-1] for key in keys] == ["empresa"] * len(cases)


@pytest.mark.parametrize(("kind", "key"), [("long", -7), ("string", "ação")])
def test_an_avro_primitive_key_becomes_a_record(sandbox, kind, key):
    framed = encoder(sandbox.registry, "primitive-key", kind)(key)

    (read,) = through_proxy(
        sandbox, "avro", [framed], schema_registry={"url": sandbox.registry.url}
    )

    assert list(sandbox.decode.key(read).items()) == [("key", key), ("empresa", "ron")]


def test_companies_with_the_same_columns_share_renamed_schemas(sandbox):
    registry = sandbox.registry
    table = sandbox.company_table().create()
    table.set_columns("acr", debezium.COLUMNS[::-1])
    table.write(3)
    namespace = table.topic.replace("-", "_")

    read = read_all(sandbox.proxy(table.route_table()).bootstrap, table.topic)

    assert sandbox.decode(read) == table.union()
    (key_id,) = {schema_id(record.key) for record in read}
    (value_id,) = {schema_id(record.value) for record in read}
    assert registry.store.subjects[f"{table.topic}-key"] == [key_id]
    assert registry.store.subjects[f"{table.topic}-value"] == [value_id]
    label = {"name": "empresa", "type": "string"}
    assert same_schema(
        registry.schema(key_id), debezium.key_schema(namespace, [*debezium.KEY_COLUMNS, label])
    )
    assert any(
        same_schema(registry.schema(value_id), debezium.envelope_schema(namespace, columns))
        for columns in (debezium.COLUMNS, debezium.COLUMNS[::-1])
    )


def same_schema(one, other):
    """With names in full, and with every default and property."""
    return fastavro.parse_schema(one, expand=True) == fastavro.parse_schema(other, expand=True)


def test_a_restarted_proxy_sends_the_same_bytes_and_registers_nothing_new(sandbox):
    table = sandbox.company_table(["spr", "ron"]).create()
    table.write(6)
    proxy = sandbox.proxy(table.route_table())
    before = read_all(proxy.bootstrap, table.topic)
    schemas = dict(sandbox.registry.store.schemas)

    proxy.restart()

    assert read_all(proxy.bootstrap, table.topic) == before
    assert sandbox.decode(before) == table.union()
    assert sandbox.registry.store.schemas == schemas


def test_known_schemas_cost_no_further_registry_calls(sandbox):
    table = sandbox.company_table(["spr", "ron"]).create()
    table.write(6)
    proxy = sandbox.proxy(table.route_table())
    read_all(proxy.bootstrap, table.topic)
    calls = len(sandbox.registry.requests)

    table.write(6)

    assert len(read_all(proxy.bootstrap, table.topic)) == 24
    assert len(sandbox.registry.requests) == calls


def test_a_timestamp_that_the_broker_set_stays_the_brokers(sandbox):
    topics = PlainTopics(sandbox, ["spr"])
    topics.create(config={"message.timestamp.type": "LogAppendTime"})
    source = topics.source("spr")
    produce(sandbox.cluster.bootstrap, [Record(source, b"k", b"v", timestamp=n) for n in (1, 2)])
    direct = read_all(sandbox.cluster.bootstrap, source)

    assert read_all(topics.serve().bootstrap, topics.topic) == topics.union(direct)
    assert direct[0].timestamp > 2
