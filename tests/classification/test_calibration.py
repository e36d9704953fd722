import numpy as np
import pytest
import statsmodels.api as sm
from scipy.special import expit, logit
from sklearn.calibration import calibration_curve

from scoreline.core.catalogue import find_scorer
from tests.asking import ask, ask_many, codes, refusal
from tests.classification.oracles.calibration import logistic


def rare_risks(rows=60_000):
    rng = np.random.default_rng(0)
    risks = np.sort(expit(-4.9 + 0.8 * rng.normal(size=rows)))
    return (rng.random(rows) < risks) * 1, risks


def test_the_default_bins_do_not_hide_reversed_risks():
    truth, risks = rare_risks()
    right, reversed_ = (ask("ece", y_true=truth, y_score=scores) for scores in (risks, risks[::-1]))
    assert right["value"] < 0.002 < 0.008 < reversed_["value"]
    assert codes(right) == ["quantile_bins"]
    assert right["binning"] == "quantile"
    body = {"y_true": [0, 1] * 4, "y_score": [0.01, 0.02, 0.03, 0.9, 0.1, 0.4, 0.6, 0.9], "metrics": ["ece"]}
    groups = ask_many("classification", **body, group_by={"g": [0] * 4 + [1] * 4})["groups"]
    assert [group["metrics"]["ece"]["binning"] for group in groups] == ["quantile", "uniform"]
    assert ask("ece", y_true=truth, y_score=risks[::-1], strategy="uniform")["value"] < 0.001


def test_crowded_scores_get_the_error_of_scikit_learns_quantile_bins():
    truth, risks = rare_risks()
    observed, expected = calibration_curve(truth, risks[::-1], n_bins=10, strategy="quantile")
    want = np.abs(observed - expected).mean()
    assert ask("ece", y_true=truth, y_score=risks[::-1])["value"] == pytest.approx(want, rel=0.01)


def smooth_curve(scores, frequencies, span):
    """Each score has a positive and a negative row, whose weights give it exactly that frequency."""
    rows = {"y_true": np.repeat([1, 0], len(scores)), "y_score": np.tile(scores, 2)}
    weights = np.concatenate([frequencies, 1 - frequencies])
    return ask("calibration_curve", **rows, sample_weight=weights, strategy="smooth", span=span)["curve"]


@pytest.mark.parametrize("span", [0.05, 0.4, 1])
def test_the_smooth_curve_of_a_straight_line_is_that_line(span):
    scores = np.random.default_rng(0).beta(1, 4, 3000)
    curve = smooth_curve(scores, 0.7 - 0.6 * scores, span)
    assert curve["fraction_positive"] == pytest.approx(0.7 - 0.6 * np.array(curve["mean_score"]), abs=1e-12)


@pytest.mark.parametrize("span", [0.2, 0.4, 0.7])
def test_on_evenly_spread_scores_the_smooth_curve_is_lowess(span):
    scores = (np.arange(2000) + 0.5) / 2000
    frequencies = 0.5 + 0.4 * np.sin(7 * scores)
    curve = smooth_curve(scores, frequencies, span)
    want = sm.nonparametric.lowess(frequencies, scores, frac=span, it=0, xvals=np.array(curve["mean_score"]))
    assert curve["fraction_positive"] == pytest.approx(want, abs=1e-3)


def test_the_smooth_curve_tells_a_rare_risk_from_its_reverse():
    truth, risks = rare_risks()
    right, reversed_ = (
        ask("calibration_curve", y_true=truth, y_score=scores, strategy="smooth")["curve"]
        for scores in (risks, risks[::-1])
    )
    assert right["fraction_positive"][10:-10] == pytest.approx(right["mean_score"][10:-10], rel=0.25)
    assert reversed_["fraction_positive"][0] > 5 * reversed_["fraction_positive"][80]


@pytest.mark.parametrize(("shift", "stretch"), [(0, 1), (9, 1), (-12, 0.2), (0, -6), (3, 1e-4)])
def test_the_fits_find_their_maximum_from_far_away(shift, stretch):
    rng = np.random.default_rng(1)
    logits = rng.normal(size=400)
    truth, scores = (rng.random(400) < expit(logits - 1)) * 1, expit(shift + stretch * logits)
    slope, intercept = (ask(f"calibration_{name}", y_true=truth, y_score=scores) for name in ("slope", "intercept"))
    assert slope["value"] == pytest.approx(logistic(truth, sm.add_constant(logits), None) / stretch, rel=1e-6)
    assert expit(logit(scores) + intercept["value"]).sum() == pytest.approx(truth.sum(), rel=1e-9)


def test_a_fit_that_starts_from_some_rows_ends_at_that_of_all(monkeypatch):
    monkeypatch.setattr("scoreline.core.tasks.classification.reliability.PILOT_ROWS", 8)
    for seed in range(6):
        rng = np.random.default_rng(seed)
        truth = (rng.random(300) < 0.2) * 1
        logits, weight = rng.normal(size=300) + seed / 2 * truth, rng.random(300)
        reply = ask("calibration_slope", y_true=truth, y_score=expit(logits), sample_weight=weight)
        assert reply["value"] == pytest.approx(logistic(truth, sm.add_constant(logits), weight), rel=1e-8)


@pytest.mark.parametrize("scores", [[0.1, 0.2, 0.8, 0.9], [0.1, 0.5, 0.5, 0.9], [0.9, 0.8, 0.2, 0.1], [0.3] * 4])
def test_scores_that_separate_the_classes_have_no_slope(scores):
    reply = ask("calibration_slope", y_true=[0, 0, 1, 1], y_score=scores)
    assert (reply["value"], codes(reply)) == (None, ["undefined"])


def test_certain_probabilities_are_clipped_with_a_warning():
    reply = ask("calibration_intercept", y_true=[0, 0, 1, 1], y_score=[0, 0.5, 0.5, 1])
    assert (reply["value"], codes(reply)) == (pytest.approx(0), ["clipped"])


@pytest.mark.parametrize(
    ("name", "options", "field"),
    [
        ("net_benefit", {"threshold": 1}, "threshold"),
        ("net_benefit", {"y_score": [0.1, 2, 0.3]}, "y_score"),
        ("decision_curve", {"y_score": [0.1, 2, 0.3]}, "y_score"),
        ("hosmer_lemeshow", {"bins": [0.5, 0.2]}, "bins"),
        ("expected_cost", {"costs": [[0, 1]]}, "costs"),
        ("expected_cost", {"costs": [[0, 1], [1, 0]], "cost_fp": 1}, "costs"),
    ],
)
def test_bad_options_are_named(name, options, field):
    assert refusal(ask, name, **{"y_true": [0, 1, 1], "y_score": [0.2, 0.6, 0.7], **options}).field == field


def test_costs_follow_the_order_of_labels():
    body = {"y_true": list("aabc"), "y_pred": list("acbb"), "labels": list("cba")}
    assert ask("expected_cost", **body, costs=[[0, 3, 0], [0, 1, 0], [20, 0, 0]])["value"] == (20 + 1 + 3) / 4


@pytest.mark.parametrize(
    ("short", "name"),
    {
        "tpr": "recall",
        "fpr": "false_positive_rate",
        "tnr": "specificity",
        "fnr": "false_negative_rate",
        "ppv": "precision",
        "npv": "negative_predictive_value",
        "ks": "kolmogorov_smirnov",
        "ece": "expected_calibration_error",
        "auroc": "roc_auc",
        "auc_roc": "roc_auc",
        "auprc": "average_precision",
    }.items(),
)
def test_short_names(short, name):
    assert find_scorer(short).metric.name == name


@pytest.mark.parametrize(
    ("task", "name", "hint"),
    [("classification", "auc", "roc_auc"), ("classification", "aucc", "auc_roc"), ("ranking", "recal", "recall_at_k")],
)
def test_a_hint_stays_in_the_task(task, name, hint):
    detail = refusal(ask_many, task, y_true=[0, 1], y_score=[0.1, 0.9], metrics=[name]).detail
    assert hint in detail
    assert "/v1/evaluate" not in detail


def test_many_rows_fall_in_the_same_bins_as_few():
    scores = np.random.default_rng(0).integers(0, 1001, 20_000) / 1000
    edges = [0.1, 0.25, 0.2501, 0.5, 0.999]
    reply = ask("calibration_curve", y_true=scores > 0.3, y_score=scores, bins=edges)
    assert reply["curve"]["weight"] == [size for size in np.bincount(np.digitize(scores, edges, right=True)) if size]


@pytest.mark.parametrize("name", ["ece", "mce"])
def test_an_interval_tells_real_miscalibration_from_noise(name):
    rng = np.random.default_rng(0)
    risks = rng.random(5000)
    right, wrong = (
        ask(name, y_true=rng.random(5000) < true, y_score=risks, interval=True) for true in (risks, risks**1.5)
    )
    assert right["interval"]["low"] == 0 < right["value"]
    # The gap between p and p^1.5 has the mean 1/10 and the greatest value 4/27.
    assert 0.05 < wrong["interval"]["low"] < {"ece": 1 / 10, "mce": 4 / 27}[name] < wrong["interval"]["high"] < 0.25


def test_net_benefit_has_an_interval_from_a_column_for_each_class():
    truth = [0, 0, 1, 1, 0, 1, 1, 0]
    scores = np.array([0.1, 0.6, 0.7, 0.4, 0.2, 0.9, 0.8, 0.3])
    flat = ask("net_benefit", y_true=truth, y_score=scores, interval=True)
    matrix = ask("net_benefit", y_true=truth, y_score=np.column_stack([1 - scores, scores]), interval=True)
    assert matrix["value"] == pytest.approx((3 - 1) / 8)
    assert matrix["interval"] == flat["interval"]
