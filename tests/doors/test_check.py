import json
from xml.etree import ElementTree

import numpy as np
import pytest
from scipy import stats
from sklearn import metrics
from statsmodels.stats.proportion import proportion_confint

import scoreline
from benchmarks.checks import SCENARIOS, simulate
from scoreline.cli import main
from scoreline.core.catalogue import TASKS
from scoreline.schemas.check import check_example
from scoreline.service.verbs import check as verb

MODELS = [{"name": "new", "y_score": "y_score"}, {"name": "old", "y_score": "old_score"}]


def found(hits, positives):
    return {"y_true": [1] * positives + [0], "y_pred": [1] * hits + [0] * (positives - hits + 1)}


def in_groups(*counts):
    parts = [found(*each) for each in counts]
    columns = {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}
    return {**columns, "group_by": {"g": np.repeat(np.arange(len(parts)), [size + 1 for _, size in counts])}}


def one(rule, data=None, task="classification", **fields):
    (result,) = scoreline.check(task, data, rules=[rule], **fields).rules
    return result


@pytest.mark.parametrize(
    ("rule", "outcome", "passed"),
    [
        ({"min": 0.7}, "pass", True),
        ({"min": 0.75}, "inconclusive", False),
        ({"min": 0.75, "allow_inconclusive": True}, "inconclusive", True),
        ({"min": 0.9, "allow_inconclusive": True}, "fail", False),
        ({"max": 0.9}, "pass", True),
        ({"max": 0.7}, "fail", False),
        ({"min": 0.7, "max": 0.85}, "inconclusive", False),
        ({"min": 0.8, "evidence": False}, "pass", True),
        ({"min": 0.801, "evidence": False}, "fail", False),
    ],
)
def test_outcomes(rule, outcome, passed):
    reply = scoreline.check("classification", **found(80, 100), rules=[{"metric": "recall", **rule}])
    (result,) = reply.rules
    assert (result.outcome, reply.passed, bool(reply), result.value) == (outcome, passed, passed, 0.8)
    ends = proportion_confint(80, 100, method="wilson") if rule.get("evidence", True) else (None, None)
    assert (result.low, result.high) == pytest.approx(ends)


@pytest.mark.parametrize("evidence", [True, False])
def test_an_undefined_value_is_inconclusive(evidence):
    result = one({"metric": "precision", "min": 0.1, "evidence": evidence}, **found(0, 50))
    assert (result.outcome, result.value, result.warnings[0].code) == ("inconclusive", None, "undefined")


def test_one_lucky_row_passes_nothing_that_it_would_pass_by_chance():
    """Wilson's interval for 1 in 1 starts at 0.21."""
    assert one({"metric": "recall", "min": 0.2}, **found(1, 1)).outcome == "inconclusive"


@pytest.mark.parametrize("groups", [2, 20, 500])
def test_a_failure_is_the_exact_binomial_test_with_bonferronis_adjustment(groups):
    most = int(stats.binom.ppf(0.025 / groups, 60, 0.9)) - 1
    for hits, outcome in ((most, "fail"), (most + 1, "inconclusive")):
        result = one({"metric": "recall", "min": 0.9}, **in_groups(*[(60, 60)] * (groups - 1), (hits, 60)))
        assert (result.outcome, result.key, result.value) == (outcome, {"g": groups - 1}, hits / 60)
        assert [group.outcome for group in result.groups] == ["pass"] * (groups - 1) + [outcome]


def test_a_group_with_no_labels_keeps_a_rule_from_passing():
    fields = in_groups((100, 100), (5, 5))
    fields["y_true"] = np.where(fields["group_by"]["g"], np.nan, fields["y_true"])
    result = one({"metric": "recall", "min": 0.5}, **fields, missing="drop")
    assert (result.outcome, result.key, result.n, result.n_dropped) == ("inconclusive", {"g": 1}, 0, 6)


def test_rules_have_rows_groups_and_models_of_their_own(frame):
    rules = [
        {"metric": "roc_auc", "model": "old", "where": {"region": "west"}, "min": 0.5},
        {"metric": "loss", "model": "new", "against": "old", "where": {"region": "east"}, "max_difference": 0.1},
        {"metric": {"name": "recall", "threshold": 0.2}, "model": "new", "group_by": "timestamp", "min": 0.1},
        {"metric": "recall", "model": "new", "min": 0.1},
    ]
    fields = {"metrics": [{"name": "log_loss", "key": "loss"}], "buckets": {"timestamp": "1y"}}
    reply = scoreline.check("classification", frame, models=MODELS, rules=rules, **fields)
    west, east = frame[frame.region == "west"], frame[frame.region == "east"]
    assert [rule.value for rule in reply.rules] == pytest.approx(
        [
            metrics.roc_auc_score(west.y_true, west.old_score),
            metrics.log_loss(east.y_true, east.y_score) - metrics.log_loss(east.y_true, east.old_score),
            metrics.recall_score(frame.y_true, frame.y_score >= 0.2),
            metrics.recall_score(frame.y_true, frame.y_score >= 0.5),
        ]
    )
    assert reply.rules[1].name == "loss of new minus old ≤ 0.1 where region = east"
    assert reply.rules[2].key == {"timestamp": "2026-01-01T00:00:00Z"}
    assert reply.table()["outcome"].to_pylist() == ["pass"] * 4


def test_a_source_gives_what_its_rows_do(frame, tmp_path, client):
    frame.to_parquet(tmp_path, partition_cols=["region"])
    rules = [
        {"metric": "recall", "model": "new", "where": {"timestamp": {"lt": "2026-03-09"}}, "min": 0.5},
        {"metric": "roc_auc", "model": "new", "against": "old", "group_by": "region", "min_difference": 0},
    ]
    fields = {"models": MODELS, "rules": rules, "where": {"region": {"not": "west"}}}
    in_memory = scoreline.check("classification", frame, **fields).table().to_pylist()
    assert scoreline.check("classification", source=tmp_path, **fields).table().to_pylist() == list(
        map(pytest.approx, in_memory)
    )
    assert client.post("/v1/check/classification?source=.", json=fields).json()["code"] == "source_disabled"


def test_a_slice_in_which_the_new_model_is_broken_fails(frame):
    broken = frame.assign(y_score=frame.y_score.where(frame.region != "west", 1 - frame.y_score))
    rule = {"metric": "roc_auc", "model": "new", "against": "old", "group_by": "region", "min_difference": -0.05}
    result = one(rule, broken, models=MODELS)
    assert (result.outcome, result.key) == ("fail", {"region": "west"})


def test_groups_against_the_rest_or_a_named_group():
    rules = [
        {"metric": "recall", "versus": {"g": 0}, "min_ratio": 0.8},
        {"metric": "recall", "min_difference": -0.05},
        {"metric": "recall", "min_difference": -0.2, "versus": {"g": 1}, "evidence": False},
    ]
    fields = in_groups((900, 1000), (800, 1000), (600, 1000))
    ratio, rest, plain = scoreline.check("classification", **fields, versus="rest", rules=rules).rules
    assert [(each.key["g"], each.value, each.outcome) for each in ratio.groups] == [
        (1, pytest.approx(8 / 9), "pass"),
        (2, pytest.approx(6 / 9), "fail"),
    ]
    assert ratio.name == "recall over that of g = 0 ≥ 0.8 by g"
    assert [each.value for each in rest.groups] == pytest.approx([0.2, 0.05, -0.25])
    assert (rest.outcome, plain.outcome) == ("fail", "pass")


def test_a_rule_on_drift_keeps_the_reference_whatever_its_rows(frame):
    rule = {"metric": "ks_distance", "where": {"region": "west"}, "max": 0.3}
    result = one(rule, frame, "drift", x="y_score", reference_where={"region": "east"})
    sides = (frame.y_score[frame.region == name] for name in ("west", "east"))
    assert (result.outcome, result.value) == ("pass", pytest.approx(stats.ks_2samp(*sides).statistic))


def test_a_rule_on_drift_names_the_column_and_group_that_moved():
    chance, day = np.random.default_rng(0), np.arange(4000) // 1000
    table = {"day": day, "a": chance.normal(size=4000), "b": chance.normal(size=4000) + 2 * (day == 2)}
    rule = {"metric": "jensen_shannon_distance", "group_by": "day", "max": 0.25}
    result = one(rule, table, "drift", reference_where={"day": 0})
    assert (result.key, result.label) == ({"day": 2}, "b")
    assert [each.outcome for each in result.groups] == ["pass", "pass", "pass", "fail", "pass", "pass"]


def test_each_class_has_its_own_evidence():
    result = one({"metric": {"name": "recall", "average": "none"}, "min": 0.7}, **found(80, 100))
    assert [each.outcome for each in result.groups] == ["inconclusive", "pass"]
    assert result.groups[1].low == pytest.approx(proportion_confint(80, 100, method="wilson")[0])


def test_each_class_is_held_to_the_bound():
    rule = {"metric": {"name": "recall", "average": "none"}, "min": 0.9, "evidence": False}
    result = one(rule, y_true=list("aabbcc"), y_pred=list("aabacc"))
    assert (result.outcome, result.label, [each.value for each in result.groups]) == ("fail", "b", [1, 0.5, 1])


def test_rules_with_the_same_rows_and_groups_share_an_evaluation(frame, monkeypatch):
    calls, evaluate = [], verb.evaluate_models
    monkeypatch.setattr(verb, "evaluate_models", lambda *given: calls.append(len(given[3])) or evaluate(*given))
    rules = [{"metric": name, "min": 0.1} for name in ("f1", "recall", "recall")]
    rules = [
        *({**rule, "group_by": "region"} for rule in rules),
        *({**rule, "where": {"region": "east"}} for rule in rules),
        rules[0],
    ]
    assert scoreline.check("classification", frame, rules=rules).rules[-1].n == len(frame)
    assert calls == [2, 2]


@pytest.mark.parametrize(
    ("rule", "said"),
    [
        ({"minimum": 0.5}, "Unknown field 'minimum'"),
        ({}, "needs a bound"),
        ({"min": None}, "needs a bound"),
        ({"min": "0.5"}, "should be a number"),
        ({"metric": "recal", "min": 0.5}, "Did you mean recall"),
        ({"min": 80}, "between 0 and 1"),
        ({"max": 5}, "between 0 and 1"),
        ({"metric": "neg_log_loss", "max": 0.5}, "between -inf and 0"),
        ({"min": 0.9, "max": 0.8}, "min is above max"),
        ({"min_difference": 0}, "needs versus"),
        ({"min": 0.5, "min_ratio": 0.8}, "two kinds"),
        ({"min_ratio": 0.8, "versus": "rest"}, "needs group_by"),
        ({"min": 0.8, "versus": "rest", "group_by": "region"}, "a difference or a ratio"),
        ({"min_ratio": 0.8, "versus": {"region": "up"}, "group_by": "region"}, "No group has 'up'"),
        ({"min": 0.5, "model": "new"}, "no models"),
        ({"min": 0.5, "where": {"region": "East"}}, "No row"),
        ({"min": 0.5, "where": {"regoin": "east"}}, "no column 'regoin'"),
        ({"min": 0.5, "group_by": "regoin"}, "no column 'regoin'"),
        ({"metric": "confusion_matrix", "min": 0, "evidence": False}, "no bound can judge"),
        ({"metric": "top_k_accuracy", "min_ratio": 0, "against": "new"}, "no models"),
    ],
)
def test_a_misspelt_or_impossible_rule_is_refused(frame, rule, said):
    with pytest.raises(scoreline.Invalid, match=said):
        one({"metric": "recall", "allow_inconclusive": True, **rule}, frame)


@pytest.mark.parametrize(
    ("rule", "said"),
    [
        ({"min": 0.5}, "needs model"),
        ({"model": "nwe", "min": 0.5}, "no model 'nwe'"),
        ({"model": "new", "against": "new", "min_difference": 0}, "itself"),
        ({"model": "new", "against": "old", "min": 0}, "min_difference"),
        ({"model": "new", "against": "old", "min_difference": -5}, "between -1 and 1"),
    ],
)
def test_a_rule_must_say_which_models_it_means(frame, rule, said):
    with pytest.raises(scoreline.Invalid, match=said):
        one({"metric": "recall", **rule}, frame, models=MODELS)


def test_a_metric_with_no_interval_is_judged_only_on_its_value():
    fields = {"task": "regression", "y_true": [1, 2], "y_pred": [1, 4]}
    with pytest.raises(scoreline.Invalid, match='"evidence": false'):
        one({"metric": "max_error", "max": 3}, **fields)
    assert one({"metric": "max_error", "max": 3, "evidence": False}, **fields).outcome == "pass"


@pytest.mark.parametrize("task", TASKS)
def test_every_task_takes_rules(client, task):
    body = check_example(TASKS[task])
    (rule,) = client.post(f"/v1/check/{task}", json=body).json()["rules"]
    del body["rules"]
    alone = client.post(f"/v1/metrics/{rule['metric']}", json=body).json()
    assert rule["value"] in alone.get("values", [alone.get("value")])


def test_reports_keep_a_users_text_as_text():
    hostile = "a|`b` <img src=x> @team\n\x00"
    fields = in_groups((10, 100), (99, 100), (80, 100))
    fields["group_by"] = {"g": np.array([hostile, "b", "c"], object)[fields["group_by"]["g"]]}
    rules = [{"metric": "recall", "min": 0.8}, {"metric": "recall", "max": 0.99, "allow_inconclusive": True}]
    markdown = scoreline.check("classification", **fields, rules=rules, format="markdown").text
    assert "| `` g = a\\|`b` <img src=x> @team\\n\\x00 `` | **fail** | 0.1000 |" in markdown
    assert "inconclusive (allowed)" in markdown
    suite = ElementTree.fromstring(scoreline.check("classification", **fields, rules=rules, format="junit").content)[0]
    assert [case[0].tag for case in suite] == ["failure", "skipped"]
    assert (suite.get("failures"), suite.get("skipped")) == ("1", "1")
    assert "<img src=x>" in suite[0][0].get("message")


@pytest.mark.parametrize(("bound", "status"), [(0.8, 0), (0.85, 1), (0.95, 1), (80, 2)])
def test_exit_status(path, tmp_path, capfd, bound, status):
    (rules := tmp_path / "rules.json").write_text(json.dumps([{"metric": "roc_auc", "min": bound}]))
    assert main(["check", "classification", str(path), f"rules=@{rules}", "format=markdown"]) == status
    assert capfd.readouterr().out.startswith(["### Passed", "### Not passed", ""][status])


@pytest.mark.parametrize(
    "title", ["Recall 0.95, 4 positives a group", "MAE, 8 rows a group", "MAE, 6 patients a group"]
)
def test_errors_are_rare_on_the_bound(title):
    (scenario,) = (each for each in SCENARIOS if each.title == title)
    rates = simulate(scenario, groups=50, trials=60)
    assert rates.is_sound(), rates


def test_a_ratio_to_zero_says_why_it_is_inconclusive():
    rule = {"metric": "recall", "versus": {"g": 0}, "max_ratio": 1.25}
    result = one(rule, **in_groups((0, 100), (50, 100)))
    assert (result.outcome, [each.code for each in result.warnings]) == ("inconclusive", ["no_test"])


@pytest.mark.parametrize(("least", "passed"), [(0.5, True), (0.95, False)])
def test_a_written_check_is_true_only_if_it_passed(least, passed):
    rules = [{"metric": "recall", "min": least}]
    assert bool(scoreline.check("classification", rules=rules, format="markdown", **found(80, 100))) is passed


def test_a_path_in_place_of_rules_says_how_to_send_the_file(path, capfd):
    assert main(["check", "classification", str(path), "rules=rules.json"]) == 2
    assert "rules=@rules.json" in capfd.readouterr().err


@pytest.mark.parametrize(("hits", "outcome"), [(0, "fail"), (1, "fail"), (10, "fail"), (18, "inconclusive")])
def test_a_group_that_is_hardly_ever_selected_breaks_a_ratio(hits, outcome):
    rule = {"metric": "recall", "versus": {"g": 0}, "min_ratio": 0.8, "allow_inconclusive": True}
    assert one(rule, **in_groups(*[(200, 400)] * 4, (hits, 60))).outcome == outcome


def test_a_rule_cannot_pass_on_the_rest_of_a_list_with_a_misspelt_value():
    table = {"y_true": [0, 1] * 60, "y_pred": [0, 1] * 60, "region": ["north", "south", "east"] * 40}
    rule = {"metric": "accuracy", "min": 0.8}
    assert scoreline.check("classification", table, rules=[rule | {"where": {"region": ["north", "south"]}}])
    with pytest.raises(scoreline.Invalid, match="sotuh"):
        scoreline.check("classification", table, rules=[rule | {"where": {"region": ["north", "sotuh"]}}])


def test_a_rules_rows_keep_the_classes_of_the_whole_request():
    table = {"y_true": [0, 1] * 50 + [2] * 20, "y_pred": [1] * 100 + [2] * 20, "site": ["a"] * 100 + ["b"] * 20}
    reply = scoreline.check("classification", table, rules=[{"metric": "recall", "min": 0.8, "where": {"site": "a"}}])
    macro = metrics.recall_score(table["y_true"][:100], table["y_pred"][:100], average="macro")
    assert (reply.rules[0].outcome, reply.rules[0].value) == ("fail", macro)


def test_folds_without_two_models_has_no_effect_and_says_so():
    reply = scoreline.check("statistics", x=[1, 2, 3.5, 5], rules=[{"metric": "mean", "max": 1}], folds=5)
    assert [each.message for each in reply.warnings] == ["folds had no effect, since no rule uses it."]


def test_six_units_a_group_seldom_fail_a_sound_model():
    (scenario,) = (each for each in SCENARIOS if each.title == "MAE, 6 patients a group")
    assert simulate(scenario, groups=5, trials=1000).failed <= 0.05


def test_a_total_change_on_three_rows_does_not_pass():
    fields = {"x": [1e6] * 3, "reference": np.arange(5000.0)}
    assert one({"metric": "drift_report", "max": 0}, task="drift", **fields).outcome == "inconclusive"


def test_a_drift_rule_does_not_set_one_region_against_all_of_them():
    table = {"x": np.arange(2000) % 2 * 10.0 + np.arange(2000) % 7, "region": ["north", "south"] * 1000}
    rule = {"metric": "drift_report", "max": 0, "where": {"region": "north"}}
    with pytest.raises(scoreline.Invalid, match="add group_by"):
        one(rule, table, "drift", reference=table, x="x")
    assert one(rule | {"group_by": "region"}, table, "drift", reference=table, x="x").outcome == "pass"
