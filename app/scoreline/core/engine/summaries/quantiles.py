"""Quantiles under weights."""

from typing import Literal, TypeAlias

import numpy as np

from scoreline.core.arrays import AnyWeights, Floats, Ints, groups_in, row_weights
from scoreline.core.segments import count_leading

QuantileMethod: TypeAlias = Literal["linear", "averaged_inverted_cdf"]

TIE_TOLERANCE = 1e-13
"""A share of the total weight below which a difference is rounding: three weights of 0.3 are half of six."""


def quantiles(values: Floats, weights: AnyWeights, q: Floats, method: QuantileMethod) -> Floats:
    """NumPy's quantiles of a flat column, or of each group in it. `linear` takes the weights as repeated rows."""
    return between(*unsorted_bracket(values, weights, q, method))


def unsorted_bracket(
    values: Floats, weights: AnyWeights, q: Floats, method: QuantileMethod
) -> tuple[Floats, Floats, Floats]:
    each, groups = row_weights(weights), groups_in(weights)
    if groups:
        values, each = groups.padded(values, np.inf), groups.padded(np.ones(len(values)) if each is None else each, 0)
    if row_weights(weights) is None:
        return bracket(np.sort(values), np.ones(len(values)) if each is None else each, q, method)
    assert each is not None
    order = np.argsort(values)
    return bracket(np.take_along_axis(values, order, -1), np.take_along_axis(each, order, -1), q, method)


def bracket(values: Floats, weights: Floats, q: Floats, method: QuantileMethod) -> tuple[Floats, Floats, Floats]:
    """The two ascending `values` that each quantile lies between, and how far along, for each replicate or group."""
    reached = np.cumsum(weights, axis=-1)
    total = reached[..., -1:]
    if method == "linear":
        place = (total - 1) * q
        lower = np.floor(place)
        marks, share = (lower, np.minimum(lower + 1, total - 1)), place - lower
    else:
        slack, last = TIE_TOLERANCE * total, np.nextafter(total, 0)
        marks, share = (np.maximum(total * q - slack, 0), np.minimum(total * q + slack, last)), np.full(q.shape, 0.5)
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
