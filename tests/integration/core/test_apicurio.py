"""The union through a registry that we did not write."""

from confluent_kafka.schema_registry import SchemaRegistryClient

from harness import debezium
from harness.apicurio import Apicurio
from harness.companies import CompanyTable
from harness.framing import Decoder, schema_id
from harness.records import read_all


def test_the_union_is_read_through_apicurio(sandbox):
    registry = sandbox.enter(Apicurio(sandbox.directory))
    table = CompanyTable(sandbox.cluster, registry, sandbox.prefix).create()
    table.set_columns("acr", debezium.COLUMNS[::-1])
    table.write(6)
    proxy = sandbox.proxy(table.route_table())

    read = read_all(proxy.bootstrap, table.topic)
    proxy.restart()

    assert Decoder(registry.url)(read) == table.union()
    assert read_all(proxy.bootstrap, table.topic) == read
    client = SchemaRegistryClient({"url": registry.url})
    for side in ("key", "value"):
        subject = f"{table.topic}-{side}"
        ids = {schema_id(framed) for record in read if (framed := getattr(record, side))}
        assert client.get_versions(subject) == [1]
        assert ids == {client.get_version(subject, 1).schema_id}
