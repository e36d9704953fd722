"""What a request model declares of its fields, and the places in a document where columns belong."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache
from typing import Annotated, Any, Literal, NamedTuple, TypeAlias, TypeVar, get_args, get_origin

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
from scoreline.readers.headers import Headers
from scoreline.readers.lists import column_names, is_array, is_frame

T = TypeVar("T")
Document: TypeAlias = dict[str, Any]
"""The fields of a request on their way to validation."""

READING = ("source", "where", "truth", "on", "derive")
KEYED = ("group_by", "pair_by", "average_by", "reference_by", "variables")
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
    implied_with: dict[str, str]
    accepted: dict[str, Accepted]
    predictions: tuple[str, ...]
    operands: tuple[str, ...]
    options: frozenset[str]
    """The fields that hold no data and choose no rows."""
    columns: frozenset[str]
    """Every name under which column data may lie."""
    target: str | None
    """The field that predictions are held against."""
    times: tuple[str, ...]
    label_options: frozenset[str]
    """The options that hold labels."""
    by_query: ByQuery | None
    query_lists: tuple[str, ...]
    """The fields that are keyed by query, and may instead name a column with a list of ids in each row."""

    @property
    def apart(self) -> set[str]:
        """The fields whose rows are not the request's own, and so may come in the body beside a `source`."""
        return {*self.further, *(name for table in self.further.values() for name in table.own)}

    @property
    def model_roles(self) -> dict[str, Role]:
        return self.nested["models"].roles if "models" in self.nested else {}


@cache
def fields_of(model: type[BaseModel]) -> RequestFields:
    fields = model.model_fields
    others = _marked(model, EveryOther)
    further = _marked(model, FurtherTable)
    keyed = (*(name for name in KEYED if name in fields), *others)
    roles = {name: role for name, role in _marked(model, Role).items() if name not in keyed}
    accepted = {field.alias or name: _accepted(field.annotation) for name, field in fields.items()}
    items = {name: kind for name, types in accepted.items() for kind in types.listed if issubclass(kind, BaseModel)}
    nested = {name: fields_of(kind) for name, kind in items.items()}
    selections = _marked(model, Selects)
    inner = [name for declared in nested.values() for name in declared.roles]
    predictions = getattr(model, "predictions", ())
    first = next((name for name in roles if not hasattr(Fields, name)), None)
    by_query = next(iter(_marked(model, ByQuery).values()), None)
    query_lists = by_query.lists if by_query else ()
    return RequestFields(
        roles=roles,
        keyed=keyed,
        others=others,
        selections=selections,
        further=further,
        nested=nested,
        implied=tuple(name for name in roles if name in getattr(model, "implied", ())),
        implied_with=getattr(model, "implied_with", {}),
        accepted=accepted,
        predictions=predictions,
        operands=getattr(model, "operands", ()),
        options=frozenset(accepted) - {*roles, *keyed, *selections, *further, *nested, *query_lists, *READING},
        columns=frozenset([*roles, *keyed, *inner, *further, "rows", "truth"]),
        target=None if first in predictions else first,
        times=tuple(_marked(model, AsTimes)),
        label_options=frozenset(
            name
            for name, field in fields.items()
            if any(kind in (OneLabel, LabelList) for kind in get_args(field.annotation))
        ),
        by_query=by_query,
        query_lists=query_lists,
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
    origin = get_origin(annotation)
    arguments = get_args(annotation)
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
    side_of: Callable[[Slot, str], int] = lambda *_: 0,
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
    truth = {(name, side_of(slot, name)) for slot, names in found if slot.field == declared.target for name in names}
    for slot, names in found:
        if slot.key in declared.predictions and all((name, side_of(slot, name)) in truth for name in names):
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
    if is_array(value) and type(value) is not tuple:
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
