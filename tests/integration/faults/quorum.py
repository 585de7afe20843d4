"""A cluster whose controllers are reached through a relay, so that a broker can be cut off."""

import contextlib

from faults.relay import Relay
from harness.cluster import metadata
from harness.ports import HOST
from harness.wait import wait_until

RELAY_HOST = "127.0.0.2"
CLIENT_ID_AT = 12  # after a request's size, API, version and correlation id


def _client_id(request):
    size = int.from_bytes(request[CLIENT_ID_AT : CLIENT_ID_AT + 2], "big")
    return request[CLIENT_ID_AT + 2 :][:size].decode()


class Quorum:
    def __init__(self, sandbox, advertised_hosts=None, **options):
        hosts = {"CONTROLLER": RELAY_HOST, **(advertised_hosts or {})}
        self.cluster = sandbox.private_cluster(3, start=False, advertised_hosts=hosts, **options)
        self._ports = {
            broker: int(self.cluster.listener_address("CONTROLLER", broker).rsplit(":", 1)[1])
            for broker in self.cluster.addresses
        }
        self._relay = sandbox.enter(Relay(RELAY_HOST, self._ports.values(), [HOST]))
        self.cluster.start()

    @contextlib.contextmanager
    def cut_off(self, broker):
        """It goes on answering clients with what it last knew. Gives the others' addresses."""
        names = (str(broker), f"raft-client-{broker}")
        others = [address for b, address in self.cluster.addresses.items() if b != broker]

        def listings():
            return [broker in {b.node_id for b in metadata(at, []).brokers} for at in others]

        usual, self._relay.refuses = (
            self._relay.refuses,
            lambda port, request: port == self._ports[broker] or _client_id(request) in names,
        )
        wait_until(lambda: not any(listings()), f"broker {broker} to be fenced")
        yield others
        self._relay.refuses = usual
        wait_until(lambda: all(listings()), f"broker {broker} to be back")
