"""List the columns of a table."""

import re
from collections import Counter
from typing import Any

import numpy as np

from scoreline.core import work
from scoreline.core.arrays import EXACT_INTEGERS
from scoreline.core.columns import Column, Role
from scoreline.core.errors import Invalid, quote, suggest
from scoreline.core.limits import TABLE_COLUMNS
from scoreline.readers.document import open_table
from scoreline.readers.parameters import TABLE_OPTIONS
from scoreline.readers.payload import Payload
from scoreline.readers.tables import Pick, Table
from scoreline.schemas.tables import ColumnDescription, Kind, TableDescription
from scoreline.service.operation import Operation
from scoreline.service.verb import Job, Verb
from scoreline.writers.formats import Format

FEW_VALUES = 50
LONGEST_VALUE = 200
COLUMN_SECONDS = 0.0001
KINDS: dict[str, Kind] = {"b": "boolean", "i": "integer", "u": "integer", "f": "number", "M": "time"}
TIMESTAMP = re.compile(r"\d{4}-\d\d-\d\d([T ]\d\d:\d\d(:\d\d(\.\d+)?)?(Z|[+-]\d\d(:?\d\d)?)?)?")

OPERATION = Operation(
    path="/v1/columns",
    id="list_columns",
    tag="tables",
    summary="List a table's columns",
    description="The kind, range and distinct values of each column. The table is sent as for scoring.",
    request=None,
    example={"rows": [{"truth": "cat", "score": 0.9}, {"truth": "dog", "score": 0.2}]},
    reply=TableDescription,
)


def _describe_table(payload: Payload) -> TableDescription:
    if payload.table is None:
        raise Invalid("no_table", "Send a table: a file with its content type, or JSON records.", "rows")
    options = payload.fields | dict(payload.parameters)
    table = open_table(payload.table, options, None, payload.limit)
    for name in options:
        raise Invalid("unknown_field", f"{quote(name)} is not a known field.{suggest(name, TABLE_OPTIONS)}", name)
    TABLE_COLUMNS.check(len(table.names))
    work.expect(len(table.names) * COLUMN_SECONDS, f"{len(table.names):,} columns")
    columns = _read(table, [name for name, count in Counter(table.names).items() if count == 1])
    rows = max(map(len, columns.values()), default=0)
    work.scored(rows)
    return TableDescription(n=rows, columns=[_describe(name, columns.get(name)) for name in table.names])


def _read(table: Table, names: list[str]) -> dict[str, Column]:
    """The columns that can be read. One of an unusable type does not hide the others."""
    try:
        return dict(zip(names, table.read([Pick(name, Role.KEYS, name) for name in names]), strict=True))
    except Invalid as refusal:
        if refusal.field not in names:
            raise
    half = len(names) // 2
    return _read(table, names[:half]) | _read(table, names[half:]) if half else {}


def _describe(name: str, column: Column | None) -> ColumnDescription:
    work.checkpoint()
    if column is None:
        return ColumnDescription(name=name, kind="other")
    missing = 0 if column.missing is None else int(column.rows_with(column.missing).sum())
    if not column.is_flat:
        return ColumnDescription(name=name, kind="list", n_missing=missing)
    present = np.sort(column.values if column.missing is None else column.values[~column.missing])
    distinct = present[np.append(True, present[1:] != present[:-1])[: len(present)]]
    kind = KINDS[distinct.dtype.kind]
    if column.texts is not None:
        ends = few = sorted(column.texts[code] for code in distinct.tolist())
        kind = "time" if few and all(map(TIMESTAMP.fullmatch, few)) else "text"
    else:
        if (
            kind == "number"
            and len(distinct)
            and ((np.abs(distinct) < EXACT_INTEGERS) & (np.floor(distinct) == distinct)).all()
        ):
            kind, distinct = "integer", distinct.astype(np.int64)
        ends, few = _plain(distinct[:1]) + _plain(distinct[-1:]), _plain(distinct[:FEW_VALUES])
    has_range = ends and kind not in ("text", "boolean")
    is_short = len(distinct) <= FEW_VALUES and all(len(str(value)) <= LONGEST_VALUE for value in few)
    return ColumnDescription(
        name=name,
        kind=kind,
        n_distinct=len(distinct),
        n_missing=missing,
        min=ends[0] if has_range else None,
        max=ends[-1] if has_range else None,
        values=few if is_short else None,
    )


def _plain(values: Any) -> list[Any]:
    return list(np.datetime_as_string(values, timezone="UTC").tolist() if values.dtype.kind == "M" else values.tolist())


VERB: Verb[str, TableDescription] = Verb(
    name="columns",
    summary="List a table's columns, with the kind, range and distinct values of each.",
    path=OPERATION.path,
    find=str,
    request=None,
    prepare=lambda _, payload, backend: Job(lambda: _describe_table(payload)),
    formats={"json": Format("application/json", lambda reply: reply.model_dump_json().encode())},
    typed=lambda reply: reply,
    operations=lambda: [OPERATION],
)
