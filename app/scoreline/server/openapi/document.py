"""Assembles the OpenAPI document."""

from collections.abc import Iterable, Sequence
from typing import Any

from fastapi.openapi.utils import get_openapi
from pydantic import BaseModel
from pydantic.json_schema import GenerateJsonSchema, models_json_schema
from starlette.routing import BaseRoute

from scoreline.core.catalogue import TASKS
from scoreline.schemas.options import options_model, pascal_case
from scoreline.schemas.problem import Problem
from scoreline.server.openapi.operations import ERRORS, FILE_DESCRIPTION, ROWS, described
from scoreline.server.openapi.shaping import Schema, shaped_model, variants, with_unions
from scoreline.server.openapi.sharing import SCHEMAS, reference, share
from scoreline.server.problems import MEDIA_TYPE, TITLES
from scoreline.service.operation import Operation
from scoreline.service.verb import Verb

CHOICE = "Choice"
DESCRIPTION = f"""Scores models. Send the columns as JSON arrays, or send a table and name its columns. A table is
`rows` in JSON, the part `data` of a form, or the whole body, and then the other fields go in the query string.
{FILE_DESCRIPTION} A body may be compressed with gzip or zstd. Every error is a problem document (RFC 9457)."""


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
    found, options = _schemas(models), dict[str, list[Schema]]()
    for model in models:
        for option, schema in found.pop(model.__name__)["properties"].items():
            options.setdefault(option, []).extend(variants(schema))
    properties = {
        "name": {"type": "string", "description": "The metric, by its name or an alias."},
        "key": {"type": "string", "description": "The result's key in the reply. By default its name."},
        **{option: {"anyOf": members} for option, members in options.items()},
    }
    description = "A metric with options. `GET /v1/metrics/{name}` says which options it takes."
    schemas |= found
    schemas[name] = {"type": "object", "description": description, "required": ["name"], "properties": properties}
    return name
