"""The role of each column, and the verbs that read it."""

import numpy as np
import pandas as pd
import pytest
from sklearn import metrics

import scoreline
from tests.roles.layouts import binary, sigmoid

ROWS = 1200
RANDOM = np.random.default_rng(0)
CHANCE, TRUTH = binary(RANDOM, ROWS)
REGION = RANDOM.choice(list("NESW"), ROWS)
SCORE = np.where(REGION == "S", RANDOM.random(ROWS), CHANCE).clip(0.001, 0.999)
SCORED = pd.DataFrame({"region": REGION, "label": TRUTH, "score": SCORE})
ACTUAL = RANDOM.normal(100, 20, ROWS).round(1)
FORECAST = (ACTUAL + RANDOM.normal(0, np.where(REGION == "S", 9, 3))).round(1)
WRONG = (SCORE >= 0.5) != TRUTH


def roles(table):
    return {each.name: each.role for each in scoreline.columns(table).columns}


def test_every_role_is_given():
    rows = np.arange(ROWS)
    table = SCORED.assign(row=rows, patient_id=rows // 4, sample_weight=RANDOM.random(ROWS), old_model=CHANCE)
    table = table.assign(correct=~WRONG, date=np.datetime64("2026-01-01") + rows // 40, weight=ACTUAL)
    assert roles(table) == {
        "region": "feature",
        "label": "truth",
        "score": "prediction",
        "row": "id",
        "patient_id": "unit",
        "sample_weight": "weight",
        "old_model": "other_model",
        "correct": "outcome",
        "date": "time",
        "weight": None,
    }


def test_a_column_that_may_be_the_truth_has_no_role():
    assert roles({"pathology": TRUTH, "scan": np.where(WRONG, 0, TRUTH), "region": REGION})["scan"] is None


def test_a_table_with_features_and_no_truth_is_unsure():
    table = {
        "manual": SCORE + RANDOM.normal(0, 0.3, ROWS) > 0.5,
        "age": ACTUAL,
        "region": REGION,
        "y_pred": 9e3 * SCORE,
    }
    assert "y_true" in scoreline.columns(table).proposal.unsure


@pytest.mark.parametrize(
    "column",
    [
        pytest.param(WRONG, id="wrong"),
        pytest.param(np.where(WRONG, "miss", "hit"), id="in words"),
        pytest.param(np.array(["tn", "fp", "fn", "tp"])[2 * TRUTH + (SCORE >= 0.5)], id="a cell of the matrix"),
        pytest.param(-np.log(np.where(TRUTH, SCORE, 1 - SCORE)).round(3), id="the log loss"),
        pytest.param(np.where(TRUTH, "yes", "no"), id="the truth again"),
        pytest.param(CHANCE, id="another model"),
        pytest.param(np.argsort(np.argsort(np.abs(SCORE - TRUTH))), id="a row number of a file sorted by error"),
    ],
)
def test_a_search_passes_over_what_restates_the_errors(column):
    found = scoreline.search("classification", SCORED.assign(extra=column), y_true="label", y_score="score")
    assert (found.over, found.slices[0].where) == (["region"], {"region": "S"})


@pytest.mark.parametrize("error", [FORECAST - ACTUAL, (FORECAST - ACTUAL) ** 2, abs(FORECAST / ACTUAL - 1).round(3)])
def test_a_search_passes_over_any_error_of_an_amount(error):
    table = {"region": REGION, "y_true": ACTUAL, "y_pred": FORECAST, "extra": error}
    assert scoreline.search("regression", table).over == ["region"]
    assert scoreline.search("regression", table, over=["extra"]).over == ["extra"]


def test_a_feature_that_the_model_leans_on_is_searched():
    credit = (600 + 200 * sigmoid(4 * SCORE + RANDOM.normal(size=ROWS))).round()
    table = SCORED.assign(credit_score=credit, share=RANDOM.random(ROWS))
    found = scoreline.search("classification", table, y_true="label", y_score="score")
    assert found.over == ["region", "credit_score", "share"]


@pytest.mark.parametrize(
    ("truth", "predicted", "task", "field", "metric", "oracle"),
    [
        (TRUTH, CHANCE, "classification", "y_score", "roc_auc", metrics.roc_auc_score),
        (ACTUAL, FORECAST, "regression", "y_pred", "r2", metrics.r2_score),
    ],
)
def test_a_submission_and_its_solution_get_a_proposal(truth, predicted, task, field, metric, oracle):
    submission = pd.DataFrame({"id": np.arange(ROWS), "target": predicted})
    solution = submission.assign(target=truth).sample(frac=1, random_state=0)
    proposal = scoreline.columns(submission, truth=solution).proposal
    assert (proposal.task, proposal.request) == (task, {"y_true": "target", field: "target", "on": ["id"]})
    reply = scoreline.metric(metric, submission, truth=solution, **proposal.request)
    assert reply.value == pytest.approx(oracle(truth, predicted))
