"""Producers that keep writing while brokers are killed, and know what was committed."""

import itertools
import threading

from confluent_kafka import KafkaError, KafkaException

from harness.cluster import metadata
from harness.records import new_producer, send
from harness.wait import PATIENCE_S, wait_until

SAFE_PRODUCER = {"enable.idempotence": True, "linger.ms": 0, "reconnect.backoff.max.ms": 500}


def retrying(call):
    while True:
        try:
            return call(PATIENCE_S)
        except KafkaException as failure:
            if not failure.args[0].retriable():
                raise


class Traffic:
    """Two producers that write until stopped. One uses transactions, and aborts every third."""

    def __init__(self, topics, pause_s=0.01):
        self.topics, self.pause_s, self.committed = topics, pause_s, []
        self.stopping = threading.Event()

    def write_plainly(self):
        producer = new_producer(self.topics.cluster.bootstrap, SAFE_PRODUCER)
        while not self.stopping.wait(self.pause_s):
            self.committed += send(producer, self.topics.make(2, ["spr", "ron"]))

    def write_in_transactions(self):
        config = {**SAFE_PRODUCER, "transactional.id": self.topics.sandbox.name("producer")}
        producer = new_producer(self.topics.cluster.bootstrap, config)
        retrying(producer.init_transactions)
        for number in itertools.takewhile(
            lambda _: not self.stopping.wait(2 * self.pause_s), itertools.count()
        ):
            producer.begin_transaction()
            try:
                sent = send(producer, self.topics.make(3, ["acr"]))
                if number % 3:
                    retrying(producer.commit_transaction)
                    self.committed += sent
                    continue
            except KafkaException as failure:
                if failure.args[0].code() == KafkaError._FATAL:
                    raise
            retrying(producer.abort_transaction)


def wait_for_full_sync(brokers):
    def in_sync():
        partitions = [p for topic in metadata(brokers.address).topics for p in topic.partitions]
        return all(
            p.leader_id >= 0 and len(p.isr_nodes) == len(p.replica_nodes) for p in partitions
        )

    wait_until(in_sync, "every replica to be in sync")
