"""The .deb and `cmake --install`, with the man page, the completion and the systemd unit."""

import os
import re
import shutil
import subprocess

import pytest

from harness.cache import ROOT
from harness.process import run
from harness.proxy import BINARY, commands, kfanin
from shipping.served import assert_serves_the_demo

UNIT = "lib/systemd/system/kfanin.service"


@pytest.fixture(scope="module")
def package(tmp_path_factory):
    output = tmp_path_factory.mktemp("package")
    return run([ROOT / "packaging" / "make-deb", BINARY.parent, output]).strip()


@pytest.fixture(scope="module")
def unpacked(package, tmp_path_factory):
    """test_image.py installs the package for real, in a root of its own."""
    root = tmp_path_factory.mktemp("unpacked")
    run(["dpkg-deb", "--extract", package, root])
    return root


def test_the_package_serves_the_demo(sandbox, unpacked):
    assert_serves_the_demo(sandbox, unpacked / "usr/bin/kfanin")


@pytest.mark.long
@pytest.mark.timeout(1200)
def test_a_clone_installs_and_serves_the_demo_once_it_is_gone(sandbox):
    clone, prefix = sandbox.directory / "clone", sandbox.directory / "prefix"
    run(["git", "clone", f"file://{ROOT}", clone])
    run(["cmake", "-S", ".", "-B", "build"], cwd=clone)
    run(["cmake", "--build", "build", "--parallel", os.cpu_count()], cwd=clone)
    run(["cmake", "--install", "build", "--prefix", prefix], cwd=clone)
    shutil.rmtree(clone)

    assert_serves_the_demo(sandbox, prefix / "bin/kfanin")


def test_the_package_has_the_programs_version_and_needs_its_libraries(package):
    version, depends = (run(["dpkg-deb", "-f", package, key]) for key in ("Version", "Depends"))
    assert f"kfanin {version}" == kfanin("--version").stdout
    assert {"libc6", "libssl3", "libzstd1", "libisal2", "libjansson4"} <= set(depends.split())


def test_the_program_is_hardened(unpacked):
    argv = ["readelf", "--wide", "--segments", "--dynamic", "--dyn-syms"]
    described = run([*argv, unpacked / "usr/bin/kfanin"])
    for mark in ("Flags: NOW PIE", "GNU_RELRO", r"GNU_STACK .* RW ", "__stack_chk_fail"):
        assert re.search(mark, described), mark


def test_the_man_page_holds_every_commands_help(unpacked):
    argv = ["man", "--warnings", "--local-file", unpacked / "usr/share/man/man1/kfanin.1.gz"]
    page = subprocess.run(argv, capture_output=True, text=True, env={**os.environ, "LC_ALL": "C"})
    assert (page.returncode, page.stderr) == (0, "")
    text = " ".join(page.stdout.split())
    for name in commands():
        usage, *lines = kfanin(*name.split(), "--help").stdout.splitlines()
        for line in [usage.removeprefix("Usage: "), *lines]:
            if line != "Options:" and "--help" not in line:
                assert " ".join(line.split()) in text


def test_completion_offers_every_command_and_option(unpacked):
    def complete(*words):
        script = """source "$0"; COMP_WORDS=("$@") COMP_CWORD=$(($# - 1))
            read -ra spec < <(complete -p kfanin)
            "${spec[-2]}" "$1" "${@: -1}" && echo "${COMPREPLY[@]}" """
        completion = unpacked / "usr/share/bash-completion/completions/kfanin"
        return set(run(["bash", "-c", script, completion, BINARY, *words]).split())

    assert complete("") == {name.split()[0] for name in commands()}
    assert complete("-") == {"--help", "--version"}
    assert complete("ser") == {"serve"}
    assert complete("import", "") == {"ksql", "debezium"}
    assert complete("check", "-c", "") == set()  # which leaves file names to bash
    assert complete("check", "-c", "serve", "--ag") == {"--against"}
    for name, options in commands().items():
        assert complete(*name.split(), "--") == {o for o in options if o.startswith("--")}


def test_systemd_accepts_the_unit_and_finds_it_hardened(unpacked, tmp_path):
    unit = tmp_path / "kfanin.service"
    unit.write_text((unpacked / UNIT).read_text().replace("/usr/bin/", f"{unpacked}/usr/bin/"))

    argv = ["systemd-analyze", "verify", "--recursive-errors=no", "--man=no", unit]
    verdict = subprocess.run(argv, capture_output=True, text=True)
    assert (verdict.returncode, verdict.stdout, verdict.stderr) == (0, "", "")
    # An exposure of 2.0 at most, on a scale on which a unit with no hardening has 9.6.
    run(["systemd-analyze", "security", "--offline=yes", "--threshold=20", unit])


def test_the_units_reload_fails_on_a_broken_table_and_applies_a_good_one(sandbox, unpacked):
    table = sandbox.company_table()
    proxy = sandbox.proxy(table.route_table())

    def reload():
        steps = " && ".join(re.findall(r"^ExecReload=(.*)", (unpacked / UNIT).read_text(), re.M))
        steps = steps.replace("/usr/bin/kfanin", str(BINARY))
        steps = steps.replace("/etc/kfanin/routes.yaml", str(proxy.table_path))
        run(["sh", "-c", steps], env={"MAINPID": str(proxy.process.pid)})

    reload()  # the file is as it was, so only the signal can cause this
    proxy.wait_for_log("reloaded")
    proxy.write_table(slots="many")
    with pytest.raises(RuntimeError, match=r"routes.yaml:\d+:\d+: "):
        reload()
