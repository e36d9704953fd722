"""Scores of forecasts, and the declaration of regression with its baselines."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Annotated, ClassVar, Self, TypeAlias, cast

import numpy as np
from annotated_types import Ge, Interval

from scoreline.core.arrays import Floats, Weights, factorise, for_each_row, runs_of, tally
from scoreline.core.engine.declaration import Family, Scorer
from scoreline.core.engine.observations import Observations
from scoreline.core.engine.outcome import Outcome
from scoreline.core.engine.rows import required
from scoreline.core.engine.summaries.arithmetic import BLOCK_CELLS, blockwise
from scoreline.core.engine.summaries.base import RowSample, Statistic, Term, cheap
from scoreline.core.engine.summaries.distribution import Distribution
from scoreline.core.engine.summaries.means import Magnitude, Mean, Moments
from scoreline.core.engine.task import (
    AMOUNTS,
    LINKS,
    WEIGHT,
    Contents,
    Dummy,
    DummyChoice,
    Given,
    Layout,
    Made,
    Outline,
    PlainName,
    Question,
    Shown,
    Task,
)
from scoreline.core.errors import Invalid, Notice, quote_some
from scoreline.core.inference.baselines import NoBaseline
from scoreline.core.inference.intervals.methods import ROOT_OF_MEAN, SHARE_OF_ROWS, SKEWED_T
from scoreline.core.names import vocabulary
from scoreline.core.tasks.regression.correlations import CORRELATIONS
from scoreline.core.tasks.regression.errors import ERRORS, EXPLAINED, POINTS
from scoreline.core.tasks.regression.history import Series
from scoreline.core.tasks.regression.rows import (
    BOUNDS,
    COLUMNS,
    Outputs,
    RegressionFields,
    RegressionRows,
    absolute_error,
    truth,
)

Season: TypeAlias = Annotated[
    int | None, Ge(1), "The lag of the naive forecast, such as 7 for daily data. By default 1."
]


@dataclass(frozen=True)
class ScaledErrors(Statistic):
    """The mean over series of each one's mean error, in units of its naive forecast's error in the past."""

    warnings: tuple[Notice, ...]

    power: ClassVar[int] = 1

    @classmethod
    def summarise(cls, rows: RegressionRows, weights: Weights, *, season: Season = None) -> Self:
        rows.context.require_one_output("A scaled error")
        series = rows.series
        power = cls.power
        if series is None:
            detail = "A scaled error needs the past: y_train for one series, or a table history for many."
            raise Invalid("missing_column", detail, "y_train")
        present, codes = rows.memo(ScaledErrors, lambda: factorise(series.codes))
        scales = series.pasts.scales(season or 1, power)[present]
        is_scaled = np.isfinite(scales)
        counts = is_scaled[codes]
        sizes = replace(series, codes=codes).sizes(weights)
        terms = np.where(counts, (Term(absolute_error).of(rows) / scales[codes]) ** power, 0)
        per_weight = np.where(counts & (sizes > 0), 1 / sizes, 0)
        shares = per_weight if weights is None else per_weight * weights
        presence = tally(codes, len(present), shares)
        means = np.where(presence > 0, tally(codes, len(present), shares * terms) / presence, 0)
        errors = means ** (1 / power)
        total = presence.sum(axis=-1)
        value = np.vecdot(errors, presence) / total

        def influence(slope: Floats) -> Floats:
            slopes = np.where(means > 0, errors / means / power, 0)[codes]
            return np.asarray((errors[codes] - value + slopes * (terms - means[codes])) * per_weight * (slope / total))

        ids = series.pasts.history.ids
        left_out = [ids[each] for each in series.pasts.series[present[~is_scaled]]] if ids else []
        message = (
            f"The mean leaves out {len(left_out):,} series whose past gives no scale, since it is no longer than "
            f"a season or never changes: {quote_some(left_out)}."
        )
        return cls(value, influence, (Notice("unscaled_series", message),) if left_out else ())


class ScaledSquares(ScaledErrors):
    power = 2


SCALED = Family(
    "regression",
    shapes=("flat",),
    columns=("y_true", "y_pred", "series_id", "time"),
    better="lower",
    bounds=(0, None),
    undefined="the past is no longer than a season, or never changes from one season to the next",
    example={"y_train": [2, 4, 3, 6, 5, 4]},
    pools=True,
)


@SCALED.metric(aliases={"mean_absolute_scaled_error": {}}, interval=SKEWED_T)
def mase(errors: ScaledErrors) -> Outcome:
    """The mean absolute scaled error (Hyndman and Koehler 2006): MAE / the mean of |y(t) - y(t - `season`)|.

    That scale is taken in the past. Many series count equally, and so do the cutoffs of each.
    """
    return Outcome(errors.value, warnings=errors.warnings)


@SCALED.metric(aliases={"root_mean_squared_scaled_error": {}}, interval=ROOT_OF_MEAN)
def rmsse(errors: ScaledSquares) -> Outcome:
    """The root mean squared scaled error: √(MSE / the mean of (y(t) - y(t - `season`))² in the past).

    The root is taken in each series, and many series count equally.
    """
    return Outcome(errors.value, warnings=errors.warnings)


PROBABILISTIC = Family(
    "regression", shapes=("flat",), columns=("y_true", *BOUNDS), better="lower", bounds=(0, None), interval=SKEWED_T
)

Quantiles: TypeAlias = Annotated[
    list[float] | None, "The quantile that each column of y_pred predicts, such as `[0.1, 0.5, 0.9]`."
]
SYMMETRY = 1e-9


def _predicted(rows: RegressionRows) -> Floats:
    """A column for each quantile, or for each member of the ensemble."""
    rows.context.require_one_output("A score of a predicted distribution")
    return required(rows.y_pred, "y_pred").reshape(len(rows), -1)


def _tilted_error(rows: RegressionRows, tilts: Floats, *, is_ensemble: bool = False) -> Floats:
    """The mean size of each row's errors, less their sum under `tilts`, in blocks that fit the processor's cache."""
    matrix = _predicted(rows)
    scores = np.empty(len(rows))
    for block in runs_of(len(rows), 2 * BLOCK_CELLS // len(tilts)):
        values = np.sort(matrix[block]) if is_ensemble else matrix[block]
        errors = np.subtract(values.T, rows.truth[block], order="C")
        tilted = tilts @ errors
        scores[block] = np.abs(errors, out=errors).mean(axis=0) - tilted
    return np.maximum(scores, 0, out=scores)


def _twice_pinball(rows: RegressionRows, quantiles: Sequence[float]) -> Floats:
    size = _predicted(rows).shape[1]
    levels = np.array(quantiles)
    if not ((levels > 0) & (levels < 1)).all() or len(set(quantiles)) < len(levels):
        raise Invalid("invalid_option", "quantiles takes distinct numbers between 0 and 1, such as 0.9.", "quantiles")
    if len(levels) != size:
        detail = f"quantiles has {len(levels)} numbers but y_pred has {size} values in a row."
        raise Invalid("length_mismatch", detail, "quantiles")
    return _tilted_error(rows, (2 * levels - 1) / size)


def distribution_loss(
    rows: RegressionRows,
    *,
    quantiles: Quantiles = None,
    fair: Annotated[bool, "Score the distribution that an ensemble was drawn from, whatever its size."] = False,
    point_forecast: Annotated[bool, "Accept one value a row as an ensemble, whose CRPS is its absolute error."] = False,
) -> Floats:
    if quantiles is not None:
        if fair:
            raise Invalid("conflicting_options", "fair is for an ensemble, and y_pred holds quantiles.", "fair")
        return _twice_pinball(rows, quantiles)
    size = _predicted(rows).shape[1]
    if rows.context.has_truth and not (point_forecast or rows.context.has_ensemble):
        detail = (
            "y_pred has one value for each forecast, whose CRPS is only its absolute error. For a long table, send "
            "sample_by or quantile_by with pair_by. To score points all the same, send point_forecast."
        )
        raise Invalid("shape_mismatch", detail, "y_pred")
    if size == 1 and fair:
        raise Invalid("invalid_option", "fair needs an ensemble of at least 2 members in each row of y_pred.", "fair")
    # Sorted members are evenly spaced quantiles: the mean distance between two of them is a weighted sum.
    return _tilted_error(rows, (2 * np.arange(size) - (size - 1)) / (size * (size - fair)), is_ensemble=True)


def intervals_loss(rows: RegressionRows, *, quantiles: Quantiles = None) -> Floats:
    if quantiles is None:
        detail = "weighted_interval_score needs quantiles: the one that each column of y_pred predicts."
        raise Invalid("missing_option", detail, "quantiles")
    losses = _twice_pinball(rows, quantiles)
    levels = np.sort(quantiles)
    if (np.abs(levels + levels[::-1] - 1) > SYMMETRY).any():
        detail = "quantiles must pair up into central intervals, as 0.1 and 0.9 do. For any others, ask for crps."
        raise Invalid("invalid_option", detail, "quantiles")
    return losses


def ends(rows: RegressionRows) -> tuple[Floats, Floats]:
    """Ends that cross are put in order: the rearrangement of Chernozhukov, Fernández-Val and Galichon (2010)."""
    lower, upper = rows.bounds
    if (lower > upper).any():
        return np.minimum(lower, upper), np.maximum(lower, upper)
    return lower, upper


@cheap
def is_inside(rows: RegressionRows) -> Floats:
    lower, upper = ends(rows)
    return ((lower <= rows.truth) & (rows.truth <= upper)).astype(np.float64)


@cheap
def width(rows: RegressionRows) -> Floats:
    widths = np.subtract(*rows.bounds)
    return np.asarray(np.abs(widths, out=widths))


def interval_loss(
    rows: RegressionRows,
    *,
    alpha: Annotated[
        float | None,
        Interval(gt=0, lt=1),
        "The share of rows that should fall outside: 0.1 for 90% intervals. Names such as `model-lo-90` give it.",
    ] = None,
) -> Floats:
    if alpha is None:
        raise Invalid("missing_option", "winkler_score needs alpha: 0.1 for 90% intervals.", "alpha")
    lower, upper = ends(rows)

    def loss(y: Floats, low: Floats, high: Floats) -> Floats:
        return high - low + np.abs(np.minimum(np.maximum(y, low), high) - y) * (2 / alpha)

    return blockwise(loss, rows.truth, lower, upper)


@PROBABILISTIC.metric(
    columns=COLUMNS, aliases={"continuous_ranked_probability_score": {}}, example={"point_forecast": True}
)
def crps(losses: Annotated[Magnitude, distribution_loss]) -> Floats:
    """The continuous ranked probability score (Gneiting and Raftery 2007): E|X - y_true| - E|X - X'| / 2.

    X and X' are members of the ensemble in a row of y_pred.
    With `quantiles`, it is twice their mean pinball loss, which nears it as they become many and evenly spaced.
    """
    return losses.mean


@PROBABILISTIC.metric(columns=COLUMNS, aliases={"wis": {}}, example={"quantiles": [0.5]})
def weighted_interval_score(losses: Annotated[Magnitude, intervals_loss]) -> Floats:
    """The weighted interval score (Bracher et al. 2021): twice the mean pinball loss of `quantiles`.

    That is a weighted sum of the scores of their central intervals, and of the error of the median.
    """
    return losses.mean


@PROBABILISTIC.metric(better=None, bounds=(0, 1), interval=SHARE_OF_ROWS)
def interval_coverage(inside: Annotated[Mean, is_inside]) -> Floats:
    """Coverage: the share of rows with y_lower ≤ y_true ≤ y_upper."""
    return np.minimum(inside.mean, 1)


@PROBABILISTIC.metric()
def interval_width(widths: Annotated[Magnitude, width]) -> Floats:
    """The mean interval width: the mean of y_upper - y_lower. It needs no `y_true`."""
    return widths.mean


@PROBABILISTIC.metric(aliases={"interval_score": {}}, example={"alpha": 0.2})
def winkler_score(losses: Annotated[Magnitude, interval_loss]) -> Floats:
    """Winkler's interval score: the mean of the width + 2 / `alpha` times the distance by which y_true lies outside."""
    return losses.mean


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
        outputs = self._rows.context.outputs
        if isinstance(asked.constant, str) or np.asarray(asked.constant).size not in (1, outputs):
            detail = f"The baseline's constant must be a number, or one for each output ({outputs})."
            raise Invalid("invalid_option", detail, "baseline")
        self._samples: dict[int, RowSample[Outputs]] = {}
        self._season = self._rows.context.shared.get("season", 1)

    def score(self, scorer: Scorer) -> Outcome:
        if "y_lower" in scorer.metric.columns:
            raise NoBaseline("A dummy model predicts no intervals.")
        if levels := scorer.options.get("quantiles"):
            return scorer.compute(self._predicting(self._quantiles(np.array(levels))))
        season = scorer.options.get("season") or self._season
        if season not in self._samples:
            self._samples[season] = self._predicting(self._points(season))
        return scorer.compute(self._samples[season])

    def as_model(self) -> Observations:
        return replace(self.observations, rows=replace(self._rows, y_pred=self._points(self._season)))

    def _predicting(self, y_pred: Floats) -> RowSample[Outputs]:
        return RowSample(replace(self._rows, y_pred=y_pred), self.observations.sample.weights)

    def _quantiles(self, levels: Floats) -> Floats:
        """Those of the truth itself, unless one number was asked for."""
        guess = self._of_truth(levels) if self.asked.strategy is None else self._points(self._season)[:, None]
        return np.broadcast_to(guess, (len(self._rows), len(levels)))

    def _points(self, season: int) -> Floats:
        if self.strategy in FORECASTS:
            return self._forecast(season if self.strategy == "seasonal" else 1)
        sample = self.observations.sample
        if self.asked.constant is not None:
            guess = np.asarray(self.asked.constant)
        elif self.strategy == "mean":
            guess = for_each_row(sample.summary(Moments, term=Term(truth)).mean, sample.weights)
        else:
            guess = self._of_truth(np.array([0.5 if self.asked.quantile is None else self.asked.quantile]))[..., 0]
        return np.full(self._rows.truth.shape, guess, np.float64, order="F")

    def _forecast(self, season: int) -> Floats:
        series = cast(Series, self._rows.series)
        steps = series.steps() if series.steps and season > 1 else 0
        if np.any(steps < 0):
            raise NoBaseline("The rows skip some steps after the past, so their place in the season is not known.")
        forecast = series.pasts.repeated(series.codes, steps, season)
        if np.isnan(forecast).any() and not self.observations.groups:
            raise NoBaseline("The past lacks a value that the forecast would repeat, or stops before a cutoff.")
        return forecast

    def _of_truth(self, levels: Floats) -> Floats:
        sample = self.observations.sample
        return for_each_row(sample.summary(Distribution, term=Term(truth)).quantiles(levels), sample.weights)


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
    [ERRORS, EXPLAINED, CORRELATIONS, SCALED, PROBABILISTIC, POINTS],
    default_names,
    layouts=[LAYOUT],
    dummy=DummyRegressor,
    outline=Outline(QUESTIONS, TERMS, _contents),
    losses=("crps", "mean_absolute_error", "winkler_score"),
)
