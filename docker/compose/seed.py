"""Usage: seed.py BROKER REGISTRY_URL PREFIX

Creates the nine companies' topics of the demo, then writes a change a second to each, for ever.
"""

import json
import sys
import time

import httpx2
from confluent_kafka.schema_registry import Schema, SchemaRegistryClient

from harness.cluster import Cluster, metadata
from harness.companies import COMPANIES, CompanyTable
from harness.records import new_producer, send
from harness.wait import wait_until


class Registry:
    """Waits for a registry that may still be starting."""

    def __init__(self, url: str) -> None:
        self.url = url
        self._client = SchemaRegistryClient({"url": url})
        wait_until(self._answers, f"the registry at {url}", 300)

    def _answers(self) -> bool:
        try:
            self._client.get_subjects()
        except httpx2.TransportError:
            return False
        return True

    def register(self, subject: str, schema: object) -> int:
        return self._client.register_schema(subject, Schema(json.dumps(schema), "AVRO"))


def main(broker: str, registry_url: str, prefix: str) -> None:
    registry = Registry(registry_url)
    cluster = Cluster({b.node_id: f"{b.host}:{b.port}" for b in metadata(broker, []).brokers})
    table = CompanyTable(cluster, registry, prefix)
    existing = cluster.topics()
    if missing := [name for name in COMPANIES if table.source(name) not in existing]:
        table.create(missing)
    print("Writing a change a second to each of", *map(table.source, COMPANIES), sep="\n  ")
    producer = new_producer(cluster.bootstrap)
    while True:
        send(producer, (table.encode(change.replace(timestamp=0)) for change in table.changes(1)))
        time.sleep(1)


if __name__ == "__main__":
    if len(sys.argv) != 4:
        sys.exit(__doc__)
    main(*sys.argv[1:])
