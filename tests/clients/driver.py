"""The Python end of the line protocol that every client's driver speaks.

A driver is a long-lived process that hosts many guests (consumers, mostly), each with a name.
Every line is one JSON object, with bytes in base64:

    in   {"id": 1, "name": "c1", "op": "open", "kind": "sarama", ...OPTIONS}
    in   {"id": 2, "name": "c1", "op": "seek", "positions": [{"topic", "partition", "offset"}]}
    out  {"id": 2, "result": ...}  or  {"id": 2, "error": "text"}
    out  {"name": "c1", "event": "records" | "assigned" | "revoked" | "error" | "log", "data": ...}

The operations are the methods of Consumer. A driver exits when its input closes.
"""

import base64
import itertools
import json
import subprocess
import threading
from pathlib import Path

from harness.ports import HOST
from harness.process import spawn
from harness.records import Record
from harness.wait import PATIENCE_S

EARLIEST, LATEST = -2, -1

OPTIONS = {
    "group": None,
    # One of these three says what to read.
    "topics": None,
    "pattern": None,  # matches the whole name
    "assign": None,  # partitions, or {partition: offset}
    "reset": "earliest",
    "isolation": "read_uncommitted",
    "protocol": "classic",
    "assignor": None,
    "instance": None,
    "session_ms": 6000,
    "heartbeat_ms": 300,
    "metadata_ms": 1000,
    "wait_ms": 250,
    "config": {},  # in the client's own words; not for the Go clients
}


class ClientError(Exception):
    """An operation failed inside the client."""


def _bytes(text):
    return None if text is None else base64.b64decode(text)


def _record(data):
    headers = tuple((name, _bytes(value)) for name, value in data["headers"])
    decoded = {"key": _bytes(data["key"]), "value": _bytes(data["value"]), "headers": headers}
    return Record(**data | decoded)


def _partition(position):
    return position["topic"], position["partition"]


def _positions(partitions, **more):
    """Takes (topic, partition) pairs, or a dictionary of them to offsets."""
    return [
        {"topic": at[0], "partition": at[1], **more}
        | ({"offset": partitions[at]} if isinstance(partitions, dict) else {})
        for at in partitions
    ]


class Driver:
    def __init__(self, command, log_path, env=None):
        self.log_path = log_path
        self.changed = threading.Condition()
        self.guests = {}
        self.alive = True
        self._replies = {}
        self._ids = itertools.count()
        self._writing = threading.Lock()
        with open(log_path, "ab") as log:
            self._process = spawn(
                command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=log, env=env
            )
        self.pid = self._process.pid
        self._reader = threading.Thread(target=self._read, daemon=True)
        self._reader.start()

    def _read(self):
        try:
            for line in self._process.stdout:
                message = json.loads(line)
                with self.changed:
                    if "id" in message:
                        self._replies[message["id"]] = message
                    elif message["name"] in self.guests:
                        self.guests[message["name"]].notice(message["event"], message["data"])
                    self.changed.notify_all()
        finally:
            with self.changed:
                self.alive = False
                self.changed.notify_all()

    def new_name(self):
        return f"guest{next(self._ids)}"

    def wait(self, condition, timeout_s):
        with self.changed:
            self.changed.wait_for(lambda: condition() or not self.alive, timeout_s)
            assert self.alive, f"the driver died: see {self.log_path}"
            return condition()

    def call(self, request, timeout_s=PATIENCE_S):
        number = next(self._ids)
        with self._writing:
            self._process.stdin.write(json.dumps(request | {"id": number}).encode() + b"\n")
            self._process.stdin.flush()
        answered = self.wait(lambda: number in self._replies, timeout_s)
        assert answered, f"no answer to {request}: see {self.log_path}"
        reply = self._replies.pop(number)
        if "error" in reply:
            raise ClientError(reply["error"])
        return reply.get("result")

    def peers(self):
        """The loopback addresses that the process is connected to."""
        process = Path(f"/proc/{self.pid}")
        sockets = {descriptor.resolve().name for descriptor in process.glob("fd/*")}
        rows = [
            row.split()
            for table in process.glob("net/tcp*")
            for row in table.read_text().splitlines()[1:]
        ]
        return {f"{HOST}:{int(row[2][-4:], 16)}" for row in rows if f"socket:[{row[9]}]" in sockets}

    def stop(self):
        self._process.kill()
        self._process.wait()
        self._reader.join()
        self._process.stdin.close()
        self._process.stdout.close()


class Guest:
    """Something running in a driver. It collects events in the background until it is closed."""

    def __init__(self, driver, kind, bootstrap, **options):
        self.driver = driver
        self.name = driver.new_name()
        self.options = OPTIONS | options
        self.records = []
        self.errors = []
        self.logs = []  # what a client reports only to its logger
        self.owned = set()
        self.revoked = []
        self.stolen = set()  # partitions it was given while a fellow member still had them
        self.closed = False
        self._taken = 0
        assign = self.options["assign"] and _positions(self.options["assign"])
        with driver.changed:
            driver.guests[self.name] = self
        self.call("open", kind=kind, bootstrap=bootstrap, **self.options | {"assign": assign})

    def __repr__(self):
        return (
            f"<{self.name}: {len(self.records)} records, owns {sorted(self.owned)},"
            f" errors {self.errors[-3:]}, logs {self.logs[-3:]}, see {self.driver.log_path}>"
        )

    def notice(self, event, data):
        if event == "records":
            self.records.extend(map(_record, data))
        elif event == "assigned":
            given = set(map(_partition, data))
            for other in self.driver.guests.values():
                if other is not self and other.options["group"] == self.options["group"]:
                    self.stolen |= given & other.owned
            self.owned = self.owned | given
        elif event == "revoked":
            self.revoked.extend(map(_partition, data))
            self.owned = self.owned - set(map(_partition, data))
        else:
            {"error": self.errors, "log": self.logs}[event].append(data)

    def call(self, op, **arguments):
        return self.driver.call({"name": self.name, "op": op, **arguments})

    def wait(self, condition, what, timeout_s=PATIENCE_S):
        """Waits until an event of this driver makes `condition()` true."""
        assert self.driver.wait(condition, timeout_s), f"waited in vain for {what}: {self}"

    def take(self, count, timeout_s=PATIENCE_S):
        """Waits for `count` records more than were taken so far, and returns all the new ones."""
        self.wait(lambda: len(self.records) >= self._taken + count, f"{count} records", timeout_s)
        new = self.records[self._taken :]
        self._taken += len(new)
        return new

    def close(self):
        if not self.closed:
            self.closed = True
            try:
                self.call("close")
            finally:
                with self.driver.changed:
                    del self.driver.guests[self.name]


class Consumer(Guest):
    """A partition is a (topic, number) pair. Nothing is committed unless the test asks."""

    def seek(self, offsets):
        self.call("seek", positions=_positions(offsets))

    def pause(self, partitions):
        self.call("pause", positions=_positions(partitions))

    def resume(self, partitions):
        self.call("resume", positions=_positions(partitions))

    def commit(self, offsets=None, metadata=""):
        """Commits {partition: offset}, or else what the client holds to be its position."""
        self.call("commit", positions=_positions(offsets or {}, metadata=metadata))

    def transact(self, offsets, topic, value, abort=False):
        """Writes one value and commits offsets, in one transaction."""
        positions = _positions(offsets, metadata="")
        self.call("transact", positions=positions, topic=topic, value=value, abort=abort)

    def committed(self, partitions):
        """{partition: (offset, metadata)}, for those that have a commit."""
        found = self.call("committed", positions=_positions(partitions))
        return {
            _partition(p): (p["offset"], p["metadata"] or "")
            for p in found
            if p["offset"] >= 0 and _partition(p) in partitions
        }

    def offsets(self, partitions, timestamp):
        """{partition: offset} at EARLIEST, LATEST or a time in milliseconds."""
        found = self.call("offsets", positions=_positions(partitions), timestamp=timestamp)
        return {_partition(p): p["offset"] for p in found if _partition(p) in partitions}
