import pytest

from tests.asking import ask, ask_many, codes, refusal


@pytest.mark.parametrize(
    ("name", "body", "field", "index"),
    [
        ("geometric_mean", {"x": [1, 0, -2]}, "x", 2),
        ("harmonic_mean", {"x": [None, 1, -2], "missing": "drop"}, "x", 2),
        ("geometric_coefficient_of_variation", {"x": [1, 0]}, "x", 1),
        ("power_mean", {"x": [1, 2]}, "power", None),
        ("auc", {"x": [0, 1, 1, 0.5], "y": [1, 1, 1, 1]}, "x", 3),
        ("auc", {"x": [0], "y": [1]}, "x", None),
        ("auc", {"x": [0, 1]}, "y", None),
        ("variance", {"x": [1, 2], "sample_weight": [1, 2]}, "sample_weight", None),
        ("standard_error", {"x": [1, 2], "sample_weight": [1, 2], "ddof": 0}, "sample_weight", None),
        ("skewness", {"x": [1, 2], "sample_weight": [1, 2], "bias": False}, "sample_weight", None),
        ("histogram", {"x": [1, 2], "bins": [1, 1]}, "bins", None),
        ("histogram", {"x": [1, 2], "range": [2, 1]}, "range", None),
        ("histogram", {"x": [1, 2], "bins": [1, 2], "range": [1, 2]}, "range", None),
        ("histogram", {"x": [[1, 2], [3, 4]]}, "x", None),
    ],
)
def test_a_refusal_names_the_field_and_the_row(name, body, field, index):
    problem = refusal(ask, name, **body)
    assert (problem.status, problem.field, problem.index) == (422, field, index)


@pytest.mark.parametrize(
    ("name", "body"),
    [
        ("variance", {"x": [3]}),
        ("coefficient_of_variation", {"x": [-1, 1]}),
        ("signal_to_noise", {"x": [2, 2]}),
        ("pearson_skewness", {"x": [2, 2]}),
        ("skewness", {"x": [1, 2], "bias": False}),
        ("kurtosis", {"x": [1, 2, 4], "bias": False}),
    ],
)
def test_an_undefined_statistic_is_null_with_a_reason(name, body):
    reply = ask(name, **body)
    assert (reply["value"], codes(reply)) == (None, ["undefined"])


@pytest.mark.parametrize(("power", "want"), [(0, 0), (-1, 0), (-0.01, 0), (1, 4), (0.0625, 8 / 2**16)])
def test_power_means_with_a_zero(power, want):
    assert ask("power_mean", x=[0, 8], power=power)["value"] == pytest.approx(want, rel=1e-12, abs=0)


def test_the_mode_takes_weights_that_differ_by_rounding_as_tied():
    assert ask("mode", x=[1, 2, 2], sample_weight=[0.3, 0.1, 0.2])["value"] == 1


def test_a_single_quantile_is_also_the_value():
    reply = ask("quantiles", x=[0, 10], q=0.9)
    assert (reply["value"], reply["values"]) == (9, [9])


@pytest.mark.parametrize("weight", [None, [1, 1]])
@pytest.mark.parametrize("x", [[3, 3], [1e17, 1e17], [1e15, 1e15 + 0.25], [-1e308, 1e308], [1e-200, 3e-200]])
def test_a_histogram_holds_every_row_at_any_scale(x, weight):
    table = ask("histogram", x=x, sample_weight=weight)["table"]
    assert sum(table["count"]) == 2
    assert all(low < high for low, high in zip(table["low"], table["high"], strict=True))


@pytest.mark.parametrize("weight", [None, [0.5, 1, 2]])
def test_the_default_set_takes_any_numbers(weight):
    reply = ask_many("statistics", x=[-1, 0, 4], sample_weight=weight)
    assert reply["warnings"] == []
    assert {"mean", "median", "minimum", "maximum"} < reply["metrics"].keys()
