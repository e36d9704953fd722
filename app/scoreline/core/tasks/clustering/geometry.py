"""How tight the clusters are, and how far apart, with no true classes to go by."""

from dataclasses import dataclass
from typing import Annotated, Self, TypeAlias

import numpy as np
from annotated_types import Ge, Interval

from scoreline.core.arrays import Floats, Ints, Weights, factorise, grouping_order
from scoreline.core.columns import Column
from scoreline.core.engine.declaration import Family
from scoreline.core.engine.outcome import Outcome
from scoreline.core.engine.summaries.base import Sample, Summary
from scoreline.core.errors import Invalid
from scoreline.core.tasks.clustering.distances import DistanceName, distances
from scoreline.core.tasks.clustering.rows import ClusteringContext, ClusterRows

MOST_SHUFFLED = 20_000_000

Distance: TypeAlias = Annotated[
    DistanceName, "The distance between two rows. With `precomputed`, `features` is the square matrix of distances."
]


@dataclass(frozen=True)
class ByCluster:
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
        order = order[by_cluster]
        codes = codes[by_cluster]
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
        ordered = ByCluster.of(rows.clusters, weights)
        weight = ordered.totals(ordered.weights)
        shares = ordered.weights / weight[ordered.clusters]
        gaps = rows.points.take(ordered.order, axis=0)
        anchors = gaps[ordered.starts]
        gaps -= anchors.take(ordered.clusters, axis=0)
        offsets = ordered.totals(gaps * shares[:, None])
        gaps -= offsets.take(ordered.clusters, axis=0)
        squares = np.einsum("ij,ij->i", gaps, gaps)
        return cls(
            weight, anchors, offsets, ordered.totals(shares * np.sqrt(squares)), ordered.totals(shares * squares)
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
        ordered = ByCluster.of(rows.clusters, weights)
        points = rows.points
        if metric == "precomputed":
            _check_distances(rows)
        values = np.full(len(rows), np.nan)
        if not 1 < len(ordered.starts) < ordered.weights.sum():
            return cls(values, np.nan)
        points = points[ordered.order]
        found = _silhouettes(
            points[:, rows.places[ordered.order]] if metric == "precomputed" else points, ordered, metric
        )
        values[ordered.order] = found
        return cls(values, float(np.average(found, weights=ordered.weights)))


def _silhouettes(points: Floats, ordered: ByCluster, metric: DistanceName) -> Floats:
    sizes = ordered.totals(ordered.weights)
    is_repeated = (ordered.weights != 1).any()
    within, nearest = np.empty((2, len(points)))
    for rows, band in distances(points, metric):
        own = np.arange(len(band)), ordered.clusters[rows]
        to_itself = band[:, rows].diagonal().copy()
        if is_repeated:
            band *= ordered.weights
        sums = np.add.reduceat(band, ordered.starts, axis=1)
        within[rows] = sums[own] - to_itself
        sums[own] = np.inf
        nearest[rows] = (sums / sizes).min(axis=1)
    others = sizes[ordered.clusters] - 1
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


family = Family("clustering", merging=False, columns=("features", "y_pred"), weighted=False, batched=False)

DEGENERATE = "there is only one cluster, or every row is a cluster of its own"
NO_SILHOUETTE = f"{DEGENERATE}, or a distance is 0/0"
COINCIDENT = 1e-14
"""Two centres that are closer than this share of their clusters' spread differ only by rounding."""


@family.metric(better="higher", bounds=(-1, 1), undefined=NO_SILHOUETTE)
def silhouette(
    sample: Sample[ClusteringContext],
    *,
    metric: Distance = "euclidean",
    sample_size: Annotated[int | None, Ge(1), "Score this many rows, drawn at random, instead of all."] = None,
    random_state: Annotated[int, Interval(ge=0, lt=2**32), "The seed of that draw."] = 0,
) -> float:
    """Silhouette coefficient: the mean over rows of (b - a) / max(a, b). Its time grows with the square of the rows.

    a is a row's mean distance to the rest of its cluster, and b its mean distance to the nearest other cluster.
    A row that is alone in its cluster scores 0.
    """
    sampling = {"sampling": (sample_size, random_state)} if sample_size else {}
    return sample.summary(Silhouettes, metric=metric, **sampling).mean


@family.metric(bounds=(-1, 1), undefined=NO_SILHOUETTE)
def silhouette_samples(silhouettes: Silhouettes) -> Outcome:
    """Silhouette of each row: (b - a) / max(a, b). Its time grows with the square of the rows."""
    return Outcome(values=silhouettes.values)


@family.metric(better="higher", bounds=(0, None), undefined="there is only one cluster, or no cluster has any spread")
def calinski_harabasz(scatter: Scatter) -> float:
    """Calinski-Harabasz index of k clusters: (squares between them / (k - 1)) / (squares within them / (n - k))."""
    size = scatter.weight.sum()
    clusters = len(scatter.weight)
    within = scatter.weight @ scatter.mean_square
    if clusters == 1 or within == 0:
        return np.nan
    centres = scatter.between(int(scatter.weight.argmax()))
    between = scatter.weight @ np.square(centres - scatter.weight @ centres / size).sum(axis=1)
    return float(between / within * (size - clusters) / (clusters - 1))


@family.metric(
    better="lower",
    bounds=(0, None),
    weighted=True,
    undefined=f"{DEGENERATE}, or two share a centre",
    aliases={"davies_bouldin_score": {}},
)
def davies_bouldin(scatter: Scatter, context: ClusteringContext) -> float:
    """Davies-Bouldin index: the mean over clusters of the largest (s + s') / d to another cluster.

    s and s' are the mean distances of their rows to their centres, and d is the distance between the centres.
    """
    spread = scatter.mean_distance
    clusters = len(scatter.anchors)
    if clusters == 1 or (not context.weighted and clusters == scatter.weight.sum()):
        return np.nan
    rivals = np.empty(clusters, np.intp)
    for rows, band in distances(scatter.between(0), "euclidean"):
        np.divide(spread[rows, None] + spread, band, out=band)
        np.fill_diagonal(band[:, rows], -1)
        rivals[rows] = band.argmax(axis=1)
    ratios = (spread + spread[rivals]) / np.linalg.norm(scatter.between(rivals), axis=1)
    return float(ratios.mean()) if (ratios * COINCIDENT < 1).all() else np.nan
