"""Serves the OpenAPI document."""

import json
import threading
from functools import cache

from fastapi import APIRouter, FastAPI, Request, Response

from scoreline import __version__
from scoreline.server.openapi.document import document
from scoreline.service.verbs import VERBS

router = APIRouter()
BUILDING = threading.Lock()
"""The path needs no key, and callers who come during the first build must not each start another."""


@cache
def specification(app: FastAPI) -> str:
    operations = [operation for verb in VERBS.values() for operation in verb.operations()]
    return json.dumps(document(app.routes, operations, __version__), indent=1, ensure_ascii=False) + "\n"


@router.get("/openapi.json", include_in_schema=False)
def serve_specification(request: Request) -> Response:
    with BUILDING:
        return Response(specification(request.app), media_type="application/json")
