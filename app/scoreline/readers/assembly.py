"""Building columns from arrays, and from other columns."""

import unicodedata
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from itertools import count
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from scoreline.core.arrays import EXACT_INTEGERS
from scoreline.core.columns import Column, Role
from scoreline.core.segments import owners_of, starts_of

T = TypeVar("T")


def marked(cells: NDArray[np.bool_]) -> NDArray[np.bool_] | None:
    return cells if np.count_nonzero(cells) else None


def float_column(values: NDArray[Any]) -> Column:
    values = values.astype(np.float64, copy=False)
    return Column(values, missing=marked(np.isnan(values)))


def compose(text: str) -> str:
    return unicodedata.normalize("NFC", text)


def text_column(codes: NDArray[Any], texts: Sequence[str], missing: NDArray[np.bool_] | None = None) -> Column:
    """Merge the texts that repeat, or that Unicode holds to be the same."""
    if not "".join(texts).isascii():
        texts = list(map(compose, texts))
    if len(set(texts)) < len(texts):
        positions, texts = encode(texts)
        codes = positions[codes]
    return Column(codes, texts, missing)


def encode(items: Sequence[T]) -> tuple[NDArray[np.int64], list[T]]:
    """The position of each item among the distinct ones, and those in order of appearance."""
    positions: dict[T, int] = defaultdict(count().__next__)
    return np.fromiter(map(positions.__getitem__, items), np.int64, len(items)), list(positions)


def in_rows(cells: Column, lengths: NDArray[np.int64]) -> Column:
    """Cut a flat column into rows: a matrix when they are of one length. A null row comes as one missing cell."""
    if not len(lengths):
        return cells
    rows, width = len(lengths), int(lengths.max())
    if rows * width != len(cells):
        if cells.missing is None or rows * width > 16 * len(cells):
            return replace(cells, lengths=lengths)
        short = lengths < width
        starts = starts_of(lengths)[short]
        if (lengths[short] != 1).any() or not cells.missing[starts].all():
            return replace(cells, lengths=lengths)
        repeats = np.ones(len(cells), np.int64)
        repeats[starts] = width
        cells = cells.take(owners_of(repeats))
    missing = None if cells.missing is None else cells.missing.reshape(rows, width)
    return replace(cells, values=cells.values.reshape(rows, width), missing=missing)


def concatenate(parts: Sequence[Column], role: Role) -> Column | None:
    """The rows of all the parts; None if joining them would change a value or hide a mixture of types."""
    if len(parts) == 1:
        return parts[0]
    lengths = [found for part in parts if (found := part.row_lengths) is not None]
    filled = [part for part in parts if part.values.size and (part.missing is None or not part.missing.all())]
    if 0 < len(lengths) < len(parts) or not _alike(filled, role):
        return None
    dtype = np.result_type(*{part.values.dtype for part in filled or parts})
    pieces, texts, kept = [], list[str](), set(filled)
    for part in parts:
        values = part.values.ravel()
        if part not in kept:
            values = np.zeros(len(values), dtype)
        elif part.texts is not None:
            values = values + len(texts)
            texts.extend(part.texts)
        pieces.append(values)
    missing = None
    if any(part.missing is not None for part in parts):
        masks = [np.zeros(part.values.size, bool) if part.missing is None else part.missing.ravel() for part in parts]
        missing = np.concatenate(masks)
    values = np.concatenate(pieces)
    cells = text_column(values, texts, missing) if texts else Column(values, missing=missing)
    return in_rows(cells, np.concatenate(lengths)) if lengths else cells


def _alike(parts: Sequence[Column], role: Role) -> bool:
    kinds = {"text" if part.texts is not None else part.values.dtype.kind for part in parts}
    if len(kinds) <= 1:
        return True
    if role is Role.NUMBERS:
        return kinds <= set("iuf")
    integers = [part.values for part in parts if part.values.dtype.kind == "i"]
    return kinds <= set("bif") and all(-EXACT_INTEGERS < part.min() <= part.max() < EXACT_INTEGERS for part in integers)
