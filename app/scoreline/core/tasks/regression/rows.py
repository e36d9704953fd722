"""The fields of regression, its rows of true and predicted amounts, and how several outputs combine."""

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Annotated, Any, ClassVar, Literal, Self, TypeAlias

import numpy as np
from annotated_types import Ge

from scoreline.core.arrays import Floats, Index, mean_of_weighed
from scoreline.core.columns import Column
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
)
from scoreline.core.engine.outcome import Outcome
from scoreline.core.engine.rows import MODEL, TALLIES, Context, Inputs, NumberRows, Pairing, required
from scoreline.core.engine.summaries.base import Sample, Term
from scoreline.core.engine.summaries.means import Moments
from scoreline.core.errors import Invalid, Notice, quote, quote_some
from scoreline.core.limits import OUTPUTS
from scoreline.core.tasks.regression.forecast_tables import Draws, LongForecasts, named_alpha, named_levels
from scoreline.core.tasks.regression.history import OVERLAP, History, Series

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
        **dict.fromkeys(("y", "actual", "target"), "y_true"),
        **dict.fromkeys(("y_score", "y_hat", "predicted", "prediction"), "y_pred"),
        **dict.fromkeys(("lower", "yhat_lower"), "y_lower"),
        **dict.fromkeys(("upper", "yhat_upper"), "y_upper"),
        **dict.fromkeys(("seasonality", "sp", "m"), "season"),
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

    @staticmethod
    def collapsing(inputs: Inputs) -> Callable[[str, Column], Column]:
        return LongForecasts.of(inputs).collapsed


@dataclass(frozen=True, kw_only=True)
class Outputs(Context):
    swept = "threshold"

    outputs: int
    """With one output, columns are flat and summaries have no axis of outputs. With more, it is their last."""

    has_bounds: bool = False
    has_points: bool = True
    has_truth: bool = True
    has_ensemble: bool = False
    """Whether y_pred was sent with several values a row, or as draws."""

    has_draws: bool = False
    named_levels: tuple[float, ...] | None = None
    """The level of each column of y_pred as it was sent, where their names give them. The rows hold them ascending."""

    named_alpha: float | None = None
    history: History | None = field(default=None, compare=False)

    def settle(self, options: dict[str, Any]) -> dict[str, Any]:
        fallback = {"season": 1, "alpha": self.named_alpha, **self.shared}
        settled = {name: fallback.get(name) if value is None else value for name, value in options.items()}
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

    bounds: tuple[Floats, Floats] | None = None
    series: Series | None = None

    unaligned: ClassVar[frozenset[str]] = frozenset({"y_train"})

    @classmethod
    def prepare(cls, inputs: Inputs) -> Inputs:
        """Without a past, a column that happens to be called cutoff must not cost a row by its missing cells."""
        if "cutoff" not in inputs or inputs.keys() & {"y_train", "history"}:
            return inputs
        return {name: value for name, value in inputs.items() if name != "cutoff"}

    @classmethod
    def tallies(cls, inputs: Inputs) -> list[int]:
        """The rows whose interval has its ends the wrong way round, and all the rows."""
        if "y_lower" not in inputs or "y_upper" not in inputs:
            return []
        return [int(np.count_nonzero(inputs["y_lower"].values > inputs["y_upper"].values)), len(inputs["y_lower"])]

    @classmethod
    def resolve(cls, inputs: Inputs, *others: Inputs) -> Outputs:
        needs_no_truth = "y_true" not in inputs and "y_lower" in inputs and not inputs.keys() & {"y_train", "history"}
        outputs = 1 if needs_no_truth else _width(required(cls.column(inputs, "y_true"), "y_true"))
        OUTPUTS.check(outputs, "y_true")
        models = (inputs, *others)
        shared = {name: inputs[name] for name in SHARED_OPTIONS if name in inputs}
        has_ensemble = outputs == 1 and "y_pred" in inputs and inputs["y_pred"].values.ndim == 2
        if levels := named_levels(inputs["y_pred"]) if has_ensemble else None:
            shared["quantiles"] = _agreed_levels(levels, shared.get("quantiles"))
            for other in others:
                _agreed_levels(levels, named_levels(other["y_pred"]) if "y_pred" in other else None)
        history = History.of(inputs)
        warnings = [OVERLAP] if history and history.overlaps(inputs) else []
        alpha = None
        if "y_lower" in inputs and "y_upper" in inputs:
            crossed, size = inputs[TALLIES] if TALLIES in inputs else cls.tallies(inputs)
            warnings += [_crossings(crossed, size, inputs.get(MODEL))] if crossed else []
            alpha = named_alpha(inputs["y_lower"], inputs["y_upper"])
        return Outputs(
            weighted="sample_weight" in inputs,
            warnings=tuple(warnings),
            shared=shared,
            outputs=outputs,
            has_bounds=all("y_lower" in model for model in models),
            has_points=all("y_pred" in model for model in models),
            has_truth="y_true" in inputs,
            has_ensemble=has_ensemble,
            has_draws=isinstance(inputs.get("y_pred"), Draws),
            named_levels=tuple(levels) if levels else None,
            named_alpha=alpha,
            history=history,
        )

    @classmethod
    def build(cls, inputs: Inputs, context: Outputs) -> Self:
        y_pred = cls.column(inputs, "y_pred")
        bounds = None
        if "y_lower" in inputs or "y_upper" in inputs:
            bounds = (
                required(inputs.get("y_lower"), "y_lower").values,
                required(inputs.get("y_upper"), "y_upper").values,
            )
        else:
            required(y_pred, "y_pred")
        if context.named_levels:
            y_pred = y_pred.take(np.argsort(context.named_levels), axis=1)
        series = Series.of(context.history, inputs) if context.history else None
        return cls(context, cls.column(inputs, "sample_weight"), cls.column(inputs, "y_true"), y_pred, bounds, series)

    def __len__(self) -> int:
        return len(self.bounds[0] if self.bounds else self.truth)

    @property
    def truth(self) -> Floats:
        return required(self.sent_truth, "y_true")

    @property
    def prediction(self) -> Floats:
        """The point prediction. Of quantiles or draws, it is their median."""
        values = required(self.y_pred, "y_pred")
        outputs = self.context.outputs
        if values.ndim == 1 == outputs or (outputs > 1 and _width(values) == outputs):
            return values
        levels = self.context.shared.get("quantiles", ())
        if outputs == 1 and 0.5 in levels and len(levels) == _width(values):
            return values[:, levels.index(0.5)]
        if self.context.has_draws:
            return self.memo(Draws, lambda: np.median(values, axis=1))
        detail = f"y_true has {outputs} values in a row but y_pred has {_width(values)}."
        way_out = " For quantiles or an ensemble, ask for crps. A point metric needs quantiles that hold 0.5."
        raise Invalid("shape_mismatch", detail + way_out * (outputs == 1), "y_pred")

    def take(self, index: Index) -> Self:
        weight, truth, y_pred = (
            None if each is None else each[index] for each in (self.weight, self.sent_truth, self.y_pred)
        )
        bounds = self.bounds and (self.bounds[0][index], self.bounds[1][index])
        series = self.series and self.series.take(index)
        return type(self)(self.context, weight, truth, y_pred, bounds, series)

    def operand(self, name: str, threshold: float | None) -> Column:
        if name in BOUNDS:
            return Column(required(self.bounds, name)[BOUNDS.index(name)])
        if name in COLUMNS:
            return Column(self.truth if name == "y_true" else self.prediction)
        return self.variable(name)

    def sides(self, columns: Collection[str], options: Mapping[str, Any]) -> Pairing:
        context = self.context
        series = self.series
        of_points = partial(RegressionRows, context, None)

        def of_bounds(truth: Floats, bounds: Floats) -> RegressionRows:
            return RegressionRows(context, None, truth, None, (bounds[:, 0], bounds[:, 1]))

        def of_series(truth: Floats, y_pred: Floats) -> RegressionRows:
            return RegressionRows(context, None, truth[:, 0], y_pred, None, series and series.unpack(truth[:, 1:]))

        if "y_lower" in columns:
            # Without a truth, only a metric that reads none has come this far.
            known = np.zeros(len(self)) if self.sent_truth is None else self.sent_truth
            return self.memo(
                BOUNDS, lambda: Pairing(known, np.column_stack(required(self.bounds, "y_lower")), of_bounds)
            )
        if "series_id" in columns and series:
            return self.memo(Series, lambda: Pairing(series.pack(self.truth), self.prediction, of_series))
        if "quantiles" in options:
            return self.memo("quantiles", lambda: Pairing(self.truth, required(self.y_pred, "y_pred"), of_points))
        return self.memo(Pairing, lambda: Pairing(self.truth, self.prediction, of_points))


def _agreed_levels(named: Sequence[float], others: Sequence[float] | None) -> list[float]:
    if others is not None and sorted(others) != sorted(named):
        detail = f"The names of y_pred's columns give the quantiles {quote_some(named)}, not {quote_some(others)}."
        raise Invalid("conflict", detail, "quantiles")
    return sorted(named)


def _crossings(crossed: int, size: int, model: str | None) -> Notice:
    whose = f" of the model {quote(model)}" if model else ""
    where = f"In {crossed:,} of {size:,} rows, y_lower{whose} is above y_upper."
    return Notice("crossed_intervals", f"{where} Those intervals are scored with their ends in order.")


def _width(values: Floats) -> int:
    return 1 if values.ndim == 1 else int(values.shape[1])


def truth(rows: RegressionRows) -> Floats:
    """Every term keeps each output contiguous, so that sums over rows are pairwise, and many times faster."""
    return rows.memo(truth, lambda: np.asfortranarray(rows.truth))


def prediction(rows: RegressionRows) -> Floats:
    return rows.memo(prediction, lambda: np.asfortranarray(rows.prediction))


def pairs(rows: RegressionRows) -> tuple[Floats, Floats]:
    return truth(rows), prediction(rows)


def error(rows: RegressionRows) -> Floats:
    """Predicted minus true."""
    return np.subtract(rows.prediction, rows.truth, order="F")


def absolute_error(rows: RegressionRows) -> Floats:
    errors = error(rows)
    return np.abs(errors, out=errors)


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
    values = _each_output(formula, sample)
    if multioutput == "raw_values":
        return Outcome(values=values)
    if isinstance(multioutput, list):
        return Outcome(mean_of_weighed(values, _checked(multioutput, sample.context.outputs)))
    return Outcome(
        values[..., 0] if sample.context.outputs == 1 else mean_of_weighed(values, np.ones(sample.context.outputs))
    )


def over_outputs_or_variance(
    formula: Formula, sample: Sample[Outputs], *, multioutput: MultioutputOrVariance = "uniform_average"
) -> Outcome:
    if multioutput != "variance_weighted":
        return over_outputs(formula, sample, multioutput=multioutput)
    if sample.context.outputs == 1:
        return over_outputs(formula, sample)
    deviations = sample.summary(Moments, term=Term(truth)).deviation(0)
    widest = deviations.max(axis=-1, keepdims=True)
    return Outcome(mean_of_weighed(_each_output(formula, sample), np.where(widest > 0, (deviations / widest) ** 2, 1)))


def _each_output(formula: Formula, sample: Sample[Outputs]) -> Floats:
    values = np.asarray(formula.over(sample))
    return values[..., None] if sample.context.outputs == 1 else values


def _checked(weights: list[float], outputs: int) -> Floats:
    if len(weights) != outputs:
        detail = f"multioutput has {len(weights)} weights but y_true has {outputs} values in a row."
        raise Invalid("length_mismatch", detail, "multioutput")
    if min(weights) < 0 or max(weights) == 0:
        raise Invalid("invalid_weights", "The weights in multioutput cannot be negative, or all 0.", "multioutput")
    return np.array(weights, dtype=np.float64) / max(weights)
