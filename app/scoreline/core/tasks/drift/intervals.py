"""Intervals for distances, which chance pushes upwards, and most of all near 0.

A distance is convex in the two distributions, so it falls short of the true one by no more than one normal error.
By the triangle inequality, it exceeds it by no more than the distance that chance alone makes.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, Self, cast

import numpy as np

from scoreline.core.arrays import Floats
from scoreline.core.engine.summaries.base import Sample, Unbatched
from scoreline.core.inference.intervals.endpoints import Ends, critical
from scoreline.core.inference.intervals.evidence import Evidence
from scoreline.core.inference.intervals.method import IntervalSettings, Method, PointEstimate
from scoreline.core.tasks.drift.rows import Binned, Gaps
from scoreline.core.tasks.drift.significance import Shares

EMPTY_SHARE = 1e-4
"""What the share of an empty bin counts as in PSI."""


@dataclass(frozen=True)
class Distance:
    """That of one column. Each public method gives the ends for one metric."""

    value: Floats
    sample: Sample[Any]
    column: int
    level: float

    @property
    def _sides(self) -> tuple[Shares, Shares]:
        own, bins, _ = self.sample.summary(Binned).columns[self.column]
        return own, bins.reference

    def _over_bins(self, factor: float) -> Ends:
        """The distance that chance stays within, and the margin of one normal error.

        The square of the distance is at most about `factor` times Pearson's divergence.
        """
        from scipy.special import chdtri

        own, other = self._sides
        error = np.sqrt(factor * (1 / own.size + 1 / other.size))[..., 0]
        # One bin more than was seen, since a sample of one category may come from two.
        bins = np.count_nonzero(own.weight + other.weight, axis=-1)
        return error * np.sqrt(chdtri(bins, (1 - self.level) / 2)), error * critical(self.level)

    def _of_present_cells(self) -> Floats:
        """The square root of 1 / n + 1 / m."""
        return np.asarray(np.sqrt(sum(1 / (side.size[..., 0] * (1 - side.weight[..., -1])) for side in self._sides)))

    def total_variation(self) -> Ends:
        chance, margin = self._over_bins(1 / 4)
        return self.value - chance, self.value + margin

    def jensen_shannon(self) -> Ends:
        chance, margin = self._over_bins(1 / (8 * np.log(2)))
        return _euclidean_low(self.value**2, chance, margin), self.value + margin

    def stability(self) -> Ends:
        """The root of PSI is the distance. A bin that is nearly empty on one side makes it vary more than Pearson's.

        The low end starts from PSI with one more row in each bin, since one that is empty by chance adds without limit.
        """
        own, other = sides = self._sides
        logs = np.log(np.maximum(own.weight, EMPTY_SHARE) / np.maximum(other.weight, EMPTY_SHARE))
        squares = (np.abs(logs) + 1 - np.exp(-np.abs(logs))) ** 2
        variance = sum((side.weight * squares / side.size).sum(axis=-1) for side in sides)
        error = np.sqrt(variance / (4 * ((own.weight - other.weight) * logs).sum(axis=-1)))
        chance, least = self._over_bins(1)
        margin = np.fmax(critical(self.level) * error, least)
        p, q = (side.weight + 1 / np.minimum(own.size, other.size) for side in sides)
        start = np.minimum(self.value, ((p - q) * np.log(p / q)).sum(axis=-1))
        return _euclidean_low(start, chance * margin / least, margin) ** 2, (np.sqrt(self.value) + margin) ** 2

    def widest_gap(self) -> Ends:
        """By the inequality of Dvoretzky, Kiefer and Wolfowitz."""
        error = self._of_present_cells() / 2
        return self.value - error * np.sqrt(2 * np.log(2 / (1 - self.level))), self.value + critical(self.level) * error

    def area(self) -> Ends:
        margin = critical(self.level) * self._of_present_cells() * self.sample.summary(Gaps).spread[..., self.column]
        return self.value - margin, self.value + margin


def _euclidean_low(square: Floats, chance: Floats, margin: Floats) -> Floats:
    """Where chance in other directions than that of the change adds to the distance only by Pythagoras."""
    return np.maximum(np.sqrt(np.maximum(square - chance**2 + margin**2, 0)) - margin, 0)


@dataclass(frozen=True, kw_only=True)
class Triangle(Method):
    name = "triangle"

    around: Callable[[Distance], Ends]

    @classmethod
    def ends(cls, estimates: Sequence[PointEstimate], evidence: Evidence, settings: IntervalSettings) -> Iterator[Ends]:
        for each in estimates:
            around = cast(Self, each.method).around
            column = each.scorer.place or 0
            try:
                yield around(Distance(each.value, evidence.observations.sample, column, settings.level))
            except Unbatched:
                ends = np.full((2, len(evidence.each)), np.nan)
                for group in np.flatnonzero(each.wanted):
                    sample = evidence.each[group].observations.sample
                    ends[:, group] = around(Distance(each.value[group], sample, column, settings.level))
                yield ends[0], ends[1]
