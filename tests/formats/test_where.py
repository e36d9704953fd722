import datetime

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

import scoreline
from scoreline.core.columns import Role
from scoreline.readers.arrow import from_arrow
from scoreline.readers.where import Where
from tests.asking import ask, ask_many, refusal
from tests.formats.support import CSV, LINES, PARQUET, WRITERS, XLSX, as_parquet, refused, scored

# Each row's x is a power of two, so a sum tells which rows were kept.
TABLE = {
    "x": [1, 2, 4, 8, 16],
    "country": ["DE", "FR", "US", None, "a,b"],
    "age": [61, 60, 70.5, 59, None],
    "paid": [True, False, True, True, False],
    "ts": ["2026-09-01", "2026-09-30T23:00:00Z", "2026-10-01", "2026-10-02T00:30:00+02:00", None],
}
CASES = {
    "where.country=DE": 1,
    "where.country=DE,FR": 3,
    "where.country=DE&where.country=US": 5,
    "where.country=a,b": 16,
    "where.country=null": 8,
    "where.country.not=DE,null": 22,
    "where.country.not=DE": 30,
    "where.age.gte=60": 7,
    "where.age.gt=60&where.age.lte=70": 1,
    "where.age=70.5,59": 12,
    "where.paid=false": 18,
    "where.ts.lt=2026-10-01": 3,
    "where.ts.lt=2026-10-01&time_zone=Europe/Berlin": 1,
    "where.ts.gte=2026-10-01T22:30:00Z": 8,
    'where={"country":["US",null],"AGE":{"lt":60}}': 8,
}


@pytest.mark.parametrize("content_type", [CSV, LINES, PARQUET, XLSX])
def test_every_format_keeps_the_same_rows(content_type):
    files = {"data/jsonl" if content_type == LINES else "data": WRITERS[content_type](TABLE)}
    replies = {query: scored("mean", files, query) for query in CASES}
    assert {query: round(reply["value"] * reply["n"]) for query, reply in replies.items()} == CASES
    assert not any(reply.get("n_dropped") for reply in replies.values())


def test_with_no_table_it_names_the_arrays():
    reply = ask_many(
        "statistics",
        x=TABLE["x"],
        group_by={"c": TABLE["country"]},
        where={"c": {"not": "DE"}, "x": {"lt": 9}},
        metrics="mean",
    )
    assert (reply["metrics"]["mean"]["value"], len(reply["groups"])) == (pytest.approx(14 / 3), 3)


def test_rows_left_out_have_no_say_in_a_type_and_no_fault():
    body = "task,y_true,y_score\nb,cat,pending\na,0,0.1\na,1,0.9\nb,dog,\n"
    assert scored("roc_auc", body, "where.task=a")["value"] == 1


@pytest.mark.parametrize(("cell", "code"), [("", "missing_value"), ("oops", "invalid_cell")])
def test_a_refusal_names_the_row_as_it_was_sent(cell, code):
    problem = refused("mean", f"keep,x\nno,1\nno,2\nyes,3\nyes,{cell}\n", "where.keep=yes")
    assert (problem.code, problem.index) == (code, 3)


def test_long_ids_are_compared_exactly():
    assert scored("mean", f"id,x\n{2**60},1\n{2**60 + 1},2\n", f"where.id={2**60 + 1}")["value"] == 2


def test_a_nested_field_and_an_ordered_category():
    rows = [{"doc": {"size": size}, "x": x} for size, x in ((1, 1), (5, 2))]
    assert ask("mean", rows=rows, where={"doc.size": {"gt": 2}})["value"] == 2
    risk = pd.Categorical(["low", "mid", "high"], ["low", "mid", "high"], ordered=True)
    frame = pd.DataFrame({"x": [1, 2, 4], "risk": risk})
    assert scoreline.metric("mean", frame, where={"risk": {"gte": "mid"}}).value == 3


@pytest.mark.parametrize(
    ("where", "words"),
    [
        ({"country": "de"}, "'DE', 'FR'"),
        ({"land": "DE"}, "no column 'land'"),
        ({"age": {"over": 3}}, "gte"),
        ({"age": "old"}, "holds numbers"),
        ({"age": {"gt": None}}, "one number"),
        ({"country": {"gt": 3}}, "holds text"),
        ({"country": {"gt": "2026-01-01"}}, "not a date"),
        ("age > 3", "conditions by column"),
    ],
)
def test_what_cannot_be_tested_is_refused(where, words):
    rows = [dict(zip(TABLE, row, strict=True)) for row in zip(*TABLE.values(), strict=True)]
    assert words in refusal(ask, "mean", rows=rows, where=where).detail


def test_the_expression_never_rules_out_a_row_that_is_kept():
    days = [datetime.date(2026, 3, day) for day in (1, 2, 3)]
    noon = [datetime.datetime(2026, 3, day, 12, tzinfo=datetime.UTC) for day in (1, 2, 3)]
    table = pa.table(
        {"n": [1, 2, 3], "f": pa.array([0.6, 0.7, 0.8], "float32"), "t": ["a", "b", "c"], "day": days, "at": noon}
    )
    for given, rows, at_most in [
        ({"n": {"gt": 1.5}}, 2, 3),
        ({"n": [1, 2]}, 2, 2),
        ({"f": {"gte": 0.7}}, 2, 3),
        ({"t": "b"}, 1, 1),
        ({"day": {"lte": "2026-03-02"}}, 2, 2),
        ({"at": {"gte": "2026-03-03"}}, 1, 1),
    ]:
        where, (name,) = Where.parse(given), given
        left = table.filter(where.expression(table.schema))
        assert np.count_nonzero(where.mask({name: from_arrow(left[name], Role.KEYS, name)})) == rows
        assert len(left) <= at_most


def test_a_date_matches_however_it_was_written():
    assert scored("mean", "day,x\n25/09/2021,1\n26/09/2021,2\n", "where.day=2021-09-26")["value"] == 2
    dates = {"day": [datetime.date(2021, 9, 25), datetime.date(2021, 9, 26)], "x": [1, 2]}
    assert scored("mean", as_parquet(dates), "where.day=2021-09-26")["value"] == 2


@pytest.mark.parametrize(("held", "asked"), [(1, 1000), (1000, 1), (1000, 10**9)])
def test_a_unix_time_in_another_unit_than_its_column_is_refused(held, asked):
    rows = [{"x": 1, "at": 1_772_000_000 * held}, {"x": 2, "at": 1_774_000_000 * held}]
    assert ask("mean", rows=rows, where={"at": {"lt": 1_773_000_000 * held}})["value"] == 1
    assert "Unix time" in refusal(ask, "mean", rows=rows, where={"at": {"lt": 1_773_000_000 * asked}}).detail
