"""plan and preview, which only look."""

import contextlib

import pytest
from confluent_kafka import Consumer

from harness import debezium
from harness.companies import origins
from harness.records import Record, commit, produce, read_all
from harness.wait import wait_until
from migration.pilot import Commands, Pilot, said

COMPANIES = ["spr", "ron", "acr"]
TABLES = ["SAME", "ORDER", "WIDER", "UNITS", "PARTIAL", "TEXT"]


@pytest.fixture(scope="module")
def estate(module_sandbox):
    """A family of tables, each with the trait that it is named after."""
    sandbox = module_sandbox
    tables = {name: sandbox.company_table(COMPANIES, table=name) for name in TABLES}
    micros = debezium.TIMESTAMP | {"connect.name": "io.debezium.time.MicroTimestamp"}
    columns = debezium.COLUMNS
    tables["ORDER"].set_columns("spr", columns[::-1])
    tables["WIDER"].set_columns("ron", [*columns, debezium.optional("DES_NOTA", "string")])
    tables["UNITS"].set_columns(
        "acr", [*columns[:4], debezium.optional("DTH_DESPACHO", micros), *columns[5:]]
    )
    for name, table in tables.items():
        companies = ["spr", "ron", "mto"] if name == "PARTIAL" else COMPANIES
        table.create(companies, partitions=2 if name == "SAME" else 1)
        table.write(table.changes(30, companies), "lz4")
    tables["SAME"].write(tables["SAME"].changes(30, ["ron"], partition=1), "zstd")
    produce(sandbox.cluster.bootstrap, [Record(tables["TEXT"].source("ron"), b"7", b'{"a": 1}')])
    source = f"{sandbox.prefix}_xst_com_{{empresa}}.*.{{table}}"
    commands = Commands(
        sandbox,
        {
            "schema_registry": {"url": sandbox.registry.url},
            "slots": 4,
            "origins": origins(COMPANIES),
            "routes": [{"topic": sandbox.name("{table}"), "source": source}],
        },
    )
    commands.tables = tables
    commands.plan = commands.report("plan", status=1)
    commands.topics = {row["topic"].rsplit(".")[-1]: row for row in commands.plan["topics"]}
    return commands


def test_tables_are_ranked_with_reasons(estate):
    ranked = [(name, row["verdict"]) for name, row in estate.topics.items()]
    assert ranked == [
        ("SAME", "safe"),
        ("ORDER", "safe"),
        ("WIDER", "careful"),
        ("PARTIAL", "careful"),
        ("UNITS", "blocked"),
        ("TEXT", "blocked"),
    ]
    assert estate.topics["ORDER"]["reasons"] == ["origins with another column order: 1"]
    assert said(estate.plan, "origin 'acr' has a schema conflict in before.DTH_DESPACHO")
    assert not [r for r in estate.sandbox.registry.requests if r.method != "GET"]


def test_sources_show_their_numbering_formats_and_codecs(estate):
    same = estate.topics["SAME"]
    assert (same["partitions"], same["slots"]) == (7, 4)
    assert [s["virtual_partitions"] for s in same["sources"]] == [[0, 4], [1, 5], [2, 6]]
    assert [s["codecs"] for s in same["sources"]] == [["lz4"], ["lz4", "zstd"], ["lz4"]]
    assert [s["records"] for s in same["sources"]] == [30, 60, 30]
    ron = estate.topics["TEXT"]["sources"][1]
    assert ron["key_formats"] == ["avro", "string"]
    assert ron["value_formats"] == ["avro", "json", "null"]
    assert said(estate.plan, f"not all keys of {ron['topic']} are avro")


def test_missing_and_unlisted_companies(estate):
    partial = estate.topics["PARTIAL"]
    assert partial["missing"] == ["acr"]
    assert partial["unlisted"] == [estate.tables["PARTIAL"].source("mto")]
    assert estate.topics["SAME"]["missing"] == estate.topics["SAME"]["unlisted"] == []


def test_schemas_are_compared_with_the_usual_one_by_field(estate):
    def classes(name):
        return [source["schema"] for source in estate.topics[name]["sources"]]

    assert classes("SAME") == ["same"] * 3
    assert classes("ORDER") == ["order only", "same", "same"]
    assert classes("WIDER") == ["same", "added column", "same"]
    assert classes("UNITS") == ["same", "same", "conflict"]
    (units,) = estate.topics["UNITS"]["differences"]
    assert (units["origins"], units["usual_origins"]) == (["acr"], ["spr", "ron"])
    assert "MicroTimestamp" in units["here"]
    assert "MicroTimestamp" not in units["usual"]


def test_other_readers_are_found_by_commit_or_subscription(estate):
    sandbox, wider = estate.sandbox, estate.tables["WIDER"]
    bootstrap = sandbox.cluster.bootstrap
    commit(bootstrap, sandbox.name("lake\nproblem: forged"), {(wider.source("spr"), 0): 1})
    proxy = sandbox.proxy(estate.table)
    commit(proxy.bootstrap, sandbox.name("moved"), {(sandbox.name("WIDER"), 1): 1})
    settings = {"bootstrap.servers": bootstrap, "group.id": sandbox.name("live")}
    with contextlib.closing(Consumer(settings | {"group.protocol": "consumer"})) as live:
        live.subscribe([wider.source("acr")])
        wait_until(lambda: not live.poll(0.05) and live.assignment(), "an assignment")
        (topic,) = estate.report("plan", "--topic", sandbox.name("WIDER"))["topics"]
        text = estate.run("plan", "--topic", sandbox.name("WIDER")).stdout
    assert [source["other_groups"] for source in topic["sources"]] == [
        [sandbox.name("lake\nproblem: forged")],
        [],
        [sandbox.name("live")],
    ]
    assert topic["sources"][1]["kfanin_groups"] == [sandbox.name("moved")]
    assert "lake\\x0aproblem: forged" in text
    assert "added column  ron      value  before.DES_NOTA  null or string\n" in text
    assert "other groups on the sources: 2" in text


def test_a_route_that_cannot_run_is_blocked(sandbox):
    pilot = Pilot(sandbox, where="AFTER->NO_SUCH_COLUMN = 1")
    pilot.table["routes"].append({"topic": sandbox.name("x"), "source": sandbox.name("{empresa}")})
    pilot.sources.write(1)
    report = pilot.report("plan", status=1)
    assert said(report, "NO_SUCH_COLUMN")
    assert said(report, f"{sandbox.name('x')}: no source exists")
    preview = pilot.report("preview", "--topic", pilot.topic, status=1)
    assert {record["fate"] for record in preview["records"]} == {"held"}
    assert said(preview, "NO_SUCH_COLUMN")


def test_preview_shows_what_the_proxy_then_serves(sandbox):
    pilot = Pilot(sandbox, layout="hash", partitions=5, shape="debezium", key=None, value=None)
    pilot.sources.write(6)
    first = pilot.report("preview", "--topic", pilot.topic)["records"]
    assert [(r["origin"], r["offset"]) for r in first] == [
        ("spr", 4),
        ("spr", 5),
        ("ron", 4),
        ("ron", 5),
    ]
    delete, tombstone = first[:2]
    assert delete["before"]["key"] == {"NUM_OS": 2}
    assert delete["after"]["key"] == {"NUM_OS": 2, "empresa": "spr"}
    assert delete["after"]["value"]["before"]["DES_SERVICO"] == debezium.row(2)["DES_SERVICO"]
    assert tombstone["after"]["value"] is None
    assert tombstone["after"]["headers"] == [{"name": "trace", "value": "spr-5"}]
    assert delete["virtual_partition"] is None  # until the key's schema has an id
    assert not [request for request in sandbox.registry.requests if request.method != "GET"]

    served = sandbox.decode(read_all(sandbox.proxy(pilot.table).bootstrap, pilot.topic))
    shown = pilot.report("preview", "--topic", pilot.topic, "-n", 6)["records"]
    assert {r["timestamp"]: (r["virtual_partition"], r["after"]["key"]) for r in shown} == {
        r.timestamp: (r.partition, r.key) for r in served
    }
    text = pilot.run("preview", "--topic", pilot.topic, "--origin", "RON", "-n", 1).stdout
    assert 'key      after   {"NUM_OS": 2, "empresa": "ron"}\n' in text
    assert "spr" not in text
    pilot.run("preview", "--topic", pilot.topic, "--origin", "none", status=2)


def test_preview_looks_back_for_records_that_a_chained_filter_passes(sandbox):
    pilot = Pilot(sandbox)
    chained = {"topic": sandbox.name("few"), "source": pilot.topic, "tombstones": "drop"}
    pilot.table["routes"].append(chained | {"where": "AFTER->NUM_OS = 3 AND COD_EMPRESA = 1"})
    pilot.sources.write(60)
    report = pilot.report("preview", "--topic", chained["topic"])
    assert [(r["origin"], r["offset"], r["fate"]) for r in report["records"]] == [
        ("spr", 3, "sent"),
        ("ron", 59, "filtered"),
    ]
    assert said(report, "the filter passes none", "warnings")
