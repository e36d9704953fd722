import numpy as np
import pytest

from scoreline.core.catalogue import find_scorer
from tests.asking import ask, assert_matches
from tests.regression.oracles import FORECASTS, ORACLES


def make_case(seed, signed):
    """Ties in every other case, and three outputs in every third."""
    rng = np.random.default_rng(seed)
    shape = (14 + seed,) if seed % 3 else (14 + seed, 3)
    y_true, y_pred = rng.integers(1, 12, (2, *shape)) / 2 if seed % 2 else rng.lognormal(size=(2, *shape))
    return {"y_true": y_true - 2.25 * signed, "y_pred": y_pred - 2.25 * signed}, rng.integers(0, 4, shape[0])


@pytest.mark.parametrize("name", [name for name in ORACLES if name not in ("prediction_error", *FORECASTS)])
def test_agrees_with_its_oracle(name):
    oracle, choices = ORACLES[name]
    metric = find_scorer(name).metric
    signed = not any(word in name for word in ("log", "deviance", "tweedie"))
    for seed in range(6):
        columns, repeats = make_case(seed, signed)
        several = [{"multioutput": "raw_values"}, {"multioutput": [0.5, 0, 2]}] if seed % 3 == 0 else []
        for options in [*choices, *(choices[-1] | each for each in several)]:
            payload = "values" if options.get("multioutput") == "raw_values" else "value"
            where = f"seed {seed} {options}"
            assert_matches(ask(name, **columns, **options)[payload], oracle(**columns, **options), where)
            want = oracle(**columns, sample_weight=repeats, **options)
            assert_matches(ask(name, **columns, count=repeats, **options)[payload], want, where)
            if metric.takes_weights(metric.defaults | options):
                assert_matches(ask(name, **columns, sample_weight=repeats / 10, **options)[payload], want, where)


@pytest.mark.parametrize("name", ["mean_tweedie_deviance", "d2_tweedie"])
@pytest.mark.parametrize(("power", "lowest"), [(-2, -1.5), (-0.5, 0), (1, 0), (1.2, 0), (1.8, 0)])
def test_deviances_of_targets_at_the_edge_of_the_domain(name, power, lowest):
    columns = {"y_true": np.array([lowest, 0, 2, 5]), "y_pred": np.array([0.5, 1, 2, 3])}
    assert_matches(ask(name, **columns, power=power)["value"], ORACLES[name][0](**columns, power=power))


def test_prediction_error_lists_the_rows_and_their_repeats():
    columns, repeats = make_case(1, signed=True)
    oracle = ORACLES["prediction_error"][0]
    assert_matches(ask("prediction_error", **columns)["curve"], oracle(**columns))
    repeated = {name: column.repeat(repeats) for name, column in columns.items()}
    assert_matches(ask("prediction_error", **columns, count=repeats)["curve"], oracle(**repeated))
    thinned = ask("prediction_error", **columns, count=repeats, max_points=9)
    assert thinned == ask("prediction_error", **repeated, max_points=9)


def test_thinning_keeps_true_points_and_the_extremes():
    y_true, y_pred = np.random.default_rng(0).normal(size=(2, 3000))
    curve, full = (
        ask("prediction_error", y_true=y_true, y_pred=y_pred)["curve"],
        ORACLES["prediction_error"][0](y_true, y_pred),
    )
    points = set(zip(*curve.values(), strict=True))
    assert len(points) == 500
    assert points < set(zip(*full.values(), strict=True))
    for name, column in full.items():
        assert (min(curve[name]), max(curve[name])) == (column.min(), column.max())


def test_prediction_error_stacks_outputs():
    curve = ask("prediction_error", y_true=[[1, 10], [2, 20]], y_pred=[[0, 12], [2, 25]])["curve"]
    assert_matches(curve, {"output": [0, 0, 1, 1], "actual": [1, 2, 10, 20], "residual": [1, 0, -2, -5]})


@pytest.mark.parametrize("shape", [(9000,), (3000, 3)])
@pytest.mark.parametrize("name", ["d2_tweedie", "d2_pinball", "mean_squared_log_error", "huber_loss"])
def test_rows_that_fill_several_blocks(name, shape):
    y_true, y_pred = np.random.default_rng(0).lognormal(size=(2, *shape))
    oracle, choices = ORACLES[name]
    body = {"y_true": y_true, "y_pred": y_pred, **choices[-1]}
    assert_matches(ask(name, **body)["value"], oracle(**body))
