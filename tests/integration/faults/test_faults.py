"""Rounds of every fault in a seeded order, under traffic, and then a check of the whole history."""

import collections
import os
import random
import statistics
import time

import pytest

from faults import kinds
from faults.world import World
from harness.proxy import is_sanitized

SEED = int(os.environ.get("KFANIN_SEED", "1"))
SOAK_S = float(os.environ.get("KFANIN_SOAK_MINUTES", "30")) * 60
SOAK_RECORDS = 5_000_000
CACHE_BYTES = 64 << 20
ALLOWED_GROWTH_BYTES = 4 << 20


def shuffled(faults, dice):
    return dice.sample(faults, len(faults))


def suffer(world, fault, dice):
    """No consumer hangs: each must read what is written after the fault."""
    started = time.monotonic()
    print(f"{time.strftime('%T')} seed {SEED}: {fault.__name__}", end="", flush=True)
    fault(world, dice)
    world.flow()
    world.flow_in_bulk()
    errors = collections.Counter()
    for group in world.groups + world.bulk.groups:
        errors += group.errors
        group.errors.clear()
    print(f", {time.monotonic() - started:.1f} s; consumers reported {dict(errors)}", flush=True)


def write_a_burst(world):
    """Large records fill the cache, which must not keep them."""
    usual, world.sources.padding_bytes = world.sources.padding_bytes, 200_000
    count = len(world.traffic.committed) + CACHE_BYTES // world.sources.padding_bytes
    world.wait_until(lambda: len(world.traffic.committed) > count, "large records")
    world.sources.padding_bytes = usual
    world.flow()


@pytest.mark.timeout(900)  # for the sanitizers
def test_one_round_of_faults(sandbox):
    world, dice = World(sandbox, SEED, bulk_records_per_s=2000), random.Random(SEED)
    with world.running():
        for fault in shuffled(kinds.QUICK, dice):
            suffer(world, fault, dice)
    world.check()


@pytest.mark.long
@pytest.mark.timeout(SOAK_S + 900)
def test_many_rounds_with_flat_memory(sandbox):
    world = World(sandbox, SEED, 1.5 * SOAK_RECORDS / SOAK_S, relays_controllers=True)
    dice = random.Random(SEED)
    sizes, waiting = [], []
    with world.running():
        write_a_burst(world)
        deadline = time.monotonic() + SOAK_S
        while time.monotonic() < deadline or world.bulk.record_count < SOAK_RECORDS:
            waiting = waiting or shuffled(kinds.ALL, dice)
            suffer(world, waiting.pop(), dice)
            sizes.append(world.replicas[0].memory_bytes("RssAnon"))
    print(f"{len(sizes)} faults, {len(world.committed())} records; MiB: {[s >> 20 for s in sizes]}")
    deliveries = [group.progress.deliveries for group in world.bulk.groups]
    print(f"{world.bulk.record_count} records in bulk; deliveries to each group: {deliveries}")
    world.check()
    third = len(sizes) // 3
    middle, last = statistics.median(sizes[third:-third]), statistics.median(sizes[-third:])
    assert is_sanitized() or last <= middle + ALLOWED_GROWTH_BYTES
