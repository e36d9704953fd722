import numpy as np
import pandas as pd
import pytest
from scipy.special import softmax
from sklearn import metrics as sk

import scoreline

RNG = np.random.default_rng(0)
TRUTH = RNG.integers(0, 2, 400)
TABLE = pd.DataFrame(
    {
        "id": [f"r{row}" for row in range(400)],
        "site": RNG.choice(["a", "b"], 400),
        "y_true": TRUTH,
        "y_score": 1 / (1 + np.exp(1 - 2 * TRUTH - RNG.normal(size=400))),
        "old": 1 / (1 + np.exp(0.5 - TRUTH - RNG.normal(size=400))),
    }
)
LOSSES = -np.log(abs(1 - TABLE.y_true - TABLE.y_score))
IS_WRONG = (TABLE.y_score >= 0.5) != TABLE.y_true


def indices(reply):
    return [row.index for row in reply.rows]


def test_the_rows_come_with_their_own_loss_and_cells():
    reply = scoreline.worst("classification", TABLE, top=5)
    assert indices(reply) == list(LOSSES.nlargest(5).index)
    assert [row.loss for row in reply.rows] == pytest.approx(list(LOSSES.nlargest(5)), rel=1e-9)
    assert reply.rows[0].cells == TABLE.loc[LOSSES.idxmax()].to_dict()
    assert scoreline.worst("classification", TABLE, show="id").rows[0].cells == {"id": f"r{LOSSES.idxmax()}"}


def test_an_index_counts_the_rows_that_were_filtered_or_dropped():
    table = TABLE.assign(y_score=TABLE.y_score.mask(TABLE.index % 3 == 0))
    reply = scoreline.worst("classification", table, where={"site": "b"}, missing="drop")
    assert indices(reply) == list(LOSSES[(table.site == "b") & table.y_score.notna()].nlargest(20).index)
    assert [row.cells["id"] for row in reply.rows] == [f"r{index}" for index in indices(reply)]


@pytest.mark.parametrize(("metric", "among"), [("accuracy", True), ("recall", TRUTH == 1), ("zero_one_loss", True)])
def test_a_rate_lists_only_its_own_errors(metric, among):
    reply = scoreline.worst("classification", TABLE, metric=metric, top=400)
    assert indices(reply) == list(np.flatnonzero(IS_WRONG & among))
    assert {row.loss for row in reply.rows} == {1}


def test_for_an_area_it_is_the_row_whose_removal_gains_most():
    areas = [sk.roc_auc_score(np.delete(TRUTH, row), np.delete(TABLE.y_score, row)) for row in range(400)]
    assert indices(scoreline.worst("classification", TABLE, metric="roc_auc", top=1)) == [np.argmax(areas)]


def test_a_heavy_row_harms_more_and_one_without_weight_is_left_out():
    reply = scoreline.worst("regression", y_true=[0] * 5, y_pred=[9, 8, 1, 99, 0], sample_weight=[1, 5, 9, 0, 1])
    assert indices(reply) == [1, 0, 2]
    assert [row.loss for row in reply.rows] == pytest.approx([8, 9, 1])


def test_two_models_give_what_the_first_broke_and_fixed():
    models = [{"name": "new", "y_score": "y_score"}, {"name": "old", "y_score": "old"}]
    reply = scoreline.worst("classification", TABLE, models=models, metric="accuracy", top=400)
    was_wrong = (TABLE.old >= 0.5) != TABLE.y_true
    assert (reply.n_fixed, reply.n_broken) == ((was_wrong & ~IS_WRONG).sum(), (IS_WRONG & ~was_wrong).sum())
    assert indices(reply) == list(np.flatnonzero(IS_WRONG & ~was_wrong))
    assert {(row.loss, row.other_loss) for row in reply.rows} == {(1, 0)}


def test_in_ranking_the_rows_are_queries():
    table = pd.DataFrame({"query_id": list("bbaacc"), "y_true": [1, 0, 0, 1, 1, 0], "y_score": [2, 1, 2, 1, 2, 1]})
    (row,) = scoreline.worst("ranking", table).rows
    assert (row.index, row.cells) == (2, {"query_id": "a"})
    assert row.loss == pytest.approx(1 - 1 / np.log2(3))


def test_flipped_labels_are_suspect():
    truth = RNG.integers(0, 4, 3000)
    scores = softmax(4 * np.eye(4)[truth] + RNG.normal(size=(3000, 4)), axis=1)
    is_flipped = RNG.random(3000) < 0.05
    reply = scoreline.worst("classification", y_true=(truth + is_flipped) % 4, y_score=scores, top=3000)
    marked = [row.index for row in reply.rows if row.suspect]
    assert len(marked) == reply.n_suspect
    assert is_flipped[marked].sum() > 0.7 * max(len(marked), is_flipped.sum())


def test_cells_stay_text_in_a_csv(client):
    body = {"rows": [{"y_true": 0, "y_pred": 5, "note": "=1+1", "loss": "mine"}, {"y_true": 0, "y_pred": 0}]}
    assert client.post("/v1/worst/regression?format=csv", json=body).text.splitlines() == [
        '"index","loss","note","cells.loss","y_true","y_pred"',
        '0,5,"\'=1+1","mine",0,5',
    ]


@pytest.mark.parametrize("format", ["text", "csv", "rows", "parquet"])
def test_a_perfect_model_has_no_rows(format):
    assert scoreline.worst("regression", y_true=[1, 2], y_pred=[1, 2]).rows == []
    assert scoreline.worst("regression", y_true=[1, 2], y_pred=[1, 2], format=format).content


@pytest.mark.parametrize("metric", ["accuracy", "f1", "matthews_corrcoef", "balanced_accuracy"])
def test_rows_that_two_models_predict_alike_are_neither_fixed_nor_broken(metric):
    old = (TABLE.y_score >= 0.5).to_numpy(int)
    broken = np.flatnonzero(~IS_WRONG)[0]
    new = old ^ (np.arange(400) == broken)
    models = {"new": {"y_pred": new}, "old": {"y_pred": old}}
    reply = scoreline.worst("classification", y_true=TRUTH, models=models, metric=metric)
    assert (reply.n_fixed, reply.n_broken, indices(reply)) == (0, 1, [broken])


def test_a_truth_and_a_score_with_one_name_are_both_shown():
    sent, truth = (TABLE[["id"]].assign(churn=TABLE[name]) for name in ("y_score", "y_true"))
    (row,) = scoreline.worst("classification", sent, truth=truth, on="id", y_true="churn", y_score="churn", top=1).rows
    assert {TRUTH[row.index], TABLE.y_score[row.index]} <= set(row.cells.values())
