"""The rows of regression: true and predicted amounts, and predicted distributions as tables hold them."""

import re
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Annotated, Any, ClassVar, Literal, Self, TypeAlias

import numpy as np
from annotated_types import Ge

from scoreline.core.arrays import Floats, Index, mean_of_weighed
from scoreline.core.columns import Collapsed, Column, marked
from scoreline.core.engine.declaration import Formula
from scoreline.core.engine.fields import (
    TABLE,
    AsTimes,
    Fields,
    FurtherTable,
    KeyColumns,
    Keys,
    Numbers,
    NumbersOrMatrix,
    numbers,
    refuse_cells,
)
from scoreline.core.engine.outcome import Outcome
from scoreline.core.engine.prepared import Cases, refuse_missing
from scoreline.core.engine.rows import TALLIES, Context, Inputs, NumberRows, Pairing, of_model, required
from scoreline.core.engine.summaries.base import Sample, Term, cheap
from scoreline.core.engine.summaries.means import Moments
from scoreline.core.errors import Invalid, Notice, quote_some
from scoreline.core.limits import OUTPUTS
from scoreline.core.tasks.regression.history import OVERLAP, History, Series

NUMBER = r"(\d*\.?\d+(?:e-\d+)?)"
QUANTILE = re.compile(rf"(?:(?:.*[-_ .])?(?:q|ql|p|quantile|percentile)[-_ ]?)?{NUMBER}%?", re.IGNORECASE)
INTERVAL_END = re.compile(rf"(.+)-(lo|hi)-{NUMBER}")
"""Nixtla's names for the ends of a central interval, such as `model-lo-90`."""

MOST_CELLS_A_ROW = 8
"""A long table may lack some cells of its matrix, but not nearly all."""


class Draws(Collapsed):
    """The members of each row's ensemble, from a long table."""


def named_levels(column: Column | None) -> list[float] | None:
    """The level of each column of a matrix, if all their names give one: `q0.1`, `p10` or `model-lo-80`."""
    if column is None or column.values.shape[1:] != (len(column.headers),):
        return None
    names = column.headers
    levels = _central_levels(names) or _plain_levels(names)
    is_sound = levels and len(set(levels)) == len(levels) and all(0 < level < 1 for level in levels)
    return levels if is_sound else None


def named_alpha(lower: Column, upper: Column) -> float | None:
    """The share of rows that should fall outside, if the names of the two ends give it."""
    levels = _central_levels([*lower.headers, *upper.headers])
    return round(1 - abs(levels[1] - levels[0]), 12) if levels and len(levels) == 2 else None


def _central_levels(names: Sequence[str]) -> list[float] | None:
    """The model's own column, beside the ends of its intervals, stands for the median."""
    ends = [INTERVAL_END.fullmatch(name) for name in names]
    models = {end[1] if end else name.removesuffix("-median") for name, end in zip(names, ends, strict=True)}
    if len(models) != 1 or not any(ends):
        return None
    return [round(0.5 + float(end[3]) / (200 if end[2] == "hi" else -200), 12) if end else 0.5 for end in ends]


def _plain_levels(names: Sequence[str]) -> list[float] | None:
    levels = [float(match[1]) for name in names if (match := QUANTILE.fullmatch(name))]
    if len(levels) < len(names):
        return None
    if max(levels) < 1:
        return levels
    # The members of an ensemble are numbered: p1, p2, p3.
    is_numbering = max(levels) - min(levels) == len(levels) - 1
    return None if is_numbering else [round(level / 100, 12) for level in levels]


def _long_forecasts(inputs: Inputs) -> Callable[[str, Column], Column]:
    """Turns columns with a row for each draw or level of a forecast into columns with a row for each forecast."""
    if "quantile_by" in inputs and "sample_by" in inputs:
        raise Invalid("conflict", "A row is a quantile or a draw. Send quantile_by or sample_by.", "sample_by")
    field = "quantile_by" if "quantile_by" in inputs else "sample_by"
    further = {name: inputs[name] for name in ("series_id", "time", "cutoff") if name in inputs}
    forecasts = Cases.of(inputs, "forecast", "pair_by", further)
    places = forecasts.places(field, inputs[field])
    levels: list[float] = []
    if field == "quantile_by":
        column = numbers(inputs[field], field)
        is_outside = (column.values <= 0) | (column.values >= 1)
        refuse_cells(column, field, is_outside, "out_of_domain", "A level lies between 0 and 1, such as 0.9.")
        # Levels that were computed, such as 1 - 0.9, differ from 0.1 in their last digits.
        levels, places = Column(column.values.round(12)).factors
    width = int(places.max()) + 1
    may_miss = inputs.get("missing") == "drop"
    if len(forecasts.examples) * width > len(places) * (MOST_CELLS_A_ROW if may_miss else 1):
        row = int(forecasts.examples[np.bincount(forecasts.codes).argmin()])
        detail = (
            f"Some forecasts lack values of {field} that others have. Keep those that all share with where, "
            'or send "missing": "drop" to leave a few such forecasts out.'
        )
        raise Invalid("unmatched_rows", detail, field, row)

    def collapsed(name: str, column: Column) -> Column:
        if name in COLUMNS and not may_miss:
            refuse_missing(name, column, 'Fill it in, or send "missing": "drop" to leave such forecasts out.')
        if name != "y_pred":
            return forecasts.shared(name, column)
        matrix = forecasts.matrix(name, column, places, width)
        # The levels become the columns' names, as in a wide table.
        kind = Collapsed if levels else Draws
        return kind(matrix, missing=marked(np.isnan(matrix)), headers=tuple(map(str, levels)))

    return collapsed


SHARED_OPTIONS = ("quantiles", "season")
COLUMNS = ("y_true", "y_pred")
BOUNDS = ("y_lower", "y_upper")


class RegressionFields(Fields):
    example: ClassVar[dict[str, Any]] = {
        "y_true": [3, 0.5, 2, 7, 4.5, 6],
        "y_pred": [2.5, 1, 2, 8, 4, 6.5],
        "y_lower": [1.5, 0.6, 1, 6, 3, 5],
        "y_upper": [3.5, 2, 3, 10, 5, 8],
    }
    shapes: ClassVar[tuple[str, ...]] = ("flat", "matrix")
    predictions: ClassVar[tuple[str, ...]] = ("y_pred", "y_lower", "y_upper")
    operands: ClassVar[tuple[str, ...]] = (*COLUMNS, *BOUNDS)
    shared_options: ClassVar[tuple[str, ...]] = SHARED_OPTIONS
    linking: ClassVar[str | None] = "series_id"
    named_only: ClassVar[frozenset[str]] = frozenset({"y_train", "quantile_by", "sample_by"})
    always_implied: ClassVar[frozenset[str]] = frozenset({"sample_weight", "cutoff"})
    long_keys: ClassVar[tuple[str, ...]] = ("quantile_by", "sample_by")
    spellings: ClassVar[dict[str, str]] = {
        "y": "y_true",
        "actual": "y_true",
        "target": "y_true",
        "y_score": "y_pred",
        "y_hat": "y_pred",
        "predicted": "y_pred",
        "prediction": "y_pred",
        "lower": "y_lower",
        "yhat_lower": "y_lower",
        "upper": "y_upper",
        "yhat_upper": "y_upper",
        "seasonality": "season",
        "sp": "season",
        "m": "season",
        "unique_id": "series_id",
        "train_df": "history",
    }
    advice: ClassVar[dict[str, str]] = {"squared": "The root has its own metric, such as root_mean_squared_error."}

    y_true: Annotated[NumbersOrMatrix, "The true value of each row, or a matrix with a column for each output."] = None
    y_pred: Annotated[
        NumbersOrMatrix,
        "The predicted values, shaped like `y_true`; or a matrix of quantiles, or of an ensemble's members.",
    ] = None
    y_lower: Annotated[Numbers, "The lower end of each row's prediction interval."] = None
    y_upper: Annotated[Numbers, "The upper end of each row's prediction interval."] = None
    y_train: Annotated[Numbers, "The values of the series before the forecast, oldest first."] = None
    series_id: Annotated[
        Keys,
        "The series that each row belongs to, when many are forecast. It also serves as `unit`, unless that is sent.",
    ] = None
    history: Annotated[
        dict[str, Any] | None,
        FurtherTable("y_true", "series_id", "time", own=("y_train",)),
        TABLE,
        "A table of the past of many series, with the columns that `y_true`, `series_id` and `time` name.",
    ] = None
    season: Annotated[int | None, Ge(1), "How many steps make a season, such as 7 for daily data. By default 1."] = None
    cutoff: Annotated[
        Keys,
        AsTimes(),
        "In a back-test, the last `time` that each forecast could see. Scales and baselines use the past up to it.",
    ] = None
    quantile_by: Annotated[Keys, "In a long table with a row for each quantile, the column of levels."] = None
    sample_by: Annotated[Keys, "In a long table with a row for each draw, the column that numbers the draws."] = None
    pair_by: Annotated[KeyColumns, "In a long table, the columns that say which rows are one forecast."] = None

    collapsing = staticmethod(_long_forecasts)


@dataclass(frozen=True, kw_only=True)
class Outputs(Context):
    swept = "threshold"

    outputs: int
    """With one output, columns are flat and summaries have no axis of outputs. With more, it is their last."""

    has_bounds: bool
    has_points: bool
    has_truth: bool
    has_ensemble: bool
    """Whether y_pred was sent with several values a row. A dummy model has one all the same."""

    has_draws: bool
    named_levels: list[float] | None
    """The level of each column of y_pred as it was sent, where their names give them. The rows hold them ascending."""

    named_alpha: float | None
    history: History | None = field(compare=False)

    def settle(self, options: dict[str, Any]) -> dict[str, Any]:
        settled = self.filled(options, season=1, alpha=self.named_alpha)
        if self.named_levels and "quantiles" in settled:
            settled["quantiles"] = _agreed_levels(self.named_levels, settled["quantiles"])
        return settled

    def remarks(self, sent: Mapping[str, Any], settled: Sequence[Mapping[str, Any]]) -> Iterator[Notice]:
        """With a past, `season` also serves the baseline. `quantiles` also tell which column is the median."""
        serves = {"season": self.history, "quantiles": self.has_ensemble}
        return super().remarks({name: sent[name] for name in sent if not serves.get(name)}, settled)

    def require_one_output(self, what: str) -> None:
        if self.outputs > 1:
            detail = f"{what} takes one value of y_true a row, not {self.outputs}. Give each output rows of its own."
            raise Invalid("shape_mismatch", detail, "y_true")


@dataclass(eq=False)
class RegressionRows(NumberRows[Outputs]):
    sent_truth: Floats | None
    y_pred: Floats | None
    """Point predictions, quantiles or the members of an ensemble: the metric says which."""

    y_lower: Floats | None = None
    y_upper: Floats | None = None
    series: Series | None = None

    unaligned: ClassVar[frozenset[str]] = frozenset({"y_train"})

    @classmethod
    def prepare(cls, inputs: Inputs) -> Inputs:
        """Without a past, a column that happens to be called cutoff must not cost a row by its missing cells."""
        return inputs if _has_past(inputs) else {name: value for name, value in inputs.items() if name != "cutoff"}

    @classmethod
    def tallies(cls, inputs: Inputs) -> list[int]:
        """The rows whose interval has its ends the wrong way round, and all the rows."""
        if "y_lower" not in inputs or "y_upper" not in inputs:
            return []
        return [int(np.count_nonzero(inputs["y_lower"].values > inputs["y_upper"].values)), len(inputs["y_lower"])]

    @classmethod
    def resolve(cls, inputs: Inputs, *others: Inputs) -> Outputs:
        needs_no_truth = "y_true" not in inputs and "y_lower" in inputs and not _has_past(inputs)
        outputs = 1 if needs_no_truth else _width(required(cls.column(inputs, "y_true"), "y_true"))
        OUTPUTS.check(outputs, "y_true")
        models = (inputs, *others)
        shared = {name: inputs[name] for name in SHARED_OPTIONS if name in inputs}
        if levels := named_levels(inputs.get("y_pred")) if outputs == 1 else None:
            for stated in (shared.get("quantiles"), *(named_levels(other.get("y_pred")) for other in others)):
                shared["quantiles"] = _agreed_levels(levels, stated)
        history = History(inputs) if _has_past(inputs) else None
        warnings = [OVERLAP] if history and history.overlaps(inputs) else []
        alpha = None
        if "y_lower" in inputs and "y_upper" in inputs:
            crossed, size = inputs[TALLIES] if TALLIES in inputs else cls.tallies(inputs)
            if crossed:
                where = f"In {crossed:,} of {size:,} rows, y_lower{of_model(inputs)} is above y_upper."
                warnings.append(Notice("crossed_intervals", f"{where} Those are scored with their ends in order."))
            alpha = named_alpha(inputs["y_lower"], inputs["y_upper"])
        return Outputs(
            weighted="sample_weight" in inputs,
            warnings=tuple(warnings),
            shared=shared,
            outputs=outputs,
            has_bounds=all("y_lower" in model for model in models),
            has_points=all("y_pred" in model for model in models),
            has_truth="y_true" in inputs,
            has_ensemble="y_pred" in inputs and _width(inputs["y_pred"].values) > outputs == 1,
            has_draws=isinstance(inputs.get("y_pred"), Draws),
            named_levels=levels,
            named_alpha=alpha,
            history=history,
        )

    @classmethod
    def build(cls, inputs: Inputs, context: Outputs) -> Self:
        for name in ["y_pred"] if inputs.keys().isdisjoint(BOUNDS) else BOUNDS:
            required(inputs.get(name), name)
        weight, truth, y_pred, lower, upper = (
            cls.column(inputs, name) for name in ("sample_weight", *COLUMNS, *BOUNDS)
        )
        if context.named_levels:
            y_pred = y_pred.take(np.argsort(context.named_levels), axis=1)
        series = Series.of(context.history, inputs) if context.history else None
        return cls(context, weight, truth, y_pred, lower, upper, series)

    @property
    def truth(self) -> Floats:
        return required(self.sent_truth, "y_true")

    @property
    def prediction(self) -> Floats:
        return self.quantile(0.5)

    def quantile(self, level: float) -> Floats:
        """The point prediction. Of quantiles or draws, it is the one at that level."""
        values = required(self.y_pred, "y_pred")
        outputs = self.context.outputs
        if values.shape[1:] == ((outputs,) if outputs > 1 else ()):
            return values
        levels = self.context.shared.get("quantiles", ())
        if outputs == 1 and level in levels and len(levels) == _width(values):
            return values[:, levels.index(level)]
        if self.context.has_draws:
            return self.memo(level, lambda: np.quantile(values, level, axis=1))
        detail = f"y_true has {outputs} values in a row but y_pred has {_width(values)}."
        way_out = f" For quantiles or an ensemble, ask for crps. A point metric needs quantiles that hold {level}."
        raise Invalid("shape_mismatch", detail + way_out * (outputs == 1), "y_pred")

    @property
    def bounds(self) -> tuple[Floats, Floats]:
        self.context.require_one_output("A score of prediction intervals")
        return required(self.y_lower, "y_lower", "Send y_lower and y_upper."), required(self.y_upper, "y_upper")

    def take(self, index: Index) -> Self:
        parts: list[Any] = [self.weight, self.sent_truth, self.y_pred, self.y_lower, self.y_upper, self.series]
        return type(self)(self.context, *[None if each is None else each[index] for each in parts])

    def operand(self, name: str, threshold: float | None) -> Column:
        if name in BOUNDS:
            return Column(required(getattr(self, name), name))
        if name in COLUMNS:
            return Column(self.truth if name == "y_true" else self.prediction)
        return self.variable(name)

    def sides(self, columns: Collection[str], options: Mapping[str, Any]) -> Pairing:
        series = self.series
        rows: Callable[..., RegressionRows] = partial(RegressionRows, self.context, None)

        def of_bounds(truth: Floats, bounds: Floats) -> RegressionRows:
            return rows(truth, None, *bounds.T)

        def of_series(truth: Floats, y_pred: Floats) -> RegressionRows:
            return rows(truth[:, 0], y_pred, series=series and series.unpack(truth[:, 1:]))

        if "y_lower" in columns:
            # Without a truth, only a metric that reads none has come this far.
            known = np.zeros(len(self)) if self.sent_truth is None else self.sent_truth
            return self.memo(BOUNDS, lambda: Pairing(known, np.column_stack(self.bounds), of_bounds))
        if "series_id" in columns and series:
            return self.memo(Series, lambda: Pairing(series.pack(self.truth), self.prediction, of_series))
        y_pred = required(self.y_pred, "y_pred") if options.keys() & {"quantiles", "alpha"} else self.prediction
        return self.memo((Pairing, y_pred.ndim), lambda: Pairing(self.truth, y_pred, rows))


def _has_past(inputs: Inputs) -> bool:
    return "y_train" in inputs or "history" in inputs


def _agreed_levels(named: Sequence[float], others: Sequence[float] | None) -> list[float]:
    if others is not None and sorted(others) != sorted(named):
        detail = f"The names of y_pred's columns give the quantiles {quote_some(named)}, not {quote_some(others)}."
        raise Invalid("conflict", detail, "quantiles")
    return sorted(named)


def _width(values: Floats) -> int:
    return 1 if values.ndim == 1 else int(values.shape[1])


@cheap
def truth(rows: RegressionRows) -> Floats:
    """Every term keeps each output contiguous, so that sums over rows are pairwise, and many times faster."""
    return rows.memo(truth, lambda: np.asfortranarray(rows.truth))


def prediction(rows: RegressionRows) -> Floats:
    return rows.memo(prediction, lambda: np.asfortranarray(rows.prediction))


@cheap
def pairs(rows: RegressionRows) -> tuple[Floats, Floats]:
    return truth(rows), prediction(rows)


@cheap
def error(rows: RegressionRows) -> Floats:
    """Predicted minus true."""
    return np.subtract(rows.prediction, rows.truth, order="F")


@cheap
def absolute_error(rows: RegressionRows) -> Floats:
    errors = error(rows)
    return np.abs(errors, out=errors)


@cheap
def absolute_truth(rows: RegressionRows) -> Floats:
    return np.abs(rows.truth, order="F")


Multioutput: TypeAlias = Annotated[
    Literal["uniform_average", "raw_values"] | list[float],
    "How outputs combine: `uniform_average` takes their plain mean, a list gives each a weight, "
    "and `raw_values` lists them in `values`.",
]
MultioutputOrVariance: TypeAlias = Annotated[
    Literal["uniform_average", "raw_values", "variance_weighted"] | list[float],
    "How outputs combine: `uniform_average` takes their plain mean, a list gives each a weight, "
    "`variance_weighted` weighs each by the variance of its target, and `raw_values` lists them in `values`.",
]


def over_outputs(formula: Formula, sample: Sample[Outputs], *, multioutput: Multioutput = "uniform_average") -> Outcome:
    return over_outputs_or_variance(formula, sample, multioutput=multioutput)


def over_outputs_or_variance(
    formula: Formula, sample: Sample[Outputs], *, multioutput: MultioutputOrVariance = "uniform_average"
) -> Outcome:
    outputs = sample.context.outputs
    values = np.asarray(formula.over(sample))
    if multioutput == "raw_values":
        return Outcome(values=values[..., None] if outputs == 1 else values)
    weights = np.ones(outputs)
    if isinstance(multioutput, list):
        if len(multioutput) != outputs:
            detail = f"multioutput has {len(multioutput)} weights but y_true has {outputs} values in a row."
            raise Invalid("length_mismatch", detail, "multioutput")
        if min(multioutput) < 0 or max(multioutput) == 0:
            raise Invalid("invalid_weights", "The weights in multioutput cannot be negative, or all 0.", "multioutput")
        weights = np.divide(multioutput, max(multioutput))
    if outputs == 1:
        return Outcome(values)
    if multioutput == "variance_weighted":
        deviations = sample.summary(Moments, term=Term(truth)).deviation(0)
        widest = deviations.max(axis=-1, keepdims=True)
        weights = np.where(widest > 0, (deviations / widest) ** 2, 1)
    return Outcome(mean_of_weighed(values, weights))
