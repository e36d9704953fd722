import numpy as np
import pytest
from sklearn import metrics as sk

from scoreline.core.engine.summaries.means import Moments
from tests.asking import ask, ask_many, assert_matches, codes, refusal

PAIR = {"y_true": [1, 2], "y_pred": [1, 3]}
CONSTANT_OUTPUT = {"y_true": [[1, 5], [2, 5], [3, 5]], "y_pred": [[1, 5], [2, 6], [4, 5]]}


@pytest.mark.parametrize(
    ("name", "body", "field", "index"),
    [
        ("mean_gamma_deviance", {"y_true": [1, 0], "y_pred": [1, 1]}, "y_true", 1),
        ("mean_poisson_deviance", {"y_true": [0, 0], "y_pred": [1, 0]}, "y_pred", 1),
        ("mean_poisson_deviance", {"y_true": [-1, -1], "y_pred": [1, 1], "sample_weight": [0, 1]}, "y_true", 1),
        ("d2_tweedie", {"y_true": [-1, 2], "y_pred": [1, 0], "power": -1}, "y_pred", 1),
        ("mean_squared_log_error", {"y_true": [[0, 0], [0, -1]], "y_pred": [[0, 0], [0, 0]]}, "y_true", 1),
        ("root_mean_squared_log_error", {"y_true": [None, 0, 0], "y_pred": [0, 0, -2], "missing": "drop"}, "y_pred", 2),
        ("mean_tweedie_deviance", {**PAIR, "power": 0.5}, "power", None),
        ("adjusted_r2", PAIR, "n_features", None),
        ("adjusted_r2", {**PAIR, "n_features": 0, "sample_weight": [1, 1]}, "sample_weight", None),
        ("r2", {"y_true": [1, 2]}, "y_pred", None),
        ("r2", {"y_true": [1, 2], "y_pred": [[1, 2], [3, 4]]}, "y_pred", None),
        ("r2", {**CONSTANT_OUTPUT, "multioutput": [1]}, "multioutput", None),
        ("r2", {**CONSTANT_OUTPUT, "multioutput": [1, -1]}, "multioutput", None),
        ("r2", {**CONSTANT_OUTPUT, "multioutput": [0, 0]}, "multioutput", None),
        ("prediction_error", {**PAIR, "count": [1, 10**12], "max_points": 0}, "max_points", None),
    ],
)
def test_a_refusal_names_the_field_and_the_row(name, body, field, index):
    problem = refusal(ask, name, **body)
    assert (problem.status, problem.field, problem.index) == (422, field, index)


@pytest.mark.parametrize(
    ("name", "body"),
    [
        ("mape", {"y_true": [0, 2], "y_pred": [1, 2]}),
        ("mape", {"y_true": [0, 2], "y_pred": [0, 2]}),
        ("wape", {"y_true": [0, 0], "y_pred": [1, 2]}),
        ("cv_rmse", {"y_true": [-1, 1], "y_pred": [1, 2]}),
        ("adjusted_r2", {**PAIR, "n_features": 1}),
        ("r2", {"y_true": [1], "y_pred": [1], "force_finite": True}),
        ("r2", CONSTANT_OUTPUT),
        ("d2_pinball", {**PAIR, "alpha": 1}),
        ("d2_tweedie", {"y_true": [-3, 1], "y_pred": [1, 2], "power": -1}),
        ("concordance_correlation", {"y_true": [0.1] * 3, "y_pred": [0.1] * 3}),
    ],
)
def test_an_undefined_metric_is_null_with_a_reason(name, body):
    reply = ask(name, **body)
    assert (reply["value"], codes(reply)) == (None, ["undefined"])


def test_epsilon_gives_the_floored_percentage_error_of_scikit_learn():
    body = {"y_true": [0, 2], "y_pred": [1, 3]}
    assert_matches(ask("mape", **body, epsilon=np.finfo(float).eps)["value"], sk.mean_absolute_percentage_error(**body))


def test_zero_over_zero_counts_as_no_symmetric_error():
    assert ask("smape", y_true=[0, 1], y_pred=[0, 3])["value"] == 0.5


@pytest.mark.parametrize(
    "options", [{"multioutput": "variance_weighted"}, {"multioutput": [1, 0]}, {"force_finite": True}]
)
def test_a_constant_output_can_be_left_out_or_forced(options):
    assert_matches(ask("r2", **CONSTANT_OUTPUT, **options)["value"], sk.r2_score(**CONSTANT_OUTPUT, **options))


def test_the_default_set_takes_zeros_and_negative_values():
    reply = ask_many("regression", y_true=[0, -2, 6], y_pred=[1, -3, 4], sample_weight=[1, 1, 1])
    values = {name: result["value"] for name, result in reply["metrics"].items()}
    assert (values["weighted_absolute_percentage_error"], values["max_error"]) == (0.5, 2)
    assert [name for name, value in values.items() if value is None] == ["mean_absolute_percentage_error"]


def test_metrics_share_their_summaries(monkeypatch):
    built, original = [], Moments.of
    monkeypatch.setattr(Moments, "of", lambda *arguments: built.append(1) or original(*arguments))
    ask_many("regression", **PAIR, metrics=["r2", "cv_rmse", "d2_tweedie", {"name": "adjusted_r2", "n_features": 0}])
    assert len(built) == 1
