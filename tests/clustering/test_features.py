import tracemalloc
from typing import get_args

import numpy as np
import pytest
from sklearn import metrics as sk

from scoreline.core.catalogue import TASKS
from scoreline.core.tasks.clustering.rows import DistanceName
from tests.asking import ask, ask_many, assert_matches, codes, refusal
from tests.clustering.oracles import ORACLES, direct_silhouettes

ON_FEATURES = [metric.name for metric in TASKS["clustering"].metrics if "features" in metric.columns]
SCORES = ["silhouette", "calinski_harabasz", "davies_bouldin"]


def blobs(size=90, clusters=4, width=3, seed=0):
    rng = np.random.default_rng(seed)
    found = rng.integers(0, clusters, size)
    found[0] = clusters
    # Multiples of 2^-10 survive a large offset unchanged.
    features = np.round((rng.normal(size=(size, width)) + rng.normal(size=(clusters + 1, width))[found]) * 1024) / 1024
    return {"features": features, "y_pred": found}


@pytest.mark.parametrize("name", ON_FEATURES)
@pytest.mark.parametrize("shape", [(8, 2, 1), (90, 4, 3), (1300, 200, 5)])
def test_agrees_with_scikit_learn(name, shape):
    columns = blobs(*shape)
    assert_matches(ask(name, **columns), ORACLES[name](columns))


@pytest.mark.filterwarnings("ignore:Data was converted to boolean")
@pytest.mark.parametrize("metric", get_args(DistanceName))
def test_every_distance_agrees_with_scikit_learn_and_takes_counts(metric):
    columns = blobs(width=6)
    if metric in ("hamming", "jaccard", "cosine"):
        columns["features"] = columns["features"].round()
        columns["features"][3:5] = 0
    count = np.random.default_rng(1).integers(1, 4, 90)
    rows = np.arange(90).repeat(count)
    repeated = {name: column[rows] for name, column in columns.items()}
    if metric == "precomputed":
        columns["features"] = sk.pairwise_distances(columns["features"], metric="l1")
        repeated["features"] = columns["features"][rows][:, rows]
    for name in ("silhouette", "silhouette_samples"):
        assert_matches(ask(name, **columns, metric=metric), ORACLES[name](columns, metric=metric))
    want = ORACLES["silhouette"](repeated, metric=metric)
    assert_matches(ask("silhouette", **columns, count=count, metric=metric), want)


def test_a_sample_is_the_one_that_scikit_learn_draws():
    columns, options = blobs(), {"sample_size": 40, "random_state": 7}
    assert_matches(ask("silhouette", **columns, **options), ORACLES["silhouette"](columns, **options))
    count = np.arange(90) % 3
    repeated = {name: column.repeat(count, axis=0) for name, column in columns.items()}
    assert_matches(ask("silhouette", **columns, count=count, **options), ORACLES["silhouette"](repeated, **options))


def test_a_sample_of_huge_counts_is_drawn_without_listing_them():
    reply = ask("silhouette", features=[0, 1], y_pred=[0, 1], count=[10**15] * 2, sample_size=50)
    assert reply["value"] == 1


@pytest.mark.parametrize("name", SCORES)
@pytest.mark.parametrize(("scale", "offset"), [(1, 2.0**40), (1e-200, 0), (1e200, 0)])
def test_offset_and_scale_change_nothing(name, scale, offset):
    columns = blobs()
    moved = {**columns, "features": columns["features"] * scale + offset}
    assert_matches(ask(name, **moved), ORACLES[name](columns))


@pytest.mark.parametrize("size", [40, 600])
def test_near_duplicates_far_from_the_rest_keep_their_silhouettes(size):
    columns = blobs(size)
    columns["features"] = columns["features"] * 1e-6 + 1e4 * (columns["y_pred"] % 2)[:, None]
    columns["features"][5:9] = columns["features"][4]
    assert_matches(ask("silhouette_samples", **columns)["values"], direct_silhouettes(*columns.values()))


def test_silhouette_needs_no_square_matrix():
    columns = blobs(5000, 1000, 2)
    tracemalloc.start()
    ask("silhouette", **columns)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 5000 * 5000


@pytest.mark.parametrize(
    ("name", "features", "clusters"),
    [
        *((name, [0, 1, 3], clusters) for name in SCORES for clusters in ([0, 0, 0], [0, 1, 2])),
        ("calinski_harabasz", [0.1, 0.1, 0.1, 0.7], [0, 0, 0, 1]),
        ("davies_bouldin", [-1, 1, -2, 2, 8, 9], [0, 0, 1, 1, 2, 2]),
        ("davies_bouldin", [0.1, 0.3, 0.15, 0.25], [0, 0, 1, 1]),
    ],
)
def test_degenerate_clusters_give_null_with_a_warning(name, features, clusters):
    reply = ask(name, features=features, y_pred=clusters)
    assert (reply["value"], codes(reply)) == (None, ["undefined"])


def test_precomputed_distances_can_be_sliced():
    columns, group = blobs(), np.arange(90) % 2
    matrix = sk.pairwise_distances(columns["features"])
    metrics = [{"name": "silhouette", "metric": "precomputed"}]
    reply = ask_many("clustering", features=matrix, y_pred=columns["y_pred"], metrics=metrics, group_by={"half": group})
    want = ORACLES["silhouette"]({name: column[1::2] for name, column in columns.items()})
    assert_matches(reply["groups"][1]["metrics"]["silhouette"], want)


@pytest.mark.parametrize("matrix", [[[0, 1]] * 3, [[1, 1, 1]] * 3, [[0, 1, 1], [1, 0, -1], [1, 1, 0]]])
def test_what_is_no_distance_matrix_is_refused(matrix):
    assert refusal(ask, "silhouette", features=matrix, y_pred=[0, 0, 1], metric="precomputed").field == "features"


def test_the_default_set_follows_the_columns():
    assert ask_many("clustering", **blobs())["metrics"].keys() == set(SCORES)
    assert ask_many("clustering", **blobs(), sample_weight=np.ones(90))["metrics"].keys() == {"davies_bouldin"}
    assert "silhouette" not in ask_many("clustering", **blobs(40_000, width=1))["metrics"]
