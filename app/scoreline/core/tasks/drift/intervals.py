"""Intervals for distances, which chance pushes upwards, and most of all near 0.

A distance is convex in the two distributions, so it falls short of the true one by no more than one normal error.
By the triangle inequality, it exceeds it by no more than the distance that chance alone makes.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias, cast

import numpy as np

from scoreline.core.arrays import Floats
from scoreline.core.engine.summaries.base import Sample, Unbatched
from scoreline.core.inference.intervals.endpoints import Ends, critical
from scoreline.core.inference.intervals.evidence import Evidence
from scoreline.core.inference.intervals.method import IntervalSettings, Method, PointEstimate
from scoreline.core.tasks.drift.rows import EMPTY_SHARE, Binned, Gaps
from scoreline.core.tasks.drift.sides import Shares

Errors: TypeAlias = Callable[[Sample[Any], float], tuple[Floats, Floats]]
"""Given a level: the distance that chance alone stays within, and a standard error. The columns are the last axis."""


@dataclass(frozen=True, kw_only=True)
class Triangle(Method):
    name = "triangle"

    errors: Errors
    power: float = 1
    """The value to this power is a distance."""

    is_euclidean: bool = False
    """Whether chance in other directions than that of the change adds to the distance only by Pythagoras."""

    steadied: Callable[[Sample[Any]], Floats] | None = None
    """What the lower end starts from, if the value itself can leap up by chance."""

    @classmethod
    def ends(cls, estimates: Sequence[PointEstimate], evidence: Evidence, settings: IntervalSettings) -> Iterator[Ends]:
        for each in estimates:
            method = cast(Triangle, each.method)
            place = each.scorer.place or 0
            try:
                yield method._around(each.value, place, evidence.observations.sample, settings.level)
            except Unbatched:
                ends = np.full((2, len(evidence.each)), np.nan)
                for group in np.flatnonzero(each.wanted):
                    sample = evidence.each[group].observations.sample
                    ends[:, group] = method._around(each.value[group], place, sample, settings.level)
                yield ends[0], ends[1]

    def _around(self, value: Floats, column: int, sample: Sample[Any], level: float) -> Ends:
        chance, error = (figure[..., column] for figure in self.errors(sample, level))
        distance = value**self.power
        margin = critical(level) * error
        start = np.minimum(distance, self.steadied(sample)[..., column] ** self.power) if self.steadied else distance
        low = start - chance
        if self.is_euclidean:
            low = np.sqrt(np.maximum(start**2 - chance**2 + margin**2, 0)) - margin
        return np.maximum(low, 0) ** (1 / self.power), (distance + margin) ** (1 / self.power)


def _pairs(sample: Sample[Any]) -> list[tuple[Shares, Shares]]:
    return [(own, bins.reference) for own, bins, _ in sample.summary(Binned).columns]


def _over_bins(factor: float) -> Errors:
    """For a distance whose square is at most about `factor` times Pearson's divergence."""

    def errors(sample: Sample[Any], level: float) -> tuple[Floats, Floats]:
        from scipy.special import chdtri

        pairs = _pairs(sample)
        variance = factor * np.concatenate([1 / own.size + 1 / other.size for own, other in pairs], axis=-1)
        # One bin more than was seen, since a sample of one category may come from two.
        bins = np.stack([(own.weight + other.weight > 0).sum(axis=-1) for own, other in pairs], axis=-1)
        return np.sqrt(variance * chdtri(bins, (1 - level) / 2)), np.sqrt(variance)

    return errors


def _of_stability(sample: Sample[Any], level: float) -> tuple[Floats, Floats]:
    """A bin that is nearly empty on one side makes PSI vary more than Pearson's divergence does."""
    chance, error = _over_bins(1)(sample, level)
    columns = []
    for sides in _pairs(sample):
        p, q = (side.weight for side in sides)
        logs = np.log(np.maximum(p, EMPTY_SHARE) / np.maximum(q, EMPTY_SHARE))
        squares = (np.abs(logs) + 1 - np.exp(-np.abs(logs))) ** 2
        variance = sum((side.weight * squares).sum(axis=-1) / side.size[..., 0] for side in sides)
        columns.append(np.sqrt(variance / (4 * ((p - q) * logs).sum(axis=-1))))
    widening = np.fmax(np.stack(columns, axis=-1) / error, 1)
    return chance * widening, error * widening


def _steadied_stability(sample: Sample[Any]) -> Floats:
    """PSI with one more row in each bin, since a bin that is empty by chance adds to it without limit."""
    columns = []
    for own, other in _pairs(sample):
        p, q = (side.weight + 1 / np.minimum(own.size, other.size) for side in (own, other))
        columns.append(((p - q) * np.log(p / q)).sum(axis=-1))
    return np.stack(columns, axis=-1)


def _of_present_cells(sample: Sample[Any]) -> Floats:
    """The square root of 1 / n + 1 / m."""
    parts = [sum(1 / (side.size * (1 - side.weight[..., -1:])) for side in pair) for pair in _pairs(sample)]
    return np.sqrt(np.concatenate(parts, axis=-1))


def _of_widest_gap(sample: Sample[Any], level: float) -> tuple[Floats, Floats]:
    """By the inequality of Dvoretzky, Kiefer and Wolfowitz."""
    error = _of_present_cells(sample) / 2
    return error * np.sqrt(2 * np.log(2 / (1 - level))), error


def _of_area(sample: Sample[Any], level: float) -> tuple[Floats, Floats]:
    error = _of_present_cells(sample) * sample.summary(Gaps).spread
    return critical(level) * error, error


STABILITY = Triangle(errors=_of_stability, power=0.5, is_euclidean=True, steadied=_steadied_stability)
JENSEN_SHANNON = Triangle(errors=_over_bins(1 / (8 * np.log(2))), is_euclidean=True)
TOTAL_VARIATION = Triangle(errors=_over_bins(1 / 4))
WIDEST_GAP = Triangle(errors=_of_widest_gap)
AREA = Triangle(errors=_of_area)
