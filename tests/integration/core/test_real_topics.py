"""Real topics pass through, and virtual ones refuse writes."""

import random

import pytest
from confluent_kafka import KafkaError, KafkaException
from kafka.protocol.metadata import ApiVersionsRequest, MetadataRequest

from core.plain import PlainTopics
from harness import wire
from harness.batches import fetch, fetch_request, leader_address, produce_request, topic_id
from harness.records import CODECS, Reader, Record, Transactions, by_partition, produce, read_all
from harness.wait import wait_until

INVALID_TOPIC, UNSUPPORTED_VERSION = 17, 35


@pytest.fixture(scope="module")
def topics(module_sandbox):
    topics = PlainTopics(module_sandbox).create()
    topics.write(2)
    return topics


@pytest.fixture(scope="module")
def proxy(module_sandbox, topics):
    table = topics.route_table()
    family = {"topic": module_sandbox.name("family.{table}"), "key": {"format": "string"}}
    table["routes"].append(family | {"source": module_sandbox.name("{empresa}.{table}")})
    return module_sandbox.proxy(table)


@pytest.fixture
def real(sandbox):
    return sandbox.cluster.create_topic(sandbox.name("real"), partitions=3)


def some_records(topic, count=30):
    return [
        Record(topic, b"key %d" % n, b"value " * n or None, (("n", b"%d" % n),), partition=n % 3)
        for n in range(count)
    ]


def test_a_real_topic_is_written_and_read_untouched(cluster, proxy, real):
    written = []
    for codec in CODECS:
        written += produce(proxy.bootstrap, some_records(real), codec, {"enable.idempotence": True})

    assert read_all(cluster.bootstrap, real) == by_partition(written)
    assert read_all(proxy.bootstrap, real) == by_partition(written)
    assert fetch(proxy.bootstrap, real).records == fetch(cluster.address, real).records


def test_transactions_on_a_real_topic_pass_through(sandbox, proxy, real):
    transactions = Transactions(proxy.bootstrap, sandbox.name("writer"))
    transactions.abort(some_records(real))
    committed = transactions.commit(some_records(real))

    with Reader(proxy.bootstrap) as reader:
        assert reader.assign(real).read(len(committed)) == by_partition(committed)


def test_one_group_reads_a_real_and_a_virtual_topic(sandbox, proxy, topics, real):
    written = produce(sandbox.cluster.bootstrap, some_records(real))

    with Reader(proxy.bootstrap, sandbox.name("group")) as reader:
        read = reader.subscribe(real, topics.topic).read_to_end()
        reader.commit()

        assert read == by_partition(written + topics.union())
        assert reader.committed(real, range(3)) == dict.fromkeys(range(3), 10)
        assert reader.committed(topics.topic, range(3)) == dict.fromkeys(range(3), 2)


def test_a_source_can_still_be_read_under_its_own_name(proxy, topics):
    source = topics.source("ron")

    assert read_all(proxy.bootstrap, source) == [r for r in topics.written if r.topic == source]


def test_a_write_to_a_virtual_topic_is_refused(cluster, proxy, topics):
    with pytest.raises(KafkaException) as refusal:
        produce(proxy.bootstrap, [Record(topics.topic, b"key", b"value")])

    assert refusal.value.args[0].code() == KafkaError.TOPIC_EXCEPTION
    assert topics.topic not in cluster.topics()
    assert read_all(proxy.bootstrap, topics.topic) == topics.union()


@pytest.mark.parametrize("version", [3, 9, 12, 13])
def test_every_form_of_produce_is_refused(cluster, proxy, topics, version):
    named = topic_id(proxy.bootstrap, topics.topic) if version > 12 else topics.topic
    leader = leader_address(proxy.bootstrap, topics.topic)

    reply = wire.call(leader, produce_request(named, [b"value"], version))

    assert reply.responses[0].partition_responses[0].error_code == INVALID_TOPIC
    assert cluster.offset(topics.source("spr")) == 2


def test_a_refused_write_that_wants_no_reply_closes_the_connection(proxy, topics):
    with wire.Connection(leader_address(proxy.bootstrap, topics.topic)) as connection:
        connection.send(produce_request(topics.topic, [b"value"], acks=0))

        assert connection.socket.recv(1) == b""


@pytest.mark.parametrize("version", [0, 1, 4, 13])
def test_asking_for_a_virtual_name_never_creates_it(
    sandbox, module_sandbox, proxy, topics, version
):
    future_member, ordinary = module_sandbox.name("family.LATER"), sandbox.name("ordinary")
    names = [topics.topic, future_member, ordinary]
    asked = [MetadataRequest.MetadataRequestTopic(name=name) for name in names]
    cluster = sandbox.cluster

    reply = wire.call(proxy.bootstrap, MetadataRequest(version=version, topics=asked))

    assert {topic.name for topic in reply.topics} == set(names)
    # The same request does create the ordinary name, so the others had their chance.
    wait_until(lambda: ordinary in cluster.topics(), "the broker to create the ordinary topic")
    assert not {topics.topic, future_member} & cluster.topics()


def test_metadata_v0_for_one_virtual_topic_lists_no_other(proxy, topics):
    asked = [MetadataRequest.MetadataRequestTopic(name=topics.topic)]

    reply = wire.call(proxy.bootstrap, MetadataRequest(version=0, topics=asked))

    assert [topic.name for topic in reply.topics] == [topics.topic]


def test_pipelined_requests_are_answered_in_order(proxy, topics, real, cluster):
    leader = cluster.move_leader(real, to=cluster.leader(topics.source("spr")))
    silent = produce_request(real, [b"no reply"], acks=0)
    requests = [
        fetch_request(topics.topic, {0: 2}),  # at the end, so it waits
        produce_request(topics.topic, [b"refused"]),
        silent,
        ApiVersionsRequest(version=0),
        fetch_request(topics.topic, {0: 0}),
        produce_request(real, [b"passed on"]),
        MetadataRequest(version=12, topics=[]),
    ]

    with wire.Connection(proxy.broker_address(leader)) as connection:
        for request in requests:
            connection.send(request)
        # receive() checks each reply's correlation id.
        replies = [connection.receive(request) for request in requests if request is not silent]

    assert replies[4].responses[0].partition_responses[0].base_offset == 1


def test_a_future_api_versions_request_is_told_what_to_use(proxy):
    request = ApiVersionsRequest(version=3, client_software_name="a", client_software_version="1")
    request.with_header(1, "harness")
    frame = bytearray(request.encode(header=True, framed=True))
    frame[6:8] = (999).to_bytes(2, "big")

    with wire.Connection(proxy.bootstrap) as connection:
        connection.socket.sendall(frame)
        reply = connection.receive(request)

    assert reply.error_code == UNSUPPORTED_VERSION
    assert 18 in {api.api_key for api in reply.api_keys}


def test_a_client_that_stops_reading_holds_up_nobody_and_loses_nothing(sandbox, topics):
    proxy = sandbox.proxy(topics.route_table(), listen={"threads": 1})
    bulky = sandbox.cluster.create_topic(sandbox.name("bulky"))
    values = [random.Random(seed).randbytes(900_000) for seed in range(4)]
    produce(proxy.bootstrap, [Record(bulky, value=value) for value in values])
    expected = fetch(sandbox.cluster.address, bulky, partition_max_bytes=1 << 24).records
    assert all(value in expected for value in values)
    # Far more than the kernel's socket buffers hold, in replies that the proxy need not shorten.
    requests = [fetch_request(bulky, {0: 0}, partition_max_bytes=1 << 24) for _ in range(12)]

    with wire.Connection(leader_address(proxy.bootstrap, bulky)) as stalled:
        for request in requests:
            stalled.send(request)
        assert read_all(proxy.bootstrap, topics.topic) == topics.union()

        for request in requests:
            intact = stalled.receive(request).responses[0].partitions[0].records == expected
            assert intact
