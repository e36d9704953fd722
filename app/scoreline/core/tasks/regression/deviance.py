"""Tweedie deviances. The textbook formula is a difference of large terms, and loses every digit of a close fit."""

import math
from dataclasses import dataclass
from functools import lru_cache
from typing import Any, Self

import numpy as np

from scoreline.core.arrays import AnyWeights, Floats, for_each_row, reduce_rows
from scoreline.core.engine.rows import Rows
from scoreline.core.engine.summaries.arithmetic import LARGEST_LOG, blockwise, box_cox, carrying, scale_of
from scoreline.core.engine.summaries.base import Summary, Term
from scoreline.core.engine.summaries.magnitudes import Magnitude
from scoreline.core.engine.summaries.moments import Moments

SERIES_BELOW = 1e-3
ORDERS = range(6, 1, -1)


def unit_deviance(actual: Floats, expected: Floats, gap: Floats, power: float) -> Floats:
    """The deviance of each value for a `power` other than 0, given `gap` = actual - expected."""
    # Both come from the one rounded ratio, so that its rounding does not stand out when they cancel.
    degree, ratio = 2 - power, actual / expected
    excess, logs = ratio - 1, np.log(ratio)
    sizes = np.abs(logs)
    if (far := np.nonzero(sizes >= LARGEST_LOG))[0].size:
        logs[far] = np.log(actual[far]) - np.log(np.broadcast_to(expected, logs.shape)[far])
    # Each form divides by what the other lets reach 0.
    if power < 1.5:
        relative = (ratio * box_cox(logs, degree - 1) - excess) / degree
    else:
        relative = (box_cox(logs, degree) - excess) / (degree - 1)
    if (close := np.nonzero(sizes < SERIES_BELOW / max(1, abs(degree))))[0].size:
        relative[close] = _series(np.log1p(gap[close] / np.broadcast_to(expected, logs.shape)[close]), degree)
    if power < 2 and (beyond := np.nonzero(actual <= 0))[0].size:
        relative[beyond] = 1 / degree - ((excess[beyond] + 1) / (degree - 1) if power < 0 else 0)
    relative *= 2
    return relative * expected**degree if degree else relative


def _series(logs: Floats, degree: float) -> Floats:
    """The Taylor series in ln(actual / expected), which serves where the two nearly agree."""
    return np.asarray(np.polyval(_coefficients(degree), logs) * logs * logs)


@lru_cache(64)
def _coefficients(degree: float) -> Floats:
    return np.array([sum(degree**each for each in range(order - 1)) / math.factorial(order) for order in ORDERS])


@dataclass(frozen=True)
class Deviances(Summary):
    """The mean deviance of the predictions, and that of always predicting the mean. It takes no replicates."""

    power: float
    truth: Moments
    scale: Floats
    """What the values were divided by, so that their powers stay in range."""

    model: Floats
    null: Floats

    by_group = True

    @classmethod
    def summarise(cls, rows: Rows[Any], weights: AnyWeights, term: Term, power: float) -> Self:
        """`term` gives the true and the predicted values."""
        truth = Moments.of(term.of(rows)[0], weights)
        share, actual, expected = carrying(weights, *term.of(rows))
        has_values = reduce_rows(np.logical_or, actual != 0, share)
        scale = np.where(has_values, scale_of(actual, share), scale_of(expected, share))
        scales, means = for_each_row(scale, share), for_each_row(truth.mean / scale, share)
        gaps = truth.centred(actual, share)
        gaps *= for_each_row(truth.scale / scale, share)
        model = blockwise(lambda y, p, s: unit_deviance(y / s, p / s, (y - p) / s, power), actual, expected, scales)
        null = blockwise(lambda y, s, mean, gap: _about_mean(y / s, mean, gap, power), actual, scales, means, gaps)
        return cls(power, truth, scale, Magnitude.of(model, share).mean, Magnitude.of(null, share).mean)

    def merge(self, other: Self) -> Self:
        """A deviance is a Bregman divergence: that of the whole is that within the parts plus that between them."""
        if not (self.truth.weight.any() and other.truth.weight.any()):
            return self if self.truth.weight.any() else other
        truth, scale = self.truth.merge(other.truth), np.maximum(self.scale, other.scale)
        model = null = np.zeros(())
        for part in (self, other):
            share, change = part.truth.weight / truth.weight, (part.scale / scale) ** (2 - self.power)
            gap = truth.gap(part.truth.measured(truth.scale)) * (truth.scale / scale)
            between = _about_mean((part.truth.mean / scale)[None], truth.mean / scale, gap[None], self.power)[0]
            model, null = model + share * part.model * change, null + share * (part.null * change + between)
        return type(self)(self.power, truth, scale, model, null)


def _about_mean(actual: Floats, mean: Floats, gap: Floats, power: float) -> Floats:
    """A mean of 0 or less is no valid prediction, but a part of the rows may have one. It counts as the limit at 0."""
    deviances = unit_deviance(actual, mean, gap, power)
    if (mean > 0).all():
        return deviances
    limit = 2 * np.maximum(actual, 0) ** (2 - power) / ((1 - power) * (2 - power)) if power < 0 else 0
    return np.where(mean > 0, deviances, limit)
