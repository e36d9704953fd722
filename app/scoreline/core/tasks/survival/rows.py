"""The rows of survival: how long each was observed, how that ended, what was predicted, and the chance of censoring."""

import math
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Annotated, Any, ClassVar, Literal, Self, TypeAlias

import numpy as np

from scoreline.core.arrays import Bools, Floats, Index, Ints, Weights, or_ones, tally
from scoreline.core.caching import cached_property
from scoreline.core.columns import Column, Role
from scoreline.core.engine.fields import (
    LABEL_CELLS,
    Fields,
    NumbersOrMatrix,
    OneLabel,
    classes,
    column_of,
    flat,
    holding,
    numbers,
    refuse_cells,
)
from scoreline.core.engine.rows import Context, Inputs, NumberRows, Pairing, of_model, required
from scoreline.core.errors import Invalid, Notice, quote, quote_some
from scoreline.core.limits import Limit
from scoreline.core.pairs import Levels, Pairs, as_integers

SHARED_OPTIONS = ("times", "horizon", "censoring_ties")
SAMPLED_ROWS = 2000
LARGEST_RISE = 1e-6
"""Single precision can make a flat stretch of a curve rise by this much."""


class Days(Column):
    """Durations that came as spans of time, and so say nothing of the unit that the caller counts in."""


def _in_days(column: Column, name: str) -> Column:
    if column.values.dtype.kind != "m":
        return column
    # NumPy divides neither months nor years by days, but converts them by their mean length.
    spans = column.values.astype("m8[s]") if np.datetime_data(column.values.dtype)[0] in ("Y", "M") else column.values
    return Days(spans / np.timedelta64(1, "D"), missing=column.missing, headers=column.headers)


def _elapsed(column: Column, name: str) -> Column:
    refuse_cells(column, name, column.values < 0, "out_of_domain", "A time under observation cannot be negative.")
    return column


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
        "y_true": "duration",
        "durations": "duration",
        "event_time": "duration",
        "event_times": "duration",
        "status": "event",
        "event_observed": "event",
        "event_indicator": "event",
        "risk": "y_score",
        "risk_score": "y_score",
        "estimate": "y_score",
        "eval_time": "times",
        "time_points": "times",
        "tau": "horizon",
    }
    advice: ClassVar[dict[str, str]] = {
        "predicted_scores": "Use y_score, in which higher means a higher risk: negate predicted times.",
        "censored": "Use event. If 0 marks the event there, send pos_label 0.",
    }

    duration: Annotated[
        Column | None,
        Role.NUMBERS,
        holding(column_of("number"), flat, _in_days, numbers, _elapsed),
        "How long each row was observed: until its event, or until it was censored.",
    ] = None
    event: Annotated[
        Column | None,
        Role.LABELS,
        holding(column_of(*LABEL_CELLS), flat, classes),
        "1 where the event was seen at `duration`, and 0 where the row is censored; or two values and `pos_label`.",
    ] = None
    pos_label: Annotated[OneLabel | None, "The value of `event` that marks the event, such as `dead` or R's 2."] = None
    y_score: Annotated[
        NumbersOrMatrix,
        "The predicted risk: higher means an earlier event. `time_dependent_auc` also takes a column for each time.",
    ] = None
    y_pred: Annotated[NumbersOrMatrix, "The predicted probability of surviving past each of `times`."] = None


@dataclass(frozen=True, kw_only=True)
class FollowUp(Context):
    predicted: Collection[str]
    """Those of `y_score` and `y_pred` that every model has."""

    has_spans: bool

    def settle(self, options: dict[str, Any]) -> dict[str, Any]:
        settled = self.filled(options, censoring_ties="at")
        for name in ("times", "horizon") if self.has_spans else ():
            if settled.get(name) is not None:
                detail = f"duration holds spans of time, so the unit of {name} is not known. Send duration as numbers"
                raise Invalid("invalid_type", f"{detail} in that unit, such as duration / timedelta(days=1).", name)
        return settled


@dataclass(eq=False)
class SurvivalRows(NumberRows[FollowUp]):
    duration: Floats
    event: Bools
    y_score: Floats | None = None
    y_pred: Floats | None = None

    @classmethod
    def resolve(cls, inputs: Inputs, *others: Inputs) -> FollowUp:
        duration = required(inputs.get("duration"), "duration")
        event = required(inputs.get("event"), "event", "If no row is censored, it is 1 in all.")
        if "pos_label" in inputs:
            labels = event.factors[0]
            if len(labels) > 2:
                detail = f"event holds {quote_some(labels)}. It takes two values: the event, and censoring."
                raise Invalid(
                    "invalid_value", f"{detail} To count competing events as censoring, recode them.", "event"
                )
            if len(labels) == 2 and not _is_seen(inputs).any():
                detail = f"pos_label is {quote(inputs['pos_label'])}, but event holds {quote_some(labels)}."
                raise Invalid("unknown_label", detail, "pos_label")
        return FollowUp(
            weighted="sample_weight" in inputs,
            warnings=tuple(_chance_warnings(inputs)),
            shared={name: inputs[name] for name in SHARED_OPTIONS if name in inputs},
            has_spans=isinstance(duration, Days),
            predicted={"y_score", "y_pred"}.intersection(inputs, *others),
        )

    @classmethod
    def build(cls, inputs: Inputs, context: FollowUp) -> Self:
        event: Column = inputs["event"]
        is_seen = _is_seen(inputs)
        if "pos_label" not in inputs:
            is_other = np.ones(len(event), np.bool_) if event.texts else (event.values != 0) & ~is_seen
            why = "It is 1 where the event was seen and 0 where the row is censored. Or name the event with pos_label."
            refuse_cells(event, "event", is_other, "invalid_value", why)
        weight, y_score, y_pred = (cls.column(inputs, name) for name in ("sample_weight", "y_score", "y_pred"))
        return cls(context, weight, inputs["duration"].values, is_seen, y_score, y_pred)

    @cached_property
    def timeline(self) -> Levels:
        return Levels(self.duration)

    @cached_property
    def pairs(self) -> Pairs:
        return _pairs(self.duration, self.event, self.risks())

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
        curves = required(self.y_pred, "y_pred", hint).reshape(len(self), -1)
        if curves.shape[1] != len(times):
            detail = f"times has {len(times)} numbers but y_pred has {curves.shape[1]} values in a row."
            raise Invalid("length_mismatch", detail, "times")
        return self.memo("survival", lambda: self._checked(curves).T)

    def _checked(self, curves: Floats) -> Floats:
        is_falling = not (curves[:, 1:] > curves[:, :-1]).any()
        if is_falling and curves[:, 0].max() <= 1 and curves[:, -1].min() >= 0:
            return curves
        outside = (curves < 0) | (curves > 1)
        if (row := self.first_with_weight(outside)) is not None:
            detail = f"y_pred holds {quote(float(curves[row][outside[row]][0]))}. It takes probabilities of survival"
            raise Invalid("out_of_domain", f"{detail}, from 0 to 1; risks go in y_score.", "y_pred", row)
        if (row := self.first_with_weight(np.diff(curves) > LARGEST_RISE)) is not None:
            detail = (
                f"y_pred rises with time ({quote_some(curves[row].tolist())}), and a chance of surviving cannot. "
                "Put its columns in the order of times. For the chance of the event, send 1 minus it."
            )
            raise Invalid("out_of_domain", detail, "y_pred", row)
        return curves

    def sides(self, columns: Collection[str], options: Mapping[str, Any]) -> Pairing:
        name = "y_score" if "y_score" in columns else "y_pred"
        context = self.context

        def join(truth: Floats, predictions: Floats) -> SurvivalRows:
            return SurvivalRows(context, None, truth[:, 0], truth[:, 1] > 0, **{name: predictions})

        predictions = required(getattr(self, name), name)
        return self.memo(
            (Pairing, name), lambda: Pairing(np.column_stack([self.duration, self.event]), predictions, join)
        )


def events_before(rows: SurvivalRows, horizon: float | None) -> Bools:
    return rows.event if horizon is None else rows.event & (rows.duration < horizon)


def _pairs(duration: Floats, event: Bools, risks: Floats) -> Pairs:
    """The rows below an event are those that outlived it, as one that was censored at the same time did."""
    # A duration has no sign, which leaves a bit for the event.
    stages = as_integers(duration)
    np.subtract(2**62 - 1, stages, out=stages)
    stages *= 2
    stages += event
    return Pairs.of(stages, risks)


def _is_seen(inputs: Inputs, rows: Index = slice(None)) -> Bools:
    event: Column = inputs["event"]
    label = inputs.get("pos_label", 1)
    if event.texts is None:
        return np.asarray(event.values[rows] == label)
    return np.array([text == str(label) for text in event.texts]).take(event.values[rows])


def _chance_warnings(inputs: Inputs) -> Iterator[Notice]:
    """Judged on evenly spaced rows, so that it costs the same however many there are."""
    if "y_score" not in inputs:
        return
    rows = slice(None, None, len(inputs["event"]) // SAMPLED_ROWS | 1)
    duration = inputs["duration"].values[rows]
    risks = inputs["y_score"].values[rows].reshape(len(duration), -1)[:, -1]
    event = _is_seen(inputs, rows)
    # Nearly every real risk is cleared without a sort, by being lower where the duration is longer.
    if risks @ duration * len(risks) <= risks.sum() * duration.sum():
        return
    count = inputs["count"].values[rows] if "count" in inputs else np.ones(len(risks))
    weights = count * inputs["sample_weight"].values[rows] if "sample_weight" in inputs else count
    net, outliving = _pairs(duration, event, risks).below(weights)
    of_events = weights * event
    concordance = (1 + of_events @ net / (of_events @ outliving)) / 2
    # By chance Kendall's tau has a variance of about 4 / (9 n), and so a concordance 1 / (9 n). Here n is the events.
    error = math.sqrt((of_events**2 / count).sum() / of_events.sum() ** 2 / 9)
    if concordance < min(0.45, 0.5 - 2.3 * error):
        message = f"y_score{of_model(inputs)} is clearly worse than chance. Higher must mean an earlier event"
        yield Notice("worse_than_chance", f"{message}, so negate a predicted time or a chance of surviving.")


TIMES = Limit(1_000, "times", "A hundred evenly spaced times trace a curve well.")

Times: TypeAlias = Annotated[list[float] | None, "The times to score at, ascending, in the unit of `duration`."]
CensoringTies: TypeAlias = Annotated[
    Literal["at", "before"] | None,
    "An event is weighted by the chance of being uncensored `at` its time, as in scikit-survival, or just `before` it. "
    "By default `before` in Brier scores, which `at` inflates, and `at` elsewhere.",
]


def checked_times(times: Sequence[float] | None) -> Floats:
    if not times:
        detail = "times is needed: the times to score at, in the unit of duration."
        raise Invalid("missing_option", f"{detail} concordance_index needs none, and takes risks in y_score.", "times")
    TIMES.check(len(times), "times")
    if times[0] < 0 or (np.diff(times) <= 0).any():
        raise Invalid("invalid_option", "times must ascend, and cannot be negative.", "times")
    return np.array(times, np.float64)


class Censoring:
    """Step k of each array follows the k-th distinct duration, so step 0 comes before them all."""

    def __init__(self, rows: SurvivalRows, weights: Weights, ties: str | None) -> None:
        self.rows = rows
        line = rows.timeline
        self.weights = or_ones(weights, len(rows))
        self.later = _from_each_on(line.totals(self.weights))[..., 1:]
        # Events come first, so a row that ends in one is not at risk of being censored at that time.
        self.at_risk = self.later + line.totals(self.weights * ~rows.event)
        self.observed = np.ones((*self.later.shape[:-1], self.later.shape[-1] + 1))
        np.divide(self.later, self.at_risk, out=self.observed[..., 1:], where=self.at_risk > 0)
        np.cumprod(self.observed, axis=-1, out=self.observed)
        self.event_steps = line.codes + (ties != "before")
        self.event_weights = _inverse(self.observed).take(self.event_steps, axis=-1)
        self.event_weights *= rows.event

    def steps_at(self, times: Floats) -> Ints:
        return self.rows.duration[self.rows.timeline.examples].searchsorted(times, side="right")

    def surviving(self, steps: Ints) -> Floats:
        """The Kaplan-Meier estimate of survival: those still seen, over the chance of being seen."""
        total = self.weights.sum(axis=-1, keepdims=True)
        left = np.concatenate([total, self.at_risk], axis=-1).take(steps, axis=-1)
        return np.asarray(left / total * _inverse(self.observed.take(np.maximum(steps - 1, 0), axis=-1)))

    def influence(self, of_cases: Floats) -> Floats:
        """The derivative by each row's weight of a sum over events, each of which has its weight in `event_weights`."""
        own = of_cases * self.event_weights
        return own + self.influence_at(self.event_steps, own * self.weights)

    def influence_at(self, steps: Ints, slopes: Floats) -> Floats:
        """What each row changes by moving this estimate, given the derivatives by ln(1 / `observed`) at some steps."""
        onward = _from_each_on(tally(steps, len(self.observed), slopes))[1:-1]
        codes = self.rows.timeline.codes
        by_risk = onward * _inverse(self.at_risk)
        passed = np.append(0, np.cumsum(by_risk - onward * _inverse(self.later)))
        return np.asarray(passed[codes] + by_risk[codes] * ~self.rows.event)

    def influence_on_survival(self, steps: Ints, slopes: Floats) -> Floats:
        """The derivative of `slopes · surviving(steps)` by each row's weight."""
        rows = self.rows
        total = self.weights.sum()
        of_logs = slopes * self.surviving(steps)
        left = np.append(total, self.at_risk)[steps]
        # A row is among those left at every step before its own, and at its own too unless it ends in the event.
        as_left = tally(steps, len(self.observed), of_logs * _inverse(left)).cumsum()
        through_censoring = self.influence_at(np.maximum(steps - 1, 0), of_logs)
        return np.asarray(as_left[rows.timeline.codes + ~rows.event] - of_logs.sum() / total + through_censoring)


def _from_each_on(totals: Floats) -> Floats:
    """The sum of each and all that follow, and then 0."""
    sums = np.zeros((*totals.shape[:-1], totals.shape[-1] + 1))
    np.cumsum(totals[..., ::-1], axis=-1, out=sums[..., -2::-1])
    return sums


def _inverse(values: Floats) -> Floats:
    return np.divide(1, values, out=np.zeros(values.shape), where=values > 0)
