"""Writes the stub that gives editors and type checkers the keywords of each function."""

from collections.abc import Iterator
from types import NoneType, UnionType
from typing import Annotated, Any, Literal, Union, get_args, get_origin

from pydantic.fields import FieldInfo

from scoreline.functions import FUNCTIONS, keywords
from scoreline.service.verb import Verb
from scoreline.service.verbs import VERBS
from scoreline.writers.formats import File

HEAD = """# `make generated` writes this from the requests' schemas.
# ruff: noqa
# fmt: off
from typing import Any, TypedDict, Unpack, overload
from scoreline.core.own_metrics import PythonMetric
from scoreline.scorers import scorer
"""


def stub() -> str:
    types = {name: _types(verb) for name, verb in VERBS.items()}
    first, *others = (types[name] for name, verb in VERBS.items() if verb.request)
    shared = {key: kind for key, kind in first.items() if all(each.get(key) == kind for each in others)}
    replies = sorted({File, *map(_reply, VERBS.values())}, key=repr)
    lines = [HEAD, *(f"from {each.__module__} import {each.__name__}" for each in replies)]
    lines += [
        "",
        f"__all__ = {list(FUNCTIONS)}",
        "",
        "Metric = PythonMetric",
        "",
        *_fields("_Shared(TypedDict", shared),
    ]
    for name, verb in VERBS.items():
        own = {key: kind for key, kind in types[name].items() if not verb.request or key not in shared}
        lines += _fields(f"_{name.title()}({'_Shared' if verb.request else 'TypedDict'}", own)
        head = f"def {name}({'name: str, /, ' if verb.parameter else ''}data: Any = None, *, format:"
        tail = f"**fields: Unpack[_{name.title()}])"
        lines += ["@overload", f"{head} None = None, {tail} -> {_reply(verb).__name__}: ..."]
        lines += ["@overload", f"{head} str, {tail} -> File: ...", ""]
    return "\n".join(lines)


def _fields(head: str, types: dict[str, str]) -> list[str]:
    return [f"class {head}, total=False):", *([f"    {key}: {kind}" for key, kind in types.items()] or ["    ..."]), ""]


def _reply(verb: Verb[Any, Any]) -> type:
    reply = next(iter(verb.operations())).reply
    return reply if verb.typed and isinstance(reply, type) else File


def _types(verb: Verb[Any, Any]) -> dict[str, str]:
    """In Python, `source` may also be a path."""
    return {key: "Any" if key == "source" else _type(fields) for key, fields in keywords(verb).items()}


def _type(fields: list[FieldInfo]) -> str:
    """Only switches, numbers and words are typed. Anything else may be an array, a name, a path or a dictionary."""
    kinds = {kind for field in fields for kind in _members(field.annotation)}
    if not kinds or not kinds <= {bool, int, float, str, NoneType}:
        return "Any"
    return " | ".join(sorted("None" if kind is NoneType else kind.__name__ for kind in kinds))


def _members(annotation: Any) -> Iterator[Any]:
    origin = get_origin(annotation)
    arguments = get_args(annotation)
    if origin is Literal:
        yield from map(type, arguments)
    elif origin in (Union, UnionType, Annotated):
        yield from (kind for each in arguments[: 1 if origin is Annotated else None] for kind in _members(each))
    else:
        yield origin or annotation
