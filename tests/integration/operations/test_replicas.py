"""Two replicas behind HAProxy are restarted and reloaded while records are written and read."""

import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from harness.balancer import Balancer
from harness.companies import origins
from harness.records import Reader, read_all
from harness.wait import wait_until
from merged.topics import HASH, MERGE, MergedTopics, by_source

LAYOUTS = {"stack": {}, "merge": MERGE, "hash": HASH}
WRITES_MAX, PAUSE_S = 6000, 0.05  # together they outlast the test's time limit


class Scene:
    """A producer, and for each layout a group that reads through the balancer."""

    def __init__(self, sandbox):
        self.sandbox = sandbox
        self.topics = MergedTopics(sandbox, companies=("spr", "ron")).create(["spr", "ron", "acr"])
        self.routes = [self.route(name, layout) for name, layout in LAYOUTS.items()]
        self.balancer = sandbox.enter(Balancer(sandbox.directory, 2))
        self.replicas = [
            self.topics.serve_replica(routes=self.routes, slots=3, listen=listen)
            for listen in self.balancer.listens
        ]
        self.readers = [self.join(route["topic"]) for route in self.routes]
        self.stopping = threading.Event()

    def route(self, name, layout):
        source = self.topics.source("{empresa}")
        topic = self.sandbox.name(name)
        return {"topic": topic, "source": source, "key": {"format": "string"}, **layout}

    def join(self, topic):
        config = {
            "enable.auto.commit": True,
            "auto.commit.interval.ms": 100,
            "topic.metadata.refresh.interval.ms": 500,
            "log_level": 0,
        }
        reader = Reader(self.balancer.bootstrap, f"{topic}.group", config)
        return self.sandbox.enter(reader).subscribe(topic)

    def write(self):
        for _ in range(WRITES_MAX):
            self.topics.write(10)
            if self.stopping.wait(PAUSE_S):
                return

    def catch_up(self):
        wanted = {record.value for record in self.topics.written}
        for reader in self.readers:
            reader.poll_until(lambda r=reader: wanted <= {x.value for x in r.records}, "all")

    def let_it_run(self):
        count = len(self.topics.written) + 100
        wait_until(lambda: len(self.topics.written) >= count, "the producer")
        self.catch_up()


@pytest.fixture
def scene(sandbox):
    scene = Scene(sandbox)
    with ThreadPoolExecutor(1) as pool:
        scene.writer = pool.submit(scene.write)
        yield scene
        scene.stopping.set()


def finish(scene):
    """A rebalance may repeat records, but an offset must then give the same record again."""
    scene.stopping.set()
    scene.writer.result()
    scene.catch_up()
    for reader in scene.readers:
        stored = read_all(scene.balancer.bootstrap, reader.records[0].topic)
        assert set(reader.records) == set(stored)
        assert sorted(r.value for r in stored) == sorted(r.value for r in scene.topics.written)


def test_a_rolling_restart_loses_and_repeats_nothing(scene):
    scene.let_it_run()
    for replica in scene.replicas * 2:
        replica.stop()
        scene.let_it_run()
        replica.start()

    finish(scene)
    assert by_source(scene.readers[0].records) == by_source(scene.topics.written)
    assert not any("still busy" in replica.log for replica in scene.replicas)


def test_a_reload_that_adds_a_route_and_a_company_loses_nothing(scene):
    scene.let_it_run()
    added = scene.route("added", {})
    scene.topics.companies.append("acr")  # its records begin before the proxy knows of it

    # A ConfigMap reaches its pods at different times, so for a while the replicas disagree.
    for replica in scene.replicas:
        replica.reload(routes=[*scene.routes, added], origins=origins(["spr", "ron", "acr"]))
        replica.wait_for_log("reloaded")
        count = len(scene.topics.written) + 200
        while len(scene.topics.written) < count and not scene.writer.done():
            for reader in scene.readers:
                reader.poll()
    scene.readers.append(scene.join(added["topic"]))
    scene.let_it_run()

    finish(scene)
    assert not any("closing the connection" in replica.log for replica in scene.replicas)
