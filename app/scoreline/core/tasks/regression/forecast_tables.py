"""Predicted distributions as tables hold them: in columns whose names give the levels, or in a row for each level."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from scoreline.core.arrays import Ints
from scoreline.core.columns import Collapsed, Column
from scoreline.core.engine.fields import numbers, refuse_cells
from scoreline.core.engine.prepared import Cases, refuse_missing
from scoreline.core.engine.rows import Inputs
from scoreline.core.errors import Invalid

NUMBER = r"(\d*\.?\d+(?:e-\d+)?)"
QUANTILE = re.compile(rf"(?:(?:.*[-_ .])?(?:q|ql|p|quantile|percentile)[-_ ]?)?{NUMBER}%?", re.IGNORECASE)
INTERVAL_END = re.compile(rf"(.+)-(lo|hi)-{NUMBER}")
"""Nixtla's names for the ends of a central interval, such as `model-lo-90`."""

MOST_CELLS_A_ROW = 8
"""A long table may lack some cells of its matrix, but not nearly all."""


class Draws(Collapsed):
    """The members of each row's ensemble, from a long table."""


class QuantileColumn(Collapsed):
    """The quantiles of each row, from a long table. Its headers are their levels."""


def named_levels(column: Column) -> list[float] | None:
    """The level of each column of a matrix, if all their names give one: `q0.1`, `p10` or `model-lo-80`."""
    names = column.headers
    if isinstance(column, QuantileColumn):
        return [float(name) for name in names]
    if len(names) < 2:
        return None
    levels = _central_levels(names) or _plain_levels(names)
    is_sound = levels and len(set(levels)) == len(levels) and all(0 < level < 1 for level in levels)
    return levels if is_sound else None


def named_alpha(lower: Column, upper: Column) -> float | None:
    """The share of rows that should fall outside, if the names of the two ends give it."""
    levels = _central_levels([*lower.headers, *upper.headers])
    return round(1 - abs(levels[1] - levels[0]), 12) if levels and len(levels) == 2 else None


def _central_levels(names: Sequence[str]) -> list[float] | None:
    """The model's own column, beside the ends of its intervals, stands for the median."""
    ends = [INTERVAL_END.fullmatch(name) for name in names]
    models = {end[1] if end else name.removesuffix("-median") for name, end in zip(names, ends, strict=True)}
    if len(models) != 1 or not any(ends):
        return None
    return [round(0.5 + float(end[3]) / (200 if end[2] == "hi" else -200), 12) if end else 0.5 for end in ends]


def _plain_levels(names: Sequence[str]) -> list[float] | None:
    levels = [float(match[1]) for name in names if (match := QUANTILE.fullmatch(name))]
    if len(levels) < len(names):
        return None
    if max(levels) < 1:
        return levels
    # The members of an ensemble are numbered: p1, p2, p3.
    is_numbering = max(levels) - min(levels) == len(levels) - 1
    return None if is_numbering else [round(level / 100, 12) for level in levels]


@dataclass(frozen=True)
class LongForecasts:
    """Turns columns with a row for each draw or level of a forecast into columns with a row for each forecast."""

    forecasts: Cases
    places: Ints
    """The column of the matrix that each row fills."""

    levels: list[float] | None
    may_miss: bool

    @classmethod
    def of(cls, inputs: Inputs) -> Self:
        if "quantile_by" in inputs and "sample_by" in inputs:
            raise Invalid("conflict", "A row is a quantile or a draw. Send quantile_by or sample_by.", "sample_by")
        field = "quantile_by" if "quantile_by" in inputs else "sample_by"
        further = {name: inputs[name] for name in ("series_id", "time", "cutoff") if name in inputs}
        forecasts = Cases.of(inputs, "forecast", "pair_by", further)
        places = forecasts.places(field, inputs[field])
        levels = None
        if field == "quantile_by":
            column = numbers(inputs[field], field)
            is_outside = (column.values <= 0) | (column.values >= 1)
            refuse_cells(column, field, is_outside, "out_of_domain", "A level lies between 0 and 1, such as 0.9.")
            # Levels that were computed, such as 1 - 0.9, differ from 0.1 in their last digits.
            levels, places = Column(column.values.round(12)).factors
        cells = len(forecasts.examples) * (int(places.max()) + 1)
        may_miss = inputs.get("missing") == "drop"
        if cells > len(places) * (MOST_CELLS_A_ROW if may_miss else 1):
            row = int(forecasts.examples[np.bincount(forecasts.codes).argmin()])
            detail = (
                f"Some forecasts lack values of {field} that others have. Keep those that all share with where, "
                'or send "missing": "drop" to leave a few such forecasts out.'
            )
            raise Invalid("unmatched_rows", detail, field, row)
        return cls(forecasts, places, levels, may_miss)

    def collapsed(self, name: str, column: Column) -> Column:
        if name in ("y_true", "y_pred") and not self.may_miss:
            refuse_missing(name, column, 'Fill it in, or send "missing": "drop" to leave such forecasts out.')
        if name != "y_pred":
            return self.forecasts.shared(name, column)
        matrix = self.forecasts.matrix(name, column, self.places, int(self.places.max()) + 1)
        gaps = np.isnan(matrix)
        missing = gaps if gaps.any() else None
        if self.levels is None:
            return Draws(matrix, missing=missing)
        return QuantileColumn(matrix, missing=missing, headers=tuple(map(str, self.levels)))
