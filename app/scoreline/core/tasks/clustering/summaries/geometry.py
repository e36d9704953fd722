"""Where the clusters lie: their centres and spread, and how well each row sits in its own."""

from dataclasses import dataclass
from typing import Annotated, Self, TypeAlias

import numpy as np

from scoreline.core.arrays import Floats, Ints, Weights, factorise, grouping_order
from scoreline.core.columns import Column
from scoreline.core.engine.summaries.base import Summary
from scoreline.core.errors import Invalid
from scoreline.core.tasks.clustering.rows import ClusterRows
from scoreline.core.tasks.clustering.summaries.distances import DistanceName, distances

MOST_SHUFFLED = 20_000_000

Distance: TypeAlias = Annotated[
    DistanceName, "The distance between two rows. With `precomputed`, `features` is the square matrix of distances."
]


@dataclass(frozen=True)
class Grouped:
    """The rows that have weight, a cluster after another."""

    order: Ints
    clusters: Ints
    starts: Ints
    weights: Floats

    @classmethod
    def of(cls, clusters: Ints, weights: Weights) -> Self:
        order = np.arange(len(clusters)) if weights is None else np.flatnonzero(weights)
        distinct, codes = factorise(clusters[order])
        by_cluster = grouping_order(codes, len(distinct))
        order, codes = order[by_cluster], codes[by_cluster]
        starts = np.searchsorted(codes, np.arange(len(distinct)))
        return cls(order, codes, starts, np.ones(len(order)) if weights is None else weights[order])

    def totals(self, values: Floats) -> Floats:
        return np.add.reduceat(values, self.starts)


@dataclass(frozen=True)
class Scatter(Summary):
    """Each cluster's weight, centre and spread. It needs two passes over the rows, so it does not merge."""

    weight: Floats
    anchors: Floats
    offsets: Floats
    """A centre is one of its cluster's points plus an offset, which together hold more digits than their sum could."""

    mean_distance: Floats
    mean_square: Floats
    """Like `mean_distance`, from the centre."""

    @classmethod
    def summarise(cls, rows: ClusterRows, weights: Weights) -> Self:
        grouped = Grouped.of(rows.clusters, weights)
        weight = grouped.totals(grouped.weights)
        shares = grouped.weights / weight[grouped.clusters]
        gaps = rows.points.take(grouped.order, axis=0)
        anchors = gaps[grouped.starts]
        gaps -= anchors.take(grouped.clusters, axis=0)
        offsets = grouped.totals(gaps * shares[:, None])
        gaps -= offsets.take(grouped.clusters, axis=0)
        squares = np.einsum("ij,ij->i", gaps, gaps)
        return cls(
            weight, anchors, offsets, grouped.totals(shares * np.sqrt(squares)), grouped.totals(shares * squares)
        )

    def between(self, others: Ints | int) -> Floats:
        """The vector from another cluster's centre to each cluster's."""
        return np.asarray((self.anchors - self.anchors[others]) + (self.offsets - self.offsets[others]))


@dataclass(frozen=True)
class Silhouettes(Summary):
    """The silhouette of each row. Every row depends on all the others, so it does not merge."""

    values: Floats
    mean: float

    @classmethod
    def summarise(
        cls,
        rows: ClusterRows,
        weights: Weights,
        sampling: tuple[int, int] | None = None,
        *,
        metric: Distance = "euclidean",
    ) -> Self:
        """`sampling` is how many rows to draw, and the seed. Rows that are not drawn have no value."""
        if sampling:
            weights = _drawn(len(rows), weights, *sampling)
        grouped, points = Grouped.of(rows.clusters, weights), rows.points
        if metric == "precomputed":
            _check_distances(rows)
        values = np.full(len(rows), np.nan)
        if not 1 < len(grouped.starts) < grouped.weights.sum():
            return cls(values, np.nan)
        points = points[grouped.order]
        found = _silhouettes(
            points[:, rows.places[grouped.order]] if metric == "precomputed" else points, grouped, metric
        )
        values[grouped.order] = found
        return cls(values, float(np.average(found, weights=grouped.weights)))


def _silhouettes(points: Floats, grouped: Grouped, metric: DistanceName) -> Floats:
    sizes, is_repeated = grouped.totals(grouped.weights), (grouped.weights != 1).any()
    within, nearest = np.empty((2, len(points)))
    for rows, band in distances(points, metric):
        own = np.arange(len(band)), grouped.clusters[rows]
        to_itself = band[:, rows].diagonal().copy()
        if is_repeated:
            band *= grouped.weights
        sums = np.add.reduceat(band, grouped.starts, axis=1)
        within[rows] = sums[own] - to_itself
        sums[own] = np.inf
        nearest[rows] = (sums / sizes).min(axis=1)
    others = sizes[grouped.clusters] - 1
    within /= others
    return np.where((others == 0) | (within == nearest), 0, (nearest - within) / np.maximum(within, nearest))


def _drawn(size: int, repeats: Weights, wanted: int, seed: int) -> Weights:
    """How often each row is in a sample without replacement. It is scikit-learn's sample for the same seed."""
    total = size if repeats is None else int(repeats.sum())
    if wanted >= total:
        return repeats
    if total <= max(MOST_SHUFFLED, size):
        drawn = np.random.RandomState(seed).permutation(total)[:wanted]
    else:
        drawn = np.random.default_rng(seed).choice(total, wanted, replace=False)
    if repeats is not None:
        drawn = np.searchsorted(np.cumsum(repeats), drawn, side="right")
    return np.bincount(drawn, minlength=size).astype(np.float64)


def _check_distances(rows: ClusterRows) -> None:
    matrix = rows.features
    assert rows.context.features_shape
    height, width = rows.context.features_shape
    if height != width:
        detail = f"Precomputed distances are a square matrix, and features has {height} rows left and {width} columns."
        raise Invalid("shape_mismatch", detail, "features")
    if (negative := matrix < 0).any():
        detail = f"features holds the distance {matrix[negative][0]:g}. Distances cannot be negative."
        raise Invalid("out_of_domain", detail, "features", Column(matrix).first_row(negative))
    # A matrix computed in single precision has this much rounding on its diagonal.
    if (apart := matrix[np.arange(len(rows)), rows.places] > 1e-6 * matrix.max()).any():
        detail = "The diagonal of features is not 0. Precomputed values are distances, not similarities."
        raise Invalid("out_of_domain", detail, "features", int(apart.argmax()))
