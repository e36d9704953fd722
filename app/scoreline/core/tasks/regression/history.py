"""The past of each series that is forecast, which scales its errors and gives its naive forecasts."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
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
    cells_of,
    factorise,
    owners_of,
    starts_of,
    tally,
)
from scoreline.core.columns import Column
from scoreline.core.engine import fields
from scoreline.core.engine.prepared import refuse_missing
from scoreline.core.engine.rows import KEPT, Inputs
from scoreline.core.engine.summaries.arithmetic import scale_of
from scoreline.core.errors import Invalid, Notice, quote
from scoreline.core.pairs import Levels, run_starts

OVERLAP = Notice(
    "history_overlaps", "history reaches into the forecast. Only the rows before each series' first forecast are used."
)


@dataclass(frozen=True, eq=False)
class Series:
    """The series of each row."""

    codes: Ints
    weights: Weights = None
    """Each row's weight as it was sent, times its count."""

    steps: Callable[[], Ints] | None = None
    """How many steps past its first forecast each row lies in the whole request; -1 if some may be missing."""

    given_sizes: Floats | None = None

    def sizes(self, weights: Weights = None) -> Floats:
        """For each row, the weight that was sent for its series, less any rows that `weights` leave out.

        A replicate changes it in no other way, so that a series which is drawn twice counts twice.
        """
        if self.given_sizes is not None:
            return self.given_sizes
        sent: Any = self.weights if weights is None else (weights > 0) * (1.0 if self.weights is None else self.weights)
        return tally(self.codes, int(self.codes.max()) + 1, sent).take(self.codes, axis=-1)

    def take(self, index: Index) -> Self:
        weights, steps = None if self.weights is None else self.weights[index], self.steps
        return type(self)(self.codes[index], weights, steps and (lambda: steps()[index]))

    def pack(self, truth: Floats) -> Floats:
        return np.column_stack([truth, self.codes, self.sizes()])

    @classmethod
    def unpack(cls, columns: Floats) -> Self:
        return cls(columns[:, 0].astype(np.intp), given_sizes=columns[:, 1])


@dataclass(frozen=True, eq=False)
class History:
    values: Floats
    """One series after another, each oldest first. A missing value is NaN."""

    lengths: Ints
    ids: list[Any] | None
    times: NDArray[Any] | None
    warnings: tuple[Notice, ...] = ()
    _scales: dict[tuple[int, int], Floats] = field(default_factory=dict, repr=False)

    @classmethod
    def of(cls, inputs: Inputs) -> Self | None:
        if "history" in inputs and "y_train" in inputs:
            raise Invalid("conflict", "y_train and history both give the past. Send one of them.", "y_train")
        if (table := {"y_train": inputs["y_train"]} if "y_train" in inputs else inputs.get("history")) is None:
            return None
        values = _past_values(table, may_miss=inputs.get("missing") == "drop")
        column = _past_series(table, inputs)
        series = np.zeros(len(values), np.int8) if column is None else column.values
        times = _key(table, "time").values if "time" in table else None
        if (order := _chronological(series, times)) is not None:
            values, series, times = values[order], series[order], None if times is None else times[order]
        starts = np.flatnonzero(run_starts(series))
        ids = None if column is None else _labelled(column, series[starts])
        history = cls(values, np.diff(starts, append=len(values)), ids, times)
        return history._before(times, inputs) if times is not None and "time" in inputs else history

    def _before(self, times: NDArray[Any], inputs: Inputs) -> Self:
        """Values from the time of a forecast on would leak into its scale and its baseline."""
        scored, codes, starts = inputs["time"].values, self._codes(inputs), starts_of(self.lengths)
        if (scored.dtype.kind == "M") != (times.dtype.kind == "M"):
            raise Invalid("mixed_types", "time holds dates in one table and numbers in the other.", "history")
        if (scored > times[starts + self.lengths - 1][codes]).all():
            return self
        firsts = np.full(len(starts), max(scored.max(), times.max()) + 1)
        np.minimum.at(firsts, codes, scored)
        lengths = np.add.reduceat(times < firsts.repeat(self.lengths), starts, dtype=np.intp)
        if not lengths[codes].any():
            detail = "No row of history comes before the forecast. If time starts anew in each table, leave it out."
            raise Invalid("invalid_value", detail, "history")
        kept = cells_of(starts, lengths)
        return type(self)(self.values[kept], lengths, self.ids, times[kept], (OVERLAP,))

    def _codes(self, inputs: Inputs) -> Ints:
        if self.ids is None or "series_id" not in inputs:
            return np.zeros(len(inputs["y_true"]), np.intp)
        distinct, codes = factorise(inputs["series_id"].values)
        ids = _labelled(inputs["series_id"], distinct)
        if ids == self.ids:
            return np.asarray(codes)
        # One file may hold as text what another holds as numbers.
        spelled: Any = str if isinstance(ids[0], str) != isinstance(self.ids[0], str) else lambda each: each
        places = {spelled(each): place for place, each in enumerate(self.ids)}
        found = np.array([places.get(spelled(each), -1) for each in ids])[codes]
        if found[row := int(found.argmin())] < 0:
            detail = f"The series {quote(ids[codes[row]])} has no rows in history. Add its past, or leave it out."
            raise Invalid("unknown_series", detail, "series_id", row)
        return np.asarray(found)

    def series_of(self, inputs: Inputs) -> Series:
        sides = [inputs[name].values for name in ("sample_weight", "count") if name in inputs]
        codes, times = self._codes(inputs), inputs["time"].values if "time" in inputs else None
        steps = cache(partial(self._steps, codes, times, KEPT in inputs))
        return Series(codes, np.prod(sides, axis=0) if sides else None, steps)

    def _steps(self, codes: Ints, times: NDArray[Any] | None, has_dropped: bool) -> Ints:
        moments = _moments(codes, np.arange(len(codes)) if times is None else times)
        owners, may_skip = codes[moments.examples], has_dropped
        if times is not None and self.times is not None:
            ends, ahead = self.lengths.cumsum() - 1, times[moments.examples]
            gaps = ahead - np.where(run_starts(owners), self.times[ends[owners]], np.roll(ahead, 1))
            # Months differ in length and weekends are skipped, so only a gap longer than any in the past is a sign.
            known = np.diff(self.times)[np.diff(owners_of(self.lengths)) == 0]
            may_skip = bool(gaps.max() * 2 > known.max() * 3) if known.size else has_dropped
        return np.full(len(codes), -1) if may_skip else moments.codes - owners.searchsorted(codes)

    def repeated(self, codes: Ints, steps: Ints | int, season: int) -> Floats:
        """The forecast that repeats the last season of each series; NaN where the past is shorter."""
        season = min(season, len(self.values) + 1)
        places = self.lengths.cumsum()[codes] - season + steps % season
        return np.where(self.lengths[codes] >= season, self.values.take(places, mode="clip"), np.nan)

    def scales(self, season: int, power: int) -> Floats:
        """For each series, the power mean of |the change over a season|; NaN if there is no change."""
        if (season, power) not in self._scales:
            # A few whole series at a time stay in the processor's cache.
            starts = starts_of(self.lengths)
            cuts = np.flatnonzero(run_starts(starts // BLOCK_CELLS))[1:]
            blocks = zip(np.split(self.values, starts[cuts]), np.split(self.lengths, cuts), strict=True)
            self._scales[season, power] = np.concatenate([_scale(*block, season, power) for block in blocks])
        return self._scales[season, power]


def _scale(values: Floats, lengths: Ints, season: int, power: int) -> Floats:
    season, starts, changes = min(season, len(values) + 1), starts_of(lengths), np.zeros(len(values) + 1)
    np.subtract(values[season:], values[:-season], out=changes[season:-1])
    changes[cells_of(starts, np.minimum(lengths, season))] = 0
    counts = lengths - season
    if (gaps := np.isnan(changes)).any():
        changes[gaps], counts = 0, counts - np.add.reduceat(gaps, starts, dtype=np.intp)
    np.abs(changes, out=changes)
    unit = 1.0 if power == 1 else scale_of(changes)
    totals = np.add.reduceat(changes if power == 1 else (changes / unit) ** power, starts)
    return np.asarray(np.where((totals > 0) & (counts > 0), totals / counts, np.nan) ** (1 / power) * unit)


def _past_values(table: Mapping[str, Column], *, may_miss: bool) -> Floats:
    hint = "Give its values the name of y_true's column, or name their column with y_train."
    if (sent := table.get("y_train", table.get("y_true"))) is None:
        raise Invalid("missing_column", f"history has no column of values. {hint}", "history")
    column = fields.checked(sent, "history", fields.flat, fields.numbers)
    if not may_miss:
        refuse_missing("history", column, 'Fill it in, or send "missing": "drop" to skip the changes that it is in.')
    return column.values if column.missing is None else np.where(column.missing, np.nan, column.values)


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
    column = fields.checked(table[name], f"history.{name}", fields.flat, fields.finite)
    refuse_missing(f"history.{name}", column)
    return column


def _labelled(column: Column, values: NDArray[Any]) -> list[Any]:
    labels: list[Any] = values.tolist()
    return labels if column.texts is None else list(map(column.texts.__getitem__, labels))


def _chronological(series: NDArray[Any], times: NDArray[Any] | None) -> Ints | None:
    """None if each series is together and in order already. Without times, it keeps the order of its rows."""
    starts = run_starts(series)
    is_together = run_starts(np.sort(series[starts])).all()
    if is_together and (times is None or ((times[1:] > times[:-1]) | starts[1:]).all()):
        return None
    codes = factorise(series)[1]
    if times is None:
        return Levels.of(codes).order
    levels = _moments(codes, times)
    if not levels.starts.all():
        detail = "history has two rows for one series and time. Keep one, or tell the series apart with series_id."
        raise Invalid("repeated_key", detail, "history", int(levels.order[levels.starts.argmin()]))
    return levels.order


def _moments(codes: Ints, times: NDArray[Any]) -> Levels:
    """By series, and then by time."""
    return Levels.of(codes * len(codes) + Levels.of(times if times.dtype.kind == "f" else times.astype(np.int64)).codes)
