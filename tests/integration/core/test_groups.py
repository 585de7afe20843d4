"""Classic consumer groups, commits and seeks on a virtual topic."""

import pytest
from confluent_kafka import TopicPartition

from core.plain import PlainTopics
from harness.companies import COMPANIES
from harness.records import Reader, by_partition
from harness.wait import PATIENCE_S

NINE = range(len(COMPANIES))


def read_together(readers, condition, what):
    """A group rebalances only while all its members poll."""
    first, *others = readers
    first.poll_until(lambda: [other.poll(0) for other in others] and condition(), what)


def test_a_group_rebalances_commits_and_resumes_after_the_proxy_is_killed(sandbox):
    topics = PlainTopics(sandbox, COMPANIES).create()
    proxy, group = topics.serve(), sandbox.name("group")
    first, second = members = [Reader(proxy.bootstrap, group) for _ in range(2)]

    def deliver(count):
        """New records must reach the two members once each, and are then committed."""
        for member in members:
            member.records.clear()
        expected = topics.union(topics.write(count))
        read_together(members, lambda: len(first.records + second.records) >= len(expected), "all")
        assert by_partition(first.records + second.records) == expected
        for member in members:
            member.commit()

    with first, second:
        topics.write(3)
        assert first.subscribe(topics.topic).read(27) == topics.union()
        first.commit()

        second.subscribe(topics.topic)
        shares = [4, 5]
        read_together(members, lambda: sorted(len(m.assignment) for m in members) == shares, "both")
        assert first.assignment | second.assignment == {(topics.topic, n) for n in NINE}
        deliver(2)

        proxy.restart()
        deliver(2)

    proxy.kill()
    unread = topics.write(2)
    proxy.start()
    with Reader(proxy.bootstrap, group) as successor:
        assert successor.committed(topics.topic, NINE) == dict.fromkeys(NINE, 7)
        assert successor.subscribe(topics.topic).read_to_end() == topics.union(unread)


def test_a_java_group_rebalances_commits_and_resumes_after_the_proxy_is_killed(sandbox, clients):
    topics = PlainTopics(sandbox, COMPANIES).create()
    proxy = topics.serve()

    def join():
        options = {"group": sandbox.name("group"), "topics": [topics.topic], "session_ms": 30000}
        return clients.consumer("java4", proxy.bootstrap, **options)

    first, second = join(), join()
    first.wait(lambda: sorted([len(first.owned), len(second.owned)]) == [4, 5], "a rebalance")
    topics.write(3)
    read = [r for member in (first, second) for r in member.take(3 * len(member.owned))]
    assert by_partition(read) == topics.union()
    first.commit()
    second.commit()
    revocations = len(first.revoked + second.revoked)

    def read_since():
        return [r for r in first.records + second.records if r not in read]

    proxy.kill()
    unread = topics.write(2)
    proxy.start()
    first.wait(lambda: len(set(read_since())) >= len(unread), "the unread records")
    # An outage may end in a rebalance, which repeats what was not committed.
    again = read_since()
    has_rebalanced = len(first.revoked + second.revoked) > revocations
    assert by_partition(dict.fromkeys(again) if has_rebalanced else again) == topics.union(unread)

    first.close()
    second.close()
    assert by_partition(join().take(18)) == topics.union(unread)


def test_commits_are_kept_on_the_sources_under_the_groups_own_name(sandbox):
    topics = PlainTopics(sandbox).create(["spr", "acr"])
    topics.write(5, ["spr", "acr"])
    group = sandbox.name("group")
    # The second partition is empty: there is no source to keep its offset.
    offsets = {0: 2, 1: 0, 2: 5}

    with Reader(topics.serve().bootstrap, group) as reader:
        assert reader.committed(topics.topic, [0, 2]) == {}
        reader.commit({(topics.topic, number): offset for number, offset in offsets.items()})
        assert reader.committed(topics.topic, range(3)) == offsets

    with Reader(sandbox.cluster.bootstrap, group) as direct:
        assert direct.committed(topics.source("spr"), [0]) == {0: 2}
        assert direct.committed(topics.source("acr"), [0]) == {0: 5}


@pytest.fixture(scope="module")
def table(module_sandbox):
    """Its timestamps rise by a second a record, with two companies taking turns."""
    table = module_sandbox.company_table(["spr", "ron", "acr"]).create(["spr", "acr"])
    for _ in range(2):
        table.write(table.changes(6, ["spr", "acr"]), "lz4")
    return table


@pytest.fixture(scope="module")
def bootstrap(module_sandbox, table):
    return module_sandbox.proxy(table.route_table()).bootstrap


def test_seeking_by_offset(module_sandbox, table, bootstrap):
    with Reader(bootstrap) as reader:
        reader.assign(table.topic, {2: 9}).read_to_end()
        reader.consumer.seek(TopicPartition(table.topic, 2, 4))
        reader.read(8)

    last = [record for record in table.union() if record.partition == 2]
    assert module_sandbox.decode(reader.records) == last[9:] + last[4:]


def test_seeking_by_time(module_sandbox, table, bootstrap):
    moment = table.written[15].timestamp - 1
    asked = [TopicPartition(table.topic, number, moment) for number in range(3)]

    with Reader(bootstrap) as reader:
        found = reader.consumer.offsets_for_times(asked, PATIENCE_S)
        starts = {each.partition: each.offset for each in found}
        read = reader.assign(table.topic, starts).read_to_end()

    assert starts == {0: 8, 1: -1, 2: 7}
    assert module_sandbox.decode(read) == table.union(table.written[15:])


def test_watermarks_are_those_of_the_sources(table, bootstrap):
    with Reader(bootstrap) as reader:
        watermarks = [reader.watermarks(table.topic, number) for number in range(3)]

    assert watermarks == [(0, 12), (0, 0), (0, 12)]


def test_an_offset_past_the_end_is_out_of_range(module_sandbox, table, bootstrap):
    with Reader(bootstrap) as reader:
        read = reader.assign(table.topic, {0: 1000}).read(12)

    assert module_sandbox.decode(read) == table.union()[:12]
