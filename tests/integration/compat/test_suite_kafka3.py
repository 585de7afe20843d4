"""The core of the scenario suite on a Kafka 3.x broker, as in Confluent Platform 7."""

import pytest

from clients import scenarios
from clients.scene import Scene
from clients.table import cases


@pytest.fixture(scope="module")
def kafka3(module_sandbox):
    return module_sandbox.private_cluster(major=3)


@pytest.fixture
def old_sandbox(sandbox, kafka3):
    sandbox.use_cluster(kafka3)
    return sandbox


@pytest.mark.parametrize(
    ("client", "layout"),
    cases("stack", protocol="classic")
    + cases("merge", protocol="classic", default=["librdkafka"])
    + cases("hash", protocol="classic", default=[]),
)
def test_a_group_shares_commits_and_resumes(old_sandbox, clients, client, layout):
    scenarios.share_and_resume(clients, Scene(old_sandbox, layout), client)


@pytest.mark.parametrize("client", cases(protocol="classic", default=["java3", "librdkafka"]))
def test_a_consumer_seeks_pauses_and_commits(old_sandbox, clients, client):
    scenarios.seek_and_commit(clients, Scene(old_sandbox), client)
