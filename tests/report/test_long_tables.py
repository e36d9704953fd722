"""A report on a table that holds several models, though the request does not say so."""

import numpy as np
import pandas as pd
import pytest
from sklearn import metrics

import scoreline
from tests.report.tables import AMOUNT, CHANCE, FORECAST, ROWS, TRUTH

CASES = np.arange(ROWS)
FIRST = pd.DataFrame({"model": "new", "y_true": TRUTH, "y_score": CHANCE})


def stacked(first, **second):
    return pd.concat([first, first.assign(model="old", **second)], ignore_index=True)


def cars(**columns):
    """Every dealer sells every model."""
    return pd.DataFrame({"model": np.repeat(["Golf", "Polo", "Up"], ROWS), "dealer": np.tile(CASES, 3), **columns})


def codes(report):
    return [each.code for each in report.warnings]


@pytest.mark.parametrize("keys", [{}, {"id": CASES}, {"store": CASES // 20, "day": (CASES % 20).astype(str)}])
def test_the_models_are_compared(keys):
    table = stacked(FIRST.assign(**keys), y_score=CHANCE.round(1))
    table = pd.concat([table[:ROWS], table[ROWS:].sample(frac=1, random_state=0)]) if keys else table
    report = scoreline.report("classification", table, metrics=["roc_auc"])
    gain = metrics.roc_auc_score(TRUTH, CHANCE) - metrics.roc_auc_score(TRUTH, CHANCE.round(1))
    assert (report.n, codes(report)) == (ROWS, ["long_table"])
    assert report.comparison.differences[0].difference == pytest.approx(gain)


def test_columns_that_fields_read_can_be_the_keys():
    first = pd.DataFrame({"model": "new", "y_true": AMOUNT, "y_pred": FORECAST, "s": CASES // 20, "t": CASES % 20})
    table = stacked(first, y_pred=FORECAST + 9).sort_values("y_pred")
    assert scoreline.report("regression", table, series_id="s", time="t").n == ROWS


def test_the_reference_is_that_of_the_first_model():
    table = stacked(FIRST.assign(id=CASES), y_score=CHANCE**4)
    found = scoreline.report("classification", table, reference=table).drift.metrics["drift_report"].columns
    assert (found["column"], found["distance"]) == (["y_score"], [0])


def test_slicing_by_the_models_pools_them_with_a_warning():
    report = scoreline.report("classification", stacked(FIRST), group_by="model")
    assert (report.n, report.comparison) == (2 * ROWS, None)
    assert "pool" in report.warnings[0].message


@pytest.mark.parametrize(
    "table",
    [
        pytest.param(stacked(FIRST.assign(id=CASES), y_true=TRUTH[::-1]), id="other cases under the same numbers"),
        pytest.param(stacked(FIRST.assign(id=CASES), id=CASES + ROWS, y_true=TRUTH[::-1]), id="an A/B test"),
        pytest.param(stacked(FIRST.sort_values("y_true")), id="two samples sorted by class"),
        pytest.param(stacked(FIRST.assign(id=CASES)).rename(columns={"model": "payment_method"}), id="a feature"),
    ],
)
def test_other_tables_stay_whole(table):
    report = scoreline.report("classification", table, metrics=["roc_auc"])
    assert (report.n, report.comparison) == (2 * ROWS, None)
    assert "long_table" not in codes(report)


NOISE = np.random.default_rng(0).random((4, 3 * ROWS))
SOLD = cars(y_true=NOISE[0] < 0.3, y_score=NOISE[1])
OUTPUTS = {"y_true": ["a", "b"], "y_pred": ["c", "d"]}


@pytest.mark.parametrize(
    ("task", "table", "fields"),
    [
        pytest.param("classification", SOLD, {}, id="the truth is no key"),
        pytest.param("classification", SOLD.assign(town=SOLD.dealer // 4), {"unit": "town"}, id="nor beside units"),
        pytest.param("classification", cars(y_true=False, y_pred=NOISE[0] < 0.3), {}, id="one class"),
        pytest.param("regression", cars(**dict(zip("abcd", NOISE, strict=True))), OUTPUTS, id="several outputs"),
        pytest.param("regression", cars(y_lower=NOISE[0], y_upper=1 + NOISE[1]), {}, id="no truth"),
    ],
)
def test_car_models_are_not_compared(task, table, fields):
    report = scoreline.report(task, table, **fields)
    assert (report.n, report.comparison) == (3 * ROWS, None)


def test_models_of_several_outputs_are_compared():
    table = cars(a=np.tile(AMOUNT, 3), b=np.tile(FORECAST, 3), c=NOISE[0], d=NOISE[1])
    assert scoreline.report("regression", table, **OUTPUTS, metrics=["mae"]).n == ROWS
