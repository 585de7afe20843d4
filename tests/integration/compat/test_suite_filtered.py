"""The scenario suite on routes with a `where`."""

import time

import pytest

from clients import scenarios
from clients.scene import Scene
from clients.table import cases
from harness import wire
from harness.batches import fetch_request, leader_address


@pytest.mark.parametrize(
    ("client", "layout"),
    cases("where", protocol="classic")
    + cases("where", protocol="consumer", default=[])
    + cases("merge-where", protocol="classic", default=["librdkafka", "kafka-go"]),
)
def test_filtered_records_stall_nobody(sandbox, clients, client, layout):
    scenarios.pass_filtered_records(clients, Scene(sandbox, layout), client)


@pytest.mark.parametrize("client", cases(default=["java4"]))
def test_a_group_shares_commits_and_resumes(sandbox, clients, client):
    scenarios.share_and_resume(clients, Scene(sandbox, "where"), client)


@pytest.mark.parametrize("client", cases(protocol="classic", default=["librdkafka"]))
def test_a_consumer_seeks_pauses_and_commits(sandbox, clients, client):
    scenarios.seek_and_commit(clients, Scene(sandbox, "where"), client)


def test_an_old_client_waits_out_a_filtered_tail(sandbox):
    """kafka-go rounds its wait down, and takes an earlier empty reply for a broken connection."""
    scene = Scene(sandbox, "where")
    scene.send(scene.make(5, keep=False))
    request = fetch_request(scene.topic, {0: 0}, version=10, max_wait_ms=10)
    with wire.Connection(leader_address(scene.bootstrap, scene.topic)) as connection:
        for _ in range(50):
            started = time.monotonic()
            (fetched,) = connection.call(request).responses[0].partitions
            assert time.monotonic() - started >= 0.011
            assert (fetched.error_code, fetched.high_watermark, bytes(fetched.records)) == (
                0,
                5,
                b"",
            )
