"""Summaries that keep every value, for medians, ranks and results with a value a row. They cannot merge."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from scoreline.core import work
from scoreline.core.arrays import Floats, Ints, Weights, near_reciprocal, tally
from scoreline.core.caching import cached_property
from scoreline.core.engine.rows import Rows
from scoreline.core.engine.summaries.base import Summary, Term
from scoreline.core.engine.summaries.quantiles import TIE_TOLERANCE, Method, between, bracket

HALF = np.array([0.5])
PILOT_ROWS = 2048
PILOT_MARGINS = np.array([-0.05, 0.05])


@dataclass(frozen=True)
class Distribution(Summary):
    values: Floats
    """In the order of the rows."""

    weights: Weights
    method: Method
    order: Callable[[], Ints]
    """What sorts each column. Only weights need it, and all replicates share it."""

    @classmethod
    def summarise(cls, rows: Rows[Any], weights: Weights, term: Term) -> Self:
        values = term.of(rows)
        method: Method = "averaged_inverted_cdf" if rows.context.weighted else "linear"
        return cls(values, weights, method, lambda: rows.memo((cls, term), lambda: values.argsort(axis=0)))

    def of(self, values: Floats) -> Self:
        """The distribution of other values under the same weights."""
        return type(self)(values, self.weights, self.method, lambda: values.argsort(axis=0))

    def bracket(self, q: Floats, method: Method) -> tuple[Floats, Floats, Floats]:
        """The two values that each quantile (the last axis) lies between, and how far along it lies."""
        if self.weights is None:
            return _unweighted_bracket(self.values.T, q, method)
        if self.values.ndim == self.weights.ndim == len(q) == 1 and len(self.values) > 8 * PILOT_ROWS:
            found = _narrowed_bracket(self.values, self.weights, q, method)
            if np.isfinite(found).all():
                return found
        order = self.order()
        if self.values.ndim == 1:
            return bracket(self.values[order], self.weights.take(order, axis=-1), q, method)
        outputs = []
        for column, places in zip(self.values.T, order.T, strict=True):
            work.checkpoint()
            outputs.append(np.broadcast_arrays(*bracket(column[places], self.weights.take(places, axis=-1), q, method)))
        low, high, share = np.stack(outputs, axis=-2)
        return low, high, share

    def quantiles(self, q: Floats) -> Floats:
        return between(*self.bracket(q, self.method))

    @cached_property
    def middle(self) -> tuple[Floats, Floats]:
        """The median as a value and a step beyond it, because their sum may fall between two floats."""
        low, high, share = (part[..., 0] for part in self.bracket(HALF, self.method))
        return low, (high / 2 - low / 2) * (2 * share)

    @property
    def median(self) -> Floats:
        return self.middle[0] + self.middle[1]

    @cached_property
    def mode(self) -> Floats:
        """The least of the values that have the most weight, in a flat column under one set of weights."""
        ascending = np.sort(self.values) if self.weights is None else self.values[self.order()]
        starts = np.flatnonzero(_changes(ascending))
        if self.weights is None:
            return np.asarray(ascending[starts[np.diff(starts, append=len(ascending)).argmax()]])
        weight = np.add.reduceat(self.weights[self.order()], starts)
        return np.asarray(ascending[starts[(weight >= weight.max() * (1 - TIE_TOLERANCE)).argmax()]])


def _narrowed_bracket(values: Floats, weights: Floats, q: Floats, method: Method) -> tuple[Floats, Floats, Floats]:
    """Sorts only the values near where a pilot sample puts the quantile. If it lies elsewhere, a bound is infinite."""
    pilot = np.linspace(0, len(values) - 1, PILOT_ROWS).astype(np.intp)
    pilot = pilot[values[pilot].argsort()]
    low, high = bracket(values[pilot], weights[pilot], np.clip(q + PILOT_MARGINS, 0, 1), "averaged_inverted_cdf")[0]
    below, above = values < low, values > high
    near = np.flatnonzero(~(below | above))
    near = near[values[near].argsort()]
    lumped = np.concatenate([[np.einsum("i,i", weights, below)], weights[near], [np.einsum("i,i", weights, above)]])
    return bracket(np.concatenate([[-np.inf], values[near], [np.inf]]), lumped, q, method)


def _unweighted_bracket(values: Floats, q: Floats, method: Method) -> tuple[Floats, Floats, Floats]:
    """The rows are on the last axis."""
    size = values.shape[-1]
    if method == "linear":
        place = (size - 1) * q
    else:
        place = np.clip((np.ceil(size * q) - 1 + np.floor(size * q)) / 2, 0, size - 1)
    lower, upper = np.floor(place).astype(np.intp), np.ceil(place).astype(np.intp)
    if len(q) > 1:
        # NumPy vectorises a sort and a single partition, but not a partition at several places.
        ascending = np.sort(values)
        return ascending[..., lower], ascending[..., upper], place - lower
    parted = np.partition(values, upper[0])
    return parted[..., : lower[0] + 1].max(axis=-1, keepdims=True), parted[..., upper], place - lower


def _changes(ascending: Floats) -> Any:
    """Where a run of equal values starts, along the last axis."""
    starts = np.ones(ascending.shape, np.bool_)
    np.not_equal(ascending[..., 1:], ascending[..., :-1], out=starts[..., 1:])
    return starts


@dataclass(frozen=True)
class RankMoments(Summary):
    """The second moments of the ranks of a term's two columns. A rank is the weight below, and half of that tied."""

    left: Floats
    right: Floats
    covariance: Floats

    @classmethod
    def summarise(cls, rows: Rows[Any], weights: Weights, term: Term) -> Self:
        codes = rows.memo((cls, term), lambda: [_rank_codes(column) for column in term.of(rows)])
        if weights is not None:
            weights = weights * near_reciprocal(weights.sum(axis=-1, keepdims=True))
            weights = weights[..., None, :] if codes[0].ndim == 2 else weights
        left, right = (_centred_ranks(each, weights) for each in codes)
        weighted_left, weighted_right = (ranks if weights is None else ranks * weights for ranks in (left, right))
        return cls(np.vecdot(weighted_left, left), np.vecdot(weighted_right, right), np.vecdot(weighted_left, right))


def _rank_codes(column: Floats) -> Ints:
    """Each value's position among the distinct ones, with the rows on the last axis."""
    values = np.ascontiguousarray(column.T)
    order = values.argsort()
    codes = np.empty_like(order)
    np.put_along_axis(codes, order, np.cumsum(_changes(np.take_along_axis(values, order, -1)), axis=-1) - 1, -1)
    return codes


def _centred_ranks(codes: Ints, weights: Weights) -> Floats:
    """Twice each rank less the mean rank: the weight below less the weight above, which is exactly 0 for a constant."""
    size = codes.shape[-1]
    if weights is None and (codes.max(axis=-1) == size - 1).all():
        return np.asarray(2.0 * codes - (size - 1))
    cells = codes if codes.ndim == 1 else codes + size * np.arange(len(codes))[:, None]
    batch = () if weights is None else weights.shape[: weights.ndim - codes.ndim]
    spread = None if weights is None else np.broadcast_to(weights, batch + codes.shape).reshape(*batch, -1)
    tied = tally(cells.ravel(), cells.size, spread).reshape(batch + codes.shape)
    reached = np.cumsum(tied, axis=-1)
    ranks = (reached - tied) - (reached[..., -1:] - reached)
    return np.asarray(ranks.reshape(*batch, -1).take(cells, axis=-1))
