"""Assembles the OpenAPI document from the verbs, and serves it."""

import json
import threading
from collections.abc import Iterable, Sequence
from functools import cache
from itertools import count
from typing import Any

from fastapi import APIRouter, FastAPI, Request, Response
from fastapi.openapi.utils import get_openapi
from pydantic import BaseModel
from pydantic.json_schema import GenerateJsonSchema, models_json_schema
from starlette.routing import BaseRoute

from scoreline import __version__
from scoreline.core.catalogue import TASKS
from scoreline.readers.envelope import TABLE_MEDIA_TYPES
from scoreline.readers.fields import fields_of
from scoreline.readers.parameters import TABLE_OPTIONS
from scoreline.schemas.replies import Problem
from scoreline.schemas.tasks import options_model, pascal_case
from scoreline.server import events
from scoreline.server.openapi.shaping import SCHEMAS, Schema, reference, shaped_model, share, variants, with_unions
from scoreline.server.problems import MEDIA_TYPE, TITLES
from scoreline.service.verb import Operation, Verb
from scoreline.service.verbs import VERBS

JSON = "application/json"
BYTES = "application/octet-stream"
ERRORS = {"4XX": {"$ref": "#/components/responses/Refused"}, "5XX": {"$ref": "#/components/responses/Failed"}}
FILE = {"type": "string", "format": "binary"}
FILE_DESCRIPTION = (
    f"As the whole body, a table has one of the types {', '.join(f'`{each}`' for each in TABLE_MEDIA_TYPES)}. "
    f"Parquet, Arrow and xlsx are also known as `{BYTES}`."
)
ROWS = {
    "type": "array",
    "items": {"type": "object"},
    "description": "A table as records. Column fields then hold the names of its columns.",
}
TRUTH = "truth"
SIMPLE_TYPES = ("string", "number", "integer", "boolean")
CHOICE = "Choice"
DESCRIPTION = f"""Scores models. Send the columns as JSON arrays, or send a table and name its columns. A table is
`rows` in JSON, the part `data` of a form, or the whole body, and then the other fields go in the query string.
{FILE_DESCRIPTION} A body may be compressed with gzip or zstd. Every error is a problem document (RFC 9457)."""


SPREAD = {"paths": 1, "components": 2}

router = APIRouter()
BUILDING = threading.Lock()
"""The path needs no key, and callers who come during the first build must not each start another."""


class Untitled(GenerateJsonSchema):
    """A field's title would only repeat its name."""

    def field_title_should_be_set(self, schema: Any) -> bool:
        return False


def document(routes: Sequence[BaseRoute], verbs: Iterable[Verb[Any, Any]], release: str) -> Schema:
    spec = get_openapi(title="Scoreline", version=release, description=" ".join(DESCRIPTION.split()), routes=routes)
    components = spec["components"]
    for methods in spec["paths"].values():
        for each in methods.values():
            each["responses"] = {"200": each["responses"]["200"], **ERRORS}

    operations = [(verb, operation) for verb in verbs for operation in verb.operations()]
    replies: list[Any] = [Problem, *(each.reply for _, each in operations if isinstance(each.reply, type))]
    own = {name: schema for name, schema in components["schemas"].items() if not name.endswith("ValidationError")}
    schemas = {name: shaped_model(schema, is_request=False) for name, schema in (own | _schemas(replies)).items()}
    requests = _request_schemas([operation for _, operation in operations])
    schemas |= {name: shaped_model(schema, is_request=True) for name, schema in requests.items()}
    schemas |= {name: with_unions(schemas[name]) for name in requests if name.endswith(CHOICE)}

    components["schemas"] = schemas
    alike: dict[tuple[str, str], list[str]] = {}
    for verb, operation in operations:
        spec["paths"].setdefault(operation.path, {})["post"] = described(verb, operation, components)
        if operation.task and operation.request:
            alike.setdefault((operation.task, verb.name), []).append(operation.request.__name__)
    share(schemas, alike)

    components["responses"] |= {"Refused": _problem(range(400, 499)), "Failed": _problem(range(500, 600))}
    components["securitySchemes"] = {
        "key": {"type": "http", "scheme": "bearer", "description": "Needed only if the server has API keys."}
    }
    return spec | {"security": [{}, {"key": []}]}


def _problem(statuses: range) -> Schema:
    description = " ".join(f"{status}: {title}." for status, title in TITLES.items() if status in statuses)
    return {"description": description, "content": {MEDIA_TYPE: {"schema": reference("Problem")}}}


def _schemas(models: Iterable[type[BaseModel]]) -> Schema:
    wanted: Any = [(model, "validation") for model in dict.fromkeys(models)]
    return dict(models_json_schema(wanted, ref_template=SCHEMAS + "{model}", schema_generator=Untitled)[1]["$defs"])


def _request_schemas(operations: Sequence[Operation]) -> Schema:
    """The models, with what the readers take from a request before its model sees it."""
    schemas = _schemas(each.request for each in operations if each.request)
    for name, task in {each.request.__name__: each.task for each in operations if each.request}.items():
        properties = schemas[name]["properties"]
        properties["rows"] = ROWS
        if task and "metrics" in properties:
            items = {"anyOf": [{"type": "string"}, reference(_describe_choice(task, schemas))]}
            description = properties["metrics"]["description"]
            properties["metrics"] = {"type": "array", "items": items, "minItems": 1, "description": description}
    return schemas


def _describe_choice(task: str, schemas: Schema) -> str:
    """One object type for an item of `metrics`, with the options of all the task's metrics."""
    name = pascal_case(task) + CHOICE
    if name in schemas:
        return name
    models = [options_model(metric) for metric in TASKS[task].metrics]
    found = _schemas(models)
    options = dict[str, list[Schema]]()
    for model in models:
        for option, schema in found.pop(model.__name__)["properties"].items():
            options.setdefault(option, []).extend(variants(schema))
    properties = {
        "name": {"type": "string", "description": "The metric, by its name or an alias."},
        "key": {"type": "string", "description": "The result's key in the reply. By default its name."},
        "formula": {"type": "string", "description": "In place of `name`: arithmetic over `mean()` and `sum()`."},
        "better": {"type": "string", "enum": ["higher", "lower"], "description": "A formula's direction."},
        "bounds": {"type": "array", "items": {"type": "number"}, "description": "Its least and greatest value."},
        **{option: {"anyOf": members} for option, members in options.items()},
    }
    description = "A metric with options, or a formula. `GET /v1/metrics/{name}` says which options it takes."
    schemas |= found
    schemas[name] = {"type": "object", "description": description, "properties": properties}
    return name


def described(verb: Verb[Any, Any], operation: Operation, components: Schema) -> Schema:
    request = operation.request
    fields = components["schemas"][request.__name__]["properties"] if request else {}
    files = _files(operation) if verb.request else []
    # Those of the example come first, as the ones that a caller is likely to need.
    names = sorted(fields.keys() - {"rows", *files}, key=[*operation.example, *fields].index)
    queries = {name: fields[name] for name in names}
    queries |= {name: {"type": "string", "description": text} for name, text in TABLE_OPTIONS.items()}
    if len(verb.formats) > 1:
        description = f"The form of the reply. By default `{next(iter(verb.formats))}`."
        queries["format"] = {"type": "string", "enum": list(verb.formats), "description": description}
    for own in operation.parameters:
        queries.pop(own["name"], None)
    # Generators pass over any other type of body, or write a method for each that none can tell from the others.
    content = {
        JSON: {"schema": reference(request.__name__) if request else {"type": "object"}, "example": operation.example},
        "multipart/form-data": {"schema": _form(files, request, components["schemas"])},
        BYTES: {"schema": FILE},
    }
    return {
        "operationId": operation.id,
        "tags": [operation.tag],
        "summary": operation.summary,
        "description": operation.description,
        "parameters": [*operation.parameters, *(_query(*each, components) for each in queries.items())],
        "requestBody": {"required": True, "content": content},
        "responses": {"200": _reply(verb, operation, components), **ERRORS},
    }


def _files(operation: Operation) -> list[str]:
    """The fields that a form may hold as files."""
    declared = fields_of(operation.request) if operation.request else None
    return [TRUTH, *declared.query_lists, *declared.further] if declared else [TRUTH]


def _form(files: list[str], request: type[BaseModel] | None, schemas: Schema) -> Schema:
    """A generated client sends no body for a form of another class, so `estimate` must not change the form's name."""
    naming = [part for part in files[1:] if part != "reference" or (request and "estimate" not in request.model_fields)]
    name = "".join([*map(pascal_case, naming), "Parts"]) if files else "TableParts"
    parts = {
        "data": FILE | {"description": "A table. Its format follows the part's type or file name."},
        **{part: FILE | {"description": f"The field `{part}`, as a file."} for part in files},
        "request": {"type": "string", "description": "The other fields, as a JSON object.", "example": "{}"},
    }
    schemas.setdefault(name, {"type": "object", "properties": {}})["properties"] |= parts
    return reference(name)


def _query(name: str, field: Schema, components: Schema) -> Schema:
    """A field as a query parameter: its own type if that is simple, and otherwise text."""
    kind, *others = variants(field)
    schema = kind if not others and kind.get("type") in SIMPLE_TYPES else {"type": "string"}
    parameter = {"name": name, "in": "query", "description": field.get("description", ""), "schema": schema}
    return _component(components, "parameters", name, parameter)


def _reply(verb: Verb[Any, Any], operation: Operation, components: Schema) -> Schema:
    """Generators decode a reply as the first type that they know, so that must be what comes by default.

    Events are left out, because they would make every generated client's reply a union with a string.
    """
    reply = operation.reply
    types = [each.media_type.partition(";")[0] for each in verb.formats.values()]
    content = {JSON: reference(reply.__name__)} if isinstance(reply, type) else dict(reply)
    if types[0] != JSON:
        content = {BYTES: FILE, **dict.fromkeys(types, FILE), **content}
    sentences = ["The answer."]
    if others := [each for each in dict.fromkeys(types) if each not in content]:
        sentences.append(f"With `format` it may also be {', '.join(f'`{each}`' for each in others)}.")
    if operation.has_events:
        sentences.append(events.DESCRIPTION)
    response = {"description": " ".join(sentences), "content": {kind: {"schema": content[kind]} for kind in content}}
    return _component(components, "responses", verb.name, response)


def _component(components: Schema, section: str, name: str, part: Schema) -> Schema:
    """A reference to `part`, which is stored once. Different parts of one name are numbered."""
    shared = components.setdefault(section, {})
    key = next(key for number in count() if shared.get(key := f"{name}{number or ''}") in (None, part))
    shared[key] = part
    return {"$ref": f"#/components/{section}/{key}"}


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
