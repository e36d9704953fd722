import numpy as np
import pytest
from sklearn import metrics

from tests.asking import ask_many, assert_matches, refusal
from tests.plots.drawing import binary, lines, series, spec, svg, texts

DATA = binary()
LABELS = {"y_true": list("aabbbc"), "y_pred": list("abbbcc")}


@pytest.mark.parametrize("normalize", [None, "true", "pred", "all"])
def test_the_cells_are_the_confusion_matrix(normalize):
    cells = spec("confusion_matrix", **LABELS, normalize=normalize)["data"]["values"]
    assert [cell["true"] + cell["predicted"] for cell in cells] == [row + column for row in "abc" for column in "abc"]
    assert_matches([cell["value"] for cell in cells], metrics.confusion_matrix(**LABELS, normalize=normalize).ravel())


def test_classes_that_shorten_alike_keep_their_own_cells():
    names = [f"{'x' * 80}{middle}{'x' * 80}" for middle in "ab"]
    cells = spec("confusion_matrix", y_true=names, y_pred=names)["data"]["values"]
    assert len({(cell["true"], cell["predicted"]) for cell in cells}) == 4


def test_a_matrix_too_large_to_read_is_refused():
    assert refusal(spec, "confusion_matrix", y_true=list(range(200)), y_pred=list(range(200))).code == "limit_exceeded"


def test_the_bars_are_the_histogram():
    counts, edges = np.histogram(DATA["y_score"], 12)
    bars = spec("histogram", x=DATA["y_score"], bins=12)["data"]["values"]
    assert_matches([[bar["low"], bar["count"]] for bar in bars], np.c_[edges[:-1], counts])


def test_unequal_bins_and_groups_are_drawn_as_densities():
    assert spec("histogram", x=[1, 2, 8], bins=[0, 3, 9])["encoding"]["y"]["field"] == "density"
    for outline in series(spec("histogram", x=DATA["y_score"], group_by={"truth": DATA["y_true"]})).values():
        assert np.diff(outline["value"]) @ outline["density"][:-1] == pytest.approx(1)


@pytest.mark.parametrize("name", ["accuracy", "roc_auc", "neg_log_loss"])
def test_slices_have_the_values_and_intervals_of_the_api(name):
    body = {**DATA, "group_by": {"site": np.arange(200) % 3}}
    results = [
        group["metrics"][name] for group in ask_many("classification", **body, metrics=[name], interval=True)["groups"]
    ]
    wanted = [
        {"value": each["value"], "low": each["interval"]["low"], "high": each["interval"]["high"]} for each in results
    ]
    assert_matches(spec(name, **body)["data"]["values"], wanted)
    assert "low" not in spec(name, **body, interval=False)["data"]["values"][0]


def test_a_key_of_times_draws_a_line_spaced_by_time():
    times = [f"2026-03-{day:02}T10:00:00Z" for day in (1, 2, 5, 9)] * 50
    root = svg("accuracy", **DATA, group_by={"when": times}, buckets={"when": "1d"}, time_zone="Asia/Tokyo")
    (line,) = lines(root)
    assert np.diff(line[:, 0]) / np.diff(line[:, 0])[0] == pytest.approx([1, 3, 4], rel=1e-3)
    assert {"1 Mar", "2 Mar", "5 Mar", "9 Mar", "2026-03-01 to 2026-03-09"} <= set(texts(root))


def test_models_get_a_row_each():
    models = [{"name": "good", "y_pred": [0, 1, 1, 0]}, {"name": "poor", "y_pred": [0, 0, 0, 1]}]
    rows = spec("accuracy", y_true=[0, 1, 1, 0], models=models)["data"]["values"]
    assert [(row["slice"], row["value"]) for row in rows] == [("good", 1), ("poor", 0.25)]


@pytest.mark.parametrize("name", ["accuracy", "classification_report"])
def test_a_metric_with_no_picture_says_what_would_give_one(name):
    problem = refusal(spec, name, **LABELS)
    assert (problem.status, problem.code) == (422, "no_plot")
    assert "group_by" in problem.detail
    assert "confusion_matrix" in problem.detail
