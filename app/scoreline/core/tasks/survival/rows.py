"""The fields of survival, and its rows: how long each was observed, how that ended, and what was predicted."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from typing import Annotated, Any, ClassVar, Self, TypeAlias

import numpy as np

from scoreline.core.arrays import Bools, Floats, Index
from scoreline.core.columns import Column, Role
from scoreline.core.engine.fields import Fields, NumbersOrMatrix, column_of, flat, holding, numbers, refuse_cells
from scoreline.core.engine.rows import Context, Inputs, NumberRows, Sides, required
from scoreline.core.errors import Invalid, quote
from scoreline.core.pairs import Levels

SHARED_OPTIONS = ("times", "horizon", "censoring_ties")


class Days(Column):
    """Durations that came as spans of time, and so say nothing of the unit that the caller counts in."""


@dataclass(frozen=True, kw_only=True)
class Predicted(Context):
    has_risks: bool
    has_probabilities: bool
    has_spans: bool = False

    def settle(self, options: dict[str, Any]) -> dict[str, Any]:
        fallback = {"censoring_ties": "at", **self.shared}
        settled = {name: fallback.get(name) if value is None else value for name, value in options.items()}
        for name in ("times", "horizon") if self.has_spans else ():
            if settled.get(name) is not None:
                detail = f"duration holds spans of time, so the unit of {name} is not known. Send duration as numbers"
                raise Invalid("invalid_type", f"{detail} in that unit, such as duration / timedelta(days=1).", name)
        return settled


@dataclass(eq=False)
class SurvivalRows(NumberRows[Predicted]):
    duration: Floats
    event: Bools
    y_score: Floats | None
    y_pred: Floats | None

    @classmethod
    def resolve(cls, inputs: Inputs, *others: Inputs) -> Predicted:
        return Predicted(
            weighted="sample_weight" in inputs,
            shared={name: inputs[name] for name in SHARED_OPTIONS if name in inputs},
            has_spans=isinstance(inputs.get("duration"), Days),
            has_risks=all("y_score" in model for model in (inputs, *others)),
            has_probabilities=all("y_pred" in model for model in (inputs, *others)),
        )

    @classmethod
    def build(cls, inputs: Inputs, context: Predicted) -> Self:
        duration = required(cls.column(inputs, "duration"), "duration")
        event = required(cls.column(inputs, "event"), "event", "If no row is censored, it is 1 in all.") > 0
        weight, y_score, y_pred = (cls.column(inputs, name) for name in ("sample_weight", "y_score", "y_pred"))
        return cls(context, weight, duration, event, y_score, y_pred)

    def __len__(self) -> int:
        return len(self.duration)

    def take(self, index: Index) -> Self:
        y_score, y_pred = (None if column is None else column[index] for column in (self.y_score, self.y_pred))
        return type(self)(self.context, self.weight_of(index), self.duration[index], self.event[index], y_score, y_pred)

    @property
    def timeline(self) -> Levels:
        return self.memo(Levels, lambda: Levels.of(self.duration))

    def risks(self, times: int = 1) -> Floats:
        """A column of risks that serves all times, or one for each."""
        risks = required(self.y_score, "y_score", "It is the risk: higher means an earlier event.")
        if risks.ndim == 2 and risks.shape[1] != times:
            each = f", or one for each of the {times} times" if times > 1 else ""
            raise Invalid("shape_mismatch", f"y_score takes one risk a row{each}, not {risks.shape[1]}.", "y_score")
        return risks

    def survival(self, times: Floats) -> Floats:
        """The predicted probabilities, with a row for each time."""
        hint = "It is the probability of surviving past each of times."
        chances = required(self.y_pred, "y_pred", hint).reshape(len(self), -1)
        if chances.shape[1] != len(times):
            detail = f"times has {len(times)} numbers but y_pred has {chances.shape[1]} values in a row."
            raise Invalid("length_mismatch", detail, "times")
        return self.memo("survival", lambda: self._checked(chances))

    def _checked(self, chances: Floats) -> Floats:
        if chances.min() < 0 or chances.max() > 1:
            outside = (chances < 0) | (chances > 1)
            if (row := self.first_with_weight(outside)) is not None:
                detail = (
                    f"y_pred holds {quote(float(chances[row][outside[row]][0]))}. It takes probabilities of survival"
                )
                raise Invalid("out_of_domain", f"{detail}, from 0 to 1; risks go in y_score.", "y_pred", row)
        return chances.T

    def sides(self, columns: Collection[str], options: Mapping[str, Any]) -> Sides:
        context, name = self.context, "y_score" if "y_score" in columns else "y_pred"

        def join(truth: Floats, predictions: Floats) -> SurvivalRows:
            y_score, y_pred = (predictions, None) if name == "y_score" else (None, predictions)
            return SurvivalRows(context, None, truth[:, 0], truth[:, 1] > 0, y_score, y_pred)

        predictions = required(getattr(self, name), name)
        return self.memo((Sides, name), lambda: Sides(np.column_stack([self.duration, self.event]), predictions, join))


def events_before(rows: SurvivalRows, horizon: float | None) -> Bools:
    return rows.event if horizon is None else rows.event & (rows.duration < horizon)


def _in_days(column: Column, name: str) -> Column:
    if column.values.dtype.kind != "m":
        return column
    # NumPy divides neither months nor years by days, but converts them by their mean length.
    spans = column.values.astype("m8[s]") if np.datetime_data(column.values.dtype)[0] in ("Y", "M") else column.values
    return Days(spans / np.timedelta64(1, "D"), missing=column.missing, headers=column.headers)


def _elapsed(column: Column, name: str) -> Column:
    refuse_cells(column, name, column.values < 0, "out_of_domain", "A time under observation cannot be negative.")
    return column


def _indicator(column: Column, name: str) -> Column:
    why = "It is 1 where the event was seen and 0 where the row is censored. Recode any other scheme, such as 1 and 2."
    refuse_cells(column, name, (column.values != 0) & (column.values != 1), "invalid_value", why)
    return column


Durations: TypeAlias = Annotated[
    Column | None, Role.NUMBERS, holding(column_of("number"), flat, _in_days, numbers, _elapsed)
]
Events: TypeAlias = Annotated[
    Column | None, Role.NUMBERS, holding(column_of("integer", "boolean"), flat, numbers, _indicator)
]


class SurvivalFields(Fields):
    example: ClassVar[dict[str, Any]] = {
        "duration": [2, 3, 5, 6, 8, 9],
        "event": [1, 0, 1, 1, 0, 1],
        "y_score": [2.1, 0.4, 0.7, 1.2, -0.3, 0.1],
        "y_pred": [[0.5, 0.1], [0.9, 0.6], [0.8, 0.5], [0.7, 0.3], [0.95, 0.8], [0.9, 0.7]],
    }
    shapes: ClassVar[tuple[str, ...]] = ("one_time", "several_times")
    predictions: ClassVar[tuple[str, ...]] = ("y_score", "y_pred")
    shared_options: ClassVar[tuple[str, ...]] = SHARED_OPTIONS
    spellings: ClassVar[dict[str, str]] = {
        **dict.fromkeys(("y_true", "durations", "event_time", "event_times"), "duration"),
        **dict.fromkeys(("status", "event_observed", "event_indicator"), "event"),
        **dict.fromkeys(("risk", "risk_score", "estimate"), "y_score"),
        **dict.fromkeys(("eval_time", "time_points"), "times"),
        "tau": "horizon",
    }
    advice: ClassVar[dict[str, str]] = {
        "predicted_scores": "Use y_score, in which higher means a higher risk: negate predicted times.",
        "censored": "Use event, which is the reverse: 1 where the event was seen.",
    }

    duration: Annotated[Durations, "How long each row was observed: until its event, or until it was censored."] = None
    event: Annotated[Events, "1 where the event was seen at `duration`, and 0 where the row is censored."] = None
    y_score: Annotated[
        NumbersOrMatrix,
        "The predicted risk: higher means an earlier event. `time_dependent_auc` also takes a column for each time.",
    ] = None
    y_pred: Annotated[NumbersOrMatrix, "The predicted probability of surviving past each of `times`."] = None
