"""Power means and moments of logarithms, from ratios to one of the values. Neither takes replicates."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from scoreline.core.arrays import AnyWeights, Floats, for_each_row, reduce_rows, total_weight
from scoreline.core.engine.rows import Rows
from scoreline.core.engine.summaries.arithmetic import (
    LARGEST_LOG,
    blockwise,
    box_cox,
    carrying,
    log_ratio,
    total,
    weight_of,
)
from scoreline.core.engine.summaries.base import Summary, Term
from scoreline.core.engine.summaries.extremes import Extremes
from scoreline.core.engine.summaries.linearisation import Linearisation, along
from scoreline.core.engine.summaries.moments import Moments

NEAR_GEOMETRIC = 0.1
"""Below this power, the powers of all ratios lie so near 1 that their distance from 1 is what must be kept."""


@dataclass(frozen=True)
class PowerMean(Summary):
    power: float
    weight: Floats
    mean: Floats

    by_group = True

    @classmethod
    def summarise(cls, rows: Rows[Any], weights: AnyWeights, term: Term, power: float) -> Self:
        return cls.of(term.of(rows), weights, power)

    @classmethod
    def of(cls, values: Floats, weights: AnyWeights, power: float) -> Self:
        return cls(power, total_weight(len(values), weights), _power_mean(power, *carrying(weights, values)))

    def merge(self, other: Self) -> Self:
        return self.of(np.array([self.mean, other.mean]), np.array([self.weight, other.weight]), self.power)

    def linearised(self, axes: int, term: Term, power: float) -> Linearisation:
        def pull(slopes: Floats, rows: Rows[Any], weights: AnyWeights) -> Floats:
            away = box_cox(np.log(term.of(rows) / for_each_row(self.mean, weights)), power)
            return along([away], slopes * (self.mean / self.weight)[..., None], weights)

        point = self.mean[..., None]
        return Linearisation(point, point, lambda at: replace(self, mean=at[..., 0]), pull)


def _power_mean(power: float, weights: AnyWeights, values: Floats) -> Floats:
    if not len(values):
        return np.zeros(())
    # With this reference no ratio's power is above 1.
    reference = reduce_rows(np.maximum if power >= 0 else np.minimum, values, weights)
    weight, references = weight_of(values, weights), for_each_row(reference, weights)
    if abs(power) >= NEAR_GEOMETRIC:
        ratios = values / references if power > 0 else references / values
        ratios **= abs(power)
        return np.where(reference == 0, 0, reference * (total(ratios, weights) / weight) ** (1 / power))
    logs = values / references
    if not np.isfinite(np.log(logs, out=logs)).all():
        logs = np.where(np.isfinite(logs), logs, np.log(values) - np.log(references))
    mean = total(box_cox(logs, power), weights) / weight
    exponent = np.log1p(power * mean) / power if power else mean
    means = np.where(np.abs(exponent) < LARGEST_LOG, reference * np.exp(exponent), np.exp(np.log(reference) + exponent))
    return np.where(reference == 0, 0, means)


@dataclass(frozen=True)
class LogMoments(Summary):
    reference: Floats
    moments: Moments
    """Of ln(value / reference)."""

    by_group = True

    @classmethod
    def summarise(cls, rows: Rows[Any], weights: AnyWeights, term: Term) -> Self:
        values = term.of(rows)
        reference = np.nan_to_num(Extremes.of(values, weights).greatest, nan=1)
        logs = blockwise(lambda x, base: log_ratio(x, base, x - base), values, for_each_row(reference, weights))
        return cls(reference, Moments.of(logs, weights))

    def merge(self, other: Self) -> Self:
        if not (self.moments.weight and other.moments.weight):
            return self if self.moments.weight else other
        shift = log_ratio(other.reference, self.reference, other.reference - self.reference)
        # Logarithms are never large or tiny enough to need a unit of their own.
        moved = other.moments.measured(np.ones(()))
        return type(self)(self.reference, self.moments.merge(replace(moved, centre=moved.centre + shift)))
