"""The declaration of clustering: its default set, and the words of the page and the report."""

from scoreline.core.engine.task import (
    CLASSES,
    NUMBERS,
    Contents,
    Given,
    Layout,
    Made,
    Outline,
    PlainName,
    Question,
    Task,
)
from scoreline.core.names import vocabulary
from scoreline.core.tasks.clustering import agreement, biclusters, geometry
from scoreline.core.tasks.clustering.rows import ClusteringContext, ClusteringFields, ClusterRows

QUESTIONS = {
    "y_pred": Question("Cluster", CLASSES, is_required=True),
    "y_true": Question("True class", CLASSES),
    "features": Question("Features", (*NUMBERS, "list"), "The coordinates of each row.", takes_several=True),
}

TERMS = {
    "adjusted_rand": PlainName(
        "Adjusted Rand",
        "Agreement with the classes on which rows belong together.",
        "Where chance gives 0 and a perfect match 1, the clusters agree with the classes at {value}",
    ),
    "adjusted_mutual_info": PlainName(
        "Adjusted mutual information", "What a cluster tells of the class, beyond chance."
    ),
    "normalized_mutual_info": PlainName("Normalised mutual information", "What a cluster tells of the class."),
    "fowlkes_mallows": PlainName("Fowlkes-Mallows", "Precision and recall of the pairs of rows that are put together."),
    "homogeneity": PlainName("Homogeneity", "1 when every cluster holds one class."),
    "completeness": PlainName("Completeness", "1 when every class lies in one cluster."),
    "v_measure": PlainName("V-measure", "Homogeneity and completeness in one figure."),
    "silhouette": PlainName(
        "Silhouette", "From -1 to 1: how much nearer a row is to its own cluster than to the next."
    ),
    "davies_bouldin": PlainName("Davies-Bouldin", "How much neighbouring clusters overlap."),
    "calinski_harabasz": PlainName("Calinski-Harabasz", "The spread between clusters over that within them."),
}
CONTENTS = Contents(["adjusted_rand", "silhouette", "homogeneity", "completeness", "v_measure", "davies_bouldin"])

OUTLINE = Outline(QUESTIONS, TERMS, lambda _: CONTENTS)


SILHOUETTE_ROWS = 20_000
"""Silhouette takes time by the square of the rows, so on more it has to be asked for."""


def default_names(context: ClusteringContext) -> list[str]:
    names = []
    if context.classes:
        names += [] if context.weighted else ["adjusted_rand", "adjusted_mutual_info", "fowlkes_mallows"]
        names += ["normalized_mutual_info", "homogeneity", "completeness", "v_measure"]
    if context.features_shape:
        names += ["davies_bouldin"] if context.weighted else ["davies_bouldin", "calinski_harabasz"]
        if not context.weighted and context.features_shape[0] <= SILHOUETTE_ROWS:
            names.append("silhouette")
    if context.a or context.b:
        names.append("consensus")
    return names or ["adjusted_rand"]


LAYOUT = Layout(
    Given("y_true", "classes", is_optional=True),
    (
        Made(
            "y_pred",
            "clusters",
            vocabulary("cluster clusters kmeans means dbscan hdbscan gmm agglomerative leiden louvain"),
        ),
    ),
    keys=(Given("features", "coordinates", is_optional=True),),
    points=0.6,
)

TASK = Task(
    "clustering",
    ClusteringFields,
    ClusterRows,
    [agreement.by_pairs, agreement.by_information, geometry.family, biclusters.family],
    default_names,
    layouts=[LAYOUT],
    outline=OUTLINE,
)
