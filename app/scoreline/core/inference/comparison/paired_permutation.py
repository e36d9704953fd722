"""The paired permutation test, for a metric that no interval method serves, such as a maximum.

The two models' rows are stacked, so that a permutation is a choice of weights.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from scoreline.core.arrays import Bools, Floats, Ints, Weights, factorise, kinds, owners_of, row_weights, tally
from scoreline.core.engine.declaration import Scorer
from scoreline.core.engine.rows import Rows
from scoreline.core.inference.comparison.pairs import Contender, PairSettings, Test
from scoreline.core.inference.intervals.evidence import Evidence
from scoreline.core.inference.resampling import TIE_SLACK, Units, blocks, magnitude, replicate_values

PERMUTATION = "permutation"
TIED = 1e-7
"""Sums of influence, a numerical derivative, are equal when they differ by less than this share of their size."""


def most_enumerated(settings: PairSettings) -> int:
    """The most units whose swaps can all be taken. Swapping all only changes the sign, so one of them stays."""
    return math.floor(math.log2(settings.permutations)) + 1


def patterns(units: int) -> Floats:
    """A row for each way to swap all units but the first."""
    return np.asarray((np.arange(1 << max(units - 1, 0))[:, None] << 1 >> np.arange(units) & 1).astype(np.float64))


def exact_test(difference: Floats, influence: Floats, evidence: Evidence, settings: PairSettings) -> Test | None:
    """Every swap of what the units contribute, in the groups that have few. For a mean of per-row terms it is exact."""
    counts = np.atleast_1d(evidence.count)
    if evidence.observations.time is not None or not (is_few := counts <= most_enumerated(settings)).any():
        return None
    units = evidence.units
    if evidence.has_units:
        parts = evidence.by_unit(influence)
        weights = evidence.unit_weights
    else:
        each = row_weights(evidence.powered().weights)
        weights = np.ones(len(influence)) if each is None else each / units.copies
        parts = influence * weights
    figures = np.full((3, len(counts)), np.nan)
    owners = units.groups.owners if units.groups else np.zeros(len(parts), int)
    for size in np.unique(counts[is_few & (counts > 0)]).astype(int).tolist():
        groups = np.flatnonzero(counts == size)
        swapped = patterns(size).T
        members = np.flatnonzero(counts[owners] == size)
        places = members.repeat(units.copies[members].astype(int)).reshape(-1, size)
        start = 0
        for length in blocks(len(groups), swapped.shape[1]):
            own = groups[start : start + length]
            among = places[start : start + length]
            whole = np.atleast_1d(difference)[own, None]
            shares = weights[among] / weights[among].sum(1, keepdims=True)
            added = parts[among] + shares * whole
            slack = TIED * np.abs(added).sum(axis=1, keepdims=True)
            figures[:, own] = inverted(whole, whole - 2 * added @ swapped, shares @ swapped, slack, 0, settings.level)
            start += length
    return Test(PERMUTATION, *figures.reshape(3, *evidence.shape))


def inverted(
    difference: Floats, permuted: Floats, moved: Floats, slack: Floats, unlisted: int, level: float
) -> tuple[Floats, Floats, Floats]:
    """The p-value and the two ends, from the permutations on the last axis.

    `moved` is the share of the weight that each swapped, and `unlisted` is 1 if the data as sent is not among them.

    Were the true difference d, removing it would leave `permuted - d (1 - 2 moved)` against `difference - d`.
    Each permutation is then as extreme as the data for the d between two ends, and the interval holds every d
    that enough of them accept. For a mean of per-row terms, that inverts the test exactly.
    """
    total = permuted.shape[-1] + unlisted
    p_value = (np.count_nonzero(np.abs(permuted) >= np.abs(difference) - slack, axis=-1) + unlisted) / total
    rank = min(math.floor((1 - level) * total + 1e-9) - unlisted, permuted.shape[-1] - 1)
    if rank < 0:
        return p_value, np.full(p_value.shape, -np.inf), np.full(p_value.shape, np.inf)
    gaps = np.stack([difference - permuted, difference + permuted])
    ends = np.where(np.abs(gaps) <= slack, 0, gaps) / (2 * np.stack([moved, 1 - moved]))
    is_whole = np.minimum(moved, 1 - moved) < TIE_SLACK
    lows = np.where(is_whole, -np.inf, ends.min(axis=0))
    highs = np.where(is_whole, np.inf, ends.max(axis=0))
    return p_value, np.partition(lows, rank)[..., rank], np.partition(highs, -1 - rank)[..., -1 - rank]


FAITHFUL = 1e-9


def paired_permutation(a: Contender, b: Contender, settings: PairSettings) -> Test | None:
    """None if the predictions cannot be swapped, or if the stacked rows do not give each model its own value."""
    if not (stack := Stack.of(a, b)):
        return None
    scorer = a.scorer
    size = magnitude(a.scorer, a.value, b.value)
    first, second, _ = stack.values(scorer, np.zeros((1, len(stack.matters))))[:, 0]
    if not np.allclose([first, second], [a.value, b.value], rtol=0, atol=FAITHFUL * size):
        return None
    listed = stack.listed(settings)
    figures = np.hstack([stack.values(scorer, swapped) for swapped in stack.swaps(listed, settings)])
    if not (is_defined := np.isfinite(permuted := figures[0] - figures[1])).any():
        return None
    unlisted = int(listed is None)
    moved = figures[2, is_defined]
    return Test(
        PERMUTATION, *inverted(first - second, permuted[is_defined], moved, TIE_SLACK * size, unlisted, settings.level)
    )


@dataclass(frozen=True, eq=False)
class Stack:
    rows: Rows[Any]
    """The observations of a, and then the same ones of b."""

    units: Units
    matters: Bools
    """False for a unit on which the models agree, so that its swap changes nothing."""

    @classmethod
    def of(cls, one: Contender, other: Contender) -> Self | None:
        """Rows that are alike in everything merge into one with copies, so a test on labels swaps a few cells."""
        first, second = (
            each.evidence.observations.rows.swappable(each.scorer.metric.columns, each.scorer.options)
            for each in (one, other)
        )
        if not first or not second or first.predictions.shape != second.predictions.shape:
            return None
        units = one.evidence.units
        truth = first.truth
        a = first.predictions
        b = second.predictions
        if one.scorer.metric.blind_to == "order":
            # Swaps between two scales would make differences up.
            a, b = (np.apply_along_axis(_ranks, 0, each, one.evidence.observations.weights) for each in (a, b))
        if units.codes is None:
            examples, codes = kinds(truth, a, b, *([] if units.weight is None else [units.weight]))
            copies = tally(codes, len(examples), units.copies)
            examples = examples[copies > 0]
            copies = copies[copies > 0]
            truth = truth[examples]
            a = a[examples]
            b = b[examples]
            units = Units(None, copies, None if units.weight is None else units.weight[examples])
        differs = (a != b).reshape(len(a), -1).any(axis=1)
        matters = differs if units.codes is None else np.bincount(units.codes, differs) > 0
        return cls(first.join(np.concatenate([truth, truth]), np.concatenate([a, b])), units, matters)

    def listed(self, settings: PairSettings) -> Ints | None:
        """The units whose swaps are enumerated, once for each copy; None when there are too many."""
        for chosen in (self.units.copies, self.units.copies * self.matters):
            if chosen.sum() <= most_enumerated(settings):
                return owners_of(chosen.astype(np.intp))
        return None

    def swaps(self, listed: Ints | None, settings: PairSettings) -> Iterator[Floats]:
        """Blocks of how many copies of each unit are swapped."""
        generator = np.random.default_rng(settings.seed)
        total = settings.permutations
        drawn = self.units.copies.astype(np.int64)
        start = 0
        listed, is_listed = np.empty(0, np.intp) if listed is None else listed, listed is not None
        drawn[listed] = 0
        ways = patterns(len(listed))
        if is_listed:
            # The other units leave the p-value alone, but the interval needs their draws.
            total = total // len(ways) * len(ways) if drawn.any() else len(ways)
        single = drawn == 1
        several = np.flatnonzero(drawn > 1)
        for size in blocks(total, 2 * self.rows.size):
            coins = generator.integers(256, size=(size, len(drawn) // 8 + 1), dtype=np.uint8)
            swapped = (np.unpackbits(coins, axis=1, count=len(drawn)) & single).astype(np.float64)
            swapped[:, several] = generator.binomial(drawn[several], 0.5, (size, len(several)))
            np.add.at(swapped.T, listed, ways[np.arange(start, start + size) % len(ways)].T)
            start += size
            yield swapped

    def values(self, scorer: Scorer, swapped: Floats) -> Floats:
        """Three rows: the value of a under each permutation, that of b, and the share of the weight that it swaps."""
        count = len(swapped)
        half = self.rows.size // 2
        weights = np.empty((2 * count, 2 * half))
        weights[:count, :half] = weights[count:, half:] = self.units.weights(self.units.copies - swapped)
        weights[:count, half:] = weights[count:, :half] = moved = self.units.weights(swapped)
        values = replicate_values([scorer], self.rows, weights).reshape(2, count)
        return np.vstack([values, moved.sum(axis=1) / weights[0].sum()])


def _ranks(values: Floats, weights: Weights) -> Floats:
    distinct, codes = factorise(values)
    tied = tally(codes, len(distinct), weights)
    return np.asarray(tied.cumsum() - tied / 2)[codes]
