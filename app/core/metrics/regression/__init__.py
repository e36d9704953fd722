"""Regression, with one output or several."""

from app.core.metrics.declaration import Task
from app.core.metrics.regression import correlations, deviances, errors, explained, points
from app.core.rows.regression import RegressionRows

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

TASK = Task(
    "regression",
    RegressionRows,
    [each.metrics for each in (errors, explained, deviances, correlations, points)],
    lambda frame: DEFAULTS,
)
