import numpy as np
import pytest

from scoreline.core.catalogue import TASKS
from tests.asking import ask, ask_comparison, ask_many, refusal


@pytest.mark.parametrize(
    ("body", "want"),
    [
        ({"y_pred": [0, 1, 1, 1]}, 0.75),
        ({"y_pred": [0, 0]}, 0),
        ({"y_pred": ["no", "no", "yes", "no"], "pos_label": "yes"}, 0.25),
        ({"y_pred": ["no", "no"], "pos_label": "yes"}, 0),
        ({"y_score": [0.1, 0.5, 0.7, 0.2], "sample_weight": [1, 2, 3, 4]}, 0.5),
        ({"y_score": [-3, 2, 7, 9], "threshold": 7}, 0.5),
        ({"y_score": [0.1, 0.9, 0.7, 0.8], "pos_label": "hired"}, 0.75),
        ({"y_score": [0.9], "labels": ["no", "yes"], "pos_label": "yes"}, 1),
        ({"y_pred": [0, 2, 1, 2]}, [0.25, 0.25, 0.5]),
        ({"y_pred": [[0, 1], [1, 1]]}, [0.5, 1]),
        ({"y_score": [[0.1, 0.2, 0.7], [0.6, 0.2, 0.2]]}, [0.5, 0, 0.5]),
        ({"y_score": [[0.1, 0.2, 0.7], [0.6, 0.2, 0.2]], "labels": ["c", "b", "a"], "pos_label": "a"}, 0.5),
    ],
)
def test_it_needs_no_truth(body, want):
    assert ask("selection_rate", **body)["values" if isinstance(want, list) else "value"] == want


def test_the_truth_changes_neither_the_groups_nor_their_intervals():
    scores, truth, group = np.random.default_rng(0).random((3, 80))
    body = {"y_score": scores, "group_by": {"g": group > 0.5}, "metrics": ["selection_rate"], "interval": True}
    replies = ask_many("classification", **body), ask_many("classification", y_true=truth > 0.5, **body)
    without, known = ([part["metrics"]["selection_rate"] for part in reply["groups"]] for reply in replies)
    assert without == known
    assert without[1]["value"] == pytest.approx(np.mean(scores[group > 0.5] >= 0.5))


@pytest.mark.parametrize("metric", TASKS["classification"].metrics, ids=lambda metric: metric.name)
def test_every_other_metric_asks_for_the_truth(metric):
    if metric.name != "selection_rate":
        problem = refusal(ask, metric.name, y_pred=[0, 1, 1], y_score=[0.2, 0.6, 0.7], **metric.example_options)
        assert (problem.code, problem.field) == ("missing_column", "y_true")


def test_models_are_compared_without_the_truth():
    first, second, truth = np.random.default_rng(0).random((3, 80))
    body = {"models": [{"y_score": first}, {"y_score": second**2}], "metrics": ["selection_rate"]}
    without, known = (ask_comparison("classification", **body, y_true=y)["differences"][0] for y in (None, truth > 0.5))
    assert without["difference"] == pytest.approx(np.mean(first >= 0.5) - np.mean(second**2 >= 0.5))
    assert without["p_value"] == pytest.approx(known["p_value"], abs=0.02)


def test_the_default_set_asks_for_the_truth():
    assert refusal(ask_many, "classification", y_score=[0.2, 0.6]).field == "y_true"
