"""An independent answer for each clustering metric: from columns and options to the expected part of the reply."""

from decimal import Decimal, localcontext
from math import comb

import numpy as np
from sklearn import metrics as sk


def on_labels(function, field="value"):
    return lambda columns, **options: {field: function(columns["y_true"], columns["y_pred"], **options)}


def on_features(function, field="value"):
    return lambda columns, **options: {field: function(columns["features"], columns["y_pred"], **options)}


def three_scores(columns, **options):
    scores = sk.homogeneity_completeness_v_measure(columns["y_true"], columns["y_pred"], **options)
    names = ("homogeneity", "completeness", "v_measure")
    return {"table": {name: [score] for name, score in zip(names, scores, strict=True)}}


def contingency(columns, **options):
    reply = on_labels(sk.cluster.contingency_matrix, "matrix")(columns, **options)
    return {**reply, "labels": np.unique(columns["y_true"]), "column_labels": np.unique(columns["y_pred"])}


def consensus(columns):
    return {"value": sk.consensus_score(*((columns[name]["rows"], columns[name]["columns"]) for name in "ab"))}


ORACLES = {
    "rand": on_labels(sk.rand_score),
    "adjusted_rand": on_labels(sk.adjusted_rand_score),
    "fowlkes_mallows": on_labels(sk.fowlkes_mallows_score),
    "pair_confusion_matrix": on_labels(sk.pair_confusion_matrix, "matrix"),
    "contingency_matrix": contingency,
    "mutual_info": on_labels(sk.mutual_info_score),
    "normalized_mutual_info": on_labels(sk.normalized_mutual_info_score),
    "adjusted_mutual_info": on_labels(sk.adjusted_mutual_info_score),
    "homogeneity": on_labels(sk.homogeneity_score),
    "completeness": on_labels(sk.completeness_score),
    "v_measure": on_labels(sk.v_measure_score),
    "homogeneity_completeness_v_measure": three_scores,
    "silhouette": on_features(sk.silhouette_score),
    "silhouette_samples": on_features(sk.silhouette_samples, "values"),
    "calinski_harabasz": on_features(sk.calinski_harabasz_score),
    "davies_bouldin": on_features(sk.davies_bouldin_score),
    "consensus": consensus,
}


def exact_expected_information(class_sizes, cluster_sizes):
    """The definition, over the whole support, in 50 digits."""
    total, expected = sum(class_sizes), Decimal(0)
    with localcontext(prec=50):
        for a in class_sizes:
            for b in cluster_sizes:
                small, large = sorted((a, b))
                for n in range(max(1, a + b - total), small + 1):
                    mass = Decimal(comb(large, n) * comb(total - large, small - n)) / comb(total, small)
                    expected += mass * n / total * (Decimal(total * n) / (a * b)).ln()
    return float(expected)


def direct_silhouettes(features, clusters):
    """From coordinate differences, which an offset cannot corrupt."""
    distances = np.linalg.norm(features[:, None] - features, axis=-1)
    return sk.silhouette_samples(distances, clusters, metric="precomputed")
