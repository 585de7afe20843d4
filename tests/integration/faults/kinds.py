"""The faults. Each takes the world and a seeded generator, and mends what it broke."""

import time

from faults.bulk import LAYOUTS, ROUNDS_IN_A_BURST
from faults.relay import Break
from faults.sources import PARTITIONS
from harness.cluster import leaders
from merged.traffic import wait_for_full_sync
from operations.observe import metric, status

RECORDS_FRAME_BYTES = 500  # few frames but fetched records are this large


def kill_the_lone_proxy(world, _):
    world.lone.restart()


def kill_a_replica(world, _):
    """The first is never killed, so that its memory can be watched."""
    world.replicas[1].kill()
    world.flow()
    world.replicas[1].start()


def _lose_broker(world, end, broker):
    end(broker)
    world.flow()
    world.cluster.start_broker(broker)
    wait_for_full_sync(world.cluster)


def roll_a_broker(world, dice):
    _lose_broker(world, world.cluster.stop_broker, dice.choice(world.cluster.live_brokers))


def kill_a_broker(world, dice):
    led = dice.choice([world.ledger_topic, world.sources.table.source("spr")])
    _lose_broker(world, world.cluster.kill_broker, world.cluster.leader(led))


def cut_off_a_broker(world, dice):
    """The producers may wait on it, so only the proxies are sure to get on before it is back."""
    proxies = [world.lone, *world.replicas]
    with world.quorum.cut_off(dice.choice(world.cluster.live_brokers)):
        world.wait_until(
            lambda: all(metric(p, "kfanin_brokers") == 2 for p in proxies), "the proxies"
        )
        time.sleep(dice.uniform(0, 5))
    wait_for_full_sync(world.cluster)


def move_leaders(world, dice):
    table = world.sources.table
    for company in table.companies:
        world.cluster.move_leader(table.source(company), dice.randrange(PARTITIONS))
    world.cluster.move_leader(world.ledger_topic)


def move_coordinators(world, _):
    topic = "__consumer_offsets"
    for partition, _ in enumerate(leaders(world.cluster.address, [topic])[topic]):
        world.cluster.move_leader(topic, partition)


def stop_the_registry(world, dice):
    start = len(world.lone.log)
    with world.sandbox.registry.outage():
        world.flow()
        world.sources.add_column(dice.choice(world.sources.table.companies))
        world.wait_until(lambda: "registry" in world.lone.log[start:], "a held partition")


def fill_the_ledgers_disk(world, _):
    """Only the lone proxy's merged topics may wait."""
    waiting = [group for group in world.groups if group.name in ("lone-merge", "lone-hash")]

    def only_the_others_move():
        counts = [len(group.seen) for group in waiting]
        world.flow([group for group in world.groups if group not in waiting])
        return counts == [len(group.seen) for group in waiting]

    def writes_fail():
        """Unlike the log, the status tells of the present alone."""
        return "can't write: " in str(status(world.lone))

    assert not writes_fail()
    with world.disk.full(world.lone.process.pid):
        world.wait_until(writes_fail, "a write to the ledger to fail")
        world.wait_until(only_the_others_move, "the lone proxy's merged topics to wait")


def _break_frames(world, dice, count, stall_s, cuts):
    """On each relay, `count` requests, replies, and replies with records."""
    breaks = []
    for relay in [world.broker_relay, *world.client_relays]:
        for to_server, min_bytes in [(True, 0), (False, 0), (False, RECORDS_FRAME_BYTES)] * count:
            breaks.append(
                Break(
                    to_server, dice.random(), stall_s, cuts, min_bytes, resets=dice.random() < 0.5
                )
            )
            relay.inflict(breaks[-1])
    world.wait_until(lambda: all(each.over.is_set() for each in breaks), "the broken frames")


def cut_connections(world, dice):
    _break_frames(world, dice, count=4, stall_s=0, cuts=True)


def stall_connections(world, dice):
    _break_frames(world, dice, count=2, stall_s=dice.uniform(1, 3), cuts=False)


def stall_connections_for_good(world, dice):
    _break_frames(world, dice, count=1, stall_s=None, cuts=True)


def replace_members(world, _):
    for group in world.groups:
        group.leave()
        group.join()


def close_members_that_are_behind(world, _):
    """Each has records in its queue, and a marker behind them."""
    bulk = world.bulk
    for group in bulk.groups:
        group.is_slow = True
    rounds = bulk.rounds + 8 * ROUNDS_IN_A_BURST
    world.wait_until(lambda: bulk.rounds >= rounds and not bulk.have_read(rounds), "a backlog")
    for group in bulk.groups:
        group.leave()
        group.join()
        group.is_slow = False


def _restart_bulk(world, **changes):
    world.bulk.restart(**changes)
    rounds = world.bulk.rounds
    world.wait_until(lambda: world.bulk.rounds > rounds, "records after the restart")
    world.flow_in_bulk()


def change_the_layout(world, dice):
    """Through both others, with members that close in each."""
    for layout in dice.sample(sorted(LAYOUTS.keys() - {world.bulk.layout}), 2):
        _restart_bulk(world, layout=layout)
        close_members_that_are_behind(world, dice)
        world.flow_in_bulk()


def swap_the_ledger(world, dice):
    """For a new one, and then back to the old one, which is by then a stale copy."""
    bulk = world.bulk
    if bulk.layout == "stack":
        _restart_bulk(world, layout=dice.choice(["merge", "hash"]))
    _restart_bulk(world, ledger=world.sandbox.name(f"bulk-ledger-{len(bulk.ledgers)}"))
    _restart_bulk(world, ledger=bulk.ledgers[1])


QUICK = [
    kill_the_lone_proxy,
    kill_a_replica,
    roll_a_broker,
    kill_a_broker,
    move_leaders,
    move_coordinators,
    stop_the_registry,
    fill_the_ledgers_disk,
    cut_connections,
    stall_connections,
    replace_members,
    close_members_that_are_behind,
    change_the_layout,
    swap_the_ledger,
]
# One lasts until a client's own timeout, and one needs a relay before the controllers.
ALL = [*QUICK, stall_connections_for_good, cut_off_a_broker]
