"""A route for each verb."""

import re
from collections.abc import Awaitable, Callable
from dataclasses import replace
from functools import partial
from typing import Any

from fastapi import APIRouter, Request, Response

from scoreline.core.cost import Cost
from scoreline.core.errors import Invalid
from scoreline.datasets.backend import Backend
from scoreline.readers.upload import Upload
from scoreline.server.events import as_events, wants_events
from scoreline.server.running import Plan, respond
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
    return Plan(Cost(), (prepared.format.media_type, fields), partial(_answer, prepared))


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


def _endpoint(verb: Verb[Any, Any]) -> Callable[[Request], Awaitable[Response]]:
    parameter = verb.parameter

    async def endpoint(request: Request) -> Response:
        subject = verb.find(request.path_params.get(parameter, ""))
        decode = partial(_decode, verb, subject, request.headers.get("accept", ""))
        backend: Backend = request.app.state.backend
        if verb.has_events and wants_events(request):
            return await as_events(lambda report: respond(request, partial(decode, replace(backend, report=report))))
        return await respond(request, partial(decode, backend))

    return endpoint


router = APIRouter()
for each in VERBS.values():
    # Plain routes: a declared body would be parsed on the event loop, a Python object at a time.
    router.add_route(each.path, _endpoint(each), ["POST"])
