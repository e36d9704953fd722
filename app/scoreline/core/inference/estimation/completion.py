"""The rows of a request or a group as they may turn out once every label has arrived."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from scoreline.core.arrays import Bools, Floats, Index, Ints, tally
from scoreline.core.caching import cached_property
from scoreline.core.engine.declaration import Scorer
from scoreline.core.engine.observations import Observations, cluster_weights, independent_weights
from scoreline.core.engine.rows import Rows
from scoreline.core.engine.summaries.base import RowSample
from scoreline.core.engine.unlabelled import TruthModel
from scoreline.core.inference.resampling import blocks, replicate_values


@dataclass(frozen=True, eq=False)
class Completion:
    model: TruthModel
    observations: Observations
    """An unlabelled row has some truth here, which is never read."""

    unlabelled: Bools

    def take(self, index: Index) -> Self:
        return type(self)(self.model, self.observations.take(index), self.unlabelled[index])

    @cached_property
    def weights(self) -> Floats:
        weights = self.observations.weights
        return np.ones(len(self.unlabelled)) if weights is None else weights

    @cached_property
    def awaited(self) -> Floats | None:
        """The count of each unlabelled row."""
        count = self.observations.count
        return None if count is None else count[self.places[1]]

    @cached_property
    def places(self) -> tuple[Ints, Ints]:
        """Of the labelled rows, and of the others."""
        return np.flatnonzero(~self.unlabelled), np.flatnonzero(self.unlabelled)

    @cached_property
    def waiting(self) -> Rows[Any]:
        return self.observations.rows.take(self.places[1])

    @cached_property
    def sample(self) -> RowSample[Any]:
        """Each unlabelled row shares its weight among the outcomes, by their chances."""
        shared = self.model.chances(self.waiting) * self.weights[self.places[1]]
        return RowSample(self.model.expand(self.observations.rows, *self.places), self._after_labelled(shared))

    def _after_labelled(self, shared: Floats) -> Floats:
        axes, labelled = shared.shape[:-2], self.weights[self.places[0]]
        return np.concatenate([np.broadcast_to(labelled, (*axes, len(labelled))), shared.reshape(*axes, -1)], axis=-1)

    def gathered(self, steps: int) -> Self:
        """Where rows are many, one of each cell stands for all in it, with their weight and their effective number."""
        observations = self.observations
        if len(self.unlabelled) <= 2 * steps:
            return self
        cells = self.model.cells(observations.rows, steps)
        cells <<= 1
        cells |= self.unlabelled
        if cells.max() > 8 * len(cells):
            cells = np.unique(cells, return_inverse=True)[1]
        totals = tally(cells, 0, observations.weights)
        examples, held = np.empty(len(totals), np.intp), np.flatnonzero(totals)
        examples[cells] = np.arange(len(cells))
        weight, count = None, totals[held]
        if (own := observations.weight) is not None:
            weight = tally(cells, 0, self.weights * (own / own.max()))[held] / count * own.max()
            count = np.maximum(np.rint(count / weight), 1)
            weight = totals[held] / count
        examples = examples[held]
        gathered = Observations(observations.rows.take(examples), weight, count)
        return type(self)(self.model, gathered, self.unlabelled[examples])

    def outcomes(self, scorers: Sequence[Scorer], drawn: Floats, generator: np.random.Generator) -> Floats:
        """The value of each scorer (first axis) under labels that are drawn anew from each of the models `drawn`."""
        waiting, weight = self.places[1], self.observations.weight
        repeats = 1 if self.awaited is None else self.awaited.astype(np.int64)
        values, start = [], 0
        for length in blocks(len(drawn), len(self.sample.rows)):
            chances = self.model.chances(self.waiting, drawn[start : start + length])
            labels = generator.multinomial(repeats, chances.swapaxes(-1, -2)).swapaxes(-1, -2)
            shared = labels.astype(np.float64) if weight is None else labels * weight[waiting]
            values.append(replicate_values(scorers, self.sample.rows, self._after_labelled(shared)))
            start += length
        return np.hstack(values)

    def widening(self, correlation: float) -> float:
        """How much further the value can move because the unlabelled rows of a unit turn out alike."""
        if self.observations.unit is None:
            return 1
        waiting = self.observations.take(self.places[1])
        weights = self.weights[self.places[1]]
        sizes = [
            independent_weights(weights, cluster_weights(waiting.weight, weights, waiting.unit, each)).sum()
            for each in (0, correlation)
        ]
        return math.sqrt(sizes[0] / sizes[1])
