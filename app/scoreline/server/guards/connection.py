"""What goes wrong before there is a request for the application to see."""

import asyncio
import sys

from httptools import HttpParserError, HttpParserUpgrade, HttpRequestParser
from uvicorn.protocols.http.httptools_impl import STATUS_LINE, HttpToolsProtocol

from scoreline.core.errors import Refusal, Unreadable
from scoreline.server.guards.layers import LINGER_SECONDS
from scoreline.server.problems import MEDIA_TYPE, HeadersTooLarge, problem_from

HEADER_BYTES = 128 << 10
TOO_LARGE = HeadersTooLarge(
    "headers_too_large",
    f"The address and headers pass the limit of {HEADER_BYTES:,} bytes. Send long fields in the body.",
)


class Connection(HttpToolsProtocol):
    """Uvicorn's protocol, which by itself takes headers of any size, and waits for them for ever.

    It answers broken HTTP in plain text, and loses the body of a request that offers an upgrade, as Java's client and
    `curl --http2` do.
    """

    _body_start: int | None = None
    _is_refused = False
    _pending_bytes = 0
    """What has come since the last byte of a body: headers or trailers, which the parser keeps."""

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
        if self._is_refused:
            return
        self._pending_bytes += len(data)
        super().data_received(data)
        if self._pending_bytes > HEADER_BYTES:
            self._refuse(TOO_LARGE)
        while self._body_start is not None:
            # The parser stops at an offer, so a new one is given the same request without it.
            first = b"%s %s HTTP/%s" % (self.parser.get_method(), self.url, self.parser.get_http_version().encode())
            headers = (b"%s: %s" % header for header in self.headers if header[0] != b"upgrade")
            data = b"\r\n".join([first, *headers, b"", data[self._body_start :]])
            self.parser = HttpRequestParser(self)
            self._body_start = None
            super().data_received(data)

    def on_headers_complete(self) -> None:
        if self._pending_bytes > HEADER_BYTES:
            # What is pending may include the start of the body.
            size = len(self.url) + sum(len(name) + len(value) + len(b": \r\n") for name, value in self.headers)
            if size > HEADER_BYTES:
                self._refuse(TOO_LARGE)
                raise HttpParserError
        self._pending_bytes = 0
        super().on_headers_complete()

    def on_body(self, body: bytes) -> None:
        self._pending_bytes = 0
        super().on_body(body)

    def _should_upgrade(self) -> bool:
        """Uvicorn then starts no request, and calls the next method."""
        return any(name == b"upgrade" for name, _ in self.headers)

    def handle_websocket_upgrade(self) -> None:
        offer = sys.exception()
        assert isinstance(offer, HttpParserUpgrade)
        self._body_start = offer.args[0]

    def send_400_response(self, msg: str) -> None:
        detail = "This is not valid HTTP. Percent-encode spaces and accents in the address, and keep it under 64 KB."
        self._refuse(Unreadable("invalid_http", detail))

    def _refuse(self, refusal: Refusal) -> None:
        """Closing a socket with unread data would reset it, so what follows is read and dropped for a while."""
        if self._is_refused:
            return
        self._is_refused = True
        if self.cycle is not None and not self.cycle.response_complete:
            self.cycle.disconnected = True
            self.cycle.message_event.set()
        problem = problem_from(refusal)
        body = problem.model_dump_json(exclude_none=True)
        headers = f"content-type: {MEDIA_TYPE}\r\ncontent-length: {len(body)}\r\nconnection: close\r\n"
        self.transport.write(STATUS_LINE[problem.status] + f"{headers}\r\n{body}".encode())
        if self.transport.can_write_eof():
            self.transport.write_eof()
        self.flow.resume_reading()
        self._watchdog.cancel()
        self._watchdog = self.loop.call_later(LINGER_SECONDS, self.transport.abort)
