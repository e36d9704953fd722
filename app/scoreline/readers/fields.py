"""What a request model declares of its fields, and the places in a document where columns belong."""

from collections.abc import Callable, Iterator, Sequence
from functools import cache
from types import NoneType
from typing import Any, Literal, NamedTuple, TypeAlias, TypeVar, get_args, get_origin

from pydantic import BaseModel

from scoreline.core.columns import Column, Role
from scoreline.core.engine.fields import (
    AsTimes,
    ByQuery,
    EveryOther,
    Fields,
    FurtherTable,
    LabelList,
    OneLabel,
    Selects,
)
from scoreline.core.errors import Invalid, quote
from scoreline.core.limits import TABLE_COLUMNS
from scoreline.readers.headers import Headers, Pick
from scoreline.readers.lists import column_names, is_array, is_frame

T = TypeVar("T")
Document: TypeAlias = dict[str, Any]
"""The fields of a request on their way to validation."""

READING = ("source", "where", "truth", "on", "derive")
KEYED = ("group_by", "pair_by", "average_by", "reference_by", "variables")
"""Fields that hold several columns, each under a name."""


class RequestFields:
    def __init__(self, model: type[BaseModel]) -> None:
        fields = model.model_fields
        self.accepted = {field.alias or name: set(_types_in(field.annotation)) for name, field in fields.items()}
        self.others = _marked(model, EveryOther)
        self.further = _marked(model, FurtherTable)
        self.selections = _marked(model, Selects)
        self.times = _marked(model, AsTimes)
        self.keyed = (*filter(fields.__contains__, KEYED), *self.others)
        self.roles = {name: role for name, role in _marked(model, Role).items() if name not in self.keyed}
        self.nested = {
            name: fields_of(kind)
            for name, types in self.accepted.items()
            for kind, is_listed in types
            if is_listed and issubclass(kind, BaseModel)
        }
        """The fields of each item of a list such as `models`."""
        self.model_roles = self.nested["models"].roles if "models" in self.nested else {}
        self.implied = tuple(name for name in self.roles if name in getattr(model, "implied", ()))
        """The fields that, when left out, mean the table's column of the same name."""
        self.implied_with: dict[str, str] = getattr(model, "implied_with", {})
        self.predictions: tuple[str, ...] = getattr(model, "predictions", ())
        self.operands: tuple[str, ...] = getattr(model, "operands", ())
        first = next((name for name in self.roles if not hasattr(Fields, name)), None)
        self.target = None if first in self.predictions else first
        """The field that predictions are held against."""
        self.label_options = {
            name
            for name, field in fields.items()
            if any(kind in (OneLabel, LabelList) for kind in get_args(field.annotation))
        }
        """The options that hold labels."""
        self.by_query = next(iter(_marked(model, ByQuery).values()), None)
        self.query_lists = self.by_query.lists if self.by_query else ()
        """The fields that are keyed by query, and may instead name a column with a list of ids in each row."""
        data = frozenset([*self.roles, *self.keyed, *self.further])
        self.columns = data.union(["rows", "truth"], *(inner.roles for inner in self.nested.values()))
        """Every name under which column data may lie."""
        self.options = set(self.accepted).difference(data, self.selections, self.nested, self.query_lists, READING)
        """The fields that hold no data and choose no rows."""
        self.apart = set(self.further).union(*(table.own for table in self.further.values()))
        """The fields whose rows are not the request's own, and so may come in the body beside a `source`."""


@cache
def fields_of(model: type[BaseModel]) -> RequestFields:
    return RequestFields(model)


def _types_in(annotation: Any, is_listed: bool = False) -> Iterator[tuple[type, bool]]:
    """Each type that a field takes, and whether it does so in a list."""
    origin = get_origin(annotation)
    if origin is Literal:
        yield from ((type(value), is_listed) for value in get_args(annotation))
    elif origin is dict or (isinstance(annotation, type) and annotation is not NoneType):
        yield origin or annotation, is_listed
    else:
        for argument in get_args(annotation):
            yield from _types_in(argument, is_listed or origin in (list, tuple, set, frozenset, Sequence))


def _marked(model: type[BaseModel], mark: type[T]) -> dict[str, T]:
    return {
        name: item for name, field in model.model_fields.items() for item in field.metadata if isinstance(item, mark)
    }


class Slot(NamedTuple):
    """A place in a document, `holder[key]`, where a column belongs."""

    holder: Document
    key: str
    role: Role
    field: str
    """The place as a message names it."""


class NamedColumns(NamedTuple):
    """A slot, and the exact names of the table's columns that fill it."""

    slot: Slot
    names: list[str]


def holders(document: Document, declared: RequestFields) -> Iterator[tuple[Document, RequestFields, str]]:
    """The document and the items of its lists, such as `models`, each with its fields and how its names start."""
    yield document, declared, ""
    for name, inner in declared.nested.items():
        if type(items := document.get(name)) is list:
            yield from ((item, inner, f"{name}[{index}].") for index, item in enumerate(items) if type(item) is dict)


def slots(document: Document, declared: RequestFields) -> Iterator[Slot]:
    """The column fields that the document gives. Those that hold several columns become objects on the way."""
    for holder, fields, prefix in holders(document, declared):
        for name, role in fields.roles.items():
            if holder.get(name) is not None:
                yield Slot(holder, name, role, prefix + name)
        for name in fields.keyed:
            if (value := holder.get(name)) is not None:
                holder[name] = columns = _keyed(value, name)
                for key, column in columns.items():
                    role = Role.NUMBERS if type(column) is NumbersName else Role.KEYS
                    yield Slot(columns, key, role, f"{prefix}{name}.{key[:40]}")
        for name in fields.selections:
            if isinstance(holder.get(name), Column):
                yield Slot(holder, name, Role.KEYS, prefix + name)
        for name in declared.query_lists:
            if name in fields.accepted and isinstance(holder.get(name), str | Column):
                yield Slot(holder, name, Role.KEYS, prefix + name)


def implied_slots(document: Document, declared: RequestFields) -> list[Slot]:
    """The column fields left out, which mean the table's column of the same name if it has one."""
    taken = set(declared.model_roles) if document.get("models") is not None else set()
    if declared.by_query and isinstance(document.get(declared.by_query.truth), str):
        taken.update(declared.by_query.replaces)
    taken |= {
        name for field, table in declared.further.items() if document.get(field) is not None for name in table.own
    }
    taken |= {name for name, anchor in declared.implied_with.items() if document.get(anchor) is not None}
    absent = (name for name in declared.implied if document.get(name) is None and name not in taken)
    return [Slot(document, name, declared.roles[name], name) for name in absent]


def references(
    document: Document,
    declared: RequestFields,
    columns: Sequence[str],
    side_of: Callable[[Pick], int] | None = None,
) -> list[NamedColumns]:
    """Which of a table's columns the request names or implies, for each of its slots that holds no array.

    In joined tables, `side_of` tells from which one a slot takes a column of some name.
    """
    headers = Headers(columns)
    found = []
    for slot in slots(document, declared):
        value = slot.holder[slot.key]
        names = names_in(value)
        if type(value) is Names and ",".join(names) in headers:
            names = [",".join(names)]
        if type(value) in (list, tuple) and _are_labels(names, slot.role, headers):
            continue
        if names:
            found.append(NamedColumns(slot, [headers.find(name, slot.field) for name in names]))
            if len(set(found[-1].names)) < len(names):
                raise Invalid("invalid_value", f"{slot.field} names one column twice.", slot.field)
    for slot in implied_slots(document, declared):
        if slot.key in headers:
            found.append(NamedColumns(slot, [headers.find(slot.key, slot.field)]))
    if not found and all(document.get(name) is not None for name in declared.others):
        needed = [name for name in declared.implied if not hasattr(Fields, name)] or [declared.target or "data"]
        detail = f"No column is called {' or '.join(needed)}. {headers.listing(needed[0])}"
        raise Invalid("unknown_column", detail, needed[0])
    read = {}
    for (_, _, role, field), names in found:
        read[field] = {(name, side_of and side_of(Pick(name, role, field))) for name in names}
    for slot, names in found:
        if slot.key in declared.predictions and declared.target in read and read[slot.field] <= read[declared.target]:
            detail = (
                f"The column {quote(names[0])} is both {declared.target} and {slot.field}, so it would score perfectly."
            )
            raise Invalid("same_column", f"{detail} Name another column for one of them.", slot.field)
    return found


def names_in(value: object) -> list[str]:
    """The value as column names; empty when it cannot be that."""
    if isinstance(value, str):
        return [value]
    if isinstance(value, list | tuple) and len(value) <= TABLE_COLUMNS.most and set(map(type, value)) == {str}:
        return list(value)
    return []


def _are_labels(texts: list[str], role: Role, headers: Headers) -> bool:
    """Beside a table, a list of strings may still be the column itself."""
    is_repeating = len(set(texts)) < len(texts)
    return role is not Role.NUMBERS and (
        is_repeating or (len(texts) > 1 and not any(text in headers for text in texts))
    )


def _keyed(value: Any, field: str) -> dict[str, Any]:
    if type(value) is dict:
        return value
    if is_frame(value):
        return {str(name): value[name] for name in column_names(value)}
    if is_array(value) and not isinstance(value, list | tuple | Column):
        return {str(getattr(value, "name", None) or "group"): value}
    if type(value) is Names and value == [""] and field != "group_by":
        # A query string's way to write no columns. A gate whose groups came from an unset variable must not pass.
        return {}
    names = names_in(value)
    if value != [] and (not names or len(set(names)) < len(names)):
        detail = f'{field} takes named arrays, as in {{"region": ["north", ...]}}, or a list of distinct column names.'
        raise Invalid("invalid_value", detail, field)
    return {name.strip(): name for name in names}


class NumbersName(str):
    """The name of a column that is to be read as numbers, in a field that otherwise holds keys."""


class Names(list[str]):
    """Column names that were separated by commas, unless together they are one name with a comma in it."""
