"""
Everything that the faults are done to, with traffic running through it:

    producers -> brokers -> relay -> a lone proxy, ledger on disk    -> relay -> a group per layout
                                  -> two replicas, ledger in a topic -> relay -> a group per layout

The replicas also serve a topic that was taken over. And beside them on the same brokers is the
deployment of bulk.py.
"""

import contextlib
import itertools
import threading
import time
from concurrent.futures import ThreadPoolExecutor

from faults import history
from faults.bulk import Bulk
from faults.disk import Disk
from faults.group import CLASSIC, KIP_848, Group
from faults.quorum import Quorum
from faults.relay import Relay
from faults.sources import COMPACTED, PARTITIONS, Sources, may_vanish
from harness.balancer import PORT_COUNT
from harness.ports import HOST, PortBlock
from harness.proxy import kfanin
from harness.records import commit
from harness.wait import wait_until
from merged.traffic import Traffic

LAYOUTS = {"stack": {}, "merge": {"partitions": 2}, "hash": {"partitions": 3}}
TAKEN_OVER = {"layout": "hash", "home": "continue"}
OTHER_HOSTS = ["127.0.0.2", "127.0.0.3"]


class World:
    def __init__(self, sandbox, seed, bulk_records_per_s, relays_controllers=False):
        self.sandbox = sandbox
        options = {
            "listeners": {"RELAYED": "PLAINTEXT"},
            "advertised_hosts": {"RELAYED": OTHER_HOSTS[0]},
        }
        self.quorum = Quorum(sandbox, **options) if relays_controllers else None
        self.cluster = self.quorum.cluster if self.quorum else sandbox.private_cluster(3, **options)
        ports = [self._relayed_port(broker) for broker in self.cluster.addresses]
        self.broker_relay = sandbox.enter(Relay(OTHER_HOSTS[0], ports, [HOST]))
        self._upstream = {"bootstrap": [f"{OTHER_HOSTS[0]}:{port}" for port in ports]}
        self.sources = Sources(sandbox, seed)
        self.sources.create()

        self.disk = sandbox.enter(Disk(sandbox.directory / "ledger"))
        self.ledger_topic = sandbox.name("ledger")
        self.client_relays, self.groups = [], []
        (self.lone,) = self._deploy("lone", {"path": str(self.disk.path)}, 1, CLASSIC)
        self.replicas = self._deploy("replicas", {"topic": self.ledger_topic}, 2, KIP_848)
        self.bulk = Bulk(sandbox, bulk_records_per_s)
        self.traffic = Traffic(self.sources, pause_s=0.05)
        self._done = threading.Event()
        self._jobs = []

    @contextlib.contextmanager
    def running(self):
        """At the end the producers stop, and every group must read and commit all they wrote."""
        with ThreadPoolExecutor(5) as pool, contextlib.ExitStack() as stack:
            stack.callback(self._done.set)
            stack.callback(self.traffic.stopping.set)
            writers = [self.traffic.write_plainly, self.traffic.write_in_transactions]
            writing = [pool.submit(job) for job in writers]
            writing.append(pool.submit(self.bulk.write_until, self.traffic.stopping))
            readers = [self.groups, self.bulk.groups]
            self._jobs = writing + [pool.submit(self._consume, groups) for groups in readers]
            self.flow()
            yield
            self.traffic.stopping.set()
            self.wait_until(lambda: all(job.done() for job in writing), "the producers")
            self.flow_in_bulk()
            self._wait_for_groups(self.committed(), self.groups)
            for group in self.groups:
                self.wait_until(group.has_committed_all, f"{group.name} to commit")

    def committed(self, first=0):
        return [self.sources.facts[record.timestamp] for record in self.traffic.committed[first:]]

    def flow(self, groups=None):
        """Waits until every company writes more, and the groups have read that."""
        first = len(self.traffic.committed)
        self.wait_until(
            lambda: len({fact[:2] for fact in self.committed(first)}) == 3 * PARTITIONS,
            "records in every source partition",
        )
        self._wait_for_groups(self.committed(first), groups or self.groups)

    def flow_in_bulk(self):
        rounds = self.bulk.rounds
        self.wait_until(lambda: self.bulk.have_read(rounds), "the default groups to catch up")

    def wait_until(self, condition, what):
        def check():
            for job in self._jobs:
                if job.done():
                    job.result()
            return condition()

        wait_until(check, what)

    def check(self):
        committed = self.committed()
        for group in self.groups:
            gone = set(committed) - group.replay()
            assert {fact.company for fact in gone} >= set(COMPACTED), "nothing was compacted"
            try:
                history.check(group.deliveries, committed, may_vanish)
            except history.Violation as violation:
                raise history.Violation(f"{group.name}: {violation}") from None

    def _wait_for_groups(self, facts, groups):
        facts = [fact for fact in facts if not may_vanish(fact)]
        for group in groups:
            try:
                self.wait_until(
                    lambda g=group: g.seen.issuperset(facts), f"{group.name} to catch up"
                )
            except TimeoutError as timeout:
                lacking = [fact for fact in facts if fact not in group.seen]
                timeout.add_note(f"It lacks {len(lacking)} of {len(facts)}, first {lacking[:10]}")
                timeout.add_note(f"Its members own {group.shares()} and reported {group.errors}")
                raise

    def _consume(self, groups):
        while not self._done.is_set():
            for group in groups:
                group.poll()
            time.sleep(0.02)

    def _relayed_port(self, broker):
        return int(self.cluster.listener_address("RELAYED", broker).rsplit(":", 1)[1])

    def _take_over(self, proxy):
        """From a query that has read nothing."""
        table, query = self.sources.table, self.sandbox.name("query")
        sources = itertools.product(map(table.source, table.companies), range(PARTITIONS))
        commit(self.cluster.bootstrap, query, dict.fromkeys(sources, 0))
        arguments = ["--topic", self.sandbox.name("home"), "--from-groups", query, "--execute"]
        result = kfanin("takeover", "-c", proxy.table_path, *arguments)
        assert result.returncode == 0, result.stdout + result.stderr

    def _deploy(self, name, ledger, count, stack_protocol):
        sandbox, table, hosts = self.sandbox, self.sources.table, OTHER_HOSTS[:count]
        ports = sandbox.enter(contextlib.closing(PortBlock()))
        self.client_relays.append(sandbox.enter(Relay(HOST, ports[:PORT_COUNT], hosts)))
        routes = [
            table.route(topic=sandbox.name(layout), layout=layout, **settings)
            for layout, settings in LAYOUTS.items()
        ]
        protocols = dict.fromkeys(LAYOUTS, CLASSIC) | {"stack": stack_protocol}
        if count > 1:
            protocols["home"] = KIP_848
            self.cluster.create_topic(sandbox.name("home"), 3, replicas=3)
            routes.append(table.route(topic=sandbox.name("home"), **TAKEN_OVER))
        changes = {"upstream": self._upstream, "ledger": ledger, "routes": routes}
        changes["watch"] = {"interval_ms": 2000}
        proxies = [
            sandbox.proxy(table.route_table(), listen={"host": host, "port": ports[0]}, **changes)
            for host in hosts
        ]
        if "home" in protocols:
            self._take_over(proxies[0])
        for layout, protocol in protocols.items():
            address, topic = f"{HOST}:{ports[0]}", sandbox.name(layout)
            group = sandbox.enter(Group(f"{name}-{layout}", address, topic, self.sources, protocol))
            group.join()
            group.join()
            self.groups.append(group)
        return proxies
