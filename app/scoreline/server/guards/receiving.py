"""Receive a body under the size limit, the stall limit and the memory set aside for uploads."""

import asyncio
from io import BytesIO
from urllib.parse import parse_qsl

from starlette.datastructures import Headers
from starlette.types import Receive, Scope

from scoreline.core.errors import TooLarge
from scoreline.readers.upload import Upload
from scoreline.server.problems import Abandoned, Stalled
from scoreline.server.settings import Settings

PIECE_BYTES = 64 << 10
SLOW_SECONDS = 0.5
EARNEST_BYTES = 1 << 20
"""A large upload is taken at its word only once it has sent this much."""

JOINED_BYTES = 32 << 20
"""Up to here a body is joined from its pieces, which is faster. A longer one grows in place, in half the memory."""


class Pieces:
    """As much of `BytesIO` as an upload needs."""

    def __init__(self) -> None:
        self._pieces, self._size = list[bytes](), 0

    def write(self, piece: bytes) -> None:
        self._pieces.append(piece)
        self._size += len(piece)

    def tell(self) -> int:
        return self._size

    def getvalue(self) -> bytes:
        return b"".join(self._pieces)


class Incoming:
    """A request whose body has yet to arrive."""

    def __init__(self, scope: Scope, receive: Receive) -> None:
        self.scope, self.receive = scope, receive
        self.headers: dict[bytes, bytes] = dict(scope["headers"])

    async def body(self, settings: Settings) -> bytes:
        _check_size(int(self.headers.get(b"content-length", 0)), settings)
        buffer = BytesIO()
        while await self._receive_piece(buffer, settings.stall_seconds):
            _check_size(buffer.tell(), settings)
        return buffer.getvalue()

    def upload(self, body: bytes, limit: int) -> Upload:
        scope, headers = self.scope, self.headers
        return Upload(
            body,
            headers.get(b"content-type", b"").decode("latin-1"),
            ", ".join(Headers(scope=scope).getlist("content-encoding")) if b"content-encoding" in headers else "",
            parse_qsl(query.decode("latin-1"), keep_blank_values=True) if (query := scope["query_string"]) else (),
            limit,
        )

    async def _receive_piece(self, buffer: Pieces | BytesIO, seconds: float) -> bool:
        """Whether more follows. The clock runs over a whole piece, so a trickle does not keep an upload alive."""
        goal, has_more = buffer.tell() + PIECE_BYTES, True
        try:
            async with asyncio.timeout(seconds):
                while has_more and buffer.tell() < goal:
                    message = await self.receive()
                    if message["type"] == "http.disconnect":
                        raise Abandoned
                    buffer.write(message.get("body", b""))
                    has_more = message.get("more_body", False)
        except TimeoutError:
            detail = (
                f"The upload stalled after {buffer.tell():,} bytes: the limit is {seconds:g} s for each "
                f"{PIECE_BYTES >> 10} KiB. Check that Content-Length is the size of the body, and send it again."
            )
            raise Stalled("upload_stalled", detail) from None
        return has_more


def _check_size(size: int, settings: Settings) -> None:
    if size > settings.max_body_bytes:
        detail = (
            f"The body passes the limit of {settings.max_body_bytes:,} bytes. Send only the columns that are needed, "
            "or as Parquet or Arrow, or raise SCORELINE_MAX_BODY_BYTES."
        )
        raise TooLarge("body_too_large", detail)
