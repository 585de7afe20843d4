"""Child processes that log to a file and never outlive us."""

import os
import signal
import subprocess
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any, TypeVar

from harness.wait import PATIENCE_S, wait_until

T = TypeVar("T")

# The kernel's parent-death signal follows the thread that forked, so one lasting thread forks all.
_spawner = ThreadPoolExecutor(1)


def spawn(argv: Sequence[object], **options: Any) -> subprocess.Popen:
    """subprocess.Popen, for a child that is killed when this process ends, however it ends."""
    command = ["setpriv", "--pdeathsig", "KILL", *map(str, argv)]
    return _spawner.submit(subprocess.Popen, command, start_new_session=True, **options).result()


def run(argv: Sequence[object], timeout_s: float = 900, **options: Any) -> str:
    """Runs a command to its end and returns its standard output. A failure shows all its output."""
    command = list(map(str, argv))
    result = subprocess.run(command, capture_output=True, text=True, timeout=timeout_s, **options)
    if result.returncode != 0:
        output = (result.stdout + result.stderr)[-4000:]
        raise RuntimeError(f"{command[0]} exited with {result.returncode}:\n{output}")
    return result.stdout


class Process:
    """One run of a server. Its output is appended to `log_path`."""

    def __init__(
        self, argv: Sequence[object], log_path: Path, env: Mapping[str, str] | None = None
    ) -> None:
        self.log_path = log_path
        with open(log_path, "ab") as log:
            self._child = spawn(
                argv,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                cwd=log_path.parent,
                env={**os.environ, **(env or {})},
            )
        self.pid = self._child.pid

    @property
    def exit_status(self) -> int | None:
        """None while it runs; minus the signal's number if one ended it."""
        return self._child.poll()

    @property
    def log(self) -> str:
        return self.log_path.read_text(errors="replace")

    def wait_until(
        self, condition: Callable[[], T | None], what: str, timeout_s: float = PATIENCE_S
    ) -> T:
        """Like wait.wait_until, but fails at once if the process has ended."""

        def check() -> T | None:
            status = self.exit_status
            result = condition()
            if not result and status is not None:
                raise RuntimeError(f"exit status {status} before {what}:\n{self.log[-4000:]}")
            return result

        return wait_until(check, what, timeout_s)

    def send_signal(self, number: int) -> None:
        self._child.send_signal(number)

    def stop(self, number: int = signal.SIGTERM) -> int:
        """Sends the signal and returns the exit status. A process that hangs is killed."""
        self.send_signal(number)
        try:
            return self._child.wait(PATIENCE_S)
        except subprocess.TimeoutExpired:
            return self.kill()

    def kill(self) -> int:
        self._child.kill()
        return self._child.wait()
