"""The checker of histories must catch what it is there to catch."""

import shutil

import pytest

from faults.group import Group
from faults.history import Delivery, Fact, Violation, check
from faults.sources import PARTITIONS, Sources
from harness.records import produce

FACTS = {name: Fact("spr", 0, number, 0) for number, name in enumerate("abcx")}


def check_text(text):
    """Stints are between bars, and "2c" delivers the record c at offset 2. x was aborted."""
    deliveries = [
        Delivery(stint, 0, int(word[0]), FACTS[word[1]])
        for stint, words in enumerate(text.split("|"))
        for word in words.split()
    ]
    check(deliveries, [FACTS[name] for name in "abc"])


def test_gaps_and_repeats_after_a_rebalance_are_allowed():
    check_text("0a 2b | 2b 5c | 0a")


@pytest.mark.parametrize(
    ("text", "complaint"),
    [
        ("0a 2c", "were lost"),
        ("0a 1b 2c 3x", "never committed"),
        ("0a 1b 2c | 1c", "names two records"),
        ("0a 1b 2c 3c", "have two offsets"),
        ("0a 1c 2b", "out of order"),
        ("0a 2c | 0a 1b 2c", "skipped"),
        ("0a | 2c | 1b", "skipped"),
        ("0a 1b 1b 2c", "went back"),
    ],
)
def test_each_rule_can_be_broken(text, complaint):
    with pytest.raises(Violation, match=complaint):
        check_text(text)


def test_a_ledger_that_forgets_cuts_is_caught(sandbox):
    """The bug is planted in a real proxy, by putting an old copy of its ledger back."""
    sources = Sources(sandbox)
    sources.table.create(partitions=PARTITIONS)
    ledger, backup = sandbox.directory / "ledger", sandbox.directory / "backup"
    table = sources.table.route_table(layout="merge", partitions=1)
    proxy = sandbox.proxy(table, ledger={"path": str(ledger)})
    group = Group("unused", proxy.bootstrap, sources.table.topic, sources)

    def write_and_read(records):
        produce(sandbox.cluster.bootstrap, records)
        group.replay()

    write_and_read(sources.make(3, ["spr"]))
    shutil.copytree(ledger, backup)
    earlier, later = sources.make(3, ["ron"]), sources.make(3, ["acr"])
    write_and_read(later)
    write_and_read(earlier)
    check(group.deliveries, list(sources.facts.values()))

    proxy.kill()
    shutil.rmtree(ledger)
    backup.rename(ledger)
    proxy.start()
    group.replay()
    with pytest.raises(Violation, match="names two records"):
        check(group.deliveries, list(sources.facts.values()))
