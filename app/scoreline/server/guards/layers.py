"""The order in which a request meets the guards."""

import re

from starlette.datastructures import Headers
from starlette.exceptions import HTTPException
from starlette.middleware import Middleware
from starlette.middleware.cors import CORSMiddleware
from starlette.middleware.gzip import GZipMiddleware
from starlette.responses import Response
from starlette.types import Receive, Scope, Send

from scoreline.server.guards.delivery import Delivery
from scoreline.server.guards.keys import Keys, LoopbackOnly
from scoreline.server.guards.log import Log
from scoreline.server.guards.observer import Observer
from scoreline.server.problems import ProblemResponse, Problems, problem_from
from scoreline.server.settings import Settings

REFUSES_GZIP = re.compile(rb"gzip\s*;\s*[qQ]=0(\.0*)?\s*(,|$)")


class Cors(CORSMiddleware):
    def preflight_response(self, request_headers: Headers) -> Response:
        response = super().preflight_response(request_headers)
        if response.status_code == 200:
            return response
        detail = "Pages may use GET and POST, and only from the origins in SCORELINE_CORS_ORIGINS."
        return ProblemResponse(problem_from(HTTPException(response.status_code, detail)))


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
        stack.append(cors)
    stack.append(Middleware(Problems))
    if settings.api_keys:
        stack.append(Middleware(Keys, settings))
    if settings.is_loopback_only:
        stack.append(Middleware(LoopbackOnly, settings))
    compression = Middleware(
        Compression,
        minimum_size=8 << 10,
        thread_minimum_size=32 << 10,
        # Higher levels take several times as long over digits and save little more.
        compresslevel=1,
        exclude_content_types=("text/event-stream", "image/png"),
    )
    return [*stack, compression]
