"""Runs beside the request's other fields, and with no judgements."""

import pytest

import scoreline

QRELS = {"a": ["x"], "b": ["y"], "c": ["z"]}
RUN = {"a": ["x", "y"], "b": ["x", "y"], "c": ["w", "x", "z"]}
PLAN = {"plan": ["free", "pro", "pro"]}


@pytest.mark.parametrize("groups", [PLAN, {"plan": {"c": "pro", "a": "free", "b": "pro"}}])
def test_where_chooses_among_the_queries(groups):
    fields, where = {"qrels": QRELS, "run": RUN, "group_by": groups}, {"plan": "pro"}
    scored = scoreline.evaluate("ranking", **fields, metrics=["mrr"], where=where)
    checked = scoreline.check("ranking", **fields, rules=[{"metric": "mrr", "min": 0, "where": where}])
    assert [scored.metrics["mrr"].value, checked.rules[0].value] == pytest.approx([(1 / 2 + 1 / 3) / 2] * 2)
    assert not scored.warnings


def test_where_needs_a_value_for_each_query():
    with pytest.raises(scoreline.Invalid, match="qrels has 3"):
        scoreline.evaluate("ranking", qrels=QRELS, run=RUN, group_by={"plan": ["pro"]}, where={"plan": "pro"})


@pytest.mark.parametrize("reference", [{"qrels": QRELS, "run": RUN}, [{"plan": "pro"}]])
def test_a_report_says_how_to_compare_runs(reference):
    with pytest.raises(scoreline.Invalid, match="models, each with its run"):
        scoreline.report("ranking", qrels=QRELS, run=RUN, reference=reference)


def test_a_report_finds_drift_in_the_columns_of_queries():
    report = scoreline.report("ranking", qrels=QRELS, run=RUN, over=PLAN, reference=PLAN)
    assert report.drift.metrics["drift_report"].columns["distance"] == [0]


@pytest.mark.parametrize(
    ("fields", "truth"),
    [
        ({"run": RUN}, "qrels"),
        ({"data": {"top": list(RUN.values())}, "run": "top"}, "qrels"),
        ({"user_factors": [[1, 0], [0, 1], [1, 0]], "item_factors": [[3, 0], [0, 3], [1, 1], [0, 0]]}, "qrels"),
        ({"y_score": [[3, 2, 1, 0], [3, 0, 1, 2], [0, 3, 1, 2]]}, "y_true"),
        ({"y_score": [2, 1, 2, 1], "query_id": [1, 1, 2, 2], "item_id": list("wxyz")}, "y_true"),
    ],
)
def test_only_coverage_does_without_judgements(fields, truth):
    assert scoreline.metric("catalog_coverage@1", **fields).value == 2 / 4
    for name in ("ndcg", "dcg", "gauc", "hit_rate@1", "mean_roc_auc"):
        with pytest.raises(scoreline.Invalid, match=f"{truth} is needed"):
            scoreline.metric(name, **fields)


def test_coverage_without_judgements_has_groups_and_rules():
    fields = {"run": RUN, "group_by": PLAN}
    table = scoreline.evaluate("ranking", **fields, metrics=["catalog_coverage@1"]).table()
    assert table["value"].to_pylist() == [1 / 4, 2 / 4]
    rule = {"metric": "catalog_coverage@1", "min": 0, "where": {"plan": "free"}, "evidence": False}
    assert scoreline.check("ranking", **fields, rules=[rule]).rules[0].value == 1 / 2


def test_groups_are_keyed_by_query_without_judgements_too():
    groups = {"plan": {"c": "pro", "a": "free", "b": "pro"}}
    table = scoreline.evaluate("ranking", run=RUN, group_by=groups, metrics=["catalog_coverage@1"]).table()
    assert table["value"].to_pylist() == [1 / 4, 2 / 4]


@pytest.mark.parametrize("items", [3, 4])
def test_where_chooses_among_users_and_keeps_every_item(items):
    # The last two users rank the items 1, 2, 0, 3 and 0, 2, 1, 3.
    factors = {"user_factors": [[1, 0], [0, 1], [1, 0]], "item_factors": [[3, 0], [0, 3], [1, 1], [-1, -1]][:items]}
    qrels, where = {"0": ["0"], "1": ["0"], "2": ["2"]}, {"plan": "pro"}
    fields = {**factors, "group_by": PLAN}
    scored = scoreline.evaluate("ranking", **fields, qrels=qrels, where=where, metrics=["mrr"])
    checked = scoreline.check("ranking", **fields, qrels=qrels, rules=[{"metric": "mrr", "min": 0, "where": where}])
    assert [scored.metrics["mrr"].value, checked.rules[0].value] == pytest.approx([(1 / 3 + 1 / 2) / 2] * 2)
    shown = scoreline.evaluate("ranking", **fields, where={"plan": "free"}, metrics=["catalog_coverage@1"])
    assert shown.metrics["catalog_coverage@1"].value == 1 / items
