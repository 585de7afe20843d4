"""Sources that appear, grow, move, expire, compact, vanish and come back."""

from harness.batches import fetch
from harness.records import Reader, read_all
from harness.wait import wait_until
from merged.topics import MergedTopics, on_both_layouts

OFFSET_OUT_OF_RANGE = 1
NO_RESET = {"auto.offset.reset": "error"}


def of_company(records, company):
    return [record for record in records if record.value.startswith(company.encode())]


@on_both_layouts
def test_a_company_and_a_partition_that_come_later_are_read_from_their_start(sandbox, layout):
    topics = MergedTopics(sandbox, layout).create(["spr"])
    topics.write(3, ["spr"])
    proxy = topics.serve()
    reader = sandbox.enter(Reader(proxy.bootstrap)).assign(topics.topic)
    reader.read(3)

    topics.create(["acr"]).write(3, ["acr"])
    reader.read(3)
    sandbox.cluster.add_partitions(topics.source("spr"), 2)
    topics.write(3, ["spr"], partition=1)
    reader.read(3)

    topics.check(reader.records)
    assert set(read_all(proxy.bootstrap, topics.topic)) == set(reader.records)


def test_a_change_of_leader_repeats_nothing(sandbox):
    topics = MergedTopics(sandbox).create(replicas=2)
    topics.write(3)
    proxy = topics.serve()
    reader = sandbox.enter(Reader(proxy.bootstrap)).assign(topics.topic)
    reader.read(9)

    # The second move ends an epoch in which nothing was written.
    for _ in range(2):
        sandbox.cluster.move_leader(topics.source("ron"))
    assert read_all(proxy.bootstrap, topics.topic) == reader.records
    topics.write(3)
    reader.read(9)
    proxy.kill()
    topics.write(3)
    sandbox.cluster.move_leader(topics.source("ron"))
    topics.write(3)
    proxy.start()
    reader.read(18)

    topics.check(reader.records)
    assert read_all(proxy.bootstrap, topics.topic) == reader.records
    assert "truncated" not in proxy.log


def test_expiry_inside_a_batch_moves_the_log_start_and_no_offset(sandbox):
    topics = MergedTopics(sandbox).create()
    topics.write(10)
    proxy = topics.serve()
    before = read_all(proxy.bootstrap, topics.topic)

    for company, count in [("spr", 4), ("ron", 10), ("acr", 2)]:
        sandbox.cluster.delete_records(topics.source(company), before=count)
    left = {*of_company(before, "spr")[4:], *of_company(before, "acr")[2:]}
    after = [record for record in before if record in left]

    reader = sandbox.enter(Reader(proxy.bootstrap, config=NO_RESET))
    span = reader.watermarks(topics.topic)
    assert span == (after[0].offset, before[-1].offset + 1)
    assert reader.assign(topics.topic, {0: before[0].offset}).read_to_end() == after

    proxy.restart(routes=topics.route_table(strict_offsets=True)["routes"])
    assert read_all(proxy.bootstrap, topics.topic) == after
    refused = fetch(proxy.bootstrap, topics.topic, 0, before[0].offset)
    assert refused.error_code == OFFSET_OUT_OF_RANGE


def test_compaction_leaves_gaps_and_moves_no_offset(sandbox):
    config = {"cleanup.policy": "compact", "segment.ms": 1, "min.cleanable.dirty.ratio": 0}
    topics = MergedTopics(sandbox).create(config=config)
    proxy = topics.serve()
    reader = sandbox.enter(Reader(proxy.bootstrap)).assign(topics.topic)
    reader.read(len(topics.write(10)))
    for keys in ([b"3", b"6", b"27"], [b"roll"], [b"roll again"]):
        records = topics.make(len(keys), ["spr"])
        topics.send([r.replace(key=key) for r, key in zip(records, keys, strict=True)])
        reader.read(len(keys))

    def cleaned():
        left = read_all(sandbox.cluster.bootstrap, topics.source("spr"))
        return left if len(left) == 12 else None

    gone = {r.value for r in of_company(topics.written, "spr")}
    gone -= {r.value for r in wait_until(cleaned, "the log cleaner")}
    proxy.restart()
    left = [record for record in reader.records if record.value not in gone]
    assert read_all(proxy.bootstrap, topics.topic) == left


@on_both_layouts
def test_a_deleted_source_stalls_nobody_and_its_successor_gets_new_offsets(sandbox, layout):
    topics = MergedTopics(sandbox, layout).create()
    topics.write(5)
    proxy = topics.serve()
    reader = sandbox.enter(Reader(proxy.bootstrap)).assign(topics.topic)
    reader.read(15)
    old = set(of_company(reader.records, "ron"))

    sandbox.cluster.delete_topics([topics.source("ron")])
    reader.read(len(topics.write(2, ["spr"])))
    proxy.wait_for_log("a source topic was deleted")
    assert set(read_all(proxy.bootstrap, topics.topic)) == set(reader.records) - old

    topics.reconnect()
    reader.read(len(topics.create(["ron"]).write(8, ["ron"])))
    topics.check(reader.records)
    assert set(read_all(proxy.bootstrap, topics.topic)) == set(reader.records) - old


def test_a_source_that_is_re_created_and_regrows_unseen_is_not_taken_for_the_old(sandbox):
    topics = MergedTopics(sandbox).create()
    topics.write(5)
    proxy = topics.serve()
    before = read_all(proxy.bootstrap, topics.topic)
    proxy.kill()

    sandbox.cluster.delete_topics([topics.source("ron")])
    topics.reconnect()
    new = topics.create(["ron"]).write(8, ["ron"])
    proxy.start()

    after = read_all(proxy.bootstrap, topics.topic)
    assert after[:10] == [record for record in before if record not in of_company(before, "ron")]
    assert after[10].offset == before[-1].offset + 1
    topics.check(after[10:], new)


def test_a_second_matching_topic_makes_readers_wait_and_lose_nothing(sandbox):
    topics = MergedTopics(sandbox).create()
    topics.write(3)
    proxy = topics.serve({"source": topics.source("{empresa}*")})
    before = read_all(proxy.bootstrap, topics.topic)

    rival = sandbox.cluster.create_topic(topics.source("ron_copy"))
    reader = sandbox.enter(Reader(proxy.bootstrap)).assign(topics.topic, {0: before[-1].offset + 1})
    proxy.wait_for_log("an origin has more than one matching topic")
    waiting = topics.write(2, ["ron"])
    others = topics.write(2, ["spr"])
    topics.check(reader.read(2), others)
    held = fetch(proxy.bootstrap, topics.topic, 0, of_company(before, "ron")[0].offset)
    assert (held.error_code, bytes(held.records)) == (0, b"")

    sandbox.cluster.delete_topics([rival])
    topics.check(reader.read(2), waiting)
    assert read_all(proxy.bootstrap, topics.topic) == before + reader.records


def test_a_restart_that_drops_one_source_and_moves_another_skips_nothing_that_is_left(sandbox):
    topics = MergedTopics(sandbox, {"layout": "merge", "partitions": 2}).create()
    topics.write(4)
    proxy = topics.serve()
    before = read_all(proxy.bootstrap, topics.topic)

    topics.companies = ["spr", "acr"]
    proxy.restart(origins=topics.route_table()["origins"])

    after = read_all(proxy.bootstrap, topics.topic)
    assert after[:4] == of_company(before, "spr")
    assert after[4].offset == of_company(before, "ron")[-1].offset + 1
    topics.check(after, of_company(topics.written, "spr") + of_company(topics.written, "acr"))
