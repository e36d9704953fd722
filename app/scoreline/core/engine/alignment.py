"""Makes the columns of a request one table: equal lengths, and no missing values."""

from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace

import numpy as np

from scoreline.core.arrays import Bools, Ints, Label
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
    columns: Mapping[str, Column],
    *,
    drop: bool,
    may_miss: Collection[str] = (),
    may_empty: bool = False,
    ignored: Label | None = None,
) -> Ints | None:
    """The rows that count, or None for all: those with no missing value, `count` of 0 or `ignored` truth."""
    if not columns:
        return None
    reference = next(
        (name for name in ("y_true", "qrels", "x", "y_pred", "y_score") if name in columns), next(iter(columns))
    )
    size = len(columns[reference])
    is_ignored = None if ignored is None else _labelled(columns.get("y_true"), ignored)
    unwanted = np.zeros(size, np.bool_) if is_ignored is None else is_ignored.copy()
    for name, column in columns.items():
        check_length(name, column, reference, size)
        if (missing := column.missing) is not None and name not in may_miss:
            if not drop:
                if is_ignored is not None and column.lengths is None:
                    gaps = (missing.T & ~is_ignored).T
                    column = replace(column, missing=gaps if gaps.any() else None)
                refuse_missing(name, column, 'Fill it in, or send "missing": "drop" to leave such rows out.')
            unwanted |= columns[name].rows_with(missing)
    if "count" in columns:
        unwanted |= columns["count"].values == 0
    if not unwanted.any():
        return None
    if unwanted.all() and not may_empty:
        causes = "a missing value or a count of 0" if ignored is None else "ignore_label or a missing value"
        raise Invalid("empty", f"No row is left: every row has {causes}.", reference)
    return np.flatnonzero(~unwanted)


def _labelled(truth: Column | None, label: Label) -> Bools:
    if truth is None or not truth.is_flat:
        detail = (
            "ignore_label drops rows, so it needs one true label in each. Flatten sequences to a row for each token."
        )
        raise Invalid("shape_mismatch", detail, "ignore_label")
    if truth.texts is None and isinstance(label, str):
        raise Invalid("mixed_labels", "ignore_label is text, but the labels are numbers.", "ignore_label")
    is_label = (
        truth.values == label
        if truth.texts is None
        else np.array([text == str(label) for text in truth.texts])[truth.values]
    )
    return np.asarray(is_label if truth.missing is None else is_label & ~truth.missing)


@contextmanager
def original_indices(kept: Ints | None) -> Iterator[None]:
    """Refusals raised inside name a row by its place in the request, whatever was dropped before it."""
    try:
        yield
    except Invalid as refusal:
        if kept is not None and refusal.index is not None and refusal.index < len(kept):
            refusal.index = int(kept[refusal.index])
        raise
