"""The declaration of regression: its baselines and its default metrics."""

from dataclasses import replace
from typing import cast

import numpy as np

from scoreline.core.arrays import Floats, for_each_row
from scoreline.core.engine.declaration import Scorer
from scoreline.core.engine.observations import Observations
from scoreline.core.engine.outcome import Outcome
from scoreline.core.engine.summaries.base import RowSample, Term
from scoreline.core.engine.summaries.distribution import Distribution
from scoreline.core.engine.summaries.means import Moments
from scoreline.core.engine.task import Dummy, DummyChoice, Given, Layout, Made, Task
from scoreline.core.errors import Invalid
from scoreline.core.inference.baselines import NoBaseline
from scoreline.core.names import vocabulary
from scoreline.core.tasks.regression.correlations import CORRELATIONS, ORDERS
from scoreline.core.tasks.regression.deviances import DEVIANCES
from scoreline.core.tasks.regression.errors import ERRORS, EXPLAINED, POINTS
from scoreline.core.tasks.regression.forecasts import PROBABILISTIC, SCALED
from scoreline.core.tasks.regression.history import Series
from scoreline.core.tasks.regression.outline import OUTLINE
from scoreline.core.tasks.regression.rows import Outputs, RegressionFields, RegressionRows, truth

FORECASTS = ("naive", "seasonal")


class DummyRegressor(Dummy):
    strategies = ("mean", "median", "quantile", "constant", *FORECASTS)

    def __init__(self, observations: Observations, asked: DummyChoice) -> None:
        super().__init__(observations, asked)
        self._rows = cast(RegressionRows, observations.rows)
        if self._rows.context.history and asked.strategy is None:
            self.strategy = "naive"
        if self.strategy in FORECASTS and not self._rows.context.history:
            detail = f"The baseline {self.strategy} needs the past: y_train for one series, or history for many."
            raise Invalid("missing_column", detail, "y_train")
        self._constant = None if asked.constant is None else self._checked_constant()
        self._samples: dict[int, RowSample[Outputs]] = {}

    def score(self, scorer: Scorer) -> Outcome:
        if "y_lower" in scorer.metric.columns:
            raise NoBaseline("A dummy model predicts no intervals.")
        if levels := scorer.options.get("quantiles"):
            return scorer.compute(self._predicting(self._quantiles(np.array(levels))))
        season = scorer.options.get("season") or self._rows.context.shared.get("season", 1)
        if season not in self._samples:
            self._samples[season] = self._predicting(np.asfortranarray(self._points(season)))
        return scorer.compute(self._samples[season])

    def as_model(self) -> Observations:
        points = self._points(self._rows.context.shared.get("season", 1))
        return replace(self.observations, rows=replace(self._rows, y_pred=np.asfortranarray(points)))

    def _predicting(self, y_pred: Floats) -> RowSample[Outputs]:
        return RowSample(replace(self._rows, y_pred=y_pred), self.observations.sample.weights)

    def _quantiles(self, levels: Floats) -> Floats:
        """Those of the truth itself, unless one number was asked for."""
        if self.asked.strategy is None:
            guess = for_each_row(self._of_truth(levels), self.observations.sample.weights)
        else:
            guess = self._points(self._rows.context.shared.get("season", 1))[:, None]
        return np.broadcast_to(guess, (len(self._rows), len(levels)))

    def _points(self, season: int) -> Floats:
        if self.strategy in FORECASTS:
            return self._forecast(season if self.strategy == "seasonal" else 1)
        weights = self.observations.sample.weights
        guess = for_each_row(self._fitted(), weights) if self._constant is None else self._constant
        return np.broadcast_to(guess, self._rows.truth.shape)

    def _forecast(self, season: int) -> Floats:
        series = cast(Series, self._rows.series)
        steps = series.steps() if series.steps and season > 1 else 0
        if np.any(steps < 0):
            raise NoBaseline("The rows skip some steps after the past, so their place in the season is not known.")
        forecast = series.pasts.repeated(series.codes, steps, season)
        if np.isnan(forecast).any() and not self.observations.groups:
            raise NoBaseline("The past lacks a value that the forecast would repeat, or stops before a cutoff.")
        return forecast

    def _fitted(self) -> Floats:
        if self.strategy == "mean":
            return self.observations.sample.summary(Moments, term=Term(truth)).mean
        return self._of_truth(np.array([0.5 if self.asked.quantile is None else self.asked.quantile]))[..., 0]

    def _of_truth(self, levels: Floats) -> Floats:
        return self.observations.sample.summary(Distribution, term=Term(truth)).quantiles(levels)

    def _checked_constant(self) -> Floats:
        constant = self.asked.constant
        outputs = self.observations.context.outputs
        if isinstance(constant, str) or np.asarray(constant).size not in (1, outputs):
            detail = f"The baseline's constant must be a number, or one for each output ({outputs})."
            raise Invalid("invalid_option", detail, "baseline")
        return np.asarray(constant, np.float64)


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
    if "quantiles" in context.shared or context.has_draws:
        names.append("crps")
        if context.has_draws or 0.5 in context.shared["quantiles"]:
            names += ["mean_absolute_error", *(["mase"] if context.history else [])]
    elif context.has_points or not context.has_bounds:
        names += [*DEFAULTS, *(["mase", "rmsse"] if context.history else [])]
    # Points with no truth are refused: most likely its column was not named.
    is_scored = context.has_bounds and (context.has_truth or not names)
    return names + (["interval_coverage", "interval_width"] if is_scored else [])


LAYOUT = Layout(
    Given("y_true", "amounts"),
    (Made("y_pred", "quantiles", vocabulary("q p quantile percentile")), Made("y_pred", "same_scale")),
    keys=(
        Given("series_id", "keys", vocabulary("unique series"), is_optional=True),
        Given("time", "times", vocabulary("ds"), is_optional=True),
    ),
    stacked_by=vocabulary("quantile quantiles percentile tau draw"),
)

TASK = Task(
    "regression",
    RegressionFields,
    RegressionRows,
    [ERRORS, EXPLAINED, DEVIANCES, CORRELATIONS, ORDERS, SCALED, PROBABILISTIC, POINTS],
    default_names,
    layouts=[LAYOUT],
    dummy=DummyRegressor,
    outline=OUTLINE,
    losses=("crps", "mean_absolute_error", "winkler_score"),
)
