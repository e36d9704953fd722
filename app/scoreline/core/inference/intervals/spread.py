"""The standard error and skew of a value, from its influence where that is known and from the jackknife elsewhere."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, fields
from typing import Any, Self

import numpy as np

from scoreline.core import work
from scoreline.core.arrays import AnyWeights, Floats, for_each_row, reduce_rows, row_weights, weighted_sum
from scoreline.core.engine.rows import Rows
from scoreline.core.engine.scorers import Scorer
from scoreline.core.engine.summaries.arithmetic import total
from scoreline.core.engine.summaries.base import Summary
from scoreline.core.errors import Invalid
from scoreline.core.inference.intervals.effective_size import Evidence
from scoreline.core.inference.intervals.endpoints import Spread
from scoreline.core.inference.intervals.influence import Influence, influence_of
from scoreline.core.inference.resampling import left_out, replicate_values

POWERS = (2, 3, 4)
FEWEST_GROUPS = 100
JACKKNIFE_CELLS = 1 << 18


@dataclass(frozen=True)
class Powers(Summary):
    """The weighted sums of the second, third and fourth powers of influence (the last axis), over its largest size."""

    scale: Floats
    sums: Floats

    by_group = True

    @classmethod
    def summarise(cls, rows: Rows[Any], weights: AnyWeights, influence: Influence) -> Self:
        return cls.of(influence(rows), weights)

    @classmethod
    def of(cls, values: Floats, weights: AnyWeights = None) -> Self:
        each = row_weights(weights)
        values = values if each is None else np.where(each > 0, values, 0)
        scale = reduce_rows(np.maximum, np.abs(values), weights)
        values = values / for_each_row(np.where(scale == 0, 1, scale), weights)
        squares = values * values
        sums = [total(squares, weights, times) for times in (None, values, squares)]
        return cls(scale, np.stack(sums, axis=-1))

    def merge(self, other: Self) -> Self:
        scale = np.maximum(self.scale, other.scale)
        return type(self)(scale, self.measured(scale) + other.measured(scale))

    def measured(self, scale: Floats | float) -> Floats:
        return np.asarray(self.sums * (self.scale / np.where(scale == 0, 1, scale))[..., None] ** np.array(POWERS))

    def spread(self, count: Floats | float, size: Floats, inflation: Floats | float) -> Spread:
        """`count` parts contribute, which are as good as `size` equal ones."""
        second, third, fourth = np.moveaxis(self.sums, -1, 0)
        error = np.where(second > 0, self.scale * np.sqrt(second * inflation), second)
        skew, noise = third / second / np.sqrt(second), fourth / second / second - 1 / count
        return Spread(error, np.where(second > 0, skew, 0), np.where(second > 0, noise, 0), size)


def spread_of(influence: Influence, evidence: Evidence) -> Spread:
    if evidence.has_units:
        # A heavy unit pulls the estimate towards itself, which hides its deviation (Bell and McCaffrey 2002).
        totals, among = evidence.unit_weights, evidence.among_units
        shares = totals / for_each_row(weighted_sum(totals, among), among)
        powers = Powers.of(evidence.by_unit(influence(evidence.observations.rows)) / np.sqrt(1 - shares), among)
        return powers.spread(evidence.count, evidence.size.units, 1)
    parts = [evidence.powered(power).summary(Powers, influence=influence) for power in POWERS]
    scale, size = parts[0].scale, evidence.size.units
    powers = Powers(scale, np.stack([part.measured(scale)[..., place] for place, part in enumerate(parts)], axis=-1))
    return powers.spread(evidence.count, size, size / np.maximum(size - 1, 1e-12))


def spreads(scorers: Sequence[Scorer], evidence: Evidence, seed: int) -> list[Spread]:
    """How each value varies from sample to sample. In a batch, those without an influence take the groups in turn."""
    found: dict[int, Spread] = {}
    rest: dict[int, list[int]] = {}
    for place, scorer in enumerate(scorers):
        work.checkpoint()
        if influence := influence_of(scorer, evidence):
            found[place] = spread_of(influence, evidence)
        else:
            most = max(FEWEST_GROUPS, JACKKNIFE_CELLS // evidence.observations.rows.size if scorer.batched else 0)
            rest.setdefault(0 if evidence.shape else most, []).append(place)
    for replicates, places in rest.items():
        own = [scorers[place] for place in places]
        each = _in_turn(own, evidence, seed) if evidence.shape else jackknifed(own, evidence, replicates, seed)
        found |= zip(places, each, strict=True)
    return [found[place] for place in range(len(scorers))]


def _in_turn(scorers: Sequence[Scorer], evidence: Evidence, seed: int) -> list[Spread]:
    figures = np.full((len(scorers), len(fields(Spread)), *evidence.shape), np.nan)
    for group in np.flatnonzero(evidence.count >= 2):
        with suppress(Invalid):
            figures[..., group] = [[*vars(each).values()] for each in spreads(scorers, evidence.each[group], seed)]
    return [Spread(*each) for each in figures]


def jackknifed(scorers: Sequence[Scorer], evidence: Evidence, groups: int, seed: int) -> list[Spread]:
    """Leaves out each unit in turn, or when there are more than `groups`, each of that many random sets of them."""
    units, rows = evidence.units, evidence.observations.rows
    copies, removals = left_out(units, groups, rows.size, seed)
    count = float(copies.sum())
    values = np.hstack([replicate_values(scorers, rows, units.weights(units.copies - out)) for out in removals])
    found = []
    for each in values:
        defined = copies * np.isfinite(each)
        offsets = each - each[defined.argmax()]
        powers = Powers.of(weighted_sum(offsets, defined) / defined.sum() - offsets, defined)
        found.append(powers.spread(count, np.minimum(count, evidence.size.units), (count - 1) / count))
    return found
