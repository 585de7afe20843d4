"""A record that cannot be rewritten holds its own partition and no other, or follows `on_error`."""

import time

import pytest

from harness import debezium
from harness.batches import fetch
from harness.companies import BAD_KEY
from harness.records import Reader, read_all

WIDER = [*debezium.COLUMNS, debezium.optional("DES_NOVA", "string")]

REGISTRY_FAULTS = {
    "outage": lambda registry: registry.outage(),
    "server error": lambda registry: registry.failing(500),
    "stall": lambda registry: registry.stalling(),
    "refusal": lambda registry: registry.failing(409, "POST /subjects/.*-value/versions"),
}

BAD_KEYS = {
    "no framing": lambda good: BAD_KEY,
    "empty": lambda good: b"",
    "cut short": lambda good: good[:5],
    "too long": lambda good: good + b"\x00",
}


@pytest.fixture
def table(sandbox):
    """Both companies are led by one broker, so one Fetch carries both."""
    table = sandbox.company_table(["spr", "ron"]).create()
    for company in table.companies:
        sandbox.cluster.move_leader(table.source(company), to=1)
    return table


def wait_for_report(proxy, table, record):
    """The log must name the place, so that an operator can find the record or seek past it."""
    proxy.wait_for_log(table.topic, f"{record.topic} partition 0 offset {record.offset}:")


# The records are sound, so no mode may drop them or pass them on unchanged.
@pytest.mark.parametrize(
    ("fault", "on_error"),
    [*((fault, "stop") for fault in REGISTRY_FAULTS), ("outage", "skip"), ("stall", "pass")],
)
def test_registry_trouble_holds_only_the_partition_that_needs_it(sandbox, table, fault, on_error):
    routes = table.route_table(on_error=on_error)
    proxy = sandbox.proxy(routes, schema_registry={"timeout_ms": 1000} if fault == "stall" else {})
    reader = sandbox.enter(Reader(proxy.bootstrap)).assign(table.topic)
    table.write(2)
    reader.read(4)

    with REGISTRY_FAULTS[fault](sandbox.registry):
        table.set_columns("ron", WIDER)
        held = table.write(table.changes(2, ["ron"]))
        wait_for_report(proxy, table, held[0])
        free = table.write(table.changes(2, ["spr"]))
        during = reader.read(2)
    after = reader.read(2)

    assert sandbox.decode(during) == table.union(free)
    assert [(r.partition, r.offset) for r in after] == [(1, r.offset) for r in held]
    assert [r.value["after"] for r in sandbox.decode(after)] == [
        r.value["after"] | {"DES_NOVA": None} for r in held
    ]


def test_the_proxy_starts_while_the_registry_is_down(sandbox, table):
    table.write(2)
    with sandbox.registry.outage():
        proxy = sandbox.proxy(table.route_table())
        reader = sandbox.enter(Reader(proxy.bootstrap)).assign(table.topic)
        wait_for_report(proxy, table, table.written[1])

    assert sandbox.decode(reader.read(4)) == table.union()


@pytest.mark.parametrize("damage", BAD_KEYS)
def test_an_undecodable_record_holds_its_partition_at_that_record(sandbox, table, damage):
    before, bad, after = table.write_around_a_bad_record(spoil=BAD_KEYS[damage])
    proxy = sandbox.proxy(table.route_table())
    reader = sandbox.enter(Reader(proxy.bootstrap)).assign(table.topic)

    assert sandbox.decode(reader.read(3)) == table.union(before)
    wait_for_report(proxy, table, bad)
    other = table.write(table.changes(2, ["spr"]))
    assert sandbox.decode(reader.read(2)) == table.union(other)

    reader.assign(table.topic, {1: bad.offset + 1})
    assert sandbox.decode(reader.read(3)) == table.union(after)
    assert BAD_KEY.decode() not in proxy.log


def test_a_held_partition_gives_no_error_and_true_watermarks_after_the_whole_wait(sandbox, table):
    _, bad, _ = table.write_around_a_bad_record()
    proxy = sandbox.proxy(table.route_table())

    started = time.monotonic()
    held = fetch(proxy.bootstrap, table.topic, 1, bad.offset, max_wait_ms=600)

    assert time.monotonic() - started >= 0.6
    assert (held.error_code, held.records, held.high_watermark) == (0, b"", 7)


def test_skip_leaves_the_record_out(sandbox, table):
    before, bad, after = table.write_around_a_bad_record()
    # One at the very end too: the consumer must still reach the end of the partition.
    table.write([bad.replace(offset=-1)])
    proxy = sandbox.proxy(table.route_table(on_error="skip"))

    assert sandbox.decode(read_all(proxy.bootstrap, table.topic)) == table.union(before + after)
    wait_for_report(proxy, table, bad)


def test_pass_delivers_the_record_unchanged_with_a_header(sandbox, table):
    before, bad, after = table.write_around_a_bad_record()
    proxy = sandbox.proxy(table.route_table(on_error="pass"))

    read = read_all(proxy.bootstrap, table.topic)

    passed = read.pop(3)
    *own_headers, (name, cause) = passed.headers
    assert passed.replace(headers=tuple(own_headers)) == table.encode(bad).replace(
        topic=table.topic, partition=1
    )
    assert (name, bool(cause)) == ("kfanin.error", True)
    assert sandbox.decode(read) == table.union(before + after)
