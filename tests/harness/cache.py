"""Where downloads and built tools are kept, outside the tree."""

import fcntl
import hashlib
import os
import shutil
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
CACHE = Path(os.environ.get("KFANIN_CACHE") or Path.home() / ".cache" / "kfanin")


@contextmanager
def locked(path: Path) -> Iterator[None]:
    """Keeps out every other process that locks the same path."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with open(path, "w") as file:
        fcntl.flock(file, fcntl.LOCK_EX)
        yield


def built(name: str, inputs: Iterable[Path | str], build: Callable[[Path], object]) -> Path:
    """Returns a directory that `build` has filled, calling it only when the inputs are new.

    A Path among the inputs counts by its contents. Parallel callers wait for the one that builds.
    """
    digest = hashlib.sha256()
    for item in inputs:
        digest.update(item.read_bytes() if isinstance(item, Path) else item.encode())
        digest.update(b"\0")
    directory = CACHE / "built" / f"{name}-{digest.hexdigest()[:16]}"
    done = directory / ".done"
    if not done.exists():
        with locked(directory.parent / f"{directory.name}.lock"):
            if not done.exists():
                shutil.rmtree(directory, ignore_errors=True)
                directory.mkdir()
                build(directory)
                done.touch()
    return directory
