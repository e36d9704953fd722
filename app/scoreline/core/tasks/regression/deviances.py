"""Tweedie deviances, for targets such as counts, claims and durations.

The textbook formula is a difference of large terms, and loses every digit of a close fit.
"""

import math
from dataclasses import dataclass
from typing import Annotated, Any, Self, TypeAlias

import numpy as np
from annotated_types import Interval

from scoreline.core.arrays import AnyWeights, Bools, Floats, for_each_row, reduce_rows
from scoreline.core.engine.declaration import Family
from scoreline.core.engine.rows import Rows
from scoreline.core.engine.summaries.arithmetic import LARGEST_LOG, blockwise, box_cox, normalised, scale_of
from scoreline.core.engine.summaries.base import Sample, Summary, Term
from scoreline.core.engine.summaries.means import Magnitude, MeanSquare, Moments
from scoreline.core.errors import Invalid
from scoreline.core.inference.intervals.methods import SKEWED_T, SKILL
from scoreline.core.tasks.regression.errors import CONSTANT, ForceFinite, forcing, r2, share_explained
from scoreline.core.tasks.regression.rows import COLUMNS, Outputs, RegressionRows, error, over_outputs, pairs, truth

SERIES_BELOW = 1e-3
ORDERS = range(6, 1, -1)


def unit_deviance(actual: Floats, expected: Floats, gap: Floats, power: float) -> Floats:
    """The deviance of each value for a `power` other than 0, given `gap` = actual - expected."""
    degree = 2 - power
    ratio = actual / expected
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
    excess = ratio - 1
    logs = np.log(ratio)
    sizes = np.abs(logs)
    expected = np.broadcast_to(expected, logs.shape)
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
    coefficients = [sum(degree**each for each in range(order - 1)) / math.factorial(order) for order in ORDERS]
    return np.asarray(np.polyval(coefficients, logs) * logs * logs)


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
        share, actual, expected = normalised(weights, *term.of(rows))
        has_values = reduce_rows(np.logical_or, actual != 0, share)
        scale = np.where(has_values, scale_of(actual, share), scale_of(expected, share))
        scales = for_each_row(scale, share)
        means = for_each_row(truth.mean / scale, share)
        gaps = truth.centred(actual, share)
        gaps *= for_each_row(truth.scale / scale, share)
        model = blockwise(lambda y, p, s: unit_deviance(y / s, p / s, (y - p) / s, power), actual, expected, scales)
        null = blockwise(lambda y, s, mean, gap: _about_mean(y / s, mean, gap, power), actual, scales, means, gaps)
        return cls(power, truth, scale, Magnitude.of(model, share).mean, Magnitude.of(null, share).mean)

    def merge(self, other: Self) -> Self:
        """A deviance is a Bregman divergence: that of the whole is that within the parts plus that between them."""
        if not (self.truth.weight.any() and other.truth.weight.any()):
            return self if self.truth.weight.any() else other
        truth = self.truth.merge(other.truth)
        scale = np.maximum(self.scale, other.scale)
        model = null = np.zeros(())
        for part in (self, other):
            share = part.truth.weight / truth.weight
            change = (part.scale / scale) ** (2 - self.power)
            gap = truth.gap(part.truth.measured(truth.scale)) * (truth.scale / scale)
            between = _about_mean((part.truth.mean / scale)[None], truth.mean / scale, gap[None], self.power)[0]
            model = model + share * part.model * change
            null = null + share * (part.null * change + between)
        return type(self)(self.power, truth, scale, model, null)


def _about_mean(actual: Floats, mean: Floats, gap: Floats, power: float) -> Floats:
    """A mean of 0 or less is no valid prediction, but a part of the rows may have one. It counts as the limit at 0."""
    deviances = unit_deviance(actual, mean, gap, power)
    if (mean > 0).all():
        return deviances
    limit = 2 * np.maximum(actual, 0) ** (2 - power) / ((1 - power) * (2 - power)) if power < 0 else 0
    return np.where(mean > 0, deviances, limit)


DEVIANCES = Family(
    "regression", columns=COLUMNS, better="lower", bounds=(0, None), apply=over_outputs, interval=SKEWED_T
)

Power: TypeAlias = Annotated[
    float,
    Interval(ge=-100, le=100),
    "The Tweedie power: 0 is normal, 1 Poisson, 2 Gamma, 3 inverse Gaussian. None lies between 0 and 1. "
    "Any but 0 needs y_pred above 0; from 1, y_true cannot be negative, and from 2 it must be above 0.",
]


def pairs_in_domain(rows: RegressionRows, *, power: Power = 0.0) -> tuple[Floats, Floats]:
    if 0 < power < 1:
        raise Invalid("invalid_option", "No Tweedie distribution has a power between 0 and 1.", "power")
    what = {1.0: "A Poisson deviance", 2.0: "A Gamma deviance"}.get(power, f"A Tweedie deviance of power {power:g}")
    if power >= 1:
        rows.require_above("y_true", rows.truth, 0, what, or_equal=power < 2)
    if power:
        rows.require_above("y_pred", rows.prediction, 0, what)
    return pairs(rows)


def tweedie(rows: RegressionRows, *, power: Power = 0.0) -> Floats:
    if not power:
        return blockwise(lambda y, p: (p - y) ** 2, rows.truth, rows.prediction)
    return blockwise(lambda y, p: unit_deviance(y, p, y - p, power), *pairs_in_domain(rows, power=power))


def poisson(rows: RegressionRows) -> Floats:
    return tweedie(rows, power=1.0)


def gamma(rows: RegressionRows) -> Floats:
    return tweedie(rows, power=2.0)


@DEVIANCES.metric()
def mean_tweedie_deviance(deviances: Annotated[Magnitude, tweedie]) -> Floats:
    """The Tweedie deviance: the mean of 2 (max(y, 0)^(2-p) / ((1-p) (2-p)) - y ŷ^(1-p) / (1-p) + ŷ^(2-p) / (2-p)).

    Here y is y_true, ŷ is y_pred and p is `power`. At 1 and 2 it is the limit.
    """
    return deviances.mean


@DEVIANCES.metric()
def mean_poisson_deviance(deviances: Annotated[Magnitude, poisson]) -> Floats:
    """The Poisson deviance: the mean of 2 (y_true ln(y_true / y_pred) - y_true + y_pred), for y_pred above 0."""
    return deviances.mean


@DEVIANCES.metric()
def mean_gamma_deviance(deviances: Annotated[Magnitude, gamma]) -> Floats:
    """The Gamma deviance: the mean of 2 (ln(y_pred / y_true) + y_true / y_pred - 1). Both must be above 0."""
    return deviances.mean


@DEVIANCES.metric(
    better="higher",
    bounds=(None, 1),
    undefined=f"{CONSTANT}, or under a negative power, its mean is not above 0",
    batched=lambda options: not options["power"],
    grouped=True,
    interval=SKILL,
)
def d2_tweedie(sample: Sample[Outputs], *, power: Power = 0.0, force_finite: ForceFinite = False) -> Floats:
    """D² of the Tweedie deviance: 1 - its mean / that of always predicting the mean. With `power` 0 it is R²."""
    if not power:
        squares = sample.summary(MeanSquare, term=Term(error))
        targets = sample.summary(Moments, term=Term(truth))
        return r2(squares, targets, sample.context, force_finite=force_finite)
    deviances = sample.summary(Deviances, term=Term(pairs_in_domain, (("power", power),)), power=power)
    targets = deviances.truth
    forced = forcing(force_finite, targets.weight, sample.context)
    share = share_explained(deviances.model, deviances.null, deviances.model == 0, forced)
    return np.where((targets.mean > 0) | (targets.second == 0), share, np.nan)
