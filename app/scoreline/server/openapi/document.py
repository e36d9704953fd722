"""Assembles the OpenAPI document."""

import json
from collections import Counter
from collections.abc import Sequence
from typing import Any, TypeAlias

from fastapi.openapi.utils import get_openapi
from pydantic import BaseModel
from pydantic.json_schema import GenerateJsonSchema, JsonSchemaValue, models_json_schema
from starlette.routing import BaseRoute

from scoreline.core.catalogue import TASKS
from scoreline.readers.envelope.media import TABLE_MEDIA_TYPES
from scoreline.readers.parameters import TABLE_OPTIONS
from scoreline.schemas.options import options_model, pascal_case
from scoreline.schemas.problem import Problem
from scoreline.server import events
from scoreline.server.problems import MEDIA_TYPE, TITLES
from scoreline.service.operation import Operation

Schema: TypeAlias = dict[str, Any]

SCHEMAS = "#/components/schemas/"
BODY_ERRORS = (400, 401, 404, 408, 413, 415, 422, 503)
FILE = {"type": "string", "format": "binary"}
DESCRIPTION = """Scores models. Send the columns as JSON arrays, or send a table (records, CSV, Parquet, Arrow, xlsx)
and name its columns. When the whole body is a table, the other fields go in the query string. A body may be compressed
with gzip or zstd. Every error is a problem document (RFC 9457)."""
ROWS = {
    "type": "array",
    "items": {"type": "object", "additionalProperties": True},
    "description": "A table as records. Column fields then hold the names of its columns.",
}
PARTS = {
    "type": "object",
    "properties": {
        "data": FILE | {"description": "A table. Its format follows the part's type or file name."},
        "qrels": FILE | {"description": "For ranking: judgments as a TREC file."},
        "run": FILE | {"description": "For ranking: results as a TREC file."},
        "request": {"type": "string", "description": "The other fields, as a JSON object."},
    },
}


class Plain(GenerateJsonSchema):
    """Leaves out what only repeats a field's name or says that it is optional."""

    def field_title_should_be_set(self, schema: Any) -> bool:
        return False

    def default_schema(self, schema: Any) -> JsonSchemaValue:
        described = super().default_schema(schema)
        return {key: value for key, value in described.items() if key != "default" or value is not None}


def document(routes: Sequence[BaseRoute], operations: Sequence[Operation], release: str) -> Schema:
    spec = get_openapi(title="Scoreline", version=release, description=DESCRIPTION, routes=routes)
    components = spec.setdefault("components", {})
    schemas = components.setdefault("schemas", {})
    for stock in ("HTTPValidationError", "ValidationError"):
        schemas.pop(stock, None)
    for path, methods in spec["paths"].items():
        for described in methods.values():
            described["responses"].pop("422", None)
            described["responses"] |= _errors((401, 404, 422, 503) if path.startswith(("/v1", "/metrics")) else (503,))

    used = [part for each in operations for part in (each.request, each.reply) if isinstance(part, type)]
    schemas |= _schemas([Problem, *dict.fromkeys(used)]) | {"Rows": ROWS, "Parts": PARTS}
    requests = {each.request.__name__: each.task for each in operations if each.request}
    for name, task in requests.items():
        properties = schemas[name]["properties"]
        properties["rows"] = _reference("Rows")
        if task and "metrics" in properties:
            items = {"anyOf": [{"type": "string"}, _reference(_describe_choice(task, schemas))]}
            shapes = [{"type": "array", "items": items, "minItems": 1}, {"type": "string"}]
            properties["metrics"] = {"anyOf": shapes, "description": properties["metrics"]["description"]}

    components["parameters"] = {}
    for each in operations:
        spec["paths"].setdefault(each.path, {})["post"] = _operation(each, components)
    _share_fields(requests, schemas)
    problem = {MEDIA_TYPE: {"schema": _reference("Problem")}}
    components["responses"] = {
        f"Error{status}": {"description": TITLES[status], "content": problem} for status in BODY_ERRORS
    }
    components["securitySchemes"] = {
        "key": {"type": "http", "scheme": "bearer", "description": "Needed only if the server has API keys."}
    }
    return spec | {"security": [{}, {"key": []}]}


def _reference(name: str) -> Schema:
    return {"$ref": SCHEMAS + name}


def _errors(statuses: Sequence[int]) -> Schema:
    return {str(status): {"$ref": f"#/components/responses/Error{status}"} for status in statuses}


def _schemas(models: Sequence[type[BaseModel]]) -> Schema:
    wanted: Any = [(model, "validation") for model in models]
    found = models_json_schema(wanted, ref_template=SCHEMAS + "{model}", schema_generator=Plain)[1]
    return dict(found["$defs"])


def _describe_choice(task: str, schemas: Schema) -> str:
    """One object type for an item of `metrics`, with the options of all the task's metrics."""
    name = f"{pascal_case(task)}Choice"
    models = [options_model(metric) for metric in TASKS[task].metrics]
    found, variants = _schemas(models), dict[str, list[Schema]]()
    for model in models:
        for option, schema in found.pop(model.__name__)["properties"].items():
            bare = {key: value for key, value in schema.items() if key not in ("default", "description")}
            if bare not in variants.setdefault(option, []):
                variants[option].append(bare)
    properties = {
        "name": {"type": "string", "description": "The metric, by its name or an alias."},
        "key": {"type": "string", "description": "The result's key in the reply. By default its name."},
        **{option: kinds[0] if len(kinds) == 1 else {"anyOf": kinds} for option, kinds in variants.items()},
    }
    description = "A metric with options. `GET /v1/metrics/{name}` says which options it takes."
    schemas |= found
    schemas[name] = {"type": "object", "description": description, "required": ["name"], "properties": properties}
    return name


def _operation(operation: Operation, components: Schema) -> Schema:
    request, reply = operation.request, operation.reply
    body = _reference(request.__name__) if request else {"type": "object", "additionalProperties": True}
    fields = components["schemas"][request.__name__]["properties"] if request else {}
    fields = fields | {name: {"type": "string"} for name in TABLE_OPTIONS}
    queries = [_query(name, schema, components["parameters"]) for name, schema in fields.items() if name != "rows"]
    content = {
        "application/json": {"schema": {"anyOf": [body, _reference("Rows")]}, "example": operation.example},
        **{media_type: {"schema": FILE} for media_type in TABLE_MEDIA_TYPES},
        "multipart/form-data": {"schema": _reference("Parts")},
    }
    replies = {"application/json": _reference(reply.__name__)} if isinstance(reply, type) else reply
    # As a second media type, events would make every generated client's reply a union with a string.
    description = "The answer." + (f" {events.DESCRIPTION}" if operation.has_events else "")
    answer = {"description": description, "content": {kind: {"schema": schema} for kind, schema in replies.items()}}
    return {
        "operationId": operation.id,
        "tags": [operation.tag],
        "summary": operation.summary,
        "description": operation.description,
        "parameters": [*operation.parameters, *queries],
        "requestBody": {"required": True, "content": content},
        "responses": {"200": answer, **_errors(BODY_ERRORS)},
    }


def _query(name: str, schema: Schema, shared: Schema) -> Schema:
    """A field as a query parameter: its own type if that is simple, and otherwise text."""
    kinds = [kind for kind in schema.get("anyOf", [schema]) if kind.get("type") != "null"]
    simple = len(kinds) == 1 and kinds[0].get("type") in ("string", "number", "integer", "boolean")
    # A default here would make generated clients send it, and so contradict the body.
    kind = {key: value for key, value in kinds[0].items() if key not in ("default", "description")}
    parameter = {"name": name, "in": "query", "schema": kind if simple else {"type": "string"}}
    parameter |= {"description": TABLE_OPTIONS[name]} if name in TABLE_OPTIONS else {}
    key = next(
        key for number in range(len(shared) + 1) if shared.get(key := f"{name}{number or ''}") in (None, parameter)
    )
    shared[key] = parameter
    return {"$ref": f"#/components/parameters/{key}"}


def _share_fields(requests: dict[str, str | None], schemas: Schema) -> None:
    """A union that many requests repeat, such as a task's `y_true`, becomes one named type."""
    places = [
        (pascal_case(f"{task}_{name}"), json.dumps(schema), schemas[request]["properties"], name)
        for request, task in requests.items()
        for name, schema in schemas[request]["properties"].items()
        if task and "anyOf" in schema
    ]
    uses = Counter((shared, text) for shared, text, _, _ in places)
    for shared, text, properties, name in places:
        if uses[shared, text] > 2 and schemas.setdefault(shared, properties[name]) == properties[name]:
            properties[name] = _reference(shared)
