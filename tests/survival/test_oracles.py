import numpy as np
import pytest
from sksurv.datasets import load_gbsg2

from tests.asking import ask, assert_matches
from tests.survival.oracles import ORACLES

TIMES = [3, 6.5, 11]


def make_case(seed, size=150):
    """Every other case ties durations, events with censorings, and risks."""
    rng = np.random.default_rng(seed)
    risk = rng.normal(size=size)
    ends, leaves = rng.exponential(8 * np.exp(-risk)), rng.exponential(20, size)
    duration, event = np.minimum(ends, leaves), ends <= leaves
    if seed % 2:
        duration, risk = np.ceil(duration), risk.round(1)
    columns = {"duration": duration, "event": event, "y_score": risk}
    return columns | {"y_pred": np.exp(-np.outer(np.exp(risk), TIMES) / 8)}, rng.integers(0, 4, size)


def expected(**columns):
    cases = [("concordance_index", {}), ("uno_concordance", {}), ("uno_concordance", {"horizon": 9})]
    cases += [(name, {"times": TIMES}) for name in ("time_dependent_auc", "survival_brier", "integrated_brier")]
    return [(name, options, ORACLES[name](columns, **options)) for name, options in cases]


def ties(name, seed):
    """Only Brier scores differ from scikit-survival's, and only under ties."""
    return {"censoring_ties": "at"} if seed % 2 and "brier" in name else {}


@pytest.mark.parametrize("seed", range(4))
def test_agrees_with_scikit_survival(seed):
    columns, repeats = make_case(seed)

    for name, options, want in expected(**columns):
        assert_matches(ask(name, **columns, **options, **ties(name, seed)), want, name)
    for name, options, want in expected(**{name: column.repeat(repeats, axis=0) for name, column in columns.items()}):
        assert_matches(ask(name, **columns, **options, **ties(name, seed), count=repeats), want, name)
        assert_matches(ask(name, **columns, **options, **ties(name, seed), sample_weight=repeats / 7), want, name)


def test_risks_may_change_with_time():
    columns = make_case(1)[0] | {"y_score": np.random.default_rng(0).random((150, 3))}
    want = ORACLES["time_dependent_auc"](columns, TIMES)
    reply = ask("time_dependent_auc", **columns, times=TIMES, curve=True)
    assert_matches(reply, want | {"curve": {"time": TIMES, "auc": want["values"]}})


def test_the_breast_cancer_study():
    features, y = load_gbsg2()
    columns = {"duration": y["time"], "event": y["cens"], "y_score": features["pnodes"].to_numpy(float)}
    assert_matches(ask("concordance_index", **columns), ORACLES["concordance_index"](columns))


def test_risks_are_tied_only_when_equal():
    rows = {"duration": [1, 2], "event": [1, 1]}
    assert ask("concordance_index", **rows, y_score=[2e-12, 1e-12])["value"] == 1
    assert ask("concordance_index", **rows, y_score=[1e-12, 1e-12])["value"] == 0.5


def test_weights_from_just_before_an_event_are_as_if_censoring_came_a_moment_later():
    columns, _ = make_case(1)
    later = columns | {"duration": columns["duration"] - 0.01 * columns["event"]}
    for name, options, want in expected(**later):
        if name != "concordance_index" and "horizon" not in options:
            assert_matches(ask(name, **columns, **options, censoring_ties="before"), want, name)
