"""HAProxy in front of several replicas, as one address."""

from pathlib import Path
from typing import Any, Self

from harness.ports import HOST, PortBlock, is_listening
from harness.process import Process

PORT_COUNT = 5  # the bootstrap port, and those of brokers 0 to 3


class Balancer:
    """Each connection goes to the next replica that takes it.

    Give each replica one of `listens` as its `listen`: they use the balancer's ports on other
    loopback addresses, and advertise the balancer's.
    """

    def __init__(self, directory: Path, replica_count: int) -> None:
        self._directory = directory
        self._ports = PortBlock()
        self._hosts = [f"127.0.0.{2 + number}" for number in range(replica_count)]
        self.bootstrap = f"{HOST}:{self._ports[0]}"
        self.listens: list[dict[str, Any]] = [
            {"host": host, "port": self._ports[0], "advertised_host": HOST} for host in self._hosts
        ]

    def __enter__(self) -> Self:
        lines = ["global", "nbthread 1", "maxconn 400", "defaults", "mode tcp"]
        lines += ["timeout connect 5s", "timeout client 10m", "timeout server 10m"]
        lines += ["balance roundrobin", "retries 3", "option redispatch 1"]
        for port in (self._ports[index] for index in range(PORT_COUNT)):
            lines += [f"listen port-{port}", f"bind {HOST}:{port}"]
            lines += [f"server {host} {host}:{port}" for host in self._hosts]
        config = self._directory / "haproxy.cfg"
        config.write_text("\n".join(lines) + "\n")
        argv = ["/usr/sbin/haproxy", "-db", "-f", config]
        self._process = Process(argv, self._directory / "haproxy.log")
        self._process.wait_until(lambda: is_listening(self._ports[0]), "HAProxy to listen")
        return self

    def __exit__(self, *_: object) -> None:
        self._process.stop()
        self._ports.close()
