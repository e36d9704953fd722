"""Rewrites schemas into the forms that client generators handle. What a schema describes stays the same."""

import json
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any, TypeAlias

from scoreline.schemas.tasks import pascal_case

Schema: TypeAlias = dict[str, Any]

NOTES = ("description", "default", "examples")
BOUNDS = ("minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum")
FORMATS = {"integer": "int64", "number": "double"}
"""Without them, Go and Java clients hold numbers in 32 bits."""

JSON_TYPES = {bool: "boolean", int: "integer", float: "number", str: "string", type(None): "null"}
WORDS = {"integer": "a whole number", "array": "an array", "object": "an object", "boolean": "true or false"}


def shaped_model(model: Schema, *, is_request: bool) -> Schema:
    model = {key: value for key, value in model.items() if key != "title"}
    if "properties" not in model:
        return _shaped(model, is_request)
    return model | {"properties": {name: _field(field, is_request) for name, field in model["properties"].items()}}


def with_unions(model: Schema) -> Schema:
    """Undoes the untyped fields of a model in which null is not allowed: some clients send it for each of them."""
    fields = model["properties"]
    untyped = {name: {"anyOf": list(variants(field))} for name, field in fields.items() if "then" in field}
    return model | {"properties": fields | untyped}


def variants(schema: Schema) -> Iterator[Schema]:
    """The members of a union, however it is written or nested. Any other schema is its own one member."""
    bare = {key: value for key, value in schema.items() if key not in NOTES}
    if members := bare.get("anyOf") or bare.get("oneOf"):
        yield from (variant for member in members for variant in variants(member))
    elif "then" in bare:
        yield from variants(bare["then"])
    elif "enum" in bare or "const" in bare:
        by_type: dict[str, list[Any]] = {}
        for value in bare["enum"] if "enum" in bare else [bare["const"]]:
            by_type.setdefault(JSON_TYPES[type(value)], []).append(value)
        yield from ({"type": kind} | ({} if kind == "null" else {"enum": values}) for kind, values in by_type.items())
    elif isinstance(bare.get("type"), list):
        yield from (bare | {"type": kind} for kind in bare["type"])
    else:
        yield bare


def _field(field: Schema, is_request: bool) -> Schema:
    """Generated clients send defaults and nulls as if their users had, which would overrule the query string, a
    metric's name, or a default that depends on the data. So a request states its defaults in words, and has no nulls.
    """
    members = [each for each in variants(field) if not (is_request and each.get("type") == "null")]
    shaped = _shaped({"anyOf": members}, is_request)
    sentences = [" ".join(field.get("description", "").split())]
    if "then" in shaped:
        sentences.append(f"It is {_in_words(members, field)}.")
    if is_request and field.get("default") not in (None, [], {}):
        sentences.append(f"By default `{json.dumps(field['default'])}`.")
    description = " ".join(filter(None, sentences))
    return shaped | ({"description": description} if description else {})


def _shaped(schema: Schema, is_request: bool) -> Schema:
    members = _distinct(variants(schema))
    kinds = [each for each in members if each.get("type") != "null"]
    notes = {key: schema[key] for key in ("description",) if key in schema}
    is_free_form = is_request and any(_is_free_form(each) for each in kinds)
    if (len(kinds) > 1 or is_free_form) and not any(map(_names_a_model, kinds)):
        # Generators wrap such a value in a class of their own, or fail on it. They read no condition, so this
        # gives their users the language's plain lists and maps, while a validator still checks the value.
        return {"if": {}, "then": _compact({"anyOf": members})} | notes
    shaped = [_single(each, is_request) for each in members]
    if len(shaped) == 1:
        return shaped[0] | notes
    if len(kinds) == 1 and "type" in kinds[0] and "enum" not in kinds[0]:
        return shaped[members.index(kinds[0])] | {"type": [kinds[0]["type"], "null"]} | notes
    return {"anyOf": shaped} | notes


def _distinct(members: Iterable[Schema]) -> list[Schema]:
    """Those of one simple type become one that allows what any of them does."""
    merged: dict[str, Schema] = {}
    for each in members:
        key = each["type"] if each.get("type") in JSON_TYPES.values() else json.dumps(each)
        known = merged.get(key, each)
        merged[key] = {name: value for name, value in known.items() if each.get(name) == value}
        if "enum" in known and "enum" in each:
            merged[key]["enum"] = list(dict.fromkeys(known["enum"] + each["enum"]))
    return list(merged.values())


def _single(schema: Schema, is_request: bool) -> Schema:
    schema = {key: value for key, value in schema.items() if key not in BOUNDS or abs(value) < 2**63}
    if schema.get("type") in FORMATS and "enum" not in schema:
        schema.setdefault("format", FORMATS[schema["type"]])
    if positions := schema.pop("prefixItems", None):
        schema["items"] = {"anyOf": positions}
    for key in ("items", "additionalProperties"):
        if isinstance(schema.get(key), dict):
            schema[key] = _shaped(schema[key], is_request)
    return shaped_model(schema, is_request=is_request) if "properties" in schema else schema


def _compact(schema: Any) -> Any:
    """A union of bare types as a list of them."""
    if not isinstance(schema, dict):
        return [_compact(each) for each in schema] if isinstance(schema, list) else schema
    if "anyOf" in schema:
        members = list(variants(schema))
        if len(members) == 1:
            return _compact(members[0])
        if all(each.keys() == {"type"} for each in members):
            return {"type": list(dict.fromkeys(each["type"] for each in members))}
        schema = {"anyOf": members}
    return {key: _compact(value) for key, value in schema.items()}


def _is_free_form(schema: Schema) -> bool:
    """Whether it is an object with no fixed fields, or a list of such."""
    if schema.get("type") == "array":
        return any(map(_is_free_form, variants(schema.get("items", {}))))
    return schema.get("type") == "object" and "properties" not in schema


def _names_a_model(schema: Schema) -> bool:
    inner = [each for key in ("items", "additionalProperties") if isinstance(each := schema.get(key), dict)]
    return "$ref" in schema or any(_names_a_model(variant) for each in inner for variant in variants(each))


def _in_words(members: list[Schema], field: Schema) -> str:
    notes = {each.get("type"): each["description"] for each in field.get("anyOf", ()) if "description" in each}
    names = WORDS | {kind: note[0].lower() + note[1:].removesuffix(".") for kind, note in notes.items()}
    words = (
        [f"`{json.dumps(value)}`" for value in each["enum"]]
        if "enum" in each
        else [names.get(kind := each.get("type", "value"), f"a {kind}")]
        for each in members
    )
    *others, last = dict.fromkeys(word for each in words for word in each)
    return f"{', '.join(others)} or {last}" if others else last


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
