"""For each item of a permutation, the weight of the earlier items that are lower.

Places and ranks are both cut into blocks. A table of blocks settles the pairs that share neither, and what is left is
the same problem within each block. For a million items, two such steps reach blocks that are solved whole.
"""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from scoreline.core.arrays import Floats, Ints, Weights, tally

WORD = 64
"""Without weights, a block this small is a set of bits."""

SMALL_BLOCK = 32
"""With weights, every pair of a block this small is compared."""

CACHED_CELLS = 1 << 15


def earlier_and_lower(ranks: Ints, weights: Weights) -> Floats:
    """`ranks` is a permutation of 0 to n - 1."""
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
    bits, side = block.bit_length() - 1, size // block
    found = _between_blocks((ranks >> bits).reshape(count, side, block), weights)
    places = (ranks if count == 1 else ranks + size * np.arange(count)[:, None]).ravel()
    items, by_rank = np.empty(len(places), np.int32), np.empty_like(found)
    items[places] = np.arange(len(places), dtype=np.int32)
    within, step = np.arange(block), max(CACHED_CELLS * len(places) // found.size // block, 1) * block
    for start in range(0, len(places), step):
        span = slice(start, start + step)
        order = _sorted_tags(places[span], within, bits)
        found[..., span] += _in_blocks(order, None if weights is None else weights[..., span])
        # Pairs that share both blocks were just counted. Putting them backwards keeps them from counting twice.
        order = block - 1 - _sorted_tags((items[span] >> bits).astype(np.intp), within[::-1], bits)
        by_rank[..., span] = _in_blocks(order, None if weights is None else weights.take(items[span], axis=-1))
    found += by_rank.take(places, axis=-1)
    return found


def _between_blocks(cells: Ints, weights: Weights) -> NDArray[Any]:
    """Counts the items in an earlier block and a lower one, given the block of each item's rank."""
    count, side, _ = cells.shape
    cells += side * np.arange(count * side).reshape(count, side, 1)
    flat, length = cells.ravel(), count * side * side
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
    part = _solve(order, None if weights is None else weights.take(items, axis=-1))
    found = np.empty_like(part)
    found.T[items] = part.T
    return found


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
