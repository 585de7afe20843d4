"""aiokafka."""

import asyncio
import threading

import pure
from aiokafka import AIOKafkaConsumer, ConsumerRebalanceListener, OffsetAndMetadata, TopicPartition
from host import position

LOOP = asyncio.new_event_loop()
threading.Thread(target=LOOP.run_forever).start()


def wait(coroutine):
    return asyncio.run_coroutine_threadsafe(coroutine, LOOP).result()


def partitions(positions):
    return {TopicPartition(p["topic"], p["partition"]): p for p in positions}


class Guest:
    def __init__(self, options, events):
        self.events = events
        wait(self.open(options))

    def call(self, request):
        return wait(getattr(self, request["op"])(request))

    async def open(self, options):
        self.consumer = AIOKafkaConsumer(**pure.settings("aiokafka", options))
        await self.consumer.start()
        if options["assign"]:
            self.consumer.assign(list(partitions(options["assign"])))
            await self.seek({"positions": options["assign"]})
        else:
            self.consumer.subscribe(
                options["topics"] or (),
                options["pattern"] and options["pattern"] + "$",
                pure.listener(ConsumerRebalanceListener, self.events),
            )
        self.polling = asyncio.create_task(self.poll())

    async def poll(self):
        while True:
            try:
                self.events.records(pure.records(await self.consumer.getmany(timeout_ms=1000)))
            except Exception as error:
                self.events.error(error)
                await asyncio.sleep(0.2)

    async def seek(self, request):
        for partition, p in partitions(request["positions"]).items():
            if "offset" in p:
                self.consumer.seek(partition, p["offset"])

    async def pause(self, request):
        self.consumer.pause(*partitions(request["positions"]))

    async def resume(self, request):
        self.consumer.resume(*partitions(request["positions"]))

    async def commit(self, request):
        given = partitions(request["positions"]).items()
        await self.consumer.commit(
            {at: OffsetAndMetadata(p["offset"], p["metadata"]) for at, p in given} or None
        )

    async def committed(self, request):
        # The public committed() returns no metadata.
        asked = list(partitions(request["positions"]))
        found = await self.consumer._coordinator.fetch_committed_offsets(asked)
        return [position(p, offset=c.offset, metadata=c.metadata) for p, c in found.items()]

    async def offsets(self, request):
        asked, timestamp = list(partitions(request["positions"])), request["timestamp"]
        if timestamp >= 0:
            times = dict.fromkeys(asked, timestamp)
            return pure.offsets(await self.consumer.offsets_for_times(times))
        ask = self.consumer.end_offsets if timestamp == -1 else self.consumer.beginning_offsets
        return pure.offsets(await ask(asked))

    async def close(self, _request):
        self.polling.cancel()
        await self.consumer.stop()
