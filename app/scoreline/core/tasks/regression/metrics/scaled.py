"""Errors of forecasts, in units of the error that a naive forecast made on each series' own past."""

from scoreline.core.engine.declaration import Family
from scoreline.core.engine.outcome import Outcome
from scoreline.core.errors import Notice, quote_some
from scoreline.core.inference.intervals.methods import ROOT_OF_MEAN, SKEWED_T
from scoreline.core.tasks.regression.rows import Outputs
from scoreline.core.tasks.regression.summaries.series import ScaledErrors, ScaledSquares

family = Family(
    "regression",
    shapes=("flat",),
    columns=("y_true", "y_pred", "series_id", "time"),
    better="lower",
    bounds=(0, None),
    undefined="the past is no longer than a season, or never changes from one season to the next",
    example={"y_train": [2, 4, 3, 6, 5, 4]},
)


@family.metric(aliases={"mean_absolute_scaled_error": {}}, interval=SKEWED_T)
def mase(errors: ScaledErrors, context: Outputs) -> Outcome:
    """The mean absolute error / the mean of |y(t) - y(t - `season`)| in the past. Many series count equally."""
    return _over_series(errors, context)


@family.metric(aliases={"root_mean_squared_scaled_error": {}}, interval=ROOT_OF_MEAN)
def rmsse(errors: ScaledSquares, context: Outputs) -> Outcome:
    """The root of the mean squared error / the mean of (y(t) - y(t - `season`))² in the past.

    The root is taken in each series, and many series count equally.
    """
    return _over_series(errors, context)


def _over_series(errors: ScaledErrors, context: Outputs) -> Outcome:
    ids = context.history and context.history.ids
    if not ids or not errors.left_out.size:
        return Outcome(errors.value)
    message = (
        f"The mean leaves out {len(errors.left_out):,} series whose past gives no scale, since it is no longer than "
        f"a season or never changes: {quote_some(ids[code] for code in errors.left_out)}."
    )
    return Outcome(errors.value, warnings=(Notice("unscaled_series", message),))
