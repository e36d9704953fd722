"""Dummy classifiers, as samples whose summaries are the expected ones."""

from collections.abc import Hashable
from dataclasses import dataclass, replace
from typing import Any, Self, cast

import numpy as np

from scoreline.core.arrays import Floats, Ints, Label, Weights, weighted_sum
from scoreline.core.caching import cached_property
from scoreline.core.engine.summaries.base import RowSample, Sample, SummaryType
from scoreline.core.engine.summaries.quantiles import TIE_TOLERANCE
from scoreline.core.errors import Invalid, quote, quote_some
from scoreline.core.tasks.classification.classes import Classes
from scoreline.core.tasks.classification.rows import ClassRows, Decided
from scoreline.core.tasks.classification.summaries.confusion import (
    Confusion,
    Counts,
    MultilabelConfusion,
    Support,
    sum_of_others,
)
from scoreline.core.tasks.classification.summaries.thresholds import PairAreas

MOST_PAIRS = 1 << 22
RANDOM = ("stratified", "uniform")


@dataclass(frozen=True)
class Independent:
    """Stands in for the `Confusion` of guesses that ignore the truth. Its cells are spelt out only on demand."""

    support: Floats
    guesses: Floats
    """The chance of guessing each class."""

    def among(self, size: int) -> Self:
        kept = self.guesses[:size].sum()
        return type(self)(self.support[:size] * kept, self.guesses[:size] / (kept or 1))

    @cached_property
    def classes(self) -> Counts:
        return _expected(self.support, sum_of_others(self.support), self.guesses, sum_of_others(self.guesses))

    @property
    def right(self) -> Floats:
        return np.asarray(self.classes.tp.sum())

    @property
    def wrong(self) -> Floats:
        return np.asarray(self.classes.fn.sum())

    @cached_property
    def _pairs(self) -> tuple[Ints, Ints]:
        true, guessed = np.flatnonzero(self.support), np.flatnonzero(self.guesses)
        if len(true) * len(guessed) > MOST_PAIRS:
            raise Invalid("no_baseline", f"It would take more than {MOST_PAIRS:,} pairs of classes.")
        return np.repeat(true, len(guessed)), np.tile(guessed, len(true))

    @property
    def true(self) -> Ints:
        return self._pairs[0]

    @property
    def predicted(self) -> Ints:
        return self._pairs[1]

    @property
    def weight(self) -> Floats:
        return self.support[self.true] * self.guesses[self.predicted]


def _expected(positives: Floats, negatives: Floats, yes: Floats, no: Floats) -> Counts:
    return Counts(positives * yes, negatives * yes, positives * no, negatives * no)


class Dummy(Sample[Classes]):
    """scikit-learn's DummyClassifier, fitted on the sample's own truth."""

    def __init__(self, sample: RowSample[Classes], strategy: str, constant: Label | None) -> None:
        self.context = replace(sample.context, has_predictions=True, unit_scores=True)
        self.truth, self.weights = cast(ClassRows, sample.rows).truth, sample.weights
        self.strategy, self.support = strategy, sample.summary(Support)
        self.guesses = self._label_guesses(constant) if self.context.multilabel else self._class_guesses(constant)

    def summary(self, kind: type[SummaryType], **options: Hashable) -> SummaryType:
        if kind is Confusion:
            return cast(SummaryType, Independent(self.support.classes, self.guesses))
        if kind is MultilabelConfusion:
            return cast(SummaryType, self._label_confusion)
        # Random scores and constant ones both tell nothing of the truth, so one class's curve has the same area.
        of_one_class = kind is PairAreas or (type(options.get("target")) is int and not self.context.binary)
        is_drawn = self.strategy == "stratified" and not of_one_class
        return (self._drawn if is_drawn else self._constant).summary(kind, **options)

    def _class_guesses(self, constant: Label | None) -> Floats:
        context, support = self.context, self.support.classes
        if self.strategy in RANDOM:
            chances = support if self.strategy == "stratified" else (support > 0) * 1.0
            return np.asarray(chances / chances.sum())
        if constant is None:
            commonest = np.flatnonzero(support >= support.max() * (1 - TIE_TOLERANCE)).tolist()
            constant = min(cast(Any, context.known[code]) for code in commonest)
        elif constant not in context.codes:
            # A query string cannot say whether 1 is a number or the name of a class.
            spelt = [label for label in context.known if str(label) == str(constant)]
            if not spelt:
                detail = f"The constant {quote(constant)} is not one of the classes: {quote_some(context.labels)}."
                raise Invalid("unknown_label", detail, "baseline")
            constant = spelt[0]
        return np.asarray(np.arange(len(support)) == context.codes[constant], np.float64)

    def _label_guesses(self, constant: Label | None) -> Floats:
        shares = self.support.shares
        if self.strategy == "stratified":
            return shares
        if self.strategy == "uniform":
            return np.where((shares > 0) & (shares < 1 - TIE_TOLERANCE), 0.5, shares.round())
        if constant not in (None, 0, 1):
            raise Invalid("unknown_label", "In multilabel data the constant is 0 or 1, for every label.", "baseline")
        return np.full(len(shares), shares > 0.5 + TIE_TOLERANCE if constant is None else constant, np.float64)

    @cached_property
    def _label_confusion(self) -> MultilabelConfusion:
        yes, no = self.guesses, 1 - self.guesses
        all_right = np.where(self.truth, yes, no).prod(axis=1)
        counts = _expected(self.support.classes, weighted_sum(~self.truth, self.weights), yes, no)
        return MultilabelConfusion(counts, *(weighted_sum(side, self.weights) for side in (all_right, 1 - all_right)))

    @cached_property
    def _constant(self) -> RowSample[Classes]:
        """Rows that all get the same scores."""
        scores = self.support.shares if self.strategy == "prior" else self.guesses
        if self.context.multilabel:
            guessed = None if self.strategy in RANDOM else np.broadcast_to(self.guesses > 0, self.truth.shape)
            rows = Decided(self.context, self.truth, guessed, np.broadcast_to(scores, self.truth.shape))
            return RowSample(rows, self.weights)
        true = np.flatnonzero(self.support.classes)
        return self._scored(true, self.support.classes[true], np.tile(scores[self._scored_codes], (len(true), 1)))

    @cached_property
    def _drawn(self) -> RowSample[Classes]:
        """Each class once guessed right and once wrong, with certainty. No loss depends on which wrong class it is."""
        if self.context.multilabel:
            raise Invalid("no_baseline", "Random multilabel guesses have expected counts only for each label.")
        true = np.flatnonzero(self.support.classes)
        guessed = np.concatenate([true, np.roll(true, 1)])
        chances = np.concatenate([self.guesses[true], sum_of_others(self.guesses)[true]])
        true = np.tile(true, 2)
        return self._scored(true, self.support.classes[true] * chances, (guessed[:, None] == self._scored_codes) * 1.0)

    @property
    def _scored_codes(self) -> Ints:
        context = self.context
        return np.arange(context.listed) if context.score_axes == 2 else np.array([context.code(context.pos_label)])

    def _scored(self, true: Ints, weights: Weights, scores: Floats) -> RowSample[Classes]:
        rows = ClassRows(self.context, true, None, scores if self.context.score_axes == 2 else scores[:, 0])
        return RowSample(rows, weights)
