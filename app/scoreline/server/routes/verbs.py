"""A route for each verb."""

from collections.abc import Awaitable, Callable
from dataclasses import replace
from functools import partial
from typing import Any

from fastapi import APIRouter, Request, Response

from scoreline.core.cost import Cost
from scoreline.datasets.backend import Backend
from scoreline.readers.upload import Upload
from scoreline.server.events import as_events, wants_events
from scoreline.server.running import Plan, respond
from scoreline.service.steps import Prepared, prepare
from scoreline.service.verb import Verb
from scoreline.service.verbs import VERBS


def _decode(verb: Verb[Any, Any], subject: Any, backend: Backend, upload: Upload) -> Plan:
    prepared = prepare(verb, subject, upload, backend)
    request = prepared.job.request
    fields = (frozenset(request.model_fields_set), hash(str(getattr(request, "metrics", "")))) if request else None
    return Plan(Cost(), (prepared.format.media_type, fields), partial(_answer, prepared))


def _answer(prepared: Prepared[Any]) -> Response:
    body, written_as = prepared.reply()
    return Response(body, headers=written_as.headers or None, media_type=written_as.media_type)


def _endpoint(verb: Verb[Any, Any]) -> Callable[[Request], Awaitable[Response]]:
    parameter = verb.parameter

    async def endpoint(request: Request) -> Response:
        decode = partial(_decode, verb, verb.find(request.path_params.get(parameter, "")))
        backend: Backend = request.app.state.backend
        if verb.has_events and wants_events(request):
            return await as_events(lambda report: respond(request, partial(decode, replace(backend, report=report))))
        return await respond(request, partial(decode, backend))

    return endpoint


router = APIRouter()
for each in VERBS.values():
    # Plain routes: a declared body would be parsed on the event loop, a Python object at a time.
    router.add_route(each.path, _endpoint(each), ["POST"])
