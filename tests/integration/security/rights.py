"""Users, layouts and APIs: nobody learns through the proxy what the broker would deny them."""

import struct
import time
import uuid

import pytest
from kafka.protocol import admin, consumer

from harness.records import Reader, read_all
from harness.wait import wait_until
from security import asking
from security.asking import DENIED, build
from security.secured import COMPANIES, LAYOUTS, MECHANISMS

RIGHTS_LIFETIME_S = 5


def find(secured, proxy, layout):
    """The arguments of about_topic() for `<layout>.ORDERS`, once it has records."""
    name = f"{layout}.ORDERS"
    assert read_all(proxy.bootstrap, name, secured.librdkafka("reader"))
    with secured.connect(proxy.bootstrap, "reader") as connection:
        (topic,) = connection.call(asking.list_topics([name])).topics
        (listed,) = connection.call(asking.list_offsets(name, [0, 1])).topics
    (start,) = {partition.offset for partition in listed.partitions}
    return name, topic.topic_id, [0, 1], start, f"group-{uuid.uuid4()}"


def ask_all(secured, proxy, user, topic, mechanism="PLAIN"):
    """{API: (reply, its bytes)}"""
    with secured.connect(proxy.bootstrap, user, mechanism) as connection:
        return {
            api: (connection.call(request), connection.last_frame)
            for api, request in asking.about_topic(*topic).items()
        }


def errors_by_partition(reply):
    (topic,) = reply.responses if hasattr(reply, "responses") else reply.topics
    return [p.error_code for p in sorted(topic.partitions, key=lambda p: p.partition_index)]


@pytest.mark.parametrize("mechanism", MECHANISMS)
@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("user", ["reader", "partial", "describer", "nobody"])
def test_a_user_sees_exactly_the_records_and_names_that_the_broker_shows_it(
    secured, proxy, user, layout, mechanism
):
    with secured.connect(secured.cluster.listener_address("SECURE"), user, mechanism) as broker:
        direct = b""
        for request in [asking.list_topics()] + [
            asking.fetch(secured.source(company), [(0, 0)]) for company in COMPANIES
        ]:
            reply = broker.call(request)
            if hasattr(reply, "topics") or errors_by_partition(reply) == [0]:
                direct += broker.last_frame
    secrets = [secured.source(c).encode() for c in COMPANIES]
    secrets += [f"secret of {company}".encode() for company in COMPANIES]
    allowed = {secret for secret in secrets if secret in direct}
    assert len(allowed) == {"reader": 4, "partial": 2, "describer": 2, "nobody": 0}[user]
    if (user, layout) == ("partial", "hash"):  # every partition holds both companies
        allowed.remove(b"secret of spr")

    replies = ask_all(secured, proxy, user, find(secured, proxy, layout), mechanism)
    seen = {
        secret: api for api, (_, frame) in replies.items() for secret in secrets if secret in frame
    }
    assert seen.keys() == allowed, seen
    assert (b"ORDERS" in replies["Metadata of all"][1]) == (user != "nobody")
    assert (b"ORDERS" in replies["DescribeTopicPartitions of all"][1]) == (user != "nobody")

    by_company = [DENIED, DENIED] if layout == "hash" else [0, DENIED]
    may_describe = {"partial": by_company, "nobody": [DENIED] * 2}.get(user, [0, 0])
    may_read = [DENIED] * 2 if user == "describer" else may_describe
    found = {
        api: errors_by_partition(replies[api][0])
        for api in ("Fetch", "OffsetCommit", "ListOffsets", "OffsetFetch")
    }
    assert found == {
        "Fetch": may_read,
        "OffsetCommit": may_read,
        "ListOffsets": may_describe,
        "OffsetFetch": may_describe,
    }


@pytest.mark.parametrize("layout", LAYOUTS)
def test_a_denied_user_cannot_tell_a_topic_from_one_that_does_not_exist(secured, proxy, layout):
    name, topic_id, *rest = find(secured, proxy, layout)
    absent, absent_id = f"{layout}.ABSENT", uuid.uuid4()

    def replies(name, topic_id):
        frames = ask_all(secured, proxy, "nobody", (name, topic_id, *rest))
        frames = {api: frame for api, (_, frame) in frames.items()}
        with secured.connect(proxy.bootstrap, "nobody") as connection:
            asking.send_frame(connection, asking.join_consumer_group("guess", name))
            frames["ConsumerGroupHeartbeat"] = connection.socket.recv(1 << 16)
        return {
            api: frame.replace(name.encode(), b"NAME").replace(topic_id.bytes, b"ID")
            for api, frame in frames.items()
        }

    found = replies(name, topic_id)
    assert found == replies(absent, absent_id)
    assert struct.unpack_from(">h", found["ConsumerGroupHeartbeat"], 13) == (DENIED,)


def test_the_name_of_a_deleted_table_stays_hidden(secured, proxy):
    source = secured.cluster.create_topic(secured.source("ron", "PAYROLL"))

    def listed_for(user):
        with secured.connect(proxy.bootstrap, user) as connection:
            return {topic.name for topic in connection.call(asking.list_topics()).topics}

    wait_until(lambda: "stack.PAYROLL" in listed_for("reader"), "the new table")
    secured.cluster.delete_topics([source])
    proxy.wait_for_log("stack.PAYROLL has 0 sources")
    assert listed_for("nobody") == set()
    assert "stack.PAYROLL" not in listed_for("partial")


@pytest.mark.parametrize("layout", LAYOUTS)
def test_joining_a_group_writes_no_denied_name_where_the_user_could_read_it(secured, proxy, layout):
    name, group = f"{layout}.ORDERS", f"joined-{layout}"
    with secured.connect(proxy.bootstrap, "partial") as connection:
        joined = connection.call(asking.join_group(group, name))
        member = {
            "group_id": group,
            "generation_id": joined.generation_id,
            "member_id": joined.member_id,
        }
        own = asking.assignment(name, [0, 1])
        given = [{"member_id": joined.member_id, "assignment": own}]
        synced = connection.call(
            build(consumer.SyncGroupRequest, version=2, **member, assignments=given)
        )
        assert (joined.members[0].metadata, synced.assignment) == (asking.subscription(name), own)
        assert connection.call(consumer.HeartbeatRequest(version=2, **member)).error_code == 0
    with secured.connect(secured.cluster.listener_address("SECURE"), "partial") as broker:
        broker.call(admin.DescribeGroupsRequest(version=5, groups=[group]))
        counts = [broker.last_frame.count(secured.source(c).encode()) for c in COMPANIES]
    assert counts == [2, 0]


@pytest.mark.parametrize("layout", ["stack", "merge"])
def test_a_user_denied_one_company_reads_the_others(secured, proxy, layout):
    with Reader(proxy.bootstrap, config=secured.librdkafka("partial")) as reader:
        records = reader.assign(f"{layout}.ORDERS", {0: -2}).read_to_end()
    assert [record.value for record in records] == [b"secret of spr"] * (secured.written // 2)


def test_a_revoked_right_stops_merged_reads_within_five_seconds(secured, proxy):
    name, _, _, start, _ = find(secured, proxy, "merge")
    with secured.connect(proxy.bootstrap, "leaver") as connection:

        def read():
            return errors_by_partition(connection.call(asking.fetch(name, [(0, start)])))

        assert read() == [0]
        secured.revoke_all("leaver")
        # The limit is the promise itself. A slow machine only makes the next read later.
        time.sleep(RIGHTS_LIFETIME_S)
        assert read() == [DENIED]
        assert b"secret" not in connection.last_frame
