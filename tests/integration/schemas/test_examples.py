"""The route tables in examples/, each serving the records that it was written for."""

import json

import pytest

from harness.cache import ROOT
from harness.estate import Estate, example_table
from harness.framing import schema_id
from harness.proxy import kfanin
from harness.records import Reader, Record, produce, read_all


@pytest.mark.parametrize("name", ["estate.yaml", "jdbc.yaml", "stage-table.yaml"])
def test_the_file_passes_check_with_no_warning(name):
    result = kfanin("check", "-c", ROOT / "examples" / name)

    assert (result.returncode, result.stderr) == (0, "")


def test_one_consumer_reads_every_table_of_the_estate(sandbox):
    estate = Estate(sandbox.cluster, sandbox.registry, sandbox.name("")).create()
    estate.write(6)
    expected = estate.expected()
    assert (len(estate.sources), len(expected)) == (235, 33)
    proxy = sandbox.proxy(estate.route_table())

    reader = sandbox.enter(Reader(proxy.bootstrap, sandbox.name("lake"))).subscribe(*expected)
    read = reader.read_to_end()

    for topic, wanted in expected.items():
        records = [record for record in read if record.topic == topic]
        assert sandbox.decode(records) == wanted
        for side in ("key", "value"):
            ids = {schema_id(framed) for r in records if (framed := getattr(r, side))}
            assert [*ids] == sandbox.registry.store.subjects[f"{topic}-{side}"]
            assert len(ids) == 1


def serve(sandbox, example, records):
    records = [record.replace(topic=sandbox.name(record.topic)) for record in records]
    sandbox.cluster.create_topics({record.topic for record in records})
    produce(sandbox.cluster.bootstrap, records)
    return sandbox.proxy(example_table(example, sandbox.name("")))


def test_jdbc_movements(sandbox):
    rows = {
        "online": {"id": 1, "amount": 999.99, "payee": "Café São João"},
        "merchant": {"id": 1, "amount": 1000, "payee": None},
        "atm": {"id": 1, "amount": 2500.5},
    }
    records = [Record(f"jdbc_movements_{c}", b"1", json.dumps(r).encode()) for c, r in rows.items()]
    proxy = serve(sandbox, "jdbc.yaml", records)

    def read(topic):
        records = read_all(proxy.bootstrap, sandbox.name(topic))
        return [(record.key.decode(), json.loads(record.value)) for record in records]

    union = [(f"{channel}:1", row | {"channel": channel}) for channel, row in rows.items()]
    assert read("movements") == union
    assert read("movements.large") == union[1:]


def test_stage_table(sandbox):
    lines = {"north": b"I|4711|2026-01-01|ok", "south": "U|4711|atenção".encode("latin-1")}
    records = [Record(f"stage_events_{site}", None, line) for site, line in lines.items()]
    proxy = serve(sandbox, "stage-table.yaml", records)

    read = read_all(proxy.bootstrap, sandbox.name("stage.events"))

    assert [(r.key, r.value, r.headers) for r in read] == [
        (None, line, (("site", site.encode()),)) for site, line in lines.items()
    ]
