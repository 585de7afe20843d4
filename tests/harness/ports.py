"""Loopback ports that stay ours while a server restarts on them.

They lie below the kernel's range for outgoing connections, so no client takes one by chance, and a
lock file keeps parallel test runs apart.
"""

import fcntl
import os
import random
import socket
import tempfile
from pathlib import Path

HOST = "127.0.0.1"
BLOCK_SIZE = 16
FIRST_PORT = 20000
LAST_PORT = 32000


def is_listening(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex((HOST, port)) == 0


def _is_free(port: int) -> bool:
    with socket.socket() as probe:
        probe.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        try:
            probe.bind((HOST, port))
        except OSError:
            return False
    return True


class PortBlock:
    """BLOCK_SIZE consecutive ports, as block[0], block[1] and so on, reserved until close()."""

    def __init__(self) -> None:
        locks = Path(tempfile.gettempdir()) / f"kfanin-ports-{os.getuid()}"
        locks.mkdir(exist_ok=True)
        starts = range(FIRST_PORT, LAST_PORT, BLOCK_SIZE)
        for start in random.SystemRandom().sample(starts, len(starts)):
            self._ports = range(start, start + BLOCK_SIZE)
            self._lock = (locks / str(start)).open("w")
            if self._take():
                return
            self._lock.close()
        raise RuntimeError(f"no {BLOCK_SIZE} free ports in a row below {LAST_PORT}")

    def _take(self) -> bool:
        try:
            fcntl.flock(self._lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            return False
        return all(_is_free(port) for port in self._ports)

    def __getitem__(self, index: int) -> int:
        return self._ports[index]

    def close(self) -> None:
        self._lock.close()
