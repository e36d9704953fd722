"""Splits a difference into a contrast, which has its sign and is tested, and a part that only sets its size.

The difference of two R² is that of the squared errors over a variance. A test of the whole would carry the noise of
that variance, and an interval of the errors alone would lack it.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from scoreline.core.arrays import Floats, for_each_row
from scoreline.core.caching import cached_property
from scoreline.core.inference.comparison.pairs import Contender, Contributions, difference_of
from scoreline.core.inference.intervals.endpoints import SCALES, Scale
from scoreline.core.inference.intervals.influence import shared_influence

STEEPEST = 1e9


def _in_proportion(contrast: Floats, change: Floats) -> Floats:
    return contrast * np.exp(change)


@dataclass(frozen=True)
class Contrast:
    value: Floats
    parts: tuple[Floats, Floats]
    """What each row adds to either model's side of it."""

    slope: Floats | float = 1.0
    """About how much it moves with either value."""

    is_linear: bool = True
    """Whether it is a mean of per-row terms wherever the two values, or their numerators or squares, are."""

    size: Floats | None = None
    """The contributions to the other part, if there is one."""

    difference: Callable[[Floats, Floats], Floats] = _in_proportion
    """From a contrast, and a change in the other part."""

    @cached_property
    def contributions(self) -> Floats:
        return self.parts[0] - self.parts[1]


def contrast_of(a: Contender, b: Contender, own: tuple[Contributions, Contributions]) -> Contrast:
    scale, weights = a.method.scale if a.method else "plain", a.evidence.powered().weights
    origin, parts = int(scale == "shortfall"), [each.values for each in own]
    size = _denominator(a, b, origin) if own[0].by_row and (origin or a.scorer.metric.bounds == (0, None)) else None
    if size is not None:
        parts = [
            part - for_each_row(each.value - origin, weights) * size for part, each in zip(parts, (a, b), strict=True)
        ]
    elif scale not in ("plain", "square", "jaccard"):
        return _on_scale(a, b, own, scale)
    if scale == "square":
        # The difference of the squares, over the sum of the roots.
        shares = (np.nan_to_num(2 * each.value / (a.value + b.value)) for each in (a, b))
        parts = [part * for_each_row(share, weights) for part, share in zip(parts, shares, strict=True)]
    return Contrast(difference_of(a, b), (parts[0], parts[1]), size=size)


def _denominator(a: Contender, b: Contender, origin: int) -> Floats | None:
    """Each row's relative influence on both values' distance from `origin`, through the summaries that they share."""
    if (shared := shared_influence((a.scorer, b.scorer), (a.evidence, b.evidence))) is None:
        return None
    total = a.value + b.value - 2 * origin
    return np.asarray(shared * for_each_row(np.where(total == 0, 0, 1 / total), a.evidence.powered().weights))


def _on_scale(a: Contender, b: Contender, own: tuple[Contributions, Contributions], scale: Scale) -> Contrast:
    """The other part is the middle of the two values on the scale of their intervals."""
    transform, values, weights = SCALES[scale], np.stack([a.value, b.value]), a.evidence.powered().weights
    points, slopes = transform.forward(values), transform.slope(values)
    # Where a value is at an end of the scale, as a correlation of 1 is, both stay as they are.
    is_plain = ~(np.isfinite(points) & (np.abs(slopes) < STEEPEST)).all(axis=0)
    points, slopes = np.where(is_plain, values, points), np.where(is_plain, 1, slopes)
    first, second = (each.values * for_each_row(slope, weights) for each, slope in zip(own, slopes, strict=True))
    middle = points.mean(axis=0)

    def difference(contrast: Floats, change: Floats) -> Floats:
        first, second = (transform.back(middle + change + half) for half in (contrast / 2, -contrast / 2))
        return np.where(is_plain, contrast, first - second)

    value = np.where(difference_of(a, b) == 0, 0, points[0] - points[1])
    return Contrast(value, (first, second), slopes.mean(axis=0), False, (first + second) / 2, difference)
