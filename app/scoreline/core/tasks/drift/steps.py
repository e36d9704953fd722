"""Distribution functions of numbers, and the gaps between two of them."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from scoreline.core.arrays import Floats, Weights
from scoreline.core.caching import cached_property


@dataclass(frozen=True)
class Steps:
    values: Floats
    """Ascending."""

    reached: Floats
    """The share of the weight before each value, and after the last, for each replicate."""

    @classmethod
    def of(cls, values: Floats, weights: Weights) -> Self:
        """NaN is left out."""
        present = len(values) - np.count_nonzero(np.isnan(values))
        if weights is None:
            return cls(np.sort(values)[:present], np.arange(present + 1) / present)
        order = values.argsort()[:present]
        reached = np.cumulative_sum(weights.take(order, axis=-1), axis=-1, include_initial=True)
        return cls(values[order], reached / reached[..., -1:])

    @property
    def centre(self) -> float:
        return float(self.values[len(self.values) // 2])

    @cached_property
    def spread(self) -> Floats:
        """The area under the standard error that one row would give the distribution function."""
        inner = self.reached[..., 1:-1]
        return np.asarray(np.sqrt(inner * (1 - inner)) @ np.diff(self.values))

    @cached_property
    def integral(self) -> Floats:
        """Of the quantile function up to each of `reached`. Without its `centre`, a large offset would cost digits."""
        return np.cumulative_sum((self.values - self.centre) * np.diff(self.reached), include_initial=True)


def gaps_between(current: Steps, reference: Steps) -> tuple[Floats, Floats]:
    """The widest gap, and the area. Only current values are visited, so a small group is quick beside any reference."""
    values, before, after = current.values, current.reached[..., :-1], current.reached[..., 1:]
    below, up_to = (reference.reached[reference.values.searchsorted(values, side)] for side in ("left", "right"))
    widest = np.maximum(after - up_to, below - before).max(axis=-1)
    # The area is the same between the quantile functions. A value holds from `before` to `after`, and the
    # reference's quantiles pass it at `crossing`.
    crossing = np.clip(below, before, after)
    ends, middle = (np.interp(at, reference.reached, reference.integral) for at in (current.reached, crossing))
    areas = (values - reference.centre) * (2 * crossing - before - after) + ends[..., :-1] + ends[..., 1:] - 2 * middle
    return np.maximum(widest, 0), np.maximum(areas.sum(axis=-1), 0)
