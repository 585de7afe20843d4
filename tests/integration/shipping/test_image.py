"""docker/Dockerfile with no container engine: each stage is a copy of a minimal Debian root.

This needs root. Mounts and processes live in namespaces of their own, and end with their command.
"""

import json
import re
import shlex
import shutil
from pathlib import Path

import pytest

from harness.cache import ROOT
from harness.process import run
from shipping.served import assert_serves_the_demo

pytestmark = [pytest.mark.long, pytest.mark.timeout(2400)]

OPENSHIFT_USER = "1000670000:0"
LOCAL_AUTHORITIES = Path("/usr/local/share/ca-certificates")


class Stage:
    def __init__(self, root):
        self.root = root
        self.settings = {"WORKDIR": "/"}  # the last of each instruction that only records a value
        self.env = ["PATH=/usr/sbin:/usr/bin", "HOME=/root"]

    def path(self, name):
        return self.root / str(Path(self.settings["WORKDIR"], name)).lstrip("/")

    def command(self, argv, user="0:0", mounts=()):
        root = shlex.quote(str(self.root))
        inside = ["env", "-i", "-C", self.settings["WORKDIR"], *self.env, *argv]
        steps = [
            f"mount --bind {root} {root}",
            f"cd {root}",
            "mount -t proc proc proc",
            "mount --rbind /dev dev",
            *mounts,
            f"exec chroot --userspec={user} --groups= . {shlex.join(inside)}",
        ]
        return ["unshare", "--mount", "sh", "-ec", "; ".join(steps)]

    def container(self, arguments, mounts=()):
        """The entry point under a UID that the image has never heard of, on a read-only root."""
        argv = json.loads(self.settings["ENTRYPOINT"]) + arguments
        return self.command(argv, OPENSHIFT_USER, [*mounts, "mount -o remount,bind,ro ."])

    def copy(self, origin, sources, target):
        into = self.path(target)
        into.mkdir(parents=True, exist_ok=True)
        for source in sources:
            found = [origin] if source == "." else list(origin.glob(source.lstrip("/")))
            assert found, f"{source} is missing, or .dockerignore leaves it out"
            for path in found:
                run(["cp", "-a", f"{path}/." if path.is_dir() else path, into])


def make_context(directory):
    """What .dockerignore lets through. It excludes everything, then names exceptions."""
    kept = re.findall(r"^!(.*)", (ROOT / ".dockerignore").read_text(), re.M)
    paths = [path.relative_to(ROOT) for pattern in kept for path in ROOT.glob(pattern)]
    directory.mkdir()
    run(["cp", "-a", "--parents", *paths, directory], cwd=ROOT)
    return directory


def make_base(root):
    run(["debootstrap", "--variant=minbase", "bookworm", root])
    run(["chroot", root, "apt-get", "clean"])
    # Downloads are trusted as on this machine, which may sit behind a company's proxy.
    if LOCAL_AUTHORITIES.exists():
        shutil.copytree(LOCAL_AUTHORITIES, root / LOCAL_AUTHORITIES.relative_to("/"))
    return root


@pytest.fixture(scope="module")
def stages(tmp_path_factory):
    """By name. The last stage, which is the image, has the name ""."""
    home = tmp_path_factory.mktemp("image")
    context, base, built = make_context(home / "context"), make_base(home / "base"), {}
    dockerfile = (ROOT / "docker" / "Dockerfile").read_text().replace("\\\n", "")
    for instruction, rest in re.findall(r"^([A-Z]+) (.*)", dockerfile, re.M):
        if instruction == "FROM":
            image, _, name = rest.partition(" AS ")
            assert image == "debian:12-slim"
            stage = built[name] = Stage(home / f"stage-{name}")
            run(["cp", "-a", base, stage.root])
        elif instruction == "RUN":
            run(stage.command(["sh", "-c", rest]), timeout_s=1200)
        elif instruction == "COPY":
            *sources, target = rest.split()
            other = sources.pop(0).removeprefix("--from=") if rest.startswith("--from=") else None
            stage.copy(built[other].root if other else context, sources, target)
        elif instruction == "ENV":
            stage.env.append(rest)
        else:
            assert instruction in {"WORKDIR", "USER", "EXPOSE", "ENTRYPOINT", "CMD"}
            stage.settings[instruction] = rest
            stage.path(".").mkdir(exist_ok=True)
    yield built
    shutil.rmtree(home)


def test_the_image_serves_the_demo_as_any_user_on_a_read_only_root(sandbox, stages):
    image = stages[""]
    table, volume = sandbox.directory / "table", sandbox.directory / "volume"
    table.mkdir()
    run(["cp", "-a", image.path("."), volume])  # a new volume starts as a copy of its mount point
    mounts = [f"mount --bind {table} etc/kfanin", f"mount --bind {volume} var/lib/kfanin"]
    container = image.container(json.loads(image.settings["CMD"]), mounts)
    program = sandbox.directory / "container"
    program.write_text(f'#!/bin/sh\ncp "$3" {table}\nexec {shlex.join(container)}\n')
    program.chmod(0o755)

    assert_serves_the_demo(sandbox, program)

    assert int(image.settings["USER"]) > 0  # runAsNonRoot can't judge a name
    assert {f"{p.stat().st_uid}:{p.stat().st_gid}" for p in volume.rglob("*")} == {OPENSHIFT_USER}


def test_the_seed_has_all_that_it_imports(stages):
    with pytest.raises(RuntimeError, match="Usage: seed.py"):
        run(stages["seed"].container([]))


def test_the_package_makes_its_user_and_a_purge_keeps_the_table(stages, tmp_path):
    system = Stage(tmp_path / "root")
    run(["cp", "-a", stages[""].root, system.root])
    assert int(run(system.command(["id", "-u", "kfanin"]))) in range(1, 1000)
    assert run(system.command(["dpkg", "--verify", "kfanin"])) == ""
    system.path("etc/kfanin/routes.yaml").touch()

    run(system.command(["dpkg", "--purge", "kfanin"]))

    assert not system.path("usr/bin/kfanin").exists()
    assert system.path("etc/kfanin/routes.yaml").exists()
    shutil.rmtree(system.root)
