"""Tweedie deviances, for targets such as counts, claims and durations."""

from typing import Annotated, TypeAlias

import numpy as np
from annotated_types import Interval

from scoreline.core.arrays import Floats
from scoreline.core.engine.declaration import Family
from scoreline.core.engine.summaries.arithmetic import blockwise
from scoreline.core.engine.summaries.base import Sample, Term
from scoreline.core.engine.summaries.magnitudes import Magnitude, MeanSquare
from scoreline.core.engine.summaries.moments import Moments
from scoreline.core.errors import Invalid
from scoreline.core.inference.intervals.methods import SKEWED_T, SKILL
from scoreline.core.tasks.regression.deviance import Deviances, unit_deviance
from scoreline.core.tasks.regression.metrics.explained import CONSTANT, ForceFinite, forcing, r2, share_explained
from scoreline.core.tasks.regression.metrics.outputs import COLUMNS, over_outputs
from scoreline.core.tasks.regression.rows import Outputs, RegressionRows, error, pairs, truth

family = Family("regression", columns=COLUMNS, better="lower", bounds=(0, None), apply=over_outputs, interval=SKEWED_T)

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


@family.metric()
def mean_tweedie_deviance(deviances: Annotated[Magnitude, tweedie]) -> Floats:
    """The mean of 2 (max(y, 0)^(2-p) / ((1-p) (2-p)) - y ŷ^(1-p) / (1-p) + ŷ^(2-p) / (2-p)), or its limit.

    Here y is y_true, ŷ is y_pred and p is `power`.
    """
    return deviances.mean


@family.metric()
def mean_poisson_deviance(deviances: Annotated[Magnitude, poisson]) -> Floats:
    """The mean of 2 (y_true ln(y_true / y_pred) - y_true + y_pred), for y_true of 0 or more and y_pred above 0."""
    return deviances.mean


@family.metric()
def mean_gamma_deviance(deviances: Annotated[Magnitude, gamma]) -> Floats:
    """The mean of 2 (ln(y_pred / y_true) + y_true / y_pred - 1). Both must be above 0."""
    return deviances.mean


@family.metric(
    better="higher",
    bounds=(None, 1),
    undefined=f"{CONSTANT}, or under a negative power, its mean is not above 0",
    batched=lambda options: not options["power"],
    grouped=True,
    interval=SKILL,
)
def d2_tweedie(sample: Sample[Outputs], *, power: Power = 0.0, force_finite: ForceFinite = False) -> Floats:
    """1 - the mean Tweedie deviance / that of always predicting the mean of y_true. With `power` 0 it is R²."""
    if not power:
        squares, targets = sample.summary(MeanSquare, term=Term(error)), sample.summary(Moments, term=Term(truth))
        return r2(squares, targets, sample.context, force_finite=force_finite)
    deviances = sample.summary(Deviances, term=Term(pairs_in_domain, (("power", power),)), power=power)
    targets = deviances.truth
    forced = forcing(force_finite, targets.weight, sample.context)
    share = share_explained(deviances.model, deviances.null, deviances.model == 0, forced)
    return np.where((targets.mean > 0) | (targets.second == 0), share, np.nan)
