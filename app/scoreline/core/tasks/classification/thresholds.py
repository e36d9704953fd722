"""The weight of positives and negatives at each distinct score, the sorts behind it, and where each case stands."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Self, cast

import numpy as np
from numpy.typing import NDArray

from scoreline.core.arrays import (
    AnyWeights,
    Bools,
    Floats,
    GroupWeights,
    Ints,
    Segments,
    Weights,
    groups_in,
    row_weights,
    tally,
)
from scoreline.core.caching import cached_property
from scoreline.core.engine.summaries.base import Sample, Summary, Term
from scoreline.core.errors import Invalid
from scoreline.core.tasks.classification.classes import Classes
from scoreline.core.tasks.classification.confusion import Counts
from scoreline.core.tasks.classification.rows import ClassRows, Target


@dataclass(frozen=True)
class Ordering:
    """The cases of a binary problem by score, highest first, and their runs of equal scores."""

    is_positive: NDArray[Any]
    """0 or 1 for each case, in order."""

    starts: Ints | None
    """Where each run of equal scores starts; None when no two are equal."""

    scores: Floats
    """The score of each run."""

    order: Ints | None = None

    def runs_of(self, groups: Segments) -> Segments:
        """Where the runs of each group lie, given where its cases do."""
        return groups if self.starts is None else groups.among(self.starts)


def order_cases(is_positive: Bools, scores: Floats, groups: Segments | None = None) -> Ordering:
    """An ordering that can carry weights along. Groups stay where they are."""
    order = groups.order(-scores) if groups else np.argsort(scores)[::-1].copy()
    ordered = scores[order] + 0.0
    starts = _starts(ordered, groups)
    return Ordering(is_positive[order], starts, ordered if starts is None else ordered[starts], order)


def sort_cases(is_positive: Bools, scores: Floats, groups: Segments | None = None) -> Ordering:
    """An ordering for unweighted cases, from a plain sort, which is several times faster than an indirect one.

    Shifting out a double's sign leaves an integer that rises with its magnitude and has a bit free for the class.
    Negative scores are sorted apart, so the key is exact for every finite double; -0.0 goes with 0.0.
    """
    is_signed = scores.min() < 0
    if is_signed and groups:
        return order_cases(is_positive, scores, groups)
    keys = scores.view(np.uint64) << np.uint64(1)
    keys |= is_positive
    upper = len(keys)
    if is_signed:
        negative = scores < 0
        below = np.flatnonzero(negative)
        upper -= len(below)
        keys = np.concatenate([keys[np.flatnonzero(~negative)], keys[below]])
        keys[upper:].sort()
    # Complements sort in the opposite order, which puts the highest score first with no reversed copy.
    head = keys[:upper]
    np.invert(head, out=head)
    if groups:
        np.invert(groups.sorted(head, 2**64 - 1), out=head)
    else:
        head.sort()
        np.invert(head, out=head)

    classes = keys.astype(np.uint8) & np.uint8(1)
    keys >>= np.uint64(1)
    ordered = keys.view(np.float64)
    np.negative(ordered[upper:], out=ordered[upper:])
    starts = _starts(ordered, groups)
    return Ordering(classes, starts, ordered if starts is None else ordered[starts])


def _starts(ordered: Floats, groups: Segments | None) -> Ints | None:
    opens = np.empty(len(ordered), np.bool_)
    np.not_equal(ordered[1:], ordered[:-1], out=opens[1:])
    opens[groups.starts if groups else 0] = True
    return None if opens.all() else np.flatnonzero(opens)


@dataclass(frozen=True)
class ThresholdCounts(Summary):
    """The last axis runs from the highest score to the lowest. Under one set of weights, no score has weight 0.

    A group with fewer distinct scores than another ends in scores that have no weight.
    """

    scores: Floats
    positive: Floats
    negative: Floats

    by_group = True

    @classmethod
    def summarise(cls, rows: ClassRows, weights: AnyWeights, target: Target) -> Self:
        each = row_weights(weights)
        groups = cases_in(rows, weights, target)
        ordering = sort_cases(*rows.problem(target), groups) if each is None else ordered(rows, weights, target)
        counts = cls.along(ordering, rows, weights, target)
        if each is None or groups or each.ndim > 1 or each.all():
            return counts
        weighed = counts.positive + counts.negative > 0
        return cls(counts.scores[weighed], counts.positive[weighed], counts.negative[weighed])

    @classmethod
    def along(cls, ordering: Ordering, rows: ClassRows, weights: AnyWeights, target: Target) -> Self:
        """At every run of an ordering of the cases, whether or not it has weight."""
        each = row_weights(weights)
        starts = ordering.starts
        if each is None:
            counts = cast(Self, UnweightedCounts(ordering))
        else:
            assert ordering.order is not None
            negative = each.take(ordering.order // rows.context.listed if target == "pooled" else ordering.order, -1)
            positive = negative * ordering.is_positive
            negative -= positive
            if starts is not None:
                positive, negative = (np.add.reduceat(side, starts, axis=-1) for side in (positive, negative))
            counts = cls(ordering.scores, positive, negative)
        if groups := cases_in(rows, weights, target):
            runs = ordering.runs_of(groups)
            return cls(*(runs.padded(side, 0) for side in (counts.scores, counts.positive, counts.negative)))
        return counts

    def as_cells(self, target: Target) -> tuple[Floats, Callable[[Floats], Summary]] | None:
        """A row has several of the pooled cases, so those cannot be drawn one by one."""
        if target == "pooled":
            return None
        copies = np.concatenate([self.positive, self.negative])
        return copies, lambda counts: ThresholdCounts(self.scores, *np.split(counts, 2, axis=-1))

    @classmethod
    def of_each_row(cls, rows: ClassRows) -> Self:
        """A problem for each multilabel row, among its labels. A run of ties has all its weight on its last place."""
        order = np.argsort(rows.scores, axis=1)[:, ::-1]
        scores, truth = (np.take_along_axis(matrix, order, axis=1) for matrix in (rows.scores, rows.truth))
        ends = np.ones(scores.shape, np.bool_)
        ends[:, :-1] = scores[:, 1:] != scores[:, :-1]
        last = np.flatnonzero(ends)
        owners = np.repeat(last, np.diff(last, prepend=-1))
        positive, total = (tally(owners, scores.size, side).reshape(scores.shape) for side in (truth.ravel(), None))
        return cls(scores, positive, total - positive)

    def measure(self, formula: Term) -> Floats:
        """The number that a formula gives over all the thresholds."""
        value: Floats = formula(self)
        return value

    def flipped(self, *, probabilities: bool) -> "ThresholdCounts":
        """The same problem from the negative class's side."""
        scores = (1.0 if probabilities else 0.0) - self.scores[..., ::-1]
        return ThresholdCounts(scores, self.negative[..., ::-1], self.positive[..., ::-1])

    @cached_property
    def tp(self) -> Floats:
        """The positive weight at or above each score."""
        return self.positive.cumsum(axis=-1)

    @cached_property
    def fp(self) -> Floats:
        return self.negative.cumsum(axis=-1)

    @cached_property
    def fn(self) -> Floats:
        return _below(self.positive)

    @cached_property
    def tn(self) -> Floats:
        return _below(self.negative)

    @property
    def positives(self) -> Floats:
        return self.tp[..., -1]

    @cached_property
    def negatives(self) -> Floats:
        return np.asarray(self.negative.sum(axis=-1))

    @property
    def tpr(self) -> Floats:
        return self.tp / self.tp[..., -1:]

    @property
    def fpr(self) -> Floats:
        return self.fp / self.fp[..., -1:]

    @property
    def precision(self) -> Floats:
        """0 where nothing is predicted positive."""
        predicted = self.tp + self.fp
        return np.divide(self.tp, predicted, out=predicted, where=predicted > 0)

    @cached_property
    def counts(self) -> Counts:
        """The outcomes of predicting positive at or above each score."""
        return Counts(self.tp, self.fp, self.fn, self.tn)

    def at(self, thresholds: Floats) -> Counts:
        """The outcomes at thresholds that need not be observed scores."""
        above = len(self.scores) - np.searchsorted(self.scores[::-1], thresholds)
        counts = self.counts[np.maximum(above - 1, 0)]
        some = above > 0
        fn = np.where(some, counts.fn, self.positives)
        tn = np.where(some, counts.tn, self.negatives)
        return Counts(counts.tp * some, counts.fp * some, fn, tn)

    @cached_property
    def concordance(self) -> Floats:
        """The chance that a positive outscores a negative, a tie counting half."""
        won = np.vecdot(self.negative, self.tp) - np.vecdot(self.negative, self.positive) / 2
        return np.asarray(np.minimum(won / (self.negatives * self.positives), 1))


class UnweightedCounts(ThresholdCounts):
    """Where every case weighs 1, a case's place is its rank. Each array is made only when it is read."""

    def __init__(self, ordering: Ordering) -> None:
        object.__setattr__(self, "scores", ordering.scores)
        self._is_positive = ordering.is_positive
        starts = ordering.starts
        self._ends: Ints | None = None if starts is None else np.append(starts[1:], len(ordering.is_positive))
        """How many cases are at or above each score; None without ties."""

    @cached_property
    def positive(self) -> Floats:
        return self._is_positive.astype(np.float64) if self._ends is None else np.diff(self.tp, prepend=0)

    @cached_property
    def negative(self) -> Floats:
        return (1 if self._ends is None else np.diff(self._ends, prepend=0)) - self.positive

    @cached_property
    def tp(self) -> Floats:
        # Integers accumulate ten times as fast.
        found = self._is_positive.cumsum(dtype=np.min_scalar_type(len(self._is_positive)))
        return (found if self._ends is None else found.take(self._ends - 1)).astype(np.float64)

    @cached_property
    def fp(self) -> Floats:
        reached = np.arange(1.0, len(self.tp) + 1) if self._ends is None else self._ends.astype(np.float64)
        reached -= self.tp
        return reached

    @cached_property
    def fn(self) -> Floats:
        return self.positives - self.tp

    @cached_property
    def tn(self) -> Floats:
        return self.negatives - self.fp

    @cached_property
    def positives(self) -> Floats:
        return np.asarray(np.count_nonzero(self._is_positive), np.float64)

    @cached_property
    def negatives(self) -> Floats:
        return np.asarray(len(self._is_positive) - self.positives)

    @cached_property
    def concordance(self) -> Floats:
        """Without ties, the places of the positives say how many negatives are above them (Mann and Whitney)."""
        if self._ends is not None:
            return super().concordance
        places = np.flatnonzero(self._is_positive.view(np.bool_))
        lost = int(places.sum()) - len(places) * (len(places) - 1) // 2
        pairs = np.float64(len(places) * (len(self._is_positive) - len(places)))
        return np.asarray((pairs - lost) / pairs)


def check_scored(context: Classes, code: int) -> None:
    """A flat y_score speaks of the positive class, and among two classes of the other as well."""
    if context.score_axes == 1 and not context.binary and code != context.code(context.pos_label):
        detail = "A flat y_score scores only the positive class. Send a matrix with a column for each class."
        raise Invalid("shape_mismatch", detail, "y_score")


def counts_of(sample: Sample[Classes], code: int) -> ThresholdCounts:
    context = sample.context
    if context.score_axes == 2:
        return sample.summary(ThresholdCounts, target=code)
    positive = context.code(context.pos_label)
    counts = sample.summary(ThresholdCounts, target=positive)
    if code == positive:
        return counts
    check_scored(context, code)
    return counts.flipped(probabilities=context.unit_scores)


def ordered(rows: ClassRows, weights: AnyWeights, target: Target) -> Ordering:
    groups = cases_in(rows, weights, target)
    return rows.memo((Ordering, target, groups_in(weights)), lambda: order_cases(*rows.problem(target), groups))


def cases_in(rows: ClassRows, weights: AnyWeights, target: Target) -> Segments | None:
    """Where each group's cases lie, if there are groups."""
    if not isinstance(weights, GroupWeights):
        return None
    return Segments(weights.groups.lengths * rows.scores[0].size) if target == "pooled" else weights.groups


def _below(weight: Floats) -> Floats:
    """Summed from the far end, because a subtraction from the total would lose small weights."""
    below = np.zeros_like(weight)
    np.cumsum(weight[..., :0:-1], axis=-1, out=below[..., -2::-1] if weight.shape[-1] > 1 else below[..., :0])
    return below


@dataclass(frozen=True)
class PairAreas(Summary):
    """For classes a and b, the area under the ROC curve of a's score among the rows of a and b."""

    areas: Floats

    @classmethod
    def summarise(cls, rows: ClassRows, weights: Weights) -> Self:
        rows.require_one_label()
        size = rows.context.listed
        support = tally(rows.truth, size, weights)
        areas = np.empty((*support.shape, size))
        for code in range(size):
            ordering = order_cases(*rows.problem(code), None)
            counts = ThresholdCounts.along(ordering, rows, weights, code)
            # For each row in order, the weight of the class that outscores it, a tie counting half.
            beaten = counts.tp - counts.positive / 2
            if ordering.starts is not None:
                beaten = beaten.repeat(np.diff(ordering.starts, append=len(rows)), axis=-1)
            beaten /= counts.tp[..., -1:]
            if weights is not None:
                beaten *= weights[..., ordering.order]
            areas[..., code, :] = tally(rows.truth[ordering.order], size, beaten) / support
        return cls(areas)


def run_placements(positive: Floats, negative: Floats) -> tuple[Floats, Floats]:
    """The placement value of a positive, and of a negative, at each distinct score (DeLong and others 1988).

    For a positive it is the share of negatives that it outscores, and for a negative the share of positives that
    outscore it, a tie counting half. Their mean over either class is the area under the ROC curve.
    """
    above = (positive.cumsum(axis=-1) - positive / 2) / positive.sum(axis=-1, keepdims=True)
    below = (negative[..., ::-1].cumsum(axis=-1)[..., ::-1] - negative / 2) / negative.sum(axis=-1, keepdims=True)
    return below, above


def run_weights(rows: ClassRows, weights: AnyWeights, target: Target) -> tuple[Floats, Floats]:
    """The weight of the positives and of the negatives at each distinct score, highest first, 0 included."""
    counts = ThresholdCounts.along(ordered(rows, weights, target), rows, weights, target)
    return counts.positive, counts.negative


def by_case(
    rows: ClassRows, weights: AnyWeights, target: Target, for_positives: Floats, for_negatives: Floats
) -> Floats:
    """Hands each case the value for its class at its score."""
    ordering = ordered(rows, weights, target)
    if groups := cases_in(rows, weights, target):
        for_positives, for_negatives = map(ordering.runs_of(groups).unpadded, (for_positives, for_negatives))
    values = np.empty(len(ordering.is_positive))
    if ordering.starts is not None:
        lengths = np.diff(ordering.starts, append=len(values))
        for_positives = np.repeat(for_positives, lengths)
        for_negatives = np.repeat(for_negatives, lengths)
    values[ordering.order] = np.where(ordering.is_positive, for_positives, for_negatives)
    return values
