"""The whole migration, with Kafka Streams in ksqlDB's place and producers that never stop."""

import threading

import pytest

from harness import debezium
from harness.records import Reader, new_producer, send
from harness.wait import wait_until
from migration.pilot import OLD_PARTITIONS, Pilot, drain, said, stamps

COMPANIES = ["spr", "ron", "acr"]
TIMEOUT_S, PAUSE_S = 400, 0.08


class Producers:
    """Writes to every partition of every company until it is stopped. Timestamps are unique."""

    def __init__(self, pilot):
        self._sources, self._producer = pilot.sources, new_producer(pilot.bootstrap)
        self._stopping = threading.Event()
        self._thread = threading.Thread(target=self._run)

    def __enter__(self):
        self._thread.start()
        return self

    def __exit__(self, *_):
        self.stop()

    def stop(self):
        self._stopping.set()
        self._thread.join()

    def _run(self):
        for _ in range(int(TIMEOUT_S / PAUSE_S)):
            changes = self._sources.changes(1)
            self._sources.write(
                [change.replace(partition=change.key["NUM_OS"] % 2) for change in changes],
                send=lambda records: send(self._producer, records),
            )
            if self._stopping.wait(PAUSE_S):
                return

    def wait_for_more(self):
        goal = len(self._sources.written) + 30
        wait_until(lambda: len(self._sources.written) >= goal, "the producers")


def start_queries(clients, pilot):
    def start(company):
        sides = pilot.reframing(company).items()
        return clients.guest(
            "streams",
            "UnionQuery",
            pilot.bootstrap,
            group=pilot.query_group(company),
            topics=[pilot.sources.source(company)],
            output=pilot.old,
            config={
                "state.dir": str(pilot.sandbox.directory / "streams"),
                "processing.guarantee": "exactly_once_v2",
                "transaction.timeout.ms": 60_000,
            },
            **{side: {"before": ends[0].hex(), "after": ends[1].hex()} for side, ends in sides},
        )

    return list(map(start, COMPANIES))


@pytest.mark.timeout(TIMEOUT_S)
def test_a_table_moves_from_a_running_union_and_back(sandbox, clients):
    pilot = Pilot(sandbox, COMPANIES, source_partitions=2)
    sources = pilot.sources
    producers = sandbox.enter(Producers(pilot))
    queries = start_queries(clients, pilot)
    billing = Reader(pilot.bootstrap, pilot.group).subscribe(pilot.old)
    lake = sandbox.enter(Reader(pilot.bootstrap, sandbox.name("lake")))
    lake.subscribe(sources.source("ron")).read(1)

    def companies_seen():
        return {sandbox.decode.key(record)["EMPRESA"] for record in billing.records}

    with billing:
        billing.poll_until(lambda: len(companies_seen()) == 3, "every query's first record")

        # plan finds the drift, and tells the extra consumer from the queries.
        wider = [*debezium.COLUMNS, debezium.optional("DES_NOTA", "string")]
        acr = sources.source("acr")
        sandbox.registry.register(f"{acr}-value", debezium.envelope_schema(acr, wider))
        (topic,) = pilot.report("plan")["topics"]
        assert [(d["origins"], d["change"], d["field"]) for d in topic["differences"]] == [
            (["acr"], "added column", "before.DES_NOTA")
        ]
        assert [s["other_groups"] for s in topic["sources"]] == [[], [sandbox.name("lake")], []]
        assert [s["ksql_groups"] for s in topic["sources"]] == [
            [pilot.query_group(company)] for company in COMPANIES
        ]

        # verify passes with records in flight, and then catches one that no source has.
        written = len(sources.written)
        assert pilot.verify("--wait", "60s")["total"]["same"] >= written
        (planted,) = pilot.copy([sources.written[1].replace(key={"NUM_OS": -7}, timestamp=0)])
        caught = pilot.verify("--wait", "60s", status=1)
        assert {kind: n for kind, n in caught["total"].items() if n and kind != "same"} == {
            "extra": 1
        }
        assert [(e["origin"], e["key"]["NUM_OS"]) for e in caught["examples"]] == [("ron", -7)]

        refused = pilot.cutover("--from-groups", pilot.queries, "--execute", status=1)
        assert said(refused, f"group {pilot.group} is active")
        assert said(refused, f"{pilot.query_group('spr')} is still running")
        billing.poll()
        billing.commit()
    received = list(billing.records)

    # The queries stop at different moments: one as ksqlDB's PAUSE does, and two for good.
    for query, how in zip(queries, ["pause", "close", "close"], strict=True):
        producers.wait_for_more()
        query.close() if how == "close" else query.call(how)
    producers.wait_for_more()
    proxy = sandbox.proxy(pilot.table)
    assert said(pilot.cutover("--from-groups", pilot.queries, status=1), "has not drained")
    received += drain(pilot.bootstrap, pilot.group, pilot.old)
    moved = pilot.cutover("--from-groups", pilot.queries, "--paused", "--execute")
    assert all(row["lag"] > 0 for row in moved["offsets"])

    with Reader(proxy.bootstrap, pilot.group).subscribe(pilot.topic) as reader:
        reader.read(1)
        producers.wait_for_more()
        producers.stop()
        expected = stamps([*sources.written, planted])
        reader.poll_until(lambda: stamps(received + reader.records) >= expected, "every record")
        reader.read_to_end()
        reader.commit()
    assert stamps(received + reader.records) == expected

    # Back again: the queries catch up, and the old topic gives all that the group hasn't had of it.
    pilot.cutover("--restore", moved["saved"], "--execute")
    with Reader(pilot.bootstrap, pilot.group) as reader:
        assert not any(reader.committed(sources.source(c), range(2)) for c in COMPANIES)
        assert len(reader.committed(pilot.old, range(OLD_PARTITIONS))) == OLD_PARTITIONS
    queries[0].close()
    start_queries(clients, pilot)
    with Reader(pilot.bootstrap, pilot.group).subscribe(pilot.old) as reader:
        reader.poll_until(lambda: stamps(received + reader.records) >= expected, "every record")
    assert stamps(received + reader.records) == expected
