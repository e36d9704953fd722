import json

import numpy as np
import pytest
import statsmodels.api as sm
from scipy.special import expit

import scoreline
from tests.asking import ask, ask_many, assert_matches, codes, refusal
from tests.preference.oracles import FIRST_GETS, ORACLES

MODELS = np.array(["ash", "elm", "fir", "oak", "yew"])
POINTS = 400 / np.log(10)


def battles(seed, rows=600, advantage=0.0):
    rng = np.random.default_rng(seed)
    first = rng.integers(0, 5, rows)
    second = (first + rng.integers(1, 5, rows)) % 5
    wins = rng.random((2, rows)) < expit((first - second) / 2 + advantage)
    winner = np.array(["model_b", "tie", "model_a"])[wins.sum(axis=0)]
    return {"model_a": MODELS[first], "model_b": MODELS[second], "winner": winner}


def listed(*results):
    return dict(zip(("model_a", "model_b", "winner"), zip(*map(str.split, results), strict=True), strict=True))


@pytest.mark.parametrize("name", ORACLES)
def test_it_equals_its_oracle(name):
    for seed in range(3):
        assert_matches(ask(name, **battles(seed)), ORACLES[name](battles(seed)))


def test_every_way_to_name_a_winner_gives_the_same_ratings():
    sent = battles(0)
    is_first, is_tie = sent["winner"] == "model_a", sent["winner"] == "tie"
    for first, second in (("A", "B"), (sent["model_a"], sent["model_b"])):
        winner = np.where(is_tie, "Tie (both bad)", np.where(is_first, first, second))
        assert_matches(ask("bradley_terry", **sent | {"winner": winner}), ORACLES["bradley_terry"](sent))


def test_a_winner_that_is_unknown_or_could_be_read_two_ways_is_refused():
    assert refusal(ask, "win_rate", **listed("ash elm ash", "ash elm oak")).index == 1
    assert "side or a model" in refusal(ask, "win_rate", **listed("a b a", "b a a")).detail
    assert ask("win_rate", **listed("b a a", "c a c"))["values"] == [0.5, 0, 1]
    assert ask("win_rate", **listed("b a a", "c b a"))["values"] == [0, 0.5, 1]


def logistic_fit(sent, *more, **options):
    design = (sent["model_a"][:, None] == MODELS) * 1.0 - (sent["model_b"][:, None] == MODELS)
    won = [FIRST_GETS[each] for each in sent["winner"]]
    centred = np.column_stack([design[:, :-1] - design[:, -1:], *more])
    return sm.GLM(won, centred, sm.families.Binomial()).fit(**options)


@pytest.mark.parametrize("copies", [1, 4])
def test_the_interval_is_that_of_a_logistic_regression_clustered_by_unit(copies):
    sent = {name: column.repeat(copies) for name, column in battles(1, 3000).items()}
    unit = np.arange(3000).repeat(copies)
    errors = POINTS * logistic_fit(sent, cov_type="cluster", cov_kwds={"groups": unit}).bse
    intervals = ask("bradley_terry", **sent, **({"unit": unit} if copies > 1 else {}), interval=True)["interval_values"]
    assert [each["high"] - each["low"] for each in intervals[:-1]] == pytest.approx(2 * 1.96 * errors, rel=0.01)


def test_ranks_are_ranges_that_close_as_battles_grow():
    few, many = (ask("bradley_terry", **battles(2, rows), interval=True)["rank_values"] for rows in (60, 5000))
    assert many == [{"low": rank, "high": rank} for rank in (5, 4, 3, 2, 1)]
    assert all(
        each["low"] <= rank <= each["high"] > each["low"] for each, rank in zip(few, range(5, 0, -1), strict=True)
    )


def test_the_advantage_of_being_shown_first_is_measured_and_warned_of():
    sent = battles(3, 3000, advantage=0.4)
    reply = ask("bradley_terry", **sent)
    assert reply["first_advantage"] == pytest.approx(POINTS * logistic_fit(sent, np.ones(3000)).params[-1], rel=0.05)
    assert codes(reply) == ["position_bias"]
    fair = battles(3, 3000)
    assert codes(ask("bradley_terry", **fair)) == []
    always_first = {name: column[fair["model_a"] == "yew"] for name, column in fair.items()}
    assert ask("bradley_terry", **always_first)["first_advantage"] is None


def test_a_model_with_no_finite_rating_gets_a_reason():
    core = ["ash elm a", "ash elm a", "elm ash a"]
    reply = ask("bradley_terry", **listed(*core, "top ash a", "elm low a", "x y tie"), interval=True)
    gap = 200 * np.log10(2)
    assert_matches(reply["values"], [1000 + gap, 1000 - gap, np.nan, np.nan, np.nan, np.nan])
    said = " ".join(each["message"] for each in reply["warnings"])
    assert all(part in said for part in ("'top': never lost", "'low': never won", "'y': never met"))
    assert ask("bradley_terry", **listed("ash elm a"))["values"] == [None, None]


def test_each_group_is_rated_as_if_sent_alone():
    sent, topic = battles(4), np.arange(600) % 2
    for group in ask_many("preference", **sent, group_by={"topic": topic}, interval=True)["groups"]:
        own = {name: column[topic == group["key"]["topic"]] for name, column in sent.items()}
        alone = ask("bradley_terry", **own, interval=True)
        fields = ("values", "interval_values", "rank_values", "first_advantage")
        assert_matches(group["metrics"]["bradley_terry"], {name: alone[name] for name in fields})


def test_the_picture_lists_the_models_from_the_highest_rating():
    rows = json.loads(scoreline.plot("bradley_terry", **battles(5), format="vega-lite").content)["data"]["values"]
    assert [row["slice"] for row in rows] == [*MODELS[::-1]]
    assert all(row["low"] < row["value"] < row["high"] for row in rows)


def test_a_model_that_is_spelt_in_two_ways_is_refused():
    assert refusal(ask, "bradley_terry", **listed("ash elm a", "elm Ash a")).code == "invalid_label"


def test_without_ties_a_win_rate_has_about_wilsons_interval():
    sent = battles(0, rows=3000)
    sent = {name: column[sent["winner"] != "tie"] for name, column in sent.items()}
    winners = np.where(sent["winner"] == "model_a", sent["model_a"], sent["model_b"])
    for model, interval in zip(MODELS, ask("win_rate", **sent, interval=True)["interval_values"], strict=True):
        played = np.sum((sent["model_a"] == model) | (sent["model_b"] == model))
        expected = sm.stats.proportion_confint(np.sum(winners == model), played, method="wilson")
        assert (interval["low"], interval["high"]) == pytest.approx(expected, abs=1e-3)
