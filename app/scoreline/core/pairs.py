"""Counts the pairs of rows that two columns put in the same order, without forming them. Ties are exact."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from scoreline.core.arrays import Bools, Floats, Ints, Weights
from scoreline.core.caching import cached_property
from scoreline.core.inversions import earlier_and_lower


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
    keys, bits = as_integers(values) if values.dtype.kind == "f" else values.copy(), len(values).bit_length()
    if values.dtype.kind != "f" and 0 <= keys.min() <= keys.max() < 1 << (63 - bits):
        keys <<= bits
    order, places = np.arange(len(keys)), (1 << bits) - 1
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
            order[alike], close = order[alike[mended]], close[mended]
        starts[alike] = run_starts(close)
    return order, starts


def run_starts(ascending: NDArray[Any]) -> Bools:
    starts = np.ones(len(ascending), np.bool_)
    np.not_equal(ascending[1:], ascending[:-1], out=starts[1:])
    return starts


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


def _taken(weights: Weights, order: Ints) -> Weights:
    return None if weights is None else weights.take(order, axis=-1)


def _placed(values: NDArray[Any], order: Ints) -> NDArray[Any]:
    """Undoes taking them in that order."""
    placed = np.empty_like(values)
    placed.T[order] = values.T
    return placed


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

    ranks: Ints
    ties: Ties | None

    @classmethod
    def of(cls, first: NDArray[Any], second: Floats) -> Self:
        falling, seconds = stable_order(-second)
        places, firsts = stable_order(first.take(falling))
        order, last = falling.take(places), len(first) - 1
        if seconds.all():
            return cls(order, firsts, last - places, None)
        places, seconds = stable_order(second.take(order[::-1]))
        places = last - places
        ties = Ties(places, seconds, seconds | run_starts(firsts.cumsum().take(places)))
        return cls(order, firsts, _placed(np.arange(last + 1), places), ties)

    def mirrored(self) -> Self:
        """The same for both columns negated, so that each row looks at the rows above it."""
        last, ties = len(self.order) - 1, self.ties
        ties = ties and Ties(last - ties.places[::-1], _backwards(ties.second), _backwards(ties.both))
        return type(self)(self.order[::-1], _backwards(self.first), last - self.ranks[::-1], ties)

    def below(self, weights: Weights) -> tuple[Floats, Floats]:
        """For each row, the weight of those with a lower first column: the concordant less the discordant, and all."""
        net, lower = self.in_order(_taken(weights, self.order))
        return self.by_row(net), self.by_row(lower)

    def by_row(self, values: Floats) -> Floats:
        return _placed(values, self.order)

    def totals(self, weights: Weights) -> tuple[Floats, Floats, Floats]:
        """The concordant pairs less the discordant, and the pairs that each column does not tie."""
        weights = _taken(weights, self.order)
        net, first = (_total(each, weights) for each in self.in_order(weights))
        if self.ties:
            weights = _taken(weights, self.ties.places)
        starts = self.ties.second if self.ties else np.ones_like(self.first)
        return net, first, _total(_before_run(starts, weights), weights)

    def unlike_in_second(self, weights: Weights) -> Floats:
        """For each row, the weight of those with another value in the second column."""
        own = np.ones(len(self.order)) if weights is None else weights
        if not self.ties:
            return np.asarray(own.sum() - own)
        levels = Levels(self.order[self.ties.places], self.ties.second)
        return np.asarray(own.sum() - levels.totals(own)[levels.codes])

    def in_order(self, weights: Weights) -> tuple[Floats, Floats]:
        """`below`, with the weights and the results in `order`."""
        lower, net = _before_run(self.first, weights), earlier_and_lower(self.ranks, weights)
        net *= 2
        net -= lower
        if self.ties:
            places = self.ties.places[::-1]
            own, runs = _taken(weights, places), (self.ties.both, self.ties.second)
            tied = np.subtract(*(_before_run(_backwards(starts), own) for starts in runs))
            net += _placed(tied, places)
        return net, lower


def _total(values: Floats, weights: Weights) -> Floats:
    return np.asarray(values.sum() if weights is None else np.vecdot(values, weights))


@dataclass(frozen=True)
class Levels:
    """The distinct values of a column, ascending, as codes. Every set of weights shares them."""

    order: Ints
    starts: Bools

    @classmethod
    def of(cls, values: NDArray[Any]) -> Self:
        return cls(*stable_order(values))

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


def balance(totals: Floats) -> Floats:
    """For each level, the weight below it less the weight above."""
    reached = totals.cumsum(axis=-1)
    return np.asarray((reached - totals) - (reached[..., -1:] - reached))
