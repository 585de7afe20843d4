"""Avro in Confluent's framing: a zero byte, the schema's id, the body."""

import io
import struct
from collections.abc import Callable, Iterable
from typing import Any, Protocol

import fastavro
from confluent_kafka.schema_registry import SchemaRegistryClient
from confluent_kafka.schema_registry.avro import AvroDeserializer
from confluent_kafka.serialization import MessageField, SerializationContext

from harness.records import Record


class SchemaRegistry(Protocol):
    """registry.Registry or apicurio.Apicurio."""

    url: str

    def register(self, subject: str, schema: object) -> int: ...


def schema_id(framed: bytes) -> int:
    magic, number = struct.unpack_from(">bi", framed)
    assert magic == 0, "not in Confluent's framing"
    return number


def encoder(registry: SchemaRegistry, subject: str, schema: Any) -> Callable[[Any], bytes]:
    """Registers the schema and returns a function that frames a datum of it."""
    prefix = struct.pack(">bi", 0, registry.register(subject, schema))
    parsed = fastavro.parse_schema(schema)

    def encode(datum: Any) -> bytes:
        body = io.BytesIO()
        fastavro.schemaless_writer(body, parsed, datum)
        return prefix + body.getvalue()

    return encode


class Decoder:
    """Decodes as a stock consumer does, with Confluent's deserializer and registry client."""

    def __init__(self, registry_url: str) -> None:
        self._deserialize = AvroDeserializer(SchemaRegistryClient({"url": registry_url}))

    def key(self, record: Record) -> Any:
        return self._deserialize(record.key, SerializationContext(record.topic, MessageField.KEY))

    def value(self, record: Record) -> Any:
        context = SerializationContext(record.topic, MessageField.VALUE)
        return self._deserialize(record.value, context)

    def __call__(self, records: Iterable[Record]) -> list[Record]:
        return [r.replace(key=self.key(r), value=self.value(r)) for r in records]
