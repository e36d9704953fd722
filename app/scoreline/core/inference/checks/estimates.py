"""Takes the figure that a rule judges from an evaluation or a comparison."""

from collections.abc import Container, Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from scoreline.core.arrays import Floats, Ints
from scoreline.core.engine.analysis import Analysis
from scoreline.core.engine.evaluator import Evaluation
from scoreline.core.engine.groups import Groups
from scoreline.core.engine.observations import Observations
from scoreline.core.engine.results import Result
from scoreline.core.engine.slices import Slices
from scoreline.core.errors import Notice
from scoreline.core.inference.checks.rules import Rule
from scoreline.core.inference.comparison.compare import Comparison
from scoreline.core.inference.far_ends import Kind
from scoreline.core.inference.intervals.effective_size import Evidence
from scoreline.core.inference.intervals.endpoints import Ends
from scoreline.core.inference.intervals.methods import Wilson

NO_RATIO = Notice("no_test", "A ratio to 0, or of values with different signs, cannot be judged. Bound the difference.")


@dataclass(frozen=True)
class Estimates:
    """A figure in each part of a rule: the whole, or each group, each label, or each label in each group."""

    value: Floats
    low: Floats
    """NaN where there is no interval, and infinite where the data cannot bound it."""

    high: Floats
    n: Ints
    n_dropped: Ints | None
    units: Floats
    """How many independent observations each rests on."""

    warnings: list[Notice]
    groups: Groups | None
    group_of: Ints
    labels: Sequence[Any] | None = None
    """They repeat in each group."""

    kind: Kind = "contrast"
    adjusted: Ends | None = None
    """The ends that allow for the number of parts, where they need not be derived from `low` and `high`."""


class Sizes(Analysis):
    """Notes the effective number of units behind each result."""

    name = "effective sizes"
    by_group = True

    def add(self, results: Sequence[Result], observations: Observations) -> None:
        units = np.asarray(Evidence(observations).size.units, np.float64)
        for result in results:
            result.analyses["units"] = np.broadcast_to(units, observations.shape)


@dataclass(frozen=True)
class Among(Analysis):
    """An analysis of only the results with these keys."""

    keys: Container[str]
    analysis: Analysis
    by_group = True

    @property
    def title(self) -> str:
        return self.analysis.title

    def for_groups(self, groups: Groups) -> Self:
        return replace(self, analysis=self.analysis.for_groups(groups))

    def check(self, results: Sequence[Result], observations: Observations) -> None:
        self.analysis.check(self._chosen(results), observations)

    def add(self, results: Sequence[Result], observations: Observations) -> None:
        self.analysis.add_to_any(self._chosen(results), observations)

    def conclude(self, wholes: Sequence[Result], observations: Observations, slices: Slices) -> None:
        self.analysis.conclude(
            self._chosen(wholes), observations, replace(slices, results=self._chosen(slices.results))
        )

    def _chosen(self, results: Sequence[Result]) -> list[Result]:
        return [result for result in results if result.scorer.key in self.keys]


def values_in(evaluation: Evaluation, rule: Rule, *, is_grouped: bool) -> Estimates:
    place = [result.scorer.key for result in evaluation.results].index(rule.scorer.key)
    whole, slices = evaluation.results[place], evaluation.slices if is_grouped else None
    result, n = (whole, np.array([evaluation.n])) if slices is None else (slices.results[place], slices.n)
    labels = None if whole.value is not None else whole.names_of_values(evaluation.labels)
    if whole.value is None and not labels:
        raise rule.refusal(
            "no_value", f"{rule.scorer.key} gives a curve, a matrix or a table, which no bound can judge."
        )
    values = result.outcome.values if labels else result.outcome.value
    interval = result.analyses.get("interval_values" if labels else "interval")
    if rule.evidence and interval is None:
        raise rule.lacks_an_interval()
    group_of = np.repeat(np.arange(len(n)), len(labels or [None]))
    value = np.ravel(np.asarray(values, np.float64))
    low, high = (_column(interval, name, len(value)).astype(np.float64) for name in ("low", "high"))
    units = np.ravel(result.analyses.get("units", n))[group_of]
    groups = None if slices is None else slices.groups
    counts = _counts(evaluation, slices, group_of)
    is_counted = {*_column(interval, "method", len(value)).tolist()} <= {Wilson.name, None}
    kind: Kind = "weighted" if evaluation.observations.context.weighted else "plain" if is_counted else "estimated"
    return Estimates(value, low, high, *counts, units, _distinct(result.warnings), groups, group_of, labels, kind)


def _column(interval: Any, name: str, size: int) -> NDArray[Any]:
    """Of a record of columns, or of an array with a record for each of `values`."""
    if isinstance(interval, np.ndarray):
        return np.array([record and record[name] for record in interval.ravel()], object)
    return np.full(size, None) if interval is None else np.ravel(interval[name])


def _counts(evaluation: Evaluation, slices: Slices | None, group_of: Ints) -> tuple[Ints, Ints | None]:
    n, dropped = (evaluation.n, evaluation.n_dropped) if slices is None else (slices.n, slices.groups.n_dropped)
    return np.ravel(n)[group_of], None if dropped is None else np.ravel(dropped)[group_of]


def contrasts_in(evaluation: Evaluation, rule: Rule) -> Estimates:
    """The group that the others are set against is not judged."""
    slices = evaluation.slices
    assert slices is not None
    result = next(result for result in slices.results if result.scorer.key == rule.scorer.key)
    if result.outcome.value is None:
        raise rule.refusal("no_value", f"{rule.scorer.key} gives no single value to compare.")
    versus, prefix = result.analyses["versus"], "ratio_" if rule.figure == "ratio" else ""
    if not len(others := np.flatnonzero(versus["verdict"].astype(bool))):
        raise rule.refusal("invalid_rule", "There is no group but the one that versus names.")
    value, low, high = (versus[name][others] for name in (rule.figure, f"{prefix}low", f"{prefix}high"))
    units = result.analyses.get("units", slices.n)[others]
    counts = _counts(evaluation, slices, others)
    warnings = list(result.warnings)
    if (np.isfinite(versus["low"][others]) & np.isnan(value + low)).any():
        warnings.append(NO_RATIO)
    adjusted = tuple(result.analyses["adjusted_ratio"][others].T) if rule.figure == "ratio" else None
    return Estimates(value, low, high, *counts, units, _distinct(warnings), slices.groups, others, adjusted=adjusted)


def differences_in(comparison: Comparison, rule: Rule, *, is_grouped: bool) -> Estimates:
    first = comparison.evaluations[0]
    place = [result.scorer.key for result in first.results].index(rule.scorer.key)
    if first.results[place].value is None:
        raise rule.refusal("no_value", f"{rule.scorer.key} gives no single value to compare.")
    slices = first.slices if is_grouped else None
    found = (comparison.slices if slices and comparison.slices else comparison.differences)[place].result
    value, low, high = (
        np.ravel(each) for each in (np.asarray(found.outcome.value), found.analyses["low"], found.analyses["high"])
    )
    units, group_of = np.ravel((slices or first).results[place].analyses["units"]), np.arange(len(value))
    counts = _counts(first, slices, group_of)
    warnings = _distinct(notice for notice in found.warnings if notice.code != "no_direction")
    return Estimates(value, low, high, *counts, units, warnings, slices.groups if slices else None, group_of)


def _distinct(warnings: Iterable[Notice]) -> list[Notice]:
    """One of each kind: groups word the same warning in many ways."""
    first: dict[str, Notice] = {}
    for notice in warnings:
        first.setdefault(notice.code, Notice(notice.code, notice.message))
    return list(first.values())
