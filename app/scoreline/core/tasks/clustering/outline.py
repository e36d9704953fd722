"""Clustering as the page asks for it and a report tells it."""

from scoreline.core.engine.outline import CLASSES, NUMBERS, Contents, Outline, Question, Term

QUESTIONS = {
    "y_pred": Question("Cluster", CLASSES, is_required=True),
    "y_true": Question("True class", CLASSES),
    "features": Question("Features", (*NUMBERS, "list"), "The coordinates of each row.", takes_several=True),
}

TERMS = {
    "adjusted_rand": Term(
        "Adjusted Rand",
        "Agreement with the classes on which rows belong together.",
        "Where chance gives 0 and a perfect match 1, the clusters agree with the classes at {value}",
    ),
    "adjusted_mutual_info": Term("Adjusted mutual information", "What a cluster tells of the class, beyond chance."),
    "normalized_mutual_info": Term("Normalised mutual information", "What a cluster tells of the class."),
    "fowlkes_mallows": Term("Fowlkes-Mallows", "Precision and recall of the pairs of rows that are put together."),
    "homogeneity": Term("Homogeneity", "1 when every cluster holds one class."),
    "completeness": Term("Completeness", "1 when every class lies in one cluster."),
    "v_measure": Term("V-measure", "Homogeneity and completeness in one figure."),
    "silhouette": Term("Silhouette", "From -1 to 1: how much nearer a row is to its own cluster than to the next."),
    "davies_bouldin": Term("Davies-Bouldin", "How much neighbouring clusters overlap."),
    "calinski_harabasz": Term("Calinski-Harabasz", "The spread between clusters over that within them."),
}
CONTENTS = Contents(["adjusted_rand", "silhouette", "homogeneity", "completeness", "v_measure", "davies_bouldin"])

OUTLINE = Outline(QUESTIONS, TERMS, lambda _: CONTENTS)
