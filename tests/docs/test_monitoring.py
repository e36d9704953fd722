"""The dashboard of docs/recipes/monitoring.md gives the same rows by each of its three routes, and the right ones."""

import io
import json
import re
from pathlib import Path

import pandas as pd
import pytest
from sklearn.metrics import roc_auc_score

import scoreline
from tests.servers import ROOT

PAGE = (ROOT / "docs" / "recipes" / "monitoring.md").read_text(encoding="utf-8")
FOLDER = ROOT / "examples" / "monitoring"
PROGRAMS = re.findall(r"```python\n(.*?)```\n\n```text\n(.*?)```", PAGE, re.DOTALL)
KEYS = ["ts", "country"]


@pytest.fixture(scope="module")
def panels():
    quality, drift = map(json.loads, re.findall(r"-F 'request=(\{.*?\})'", PAGE, re.DOTALL))
    sent = {"data": FOLDER / "predictions.parquet", "format": "rows"}
    replies = (
        scoreline.evaluate("classification", **sent, truth=FOLDER / "labels.parquet", **quality),
        scoreline.evaluate("drift", **sent, **drift),
    )
    return [
        each.assign(ts=pd.to_datetime(each.ts))
        for each in (pd.read_json(io.BytesIO(reply.content)) for reply in replies)
    ]


def test_the_dashboard_measures_what_has_labels_and_shows_the_change(panels):
    quality, drift = panels
    rows = pd.read_parquet(FOLDER / "predictions.parquet").merge(pd.read_parquet(FOLDER / "labels.parquet"), how="left")
    days = rows.groupby([rows.ts.dt.floor("D"), "country"])
    assert len(quality) == 16
    for row in quality.itertuples():
        day = days.get_group((row.ts, row.country))
        assert (row.n, row.n_unlabelled) == (day.y_true.count(), day.y_true.isna().sum())
        if row.n:
            assert row.value == pytest.approx(roc_auc_score(day.y_true, day.y_score))
        else:
            assert pd.isna(row.value)
            assert (row.estimate_high < 0.87) == (row.country == "DE")
    assert drift.drifted.tolist() == ((drift.country == "DE") & (drift.column != "age")).tolist()


def test_the_same_fields_give_pictures():
    quality, drift = map(json.loads, re.findall(r"-F 'request=(\{.*?\})'", PAGE, re.DOTALL))
    del quality["metrics"]
    sent = {"data": FOLDER / "predictions.parquet", "format": "vega-lite"}
    assert b"are estimates" in scoreline.plot("roc_auc", **sent, truth=FOLDER / "labels.parquet", **quality).content
    assert b"has drifted" in scoreline.plot("drift_report", **sent, **drift).content


@pytest.mark.parametrize("place", range(2), ids=["duckdb", "source"])
def test_each_program_prints_what_is_shown_and_agrees_with_the_requests(panels, place, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    Path("examples").symlink_to(ROOT / "examples")
    (code, printed), names = PROGRAMS[place], {}
    exec(code, names)
    assert capsys.readouterr().out == printed
    checked = ((["value", "low", "high", "estimate_value", "n"], "quality"), (["distance", "n"], "drift"))
    for expected, (columns, name) in zip(panels, checked, strict=True):
        got = names[name].table().to_pandas()
        got = got[got.ts >= expected.ts.min()].reset_index(drop=True)
        assert got[KEYS].to_numpy().tolist() == expected[KEYS].to_numpy().tolist()
        pd.testing.assert_frame_equal(got[columns], expected[columns], check_dtype=False, atol=1e-6)
