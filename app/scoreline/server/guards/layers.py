"""The guards around every route: keys, CORS, compression and delivery, and the order in which a request meets them."""

import asyncio
import hashlib
import hmac
import re
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import partial

from starlette.datastructures import Headers
from starlette.exceptions import HTTPException
from starlette.middleware import Middleware
from starlette.middleware.cors import CORSMiddleware
from starlette.middleware.gzip import GZipMiddleware
from starlette.responses import Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from scoreline.server.jobs.receiving import PIECE_BYTES
from scoreline.server.monitoring import Log, Observer
from scoreline.server.problems import Problems, Unauthorized
from scoreline.server.settings import Settings, is_loopback

GUARDED_PATHS = ("/v1", "/metrics")
"""Other paths can be fetched by anyone: health checks, and the pages that must load before they can ask for a key."""


@dataclass
class Guard:
    app: ASGIApp
    check: Callable[[Scope], None]

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "http" and _is_guarded(scope):
            self.check(scope)
        await self.app(scope, receive, send)


def _require_key(digests: list[bytes], scope: Scope) -> None:
    scheme, _, key = Headers(scope=scope).get("authorization", "").partition(" ")
    if scheme.lower() != "bearer":
        raise Unauthorized("key_required", "This server needs an API key. Send it as Authorization: Bearer KEY.")
    # Digests have one length, and all are compared, so the time taken tells nothing about any key.
    offered = _digest(key.strip().encode("latin-1"))
    if not sum(hmac.compare_digest(offered, digest) for digest in digests):
        raise Unauthorized("key_rejected", "This API key is not one of the server's. Ask its operator for one.")


def _require_loopback(scope: Scope) -> None:
    """Keeps a data root without keys private when another program than `scoreline serve` chose the address."""
    host, port = scope.get("server") or ("", 0)
    is_unix_socket = port is None
    if not (is_unix_socket or is_loopback(host)):
        detail = "This server reads data and has no API keys, so it answers only on loopback. Set SCORELINE_API_KEYS."
        raise Unauthorized("key_required", detail)


def _is_guarded(scope: Scope) -> bool:
    path: str = scope["path"]
    paths = (path, path.removeprefix(scope.get("root_path", "")))
    return scope["method"] not in ("GET", "HEAD") or any(path.startswith(GUARDED_PATHS) for path in paths)


def _digest(key: bytes) -> bytes:
    return hashlib.sha256(key).digest()


LINGER_SECONDS = 30
LINGER_PAUSE_SECONDS = 1
WHOLE_BYTES = 1 << 20


@dataclass
class Delivery:
    app: ASGIApp
    stall_seconds: float

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        is_sending = scope.get("method") == "POST"

        async def watched_receive() -> Message:
            nonlocal is_sending
            message = await receive()
            is_sending = message.get("more_body", False)
            return message

        async def careful_send(message: Message) -> None:
            if len(message.get("body", b"")) > WHOLE_BYTES:
                await self._send_in_pieces(message, scope, send)
                return
            if is_sending and scope.get("status", 0) >= 400 and not message.get("more_body"):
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


REFUSES_GZIP = re.compile(rb"gzip\s*;\s*[qQ]=0(\.0*)?\s*(,|$)")


class Cors(CORSMiddleware):
    def preflight_response(self, request_headers: Headers) -> Response:
        response = super().preflight_response(request_headers)
        if response.status_code != 200:
            detail = "Pages may use GET and POST, and only from the origins in SCORELINE_CORS_ORIGINS."
            raise HTTPException(response.status_code, detail)
        return response


class Compression(GZipMiddleware):
    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        """Starlette looks only for the word, and so takes `gzip;q=0` for a wish."""
        accepted = dict(scope.get("headers", ())).get(b"accept-encoding", b"")
        is_wanted = b"gzip" in accepted and not REFUSES_GZIP.search(accepted)
        await (super().__call__ if is_wanted else self.app)(scope, receive, send)


def layers(settings: Settings, log: Log) -> list[Middleware]:
    """Outermost first. CORS is outside the keys and the errors: a preflight has no key, and a page must read a 401."""
    stack = [Middleware(Observer, log, settings.access_log), Middleware(Delivery, settings.stall_seconds)]
    if settings.cors_origins:
        cors = Middleware(
            Cors,
            allow_origins=settings.cors_origins,
            allow_methods=("GET", "POST"),
            allow_headers=("*",),
            expose_headers=("Retry-After", "X-Request-Id"),
        )
        stack += [Middleware(Problems), cors]
    stack.append(Middleware(Problems))
    if settings.api_keys:
        digests = [_digest(key.get_secret_value().encode()) for key in settings.api_keys]
        stack.append(Middleware(Guard, partial(_require_key, digests)))
    if settings.is_loopback_only:
        stack.append(Middleware(Guard, _require_loopback))
    compression = Middleware(
        Compression,
        minimum_size=8 << 10,
        thread_minimum_size=32 << 10,
        # Higher levels take several times as long over digits and save little more.
        compresslevel=1,
        exclude_content_types=("text/event-stream", "image/png"),
    )
    return [*stack, compression]
