"""A caller's own metrics, declared as those of the catalogue are: a formula in text, or a function in Python."""

import inspect
from collections.abc import Callable, Sequence
from dataclasses import KW_ONLY, dataclass, replace
from functools import lru_cache, partial
from typing import Any, Literal, TypeAlias

import numpy as np

from scoreline.core.arrays import Floats, Weights, owners_of
from scoreline.core.columns import Column
from scoreline.core.engine.declaration import Formula, Metric, Option, Options
from scoreline.core.engine.rows import Rows
from scoreline.core.engine.summaries.base import Sample, Summary, Term
from scoreline.core.engine.summaries.means import Mean
from scoreline.core.engine.task import Task
from scoreline.core.errors import Invalid
from scoreline.core.expressions import (
    Aggregate,
    Call,
    Node,
    as_numbers,
    computed,
    degree,
    divisors,
    is_condition,
    names_of,
    parse,
    values_of,
)
from scoreline.core.inference.intervals.method import Method
from scoreline.core.inference.intervals.methods import SCORE, SHARE_OF_ROWS, SKEWED_T, SKILL, Bootstrap, Score
from scoreline.core.inference.resampling import TIE_SLACK
from scoreline.core.limits import REPEATED_ROWS

Better: TypeAlias = Literal["higher", "lower"] | None
Bounds: TypeAlias = tuple[float | None, float | None]


@dataclass(frozen=True, eq=False)
class PythonMetric:
    """A metric from `function(y_true, prediction)`, which gives one number or, if `per_row`, one for each row.

    `uses` names the prediction. With two classes, `y_true` and `y_pred` are 1 for the positive class and else 0.
    The function gets each of `columns` as a keyword. It needs a parameter `sample_weight` only for weighted rows.
    """

    function: Callable[..., Any]
    _: KW_ONLY
    uses: str = "y_pred"
    per_row: bool = False
    better: Better = None
    name: str | None = None
    bounds: Bounds = (None, None)
    columns: Sequence[str] = ()

    def item(self) -> dict[str, Any]:
        """As a request lists it."""
        key = self.name or getattr(self.function, "__name__", "metric")
        return {"key": key, "formula": self, "better": self.better, "bounds": list(self.bounds)}

    @property
    def takes_weights(self) -> bool:
        return "sample_weight" in inspect.signature(self.function).parameters

    def called(self, rows: Rows[Any], threshold: float | None, chosen: Any, **keywords: Floats) -> Floats:
        """On copies of the `chosen` rows, so that the function can change nothing."""
        names = ("x",) if self.uses == "x" else ("y_true", self.uses)
        arguments = [values_of(rows.operand(name, threshold))[chosen] for name in names]
        keywords |= {name: values_of(rows.variable(name))[chosen] for name in self.columns}
        found = np.asarray(self.function(*arguments, **keywords))
        if found.dtype.kind not in "biuf" or found.shape != (len(chosen),) * self.per_row:
            wanted = "a number for each row" if self.per_row else "one number, unless it is per_row"
            detail = f"{self.item()['key']} must give {wanted}. It gave {found.dtype} of the shape {found.shape}."
            raise Invalid("invalid_value", detail, "metrics")
        return found.astype(np.float64)


@dataclass(frozen=True)
class _Called(Summary):
    value: Floats

    @classmethod
    def summarise(cls, rows: Rows[Any], weights: Weights, metric: PythonMetric, threshold: float | None) -> "_Called":
        """Unless `sample_weight` was sent, weights count repeats, as those of a resample do."""
        weights = np.ones(len(rows)) if weights is None else weights
        if metric.takes_weights:
            chosen = np.flatnonzero(weights)
            return cls(metric.called(rows, threshold, chosen, sample_weight=weights[chosen]))
        REPEATED_ROWS.check(weights.sum(), "count")
        return cls(metric.called(rows, threshold, owners_of(weights.round().astype(np.intp))))


def _each_row(rows: Rows[Any], term: Node | PythonMetric, threshold: float | None) -> Floats:
    if isinstance(term, PythonMetric):
        return term.called(rows, threshold, np.arange(len(rows)))
    values = as_numbers(computed(term, lambda leaf: rows.operand(leaf.name, threshold), "formula"), term, "formula")
    return values if values.ndim else np.full(len(rows), values)


def _mean(term: Node | PythonMetric, sample: Sample[Any], options: Options) -> Mean:
    return sample.summary(Mean, term=Term(_each_row, (("term", term), ("threshold", options.get("threshold")))))


def _trials(is_in_denominator: Node, sample: Sample[Any], options: Options) -> Floats:
    """A share rests only on the rows of its denominator, as recall does on the positives."""
    return _mean(is_in_denominator, sample, options).total


def _of_function(metric: PythonMetric, sample: Sample[Any], options: Options) -> Floats:
    if metric.per_row:
        return _mean(metric, sample, options).mean
    return sample.summary(_Called, metric=metric, threshold=options.get("threshold")).value


def _of_formula(tree: Node, sample: Sample[Any], options: Options) -> Floats:
    """A total is analysed as the catalogue's are with `normalize` false: as a mean, times the weight of the rows."""
    normalize = options.get("normalize", degree(tree) == 0)

    def aggregated(leaf: Aggregate) -> Column:
        summary = _mean(leaf.term, sample, options)
        unit = 1 if "normalize" in options else sample.context.weight_unit
        return Column(np.asarray(summary.total * unit if leaf.is_sum and not normalize else summary.mean))

    value = computed(tree, aggregated, "formula")
    return np.where(np.isfinite(value), value, np.nan)


def _applied(formula: Formula, sample: Sample[Any]) -> Any:
    """An interval would be cut to bounds that are wrong, so the value of all the rows must lie within them."""
    metric = formula.metric
    value = metric.formula(sample, formula.options)
    for bound, side in zip(metric.bounds, (-1, 1), strict=True):
        is_checked = bound is not None and not value.ndim and "normalize" not in formula.options
        if is_checked and side * (value - bound) > TIE_SLACK * abs(value):
            raise Invalid("invalid_value", f"{metric.name} is {value:g}, which is outside its bounds.", "bounds")
    return value


@dataclass(frozen=True, eq=False, kw_only=True)
class OwnMetric(Metric):
    key: str
    text: str
    reads: tuple[str, ...]
    """The task's own columns and the variables that it names."""

    fixed: dict[str, Any]
    """Its options, which the context settles."""

    @property
    def name(self) -> str:
        return self.key

    @property
    def description(self) -> str:
        return self.text

    @property
    def options(self) -> dict[str, Option]:
        return {}

    @property
    def defaults(self) -> dict[str, Any]:
        return self.fixed


@lru_cache(256)
def own_metric(task: Task, key: str, source: str | PythonMetric, better: Better, bounds: Bounds) -> OwnMetric:
    """Kept, so that two rules which spell one metric have the same one."""
    if not (operands := task.fields.operands):
        detail = f"{task.name} takes no formula or Metric. Send a value for each row to statistics."
        raise Invalid("wrong_task", detail, "formula")
    interval: Method | None = SCORE if None not in bounds else SKILL if bounds == (None, 1) else SKEWED_T
    fixed: dict[str, Any] = {}
    if isinstance(source, PythonMetric):
        if source.uses not in operands:
            raise Invalid("invalid_value", f"In {task.name}, {key} uses one of {', '.join(operands)}.", "uses")
        reads = ("y_true", source.uses, *source.columns)
        formula = partial(_of_function, source)
        is_of_means = source.per_row
        # Nothing is known of the function, and the jackknife fails on one that moves in jumps, as a median does.
        interval = interval if is_of_means else Bootstrap()
    else:
        tree = parse(source, "formula", in_rows=False)
        reads = tuple(leaf.name for leaf, _ in names_of(tree))
        if not reads:
            raise Invalid("invalid_expression", "formula names no column inside mean() or sum().", "formula")
        formula = partial(_of_formula, tree)
        is_of_means = True
        if isinstance(tree, Aggregate) and is_condition(tree.term):
            interval = SHARE_OF_ROWS
            bounds = (0, 1)
        elif interval is SKEWED_T and not degree(tree) and "y_score" in operands and set(reads) <= set(operands):
            # As with log_loss, a large term comes from a rare kind of row, and no amount multiplies it.
            interval = replace(SKEWED_T, light_tails=True)
        elif degree(tree):
            interval = SKEWED_T if degree(tree) == 1 else None
            bounds = (None, None)
        elif interval is SCORE and (terms := tuple(divisors(tree))):
            interval = Score(trials=partial(_trials, Call(np.logical_or, (0.0, *terms))))
        fixed = {"normalize": False} if degree(tree) == 1 else {}
    columns = tuple(name for name in operands if name in reads)
    if "y_score" in operands and columns:
        fixed["pos_label"] = None
        if "y_pred" in columns:
            fixed["threshold"] = None
            columns += ("y_score",)
    return OwnMetric(
        formula=formula,
        apply=_applied,
        task=task.name,
        columns=columns,
        better=better,
        bounds=bounds,
        undefined="it divides by 0, or a row or the whole is not a finite number",
        weighted=is_of_means or (isinstance(source, PythonMetric) and source.takes_weights),
        batched=is_of_means,
        merging=is_of_means,
        interval=interval,
        may_cancel=True,
        key=key,
        text=source if isinstance(source, str) else "A function of your own.",
        reads=reads,
        fixed=fixed,
    )
