"""The harness itself, with no proxy: the other tests' verdicts rest on it."""

import json

import pytest
from confluent_kafka.schema_registry import Schema, SchemaRegistryClient, SchemaRegistryError

from harness import debezium
from harness.records import Transactions, by_partition, read_all


def avro_schema(*columns):
    return Schema(json.dumps(debezium.key_schema("shop", columns)), "AVRO")


def client_of(registry):
    return SchemaRegistryClient({"url": registry.url, "max.retries": 0})


ID = {"name": "ID", "type": "long"}


def test_confluents_client_registers_and_finds_schemas(sandbox):
    first, second = avro_schema(ID), avro_schema(ID, debezium.optional("NOTE", "string"))
    ids = [client_of(sandbox.registry).register_schema("a/b", s) for s in (first, second, first)]
    assert ids[0] == ids[2] != ids[1]

    client = client_of(sandbox.registry)
    assert json.loads(client.get_schema(ids[1]).schema_str) == json.loads(second.schema_str)
    assert client.get_subjects() == ["a/b"]
    assert client.get_versions("a/b") == [1, 2]
    assert client.get_latest_version("a/b").schema_id == ids[1]
    assert client.lookup_schema("a/b", first).version == 1
    assert client.register_schema("another", first) == ids[0]


def test_the_registry_refuses_an_incompatible_schema(sandbox):
    client = client_of(sandbox.registry)
    client.register_schema("orders", avro_schema(ID))
    stricter = avro_schema(ID, {"name": "REQUIRED", "type": "string"})

    assert not client.test_compatibility("orders", stricter)
    with pytest.raises(SchemaRegistryError) as refusal:
        client.register_schema("orders", stricter)
    assert refusal.value.http_status_code == 409

    client.set_compatibility("orders", "NONE")
    client.register_schema("orders", stricter)
    assert client.get_versions("orders") == [1, 2]


def test_the_registry_fails_on_demand_and_recovers(sandbox):
    registry = sandbox.registry
    client = client_of(registry)
    client.register_schema("orders", avro_schema(ID))

    with registry.failing(503), pytest.raises(SchemaRegistryError, match="503"):
        client.get_subjects()
    with registry.outage(), pytest.raises(Exception, match="refused|disconnected|reset"):
        client.get_subjects()
    assert client.get_subjects() == ["orders"]


def test_written_changes_are_what_the_brokers_hold(sandbox):
    table = sandbox.company_table(["spr"]).create()
    transactions = Transactions(sandbox.cluster.bootstrap, sandbox.name("writer"))
    kept = table.write(12, "zstd")
    table.write(3, send=transactions.abort)
    sandbox.cluster.move_leader(table.source("spr"))
    kept += table.write(3, send=transactions.commit) + table.write(1)

    read = read_all(sandbox.cluster.bootstrap, table.source("spr"))

    assert sandbox.decode(read) == by_partition(kept)
