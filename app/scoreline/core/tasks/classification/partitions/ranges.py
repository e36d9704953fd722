"""Cuts the cases of a binary problem into ranges of scores, so that no task has to sort more than one range."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from scoreline.core.arrays import Bools, Floats, Weights
from scoreline.core.tasks.classification.classes import Classes
from scoreline.core.tasks.classification.ordering import order_cases, sort_cases
from scoreline.core.tasks.classification.rows import ClassRows, Target
from scoreline.core.tasks.classification.summaries.thresholds import ThresholdCounts

CASES_A_RUN = 4
"""From this many cases for each distinct score, their totals are shorter to send than the cases."""

TWO_SIDES = Classes(known=(0, 1), listed=2, pos_label=1, score_axes=1)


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


def cut(rows: ClassRows, weights: Weights, target: Target, edges: Floats) -> Iterator[Cases]:
    """The cases of each range, from the highest. A range includes its lower edge."""
    ordering = (sort_cases if weights is None else order_cases)(*rows.problem(target))
    is_positive, scores, starts = ordering.is_positive.view(np.bool_), ordering.scores, ordering.starts
    if weights is not None:
        assert ordering.order is not None
        weights = weights.take(ordering.order // rows.context.listed if target == "pooled" else ordering.order, axis=1)
    runs = np.concatenate([[0], len(scores) - scores[::-1].searchsorted(edges[::-1]), [len(scores)]])
    starts = None if starts is None else np.append(starts, len(is_positive))
    spans = [slice(*pair) for pair in pairwise((runs if starts is None else starts[runs]).tolist())]

    totals = np.array([_sides(is_positive[span], None if weights is None else weights[0, span]) for span in spans])
    outside = np.zeros((len(spans), 4))
    outside[1:, :2], outside[:-1, 2:] = np.cumsum(totals[:-1], axis=0), np.cumsum(totals[:0:-1], axis=0)[::-1]

    for span, (first, last), around in zip(spans, pairwise(runs.tolist()), outside, strict=True):
        own, classes, weight = scores[first:last], is_positive[span], None if weights is None else weights[:, span]
        if starts is not None and len(classes) >= CASES_A_RUN * len(own) > 0:
            weight = np.ones((1, len(classes))) if weight is None else weight
            sums = [np.add.reduceat(weight * side, starts[first:last] - span.start, 1) for side in (classes, ~classes)]
            yield Cases(np.tile(own, 2), np.arange(2 * len(own)) < len(own), np.hstack(sums), around)
        elif starts is not None:
            # Copies, so that one small range does not keep the whole batch in memory.
            tied = np.repeat(own, np.diff(starts[first : last + 1]))
            yield Cases(tied, classes.copy(), None if weight is None else weight.copy(), around)
        else:
            yield Cases(own, classes, weight, around)


def _sides(is_positive: Bools, weights: Floats | None) -> tuple[float, float]:
    if weights is None:
        positives = np.count_nonzero(is_positive)
        return float(positives), float(len(is_positive) - positives)
    return float(weights @ is_positive), float(weights @ ~is_positive)


def count(parts: Sequence[Cases]) -> ThresholdCounts | None:
    """The counts of one range, with a leading axis for the powers of the weights. None if it has no weight."""
    scores, is_positive = np.concatenate([p.scores for p in parts]), np.concatenate([p.is_positive for p in parts])
    weights = None
    if any(part.weights is not None for part in parts):
        weights = np.hstack([np.ones((1, len(p.scores))) if p.weights is None else p.weights for p in parts])
        if not (weighed := weights[0] > 0).all():
            scores, is_positive, weights = scores[weighed], is_positive[weighed], weights[:, weighed]
    if not len(scores):
        return None
    counts = ThresholdCounts.summarise(ClassRows(TWO_SIDES, is_positive.view(np.uint8), None, scores), weights, 1)
    return ThresholdCounts(counts.scores, np.atleast_2d(counts.positive), np.atleast_2d(counts.negative))
