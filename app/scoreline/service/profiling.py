"""Describes a table's columns, and says which of them would make useful slices."""

import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from datetime import datetime
from typing import Any

import numpy as np

from scoreline.core.arrays import EXACT_INTEGERS, Ints
from scoreline.core.columns import Column
from scoreline.core.engine.profiles import MOST_LABELS, Kind, Profile
from scoreline.core.errors import Invalid
from scoreline.core.names import SIDE_RESULT, vocabulary
from scoreline.readers.times import DATE, Calendar
from scoreline.schemas.grouping import bucketed
from scoreline.schemas.tables import ColumnDescription, SliceProposal

SAMPLED_ROWS = 2000
SAMPLED_VALUES = 4_000_000
FEW_VALUES = 50
LONGEST_VALUE = 200
KINDS: dict[str, Kind] = {"b": "boolean", "i": "integer", "u": "integer", "f": "number", "M": "time"}
TIMESTAMP = re.compile(r"\d{4}-\d\d-\d\d([T ]\d\d:\d\d(:\d\d(\.\d+)?)?(Z|[+-]\d\d(:?\d\d)?)?)?")
TIME = vocabulary("time timestamp ts date datetime epoch at")
NO_TIME = vocabulary("id key number no nr phone")
RECENT = 1.2e9, 2.1e9
"""The Unix times of 2008 to 2036. Amounts seldom all lie in so narrow a range."""

PERIODS = {"1h": 1 / 24, "1d": 1, "1w": 7, "1mo": 31, "1q": 92, "1y": 366}
"""In days."""

MOST_SLICES, MOST_PERIODS, MOST_NUMBERS = 20, 36, 12


def sampled_rows(rows: int, columns: int) -> Ints:
    """At random, since tables are often sorted, or repeat a pattern."""
    size = min(rows, SAMPLED_ROWS, max(SAMPLED_VALUES // max(columns, 1), 50))
    return np.sort(np.random.default_rng(0).choice(rows, size, replace=False))


def describe(name: str, column: Column | None, rows: Ints) -> tuple[ColumnDescription, Profile]:
    blank = np.full(len(rows), np.nan)
    if column is None:
        return ColumnDescription(name=name, kind="other"), Profile(name, "other", blank)
    missing = 0 if column.missing is None else int(column.rows_with(column.missing).sum())
    if not column.is_flat:
        is_matrix = column.values.ndim == 2 and column.texts is None and 0 < column.values.shape[1] <= MOST_LABELS
        profile = Profile(name, "list", _sample(column, rows) if is_matrix else blank, len(column) - missing)
        return ColumnDescription(name=name, kind="list", n_missing=missing), profile
    present = np.sort(column.values if column.missing is None else column.values[~column.missing])
    distinct = present[np.append(True, present[1:] != present[:-1])[: len(present)]]
    kind, sample = KINDS[distinct.dtype.kind], _sample(column, rows)
    if column.texts is None:
        if kind == "number" and _are_whole(distinct[:FEW_VALUES]) and _are_whole(distinct):
            kind, distinct = "integer", distinct.astype(np.int64)
        ends = _plain(distinct[:1]) + _plain(distinct[-1:])
        few = _plain(distinct) if len(distinct) <= (FEW_VALUES if kind == "number" else MOST_LABELS) else []
    else:
        texts = [column.texts[code] for code in distinct.tolist()]
        kind = "time" if texts and all(map(TIMESTAMP.fullmatch, texts)) else "text"
        ends, few = [min(texts), max(texts)] if kind == "time" else [], []
        if 0 < len(texts) <= MOST_LABELS:
            few, places = sorted(texts), np.argsort(sorted(range(len(texts)), key=texts.__getitem__))
            sample = np.append(places, np.nan)[np.searchsorted(distinct, sample)]
    has_range = ends and kind != "boolean"
    is_short = len(distinct) <= FEW_VALUES and all(len(str(value)) <= LONGEST_VALUE for value in few)
    description = ColumnDescription(
        name=name,
        kind=kind,
        n_distinct=len(distinct),
        n_missing=missing,
        min=ends[0] if has_range else None,
        max=ends[-1] if has_range else None,
        values=few if is_short else None,
    )
    labels = few if kind in ("integer", "boolean", "text") else ()
    return description, Profile(
        name, kind, sample, len(present), len(distinct), (ends[0], ends[-1]) if ends else (None, None), labels
    )


def _sample(column: Column, rows: Ints) -> Any:
    values = column.values[rows].astype(np.float64)
    values[~np.isfinite(values) if column.missing is None else column.missing[rows] | ~np.isfinite(values)] = np.nan
    return values


def _are_whole(values: Any) -> bool:
    return bool(len(values) and ((np.abs(values) < EXACT_INTEGERS) & (np.floor(values) == values)).all())


def _plain(values: Any) -> list[Any]:
    return list(np.datetime_as_string(values, timezone="UTC").tolist() if values.dtype.kind == "M" else values.tolist())


def slices_of(
    profiles: Sequence[Profile], columns: Mapping[str, Column], rows: Ints, taken: Collection[str]
) -> Iterator[SliceProposal]:
    """Groups as they are come first, then periods, then ranges of numbers."""
    free = [each for each in profiles if each.name not in taken and each.n_distinct > 1 and not each.is_output]
    free = [each for each in free if not each.says(SIDE_RESULT | {"weight", "name"})]
    times = [each for each in free if may_be_time(each, columns[each.name])][:MOST_SLICES]
    free = [each for each in free if each not in times and not each.is_identifier]
    for each in free:
        if each.labels and each.n_distinct <= (FEW_VALUES if each.kind == "text" else MOST_NUMBERS):
            yield SliceProposal(group_by=each.name)
    for each in times:
        if period := _period(each.name, columns[each.name].take(rows)):
            yield period
    for each in free:
        if each.is_amount and each.n_distinct > MOST_NUMBERS and each.present.any():
            yield in_quarters(each)


def in_quarters(profile: Profile) -> SliceProposal:
    quartiles = np.quantile(profile.sample[profile.present], [0.25, 0.5, 0.75], method="higher")
    # Enough digits to keep the edges apart, and no more.
    digits = 1 - int(np.floor(np.log10((quartiles[2] - quartiles[0]) or abs(quartiles[0]) or 1)))
    edges = sorted({round(edge, digits) for edge in quartiles.tolist()})
    return SliceProposal(group_by=profile.name, buckets={profile.name: edges})


def may_be_time(profile: Profile, column: Column) -> bool:
    if profile.kind == "text":
        return bool(column.texts) and all(map(DATE.match, (column.texts or ())[-3:]))
    if profile.kind not in ("integer", "number") or not profile.n_distinct:
        return profile.kind == "time"
    least, most = profile.ends
    is_recent = any(RECENT[0] * unit < least and most < RECENT[1] * unit for unit in (1, 1e3))
    return bool(least > 3e8 if profile.says(TIME) else is_recent and not profile.says(NO_TIME))


def _period(name: str, column: Column) -> SliceProposal | None:
    """The shortest that makes few enough slices."""
    try:
        starts = [datetime.fromisoformat(key) for key in bucketed(column, name, "1d", Calendar.of()).texts or () if key]
    except Invalid as refusal:
        is_ambiguous = "date_order" in refusal.detail
        return SliceProposal(group_by=name, buckets={name: "1mo"}, unsure=["date_order"]) if is_ambiguous else None
    days = (max(starts) - min(starts)).days + 1 if starts else 0
    period = next((period for period, length in PERIODS.items() if days / length <= MOST_PERIODS), "1y")
    return SliceProposal(group_by=name, buckets={name: period})
