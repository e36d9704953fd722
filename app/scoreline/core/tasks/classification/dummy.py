"""Dummy classifiers, as samples whose summaries are the expected ones."""

from collections.abc import Hashable
from dataclasses import dataclass, replace
from typing import Any, Self, cast

import numpy as np
from numpy.typing import NDArray

from scoreline.core.arrays import Floats, Ints, Label, Segments, for_each_row, in_groups, weighted_sum
from scoreline.core.caching import cached_property
from scoreline.core.engine.declaration import Scorer
from scoreline.core.engine.observations import Observations
from scoreline.core.engine.outcome import Outcome
from scoreline.core.engine.summaries.base import RowSample, Sample, SummaryType
from scoreline.core.engine.summaries.distribution import TIE_TOLERANCE
from scoreline.core.engine.task import Dummy, DummyChoice
from scoreline.core.errors import Invalid, quote, quote_some
from scoreline.core.inference.baselines import NoBaseline
from scoreline.core.tasks.classification.classes import Classes
from scoreline.core.tasks.classification.confusion import (
    Confusion,
    Counts,
    MultilabelConfusion,
    Support,
    sum_of_others,
)
from scoreline.core.tasks.classification.rows import ClassRows, Decided
from scoreline.core.tasks.classification.thresholds import PairAreas

MOST_PAIRS = 1 << 22
RANDOM = ("stratified", "uniform")


@dataclass(frozen=True)
class Independent:
    """Stands in for the `Confusion` of guesses that ignore the truth. Its cells are spelt out only on demand."""

    support: Floats
    guesses: Floats
    """The chance of guessing each class."""

    def among(self, size: int) -> Self:
        kept = self.guesses[..., :size].sum(axis=-1, keepdims=True)
        return type(self)(self.support[..., :size] * kept, self.guesses[..., :size] / np.where(kept, kept, 1))

    @cached_property
    def classes(self) -> Counts:
        return _expected(self.support, sum_of_others(self.support), self.guesses, sum_of_others(self.guesses))

    @property
    def right(self) -> Floats:
        return np.asarray(self.classes.tp.sum(axis=-1))

    @property
    def wrong(self) -> Floats:
        return np.asarray(self.classes.fn.sum(axis=-1))

    @cached_property
    def _pairs(self) -> tuple[Ints, Ints]:
        true, guessed = (np.flatnonzero(np.atleast_2d(side).any(axis=0)) for side in (self.support, self.guesses))
        if len(true) * len(guessed) * len(np.atleast_2d(self.support)) > MOST_PAIRS:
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
        return self.support[..., self.true] * self.guesses[..., self.predicted]


def _expected(positives: Floats, negatives: Floats, yes: Floats, no: Floats) -> Counts:
    return Counts(positives * yes, negatives * yes, positives * no, negatives * no)


class DummyClassifier(Dummy):
    """scikit-learn's. Its random strategies give the value of their expected counts."""

    strategies = ("prior", "most_frequent", "stratified", "uniform", "constant")

    def __init__(self, observations: Observations, asked: DummyChoice) -> None:
        super().__init__(observations, asked)
        constant = asked.constant
        if isinstance(constant, list) or (isinstance(constant, float) and not constant.is_integer()):
            raise Invalid("invalid_label", "In classification the baseline's constant is one class.", "baseline")
        self._sample = Guesses(observations, self.strategy, int(constant) if isinstance(constant, float) else constant)

    def score(self, scorer: Scorer) -> Outcome:
        if self.strategy in RANDOM and scorer.options.get("average") == "samples" and "threshold" in scorer.options:
            raise NoBaseline("Random guesses have expected counts for each label, but not for each row.")
        return scorer.compute(self._sample)


class Guesses(Sample[Classes]):
    """With one class a row it sees only the weight of each class, so it needs no rows."""

    def __init__(self, observations: Observations, strategy: str, constant: Label | None) -> None:
        self.context = replace(observations.context, has_predictions=True, unit_scores=True)
        self.observations = observations
        self.strategy = strategy
        self.support = observations.sample.summary(Support)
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
        context = self.context
        support = self.support.classes
        if self.strategy in RANDOM:
            chances = support if self.strategy == "stratified" else (support > 0) * 1.0
            return np.asarray(chances / chances.sum(axis=-1, keepdims=True))
        codes = np.arange(len(context.known))
        if constant is None:
            ascending = np.array(sorted(codes, key=lambda code: (context.known[code] is None, context.known[code])))
            is_commonest = support >= support.max(axis=-1, keepdims=True) * (1 - TIE_TOLERANCE)
            return np.asarray(
                codes == ascending[is_commonest[..., ascending].argmax(axis=-1, keepdims=True)], np.float64
            )
        if constant not in context.codes:
            # A query string cannot say whether 1 is a number or the name of a class.
            spelt = [label for label in context.known if str(label) == str(constant)]
            if not spelt:
                detail = f"The constant {quote(constant)} is not one of the classes: {quote_some(context.labels)}."
                raise Invalid("unknown_label", detail, "baseline")
            constant = spelt[0]
        return np.broadcast_to((codes == context.codes[constant]) * 1.0, support.shape)

    def _label_guesses(self, constant: Label | None) -> Floats:
        shares = self.support.shares
        if self.strategy == "stratified":
            return shares
        if self.strategy == "uniform":
            return np.where((shares > 0) & (shares < 1 - TIE_TOLERANCE), 0.5, shares.round())
        if constant not in (None, 0, 1):
            raise Invalid("unknown_label", "In multilabel data the constant is 0 or 1, for every label.", "baseline")
        return np.full(shares.shape, shares > 0.5 + TIE_TOLERANCE if constant is None else constant, np.float64)

    def _for_each_row(self, figures: NDArray[Any]) -> NDArray[Any]:
        rows = cast(ClassRows, self.observations.rows)
        weights = self.observations.sample.weights
        return np.broadcast_to(for_each_row(figures, weights), rows.truth.shape)

    @cached_property
    def _label_confusion(self) -> MultilabelConfusion:
        truth = cast(ClassRows, self.observations.rows).truth
        weights = self.observations.sample.weights
        yes = self.guesses
        no = 1 - self.guesses
        all_right = np.where(truth, self._for_each_row(yes), self._for_each_row(no)).prod(axis=1)
        counts = _expected(self.support.classes, weighted_sum(~truth, weights), yes, no)
        return MultilabelConfusion(counts, *(weighted_sum(side, weights) for side in (all_right, 1 - all_right)))

    @cached_property
    def _constant(self) -> RowSample[Classes]:
        """Rows that all get the same scores."""
        scores = self.support.shares if self.strategy == "prior" else self.guesses
        if self.context.multilabel:
            truth = cast(ClassRows, self.observations.rows).truth
            guessed = None if self.strategy in RANDOM else self._for_each_row(self.guesses > 0)
            rows = Decided(self.context, truth, guessed, self._for_each_row(scores))
            return RowSample(rows, self.observations.sample.weights)
        support = np.atleast_2d(self.support.classes)
        owners, true = np.nonzero(support)
        return self._scored(owners, true, support[owners, true], np.atleast_2d(scores)[:, self._scored_codes][owners])

    @cached_property
    def _drawn(self) -> RowSample[Classes]:
        """Each class once guessed right and once wrong, with certainty. No loss depends on which wrong class it is."""
        if self.context.multilabel:
            raise Invalid("no_baseline", "Random multilabel guesses have expected counts only for each label.")
        support, guesses = np.atleast_2d(self.support.classes, self.guesses)
        owners, true = cast(tuple[Ints, Ints], np.nonzero(support))
        firsts = owners.searchsorted(owners)
        wrong = true[firsts + np.mod(np.arange(len(true)) - firsts - 1, owners.searchsorted(owners, "right") - firsts)]
        chances = np.column_stack([guesses[owners, true], sum_of_others(guesses)[owners, true]])
        scores = (np.column_stack([true, wrong]).reshape(-1, 1) == self._scored_codes) * 1.0
        return self._scored(owners.repeat(2), true.repeat(2), (support[owners, true, None] * chances).ravel(), scores)

    @property
    def _scored_codes(self) -> Ints:
        context = self.context
        return np.arange(context.listed) if context.score_axes == 2 else np.array([context.code(context.pos_label)])

    def _scored(self, owners: Ints, true: Ints, weights: Floats, scores: Floats) -> RowSample[Classes]:
        rows = ClassRows(self.context, true, None, scores if self.context.score_axes == 2 else scores[:, 0])
        return RowSample(rows, in_groups(weights, Segments(np.bincount(owners)) if self.observations.shape else None))
