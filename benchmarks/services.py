"""Real servers on loopback, and a client that adds as little as it can to what is timed."""

import re
import socket
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import cached_property

from benchmarks.memory import MEBIBYTE, peak_memory, tree_mebibytes, tree_of
from tests.servers import SERVE, Server, running_server

IDLE_SECONDS = 4
"""uvicorn closes a connection after five idle seconds."""


@dataclass(frozen=True)
class Body:
    content: bytes
    media_type: str = "application/json"
    encoding: str = "identity"


class Refused(Exception):
    def __init__(self, status: int, reply: bytes) -> None:
        super().__init__(f"status {status}: {reply[:300].decode(errors='replace')}")
        self.status = status


class Service:
    def __init__(self, server: Server) -> None:
        self.server, self.last_used = server, 0.0
        self.connection = socket.socket()

    def post(self, path: str, body: Body) -> Callable[[], bytes]:
        """A call that sends the request and reads the whole reply."""
        coding = "" if body.encoding == "identity" else f"content-encoding: {body.encoding}\r\n"
        head = (
            f"POST {path} HTTP/1.1\r\nhost: 127.0.0.1\r\ncontent-type: {body.media_type}\r\n"
            f"content-length: {len(body.content)}\r\n{coding}\r\n"
        )
        request = head.encode() + body.content
        return lambda: self._exchange(request)

    def _exchange(self, request: bytes) -> bytes:
        if time.monotonic() - self.last_used > IDLE_SECONDS:
            self.connection.close()
            self.connection = socket.create_connection(("127.0.0.1", self.server.port))
            self.connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self.last_used = 0.0
        self.connection.sendall(request)
        received = self._receive()
        while b"\r\n\r\n" not in received:
            received += self._receive()
        head, _, first = received.partition(b"\r\n\r\n")
        parts, left = [first], int(re.search(rb"content-length: (\d+)", head)[1]) - len(first)
        while left:
            parts.append(self._receive())
            left -= len(parts[-1])
        if (status := int(head[9:12])) != 200:
            raise Refused(status, b"".join(parts))
        self.last_used = time.monotonic()
        return b"".join(parts)

    def _receive(self) -> bytes:
        if not (data := self.connection.recv(1 << 16)):
            raise ConnectionError(f"The server closed the connection. {self.server.log()[-500:]}")
        return data


@contextmanager
def service(peer: str | None = None) -> Iterator[Service]:
    """Scoreline with its default settings, or a peer on the same uvicorn."""
    command = (sys.executable, "-m", "uvicorn", f"benchmarks.peers.{peer}:app", "--no-access-log") if peer else SERVE
    with running_server(command=command) as server:
        started = Service(server)
        try:
            yield started
        finally:
            started.connection.close()


class Services(ExitStack):
    """The shared servers, each started when first used."""

    @cached_property
    def ours(self) -> Service:
        return self.enter_context(service())

    @cached_property
    def plain(self) -> Service:
        return self.enter_context(service("plain"))

    @cached_property
    def expert(self) -> Service:
        return self.enter_context(service("expert"))


@dataclass(frozen=True)
class Footprint:
    peak: float
    added: float


def footprint(path: str, body: Body, warm_up: Body) -> Footprint:
    """The memory of a fresh server during one request. `warm_up` has loaded the libraries that it needs."""
    with service() as fresh:
        fresh.post(path, warm_up)()
        before = tree_mebibytes(tree_of(fresh.server.process.pid))
        with peak_memory(fresh.server.process.pid) as peak:
            fresh.post(path, body)()
        return Footprint(peak.value * MEBIBYTE, (peak.value - before) * MEBIBYTE)
