"""A payload to a validated request: every column field gets a `Column`, from an array or from a table."""

from contextlib import nullcontext, suppress
from dataclasses import replace
from itertools import combinations
from typing import Any, TypeVar

import numpy as np
from pydantic import BaseModel

from scoreline.core.columns import Column, Role
from scoreline.core.engine.rows import check_length
from scoreline.core.errors import Invalid, quote, quote_some
from scoreline.readers.derived import name_variables
from scoreline.readers.fields import Document, Names, RequestFields, Slot, fields_of, holders, names_in, slots
from scoreline.readers.filling import Filling, reading_of, refuse_unused, selections
from scoreline.readers.headers import Headers
from scoreline.readers.lists import column_names, from_list, in_role, is_array, is_frame
from scoreline.readers.memory import from_array, from_numpy
from scoreline.readers.parameters import add_parameters, type_labels
from scoreline.readers.payload import Payload, SentFile, open_upload
from scoreline.readers.queries import add_queries, key_by_query, leave_out, queries_of
from scoreline.readers.tables import Opener, Table
from scoreline.readers.tags import read_tags
from scoreline.readers.times import Calendar
from scoreline.readers.upload import Upload
from scoreline.readers.where import Where, tested_by

M = TypeVar("M", bound=BaseModel)


def read(upload: Upload, model: type[M]) -> M:
    return validated(read_document(open_upload(upload, model), model), model)


def read_document(payload: Payload, model: type[BaseModel]) -> Document:
    """The fields of a request. With `source`, those of its columns still hold names, and `where` is a `Where`."""
    declared = fields_of(model)
    # Taken from the payload, so that a column which validation replaces is freed.
    document = payload.fields
    payload.fields = {}
    if payload.parameters:
        add_parameters(document, payload.parameters, declared)
    if "variables" in declared.keyed:
        name_variables(document, declared, payload.account)
    if payload.table is None and _are_plain_arrays(document, declared):
        for name, value in document.items():
            if name in declared.roles:
                convert = from_numpy if type(value) is np.ndarray else from_array if payload.has_objects else from_list
                document[name] = convert(value, declared.roles[name], name)
        return document
    _parse_conditions(document, declared)
    if "where" in document:
        payload.account.may_be_empty = document.get("group_by") is not None and document["where"].bounds_a_time
        payload.account.row_fields = declared.columns - {"truth", *declared.further} | {"models"}
    has_source = document.get("source") is not None
    has_table = payload.table is not None or any("data" in holder for holder, *_ in holders(document, declared))
    _name_bare_arrays(document, declared, can_name=has_table or has_source)
    if payload.has_objects:
        _refuse_other_orders(document, declared, payload.frame)
    if has_table or any(document.get(name) is not None for name in ("truth", "on", *declared.further)):
        Filling(document, declared, payload).fill()
    for name, value in document.items():
        if type(value) is SentFile:
            parts = ", ".join(["data", "truth", "request", *declared.further, *declared.query_lists])
            detail = f"The part {quote(name)} is not read. Use {parts} or models.<name>.data."
            raise Invalid("unknown_field", detail, name[:100])
        if type(value) is np.ndarray and name not in declared.columns:
            document[name] = value.tolist()
    _line_up_groups_with_queries(document, declared)
    _convert_arrays(document, declared, payload)
    if not has_source:
        _select_among_arrays(document, declared, payload)
        key_by_query(document, declared)
    return document


def validated(document: Document, model: type[M]) -> M:
    declared = fields_of(model)
    if not declared.label_options.isdisjoint(document):
        type_labels(document, declared)
    if declared.by_query:
        add_queries(document, declared)
    if "tag_separator" in declared.accepted:
        read_tags(document, declared)
    holder: Any
    for holder in [document, *map(document.get, declared.further)]:
        for name in declared.times if type(holder) is dict else ():
            # Text does not sort as the times that it spells do.
            if isinstance(column := holder.get(name), Column) and column.texts is not None and column.is_flat:
                # A column that only happens to have the field's name need not hold times.
                with suppress(Invalid) if column.origin and column.origin.is_implied else nullcontext():
                    instants = _calendar(document).instants(column, name)
                    holder[name] = replace(column, values=instants.view("datetime64[us]"), texts=None)
    return model.model_validate(document)


def open_table(opener: Opener, options: dict[str, Any], limit: int) -> Table:
    """Open a table under the options that concern its file, and take those out of `options`."""
    table = opener(reading := reading_of(options, limit))
    refuse_unused(reading)
    return table


def _calendar(document: Document) -> Calendar:
    return Calendar.of(document.get("time_zone"), document.get("date_order"))


def _are_plain_arrays(document: Document, declared: RequestFields) -> bool:
    """Whether it holds nothing else but options. That is the usual small request, to which no other step applies."""
    for name, value in document.items():
        if name in declared.roles:
            if type(value) not in (list, np.ndarray):
                return False
        elif name not in declared.options or type(value) in (SentFile, np.ndarray):
            return False
    return True


def _parse_conditions(document: Document, declared: RequestFields) -> None:
    """`where`, and each field that is written as it is, becomes a `Where` or is taken out."""

    def parse(holder: Document, name: str, field: str, **how: Any) -> bool:
        given = holder.pop(name, None)
        if given is not None and (type(given) is not dict or given):
            holder[name] = replace(Where.parse(given, field, _calendar(document)), **how)
        return name in holder

    has_conditions = parse(document, "where", "where")
    for holder, fields, prefix in holders(document, declared):
        for name, selects in fields.selections.items():
            beside = document.get("where") if selects.adds_rows else None
            has_conditions |= parse(holder, name, prefix + name, beside=beside, is_exact=not selects.adds_rows)
    buckets = document.get("buckets")
    if has_conditions and not (type(buckets) is dict and any(isinstance(cut, str) for cut in buckets.values())):
        document.pop("time_zone", None)


def _name_bare_arrays(document: Document, declared: RequestFields, *, can_name: bool) -> None:
    """With no table whose columns it could name, a list is the column itself."""
    for name in document.keys() & {"pair_by", *declared.others}:
        value = document[name]
        is_bare = is_array(value) and type(value) is not Names and not is_frame(value)
        if is_bare and (not can_name or (name in declared.others and not names_in(value))):
            document[name] = {"case" if name == "pair_by" else name: value}


def _refuse_other_orders(document: Document, declared: RequestFields, frame: object) -> None:
    """Arrays pair by position, which is wrong where their own labels show the same rows or outputs in another order."""
    sent = {slot.field: slot.holder[slot.key] for slot in slots(document, declared) if slot.field not in declared.apart}
    outputs = {field: column_names(value) for field, value in sent.items() if hasattr(value, "columns")}
    for (first, names), (second, others) in combinations(outputs.items(), 2):
        if names != others and set(names) == set(others):
            detail = f"{first} and {second} have the same columns in another order: {quote_some(names)} against"
            raise Invalid("unmatched_columns", f"{detail} {quote_some(others)}. Put them in one order.", second)
    for field, table in ("data", frame), ("truth", None if document.get("on") else document.get("truth")):
        sent |= (
            {f"{field}.{name[:40]}": each for name, each in table.items()} if type(table) is dict else {field: table}
        )
    indexes: dict[str, Any] = {}
    for field, value in sent.items():
        if hasattr(value, "iloc") and not any(map(value.index.equals, indexes.values())):
            for earlier, index in indexes.items():
                if len(index) == len(value) and index.isin(value.index).all() and value.index.isin(index).all():
                    detail = (
                        f"The indexes of {earlier} and {field} hold the same labels in another order. To pair rows by "
                        "label, reindex one to the other. To pair by position, use reset_index(drop=True) on both."
                    )
                    raise Invalid("unmatched_rows", detail, field)
            indexes[field] = value.index


def _line_up_groups_with_queries(document: Document, declared: RequestFields) -> None:
    """Groups may be keyed by query, since many languages do not keep the order of an object's keys."""
    if type(groups := document.get("group_by")) is dict and (queries := queries_of(document, declared)) is not None:
        groups |= {name: list(map(keyed.get, queries)) for name, keyed in groups.items() if type(keyed) is dict}


def _convert_arrays(document: Document, declared: RequestFields, payload: Payload) -> None:
    found = list(slots(document, declared))
    for name, table in declared.further.items():
        if is_array(value := document.get(name)):
            # A bare array stands for the first field of a further table.
            key = table.fields[0]
            holder = document[name] = {key: value}
            if key in declared.keyed:
                holder[key] = {next(iter(document.get(key) or [key])): value}
                holder = holder[key]
            found.append(Slot(holder, next(iter(holder)), declared.roles.get(key, Role.KEYS), name))
    groups = document.get("group_by") or {}
    for holder, key, role, field in found:
        value = holder[key]
        if isinstance(value, Column):
            holder[key] = in_role(value, role, field)
        elif document.get("source") is not None and field not in declared.apart:
            continue
        elif isinstance(value, str | Names):
            # An item of a list, such as a rule, may name an array that the request groups by.
            name = value if isinstance(value, str) else ",".join(value)
            if holder is groups or not isinstance(groups.get(name), Column):
                raise _no_table(field, name)
            holder[key] = groups[name]
        elif is_array(value):
            holder[key] = (from_array if payload.has_objects else from_list)(value, role, field)


def _select_among_arrays(document: Document, declared: RequestFields, payload: Payload) -> None:
    """With no table, conditions name the request's own arrays."""
    where = document.pop("where", None)
    selected = selections(document, declared)
    if where is None and not selected:
        return
    queries = queries_of(document, declared)
    by_query = declared.by_query if queries is not None else None
    arrays = [
        slot
        for slot in slots(document, declared)
        if isinstance(slot.holder[slot.key], Column)
        and slot.field not in declared.apart
        and not (by_query and slot.key in by_query.numbered)
    ]
    wheres = [*filter(None, [where]), *(each for *_, each in selected)]
    if not arrays:
        raise _no_table(wheres[0].field, wheres[0].names[0])
    named = {key: holder[key] for holder, key, _, _ in reversed(arrays)}
    expected = (by_query.truth, len(queries or ())) if by_query else (arrays[0].field, len(named[arrays[0].key]))
    for holder, key, _, field in arrays:
        check_length(field, holder[key], *expected)
    tested = {name: named[pick.name] for name, pick in tested_by(wheres, Headers(list(named))).items()}
    for holder, name, each in selected:
        holder[name] = each.select(tested)
        arrays.append(Slot(holder, name, Role.KEYS, each.field))
    if where:
        payload.account.kept = kept = where.rows_kept(tested, [each for each in wheres if each.beside])
        for holder, key, _, _ in arrays:
            holder[key] = holder[key].take(kept)
        if queries is not None:
            leave_out(document, declared, set(queries).difference(queries[row] for row in kept.tolist()))


def _no_table(field: str, name: str) -> Invalid:
    detail = (
        f"{field} names the column {quote(name)}, but the request has no table. "
        'Send the values as an array, or add a table: "rows" in JSON, or a file as the body.'
    )
    return Invalid("no_table", detail, field)
