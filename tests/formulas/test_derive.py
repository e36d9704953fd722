import json

import numpy as np
import pandas as pd
import pytest

import scoreline
from scoreline.readers.upload import Upload
from tests.asking import answer, ask, refusal

pytestmark = pytest.mark.filterwarnings("ignore::scoreline.DataWarning")


def test_after_the_join_and_before_where():
    data = [{"id": number, "guess": number} for number in range(6)]
    truth = [{"id": number, "actual": 2 * number} for number in reversed(range(6))]
    derive = {"gap": "actual - guess", "size": "where(gap > 2, 'large', 'small')"}
    assert ask("mean", rows=data, truth=truth, on="id", derive=derive, where={"size": "large"}, x="gap")["value"] == 4


def test_in_a_query_string_with_commas():
    query = (("derive.capped", "min(a, b, 3)"), ("x", "capped"))
    reply = answer("metric", "mean", Upload(b"a,b\n1,2\n9,8\n", "text/csv", "", query, 1 << 20))
    assert json.loads(reply)["value"] == 2


@pytest.mark.parametrize("key", ["source", "data"])
def test_any_field_may_name_one(loans, tmp_path, key):
    loans.drop(columns="y_true").assign(grade=np.where(loans.y_true, "C", "A")).to_parquet(tmp_path / "loans.parquet")
    reply = scoreline.evaluate(
        "classification",
        derive={"y_true": "grade == 'C'", "large": "amount >= 2500", "share": "amount / 100"},
        where={"share": {"gt": 5}},
        group_by="large",
        metrics=["accuracy", {"formula": "mean(share)"}],
        interval=True,
        **{key: tmp_path / "loans.parquet"},
    )
    kept = loans[loans.amount > 500]
    expected = ((kept.y_score >= 0.5) == kept.y_true).groupby(kept.amount >= 2500).mean()
    assert [group.metrics["accuracy"].value for group in reply.groups] == pytest.approx(expected.tolist())
    assert reply.metrics["formula"].value == pytest.approx(kept.amount.mean() / 100)


def test_a_search_leaves_out_what_the_truth_is_derived_from(loans):
    graded = loans.drop(columns="y_true").assign(grade=np.where(loans.y_true, "C", "A"))
    over = scoreline.search("classification", graded, derive={"y_true": "grade == 'C'", "large": "amount > 2500"}).over
    assert {"grade", "amount", "large"}.intersection(over) == {"amount", "large"}


def test_a_reference_gains_them_too():
    earlier = pd.DataFrame({"a": np.arange(50.0)})
    reply = scoreline.metric(
        "wasserstein_distance", earlier + 1, reference=earlier, derive={"twice": "2 * a"}, x="twice"
    )
    assert reply.value == pytest.approx(2)


@pytest.mark.parametrize("expression", ["a > 0", "log(a) > -9 or log(a) * 0", "where(a > 0, 1, 0)"])
def test_a_missing_cell_makes_it_missing(expression):
    body = {"rows": [{"a": 1}, {"a": None}, {"a": 2}], "derive": {"b": expression}, "x": "b"}
    assert refusal(ask, "mean", **body).code == "missing_value"
    assert ask("mean", **body, missing="drop")["n"] == 2


@pytest.mark.parametrize(
    ("derive", "said"),
    [
        ({"b": "2 * amout"}, "Did you mean amount? It is at character 5"),
        ({"b": "c", "c": "amount"}, "no column 'c'"),
        ({"Amount": "amount"}, "has a column"),
        ({"b": "amount - mean(amount)"}, "cannot hold 'mean(amount)'"),
        ({"b": "1"}, "names no column"),
        ({"b": 1}, "as text"),
        ("amount", "an expression for each"),
    ],
)
def test_mistakes(derive, said):
    assert said in refusal(ask, "mean", rows=[{"amount": 1}], derive=derive, x="amount").detail


def test_it_needs_a_table():
    assert "applies to a table" in refusal(ask, "mean", x=[1, 2], derive={"b": "x"}).detail
