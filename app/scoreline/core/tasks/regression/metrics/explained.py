"""The share of a constant prediction's loss that the model removes."""

from typing import Annotated, TypeAlias

import numpy as np
from annotated_types import Interval

from scoreline.core.arrays import Bools, Floats
from scoreline.core.engine.declaration import Family
from scoreline.core.engine.summaries.arithmetic import blockwise
from scoreline.core.engine.summaries.comoments import Comoments
from scoreline.core.engine.summaries.distribution import Distribution
from scoreline.core.engine.summaries.magnitudes import Magnitude, MeanSquare
from scoreline.core.engine.summaries.moments import Moments
from scoreline.core.inference.intervals.methods import SKILL
from scoreline.core.tasks.regression.metrics.errors import Alpha, pinball, pinball_of
from scoreline.core.tasks.regression.metrics.outputs import COLUMNS, over_outputs, over_outputs_or_variance
from scoreline.core.tasks.regression.rows import Outputs, absolute_error, error, pairs, truth

CONSTANT = "the target is constant or has one row"

family = Family(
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


@family.metric()
def r2(
    squares: Annotated[MeanSquare, error],
    targets: Annotated[Moments, truth],
    context: Outputs,
    *,
    force_finite: ForceFinite = False,
) -> Floats:
    """The coefficient of determination: 1 - Σ (y_pred - y_true)² / Σ (y_true - the mean of y_true)²."""
    forced = forcing(force_finite, targets.weight, context)
    return share_explained(squares.measured(targets.scale), targets.second, squares.scaled == 0, forced)


@family.metric(
    weighted=False, undefined=f"{CONSTANT}, or there are no more than n_features + 1 rows", example={"n_features": 2}
)
def adjusted_r2(
    squares: Annotated[MeanSquare, error],
    targets: Annotated[Moments, truth],
    context: Outputs,
    *,
    n_features: Annotated[int, Interval(ge=0, le=2**53), "The number of predictors, without the intercept."],
    force_finite: ForceFinite = False,
) -> Floats:
    """1 - (1 - R²) (n - 1) / (n - `n_features` - 1), for n rows."""
    freedom = targets.weight - n_features - 1
    loss = squares.measured(targets.scale) * (targets.weight - 1) / freedom
    return np.where(freedom > 0, share_explained(loss, targets.second, squares.scaled == 0, force_finite), np.nan)


@family.metric()
def explained_variance(
    both: Annotated[Comoments, pairs], targets: Annotated[Moments, truth], *, force_finite: ForceFinite = False
) -> Floats:
    """1 - the variance of y_pred - y_true / the variance of y_true. Unlike R², it forgives a constant bias."""
    # Under a large bias the errors themselves are rounded, so their variance comes from that of each column.
    change = both.right.scale / both.left.scale
    loss = both.left.second + (both.right.second * change - 2 * both.covariance) * change
    # A comparison knows the denominator for the truth's own only where it comes from a summary of the truth alone.
    null = targets.measured(both.left.scale).second
    return share_explained(np.maximum(loss, 0), null, both.right.second == 0, force_finite)


@family.metric(apply=over_outputs, batched=False, grouped=True, undefined=f"{CONSTANT}, or alpha is 0 or 1")
def d2_pinball(
    losses: Annotated[Magnitude, pinball],
    targets: Annotated[Distribution, truth],
    context: Outputs,
    *,
    alpha: Alpha = 0.5,
    force_finite: ForceFinite = False,
) -> Floats:
    """1 - the mean pinball loss / that of always predicting the `alpha` quantile of y_true."""
    # Every value between the two that bracket the quantile has the same loss, and the lower one needs no rounding.
    best = targets.bracket(np.array([alpha]), "averaged_inverted_cdf")[0][..., 0]
    null = Magnitude.of(
        blockwise(lambda y, best: pinball_of(best - y, alpha), targets.values, targets.for_each_row(best)),
        targets.weights,
    )
    forced = forcing(force_finite, null.weight, context)
    return share_explained(losses.measured(null.scale), null.scaled, losses.scaled == 0, forced)


@family.metric(apply=over_outputs, batched=False, grouped=True)
def d2_absolute_error(
    errors: Annotated[Magnitude, absolute_error],
    targets: Annotated[Distribution, truth],
    context: Outputs,
    *,
    force_finite: ForceFinite = False,
) -> Floats:
    """1 - the mean absolute error / that of always predicting the median of y_true."""
    halved = Magnitude(errors.weight, errors.scale, errors.scaled / 2)
    return d2_pinball(halved, targets, context, alpha=0.5, force_finite=force_finite)
