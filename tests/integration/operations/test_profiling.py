"""What docs/profiling.md tells an operator to use."""

import re
from concurrent.futures import ThreadPoolExecutor

import pytest

from harness.cache import ROOT
from harness.process import run
from harness.proxy import BINARY
from harness.records import read_all
from harness.wait import wait_until
from operations.observe import metric

STAGES = ["broker_wait", "decompress", "rewrite", "compress", "send"]


@pytest.fixture
def served(sandbox):
    table = sandbox.company_table(["spr", "ron"]).create()
    table.write(60, "lz4")
    return table, sandbox.proxy(table.route_table())


def stage_counts(proxy):
    return {stage: metric(proxy, "kfanin_stage_seconds_count", stage=stage) for stage in STAGES}


def test_every_stage_is_timed_and_later_readers_skip_the_codec(sandbox, served):
    table, proxy = served
    assert set(stage_counts(proxy).values()) == {0}
    for _ in range(3):  # the first may split a batch while it waits for a schema
        assert sandbox.decode(read_all(proxy.bootstrap, table.topic)) == table.union()
    before, shared = stage_counts(proxy), metric(proxy, "kfanin_shared_batches_total")
    for stage, count in before.items():
        assert metric(proxy, "kfanin_stage_seconds_bucket", stage=stage, le="+Inf") == count > 0
        assert metric(proxy, "kfanin_stage_seconds_sum", stage=stage) > 0

    assert sandbox.decode(read_all(proxy.bootstrap, table.topic)) == table.union()

    after = stage_counts(proxy)
    assert [s for s in STAGES if after[s] > before[s]] == ["broker_wait", "rewrite", "send"]
    assert metric(proxy, "kfanin_shared_batches_total") >= shared + 2


def test_the_probes_are_those_of_the_manual():
    built = re.findall(r"Provider: kfanin\s+Name: (\w+)", run(["readelf", "--notes", BINARY]))
    page = (ROOT / "docs" / "profiling.md").read_text()
    assert set(built) == set(re.findall(r"(?m)^\| `kfanin:(\w+)`", page)) != set()


def test_a_profile_of_a_running_proxy_names_its_functions(served, tmp_path):
    _, proxy = served
    command = [ROOT / "perf" / "profile", "-o", tmp_path, "-s", 1, proxy.process.pid]

    def samples_the_busy_function():
        """A second on a loaded machine may give the proxy too little of the CPU."""
        with ThreadPoolExecutor(1) as pool:
            profile = pool.submit(run, command)
            while not profile.done():
                proxy.get("/metrics")
        assert "flame.svg" in profile.result()
        return "metrics_write" in (tmp_path / "functions.txt").read_text()

    wait_until(samples_the_busy_function, "a profile that names metrics_write")
    assert "metrics_write" in (tmp_path / "flame.svg").read_text()
