"""Two tables, or two arrays with labels of their own, are never paired wrongly."""

import duckdb
import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import roc_auc_score

import scoreline
from tests.formats.support import as_csv, as_parquet, refused, scored

GENERATOR = np.random.default_rng(0)
LABELS = GENERATOR.integers(0, 2, 60)
SCORES = (LABELS + GENERATOR.normal(0, 1, 60)).round(3)
ORDER = GENERATOR.permutation(60)
AUC = pytest.approx(roc_auc_score(LABELS, SCORES))
NUMBERS = np.arange(5000, 5060)
QUERY = "y_true=label&y_score=score"


def files(here, there, order=ORDER, write=as_csv):
    truth = {"customer": np.asarray(there)[order].tolist(), "label": LABELS[order].tolist()}
    return {"data": as_csv({"id": here, "score": SCORES}), "truth": write(truth)}


@pytest.mark.parametrize("on", ["on.id=customer", 'on={"id": "customer"}', "on.ID=Customer"])
@pytest.mark.parametrize("write", [as_csv, as_parquet])
def test_keys_may_differ_in_name(on, write):
    assert scored("roc_auc", files(NUMBERS, NUMBERS, write=write), f"{QUERY}&{on}")["value"] == AUC


def test_a_key_that_truth_lacks_names_the_way_out():
    assert "on.id=<column>" in refused("roc_auc", files(NUMBERS, NUMBERS), f"{QUERY}&on=id").detail


@pytest.mark.parametrize(
    ("here", "there"),
    [
        (NUMBERS, NUMBERS),
        ([f"u{number}" for number in NUMBERS],) * 2,
        (NUMBERS // 3, NUMBERS // 3),
        (NUMBERS, [7, 8, *NUMBERS[2:]]),
    ],
)
def test_ids_in_another_order_stop_a_pairing_by_position(here, there):
    assert "on.id=customer" in refused("roc_auc", files(here, there), QUERY).detail


@pytest.mark.parametrize(
    ("here", "there", "order"),
    [
        (NUMBERS, NUMBERS, np.arange(60)),
        (np.arange(60), np.arange(1, 61), np.arange(60)),
        (NUMBERS % 5, NUMBERS[ORDER] % 5, np.arange(60)),
        (*GENERATOR.integers(18, 50, (2, 60)), np.arange(60)),
    ],
    ids=["same order", "numbered from 0 and from 1", "balanced folds", "two ages"],
)
def test_other_columns_do_not(here, there, order):
    assert scored("roc_auc", files(here, there, order), QUERY)["value"] == AUC


def test_indexes_in_another_order_stop_it_too():
    truth = pd.Series(LABELS, name="y_true").iloc[ORDER]
    scores = pd.Series(SCORES, name="y_score")
    for fields in (
        {"y_true": truth, "y_score": scores},
        {"y_true": truth, "data": scores.to_frame()},
        {"truth": truth.to_frame(), "data": scores.to_frame()},
    ):
        with pytest.raises(scoreline.Invalid, match="same labels in another order"):
            scoreline.metric("roc_auc", **fields)
    assert scoreline.metric("roc_auc", y_true=truth, y_score=scores.reindex(truth.index)).value == AUC


def test_an_index_of_other_labels_pairs_by_position():
    assert scoreline.metric("roc_auc", y_true=pd.Series(LABELS, ORDER * 3), y_score=pd.Series(SCORES)).value == AUC


def test_outputs_in_another_order_are_refused():
    truth = pd.DataFrame({"height": [1.0, 2, 3], "weight": [10.0, 20, 40]})
    with pytest.raises(scoreline.Invalid, match="same columns in another order"):
        scoreline.metric("mae", y_true=truth, y_pred=truth[["weight", "height"]])
    assert scoreline.metric("mae", y_true=truth, y_pred=truth + 1).value == 1


LEVELS = ["low", "medium", "high"]
RISK = pd.Categorical(["high", "low", "medium", "low"], LEVELS, ordered=True)
X = [1.0, 10, 100, 1000]


@pytest.mark.parametrize("risk", [RISK, pd.Series(RISK), pd.CategoricalIndex(RISK)], ids=type)
def test_an_ordered_category_keeps_its_order(risk):
    where = {"risk": {"gte": "medium"}}
    reply = scoreline.evaluate("statistics", x=X, group_by={"risk": risk}, where=where, metrics=["mean"])
    assert reply.metrics["mean"].value == 50.5
    assert scoreline.metric("mean", {"x": X, "risk": risk}, where=where).value == 50.5


@pytest.mark.parametrize("export", [lambda table: table, lambda table: table.arrow()])
def test_an_enum_keeps_its_order(export):
    rows = ", ".join(f"({x}, '{risk}')" for x, risk in zip(X, RISK, strict=True))
    table = duckdb.sql(f"select x, risk::enum('low', 'medium', 'high') as risk from (values {rows}) t(x, risk)")
    assert scoreline.metric("mean", export(table), where={"risk": {"gte": "medium"}}).value == 50.5
