"""Counts of true against predicted classes."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cache
from typing import Annotated, Any, Self, TypeAlias

import numpy as np

from scoreline.core.arrays import (
    EXACT_INTEGERS,
    AnyWeights,
    Floats,
    Ints,
    Weights,
    count_distinct,
    factorise,
    for_each_row,
    groups_in,
    tally,
    total_weight,
    weighted_sum,
)
from scoreline.core.caching import cached_property
from scoreline.core.engine.summaries.base import Linearisation, Sample, Summary, along, side_by_side
from scoreline.core.tasks.classification.classes import Classes
from scoreline.core.tasks.classification.rows import ClassRows

FEW_CLASSES = 8

Threshold: TypeAlias = Annotated[float | None, "Predict the positive class where `y_score` is at least this."]


@dataclass(frozen=True)
class Counts:
    """The four outcomes of a binary problem. The arrays share a shape: classes, thresholds, replicates or rows."""

    tp: Floats
    fp: Floats
    fn: Floats
    tn: Floats

    def __getitem__(self, index: Any) -> Self:
        return type(self)(self.tp[..., index], self.fp[..., index], self.fn[..., index], self.tn[..., index])

    def __add__(self, other: Self) -> Self:
        return type(self)(self.tp + other.tp, self.fp + other.fp, self.fn + other.fn, self.tn + other.tn)

    def pooled(self) -> Self:
        return type(self)(self.tp.sum(-1), self.fp.sum(-1), self.fn.sum(-1), self.tn.sum(-1))

    @property
    def positives(self) -> Floats:
        return self.tp + self.fn

    @property
    def negatives(self) -> Floats:
        return self.fp + self.tn

    @property
    def predicted(self) -> Floats:
        return self.tp + self.fp

    @property
    def total(self) -> Floats:
        return self.positives + self.negatives


@dataclass(frozen=True)
class Confusion(Summary):
    """The weight of each (true, predicted) pair. Only pairs that occur are held, so many classes cost little."""

    size: int
    true: Ints
    predicted: Ints
    weight: Floats

    by_group = True

    @classmethod
    def summarise(cls, rows: ClassRows, weights: AnyWeights, *, threshold: Threshold = None) -> Self:
        rows.require_one_label()
        size = len(rows.context.known)
        if weights is None and size == 2:
            true = rows.truth.astype(np.bool_)
            predicted = rows.predictions(threshold).astype(np.bool_)
            positives, selected, tp = map(np.count_nonzero, (true, predicted, true & predicted))
            cells = np.arange(4)
            weight = np.array([len(true) - positives - selected + tp, selected - tp, positives - tp, tp], np.float64)
        elif weights is None and size > FEW_CLASSES:
            cells, weight = count_distinct(rows.truth * size + rows.predictions(threshold))
        else:
            cells, codes = cells_of(rows, threshold)
            weight = tally(codes, len(cells), weights)
        return cls.of_cells(size, cells, weight)

    @classmethod
    def of_cells(cls, size: int, cells: Ints, weight: Floats) -> Self:
        # NumPy divides by a constant several times faster than it takes a remainder.
        true = cells // size
        return cls(size, true, cells - true * size, weight)

    @classmethod
    def of_two(cls, counts: Counts) -> Self:
        """Class 1 against class 0."""
        return cls.of_cells(2, np.arange(4), np.stack([counts.tn, counts.fp, counts.fn, counts.tp]).T)

    def merge(self, other: Self) -> Self:
        pairs = np.concatenate([self.cells, other.cells])
        cells, codes = _cells(pairs, self.size)
        weight = tally(codes, len(cells), np.concatenate([self.weight, other.weight], axis=-1))
        return self.of_cells(self.size, cells, weight)

    def linearised(self, axes: int, threshold: float | None) -> Linearisation:
        def influence(slopes: Floats, rows: ClassRows, weights: AnyWeights) -> Floats:
            cells, codes = cells_of(rows, threshold)
            return _slope_of(codes, slopes[..., np.searchsorted(self.cells, cells)], weights)

        return Linearisation(self.weight, self.weight, lambda points: replace(self, weight=points), influence)

    def as_cells(self, threshold: float | None) -> tuple[Floats, Callable[[Floats], Summary]]:
        return self.weight, lambda counts: replace(self, weight=counts)

    @property
    def cells(self) -> Ints:
        """Each pair as one number."""
        return self.true * self.size + self.predicted

    def among(self, size: int) -> Self:
        """Only the pairs within the first `size` classes."""
        if size == self.size:
            return self
        inside = (self.true < size) & (self.predicted < size)
        return type(self)(size, self.true[inside], self.predicted[inside], self.weight[..., inside])

    @cached_property
    def classes(self) -> Counts:
        """Each class against the rest."""
        if self.size <= FEW_CLASSES:
            leading = self.weight.shape[:-1]
            # Transposing twice keeps each class's counts together in memory, however many replicates there are.
            outcomes = (_outcomes(self.size)[:, self.cells] @ self.weight.reshape(math.prod(leading), -1).T).T
            outcomes = outcomes.reshape(*leading, -1)
            return Counts(*(outcomes[..., start : start + self.size] for start in range(0, 4 * self.size, self.size)))
        weighed = self._by_subtraction(self.weight)
        if (self.weight == np.floor(self.weight)).all() and weighed.total.max() < EXACT_INTEGERS:
            return weighed
        # Subtraction leaves rounding where no true negative exists, and that would turn 0/0 into a number.
        has_true_negatives = self._by_subtraction((self.weight > 0).astype(np.float64)).tn > 0
        return Counts(weighed.tp, weighed.fp, weighed.fn, np.maximum(weighed.tn, 0) * has_true_negatives)

    def _by_subtraction(self, weight: Floats) -> Counts:
        hit = self.true == self.predicted
        tp = tally(self.true, self.size, weight * hit)
        missed = weight * ~hit
        fp = tally(self.predicted, self.size, missed)
        fn = tally(self.true, self.size, missed)
        return Counts(tp, fp, fn, sum_of_others(tp + fn) - fp)

    @property
    def right(self) -> Floats:
        return np.asarray(self.weight @ (self.true == self.predicted))

    @property
    def wrong(self) -> Floats:
        return np.asarray(self.weight @ (self.true != self.predicted))


def _slope_of(codes: Ints, slopes: Floats, weights: AnyWeights) -> Floats:
    """For each row, the slope that its code has in its group."""
    groups = groups_in(weights)
    return slopes[groups.owners, codes] if groups else slopes[codes]


def sum_of_others(values: Floats) -> Floats:
    """For each place on the last axis, the sum of all the others, without the rounding of a subtraction."""
    others = np.zeros_like(values)
    others[..., 1:] += np.cumsum(values[..., :-1], axis=-1)
    others[..., :-1] += np.cumsum(values[..., :0:-1], axis=-1)[..., ::-1]
    return others


def cells_of(rows: ClassRows, threshold: float | None) -> tuple[Ints, Ints]:
    """The (true, predicted) pairs as ascending numbers, and each row's place among them."""
    size = len(rows.context.known)
    return rows.memo((cells_of, threshold), lambda: _cells(rows.truth * size + rows.predictions(threshold), size))


def _cells(pairs: Ints, size: int) -> tuple[Ints, Ints]:
    return (np.arange(size * size), pairs) if size <= FEW_CLASSES else factorise(pairs)


@cache
def _outcomes(size: int) -> Floats:
    """Which pairs count as tp, fp, fn and tn for each class."""
    true, predicted = (side == np.arange(size)[:, None] for side in np.divmod(np.arange(size * size), size))
    return np.vstack([true & predicted, ~true & predicted, true & ~predicted, ~true & ~predicted]).astype(np.float64)


@dataclass(frozen=True)
class MultilabelConfusion(Summary):
    classes: Counts
    right: Floats
    """The weight of the rows that have every label right."""

    wrong: Floats

    by_group = True

    @classmethod
    def summarise(cls, rows: ClassRows, weights: AnyWeights, threshold: float | None) -> Self:
        outcomes = label_outcomes(rows, threshold)
        mistaken = rows.memo((cls, threshold), lambda: np.einsum("ij->i", outcomes[1] | outcomes[2]))
        counts = Counts(*(weighted_sum(outcome, weights) for outcome in outcomes))
        return cls(counts, weighted_sum(~mistaken, weights), weighted_sum(mistaken, weights))

    def merge(self, other: Self) -> Self:
        return type(self)(self.classes + other.classes, self.right + other.right, self.wrong + other.wrong)

    def linearised(self, axes: int, threshold: float | None) -> Linearisation:
        def at(points: Floats) -> MultilabelConfusion:
            return MultilabelConfusion(Counts(*np.split(points[..., 2:], 4, axis=-1)), points[..., 0], points[..., 1])

        def influence(slopes: Floats, rows: ClassRows, weights: AnyWeights) -> Floats:
            outcomes = label_outcomes(rows, threshold)
            mistaken = (outcomes[1] | outcomes[2]).any(axis=1).astype(np.intp)
            return _slope_of(mistaken, slopes, weights) + along(outcomes, slopes[..., 2:], weights)

        counts = self.classes
        rows = side_by_side(False, self.right, self.wrong)
        point = side_by_side(True, rows, counts.tp, counts.fp, counts.fn, counts.tn)
        return Linearisation(point, point, at, influence)


def label_outcomes(rows: ClassRows, threshold: float | None) -> list[Any]:
    def compare() -> list[Any]:
        true = rows.truth
        predicted = rows.predictions(threshold)
        return [true & predicted, ~true & predicted, true & ~predicted, ~(true | predicted)]

    return rows.memo((label_outcomes, threshold), compare)


def row_counts(rows: ClassRows, threshold: float | None) -> Counts:
    """The outcomes among the labels of each multilabel row."""
    outcomes = label_outcomes(rows, threshold)
    return rows.memo(
        (row_counts, threshold),
        lambda: Counts(*(np.einsum("ij->i", outcome, dtype=np.float64) for outcome in outcomes)),
    )


@dataclass(frozen=True)
class RowConfusion(Summary):
    """The weighted outcomes of each multilabel row. It grows with the rows, so it does not merge."""

    rows: Counts

    @classmethod
    def summarise(cls, rows: ClassRows, weights: Weights, threshold: float | None) -> Self:
        counts = row_counts(rows, threshold)
        weight = 1.0 if weights is None else weights
        return cls(Counts(counts.tp * weight, counts.fp * weight, counts.fn * weight, counts.tn * weight))


@dataclass(frozen=True)
class Support(Summary):
    """The true weight of each class."""

    classes: Floats
    total: Floats

    by_group = True

    @classmethod
    def summarise(cls, rows: ClassRows, weights: AnyWeights) -> Self:
        if rows.context.multilabel:
            return cls(weighted_sum(rows.truth, weights), total_weight(len(rows), weights))
        classes = tally(rows.truth, len(rows.context.known), weights)
        return cls(classes, classes.sum(axis=-1))

    def merge(self, other: Self) -> Self:
        return type(self)(self.classes + other.classes, self.total + other.total)

    def linearised(self, axes: int) -> Linearisation:
        def influence(slopes: Floats, rows: ClassRows, weights: AnyWeights) -> Floats:
            multilabel = rows.context.multilabel
            own = along([rows.truth], slopes, weights) if multilabel else _slope_of(rows.truth, slopes, weights)
            return np.asarray(own - for_each_row(np.vecdot(self.shares, slopes), weights))

        def at(points: Floats) -> Support:
            return Support(points, np.broadcast_to(self.total, points.shape[:-1]))

        return Linearisation(self.classes, self.classes, at, influence)

    @property
    def shares(self) -> Floats:
        return self.classes / self.total[..., None]


def confusion_of(sample: Sample[Classes], threshold: float | None) -> Confusion | MultilabelConfusion:
    if sample.context.multilabel:
        return sample.summary(MultilabelConfusion, threshold=threshold)
    return sample.summary(Confusion, threshold=threshold)
