"""A judge's mean corrected by trusted scores, several columns of scores, and prompts with unequal samples."""

import numpy as np
import pandas as pd
import pytest

import scoreline
from tests.asking import ask, ask_comparison, ask_many, assert_matches, codes, refusal
from tests.statistics.oracles import ORACLES

ROWS = 2000


def judged(seed, rate=0.6, lenient=0.3, share=0.15):
    rng = np.random.default_rng(seed)
    truth = rng.random(ROWS) < rate
    x = truth ^ (rng.random(ROWS) < np.where(truth, 0.03, lenient))
    return {"x": 1.0 * x, "gold": np.where(rng.random(ROWS) < share, truth, np.nan)}


def graded(seed, scale=1.0):
    rng = np.random.default_rng(seed)
    truth = rng.normal(3, 1, ROWS)
    return {"x": scale * rng.normal(truth + 0.5, 0.5), "gold": np.where(rng.random(ROWS) < 0.15, truth, np.nan)}


def ppi(x, gold):
    """The estimate and its standard error, in the form that the paper gives them."""
    is_trusted = ~np.isnan(gold)
    y, seen, unseen = gold[is_trusted], x[is_trusted], x[~is_trusted]
    factor = np.clip(np.cov(y, seen, ddof=0)[0, 1] / ((1 + len(y) / len(unseen)) * x.var(ddof=1)), 0, 1)
    variance = np.var(factor * unseen) / len(unseen) + np.var(y - factor * seen) / len(y)
    return factor * unseen.mean() + np.mean(y - factor * seen), np.sqrt(variance)


def mean(**fields):
    return scoreline.metric("mean", **fields)


def width(result):
    return result.interval.high - result.interval.low


@pytest.mark.parametrize("scores", [judged(0), graded(1), graded(2, scale=0.1), graded(3, scale=-1)])
def test_the_corrected_mean_is_that_of_ppi(scores):
    value, error = ppi(**scores)
    reply = mean(**scores, interval=True)
    assert (reply.value, reply.uncorrected) == pytest.approx((value, scores["x"].mean()), rel=1e-12)
    assert width(reply) == pytest.approx(2 * 1.96 * error, rel=0.06)
    assert reply.n_gold == np.isfinite(scores["gold"]).sum()
    assert reply.gold_equivalent == pytest.approx(np.nanvar(scores["gold"]) / error**2, rel=0.06)


def test_with_every_row_trusted_the_judge_does_not_count_and_with_none_there_is_no_mean():
    scores = judged(0, share=1)
    assert mean(**scores).value == pytest.approx(scores["gold"].mean())
    reply = ask("mean", x=[1, 0, 1], gold=[None] * 3, interval=True)
    assert (reply["value"], codes(reply)) == (None, ["undefined"])


def test_a_judge_that_made_no_mistake_on_few_rows_may_still_make_some():
    x = np.arange(ROWS) % 2.0
    interval = mean(x=x, gold=np.where(np.arange(ROWS) < 50, x, np.nan), interval=True).interval
    assert interval.low < 0.445
    assert interval.high > 0.555


def test_counts_are_repeats_and_copies_within_a_unit_add_nothing():
    scores, count = judged(1), np.random.default_rng(0).integers(1, 4, ROWS)
    repeated = mean(**{name: column.repeat(count) for name, column in scores.items()}, interval=True)
    counted = mean(**scores, count=count, interval=True)
    assert (counted.value, width(counted), counted.n_gold) == pytest.approx(
        (repeated.value, width(repeated), repeated.n_gold)
    )
    assert mean(**scores, sample_weight=count / 7).value == pytest.approx(repeated.value, rel=1e-4)
    copies = {name: column.repeat(4) for name, column in {**scores, "unit": np.arange(ROWS)}.items()}
    assert width(mean(**copies, interval=True)) == pytest.approx(width(mean(**scores, interval=True)), rel=0.02)


def test_rows_chosen_by_the_judges_score_are_refused_until_their_chances_are_sent():
    scores = judged(2, share=1)
    chances = np.where(scores["x"] == 0, 0.5, 0.1)
    gold = np.where(np.random.default_rng(0).random(ROWS) < chances, scores["gold"], np.nan)
    with pytest.raises(scoreline.Invalid, match="gold_probability"):
        mean(x=scores["x"], gold=gold)
    reply = mean(x=scores["x"], gold=gold, gold_probability=chances, interval=True)
    assert reply.interval.low < scores["gold"].mean() < reply.interval.high < reply.interval.low + 0.12
    for chance in (0, 1.5, None):
        assert refusal(ask, "mean", x=[1, 0], gold=[1, None], gold_probability=[chance, 0.5]).index == 0


def long_table():
    models = {"honest": judged(3, 0.6, 0.05), "wordy": judged(4, 0.45, 0.7)}
    frames = [pd.DataFrame(each).assign(model=name, prompt=range(ROWS)) for name, each in models.items()]
    return models, pd.concat(frames)


def test_each_group_and_model_is_corrected_by_itself(tmp_path):
    models, table = long_table()
    expected = [ppi(**each)[0] for each in models.values()]
    table.to_parquet(tmp_path / "log.parquet")
    for sent in ({"data": table}, {"source": tmp_path}):
        groups = scoreline.evaluate("statistics", **sent, gold="gold", group_by="model", interval=True).groups
        assert [each.metrics["mean"].value for each in groups] == pytest.approx(expected)
        assert width(groups[0].metrics["mean"]) == pytest.approx(width(mean(**models["honest"], interval=True)))
    fields = {"model_by": "model", "pair_by": "prompt", "metrics": ["mean"]}
    assert scoreline.compare("statistics", table, x="x", **fields).differences[0].verdict == "b_better"
    (difference,) = scoreline.compare("statistics", table, gold="gold", **fields).differences
    assert (difference.verdict, difference.difference) == ("a_better", pytest.approx(expected[0] - expected[1]))


def test_gold_is_taken_by_its_name_only_beside_x_since_logs_keep_the_right_answer_under_it():
    scores = judged(0)
    assert scoreline.metric("mean", pd.DataFrame(scores)).value == pytest.approx(ppi(**scores)[0])
    assert scoreline.metric("mean", pd.DataFrame({"correct": [1, 0], "gold": ["B", "C"]}), x="correct").value == 0.5


def test_a_check_and_a_report_judge_the_corrected_mean():
    scores = judged(4, 0.45, 0.7)
    rules = [{"metric": "mean", "min": 0.6}]
    assert scoreline.check("statistics", x=scores["x"], rules=rules).rules[0].outcome == "pass"
    assert scoreline.check("statistics", **scores, rules=rules).rules[0].outcome == "fail"
    assert scoreline.report("statistics", **scores).metrics["mean"].value == pytest.approx(ppi(**scores)[0])


SEVERAL = pd.DataFrame(np.random.default_rng(0).random((40, 2)) + 0.1, columns=["faithfulness", "relevancy"])
OF_ONE_COLUMN = {"quantiles", "histogram", "z_scores", "pass_at_k", "auc"}


@pytest.mark.parametrize("name", sorted(ORACLES.keys() - OF_ONE_COLUMN))
def test_several_columns_give_what_each_does_alone(name):
    oracle, (options, *_) = ORACLES[name]
    reply = scoreline.metric(name, SEVERAL, x=list(SEVERAL), **options, interval=True)
    assert reply.labels == list(SEVERAL)
    assert reply.values == pytest.approx([oracle(SEVERAL[each].to_numpy(), **options) for each in SEVERAL])
    alone = scoreline.metric(name, SEVERAL, x="relevancy", **options, interval=True).interval
    assert alone is None or reply.interval_values[1].low == pytest.approx(alone.low)


@pytest.mark.parametrize("name", sorted(OF_ONE_COLUMN))
def test_what_takes_one_column_refuses_several(name):
    more = {"pass_at_k": {"unit": [1, 2]}, "auc": {"y": [1, 2]}}.get(name, {})
    assert refusal(ask, name, x=[[0, 1], [1, 1]], **more).code == "shape_mismatch"


def test_several_columns_in_the_groups_of_a_source(tmp_path):
    table = SEVERAL.assign(topic=np.arange(40) % 2)
    table.to_parquet(tmp_path / "scores.parquet")
    reply = scoreline.evaluate("statistics", source=tmp_path, x=list(SEVERAL), metrics=["mean"], group_by="topic")
    assert_matches([each.metrics["mean"].values for each in reply.groups], table.groupby("topic").mean().to_numpy())


def test_each_prompt_counts_once_however_many_its_samples():
    sent = {"x": [1, 1, 1, None, 0, 0.5], "average_by": {"prompt": [*"aaaabc"]}}
    reply = ask("mean", **sent, missing="drop")
    assert (reply["value"], reply["n"]) == (0.5, 3)
    assert refusal(ask, "mean", **sent).index == 3
    groups = ask_many("statistics", **sent, missing="drop", group_by={"half": [0, 0, 1, 1, 0, 1]})["groups"]
    assert [each["metrics"]["mean"]["value"] for each in groups] == [0.5, 0.75]


def test_averaging_does_not_pool_the_models_of_a_long_table():
    _, table = long_table()
    with pytest.raises(scoreline.Invalid, match="group_by=model"):
        scoreline.metric("mean", table, x="x", average_by="prompt")
    groups = scoreline.evaluate("statistics", table, x="x", average_by="prompt", group_by="model").groups
    assert [each.metrics["mean"].value for each in groups] == pytest.approx(list(table.groupby("model").x.mean()))


def test_models_with_unequal_samples_are_compared_prompt_by_prompt():
    prompts = {"prompt": [1, 1, 1, 2, 1, 2, 2]}
    sent = {"x": [1, 1, 1, 0, 0, 1, 0], "model_by": [*"aaaabbb"], "pair_by": prompts, "metrics": ["mean"]}
    assert "average_by" in refusal(ask_comparison, "statistics", **sent).detail
    assert ask_comparison("statistics", **sent, average_by=prompts)["differences"][0]["difference"] == 0.25


@pytest.mark.parametrize("other", ["median", "pass@1", {"key": "percent", "formula": "100 * mean(x)"}])
def test_no_uncorrected_figure_stands_beside_the_corrected_mean(other):
    fields = {**judged(0), "unit": np.arange(ROWS) // 2}
    assert refusal(ask_many, "statistics", **fields, metrics=["mean", other]).field == "gold"


def test_each_model_of_a_comparison_has_its_own_gold():
    first, second = judged(0), judged(1)
    assert refusal(ask_comparison, "statistics", models=[first, {"x": second["x"]}]).field == "gold"
    shared = {"gold": first["gold"], "models": [{"x": first["x"]}, {"x": second["x"]}]}
    assert refusal(ask_comparison, "statistics", **shared).field == "gold"


def test_mistakes_among_rows_that_are_seldom_chosen_are_allowed_for():
    """The judge fails 1,000 rows, half of them trusted, and passes 9,000, of which 45 are. It errs on none of those."""
    x = np.repeat([0.0, 1.0], [1000, 9000])
    chances = np.where(x, 0.005, 0.5)
    gold = np.where(np.arange(10_000) % (1 / chances) == 0, x, np.nan)
    # 45 rows miss a share of 6% once in 16 times.
    assert mean(x=x, gold=gold, gold_probability=chances, interval=True).interval.low < 0.9 * 0.94
