import numpy as np
import pytest
from scipy.stats import norm
from sklearn import metrics
from sklearn.preprocessing import label_binarize

from tests.asking import ask, assert_matches, refusal
from tests.plots.drawing import binary, lines, multiclass, series, spec, svg, texts

DATA = binary()
AMOUNTS = {"y_true": [3, 0.5, 2, 7], "y_pred": [2.5, 1, 2, 8]}


@pytest.mark.parametrize(
    ("name", "body"),
    [
        ("roc_curve", DATA),
        ("precision_recall_curve", DATA),
        ("precision_recall_gain_curve", DATA),
        ("det_curve", DATA),
        ("calibration_curve", {**DATA, "n_bins": 7}),
        ("gain_curve", DATA),
        ("metric_at_thresholds", {**DATA, "metric": "f1"}),
        ("confusion_matrix_at_thresholds", DATA),
        ("prediction_error", AMOUNTS),
    ],
)
def test_the_points_are_those_of_the_api(name, body):
    (drawn,) = series(spec(name, **body)).values()
    assert_matches(drawn, ask(name, **body)["curve"])


@pytest.mark.parametrize(("area", "curve"), [("roc_auc", "roc_curve"), ("average_precision", "precision_recall_curve")])
def test_an_area_draws_its_curve(area, curve):
    assert spec(area, **DATA)["datasets"] == spec(curve, **DATA)["datasets"]


def test_the_roc_legend_gives_each_class_and_average_its_area():
    body = multiclass(["a", "b", "c"])
    truth, scores = label_binarize(body["y_true"], classes=body["labels"]), body["y_score"]
    each = metrics.roc_auc_score(truth, scores, average=None)
    wanted = {f"{name} (AUC {area:.3f})" for name, area in zip("abc", each, strict=True)}
    for average in ("micro", "macro"):
        wanted.add(f"{average.title()} average (AUC {metrics.roc_auc_score(truth, scores, average=average):.3f})")
    assert {*wanted, "Chance"} <= set(texts(svg("roc_curve", **body)))


def test_precision_is_drawn_as_steps_whose_area_is_the_average_precision():
    root = svg("precision_recall_curve", **DATA, width=1000, height=1000)
    level, steps = ([0, 1000] + [1, -1] * line for line in map(np.asarray, lines(root)))
    assert (np.diff(steps, axis=0) == 0).any(axis=1).all()
    area = -np.trapezoid(steps[:, 1], steps[:, 0]) / 1e6
    assert area == pytest.approx(metrics.average_precision_score(*DATA.values()), abs=1e-4)
    assert level[:, 1] / 1000 == pytest.approx(DATA["y_true"].mean())


def test_det_axes_are_normal_deviates():
    root = svg("det_curve", **DATA)
    fpr, _, _ = metrics.det_curve(*DATA.values())
    inside = (fpr > 0.001) & (fpr < 0.95)
    assert np.corrcoef(lines(root)[1][inside, 0], norm.ppf(fpr[inside]))[0, 1] == pytest.approx(1, abs=1e-8)
    assert {"0.1%", "1%", "5%", "20%", "50%"} <= set(texts(root))


def test_groups_are_overlaid_each_with_its_own_area():
    site = np.arange(200) % 2
    areas = [metrics.roc_auc_score(DATA["y_true"][site == key], DATA["y_score"][site == key]) for key in (0, 1)]
    wanted = [f"{key} (AUC {area:.3f})" for key, area in enumerate(areas)]
    assert list(series(spec("roc_curve", **DATA, group_by={"site": site}))) == wanted
    assert list(series(spec("roc_auc", **DATA, group_by={"site": site}, curve=True))) == wanted


def test_an_interval_and_a_permutation_test_are_printed():
    body = {**DATA, "interval": True, "permutation_test": {"permutations": 19}}
    reply, said = ask("roc_auc", **body), " ".join(texts(svg("roc_curve", **body)))
    assert f"{reply['interval']['low']:.3f} to {reply['interval']['high']:.3f}" in said
    assert "p = 0.050" in said


def test_models_are_overlaid():
    scores = {"new": DATA["y_score"], "old": binary(seed=1)["y_score"]}
    models = [{"name": name, "y_score": score} for name, score in scores.items()]
    wanted = [f"{name} (AUC {metrics.roc_auc_score(DATA['y_true'], score):.3f})" for name, score in scores.items()]
    assert list(series(spec("roc_auc", y_true=DATA["y_true"], models=models))) == wanted


def test_fifty_classes_are_all_named_and_the_weakest_stand_out():
    body = multiclass([f"c{number:02}" for number in range(50)], rows=1000)
    areas = metrics.roc_auc_score(body["y_true"], body["y_score"], multi_class="ovr", average=None)
    drawn = spec("roc_curve", **body)
    colours = drawn["layer"][-1]["encoding"]["stroke"]["scale"]["range"][:50]
    assert {place for place in range(50) if colours.count(colours[place]) == 1} == set(np.argsort(areas)[:5])
    assert [name[:3] for name in drawn["params"][-1]["value"][:50]] == body["labels"]


def test_a_legend_in_columns_keeps_the_order_of_the_classes():
    labels = [f"class {letter}" for letter in "abcdef"]
    root = svg("calibration_curve", **multiclass(labels), width=460)
    assert [text for text in texts(root) if text in labels] == labels


def test_an_undefined_curve_draws_the_reason():
    said = " ".join(texts(svg("roc_curve", y_true=[1, 1], y_score=[0.2, 0.7])))
    assert "Nothing to draw" in said
    assert "no true rows, or has them all" in said


def test_an_undefined_group_is_named_and_the_others_are_drawn():
    root = svg("roc_curve", y_true=[0, 1, 1, 1], y_score=[0.1, 0.5, 0.3, 0.9], group_by={"g": list("aabb")})
    assert {"a (AUC 1.000)", "b (undefined)"} <= set(texts(root))


def test_too_many_points_are_refused_with_the_limit():
    problem = refusal(spec, "precision_recall_curve", **binary(60_000), max_points=0)
    assert (problem.code, problem.field) == ("limit_exceeded", "max_points")
    assert "50,000" in problem.detail


def test_a_band_is_drawn_from_the_replys_columns():
    drawn, curve = spec("roc_curve", **DATA, interval=True), ask("roc_curve", **DATA, interval=True)["curve"]
    assert [point["tpr_low"] for point in drawn["datasets"]["points"]] == curve["tpr_low"]
    assert drawn["layer"][0]["encoding"]["y2"]["field"] == "tpr_high"
    assert all(layer["mark"]["type"] != "area" for layer in spec("roc_curve", **DATA)["layer"])


def test_calibration_is_smooth_unless_bins_are_asked_for_and_fills_its_axes():
    rare = {"y_true": np.arange(200) % 50 == 0, "y_score": np.linspace(0.001, 0.04, 200)}
    drawn = spec("calibration_curve", **rare)
    assert len(drawn["datasets"]["points"]) > 50
    assert drawn["encoding"]["x"]["scale"]["domain"][1] < 0.2
    assert len(spec("calibration_curve", **rare, n_bins=10)["datasets"]["points"]) == 1


def test_a_decision_curve_has_both_other_strategies_and_cuts_off_their_losses():
    drawn = spec("decision_curve", **DATA)
    lines = {(point["series"], point["threshold"]): point["net_benefit"] for point in drawn["datasets"]["references"]}
    assert lines["Treat all", 0.5] == pytest.approx(2 * np.mean(DATA["y_true"]) - 1)
    assert lines["Treat none", 0.5] == 0
    assert min(lines.values()) < -1 < drawn["encoding"]["y"]["scale"]["domain"][0]
