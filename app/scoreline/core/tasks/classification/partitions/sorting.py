"""Gives the evaluator condensed threshold counts, and the influence on areas, in place of those of sorted rows."""

import math
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from typing import Any, cast

import numpy as np

from scoreline.core.arrays import Floats, Weights
from scoreline.core.engine.declaration import Scorer
from scoreline.core.engine.observations import Observations
from scoreline.core.engine.outcome import points_asked
from scoreline.core.engine.partitions import Extent, NeedsRows, Problem, RangeSort
from scoreline.core.engine.results import Result
from scoreline.core.engine.rows import Inputs
from scoreline.core.engine.summaries.base import Sample, Summary
from scoreline.core.errors import Notice
from scoreline.core.inference.intervals.method import declared_method
from scoreline.core.inference.intervals.spread import POWERS, Powers
from scoreline.core.tasks.classification.intervals.areas import Area, AreaInfluence
from scoreline.core.tasks.classification.partitions import ranges
from scoreline.core.tasks.classification.partitions.condensed import Condensed, Noting, Reading, ScoreRange, condense
from scoreline.core.tasks.classification.rows import ClassRows, Target
from scoreline.core.tasks.classification.summaries.thresholds import ThresholdCounts, counts_of

FINER = 8
"""Ranges keep this many times the points asked for, so that thinning twice stays within the bound of thinning once."""

CASE_BYTES = 9
"""A score and its class."""

MEAN_OF_THINNED = Notice(
    "thinned_average",
    "The macro and weighted curves are means of finely thinned class curves, so their points lie near the true ones.",
)


class ScoreSort(RangeSort):
    def __init__(self, few: Observations, max_weight: float) -> None:
        super().__init__(few, max_weight)
        self.readings: dict[Target, Reading] = {}
        self.counts: dict[Problem, Condensed] | None = None

    @staticmethod
    def applies(inputs: Inputs) -> bool:
        return "y_score" in inputs

    def note(self, scorer: Scorer, few: Sample[Any], kind: type[Summary], options: Mapping[str, Any]) -> Summary | None:
        if kind is not ThresholdCounts:
            return None
        # Only a metric that says so can do with condensed counts.
        if scorer.metric.merging is None or not scorer.metric.merges(scorer.options):
            raise NeedsRows
        counts = few.summary(ThresholdCounts, target=options["target"])
        reading = self.readings.setdefault(options["target"], Reading())
        reading.points = max(reading.points, FINER * (points_asked(scorer.options) or 0))
        return Noting(counts.scores, counts.positive, counts.negative, reading)

    def note_interval(self, scorer: Scorer, dry_run: Sample[Any]) -> None:
        method = declared_method(scorer, self.context)
        if method and isinstance(method.influence, Area) and scorer.options["average"] == "binary":
            counts = counts_of(dry_run, self.context.code(scorer.options["pos_label"]))
            cast(Noting, counts).note_influence(method.influence.kind)

    @property
    def targets(self) -> Collection[Target]:
        return self.readings.keys()

    def plan(self, extent: Extent) -> tuple[int, int]:
        cases = extent.rows * sum(self.context.listed if target == "pooled" else 1 for target in self.readings)
        count, problems = math.ceil(cases / extent.range_cases), len(self.readings) * (extent.groups + 1)
        for reading in (reading for reading in self.readings.values() if reading.points):
            reading.whole = cases if cases <= extent.curve_points else extent.curve_points // (count + problems)
        powers = max(len(self._powers(target)) - 1 for target in self.readings)
        return count, cases * (CASE_BYTES + 8 * (extent.has_weights + powers))

    def _powers(self, target: Target) -> tuple[int | None, ...]:
        return (None, *POWERS) if self.readings[target].influences and self.context.weighted else (None,)

    def edges(self, drawn: Observations, target: Target, step: int) -> Floats:
        return ranges.edges_of(cast(ClassRows, drawn.rows).problem(target)[1], step)

    def cut(
        self, part: Observations, weights: Callable[[int | None], Weights], target: Target, edges: Floats
    ) -> Iterator[ranges.Cases]:
        rows = list(map(weights, self._powers(target)))
        stacked = None if rows[0] is None else np.stack(cast(list[Floats], rows))
        return ranges.cut(cast(ClassRows, part.rows), stacked, target, edges)

    def condense(self, target: Target, parts: Sequence[ranges.Cases]) -> ScoreRange | None:
        counts, outside = ranges.count(parts), np.sum([part.outside for part in parts], axis=0)
        return None if counts is None else condense(counts, outside, self.readings[target], self.max_weight)

    def join(self, condensed: Mapping[Problem, Mapping[int, ScoreRange]]) -> None:
        self.counts = {problem: Condensed.of(found, self.readings[problem[1]]) for problem, found in condensed.items()}

    def find(
        self, group: int, power: int | None, plain: Sample[Any], kind: type[Summary], options: Mapping[str, Any]
    ) -> Summary | None:
        if kind is ThresholdCounts:
            if power == 2:
                # The ranges of scores are condensed under the weights as they were sent.
                raise NeedsRows
            return (
                plain.summary(kind, **options) if self.counts is None else self.counts.get((group, options["target"]))
            )
        if not isinstance(influence := options.get("influence"), AreaInfluence):
            return None
        # Under several classes a row has a case in each problem, and its influence is in no one range.
        if kind is not Powers or (scorer := influence.scorer).options["average"] != "binary":
            raise NeedsRows
        if self.counts is None:
            return Powers(np.ones(()), np.ones(len(POWERS)))
        counts = cast(Condensed, counts_of(plain, self.context.code(scorer.options["pos_label"])))
        return counts.powers(influence.area, float(scorer.value(plain)), self.max_weight, influence.side)

    def remark(self, results: Sequence[Result]) -> None:
        if not all(each.is_whole for counts in (self.counts or {}).values() for each in counts.score_ranges):
            for result in results:
                if "macro" in (averages := result.outcome.averages or {}).get("average", ()) and "tpr" in averages:
                    result.warnings.append(MEAN_OF_THINNED)
