"""Apicurio Registry: a real schema registry with Confluent's API, keeping its state in memory."""

import json
import shutil
from pathlib import Path
from typing import Self

from confluent_kafka.schema_registry import Schema, SchemaRegistryClient

from harness import java
from harness.cache import built
from harness.ports import HOST, PortBlock, is_listening
from harness.process import Process


def _runner_jar() -> Path:
    archive = java.classpath(java.POMS / "apicurio.xml")
    unpacked = built("apicurio", [archive], lambda to: shutil.unpack_archive(archive, to))
    return next(unpacked.glob("*-runner.jar"))


class Apicurio:
    """`with` starts and ends it. It logs into `directory`."""

    def __init__(self, directory: Path) -> None:
        self._log_path = directory / "apicurio.log"
        self._ports = PortBlock()
        self.url = f"http://{HOST}:{self._ports[0]}/apis/ccompat/v6"
        self._client = SchemaRegistryClient({"url": self.url, "timeout": 90})

    def __enter__(self) -> Self:
        port = self._ports[0]
        flags = [f"-Dquarkus.http.host={HOST}", f"-Dquarkus.http.port={port}"]
        flags.append(f"-Djava.io.tmpdir={self._log_path.parent}")
        main = "io.apicurio.registry.RegistryQuarkusMain"
        argv = java.command(str(_runner_jar()), main, heap="512m", flags=flags)
        self._process = Process(argv, self._log_path)
        self._process.wait_until(lambda: is_listening(port), "Apicurio to start", 180)
        return self

    def __exit__(self, *_: object) -> None:
        self._process.kill()
        self._ports.close()

    def register(self, subject: str, schema: object) -> int:
        return self._client.register_schema(subject, Schema(json.dumps(schema), "AVRO"))
