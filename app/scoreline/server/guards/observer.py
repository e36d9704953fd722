"""Give each request an id, a log line and a place in the counts."""

import os
import re
import time
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import cache
from http import HTTPMethod

from fastapi import FastAPI
from fastapi.routing import iter_route_contexts
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from scoreline.server.guards import monitoring
from scoreline.server.guards.log import Log

REQUEST_ID = re.compile(rb"[\w.-]{1,64}")
METHODS = frozenset(HTTPMethod)


@dataclass
class Observer:
    """Inner layers leave `rows`, `problem` (its code) and `failure` in the scope."""

    app: ASGIApp
    log: Log
    logs_requests: bool

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            await self.app(scope, receive, send)
            return
        start, status, received, sent = time.perf_counter(), 500, 0, 0
        request_id = _request_id(scope)

        async def counted_receive() -> Message:
            nonlocal received
            message = await receive()
            received += len(message.get("body", b""))
            return message

        async def counted_send(message: Message) -> None:
            nonlocal status, sent
            if message["type"] == "http.response.start":
                status = message["status"]
                message["headers"] = [*message.get("headers", ()), (b"x-request-id", request_id)]
            sent += len(message.get("body", b""))
            await send(message)

        try:
            await self.app(scope, counted_receive, counted_send)
        finally:
            seconds = time.perf_counter() - start
            method = scope["method"] if scope["method"] in METHODS else "other"
            route = getattr(scope.get("route"), "path", None) or _plain_route(scope["app"], scope.get("endpoint"))
            monitoring.count(method, route, status, seconds, scope.get("rows"), scope.get("problem"))
            if self.logs_requests or "failure" in scope:
                entry = {
                    "time": datetime.now(UTC),
                    "request_id": request_id.decode(),
                    "method": method,
                    # A path that was answered is made of our names. Any other may hold whatever the client typed.
                    "path": scope["path"] if status == 200 and route != "other" else route,
                    "status": status,
                    "milliseconds": round(1000 * seconds, 2),
                    "bytes_in": received,
                    "bytes_out": sent,
                }
                self.log.write(entry | {key: scope[key] for key in ("rows", "problem", "failure") if scope.get(key)})


@cache
def _plain_route(app: FastAPI, endpoint: object) -> str:
    """FastAPI names the matched route in the scope only when it is one of its own kind."""
    paths = (route.path for route in iter_route_contexts(app.routes) if endpoint and route.endpoint is endpoint)
    return next(paths, None) or "other"


def _request_id(scope: Scope) -> bytes:
    for name, value in scope["headers"]:
        if name == b"x-request-id" and REQUEST_ID.fullmatch(value):
            return bytes(value)
    return os.urandom(12).hex().encode()
