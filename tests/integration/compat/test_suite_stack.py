"""The scenario suite on the `stack` layout, for every client."""

import pytest

from clients import scenarios
from clients.scene import Scene
from clients.table import CLIENTS, cases


@pytest.mark.parametrize("client", CLIENTS)
def test_a_group_shares_commits_and_resumes(sandbox, clients, client):
    scenarios.share_and_resume(clients, Scene(sandbox), client)


# Reading outside a group is the same under both protocols.
@pytest.mark.parametrize("client", cases(protocol="classic"))
def test_a_consumer_seeks_pauses_and_commits(sandbox, clients, client):
    scenarios.seek_and_commit(clients, Scene(sandbox), client)


@pytest.mark.parametrize("client", cases(protocol="classic", default=["kafka-go", "kafkajs"]))
def test_aborted_records_stay_hidden(sandbox, clients, client):
    scenarios.skip_aborted(clients, Scene(sandbox), client)
