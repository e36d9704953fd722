"""Intervals for a difference or a ratio, from the intervals of its two terms (Zou and Donner 2008; Zou 2010)."""

import numpy as np

from scoreline.core.arrays import Floats
from scoreline.core.inference.intervals.endpoints import Ends


def difference_ends(a: Floats, of_a: Ends, b: Floats, of_b: Ends, correlation: Floats | float = 0) -> Ends:
    """Of a - b. An end that either interval leaves open stays open."""

    def reach(first: Floats, second: Floats) -> Floats:
        joint = np.hypot(first - correlation * second, np.sqrt(1 - correlation**2) * second)
        return np.where(np.isinf(first + second), np.inf, joint)

    return a - b - reach(a - of_a[0], of_b[1] - b), a - b + reach(of_a[1] - a, b - of_b[0])


def ratio_ends(a: Floats, of_a: Ends, b: Floats, of_b: Ends) -> Ends:
    """Of a / b, for independent values that cannot be negative: the ratios r at which a - r b could be 0."""

    def least(top: Floats, lowest: Floats, bottom: Floats, highest: Floats) -> Floats:
        room = np.maximum(lowest, 0) * (2 * top - np.maximum(lowest, 0))
        root = np.sqrt(np.maximum((top * bottom) ** 2 - room * highest * (2 * bottom - highest), 0))
        return np.where(room == 0, 0, room / (top * bottom + root))

    return least(a, of_a[0], b, of_b[1]), 1 / least(b, of_b[0], a, of_a[1])
