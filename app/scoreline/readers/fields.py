"""Where a request model keeps its columns, and what types its other fields take."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cache
from typing import Annotated, Any, Literal, get_args, get_origin

from pydantic import BaseModel

from scoreline.core.columns import Role

KEYED = ("group_by", "pair_by")
"""Fields that hold several columns, each under a name."""


@dataclass(frozen=True)
class Accepted:
    """The types that a field takes alone, and those that it takes in a list."""

    alone: frozenset[type]
    listed: frozenset[type]


@dataclass(frozen=True)
class RequestFields:
    roles: dict[str, Role]
    keyed: tuple[str, ...]
    model_roles: dict[str, Role]
    """The column fields of each item of `models`."""
    implied: tuple[str, ...]
    """The fields that, when left out, mean the table's column of the same name."""
    accepted: dict[str, Accepted]
    columns: frozenset[str]
    """Every name under which column data may lie."""
    predictions: tuple[str, ...]


@cache
def fields_of(model: type[BaseModel]) -> RequestFields:
    fields = model.model_fields
    roles = _roles(model)
    keyed = tuple(name for name in KEYED if name in fields)
    accepted = {field.alias or name: _accepted(field.annotation) for name, field in fields.items()}
    inner = [kind for kind in accepted["models"].listed if issubclass(kind, BaseModel)] if "models" in fields else []
    model_roles = _roles(inner[0]) if inner else {}
    implied = tuple(name for name in roles if name in getattr(model, "implied", ()))
    columns = frozenset([*roles, *keyed, *model_roles, "rows"])
    return RequestFields(roles, keyed, model_roles, implied, accepted, columns, getattr(model, "predictions", ()))


def _roles(model: type[BaseModel]) -> dict[str, Role]:
    fields = ((name, field) for name, field in model.model_fields.items() if name not in KEYED)
    return {name: item for name, field in fields for item in field.metadata if isinstance(item, Role)}


def _accepted(annotation: Any) -> Accepted:
    leaves = list(_leaves(annotation, False))
    alone = frozenset(kind for kind, is_listed in leaves if not is_listed)
    return Accepted(alone, frozenset(kind for kind, is_listed in leaves if is_listed))


def _leaves(annotation: Any, is_listed: bool) -> Iterator[tuple[type, bool]]:
    origin, arguments = get_origin(annotation), get_args(annotation)
    if origin is Annotated:
        yield from _leaves(arguments[0], is_listed)
    elif origin is Literal:
        yield from ((type(value), is_listed) for value in arguments)
    elif origin is dict:
        yield dict, is_listed
    elif origin is not None:
        for argument in arguments:
            yield from _leaves(argument, is_listed or origin in (list, tuple, set, frozenset, Sequence))
    elif isinstance(annotation, type) and annotation is not type(None):
        yield annotation, is_listed
