"""The thread of a client that must be polled, and used by one thread at a time."""

import queue
import threading
import time
from concurrent.futures import Future


class Polled:
    """A subclass has `poll`, and one method per operation, which takes the request."""

    def __init__(self, events):
        self.events = events
        self.requests = queue.SimpleQueue()
        threading.Thread(target=self.run).start()

    def call(self, request):
        reply = Future()
        self.requests.put((request, reply))
        return reply.result()

    def run(self):
        while True:
            while not self.requests.empty():
                request, reply = self.requests.get()
                try:
                    reply.set_result(getattr(self, request["op"])(request))
                except Exception as error:
                    reply.set_exception(error)
                if request["op"] == "close":
                    return
            try:
                self.events.records(self.poll())
            except Exception as error:
                self.events.error(error)
                time.sleep(0.2)
