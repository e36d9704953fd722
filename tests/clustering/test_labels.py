from decimal import Decimal, localcontext
from fractions import Fraction

import numpy as np
import pytest
from scipy import stats
from sklearn import metrics as sk

from scoreline.core.catalogue import TASKS
from scoreline.core.columns import Column
from scoreline.core.tasks.clustering.rows import ClusterRows
from scoreline.core.tasks.clustering.task import Contingency, expected_information
from tests.asking import ask, ask_many, assert_matches, refusal
from tests.clustering.oracles import ORACLES, exact_expected_information

ON_LABELS = [metric for metric in TASKS["clustering"].metrics if "y_true" in metric.columns]
VARIANTS = {"average_method": ["min", "geometric", "max"], "beta": [0.5, 3], "eps": [0.25]}

pytestmark = pytest.mark.filterwarnings("ignore:The number of unique classes")


def labellings():
    rng = np.random.default_rng(0)
    for size, classes, clusters in [(12, 2, 3), (60, 4, 2), (200, 30, 40), (3000, 3, 4)]:
        truth = rng.integers(0, classes, size)
        found = np.where(rng.random(size) < 0.5, truth, rng.integers(-1, clusters, size))
        yield truth, found
        yield np.char.add("class ", truth.astype(str)), found * 10**12
    yield from [([0], [4]), ([0, 0, 0], [1, 1, 1]), ([0, 0, 0], [0, 1, 2]), ([0, 1, 1], [5, 5, 5])]
    yield from [([0, 0, 1, 1], [0, 1, 0, 1]), ([0, 0, 1, 2], ["c", "c", "a", "b"])]


@pytest.mark.parametrize("metric", ON_LABELS, ids=lambda metric: metric.name)
def test_agrees_with_scikit_learn(metric):
    variants = [{name: value} for name in metric.options for value in VARIANTS[name]]
    for truth, found in labellings():
        for options in [{}, *variants]:
            columns = {"y_true": truth, "y_pred": found}
            assert_matches(ask(metric.name, **columns, **options), ORACLES[metric.name](columns, **options))


def test_a_perfect_clustering_scores_exactly_one():
    truth = np.random.default_rng(1).integers(0, 37, 500)
    results = ask_many("clustering", y_true=truth, y_pred=(truth * 5) % 37)["metrics"]
    assert {result["value"] for result in results.values()} == {1}


def test_singletons_have_no_information_beyond_chance():
    alone = list(range(6))
    assert ask("ami", y_true=alone, y_pred=alone)["value"] == 1
    assert ask("ami", y_true=[0, 0, 0, 1, 1, 2], y_pred=alone)["value"] == 0
    reply = ask("ami", y_true=[0, 0, 0, 1, 1, 2], y_pred=alone, average_method="min")
    assert (reply["value"], reply["warnings"][0]["code"]) == (None, "undefined")


@pytest.mark.parametrize("scale", [10**6, 10**14])
def test_pair_counts_are_exact_for_any_number_of_rows(scale):
    a, b, c, d = count = [3 * scale + 1, scale + 7, 2 * scale, 5 * scale + 3]
    body = {"y_true": [0, 0, 1, 1], "y_pred": [0, 1, 0, 1], "count": count}
    tp, fp, fn, tn = sum(n * (n - 1) for n in count), 2 * (a * c + b * d), 2 * (a * b + c * d), 2 * (a * d + b * c)
    assert ask("pair_confusion_matrix", **body)["matrix"] == [[tn, fp], [fn, tp]]
    exact = Fraction(2 * (tp * tn - fn * fp), (tp + fn) * (fn + tn) + (tp + fp) * (fp + tn))
    assert ask("adjusted_rand", **body)["value"] == pytest.approx(float(exact), rel=1e-14)


def test_a_rare_class_keeps_its_digits():
    def spread(*counts):
        return sum(n * (Decimal(sum(counts)) / n).ln() for n in counts)

    many = 10**15
    with localcontext(prec=60):
        exact = 1 - (spread(many, 2) + spread(1, 3)) / spread(many + 1, 5)
    reply = ask("homogeneity", y_true=[0, 0, 1, 1], y_pred=[0, 1, 0, 1], count=[many, 1, 2, 3])
    assert reply["value"] == pytest.approx(float(exact), rel=1e-13)


@pytest.mark.parametrize(
    ("classes", "clusters"),
    [([5, 5, 3, 1], [7, 6, 1]), ([400, 300, 300], [990, 7, 3]), ([500, 500], [480, 520]), ([1997, 3], [1996, 2, 2])],
)
def test_expected_information_is_the_definition(classes, clusters):
    expected = expected_information(np.array(classes, float), np.array(clusters, float))
    assert expected == pytest.approx(exact_expected_information(classes, clusters), rel=1e-10, abs=0)


def test_expected_information_of_large_cells_is_the_sum_over_their_distribution():
    classes, clusters, total = [30_000, 70_000], [34_000, 66_000], 100_000
    exact = 0
    for a in classes:
        for b in clusters:
            mean = a * b / total
            counts = np.arange(round(mean) - 700, round(mean) + 700)
            exact += stats.hypergeom.pmf(counts, total, a, b) @ (counts * np.log(counts / mean) - counts + mean) / total
    expected = expected_information(np.array(classes, float), np.array(clusters, float))
    assert expected == pytest.approx(exact, rel=0, abs=1e-13)


def test_fifty_thousand_clusters_are_scored_but_not_tabulated():
    truth = np.arange(100_000) // 2
    body = {"y_true": truth, "y_pred": np.where(truth % 3 > 0, np.roll(truth, 1), truth)}
    results = ask_many("clustering", **body)["metrics"]
    assert_matches(results["v_measure"]["value"], sk.v_measure_score(*body.values()))
    assert 0 < results["adjusted_mutual_info"]["value"] < results["v_measure"]["value"]
    assert refusal(ask, "contingency_matrix", **body).code == "limit_exceeded"


def test_parts_merge_into_the_whole():
    truth, found = np.random.default_rng(2).integers(0, 9, (2, 80))
    inputs = {"y_true": Column(truth), "y_pred": Column(found)}
    rows = ClusterRows.build(inputs, ClusterRows.resolve(inputs))
    first, second = (Contingency.summarise(rows.take(part), None) for part in (slice(30), slice(30, None)))
    assert_matches(first.merge(second).information, sk.mutual_info_score(truth, found))


def test_a_slice_is_its_rows_alone():
    truth, found, group = np.random.default_rng(3).integers(0, [[4], [30], [3]], (3, 90))
    reply = ask_many("clustering", y_true=truth, y_pred=found, group_by={"part": group})
    for part in reply["groups"]:
        inside = group == part["key"]["part"]
        for name, result in part["metrics"].items():
            assert_matches(result, ORACLES[name]({"y_true": truth[inside], "y_pred": found[inside]}), name)


@pytest.mark.parametrize(
    ("body", "code", "field"),
    [
        ({"y_true": [0, 1], "labels_pred": [0, 1]}, "unknown_field", "labels_pred"),
        ({"y_true": [0, 1], "y_pred": [0.5, 1]}, "invalid_label", "y_pred"),
        ({"y_true": [0, 1], "y_pred": [0]}, "length_mismatch", "y_pred"),
        ({"y_pred": [0, 1]}, "missing_column", "y_true"),
        ({}, "missing_column", "y_pred"),
    ],
)
def test_bad_labels_are_refused(body, code, field):
    problem = refusal(ask, "rand", **body)
    assert (problem.code, problem.field) == (code, field)
