"""The declaration of the task: its rows, its families of metrics and its default set."""

from scoreline.core.engine.declaration import Task
from scoreline.core.tasks.clustering.metrics import biclusters, information, pairs, separation
from scoreline.core.tasks.clustering.rows import ClusterRows, Partitions
from scoreline.core.tasks.clustering.summaries.distances import seconds_for

MOST_UNASKED_SECONDS = 2.0
"""Silhouette is quadratic, so past this much estimated work it has to be asked for."""


def default_names(frame: Partitions) -> list[str]:
    names = []
    if frame.classes:
        names += [] if frame.weighted else ["adjusted_rand", "adjusted_mutual_info", "fowlkes_mallows"]
        names += ["normalized_mutual_info", "homogeneity", "completeness", "v_measure"]
    if frame.features_shape:
        names += ["davies_bouldin"] if frame.weighted else ["davies_bouldin", "calinski_harabasz"]
        if not frame.weighted and seconds_for(*frame.features_shape, "euclidean") <= MOST_UNASKED_SECONDS:
            names.append("silhouette")
    if frame.a or frame.b:
        names.append("consensus")
    return names or ["adjusted_rand"]


TASK = Task(
    "clustering", ClusterRows, [each.metrics for each in (pairs, information, separation, biclusters)], default_names
)
