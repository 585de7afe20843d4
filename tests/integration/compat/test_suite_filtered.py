"""The scenario suite on routes with a `where`."""

import pytest

from clients import scenarios
from clients.scene import Scene
from clients.table import cases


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
