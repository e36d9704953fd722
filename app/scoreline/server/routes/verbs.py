"""A route for each verb."""

import re
from dataclasses import replace
from functools import partial
from typing import Any

from starlette.responses import Response
from starlette.routing import Route
from starlette.types import Receive, Scope, Send

from scoreline.core.errors import Invalid
from scoreline.datasets.backend import Backend
from scoreline.readers.upload import Upload
from scoreline.server.events import as_events, wants_events
from scoreline.server.guards.receiving import Incoming
from scoreline.server.running import Admission, Plan
from scoreline.service.steps import NO_FILES, Prepared, prepare
from scoreline.service.verb import Verb
from scoreline.service.verbs import VERBS

JSON = "application/json"
MEDIA_RANGE = re.compile(r"(?:^|,)\s*+([^,;\s]++)(?:[^,]*?;\s*+q=([01](?:\.\d+)?))?")


def _decode(verb: Verb[Any, Any], subject: Any, accept: str, backend: Backend, upload: Upload) -> Plan:
    prepared = prepare(verb, subject, upload, backend, _accepted(verb, accept))
    if backend.report is not NO_FILES.report and prepared.format.media_type != JSON:
        raise Invalid("conflict", "Events carry JSON. Ask for format json or rows, or for no events.", "format")
    request = prepared.job.request
    fields = (frozenset(request.model_fields_set), hash(str(getattr(request, "metrics", "")))) if request else None
    return Plan((prepared.format.media_type, fields), partial(_answer, prepared))


def _answer(prepared: Prepared[Any]) -> Response:
    reply = prepared.reply()
    return Response(reply.content, headers=prepared.format.headers or None, media_type=reply.media_type)


def _accepted(verb: Verb[Any, Any], accept: str) -> str:
    """The format that `Accept` puts first, if any. JSON wins a tie: generated clients list all types, and expect it."""
    if accept in ("", "*/*", JSON):
        return ""
    weights = {kind: float(weight or 1) for kind, weight in MEDIA_RANGE.findall(accept.lower())}
    offered = {name: weights.get(each.media_type, 0) for name, each in verb.formats.items() if each.is_negotiated}
    offered = {"": weights.get(JSON, 0), **offered}
    return max(offered, key=offered.__getitem__)


class Endpoint:
    """A bare ASGI application. A declared body would be parsed on the event loop, a Python object at a time, and each
    of the framework's wrappers is a noticeable part of a small request."""

    def __init__(self, verb: Verb[Any, Any], backend: Backend, admission: Admission) -> None:
        self.verb, self.parameter, self.backend, self.admission = verb, verb.parameter, backend, admission

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        verb, backend, request = self.verb, self.backend, Incoming(scope, receive)
        accept = request.headers.get(b"accept", b"").decode("latin-1")
        decode = partial(_decode, verb, verb.find(scope["path_params"].get(self.parameter, "")), accept)
        respond = self.admission.respond
        if verb.has_events and wants_events(accept):
            response = await as_events(
                lambda report: respond(request, partial(decode, replace(backend, report=report)))
            )
        else:
            response = await respond(request, partial(decode, backend))
        await response(scope, receive, send)


def routes(backend: Backend, admission: Admission) -> list[Route]:
    return [Route(verb.path, Endpoint(verb, backend, admission), methods=["POST"]) for verb in VERBS.values()]
