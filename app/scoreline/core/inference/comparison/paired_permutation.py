"""The paired permutation test, for a metric that no interval method serves, such as a maximum.

The two models' rows are stacked, so that a permutation is a choice of weights.
"""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np

from scoreline.core.arrays import Bools, Floats, Ints, Weights, factorise, kinds, owners_of, tally
from scoreline.core.engine.rows import Rows
from scoreline.core.inference.comparison.pairs import Contender, PairSettings, Test
from scoreline.core.inference.intervals.evidence import Evidence
from scoreline.core.inference.resampling import (
    TIE_SLACK,
    Units,
    in_blocks,
    magnitude,
    relative_weights,
    replicate_values,
)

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
        weights = relative_weights(evidence.observations) / units.copies
        parts = influence * weights
    figures = np.full((3, len(counts)), np.nan)
    owners = units.groups.owners if units.groups else np.zeros(len(parts), int)
    for size in np.unique(counts[is_few & (counts > 0)]).astype(int).tolist():
        swapped = patterns(size).T
        members = np.flatnonzero(counts[owners] == size)
        places = members.repeat(units.copies[members].astype(int)).reshape(-1, size)
        for among in in_blocks(places, swapped.shape[1]):
            groups = owners[among[:, 0]]
            whole = np.atleast_1d(difference)[groups, None]
            shares = weights[among] / weights[among].sum(1, keepdims=True)
            added = parts[among] + shares * whole
            slack = TIED * np.abs(added).sum(axis=1, keepdims=True)
            figures[:, groups] = inverted(
                whole, whole - 2 * added @ swapped, shares @ swapped, slack, 0, settings.level
            )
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
    if not (stacked := _stacked(a, b)):
        return None
    rows, units, matters = stacked
    half = rows.size // 2

    def scored(swapped: Floats) -> Floats:
        """Three rows: the value of a under each permutation, that of b, and the share of the weight that it swaps."""
        count = len(swapped)
        weights = np.empty((2 * count, 2 * half))
        weights[:count, :half] = weights[count:, half:] = units.weights(units.copies - swapped)
        weights[:count, half:] = weights[count:, :half] = moved = units.weights(swapped)
        values = replicate_values([a.scorer], rows, weights).reshape(2, count)
        return np.vstack([values, moved.sum(axis=1) / weights[0].sum()])

    size = magnitude(a.scorer, a.value, b.value)
    first, second, _ = scored(np.zeros((1, len(matters))))[:, 0]
    if not np.allclose([first, second], [a.value, b.value], rtol=0, atol=FAITHFUL * size):
        return None
    # Where there are few enough, the swaps of all units are enumerated, or else of those on which the models differ.
    few = [each for each in (units.copies, units.copies * matters) if each.sum() <= most_enumerated(settings)]
    listed = owners_of(few[0].astype(np.intp)) if few else np.empty(0, np.intp)
    of_a, of_b, moved = np.hstack([scored(each) for each in _swaps(units.copies, listed, settings, rows.size)])
    if not (is_defined := np.isfinite(permuted := of_a - of_b)).any():
        return None
    slack = TIE_SLACK * size
    return Test(
        PERMUTATION, *inverted(first - second, permuted[is_defined], moved[is_defined], slack, not few, settings.level)
    )


def _stacked(one: Contender, other: Contender) -> tuple[Rows[Any], Units, Bools] | None:
    """The observations of one model and then of the other, their units, and whether the models differ on each unit.

    Rows that are alike in everything merge into one with copies, so a test on labels swaps a few cells.
    """
    first, second = (
        each.evidence.observations.rows.swappable(each.scorer.metric.columns, each.scorer.options)
        for each in (one, other)
    )
    if not first or not second or first.predictions.shape != second.predictions.shape:
        return None
    units = one.evidence.units
    columns = [first.truth, first.predictions, second.predictions]
    if one.scorer.metric.blind_to == "order":
        # Swaps between two scales would make differences up.
        columns[1:] = [np.apply_along_axis(_ranks, 0, each, one.evidence.observations.weights) for each in columns[1:]]
    if units.codes is None:
        examples, codes = kinds(*columns, *([] if units.weight is None else [units.weight]))
        copies = tally(codes, len(examples), units.copies)
        examples = examples[copies > 0]
        columns = [column[examples] for column in columns]
        units = Units(None, copies[copies > 0], None if units.weight is None else units.weight[examples])
    truth, a, b = columns
    differs = (a != b).reshape(len(a), -1).any(axis=1)
    matters = differs if units.codes is None else np.bincount(units.codes, differs) > 0
    return first.join(np.concatenate([truth, truth]), np.concatenate([a, b])), units, matters


def _swaps(copies: Floats, listed: Ints, settings: PairSettings, width: int) -> Iterator[Floats]:
    """Blocks of how many copies of each unit are swapped. Those `listed` take every way in turn; the others draw."""
    generator = np.random.default_rng(settings.seed)
    drawn = copies.astype(np.int64)
    drawn[listed] = 0
    single = drawn == 1
    several = np.flatnonzero(drawn > 1)
    ways = patterns(len(listed))
    # Units on which the models agree leave the p-value alone, but the interval needs their draws.
    rounds = settings.permutations // len(ways) if drawn.any() else 1
    for block in in_blocks(np.tile(np.arange(len(ways)), rounds), 2 * width):
        coins = generator.integers(256, size=(len(block), len(drawn) // 8 + 1), dtype=np.uint8)
        swapped = (np.unpackbits(coins, axis=1, count=len(drawn)) & single).astype(np.float64)
        swapped[:, several] = generator.binomial(drawn[several], 0.5, (len(block), len(several)))
        np.add.at(swapped.T, listed, ways[block].T)
        yield swapped


def _ranks(values: Floats, weights: Weights) -> Floats:
    distinct, codes = factorise(values)
    tied = tally(codes, len(distinct), weights)
    return np.asarray(tied.cumsum() - tied / 2)[codes]
