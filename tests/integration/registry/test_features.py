"""Records written by Confluent's serializers, and read through the proxy by its deserializers."""

import base64
import json

import pytest
from confluent_kafka.schema_registry import (
    Schema,
    SchemaReference,
    SchemaRegistryClient,
    header_schema_id_serializer,
)
from confluent_kafka.schema_registry.avro import AvroDeserializer, AvroSerializer
from confluent_kafka.schema_registry.json_schema import JSONDeserializer, JSONSerializer
from confluent_kafka.serialization import MessageField, SerializationContext

from harness.companies import origins
from harness.framing import schema_id
from harness.records import Reader, Record, produce, read_all
from harness.registry import Registry


def record_schema(name, **fields):
    columns = [{"name": field, "type": kind} for field, kind in fields.items()]
    return json.dumps({"type": "record", "name": name, "fields": columns})


KEY = record_schema("db.Key", id="long")
ROW = record_schema("db.Row", text="string")
LABELLED = [({"id": 1, "empresa": company}, {"text": company}) for company in ("spr", "ron")]


class Topics:
    """One source topic for each of two companies."""

    def __init__(self, sandbox):
        self.sandbox, self.topic = sandbox, sandbox.name("all")
        self.client = SchemaRegistryClient({"url": sandbox.registry.url})
        self.sources = {company: sandbox.name(f"raw.{company}") for company in ("spr", "ron")}
        sandbox.cluster.create_topics(dict.fromkeys(self.sources.values(), 1))

    def write(self, company, write_key, key, write_value, value, headers=()):
        topic, headers = self.sources[company], list(headers)
        key = write_key(key, SerializationContext(topic, MessageField.KEY, headers))
        value = write_value(value, SerializationContext(topic, MessageField.VALUE, headers))
        record = Record(topic, key, value, tuple(headers))
        return produce(self.sandbox.cluster.bootstrap, [record])[0]

    def write_avro(self, conf=None, headers=()):
        key, value = (AvroSerializer(self.client, schema, conf=conf) for schema in (KEY, ROW))
        return [
            self.write(company, key, {"id": 1}, value, {"text": company}, headers)
            for company in self.sources
        ]

    def serve(self, registry=None, **route):
        return self.sandbox.proxy(
            {
                "schema_registry": {"url": self.sandbox.registry.url, **(registry or {})},
                "origins": origins(self.sources),
                "routes": [
                    {"topic": self.topic, "source": self.sandbox.name("raw.{empresa}"), **route}
                ],
            }
        )

    def decode(self, records, deserialize=None):
        deserialize = deserialize or AvroDeserializer(self.client)

        def side(record, data, field):
            return deserialize(data, SerializationContext(self.topic, field, list(record.headers)))

        return [
            (side(r, r.key, MessageField.KEY), side(r, r.value, MessageField.VALUE))
            for r in records
        ]

    def read(self, proxy):
        return read_all(proxy.bootstrap, self.topic)


@pytest.fixture
def topics(sandbox):
    return Topics(sandbox)


def test_references_are_resolved_and_the_virtual_schema_stands_alone(sandbox, topics):
    def refer(name):
        return SchemaReference(name, f"types/{name} é", 1)

    # Money is reached directly and through Line.
    money = Schema(record_schema("shared.Money", cents="long"))
    line = record_schema("shared.Line", price="shared.Money")
    topics.client.register_schema(refer("shared.Money").subject, money)
    topics.client.register_schema(
        refer("shared.Line").subject, Schema(line, references=[refer("shared.Money")])
    )
    order = Schema(
        record_schema("db.Order", total="shared.Money", line="shared.Line"),
        references=[refer("shared.Line"), refer("shared.Money")],
    )
    value = {"total": {"cents": 5}, "line": {"price": {"cents": 2}}}
    serializers = [AvroSerializer(topics.client, schema) for schema in (KEY, order)]
    topics.write("spr", serializers[0], {"id": 1}, serializers[1], value)

    read = topics.read(topics.serve())

    assert topics.decode(read) == [({"id": 1, "empresa": "spr"}, value)]
    assert "references" not in sandbox.registry.store.by_id(schema_id(read[0].value))


def test_ids_in_headers_become_prefixes_and_no_stale_header_is_left(topics):
    conf = {"schema.id.serializer": header_schema_id_serializer}
    written = topics.write_avro(conf, headers=[("trace", b"t")])
    assert [name for name, _ in written[0].headers] == [
        "trace",
        "__key_schema_id",
        "__value_schema_id",
    ]

    read = topics.read(topics.serve())

    assert topics.decode(read) == LABELLED
    assert [record.headers for record in read] == [(("trace", b"t"),)] * 2


def test_ids_and_subjects_stay_within_the_context(sandbox, topics):
    conf = {"subject.name.strategy": lambda where, _: f":.east:{where.topic}-{where.field.value}"}
    # The same ids mean something else in the default context.
    for kind in ("boolean", "double"):
        sandbox.registry.register(kind, kind)
    topics.write_avro(conf)

    read = topics.read(topics.serve({"context": "east"}))

    assert topics.decode(read, AvroDeserializer(topics.client, conf=conf)) == LABELLED
    assert f"{topics.topic}-key" in sandbox.registry.contexts["east"].subjects
    assert sorted(sandbox.registry.store.subjects) == ["boolean", "double"]


@pytest.mark.parametrize(
    ("settings", "header"),
    [
        (
            {"username": "kfanin", "password": "s3:cr€t"},
            "Basic " + base64.b64encode("kfanin:s3:cr€t".encode()).decode(),
        ),
        ({"token": "s3.cret"}, "Bearer s3.cret"),
    ],
    ids=["basic", "bearer"],
)
def test_credentials_are_sent_and_never_logged(sandbox, topics, settings, header):
    topics.write_avro()
    sandbox.registry.authorization = "Bearer another"
    proxy = topics.serve(settings, on_error="skip")
    reader = sandbox.enter(Reader(proxy.bootstrap)).assign(topics.topic)
    proxy.wait_for_log("held", "HTTP 401")

    sandbox.registry.authorization = header
    read = reader.read(2)

    sandbox.registry.authorization = None
    assert topics.decode(read) == LABELLED
    assert header.split()[1] not in proxy.log
    assert settings.get("password", header) not in proxy.log


def test_the_next_url_is_tried_when_one_is_down_or_failing(sandbox, topics):
    topics.write_avro()
    down, failing = sandbox.enter(Registry()), sandbox.enter(Registry())
    down.stop()
    sandbox.enter(failing.failing(503))
    by_name = sandbox.registry.url.replace("127.0.0.1", "localhost")

    proxy = topics.serve({"url": [down.url, failing.url, by_name]})

    assert topics.decode(topics.read(proxy)) == LABELLED
    assert len(failing.requests) == 1
    assert "held" not in proxy.log


def json_schema(title, **rest):
    return json.dumps(
        {"$schema": "http://json-schema.org/draft-07/schema#", "title": title, **rest}
    )


CLOSED_OBJECT = {
    "type": "object",
    "properties": {"id": {"type": "integer"}},
    "additionalProperties": False,
}
REFERRED_NUMBER = {
    "allOf": [{"$ref": "#/definitions/id"}],
    "definitions": {"id": {"type": "integer"}},
}


@pytest.mark.parametrize(
    ("key_schema", "key", "fields"),
    [(CLOSED_OBJECT, {"id": 1}, {"id": 1}), (REFERRED_NUMBER, 1, {"key": 1})],
    ids=["object", "scalar"],
)
def test_json_schema_keys_gain_the_label_in_their_schema_too(
    sandbox, topics, key_schema, key, fields
):
    for company in topics.sources:
        write_key = JSONSerializer(json_schema(f"{company}.Key", **key_schema), topics.client)
        write_value = JSONSerializer(json_schema(f"{company}.Row", **CLOSED_OBJECT), topics.client)
        topics.write(company, write_key, key, write_value, {"id": 2})

    read = topics.read(topics.serve(key={"format": "json"}, value={"format": "json"}))

    # The deserializer validates each record against the schema that it names.
    assert topics.decode(read, JSONDeserializer(None, schema_registry_client=topics.client)) == [
        ({**fields, "empresa": company}, {"id": 2}) for company in topics.sources
    ]
    subjects = sandbox.registry.store.subjects
    assert [schema_id(r.key) for r in read] == subjects[f"{topics.topic}-key"] * 2
    assert [schema_id(r.value) for r in read] == subjects[f"{topics.topic}-value"] * 2


def write_protobuf(topics):
    schema = Schema('syntax = "proto3"; message Row { int32 id = 1; }', "PROTOBUF")
    number = topics.client.register_schema("row", schema)
    framed = b"\0" + number.to_bytes(4, "big") + b"\0" + b"\x08\x01"
    return topics.write("spr", lambda *_: framed, None, lambda *_: framed, None)


def test_protobuf_passes_through_with_the_label_as_a_header(topics):
    written = write_protobuf(topics)

    read = topics.read(topics.serve(key={"format": "protobuf"}, value={"format": "protobuf"}))

    assert read == [written.replace(topic=topics.topic, headers=(("empresa", b"spr"),))]


def test_protobuf_on_an_avro_route_is_named_as_the_cause(sandbox, topics):
    write_protobuf(topics)
    proxy = topics.serve()

    sandbox.enter(Reader(proxy.bootstrap)).assign(topics.topic)

    proxy.wait_for_log("held", "its type is PROTOBUF, but the route's format is avro")
