"""Holds models to rules, each of which passes, fails or stays inconclusive."""

import math
from collections.abc import Container, Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal, Self, TypeAlias, get_args

import numpy as np
from numpy.typing import NDArray

from scoreline.core.arrays import Bools, Floats, Ints
from scoreline.core.engine.declaration import Scorer
from scoreline.core.engine.evaluator import Analysis, Evaluation, Slices
from scoreline.core.engine.groups import Groups
from scoreline.core.engine.observations import Observations
from scoreline.core.engine.results import Result
from scoreline.core.errors import Invalid, Notice
from scoreline.core.inference.comparison.compare import Comparison
from scoreline.core.inference.far_ends import Kind, far_ends
from scoreline.core.inference.intervals.endpoints import Ends
from scoreline.core.inference.intervals.evidence import Evidence
from scoreline.core.inference.intervals.methods import Wilson

Figure: TypeAlias = Literal["value", "difference", "ratio"]
BOUNDS: dict[Figure, tuple[str, str]] = {
    "value": ("min", "max"),
    "difference": ("min_difference", "max_difference"),
    "ratio": ("min_ratio", "max_ratio"),
}


@dataclass(frozen=True)
class Rule:
    name: str
    field: str
    """Its place in the request, as a refusal names it."""

    scorer: Scorer
    figure: Figure
    least: float = -math.inf
    most: float = math.inf
    evidence: bool = True
    allow_inconclusive: bool = False

    def refuse_impossible(self) -> None:
        """A bound that no model can break is as surely a slip as one that none can meet, such as 80 for 80%."""
        floor, ceiling = self.range
        if self.least > self.most:
            raise self.refusal("impossible_rule", "{} is above {}.".format(*BOUNDS[self.figure]))
        for name, bound in zip(BOUNDS[self.figure], (self.least, self.most), strict=True):
            if math.isfinite(bound) and not floor <= bound <= ceiling:
                subject = self.scorer.key if self.figure == "value" else f"a {self.figure} in {self.scorer.key}"
                detail = f"{name} is {bound:g}, but {subject} lies between {floor:g} and {ceiling:g}."
                raise self.refusal("impossible_rule", detail)

    def lacks_an_interval(self) -> Invalid:
        detail = (
            f'{self.scorer.key} has no interval, so no evidence can pass it. To judge its value, add "evidence": false.'
        )
        return self.refusal("no_interval", detail)

    def refusal(self, code: str, detail: str) -> Invalid:
        return Invalid(code, f"{self.field}: {detail}", self.field)

    @property
    def range(self) -> tuple[float, float]:
        """The least and the most that the figure can be."""
        floor, ceiling = self.scorer.range
        if self.figure == "ratio":
            return 0 if floor >= 0 or ceiling <= 0 else -math.inf, math.inf
        return (floor, ceiling) if self.figure == "value" else (floor - ceiling, ceiling - floor)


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
    adjusted = tuple(result.analyses["adjusted_ends"][rule.figure][others].T)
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


Outcome: TypeAlias = Literal["fail", "inconclusive", "pass"]
OUTCOMES: tuple[Outcome, ...] = get_args(Outcome)
FAIL, INCONCLUSIVE, PASS = range(3)
ROUNDING = 1e-12


@dataclass(frozen=True)
class Judgement:
    rule: Rule
    estimates: Estimates
    outcomes: Ints
    """Each part's place in `OUTCOMES`."""

    order: Ints
    """The parts, worst first."""

    @property
    def outcome(self) -> Outcome:
        return OUTCOMES[int(self.outcomes.min())]

    @property
    def is_accepted(self) -> bool:
        return self.outcome == "pass" or (self.outcome == "inconclusive" and self.rule.allow_inconclusive)


@dataclass(frozen=True)
class Check:
    judgements: Sequence[Judgement]
    level: float
    warnings: list[Notice]

    @property
    def passed(self) -> bool:
        return all(each.is_accepted for each in self.judgements)


def judge(rule: Rule, estimates: Estimates, level: float) -> Judgement:
    """A pass needs every part to pass, so it needs no adjustment. A failure needs any one, so it has Bonferroni's."""
    value = np.where(np.isfinite(estimates.value), estimates.value, np.nan)
    with np.errstate(all="ignore"):
        if rule.evidence:
            near = _ends(rule, estimates, level, 1 - level, np.isfinite(value))
            tested = int(np.count_nonzero(np.isfinite(near[0]) | np.isfinite(near[1])))
            is_suspect = (near[1] < rule.least) | (near[0] > rule.most)
            far = near
            if tested > 1:
                low, high = estimates.adjusted or _ends(rule, estimates, level, (1 - level) / 2 / tested, is_suspect)
                far = np.minimum(low, near[0]), np.maximum(high, near[1])
        else:
            # 0.85 - 0.9 must not break a bound of -0.05.
            slack = ROUNDING * np.abs(value)
            near, far = (value + slack, value - slack), (value - slack, value + slack)
        passes, fails = (near[0] >= rule.least) & (near[1] <= rule.most), (far[1] < rule.least) | (far[0] > rule.most)
        outcomes = np.where(fails, FAIL, np.where(passes, PASS, INCONCLUSIVE))
        order = np.lexsort((np.minimum(value - rule.least, rule.most - value), outcomes))
    low, high = near if rule.evidence else (np.full(len(value), math.nan),) * 2
    return Judgement(rule, replace(estimates, value=value, low=low, high=high), outcomes, order)


def _ends(rule: Rule, estimates: Estimates, level: float, tail: float, wanted: Bools) -> tuple[Floats, Floats]:
    """NaN where not wanted."""
    value, low, high, units = (
        each[wanted] for each in (estimates.value, estimates.low, estimates.high, estimates.units)
    )
    ends = np.full((2, len(wanted)), math.nan)
    ends[:, wanted] = far_ends(value, (low, high), units, rule.range, level, tail, estimates.kind)
    return ends[0], ends[1]
