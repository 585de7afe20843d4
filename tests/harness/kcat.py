"""Reads a topic with kcat."""

import io
import subprocess

from harness.records import Headers, Record, by_partition
from harness.wait import PATIENCE_S

# A line of numbers and headers, then the key and the value, whose sizes that line gave.
FORMAT = r"%p %o %T %K %S %h\n%k%s"


def _headers(text: bytes) -> Headers:
    pairs = (pair.split(b"=", 1) for pair in text.split(b",") if pair)
    return tuple((name.decode(), None if value == b"NULL" else value) for name, value in pairs)


def read_all(bootstrap: str, topic: str) -> list[Record]:
    """Every committed record, by partition. Headers must hold no commas or line ends."""
    settings = ["-X", "check.crcs=true", "-X", "fetch.wait.max.ms=100"]
    argv = ["kcat", "-C", "-b", bootstrap, "-t", topic, "-e", "-q", "-f", FORMAT, *settings]
    result = subprocess.run(argv, capture_output=True, timeout=PATIENCE_S)
    assert (result.returncode, result.stderr) == (0, b"")
    output = io.BytesIO(result.stdout)
    records = []
    while line := output.readline():
        *numbers, headers = line.removesuffix(b"\n").split(b" ", 5)
        partition, offset, timestamp, *sizes = map(int, numbers)
        key, value = (None if size < 0 else output.read(size) for size in sizes)
        records.append(Record(topic, key, value, _headers(headers), timestamp, partition, offset))
    return by_partition(records)
