"""Where a request model keeps its columns, and what types its other fields take."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cache
from typing import Annotated, Any, Literal, TypeVar, get_args, get_origin

from pydantic import BaseModel

from scoreline.core.columns import Role
from scoreline.core.engine.fields import EveryOther, FurtherTable, Selects

T = TypeVar("T")
READING = ("source", "where", "truth", "on")
ID_LISTS = ("qrels", "run", "exclude")
"""Fields that are keyed by query, and may instead name a column with a list of ids in each row."""

KEYED = ("group_by", "pair_by", "reference_by")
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
    others: dict[str, EveryOther]
    selections: dict[str, Selects]
    further: dict[str, FurtherTable]
    nested: dict[str, "RequestFields"]
    """The fields of each item of a list such as `models`."""
    implied: tuple[str, ...]
    """The fields that, when left out, mean the table's column of the same name."""
    accepted: dict[str, Accepted]
    predictions: tuple[str, ...]
    options: frozenset[str]
    """The fields that hold no data and choose no rows."""
    columns: frozenset[str]
    """Every name under which column data may lie."""

    @property
    def apart(self) -> set[str]:
        """The fields whose rows are not the request's own, and so may come in the body beside a `source`."""
        return {*self.further, *(name for table in self.further.values() for name in table.own)}

    @property
    def model_roles(self) -> dict[str, Role]:
        return self.nested["models"].roles if "models" in self.nested else {}


@cache
def fields_of(model: type[BaseModel]) -> RequestFields:
    fields, others, further = model.model_fields, _marked(model, EveryOther), _marked(model, FurtherTable)
    keyed = (*(name for name in KEYED if name in fields), *others)
    roles = {name: role for name, role in _marked(model, Role).items() if name not in keyed}
    accepted = {field.alias or name: _accepted(field.annotation) for name, field in fields.items()}
    items = {name: kind for name, types in accepted.items() for kind in types.listed if issubclass(kind, BaseModel)}
    nested = {name: fields_of(kind) for name, kind in items.items()}
    selections = _marked(model, Selects)
    inner = [name for declared in nested.values() for name in declared.roles]
    return RequestFields(
        roles=roles,
        keyed=keyed,
        others=others,
        selections=selections,
        further=further,
        nested=nested,
        implied=tuple(name for name in roles if name in getattr(model, "implied", ())),
        accepted=accepted,
        predictions=getattr(model, "predictions", ()),
        options=frozenset(accepted) - {*roles, *keyed, *selections, *further, *nested, *ID_LISTS, *READING},
        columns=frozenset([*roles, *keyed, *inner, *further, "rows", "truth"]),
    )


def _marked(model: type[BaseModel], mark: type[T]) -> dict[str, T]:
    return {
        name: item for name, field in model.model_fields.items() for item in field.metadata if isinstance(item, mark)
    }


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
