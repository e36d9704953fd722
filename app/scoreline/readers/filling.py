"""Fills a request's column fields from its tables: each is opened, then joined, filtered, and read once."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from scoreline.core.columns import Column, OpenTable, Origin, Role, end_to_end, fold
from scoreline.core.errors import Invalid, Notice, quote, quote_some
from scoreline.core.expressions import names_of
from scoreline.core.limits import MODELS
from scoreline.readers.derived import derivations, with_derived, with_paths
from scoreline.readers.fields import (
    Document,
    NamedColumns,
    Names,
    RequestFields,
    Slot,
    holders,
    implied_slots,
    names_in,
    references,
    slots,
)
from scoreline.readers.headers import Headers, Pick, folded
from scoreline.readers.join import Filtered, Joined
from scoreline.readers.memory import native
from scoreline.readers.parameters import TABLE_OPTIONS
from scoreline.readers.payload import Payload, opener_of
from scoreline.readers.tables import Opener, Reading, Table, read_fields
from scoreline.readers.where import Where, tested_by

FORMATS_WITH = {"sheet": "xlsx files", "second_sheet": "a second xlsx file", "records_at": "a JSON object"}


def reading_of(options: dict[str, Any], limit: int) -> Reading:
    """Takes the options that concern a file out of `options`."""
    given = {name: str(value) for name in TABLE_OPTIONS if (value := options.pop(name, None)) is not None}
    return Reading(limit, options=given)


def refuse_unused(reading: Reading) -> None:
    for name in reading.options.keys() - reading.used:
        formats = FORMATS_WITH.get(name, "CSV and xlsx files")
        raise Invalid("invalid_option", f"{name} applies only to {formats}. Leave it out.", name)


def selections(document: Document, declared: RequestFields) -> list[tuple[Document, str, Where]]:
    places = ((holder, name) for holder, fields, _ in holders(document, declared) for name in fields.selections)
    return [(holder, name, holder[name]) for holder, name in places if isinstance(holder.get(name), Where)]


class Filling:
    def __init__(self, document: Document, declared: RequestFields, payload: Payload) -> None:
        self._document = document
        self._declared = declared
        self._payload = payload
        self._on = _join_keys(document.pop("on", None))
        self._derived = derivations(document.get("derive"))
        # The fields that name columns of a further table, and none of the request's.
        self._own = {
            name: document.pop(name)
            for field, table in declared.further.items()
            for name in table.own
            if document.get(field) is not None and names_in(document.get(name))
        }
        named = self._named()
        wanted = named | folded(slot.key for slot in implied_slots({**document, "models": None}, declared))
        wants_all = any(document.get(name) is None for name in declared.others)
        self._reading = replace(reading_of(document, payload.limit), wanted=wanted, wants_all=wants_all, named=named)
        openers = {name: opener_of(document.get(name), payload) for name in declared.further}
        self._further = {name: self._open(opener, name) for name, opener in openers.items() if opener is not None}

    def fill(self) -> None:
        document = self._document
        data = self._payload.table
        models = document.get("models") if "models" in self._declared.nested else None
        models = models if type(models) is list else []
        files = sum(type(model) is dict and model.get("data") is not None for model in models)
        truth = None if (sent := document.pop("truth", None)) is None else self._table(sent, "truth")
        if truth is None and self._on and not (files and data):
            raise Invalid("conflict", "on names the columns that join truth to data, and there is no truth.", "on")
        if files:
            if files < len(models) or (truth and data):
                detail = "With a file for one model, send one for each, and at most one more table, as truth."
                raise Invalid("conflict", detail, "models")
            self._fill_by_model(self._open(data) if data else truth)
        elif data:
            self._fill(document, self._open(data), truth)
        elif truth:
            raise Invalid("no_table", "truth is joined to a table of predictions. Send that as data or rows.", "truth")
        if data or files:
            document.pop("where", None)
            document.pop("derive", None)
        for name, table in self._further.items():
            document[name] = self._read_further(name, table)
        refuse_unused(self._reading)

    def _named(self) -> frozenset[str]:
        """Every column that the request names."""
        document = self._document
        named = [names_in(slot.holder[slot.key]) for slot in slots(document, self._declared)]
        named += map(names_in, self._own.values())
        wheres = [document.get("where"), *(where for *_, where in selections(document, self._declared))]
        named += [where.names for where in wheres if where]
        wanted = [name for names in named for name in (*names, ",".join(names)) if name]
        return folded(self._with_sources([*wanted, *self._derived]))

    def _with_sources(self, names: list[str]) -> list[str]:
        """With the keys of the join, and what any of them is derived from, such as the grade behind `passed`."""
        for name, tree in reversed(self._derived.items()):
            names += [leaf.name for leaf, _ in names_of(tree) if name in names]
        return [*names, *self._on, *self._on.values()]

    def _table(self, value: Any, field: str) -> Table:
        if (opener := opener_of(value, self._payload)) is None:
            detail = f"{field} takes a table: a list of records, or a file as a part, as in {field}=@FILE."
            raise Invalid("invalid_type", detail, field)
        return self._open(opener, field)

    def _open(self, opener: Opener, field: str = "data") -> Table:
        reading = self._reading
        if field != "data" and (sheet := reading.option("second_sheet")):
            reading = replace(reading, options={**reading.options, "sheet": sheet})
        table = opener(reading)
        if len(table.sheets or ()) > 1 and "sheet" not in reading.options:
            message = f"The sheet {quote(table.sheet)} was read. The workbook has {quote_some(table.sheets or (), 20)}."
            self._payload.account.notices.append(Notice("sheet_chosen", message))
        return with_paths(table, reading.named)

    def _is_truth(self, pick: Pick) -> bool:
        declared = self._declared
        is_measured = pick.role is not Role.KEYS and pick.field in declared.roles
        return (declared.by_query is not None and pick.field == declared.by_query.truth) or (
            is_measured and pick.field not in declared.predictions
        )

    def _fill(self, document: Document, table: Table, truth: Table | None) -> None:
        """Each step is a `Table` around the one before, and nothing is decoded until the last is read."""
        declared = self._declared
        account = self._payload.account
        limit = self._payload.limit
        joined = Joined(table, truth, self._on, self._is_truth) if truth else None
        table = joined or table
        for name, tree in self._derived.items():
            table = with_derived(table, name, tree)
        where = document.get("where")
        selected = selections(document, declared)
        filtered = Filtered(table, [where, *(each for *_, each in selected if each.beside)]) if where else None
        table = account.table = filtered or table
        headers = Headers(table.names)
        account.columns[:] = table.names
        for name in (name for field in self._further for name in declared.further[field].either):
            if isinstance(document.get(name), str | Names) and not any(
                each in headers for each in names_in(document[name])
            ):
                self._own[name] = document.pop(name)
        found = references(document, declared, table.names, joined.side_of if joined else None)
        account.filtered = [pick.name for pick in where.picks(headers)] if where else []
        tested: Document = {}
        for name, pick in tested_by([each for *_, each in selected], headers).items():
            found.append(NamedColumns(Slot(tested, name, pick.role, pick.field), [pick.name]))
        others = self._others(table.names, found) if self._reading.wants_all else []
        try:
            columns = read_fields(table, [(slot.field, slot.role, names) for slot, names in found], limit, others)
        finally:
            account.kept = filtered.kept if filtered else None
        account.unpartnered = joined.unpartnered if joined else (0, 0)
        origin = Origin(table.names, partial(_numbers, table, limit), is_implied=True)
        for ((holder, key, _, _), _), column in zip(found, columns, strict=False):
            holder[key] = replace(column, origin=replace(origin, is_implied=holder.get(key) is None))
        for holder, name, each in selected:
            holder[name] = each.select(tested)
        rest = {column.headers[0]: replace(column, origin=origin) for column in columns[len(found) :]}
        document |= {name: dict(rest) for name in declared.others if document.get(name) is None}

    def _others(self, names: Sequence[str], found: Sequence[NamedColumns]) -> list[str]:
        """The columns that no field reads, and that every further table has too. An index with no name is none."""
        declared = self._declared
        used = ["", "__index_level_0__"]
        if any(others.with_filtered for others in declared.others.values()):
            # A column that makes groups, or that `where` tests, can still slice the rows further.
            found = [each for each in found if not each.slot.field.startswith(("group_by.", "variables."))]
        else:
            used += self._payload.account.filtered
        taken = folded(self._with_sources(used + [name for each in found for name in each.names]))
        left = [name for name in dict.fromkeys(names) if fold(name) not in taken]
        for name, table in self._further.items():
            if declared.others.keys() & declared.further[name].fields:
                left = list(filter(Headers(table.names).__contains__, left))
        return left

    def _read_further(self, name: str, table: Table) -> Document:
        """A second table, read by the names that the request gives to the columns of its own."""
        declared = self._declared
        marker = declared.further[name]
        for column, tree in self._derived.items():
            # It may lack the operands of a column that nothing reads from it.
            with suppress(Invalid):
                table = with_derived(table, column, tree)
        headers = Headers(table.names)
        models = self._document.get("models")
        first = models[0] if type(models) is list and models and type(models[0]) is dict else {}
        sent = self._document | first | self._own
        read: Document = {}
        found: list[NamedColumns] = []
        for field in marker.fields:
            value = sent.get(field)
            if type(value) is dict and field not in declared.query_lists:
                read[field] = {}
                for key, each in value.items():
                    column = (_headers_of(each) or [key])[0]
                    found.append(NamedColumns(Slot(read[field], key, Role.KEYS, f"{name}.{column[:40]}"), [column]))
            elif field in declared.roles and (value is not None or field in (*declared.implied, *marker.own)):
                names = _headers_of(value) or [field]
                if field in self._own or all(each in headers for each in names):
                    found.append(NamedColumns(Slot(read, field, declared.roles[field], f"{name}.{field}"), names))
        # Beside a source, whose columns are not known yet, a field that takes all the others is still unsettled.
        if not found and all(sent.get(field) is not None for field in declared.others):
            detail = f"{name} has none of the columns that the request reads."
            raise Invalid("unknown_column", f"{detail} Its columns are {quote_some(table.names, 30)}.", name)
        fields = [(slot.field, slot.role, [headers.find(each, name) for each in names]) for slot, names in found]
        for (slot, _), cells in zip(found, read_fields(table, fields, self._payload.limit), strict=True):
            slot.holder[slot.key] = cells
        if marker.stays_open:
            read["table"] = OpenTable(table.names, partial(_keys, table, self._payload.limit))
        return read

    def _fill_by_model(self, truth: Table | None) -> None:
        """A file for each model becomes one long table, with the models' names in `model_by`."""
        document = self._document
        declared = self._declared
        # `on` and `pair_by` each stand in for the other.
        document["pair_by"] = document.get("pair_by") or {name: name for name in self._on}
        self._on = self._on or {name: name for value in document["pair_by"].values() for name in names_in(value)}
        models = document.pop("models")
        MODELS.check(len(models), "models")
        if document.get("model_by") is not None or not (document["pair_by"] or declared.by_query):
            detail = "With a file for each model, send pair_by, and no model_by: the columns that identify a case."
            raise Invalid("missing_column", detail, "pair_by")
        names = [str(model.pop("name", None) or f"model_{number}") for number, model in enumerate(models, 1)]
        copies = [native(document) | model for model in models]
        for name, model, own in zip(names, models, copies, strict=True):
            for field in model.keys() - {"data", *declared.model_roles}:
                raise Invalid("conflict", f"A model with a file of its own takes no {quote(field)}.", "models")
            try:
                self._fill(own, self._table(own.pop("data"), "data"), truth)
            except Invalid as refusal:
                refusal.detail = f"For the model {quote(name)}: {refusal.detail}"
                raise
        self._payload.account.kept = self._payload.account.table = None
        filled = [{slot.field: slot.holder[slot.key] for slot in slots(own, declared)} for own in copies]
        for name, columns in zip(names, filled, strict=True):
            for field in set[str]().union(*filled) - columns.keys():
                detail = f"The file of the model {quote(name)} has no column for {field}, which another has."
                raise Invalid("unknown_column", f"{detail} Send what the models share as truth.", field)
        document |= copies[0]
        for holder, key, role, field in slots(document, declared):
            if isinstance(holder[key], Column):
                holder[key] = _stacked([columns[field] for columns in filled], role, field)
        sizes = [next(len(each) for each in columns.values() if isinstance(each, Column)) for columns in filled]
        document["model_by"] = Column(np.repeat(np.arange(len(names)), sizes), names)


def _join_keys(on: object) -> dict[str, str]:
    """Each key's name in data, with its name in truth."""
    pairs = on if type(on) is dict else {name: name for name in names_in(on)}
    if on is not None and {len(names_in(other)) for other in pairs.values()} != {1}:
        detail = (
            'on takes the columns that data and truth share, or each with its name in truth: {"id": "customer_id"}.'
        )
        raise Invalid("invalid_type", detail, "on")
    return {name.strip(): names_in(other)[0].strip() for name, other in pairs.items()}


def _numbers(table: Table, limit: int, names: Sequence[str]) -> Column:
    return read_fields(table, [("data", Role.NUMBERS, names)], limit)[0]


def _keys(table: Table, limit: int, name: str) -> Column | None:
    headers = Headers(table.names)
    found = read_fields(table, [], limit, [headers.find(name, "reference")]) if name in headers else []
    return next(iter(found), None)


def _headers_of(value: Any) -> list[str]:
    """With `source`, a field still holds the names that it was sent with."""
    return list(value.headers) if isinstance(value, Column) else names_in(value) * isinstance(value, str | Names)


def _stacked(parts: list[Column], role: Role, field: str) -> Column:
    if (column := end_to_end(parts, role)) is None:
        raise Invalid("mixed_types", f"The models' files differ in the type or the shape of {field}.", field)
    if len({part.headers for part in parts}) == 1:
        return replace(column, headers=parts[0].headers, origin=parts[0].origin)
    if role is Role.NUMBERS and len(parts[0].headers) > 1:
        detail = f"The models' files name the columns of {field} differently, so their classes cannot be matched."
        raise Invalid("conflict", f"{detail} Give them the same names.", field)
    return column
