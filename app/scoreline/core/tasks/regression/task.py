"""The declaration of the task: its fields, its rows, its families of metrics and its default set."""

from scoreline.core.engine.task import Task
from scoreline.core.tasks.regression.fields import RegressionFields
from scoreline.core.tasks.regression.metrics import correlations, deviances, errors, explained, points
from scoreline.core.tasks.regression.rows import RegressionRows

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
    RegressionFields,
    RegressionRows,
    [each.family for each in (errors, explained, deviances, correlations, points)],
    lambda context: DEFAULTS,
)
