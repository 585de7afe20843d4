"""Single Kafka requests at a chosen version, encoded and decoded by kafka-python's classes."""

import socket
import struct
from typing import Any, Self

from kafka.protocol.api_header import ResponseClassRegistry

from harness.wait import PATIENCE_S


class Connection:
    """A connection to "host:port". `last_frame` holds the latest reply, without its size."""

    def __init__(self, address: str) -> None:
        host, port = address.rsplit(":", 1)
        self.socket = socket.create_connection((host, int(port)), PATIENCE_S)
        self.last_frame = b""
        self._correlation_id = 0

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.socket.close()

    def send(self, request: Any) -> None:
        self._correlation_id += 1
        request.with_header(self._correlation_id, "harness")
        self.socket.sendall(request.encode(header=True, framed=True))

    def receive(self, request: Any) -> Any:
        """Reads the next reply, which must be the one to `request`."""
        (size,) = struct.unpack(">i", self._read(4))
        self.last_frame = self._read(size)
        reply_class = ResponseClassRegistry.get_response_class(request.header)
        reply = reply_class.decode(self.last_frame, version=request.API_VERSION, header=True)
        assert reply.header.correlation_id == request.header.correlation_id, "reply out of order"
        return reply

    def call(self, request: Any) -> Any:
        self.send(request)
        return self.receive(request)

    def _read(self, size: int) -> bytes:
        data = bytearray()
        while len(data) < size:
            if not (chunk := self.socket.recv(size - len(data))):
                raise ConnectionResetError("the peer closed the connection")
            data += chunk
        return bytes(data)


def call(address: str, request: Any) -> Any:
    """One request on a connection of its own, such as MetadataRequest(version=12, topics=None)."""
    with Connection(address) as connection:
        return connection.call(request)
