"""A disk for a ledger that can be filled: a small tmpfs, or else a limit on the size of files."""

import contextlib
import resource
import subprocess

from harness.process import run


class Disk:
    def __init__(self, path):
        self.path = path

    def __enter__(self):
        self.path.mkdir()
        mount = ["mount", "-t", "tmpfs", "-o", "size=16m", "tmpfs", self.path]
        self.is_mounted = subprocess.run(mount, capture_output=True).returncode == 0
        return self

    def __exit__(self, *_):
        if self.is_mounted:
            run(["umount", "--lazy", self.path])

    def full(self, pid):
        """Writes fail from a few KiB further on, so one is cut short."""
        return self._ballast() if self.is_mounted else self._limit(pid)

    @contextlib.contextmanager
    def _ballast(self):
        ballast = self.path / "ballast"
        with contextlib.suppress(OSError), ballast.open("wb", buffering=0) as file:
            while True:
                file.write(bytes(1 << 20))
        yield
        ballast.unlink()

    @contextlib.contextmanager
    def _limit(self, pid):
        size = max(self.path.glob("*.cuts")).stat().st_size + 1000
        before = resource.prlimit(pid, resource.RLIMIT_FSIZE)
        resource.prlimit(pid, resource.RLIMIT_FSIZE, (size, before[1]))
        yield
        resource.prlimit(pid, resource.RLIMIT_FSIZE, before)
