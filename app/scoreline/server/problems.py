"""The one mapping from an error, raised in any layer, to a problem document."""

import asyncio
from dataclasses import dataclass
from typing import NoReturn

from fastapi.exceptions import RequestValidationError
from fastapi.routing import iter_route_contexts
from pydantic import ValidationError
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import Response
from starlette.types import ASGIApp, Receive, Scope, Send

from scoreline.core.errors import Invalid, Refusal, TooLarge, Unavailable, Unknown, Unreadable, Unsupported
from scoreline.schemas.replies import Problem
from scoreline.schemas.strict import refusal_from
from scoreline.server.jobs.receiving import Abandoned, Stalled
from scoreline.server.jobs.supervisor import WorkerDied
from scoreline.server.jobs.worker import Failure

MEDIA_TYPE = "application/problem+json"
INTERRUPTIONS = (asyncio.CancelledError, GeneratorExit, KeyboardInterrupt, SystemExit)

# JSON at most doubles printable text, so these keep the worst document under 4 KB.
DETAIL_BYTES = 1500
FIELD_BYTES = 200


class Unauthorized(Refusal):
    """The key is missing or wrong."""


class HeadersTooLarge(Refusal):
    """The address and the headers, or the trailers, pass their limit."""


STATUSES: dict[type[Refusal], int] = {
    Unreadable: 400,
    Unauthorized: 401,
    Unknown: 404,
    Stalled: 408,
    TooLarge: 413,
    Unsupported: 415,
    Invalid: 422,
    HeadersTooLarge: 431,
    Abandoned: 499,
    Unavailable: 503,
}
TITLES = {
    400: "Unreadable body",
    401: "Key required",
    404: "Not found",
    405: "Method not allowed",
    408: "Upload stalled",
    413: "Body too large",
    415: "Unsupported media type",
    422: "Invalid request",
    431: "Headers too large",
    499: "Client left",
    500: "Internal error",
    503: "Service unavailable",
}
HEADERS = {
    401: {"www-authenticate": "Bearer"},
    408: {"connection": "close"},
    503: {"retry-after": "1"},
}


def problem_response(error: BaseException, scope: Scope) -> Response:
    """It leaves the problem's code in the scope, for the log, and the place of a fault of ours."""
    problem = problem_from(error)
    scope["problem"] = problem.code
    if problem.status == 500:
        scope["failure"] = Failure.of(error).args
    headers = error.headers if isinstance(error, HTTPException) else HEADERS.get(problem.status)
    return Response(problem.model_dump_json(exclude_none=True), problem.status, headers, MEDIA_TYPE)


@dataclass
class Problems:
    """Middleware that answers every error from the layers inside it, unless their reply has begun."""

    app: ASGIApp

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        try:
            await self.app(scope, receive, send)
            return
        except BaseException as error:  # A panic in a Rust library is not an Exception.
            if scope["type"] != "http" or isinstance(error, INTERRUPTIONS):
                raise
            response = problem_response(error, scope)
        if "status" not in scope:
            await response(scope, receive, send)


async def pass_on(request: Request, error: Exception) -> NoReturn:
    """Replaces FastAPI's own handlers, so that their errors reach the middleware too."""
    if isinstance(error, HTTPException) and error.status_code == 405:
        # The router names only the methods of the first route that has the path.
        path = request.scope["path"].removeprefix(request.scope.get("root_path", ""))
        routes = (route for route in iter_route_contexts(request.app.routes) if route.path_regex.match(path))
        error.headers = {"Allow": ", ".join(sorted({method for route in routes for method in route.methods or ()}))}
    raise error


def problem_from(error: BaseException) -> Problem:
    if isinstance(error, ValidationError):
        error = refusal_from(error.errors(include_url=False))
    if isinstance(error, RequestValidationError):
        error = refusal_from([fault | {"loc": fault["loc"][1:]} for fault in error.errors()])
    if isinstance(error, Refusal):
        status = next((STATUSES[kind] for kind in type(error).__mro__ if kind in STATUSES), 422)
        return _problem(status, error.code, error.detail, error.field, error.index)
    if isinstance(error, HTTPException):
        return _routing_problem(error)
    if isinstance(error, WorkerDied):
        return _problem(500, "worker_died", "The process that ran this request died. Other requests are not affected.")
    return _problem(500, "internal_error", "The server failed. Its log has the cause, under this reply's X-Request-Id.")


def _routing_problem(error: HTTPException) -> Problem:
    if error.status_code == 404:
        return _problem(404, "not_found", "No route has this path. /docs lists the routes.")
    if error.status_code == 405:
        allowed = (error.headers or {}).get("Allow", "another method")
        also = ", or GET with a source" * (allowed == "POST")
        return _problem(405, "method_not_allowed", f"This path takes {allowed}{also}.")
    return _problem(error.status_code, "bad_request", error.detail)


def _problem(status: int, code: str, detail: str, field: str | None = None, index: int | None = None) -> Problem:
    return Problem(
        title=TITLES.get(status, "Refused"),
        status=status,
        code=code,
        detail=_printable(detail, DETAIL_BYTES),
        field=_printable(field, FIELD_BYTES) if field else None,
        index=None if index is None else int(index),
    )


def _printable(text: str, most_bytes: int) -> str:
    """The start of a text, without the control characters and lone surrogates that a client may have put in it."""
    encoded = "".join(letter if letter.isprintable() else " " for letter in text[: most_bytes + 1]).encode()
    return encoded[:most_bytes].decode(errors="ignore") + ("..." if len(encoded) > most_bytes else "")
