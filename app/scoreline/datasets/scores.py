"""Exact areas and curves of rows that lie in partitions, with no task sorting more than one range of scores.

It is a sample sort: each batch is cut into ranges, each range is condensed by itself, and the ranges are joined.

Threshold counts too long to hold are condensed a range at a time, to what the formulas of a request read of them.
Between the weight above it and the weight below it, each as one tie, a range is a problem whose points are all true
points of the whole. Joining neighbouring scores changes a sum over the steps by the same amount there as in the whole.
So each range joins its scores down to the points worth drawing, and reports what that took from each sum.
"""

import math
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import pairwise
from typing import Any, NamedTuple, Self, cast

import numpy as np

from scoreline.core.arrays import Bools, Floats, Ints, Weights
from scoreline.core.engine.declaration import Options, Scorer
from scoreline.core.engine.observations import Observations
from scoreline.core.engine.outcome import points_asked, thin
from scoreline.core.engine.results import Result
from scoreline.core.engine.summaries.base import Sample, Summary, Term
from scoreline.core.errors import Notice
from scoreline.core.inference.intervals.method import declared_method
from scoreline.core.inference.intervals.spread import POWERS, Powers
from scoreline.core.tasks.classification.classes import Classes
from scoreline.core.tasks.classification.intervals import Area, AreaInfluence, run_influence
from scoreline.core.tasks.classification.rows import ClassRows, Target
from scoreline.core.tasks.classification.thresholds import ThresholdCounts, counts_of, order_cases, sort_cases
from scoreline.datasets.dataset import Dataset, NeedsRows

FINER = 8
"""Ranges keep this many times the points asked for, so that thinning twice stays within the bound of thinning once."""

CASES_A_RUN = 4
"""From this many cases for each distinct score, their totals are shorter to send than the cases."""

ORDERS = np.arange(max(POWERS) + 1)
TWO_SIDES = Classes(known=(0, 1), listed=2, pos_label=1, score_axes=1)
MEAN_OF_THINNED = Notice(
    "thinned_average",
    "The macro and weighted curves are means of finely thinned class curves, so their points lie near the true ones.",
)


class Range(NamedTuple):
    group: int
    problem: int
    rank: int


@dataclass(frozen=True, eq=False)
class Cases:
    """What one batch has in one range."""

    scores: Floats
    is_positive: Bools
    weights: Weights
    """A row for the weights, and one for each further power of them that is wanted."""

    outside: Floats
    """The batch's positive and negative weight above the range, and then those below it."""

    @property
    def nbytes(self) -> int:
        return self.scores.nbytes + self.is_positive.nbytes + (0 if self.weights is None else self.weights.nbytes)


def edges_of(drawn: Floats, step: int) -> Floats:
    """Ascending edges with `step` of the drawn scores between them. A score that fills a range gets one to itself."""
    edges = np.sort(drawn)[step::step]
    crowded = edges[1:][edges[1:] == edges[:-1]]
    return np.unique(np.concatenate([edges, np.nextafter(crowded, np.inf)]))


def _cut(rows: ClassRows, weights: Weights, target: Target, edges: Floats) -> Iterator[Cases]:
    """The cases of each range, from the highest. A range includes its lower edge."""
    ordering = (sort_cases if weights is None else order_cases)(*rows.problem(target))
    is_positive = ordering.is_positive.view(np.bool_)
    scores = ordering.scores
    if weights is not None:
        assert ordering.order is not None
        weights = weights.take(ordering.order // rows.context.listed if target == "pooled" else ordering.order, axis=1)
    runs = np.concatenate([[0], len(scores) - scores[::-1].searchsorted(edges[::-1]), [len(scores)]])
    starts = None if ordering.starts is None else np.append(ordering.starts, len(is_positive))
    spans = [slice(*pair) for pair in pairwise((runs if starts is None else starts[runs]).tolist())]

    totals = np.array([_sides(is_positive[span], None if weights is None else weights[0, span]) for span in spans])
    outside = np.zeros((len(spans), 4))
    outside[1:, :2] = np.cumsum(totals[:-1], axis=0)
    outside[:-1, 2:] = np.cumsum(totals[:0:-1], axis=0)[::-1]

    for span, (first, last), around in zip(spans, pairwise(runs.tolist()), outside, strict=True):
        own = scores[first:last]
        classes = is_positive[span]
        weight = None if weights is None else weights[:, span]
        if starts is None:
            yield Cases(own, classes, weight, around)
        elif len(classes) >= CASES_A_RUN * len(own) > 0:
            weight = np.ones((1, len(classes))) if weight is None else weight
            sums = [np.add.reduceat(weight * side, starts[first:last] - span.start, 1) for side in (classes, ~classes)]
            yield Cases(np.tile(own, 2), np.arange(2 * len(own)) < len(own), np.hstack(sums), around)
        else:
            # Copies, so that one small range does not keep the whole batch in memory.
            tied = np.repeat(own, np.diff(starts[first : last + 1]))
            yield Cases(tied, classes.copy(), None if weight is None else weight.copy(), around)


def _sides(is_positive: Bools, weights: Floats | None) -> tuple[float, float]:
    if weights is None:
        positives = np.count_nonzero(is_positive)
        return float(positives), float(len(is_positive) - positives)
    return float(weights @ is_positive), float(weights @ ~is_positive)


def _count(parts: Sequence[Cases]) -> ThresholdCounts | None:
    """The counts of one range, with a leading axis for the powers of the weights. None if it has no weight."""
    scores = np.concatenate([part.scores for part in parts])
    is_positive = np.concatenate([part.is_positive for part in parts])
    weights = None
    if any(part.weights is not None for part in parts):
        weights = np.hstack([np.ones((1, len(p.scores))) if p.weights is None else p.weights for p in parts])
        if not (weighed := weights[0] > 0).all():
            scores = scores[weighed]
            is_positive = is_positive[weighed]
            weights = weights[:, weighed]
    if not len(scores):
        return None
    counts = ThresholdCounts.summarise(ClassRows(TWO_SIDES, is_positive.view(np.uint8), None, scores), weights, 1)
    return ThresholdCounts(counts.scores, np.atleast_2d(counts.positive), np.atleast_2d(counts.negative))


@dataclass
class CountsRead:
    """What a request reads of one problem. Each flag says whether it does so from the negative class's side."""

    measures: list[tuple[Term, bool]] = field(default_factory=list)
    influences: list[tuple[str, bool]] = field(default_factory=list)
    is_flipped: bool = False
    points: int = 0
    """How many to keep along the whole of each curve."""

    whole: int = 0
    """A range with no more scores than this keeps them all."""


@dataclass(frozen=True)
class Noting(ThresholdCounts):
    """Counts that note in `reading` what is asked of them."""

    reading: CountsRead
    area: str | None
    """The kind of area that is measured, if its influence is wanted too."""

    is_flipped: bool = False

    def flipped(self, *, probabilities: bool) -> Self:
        self.reading.is_flipped = True
        return replace(self, is_flipped=not self.is_flipped)

    def measure(self, formula: Term) -> Floats:
        if (formula, self.is_flipped) not in self.reading.measures:
            self.reading.measures.append((formula, self.is_flipped))
        if self.area and (self.area, self.is_flipped) not in self.reading.influences:
            self.reading.influences.append((self.area, self.is_flipped))
        return super().measure(formula)


class Influences(NamedTuple):
    """The influence on an area of the positives (first axis, 0) and negatives (1) in a range, but for a constant."""

    centres: Floats
    sums: Floats
    """For each of `POWERS` of the weights, the weighted sums of each of `ORDERS` of the distance from the centre."""

    top: Floats
    bottom: Floats
    """That of a case just above the range, and just below. Neighbours must agree, which sets the constant."""


class ScoreRange(NamedTuple):
    """A range, condensed."""

    highest: Floats
    counts: ThresholdCounts
    """Each run of joined scores stands at its lowest."""

    is_whole: bool
    measures: Sequence[tuple[float, ...]]
    """Before and after the scores were joined."""

    influences: Sequence[Influences]


def _condense(powered: ThresholdCounts, outside: Floats, reading: CountsRead, max_weight: float) -> ScoreRange:
    """The powers of the weights after the first are of weights divided by `max_weight`."""
    counts = ThresholdCounts(powered.scores, powered.positive[0], powered.negative[0])
    whole = _between(counts, outside)
    size = len(counts.scores)
    ends = np.arange(size) if size <= reading.whole else _worth_keeping(whole, reading) - int(outside[:2].any())
    ends = np.union1d(ends[(ends >= 0) & (ends < size)], [size - 1])
    starts = np.concatenate([[0], ends[:-1] + 1])
    joined = ThresholdCounts(
        counts.scores[ends], np.add.reduceat(counts.positive, starts), np.add.reduceat(counts.negative, starts)
    )
    both = whole, _between(joined, outside)
    measures = [
        tuple(float(_facing(each, flipped).measure(formula)) for each in both) for formula, flipped in reading.measures
    ]
    influences = [
        _influences(area, _facing(powered, flipped), outside[::-1] if flipped else outside, max_weight)
        for area, flipped in reading.influences
    ]
    return ScoreRange(counts.scores[starts], joined, len(ends) == size, measures, influences)


def _facing(counts: ThresholdCounts, flipped: bool) -> ThresholdCounts:
    return counts.flipped(probabilities=False) if flipped else counts


def _between(counts: ThresholdCounts, outside: Floats) -> ThresholdCounts:
    """With one tie for all that is above the range, and one for all below, where there is any."""
    if not outside.any():
        return counts
    above = int(outside[:2].any())
    below = int(outside[2:].any())
    ends = (np.array([np.inf, -np.inf]), outside[::2], outside[1::2])
    sides = zip((counts.scores, counts.positive, counts.negative), ends, strict=True)
    return ThresholdCounts(*(np.concatenate([[top][:above], side, [bottom][:below]]) for side, (top, bottom) in sides))


def _worth_keeping(counts: ThresholdCounts, reading: CountsRead) -> Ints:
    """Where the curves leave and meet their borders, their widest gap, and even steps along each."""
    tp = counts.tp
    corners = [side.searchsorted(0, "right") - 1 for side in (tp, counts.fp)]
    corners += [len(tp) - 1 - (side[::-1] > 0).argmax() for side in (counts.positive, counts.negative)]
    gaps = counts.tpr - counts.fpr
    kept = [np.array([*corners, gaps.argmax(), gaps.argmin()], np.intp)]
    if reading.points:
        curves = [(counts.fpr, counts.tpr), (counts.tpr, tp / (tp + counts.fp))]
        if reading.is_flipped:
            curves.append((counts.fpr, counts.tn / (counts.tn + counts.fn)))
        for across, up in curves:
            thinned = thin({"across": across, "up": up, "place": np.arange(len(tp))}, ("across", "up"), reading.points)
            kept.append(np.asarray(thinned["place"]))
    return np.concatenate(kept)


def _influences(area: str, powered: ThresholdCounts, outside: Floats, max_weight: float) -> Influences:
    sides = powered.positive, powered.negative
    padded = [
        np.concatenate([[outside[n], 0], side[0], [0, outside[2 + n]]]) / max_weight for n, side in enumerate(sides)
    ]
    influences = run_influence(area, padded[0], padded[1], 0)[1:]
    centres = np.zeros(2)
    sums = np.zeros((2, len(POWERS), len(ORDERS)))
    for side, (weights, influence) in enumerate(zip(sides, influences, strict=True)):
        if (total := weights[0].sum()) > 0:
            centres[side] = (weights[0] / total) @ influence[2:-2]
            away = influence[2:-2] - centres[side]
            raised = np.ones(len(away))
            for order in ORDERS:
                # Without sample_weight there is one row, which is every power of itself.
                sums[side, :, order] = weights[-len(POWERS) :] @ raised
                raised *= away
    return Influences(centres, sums, *(np.array([each[place] for each in influences]) for place in (1, -2)))


@dataclass(frozen=True)
class Condensed(ThresholdCounts):
    highest: Floats
    reading: CountsRead
    ranges: Sequence[ScoreRange]
    is_flipped: bool = False

    @classmethod
    def of(cls, ranges: Sequence[ScoreRange], reading: CountsRead) -> Self:
        arrays = ((each.counts.scores, each.counts.positive, each.counts.negative, each.highest) for each in ranges)
        scores, positive, negative, highest = map(np.concatenate, zip(*arrays, strict=True))
        return cls(scores, positive, negative, highest, reading, ranges)

    def flipped(self, *, probabilities: bool) -> Self:
        scores, highest = (float(probabilities) - side[::-1] for side in (self.highest, self.scores))
        sides = self.negative[::-1], self.positive[::-1]
        return type(self)(scores, *sides, highest, self.reading, self.ranges, not self.is_flipped)

    def measure(self, formula: Term) -> Floats:
        place = self.reading.measures.index((formula, self.is_flipped))
        pairs = [each.measures[place] for each in self.ranges]
        terms = [float(super().measure(formula)), *(before for before, _ in pairs), *(-after for _, after in pairs)]
        return np.asarray(math.fsum(terms))

    def as_cells(self, target: Target) -> None:
        """Joined scores cannot be drawn apart again."""

    def powers(self, area: str, value: float, max_weight: float, side: int | None) -> Powers:
        """Each of `POWERS` of the influence on an area that is `value`, under that same power of the weights.

        The binomial theorem moves each range's sums from its centre to 0.
        """
        place = self.reading.influences.index((area, self.is_flipped))
        positive, negative = (np.array([weight / max_weight, 0]) for weight in (self.positives, self.negatives))
        below = np.array([influence[-1] for influence in run_influence(area, positive, negative, value)[1:]])
        sums = np.zeros((2, len(POWERS)))
        for each in self.ranges if self.is_flipped else reversed(self.ranges):
            part = each.influences[place]
            shift = below - part.bottom
            centres = part.centres + shift
            below = part.top + shift
            for row, power in enumerate(POWERS):
                for order in range(power + 1):
                    sums[:, row] += math.comb(power, order) * part.sums[:, row, order] * centres ** (power - order)
        return Powers(np.ones(()), sums.sum(axis=0) if side is None else sums[side])


@dataclass
class ScoreSort:
    """Gives condensed threshold counts, and the influence on areas, in place of those of sorted rows.

    The methods stand in the order in which they are called. A request that notes no `readings` needs no sort.
    """

    context: Any
    max_weight: float
    has_intervals: bool
    readings: dict[Target, CountsRead] = field(default_factory=dict)
    edges: dict[tuple[int, Target], Floats] = field(default_factory=dict)
    counts: dict[tuple[int, Target], Condensed] = field(default_factory=dict)

    def makes(self, kind: type[Summary], options: Options, power: int | None) -> bool:
        """Whether that summary, under that power of the weights, is its to give."""
        influence = options.get("influence")
        if isinstance(influence, AreaInfluence):
            # Under several classes a row has a case in each problem, and its influence is in no one range.
            return influence.scorer.options["average"] == "binary" and len(options) == 1
        # Ranges are condensed under the weights as they were sent, which have another scale but no other shares.
        return kind is ThresholdCounts and power in (None, 1)

    def noting(self, scorer: Scorer | None, few: Sample[Any], kind: type[Summary], options: Options) -> Summary:
        """The summary of a few rows, which notes what the formula of `scorer` reads of it."""
        if kind is Powers:
            return Powers(np.ones(()), np.ones(len(POWERS)))
        # Only a metric that says so can do with condensed counts.
        if scorer and (scorer.metric.merging is None or not scorer.metric.merges(scorer.options)):
            raise NeedsRows
        counts = few.summary(ThresholdCounts, **options)
        if scorer is None:
            return counts
        reading = self.readings.setdefault(options["target"], CountsRead())
        reading.points = max(reading.points, FINER * (points_asked(scorer.options) or 0))
        method = declared_method(scorer, self.context) if self.has_intervals else None
        area = method.influence.kind if method and isinstance(method.influence, Area) else None
        return Noting(counts.scores, counts.positive, counts.negative, reading, area)

    def plan(self, dataset: Dataset, groups: int, drawn: Iterable[tuple[int, Observations]]) -> int:
        """Sets the edges from each group's `drawn` rows. Gives about how many ranges there are."""
        sizes = dataset.sizes
        for group, part in drawn:
            for target in self.readings:
                self.edges[group, target] = edges_of(cast(ClassRows, part.rows).problem(target)[1], sizes.range_draws)
        in_a_row = sum(self.context.listed if target == "pooled" else 1 for target in self.readings)
        cases = dataset.rows * in_a_row * (2 if groups else 1)
        count = math.ceil(cases / sizes.range_cases)
        share = sizes.curve_points // (count + len(self.readings) * (groups + 1))
        for reading in self.readings.values():
            if reading.points:
                reading.whole = cases if cases <= sizes.curve_points else share
        return count

    def cut(self, group: int, part: Observations) -> Iterator[tuple[Range, Cases]]:
        for problem, (target, reading) in enumerate(self.readings.items()):
            powers = POWERS if reading.influences and self.context.weighted else ()
            powered: list[Any] = [part.weights, *(part.powered(power, self.max_weight) for power in powers)]
            stacked = None if part.weights is None else np.stack(powered)
            edges = self.edges.get((group, target), np.zeros(0))
            for rank, cases in enumerate(_cut(cast(ClassRows, part.rows), stacked, target, edges)):
                yield Range(group, problem, rank), cases

    def condense(self, span: Range, parts: Sequence[Cases]) -> ScoreRange | None:
        if (counts := _count(parts)) is None:
            return None
        outside = np.sum([part.outside for part in parts], axis=0)
        return _condense(counts, outside, list(self.readings.values())[span.problem], self.max_weight)

    def join(self, condensed: Mapping[Range, ScoreRange | None]) -> None:
        targets = list(self.readings)
        problems = defaultdict(list)
        for span in sorted(condensed):
            if (found := condensed[span]) is not None:
                problems[span.group, targets[span.problem]].append(found)
        self.counts = {problem: Condensed.of(found, self.readings[problem[1]]) for problem, found in problems.items()}

    def find(self, group: int, sample: Sample[Any], kind: type[Summary], options: Options) -> Summary:
        """`sample` is the group under the weights as they were sent."""
        if kind is ThresholdCounts:
            if (counts := self.counts.get((group, options["target"]))) is None:
                raise NeedsRows
            return counts
        influence: AreaInfluence = options["influence"]
        counts = cast(Condensed, counts_of(sample, self.context.code(influence.scorer.options["pos_label"])))
        return counts.powers(influence.area, float(influence.scorer.value(sample)), self.max_weight, influence.side)

    def remark(self, results: Sequence[Result]) -> None:
        """Adds a warning to those that condensing has changed."""
        if not all(each.is_whole for counts in self.counts.values() for each in counts.ranges):
            for result in results:
                if "macro" in (averages := result.outcome.averages or {}).get("average", ()) and "tpr" in averages:
                    result.warnings.append(MEAN_OF_THINNED)
