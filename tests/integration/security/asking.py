"""Raw logins and requests. The requests are written as nested dictionaries."""

import base64
import json
import struct
import time
from uuid import UUID

from kafka.net.sasl.scram import ScramClient
from kafka.protocol import admin, consumer, metadata, producer, sasl

from harness import wire

DENIED = 29  # TOPIC_AUTHORIZATION_FAILED


def build(kind, **fields):
    """A kafka-python message, with dictionaries in place of its nested classes."""
    for name, value in fields.items():
        if isinstance(value, list) and value and isinstance(value[0], dict):
            fields[name] = [build(kind.fields[name].data_class, **item) for item in value]
    return kind(**fields)


def connect(address, context=None, server_name=None):
    connection = wire.Connection(address)
    if context:
        name = server_name or address.rsplit(":", 1)[0]
        connection.socket = context.wrap_socket(connection.socket, server_hostname=name)
    return connection


def handshake(connection, version=1, mechanism="PLAIN"):
    request = sasl.SaslHandshakeRequest(version=version, mechanism=mechanism)
    assert connection.call(request).error_code == 0


def plain_token(user):
    return f"\0{user}\0{user}-secret".encode()


def _bearer_token(user):
    """An unsigned JWT, which a broker accepts unless it is given a validator."""
    parts = [{"alg": "none"}, {"sub": user, "exp": time.time() + 3600}]
    header, claims = (base64.urlsafe_b64encode(json.dumps(p).encode()).rstrip(b"=") for p in parts)
    return b"n,,\1auth=Bearer %s.%s.\1\1" % (header, claims)


def log_in(connection, user, mechanism="PLAIN"):
    def exchange(token):
        reply = connection.call(sasl.SaslAuthenticateRequest(version=1, auth_bytes=token))
        assert reply.error_code == 0, reply.error_message
        return reply.auth_bytes

    handshake(connection, mechanism=mechanism)
    if mechanism == "PLAIN":
        exchange(plain_token(user))
    elif mechanism == "OAUTHBEARER":
        assert not exchange(_bearer_token(user)), "a challenge is this mechanism's refusal"
    else:
        scram = ScramClient(user, f"{user}-secret", mechanism)
        scram.process_server_first_message(exchange(scram.first_message()))
        scram.process_server_final_message(exchange(scram.final_message()))
    return connection


def send_frame(connection, body):
    connection.socket.sendall(struct.pack(">i", len(body)) + body)


def read_to_close(connection):
    """All that arrives until the peer hangs up."""
    data = b""
    try:
        while chunk := connection.socket.recv(1 << 20):
            data += chunk
    except ConnectionResetError:
        pass
    return data


def list_topics(names=None):
    topics = names and [{"name": name} for name in names]
    return build(
        metadata.MetadataRequest, version=12, topics=topics, allow_auto_topic_creation=False
    )


def fetch(topic, offsets, wait_ms=0, max_bytes=50 << 20):
    """Takes a topic's name or id, and (partition, offset) pairs."""
    by_id = isinstance(topic, UUID)
    partitions = [
        {"partition": partition, "fetch_offset": offset, "partition_max_bytes": max_bytes}
        for partition, offset in offsets
    ]
    return build(
        consumer.FetchRequest,
        version=13 if by_id else 12,
        replica_id=-1,
        max_wait_ms=wait_ms,
        min_bytes=1,
        max_bytes=max_bytes,
        topics=[{"topic_id" if by_id else "topic": topic, "partitions": partitions}],
    )


def list_offsets(topic, partitions, timestamp=-2):
    asked = [{"partition_index": partition, "timestamp": timestamp} for partition in partitions]
    topics = [{"name": topic, "partitions": asked}]
    return build(consumer.ListOffsetsRequest, version=6, replica_id=-1, topics=topics)


def subscription(*topics):
    names = b"".join(struct.pack(">h", len(topic)) + topic.encode() for topic in topics)
    return struct.pack(">hi", 0, len(topics)) + names + struct.pack(">i", -1)


def assignment(topic, partitions):
    numbers = struct.pack(f">i{len(partitions)}i", len(partitions), *partitions)
    return struct.pack(">hih", 0, 1, len(topic)) + topic.encode() + numbers + struct.pack(">i", -1)


def join_group(group, *topics):
    return build(
        consumer.JoinGroupRequest,
        version=3,
        group_id=group,
        session_timeout_ms=30000,
        rebalance_timeout_ms=1000,
        protocol_type="consumer",
        protocols=[{"name": "range", "metadata": subscription(*topics)}],
    )


def _compact(text):
    assert len(text) < 127
    return bytes([len(text) + 1]) + text.encode()


def join_consumer_group(group, topic):
    """The frame of a first ConsumerGroupHeartbeat, which kafka-python lacks."""
    header = struct.pack(">hhih", 68, 1, 1, -1) + b"\0"
    member = _compact(group) + _compact("member") + struct.pack(">ibbi", 0, 0, 0, 1000)
    return header + member + b"\2" + _compact(topic) + b"\0\0\1\0"


def about_topic(name, topic_id, partitions, offset, group):
    """A request of each API that has a handler and names a topic."""

    def topics(**fields):
        listed = [{"partition_index": partition, **fields} for partition in partitions]
        return [{"name": name, "partitions": listed}]

    numbers = [{"name": name, "partition_indexes": partitions}]
    resource = {"resource_type": 2, "resource_name": name}
    positions = [(partition, offset) for partition in partitions]
    outsider = {"group_id": group, "member_id": ""}
    by_id = [{"name": None, "topic_id": topic_id}]
    epochs = [{"topic": name, "partitions": [{"partition": 0, "leader_epoch": 0}]}]
    written = [{"name": name, "partition_data": [{"index": 0, "records": b""}]}]
    return {
        "Metadata": list_topics([name]),
        "Metadata by id": build(metadata.MetadataRequest, version=12, topics=by_id),
        "Metadata of all": list_topics(),
        "DescribeTopicPartitions": build(
            admin.DescribeTopicPartitionsRequest, version=0, topics=[{"name": name}], cursor=None
        ),
        "DescribeTopicPartitions of all": build(
            admin.DescribeTopicPartitionsRequest, version=0, topics=[], cursor=None
        ),
        "DescribeConfigs": build(admin.DescribeConfigsRequest, version=4, resources=[resource]),
        "Fetch": fetch(name, positions),
        "Fetch by id": fetch(topic_id, positions),
        "ListOffsets": list_offsets(name, partitions, timestamp=-1),
        "OffsetForLeaderEpoch": build(
            consumer.OffsetForLeaderEpochRequest, version=4, topics=epochs
        ),
        "OffsetCommit": build(
            consumer.OffsetCommitRequest,
            version=8,
            **outsider,
            topics=topics(committed_offset=offset),
        ),
        "TxnOffsetCommit": build(
            producer.TxnOffsetCommitRequest,
            version=3,
            transactional_id=group,
            **outsider,
            topics=topics(committed_offset=offset),
        ),
        "OffsetFetch": build(
            consumer.OffsetFetchRequest, version=7, group_id=group, topics=numbers
        ),
        "OffsetFetch of all": build(
            consumer.OffsetFetchRequest, version=7, group_id=group, topics=None
        ),
        "OffsetDelete": build(
            consumer.OffsetDeleteRequest, version=0, group_id=group, topics=topics()
        ),
        "Produce": build(producer.ProduceRequest, version=9, acks=1, topic_data=written),
        "CreateTopics": build(admin.CreateTopicsRequest, version=7, topics=[{"name": name}]),
        "DeleteTopics by id": build(admin.DeleteTopicsRequest, version=6, topics=by_id),
        "DeleteRecords": build(admin.DeleteRecordsRequest, version=2, topics=topics(offset=0)),
        "CreatePartitions": build(
            admin.CreatePartitionsRequest, version=3, topics=[{"name": name, "count": 9}]
        ),
        "AlterConfigs": build(
            admin.IncrementalAlterConfigsRequest, version=1, resources=[resource]
        ),
    }
