"""An upload to a validated request: every column field gets a `Column`, from an array or from a table."""

from dataclasses import replace
from typing import Any, TypeVar

import numpy as np
from pydantic import BaseModel

from scoreline.core.columns import Column, Role
from scoreline.core.engine.rows import check_length
from scoreline.core.errors import Invalid, quote
from scoreline.readers.fields import Names, RequestFields, Slot, fields_of, holders, names_in, references, slots
from scoreline.readers.filling import Filling, keeping, reading_of, refuse_unused, selections
from scoreline.readers.headers import Headers
from scoreline.readers.json import Span, from_span
from scoreline.readers.lists import from_list, is_array, is_frame
from scoreline.readers.memory import from_array
from scoreline.readers.parameters import add_parameters, type_labels
from scoreline.readers.payload import Payload, SentFile, open_upload
from scoreline.readers.queries import add_queries, factor_fields, key_by_query, leave_out, queries_of
from scoreline.readers.tables import Opener, Table
from scoreline.readers.tags import read_tags
from scoreline.readers.times import Calendar
from scoreline.readers.upload import Upload
from scoreline.readers.where import Where, rows_kept

__all__ = ["open_table", "read", "read_document", "references", "slots", "validated"]

M = TypeVar("M", bound=BaseModel)
LONGEST_NAMES = 1 << 22


def read(upload: Upload, model: type[M]) -> M:
    return validated(read_document(open_upload(upload, fields_of(model).columns), model), model)


def read_document(payload: Payload, model: type[BaseModel]) -> dict[str, Any]:
    """The fields of a request. With `source`, those of its columns still hold names, and `where` is a `Where`."""
    declared = fields_of(model)
    # Taken from the payload, so that a column which validation replaces is freed.
    document, payload.fields = payload.fields, {}
    if payload.parameters:
        add_parameters(document, payload.parameters, declared)
    if payload.table is None and not payload.has_objects and _are_plain_arrays(document, declared):
        for name, role in declared.roles.items():
            if name in document:
                document[name] = from_list(document[name], role, name)
        return document
    if _parse_conditions(document, declared):
        payload.account.row_fields = declared.columns - {"truth", *declared.further} | {"models"}
    has_source = document.get("source") is not None
    has_table = payload.table is not None or any("data" in holder for holder, *_ in holders(document, declared))
    _name_bare_arrays(document, declared, can_name=has_table or has_source)
    if has_table or has_source:
        _decode_long_lists_of_names(document, declared)
    if has_table or any(document.get(name) is not None for name in ("truth", "on", *declared.further)):
        Filling(document, declared, payload).fill()
    for name, value in document.items():
        if type(value) is SentFile:
            detail = f"The part {quote(name)} is not read. Use data, truth, request, qrels, run or models.<name>.data."
            raise Invalid("unknown_field", detail, name[:100])
    _line_up_groups_with_queries(document, declared)
    _convert_arrays(document, declared, payload)
    for name in declared.accepted.keys() - declared.columns if payload.has_objects else ():
        if isinstance(document.get(name), np.ndarray):
            document[name] = document[name].tolist()
    if not has_source:
        _select_among_arrays(document, declared, payload)
        key_by_query(document, declared)
    return document


def validated(document: dict[str, Any], model: type[M]) -> M:
    declared = fields_of(model)
    type_labels(document, declared)
    if "qrels" in declared.accepted:
        add_queries(document, declared)
    if "tag_separator" in declared.accepted:
        read_tags(document, declared)
    for holder in (document, *(each for name in declared.further if type(each := document.get(name)) is dict)):
        if isinstance(time := holder.get("time"), Column) and time.texts is not None and time.is_flat:
            holder["time"] = _as_times(time, document)
    return model.model_validate(document)


def _as_times(column: Column, document: dict[str, Any]) -> Column:
    """Text does not sort as the times that it spells do."""
    instants = Calendar.of(document.get("time_zone"), document.get("date_order")).instants(column, "time")
    return replace(column, values=instants.view("datetime64[us]"), texts=None)


def open_table(opener: Opener, options: dict[str, Any], wanted: frozenset[str] | None, limit: int) -> Table:
    """Open a table under the options that concern its file, and take those out of `options`."""
    table = opener(reading := reading_of(options, wanted, limit))
    refuse_unused(reading)
    return table


def _are_plain_arrays(document: dict[str, Any], declared: RequestFields) -> bool:
    """Whether it holds nothing else but options. That is the usual small request, to which no other step applies."""
    for name, value in document.items():
        if (
            type(value) is not list
            if name in declared.roles
            else name not in declared.options or type(value) is SentFile
        ):
            return False
    return True


def _parse_conditions(document: dict[str, Any], declared: RequestFields) -> Where | None:
    places = [(document, "where", "where")]
    places += [
        (holder, name, prefix + name)
        for holder, fields, prefix in holders(document, declared)
        for name in fields.selections
    ]
    for holder, name, field in places:
        if (given := holder.pop(name, None)) is not None and (type(given) is not dict or given):
            holder[name] = Where.parse(given, field, Calendar.of(document.get("time_zone"), document.get("date_order")))
    for holder, fields, _ in holders(document, declared):
        for name in (name for name, selects in fields.selections.items() if name in holder and not selects.adds_rows):
            holder[name] = replace(holder[name], is_exact=True)
    for name, selects in declared.selections.items():
        if selects.adds_rows and name in document and "where" in document:
            document[name] = replace(document[name], beside=document["where"])
    buckets = document.get("buckets")
    has_periods = type(buckets) is dict and any(isinstance(cut, str) for cut in buckets.values())
    if not has_periods and any(name in holder for holder, name, _ in places):
        document.pop("time_zone", None)
    return document.get("where")


def _name_bare_arrays(document: dict[str, Any], declared: RequestFields, *, can_name: bool) -> None:
    """With no table whose columns it could name, a list is the column itself."""
    for name, key in (("pair_by", "case"), *((name, name) for name in declared.others)):
        value = document.get(name)
        is_bare = type(value) in (list, Span) or (is_array(value) and not is_frame(value))
        if is_bare and (not can_name or (name in declared.others and not names_in(value))):
            document[name] = {key: value}


def _decode_long_lists_of_names(document: dict[str, Any], declared: RequestFields) -> None:
    for holder, key, _, _ in slots(document, declared):
        if type(span := holder[key]) is Span and span.holds_text and span.stop - span.start <= LONGEST_NAMES:
            holder[key] = span.items()


def _convert_arrays(document: dict[str, Any], declared: RequestFields, payload: Payload) -> None:
    found, cells = list(slots(document, declared)), 0
    for name, table in declared.further.items():
        if type(value := document.get(name)) in (list, Span) or is_array(value):
            document[name] = holder = {(field := table.fields[0]): value}
            if field in declared.keyed:
                key = next(iter(document.get(field) or [field]))
                document[name][field] = holder = {key: value}
                field = key
            found.append(Slot(holder, field, declared.roles.get(table.fields[0], Role.KEYS), name))
    for holder, key, role, field in found:
        value = holder[key]
        if type(value) is Span:
            holder[key] = from_span(value, role, field)
        elif document.get("source") is not None and field not in declared.apart:
            continue
        elif type(value) is list and not payload.has_objects:
            holder[key] = from_list(value, role, field)
        elif type(value) is list or is_array(value):
            holder[key] = from_array(value, role, field)
        elif isinstance(value, str | Names):
            # An item of a list, such as a rule, may name an array that the request groups by.
            name, groups = (
                ",".join(names_in(value) if isinstance(value, Names) else [value]),
                document.get("group_by") or {},
            )
            if holder is groups or not isinstance(groups.get(name), Column):
                raise _no_table(field, name)
            holder[key] = groups[name]
        if isinstance(column := holder[key], Column):
            cells += column.values.size
    # However briefly a value was written, the core works on eight bytes of it.


def _select_among_arrays(document: dict[str, Any], declared: RequestFields, payload: Payload) -> None:
    """With no table, conditions name the request's own arrays."""
    where, selected = document.pop("where", None), selections(document, declared)
    if where is None and not selected:
        return
    arrays = [slot for slot in slots(document, declared) if isinstance(slot.holder[slot.key], Column)]
    queries = queries_of(document, declared)
    factors = () if queries is None else factor_fields()
    arrays = [slot for slot in arrays if slot.field not in declared.apart and slot.key not in factors]
    if not arrays:
        first = where or selected[0][2]
        raise _no_table(first.field, first.names[0])
    if queries is not None:
        check_length(arrays[0].field, arrays[0].holder[arrays[0].key], "qrels", len(queries))
    for holder, key, _, field in arrays:
        check_length(field, holder[key], arrays[0].field, len(arrays[0].holder[arrays[0].key]))
    named = {key: holder[key] for holder, key, _, _ in reversed(arrays)}

    def columns_of(each: Where) -> dict[str, Column]:
        picks = each.picks(Headers(list(named)))
        return {name: named[pick.name] for name, pick in zip(each.names, picks, strict=True)}

    wheres = keeping(where, document, declared) if where else []
    for holder, name, each in selected:
        holder[name] = each.select(columns_of(each))
    if wheres:
        payload.account.kept = kept = rows_kept(wheres, list(map(columns_of, wheres)))
        for holder, key, _, field in slots(document, declared):
            if isinstance(holder[key], Column) and field not in declared.apart and key not in factors:
                holder[key] = holder[key].take(kept)
        if queries is not None:
            leave_out(document, declared, set(queries).difference(queries[row] for row in kept.tolist()))


def _line_up_groups_with_queries(document: dict[str, Any], declared: RequestFields) -> None:
    """Groups may be keyed by query, since many languages do not keep the order of an object's keys."""
    if type(groups := document.get("group_by")) is dict and (queries := queries_of(document, declared)) is not None:
        groups |= {name: list(map(keyed.get, queries)) for name, keyed in groups.items() if type(keyed) is dict}


def _no_table(field: str, name: str) -> Invalid:
    detail = (
        f"{field} names the column {quote(name)}, but the request has no table. "
        'Send the values as an array, or add a table: "rows" in JSON, or a file as the body.'
    )
    return Invalid("no_table", detail, field)
