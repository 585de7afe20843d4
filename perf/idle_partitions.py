"""What 700 mostly idle partitions cost, read directly and through the proxy.

    scripts/python perf/idle_partitions.py [SECONDS]

The Java consumer has a fetch session with a broker, so a fetch names only what changed. The proxy
offers it one too, but names every partition when it asks the broker.
"""

import contextlib
import sys
import tempfile
import time
from pathlib import Path

from bench.rig import BROKER_SETTINGS

from clients.builds import COMMANDS
from clients.driver import Consumer, Driver
from harness.brokers import LocalCluster
from harness.proxy import Proxy
from harness.records import new_producer

COMPANIES, PARTITIONS = 7, 100
SOURCES = [f"raw.c{number}" for number in range(COMPANIES)]
RATES = [0, 10, 100]  # records a second, all to one partition


def cpu_s(pid: int) -> float:
    """Leaves out a JVM's compiler threads, which work for minutes and drown the rest."""
    used_ns = 0
    for thread in Path(f"/proc/{pid}/task").iterdir():
        with contextlib.suppress(FileNotFoundError, ProcessLookupError):
            if "Compiler" not in (thread / "comm").read_text():
                used_ns += int((thread / "schedstat").read_text().split()[0])
    return used_ns / 1e9


def percent_of_a_core(
    cluster: LocalCluster, consumer: Consumer, pids: list[int], rate: int, seconds: float
) -> list[float]:
    producer = new_producer(cluster.bootstrap, {"linger.ms": 0})
    count = int(rate * seconds)
    before, started = [cpu_s(pid) for pid in pids], time.monotonic()
    for number in range(count):
        time.sleep(max(0, started + number / rate - time.monotonic()))
        producer.produce(SOURCES[0], b"value", b"key", partition=0)
    time.sleep(max(0, started + seconds - time.monotonic()))
    assert len(consumer.take(count)) == count
    elapsed = time.monotonic() - started
    return [100 * (cpu_s(pid) - used) / elapsed for pid, used in zip(pids, before, strict=True)]


def measure(cluster: LocalCluster, proxy: Proxy, driver: Driver, seconds: float) -> None:
    raw = [(topic, number) for topic in SOURCES for number in range(PARTITIONS)]
    virtual = [("all", number) for number in range(len(raw))]
    pids = [cluster.pid(), proxy.process.pid, driver.pid]
    print("| Consumer | Records a second | Broker CPU | Proxy CPU | Consumer CPU |")
    print("|---|---|---|---|---|")
    for name, bootstrap, partitions in [
        ("direct", cluster.bootstrap, raw),
        ("through the proxy", proxy.bootstrap, virtual),
    ]:
        starts = dict.fromkeys(partitions, 0) | {partitions[0]: cluster.offset(SOURCES[0])}
        options = {"assign": starts, "wait_ms": 500, "metadata_ms": 300_000}
        consumer = Consumer(driver, "JavaConsumer", bootstrap, **options)
        percent_of_a_core(cluster, consumer, pids, max(RATES), seconds * 2)  # warms the JVMs
        for rate in RATES:
            used = percent_of_a_core(cluster, consumer, pids, rate, seconds)
            print(f"| {name} | {rate} | " + " | ".join(f"{x:.1f}%" for x in used) + " |")
        consumer.close()


def main(seconds: float) -> None:
    with (
        tempfile.TemporaryDirectory() as home,
        LocalCluster(Path(home), 1, settings=BROKER_SETTINGS, full_jit=True) as cluster,
    ):
        cluster.create_topics(dict.fromkeys(SOURCES, PARTITIONS))
        table = {
            "upstream": {"bootstrap": cluster.bootstrap},
            "origins": [{"empresa": topic.partition(".")[2]} for topic in SOURCES],
            "routes": [{"topic": "all", "source": "raw.{empresa}", "key": {"format": "string"}}],
        }
        with Proxy(Path(home) / "proxy", table) as proxy:
            driver = Driver(COMMANDS["java4"](), Path(home) / "driver.log")
            measure(cluster, proxy, driver, seconds)
            driver.stop()


if __name__ == "__main__":
    main(float(sys.argv[1]) if len(sys.argv) > 1 else 10)
