"""What goes wrong before there is a request for the application to see."""

import asyncio
import sys

from httptools import HttpParserUpgrade, HttpRequestParser
from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol

from scoreline.core.errors import Unreadable
from scoreline.server.problems import MEDIA_TYPE, problem_from


class Connection(HttpToolsProtocol):
    """Uvicorn's protocol, which by itself waits for headers for ever and answers broken HTTP in plain text.

    It also loses the body of a request that offers an upgrade, as Java's client and `curl --http2` do.
    """

    _body_start: int | None = None

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        super().connection_made(transport)
        self._watch(self.cycle)

    def connection_lost(self, exc: Exception | None) -> None:
        self._watchdog.cancel()
        super().connection_lost(exc)

    def _watch(self, last_seen: object) -> None:
        self._watchdog = self.loop.call_later(self.timeout_keep_alive, self._close_if_idle, last_seen)

    def _close_if_idle(self, last_seen: object) -> None:
        is_busy = self.cycle is not None and not self.cycle.response_complete and not self.transport.is_closing()
        if not is_busy and self.cycle is last_seen:
            self.transport.abort()
        else:
            self._watch(object() if is_busy else self.cycle)

    def data_received(self, data: bytes) -> None:
        super().data_received(data)
        while self._body_start is not None:
            # The parser stops at an offer, so a new one is given the same request without it.
            first = b"%s %s HTTP/%s" % (self.parser.get_method(), self.url, self.parser.get_http_version().encode())
            headers = (b"%s: %s" % header for header in self.headers if header[0] != b"upgrade")
            data = b"\r\n".join([first, *headers, b"", data[self._body_start :]])
            self.parser, self._body_start = HttpRequestParser(self), None
            super().data_received(data)

    def _should_upgrade(self) -> bool:
        """Uvicorn then starts no request, and calls the next method."""
        return any(name == b"upgrade" for name, _ in self.headers)

    def handle_websocket_upgrade(self) -> None:
        offer = sys.exception()
        assert isinstance(offer, HttpParserUpgrade)
        self._body_start = offer.args[0]

    def send_400_response(self, msg: str) -> None:
        detail = "This is not valid HTTP. Percent-encode spaces and accents in the address, and keep it under 64 KB."
        body = problem_from(Unreadable("invalid_http", detail)).model_dump_json(exclude_none=True)
        head = f"HTTP/1.1 400 Bad Request\r\ncontent-type: {MEDIA_TYPE}\r\ncontent-length: {len(body)}\r\n"
        self.transport.write(f"{head}connection: close\r\n\r\n{body}".encode())
        self.transport.close()
