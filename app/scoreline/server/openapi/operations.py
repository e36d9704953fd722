"""One operation of the OpenAPI document: its parameters, bodies and replies."""

from itertools import count
from typing import Any

from scoreline.core.engine.table_fields import FurtherTable
from scoreline.readers.envelope.media import TABLE_MEDIA_TYPES
from scoreline.readers.fields import ID_LISTS
from scoreline.readers.parameters import TABLE_OPTIONS
from scoreline.schemas.options import pascal_case
from scoreline.server import events
from scoreline.server.openapi.shaping import Schema, variants
from scoreline.server.openapi.sharing import reference
from scoreline.service.operation import Operation
from scoreline.service.verb import Verb

JSON, BYTES = "application/json", "application/octet-stream"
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
        "multipart/form-data": {"schema": _form(files, components["schemas"])},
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
    fields = operation.request.model_fields if operation.request else {}
    return [TRUTH] + [
        name
        for name, field in fields.items()
        if name in ID_LISTS or any(isinstance(note, FurtherTable) for note in field.metadata)
    ]


def _form(files: list[str], schemas: Schema) -> Schema:
    name = "".join([*map(pascal_case, files[1:]), "Parts"]) if files else "TableParts"
    parts = {
        "data": FILE | {"description": "A table. Its format follows the part's type or file name."},
        **{part: FILE | {"description": f"The field `{part}`, as a file."} for part in files},
        "request": {"type": "string", "description": "The other fields, as a JSON object.", "example": "{}"},
    }
    schemas.setdefault(name, {"type": "object", "properties": parts})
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
    reply, types = operation.reply, [each.media_type.partition(";")[0] for each in verb.formats.values()]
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
