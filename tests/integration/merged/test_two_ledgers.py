"""Two ledgers behind one address are kept from giving one offset to two records."""

import itertools

import pytest

from harness import wire
from harness.balancer import Balancer
from harness.batches import fetch_request, leader_address, produce_request, records_of
from harness.cluster import leaders
from harness.records import Reader, read_all
from harness.wait import wait_until
from home.topics import HomedTopics
from merged.backups import marks, noted_totals
from merged.topics import MERGE, MergedTopics
from operations.observe import metric, wait_for_metric

MET = "its offsets have met those of another ledger"
FOREIGN = "kfanin_merge_foreign_offsets_total"
BASES_APART_MAX = 1_000_000  # a tenth of a second
BATCH = 50_000


class Twins:
    """Two proxies with a directory each, whose orders began at nearly the same moment."""

    def __init__(self, topics, listens):
        self.topics, self.source = topics, topics.source("spr")
        (self.first_record,) = topics.write(1, ["spr"])
        self.proxies = [topics.serve(listen=listen) for listen in listens]
        self.bases = [self._next_base(proxy, 0) for proxy in self.proxies]
        for generation in itertools.count(1):
            for proxy in self.proxies:
                proxy.write_table(**topics.route_table(generation=generation))
            for proxy in self.proxies:
                proxy.reload()
            self.bases = list(map(self._next_base, self.proxies, self.bases))
            if abs(self.bases[0] - self.bases[1]) <= BASES_APART_MAX:
                break
            assert generation < 50

    def read_one(self, proxy, offset):
        """The first record that this very replica gives from the offset, if any."""
        host, topic = proxy.table["listen"]["host"], self.topics.topic
        leader = leaders(f"{host}:{proxy.port}", [topic])[topic][0]
        reply = wire.call(f"{host}:{proxy.port + 1 + leader}", fetch_request(topic, {0: offset}))
        return next(iter(records_of(topic, reply.responses[0].partitions[0])), None)

    def write_past_the_higher_base(self):
        """Gives the number of records that the source then has."""
        batches = abs(self.bases[0] - self.bases[1]) // BATCH + 2
        filler = produce_request(self.source, [b""] * BATCH)
        with wire.Connection(leader_address(self.topics.cluster.address, self.source)) as broker:
            for _ in range(batches):
                broker.call(filler)
        return 1 + batches * BATCH

    def _next_base(self, proxy, old):
        def find():
            record = self.read_one(proxy, 0)
            return record and record.offset > old and record.offset

        return wait_until(find, "a new order")


@pytest.mark.parametrize("home", [None, "empty"], ids=["one address", "one home"])
def test_offsets_that_have_come_to_mean_two_records_are_served_by_neither(sandbox, home):
    topics = HomedTopics(sandbox, home, MERGE) if home else MergedTopics(sandbox).create()
    listens = [{}, {}] if home else sandbox.enter(Balancer(sandbox.directory, 2)).listens
    twins = Twins(topics, listens)
    twins.write_past_the_higher_base()

    def both_have_noticed():
        """A replica looks at the notes only when it has placed something."""
        topics.write(1, ["spr"])
        return all(MET in proxy.log for proxy in twins.proxies)

    wait_until(both_have_noticed, "both errors")
    for proxy in twins.proxies:
        record = twins.read_one(proxy, max(twins.bases) + 100)
        assert record is None or record.value == twins.first_record.value


def test_deployments_with_addresses_of_their_own_are_left_alone(sandbox):
    topics = MergedTopics(sandbox).create()
    twins = Twins(topics, [{}, {}])
    sources = [topics.source(company) for company in topics.companies]
    count = twins.write_past_the_higher_base()

    for total in (count, count + 1):
        wait_until(lambda n=total: noted_totals(sandbox.cluster, sources)[-2:] == [n, n], "notes")
        topics.write(1, ["spr"])

    assert [twins.read_one(proxy, 0).offset for proxy in twins.proxies] == twins.bases
    assert [metric(proxy, FOREIGN) for proxy in twins.proxies] == [0, 0]


def test_a_replica_moves_away_once_and_then_refuses_until_it_is_restarted(sandbox):
    topics = MergedTopics(sandbox).create()
    sources = [topics.source(company) for company in topics.companies]
    topics.write(5)
    proxy = topics.serve()

    def meet_another_ledger():
        """Its mark goes on a source whose note this proxy leaves alone."""
        base = read_all(proxy.bootstrap, topics.topic)[0].offset
        own = wait_until(lambda: marks(sandbox.cluster, sources).get(base), "the order's mark")
        free = next(name for name in sources if base not in marks(sandbox.cluster, [name]))
        own._replace(base=base + 5000).store(sandbox.cluster, free)
        topics.write(1)
        return base

    with Reader(proxy.bootstrap, config={"auto.offset.reset": "latest"}) as reader:
        first_base = meet_another_ledger()
        proxy.wait_for_log("error", topics.topic, MET, "offsets start anew")
        topics.check(reader.assign(topics.topic, {0: first_base + 10}).read(len(topics.written)))

        meet_another_ledger()
        wait_for_metric(proxy, 1, "kfanin_merge_held_partitions", topic=topics.topic)
        assert "Give the replicas one ledger.topic" in proxy.get("/status?groups=false")[1]
        later = {record.value for record in topics.write(1)}
        assert later.isdisjoint(record.value for record in reader.poll(1))

        proxy.restart()
        reader.poll_until(lambda: later <= {r.value for r in reader.records}, "the later records")
