"""How large the errors are, in the target's unit or relative to the target."""

from typing import Annotated, TypeAlias

import numpy as np
from annotated_types import Gt, Interval

from scoreline.core.arrays import Floats
from scoreline.core.engine.declaration import Family
from scoreline.core.engine.summaries.arithmetic import SMALLEST, blockwise, log_ratio, quotient
from scoreline.core.engine.summaries.distribution import Distribution
from scoreline.core.engine.summaries.extremes import Extremes
from scoreline.core.engine.summaries.magnitudes import Magnitude, MeanSquare
from scoreline.core.engine.summaries.moments import Moments
from scoreline.core.inference.intervals.methods import ROOT_OF_MEAN, SKEWED_T, OrderStatistics
from scoreline.core.tasks.regression.metrics.outputs import COLUMNS, over_outputs
from scoreline.core.tasks.regression.rows import RegressionRows, absolute_error, absolute_truth, error, truth

family = Family("regression", columns=COLUMNS, better="lower", bounds=(0, None), apply=over_outputs, interval=SKEWED_T)

Alpha: TypeAlias = Annotated[float, Interval(ge=0, le=1), "The quantile that the model predicts."]


def log_error(rows: RegressionRows) -> Floats:
    rows.require_above("y_true", rows.truth, -1, "A logarithmic error")
    rows.require_above("y_pred", rows.prediction, -1, "A logarithmic error")
    return blockwise(lambda y, p: log_ratio(1 + p, 1 + y, p - y), rows.truth, rows.prediction)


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


def pinball(rows: RegressionRows, *, alpha: Alpha = 0.5) -> Floats:
    return blockwise(lambda y, p: pinball_of(p - y, alpha), rows.truth, rows.prediction)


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


@family.metric(aliases={"mae": {}})
def mean_absolute_error(errors: Annotated[Magnitude, absolute_error]) -> Floats:
    """The mean of |y_pred - y_true|."""
    return errors.mean


@family.metric(aliases={"mse": {}})
def mean_squared_error(squares: Annotated[MeanSquare, error]) -> Floats:
    """The mean of (y_pred - y_true)²."""
    return squares.mean


@family.metric(aliases={"rmse": {}}, interval=ROOT_OF_MEAN)
def root_mean_squared_error(squares: Annotated[MeanSquare, error]) -> Floats:
    """The square root of the mean of (y_pred - y_true)², taken for each output before they are combined."""
    return squares.root


@family.metric(interval=OrderStatistics(quantile_of=absolute_error))
def median_absolute_error(errors: Annotated[Distribution, absolute_error]) -> Floats:
    """The median of |y_pred - y_true|."""
    return errors.median


@family.metric(interval=None)
def max_error(errors: Annotated[Extremes, absolute_error]) -> Floats:
    """The greatest |y_pred - y_true| among the rows with weight, taken for each output before they are combined."""
    return errors.greatest


@family.metric(better=None, bounds=(None, None))
def mean_error(errors: Annotated[Moments, error]) -> Floats:
    """The bias: the mean of y_pred - y_true. It is positive when the model predicts too much."""
    return errors.mean


@family.metric()
def mean_squared_log_error(squares: Annotated[MeanSquare, log_error]) -> Floats:
    """The mean of (ln(1 + y_pred) - ln(1 + y_true))². Both must be above -1."""
    return squares.mean


@family.metric(interval=ROOT_OF_MEAN)
def root_mean_squared_log_error(squares: Annotated[MeanSquare, log_error]) -> Floats:
    """The square root of the mean of (ln(1 + y_pred) - ln(1 + y_true))². Both must be above -1."""
    return squares.root


@family.metric(
    aliases={"mape": {}},
    undefined="a target is 0 and no epsilon is given; weighted_absolute_percentage_error allows zero targets",
)
def mean_absolute_percentage_error(errors: Annotated[Magnitude, relative_error]) -> Floats:
    """The mean of |y_pred - y_true| / |y_true|, as a fraction: 0.1 is 10%."""
    return np.where(np.isinf(errors.mean), np.nan, errors.mean)


@family.metric(aliases={"wape": {}}, undefined="every target is 0")
def weighted_absolute_percentage_error(
    errors: Annotated[Magnitude, absolute_error], sizes: Annotated[Magnitude, absolute_truth]
) -> Floats:
    """Σ |y_pred - y_true| / Σ |y_true|, as a fraction: 0.1 is 10%."""
    return quotient(errors.measured(sizes.scale), sizes.scaled)


@family.metric(aliases={"smape": {}}, bounds=(0, 2))
def symmetric_mean_absolute_percentage_error(errors: Annotated[Magnitude, symmetric_error]) -> Floats:
    """The mean of 2 |y_pred - y_true| / (|y_true| + |y_pred|), in which 0/0 counts as 0."""
    return np.minimum(2 * errors.mean, 2)


@family.metric(undefined="the mean target is 0", interval=ROOT_OF_MEAN)
def cv_rmse(squares: Annotated[MeanSquare, error], targets: Annotated[Moments, truth]) -> Floats:
    """The root mean squared error / |the mean of y_true|."""
    return quotient(squares.root, np.abs(targets.mean))


@family.metric()
def mean_pinball_loss(losses: Annotated[Magnitude, pinball]) -> Floats:
    """The mean of `alpha` times each shortfall of y_pred below y_true, and 1 - `alpha` times each excess."""
    return losses.mean


@family.metric()
def huber_loss(losses: Annotated[Magnitude, huber]) -> Floats:
    """The mean of e² / 2 for errors e up to `delta` in size, and of `delta` (|e| - `delta` / 2) for larger ones."""
    return losses.mean
