"""How large the errors and deviances are, and what share of a constant prediction's loss the model removes."""

import math
from dataclasses import dataclass
from typing import Annotated, Any, Self, TypeAlias

import numpy as np
from annotated_types import Gt, Interval

from scoreline.core.arrays import (
    AnyWeights,
    Bools,
    Floats,
    Ints,
    Weights,
    for_each_row,
    reduce_rows,
    row_weights,
    starts_of,
)
from scoreline.core.engine.declaration import Family
from scoreline.core.engine.outcome import MAX_POINTS, MaxPoints, Outcome, Table, stack
from scoreline.core.engine.rows import Rows
from scoreline.core.engine.summaries.arithmetic import (
    LARGEST_LOG,
    SMALLEST,
    blockwise,
    box_cox,
    log_ratio,
    normalised,
    quotient,
    scale_of,
)
from scoreline.core.engine.summaries.base import Sample, Summary, Term, cheap
from scoreline.core.engine.summaries.distribution import Distribution
from scoreline.core.engine.summaries.means import Comoments, Extremes, Magnitude, MeanSquare, Moments
from scoreline.core.errors import Invalid
from scoreline.core.inference.intervals.methods import ROOT_OF_MEAN, SKEWED_T, SKILL, OrderStatistics
from scoreline.core.limits import REPLY_VALUES
from scoreline.core.tasks.regression.rows import (
    COLUMNS,
    Outputs,
    RegressionRows,
    absolute_error,
    absolute_truth,
    error,
    over_outputs,
    over_outputs_or_variance,
    pairs,
    prediction,
    truth,
)

ERRORS = Family("regression", columns=COLUMNS, better="lower", bounds=(0, None), apply=over_outputs, interval=SKEWED_T)

SquaredErrors: TypeAlias = Annotated[MeanSquare, error]
Targets: TypeAlias = Annotated[Moments, truth]
Alpha: TypeAlias = Annotated[float, Interval(ge=0, le=1), "The quantile that the model predicts."]


def log_error(rows: RegressionRows) -> Floats:
    rows.require_above("y_true", rows.truth, -1, "A logarithmic error")
    rows.require_above("y_pred", rows.prediction, -1, "A logarithmic error")
    return blockwise(lambda y, p: log_ratio(1 + p, 1 + y, p - y), rows.truth, rows.prediction)


@cheap
def relative_error(
    rows: RegressionRows,
    *,
    epsilon: Annotated[float | None, Gt(0), "A floor under |y_true|, which gives a zero target a value."] = None,
) -> Floats:
    def ratio(y: Floats, p: Floats) -> Floats:
        return np.abs((p - y) / (y if epsilon is None else np.maximum(np.abs(y), epsilon)))

    return blockwise(ratio, rows.truth, rows.prediction)


def symmetric_error(rows: RegressionRows) -> Floats:
    def share(y: Floats, p: Floats) -> Floats:
        larger = np.maximum(np.maximum(np.abs(y), np.abs(p)), SMALLEST)
        # Relative to the larger value, the sum cannot overflow, and 0/0 becomes 0.
        sizes = np.maximum(np.abs(y) / larger + np.abs(p) / larger, SMALLEST)
        return np.minimum(np.abs(p - y) / larger / sizes, 1)

    return blockwise(share, rows.truth, rows.prediction)


@cheap
def pinball(rows: RegressionRows, *, alpha: Alpha = 0.5) -> Floats:
    return blockwise(lambda y, p: pinball_of(p - y, alpha), rows.truth, rows.quantile(alpha))


def pinball_of(errors: Floats, alpha: float) -> Floats:
    return np.maximum(errors * (1 - alpha), errors * -alpha)


def huber(
    rows: RegressionRows, *, delta: Annotated[float, Gt(0), "The error at which the loss turns linear."] = 1.0
) -> Floats:
    def loss(y: Floats, p: Floats) -> Floats:
        size = np.abs(p - y)
        capped = np.minimum(size, delta)
        return capped * (size - capped / 2)

    return blockwise(loss, rows.truth, rows.prediction)


@ERRORS.metric(aliases={"mae": {}})
def mean_absolute_error(errors: Annotated[Magnitude, absolute_error]) -> Floats:
    """The mean absolute error: the mean of |y_pred - y_true|."""
    return errors.mean


@ERRORS.metric(aliases={"mse": {}})
def mean_squared_error(squares: SquaredErrors) -> Floats:
    """The mean squared error: the mean of (y_pred - y_true)²."""
    return squares.mean


@ERRORS.metric(aliases={"rmse": {}}, interval=ROOT_OF_MEAN)
def root_mean_squared_error(squares: SquaredErrors) -> Floats:
    """The root mean squared error: √(the mean of (y_pred - y_true)²), taken for each output."""
    return squares.root


@ERRORS.metric(interval=OrderStatistics(quantile_of=absolute_error))
def median_absolute_error(errors: Annotated[Distribution, absolute_error]) -> Floats:
    """The median absolute error: the median of |y_pred - y_true|."""
    return errors.median


@ERRORS.metric(interval=None)
def max_error(errors: Annotated[Extremes, absolute_error]) -> Floats:
    """The maximum error: the greatest |y_pred - y_true| among the rows with weight, taken for each output."""
    return errors.greatest


@ERRORS.metric(better=None, bounds=(None, None))
def mean_error(errors: Annotated[Moments, error]) -> Floats:
    """The mean error, or bias: the mean of y_pred - y_true. It is positive when the model predicts too much."""
    return errors.mean


@ERRORS.metric()
def mean_squared_log_error(squares: Annotated[MeanSquare, log_error]) -> Floats:
    """The mean squared logarithmic error: the mean of (ln(1 + y_pred) - ln(1 + y_true))². Both must be above -1."""
    return squares.mean


@ERRORS.metric(interval=ROOT_OF_MEAN)
def root_mean_squared_log_error(squares: Annotated[MeanSquare, log_error]) -> Floats:
    """The root mean squared logarithmic error: √(the mean of (ln(1 + y_pred) - ln(1 + y_true))²), above -1."""
    return squares.root


@ERRORS.metric(
    aliases={"mape": {}},
    undefined="a target is 0 and no epsilon is given; weighted_absolute_percentage_error allows zero targets",
)
def mean_absolute_percentage_error(errors: Annotated[Magnitude, relative_error]) -> Floats:
    """The mean absolute percentage error: the mean of |y_pred - y_true| / |y_true|, as a fraction: 0.1 is 10%."""
    return np.where(np.isinf(errors.mean), np.nan, errors.mean)


@ERRORS.metric(aliases={"wape": {}}, undefined="every target is 0", pools=True)
def weighted_absolute_percentage_error(
    errors: Annotated[Magnitude, absolute_error], sizes: Annotated[Magnitude, absolute_truth]
) -> Floats:
    """The weighted absolute percentage error: Σ |y_pred - y_true| / Σ |y_true|, as a fraction: 0.1 is 10%."""
    return quotient(errors.measured(sizes.scale), sizes.scaled)


@ERRORS.metric(aliases={"smape": {}}, bounds=(0, 2))
def symmetric_mean_absolute_percentage_error(errors: Annotated[Magnitude, symmetric_error]) -> Floats:
    """The symmetric MAPE: the mean of 2 |y_pred - y_true| / (|y_true| + |y_pred|), in which 0/0 counts as 0."""
    return np.minimum(2 * errors.mean, 2)


@ERRORS.metric(undefined="the mean target is 0", interval=ROOT_OF_MEAN)
def cv_rmse(squares: SquaredErrors, targets: Targets) -> Floats:
    """The coefficient of variation of the RMSE: RMSE / |the mean of y_true|."""
    return quotient(squares.root, np.abs(targets.mean))


@ERRORS.metric()
def mean_pinball_loss(losses: Annotated[Magnitude, pinball]) -> Floats:
    """The pinball, or quantile, loss: the mean of max(`alpha` e, (`alpha` - 1) e), for e = y_true - y_pred."""
    return losses.mean


@ERRORS.metric()
def huber_loss(losses: Annotated[Magnitude, huber]) -> Floats:
    """Huber's loss: the mean of e² / 2 for errors e up to `delta` in size, and `delta` (|e| - `delta` / 2) beyond."""
    return losses.mean


CONSTANT = "the target is constant or has one row"

EXPLAINED = Family(
    "regression",
    columns=COLUMNS,
    better="higher",
    bounds=(None, 1),
    undefined=CONSTANT,
    apply=over_outputs_or_variance,
    interval=SKILL,
)

ForceFinite: TypeAlias = Annotated[bool, "On a constant target, give 1 for a perfect fit and 0 otherwise, not null."]


def share_explained(loss: Floats, null: Floats, perfect: Bools, forced: Bools | bool) -> Floats:
    """`perfect` stands apart because a tiny loss can round to 0 in the unit of the `null` loss."""
    return np.where(null > 0, 1 - loss / null, np.where(forced, perfect, np.nan))


def forcing(force_finite: bool, weight: Floats, context: Outputs) -> Bools | bool:
    """As in scikit-learn, a single row has no value even so."""
    return force_finite and (context.weighted or weight >= 2)


@EXPLAINED.metric()
def r2(
    squares: SquaredErrors,
    targets: Targets,
    context: Outputs,
    *,
    force_finite: ForceFinite = False,
) -> Floats:
    """The coefficient of determination: 1 - Σ (y_pred - y_true)² / Σ (y_true - the mean of y_true)²."""
    forced = forcing(force_finite, targets.weight, context)
    return share_explained(squares.measured(targets.scale), targets.second, squares.scaled == 0, forced)


@EXPLAINED.metric(
    weighted=False, undefined=f"{CONSTANT}, or there are no more than n_features + 1 rows", example={"n_features": 2}
)
def adjusted_r2(
    squares: SquaredErrors,
    targets: Targets,
    context: Outputs,
    *,
    n_features: Annotated[int, Interval(ge=0, le=2**53), "The number of predictors, without the intercept."],
    force_finite: ForceFinite = False,
) -> Floats:
    """Adjusted R²: 1 - (1 - R²) (n - 1) / (n - `n_features` - 1), for n rows."""
    freedom = targets.weight - n_features - 1
    loss = squares.measured(targets.scale) * (targets.weight - 1) / freedom
    return np.where(freedom > 0, share_explained(loss, targets.second, squares.scaled == 0, force_finite), np.nan)


@EXPLAINED.metric()
def explained_variance(
    both: Annotated[Comoments, pairs], targets: Targets, *, force_finite: ForceFinite = False
) -> Floats:
    """Explained variance: 1 - Var(y_pred - y_true) / Var(y_true). Unlike R², it forgives a constant bias."""
    # Under a large bias the errors themselves are rounded, so their variance comes from that of each column.
    change = both.right.scale / both.left.scale
    loss = both.left.second + (both.right.second * change - 2 * both.covariance) * change
    # A comparison knows the denominator for the truth's own only where it comes from a summary of the truth alone.
    null = targets.measured(both.left.scale).second
    return share_explained(np.maximum(loss, 0), null, both.right.second == 0, force_finite)


@EXPLAINED.metric(apply=over_outputs, batched=False, grouped=True, undefined=f"{CONSTANT}, or alpha is 0 or 1")
def d2_pinball(
    losses: Annotated[Magnitude, pinball],
    targets: Annotated[Distribution, truth],
    context: Outputs,
    *,
    alpha: Alpha = 0.5,
    force_finite: ForceFinite = False,
) -> Floats:
    """D² of the pinball loss: 1 - the mean pinball loss / that of always predicting the `alpha` quantile of y_true."""
    # Every value between the two that bracket the quantile has the same loss, and the lower one needs no rounding.
    best = targets.bracket(np.array([alpha]), "averaged_inverted_cdf")[0][..., 0]
    null = Magnitude.of(
        blockwise(lambda y, best: pinball_of(best - y, alpha), targets.values, targets.for_each_row(best)),
        targets.weights,
    )
    forced = forcing(force_finite, null.weight, context)
    return share_explained(losses.measured(null.scale), null.scaled, losses.scaled == 0, forced)


@EXPLAINED.metric(apply=over_outputs, batched=False, grouped=True)
def d2_absolute_error(
    errors: Annotated[Magnitude, absolute_error],
    targets: Annotated[Distribution, truth],
    context: Outputs,
    *,
    force_finite: ForceFinite = False,
) -> Floats:
    """D² of the absolute error: 1 - the mean absolute error / that of always predicting the median of y_true."""
    halved = Magnitude(errors.weight, errors.scale, errors.scaled / 2)
    return d2_pinball(halved, targets, context, alpha=0.5, force_finite=force_finite)


POINTS = Family("regression", columns=COLUMNS, weighted=False, batched=False)


@POINTS.metric()
def prediction_error(
    actual: Annotated[Distribution, truth],
    predicted: Annotated[Distribution, prediction],
    *,
    max_points: MaxPoints = MAX_POINTS,
) -> Outcome:
    """The prediction error plot: actual, predicted and residual (actual - predicted), in the order of the rows.

    Past `max_points` it is a fixed random sample of the rows, with the least and the greatest of each column.
    Several outputs are stacked, with an `output` column.
    """
    outputs = [np.atleast_2d(each.values.T) for each in (actual, predicted)]
    size = len(actual.values) if actual.weights is None else int(actual.weights.sum())
    points = min(size, max_points or size)
    REPLY_VALUES.check(3 * points * len(outputs[0]), "max_points")
    sampled = np.arange(size) if points == size else np.random.default_rng(0).choice(size, points, replace=False)
    curves = [
        _curve(across, up, row_weights(actual.weights), sampled, size) for across, up in zip(*outputs, strict=True)
    ]
    return Outcome(curve=curves[0] if len(curves) == 1 else stack("output", range(len(curves)), curves))


def _curve(actual: Floats, predicted: Floats, counts: Weights, places: Ints, size: int) -> Table:
    """`places` count each repeat of a row, of which there are `size` in all."""
    residual = actual - predicted
    starts = None if counts is None else starts_of(counts.astype(np.intp))
    if len(places) < size:
        rows = [pick(column) for column in (residual, actual, predicted) for pick in (np.argmax, np.argmin)]
        wanted = np.concatenate([rows if starts is None else starts[rows], places])
        firsts = np.sort(np.unique(wanted, return_index=True)[1])
        places = np.sort(wanted[firsts[: len(places)]])
    kept = places if starts is None else starts.searchsorted(places, side="right") - 1
    return {"actual": actual[kept], "predicted": predicted[kept], "residual": residual[kept]}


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


@ERRORS.metric()
def mean_tweedie_deviance(deviances: Annotated[Magnitude, tweedie]) -> Floats:
    """The Tweedie deviance: the mean of 2 (max(y, 0)^(2-p) / ((1-p) (2-p)) - y ŷ^(1-p) / (1-p) + ŷ^(2-p) / (2-p)).

    Here y is y_true, ŷ is y_pred and p is `power`. At 1 and 2 it is the limit.
    """
    return deviances.mean


@ERRORS.metric()
def mean_poisson_deviance(deviances: Annotated[Magnitude, poisson]) -> Floats:
    """The Poisson deviance: the mean of 2 (y_true ln(y_true / y_pred) - y_true + y_pred), for y_pred above 0."""
    return deviances.mean


@ERRORS.metric()
def mean_gamma_deviance(deviances: Annotated[Magnitude, gamma]) -> Floats:
    """The Gamma deviance: the mean of 2 (ln(y_pred / y_true) + y_true / y_pred - 1). Both must be above 0."""
    return deviances.mean


@EXPLAINED.metric(
    apply=over_outputs,
    undefined=f"{CONSTANT}, or under a negative power, its mean is not above 0",
    batched=lambda options: not options["power"],
    grouped=True,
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
