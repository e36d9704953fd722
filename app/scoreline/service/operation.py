"""Describes a verb, for one task or metric, in the OpenAPI document."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from pydantic import BaseModel


@dataclass(frozen=True, kw_only=True)
class Operation:
    path: str
    id: str
    tag: str
    summary: str
    description: str
    request: type[BaseModel] | None
    """None when the fields depend on a path parameter."""

    example: Mapping[str, Any]
    reply: type[BaseModel] | Mapping[str, Any]
    """A model of a JSON reply, or a schema for each media type."""

    has_events: bool = False
    """Whether the reply can also come as server-sent events."""

    task: str | None = None
    parameters: Sequence[Mapping[str, Any]] = field(default_factory=tuple)
    """Those that are not fields of the request."""


def name_parameter(description: str, example: str) -> dict[str, Any]:
    schema = {"type": "string"}
    return {
        "name": "name",
        "in": "path",
        "required": True,
        "description": description,
        "schema": schema,
        "example": example,
    }
