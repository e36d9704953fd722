"""Numbers and dates mean what their writer meant, however short their type or wordy their form."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

import scoreline
from scoreline.core.columns import float_column


@pytest.mark.parametrize("kind", [np.asarray, list, pa.array, pd.Series])
def test_a_float16_meets_the_threshold_and_the_edge_that_it_stands_for(kind):
    scores = kind(np.array([0.1, 0.2, 0.9], np.float16))
    assert scoreline.metric("recall", y_true=[1, 1, 1], y_score=scores, threshold=0.2).value == 2 / 3
    cut = scoreline.evaluate("statistics", x=[1, 2, 3], group_by={"g": scores}, buckets={"g": [0.2]})
    assert [group.n for group in cut.groups] == [1, 2]


def test_every_float16_keeps_its_place_and_three_digits():
    decimals = np.array([float(f"{digits}e{power}") for power in range(-6, 1) for digits in range(100, 1000)])
    assert np.array_equal(float_column(decimals.astype(np.float16)).values, decimals)
    assert (np.diff(float_column(np.arange(0x7C00, dtype=np.uint16).view(np.float16)).values) > 0).all()


@pytest.mark.parametrize(
    "form",
    [
        "%d %b %Y",
        "%d-%b-%Y",
        "%d%b%Y",
        "%b %d, %Y",
        "%b. %d %Y",
        "%B %dth, %Y %I:%M %p",
        "%A, %B %d, %Y",
        "%a, %d %b %Y %H:%M:%S GMT",
        "%b %Y",
    ],
)
def test_english_months_are_read(form):
    days = pd.date_range("2025-01-15 14:05", periods=24, freq="17D")
    table = pd.DataFrame({"x": range(24), "day": days.strftime(form)})
    months = scoreline.evaluate("statistics", table, group_by="day", buckets={"day": "1mo"}).groups
    expected = table.x.groupby(days.strftime("%Y-%m")).mean()
    assert {group.key["day"][:7]: group.metrics["mean"].value for group in months} == pytest.approx(expected.to_dict())
    assert scoreline.metric("mean", table, where={"day": {"gte": "Sep 1, 2025"}}).n == (days >= "2025-09").sum()
    assert any(
        each.buckets for each in scoreline.columns(pd.concat([table] * 2)).proposal.slices if each.group_by == "day"
    )


@pytest.mark.parametrize("text", ["30 Feb 2025", "15 Marc 2025", "15 Mar 25", "Mar 15"])
def test_other_words_are_no_dates(text):
    with pytest.raises(scoreline.Invalid, match="not a date"):
        scoreline.evaluate("statistics", x=[1], group_by={"day": [text]}, buckets={"day": "1d"})


def test_a_range_lists_the_values_to_keep():
    assert scoreline.metric("mean", x=list(range(10)), where={"x": range(2, 5)}).value == 3
