import numpy as np
import pandas as pd
import pytest

import scoreline
from tests.agreement.oracles import ORACLES
from tests.asking import ask, ask_many, codes, refusal

N = np.nan
OBSERVERS = np.array(
    [
        [1, 2, 3, 3, 2, 1, 4, 1, 2, N, N, N],
        [1, 2, 3, 3, 2, 2, 4, 1, 2, 5, N, 3],
        [N, 3, 3, 3, 2, 3, 4, 2, 2, 5, 1, N],
        [1, 2, 3, 3, 2, 4, 4, 1, 2, 5, 1, N],
    ]
).T
"""Krippendorff (2011), Computing Krippendorff's alpha-reliability."""

TARGETS = [[9, 2, 5, 8], [6, 1, 3, 2], [8, 4, 6, 8], [7, 1, 2, 6], [10, 5, 6, 9], [6, 2, 4, 7]]
"""Shrout and Fleiss (1979)."""

SCALES = {"nominal": 0.743, "ordinal": 0.815, "interval": 0.849, "ratio": 0.797}
FORMS = {"ICC1": 0.17, "ICC2": 0.29, "ICC3": 0.71, "ICC1k": 0.44, "ICC2k": 0.62, "ICC3k": 0.91}


def rated(seed, items=60, raters=4, gaps=0.0):
    rng = np.random.default_rng(seed)
    ratings = (rng.integers(0, 5, (items, 1)) + rng.integers(-1, 2, (items, raters))).clip(0, 4).astype(float)
    return np.where(rng.random(ratings.shape) < gaps, N, ratings)


def value(name, ratings, **options):
    return scoreline.metric(name, ratings=ratings, **options).value


def as_long(ratings):
    table = pd.DataFrame(ratings).rename_axis(index="item", columns="rater").stack().dropna()
    return table.rename("rating").reset_index().sample(frac=1, random_state=0)


@pytest.mark.parametrize("scale", SCALES)
def test_alpha_equals_the_published_value_and_its_oracle(scale):
    assert value("krippendorff_alpha", OBSERVERS, scale=scale) == pytest.approx(SCALES[scale], abs=5e-4)
    for ratings in (rated(0), rated(1, gaps=0.4), rated(2, gaps=0.2) / 8):
        expected = ORACLES["krippendorff_alpha"](ratings, scale)
        assert value("krippendorff_alpha", ratings, scale=scale) == pytest.approx(expected)


@pytest.mark.parametrize("form", FORMS)
def test_the_intraclass_correlation_equals_the_published_value_and_its_oracle(form):
    assert value("intraclass_correlation", TARGETS, form=form) == pytest.approx(FORMS[form], abs=5e-3)
    ratings = rated(0) + 1e6 + np.arange(4) / 3
    expected = ORACLES["intraclass_correlation"](ratings - 1e6, form)
    assert value("intraclass_correlation", ratings, form=form) == pytest.approx(expected)


@pytest.mark.parametrize(("name", "gaps"), [("fleiss_kappa", 0), ("gwet_ac1", 0.4), ("percent_agreement", 0.4)])
def test_agreement_on_categories_equals_its_oracle(name, gaps):
    for seed in range(3):
        assert value(name, rated(seed, gaps=gaps)) == pytest.approx(ORACLES[name](rated(seed, gaps=gaps)))


def test_gwets_published_values_with_missing_ratings():
    assert value("gwet_ac1", OBSERVERS) == pytest.approx(0.77544, abs=5e-6)
    assert value("fleiss_kappa", OBSERVERS) == pytest.approx(0.76117, abs=5e-6)


@pytest.mark.parametrize("name", ORACLES)
def test_a_long_table_gives_what_a_wide_one_does(name):
    ratings = rated(3, gaps=0.15)
    long = scoreline.metric(name, as_long(ratings), ratings="rating", rater_by="rater", pair_by="item", interval=True)
    wide = scoreline.metric(name, ratings=ratings, interval=True)
    assert (long.value, long.interval.low) == pytest.approx((wide.value, wide.interval.low))


def test_the_intraclass_correlation_counts_only_items_that_all_rated():
    ratings = rated(3, gaps=0.15)
    reply = scoreline.metric("intraclass_correlation", ratings=ratings)
    assert reply.value == pytest.approx(ORACLES["intraclass_correlation"](ratings[~np.isnan(ratings).any(axis=1)]))
    assert [each.code for each in reply.warnings] == ["incomplete_items"]
    crowd = {"ratings": [1, 2, 3, 3, 5, 4], "rater_by": [*"abbcca"], "pair_by": {"item": [1, 1, 2, 2, 3, 3]}}
    assert ask("intraclass_correlation", **crowd)["value"] is None


def test_words_are_categories(tmp_path):
    ratings = rated(4, gaps=0.2)
    table = pd.DataFrame(ratings, columns=[*"abcd"]).map(lambda each: f"grade {each}", na_action="ignore")
    table.to_csv(tmp_path / "ratings.csv", index=False)
    reply = scoreline.evaluate("agreement", tmp_path / "ratings.csv", ratings=[*"abcd"])
    assert reply.metrics["krippendorff_alpha"].value == pytest.approx(ORACLES["krippendorff_alpha"](ratings))
    long = as_long(ratings).astype({"rating": str})
    reply = scoreline.metric("gwet_ac1", long, ratings="rating", rater_by="rater", pair_by="item")
    assert reply.value == pytest.approx(ORACLES["gwet_ac1"](ratings))
    words = {"ratings": [["good", "bad"], ["good", "good"]]}
    assert refusal(ask, "krippendorff_alpha", **words, scale="ordinal").code == "not_a_number"


def test_each_group_is_scored_as_if_sent_alone():
    ratings, topic = rated(5, 90, gaps=0.1), np.arange(90) % 3
    reply = scoreline.evaluate("agreement", ratings=ratings, group_by={"topic": topic}, interval=True)
    for group in reply.groups:
        alone = scoreline.evaluate("agreement", ratings=ratings[topic == group.key["topic"]], interval=True)
        for name, result in alone.metrics.items():
            assert group.metrics[name].interval.low == pytest.approx(result.interval.low)


def test_items_with_one_rating_do_not_narrow_an_interval():
    paired = [[each % 2, each % 2] for each in range(20)]
    alone = ask("percent_agreement", ratings=paired, interval=True)["interval"]
    assert ask("percent_agreement", ratings=paired + [[1, None]] * 500, interval=True)["interval"] == alone


def test_ratings_that_cannot_show_agreement_get_a_reason():
    for ratings in ([[1, 1], [1, 1]], [[1, None], [None, 2]]):
        result = ask_many("agreement", ratings=ratings)["metrics"]["krippendorff_alpha"]
        assert (result["value"], codes(result)) == (None, ["undefined"])
    assert refusal(ask, "fleiss_kappa", ratings=[1, 2]).code == "shape_mismatch"
    twice = {"ratings": [1, 2, 3], "rater_by": [*"aab"], "pair_by": {"item": [1, 1, 1]}}
    assert refusal(ask, "fleiss_kappa", **twice).code == "repeated_row"


def test_among_words_na_is_no_rating_and_two_spellings_are_refused():
    ratings = rated(0, gaps=0.3)
    words = np.array(["a", "b", "c", "d", "e", "NA"])[np.nan_to_num(ratings, nan=5).astype(int)]
    assert value("krippendorff_alpha", words) == pytest.approx(ORACLES["krippendorff_alpha"](ratings=ratings))
    assert refusal(ask, "krippendorff_alpha", ratings=[["good", "Good"], ["bad", "bad"]]).code == "invalid_label"
