"""Each method against an oracle."""

import numpy as np
import pytest
import statsmodels.api as sm
from scipy import stats
from sklearn import metrics
from statsmodels.stats.proportion import proportion_confint

from tests.asking import ask, ask_many, assert_matches

CELLS = {"y_true": [1, 0, 1, 0], "y_pred": [1, 1, 0, 0], "count": [40, 17, 23, 120]}


def ends(name, /, interval=True, **body):
    found = ask(name, interval=interval, **body)["interval"]
    return found["low"], found["high"]


def scored(rows, seed=0):
    rng = np.random.default_rng(seed)
    truth = (rng.random(rows) < 0.4).astype(int)
    return truth, (rng.normal(size=rows) + truth).round(1)


@pytest.mark.parametrize("level", [0.8, 0.95, 0.999])
@pytest.mark.parametrize(
    ("name", "successes", "trials"),
    [
        ("accuracy", 160, 200),
        ("f1_micro", 160, 200),
        ("hamming_loss", 40, 200),
        ("precision", 40, 57),
        ("recall", 40, 63),
        ("jaccard", 40, 80),
        ("specificity", 120, 137),
        ("negative_predictive_value", 120, 143),
        ("false_positive_rate", 17, 137),
        ("false_negative_rate", 23, 63),
        ("prevalence", 63, 200),
    ],
)
def test_proportions_get_wilson(name, successes, trials, level):
    want = proportion_confint(successes, trials, 1 - level, "wilson")
    assert ends(name, {"level": level}, **CELLS) == pytest.approx(want, rel=1e-9)
    assert ends(name, {"level": level, "method": "wilson"}, **CELLS) == pytest.approx(want, rel=1e-9)


def test_f1_maps_wilson_on_jaccard():
    assert ends("f1", **CELLS) == pytest.approx([2 * j / (1 + j) for j in proportion_confint(40, 80, method="wilson")])


def test_a_total_is_the_mean_scaled():
    want = 200 * np.array(proportion_confint(160, 200, method="wilson"))
    assert ends("accuracy", normalize=False, **CELLS) == pytest.approx(want)


def test_skipped_queries_are_no_trials():
    body = {"y_true": [[1, 0]] * 7 + [[0, 1]] * 3 + [[0, 0]] * 90, "y_score": [[2, 1]] * 100, "no_relevant": "skip"}
    assert ends("hit_rate@1", **body) == pytest.approx(proportion_confint(7, 10, method="wilson"))


def test_cell_draws_give_jeffreys_interval_for_a_proportion():
    want = proportion_confint(40, 57, method="jeffreys")
    assert ends("post_test_probability", {"resamples": 50_000}, **CELLS) == pytest.approx(want, abs=0.003)


@pytest.mark.parametrize("seed", range(5))
def test_delong_equals_the_quadratic_formula(seed):
    truth, scores = scored(80, seed)
    wins = (np.sign(scores[truth == 1][:, None] - scores[truth == 0]) + 1) / 2
    error = np.sqrt(sum(wins.mean(axis).var(ddof=1) / wins.shape[1 - axis] for axis in (0, 1)))
    want = stats.norm.interval(0.95, wins.mean(), error)
    assert ends("roc_auc", {"method": "delong"}, y_true=truth, y_score=scores) == pytest.approx(want, rel=1e-9)


def test_symmetric_light_tails_get_students_interval():
    x = np.linspace(-1, 1, 12) + 5
    assert ends("mean", x=x) == pytest.approx(stats.ttest_1samp(x, 0).confidence_interval(), rel=1e-6)


def test_a_long_tail_moves_only_its_own_end():
    x = np.random.default_rng(0).exponential(size=200)
    low, high = ends("mean", x=x)
    plain = stats.ttest_1samp(x, 0).confidence_interval()
    assert low == pytest.approx(plain.low, abs=0.006)
    assert high > plain.high + 0.01


def test_rmse_is_the_root_of_the_interval_of_mse():
    body = dict(zip(("y_true", "y_pred"), np.random.default_rng(0).normal(size=(2, 50)), strict=True))
    assert ends("rmse", **body) == pytest.approx(np.sqrt(ends("mse", **body)), rel=1e-6)


def test_the_median_is_near_the_exact_binomial_interval():
    x = np.random.default_rng(0).permutation(301).astype(float)
    assert ends("median", x=x) == pytest.approx(stats.quantile_test(x).confidence_interval(), abs=1)


def test_units_give_the_cluster_robust_error():
    rng = np.random.default_rng(0)
    unit = np.repeat(np.arange(400), 5)
    x = rng.uniform(size=400)[unit] + rng.uniform(size=2000) / 2
    fit = sm.OLS(x, np.ones(2000)).fit(cov_type="cluster", cov_kwds={"groups": unit}, use_t=True)
    assert ends("mean", x=x, unit=unit) == pytest.approx(fit.conf_int()[0], abs=3e-4)


@pytest.mark.parametrize(
    ("name", "oracle"),
    [
        ("roc_auc", lambda truth, scores: (np.sign(scores[truth == 1][:, None] - scores[truth == 0]).mean() + 1) / 2),
        ("recall", lambda truth, scores: (scores[truth == 1] >= 0.5).mean()),
        ("hinge_loss", lambda truth, scores: np.maximum(1 - scores * (2 * truth - 1), 0).mean()),
    ],
)
def test_the_bootstrap_agrees_with_scipy(name, oracle):
    truth, scores = scored(300)
    want = stats.bootstrap((truth, scores), oracle, paired=True, n_resamples=1500, method="percentile", rng=0)
    got = ends(name, {"method": "bootstrap", "resamples": 4000}, y_true=truth, y_score=scores, threshold=0.5)
    assert got == pytest.approx(want.confidence_interval, abs=0.3 * want.standard_error)


def test_the_default_interval_of_auc_surrounds_scikit_learns_value_about_as_delongs_does():
    truth, scores = scored(3000)
    low, high = ends("roc_auc", y_true=truth, y_score=scores)
    assert low < metrics.roc_auc_score(truth, scores) < high
    assert (low, high) == pytest.approx(ends("roc_auc", {"method": "delong"}, y_true=truth, y_score=scores), abs=1e-3)


def test_each_slice_has_the_interval_of_its_own_rows():
    truth, scores = scored(120)
    half, body = np.arange(120) % 2, {"threshold": 0.5, "interval": True}
    groups = ask_many("classification", y_true=truth, y_score=scores, group_by={"half": half}, **body)["groups"]
    for key, group in enumerate(groups):
        alone = ask_many("classification", y_true=truth[half == key], y_score=scores[half == key], **body)["metrics"]
        for name, result in group["metrics"].items():
            assert_matches(result["interval"], alone[name]["interval"], name)
