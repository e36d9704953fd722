"""Takes the most surprising slice, tests it, sets its rows aside, and looks again.

A slice is reported only if two tests agree, each allowing for every candidate. Chernoff's bound holds however skewed
the rows are, but takes the slice to vary as the others do. The contrast of `versus` assumes no such thing.
"""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from scoreline.core.arrays import Bools, Floats, Ints, kinds
from scoreline.core.caching import cached_property
from scoreline.core.columns import Column
from scoreline.core.engine.declaration import Scorer
from scoreline.core.engine.evaluator import Analysis, score_slices
from scoreline.core.engine.groups import Groups
from scoreline.core.engine.observations import Observations, time_blocks
from scoreline.core.engine.prepared import LONE
from scoreline.core.engine.results import Result, score_alone
from scoreline.core.engine.rows import Inputs
from scoreline.core.engine.task import Task
from scoreline.core.errors import Notice, quote_some
from scoreline.core.inference.contrast import LEAST_P, GroupContrast
from scoreline.core.inference.intervals.analysis import Intervals
from scoreline.core.inference.intervals.endpoints import critical
from scoreline.core.inference.intervals.evidence import SHORT_BLOCKS
from scoreline.core.inference.search.conditions import BinnedFeature, Feature
from scoreline.core.inference.search.losses import Inquiry, Losses, first_allowed, first_rows, rows_sent, steady
from scoreline.core.inference.search.scan import Candidate, Scan
from scoreline.core.inference.versus import Versus, is_weighted_mean, weight_behind
from scoreline.core.limits import SEARCHED_COLUMNS

FEWEST_ROWS = 30
MOST_REJECTED = 10


@dataclass(frozen=True)
class FoundSlice:
    where: dict[str, Any]
    n: int
    result: Result
    rest: float
    gap: float
    """How much worse than the rest it is, with an interval. All three allow for its having been chosen."""

    gap_low: float
    gap_high: float
    p_adjusted: float
    n_dropped: int | None = None


@dataclass(frozen=True)
class Findings(Inquiry):
    over: list[str]
    slices: list[FoundSlice]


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
        (evaluation,) = first_allowed(task, inputs, [LONE], scorers, analyses)
        (whole,) = evaluation.results
        kept = steady(over, evaluation, rows_sent(task, inputs, evaluation), "over")
        if varying := [name for name in over if name not in kept]:
            message = f"Left out {quote_some(varying)}, which vary among the rows that are scored together."
            evaluation.warnings.append(Notice("skipped", message))
        rows = first_rows(evaluation)
        observations = evaluation.observations
        fewest = self.min_rows if observations.count is None else 1
        slices = []
        with np.errstate(all="ignore"), evaluation.model.blamed():
            losses = Losses.of(whole, observations)
            features = (Feature.of(name, each if rows is None else each.take(rows)) for name, each in kept.items())
            grids = [grid for each in features if len((grid := BinnedFeature.coarse(each, fewest)).spans.starts)]
            if grids and losses and losses.weight.any():
                searcher = Searcher(self, whole, observations, losses, grids)
                slices = [searcher.described(candidate, analyses, list(over)) for candidate in searcher.weak_slices()]
        slices = sorted((each for each in slices if each.gap > 0), key=lambda each: -each.n * each.gap)
        return Findings(evaluation, list(kept), slices[: self.top])


class Searcher:
    """One search under way. The merit of a candidate that it has accepted is minus the logarithm of its p-value."""

    def __init__(
        self, search: Search, whole: Result, observations: Observations, losses: Losses, grids: Sequence[BinnedFeature]
    ) -> None:
        self.search = search
        self.whole = whole
        self.bare = replace(whole, scorer=whole.scorer.bare(), analyses={})
        self.observations = observations
        self.losses = losses
        self.least_merit = -math.log(1 - search.intervals.level)
        self.sign = 1 if whole.scorer.better == "lower" else -1
        self.unexplained = np.ones(observations.rows.size, np.bool_)
        self.found: list[Candidate] = []
        # Weight only roughly tells the rows, whose number is checked afterwards.
        share = search.min_rows / observations.n * (1 - 1e-9 if (losses.weight == 1).all() else 0.5)
        self.scan = Scan(grids, losses, search.depth, share)

    def weak_slices(self) -> list[Candidate]:
        by_own_values = [] if self._is_mean else self._by_own_values()
        rejected = 0
        while len(self.found) < 2 * self.search.top and rejected < MOST_REJECTED:
            candidates = (each for each in self.scan.candidates() if each.merit > self.least_merit)
            best = next(candidates, None)
            if by_own_values and (best is None or by_own_values[0].merit > best.merit):
                self._accepts(by_own_values.pop(0), by_losses=False)
                continue
            if best is None:
                break
            if self._accepts(best) or (not rejected and any(map(self._accepts, candidates))):
                continue
            # The smaller part is the odd one, which would otherwise be behind every further candidate.
            inside = best.met()
            is_smaller = self.losses.weight @ (inside & self.scan.left) <= self.scan.total / 2
            self.scan.set_aside(inside if is_smaller else ~inside)
            rejected += 1
        for candidate in by_own_values[: self.search.top]:
            self._accepts(candidate, by_losses=False)
        return self.found

    @cached_property
    def _is_mean(self) -> bool:
        """Whether the value is a weighted mean of its groups' values, as tried on two that differ greatly."""
        is_worse = self.losses.each > 0
        parts = [_only(self.observations, rows) for rows in (is_worse, ~is_worse) if rows.any()]
        results = [score_alone(self.bare, part.sample) for part in parts]
        values = np.array([result.value for result in results], np.float64)
        weights = np.array([weight_behind(*pair) for pair in zip(results, parts, strict=True)])
        return is_weighted_mean(self.whole, values, weights * np.isfinite(values), self.observations)

    def _by_own_values(self) -> list[Candidate]:
        """Categories whose own value is weak. One that is ranked at random may still help the pooled ROC AUC.

        Their merit is read from the usual interval, which is quick and too bold. `_accepts` tests them in earnest.
        """
        found = []
        for grid in self.scan.grids:
            if grid.finer:
                continue
            starts, stops, costs = grid.spans
            costs = costs + self.scan.cost_of_columns(1)
            codes = grid.codes().astype(np.intp)
            contrast = self._contrast(codes, self.unexplained, self.observations)
            merits = np.full(grid.size, -np.inf)
            merits[np.unique(codes)] = self._surprises(contrast)
            for place in np.flatnonzero((stops - starts == 1) & (merits[starts] - costs > self.least_merit)).tolist():
                found.append(Candidate((grid.condition(place),), costs[place], merits[starts[place]] - costs[place]))
        return sorted(found, key=lambda candidate: -candidate.merit)

    def _accepts(self, candidate: Candidate, *, by_losses: bool = True) -> bool:
        """Tests the slice's rows that no stronger one explains against the other such rows."""
        inside = candidate.met()
        repeats = self.unexplained * (1 if self.observations.repeats is None else self.observations.repeats)
        if min(repeats @ inside, repeats @ ~inside) < self.search.min_rows:
            return False
        merit = self.losses.surprise(inside, self.unexplained) - candidate.cost if by_losses else math.inf
        if merit <= self.least_merit:
            return False
        observations = self._with_time_as_units(inside) if by_losses else self.observations
        contrast = self._contrast(self._strata(candidate), self.unexplained, observations, candidate.cost)
        # Chernoff's bound has pooled the variance already.
        contrast = replace(contrast, sizes=None) if by_losses else contrast
        if (merit := min(merit, float(self._surprises(contrast)[0]) - candidate.cost)) <= self.least_merit:
            return False
        self.found = _with(self.found, replace(candidate, merit=merit))
        self.unexplained &= ~inside
        self.scan.set_aside(inside)
        return True

    def _with_time_as_units(self, inside: Bools) -> Observations:
        """The test by losses has allowed for how neighbouring times err alike, so a contrast needs no long blocks.

        A slice that is one period makes no claim about other times, and needs no blocks at all.
        """
        observations = self.observations
        if observations.time is None:
            return observations
        is_seen = np.bincount(observations.time, observations.rows.by_row(inside)) > 0
        is_period = not is_seen.all() and is_seen[is_seen.argmax() :][: is_seen.sum()].all()
        if is_period or observations.unit is not None:
            return replace(observations, time=None)
        return replace(observations, time=None, unit=time_blocks(observations.time, None, SHORT_BLOCKS))

    def _strata(self, candidate: Candidate) -> Ints:
        """0 for the slice. Where pooling would flatter the rest, it is cut by the same columns into parts like it."""
        inside = candidate.met()
        if self._is_mean:
            return (~inside).astype(np.intp)
        codes = (BinnedFeature.like(condition).codes().astype(np.intp) for condition in candidate.conditions)
        return np.where(inside, 0, 1 + kinds(*codes)[1])

    def _contrast(
        self, codes: Ints, among: Bools, observations: Observations, cost: float | None = None
    ) -> GroupContrast:
        """Of each code's rows against their rest. With a `cost`, also at the level that this needs, and beyond."""
        part = observations if among.all() else _only(observations, among)
        codes = observations.rows.by_row(codes)[observations.rows.by_row(among)]
        groups = Groups.crossing({"slice": Column(codes)})
        p_values = [] if cost is None else [math.exp(-self.least_merit - cost) / factor for factor in (1, 1e2, 1e6)]
        versus = Versus("rest", self.search.intervals, p_values)
        (contrast,) = versus.contrasts([self.bare], part, score_slices([self.bare], part, groups, [versus])).values()
        return contrast

    def _surprises(self, contrast: GroupContrast) -> Floats:
        return np.where(self.sign * contrast.difference > 0, np.nan_to_num(-np.log(contrast.p_value)), 0)

    def described(self, candidate: Candidate, analyses: Sequence[Analysis], order: list[str]) -> FoundSlice:
        part = _only(self.observations, candidate.met())
        result = score_alone(self.whole, part.sample)
        for analysis in analyses:
            analysis.add([result], part)
        contrast = self._contrast(self._strata(candidate), np.ones_like(self.unexplained), self.observations)
        low, high = np.sort(self.sign * contrast.difference_ends[:, 0, 0])
        margin = math.sqrt((candidate.cost + self.least_merit) / (candidate.cost + candidate.merit))
        gaps = _allowing_for_choice(self.sign * contrast.difference[0], low, high, margin, self.search.intervals.level)
        conditions = sorted(
            candidate.conditions, key=lambda each: (each.feature.is_ordered, order.index(each.feature.name))
        )
        where = {condition.feature.name: condition.as_where() for condition in conditions}
        p_adjusted = max(math.exp(-candidate.merit), LEAST_P)
        return FoundSlice(where, part.n, result, float(contrast.other[0, 0, 0]), *gaps, p_adjusted)


def _allowing_for_choice(
    gap: float, low: float, high: float, margin: float, level: float
) -> tuple[float, float, float]:
    """A gap with its ends, given that it would not have been reported below `margin` times its size.

    In standard errors, the likelihood of a true gap m is then φ(z - m) / Φ(m - margin z). The estimate is its mean
    (Ghosh, Zou and Wright 2008), here over m above 0, and the low end is its quantile. The choice only flatters a gap,
    so the high end stays. Far past the threshold, nothing changes.
    """
    from scipy.special import log_ndtr

    if not 0 < (z := critical(level) * gap / (gap - low)) < math.inf:
        return gap, low, high
    truths = np.linspace(0 if margin * z > z - 8 else z - 8, z + 8, 2001)
    logs = -((z - truths) ** 2) / 2 - log_ndtr(truths - margin * z)
    chances = np.exp(logs - logs.max())
    chances /= chances.sum()
    least = np.interp((1 - level) / 2, chances.cumsum() - chances / 2, truths)
    return min(float(chances @ truths) * gap / z, gap), min(float(least) * gap / z, low), high


def _only(observations: Observations, chosen: Bools) -> Observations:
    return observations.take(np.flatnonzero(observations.rows.by_row(chosen)))


def _with(found: list[Candidate], new: Candidate) -> list[Candidate]:
    """Slices that differ only in one range, where those touch, are joined."""
    for old in found:
        ours = [each for each in old.conditions if each not in new.conditions]
        theirs = [each for each in new.conditions if each not in old.conditions]
        if len(ours) == len(theirs) == 1 and (union := ours[0].joined(theirs[0])):
            conditions = tuple(union if each in ours else each for each in old.conditions)
            joined = Candidate(conditions, old.cost, max(old.merit, new.merit))
            return _with([each for each in found if each is not old], joined)
    return [*found, new]
