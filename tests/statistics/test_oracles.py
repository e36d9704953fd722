import numpy as np
import pytest

from scoreline.core.catalogue import find_scorer
from tests.asking import ask, assert_matches
from tests.statistics.oracles import ORACLES


def expected(answer):
    return answer if isinstance(answer, dict) else {"value": answer}


@pytest.mark.parametrize("name", [name for name in ORACLES if name not in ("auc", "pass_at_k")])
def test_agrees_with_its_oracle(name):
    oracle, choices = ORACLES[name]
    metric = find_scorer(name).metric
    for seed in range(8):
        rng = np.random.default_rng(seed)
        x = rng.integers(1, 25, 9 + seed) / 4 if seed % 4 < 2 else rng.lognormal(size=30 + seed)
        repeats = rng.integers(0, 4, len(x))
        for options in choices:
            where = f"seed {seed} {options}"
            assert_matches(ask(name, x=x, **options), expected(oracle(x, **options)), where)
            if name == "z_scores":
                continue
            assert_matches(ask(name, x=x, count=repeats, **options), expected(oracle(x.repeat(repeats), **options)))
            if metric.takes_weights(metric.defaults | options):
                method = {"method": "averaged_inverted_cdf"} if name == "quantiles" else {}
                want = expected(oracle(x.repeat(repeats), **options, **method))
                assert_matches(ask(name, x=x, sample_weight=repeats, **options), want, where)


@pytest.mark.parametrize("direction", [1, -1])
def test_auc_agrees_with_scikit_learn(direction):
    rng = np.random.default_rng(0)
    x, y = np.sort(rng.integers(0, 20, 30))[::direction], rng.normal(size=30)
    assert_matches(ask("auc", x=x, y=y)["value"], ORACLES["auc"][0](x, y))


def test_weighted_z_scores_use_the_weighted_mean_and_deviation():
    reply = ask("z_scores", x=[0, 10, 100], sample_weight=[0.8, 0.2, 0])
    assert_matches(reply["values"], [-0.5, 2, 24.5])


@pytest.mark.parametrize("q", [0, 0.02, 0.5, 0.9, 1])
@pytest.mark.parametrize("kind", ["even", "tied", "one heavy row", "nearly all zero"])
def test_one_weighted_quantile_of_many_rows(kind, q):
    """Many rows are narrowed down by a pilot sample, which the last two kinds of weights mislead."""
    rng = np.random.default_rng(0)
    x = rng.integers(0, 4, 20_000) if kind == "tied" else rng.normal(size=20_000)
    repeats = rng.integers(0, 3, len(x)) * (kind != "nearly all zero")
    if kind in ("one heavy row", "nearly all zero"):
        repeats[1:3] = 9000
    want = np.quantile(x.repeat(repeats), q, method="averaged_inverted_cdf")
    assert_matches(ask("quantiles", x=x, sample_weight=repeats / 10, q=q)["value"], want)
    assert_matches(ask("quantiles", x=x, count=repeats, q=q)["value"], np.quantile(x.repeat(repeats), q))
