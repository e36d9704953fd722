"""Threshold counts too long to hold, condensed a range at a time to what the formulas of a request read of them.

Between the weight above it and the weight below it, each as one tie, a range is a problem whose points are all true
points of the whole. Joining neighbouring scores changes a sum over the steps by the same amount there as in the whole.
So each range joins its scores down to the points worth drawing, and reports what that took from each sum.
"""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np

from scoreline.core.arrays import Floats, Ints
from scoreline.core.engine.outcome import thin
from scoreline.core.engine.summaries.base import Term
from scoreline.core.inference.intervals.spread import POWERS, Powers
from scoreline.core.tasks.classification.intervals.areas import run_influence
from scoreline.core.tasks.classification.rows import Target
from scoreline.core.tasks.classification.summaries.thresholds import ThresholdCounts

ORDERS = np.arange(max(POWERS) + 1)


@dataclass
class Reading:
    """What a request reads of one problem. Each flag says whether it does so from the negative class's side."""

    measures: list[tuple[Term, bool]] = field(default_factory=list)
    influences: list[tuple[str, bool]] = field(default_factory=list)
    is_flipped: bool = False
    points: int = 0
    """How many to keep along the whole of each curve."""

    whole: int = 0
    """A range with no more scores than this keeps them all."""


@dataclass(frozen=True)
class Influences:
    """The influence on an area of the positives (first axis, 0) and negatives (1) in a range, but for a constant."""

    centres: Floats
    sums: Floats
    """For each of `POWERS` of the weights, the weighted sums of each of `ORDERS` of the distance from the centre."""

    top: Floats
    bottom: Floats
    """That of a case just above the range, and just below. Neighbours must agree, which sets the constant."""


@dataclass(frozen=True)
class ScoreRange:
    """A range, condensed."""

    highest: Floats
    counts: ThresholdCounts
    """Each run of joined scores stands at its lowest."""

    is_whole: bool
    measures: Sequence[tuple[float, float]]
    """Before and after the scores were joined."""

    influences: Sequence[Influences]


def condense(powered: ThresholdCounts, outside: Floats, reading: Reading, max_weight: float) -> ScoreRange:
    """The powers of the weights after the first are of weights divided by `max_weight`."""
    counts = ThresholdCounts(powered.scores, powered.positive[0], powered.negative[0])
    whole, size = _between(counts, outside), len(counts.scores)
    ends = np.arange(size) if size <= reading.whole else _worth_keeping(whole, reading) - int(outside[:2].any())
    ends = np.union1d(ends[(ends >= 0) & (ends < size)], [size - 1])
    starts = np.concatenate([[0], ends[:-1] + 1])
    joined = ThresholdCounts(
        counts.scores[ends], np.add.reduceat(counts.positive, starts), np.add.reduceat(counts.negative, starts)
    )
    coarse = _between(joined, outside)
    measures = [
        (float(_facing(whole, flipped).measure(formula)), float(_facing(coarse, flipped).measure(formula)))
        for formula, flipped in reading.measures
    ]
    influences = [
        _influences(area, _facing(powered, flipped), outside[::-1] if flipped else outside, max_weight)
        for area, flipped in reading.influences
    ]
    return ScoreRange(counts.scores[starts], joined, len(ends) == size, measures, influences)


def _facing(counts: ThresholdCounts, flipped: bool) -> ThresholdCounts:
    return counts.flipped(probabilities=False) if flipped else counts


def _between(counts: ThresholdCounts, outside: Floats) -> ThresholdCounts:
    if not outside.any():
        return counts
    above, below = int(outside[:2].any()), int(outside[2:].any())
    ends = (np.array([np.inf, -np.inf]), outside[::2], outside[1::2])
    sides = zip((counts.scores, counts.positive, counts.negative), ends, strict=True)
    return ThresholdCounts(*(np.concatenate([[top][:above], side, [bottom][:below]]) for side, (top, bottom) in sides))


def _worth_keeping(counts: ThresholdCounts, reading: Reading) -> Ints:
    """Where the curves leave and meet their borders, their widest gap, and even steps along each."""
    tp, fp = counts.tp, counts.fp
    corners = [side.searchsorted(0, "right") - 1 for side in (tp, fp)]
    corners += [len(tp) - 1 - (side[::-1] > 0).argmax() for side in (counts.positive, counts.negative)]
    gaps = counts.tpr - counts.fpr
    kept = [np.array([*corners, gaps.argmax(), gaps.argmin()], np.intp)]
    if reading.points:
        curves = [(counts.fpr, counts.tpr), (counts.tpr, tp / (tp + fp))]
        if reading.is_flipped:
            below = counts.counts
            curves.append((counts.fpr, below.tn / (below.tn + below.fn)))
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
    centres, sums = np.zeros(2), np.zeros((2, len(POWERS), len(ORDERS)))
    for side, (weights, influence) in enumerate(zip(sides, influences, strict=True)):
        if (total := weights[0].sum()) > 0:
            centres[side] = (weights[0] / total) @ influence[2:-2]
            away, raised = influence[2:-2] - centres[side], np.ones(weights.shape[1])
            for order in ORDERS:
                # Without sample_weight there is one row, which is every power of itself.
                sums[side, :, order] = weights[-len(POWERS) :] @ raised
                raised *= away
    return Influences(centres, sums, *(np.array([each[place] for each in influences]) for place in (1, -2)))


@dataclass(frozen=True)
class Condensed(ThresholdCounts):
    highest: Floats
    reading: Reading
    score_ranges: Sequence[ScoreRange]
    is_flipped: bool = False

    @classmethod
    def of(cls, ranges: Mapping[int, ScoreRange], reading: Reading) -> Self:
        score_ranges = [ranges[rank] for rank in sorted(ranges)]
        arrays = (
            (each.counts.scores, each.counts.positive, each.counts.negative, each.highest) for each in score_ranges
        )
        scores, positive, negative, highest = map(np.concatenate, zip(*arrays, strict=True))
        return cls(scores, positive, negative, highest, reading, score_ranges)

    def flipped(self, *, probabilities: bool) -> Self:
        scores, highest = (float(probabilities) - side[::-1] for side in (self.highest, self.scores))
        sides = self.negative[::-1], self.positive[::-1]
        return type(self)(scores, *sides, highest, self.reading, self.score_ranges, not self.is_flipped)

    def measure(self, formula: Term) -> Floats:
        place = self.reading.measures.index((formula, self.is_flipped))
        pairs = [score_range.measures[place] for score_range in self.score_ranges]
        terms = [float(super().measure(formula)), *(before for before, _ in pairs), *(-after for _, after in pairs)]
        return np.asarray(math.fsum(terms))

    def as_cells(self, target: Target) -> None:
        """Joined scores cannot be drawn apart again."""

    def powers(self, area: str, value: float, max_weight: float, side: int | None) -> Powers:
        """Each of `POWERS` of the influence on an area that is `value`, under that same power of the weights."""
        place = self.reading.influences.index((area, self.is_flipped))
        positive, negative = (np.array([weight / max_weight, 0]) for weight in (self.positives, self.negatives))
        below = np.array([influence[-1] for influence in run_influence(area, positive, negative, value)[1:]])
        sums = np.zeros((2, len(POWERS)))
        for score_range in self.score_ranges if self.is_flipped else reversed(self.score_ranges):
            part = score_range.influences[place]
            shift = below - part.bottom
            centres, below = part.centres + shift, part.top + shift
            for row, power in enumerate(POWERS):
                for order in range(power + 1):
                    sums[:, row] += math.comb(power, order) * part.sums[:, row, order] * centres ** (power - order)
        return Powers(np.ones(()), sums.sum(axis=0) if side is None else sums[side])


@dataclass(frozen=True)
class Noting(ThresholdCounts):
    """Counts that note in `reading` what is asked of them."""

    reading: Reading
    is_flipped: bool = False

    def flipped(self, *, probabilities: bool) -> Self:
        self.reading.is_flipped = True
        return replace(self, is_flipped=not self.is_flipped)

    def measure(self, formula: Term) -> Floats:
        if (formula, self.is_flipped) not in self.reading.measures:
            self.reading.measures.append((formula, self.is_flipped))
        return super().measure(formula)

    def note_influence(self, area: str) -> None:
        if (area, self.is_flipped) not in self.reading.influences:
            self.reading.influences.append((area, self.is_flipped))
