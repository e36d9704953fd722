import importlib
import inspect
from collections import Counter
from pathlib import Path

import pytest
from sklearn import metrics

from scoreline.core.catalogue import METRICS, TASKS, find_scorer
from scoreline.core.engine.declaration import spellings
from tests.asking import ask, assert_matches
from tests.catalogue.shapes import shapes_of

PYTHON_ONLY = {"output_dict", "digits", "warn_for", "contingency", "kwds", "metric_func"}
COLUMNS = {"y_true", "y_pred", "y_score", "y_proba", "pred_decision", "labels_true", "labels_pred", "y1", "y2", "X"}
SHARED = {"labels", "pos_label", "sample_weight", "x", "y", "a", "b"}
FUNCTIONS = [
    name
    for name in metrics.__all__
    if inspect.isfunction(function := getattr(metrics, name))
    and not function.__module__.endswith(("pairwise", "_scorer"))
]


@pytest.mark.parametrize("name", FUNCTIONS)
def test_every_scikit_learn_function_resolves_with_its_options(name):
    options = set(inspect.signature(getattr(metrics, name)).parameters) - PYTHON_ONLY - COLUMNS - SHARED
    assert options <= find_scorer(name).metric.options.keys()


@pytest.mark.parametrize("name", metrics.get_scorer_names())
def test_every_scorer_name_resolves_with_its_sign_and_options(name):
    scorer, theirs = find_scorer(name), metrics.get_scorer(name)
    assert scorer.negated == (theirs._sign == -1)
    assert scorer.metric is find_scorer(theirs._score_func.__name__).metric
    spelled = {option: value for option, value in theirs._kwargs.items() if value not in (None, "binary")}
    assert spelled.items() <= scorer.options.items()


def test_no_two_metrics_share_a_name():
    uses = Counter(scorer.key for metric in METRICS for scorer in spellings(metric))
    assert all(find_scorer(name).key == name for name in uses)
    assert [name for name, count in uses.items() if count > 1] == []


@pytest.mark.parametrize("task", TASKS)
def test_every_metric_has_an_oracle(task):
    oracles = importlib.import_module(f"tests.{task}.oracles").ORACLES
    assert {metric.name for metric in TASKS[task].metrics} <= oracles.keys()
    # A task with tests of its own runs its oracles there, over its options.
    has_tests = any(Path(__file__).parents[1].glob(f"{task}/test_*.py"))
    for metric in () if has_tests else TASKS[task].metrics:
        for columns in (each for seed in range(5) for each in shapes_of(metric, seed)):
            want = oracles[metric.name](columns, **metric.example_options)
            assert_matches(ask(metric.name, **columns, **metric.example_options), want)


def test_a_negated_name_negates_each_value():
    body = {"y_true": [0, 1, 1, 0], "y_pred": [0, 1, 0, 0], "average": "none"}
    assert ask("neg_false_negative_rate", **body)["values"] == [0, -0.5]


def test_the_catalogue_describes_every_metric(client):
    listed = client.get("/v1/metrics").json()["metrics"]
    assert [each["name"] for each in listed] == [metric.name for metric in METRICS]
    assert all(each["description"] and each["columns"] for each in listed)
    assert all(option["description"] for each in listed for option in each["options"].values())
    f1 = client.get("/v1/metrics/f1_macro").json()
    assert (f1["name"], f1["better"], f1["bounds"]) == ("f1", "higher", [0, 1])
    assert "f1_score" in f1["aliases"]
    assert client.get("/v1/metrics?tsk=ranking").json()["field"] == "tsk"
