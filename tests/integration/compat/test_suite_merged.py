"""The scenario suite on `merge` and `hash`. Without --long, each takes a few of the clients."""

import pytest

from clients import scenarios
from clients.scene import Scene
from clients.table import cases


def matrix(defaults):
    """These layouts refuse KIP-848 groups, which test_group_membership.py shows."""
    return [
        case
        for layout, default in defaults.items()
        for case in cases(layout, default=default, protocol="classic")
    ]


@pytest.mark.parametrize(
    ("client", "layout"),
    matrix({"merge": ["java4", "sarama"], "hash": ["librdkafka", "kafkajs"]}),
)
def test_a_group_shares_commits_and_resumes(sandbox, clients, client, layout):
    scenarios.share_and_resume(clients, Scene(sandbox, layout), client)


@pytest.mark.parametrize(
    ("client", "layout"),
    matrix({"merge": ["librdkafka", "kafka-go", "aiokafka"], "hash": ["java4", "franz-go"]}),
)
def test_a_consumer_seeks_pauses_and_commits(sandbox, clients, client, layout):
    scenarios.seek_and_commit(clients, Scene(sandbox, layout), client)


@pytest.mark.parametrize(("client", "layout"), matrix({"merge": ["kafka-python"], "hash": []}))
def test_aborted_records_stay_hidden(sandbox, clients, client, layout):
    scenarios.skip_aborted(clients, Scene(sandbox, layout), client)
