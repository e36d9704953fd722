"""A source gives what the same rows give in a body."""

import json

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

import scoreline
from tests.servers import ROOT

FOLDER = ROOT / "examples" / "monitoring"
BEFORE, AFTER = {"ts": {"lt": "2026-03-09"}}, {"ts": {"gte": "2026-03-15"}, "country": "DE"}
BY_DAY = {"group_by": ["ts", "country"], "buckets": {"ts": "1d"}}


@pytest.fixture(scope="module")
def frame():
    predictions, labels = (pd.read_parquet(FOLDER / f"{name}.parquet") for name in ("predictions", "labels"))
    joined = predictions.merge(labels, how="left").drop(columns="id")
    return joined.assign(tags=[["a"]] * len(joined)).sort_values("country", kind="stable").reset_index(drop=True)


@pytest.fixture(scope="module")
def source(frame, tmp_path_factory):
    folder = tmp_path_factory.mktemp("source")
    frame.to_parquet(folder, partition_cols=["country"], row_group_size=1000)
    return str(folder)


@pytest.mark.parametrize(
    ("task", "fields"),
    [
        ("drift", {"reference_where": BEFORE, "x": ["usage", "plan"]}),
        ("drift", {"reference_where": BEFORE, "where": AFTER, **BY_DAY}),
        ("drift", {"reference_where": BEFORE, **BY_DAY, "reference_by": "country", "metrics": ["psi"]}),
        ("drift", {"reference": {"plan": ["basic", "pro"], "age": [30, 50], "absent": [1, 2]}, "where": AFTER}),
        ("drift", {"reference": [30, 50, 70], "x": "age", "metrics": ["ks_distance"]}),
        ("classification", {"estimate": True, "metrics": ["roc_auc"], "group_by": "country"}),
        ("classification", {"estimate": True, "metrics": ["f1"], "reference_where": BEFORE, "where": AFTER, **BY_DAY}),
    ],
)
def test_a_source_equals_a_body(frame, source, task, fields):
    tables = [
        scoreline.evaluate(task, **sent, **fields).table().to_pandas() for sent in ({"source": source}, {"data": frame})
    ]
    got, expected = (
        each.sort_values([name for name in each if name in ("ts", "country", "column", "label")]) for each in tables
    )
    assert list(got) == list(expected)
    for name in got:
        # The rows that are added for a reference come in another order, so the draws differ.
        slack = 0.03 if name in ("estimate_low", "estimate_high") else 1e-9
        if got[name].dtype.kind == "f":
            np.testing.assert_allclose(got[name], expected[name], atol=slack)
        else:
            assert got[name].tolist() == expected[name].tolist()


def test_how_text_is_coded_changes_no_finding_of_dependence():
    days = np.arange(2000) // 10
    shops = np.random.default_rng(0).integers(0, 9, 200)[days].astype(str)
    table = pd.DataFrame({"ts": pd.to_datetime(days, unit="D"), "kind": shops, "is_old": days < 150})
    names = sorted(set(shops))
    coded = pa.DictionaryArray.from_arrays((shops.astype(int) * 4) % 9, [names[7 * code % 9] for code in range(9)])
    tables = table, pa.table(table).set_column(1, "kind", coded)
    fields = {"reference_where": {"is_old": True}, "format": "json"}
    first, second = (json.loads(scoreline.evaluate("drift", each, **fields).content)["warnings"] for each in tables)
    assert "dependent_rows" in [each["code"] for each in first]
    assert first == second


def test_a_reference_that_selects_nothing_is_named(source):
    with pytest.raises(scoreline.Invalid) as raised:
        scoreline.evaluate("drift", source=source, where=AFTER, reference_where={"ts": {"lt": "2020-01-01"}})
    assert (raised.value.code, raised.value.field) == ("empty", "reference_where")
