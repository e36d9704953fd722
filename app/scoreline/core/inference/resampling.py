"""Replicates of a sample. A replicate is a row of weights, so the rows are sorted and coded once for all of them."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import compress
from typing import Any, Self, TypeVar

import numpy as np

from scoreline.core.arrays import Floats, Ints, Segments, Weights, factorise, owners_of, row_weights, tally
from scoreline.core.engine.declaration import Scorer
from scoreline.core.engine.observations import Observations, time_blocks
from scoreline.core.engine.rows import Rows
from scoreline.core.engine.summaries.base import RowSample
from scoreline.core.errors import Invalid

Sliced = TypeVar("Sliced", range, Ints)

BLOCK_CELLS = 1 << 17
"""The weights in one block of replicates: few enough to stay in the processor's cache."""

TIE_SLACK = 1e-11
"""Values closer than this share of their size are equal: a sum taken in another order differs in its last bits."""


def magnitude(scorer: Scorer, first: Floats | float, second: Floats | float) -> Floats:
    """What rounding is relative to. A value near 0 that has a ceiling, such as a correlation, was computed near it."""
    return np.asarray(np.maximum(np.maximum(np.abs(first), np.abs(second)), scorer.metric.bounds[1] or 0))


def in_blocks(replicates: Sliced, width: int) -> Iterator[Sliced]:
    """As many at a time as fit, when each needs `width` numbers."""
    step = max(BLOCK_CELLS // max(width, 1), 1)
    return (replicates[start : start + step] for start in range(0, len(replicates), step))


def blocks(replicates: int, width: int) -> Iterator[int]:
    """The sizes of those blocks."""
    return map(len, in_blocks(range(replicates), width))


def relative_weights(observations: Observations, power: int = 1) -> Floats:
    """That of each observation in `powered_sample`, by which influence is taken."""
    weights = row_weights(observations.powered_sample(power).weights)
    return np.ones(observations.rows.size) if weights is None else weights


@dataclass(frozen=True)
class Units:
    """What is independent in a sample: its units, or else blocks of time, or else each repeat of each observation."""

    codes: Ints | None
    """The unit of each observation; None when each is its own."""

    copies: Floats
    """How many identical units each stands for. It is 0 for one without weight, which is as good as dropped."""

    weight: Weights
    """The weight of each observation when its unit is drawn once."""

    groups: Segments | None = None
    """In a batch, where the units of each group lie. A unit with rows in two groups is a unit in each."""

    @classmethod
    def of(cls, observations: Observations) -> Self:
        rows = observations.rows
        if observations.unit is not None:
            return cls._named(rows.by_observation(observations.unit, "unit"), observations)
        if observations.time is not None:
            return cls.in_time(observations)
        copies = np.ones(rows.size) if observations.repeats is None else observations.repeats
        if (weight := observations.own_weights) is None:
            return cls(None, copies, None, observations.groups)
        return cls(None, copies * (weight > 0), weight, observations.groups)

    @classmethod
    def in_time(cls, observations: Observations, parts: int = 1) -> Self:
        """Blocks of neighbours, in the order of time."""
        assert observations.time is not None
        time = observations.rows.by_observation(observations.time, "time")
        return cls._named(time_blocks(time, observations.groups, parts), observations)

    @classmethod
    def _named(cls, names: Ints, observations: Observations) -> Self:
        groups = observations.groups
        weights = observations.weights
        stride = int(names.max()) + 1
        distinct, codes = factorise(groups.owners * stride + names if groups else names)
        copies = (tally(codes, len(distinct), weights) > 0).astype(np.float64)
        return cls(codes, copies, weights, groups and Segments(np.bincount(distinct // stride)))

    def weights(self, drawn: Floats) -> Floats:
        """The weights of the observations, given how often each unit is drawn (on the last axis)."""
        drawn = drawn if self.codes is None else drawn.take(self.codes, axis=-1)
        return drawn if self.weight is None else drawn * self.weight


def bootstrap_weights(observations: Observations, resamples: int, seed: int) -> Iterator[Floats]:
    """Blocks of replicates, each of which draws as many units as the sample has, with replacement."""
    units = Units.of(observations)
    return map(units.weights, redrawn(units.copies, resamples, seed, observations.rows.size))


def redrawn(copies: Floats, resamples: int, seed: int, width: int) -> Iterator[Floats]:
    """Blocks of multinomial draws: `copies` counts things of each kind, and as many are drawn with replacement."""
    generator = np.random.default_rng(seed)
    size = len(copies)
    count = int(copies.sum())
    # Drawing things one by one is several times faster than a multinomial, until each kind has many.
    one_by_one = count <= 4 * size
    kinds = owners_of(copies.astype(np.intp)) if one_by_one and (copies != 1).any() else None
    for replicates in blocks(resamples, width):
        if one_by_one:
            picks = generator.integers(count, size=(replicates, count))
            picks = picks if kinds is None else kinds.take(picks)
            if replicates > 1:
                picks += size * np.arange(replicates)[:, None]
            drawn = np.bincount(picks.ravel(), minlength=replicates * size).reshape(replicates, size)
        else:
            drawn = generator.multinomial(count, copies / count, replicates)
        yield drawn.astype(np.float64)


def left_out(units: Units, groups: int, width: int, seed: int) -> tuple[Floats, Iterator[Floats]]:
    """The parts that a jackknife leaves out in turn: each unit, or when there are more, `groups` random sets of them.

    Gives how many identical parts each stands for, and blocks of how many copies of each unit a part holds.
    """
    generator = np.random.default_rng(seed)
    present = np.flatnonzero(units.copies)
    owners = np.full(len(units.copies), -1)
    if len(present) <= groups:
        copies = units.copies[present]
        owners[present] = np.arange(len(present))
    elif units.copies.max() <= 1:
        copies = np.ones(groups)
        owners[present] = generator.permutation(len(present)) % groups
    else:
        return np.ones(groups), _dealt(units.copies.astype(np.int64), groups, generator)
    return copies, ((part[:, None] == owners) * 1.0 for part in in_blocks(np.arange(len(copies)), width))


def _dealt(left: Ints, groups: int, generator: np.random.Generator) -> Iterator[Floats]:
    """How many copies of each unit fall in each group."""
    for remaining in range(groups, 0, -1):
        drawn = generator.binomial(left, 1 / remaining)
        left -= drawn
        yield drawn[None].astype(np.float64)


def replicate_values(scorers: Sequence[Scorer], rows: Rows[Any], weights: Floats) -> Floats:
    """The value of each scorer (first axis) under each row of `weights`; NaN where it is undefined."""
    scorers = [scorer.bare() for scorer in scorers]
    is_batched = np.array([scorer.batched for scorer in scorers])
    values = np.empty((len(scorers), len(weights)))
    # Summaries may keep an array of the block's size for each class.
    for block in in_blocks(range(len(weights)), rows.size * len(rows.context.labels or [0]) // 8):
        together = RowSample(rows, weights[block.start : block.stop])
        for place in np.flatnonzero(is_batched):
            values[place, block.start : block.stop] = _value(scorers[place], together)
    if looped := list(compress(scorers, ~is_batched)):
        values[~is_batched] = np.transpose([sample_values(looped, RowSample(rows, row)) for row in weights])
    return values


def sample_values(scorers: Sequence[Scorer], sample: RowSample[Any]) -> list[Floats | float]:
    """The value of each scorer under one set of weights; NaN where it is undefined."""
    return [_value(scorer, sample) for scorer in scorers]


def _value(scorer: Scorer, sample: RowSample[Any]) -> Floats | float:
    try:
        return scorer.value(sample)
    except Invalid as refusal:
        if refusal.code == "limit_exceeded":
            raise
        return np.nan
