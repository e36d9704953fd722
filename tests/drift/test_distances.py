import numpy as np
import pytest
from scipy import stats

from tests.asking import ask, ask_many, assert_matches, codes, refusal
from tests.drift.oracles import DISTANCES

BINNED = list(DISTANCES)[:3]


def with_gaps(rng, values, share):
    return [None if gap else value for gap, value in zip(rng.random(len(values)) < share, values.tolist(), strict=True)]


def records(**columns):
    return [dict(zip(columns, row, strict=True)) for row in zip(*map(list, columns.values()), strict=True)]


@pytest.mark.parametrize("name", DISTANCES)
@pytest.mark.parametrize(
    ("rows", "digits", "missing"), [(1, 9, 0), (7, 9, 0), (300, 1, 0), (300, 9, 0.1), (40_000, 2, 0.01)]
)
def test_numbers_match_the_oracle(name, rows, digits, missing):
    rng = np.random.default_rng(rows)
    x = with_gaps(rng, rng.normal(0.3, 1.5, rows).round(digits), missing)
    reference = with_gaps(rng, rng.normal(size=411).round(digits), missing / 2)
    assert_matches(ask(name, x=x, reference=reference)["value"], DISTANCES[name](x, reference))


@pytest.mark.parametrize("name", BINNED)
@pytest.mark.parametrize("kinds", [3, 400])
def test_new_lost_and_missing_categories_match_the_oracle(name, kinds):
    rng = np.random.default_rng(kinds)
    x, reference = (with_gaps(rng, rng.integers(low, low + kinds, 900).astype(str), 0.1 * low) for low in (1, 0))
    assert_matches(ask(name, x=x, reference=reference)["value"], DISTANCES[name](x, reference))


@pytest.mark.parametrize("name", DISTANCES)
def test_each_group_and_column_is_compared_with_the_whole_reference(name):
    rng = np.random.default_rng(0)
    a, b, day = rng.normal(size=500), rng.exponential(size=500), rng.integers(4, size=500)
    reply = ask_many(
        "drift", rows=records(a=a, b=b, day=day), group_by="day", reference_where={"day": 0}, metrics=[name]
    )
    assert [group["key"]["day"] for group in reply["groups"]] == [1, 2, 3]
    for part, rows in ((reply, day > 0), *((group, day == group["key"]["day"]) for group in reply["groups"])):
        values = [DISTANCES[name](column[rows], column[day == 0]) for column in (a, b)]
        assert_matches(part, {"n": rows.sum(), "metrics": {name: {"values": values, "labels": ["a", "b"]}}})


@pytest.mark.parametrize("name", DISTANCES)
def test_counts_on_both_sides_equal_repeated_rows(name):
    rng = np.random.default_rng(1)
    x, reference, (n, m) = rng.normal(size=60), rng.normal(size=60), rng.integers(0, 5, (2, 60))
    reply = ask(name, rows=records(v=x, k=n), reference=records(v=reference, k=m), count="k")
    assert_matches(reply["value"], DISTANCES[name](x.repeat(n), reference.repeat(m)))


def test_weights_on_both_sides_match_scipy():
    rng = np.random.default_rng(2)
    x, reference, u, v = rng.lognormal(size=(4, 80))
    sent = {"rows": records(v=x + 1e9, sample_weight=u), "reference": records(v=reference + 1e9, sample_weight=v)}
    assert_matches(
        ask("wasserstein_distance", **sent)["value"], stats.wasserstein_distance(x + 1e9, reference + 1e9, u, v)
    )


@pytest.mark.parametrize(("usual", "other"), [(0, 1), (1, 0)])
def test_a_flag_that_fills_every_decile_still_has_two_bins(usual, other):
    reply = ask("total_variation_distance", x=[usual] * 70 + [other] * 30, reference=[usual] * 97 + [other] * 3)
    assert_matches(reply["value"], 0.27)


@pytest.mark.parametrize("held", [[1.5, 2, 4], ["a", "b", "b"]])
def test_a_side_with_every_cell_missing_is_as_far_as_can_be(held):
    assert ask("jensen_shannon_distance", x=[None] * 3, reference=held)["value"] == pytest.approx(1)
    assert ask("jensen_shannon_distance", x=held, reference=[None] * 3)["value"] == pytest.approx(1)


def test_a_distance_of_numbers_is_null_for_categories_among_them():
    reply = ask("ks_distance", rows=records(a=[1, 2], b="xy"), reference=records(a=[2, 3], b="xx"))
    assert (reply["values"], codes(reply)) == ([0.5, None], ["undefined"])


@pytest.mark.parametrize(
    ("body", "code", "field"),
    [
        ({"x": [1, 2]}, "missing_column", "reference"),
        ({"x": ["a"], "reference": ["a"]}, "not_a_number", "x"),
        ({"x": [1, 2], "reference": [1], "sample_weight": [1, 2, 3]}, "length_mismatch", "sample_weight"),
        ({"rows": records(a=[1, 2], m=[1, 1]), "reference_where": {"m": 1}}, "empty", "reference_where"),
        ({"rows": records(a=[1, 2], m=[1, 1]), "reference_where": {"m": 2}}, "empty", "reference_where"),
        (
            {"rows": records(a=[1, 2], b=[1, 2]), "x": ["a", "b"], "reference": records(a=[1])},
            "unknown_column",
            "reference",
        ),
        (
            {"rows": records(a=[1], count=[1]), "count": "count", "reference": records(a=[1], count=[-1])},
            "invalid_weights",
            "reference.count",
        ),
    ],
)
def test_refusals(body, code, field):
    problem = refusal(ask, "ks_distance", **body)
    assert (problem.code, problem.field) == (code, field)


def test_a_missing_weight_is_named_by_its_row_in_the_table():
    rows = records(a=[1, 2, 3, 4], m=[1, 1, 2, 2], sample_weight=[1, 1, 1, None])
    assert refusal(ask, "psi", rows=rows, reference_where={"m": 1}).index == 3
    assert_matches(
        ask("ks_distance", rows=rows, reference_where={"m": 1}, missing="drop"), {"value": 1, "n_dropped": 1}
    )


@pytest.mark.parametrize("name", ["population_stability_index", "ks_distance"])
@pytest.mark.parametrize("is_apart", [False, True])
def test_reference_by_compares_each_country_with_its_own_past(name, is_apart):
    rng = np.random.default_rng(3)
    day, country = rng.integers(3, size=900), rng.choice(["DE", "JP", "PE"], 900)
    country[(day == 0) & (country == "PE")] = "DE"
    amount = rng.lognormal(size=900) * np.where(country == "JP", 150, 1)
    rows = records(amount=amount, day=day, country=country)
    sent = {"rows": rows, "reference_where": {"day": 0}}
    if is_apart:
        sent = {"rows": [row for row in rows if row["day"]], "reference": [row for row in rows if not row["day"]]}
    reply = ask_many(
        "drift", **sent, group_by=["day", "country"], reference_by="country", metrics=[name], interval=True
    )
    assert_matches(reply["metrics"][name]["value"], DISTANCES[name](amount[day > 0], amount[day == 0]))
    assert len(reply["groups"]) == 6
    for group in reply["groups"]:
        own, key = country == group["key"]["country"], group["key"]
        if key["country"] == "PE":
            assert (group["metrics"][name]["value"], codes(group["metrics"][name])) == (None, ["undefined"])
        else:
            expected = DISTANCES[name](amount[own & (day == key["day"])], amount[own & (day == 0)])
            alone = ask(name, x=amount[own & (day == key["day"])], reference=amount[own & (day == 0)], interval=True)
            assert_matches(group["metrics"][name], {"value": expected, "interval": alone["interval"]})


@pytest.mark.parametrize("name", DISTANCES)
def test_each_of_several_columns_has_the_interval_that_it_has_alone(name):
    rng = np.random.default_rng(4)
    x, reference = ({"a": rng.normal(shift, 1, 200), "b": rng.poisson(1 + shift, 200) * 50} for shift in (0.5, 0))
    together = ask(name, x=x, reference=reference, interval=True)["interval_values"]
    assert_matches(
        together, [ask(name, x=x[each], reference=reference[each], interval=True)["interval"] for each in "ab"]
    )
