"""Debian's PostgreSQL on loopback, and Debezium capturing from it."""

import contextlib
import json
import os
import shutil
import signal
import subprocess
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from harness import java
from harness.ports import HOST, PortBlock
from harness.process import Process, run

USER = "capture"
BYTES_SERIALIZER = "org.apache.kafka.common.serialization.ByteArraySerializer"
# PostgreSQL refuses to run as root. Changing the user clears the parent-death signal.
AS_NOBODY = ["setpriv", "--reuid=nobody", "--regid=nogroup", "--clear-groups", "--pdeathsig=KILL"]


def _program(name: str) -> Path:
    found = sorted(Path("/usr/lib/postgresql").glob(f"*/bin/{name}"))
    assert found, "PostgreSQL is not installed: run scripts/setup test"
    return found[-1]


class Postgres:
    def __init__(self, port: int) -> None:
        self.port = port

    def execute(self, database: str, statements: str) -> None:
        """Each statement is a transaction of its own."""
        address = ["-h", HOST, "-p", self.port, "-U", USER, "-d", database]
        run([_program("psql"), "-X", "-v", "ON_ERROR_STOP=1", *address], input=statements)

    def is_ready(self) -> bool:
        probe = [_program("pg_isready"), "-q", "-h", HOST, "-p", str(self.port)]
        return subprocess.run(probe).returncode == 0

    def connector(self, database: str, topic_prefix: str) -> dict[str, object]:
        """The settings with which Debezium captures every table of a database."""
        return {
            "name": database,
            "connector.class": "io.debezium.connector.postgresql.PostgresConnector",
            "offset.storage": "org.apache.kafka.connect.storage.MemoryOffsetBackingStore",
            "database.hostname": HOST,
            "database.port": self.port,
            "database.user": USER,
            "database.dbname": database,
            "plugin.name": "pgoutput",
            "slot.name": database,
            "topic.prefix": topic_prefix,
            "schema.name.adjustment.mode": "avro",
            "skipped.operations": "none",
            "poll.interval.ms": 100,
        }


@contextlib.contextmanager
def postgres(log_path: Path) -> Iterator[Postgres]:
    with contextlib.ExitStack() as stack:
        ports = stack.enter_context(contextlib.closing(PortBlock()))
        # Not under the test's own directory, which only its owner may enter.
        data = stack.enter_context(tempfile.TemporaryDirectory(prefix="kfanin-postgres-"))
        user = AS_NOBODY if os.geteuid() == 0 else []
        if user:
            shutil.chown(data, "nobody")
        options = ["--no-sync", "--no-locale", "-E", "UTF8", "-A", "trust", "-U", USER]
        run([*user, _program("initdb"), *options, data], cwd=data)
        settings = ["wal_level=logical", "fsync=off", "unix_socket_directories="]
        argv = [*user, _program("postgres"), "-D", data, "-h", HOST, "-p", ports[0]]
        process = Process([*argv, *(f"--{setting}" for setting in settings)], log_path)
        stack.callback(process.stop, signal.SIGQUIT)
        server = Postgres(ports[0])
        process.wait_until(server.is_ready, "PostgreSQL to accept connections")
        yield server


@contextlib.contextmanager
def capture(
    directory: Path,
    bootstrap: str,
    registry_url: str,
    connectors: Sequence[Mapping[str, object]],
    router: Mapping[str, str],
) -> Iterator[Process]:
    """Runs connect/Capture.java, which says where the changes go."""
    producer = dict.fromkeys(["key.serializer", "value.serializer"], BYTES_SERIALIZER)
    settings = {
        "producer": {**producer, "bootstrap.servers": bootstrap},
        "registry": registry_url,
        "connectors": connectors,
        "router": router,
    }
    settings_path = directory / "capture.json"
    settings_path.write_text(json.dumps(settings))
    dependencies = java.classpath(java.POMS / "debezium.xml")
    class_path = java.compile_sources(Path(__file__).parent / "connect", dependencies)
    process = Process(java.command(class_path, "Capture", settings_path), directory / "capture.log")
    try:
        yield process
    finally:
        process.kill()
