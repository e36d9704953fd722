"""Holds models to rules, each of which passes, fails or stays inconclusive."""

from collections.abc import Callable, Container, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal, Self, TypeAlias, get_args

import numpy as np
from numpy.typing import NDArray

from scoreline.core.arrays import Bools, Floats, Ints
from scoreline.core.columns import Column
from scoreline.core.engine.declaration import Scorer
from scoreline.core.engine.evaluator import Analysis, Evaluation, Slices, score_slices
from scoreline.core.engine.groups import Groups
from scoreline.core.engine.observations import Observations
from scoreline.core.engine.results import Result, score_alone
from scoreline.core.errors import Invalid, Notice
from scoreline.core.inference.comparison.compare import Comparison, tested_groups
from scoreline.core.inference.intervals.analysis import Intervals
from scoreline.core.inference.intervals.endpoints import critical
from scoreline.core.inference.multiplicity import rows_needed
from scoreline.core.inference.versus import Reference

Figure: TypeAlias = Literal["value", "difference", "ratio"]
Outcome: TypeAlias = Literal["fail", "inconclusive", "pass"]
OUTCOMES = np.array(get_args(Outcome), object)
SLACK = 1e-12
"""0.85 - 0.9 must not break a bound of -0.05."""

NO_RATIO = Notice("no_test", "A ratio to 0, or of values with different signs, cannot be judged. Bound the difference.")


@dataclass(frozen=True, eq=False)
class Rule:
    name: str
    field: str
    """Its place in the request, as a refusal names it."""

    scorer: Scorer
    figure: Figure
    least: float
    most: float
    where: Column | None
    groups: Mapping[str, Column]
    versus: Reference | None
    models: list[str]
    """The one that is judged and the one that it is held against, so far as the rule names them."""

    evidence: bool
    allow_inconclusive: bool
    max_dropped: float
    relative: bool
    """Whether a difference between models is taken as a share of the second one's value."""

    @property
    def needs_an_interval(self) -> bool:
        """Of one model's value. A metric that raises alarms has weighed the evidence itself."""
        return self.evidence and len(self.models) < 2 and not self.scorer.metric.alarms

    def refusal(self, code: str, detail: str) -> Invalid:
        return Invalid(code, f"{self.field}: {detail}", self.field)

    def lacks_an_interval(self) -> Invalid:
        way_out = 'To judge its value, add "evidence": false.'
        return self.refusal("no_interval", f"{self.scorer.key} has no interval, so no evidence can pass it. {way_out}")

    def part_of(self, evaluation: Evaluation) -> Evaluation | Slices:
        return (self.groups and evaluation.slices) or evaluation

    def result_in(self, part: Evaluation | Slices) -> Result:
        return next(result for result in part.results if result.scorer.key == self.scorer.key)

    def number_in(self, part: Evaluation | Slices) -> Result:
        if (result := self.result_in(part)).outcome.value is None:
            raise self.refusal("no_value", f"{self.scorer.key} gives no single value to compare or to estimate.")
        return result

    def is_broken_by(self, ends: Floats) -> Bools:
        return np.asarray((ends[1] < self.least) | (ends[0] > self.most))


@dataclass(frozen=True)
class Figures:
    """What a rule bounds in each of its parts: the whole, or each group, each label, or each label in each group."""

    value: Floats
    ends: Floats
    """The low ones and the high ones. NaN where there is no interval, and infinite where the data cannot bound it."""

    warnings: Sequence[Notice]
    adjusted: Callable[[float, Ints], Floats] | None = None
    """Gives the ends at a stricter level, for at least these groups. None if they allow for the groups already."""

    group_of: Ints | None = None
    """That of each part, where the parts are not simply the groups."""

    labels: Sequence[Any] = ()
    """They repeat in each group."""


@dataclass(frozen=True)
class Judgement:
    rule: Rule
    columns: dict[str, NDArray[Any]]
    """The fields of the reply, over the parts."""

    order: Ints
    """The parts, worst first."""

    warnings: list[Notice]
    groups: Groups | None
    group_of: Ints
    labels: Sequence[Any]

    @property
    def outcome(self) -> str:
        return str(self.columns["outcome"][self.order[0]])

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
        return max(int(each.columns["n"].sum()) // (len(each.labels) or 1) for each in self.judgements)


def judge(rule: Rule, figures: Figures, evaluation: Evaluation, level: float, *, drops: bool) -> Judgement:
    """A pass needs every part to pass, so it needs no adjustment. A failure needs any one, so it has Bonferroni's.

    `drops` says that `n_dropped` counts rows with a missing value.
    """
    value = np.where(np.isfinite(figures.value), figures.value, np.nan)
    group_of = np.arange(len(value)) if figures.group_of is None else figures.group_of
    ends = np.where(rule.evidence & ~np.isnan(value), figures.ends, np.nan)
    low, high = ends
    judged = ends if rule.evidence else value + SLACK * np.abs(value) * [[1], [-1]]
    passes = (judged[0] >= rule.least) & (judged[1] <= rule.most)
    fails = rule.is_broken_by(ends) if rule.evidence else ~passes & ~np.isnan(value)
    tests = int(np.isfinite(ends).any(axis=0).sum())
    if figures.adjusted and tests > 1 and fails.any():
        fails &= rule.is_broken_by(figures.adjusted(1 - (1 - level) / tests, group_of[fails]))

    part = rule.part_of(evaluation)
    groups = part.groups if isinstance(part, Slices) else None
    counts = {"n": np.ravel(part.n + (0 if part.n_unlabelled is None else part.n_unlabelled))}
    if (n_dropped := (groups or evaluation).n_dropped) is not None:
        counts["n_dropped"] = np.ravel(n_dropped)
    lost = drops * counts.get("n_dropped", 0) / np.maximum(sum(counts.values()), 1)
    # Where groups are set against each other, each rests on the rows of the others too.
    lost = np.maximum(lost[group_of], lost.max() if rule.versus else 0)
    is_incomplete = lost > rule.max_dropped

    # One warning of each kind: groups word the same one in many ways.
    warnings: dict[str, Notice] = {}
    for notice in figures.warnings:
        warnings.setdefault(notice.code, Notice(notice.code, notice.message))
    if (is_incomplete & passes).any():
        warnings["dropped_rows"] = Notice(
            "dropped_rows",
            f"The bound holds on the rows that are left, but up to {lost[passes].max():.1%} were dropped for a missing "
            f"value, and they may be the hardest. Fill them in, or raise the rule's max_dropped from "
            f"{rule.max_dropped:g}.",
        )

    outcomes = np.select([fails, passes & ~is_incomplete], [0, 2], 1)
    room = np.minimum(value - rule.least, rule.most - value)
    would_settle = (outcomes == 1) & ~(is_incomplete & (room > 0)) & bool(rule.scorer.metric.interval)
    columns = {"outcome": OUTCOMES[outcomes], "value": value, "low": low, "high": high}
    columns |= {name: count[group_of] for name, count in counts.items()}
    to_pass, to_fail = (rows_needed(columns["n"], room * would_settle, high - low, level, each) for each in (1, tests))
    columns["rows_needed"] = np.where(room < 0, to_fail, to_pass)
    order = np.lexsort((room, outcomes))
    return Judgement(
        rule, columns, order, [*warnings.values()], groups and _keys_alone(groups), group_of, figures.labels
    )


def _keys_alone(groups: Groups) -> Groups:
    """Without the arrays over the rows, which a check must not hold for all its rules at once."""
    none = np.empty(0, np.intp)
    return Groups(
        {name: replace(key, column=key.column.take(none), rows=none) for name, key in groups.columns.items()}, none
    )


@dataclass(frozen=True)
class Among(Analysis):
    """An analysis of only the results with these keys."""

    keys: Container[str]
    analysis: Analysis
    by_group = True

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


def figures_in(evaluation: Evaluation, rule: Rule, intervals: Intervals) -> Figures:
    """Of one model."""
    part = rule.part_of(evaluation)
    if part.n_unlabelled is not None:
        return _estimates(rule.number_in(part), part, intervals.level)
    if rule.versus:
        return _contrasts(rule.number_in(part), rule)
    if heading := rule.scorer.metric.alarms:
        return _alarms(rule.result_in(part), heading)
    return _values(evaluation, rule, intervals)


def _values(evaluation: Evaluation, rule: Rule, intervals: Intervals) -> Figures:
    part = rule.part_of(evaluation)
    whole = rule.result_in(evaluation)
    result = rule.result_in(part)
    labels = whole.names_of_values(evaluation.labels) if whole.value is None else ()
    if whole.value is None and not labels:
        detail = f"{rule.scorer.key} gives a curve, a matrix or a table, which no bound can judge."
        raise rule.refusal("no_value", detail)
    field = "interval_values" if labels else "interval"
    if rule.evidence and field not in whole.analyses:
        raise rule.lacks_an_interval()
    group_of = np.arange(result.size or 1).repeat(len(labels) or 1)

    def adjusted(level: float, chosen: Ints) -> Floats:
        if isinstance(part, Slices):
            (rows,), groups = _rows_of(chosen, part.groups, [evaluation])
            (again,) = score_slices([whole], rows, groups, [intervals.at(level)]).results
        else:
            again = score_alone(whole, evaluation.observations.sample)
            intervals.at(level).add([again], evaluation.observations)
        return _ends(again.analyses.get(field))

    values = result.outcome.values if labels else result.outcome.value
    value = np.full(len(group_of), np.nan) if values is None else np.ravel(values)
    return Figures(value, _ends(result.analyses.get(field)), result.warnings, adjusted, group_of, labels)


def _estimates(result: Result, part: Evaluation | Slices, level: float) -> Figures:
    """The estimate over all rows. Its range takes the known labels as fixed, so their own error is added to it."""
    estimate = result.analyses["estimate"] or {}
    value = np.ravel(estimate.get("value", np.nan))
    labelled = part.n / (part.n + np.asarray(part.n_unlabelled))
    measured = labelled * np.abs(_ends(result.analyses.get("interval")) - np.asarray(result.outcome.value))
    # A few labels may have no value of their own, and the range of the many others then stands alone.
    measured = np.where(np.isnan(measured) & (labelled < 0.5), 0, measured)
    outwards = np.array([[-1], [1]])
    reaches = outwards * np.hypot(np.maximum(outwards * (_ends(estimate) - value), 0), measured)

    def ends(stricter: float, chosen: Ints | None = None) -> Floats:
        """A stricter level widens the range as it would a normal one."""
        return np.asarray(np.clip(value + reaches * critical(stricter) / critical(level), *result.scorer.range))

    return Figures(value, ends(level), result.warnings, ends)


def _contrasts(result: Result, rule: Rule) -> Figures:
    """The group that the others are set against is not judged."""
    versus = result.analyses["versus"]
    if not len(others := np.flatnonzero(versus["verdict"].astype(bool))):
        raise rule.refusal("invalid_rule", "There is no group but the one that versus names.")
    value = versus[rule.figure][others]
    ends = result.analyses["ends_by_level"][rule.figure][:, others]
    lacks_a_ratio = (np.isfinite(versus["low"][others]) & np.isnan(value + ends[0, :, 0])).any()
    warnings = [*result.warnings, NO_RATIO] if lacks_a_ratio else result.warnings
    return Figures(value, ends[..., 0], warnings, lambda level, chosen: ends[..., -1], others)


def _alarms(result: Result, heading: str) -> Figures:
    """How many rows of a table raise an alarm. The high end adds those for which the data cannot tell."""
    outcomes = map(result.outcome_of, range(result.size)) if result.size else [result.outcome]
    flags = [np.array(each.table[heading], float) if each.table else None for each in outcomes]
    ends = [(np.nan, np.nan) if each is None else ((each == 1).sum(), (each != 0).sum()) for each in flags]
    counts = np.array(ends, float).T
    return Figures(counts[0], counts, result.warnings)


def differences_in(comparison: Comparison, rule: Rule) -> Figures:
    evaluations = comparison.evaluations
    parts = [rule.part_of(each) for each in evaluations]
    results = [rule.number_in(part) for part in parts]
    differences = (rule.groups and comparison.slices) or comparison.differences
    found = next(each.result for each in differences if each.result.scorer.key == rule.scorer.key)
    scale = np.abs(np.asarray(results[1].outcome.value)) if rule.relative else 1

    def adjusted(level: float, chosen: Ints) -> Floats:
        assert isinstance(parts[0], Slices)
        rows, groups = _rows_of(chosen, parts[0].groups, evaluations)
        ((again,),) = tested_groups([results], rows, groups, replace(comparison.settings, level=level))
        return _ends(again.analyses) / scale

    warnings = [notice for notice in found.warnings if notice.code != "no_direction"]
    return Figures(np.ravel(np.asarray(found.outcome.value)) / scale, _ends(found.analyses) / scale, warnings, adjusted)


def _ends(interval: Mapping[str, Any] | NDArray[Any] | None) -> Floats:
    """Of a record of columns, or of an array with a record for each of `values`."""
    if isinstance(interval, np.ndarray):
        interval = {end: [record and record[end] for record in interval.ravel()] for end in ("low", "high")}
    return np.array([(interval or {}).get(end) for end in ("low", "high")], float).reshape(2, -1)


def _rows_of(chosen: Ints, groups: Groups, evaluations: Sequence[Evaluation]) -> tuple[list[Observations], Groups]:
    """Each model's rows in some groups, and all the groups with only those rows."""
    rows = np.flatnonzero(np.isin(groups.codes, chosen))
    return [each.observations.within(groups).take(rows) for each in evaluations], replace(
        groups, codes=groups.codes[rows]
    )
