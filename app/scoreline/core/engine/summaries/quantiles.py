"""Quantiles under weights."""

from typing import Literal, TypeAlias

import numpy as np

from scoreline.core.arrays import Floats, Ints, Weights

Method: TypeAlias = Literal["linear", "averaged_inverted_cdf"]

TIE_TOLERANCE = 1e-13
"""A share of the total weight below which a difference is rounding: three weights of 0.3 are half of six."""


def quantiles(values: Floats, weights: Weights, q: Floats, method: Method) -> Floats:
    """NumPy's quantiles of a flat column under one set of weights. `linear` takes the weights as repeated rows."""
    if weights is None:
        return between(*bracket(np.sort(values), np.ones(len(values)), q, method))
    order = np.argsort(values)
    return between(*bracket(values[order], weights[order], q, method))


def bracket(values: Floats, weights: Floats, q: Floats, method: Method) -> tuple[Floats, Floats, Floats]:
    """The two ascending `values` that each quantile lies between, and how far along it lies, for each replicate."""
    reached = np.cumsum(weights, axis=-1)
    total = reached[..., -1:]
    if method == "linear":
        place = (total - 1) * q
        lower = np.floor(place)
        marks, share = (lower, np.minimum(lower + 1, total - 1)), place - lower
    else:
        slack, last = TIE_TOLERANCE * total, np.nextafter(total, 0)
        marks, share = (np.maximum(total * q - slack, 0), np.minimum(total * q + slack, last)), np.full(len(q), 0.5)
        marks = (np.where(q == 1, last, marks[0]), np.where(q == 0, 0, marks[1]))
    low, high = (values[_first_past(reached, mark)] for mark in marks)
    return low, high, share


def between(low: Floats, high: Floats, share: Floats) -> Floats:
    # Halving first keeps the gap between two huge values finite.
    half_gap = high / 2 - low / 2
    return np.where(share < 0.5, low + half_gap * (2 * share), high - half_gap * (2 * (1 - share)))


def _first_past(reached: Floats, marks: Floats) -> Ints:
    if reached.ndim == 2:
        return np.array([_first_past(*pair) for pair in zip(reached, marks, strict=True)])
    return np.minimum(np.searchsorted(reached, marks, side="right"), len(reached) - 1)
