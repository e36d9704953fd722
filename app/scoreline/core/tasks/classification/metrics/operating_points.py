"""Label metrics as the threshold moves, the choice of a threshold, and the best rate that any threshold reaches."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Annotated, Any, Literal, TypeAlias

import numpy as np
from annotated_types import Ge, Interval, MaxLen, MinLen
from typing_extensions import TypedDict

from scoreline.core.arrays import ROUNDING, Floats, Label, whole
from scoreline.core.engine.declaration import REQUIRED, Family, Options, Scorer, spellings
from scoreline.core.engine.evaluator import Analysis
from scoreline.core.engine.observations import Observations
from scoreline.core.engine.outcome import MAX_POINTS, MaxPoints, Outcome, Table, thin
from scoreline.core.engine.results import Result, score
from scoreline.core.engine.rows import Rows
from scoreline.core.engine.summaries.base import Summarised
from scoreline.core.errors import Invalid, Notice, quote, suggest
from scoreline.core.inference.intervals.analysis import Intervals
from scoreline.core.tasks.classification.classes import BINARY, Classes
from scoreline.core.tasks.classification.confusion import Confusion, Counts
from scoreline.core.tasks.classification.intervals import BEST_RATE
from scoreline.core.tasks.classification.metrics import agreement, rates
from scoreline.core.tasks.classification.metrics.averaging import (
    NO_POSITIVES,
    ONE_SIDE,
    curves,
    on_scored_class,
    over_scored_classes,
)
from scoreline.core.tasks.classification.metrics.reports import OUTCOMES, count_columns
from scoreline.core.tasks.classification.rows import ClassRows
from scoreline.core.tasks.classification.thresholds import ThresholdCounts

family = Family("classification", columns=("y_true", "y_score"), apply=curves)

LABEL_METRICS = {
    scorer.key: scorer
    for metric in (*rates.family.metrics.values(), *agreement.family.metrics.values())
    for scorer in spellings(metric)
}
TWO_CLASSES = Classes(known=(0, 1), listed=2, pos_label=1, has_predictions=True)
BLOCK = 1 << 15
MOST_RAISES = 30


class MetricParams(TypedDict, total=False):
    """Options of the label metric."""

    beta: Annotated[float, Ge(0)]
    average: Literal["binary", "micro", "macro", "weighted"]
    zero_division: Literal[0, 1, "nan", "warn"]
    adjusted: bool
    normalize: bool
    pre_test_probability: Annotated[float, Interval(ge=0, le=1)]
    result: Literal["positive", "negative"]


Params: TypeAlias = Annotated[MetricParams | None, 'Options of that metric, such as `{"beta": 2}`.']
Thresholds: TypeAlias = Annotated[
    list[float] | None,
    MinLen(1),
    MaxLen(100_000),
    "The thresholds to report, in this order and never thinned. By default every distinct score, highest first.",
]
Cost: TypeAlias = Annotated[float | None, Ge(0), "With both costs, minimise cost_fp · fp + cost_fn · fn instead."]


def _sweeps_a_total(options: Options) -> bool:
    return (options["metric_params"] or {}).get("normalize") is False


@family.metric(totals=OUTCOMES)
def confusion_matrix_at_thresholds(
    counts: ThresholdCounts, *, thresholds: Thresholds = None, max_points: MaxPoints = MAX_POINTS
) -> Table:
    """Confusion matrix at thresholds: tn, fp, fn and tp when scores at or above each are predicted positive."""
    cuts, outcomes = _outcomes(counts, thresholds)
    points: Table = {"tn": outcomes.tn, "fp": outcomes.fp, "fn": outcomes.fn, "tp": outcomes.tp, "threshold": cuts}
    points = thin(points, ("fp", "tp"), 0 if thresholds else max_points)
    return points | {name: whole(np.asarray(points[name])) for name in OUTCOMES}


@family.metric(
    totals=lambda options: ("value",) * _sweeps_a_total(options),
    example={"metric": "f1"},
    undefined="the metric is undefined at that threshold",
)
def metric_at_thresholds(
    counts: ThresholdCounts,
    *,
    metric: Annotated[str, "Any metric that gives one number from binary labels, such as `f1`."],
    metric_params: Params = None,
    thresholds: Thresholds = None,
    max_points: MaxPoints = MAX_POINTS,
) -> Table:
    """Threshold sweep: a label metric's `value` when scores at or above each `threshold` are predicted positive."""
    cuts, outcomes = _outcomes(counts, thresholds)
    values = _at_each(_label_metric(metric, metric_params, "metric"), outcomes)
    return thin({"value": values, "threshold": cuts}, ("threshold", "value"), 0 if thresholds else max_points)


def _youden_without_costs(options: Options, context: Classes) -> Options:
    return {"maximize": "youden_j"} if options["cost_fp"] is None and options["cost_fn"] is None else {}


@dataclass(frozen=True)
class SafeThreshold(Analysis):
    """Raises each floor by as much as its interval falls short, until a check of the floors would pass."""

    intervals: Intervals

    @classmethod
    def of(cls, options: Options, asked: Sequence[Analysis]) -> Analysis | None:
        intervals = next((each for each in asked if isinstance(each, Intervals)), Intervals())
        return cls(replace(intervals, method="auto", is_verdict=True)) if options.get("at_least") else None

    def add(self, results: Sequence[Result], observations: Observations) -> None:
        for result in results:
            scorer = result.scorer
            if (
                scorer.metric.formula is best_threshold
                and scorer.options["at_least"]
                and (table := result.outcome.table)
            ):
                table["safe_threshold"] = np.full(len(table["threshold"]), self._find(scorer, observations))

    def _find(self, scorer: Scorer, observations: Observations) -> float:
        names = scorer.options["at_least"]
        floors = raised = np.array(list(names.values()))
        for _ in range(MOST_RAISES):
            options = {**scorer.options, "at_least": dict(zip(names, raised, strict=True))}
            if np.isnan(threshold := float(replace(scorer, options=options).value(observations.sample))):
                break
            cut = replace(observations, rows=_cut(observations.rows, options["pos_label"], threshold))
            results = [score(_label_metric(name, None, "at_least"), cut.sample) for name in names]
            self.intervals.add(results, cut)
            shortfalls = floors - [each.analyses["interval"]["low"] for each in results]
            if (shortfalls <= 0).all():
                return threshold
            raised = np.where(shortfalls <= 0, raised, shortfalls + [each.value for each in results])
        return np.nan


def _cut(rows: Rows[Classes], pos_label: Label, threshold: float) -> ClassRows:
    """One class against the rest, as the threshold predicts it."""
    assert isinstance(rows, ClassRows)
    context = rows.context
    is_positive, scores = rows.problem(context.code(pos_label))
    if rows.scores.ndim == 1 and context.code(pos_label) != context.code(context.pos_label):
        is_positive = ~is_positive
        scores = context.unit_scores - scores
    two = replace(TWO_CLASSES, weighted=context.weighted)
    return ClassRows(two, is_positive.astype(np.intp), (scores >= threshold).astype(np.intp), None)


@family.metric(
    totals=lambda options: (*OUTCOMES, "cost", *[options["maximize"]] * _sweeps_a_total(options)),
    shapes=BINARY,
    apply=on_scored_class,
    batched=False,
    undefined="no observed score meets the conditions",
    implied=_youden_without_costs,
    analysis=SafeThreshold.of,
)
def best_threshold(
    counts: ThresholdCounts,
    *,
    maximize: Annotated[str | None, "The label metric to maximise. By default `youden_j`."] = None,
    metric_params: Params = None,
    at_least: Annotated[
        dict[str, float] | None, MaxLen(20), 'Floors that other label metrics must reach, such as `{"precision": 0.9}`.'
    ] = None,
    cost_fp: Cost = None,
    cost_fn: Cost = None,
) -> Outcome:
    """Best threshold: the observed score that maximises a label metric or minimises a cost, with counts and rates.

    Of equals it is the highest. A threshold chosen on some rows looks better on them than it will on new ones.
    With `at_least`, `safe_threshold` is the best that keeps the floors there too, at the level of `interval`.
    """
    outcomes = counts.counts
    idle_cost = np.inf
    if maximize is not None and cost_fp is None and cost_fn is None:
        scorer = _label_metric(maximize, metric_params, "maximize")
        if scorer.better == "lower":
            detail = f"Lower is better for {scorer.key}. Maximize neg_{scorer.key} to minimise it."
            raise Invalid("invalid_option", detail, "maximize")
        heading = scorer.key
        reported = _at_each(scorer, outcomes)
        merit = reported
    elif cost_fp is None or cost_fn is None or maximize is not None:
        raise Invalid("conflicting_options", "Send either maximize, or both cost_fp and cost_fn.", "cost_fp")
    elif metric_params:
        raise Invalid("conflicting_options", "metric_params goes with maximize, not with costs.", "metric_params")
    else:
        heading = "cost"
        reported = cost_fp * outcomes.fp + cost_fn * outcomes.fn
        merit = -reported
        idle_cost = np.inf if at_least else cost_fn * float(counts.positives)
    for name, floor in (at_least or {}).items():
        reached = _at_each(_label_metric(name, None, "at_least"), outcomes)
        merit = np.where(reached >= floor - ROUNDING, merit, np.nan)

    best = np.fmax.reduce(merit)
    scale = abs(best) if heading == "cost" else max(abs(best), 1)
    chosen = np.flatnonzero(merit >= best - ROUNDING * scale)[:1]
    point = outcomes[chosen]
    shown = (rates.precision, rates.recall, rates.specificity, rates.false_positive_rate, rates.f1)
    table: Table = {
        "threshold": counts.scores[chosen],
        **count_columns(point),
        **{rate.__name__: rate(point) for rate in shown},
        heading: reported[chosen],
    }
    warnings: tuple[Notice, ...] = ()
    if idle_cost < -best - ROUNDING * scale:
        warnings = (Notice("no_useful_threshold", "Predicting no positives at all costs less than any threshold."),)
    return Outcome(counts.scores[chosen[0]] if len(chosen) else np.nan, table=table, warnings=warnings)


def _outcomes(counts: ThresholdCounts, thresholds: list[float] | None) -> tuple[Floats, Counts]:
    if thresholds is None:
        return counts.scores, counts.counts
    cuts = np.array(thresholds, dtype=np.float64)
    return cuts, counts.at(cuts)


def _label_metric(name: str, params: MetricParams | None, field: str) -> Scorer:
    scorer = LABEL_METRICS.get(name)
    if scorer is None or scorer.options.get("average") == "samples":
        detail = f"{quote(name)} is not a binary label metric.{suggest(name, LABEL_METRICS)}"
        raise Invalid("invalid_option", detail, field)
    options: dict[str, Any] = {**(params or {})}
    if unknown := options.keys() - scorer.metric.options.keys():
        raise Invalid("invalid_option", f"{scorer.key} has no option {min(unknown)}.", "metric_params")
    if needed := [
        name for name, default in scorer.metric.defaults.items() if default is REQUIRED and name not in options
    ]:
        way_out = "at_least cannot give it." if field == "at_least" else "Send it in metric_params."
        raise Invalid("missing_option", f"{scorer.key} needs {needed[0]}. {way_out}", field)
    return scorer.given(options).settled(TWO_CLASSES)


def _at_each(scorer: Scorer, outcomes: Counts) -> Floats:
    """The thresholds stand in for replicates, a block at a time, so the metric's own formula serves."""
    values = np.empty(len(outcomes.tp))
    for start in range(0, len(values), BLOCK):
        block = slice(start, start + BLOCK)
        values[block] = scorer.value(Summarised(TWO_CLASSES, Confusion.of_two(outcomes[block])))
    return values


trade_offs = Family(
    "classification",
    columns=("y_true", "y_score"),
    apply=over_scored_classes,
    better="higher",
    bounds=(0, 1),
    blind_to="order",
    merging=False,
    example={"at_least": 0.6},
    interval=BEST_RATE,
)

Floor: TypeAlias = Annotated[float, Interval(ge=0, le=1), "The floor that the other rate must reach."]


def _best(rate: Floats, other: Floats, floor: float) -> Floats:
    """Where no threshold keeps the floor, nothing can be predicted positive, and the rate is 0."""
    best = np.max(rate, axis=-1, where=other >= floor - ROUNDING, initial=0)
    return np.where(np.isnan(rate[..., -1] + other[..., -1]), np.nan, best)


@trade_offs.metric(undefined=ONE_SIDE, aliases={"sensitivity_at_specificity": {}})
def recall_at_specificity(counts: ThresholdCounts, *, at_least: Floor) -> Floats:
    """Recall at specificity: max recall over observed thresholds with specificity ≥ `at_least`; 0 if there is none."""
    return _best(counts.tpr, 1 - counts.fpr, at_least)


@trade_offs.metric(undefined=ONE_SIDE, aliases={"specificity_at_sensitivity": {}})
def specificity_at_recall(counts: ThresholdCounts, *, at_least: Floor) -> Floats:
    """Specificity at recall: max specificity over observed thresholds with recall ≥ `at_least`."""
    return _best(1 - counts.fpr, np.where(counts.tp + counts.fp > 0, counts.tpr, -1), at_least)


@trade_offs.metric(undefined=NO_POSITIVES)
def recall_at_precision(counts: ThresholdCounts, *, at_least: Floor) -> Floats:
    """Recall at precision: max recall over observed thresholds with precision ≥ `at_least`; 0 if there is none."""
    return _best(counts.tpr, counts.precision, at_least)


@trade_offs.metric(undefined=NO_POSITIVES)
def precision_at_recall(counts: ThresholdCounts, *, at_least: Floor) -> Floats:
    """Precision at recall: max precision over observed thresholds with recall ≥ `at_least`."""
    return _best(counts.precision, counts.tpr, at_least)
