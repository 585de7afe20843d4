"""One consumer's replay rate beside 2,000 other connections, 100 of which never read.

    cmake -S . -B build -DKFANIN_TESTS=ON && cmake --build build --target benchmark_programs
    scripts/python perf/crowd.py

Rounds with and without the crowd alternate, on one proxy with the default limits.
"""

import statistics
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager

from bench.contenders import Kfanin
from bench.data import Table
from bench.report import machine
from bench.rig import Size, running_rig
from bench.workloads import replay_once
from kafka.protocol.consumer import FetchRequest

from harness.companies import COMPANIES
from harness.wire import Connection

QUIET, NEVER_READING = 1900, 100
REQUESTS_EACH = 20  # whose replies overfill the kernel's buffers
SIZE = Size(records=1_000_000, rounds=5, live_seconds=0, consumers=0)


def fetch(topic: str, partitions: int, max_bytes: int) -> FetchRequest:
    Topic = FetchRequest.FetchTopic
    asked = [
        Topic.FetchPartition(partition=n, partition_max_bytes=max_bytes) for n in range(partitions)
    ]
    return FetchRequest(
        version=12, max_bytes=max_bytes, topics=[Topic(topic=topic, partitions=asked)]
    )


@contextmanager
def crowd(address: str, topic: str) -> Iterator[None]:
    with ExitStack() as stack:
        for _ in range(QUIET):
            stack.enter_context(Connection(address)).call(fetch(topic, 1, 1))
        greedy = fetch(topic, len(COMPANIES), 50 << 20)
        for _ in range(NEVER_READING):
            connection = stack.enter_context(Connection(address))
            for _ in range(REQUESTS_EACH):
                connection.send(greedy)
        yield


def main() -> None:
    ratios = []
    with running_rig(SIZE) as rig, closing(Kfanin(Table(rig).fill(SIZE.records), "stack")) as proxy:
        replay_once(proxy)
        for _ in range(SIZE.rounds):
            alone = replay_once(proxy)
            with crowd(proxy.bootstrap, proxy.topics[0]):
                crowded = replay_once(proxy)
            ratios.append(crowded["million_per_s"] / alone["million_per_s"])
    print(machine())
    print(f"Rate, crowded ÷ alone: {statistics.median(ratios):.2f}", end=" ")
    print(f"({min(ratios):.2f} to {max(ratios):.2f}); peak {crowded['peak_mib']:.0f} MiB")


if __name__ == "__main__":
    main()
