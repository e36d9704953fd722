"""How tight the clusters are, and how far apart, with no true classes to go by."""

from typing import Annotated

import numpy as np
from annotated_types import Ge, Interval

from scoreline.core.engine.declaration import Family
from scoreline.core.engine.outcome import Outcome
from scoreline.core.engine.summaries.base import Sample
from scoreline.core.tasks.clustering.rows import ClusteringContext
from scoreline.core.tasks.clustering.summaries.distances import distances
from scoreline.core.tasks.clustering.summaries.geometry import Distance, Scatter, Silhouettes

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
    """The mean over rows of (b - a) / max(a, b). The time it takes grows with the square of the rows.

    a is a row's mean distance to the rest of its cluster, and b its mean distance to the nearest other cluster.
    A row that is alone in its cluster scores 0.
    """
    sampling = {"sampling": (sample_size, random_state)} if sample_size else {}
    return sample.summary(Silhouettes, metric=metric, **sampling).mean


@family.metric(bounds=(-1, 1), undefined=NO_SILHOUETTE)
def silhouette_samples(silhouettes: Silhouettes) -> Outcome:
    """The silhouette (b - a) / max(a, b) of each row. The time it takes grows with the square of the rows."""
    return Outcome(values=silhouettes.values)


@family.metric(better="higher", bounds=(0, None), undefined="there is only one cluster, or no cluster has any spread")
def calinski_harabasz(scatter: Scatter) -> float:
    """The variance ratio of k clusters: (squares between them / (k - 1)) / (squares within them / (n - k))."""
    size, clusters, within = scatter.weight.sum(), len(scatter.weight), scatter.weight @ scatter.mean_square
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
    """The mean over clusters of the largest (s + s') / d to another cluster.

    s and s' are the mean distances of their rows to their centres, and d is the distance between the centres.
    """
    spread, clusters = scatter.mean_distance, len(scatter.anchors)
    if clusters == 1 or (not context.weighted and clusters == scatter.weight.sum()):
        return np.nan
    rivals = np.empty(clusters, np.intp)
    for rows, band in distances(scatter.between(0), "euclidean"):
        np.divide(spread[rows, None] + spread, band, out=band)
        np.fill_diagonal(band[:, rows], -1)
        rivals[rows] = band.argmax(axis=1)
    ratios = (spread + spread[rivals]) / np.linalg.norm(scatter.between(rivals), axis=1)
    return float(ratios.mean()) if (ratios * COINCIDENT < 1).all() else np.nan
