import numpy as np
import pytest

from tests.asking import ask, ask_comparison, ask_many, assert_matches, codes, refusal
from tests.regression.oracles import FORECASTS

LEVELS = [0.05, 0.25, 0.5, 0.75, 0.95]


def make_case(seed):
    """Whole numbers, so that some targets lie on an end of their interval."""
    rng = np.random.default_rng(seed)
    centre = rng.integers(10, 30, 40)
    members = np.sort(centre[:, None] + rng.integers(-6, 7, (40, 5)), axis=1)
    y_true = centre + rng.integers(-7, 8, 40)
    bounds, past = {"y_lower": members[:, 0], "y_upper": members[:, -1]}, rng.integers(0, 40, 25)
    return y_true, [
        ("crps", {"y_pred": rng.permuted(members, axis=1)}, {}),
        ("crps", {"y_pred": members}, {"fair": True}),
        ("crps", {"y_pred": centre}, {"point_forecast": True}),
        ("crps", {"y_pred": members}, {"quantiles": [0.1, 0.2, 0.5, 0.6, 0.99]}),
        ("weighted_interval_score", {"y_pred": members}, {"quantiles": LEVELS}),
        ("interval_coverage", bounds, {}),
        ("interval_width", bounds, {}),
        ("winkler_score", bounds, {"alpha": 0.1}),
        *((name, {"y_pred": centre}, {"y_train": past, "season": lag}) for name in ("mase", "rmsse") for lag in (1, 7)),
    ]


@pytest.mark.parametrize("seed", range(3))
def test_agrees_with_its_oracle(seed):
    y_true, cases = make_case(seed)
    repeats = np.random.default_rng(seed).integers(0, 4, len(y_true))
    for name, own, options in cases:
        columns = {"y_true": y_true, **own}
        assert_matches(ask(name, **columns, **options)["value"], FORECASTS[name](**columns, **options), name)
        want = FORECASTS[name](**{key: each.repeat(repeats, axis=0) for key, each in columns.items()}, **options)
        assert_matches(ask(name, **columns, **options, sample_weight=repeats / 3)["value"], want, name)


def test_the_lorenz_curve_pools_tied_predictions():
    columns = {"y_true": np.array([0, 4, 1, 3]), "y_pred": np.array([1, 2, 2, 5])}
    want = {"threshold": [None, 1, 2, 5], "fraction": [0, 0.25, 0.75, 1], "share": [0, 0, 0.625, 1]}
    assert_matches(ask("lorenz_curve", **columns)["curve"], want)
    y_true, y_pred = np.random.default_rng(0).integers(0, 9, (2, 60))
    assert_matches(
        ask("lorenz_curve", y_true=y_true, y_pred=y_pred)["curve"], FORECASTS["lorenz_curve"](y_true, y_pred)
    )


def test_the_default_set_follows_what_was_sent():
    y_true, bounds = [1, 2, 4], {"y_lower": [0, 1, 2], "y_upper": [2, 3, 3]}
    assert list(ask_many("regression", y_true=y_true, **bounds)["metrics"]) == ["interval_coverage", "interval_width"]
    quantiles = {"y_pred": [[0, 2], [1, 3], [2, 3]], "quantiles": [0.1, 0.9]}
    assert list(ask_many("regression", y_true=y_true, **quantiles)["metrics"]) == ["crps"]
    scored = ask_many("regression", y_true=y_true, y_pred=[1, 3, 2], y_train=[1, 5, 2, 9], season=2)["metrics"]
    assert_matches(scored["mase"], {"value": 1 / 2.5, "options": {"season": 2}})


def test_a_past_without_change_gives_no_value():
    for past in ([3, 3, 3], [3]):
        reply = ask("mase", y_true=[1, 2], y_pred=[2, 2], y_train=past)
        assert (reply["value"], codes(reply)) == (None, ["undefined"])


def test_intervals_can_be_compared():
    y_true = np.random.default_rng(0).normal(size=200)
    models = [{"name": f"±{half}", "y_lower": [-half] * 200, "y_upper": [half] * 200} for half in (1.6, 6)]
    metrics = [{"name": "winkler_score", "alpha": 0.1}]
    (difference,) = ask_comparison("regression", y_true=y_true, models=models, metrics=metrics)["differences"]
    assert difference["difference"] < 0
    assert difference["p_value"] < 0.01


def test_a_dummy_predicts_the_quantiles_of_the_truth_and_no_interval():
    y_true, cases = make_case(0)
    own = {"y_true": y_true, **cases[4][1], **cases[5][1], "quantiles": LEVELS, "baseline": True}
    site = np.arange(40) % 2
    reply = ask_many("regression", **own, metrics=["wis", "interval_width"], group_by={"site": site})
    for scored, truth in zip((reply, *reply["groups"]), (y_true, y_true[::2], y_true[1::2]), strict=True):
        want = FORECASTS["weighted_interval_score"](truth, np.tile(np.quantile(truth, LEVELS), (len(truth), 1)), LEVELS)
        assert_matches(scored["metrics"], {"wis": {"baseline": want}, "interval_width": {"baseline": None}})


TWO = {"y_true": [1, 2], "y_pred": [[0, 2], [1, 3]]}


@pytest.mark.parametrize(
    ("name", "body", "code", "field", "index"),
    [
        ("mae", TWO, "shape_mismatch", "y_pred", None),
        ("mae", {"y_true": [1], "y_lower": [0], "y_upper": [2]}, "missing_column", "y_pred", None),
        ("mase", {"y_true": [1], "y_pred": [2]}, "missing_column", "y_train", None),
        ("crps", TWO | {"quantiles": [0.1, 0.5, 0.9]}, "length_mismatch", "quantiles", None),
        ("crps", TWO | {"quantiles": [10, 90]}, "invalid_option", "quantiles", None),
        ("crps", TWO | {"y_true": TWO["y_pred"]}, "shape_mismatch", "y_true", None),
        ("wis", TWO, "missing_option", "quantiles", None),
        ("wis", TWO | {"quantiles": [0.1, 0.8]}, "invalid_option", "quantiles", None),
        ("interval_width", {"y_true": [1], "y_lower": [0]}, "missing_column", "y_upper", None),
        ("crps", {"y_true": [1], "y_pred": [2]}, "shape_mismatch", "y_pred", None),
        ("lorenz_curve", {"y_true": [1, -1], "y_pred": [0, 3]}, "out_of_domain", "y_true", 1),
    ],
)
def test_refusals(name, body, code, field, index):
    problem = refusal(ask, name, **body)
    assert (problem.code, problem.field, problem.index) == (code, field, index)
