"""Speaks the line protocol of driver.py for the Python clients.

The `kind` of an `open` names a module beside this one. Its class `Guest` has one method per
operation.
"""

import base64
import importlib
import json
import logging
import os
import sys
import threading

WRITING = threading.Lock()


def write(message):
    line = json.dumps(message, default=lambda data: base64.b64encode(data).decode())
    with WRITING:
        print(line, flush=True)


def position(partition, **more):
    return {"topic": partition.topic, "partition": partition.partition, **more}


class Events:
    def __init__(self, name):
        self.name = name

    def emit(self, event, data):
        write({"name": self.name, "event": event, "data": data})

    def assigned(self, partitions):
        self.emit("assigned", [position(p) for p in partitions])

    def revoked(self, partitions):
        self.emit("revoked", [position(p) for p in partitions])

    def error(self, error):
        self.emit("error", repr(error))

    def records(self, records):
        if records:
            self.emit("records", records)


def answer(guests, request):
    try:
        if request["op"] == "open":
            module = importlib.import_module(request["kind"])
            guests[request["name"]] = module.Guest(request, Events(request["name"]))
            result = None
        else:
            result = guests[request["name"]].call(request)
        write({"id": request["id"], "result": result})
    except Exception as error:
        logging.exception("%s failed", request["op"])
        write({"id": request["id"], "error": repr(error)})


def main():
    logging.basicConfig(level=logging.WARNING, format="%(asctime)s %(name)s %(message)s")
    guests = {}
    for line in sys.stdin:
        threading.Thread(target=answer, args=(guests, json.loads(line))).start()
    os._exit(0)


if __name__ == "__main__":
    main()
