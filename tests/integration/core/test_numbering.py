"""Which virtual topics exist and how their partitions are numbered, as the cluster changes."""

from core.plain import PlainTopics
from harness.batches import fetch, topic_id
from harness.cluster import leaders, metadata
from harness.companies import origins
from harness.records import Reader, read_all

UNKNOWN_TOPIC = 3
FAST_METADATA = {"topic.metadata.refresh.interval.ms": 250}


def test_a_company_without_the_table_is_an_empty_partition(sandbox):
    topics = PlainTopics(sandbox).create(["spr", "acr"])
    topics.write(3, ["spr", "acr"])
    proxy = topics.serve()

    (described,) = metadata(proxy.bootstrap, [topics.topic]).topics
    empty = fetch(proxy.bootstrap, topics.topic, 1)

    assert [(p.partition_index, p.error_code, p.leader_epoch) for p in described.partitions] == [
        (number, 0, -1) for number in range(3)
    ]
    assert (empty.error_code, empty.high_watermark, empty.records) == (0, 0, b"")
    assert read_all(proxy.bootstrap, topics.topic) == topics.union()


def test_a_running_consumer_gets_a_company_whose_table_appears(sandbox):
    topics = PlainTopics(sandbox).create(["spr", "acr"])
    reader = sandbox.enter(Reader(topics.serve().bootstrap)).assign(topics.topic)
    assert reader.read_to_end() == []

    topics.create(["ron"]).write(3)

    assert reader.read(9) == topics.union()


def test_adding_partitions_to_one_company_renumbers_nothing(sandbox):
    topics = PlainTopics(sandbox).create()
    topics.write(2)
    proxy = topics.serve()
    reader = sandbox.enter(Reader(proxy.bootstrap, sandbox.name("group"), FAST_METADATA))
    before = reader.subscribe(topics.topic).read(6)
    reader.commit()

    sandbox.cluster.add_partitions(topics.source("ron"), 3)
    added = topics.write(2, ["ron"], partition=1) + topics.write(2, ["ron"], partition=2)

    after = reader.read(4)
    assert [record.partition for record in after] == [4, 4, 7, 7]
    assert after == topics.union(added)
    assert len(leaders(proxy.bootstrap, [topics.topic])[topics.topic]) == 8
    assert read_all(proxy.bootstrap, topics.topic) == before + after


def test_adding_a_company_within_slots_renumbers_nothing(sandbox):
    topics = PlainTopics(sandbox).create(partitions=2)
    old = topics.write(2, ["spr", "ron"]) + topics.write(2, ["spr", "ron"], partition=1)
    new = topics.write(2, ["acr"]) + topics.write(2, ["acr"], partition=1)
    proxy = topics.serve(slots=5, origins=origins(["spr", "ron"]))
    group, identity = sandbox.name("group"), topic_id(proxy.bootstrap, topics.topic)
    with Reader(proxy.bootstrap, group) as reader:
        assert reader.subscribe(topics.topic).read_to_end() == topics.union(old, slots=5)
        reader.commit()

    proxy.restart(origins=origins(["spr", "ron", "acr"]))

    with Reader(proxy.bootstrap, group) as reader:
        assert reader.subscribe(topics.topic).read_to_end() == topics.union(new, slots=5)
    everything = read_all(proxy.bootstrap, topics.topic)
    assert everything == topics.union(slots=5)
    assert {record.partition for record in everything} == {0, 1, 2, 5, 6, 7}
    assert topic_id(proxy.bootstrap, topics.topic) == identity


def test_a_family_has_a_topic_for_each_table_and_finds_new_ones(sandbox):
    def table(name):
        return sandbox.company_table(["spr", "ron"], table=name, topic=sandbox.name(f"xst.{name}"))

    orders, teams, later = table("DESPACHO_OS"), table("EQUIPE"), table("PDA")
    orders.create().write(3)
    teams.create(["ron"]).write(teams.changes(3, ["ron"]))
    family = table("{table}")
    proxy = sandbox.proxy(family.route_table())

    listed = {t.name for t in metadata(proxy.bootstrap).topics if sandbox.name("xst.") in t.name}
    assert listed == {orders.topic, teams.topic}
    assert metadata(proxy.bootstrap, [later.topic]).topics[0].error_code == UNKNOWN_TOPIC

    later.create().write(3)
    proxy.wait_for_topic(later.topic, partitions=2)
    for member in (orders, teams, later):
        assert sandbox.decode(read_all(proxy.bootstrap, member.topic)) == member.union()


def test_a_topic_of_an_unlisted_company_is_a_warning(sandbox):
    topics = PlainTopics(sandbox, ["spr", "ron"]).create(["spr", "ron", "toc"])
    listed = topics.write(1)
    topics.write(1, ["toc"])

    proxy = topics.serve()

    assert "warn" in proxy.wait_for_log(topics.source("toc")).lower()
    assert read_all(proxy.bootstrap, topics.topic) == topics.union(listed)


def test_a_company_with_two_matching_topics_waits_until_one_is_gone(sandbox):
    table = sandbox.company_table(["spr", "ron"]).create()
    twin = sandbox.cluster.create_topic(table.source("ron").replace("ATDERO", "BACKUP"))
    free, waiting = (table.write(table.changes(3, [name])) for name in table.companies)
    proxy = sandbox.proxy(table.route_table())
    reader = sandbox.enter(Reader(proxy.bootstrap)).assign(table.topic)

    proxy.wait_for_log(table.source("ron"), twin)
    held = fetch(proxy.bootstrap, table.topic, 1)
    assert (held.error_code, held.records) == (0, b"")
    assert sandbox.decode(reader.read(3)) == table.union(free)

    sandbox.cluster.delete_topics([twin])
    assert sandbox.decode(reader.read(3)) == table.union(waiting)


def test_a_virtual_name_never_hides_a_real_topic(sandbox):
    topics = PlainTopics(sandbox).create()
    topics.write(1)
    sandbox.cluster.create_topic(topics.topic)

    proxy = topics.serve(wait=False)

    assert "error" in proxy.wait_for_log(topics.topic, "real").lower()
    assert read_all(proxy.bootstrap, topics.topic) == []
