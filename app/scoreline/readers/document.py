"""An upload to a validated request: every column field gets a `Column`, from an array or from the table."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any, NamedTuple, TypeVar

from pydantic import BaseModel

from scoreline.core import work
from scoreline.core.columns import Column, Origin, Role
from scoreline.core.errors import Invalid, quote
from scoreline.core.limits import TABLE_COLUMNS
from scoreline.readers.fields import RequestFields, fields_of
from scoreline.readers.json.arrays import from_span
from scoreline.readers.json.body import Span
from scoreline.readers.lists import from_list
from scoreline.readers.memory import from_array, is_array
from scoreline.readers.parameters import TABLE_OPTIONS, Names, add_parameters, type_labels
from scoreline.readers.payload import Payload, open_upload
from scoreline.readers.tables import Headers, Opener, Reading, Table, folded, read_fields
from scoreline.readers.upload import Upload

M = TypeVar("M", bound=BaseModel)
LONGEST_NAMES = 1 << 22


class Slot(NamedTuple):
    """A place in a document, `holder[key]`, where a column belongs."""

    holder: dict[str, Any]
    key: str
    role: Role
    field: str
    """The place as a message names it."""


class Reference(NamedTuple):
    """A slot, and the exact names of the table's columns that fill it."""

    slot: Slot
    names: list[str]


def read(upload: Upload, model: type[M]) -> M:
    return validated(read_document(open_upload(upload, fields_of(model).columns), model), model)


def read_document(payload: Payload, model: type[BaseModel]) -> dict[str, Any]:
    """The fields of a request. With `source`, those of its columns still hold names."""
    declared = fields_of(model)
    # Taken from the payload, so that a column which validation replaces is freed.
    document, payload.fields = payload.fields, {}
    if payload.parameters:
        add_parameters(document, payload.parameters, declared)
    if payload.table is not None or document.get("source") is not None:
        _decode_long_lists_of_names(document, declared)
    if payload.table is not None:
        _fill_from_table(document, declared, payload.table, payload)
    elif type(document.get("pair_by")) in (list, Span) or is_array(document.get("pair_by")):
        # With no table whose columns it could name, a list is the column itself, as it is for model_by.
        document["pair_by"] = {"case": document["pair_by"]}
    _line_up_groups_with_qrels(document)
    cells = 0
    for slot in slots(document, declared):
        value = slot.holder[slot.key]
        if type(value) is Span:
            slot.holder[slot.key] = from_span(value, slot.role, slot.field)
        elif document.get("source") is not None:
            continue
        elif is_array(value) or (type(value) is list and payload.has_objects):
            slot.holder[slot.key] = from_array(value, slot.role, slot.field)
        elif type(value) is list:
            slot.holder[slot.key] = from_list(value, slot.role, slot.field)
        elif isinstance(value, str | Names):
            raise _no_table(slot.field, value if isinstance(value, str) else ",".join(value))
        if isinstance(column := slot.holder[slot.key], Column):
            cells += column.values.size
    # However briefly a value was written, the core works on eight bytes of it.
    work.reserve(8 * cells, f"{cells:,} values")
    return document


def validated(document: dict[str, Any], model: type[M]) -> M:
    type_labels(document, fields_of(model))
    return model.model_validate(document)


def slots(document: dict[str, Any], declared: RequestFields) -> Iterator[Slot]:
    """The column fields that the document gives. `group_by` and `pair_by` become objects on the way."""
    for name, role in declared.roles.items():
        if document.get(name) is not None:
            yield Slot(document, name, role, name)
    for name in declared.keyed:
        if (value := document.get(name)) is not None:
            document[name] = columns = _keyed(value, name)
            yield from (Slot(columns, key, Role.KEYS, f"{name}.{key[:40]}") for key in columns)
    if declared.model_roles and type(models := document.get("models")) is list:
        for index, item in enumerate(models):
            for name, role in declared.model_roles.items():
                if type(item) is dict and item.get(name) is not None:
                    yield Slot(item, name, role, f"models[{index}].{name}")


def implied_slots(document: dict[str, Any], declared: RequestFields) -> list[Slot]:
    """The column fields left out, which mean the table's column of the same name if it has one."""
    in_models = declared.model_roles if document.get("models") is not None else ()
    absent = (name for name in declared.implied if document.get(name) is None and name not in in_models)
    return [Slot(document, name, declared.roles[name], name) for name in absent]


def references(document: dict[str, Any], declared: RequestFields, columns: Sequence[str]) -> list[Reference]:
    """Which of a table's columns the request names or implies, for each of its slots that holds no array."""
    headers, found = Headers(columns), []
    for slot in slots(document, declared):
        value = slot.holder[slot.key]
        names = _names(value)
        if type(value) is Names and ",".join(names) in headers:
            names = [",".join(names)]
        if type(value) in (list, tuple) and _are_labels(names, slot.role, headers):
            continue
        if names:
            found.append(Reference(slot, [headers.find(name, slot.field) for name in names]))
            if len(set(found[-1].names)) < len(names):
                raise Invalid("invalid_value", f"{slot.field} names one column twice.", slot.field)
    for slot in implied_slots(document, declared):
        if slot.key in headers:
            found.append(Reference(slot, [headers.find(slot.key, slot.field)]))
    if not found:
        needed = [name for name in declared.implied if name != "sample_weight"] or ["y_true"]
        detail = f"No column is called {' or '.join(needed)}. {headers.listing(needed[0])}"
        raise Invalid("unknown_column", detail, needed[0])
    _refuse_truth_as_prediction(found, declared)
    return found


def _refuse_truth_as_prediction(found: Sequence[Reference], declared: RequestFields) -> None:
    truth = {name for slot, names in found if slot.key == slot.field == "y_true" for name in names}
    for slot, names in found:
        if slot.key in declared.predictions and truth.issuperset(names):
            detail = f"The column {quote(names[0])} is both y_true and {slot.field}, so it would score perfectly."
            raise Invalid("same_column", f"{detail} Name another column for one of them.", slot.field)


def open_table(opener: Opener, options: dict[str, Any], wanted: frozenset[str] | None, limit: int) -> Table:
    """Open a table under the options that concern its file, and take those out of `options`."""
    given = {name: options.pop(name) for name in TABLE_OPTIONS if name in options}
    reading = Reading(limit, wanted, {name: str(value) for name, value in given.items() if value is not None})
    table = opener(reading)
    for name in reading.options:
        formats = "xlsx" if name == "sheet" else "CSV and xlsx"
        raise Invalid("invalid_option", f"{name} applies only to {formats} files. Leave it out.", name)
    return table


def _decode_long_lists_of_names(document: dict[str, Any], declared: RequestFields) -> None:
    for holder, key, _, _ in slots(document, declared):
        if type(span := holder[key]) is Span and span.holds_text and span.stop - span.start <= LONGEST_NAMES:
            holder[key] = span.items()


def _fill_from_table(document: dict[str, Any], declared: RequestFields, opener: Opener, payload: Payload) -> None:
    if document.get("source") is not None:
        raise Invalid("conflict", "The request holds a table and also names a source. Send one of them.", "source")
    named = [_names(slot.holder[slot.key]) for slot in slots(document, declared)]
    wanted = [name for names in named for name in (*names, ",".join(names)) if name]
    wanted += [slot.key for slot in implied_slots(document, declared)]
    options = {name: document[name] for name in TABLE_OPTIONS if name in document}
    table = open_table(opener, document, folded(wanted), payload.limit)
    payload.table_columns[:] = table.names
    found = references(document, declared, table.names)
    columns = read_fields(table, [(slot.field, slot.role, names) for slot, names in found], payload.limit)

    def numbers(names: Sequence[str]) -> Column:
        # Opened anew: a table keeps only the wanted columns, and need not stay in memory for this rare question.
        whole = open_table(opener, dict(options), folded([*wanted, *names]), payload.limit)
        return read_fields(whole, [("data", Role.NUMBERS, names)], payload.limit)[0]

    for (slot, _), column in zip(found, columns, strict=True):
        origin = Origin(table.names, numbers, is_implied=slot.holder.get(slot.key) is None)
        slot.holder[slot.key] = replace(column, origin=origin)


def _line_up_groups_with_qrels(document: dict[str, Any]) -> None:
    """Groups may be keyed by query, since many languages do not keep the order of an object's keys."""
    qrels, groups = document.get("qrels"), document.get("group_by")
    if type(qrels) is dict and type(groups) is dict:
        groups |= {name: [keyed.get(query) for query in qrels] for name, keyed in groups.items() if type(keyed) is dict}


def _names(value: object) -> list[str]:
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
    if hasattr(value, "columns"):
        return {str(name): value[name] for name in getattr(value, "column_names", value.columns)}
    if is_array(value) and type(value) is not tuple:
        return {str(getattr(value, "name", None) or "group"): value}
    names = _names(value)
    if value != [] and (not names or len(set(names)) < len(names)):
        detail = f'{field} takes named arrays, as in {{"region": ["north", ...]}}, or a list of distinct column names.'
        raise Invalid("invalid_value", detail, field)
    return {name.strip(): name for name in names}


def _no_table(field: str, name: str) -> Invalid:
    detail = (
        f"{field} names the column {quote(name)}, but the request has no table. "
        'Send the values as an array, or add a table: "rows" in JSON, or a file as the body.'
    )
    return Invalid("no_table", detail, field)
