"""Counts the pairs of rows that two columns put in the same order, without forming them. Ties are exact."""

import math
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from scoreline.core.arrays import Bools, Floats, Ints, Weights, run_starts, runs_of, tally
from scoreline.core.caching import cached_property


def as_integers(values: Floats) -> Ints:
    """Integers in the same order, with a step of 1 between neighbouring floats."""
    keys = (values + 0.0).view(np.int64)
    if keys.min() < 0:
        signs = keys >> 63
        signs &= np.iinfo(np.int64).max
        keys ^= signs
    return keys


def stable_order(values: NDArray[Any]) -> tuple[Ints, Bools]:
    """What sorts the values, and where each run of equal ones then starts.

    Each value's last bits make way for its place. NumPy sorts such keys several times as fast as it finds an order.
    """
    keys = as_integers(values) if values.dtype.kind == "f" else values.copy()
    bits = len(values).bit_length()
    if values.dtype.kind != "f" and 0 <= keys.min() <= keys.max() < 1 << (63 - bits):
        keys <<= bits
    order = np.arange(len(keys))
    places = (1 << bits) - 1
    keys &= ~places
    keys |= order
    keys.sort()
    np.bitwise_and(keys, places, out=order)
    keys -= order
    starts = run_starts(keys)
    if not starts.all():
        # Equal keys may hide values that differ in those last bits.
        alike = np.flatnonzero(~(starts & np.append(starts[1:], True)))
        close = values.take(order.take(alike))
        if (close[1:] < close[:-1]).any():
            mended = close.argsort(kind="stable")
            order[alike] = order[alike[mended]]
            close = close[mended]
        starts[alike] = run_starts(close)
    return order, starts


def _before_run(starts: Bools, weights: Weights) -> Floats:
    """For each item, the weight of all the runs before its own."""
    reached: Floats
    if weights is None:
        reached = np.arange(len(starts), dtype=np.float64)
    else:
        reached = np.zeros(weights.shape)
        np.cumsum(weights[..., :-1], axis=-1, out=reached[..., 1:])
    return reached if starts.all() else np.maximum.accumulate(reached * starts, axis=-1)


def _backwards(starts: Bools) -> Bools:
    """The starts of the same runs, read from the end."""
    return np.concatenate([[True], starts[:0:-1]])


def _taken(weights: Weights, order: NDArray[Any]) -> Weights:
    return None if weights is None else weights.take(order, axis=-1)


def _placed(values: NDArray[Any], order: Ints) -> NDArray[Any]:
    """Undoes taking them in that order."""
    placed = np.empty_like(values)
    placed.T[order] = values.T
    return placed


class Levels:
    """The distinct values of a column, ascending, as codes. Every set of weights shares them."""

    def __init__(self, values: NDArray[Any]) -> None:
        self.order, self.starts = stable_order(values)

    @cached_property
    def codes(self) -> Ints:
        return _placed(self.starts.cumsum() - 1, self.order)

    @cached_property
    def examples(self) -> Ints:
        """A row of each level."""
        return self.order[self.starts]

    def totals(self, weights: Floats) -> Floats:
        ordered = weights.take(self.order, axis=-1)
        return ordered if self.starts.all() else np.add.reduceat(ordered, np.flatnonzero(self.starts), axis=-1)

    def balance(self, weights: Floats) -> Floats:
        """For each row, the weight of the lower rows less that of the higher."""
        return balance(self.totals(weights)).take(self.codes, axis=-1)

    def unequal_pairs(self, weights: Weights) -> Floats:
        ordered = _taken(weights, self.order)
        return _total(_before_run(self.starts, ordered), ordered)


def balance(totals: Floats) -> Floats:
    """For each level, the weight below it less the weight above."""
    reached = totals.cumsum(axis=-1)
    return np.asarray((reached - totals) - (reached[..., -1:] - reached))


@dataclass(frozen=True)
class Ties:
    """Rows in the order of the second column, and within its ties by falling first column."""

    places: Ints
    second: Bools
    both: Bools
    """Where a run starts that is tied in the second column, and one that is tied in both."""


@dataclass(frozen=True)
class Pairs:
    """The sorting, which every set of weights shares. Ties are laid out so that none reads as an agreement."""

    order: Ints
    """Rows by rising first column, and within its ties by falling second. The other arrays are in this order."""

    first: Bools
    """Where a run of ties in the first column starts."""

    second: Levels
    """For its ties alone: they may be in either direction."""

    ranks: Ints
    ties: Ties | None

    @classmethod
    def of(cls, first: NDArray[Any], second: Floats) -> Self:
        falling = Levels(-second)
        places, firsts = stable_order(first.take(falling.order))
        order = falling.order.take(places)
        last = len(first) - 1
        if falling.starts.all():
            return cls(order, firsts, falling, last - places, None)
        places, seconds = stable_order(second.take(order[::-1]))
        places = last - places
        ties = Ties(places, seconds, seconds | run_starts(firsts.cumsum().take(places)))
        return cls(order, firsts, falling, _placed(np.arange(last + 1), places), ties)

    def mirrored(self) -> Self:
        """The same for both columns negated, so that each row looks at the rows above it."""
        last = len(self.order) - 1
        ties = self.ties
        ties = ties and Ties(last - ties.places[::-1], _backwards(ties.second), _backwards(ties.both))
        return type(self)(self.order[::-1], _backwards(self.first), self.second, last - self.ranks[::-1], ties)

    def below(self, weights: Weights) -> tuple[Floats, Floats]:
        """For each row, the weight of those with a lower first column: the concordant less the discordant, and all."""
        net, lower = self.in_order(_taken(weights, self.order))
        return self.by_row(net), self.by_row(lower)

    def by_row(self, values: Floats) -> Floats:
        return _placed(values, self.order)

    def totals(self, weights: Weights) -> tuple[Floats, Floats, Floats]:
        """The concordant pairs less the discordant, and the pairs that each column does not tie."""
        ordered = _taken(weights, self.order)
        net, first = (_total(each, ordered) for each in self.in_order(ordered))
        return net, first, self.second.unequal_pairs(weights)

    def in_order(self, weights: Weights) -> tuple[Floats, Floats]:
        """`below`, with the weights and the results in `order`."""
        lower = _before_run(self.first, weights)
        net = earlier_and_lower(self.ranks, weights)
        net *= 2
        net -= lower
        if self.ties:
            places = self.ties.places[::-1]
            own = _taken(weights, places)
            runs = (self.ties.both, self.ties.second)
            tied = np.subtract(*(_before_run(_backwards(starts), own) for starts in runs))
            net += _placed(tied, places)
        return net, lower


def _total(values: Floats, weights: Weights) -> Floats:
    return np.asarray(values.sum() if weights is None else np.vecdot(values, weights))


WORD = 64
"""Without weights, a block this small is a set of bits."""

SMALL_BLOCK = 32
"""With weights, every pair of a block this small is compared."""

CACHED_CELLS = 1 << 15


def earlier_and_lower(ranks: Ints, weights: Weights) -> Floats:
    """For each item of a permutation of 0 to n - 1, the weight of the earlier items that are lower.

    Places and ranks are both cut into blocks. A table of blocks settles the pairs that share neither, and what is left
    is the same problem within each block. For a million items, two such steps reach blocks that are solved whole.
    """
    size = len(ranks)
    padding = -size % _block(size, weights)
    if padding:
        ranks = np.concatenate([ranks, np.arange(size, size + padding)])
        if weights is not None:
            weights = np.concatenate([weights, np.zeros((*weights.shape[:-1], padding))], axis=-1)
    return _solve(ranks[None], weights)[..., :size].astype(np.float64, copy=False)


def _block(size: int, weights: Weights) -> int:
    """1 for a permutation that is solved whole."""
    least = WORD if weights is None else SMALL_BLOCK
    if size <= least * least:
        return 1 if size <= least else least
    return max(least * least, 1 << math.isqrt(size).bit_length())


def _solve(ranks: Ints, weights: Weights) -> NDArray[Any]:
    """`ranks` has a permutation in each row. The weights and the result have those rows end to end."""
    count, size = ranks.shape
    if (block := _block(size, weights)) == 1:
        return _whole(ranks, weights)
    bits = block.bit_length() - 1
    side = size // block
    found = _between_blocks((ranks >> bits).reshape(count, side, block), weights)
    places = (ranks if count == 1 else ranks + size * np.arange(count)[:, None]).ravel()
    items = np.empty(len(places), np.int32)
    by_rank = np.empty_like(found)
    items[places] = np.arange(len(places), dtype=np.int32)
    within = np.arange(block)
    step = max(CACHED_CELLS * len(places) // found.size // block, 1) * block
    for span in runs_of(len(places), step):
        order = _sorted_tags(places[span], within, bits)
        found[..., span] += _in_blocks(order, None if weights is None else weights[..., span])
        # Pairs that share both blocks were just counted. Putting them backwards keeps them from counting twice.
        order = block - 1 - _sorted_tags((items[span] >> bits).astype(np.intp), within[::-1], bits)
        by_rank[..., span] = _in_blocks(order, _taken(weights, items[span]))
    found += by_rank.take(places, axis=-1)
    return found


def _between_blocks(cells: Ints, weights: Weights) -> NDArray[Any]:
    """Counts the items in an earlier block and a lower one, given the block of each item's rank."""
    count, side, _ = cells.shape
    cells += side * np.arange(count * side).reshape(count, side, 1)
    flat = cells.ravel()
    length = count * side * side
    table = np.bincount(flat, minlength=length).astype(np.int32) if weights is None else tally(flat, length, weights)
    sums = table.reshape(-1, side, side)
    for axis in (1, 2):
        sums = sums.cumsum(axis, sums.dtype) - sums
    return np.asarray(sums.reshape(table.shape).take(flat, axis=-1))


def _sorted_tags(keys: Ints, tags: Ints, bits: int) -> Ints:
    """The tags of each block in the order of its keys. NumPy sorts several times as fast as it finds an order."""
    packed = (keys << bits).reshape(-1, len(tags))
    packed |= tags
    packed.sort()
    packed &= len(tags) - 1
    return packed


def _in_blocks(order: Ints, weights: Weights) -> NDArray[Any]:
    """The pairs within each block, given its order: a permutation and its inverse have the same pairs."""
    items = (order + np.arange(0, order.size, order.shape[1])[:, None]).ravel()
    return _placed(_solve(order, _taken(weights, items)), items)


def _whole(ranks: Ints, weights: Weights) -> NDArray[Any]:
    if weights is None:
        own = np.uint64(1) << ranks.view(np.uint64)
        seen = own.cumsum(axis=1)
        own -= np.uint64(1)
        seen &= own
        return np.asarray(np.bitwise_count(seen).ravel(), np.int32)
    small = ranks.astype(np.int8)
    counts = (small[:, :, None] < small[:, None, :]) & ~np.tri(ranks.shape[1], dtype=np.bool_)
    found = weights.reshape(-1, *ranks.shape).swapaxes(0, 1) @ counts.astype(np.float64)
    return np.asarray(found.swapaxes(0, 1).reshape(weights.shape))
