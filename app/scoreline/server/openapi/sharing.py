"""Says once what many requests have in common."""

import json
from collections import defaultdict
from collections.abc import Mapping, Sequence

from scoreline.schemas.options import pascal_case
from scoreline.server.openapi.shaping import Schema

SCHEMAS = "#/components/schemas/"
SHORT = 100
"""A schema of fewer characters is hardly longer than a reference to it."""


def reference(name: str) -> Schema:
    return {"$ref": SCHEMAS + name}


def share(schemas: Schema, alike: Mapping[tuple[str, str], Sequence[str]]) -> None:
    """A field that recurs becomes a named schema, and what the requests of one task and verb have alike, their base."""
    places = defaultdict[tuple[str, str], list[tuple[str, str]]](list)
    for (task, _), requests in alike.items():
        for request in requests:
            for name, field in schemas[request]["properties"].items():
                places[name, json.dumps(field)].append((task, request))
    for (name, text), users in sorted(places.items(), key=lambda item: -len(item[1])):
        if len(users) > 1 and len(text) > SHORT:
            task, request = users[0]
            prefixes = ("",) * (len({task for task, _ in users}) > 1) + (pascal_case(task), request)
            shared = next(each for prefix in prefixes if (each := f"{prefix}{pascal_case(name)}Field") not in schemas)
            schemas[shared] = json.loads(text)
            for _, request in users:
                schemas[request]["properties"][name] = reference(shared)
    for (task, verb), requests in alike.items():
        if len(requests) > 1:
            _extract_base(schemas, pascal_case(f"{task}_{verb}_fields"), requests)


def _extract_base(schemas: Schema, base: str, requests: Sequence[str]) -> None:
    first, *others = (schemas[request]["properties"] for request in requests)
    common = {name: field for name, field in first.items() if all(other.get(name) == field for other in others)}
    schemas[base] = {"type": "object", "properties": common}
    for request in requests:
        own = schemas[request]
        fields = {name: field for name, field in own["properties"].items() if name not in common}
        rest = {"type": "object", "properties": fields} | {key: own[key] for key in ("required",) if key in own}
        # A lone reference would be read as another name for the base, and the request would get no class.
        schemas[request] = {"allOf": [reference(base), rest], "unevaluatedProperties": False}
