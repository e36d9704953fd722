"""The route of a verb."""

import re
from dataclasses import dataclass
from typing import Any

from starlette.responses import Response
from starlette.routing import Match, Route
from starlette.types import Receive, Scope, Send

from scoreline.datasets.backend import Backend, Report
from scoreline.server.events import send_events, wants_events
from scoreline.server.jobs.admission import Admission
from scoreline.server.jobs.receiving import Incoming
from scoreline.server.jobs.worker import Order, verb_at
from scoreline.service.verb import Verb

JSON = "application/json"
MEDIA_RANGE = re.compile(r"(?:^|,)\s*+([^,;\s]++)(?:[^,]*?;\s*+q=([01](?:\.\d+)?))?")
NAMES_SOURCE = re.compile(rb"(?:^|&)source=")


@dataclass
class Endpoint:
    """A bare ASGI application. A declared body would be parsed on the event loop, a Python object at a time, and each
    of the framework's wrappers is a noticeable part of a small request."""

    declared_at: str
    backend: Backend
    admission: Admission

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        verb = verb_at(self.declared_at)
        subject = scope["path_params"].get(verb.parameter, "")
        # An unknown name is refused before the body is read.
        verb.find(subject)
        request = Incoming(scope, receive, self.admission.reception)
        accept = request.headers.get(b"accept", b"").decode("latin-1")

        async def answer(report: Report | None) -> Response:
            try:
                order = Order(
                    self.declared_at,
                    subject,
                    await request.upload(),
                    self.backend,
                    _accepted(verb, accept),
                    wants_progress=report is not None,
                    shared_body=request.file.shared() if request.file else None,
                )
                reply = await self.admission.reply(request, order, report)
            finally:
                request.release()
            scope["rows"] = reply.rows
            return Response(reply.content, headers=reply.headers or None, media_type=reply.media_type)

        if verb.has_events and wants_events(accept):
            await send_events(answer, scope, send)
        else:
            response = await answer(None)
            await response(scope, receive, send)


class VerbRoute(Route):
    """Takes POST, and GET with a `source`, which is all that a scrape can send. Any other GET is the catalogue's."""

    def matches(self, scope: Scope) -> tuple[Match, Scope]:
        """FastAPI names the matched route in the scope only when it is one of its own kind."""
        match, found = super().matches(scope)
        return Match.FULL if match is Match.PARTIAL and _gets_source(scope) else match, {**found, "route": self}

    async def handle(self, scope: Scope, receive: Receive, send: Send) -> None:
        await (self.app if _gets_source(scope) else super().handle)(scope, receive, send)


def _gets_source(scope: Scope) -> bool:
    return scope["method"] == "GET" and bool(NAMES_SOURCE.search(scope["query_string"]))


def _accepted(verb: Verb[Any, Any], accept: str) -> str:
    """The format that `Accept` puts first, if any. JSON wins a tie: generated clients list all types, and expect it."""
    if accept in ("", "*/*", JSON):
        return ""
    weights = {kind: float(weight or 1) for kind, weight in MEDIA_RANGE.findall(accept.lower())}
    offered = {name: weights.get(each.media_type, 0) for name, each in verb.formats.items() if each.is_negotiated}
    offered = {"": weights.get(JSON, 0), **offered}
    return max(offered, key=offered.__getitem__)
