"""The past of each series that is forecast, which scales its errors and gives its naive forecasts."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import cache, partial
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from scoreline.core.arrays import (
    BLOCK_CELLS,
    Floats,
    Index,
    Ints,
    Weights,
    count_leading,
    factorise,
    kinds,
    owners_of,
    run_starts,
    tally,
)
from scoreline.core.columns import Column, as_list
from scoreline.core.engine.fields import checked, finite, flat, numbers
from scoreline.core.engine.prepared import refuse_missing, with_gaps
from scoreline.core.engine.rows import KEPT, Inputs
from scoreline.core.engine.summaries.arithmetic import scale_of
from scoreline.core.errors import Invalid, Notice, quote
from scoreline.core.pairs import Levels

OVERLAP = Notice(
    "history_overlaps",
    "history reaches into the forecast. Only the rows before each series' first forecast are used. "
    "In a rolling back-test, name the column of forecast origins as cutoff.",
)


class History:
    """One series after another, each oldest first. A missing value is NaN."""

    def __init__(self, inputs: Inputs) -> None:
        if "history" in inputs and "y_train" in inputs:
            raise Invalid("conflict", "y_train and history both give the past. Send one of them.", "y_train")
        table = inputs["history"] if "history" in inputs else {"y_train": inputs["y_train"]}
        values = _past_values(table, may_miss=inputs.get("missing") == "drop")
        column = _past_series(table, inputs)
        series = np.zeros(len(values), np.int8) if column is None else column.values
        times = _key(table, "time").values if "time" in table else None
        order = _chronological(series, times)
        series = series[order]
        self.values: Floats = values[order]
        self.times = None if times is None else times[order]
        self.starts = np.flatnonzero(run_starts(series))
        self.lengths = np.diff(self.starts, append=len(values))
        self.ids = as_list(replace(column, values=series[self.starts])) if column else []

    def overlaps(self, inputs: Inputs) -> bool:
        """Whether it reaches the time of a forecast, with no `cutoff` to say what that forecast could see."""
        if self.times is None or "time" not in inputs or "cutoff" in inputs:
            return False
        latest = self.times[self.starts + self.lengths - 1]
        return bool((self._comparable(inputs, "time") <= latest[self._series_of(inputs)]).any())

    def pasts(self, inputs: Inputs) -> tuple["Pasts", Ints]:
        """The pasts that the rows could see, and that of each row. Later values would leak into scale and baseline."""
        series = self._series_of(inputs)
        owners = np.arange(len(self.lengths))
        codes = series
        if "cutoff" in inputs:
            examples, codes = kinds(series, inputs["cutoff"].values)
            owners = series[examples]
        if self.times is None or "time" not in inputs:
            if run_starts(owners).all():
                return Pasts(self, owners, self.lengths[owners]), codes
            detail = (
                "To cut the past at each cutoff, send it as the table history, and name its column of times as time."
            )
            raise Invalid("missing_column", detail, "time")
        scored = self._comparable(inputs, "time")
        count = partial(count_leading, self.times, self.starts[owners], self.lengths[owners])
        if "cutoff" in inputs:
            cutoffs = self._comparable(inputs, "cutoff")
            if (is_seen := scored <= cutoffs).any():
                detail = "cutoff is the last time that a forecast could see, so the row's time must come after it."
                raise Invalid("invalid_value", detail, "cutoff", int(is_seen.argmax()))
            lengths = count(np.less_equal, cutoffs[examples])
        else:
            firsts = np.full(len(owners), scored.max())
            # NumPy's quick loop takes no dates.
            kind = np.int64 if scored.dtype.kind == "M" else scored.dtype
            np.minimum.at(firsts.view(kind), series, scored.view(kind))
            lengths = count(np.less, firsts)
        if not lengths[codes].any():
            detail = "No row of history comes before the forecast. If time starts anew in each table, leave it out."
            raise Invalid("invalid_value", detail, "history")
        return Pasts(self, owners, lengths), codes

    def _comparable(self, inputs: Inputs, name: str) -> NDArray[Any]:
        column: Column = inputs[name]
        assert self.times is not None
        if column.texts is not None or (column.values.dtype.kind == "M") != (self.times.dtype.kind == "M"):
            detail = f"{name} and the times of history must both be dates, or both be numbers."
            raise Invalid("mixed_types", detail, "history")
        return column.values

    def _series_of(self, inputs: Inputs) -> Ints:
        if not self.ids or "series_id" not in inputs:
            return np.zeros(len(inputs["y_true"]), np.intp)
        distinct, codes = factorise(inputs["series_id"].values)
        ids = as_list(replace(inputs["series_id"], values=distinct))
        if ids == self.ids:
            return codes
        # One file may hold as text what another holds as numbers.
        places = {key: place for place, each in enumerate(self.ids) for key in (each, str(each))}
        found: Ints = np.array([places.get(each, places.get(str(each), -1)) for each in ids])[codes]
        row = int(found.argmin())
        if found[row] < 0:
            detail = f"The series {quote(ids[codes[row]])} has no rows in history. Add its past, or leave it out."
            raise Invalid("unknown_series", detail, "series_id", row)
        return found


class Pasts:
    """Each is the first values of a series: one for each series, or for each of its cutoffs, in order."""

    def __init__(self, history: History, series: Ints, lengths: Ints) -> None:
        self.history = history
        self.series = series
        self.lengths = lengths
        self.ends: Ints = history.starts[series] + lengths
        """The place in the history after the last value of each."""

        self.scales = cache(partial(_scales, history.values, history.starts[series], self.ends))

    def repeated(self, codes: Ints, steps: Ints | int, season: int) -> Floats:
        """The forecast that repeats the last season of each past; NaN where that is not known."""
        values = self.history.values
        season = min(season, len(values) + 1)
        # A history that stops at an earlier cutoff lacks the latest values that a forecast saw.
        is_known = (self.lengths >= season) & (
            run_starts(self.ends) | (self.lengths < self.history.lengths[self.series])
        )
        return np.where(is_known[codes], values.take(self.ends[codes] - season + steps % season, mode="clip"), np.nan)

    def steps(self, codes: Ints, times: NDArray[Any] | None, has_dropped: bool) -> Ints:
        """How many steps past its first forecast each row lies; -1 if some may be missing."""
        moments = _moments(codes, np.arange(len(codes)) if times is None else times)
        owners = codes[moments.examples]
        may_skip = has_dropped
        if times is not None and (known := self.history.times) is not None:
            ahead = times[moments.examples]
            gaps = ahead - np.where(run_starts(owners), known[self.ends[owners] - 1], np.roll(ahead, 1))
            # Months differ in length and weekends are skipped, so only a gap longer than any in the past is a sign.
            usual = np.diff(known)[np.diff(owners_of(self.history.lengths)) == 0]
            may_skip = bool(gaps.max() * 2 > usual.max() * 3) if usual.size else has_dropped
        return np.full(len(codes), -1) if may_skip else moments.codes - owners.searchsorted(codes)


def _scales(values: Floats, starts: Ints, ends: Ints, season: int, power: int) -> Floats:
    """For each past, the power mean of |the change over a season|; NaN if there is no change."""
    # A few whole series at a time stay in the processor's cache.
    cuts = np.flatnonzero(run_starts(starts // BLOCK_CELLS))[1:]
    blocks = zip(np.split(starts, cuts), np.split(ends, cuts), strict=True)
    return np.concatenate([_in_block(values, *block, season, power) for block in blocks])


def _in_block(values: Floats, starts: Ints, ends: Ints, season: int, power: int) -> Floats:
    """The pasts of a series share their start, so each adds only the changes since the one before it."""
    values = values[starts[0] : ends[-1]]
    season = min(season, len(values) + 1)
    ends = ends - starts[0]
    starts = starts - starts[0]
    changes = np.zeros(len(values) + 1)
    np.subtract(values[season:], values[:-season], out=changes[season:-1])
    np.abs(changes, out=changes)
    gaps = np.isnan(changes)
    counts = ends - starts - season
    if gaps.any():
        changes[gaps] = 0
        gaps_before = np.append(0, gaps.cumsum())
        counts -= gaps_before[ends] - gaps_before[np.minimum(starts + season, ends)]
    unit = 1.0 if power == 1 else scale_of(changes)
    terms = changes if power == 1 else (changes / unit) ** power
    firsts = np.minimum(np.maximum(starts + season, np.append(0, ends[:-1])), ends)
    totals = np.where(firsts < ends, np.add.reduceat(terms, np.column_stack([firsts, ends]).ravel())[::2], 0)
    # A running sum within each series, by doubling. One across them would lose a small series beside a large one.
    step = 1
    while (is_same := starts[step:] == starts[:-step]).any():
        totals[step:] += np.where(is_same, totals[:-step], 0)
        step *= 2
    return np.asarray(np.where((totals > 0) & (counts > 0), totals / counts, np.nan) ** (1 / power) * unit)


@dataclass(frozen=True, eq=False)
class Series:
    """The past of each row. Under each cutoff, a series counts as a series of its own."""

    pasts: Pasts
    codes: Ints
    weights: Weights = None
    """Each row's weight as it was sent, times its count."""

    steps: Callable[[], Ints] | None = None
    """`Pasts.steps` of the rows, as they lie in the whole request."""

    given_sizes: Floats | None = None

    @classmethod
    def of(cls, history: History, inputs: Inputs) -> Self:
        pasts, codes = history.pasts(inputs)
        weights = [inputs[name].values for name in ("sample_weight", "count") if name in inputs]
        times = inputs["time"].values if "time" in inputs else None
        steps = cache(partial(pasts.steps, codes, times, KEPT in inputs))
        return cls(pasts, codes, np.prod(weights, axis=0) if weights else None, steps)

    def sizes(self, weights: Weights = None) -> Floats:
        """For each row, the weight that was sent for its series, less any rows that `weights` leave out.

        A replicate changes it in no other way, so that a series which is drawn twice counts twice.
        """
        if self.given_sizes is not None:
            return self.given_sizes
        sent = self.weights
        if weights is not None:
            sent = np.where(weights > 0, 1.0 if sent is None else sent, 0)
        return tally(self.codes, int(self.codes.max()) + 1, sent).take(self.codes, axis=-1)

    def __getitem__(self, index: Index) -> Self:
        weights = None if self.weights is None else self.weights[index]
        steps = self.steps
        return type(self)(self.pasts, self.codes[index], weights, steps and (lambda: steps()[index]))

    def pack(self, truth: Floats) -> Floats:
        return np.column_stack([truth, self.codes, self.sizes()])

    def unpack(self, columns: Floats) -> Self:
        return type(self)(self.pasts, columns[:, 0].astype(np.intp), given_sizes=columns[:, 1])


def _past_values(table: Mapping[str, Column], *, may_miss: bool) -> Floats:
    hint = "Give its values the name of y_true's column, or name their column with y_train."
    if (sent := table.get("y_train", table.get("y_true"))) is None:
        raise Invalid("missing_column", f"history has no column of values. {hint}", "history")
    column = checked(sent, "history", flat, numbers)
    if not may_miss:
        refuse_missing("history", column, 'Fill it in, or send "missing": "drop" to skip the changes that it is in.')
    return with_gaps(column).values


def _past_series(table: Mapping[str, Column], inputs: Inputs) -> Column | None:
    if "series_id" in table:
        series = _key(table, "series_id")
        if "series_id" not in inputs and series.varies:
            raise Invalid("missing_column", "series_id is needed, since history holds several series.", "series_id")
        return series
    if "series_id" in inputs and inputs["series_id"].varies:
        detail = "series_id holds several series, so their past must be a table history with that column too."
        raise Invalid("missing_column", detail, "history")
    return None


def _key(table: Mapping[str, Column], name: str) -> Column:
    column = checked(table[name], f"history.{name}", flat, finite)
    refuse_missing(f"history.{name}", column)
    return column


def _chronological(series: NDArray[Any], times: NDArray[Any] | None) -> Index:
    """What puts each series together and in order. Without times, it keeps the order of its rows."""
    starts = run_starts(series)
    is_together = run_starts(np.sort(series[starts])).all()
    if is_together and (times is None or ((times[1:] > times[:-1]) | starts[1:]).all()):
        return slice(None)
    codes = factorise(series)[1]
    if times is None:
        return Levels(codes).order
    levels = _moments(codes, times)
    if not levels.starts.all():
        detail = "history has two rows for one series and time. Keep one, or tell the series apart with series_id."
        raise Invalid("repeated_key", detail, "history", int(levels.order[levels.starts.argmin()]))
    return levels.order


def _moments(codes: Ints, times: NDArray[Any]) -> Levels:
    """By series, and then by time."""
    return Levels(codes * len(codes) + Levels(times if times.dtype.kind == "f" else times.astype(np.int64)).codes)
