"""Power means and moments of logarithms, for one set of weights. Both work on ratios to one of the values."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from scoreline.core.arrays import Floats, Weights, total_weight
from scoreline.core.engine.rows import Rows
from scoreline.core.engine.summaries.arithmetic import LARGEST_LOG, blockwise, carrying, log_ratio, total, weight_of
from scoreline.core.engine.summaries.base import Summary, Term
from scoreline.core.engine.summaries.moments import Moments
from scoreline.core.tasks.regression.deviance import box_cox

NEAR_GEOMETRIC = 0.1
"""Below this power, the powers of all ratios lie so near 1 that their distance from 1 is what must be kept."""


@dataclass(frozen=True)
class PowerMean(Summary):
    power: float
    weight: Floats
    mean: Floats

    @classmethod
    def summarise(cls, rows: Rows[Any], weights: Weights, term: Term, power: float) -> Self:
        return cls.of(term.of(rows), weights, power)

    @classmethod
    def of(cls, values: Floats, weights: Weights, power: float) -> Self:
        return cls(power, total_weight(len(values), weights), _power_mean(power, *carrying(weights, values)))

    def merge(self, other: Self) -> Self:
        return self.of(np.array([self.mean, other.mean]), np.array([self.weight, other.weight]), self.power)


def _power_mean(power: float, weights: Weights, values: Floats) -> Floats:
    # With this reference no ratio's power is above 1.
    reference = np.asarray(values.max(initial=0) if power >= 0 else values.min(initial=np.inf))
    if reference == 0:
        return reference
    weight = weight_of(values, weights)
    if abs(power) >= NEAR_GEOMETRIC:
        ratios = values / reference if power > 0 else reference / values
        ratios **= abs(power)
        return np.asarray(reference * (total(ratios, weights) / weight) ** (1 / power))
    logs = values / reference
    if not np.isfinite(np.log(logs, out=logs)).all():
        logs = np.log(values) - np.log(reference)
    mean = total(box_cox(logs, power), weights) / weight
    exponent = np.log1p(power * mean) / power if power else mean
    return np.asarray(
        reference * np.exp(exponent) if abs(exponent) < LARGEST_LOG else np.exp(np.log(reference) + exponent)
    )


@dataclass(frozen=True)
class LogMoments(Summary):
    reference: Floats
    moments: Moments
    """Of ln(value / reference)."""

    @classmethod
    def summarise(cls, rows: Rows[Any], weights: Weights, term: Term) -> Self:
        values = term.of(rows)
        reference = values[0 if weights is None else weights.argmax()]
        logs = blockwise(lambda block: log_ratio(block, reference, block - reference), values)
        return cls(reference, Moments.of(logs, weights))

    def merge(self, other: Self) -> Self:
        if not (self.moments.weight and other.moments.weight):
            return self if self.moments.weight else other
        shift = log_ratio(other.reference, self.reference, other.reference - self.reference)
        # Logarithms are never large or tiny enough to need a unit of their own.
        moved = other.moments.measured(np.ones(()))
        return type(self)(self.reference, self.moments.merge(replace(moved, centre=moved.centre + shift)))
