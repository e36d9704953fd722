"""Holds models to rules, each of which passes, fails or stays inconclusive."""

import math
from collections.abc import Callable, Container, Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal, Self, TypeAlias, get_args

import numpy as np
from numpy.typing import NDArray

from scoreline.core.arrays import Bools, Floats, Ints
from scoreline.core.engine.declaration import Scorer
from scoreline.core.engine.evaluator import Analysis, Evaluation, Slices, score_slices
from scoreline.core.engine.groups import Groups
from scoreline.core.engine.observations import Observations
from scoreline.core.engine.results import Result, score_alone
from scoreline.core.errors import Invalid, Notice
from scoreline.core.inference.comparison.compare import Comparison, tested_groups
from scoreline.core.inference.intervals.analysis import Intervals
from scoreline.core.inference.intervals.endpoints import Ends, critical
from scoreline.core.inference.multiplicity import rows_needed

Figure: TypeAlias = Literal["value", "difference", "ratio"]
BOUNDS: dict[Figure, tuple[str, str]] = {
    "value": ("min", "max"),
    "difference": ("min_difference", "max_difference"),
    "ratio": ("min_ratio", "max_ratio"),
}
Outcome: TypeAlias = Literal["fail", "inconclusive", "pass"]
OUTCOMES: tuple[Outcome, ...] = get_args(Outcome)
FAIL, INCONCLUSIVE, PASS = range(3)
SLACK = 1e-12
"""0.85 - 0.9 must not break a bound of -0.05."""

NO_RATIO = Notice("no_test", "A ratio to 0, or of values with different signs, cannot be judged. Bound the difference.")


@dataclass(frozen=True)
class Rule:
    name: str
    field: str
    """Its place in the request, as a refusal names it."""

    scorer: Scorer
    figure: Figure
    least: float
    most: float
    evidence: bool
    allow_inconclusive: bool
    max_dropped: float
    is_relative: bool
    """Whether a difference between models is taken as a share of the second one's value."""

    def refusal(self, code: str, detail: str) -> Invalid:
        return Invalid(code, f"{self.field}: {detail}", self.field)

    def lacks_an_interval(self) -> Invalid:
        way_out = 'To judge its value, add "evidence": false.'
        return self.refusal("no_interval", f"{self.scorer.key} has no interval, so no evidence can pass it. {way_out}")


@dataclass(frozen=True)
class RuleFigures:
    """A figure in each part of a rule: the whole, or each group, each label, or each label in each group."""

    value: Floats
    low: Floats
    """NaN where there is no interval, and infinite where the data cannot bound it."""

    high: Floats
    n: Ints
    n_dropped: Ints | None
    warnings: list[Notice]
    groups: Groups | None
    group_of: Ints
    labels: Sequence[Any] | None = None
    """They repeat in each group."""

    dropped_elsewhere: float = 0
    """The greatest share of its rows that any group lost, where groups are set against each other."""


Adjusted: TypeAlias = Callable[[float, Bools], Ends]
"""Gives the ends at a stricter level, for at least the parts that are marked."""


@dataclass(frozen=True)
class Judgement:
    rule: Rule
    estimates: RuleFigures
    outcomes: Ints
    """Each part's place in `OUTCOMES`."""

    rows_needed: NDArray[Any]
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

    @property
    def n(self) -> int:
        """The rows of the rule that has most."""
        return max(int(each.estimates.n.sum()) // len(each.estimates.labels or [None]) for each in self.judgements)


@np.errstate(all="ignore")
def judge(rule: Rule, estimates: RuleFigures, adjusted: Adjusted, level: float, *, drops: bool) -> Judgement:
    """A pass needs every part to pass, so it needs no adjustment. A failure needs any one, so it has Bonferroni's.

    `drops` says that `n_dropped` counts rows with a missing value.
    """
    value = np.where(np.isfinite(estimates.value), estimates.value, np.nan)
    parts = 1
    if rule.evidence:
        low, high = np.where(np.isnan(value), np.nan, [estimates.low, estimates.high])
        passes = (low >= rule.least) & (high <= rule.most)
        fails = (high < rule.least) | (low > rule.most)
        parts = int(np.count_nonzero(np.isfinite(low) | np.isfinite(high)))
        if parts > 1 and fails.any():
            far_low, far_high = adjusted(1 - (1 - level) / parts, fails)
            fails &= (far_high < rule.least) | (far_low > rule.most)
    else:
        low = high = np.full(len(value), math.nan)
        slack = SLACK * np.abs(value)
        passes = (value + slack >= rule.least) & (value - slack <= rule.most)
        fails = ~passes & ~np.isnan(value)

    warnings = estimates.warnings
    is_incomplete = np.zeros(len(value), np.bool_)
    if drops and estimates.n_dropped is not None:
        dropped = np.maximum(estimates.n_dropped / (estimates.n + estimates.n_dropped), estimates.dropped_elsewhere)
        is_incomplete = dropped > rule.max_dropped
        if (is_incomplete & passes).any():
            warnings = [*warnings, _too_many_dropped(float(dropped[passes].max()), rule)]
    outcomes = np.where(fails, FAIL, np.where(passes & ~is_incomplete, PASS, INCONCLUSIVE))

    room = np.minimum(value - rule.least, rule.most - value)
    is_open = (outcomes == INCONCLUSIVE) & ~(is_incomplete & (room > 0))
    needed = rows_needed(estimates.n, np.where(is_open, room, 0), high - low, level, np.where(room < 0, parts, 1))
    kept = replace(estimates, value=value, low=low, high=high, warnings=warnings, groups=_keys_alone(estimates.groups))
    return Judgement(rule, kept, outcomes, needed, np.lexsort((room, outcomes)))


def _too_many_dropped(share: float, rule: Rule) -> Notice:
    message = (
        f"The bound holds on the rows that are left, but up to {share:.1%} were dropped for a missing value, and they "
        f"may be the hardest. Fill them in, or raise the rule's max_dropped from {rule.max_dropped:g}."
    )
    return Notice("dropped_rows", message)


def _keys_alone(groups: Groups | None) -> Groups | None:
    """Without the arrays over the rows, which a check must not hold for all its rules at once."""
    if groups is None:
        return None
    none = np.empty(0, np.intp)
    keys = {name: replace(key, column=key.column.take(none), rows=none) for name, key in groups.columns.items()}
    return Groups(keys, none)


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


def values_in(
    evaluation: Evaluation, rule: Rule, intervals: Intervals, *, is_grouped: bool
) -> tuple[RuleFigures, Adjusted]:
    place = _place_of(rule, evaluation)
    whole = evaluation.results[place]
    slices = evaluation.slices if is_grouped else None
    result = whole if slices is None else slices.results[place]
    labels = None if whole.value is not None else whole.names_of_values(evaluation.labels)
    if whole.value is None and not labels:
        detail = f"{rule.scorer.key} gives a curve, a matrix or a table, which no bound can judge."
        raise rule.refusal("no_value", detail)
    field = "interval_values" if labels else "interval"
    if rule.evidence and field not in whole.analyses:
        raise rule.lacks_an_interval()
    group_of = np.arange(1 if slices is None else len(slices)).repeat(len(labels or [None]))
    values = result.outcome.values if labels else result.outcome.value
    value = np.full(len(group_of), np.nan) if values is None else np.ravel(np.asarray(values, np.float64))

    def adjusted(level: float, wanted: Bools) -> Ends:
        if slices is None:
            again = score_alone(whole, evaluation.observations.sample)
            intervals.at(level).add([again], evaluation.observations)
        else:
            rows, groups = _rows_of(slices.groups, group_of[wanted])
            again = score_slices([whole], evaluation.observations.take(rows), groups, [intervals.at(level)]).results[0]
        return _ends(again.analyses.get(field), len(value))

    ends = _ends(result.analyses.get(field), len(value))
    return _estimates(value, ends, result.warnings, evaluation, slices, group_of, labels), adjusted


def estimated_in(evaluation: Evaluation, rule: Rule, level: float, *, is_grouped: bool) -> tuple[RuleFigures, Adjusted]:
    """The estimate over all rows. Its range takes the known labels as fixed, so their own error is added to it."""
    place = _place_of(rule, evaluation)
    if evaluation.results[place].value is None:
        raise rule.refusal("no_value", f"{rule.scorer.key} gives no single value, whose estimate a bound could judge.")
    slices = evaluation.slices if is_grouped else None
    part = slices or evaluation
    result = part.results[place]
    n = np.ravel(part.n)
    rows = n + np.ravel(np.asarray(part.n_unlabelled))
    estimate = result.analyses["estimate"] or {}
    value, low, high = (np.ravel(estimate.get(name, np.nan)) for name in ("value", "low", "high"))
    measured = np.abs(
        np.array(_ends(result.analyses.get("interval"), len(n))) - np.ravel(np.asarray(result.outcome.value))
    )
    # A few labels may have no value of their own, and the range of the many others then stands alone.
    measured = np.where(np.isnan(measured) & (2 * n < rows), 0, measured * n / rows)
    below, above = np.hypot(np.maximum([value - low, high - value], 0), measured)

    def ends(stricter: float, wanted: Bools | None = None) -> Ends:
        """A stricter level widens the range as it would a normal one."""
        ratio = critical(stricter) / critical(level)
        return np.maximum(value - ratio * below, rule.scorer.range[0]), np.minimum(
            value + ratio * above, rule.scorer.range[1]
        )

    found = _estimates(value, ends(level), result.warnings, evaluation, slices, np.arange(len(n)))
    return replace(found, n=rows), ends


def _ends(interval: Any, size: int) -> Ends:
    """Of a record of columns, or of an array with a record for each of `values`."""
    if interval is None:
        return np.full(size, np.nan), np.full(size, np.nan)
    if isinstance(interval, np.ndarray):
        interval = {end: [record and record[end] for record in interval.ravel()] for end in ("low", "high")}
    return np.array(interval["low"], np.float64).ravel(), np.array(interval["high"], np.float64).ravel()


def contrasts_in(evaluation: Evaluation, rule: Rule) -> tuple[RuleFigures, Adjusted]:
    """The group that the others are set against is not judged."""
    slices = evaluation.slices
    assert slices is not None
    result = slices.results[_place_of(rule, evaluation, is_single=True)]
    versus = result.analyses["versus"]
    if not len(others := np.flatnonzero(versus["verdict"].astype(bool))):
        raise rule.refusal("invalid_rule", "There is no group but the one that versus names.")
    prefix = "ratio_" if rule.figure == "ratio" else ""
    value, low, high = (versus[name][others] for name in (rule.figure, f"{prefix}low", f"{prefix}high"))
    warnings = list(result.warnings)
    if (np.isfinite(versus["low"][others]) & np.isnan(value + low)).any():
        warnings.append(NO_RATIO)
    far = result.analyses["adjusted_ends"][rule.figure][others]
    estimates = _estimates(value, (low, high), warnings, evaluation, slices, others)
    if (dropped := slices.groups.n_dropped) is not None:
        estimates = replace(estimates, dropped_elsewhere=float(np.max(dropped / np.maximum(slices.n + dropped, 1))))
    return estimates, lambda level, wanted: (far[:, 0], far[:, 1])


def differences_in(comparison: Comparison, rule: Rule, *, is_grouped: bool) -> tuple[RuleFigures, Adjusted]:
    first, second = comparison.evaluations
    place = _place_of(rule, first, is_single=True)
    slices = second.slices if is_grouped else None
    found = (comparison.slices if slices and comparison.slices else comparison.differences)[place].result
    scale = np.abs(np.ravel(np.asarray((slices or second).results[place].outcome.value))) if rule.is_relative else 1

    def scaled(figure: Any) -> Floats:
        with np.errstate(all="ignore"):
            return np.asarray(np.ravel(figure) / scale)

    def adjusted(level: float, wanted: Bools) -> Ends:
        assert slices is not None
        rows, groups = _rows_of(slices.groups, np.flatnonzero(wanted))
        results = [each.slices.results[place] for each in comparison.evaluations if each.slices]
        observed = [each.observations.take(rows) for each in comparison.evaluations]
        ((again,),) = tested_groups([results], observed, groups, replace(comparison.settings, level=level))
        return scaled(again.analyses["low"]), scaled(again.analyses["high"])

    value = scaled(found.outcome.value)
    ends = scaled(found.analyses["low"]), scaled(found.analyses["high"])
    warnings = (notice for notice in found.warnings if notice.code != "no_direction")
    return _estimates(value, ends, warnings, second, slices, np.arange(len(value))), adjusted


def _place_of(rule: Rule, evaluation: Evaluation, *, is_single: bool = False) -> int:
    place = [result.scorer.key for result in evaluation.results].index(rule.scorer.key)
    if is_single and evaluation.results[place].value is None:
        raise rule.refusal("no_value", f"{rule.scorer.key} gives no single value to compare.")
    return place


def _rows_of(groups: Groups, chosen: Ints) -> tuple[Ints, Groups]:
    """The rows of some groups, and all the groups with only those rows."""
    rows = np.flatnonzero(np.isin(groups.codes, chosen))
    return rows, replace(groups, codes=groups.codes[rows])


def _estimates(
    value: Floats,
    ends: Ends,
    warnings: Iterable[Notice],
    evaluation: Evaluation,
    slices: Slices | None,
    group_of: Ints,
    labels: Sequence[Any] | None = None,
) -> RuleFigures:
    n = evaluation.n if slices is None else slices.n
    dropped = evaluation.n_dropped if slices is None else slices.groups.n_dropped
    # One of each kind: groups word the same warning in many ways.
    distinct: dict[str, Notice] = {}
    for notice in warnings:
        distinct.setdefault(notice.code, Notice(notice.code, notice.message))
    return RuleFigures(
        value,
        *ends,
        n=np.ravel(n)[group_of],
        n_dropped=None if dropped is None else np.ravel(dropped)[group_of],
        warnings=list(distinct.values()),
        groups=None if slices is None else slices.groups,
        group_of=group_of,
        labels=labels,
    )
