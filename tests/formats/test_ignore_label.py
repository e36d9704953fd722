import pandas as pd
import pytest
from sklearn.metrics import f1_score

import scoreline
from tests.asking import ask, ask_comparison, ask_many, refusal
from tests.formats.support import scored

TRUTH, GUESS = [0, 1, -100, 2, 1, -100], [0, 1, 1, 2, 0, None]
EXPECTED = pytest.approx(f1_score([0, 1, 2, 1], [0, 1, 2, 0], average="macro"))


def test_ignored_rows_are_dropped_and_counted_whatever_they_predict():
    reply = ask("f1_macro", y_true=TRUTH, y_pred=GUESS, ignore_label=-100)
    assert (reply["value"], reply["labels"], reply["n_dropped"]) == (EXPECTED, [0, 1, 2], 2)
    assert scored("accuracy", "y_true,y_pred\nPAD,a\na,a\n", "ignore_label=PAD")["value"] == 1
    assert scored("accuracy", "y_true,y_pred\n-1,0\n0,0\n", "ignore_label=-1")["value"] == 1


def test_other_missing_values_are_still_refused():
    problem = refusal(ask, "accuracy", y_true=[-100, 0, 1], y_pred=[None, 0, None], ignore_label=-100)
    assert (problem.code, problem.index) == ("missing_value", 2)


def test_in_groups_and_comparisons():
    shared = {"y_true": TRUTH, "ignore_label": -100, "metrics": ["f1_macro"]}
    groups = ask_many("classification", y_pred=GUESS, group_by={"g": [0, 0, 0, 1, 1, 1]}, **shared)["groups"]
    assert [(group["n"], group["n_dropped"]) for group in groups] == [(2, 1), (2, 1)]
    models = ask_comparison("classification", models=[{"y_pred": GUESS}, {"y_pred": [0] * 6}], **shared)["models"]
    assert models[0]["metrics"]["f1_macro"]["value"] == EXPECTED


def test_in_a_source(tmp_path):
    pd.DataFrame({"y_true": TRUTH, "y_pred": GUESS}).to_parquet(tmp_path / "a.parquet")
    reply = scoreline.metric("f1_macro", source=str(tmp_path), ignore_label=-100)
    assert (reply.value, reply.n_dropped) == (EXPECTED, 2)
