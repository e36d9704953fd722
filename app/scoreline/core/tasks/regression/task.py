"""The declaration of the task: its fields, its rows, its families of metrics and its default set."""

from scoreline.core.engine.task import Task
from scoreline.core.tasks.regression.dummy import DummyRegressor
from scoreline.core.tasks.regression.fields import RegressionFields
from scoreline.core.tasks.regression.metrics import (
    correlations,
    deviances,
    errors,
    explained,
    forecasts,
    orders,
    points,
    scaled,
)
from scoreline.core.tasks.regression.outline import OUTLINE
from scoreline.core.tasks.regression.recognition import recognise
from scoreline.core.tasks.regression.rows import Outputs, RegressionRows

DEFAULTS = (
    "mean_absolute_error",
    "mean_squared_error",
    "root_mean_squared_error",
    "r2",
    "weighted_absolute_percentage_error",
    "mean_absolute_percentage_error",
    "median_absolute_error",
    "mean_error",
    "max_error",
)


def default_names(context: Outputs) -> list[str]:
    names = []
    if "quantiles" in context.shared:
        names.append("crps")
    elif context.has_points or not context.has_bounds:
        names += [*DEFAULTS, *(["mase", "rmsse"] if context.history else [])]
    # Points with no truth are refused: most likely its column was not named.
    is_scored = context.has_bounds and (context.has_truth or not names)
    return names + (["interval_coverage", "interval_width"] if is_scored else [])


TASK = Task(
    "regression",
    RegressionFields,
    RegressionRows,
    [each.family for each in (errors, explained, deviances, correlations, orders, scaled, forecasts, points)],
    default_names,
    recognise=recognise,
    dummy=DummyRegressor,
    outline=OUTLINE,
    losses=("mean_absolute_error", "crps", "winkler_score"),
)
