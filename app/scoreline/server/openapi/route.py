"""Serves the OpenAPI document."""

import json
import threading
from functools import cache
from typing import Any

from fastapi import APIRouter, FastAPI, Request, Response

from scoreline import __version__
from scoreline.server.openapi.document import document
from scoreline.service.verbs import VERBS

SPREAD = {"paths": 1, "components": 2}

router = APIRouter()
BUILDING = threading.Lock()
"""The path needs no key, and callers who come during the first build must not each start another."""


@cache
def specification(app: FastAPI) -> str:
    return _lines(document(app.routes, VERBS.values(), __version__), 1) + "\n"


def _lines(node: Any, depth: int) -> str:
    """A line for each path and each component, which keeps the file small and its changes readable."""
    if depth == 0:
        return json.dumps(node, ensure_ascii=False, separators=(",", ":"))
    members = (f"{json.dumps(key)}:{_lines(value, SPREAD.get(key, depth - 1))}" for key, value in node.items())
    return "{\n" + ",\n".join(members) + "\n}"


@router.get("/openapi.json", include_in_schema=False)
def serve_specification(request: Request) -> Response:
    with BUILDING:
        return Response(specification(request.app), media_type="application/json")
