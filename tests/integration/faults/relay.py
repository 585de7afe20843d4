"""A loopback relay of Kafka frames that breaks connections in the middle of one."""

import asyncio
import contextlib
import itertools
import socket
import struct
import threading
from dataclasses import dataclass, field


@dataclass
class Break:
    """Sends a share of a frame, waits, and then sends the rest or hangs up."""

    to_server: bool
    share: float
    stall_s: float | None  # None waits until either end gives up
    cuts: bool
    min_bytes: int = 0
    resets: bool = False  # how it hangs up
    over: threading.Event = field(default_factory=threading.Event)


class Relay:
    """Listens on `host`, and takes each connection to the same port of the next live target."""

    def __init__(self, host, ports, targets):
        self._host, self._ports, self._targets = host, list(ports), list(targets)
        self._turns = itertools.count()
        self._breaks = []
        self.refuses = lambda _port, _request: False  # to hang up in place of passing it on
        self._tasks = set()
        self._loop = asyncio.new_event_loop()
        self._thread = threading.Thread(target=self._loop.run_forever, daemon=True)

    def __enter__(self):
        self._thread.start()
        self._servers = [
            self._run(asyncio.start_server(self._serve, self._host, port)) for port in self._ports
        ]
        return self

    def __exit__(self, *_):
        self._run(self._close())
        self._loop.call_soon_threadsafe(self._loop.stop)
        self._thread.join()
        self._loop.close()

    def inflict(self, damage):
        """On the next frame that fits it, on any connection."""
        self._loop.call_soon_threadsafe(self._breaks.append, damage)

    def _run(self, coroutine):
        return asyncio.run_coroutine_threadsafe(coroutine, self._loop).result()

    async def _close(self):
        for server in self._servers:
            server.close()
        for task in self._tasks:
            task.cancel()
        await asyncio.gather(*self._tasks, return_exceptions=True)

    async def _connect(self, port):
        first = next(self._turns) % len(self._targets)
        for target in self._targets[first:] + self._targets[:first]:
            with contextlib.suppress(OSError):
                return await asyncio.open_connection(target, port)
        raise ConnectionRefusedError

    async def _serve(self, from_client, to_client):
        with contextlib.suppress(OSError), contextlib.closing(to_client):
            from_server, to_server = await self._connect(to_client.get_extra_info("sockname")[1])
            pumps = {
                asyncio.create_task(self._pump(from_client, to_server, to_server=True)),
                asyncio.create_task(self._pump(from_server, to_client, to_server=False)),
            }
            self._tasks |= pumps
            await asyncio.wait(pumps, return_when=asyncio.FIRST_COMPLETED)
            for pump in pumps:
                pump.cancel()
            self._tasks -= pumps
            to_server.close()

    async def _pump(self, reader, writer, to_server):
        with contextlib.suppress(OSError, asyncio.IncompleteReadError):
            while True:
                size = await reader.readexactly(4)
                frame = size + await reader.readexactly(int.from_bytes(size, "big"))
                if to_server and self.refuses(writer.get_extra_info("peername")[1], frame):
                    return
                fitting = (b for b in self._breaks if b.to_server == to_server)
                if damage := next((b for b in fitting if b.min_bytes <= len(frame)), None):
                    self._breaks.remove(damage)
                    await self._send_broken(frame, damage, reader, writer)
                else:
                    writer.write(frame)
                    await writer.drain()

    async def _send_broken(self, frame, damage, reader, writer):
        split = 1 + int(damage.share * (len(frame) - 1))
        try:
            writer.write(frame[:split])
            if damage.stall_s is None:
                await reader.read()
            else:
                await asyncio.sleep(damage.stall_s)
            if damage.cuts and damage.resets:
                no_linger = struct.pack("ii", 1, 0)
                writer.get_extra_info("socket").setsockopt(
                    socket.SOL_SOCKET, socket.SO_LINGER, no_linger
                )
            if damage.cuts:
                raise ConnectionAbortedError
            writer.write(frame[split:])
        finally:
            damage.over.set()
