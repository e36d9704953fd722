"""The ways in which pipelines really break, and the differences that are none."""

import json
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy.spatial.distance import jensenshannon

import scoreline
from tests.asking import answer, upload
from tests.drift.test_report import report

RNG = np.random.default_rng(0)
CUSTOMERS = pd.DataFrame({"age": RNG.integers(18, 80, 600), "plan": RNG.choice(["free", "pro"], 600)})


def codes(reply):
    return [each.code for each in reply.warnings]


@pytest.mark.parametrize(("stores", "rows"), [(200, 3), (200, 20), (5000, 4)])
def test_stores_that_were_all_replaced(stores, rows):
    new, old = ({"store": [f"{word}{each}" for each in range(stores)] * rows} for word in ("new", "old"))
    (row,) = report(new, old).itertuples()
    assert (row.distance, row.drifted) == (pytest.approx(1), True)
    assert report(old, old).distance[0] == 0


def test_a_renamed_column_is_drift_and_passes_no_check():
    current = CUSTOMERS.rename(columns={"plan": "package"})
    reply = scoreline.evaluate("drift", current, reference=CUSTOMERS)
    assert reply.table().select(["column", "drifted"]).to_pydict() == {
        "column": ["age", "plan"],
        "drifted": [False, True],
    }
    assert codes(reply) == ["lost_column"]
    assert "package" in reply.warnings[0].message
    for metric in ("psi", "ks_distance"):
        assert not scoreline.check("drift", current, reference=CUSTOMERS, rules=[{"metric": metric, "max": 0.5}])
    assert report(current, CUSTOMERS, x="age").column.tolist() == ["age"]


def test_a_column_that_changed_its_type_is_drift():
    reply = scoreline.evaluate("drift", CUSTOMERS.astype({"age": str}), reference=CUSTOMERS)
    assert (reply.table()["drifted"].to_pylist(), codes(reply)) == ([True, False], ["changed_type"])


@pytest.mark.parametrize("narrowed", [np.float32, lambda values: values.astype(np.float32).astype(np.float64)])
def test_single_precision_is_no_drift(narrowed):
    values = np.resize([1 / 3, 2 / 3, 0.1], 300)
    assert report({"rate": narrowed(values)}, {"rate": values}).distance[0] == 0
    assert report({"rate": values}, {"rate": narrowed(values)}).distance[0] == 0
    assert report({"rate": values + 1e-5}, {"rate": values}).drifted[0]


@pytest.mark.parametrize("earlier", ["category", int, str])
def test_a_category_of_integers_is_no_number(earlier):
    stores = pd.DataFrame({"store": np.arange(4000) % 40})
    (row,) = report((stores // 2 * 2).astype("category"), stores.astype(earlier)).itertuples()
    assert (row.kind, row.distance) == ("category", pytest.approx(jensenshannon([2, 0], [1, 1], base=2)))


def test_groups_are_matched_unless_that_is_declined():
    table = CUSTOMERS.assign(fee=np.where(CUSTOMERS.plan == "pro", 50, 10) + CUSTOMERS.age / 100)
    assert not report(table, table, group_by="plan").distance.any()
    assert not report(table, table, group_by="age", buckets={"age": {"quantiles": 3}}).distance.any()
    assert report(table, table, x="fee", group_by="plan", reference_by=[]).drifted.all()


def test_the_mix_of_a_grouping_column_drifts_in_its_period():
    def countries(*shares):
        country = np.concatenate([np.where(np.arange(1000) < 1000 * share, "DE", "FR") for share in shares])
        return pd.DataFrame(
            {"country": country, "age": np.arange(len(country)) % 10, "week": np.arange(len(country)) // 1000}
        )

    table = report(countries(0.1, 0.81), countries(0.1), group_by=["week", "country"])
    alarms = table[table.drifted]
    assert alarms[["week", "country", "column"]].to_numpy().tolist() == [[1, "DE", "country"], [1, "FR", "country"]]
    assert alarms.distance.tolist() == pytest.approx([jensenshannon([81, 19], [10, 90], base=2)] * 2)


def test_too_few_units_are_no_all_clear():
    stores = pd.DataFrame({"store": np.arange(900) % 3, "sales": np.arange(900)})
    reply = scoreline.evaluate("drift", stores.assign(sales=stores.sales + 500), reference=stores, unit="store")
    assert reply.table()["drifted"].to_pylist() == [None]
    assert codes(reply.metrics["drift_report"]) == ["small_sample"]


@pytest.mark.parametrize("has_days", [True, False])
def test_a_day_is_judged_against_how_days_vary(has_days):
    rng = np.random.default_rng(0)
    day = np.arange(60).repeat(1000)
    table = pd.DataFrame(
        {"day": day, "delay": rng.normal(size=len(day)) + rng.normal(0, 0.3, 60)[day] + 3 * (day == 45)}
    )
    reference = table[day < 30] if has_days else table.loc[day < 30, ["delay"]]
    found = report(table[day >= 30], reference, group_by="day")
    assert (found.distance > 0.1).sum() > 5
    assert found.day[found.drifted.eq(True)].tolist() == [45]


def test_an_empty_parameter_declines_the_matching():
    table = CUSTOMERS.assign(fee=np.where(CUSTOMERS.plan == "pro", 50, 10)).to_dict("records")
    body = upload({"rows": table, "reference": table, "x": "fee", "group_by": "plan", "metrics": ["psi"]})
    matched, whole = (
        json.loads(answer("evaluate", "drift", replace(body, query=query)))["groups"]
        for query in ([], [("reference_by", "")])
    )
    assert [group["metrics"]["psi"]["value"] for group in matched] == [0, 0]
    assert all(group["metrics"]["psi"]["value"] > 1 for group in whole)
