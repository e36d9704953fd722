import json
import pickle
import subprocess
import sys

import numpy as np
import polars as pl
import pyarrow as pa
import pytest
from sklearn import metrics

import scoreline
from scoreline.service.verbs import VERBS
from tests.asking import ask_many


def loaded_by(code):
    script = f"import sys, scoreline; {code}; print(*sys.modules)"
    return set(subprocess.check_output([sys.executable, "-c", script], text=True).split())


def test_importing_loads_nothing_heavy_and_scoring_loads_no_web_framework():
    assert not loaded_by("pass") & {"numpy", "pydantic"}
    loaded = loaded_by("scoreline.evaluate('regression', y_true=[1, 2], y_pred=[1, 3]).table()")
    assert not loaded & {"fastapi", "starlette", "uvicorn", "pandas", "dask"}
    assert not loaded & {"scoreline.core.tasks.survival", "scoreline.service.verbs.plot"}


def test_each_verb_is_a_function():
    assert [getattr(scoreline, name).__name__ for name in VERBS] == list(VERBS)
    assert not hasattr(scoreline, "evalute")


@pytest.mark.parametrize("kind", [list, tuple, np.array, pa.array, pl.Series])
def test_a_column_is_any_array(frame, kind):
    columns = {name: kind(frame[name].tolist()) for name in ("y_true", "y_score")}
    expected = metrics.roc_auc_score(frame.y_true, frame.y_score)
    assert scoreline.metric("roc_auc", **columns).value == pytest.approx(expected)


def test_many_numpy_texts_are_the_texts_that_they_hold():
    names = np.array(["", "a", "ab", "b", "\N{GRINNING FACE}", "é"])
    truth, predictions = np.random.default_rng(0).choice(names, (30_000, 2)).T
    reply = scoreline.metric("confusion_matrix", y_true=truth, y_pred=predictions)
    assert reply.labels == sorted(names)
    assert repr(reply.matrix) == repr(metrics.confusion_matrix(truth, predictions).tolist())


def test_an_option_may_be_a_numpy_value(frame):
    asked = ({"name": "fbeta", "beta": np.int64(2), "average": "none"},)
    expected = metrics.fbeta_score(frame.y_true, frame.y_score >= 0.25, beta=2, average=None, labels=[1, 0])
    reply = scoreline.evaluate(
        "classification", frame, metrics=asked, threshold=np.float32(0.25), labels=np.array([1, 0]), interval=np.True_
    )
    assert reply.metrics["fbeta"].values == pytest.approx(expected)


def test_a_table_is_a_path_or_any_frame(frame, path):
    table = pa.table(frame)
    expected = metrics.log_loss(frame.y_true, frame.old_score)
    for data in (path, str(path), frame, table, table.to_reader(), pl.DataFrame(table)):
        assert scoreline.metric("log_loss", data, y_score="old_score").value == pytest.approx(expected)


def test_a_reply_is_the_json_reply_as_objects(frame):
    fields = {name: frame[name] for name in ("y_true", "y_score")}
    fields |= {"group_by": {"region": frame.region}, "interval": True, "baseline": True}
    reply = scoreline.evaluate("classification", **fields)
    assert json.loads(reply.model_dump_json(exclude_unset=True)) == ask_many("classification", **fields)
    assert reply.metrics["f1"].interval.level == 0.95
    assert repr(reply.metrics["confusion_matrix"].matrix) == repr(
        metrics.confusion_matrix(frame.y_true, frame.y_score >= 0.5).tolist()
    )


def test_a_reply_can_go_to_another_process(frame):
    reply = scoreline.evaluate("classification", frame)
    copy = pickle.loads(pickle.dumps(reply))
    assert copy == reply
    assert copy.table() == reply.table()


def test_a_format_gives_a_file(frame, tmp_path):
    assert scoreline.metric("accuracy", frame, format="csv").text.startswith('"metric","value"')
    scoreline.plot("roc_curve", frame, format="vega-lite").save(tmp_path / "roc.json")
    assert "vega-lite" in json.loads((tmp_path / "roc.json").read_text())["$schema"]


@pytest.mark.parametrize(
    ("name", "fields", "problem"),
    [
        ("mean", {"x": [1, None, 3]}, ("missing_value", "x", 1)),
        ("mean", {"x": [1], "interval": 3}, ("invalid_value", "interval", None)),
        ("mean", {"x": [1], "format": "xml"}, ("invalid_option", "format", None)),
        ("mean", {"data": "absent.csv"}, ("unreadable_file", "data", None)),
        ("maen", {"x": [1]}, ("unknown_metric", None, None)),
        ([1, 2], {}, ("invalid_type", None, None)),
    ],
)
def test_every_refusal_is_invalid(name, fields, problem):
    with pytest.raises(scoreline.Invalid) as raised:
        scoreline.metric(name, **fields)
    assert (raised.value.code, raised.value.field, raised.value.index) == problem


def test_a_source_is_any_local_path(frame, tmp_path, monkeypatch):
    frame.to_parquet(tmp_path / "runs", partition_cols=["region"])
    (tmp_path / "here").mkdir()
    (tmp_path / "here" / "link").symlink_to(tmp_path / "runs")
    monkeypatch.chdir(tmp_path / "here")
    expected = metrics.brier_score_loss(frame.y_true, frame.y_score)
    for source in (tmp_path / "runs", "../runs/*/*.parquet", "link"):
        assert scoreline.metric("brier_score_loss", source=source).value == pytest.approx(expected)


def test_a_description_of_columns_shows_as_a_table_with_its_proposal():
    lines = repr(scoreline.columns({"y_true": [0, 1, 1, 0], "y_score": [0.1, 0.8, 0.6, 0.3]})).splitlines()
    assert [line.split()[:3] for line in lines[:2]] == [["name", "kind", "role"], ["y_true", "integer", "truth"]]
    assert lines[-1].startswith("Proposed: scoreline evaluate classification")


def test_a_bare_function_is_told_of_metric():
    with pytest.raises(scoreline.Invalid, match=r"scoreline\.Metric"):
        scoreline.evaluate("regression", y_true=[1, 2], y_pred=[1, 3], metrics=[max])
