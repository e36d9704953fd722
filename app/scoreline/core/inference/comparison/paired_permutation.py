"""The paired permutation test on two models' rows, stacked so that a permutation is a choice of weights."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from scoreline.core.arrays import Floats, Weights, factorise, kinds, tally, total_weight, weighted_sum
from scoreline.core.engine.observations import Observations
from scoreline.core.engine.rows import Rows, Sides
from scoreline.core.engine.scorers import Scorer
from scoreline.core.inference.comparison.classical import Test
from scoreline.core.inference.comparison.sign_flips import Settings, Swaps
from scoreline.core.inference.permutation import magnitude
from scoreline.core.inference.resampling import Units, replicate_values
from scoreline.core.tasks.ranking.rows.queries import QueryRows
from scoreline.core.tasks.ranking.rows.rearranged import stacked

FAITHFUL = 1e-9


@dataclass(frozen=True, eq=False)
class Stack:
    rows: Rows[Any]
    """The observations of a, and then the same ones of b."""

    units: Units
    matters: NDArray[np.bool_]

    @classmethod
    def of_queries(cls, first: QueryRows, second: QueryRows, units: Units) -> Self:
        return cls(stacked(first, second), units, units.copies > 0)

    @classmethod
    def of(cls, first: Sides, second: Sides, observations: Observations, freed_of: str | None) -> Self:
        """Rows that are alike in everything merge into one with copies, so a test on labels swaps a few cells."""
        units, truth = Units.of(observations), first.truth
        a, b = (_freed(sides.predictions, observations.weights, freed_of) for sides in (first, second))
        if units.codes is None:
            examples, codes = kinds(truth, a, b, *([] if units.weight is None else [units.weight]))
            copies = tally(codes, len(examples), units.copies)
            examples, copies = examples[copies > 0], copies[copies > 0]
            truth, a, b = truth[examples], a[examples], b[examples]
            units = Units(None, copies, None if units.weight is None else units.weight[examples])
        differs = (a != b).reshape(len(a), -1).any(axis=1)
        matters = differs if units.codes is None else np.bincount(units.codes, differs) > 0
        return cls(first.join(np.concatenate([truth, truth]), np.concatenate([a, b])), units, matters)

    def tests(
        self, scorers: Sequence[Scorer], values: Sequence[tuple[float, float]], settings: Settings
    ) -> list[Test | None]:
        """None for a scorer that, on the stacked rows, does not give each model its own value."""
        swaps = Swaps(self.units.copies, self.matters, settings)
        as_sent = self._values(scorers, np.zeros((1, len(swaps.copies))))[0][..., 0].T
        parts = [self._values(scorers, swapped) for swapped in swaps.draw(2 * self.rows.size)]
        permuted = np.hstack([both[0] - both[1] for both, _ in parts])
        moved = np.concatenate([share for _, share in parts])
        tests: list[Test | None] = []
        for scorer, own, found, row in zip(scorers, values, as_sent, permuted, strict=True):
            size = magnitude(scorer, *own)
            is_faithful = np.allclose(found, own, rtol=0, atol=FAITHFUL * size)
            tests.append(swaps.test(float(found[0] - found[1]), row, moved, size) if is_faithful else None)
        return tests

    def _values(self, scorers: Sequence[Scorer], swapped: Floats) -> tuple[Floats, Floats]:
        """The values by model, call and permutation, and the share of the weight that each permutation swaps."""
        count, half = len(swapped), self.rows.size // 2
        weights = np.empty((2 * count, 2 * half))
        weights[:count, :half] = weights[count:, half:] = self.units.weights(self.units.copies - swapped)
        weights[:count, half:] = weights[count:, :half] = moved = self.units.weights(swapped)
        values = replicate_values(scorers, self.rows, weights)
        return np.stack([values[:, :count], values[:, count:]]), moved.sum(axis=1) / weights[0].sum()


def freed_of(scorer: Scorer) -> str | None:
    """What to take out of each model's predictions. Swaps between two scales would make differences up."""
    return (
        "pooled order"
        if scorer.metric.blind_to and scorer.options.get("average") == "micro"
        else scorer.metric.blind_to
    )


def _freed(predictions: NDArray[Any], weights: Weights, blindness: str | None) -> NDArray[Any]:
    if blindness is None:
        return predictions
    if blindness == "pooled order":
        spread = None if weights is None else weights.repeat(predictions[0].size)
        return _ranks(predictions.ravel(), spread).reshape(predictions.shape)
    if blindness == "order":
        return np.apply_along_axis(_ranks, 0, predictions, weights)
    total = total_weight(len(predictions), weights)
    centred = predictions - weighted_sum(predictions, weights) / total
    if blindness == "shift":
        return np.asarray(centred)
    return np.asarray(np.nan_to_num(centred / np.sqrt(weighted_sum(centred**2, weights) / total)))


def _ranks(values: Floats, weights: Weights) -> Floats:
    distinct, codes = factorise(values)
    tied = tally(codes, len(distinct), weights)
    return np.asarray(tied.cumsum() - tied / 2)[codes]
