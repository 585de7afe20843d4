"""Real Debezium captures two PostgreSQL databases. kfanin must give what its router gives."""

from decimal import Decimal
from types import SimpleNamespace

import pytest

from harness.companies import origins
from harness.framing import schema_id
from harness.postgres import capture, postgres
from harness.records import read_all

COMPANIES = ["spr", "ron"]

PDA_COLUMNS = ["num_pda int PRIMARY KEY", "vlr_a numeric", "des text", "vlr_b numeric"]
TABLES = """
CREATE TYPE prioridade AS ENUM ('baixa', 'alta');
CREATE TABLE despacho_os (
    num_os int, num_seq numeric, PRIMARY KEY (num_os, num_seq),
    des_servico text, vlr_servico numeric(12, 2), vlr_multa numeric(12, 2) DEFAULT 0,
    ind_situacao char(1) DEFAULT 'A', dth_despacho timestamp(3), dth_fim timestamptz, dia date,
    equipes text[], id_externo uuid DEFAULT gen_random_uuid(), prioridade prioridade,
    extra jsonb DEFAULT '{{}}', foto bytea, urgente boolean, lugar point
);
CREATE TABLE pda ({pda_columns});
CREATE TABLE sem_chave (texto text);
ALTER TABLE despacho_os REPLICA IDENTITY FULL;
ALTER TABLE pda REPLICA IDENTITY FULL;
INSERT INTO despacho_os (num_os, num_seq, des_servico, vlr_servico, equipes, prioridade, lugar)
    VALUES (1, 1.5, 'Religação {company}', 12.30, '{{a,NULL}}', 'alta', '(1,2)');
INSERT INTO pda (num_pda, vlr_a, des, vlr_b) VALUES (1, 0.5, '{company}', NULL);
INSERT INTO sem_chave VALUES ('{company}');
"""
CHANGES = r"""
INSERT INTO despacho_os (num_os, num_seq, dth_despacho, dth_fim, dia, foto, urgente)
    VALUES (2, 1, '2026-01-01 08:00:00.123', '2026-01-01 09:00-03', '2026-01-01', '\x00ff', true);
UPDATE despacho_os SET vlr_servico = -0.01 WHERE num_os = 1;
UPDATE despacho_os SET num_os = 3 WHERE num_os = 2;
DELETE FROM despacho_os WHERE num_os = 1;
TRUNCATE despacho_os;
UPDATE pda SET vlr_b = 7;
INSERT INTO sem_chave VALUES ('live');
"""
# Of one company, snapshot included. A change of key is a delete, a tombstone and an insert.
RECORDS = {"despacho_os": 9, "pda": 2, "sem_chave": 2}


@pytest.fixture(scope="module")
def captured(module_sandbox):
    sandbox, cluster = module_sandbox, module_sandbox.cluster
    server = sandbox.enter(postgres(sandbox.directory / "postgres.log"))
    for company, columns in zip(COMPANIES, [PDA_COLUMNS, PDA_COLUMNS[::-1]], strict=True):
        server.execute("postgres", f"CREATE DATABASE {company}")
        server.execute(company, TABLES.format(company=company, pda_columns=",".join(columns)))

    source, topic = sandbox.name("pg_{empresa}.public.{table}"), sandbox.name("all-pg.{table}")
    sources = {(c, t): source.format(empresa=c, table=t) for c in COMPANIES for t in RECORDS}
    routed = {table: f"{topic.format(table=table)}.routed" for table in RECORDS}
    cluster.create_topics(dict.fromkeys(sources.values(), 1) | dict.fromkeys(routed.values(), 2))
    connectors = [server.connector(name, sandbox.name(f"pg_{name}")) for name in COMPANIES]
    router = {
        "topic.regex": r".*\.pg_(\w+)\.public\.(\w+)",
        "topic.replacement": topic.format(table="$2"),
        "key.field.name": "empresa",
        "key.field.regex": r".*\.pg_(\w+)\.public\.\w+",
        "key.field.replacement": "$1",
        "schema.name.adjustment.mode": "avro",
    }

    def holds(counts):
        return all(
            cluster.offset(name) == counts[table]
            and cluster.offset(routed[table], COMPANIES.index(company)) == counts[table]
            for (company, table), name in sources.items()
        )

    registry_url = sandbox.registry.url
    with capture(sandbox.directory, cluster.bootstrap, registry_url, connectors, router) as engine:
        engine.wait_until(lambda: holds(dict.fromkeys(RECORDS, 1)), "the snapshots")
        for company in COMPANIES:
            server.execute(company, CHANGES)
        engine.wait_until(lambda: holds(RECORDS), "the changes")

    proxy = sandbox.proxy(
        {
            "schema_registry": {"url": registry_url},
            "origins": origins(COMPANIES),
            "routes": [{"topic": topic, "source": source}],
        }
    )
    return SimpleNamespace(
        ours={table: read_all(proxy.bootstrap, topic.format(table=table)) for table in RECORDS},
        routers={table: read_all(cluster.bootstrap, name) for table, name in routed.items()},
        decode=sandbox.decode,
        schema_of=lambda framed: framed and sandbox.registry.schema(schema_id(framed)),
    )


def test_the_union_tells_what_happened_in_both_databases(captured):
    records = captured.decode(captured.ours["despacho_os"])

    story = [(1, "r"), (2, "c"), (1, "u"), (2, "d"), (2, None), (3, "c"), (1, "d"), (1, None)]
    for partition, company in enumerate(COMPANIES):
        *changes, truncate = (record for record in records if record.partition == partition)
        assert [(r.key["num_os"], r.value and r.value["op"]) for r in changes] == story
        assert {record.key["empresa"] for record in changes} == {company}
        assert (truncate.key, truncate.value["op"]) == (None, "t")
        assert truncate.headers[-1] == ("empresa", company.encode())
        before, after = changes[2].value["before"], changes[2].value["after"]
        assert (before["vlr_servico"], after["vlr_servico"]) == (Decimal("12.30"), Decimal("-0.01"))
        assert (after["des_servico"], after["equipes"]) == (f"Religação {company}", ["a", None])
        assert "__debezium.newkey" in dict(changes[3].headers)


@pytest.mark.parametrize("table", ["despacho_os", "sem_chave"])
def test_keys_values_and_schemas_are_the_routers_to_the_byte(captured, table):
    ours, routers = captured.ours[table], captured.routers[table]

    assert len(ours) == 2 * RECORDS[table]
    for one, other in zip(ours, routers, strict=True):
        assert captured.schema_of(one.key) == captured.schema_of(other.key)
        assert captured.schema_of(one.value) == captured.schema_of(other.value)
        assert (one.key, one.value) == (other.key, other.value)
        assert one.headers[: None if one.key else -1] == other.headers


def test_reordered_columns_have_one_schema_where_the_router_has_two(captured):
    ours, routers = captured.ours["pda"], captured.routers["pda"]

    def contents(records):
        return [(record.key, record.value) for record in captured.decode(records)]

    assert contents(ours) == contents(routers)
    our_ids, router_ids = ({schema_id(r.value) for r in each} for each in (ours, routers))
    assert (len(our_ids), len(router_ids)) == (1, 2)
    assert our_ids < router_ids
