"""Fills a request's column fields from its tables: each is opened, then joined, filtered, and read once."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from scoreline.core.columns import Column, Origin, Role
from scoreline.core.errors import Invalid, Notice, quote, quote_some
from scoreline.core.limits import MODELS
from scoreline.readers.assembly import end_to_end
from scoreline.readers.fields import ID_LISTS, Names, RequestFields, holders, implied_slots, names_in, references, slots
from scoreline.readers.headers import Headers, Pick, fold, folded
from scoreline.readers.join import Filtered, Joined
from scoreline.readers.parameters import TABLE_OPTIONS
from scoreline.readers.payload import Payload, copied, opener_of
from scoreline.readers.tables import Opener, Reading, Table, read_fields
from scoreline.readers.where import Where


def reading_of(options: dict[str, Any], wanted: frozenset[str] | None, limit: int) -> Reading:
    """Takes the options that concern a file out of `options`."""
    given = {name: options.pop(name) for name in TABLE_OPTIONS if name in options}
    return Reading(limit, wanted, options={name: str(value) for name, value in given.items() if value is not None})


def refuse_unused(reading: Reading) -> None:
    for name in reading.options.keys() - reading.used:
        formats = "xlsx" if name == "sheet" else "CSV and xlsx"
        raise Invalid("invalid_option", f"{name} applies only to {formats} files. Leave it out.", name)


def selections(document: dict[str, Any], declared: RequestFields) -> list[tuple[dict[str, Any], str, Where]]:
    places = ((holder, name) for holder, fields, _ in holders(document, declared) for name in fields.selections)
    return [(holder, name, holder[name]) for holder, name in places if isinstance(holder.get(name), Where)]


def keeping(where: Where, document: dict[str, Any], declared: RequestFields) -> list[Where]:
    """`where`, and the selections whose rows stay even if it leaves them out."""
    adding = (document.get(name) for name, selects in declared.selections.items() if selects.adds_rows)
    return [where, *(each for each in adding if isinstance(each, Where))]


def unused(names: Sequence[str], used: Sequence[str], further: Sequence[Sequence[str]]) -> list[str]:
    """The columns that no field reads, and that every further table has too. An index with no name is none."""
    taken, others = folded([*used, "", "__index_level_0__"]), list(map(Headers, further))
    return [name for name in dict.fromkeys(names) if fold(name) not in taken and all(name in each for each in others)]


class Filling:
    def __init__(self, document: dict[str, Any], declared: RequestFields, payload: Payload) -> None:
        self._document, self._declared, self._payload = document, declared, payload
        self._on = self._take_on()
        self._own = {
            name: document.pop(name)
            for field, table in declared.further.items()
            for name in table.own
            if document.get(field) is not None and names_in(document.get(name))
        }
        self._is_open = any(document.get(name) is None for name in declared.others)
        named = self._named()
        wanted = named | folded(slot.key for slot in implied_slots({**document, "models": None}, declared))
        self._reading = replace(reading_of(document, wanted, payload.limit), wants_all=self._is_open, named=named)
        openers = {name: opener_of(document.get(name), payload) for name in declared.further}
        self._further = {name: self._open(opener) for name, opener in openers.items() if opener is not None}

    def fill(self) -> None:
        document, payload = self._document, self._payload
        models = (
            document["models"] if "models" in self._declared.nested and type(document.get("models")) is list else []
        )
        by_model = [model for model in models if type(model) is dict and model.get("data") is not None]
        if document.get("source") is not None and (payload.table or by_model or document.get("truth") is not None):
            raise Invalid("conflict", "The request holds a table and also names a source. Send one of them.", "source")
        truth = None if (sent := document.pop("truth", None)) is None else self._table(sent, "truth")
        if truth is None and self._on and not (by_model and payload.table):
            raise Invalid("conflict", "on names the columns that join truth to data, and there is no truth.", "on")
        if by_model:
            if len(by_model) < len(models) or (truth is not None and payload.table):
                detail = "With a file for one model, send one for each, and at most one more table, as truth."
                raise Invalid("conflict", detail, "models")
            shared, self._on = self._open(payload.table) if payload.table else truth, case_keys(document, self._on)
            stack(document, self._declared, lambda own, sent: self._fill(own, self._table(sent, "data"), shared))
            payload.account.kept = None
        elif payload.table is not None:
            where = document.get("where")
            if truth is None and where is not None and len(keeping(where, document, self._declared)) == 1:
                self._reading = replace(self._reading, where=where)
            self._fill(document, self._open(payload.table), truth)
        elif truth is not None:
            raise Invalid("no_table", "truth is joined to a table of predictions. Send that as data or rows.", "truth")
        if payload.table is not None or by_model:
            document.pop("where", None)
        for name, table in self._further.items():
            document[name] = self._read_further(name, table)
        refuse_unused(self._reading)

    def _take_on(self) -> list[str]:
        on = self._document.pop("on", None)
        if on is not None and not names_in(on):
            raise Invalid("invalid_type", "on takes the name of a column that data and truth share, or several.", "on")
        return [name.strip() for name in names_in(on)]

    def _named(self) -> frozenset[str]:
        document, declared = self._document, self._declared
        named = [names_in(slot.holder[slot.key]) for slot in slots(document, declared)]
        named += [self._on, *map(names_in, self._own.values())]
        wanted = [name for names in named for name in (*names, ",".join(names)) if name]
        wheres = [document.get("where"), *(where for *_, where in selections(document, declared))]
        return folded([*wanted, *(name for where in wheres if isinstance(where, Where) for name in where.names)])

    def _table(self, value: Any, field: str) -> Table:
        if (opener := opener_of(value, self._payload)) is None:
            detail = f"{field} takes a table: a list of records, or a file as a part, as in {field}=@FILE."
            raise Invalid("invalid_type", detail, field)
        return self._open(opener)

    def _open(self, opener: Opener) -> Table:
        table = opener(self._reading)
        if len(table.sheets or ()) > 1 and "sheet" not in self._reading.options:
            message = f"The sheet {quote(table.sheet)} was read. The workbook has {quote_some(table.sheets or (), 20)}."
            self._payload.account.notices.append(Notice("sheet_chosen", message))
        return table

    def _is_truth(self, pick: Pick) -> bool:
        is_measured = pick.role is not Role.KEYS and pick.field in self._declared.roles
        return pick.field == "qrels" or (is_measured and pick.field not in self._declared.predictions)

    def _fill(self, document: dict[str, Any], table: Table, truth: Table | None) -> None:
        declared, account, limit = self._declared, self._payload.account, self._payload.limit
        joined = None if truth is None else Joined(table, truth, self._on, self._is_truth)
        table, where = joined or table, document.get("where")
        account.columns[:] = table.names
        found = references(
            document,
            declared,
            table.names,
            lambda slot, name: joined.side_of(Pick(name, slot.role, slot.field)) if joined else 0,
        )
        headers, selected = Headers(table.names), selections(document, declared)
        tested = [pick for *_, each in selected for pick in each.picks(headers)]
        fields = [(slot.field, slot.role, names) for slot, names in found]
        # A column that makes groups can still slice them further.
        is_slicing = any(others.with_filtered for others in declared.others.values())
        taken = [names for slot, names in found if not (is_slicing and slot.field.startswith("group_by."))]
        others = self._others(table.names, [name for names in taken for name in names], document)
        filtered = None if where is None else Filtered(table, keeping(where, document, declared))
        table = filtered or table
        account.filtered[:] = [] if where is None else [pick.name for pick in where.picks(headers)]
        try:
            read = read_fields(table, fields + [(pick.field, pick.role, [pick.name]) for pick in tested], limit, others)
        finally:
            account.kept = filtered.kept if filtered else None
        account.unpartnered = joined.unpartnered if joined else (0, 0)
        columns, numbers = iter(read), partial(_numbers, table, limit)
        for slot, _ in found:
            origin = Origin(table.names, numbers, is_implied=slot.holder.get(slot.key) is None)
            slot.holder[slot.key] = replace(next(columns), origin=origin)
        for holder, name, each in selected:
            holder[name] = each.select({column: next(columns) for column in each.names})
        rest = {column.headers[0]: column for column in columns}
        document |= {name: dict(rest) for name in declared.others if document.get(name) is None}

    def _others(self, names: Sequence[str], used: Sequence[str], document: dict[str, Any]) -> list[str]:
        if not self._is_open:
            return []
        wheres = [where for *_, where in selections(document, self._declared)]
        if "where" in document and not all(others.with_filtered for others in self._declared.others.values()):
            wheres.append(document["where"])
        used = [*used, *self._on, *(name for where in wheres for name in where.names)]
        markers, others = self._declared.further, self._declared.others.keys()
        sharing = [table.names for name, table in self._further.items() if others & markers[name].fields]
        return unused(names, used, sharing)

    def _read_further(self, name: str, table: Table) -> dict[str, Any]:
        declared, headers = self._declared, Headers(table.names)
        marker, read = declared.further[name], dict[str, Any]()
        places, fields, models = [], [], self._document.get("models")
        first = models[0] if type(models) is list and models and type(models[0]) is dict else {}
        for field in marker.fields:
            value = self._own.get(field, first.get(field, self._document.get(field)))
            if type(value) is dict and field not in ID_LISTS:
                read[field] = columns = dict[str, Column]()
                places += [(columns, key) for key in value]
                named = [_headers_of(each) or [key] for key, each in value.items()]
                fields += [(f"{name}.{each[0][:40]}", Role.KEYS, [headers.find(each[0], name)]) for each in named]
            elif field in declared.roles and (value is not None or field in (*declared.implied, *marker.own)):
                names = _headers_of(value) or [field]
                if field in self._own or all(each in headers for each in names):
                    places.append((read, field))
                    fields.append(
                        (f"{name}.{field}", declared.roles[field], [headers.find(each, name) for each in names])
                    )
        # Beside a source, whose columns are not known yet, any of its own may be among those left to choose.
        unsettled = [field for field in marker.fields if field in declared.others and self._document.get(field) is None]
        if not fields and not unsettled:
            detail = (
                f"{name} has none of the columns that the request reads. Its columns are {quote_some(table.names, 30)}."
            )
            raise Invalid("unknown_column", detail, name)
        columns_read = read_fields(table, fields, self._payload.limit, table.names if unsettled else ())
        for (holder, key), column in zip(places, columns_read, strict=False):
            holder[key] = column
        read |= {field: {each.headers[0]: each for each in columns_read[len(places) :]} for field in unsettled}
        return read


def _numbers(table: Table, limit: int, names: Sequence[str]) -> Column:
    return read_fields(table, [("data", Role.NUMBERS, names)], limit)[0]


def _headers_of(value: Any) -> list[str]:
    """With `source`, a field still holds the names that it was sent with."""
    return list(value.headers) if isinstance(value, Column) else names_in(value) * isinstance(value, str | Names)


def case_keys(document: dict[str, Any], on: list[str]) -> list[str]:
    """The columns that join the truth to each file. `on` and `pair_by` each stand in for the other."""
    document["pair_by"] = document.get("pair_by") or {name: name for name in on}
    return on or [name for value in document["pair_by"].values() for name in names_in(value)]


def stack(document: dict[str, Any], declared: RequestFields, fill: Callable[[dict[str, Any], Any], None]) -> None:
    """`fill` gives a copy of the document the columns of one model's file."""
    models = document.pop("models")
    MODELS.check(len(models), "models")
    if document.get("model_by") is not None or not (document["pair_by"] or "query_id" in declared.roles):
        detail = "With a file for each model, send pair_by, and no model_by: the columns that identify a case."
        raise Invalid("missing_column", detail, "pair_by")
    names = [str(model.pop("name", None) or f"model_{number}") for number, model in enumerate(models, 1)]
    copies = [copied(document) | model for model in models]
    for name, model, own in zip(names, models, copies, strict=True):
        for field in model.keys() - {"data", *declared.model_roles}:
            raise Invalid("conflict", f"A model with a file of its own takes no {quote(field)}.", "models")
        try:
            fill(own, own.pop("data"))
        except Invalid as refusal:
            refusal.detail = f"For the model {quote(name)}: {refusal.detail}"
            raise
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


def _stacked(parts: list[Column], role: Role, field: str) -> Column:
    if (column := end_to_end(parts, role)) is None:
        raise Invalid("mixed_types", f"The models' files differ in the type or the shape of {field}.", field)
    if len({part.headers for part in parts}) == 1:
        return replace(column, headers=parts[0].headers, origin=parts[0].origin)
    if role is Role.NUMBERS and len(parts[0].headers) > 1:
        detail = f"The models' files name the columns of {field} differently, so their classes cannot be matched."
        raise Invalid("conflict", f"{detail} Give them the same names.", field)
    return column
