"""Get a reply to a client that is still sending, and give up on one that has stopped reading."""

import asyncio
from contextlib import suppress
from dataclasses import dataclass

from starlette.types import ASGIApp, Message, Receive, Scope, Send

from scoreline.server.guards.receiving import PIECE_BYTES

LINGER_SECONDS, LINGER_PAUSE_SECONDS = 30, 1
WHOLE_BYTES = 1 << 20


@dataclass
class Delivery:
    app: ASGIApp
    stall_seconds: float

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            await self.app(scope, receive, send)
            return
        is_sending, is_refused = scope["method"] == "POST", False

        async def watched_receive() -> Message:
            nonlocal is_sending
            message = await receive()
            is_sending = message.get("more_body", False)
            return message

        async def careful_send(message: Message) -> None:
            nonlocal is_refused
            if message["type"] == "http.response.start":
                is_refused = message["status"] >= 400
            elif len(message.get("body", b"")) > WHOLE_BYTES:
                await self._send_in_pieces(message, scope, send)
                return
            elif is_refused and is_sending and not message.get("more_body"):
                # Closing a socket with unread data resets it, and most clients read nothing until they have sent all.
                await send({**message, "more_body": True})
                await _discard_body(receive)
                message = {"type": "http.response.body"}
            await send(message)

        await self.app(scope, watched_receive, careful_send)

    async def _send_in_pieces(self, message: Message, scope: Scope, send: Send) -> None:
        """Handed over whole, a reply would stay in memory for as long as its client kept the socket open."""
        body = message["body"]
        try:
            for start in range(0, len(body), PIECE_BYTES):
                async with asyncio.timeout(self.stall_seconds):
                    await send({**message, "body": body[start : start + PIECE_BYTES], "more_body": True})
            await send({**message, "body": b""})
        except TimeoutError:
            scope["problem"] = "reply_not_read"


async def _discard_body(receive: Receive) -> None:
    with suppress(TimeoutError):
        async with asyncio.timeout(LINGER_SECONDS):
            while (await asyncio.wait_for(receive(), LINGER_PAUSE_SECONDS)).get("more_body"):
                pass
