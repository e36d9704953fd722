"""Makes the columns of a request one table: equal lengths, and no missing values."""

from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager

import numpy as np

from scoreline.core.arrays import Ints
from scoreline.core.columns import Column
from scoreline.core.errors import Invalid, quote_some


def check_length(name: str, column: Column, reference: str, size: int) -> None:
    if len(column) != size:
        raise Invalid("length_mismatch", f"{reference} has {size} rows but {name} has {len(column)}.", name)


def refuse_missing(name: str, column: Column, way_out: str = "") -> None:
    if column.missing is not None:
        source = f" (column {quote_some(column.headers)})" if column.headers not in ((), (name,)) else ""
        detail = f"{name}{source} has a missing value. {way_out}".rstrip()
        raise Invalid("missing_value", detail, name, column.first_row(column.missing))


def rows_to_keep(
    columns: Mapping[str, Column], *, drop: bool, may_miss: Collection[str] = (), may_empty: bool = False
) -> Ints | None:
    """The rows that count, or None for all: those with no missing value and no `count` of 0."""
    if not columns:
        return None
    reference = next(
        (name for name in ("y_true", "qrels", "x", "y_pred", "y_score") if name in columns), next(iter(columns))
    )
    size = len(columns[reference])
    unwanted = np.zeros(size, np.bool_)
    for name, column in columns.items():
        check_length(name, column, reference, size)
        if column.missing is not None and name not in may_miss:
            if not drop:
                refuse_missing(name, column, 'Fill it in, or send "missing": "drop" to leave such rows out.')
            unwanted |= column.rows_with(column.missing)
    if "count" in columns:
        unwanted |= columns["count"].values == 0
    if not unwanted.any():
        return None
    if unwanted.all() and not may_empty:
        raise Invalid("empty", "No row is left: every row has a missing value or a count of 0.", reference)
    return np.flatnonzero(~unwanted)


@contextmanager
def original_indices(kept: Ints | None) -> Iterator[None]:
    """Refusals raised inside name a row by its place in the request, whatever was dropped before it."""
    try:
        yield
    except Invalid as refusal:
        if kept is not None and refusal.index is not None and refusal.index < len(kept):
            refusal.index = int(kept[refusal.index])
        raise
