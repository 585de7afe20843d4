"""Starting, and carrying on, when brokers are down."""

import contextlib
import socket

from core.plain import PlainTopics
from harness.ports import HOST, PortBlock
from harness.proxy import kfanin
from harness.records import Reader, read_all


def test_dead_bootstrap_servers_are_passed_over(sandbox):
    topics = PlainTopics(sandbox).create()
    topics.write(2)
    ports = sandbox.enter(contextlib.closing(PortBlock()))
    refusing, silent = ports[0], ports[1]
    sandbox.enter(socket.create_server((HOST, silent)))
    servers = [f"{HOST}:{refusing}", f"{HOST}:{silent}", sandbox.cluster.address]

    proxy = topics.serve(upstream={"bootstrap": ",".join(servers)})

    assert read_all(proxy.bootstrap, topics.topic) == topics.union()


def test_a_cluster_that_is_down_at_start_and_again_later(sandbox):
    cluster = sandbox.private_cluster(start=False)
    topics = PlainTopics(sandbox)
    proxy = topics.serve(wait=False)
    proxy.wait_for_log(cluster.addresses[1])
    assert (proxy.get("/healthz")[0], proxy.get("/readyz")[0]) == (200, 503)

    cluster.start()
    proxy.wait_for_status("/readyz")
    topics.create().write(2)
    proxy.wait_for_topic(topics.topic, partitions=3)
    reader = sandbox.enter(Reader(proxy.bootstrap)).assign(topics.topic)
    assert reader.read(6) == topics.union()

    cluster.kill_broker(1)
    cluster.start_broker(1)
    later = topics.write(2)
    assert reader.read(6) == topics.union(later)


def test_a_port_in_use_is_named(sandbox):
    proxy = PlainTopics(sandbox).serve()

    second = kfanin("serve", "-c", proxy.table_path)

    assert second.returncode == 1
    assert "in use" in second.stderr
    assert any(str(port) in second.stderr for port in (proxy.port, proxy.admin_port))
