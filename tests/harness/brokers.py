"""Starts Apache Kafka in KRaft mode on loopback ports. Every broker is also a controller."""

import base64
import re
import shutil
import uuid
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Self

from harness import java
from harness.cluster import Cluster, metadata
from harness.ports import BLOCK_SIZE, HOST, PortBlock
from harness.process import Process, run

# Group and failure timers short enough to wait for.
SETTINGS: dict[str, object] = {
    "offsets.topic.num.partitions": 3,
    "transaction.state.log.num.partitions": 1,
    "transaction.state.log.min.isr": 1,
    "share.coordinator.state.topic.num.partitions": 1,
    "share.coordinator.state.topic.min.isr": 1,
    "group.initial.rebalance.delay.ms": 0,
    "group.min.session.timeout.ms": 1000,
    "group.consumer.min.session.timeout.ms": 1000,
    "group.consumer.min.heartbeat.interval.ms": 100,
    "group.consumer.heartbeat.interval.ms": 500,
    "group.consumer.assignment.interval.ms": 0,
    "broker.heartbeat.interval.ms": 500,
    "broker.session.timeout.ms": 4000,
    "metadata.max.idle.interval.ms": 0,
    "auto.leader.rebalance.enable": "false",
    "log.retention.ms": -1,  # tests write records with old timestamps
    "log.retention.check.interval.ms": 1000,
    "log.initial.task.delay.ms": 1000,
    "log.segment.delete.delay.ms": 1000,
    "log.cleaner.backoff.ms": 500,
    "replica.fetch.backoff.ms": 100,
}

# Few threads and small buffers, for every cluster but a benchmark's.
SMALL: dict[str, object] = {
    "num.network.threads": 1,
    "num.io.threads": 2,
    "background.threads": 2,
    "group.coordinator.threads": 1,
    "log.cleaner.dedupe.buffer.size": 4 << 20,
    "log.index.size.max.bytes": 256 << 10,
}

# For a cluster whose brokers nobody kills: a busy machine must not look like a failure.
PATIENT: dict[str, object] = {
    "broker.heartbeat.interval.ms": 2000,
    "broker.session.timeout.ms": 60000,
    "controller.quorum.fetch.timeout.ms": 30000,
    "controller.quorum.request.timeout.ms": 10000,
    "offsets.commit.timeout.ms": 30000,
}


def _random_id() -> str:
    # Kafka's tools would read an id that starts with "-" as an option.
    return base64.urlsafe_b64encode(b"\x10" + uuid.uuid4().bytes[1:]).decode().rstrip("=")


class LocalCluster(Cluster):
    """Brokers 1 to `brokers`, run by this process. `with` starts them and ends them.

    `settings` are broker properties. `listeners` maps more listener names to their security
    protocols; see listener_address(). `format_options` go to the storage tool, such as --add-scram.
    `advertised_hosts` maps listeners to the hosts of relays on the same ports.
    `full_jit` gives a benchmark Kafka's own thread counts and an untuned JVM.
    `plugins` are Java sources for the brokers' classpath.
    """

    def __init__(
        self,
        directory: Path,
        brokers: int = 3,
        *,
        major: int = 4,
        settings: Mapping[str, object] | None = None,
        listeners: Mapping[str, str] | None = None,
        advertised_hosts: Mapping[str, str] | None = None,
        format_options: Iterable[str] = (),
        full_jit: bool = False,
        plugins: Iterable[Path] = (),
    ) -> None:
        self.directory = directory
        self._protocols = {"PLAINTEXT": "PLAINTEXT", **(listeners or {}), "CONTROLLER": "PLAINTEXT"}
        assert len(self._protocols) <= BLOCK_SIZE
        self._ports = {broker: PortBlock() for broker in range(1, brokers + 1)}
        self._classpath = java.kafka_classpath(major)
        if plugins:
            self._classpath = java.compile_sources(plugins, self._classpath)
        self._full_jit = full_jit
        self._advertised_hosts = advertised_hosts or {}
        self._processes: dict[int, Process] = {}
        super().__init__({b: self.listener_address("PLAINTEXT", b) for b in self._ports})
        for broker in self._ports:
            self._write_properties(broker, settings or {})
        self._format(format_options)

    def __enter__(self) -> Self:
        return self.start()

    def __exit__(self, *_: object) -> None:
        self.close()

    @property
    def live_brokers(self) -> list[int]:
        return sorted(self._processes)

    def listener_address(self, listener: str, broker: int = 1) -> str:
        return f"{HOST}:{self._ports[broker][list(self._protocols).index(listener)]}"

    def pid(self, broker: int = 1) -> int:
        return self._processes[broker].pid

    def start(self) -> Self:
        """Starts every broker that is down, and waits until groups have coordinators."""
        for broker in self._ports.keys() - self._processes.keys():
            self._launch(broker)
        self._wait_for_brokers()
        self.coordinator("any")
        return self

    def start_broker(self, broker: int) -> None:
        self._launch(broker)
        self._wait_for_brokers()

    def stop_broker(self, broker: int) -> None:
        """A controlled shutdown, which hands over the broker's partitions first."""
        self._processes.pop(broker).stop()

    def kill_broker(self, broker: int) -> None:
        self._processes.pop(broker).kill()

    def close(self) -> None:
        """Kills the brokers and removes their data. Their logs stay."""
        for broker in self.live_brokers:
            self.kill_broker(broker)
        for broker, ports in self._ports.items():
            shutil.rmtree(self._home(broker) / "data", ignore_errors=True)
            ports.close()

    def _home(self, broker: int) -> Path:
        return self.directory / f"broker-{broker}"

    def _write_properties(self, broker: int, settings: Mapping[str, object]) -> None:
        listeners = [f"{name}://{self.listener_address(name, broker)}" for name in self._protocols]
        advertised = [
            listener.replace(HOST, self._advertised_hosts.get(name, HOST))
            for name, listener in zip(self._protocols, listeners, strict=True)
        ]
        voters = [f"{b}@{self.listener_address('CONTROLLER', b)}" for b in self._ports]
        if relay := self._advertised_hosts.get("CONTROLLER"):
            voters = [voter.replace(HOST, relay) for voter in voters]
        else:
            advertised.pop()  # Kafka 3 refuses a controller's
        replicas = min(3, len(self._ports))
        properties = {
            "node.id": broker,
            "process.roles": "broker,controller",
            "log.dirs": self._home(broker) / "data",
            "listeners": ",".join(listeners),
            "advertised.listeners": ",".join(advertised),
            "listener.security.protocol.map": ",".join(map(":".join, self._protocols.items())),
            "inter.broker.listener.name": "PLAINTEXT",
            "controller.listener.names": "CONTROLLER",
            "controller.quorum.voters": ",".join(voters),
            "offsets.topic.replication.factor": replicas,
            "transaction.state.log.replication.factor": replicas,
            "share.coordinator.state.topic.replication.factor": replicas,
            **SETTINGS,
            **({} if self._full_jit else SMALL),
            **settings,
        }
        self._home(broker).mkdir(parents=True)
        text = "".join(f"{key}={value}\n" for key, value in properties.items())
        (self._home(broker) / "server.properties").write_text(text)

    def _format(self, options: Iterable[str]) -> None:
        """Formats the first broker's storage and copies it, to save a JVM for each other one."""
        first, *others = self._ports
        arguments = ["format", "-t", _random_id(), "-c", self._home(first) / "server.properties"]
        run(java.command(self._classpath, "kafka.tools.StorageTool", *arguments, *options))
        for broker in others:
            data = shutil.copytree(self._home(first) / "data", self._home(broker) / "data")
            identity = data / "meta.properties"
            text = re.sub(r"(?m)^node\.id=.*", f"node.id={broker}", identity.read_text())
            identity.write_text(re.sub(r"(?m)^(directory\.id=).*", rf"\g<1>{_random_id()}", text))

    def _launch(self, broker: int) -> None:
        argv = java.command(
            self._classpath,
            "kafka.Kafka",
            self._home(broker) / "server.properties",
            heap="1g" if self._full_jit else "768m",
            full_jit=self._full_jit,
            flags=[f"-Djava.io.tmpdir={self._home(broker)}"],  # a killed JVM leaves files there
        )
        self._processes[broker] = Process(argv, self._home(broker) / "broker.log")

    def _wait_for_brokers(self) -> None:
        def sees_all(address: str) -> bool:
            try:
                listed = {broker.node_id for broker in metadata(address, []).brokers}
            except ConnectionError:
                return False
            return listed >= self._processes.keys()

        for broker, process in self._processes.items():
            address = self.addresses[broker]
            process.wait_until(lambda a=address: sees_all(a), f"broker {broker} to start", 180)
