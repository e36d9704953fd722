"""Quantiles under weights, and the summaries that keep every value for them or for ranks. They cannot merge."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Literal, Self, TypeAlias, cast

import numpy as np

from scoreline.core.arrays import (
    AnyWeights,
    Floats,
    GroupWeights,
    Ints,
    Weights,
    count_leading,
    for_each_row,
    groups_in,
    in_groups,
    or_ones,
    reduce_rows,
    row_weights,
    run_starts,
    tally,
)
from scoreline.core.caching import cached_property
from scoreline.core.engine.rows import Rows
from scoreline.core.engine.summaries.base import Summary, Term

QuantileMethod: TypeAlias = Literal["linear", "averaged_inverted_cdf"]
"""Types 7 and 2 of Hyndman and Fan (1996)."""

Bracket: TypeAlias = tuple[Floats, Floats, Floats]
"""The two values that each quantile (the last axis) lies between, and how far along it lies."""

TIE_TOLERANCE = 1e-13
"""A share of the total weight below which a difference is rounding: three weights of 0.3 are half of six."""


def quantiles(values: Floats, weights: AnyWeights, q: Floats, method: QuantileMethod) -> Floats:
    """NumPy's quantiles of a flat column, or of each group in it. `linear` takes the weights as repeated rows."""
    return between(*unsorted_bracket(values, weights, q, method))


def unsorted_bracket(values: Floats, weights: AnyWeights, q: Floats, method: QuantileMethod) -> Bracket:
    each = row_weights(weights)
    ordered = or_ones(each, len(values))
    if groups := groups_in(weights):
        values = groups.padded(values, np.inf)
        ordered = groups.padded(ordered, 0)
    if each is None:
        return bracket(np.sort(values), ordered, q, method)
    order = np.argsort(values)
    return bracket(np.take_along_axis(values, order, -1), np.take_along_axis(ordered, order, -1), q, method)


def bracket(values: Floats, weights: Floats, q: Floats, method: QuantileMethod) -> Bracket:
    """Among ascending `values`, for each replicate or group."""
    reached = np.cumsum(weights, axis=-1)
    total = reached[..., -1:]
    if method == "linear":
        place = (total - 1) * q
        lower = np.floor(place)
        marks = (lower, np.minimum(lower + 1, total - 1))
        share = place - lower
    else:
        slack = TIE_TOLERANCE * total
        last = np.nextafter(total, 0)
        marks = (np.maximum(total * q - slack, 0), np.minimum(total * q + slack, last))
        share = np.full(q.shape, 0.5)
        marks = (np.where(q == 1, last, marks[0]), np.where(q == 0, 0, marks[1]))
    places = (_first_past(reached, mark) for mark in marks)
    low, high = (values[place] if values.ndim == 1 else np.take_along_axis(values, place, -1) for place in places)
    return low, high, share


def between(low: Floats, high: Floats, share: Floats) -> Floats:
    # Halving first keeps the gap between two huge values finite.
    half_gap = high / 2 - low / 2
    return np.where(share < 0.5, low + half_gap * (2 * share), high - half_gap * (2 * (1 - share)))


def _first_past(reached: Floats, marks: Floats) -> Ints:
    if reached.ndim == 2:
        starts = np.arange(0, reached.size, reached.shape[1]).repeat(marks.shape[1])
        last = np.full(marks.size, reached.shape[1] - 1)
        return count_leading(reached.ravel(), starts, last, np.less_equal, marks.ravel()).reshape(marks.shape)
    return np.minimum(np.searchsorted(reached, marks, side="right"), len(reached) - 1)


HALF = np.array([0.5])
PILOT_ROWS = 2048
PILOT_MARGINS = np.array([-0.05, 0.05])


@dataclass(frozen=True)
class Distribution(Summary):
    values: Floats
    """In the order of the rows."""

    weights: AnyWeights
    method: QuantileMethod
    order: Callable[[], Ints]
    """What sorts each column. Only weights need it, and all replicates share it."""

    by_group = True

    @classmethod
    def summarise(cls, rows: Rows[Any], weights: AnyWeights, term: Term) -> Self:
        values = term.of(rows)
        method: QuantileMethod = "averaged_inverted_cdf" if rows.context.weighted else "linear"
        return cls(values, weights, method, lambda: rows.memo((cls, term), lambda: values.argsort(axis=0)))

    def of(self, values: Floats) -> Self:
        """The distribution of other values under the same weights."""
        return type(self)(values, self.weights, self.method, lambda: values.argsort(axis=0))

    def bracket(self, q: Floats, method: QuantileMethod) -> Bracket:
        weights = self.weights
        if weights is None:
            return _unweighted_bracket(self.values.T, q, method)
        if self.values.ndim == weights.ndim == len(q) == 1 and len(self.values) > 8 * PILOT_ROWS:
            found = _narrowed_bracket(self.values, cast(Floats, weights), q, method)
            if np.isfinite(found).all():
                return found

        def of_output(output: Any) -> Bracket:
            if isinstance(weights, GroupWeights):
                return unsorted_bracket(self.values[:, *output], weights, q, method)
            order = self.order()[:, *output]
            return bracket(self.values[order, *output], weights.take(order, axis=-1), q, method)

        if self.values.ndim == 1:
            return of_output(())
        outputs = [np.broadcast_arrays(*of_output((output,))) for output in range(self.values.shape[1])]
        low, high, share = np.stack(outputs, axis=-2)
        return low, high, share

    def for_each_row(self, figures: Floats) -> Floats:
        """What was found for each group, in a shape that broadcasts against `values`."""
        return for_each_row(figures, self.weights)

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
        """The least of the values that have the most weight, in a flat column and not for replicates."""
        each = row_weights(self.weights)
        groups = groups_in(self.weights)
        order = groups.order(self.values) if groups else slice(None) if each is None else self.order()
        ascending = np.sort(self.values) if self.weights is None else self.values[order]
        opens = run_starts(ascending)
        opens[groups.starts if groups else 0] = True
        starts = np.flatnonzero(opens)
        weight = np.diff(starts, append=len(ascending)) if each is None else np.add.reduceat(each[order], starts)
        runs = in_groups(None, groups and groups.among(starts))
        heaviest = for_each_row(reduce_rows(np.maximum, weight, runs), runs)
        candidates = np.where(weight >= heaviest * (1 - TIE_TOLERANCE), ascending[starts], np.inf)
        return reduce_rows(np.minimum, candidates, runs)


def _narrowed_bracket(values: Floats, weights: Floats, q: Floats, method: QuantileMethod) -> Bracket:
    """Sorts only the values near where a pilot sample puts the quantile. If it lies elsewhere, a bound is infinite."""
    pilot = np.linspace(0, len(values) - 1, PILOT_ROWS).astype(np.intp)
    pilot = pilot[values[pilot].argsort()]
    low, high = bracket(values[pilot], weights[pilot], np.clip(q + PILOT_MARGINS, 0, 1), "averaged_inverted_cdf")[0]
    below = values < low
    above = values > high
    near = np.flatnonzero(~(below | above))
    near = near[values[near].argsort()]
    pooled = np.concatenate([[np.einsum("i,i", weights, below)], weights[near], [np.einsum("i,i", weights, above)]])
    return bracket(np.concatenate([[-np.inf], values[near], [np.inf]]), pooled, q, method)


def _unweighted_bracket(values: Floats, q: Floats, method: QuantileMethod) -> Bracket:
    """The rows are on the last axis."""
    size = values.shape[-1]
    if method == "linear":
        place = (size - 1) * q
    else:
        place = np.clip((np.ceil(size * q) - 1 + np.floor(size * q)) / 2, 0, size - 1)
    lower = np.floor(place).astype(np.intp)
    upper = np.ceil(place).astype(np.intp)
    if len(q) > 1:
        # NumPy vectorises a sort and a single partition, but not a partition at several places.
        ascending = np.sort(values)
        return ascending[..., lower], ascending[..., upper], place - lower
    parted = np.partition(values, upper[0])
    return parted[..., : lower[0] + 1].max(axis=-1, keepdims=True), parted[..., upper], place - lower


@dataclass(frozen=True)
class RankMoments(Summary):
    """The second moments of the ranks of a term's two columns. A rank is the weight below, and half of that tied."""

    left: Floats
    right: Floats
    covariance: Floats

    by_group = True

    @classmethod
    def summarise(cls, rows: Rows[Any], weights: AnyWeights, term: Term) -> Self:
        columns = term.of(rows)
        has_outputs = columns[0].ndim == 2
        if isinstance(weights, GroupWeights):
            groups = weights.groups
            each = weights.each
            codes = [_rank_codes(np.moveaxis(groups.padded(column, np.inf), 1, -1)) for column in columns]
            weights = groups.padded(or_ones(each, len(columns[0])), 0)
        else:
            codes = rows.memo((cls, term), lambda: [_rank_codes(column.T) for column in columns])
        if weights is not None and has_outputs:
            weights = weights[..., None, :]
        left, right = (_centred_ranks(each, weights) for each in codes)
        weighted_left, weighted_right = (ranks if weights is None else ranks * weights for ranks in (left, right))
        return cls(np.vecdot(weighted_left, left), np.vecdot(weighted_right, right), np.vecdot(weighted_left, right))


def _rank_codes(rows_last: Floats) -> Ints:
    """Each value's position among the distinct ones, with the rows on the last axis."""
    values = np.ascontiguousarray(rows_last)
    order = values.argsort()
    codes = np.empty_like(order)
    np.put_along_axis(codes, order, np.cumsum(run_starts(np.take_along_axis(values, order, -1)), axis=-1) - 1, -1)
    return codes


def _centred_ranks(codes: Ints, weights: Weights) -> Floats:
    """Twice each rank less the mean rank: the weight below less the weight above, which is exactly 0 for a constant."""
    size = codes.shape[-1]
    if weights is None and (codes.max(axis=-1) == size - 1).all():
        return np.asarray(2.0 * codes - (size - 1))
    cells = codes if codes.ndim == 1 else codes + np.arange(0, codes.size, size).reshape(*codes.shape[:-1], 1)
    batch = () if weights is None else weights.shape[: weights.ndim - codes.ndim]
    spread = None if weights is None else np.broadcast_to(weights, batch + codes.shape).reshape(*batch, -1)
    tied = tally(cells.ravel(), cells.size, spread).reshape(batch + codes.shape)
    reached = np.cumsum(tied, axis=-1)
    ranks = (reached - tied) - (reached[..., -1:] - reached)
    return np.asarray(ranks.reshape(*batch, -1).take(cells, axis=-1))
