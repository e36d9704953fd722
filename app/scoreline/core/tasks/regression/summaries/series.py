"""The errors of each series, measured against its own past."""

from dataclasses import dataclass, replace
from typing import Annotated, ClassVar, Self, TypeAlias

import numpy as np
from annotated_types import Ge

from scoreline.core.arrays import Floats, Ints, Weights, factorise, tally
from scoreline.core.engine.summaries.statistic import Statistic
from scoreline.core.errors import Invalid
from scoreline.core.tasks.regression.rows import RegressionRows, absolute_error

Season: TypeAlias = Annotated[
    int | None, Ge(1), "The lag of the naive forecast, such as 7 for daily data. By default 1."
]


@dataclass(frozen=True)
class ScaledErrors(Statistic):
    """The mean over series of each one's mean error, in units of its naive forecast's error in the past."""

    left_out: Ints
    """The series whose past gives no scale."""

    power: ClassVar[int] = 1

    @classmethod
    def summarise(cls, rows: RegressionRows, weights: Weights, *, season: Season = None) -> Self:
        rows.context.require_one_output("A scaled error")
        history, series, power = rows.context.history, rows.series, cls.power
        if history is None or series is None:
            detail = "A scaled error needs the past: y_train for one series, or a table history for many."
            raise Invalid("missing_column", detail, "y_train")
        present, codes = rows.memo(ScaledErrors, lambda: factorise(series.codes))
        scales = history.scales(season or 1, power)[present]
        is_scaled = np.isfinite(scales)
        counts, sizes = is_scaled[codes], replace(series, codes=codes).sizes(weights)
        terms = np.where(counts, (absolute_error(rows) / scales[codes]) ** power, 0)
        per_weight = np.where(counts & (sizes > 0), 1 / sizes, 0)
        shares = per_weight if weights is None else per_weight * weights
        presence = tally(codes, len(present), shares)
        means = np.where(presence > 0, tally(codes, len(present), shares * terms) / presence, 0)
        errors, total = means ** (1 / power), presence.sum(axis=-1)
        value = np.vecdot(errors, presence) / total

        def influence(slope: Floats) -> Floats:
            slopes = np.where(means > 0, errors / means / power, 0)[codes]
            return np.asarray((errors[codes] - value + slopes * (terms - means[codes])) * per_weight * (slope / total))

        return cls(value, influence, present[~is_scaled])


class ScaledSquares(ScaledErrors):
    power = 2
