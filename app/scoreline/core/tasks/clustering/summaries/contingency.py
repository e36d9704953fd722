"""How the rows of each true class fall among the clusters."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from scoreline.core.arrays import AnyWeights, Bools, Floats, Ints, count_distinct, factorise, tally
from scoreline.core.caching import cached_property
from scoreline.core.engine.summaries.base import Summary
from scoreline.core.tasks.classification.summaries.confusion import Counts
from scoreline.core.tasks.clustering.rows import ClusterRows

ROUNDING = 16 * np.finfo(np.float64).eps


@dataclass(frozen=True)
class Margin:
    """The cells of a contingency table, gathered by class or by cluster."""

    groups: Ints
    """The group of each cell, among the groups that occur."""

    totals: Floats
    weight: Floats

    @classmethod
    def of(cls, codes: Ints, weight: Floats) -> Self:
        distinct, groups = factorise(codes)
        return cls(groups, tally(groups, len(distinct), weight), weight)

    @cached_property
    def entropy(self) -> Floats:
        """The entropy of the groups, in nats."""
        return Margin.of(np.zeros(self.totals.shape[-1], np.intp), self.totals).entropy_within

    @cached_property
    def entropy_within(self) -> Floats:
        """The entropy of the cells, given their group."""
        totals = self.totals[..., self.groups]
        shares = self.weight / totals
        # A share near 1 has lost the digits that its logarithm needs. The rest of its group still has them.
        is_major = shares > 0.75
        rest = tally(self.groups, self.totals.shape[-1], self.weight * ~is_major)[..., self.groups]
        logarithms = np.log(shares, out=np.zeros_like(shares), where=shares > 0)
        np.log1p(-rest / totals, out=logarithms, where=is_major)
        return np.asarray(0.0 - (self.weight / self.totals.sum(axis=-1, keepdims=True) * logarithms).sum(axis=-1))


@dataclass(frozen=True)
class Contingency(Summary):
    """The weight of each (class, cluster) cell. Only cells that occur are held, so many clusters cost little."""

    width: int
    cells: Ints
    """Class times `width`, plus cluster."""

    weight: Floats

    by_group = True

    @classmethod
    def summarise(cls, rows: ClusterRows, weights: AnyWeights) -> Self:
        width = len(rows.context.clusters)
        if weights is None:
            return cls(width, *count_distinct(rows.classes * width + rows.clusters))
        cells, codes = rows.memo(cls, lambda: factorise(rows.classes * width + rows.clusters))
        return cls(width, cells, tally(codes, len(cells), weights))

    def merge(self, other: Self) -> Self:
        cells, codes = factorise(np.concatenate([self.cells, other.cells]))
        weight = tally(codes, len(cells), np.concatenate([self.weight, other.weight], axis=-1))
        return type(self)(self.width, cells, weight)

    @cached_property
    def classes(self) -> Margin:
        return Margin.of(self.cells // self.width, self.weight)

    @cached_property
    def clusters(self) -> Margin:
        return Margin.of(self.cells % self.width, self.weight)

    @cached_property
    def information(self) -> Floats:
        """The mutual information, taken from the smaller entropy so that its rounding is small beside both."""
        classes, clusters = self.classes, self.clusters
        entropy = np.minimum(classes.entropy, clusters.entropy)
        left = np.where(classes.entropy <= clusters.entropy, clusters.entropy_within, classes.entropy_within)
        return np.where(entropy - left > ROUNDING * entropy, entropy - left, 0.0)

    @property
    def matches(self) -> Bools:
        """Whether the clusters are the classes under other names."""
        return np.asarray((self.classes.entropy_within == 0) & (self.clusters.entropy_within == 0))

    @cached_property
    def pairs(self) -> Counts:
        """Ordered pairs of rows: positive when they share a class, predicted positive when they share a cluster."""
        return Counts(*((self.weight * partners).sum(axis=-1) for partners in self.partners))

    @property
    def partners(self) -> tuple[Floats, ...]:
        """For a row of each cell, how many others make a tp, fp, fn and tn with it. Sums of these never cancel."""
        classmates, neighbours = (side.totals[..., side.groups] - self.weight for side in (self.classes, self.clusters))
        strangers = self.weight.sum(axis=-1, keepdims=True) - self.weight - classmates - neighbours
        return self.weight - 1, neighbours, classmates, strangers
