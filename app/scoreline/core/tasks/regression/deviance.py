"""Tweedie deviances. The textbook formula is a difference of large terms, and loses every digit of a close fit."""

import math
from dataclasses import dataclass
from functools import lru_cache
from typing import Any, Self

import numpy as np

from scoreline.core.arrays import AnyWeights, Bools, Floats, for_each_row, reduce_rows
from scoreline.core.engine.rows import Rows
from scoreline.core.engine.summaries.arithmetic import LARGEST_LOG, blockwise, box_cox, carrying, scale_of
from scoreline.core.engine.summaries.base import Summary, Term
from scoreline.core.engine.summaries.magnitudes import Magnitude
from scoreline.core.engine.summaries.moments import Moments

SERIES_BELOW = 1e-3
ORDERS = range(6, 1, -1)


def unit_deviance(actual: Floats, expected: Floats, gap: Floats, power: float) -> Floats:
    """The deviance of each value for a `power` other than 0, given `gap` = actual - expected."""
    degree, ratio = 2 - power, actual / expected
    if power < 2 and (beyond := actual <= 0).any():
        # Most counts and claims are 0. They pass as a perfect fit, since picking them out is slow, and get their limit.
        relative = _relative(np.fmax(ratio, 0) + beyond, actual, expected, gap, degree, ~beyond)
        relative += beyond * (2 / degree)
        if power < 0:
            relative -= np.minimum(ratio, 0) * (2 / (degree - 1))
    else:
        relative = _relative(ratio, actual, expected, gap, degree)
    if degree:
        relative *= expected if degree == 1 else expected**degree
    return relative


def _relative(
    ratio: Floats, actual: Floats, expected: Floats, gap: Floats, degree: float, positive: Bools | None = None
) -> Floats:
    """The deviance over expected ** degree."""
    # Both come from the one rounded ratio, so that its rounding does not stand out when they cancel.
    excess, logs = ratio - 1, np.log(ratio)
    sizes, expected = np.abs(logs), np.broadcast_to(expected, logs.shape)
    if (far := sizes >= LARGEST_LOG).any():
        logs[far] = np.log(actual[far]) - np.log(expected[far])
    # Each form divides by what the other lets reach 0.
    term, divisor = (ratio * box_cox(logs, degree - 1), degree) if degree > 0.5 else (box_cox(logs, degree), degree - 1)
    relative = np.subtract(term, excess, out=excess)
    relative *= 2 / divisor
    is_close = sizes < SERIES_BELOW / max(1, abs(degree))
    if (close := np.nonzero(is_close if positive is None else is_close & positive))[0].size:
        relative[close] = 2 * _series(np.log1p(gap[close] / expected[close]), degree)
    return relative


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
