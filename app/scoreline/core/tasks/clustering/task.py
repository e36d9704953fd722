"""The declaration of the task: its fields, its rows, its families of metrics and its default set."""

from scoreline.core.engine.task import Task
from scoreline.core.tasks.clustering.fields import ClusteringFields
from scoreline.core.tasks.clustering.metrics import biclusters, information, pairs, separation
from scoreline.core.tasks.clustering.outline import OUTLINE
from scoreline.core.tasks.clustering.recognition import recognise
from scoreline.core.tasks.clustering.rows import ClusteringContext, ClusterRows
from scoreline.core.tasks.clustering.summaries.distances import seconds_for

MOST_UNASKED_SECONDS = 2.0
"""Silhouette is quadratic, so past this much estimated work it has to be asked for."""


def default_names(context: ClusteringContext) -> list[str]:
    names = []
    if context.classes:
        names += [] if context.weighted else ["adjusted_rand", "adjusted_mutual_info", "fowlkes_mallows"]
        names += ["normalized_mutual_info", "homogeneity", "completeness", "v_measure"]
    if context.features_shape:
        names += ["davies_bouldin"] if context.weighted else ["davies_bouldin", "calinski_harabasz"]
        if not context.weighted and seconds_for(*context.features_shape, "euclidean") <= MOST_UNASKED_SECONDS:
            names.append("silhouette")
    if context.a or context.b:
        names.append("consensus")
    return names or ["adjusted_rand"]


TASK = Task(
    "clustering",
    ClusteringFields,
    ClusterRows,
    [each.family for each in (pairs, information, separation, biclusters)],
    default_names,
    recognise=recognise,
    outline=OUTLINE,
)
