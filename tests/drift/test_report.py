import numpy as np
import pandas as pd
import pytest
from scipy import stats
from scipy.spatial.distance import jensenshannon

import scoreline
from benchmarks.monitoring.alarms import SCENARIOS, alarms
from tests.drift.oracles import report_distance


def report(current, reference, **fields):
    return scoreline.evaluate("drift", current, reference=reference, **fields).table().to_pandas()


def test_a_row_for_each_column_of_the_reference():
    current = {"plan": ["a"] * 50 + ["b"] * 30 + [None] * 20, "age": np.arange(100), "new": np.arange(100)}
    reference = {"plan": ["a"] * 100 + ["b"] * 98 + [None] * 2, "age": np.arange(200) // 2, "old": np.arange(200)}
    table = report(current, reference)
    assert table[["column", "kind", "missing", "reference_missing", "drifted"]].to_numpy().tolist() == [
        ["plan", "category", 0.2, 0.01, True],
        ["age", "number", 0, 0, False],
        ["old", "number", 1, 0, True],
    ]
    assert table.distance.tolist() == pytest.approx([jensenshannon([50, 30, 20], [100, 98, 2], base=2), 0, 1])


@pytest.mark.parametrize("counts", [[[30, 10], [20, 25]], [[3, 37], [50, 9950]], [[520, 480], [4500, 5500]]])
def test_two_categories_get_no_less_than_fishers_p_value_doubled_for_two_sides_and_two_tests(counts):
    current, reference = ({"plan": ["a", "b"], "k": side} for side in counts)
    exact = stats.fisher_exact(counts, alternative="greater").pvalue
    assert 1 <= report(current, reference, count="k").p_adjusted[0] / (4 * exact) < 5


def test_groups_give_flat_rows_and_are_adjusted_for():
    rng = np.random.default_rng(0)
    day = np.arange(3000) % 10
    current = pd.DataFrame({"a": rng.normal(size=3000) + 0.6 * (day == 7), "b": rng.normal(size=3000), "day": day})
    reference = pd.DataFrame(rng.normal(size=(2000, 2)), columns=["a", "b"])
    table = report(current, reference, group_by="day")
    assert len(table) == 20
    assert table[table.drifted][["day", "column", "n"]].to_numpy().tolist() == [[7, "a", 300]]
    alone = report(current[day == 7], reference)
    assert table.distance[14] == pytest.approx(report_distance(current.a[day == 7], reference.a))
    assert table.p_adjusted[14] / alone.p_adjusted[0] == pytest.approx(11)


def test_a_trifling_change_in_many_rows_is_real_but_raises_no_alarm():
    current, reference = ({"plan": ["a", "b"], "k": counts} for counts in ([510_000, 490_000], [500_000, 500_000]))
    (row,) = report(current, reference, count="k").itertuples()
    assert row.p_adjusted < 1e-30
    assert not row.drifted
    assert report(current, reference, count="k", metrics=[{"name": "drift_report", "min_distance": 0}]).drifted[0]


@pytest.mark.parametrize(("rows", "others"), [(40, 40), (40, 3000), (3000, 40), (2000, 2000)])
def test_ids_that_never_repeat_are_no_drift(rows, others):
    assert not report({"id": [f"new{each}" for each in range(rows)]}, {"id": list(map(str, range(others)))}).drifted[0]


def test_a_common_new_category_shows_among_thousands_of_rare_ones():
    rare = list(map(str, range(3000)))
    current, reference = {"sku": [*rare, "new"], "k": [1] * 3000 + [200]}, {"sku": rare, "k": [1] * 3000}
    assert report(current, reference, count="k").drifted[0]


@pytest.mark.parametrize(
    "scenario", [each for each in SCENARIOS if each.rows + each.reference < 6000], ids=lambda each: each.title
)
def test_alarms_are_rare_without_a_change_and_name_a_real_one(scenario):
    alarmed, _, right = alarms(scenario, np.random.default_rng(0), 12)
    assert right >= 0.5 if scenario.matters else alarmed <= 2 / 12


@pytest.mark.parametrize("kind", [str, "datetime64[s]"])
def test_a_column_of_times_is_left_out_unless_it_is_named(kind):
    current, reference = (
        {"day": np.array([day] * 50, kind), "age": np.arange(50)} for day in ("2026-02-01", "2026-01-01")
    )
    reply = scoreline.evaluate("drift", current, reference=reference)
    assert (reply.table()["column"].to_pylist(), [each.code for each in reply.warnings]) == (["age"], ["skipped"])
    assert report(current, reference, x=["day", "age"]).drifted.tolist() == [True, False]


def test_ids_are_left_out_unless_named():
    rng = np.random.default_rng(0)
    rows = {"row": np.arange(600), "order_id": 7 * np.arange(600), "price": rng.integers(0, 10**6, 600)}
    asked = {"data": rows | {"is_old": np.arange(600) < 300}, "reference_where": {"is_old": True}}
    assert scoreline.evaluate("drift", **asked).table()["column"].to_pylist() == ["price"]
    assert scoreline.evaluate("drift", **asked, x=["row"]).table()["drifted"].to_pylist() == [True]
