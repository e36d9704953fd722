"""Takes the most surprising slice, checks it by the metric's own interval, sets its rows aside, and looks again.

A slice is reported only if two tests agree, each allowing for every candidate. Chernoff's bound holds however skewed
the rows are, but takes the slice to vary as the others do. The slice's own interval assumes no such thing.
"""

import math
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from scoreline.core.arrays import Bools
from scoreline.core.columns import Column
from scoreline.core.engine.declaration import Scorer
from scoreline.core.engine.evaluator import Analysis, Evaluation, evaluate
from scoreline.core.engine.observations import Observations
from scoreline.core.engine.results import Result, score_alone
from scoreline.core.engine.rows import Inputs, check_length
from scoreline.core.engine.task import Task
from scoreline.core.errors import Invalid, Notice, quote_some
from scoreline.core.inference.contrast import LEAST_P, Contrasts
from scoreline.core.inference.intervals.analysis import Intervals, factor_of
from scoreline.core.inference.intervals.evidence import Evidence
from scoreline.core.inference.search.conditions import Feature, Grid, most_bins
from scoreline.core.inference.search.harm import Harm
from scoreline.core.inference.search.scan import Candidate, Scan
from scoreline.core.inference.sequels import Scanning
from scoreline.core.limits import SEARCHED_COLUMNS

FEWEST_ROWS = 30
MOST_REJECTED = 10


@dataclass(frozen=True)
class WeakSlice:
    where: dict[str, Any]
    n: int
    result: Result
    rest: float
    p_adjusted: float
    n_dropped: int | None = None


@dataclass(frozen=True)
class Findings:
    evaluation: Evaluation
    over: list[str]
    slices: list[WeakSlice]


@dataclass(frozen=True)
class Search:
    intervals: Intervals
    analyses: Sequence[Analysis] = ()
    """Further ones, for all the rows and for each slice that is found."""

    depth: int = 2
    min_rows: int = FEWEST_ROWS
    top: int = 10

    def run(self, task: Task, inputs: Inputs, scorers: Sequence[Scorer], over: Mapping[str, Column]) -> Findings:
        """It takes the first of `scorers` that the data allows."""
        SEARCHED_COLUMNS.check(len(over), "over")
        analyses = [analysis.for_task(task) for analysis in (self.intervals, *self.analyses)]
        scanning = Scanning([most_bins(column) for column in over.values()], self.depth)
        evaluation = _first_allowed(task, inputs, scorers, [*analyses, scanning])
        (whole,), observations = evaluation.results, evaluation.observations
        with np.errstate(all="ignore"), evaluation.model.blamed():
            harm = _harm_of(whole, observations)
            features = list(_features(over, evaluation, _rows_sent(task, inputs, evaluation)))
            found = self._peeled(whole, observations, features, harm) if harm else []
            slices = [_described(candidate, p, whole, observations, analyses, list(over)) for candidate, p in found]
        sign = 1 if whole.scorer.better == "lower" else -1
        harms = [(each.n * sign * ((each.result.value or 0) - each.rest), each) for each in slices]
        ranked = [each for size, each in sorted(harms, key=lambda pair: -pair[0]) if size > 0]
        return Findings(evaluation, [feature.name for feature in features], ranked[: self.top])

    def _peeled(
        self, whole: Result, observations: Observations, features: Sequence[Feature], harm: Harm
    ) -> list[tuple[Candidate, float]]:
        grids = [Grid.coarse(feature, self.min_rows if observations.count is None else 1) for feature in features]
        if not (grids := [grid for grid in grids if len(grid.spans[0])]) or not harm.weight.any():
            return []
        # Weight only roughly tells the rows, whose number is checked afterwards.
        share = self.min_rows / observations.n * (1 - 1e-9 if (harm.weight == 1).all() else 0.5)
        scan, alpha = Scan(grids, harm, self.depth, share), 1 - self.intervals.level
        unexplained, found, rejected = np.ones(observations.rows.size, np.bool_), list[tuple[Candidate, float]](), 0
        while (
            len(found) < 2 * self.top
            and rejected < MOST_REJECTED
            and (best := scan.best())
            and best.merit > -math.log(alpha)
        ):
            inside = best.met()
            if (p_adjusted := self._p_adjusted(best, inside, unexplained, whole, observations, harm)) <= alpha:
                found = _with(found, best, p_adjusted)
                unexplained &= ~inside
            else:
                rejected += 1
            scan.remove(inside)
        return found

    def _p_adjusted(
        self, candidate: Candidate, inside: Bools, among: Bools, whole: Result, observations: Observations, harm: Harm
    ) -> float:
        """Of the slice's rows that no stronger one explains, against the other such rows."""
        bound = math.exp(min(candidate.cost - harm.surprise(inside, among), 0))
        parts = [_only(observations, side) for side in (inside & among, ~inside & among)]
        if bound > 1 - self.intervals.level or min(part.n for part in parts) < self.min_rows:
            return 1
        contrasts = Contrasts(self.intervals, math.exp(candidate.cost) / 2)
        own, others = (contrasts.bracketed([score_alone(_bare(whole), part.sample)], part)[0] for part in parts)
        contrast = contrasts.between(own, others)
        if not (
            contrast["difference"] * (1 if whole.scorer.better == "lower" else -1) > 0 and contrast["p_value"] >= 0
        ):
            return 1
        return max(bound, float(contrast["p_value"]) * contrasts.tests, LEAST_P)


def _first_allowed(task: Task, inputs: Inputs, scorers: Sequence[Scorer], analyses: Sequence[Analysis]) -> Evaluation:
    for scorer in scorers[:-1]:
        with suppress(Invalid):
            return evaluate(task, inputs, [scorer], analyses)
    return evaluate(task, inputs, scorers[-1:], analyses)


def _bare(result: Result) -> Result:
    return replace(result, scorer=result.scorer.bare())


def _harm_of(whole: Result, observations: Observations) -> Harm | None:
    """None where the value is undefined, which its own warning says."""
    scorer = whole.scorer
    if whole.value is None or abs(factor_of(scorer, Evidence(observations))) != 1:
        detail = f"A search needs one mean, rate or area, and {scorer.key} as asked for is none."
        raise Invalid("invalid_option", detail, "metric")
    if scorer.better is None:
        detail = f"{scorer.key} has no direction. Send better to say whether higher or lower is better."
        raise Invalid("invalid_option", detail, "metric")
    if scorer.direction not in (None, scorer.better) and not scorer.metric.directed:
        raise Invalid("invalid_option", f"For {scorer.key}, {scorer.better} is better. Leave better out.", "better")
    if not math.isfinite(whole.value or 0):
        return None
    if not (scorer.metric.interval and (harm := Harm.of(scorer, observations))):
        detail = f"A search needs each row's influence on the value, which {scorer.key} does not give here."
        raise Invalid("invalid_option", f"{detail} Choose a mean of losses, a rate or an area.", "metric")
    return harm


def _rows_sent(task: Task, inputs: Inputs, evaluation: Evaluation) -> int:
    """Before any were dropped."""
    if evaluation.model.origin is None:
        return len(evaluation.observations.rows)
    aligned = (each for name, each in inputs.items() if name not in task.rows.unaligned)
    return next(len(each) for each in aligned if isinstance(each, Column))


def _features(over: Mapping[str, Column], evaluation: Evaluation, sent: int) -> Iterator[Feature]:
    """A column that varies within an observation, as an item's does within a query, cannot slice it."""
    rows, kept, varying = evaluation.observations.rows, evaluation.model.origin, []
    for name, column in over.items():
        check_length(f"over.{name}", column, "the data", sent)
        feature = Feature.of(name, column if kept is None else column.take(kept))
        try:
            values = feature.values if feature.missing is None else np.where(feature.missing, 0, feature.values)
            missing = None if feature.missing is None else rows.by_observation(feature.missing, name)
            yield replace(feature, values=rows.by_observation(values, name), missing=missing)
        except Invalid:
            varying.append(name)
    if varying:
        message = f"Left out {quote_some(varying)}, which vary among the rows that are scored together."
        evaluation.warnings.append(Notice("skipped", message))


def _only(observations: Observations, chosen: Bools) -> Observations:
    return observations.take(np.flatnonzero(observations.rows.by_row(chosen)))


def _with(found: list[tuple[Candidate, float]], new: Candidate, p_adjusted: float) -> list[tuple[Candidate, float]]:
    """Slices that differ only in one range, where those touch, are joined."""
    for place, (old, old_p) in enumerate(found):
        if joined := _joined(old, new):
            return _with([*found[:place], *found[place + 1 :]], joined, min(old_p, p_adjusted))
    return [*found, (new, p_adjusted)]


def _joined(old: Candidate, new: Candidate) -> Candidate | None:
    ours, theirs = ({condition.feature: condition for condition in each.conditions} for each in (old, new))
    if ours.keys() != theirs.keys():
        return None
    differing = [key for key in ours if (ours[key].low, ours[key].high) != (theirs[key].low, theirs[key].high)]
    if len(differing) != 1 or not (union := ours[differing[0]].joined(theirs[differing[0]])):
        return None
    return replace(old, conditions=tuple((ours | {differing[0]: union}).values()))


def _described(
    candidate: Candidate,
    p: float,
    whole: Result,
    observations: Observations,
    analyses: Sequence[Analysis],
    order: list[str],
) -> WeakSlice:
    inside = candidate.met()
    part = _only(observations, inside)
    result = score_alone(whole, part.sample)
    for analysis in analyses:
        analysis.add([result], part)
    rest = score_alone(_bare(whole), _only(observations, ~inside).sample).value
    conditions = sorted(
        candidate.conditions, key=lambda each: (each.feature.is_ordered, order.index(each.feature.name))
    )
    where = {condition.feature.name: condition.as_where() for condition in conditions}
    return WeakSlice(where, part.n, result, math.nan if rest is None else rest, p)
