"""Assignors, static members, regexes and mixed protocols, on virtual topics."""

import re

import pytest

from clients.group import Group
from clients.scene import Scene
from clients.table import CLIENTS, cases
from harness.cluster import leaders
from harness.records import Record

DEFAULT_ASSIGNORS = {
    "roundrobin": ["java4"],
    "sticky": ["java4"],
    "cooperative-sticky": ["java4", "librdkafka"],
    "range": ["java4-848"],
    "uniform": [],
}


def exchange(group, scene):
    group.settle()
    group.receive(scene.write())
    group.commit()


@pytest.mark.parametrize(
    ("client", "assignor"),
    [
        case
        for assignor, default in DEFAULT_ASSIGNORS.items()
        for case in cases(assignor, assignor=assignor, default=default)
    ],
)
def test_every_stock_assignor_shares_the_partitions(sandbox, clients, client, assignor):
    scene = Scene(sandbox)
    group = Group(clients, scene, client, assignor=assignor)
    first = group.join()
    exchange(group, scene)
    second = group.join()
    exchange(group, scene)
    if assignor == "cooperative-sticky" or CLIENTS[client].protocol == "consumer":
        assert not first.owned & set(first.revoked), "it gave up more than it had to"
    group.leave(first)
    exchange(group, scene)
    assert not first.stolen | second.stolen
    assert first.errors + second.errors == []


@pytest.mark.parametrize("client", cases(features=["static"], default=["java4", "librdkafka-848"]))
def test_a_static_member_returns_without_a_rebalance(sandbox, clients, client):
    scene = Scene(sandbox)
    group = Group(clients, scene, client, session_ms=60_000)
    staying = group.join(instance="a")
    group.settle()
    leaving = group.join(instance="b")
    exchange(group, scene)
    share, revocations = leaving.owned, len(staying.revoked)

    group.leave(leaving)
    returned = group.join(instance="b")
    exchange(group, scene)
    assert returned.owned == share
    assert len(staying.revoked) == revocations


@pytest.mark.parametrize(
    "client",
    cases(features=["regex"], default=["java4", "librdkafka", "java4-848", "librdkafka-848"]),
)
def test_a_regex_finds_virtual_and_real_topics(sandbox, clients, client):
    scene = Scene(sandbox)
    real = scene.cluster.create_topic(f"{scene.prefix}.also")
    pattern = re.escape(scene.prefix) + r"\.al.*"
    group = Group(clients, scene, client, topics=None, pattern=pattern)
    member = group.join()
    group.settle(scene.fed_partitions | {(real, 0)})
    group.receive(scene.write() + scene.send([Record(real, b"real", b"value")]))
    group.commit()
    assert {topic for topic, _ in member.owned} == {scene.topic, real}

    scene.proxy.restart()
    group.join()
    group.settle(scene.fed_partitions | {(real, 0)})
    group.receive(scene.write())


@pytest.mark.parametrize(
    "client", cases(features=["regex", "late_match"], default=["librdkafka", "java4-848"])
)
def test_a_regex_picks_up_a_new_topic_of_a_family(sandbox, clients, client):
    family = {"topic": sandbox.name("all.{table}"), "source": sandbox.name("{empresa}.{table}")}
    scene = Scene(sandbox, route=family)
    pattern = re.escape(sandbox.name("all.")) + ".*"
    member = None
    for table in ("orders", "bills"):
        source = scene.cluster.create_topic(sandbox.name(f"ron.{table}"))
        scene.send([Record(source, b"1")])
        member = member or clients.consumer(
            client, scene.bootstrap, group=scene.group, pattern=pattern
        )
        (record,) = member.take(1)
        assert (record.topic, record.partition) == (sandbox.name(f"all.{table}"), 1)
        member.commit()
    assert member.errors == []


@pytest.mark.parametrize("client", cases(features=["regex"], default=["java4", "java4-848"]))
def test_hide_sources_keeps_raw_topics_from_a_wide_regex(sandbox, clients, client):
    scene = Scene(sandbox, table={"hide_sources": True})
    listed = {name for name in leaders(scene.bootstrap, None) if scene.prefix in name}
    assert listed == {scene.topic}
    raw = scene.source("ron")
    assert raw in leaders(scene.bootstrap, [raw]), "asked for by name, it is still there"

    group = Group(clients, scene, client, topics=None, pattern=re.escape(scene.prefix) + ".*")
    member = group.join()
    exchange(group, scene)
    assert {topic for topic, _ in member.owned} == {scene.topic}


@pytest.mark.parametrize(
    ("first", "second"),
    [
        ("java4", "java4-848"),
        ("java4-848", "java4"),
        pytest.param("librdkafka", "librdkafka-848", marks=pytest.mark.long),
        pytest.param("librdkafka-848", "librdkafka", marks=pytest.mark.long),
    ],
)
def test_a_member_on_the_other_protocol_is_refused(sandbox, clients, first, second):
    scene = Scene(sandbox)
    group = Group(clients, scene, first)
    old = group.join()
    exchange(group, scene)
    new = group.join(second)
    new.wait(lambda: new.errors, "a refusal")
    scene.proxy.wait_for_log(scene.group, "Stop the group to change its protocol")
    group.members.remove(new)
    exchange(group, scene)
    assert (new.records, new.owned) == ([], set())
    assert (old.revoked, old.errors) == ([], [])

    new.close()
    group.leave()
    unread = scene.write()
    group.join(second)
    group.receive(unread)


@pytest.mark.parametrize(
    ("client", "layout"),
    cases("merge", protocol="consumer", default=["java4-848"])
    + cases("hash", protocol="consumer", default=["librdkafka-848"]),
)
def test_a_merged_layout_asks_for_the_classic_protocol(sandbox, clients, client, layout):
    scene = Scene(sandbox, layout)
    member = Group(clients, scene, client).join()
    member.wait(lambda: member.errors, "a refusal")
    scene.proxy.wait_for_log(scene.group, "group.protocol=classic")
    # librdkafka shows only the error code, whatever a broker says with it.
    if client != "librdkafka-848":
        assert "group.protocol=classic" in member.errors[0]
