"""A new route table takes effect whole, on the same connections, or not at all."""

import json
import os
import signal

import pytest
import yaml
from kafka.protocol.metadata import MetadataRequest

from core.plain import PlainTopics
from harness import wire
from harness.companies import origins
from harness.proxy import kfanin, overlaid
from harness.records import Reader, read_all
from operations.observe import (
    metric,
    status,
    wait_for_hold,
    wait_for_metric,
)


@pytest.fixture(scope="module")
def topics(module_sandbox):
    topics = PlainTopics(module_sandbox).create()
    topics.write(2)
    return topics


def with_route(topics, name):
    (route,) = topics.route_table()["routes"]
    return [route, {**route, "topic": name}]


def listed(connection):
    return {t.name for t in connection.call(MetadataRequest(version=12, topics=None)).topics}


def table_hash(proxy):
    return json.loads(kfanin("check", "-c", proxy.table_path, "--json").stdout)["hash"]


def test_a_change_of_the_file_reaches_an_open_connection(sandbox, topics):
    proxy, added = sandbox.proxy(topics.route_table()), sandbox.name("added")
    connection = sandbox.enter(wire.Connection(proxy.bootstrap))
    assert added not in listed(connection)

    proxy.write_table(routes=with_route(topics, added))

    proxy.process.wait_until(lambda: added in listed(connection), "the new route")
    assert len(read_all(proxy.bootstrap, added)) == len(topics.written)
    assert metric(proxy, "kfanin_table_info", hash=table_hash(proxy)) == 1
    proxy.wait_for_log(added, "the route is added")


def test_sighup_reloads_a_file_that_has_not_changed(sandbox, topics):
    proxy = sandbox.proxy(topics.route_table(), log={"level": "debug"})
    proxy.wait_for_log("watching")
    assert metric(proxy, "kfanin_reloads_total", result="applied") == 0

    proxy.process.send_signal(signal.SIGHUP)

    wait_for_metric(proxy, 1, "kfanin_reloads_total", result="applied")


def test_the_swap_of_a_configmap_is_seen(sandbox, topics):
    proxy, added = sandbox.proxy(topics.route_table()), sandbox.name("added")

    def publish(version, table):
        """As the kubelet does: the file links into ..data, and only that link is replaced."""
        (proxy.directory / version).mkdir()
        (proxy.directory / version / "routes.yaml").write_text(yaml.safe_dump(table))
        (proxy.directory / "..data_tmp").symlink_to(version)
        (proxy.directory / "..data_tmp").replace(proxy.directory / "..data")

    proxy.stop()
    publish("..1", proxy.table)
    proxy.table_path.unlink()
    proxy.table_path.symlink_to("..data/routes.yaml")
    proxy.start()
    for version, name in (("..2", added), ("..3", added + "2")):
        publish(version, overlaid(proxy.table, {"routes": with_route(topics, name)}))
        proxy.wait_for_topic(name)


def test_the_log_settings_change(sandbox, topics):
    proxy = sandbox.proxy(topics.route_table())
    proxy.reload(log={"format": "json"})
    line = json.loads(proxy.wait_for_log("reloaded"))
    assert (line["level"], table_hash(proxy) in line["message"]) == ("info", True)


REFUSED = {
    "slots changes from 3 to 4": {"slots": 4},
    "origin 1 changes from spr to ron": {"origins": origins(["ron", "spr", "acr"])},
    "routes.yaml:": {"no_such_key": 1},
    "restart is needed to change listen.port": {"listen": {"port": 1}},
    "restart is needed to change listen.threads, admin.port": {
        "listen": {"threads": 3},
        "admin": {"port": 1},
    },
    "restart is needed to change listen.broker_ports": {"listen": {"broker_ports": {1: 1}}},
    "restart is needed to change ledger.path": {"ledger": {"path": "elsewhere"}},
    "no-such.pem": {"listen": {"tls": {"cert": "no-such.pem", "key": "no-such.pem"}}},
}


def test_an_unfit_table_is_refused_whole_and_the_old_one_stays(sandbox, topics):
    proxy, added = sandbox.proxy(topics.route_table()), sandbox.name("added")
    connection = sandbox.enter(wire.Connection(proxy.bootstrap))
    served = table_hash(proxy)

    def expect_refusal(cause):
        proxy.process.send_signal(signal.SIGHUP)
        proxy.process.wait_until(lambda: cause in (status(proxy)["table"]["refusal"] or ""), cause)
        proxy.wait_for_log("reload refused", cause)
        assert (status(proxy)["ok"], metric(proxy, "kfanin_reload_ok")) == (False, 0)
        assert proxy.get("/readyz")[0] == 200

    for cause, change in REFUSED.items():
        table = overlaid(proxy.table, {**change, "routes": with_route(topics, added)})
        proxy.table_path.write_text(yaml.safe_dump(table, sort_keys=False))
        expect_refusal(cause)
    proxy.table_path.unlink()
    expect_refusal("No such file")
    os.mkfifo(proxy.table_path)
    expect_refusal("not a regular file")

    assert added not in listed(connection)
    assert status(proxy)["table"]["hash"] == served
    assert read_all(proxy.bootstrap, topics.topic) == topics.union()
    proxy.write_table()
    wait_for_metric(proxy, 1, "kfanin_reload_ok")


def test_a_port_for_a_broker_that_has_none_yet_needs_no_restart(sandbox, topics):
    proxy = sandbox.proxy(topics.route_table())
    proxy.reload(listen={"broker_ports": {1001: proxy.port + 10}})
    proxy.wait_for_log("reloaded")


@pytest.mark.parametrize("layout", [{}, {"layout": "merge", "partitions": 1}], ids=str)
def test_a_held_partition_flows_after_a_reload_to_skip(sandbox, layout):
    table = sandbox.company_table(["spr", "ron"]).create()
    before, _, after = table.write_around_a_bad_record()
    proxy = sandbox.proxy(table.route_table(**layout))
    reader = sandbox.enter(Reader(proxy.bootstrap)).assign(table.topic)
    reader.read(3)
    wait_for_hold(proxy, table)

    proxy.reload(routes=[table.route(on_error="skip", **layout)])

    reader.read(3)
    assert [r.value for r in sandbox.decode(reader.records)] == [r.value for r in before + after]
    lane = {"topic": table.topic, "origin": "ron"}
    assert metric(proxy, "kfanin_held_partitions", **lane) == 0
    assert metric(proxy, "kfanin_records_skipped_total", **lane) == 1
