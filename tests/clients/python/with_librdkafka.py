"""librdkafka, through confluent-kafka."""

from confluent_kafka import (
    OFFSET_STORED,
    Consumer,
    KafkaError,
    KafkaException,
    Producer,
    TopicPartition,
)
from host import position
from polled import Polled

TIMEOUT_S = 30


def settings(options):
    chosen = {
        "bootstrap.servers": options["bootstrap"],
        "group.id": options["group"] or "unused",
        "group.instance.id": options["instance"],
        "auto.offset.reset": "error" if options["reset"] == "none" else options["reset"],
        "isolation.level": options["isolation"],
        "fetch.wait.max.ms": options["wait_ms"],
        "topic.metadata.refresh.interval.ms": options["metadata_ms"],
        # It defaults to three refresh intervals, after which a topic counts as gone.
        "metadata.max.age.ms": 900_000,
        "reconnect.backoff.max.ms": 300,
        "enable.auto.commit": False,
        "check.crcs": True,
    }
    if options["protocol"] == "consumer":
        chosen["group.protocol"] = "consumer"
        chosen["group.remote.assignor"] = options["assignor"]
    else:
        chosen["session.timeout.ms"] = options["session_ms"]
        chosen["heartbeat.interval.ms"] = options["heartbeat_ms"]
        chosen["partition.assignment.strategy"] = options["assignor"]
    return {k: v for k, v in chosen.items() if v is not None} | options["config"]


def partitions(positions):
    return [
        TopicPartition(
            p["topic"], p["partition"], p.get("offset", OFFSET_STORED), p.get("metadata", "")
        )
        for p in positions
    ]


def checked(results):
    for result in results:
        if result.error:
            raise KafkaException(result.error)
    return results


class Guest(Polled):
    def __init__(self, options, events):
        self.options = options
        self.consumer = Consumer(settings(options))
        if options["assign"]:
            self.consumer.assign(partitions(options["assign"]))
        else:
            self.consumer.subscribe(
                options["topics"] or [f"^{options['pattern']}$"],
                on_assign=lambda _, moved: events.assigned(moved),
                on_revoke=lambda _, moved: events.revoked(moved),
            )
        super().__init__(events)

    def poll(self):
        # Not consume(): it can hand over records after the callback that revoked them.
        message = self.consumer.poll(0.05)
        if message is None:
            return []
        if message.error():
            raise KafkaException(message.error())
        return [
            {
                "topic": message.topic(),
                "partition": message.partition(),
                "offset": message.offset(),
                "timestamp": message.timestamp()[1],
                "key": message.key(),
                "value": message.value(),
                "headers": message.headers() or [],
            }
        ]

    def seek(self, request):
        for partition in partitions(request["positions"]):
            self.consumer.seek(partition)

    def pause(self, request):
        self.consumer.pause(partitions(request["positions"]))

    def resume(self, request):
        self.consumer.resume(partitions(request["positions"]))

    def commit(self, request):
        given = {"offsets": partitions(request["positions"])} if request["positions"] else {}
        try:
            checked(self.consumer.commit(asynchronous=False, **given))
        except KafkaException as error:
            if error.args[0].code() != KafkaError._NO_OFFSET:
                raise

    def transact(self, request):
        producer = Producer(
            {
                "bootstrap.servers": self.options["bootstrap"],
                "transactional.id": self.options["group"],
            }
        )
        producer.init_transactions(TIMEOUT_S)
        producer.begin_transaction()
        producer.produce(request["topic"], request["value"])
        producer.send_offsets_to_transaction(
            partitions(request["positions"]), self.consumer.consumer_group_metadata(), TIMEOUT_S
        )
        producer.flush(TIMEOUT_S)
        if request["abort"]:
            producer.abort_transaction(TIMEOUT_S)
        else:
            producer.commit_transaction(TIMEOUT_S)

    def committed(self, request):
        found = checked(self.consumer.committed(partitions(request["positions"]), TIMEOUT_S))
        return [position(p, offset=p.offset, metadata=p.metadata) for p in found]

    def offsets(self, request):
        times = partitions(p | {"offset": request["timestamp"]} for p in request["positions"])
        found = checked(self.consumer.offsets_for_times(times, TIMEOUT_S))
        return [position(p, offset=p.offset) for p in found]

    def close(self, _request):
        self.consumer.close()
