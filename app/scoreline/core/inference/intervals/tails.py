"""How heavy the long tail of the rows' influence is, and how much further an interval must then reach.

The mean of a very heavy tail lies mostly in rows that a sample has not seen, and no moment of the sample shows them.
How fast its greatest values grow does.
"""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from scoreline.core.arrays import (
    AnyWeights,
    Bools,
    Floats,
    Segments,
    Weights,
    groups_in,
    in_groups,
    row_weights,
    weighted_sum,
)
from scoreline.core.engine.rows import Rows
from scoreline.core.engine.summaries.base import Summary
from scoreline.core.inference.intervals.evidence import Evidence
from scoreline.core.inference.intervals.influence import Influence

LONGEST_TAIL = 50
FEWEST_IN_A_TAIL = 5
LEAST_SKEW = 0.3
"""Below it, many rows share in the variance, so a few large ones are a rare kind of row and not a tail."""

ONSET = 0.55
"""The share of the way to an open end at which an interval starts to stretch. Squared gamma errors stay below it."""


@dataclass(frozen=True)
class Tails(Summary):
    """The greatest values in descending order, and the least in ascending, along the last axis."""

    greatest: Floats
    least: Floats
    size: Floats
    """The sum of the absolute values."""

    @classmethod
    def summarise(cls, rows: Rows[Any], weights: AnyWeights, influence: Influence) -> Self:
        """The weights are whole numbers of repeats."""
        return cls.of(influence(rows), row_weights(weights), groups_in(weights))

    @classmethod
    def of(cls, values: Floats, repeats: Weights, groups: Segments | None) -> Self:
        kept, size = LONGEST_TAIL + 1, weighted_sum(np.abs(values), in_groups(repeats, groups))
        if groups is None:
            places = np.arange(len(values)) if repeats is None else np.flatnonzero(repeats)
            if len(places) > 2 * kept:
                places = places[np.argpartition(values[places], [kept, -kept])[np.r_[:kept, -kept:0]]]
            own = values[places].repeat(1 if repeats is None else repeats[places].clip(max=kept).astype(np.intp))
            return cls._among(own, own, size)
        if repeats is not None:
            times = repeats.clip(max=kept).astype(np.intp)
            values, groups = values.repeat(times), Segments(np.add.reduceat(times, groups.starts))
        ordered = np.sort(groups.padded(values, np.inf))
        from_last = groups.lengths[:, None] - 1 - np.arange(min(kept, ordered.shape[1]))
        return cls(np.take_along_axis(ordered, from_last.clip(min=0), -1), ordered[:, :kept], size)

    @classmethod
    def _among(cls, high: Floats, low: Floats, size: Floats) -> Self:
        return cls(np.sort(high)[::-1][: LONGEST_TAIL + 1], np.sort(low)[: LONGEST_TAIL + 1], size)

    def merge(self, other: Self) -> Self:
        return self._among(
            np.append(self.greatest, other.greatest), np.append(self.least, other.least), self.size + other.size
        )

    def index(self, length: Floats, rows: Floats, *, is_upper: bool) -> Floats:
        """Hill's (1975) estimate from the `length` outermost values. From 1 on, the mean is infinite.

        Values are measured from the other end, where a loss is near 0, or from the bulk if that end has a tail too.
        The widest spacing is left out, so that the
        one gap between two kinds of rows does not pass for a tail.
        """
        outer, other = (self.greatest, -self.least) if is_upper else (-self.least, self.greatest)
        shift = np.minimum(other[..., :1], (self.size / rows)[..., None])
        logs = np.log(np.maximum(outer + shift, shift / LONGEST_TAIL))
        ranks = np.arange(1, logs.shape[-1])
        spacings = np.where(ranks <= length[..., None], ranks * (logs[..., :-1] - logs[..., 1:]), 0)
        return np.asarray((spacings.sum(axis=-1) - spacings.max(axis=-1)) / (length - np.euler_gamma - np.log(length)))


def tail_stretch(influence: Influence | Floats, skew: Floats, evidence: Evidence) -> Floats:
    """What to multiply the reach on the side of the long tail by: 1 on ordinary data, and infinity for an open end."""
    below, above = heaviness(influence, np.abs(skew) > LEAST_SKEW, evidence)
    long = np.where(skew > 0, above, below)
    return np.asarray(1 + 1.5 * np.maximum(long - ONSET, 0) / np.maximum(1 - long, 0))


def heaviness(influence: Influence | Floats, wanted: Bools, evidence: Evidence) -> Floats:
    """How far the lower and the upper tail (the first axis) are on the way to an open end. 0 where not wanted."""
    found = np.zeros((2, *evidence.shape))
    if not wanted.any():
        return found
    length = np.floor(np.minimum(np.sqrt(evidence.rows), LONGEST_TAIL))
    if not (chosen := wanted & (length >= FEWEST_IN_A_TAIL)).any():
        return found
    sample, groups, length = evidence.powered(0), evidence.observations.groups, length[chosen]
    if groups is None and callable(influence):
        tails = sample.summary(Tails, influence=influence)
    else:
        values, repeats = influence(sample.rows) if callable(influence) else influence, row_weights(sample.weights)
        if groups:
            rows, groups = groups.repeat(chosen), Segments(groups.lengths[chosen])
            values, repeats = values[rows], None if repeats is None else repeats[rows]
        tails = Tails.of(values, repeats, groups)
    indices = np.stack([tails.index(length, evidence.rows[chosen], is_upper=side) for side in (False, True)])
    # A short tail gives a noisy index, so the end opens at 1 only for the longest. The figures come from simulation.
    found[:, chosen] = np.nan_to_num(indices / (0.6 + 3.5 / np.sqrt(length)))
    return found
