"""Regression as the page asks for it and a report tells it."""

from scoreline.core.engine.task import AMOUNTS, LINKS, WEIGHT, Contents, Outline, PlainName, Question, Shown
from scoreline.core.tasks.regression.rows import RegressionRows

QUESTIONS = {
    "y_true": Question("True value", AMOUNTS, is_required=True),
    "y_pred": Question("Predicted value", AMOUNTS, is_required=True),
    **LINKS,
    **WEIGHT,
}

TERMS = {
    "mean_absolute_error": PlainName(
        "Mean absolute error", "How far off a prediction is, on average.", "On average a prediction is off by {value}"
    ),
    "root_mean_squared_error": PlainName("RMSE", "The usual size of an error, with large ones counting for more."),
    "mean_squared_error": PlainName("Mean squared error", "The square of RMSE."),
    "r2": PlainName("R²", "The share of the variation that is explained. Always predicting the mean gives 0."),
    "weighted_absolute_percentage_error": PlainName(
        "WAPE",
        "All errors together, as a share of all true values.",
        "The errors add up to {percent} of the true values",
        is_percent=True,
    ),
    "mean_absolute_percentage_error": PlainName(
        "MAPE", "The mean error as a share of its true value.", is_percent=True
    ),
    "median_absolute_error": PlainName("Median absolute error", "Half of the predictions are closer than this."),
    "mean_error": PlainName("Mean error", "The bias. Errors in opposite directions cancel."),
    "max_error": PlainName("Largest error", "The worst single prediction."),
    "mase": PlainName("MASE", "The error over that of repeating the last season, in the past."),
    "rmsse": PlainName("RMSSE", "As MASE, with large errors counting for more."),
    "crps": PlainName("CRPS", "The error of the whole predicted distribution."),
    "interval_coverage": PlainName(
        "Coverage",
        "The share of true values inside their predicted intervals.",
        "The predicted intervals hold {percent} of the true values",
        is_percent=True,
    ),
}
HEADLINE = (
    "crps",
    "mean_absolute_error",
    "mase",
    "interval_coverage",
    "root_mean_squared_error",
    "r2",
    "weighted_absolute_percentage_error",
)


def _contents(rows: RegressionRows) -> Contents:
    context = rows.context
    has_points = context.has_points and "quantiles" not in context.shared and not context.has_draws
    plots = [Shown("prediction_error")] if has_points and not context.weighted else []
    # With a past the baseline is the naive forecast, whose score is as unsure as the model's.
    return Contents(HEADLINE, () if context.history else ["r2"], plots=plots)


OUTLINE = Outline(QUESTIONS, TERMS, _contents)
