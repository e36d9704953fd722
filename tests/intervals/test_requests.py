"""Options, refusals, warnings and awkward data."""

import tracemalloc

import numpy as np
import pytest

from scoreline.core.catalogue import find_scorer
from scoreline.schemas.catalogue import describe
from scoreline.schemas.replies import EvaluateReply
from tests.asking import ask, ask_many, codes, refusal

RNG = np.random.default_rng(0)
TRUTH = RNG.integers(0, 2, 200)
BINARY = {"y_true": TRUTH, "y_score": (RNG.random(200) + TRUTH / 2) / 1.5}
PERFECT = {"y_true": [0, 1] * 10, "y_score": [0.0, 1.0] * 10}


def test_an_ordinary_reply_fits_its_schema_and_has_no_warnings():
    reply = ask_many("classification", **BINARY, interval=True)
    EvaluateReply.model_validate(reply)
    matrix = reply["metrics"].pop("confusion_matrix")
    assert (matrix["interval"], codes(matrix)) == (None, [])
    assert codes(ask("confusion_matrix", **BINARY, interval=True)) == ["no_interval"]
    for name, result in reply["metrics"].items():
        assert (result["interval"]["method"], codes(result)) == (describe(find_scorer(name).metric).interval, [])
    assert "interval" not in ask("accuracy", **BINARY, interval=False)


@pytest.mark.parametrize("name", ["roc_auc", "f1", "log_loss"])
def test_only_the_seed_changes_the_draws(name):
    first, again, other = (ask(name, **BINARY, interval={"method": "bootstrap", "seed": seed}) for seed in (1, 1, 2))
    assert first == again != other


def test_an_interval_does_not_depend_on_the_other_metrics():
    for interval in (True, {"method": "bootstrap"}):
        for name, result in ask_many("classification", **BINARY, interval=interval)["metrics"].items():
            assert result["interval"] == ask(name, **BINARY, interval=interval)["interval"]


@pytest.mark.parametrize("more", [{}, {"unit": np.arange(20) // 2}, {"interval": {"method": "bootstrap"}}])
def test_a_perfect_score_on_few_rows_is_not_certain(more):
    results = ask_many("classification", **{**PERFECT, "interval": True, **more})["metrics"]
    for name in results.keys() - {"confusion_matrix", "log_loss"}:
        assert results[name]["interval"]["high"] - results[name]["interval"]["low"] > 0.08, name
    assert results["log_loss"]["interval"] is None


@pytest.mark.parametrize("shift", [0, 0.1])
def test_equal_errors_give_no_scale_to_be_unsure_by(shift):
    truth = np.arange(1, 21) / 7
    names = ["mae", "rmse", "mse"] + ([] if shift else ["r2", "median_absolute_error", "mean_error"])
    for result in ask_many("regression", y_true=truth, y_pred=truth + shift, metrics=names, interval=True)[
        "metrics"
    ].values():
        assert (result["interval"], codes(result)) == (None, ["no_interval"])


@pytest.mark.parametrize(("scale", "offset"), [(1e-150, 0), (1e150, 0), (1, 1e9)])
def test_scale_and_offset_cost_no_digits(scale, offset):
    truth, noise = np.random.default_rng(0).normal(size=(2, 100))
    for name, power in (("mae", 1), ("rmse", 1), ("r2", 0), ("concordance_correlation", 0)):
        plain = ask(name, y_true=truth, y_pred=truth + noise, interval=True)["interval"]
        moved = ask(name, y_true=truth * scale + offset, y_pred=(truth + noise) * scale + offset, interval=True)
        for end in ("low", "high"):
            assert moved["interval"][end] / scale**power == pytest.approx(plain[end], rel=1e-4), name


def test_a_value_a_hair_from_its_bound_keeps_its_full_width():
    body = {"y_true": [[1, 0], [0, 1]], "y_score": [[2, 1]] * 2, "count": [10**7, 400], "interval": True}
    score, wilson = (ask(name, **body)["interval"] for name in ("precision@1", "hit_rate@1"))
    assert 1 - score["low"] == pytest.approx(1 - wilson["low"], rel=1e-3)


def test_a_method_that_does_not_apply_fails_no_other_metric():
    results = ask_many("classification", **BINARY, metrics=["roc_auc", "f1"], interval={"method": "delong"})["metrics"]
    assert results["roc_auc"]["interval"]["method"] == "delong"
    assert (results["f1"]["interval"], codes(results["f1"])) == (None, ["no_interval"])


@pytest.mark.parametrize(
    ("name", "more", "code"),
    [
        ("f1_macro", {"interval": {"method": "wilson"}}, "invalid_option"),
        ("accuracy", {"interval": {"method": "wilson"}, "unit": np.arange(200)}, "conflicting_options"),
        ("roc_auc", {"interval": {"method": "delong"}, "unit": np.arange(200)}, "conflicting_options"),
        ("accuracy", {"interval": {"resamples": 10**9}}, "limit_exceeded"),
        ("accuracy", {"interval": {"level": 95}}, "invalid_value"),
        ("accuracy", {"interval": {"method": "bca"}}, "invalid_value"),
        ("accuracy", {"interval": {"seed": -1}}, "invalid_value"),
        ("accuracy", {"interval": {"levle": 0.9}}, "unknown_field"),
        ("accuracy", {"interval": 0.95}, "invalid_value"),
        ("accuracy", {"interval": True, "unit": [1, 2]}, "length_mismatch"),
    ],
)
def test_refusals(name, more, code):
    assert refusal(ask, name, **BINARY, **more).code == code


@pytest.mark.parametrize(
    ("name", "body", "code"),
    [
        ("roc_auc", {**BINARY, "y_true": [1] * 5 + [0] * 195}, "small_sample"),
        ("recall", {**BINARY, "y_true": [1] * 5 + [0] * 195}, "small_sample"),
        ("accuracy", {**BINARY, "unit": np.arange(200) % 5}, "small_sample"),
        ("accuracy", {**BINARY, "sample_weight": [1000] + [1] * 199}, "small_sample"),
        ("accuracy", {**BINARY, "unit": ["a"] * 200}, "no_interval"),
        ("classification_report", BINARY, "no_interval"),
        ("max_error", {"y_true": [1, 2], "y_pred": [2, 4]}, "no_interval"),
        ("quantiles", {"x": np.arange(100), "q": [0.999]}, "no_interval"),
        ("roc_auc", {**PERFECT, "interval": {"method": "delong"}}, "no_variation"),
        ("kolmogorov_smirnov", {**BINARY, "interval": {"method": "bootstrap"}}, "unproven_interval"),
        ("roc_auc", {**BINARY, "interval": {"method": "bootstrap", "resamples": 10}}, "few_resamples"),
        (
            "recall",
            {"y_true": [1, 1, 0, 0], "y_pred": [1, 0, 0, 0], "interval": {"method": "bootstrap"}},
            "undefined_resamples",
        ),
    ],
)
def test_warnings(name, body, code):
    reply = ask(name, **{"interval": True, **body})
    assert code in codes(reply)
    assert (reply["interval"] is None) == (code == "no_interval")


@pytest.mark.parametrize("name", ["roc_auc", "log_loss"])
def test_memory_does_not_grow_with_resamples(name):
    body, peaks = {key: np.tile(column, 10) for key, column in BINARY.items()}, []
    for resamples in (2, 2000, 8000):
        tracemalloc.start()
        ask(name, **body, interval={"method": "bootstrap", "resamples": resamples})
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[2] < 1.2 * peaks[1]
