import numpy as np
import pytest
from fairlearn import metrics as fair
from scipy import stats
from sklearn import metrics as sk
from statsmodels.stats.multitest import multipletests
from statsmodels.stats.proportion import confint_proportions_2indep

import scoreline
from tests.asking import ask_many, assert_matches, codes, refusal

RNG = np.random.default_rng(16)
GROUP = RNG.choice(list("abc"), 900, p=[0.5, 0.3, 0.2])
TRUTH = (RNG.random(900) < 0.4).astype(int)
SCORE = 1 / (1 + np.exp(-(RNG.normal(size=900) + np.where(GROUP == "c", 0.3, 2) * TRUTH - 1)))
GUESS = (SCORE >= 0.5).astype(int)
BODY = {"y_true": TRUTH, "y_score": SCORE, "group_by": {"g": GROUP}}


def versus(reply, name):
    return {tuple(group["key"].values()): group["metrics"][name]["versus"] for group in reply["groups"]}


def test_an_area_is_set_against_the_other_groups_own_areas():
    weight = RNG.random(900)
    reply = ask_many("classification", **BODY, sample_weight=weight, metrics="roc_auc", versus="rest")
    found = versus(reply, "roc_auc")
    areas = {key: sk.roc_auc_score(TRUTH, SCORE, sample_weight=weight * (key == GROUP)) for key in "abc"}
    for (key,), got in found.items():
        others = [other for other in areas if other != key]
        rest = np.average([areas[other] for other in others], weights=[weight @ (other == GROUP) for other in others])
        assert_matches(got, {"difference": areas[key] - rest, "ratio": areas[key] / rest})
    assert found["c",]["verdict"] == "worse"
    adjusted = multipletests([each["p_value"] for each in found.values()], method="holm")[1]
    assert_matches([each["p_adjusted"] for each in found.values()], adjusted)
    assert "versus" not in reply["metrics"]["roc_auc"]


@pytest.mark.parametrize(
    ("task", "name", "oracle"),
    [
        ("classification", "f1", sk.f1_score),
        ("classification", "precision", sk.precision_score),
        ("regression", "wape", lambda truth, guess: abs(truth - guess).sum() / truth.sum()),
        ("regression", "rmse", sk.root_mean_squared_error),
        ("regression", "neg_mean_absolute_error", lambda *sides: -sk.mean_absolute_error(*sides)),
    ],
)
def test_a_weighted_mean_is_set_against_the_other_rows_together(task, name, oracle):
    reply = ask_many(task, y_true=TRUTH, y_pred=GUESS, group_by={"g": GROUP}, metrics=name, versus="rest")
    for (key,), got in versus(reply, name).items():
        own, rest = (oracle(TRUTH[rows], GUESS[rows]) for rows in (key == GROUP, key != GROUP))
        assert_matches(got["difference"], own - rest)


def test_equal_areas_at_other_base_rates_do_not_differ():
    rng = np.random.default_rng(0)
    plan = np.arange(4).repeat(2000)
    truth = rng.logistic(size=8000) < plan - 2.5
    body = {"y_true": truth, "y_score": 1.5 * plan + truth + rng.normal(size=8000), "group_by": {"g": plan}}
    found = versus(ask_many("classification", **body, metrics="roc_auc", versus="rest"), "roc_auc")
    assert {each["verdict"] for each in found.values()} == {"inconclusive"}


def test_unrelated_groups_leave_a_p_value_alone():
    def p_value(others):
        group = np.arange(2 + others).repeat(100)
        passed = np.tile(np.arange(100), 2 + others) < np.where(group == 1, 66, 80)
        reply = ask_many("statistics", x=passed, group_by={"g": group}, metrics="mean", versus={"g": 0})
        return versus(reply, "mean")[1,]["p_value"]

    assert p_value(0) == p_value(200)
    assert p_value(0) == pytest.approx(stats.fisher_exact([[66, 34], [80, 20]]).pvalue, abs=0.012)


@pytest.mark.parametrize("reference", ["rest", {"g": 0}])
@pytest.mark.parametrize("groups", [2, 3])
def test_groups_that_share_units_are_paired(reference, groups):
    rng = np.random.default_rng(2)
    scores = rng.normal(size=(300, 1)) + rng.normal(0, 0.5, (300, groups))
    body = {"x": scores.ravel(), "unit": np.arange(300).repeat(groups), "group_by": {"g": np.tile(range(groups), 300)}}
    found = versus(ask_many("statistics", **body, metrics="mean", versus=reference), "mean")[1,]
    other = np.delete(scores, 1, axis=1).mean(axis=1) if reference == "rest" else scores[:, 0]
    low, high = stats.ttest_rel(scores[:, 1], other).confidence_interval()
    assert found["high"] - found["low"] == pytest.approx(high - low, rel=0.1)


def test_a_difference_of_shares_has_newcombes_interval():
    found = versus(ask_many("classification", **BODY, metrics="selection_rate", versus={"g": "a"}), "selection_rate")
    counts = [count for key in "ca" for count in (GUESS[key == GROUP].sum(), (key == GROUP).sum())]
    low, high = confint_proportions_2indep(*counts, method="newcomb")
    assert_matches(found["c",], {"low": low, "high": high, "verdict": "lower"})
    score_ratio = confint_proportions_2indep(*counts, method="score", compare="ratio")
    assert [found["c",]["ratio_low"], found["c",]["ratio_high"]] == pytest.approx(score_ratio, abs=0.01)
    assert found["a",] is None


def test_the_gaps_and_ratios_are_fairlearns():
    names = ["selection_rate", "recall", "false_positive_rate"]
    selected, found, alarms = (
        ask_many("classification", **BODY, metrics=names)["metrics"][n]["across_groups"] for n in names
    )
    theirs = {"y_true": TRUTH, "y_pred": GUESS, "sensitive_features": GROUP}
    assert_matches(selected, {"gap": fair.demographic_parity_difference(**theirs)})
    assert_matches(selected, {"ratio": fair.demographic_parity_ratio(**theirs)})
    assert_matches(found["gap"], fair.equal_opportunity_difference(**theirs))
    assert_matches(max(found["gap"], alarms["gap"]), fair.equalized_odds_difference(**theirs))


def test_a_partial_key_finds_the_partner_with_the_same_other_values():
    body = {"x": [1, 3, 2, 6, 10, 20, 7], "group_by": {"day": [1, 1, 1, 1, 2, 2, 3], "arm": list("aabbabb")}}
    found = versus(ask_many("statistics", **body, metrics="mean", versus={"arm": "a"}), "mean")
    assert_matches(found[1, "b"], {"difference": 2, "ratio": 2})
    assert_matches(found[2, "b"], {"difference": 10, "verdict": "undefined"})
    assert_matches(found[3, "b"], {"difference": None, "verdict": "undefined"})


def test_a_negated_metric_keeps_its_ratio_and_its_verdict():
    found = ask_many("classification", **BODY, metrics=["log_loss", "neg_log_loss"], versus="rest")
    plain, negated = (versus(found, name)["c",] for name in ("log_loss", "neg_log_loss"))
    same = {name: plain[name] for name in ("ratio", "ratio_low", "ratio_high", "p_value")}
    assert_matches(negated, same | {"low": -plain["high"], "verdict": "worse"})


def test_among_many_groups_the_rest_follows_from_each_rows_influence():
    truth, keys = RNG.integers(0, 2, 8000), np.minimum(RNG.integers(0, 500, 8000), 400)
    score = 1 / (1 + np.exp(-RNG.normal(size=8000) - truth))
    reply = ask_many(
        "classification",
        y_true=truth,
        y_score=score,
        metrics=["log_loss", "f1"],
        group_by={"g": keys},
        versus="rest",
    )
    for name, oracle, small in (("log_loss", sk.log_loss, 1e-7), ("f1", lambda y, p: sk.f1_score(y, p >= 0.5), 1e-5)):
        for key, tolerance in ((0, small), (7, small), (400, 1e-12)):
            own, rest = (oracle(truth[rows], score[rows]) for rows in (keys == key, keys != key))
            assert versus(reply, name)[key,]["difference"] == pytest.approx(own - rest, abs=tolerance)


def test_a_metric_with_no_interval_has_a_difference_but_no_verdict():
    reply = ask_many("statistics", x=[1, 2, 5, 9], group_by={"g": list("aabb")}, metrics="maximum", versus="rest")
    assert_matches(versus(reply, "maximum")["a",], {"difference": -7, "p_value": None, "verdict": "undefined"})
    assert codes(reply["groups"][0]["metrics"]["maximum"]) == ["no_test"]


@pytest.mark.parametrize(
    ("more", "words"),
    [
        ({"versus": {"g": "z"}}, "'a', 'b', 'c'"),
        ({"versus": {"h": "a"}}, "group_by holds"),
        ({"versus": "rest", "group_by": None}, "group_by"),
    ],
)
def test_a_reference_that_is_not_there_is_refused(more, words):
    assert words in refusal(ask_many, "classification", **BODY | more).detail


def test_with_no_single_number_versus_only_warns():
    body = {"y_true": [0, 1, 0, 1], "y_pred": [0, 1, 1, 1], "group_by": {"g": [1, 1, 2, 2]}, "versus": "rest"}
    reply = ask_many("classification", metrics=["confusion_matrix"], **body)
    assert [each["code"] for each in reply["metrics"]["confusion_matrix"]["warnings"]] == ["no_test"]


def test_a_key_without_its_column_is_refused_with_the_way_to_write_it():
    with pytest.raises(scoreline.Invalid, match=r"versus\.race=A"):
        scoreline.evaluate("classification", y_true=[0, 1], y_pred=[0, 1], group_by={"g": ["a", "b"]}, versus="a")


def test_a_report_does_not_praise_four_groups_beside_a_broken_one():
    rng = np.random.default_rng(0)
    site = np.repeat(list("abcde"), 1000)
    truth = rng.integers(0, 2, 5000)
    body = {"y_true": truth, "y_pred": truth ^ (rng.random(5000) < np.where(site == "e", 0.5, 0.1))}
    page = scoreline.report("classification", **body, group_by={"site": site}, format="html").text
    assert (page.count(">Weakest<"), page.count(">Not weaker<"), page.count(">Better<")) == (1, 4, 0)


@pytest.mark.parametrize("bound", [{"min_ratio": 1}, {"min_difference": 0}])
def test_a_small_group_that_lacks_the_rare_large_errors_fails_no_rule(bound):
    errors = np.tile([1.0, 1.1] * 9 + [1, 20], 50)
    errors[19] = 1.1
    rule = {"metric": "mae", "versus": "rest", **bound}
    group_by = {"g": np.arange(50).repeat(20)}
    reply = scoreline.check("regression", y_true=0 * errors, y_pred=errors, group_by=group_by, rules=[rule])
    assert reply.rules[0].outcome == "inconclusive"


@pytest.mark.parametrize("link", [{}, {"unit": np.arange(1000) % 20}, {"time": np.arange(1000)}])
def test_a_small_group_that_lacks_the_rare_large_errors_is_not_better(link):
    errors = np.tile([1.0, 1.1] * 9 + [1, 20], 50)
    errors[19] = 1.1
    errors[20:] = np.random.default_rng(0).permutation(errors[20:]) if link else errors[20:]
    group = np.arange(50).repeat(20)
    reply = ask_many(
        "regression", y_true=0 * errors, y_pred=errors, group_by={"g": group}, metrics="mae", versus="rest", **link
    )
    assert versus(reply, "mae")[0,]["verdict"] == "inconclusive"
