"""Sends prepared requests as fast as they are answered, with little work of its own on a shared machine."""

import asyncio
import gzip
import time
from dataclasses import dataclass, field
from functools import partial
from urllib.parse import urlsplit

import orjson
import psutil
import uvloop


def packed(document):
    return gzip.compress(orjson.dumps(document), compresslevel=6)


def prepared(path, body, token):
    head = (
        f"POST {path} HTTP/1.1\r\nHost: localhost\r\nAuthorization: Bearer {token}\r\n"
        f"Content-Type: application/json\r\nContent-Encoding: gzip\r\nContent-Length: {len(body)}\r\n"
    )
    return head.encode(), body


@dataclass
class Load:
    """Totals over every round that was sent. CPU time is that of `processes` and their children."""

    url: str
    connections: int
    processes: list[int]
    seconds: float = 0
    cpu_seconds: float = 0
    sent_bytes: int = 0
    waits: list[float] = field(default_factory=list)

    @property
    def per_second(self):
        return len(self.waits) / self.seconds

    @property
    def cpu_milliseconds_each(self):
        return 1000 * self.cpu_seconds / len(self.waits)

    @property
    def slow_milliseconds(self):
        return 1000 * sorted(self.waits)[int(0.99 * len(self.waits))]

    def send(self, requests):
        """The replies, in the requests' order. Anything but a 200 is an error."""
        replies, queue = [None] * len(requests), iter(enumerate(requests))

        async def everyone():
            await asyncio.gather(*(self._connection(queue, replies) for _ in range(self.connections)))

        cpu, started = cpu_seconds(self.processes), time.perf_counter()
        uvloop.run(everyone())
        self.seconds += time.perf_counter() - started
        self.cpu_seconds += cpu_seconds(self.processes) - cpu
        self.sent_bytes += sum(len(body) for _, body in requests)
        return [orjson.loads(reply) for reply in replies]

    async def _connection(self, queue, replies):
        address, loop = urlsplit(self.url), asyncio.get_running_loop()
        host, port = address.hostname, address.port
        for index, (head, body) in queue:
            started = time.perf_counter()
            now = time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime()).encode()
            request = b"%sFleetdiff-Sent-At: %s\r\nConnection: close\r\n\r\n%s" % (head, now, body)
            # A node that speaks every few minutes has no connection left open.
            _, exchange = await loop.create_connection(partial(_Exchange, request, loop.create_future()), host, port)
            status, _, replies[index] = (await exchange.reply).partition(b"\r\n\r\n")
            self.waits.append(time.perf_counter() - started)
            if not status.startswith(b"HTTP/1.1 200"):
                raise RuntimeError(f"{status[:30]} {replies[index]}")


@dataclass
class _Exchange(asyncio.Protocol):
    request: bytes
    reply: asyncio.Future
    received: bytes = b""

    def connection_made(self, transport):
        transport.write(self.request)

    def data_received(self, data):
        self.received += data

    def connection_lost(self, error):
        if not self.reply.done():
            self.reply.set_result(self.received)


def cpu_seconds(process_ids):
    total = 0.0
    for parent in map(psutil.Process, process_ids):
        for process in (parent, *parent.children(recursive=True)):
            try:
                total += sum(process.cpu_times()[:4])
            except psutil.NoSuchProcess:
                continue  # It has just ended, and its parent now counts its time.
    return total
