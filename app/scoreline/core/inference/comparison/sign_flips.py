"""The paired permutation test: what the differences show when units trade their two predictions."""

import math

import numpy as np

from scoreline.core.arrays import Floats, row_weights
from scoreline.core.inference.comparison.pairs import Settings, Test
from scoreline.core.inference.intervals.effective_size import Evidence
from scoreline.core.inference.resampling import ROUNDING, blocks

METHOD = "permutation"
TIED = 1e-7
"""Sums of influence, a numerical derivative, are equal when they differ by less than this share of their size."""


def most_enumerated(settings: Settings) -> int:
    """The most units whose swaps can all be taken. Swapping all only changes the sign, so one of them stays."""
    return math.floor(math.log2(settings.permutations)) + 1


def patterns(units: int) -> Floats:
    """A row for each way to swap all units but the first."""
    return np.asarray((np.arange(1 << max(units - 1, 0))[:, None] << 1 >> np.arange(units) & 1).astype(np.float64))


def exact_test(difference: Floats, influence: Floats, evidence: Evidence, settings: Settings) -> Test | None:
    """Every swap of what the units contribute, in the groups that have few. For a mean of per-row terms it is exact."""
    counts = np.atleast_1d(evidence.count)
    if evidence.observations.time is not None or not (is_few := counts <= most_enumerated(settings)).any():
        return None
    units = evidence.units
    if evidence.has_units:
        parts, weights = evidence.by_unit(influence), evidence.unit_weights
    else:
        each = row_weights(evidence.powered().weights)
        weights = np.ones(len(influence)) if each is None else each / units.copies
        parts = influence * weights
    figures, owners = (
        np.full((3, len(counts)), np.nan),
        units.groups.owners if units.groups else np.zeros(len(parts), int),
    )
    for size in np.unique(counts[is_few & (counts > 0)]).astype(int).tolist():
        groups, swapped = np.flatnonzero(counts == size), patterns(size).T
        members = np.flatnonzero(counts[owners] == size)
        places, start = members.repeat(units.copies[members].astype(int)).reshape(-1, size), 0
        for length in blocks(len(groups), swapped.shape[1]):
            own, among = groups[start : start + length], places[start : start + length]
            whole, shares = np.atleast_1d(difference)[own, None], weights[among] / weights[among].sum(1, keepdims=True)
            added = parts[among] + shares * whole
            slack = TIED * np.abs(added).sum(axis=1, keepdims=True)
            figures[:, own] = inverted(whole, whole - 2 * added @ swapped, shares @ swapped, slack, 0, settings.level)
            start += length
    return Test(METHOD, *figures.reshape(3, *evidence.shape))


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
    is_whole = np.minimum(moved, 1 - moved) < ROUNDING
    lows, highs = np.where(is_whole, -np.inf, ends.min(axis=0)), np.where(is_whole, np.inf, ends.max(axis=0))
    return p_value, np.partition(lows, rank)[..., rank], np.partition(highs, -1 - rank)[..., -1 - rank]
