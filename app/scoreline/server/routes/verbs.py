"""A route for each verb."""

from collections.abc import Awaitable, Callable
from dataclasses import replace
from functools import partial
from typing import Any

from fastapi import APIRouter, Request, Response

from scoreline.datasets.backend import Backend
from scoreline.readers.upload import Upload
from scoreline.server.events import as_events, wants_events
from scoreline.server.running import respond
from scoreline.service.steps import prepare
from scoreline.service.verb import Verb
from scoreline.service.verbs import VERBS


def _answer(verb: Verb[Any, Any], subject: Any, backend: Backend, upload: Upload) -> Response:
    body, written_as = prepare(verb, subject, upload, backend).reply()
    return Response(body, headers=written_as.headers or None, media_type=written_as.media_type)


def _endpoint(verb: Verb[Any, Any]) -> Callable[[Request], Awaitable[Response]]:
    parameter = verb.parameter

    async def endpoint(request: Request) -> Response:
        answer = partial(_answer, verb, verb.find(request.path_params.get(parameter, "")))
        backend: Backend = request.app.state.backend
        if verb.has_events and wants_events(request):
            return await as_events(lambda report: respond(request, partial(answer, replace(backend, report=report))))
        return await respond(request, partial(answer, backend))

    return endpoint


router = APIRouter()
for each in VERBS.values():
    # Plain routes: a declared body would be parsed on the event loop, a Python object at a time.
    router.add_route(each.path, _endpoint(each), ["POST"])
