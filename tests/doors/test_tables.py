import csv
import io
import json
import pickle
from datetime import UTC, date, datetime

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from scipy import stats
from sklearn import metrics

import scoreline
from scoreline.core.catalogue import METRICS
from scoreline.schemas.requests import example_of
from scoreline.writers import formats

READERS = {
    "rows": json.loads,
    "arrow": lambda content: pa.ipc.open_stream(content).read_all().to_pylist(),
    "parquet": lambda content: pq.read_table(io.BytesIO(content)).to_pylist(),
}
FOUR = {"y_true": [0, 1, 0, 1], "y_pred": [0, 1, 1, 1]}


def rows(task="classification", data=None, **fields):
    return scoreline.evaluate(task, data, **fields).table().to_pylist()


@pytest.mark.parametrize("form", READERS)
def test_a_row_for_each_group_metric_and_label(frame, form):
    asked = ["roc_auc", {"name": "f1", "average": "none"}]
    file = scoreline.evaluate("classification", frame, metrics=asked, group_by="region", baseline=True, format=form)
    expected = []
    for region, part in frame.groupby("region"):
        truth = part.y_true
        values = [
            metrics.roc_auc_score(truth, part.y_score),
            *metrics.f1_score(truth, part.y_score >= 0.5, average=None),
        ]
        baselines = [0.5, *metrics.f1_score(truth, 0 * truth + truth.mode()[0], average=None)]
        expected += [
            {
                "region": region,
                "metric": name,
                "value": value,
                "label": label,
                "baseline": baseline,
                "n": len(part),
                "warnings": "",
            }
            for name, label, value, baseline in zip(
                ("roc_auc", "f1", "f1"), (None, 0, 1), values, baselines, strict=True
            )
        ]
    found = READERS[form](file.content)
    assert found == list(map(pytest.approx, expected))
    assert list(found[0]) == list(expected[0])


@pytest.mark.parametrize("metric", METRICS, ids=lambda metric: metric.name)
def test_every_metric_gives_a_table_and_a_typed_reply(metric):
    reply = scoreline.metric(metric.name, **example_of(metric))
    table = reply.table().to_pydict()
    if reply.matrix:
        assert table["value"] == [cell for row in reply.matrix for cell in row]
    elif own := reply.curve or reply.columns:
        assert table == own
    else:
        assert table["value"] == [reply.value] * ("value" in reply.model_fields_set) + (reply.values or [])


def test_a_group_that_loses_every_row_stays():
    fields = {
        "y_true": [0, 1, None, None],
        "y_pred": [0, 0, 1, 1],
        "group_by": {"day": [1, 1, 1, 2]},
        "missing": "drop",
    }
    first, second = rows(**fields, metrics=["accuracy"], interval=True)
    assert list(first) == ["day", "metric", "value", "low", "high", "n", "n_dropped", "warnings"]
    assert (first["value"], first["n"], first["n_dropped"]) == (0.5, 2, 1)
    assert list(second.values()) == [2, "accuracy", None, None, None, 0, 1, "undefined"]
    lost = scoreline.evaluate("classification", **fields, interval=True).groups[1].metrics
    assert (lost["accuracy"].interval, lost["confusion_matrix"].matrix) == (None, None)


@pytest.mark.parametrize(
    "keys",
    [
        pa.array([True, None, False, True]),
        pa.array([2**62 + 1, None, -1, -1]),
        pa.array([2**64 - 1, 0, 0, 0], pa.uint64()),
        pa.array([1.0, 2.0, None, 1.0]),
        pa.array(["007", "é", None, "007"]),
        pa.array([date(2026, 3, 2), None, date(1960, 1, 1), None]),
        pa.array([datetime(2026, 3, 2, 5)] * 3 + [None]),
        pa.array([datetime(2026, 3, 2, 5, tzinfo=UTC)] * 4),
    ],
    ids=lambda keys: str(keys.type),
)
def test_a_grouping_column_keeps_its_type(keys):
    table = scoreline.evaluate(
        "classification", pa.table({**FOUR, "k": keys}), metrics="accuracy", group_by="k"
    ).table()
    assert table["k"].combine_chunks() == keys.unique().sort()


@pytest.mark.parametrize("from_source", [False, True])
def test_periods_are_timestamps_in_their_zone(tmp_path, from_source):
    times = pa.table({**FOUR, "t": ["2026-03-28T23:30:00Z", "2026-03-29T12:00:00Z", "2026-03-29T22:30:00Z", None]})
    pq.write_table(times, path := tmp_path / "times.parquet")
    fields = {"metrics": "accuracy", "group_by": "t", "buckets": {"t": "1d"}, "time_zone": "Europe/Paris"}
    fields["source" if from_source else "data"] = path
    assert scoreline.evaluate("classification", **fields).table()["t"].type == pa.timestamp("us", "Europe/Paris")
    found = json.loads(scoreline.evaluate("classification", **fields, format="rows").content)
    assert [row["t"] for row in found] == ["2026-03-29T00:00:00+01:00", "2026-03-30T00:00:00+02:00", None]


@pytest.mark.parametrize("name", ["metric", "label", "n", 'a"\\b'])
def test_a_grouping_column_may_have_any_name(name):
    fields = {**FOUR, "metrics": {"name": "recall", "average": "none"}, "format": "rows"}
    usual = json.loads(scoreline.evaluate("classification", **fields, group_by={"g": list("aabb")}).content)
    named = json.loads(scoreline.evaluate("classification", **fields, group_by={name: list("aabb")}).content)
    assert [row[name] for row in named] == list("aabb")
    assert [list(row.values()) for row in named] == [list(row.values()) for row in usual]


def test_text_never_becomes_a_formula_in_csv():
    keys = {"=1+1": ["-2", "-2+3", " @SUM(A1)", "+cmd|x"]}
    asked = {"name": "neg_mean_squared_error", "key": "=A1"}
    text = scoreline.evaluate("regression", **FOUR, metrics=asked, group_by=keys, format="csv").text
    header, *cells = csv.reader(io.StringIO(text))
    assert header[0] == "'=1+1"
    assert [row[:3] for row in cells] == [
        ["' @SUM(A1)", "'=A1", "-1"], ["'+cmd|x", "'=A1", "0"], ["-2", "'=A1", "0"], ["'-2+3", "'=A1", "0"]
    ]  # fmt: skip


def test_one_curve_or_matrix_in_groups_gives_its_own_columns(frame):
    curves = scoreline.evaluate("classification", frame, metrics="det_curve", group_by="region").table().to_pandas()
    cells = (
        scoreline.evaluate("classification", frame, metrics="confusion_matrix", group_by="region").table().to_pandas()
    )
    for region, part in frame.groupby("region"):
        assert curves[curves.region == region].fpr.tolist() == pytest.approx(
            metrics.det_curve(part.y_true, part.y_score)[0]
        )
        for cell in cells[cells.region == region].itertuples():
            assert cell.value == ((part.y_true == cell.label) & ((part.y_score >= 0.5) == cell.column_label)).sum()


def test_a_matrix_among_values_is_not_lost_in_silence():
    assert rows(**FOUR, metrics=["accuracy", "confusion_matrix"])[1]["warnings"] == "no_value"


def test_the_warnings_of_the_request_are_on_every_row():
    found = rows(
        y_true=["a", "A", "b", "b"], y_pred=["a", "A", "b", "a"], metrics="accuracy", group_by={"g": [1, 1, 2, 2]}
    )
    assert [row["warnings"] for row in found] == ["similar_labels"] * 2


def test_a_comparison_gives_its_differences(frame):
    models = [{"name": "new", "y_score": "y_score"}, {"name": "old", "y_score": "old_score"}]
    found = scoreline.compare("classification", frame, models=models, metrics="roc_auc", group_by="region").table()
    assert found.column_names[:5] == ["region", "metric", "a", "b", "difference"]
    for row, (region, part) in zip(found.to_pylist(), frame.groupby("region"), strict=True):
        new, old = (metrics.roc_auc_score(part.y_true, part[name]) for name in ("y_score", "old_score"))
        assert (row["region"], row["difference"], row["n"]) == (region, pytest.approx(new - old), len(part))


def test_groups_are_the_same_however_they_are_cut_into_pieces(frame, monkeypatch):
    fields = {"group_by": {"g": np.arange(1000) % 37}, "interval": True}
    whole = [scoreline.evaluate("classification", frame, **fields, format=form) for form in ("json", "rows")]
    monkeypatch.setattr(formats, "VALUES_A_PIECE", 500)
    assert whole == [scoreline.evaluate("classification", frame, **fields, format=form) for form in ("json", "rows")]
    reply = scoreline.evaluate("classification", frame, **fields)
    assert [group.key["g"] for group in (reply.groups[-1], *reply.groups[1:3])] == [36, 1, 2]
    assert pickle.loads(pickle.dumps(reply)) == reply


def test_more_groups_than_nested_json_may_hold():
    count = 500_000
    fields = {"x": np.arange(count), "group_by": {"g": np.arange(count)}, "metrics": "mean"}
    reply = scoreline.evaluate("statistics", **fields)
    assert reply.groups[-1].metrics["mean"].value == reply.table()["value"][-1].as_py() == count - 1
    with pytest.raises(scoreline.Invalid, match="format arrow"):
        scoreline.evaluate("statistics", **fields, format="json")


@pytest.mark.parametrize(
    ("accept", "query", "media_type"),
    [
        ("text/csv", "", "text/csv"),
        ("application/vnd.apache.arrow.stream, */*", "", "application/vnd.apache.arrow.stream"),
        ("application/json; q=0.5, application/vnd.apache.parquet", "", "application/vnd.apache.parquet"),
        ("text/csv, application/json", "", "application/json"),
        ("text/csv;charset=utf-8;q=0", "", "application/json"),
        ("text/plain, text/html", "", "application/json"),
        ("text/csv", "?format=rows", "application/json"),
        ("text/event-stream", "?format=csv", "application/problem+json"),
    ],
)
def test_accept_selects_a_table(client, accept, query, media_type):
    reply = client.post(f"/v1/metrics/accuracy{query}", json=FOUR, headers={"accept": accept})
    assert reply.headers["content-type"].partition(";")[0] == media_type


@pytest.mark.parametrize("group_by", [None, "region"])
def test_a_tests_p_value_stays_beside_its_statistic(frame, group_by):
    found = rows(data=frame, metrics=["f1", "hosmer_lemeshow", "best_threshold"], group_by=group_by)
    for f1, test, best in zip(found[::3], found[1::3], found[2::3], strict=True):
        assert f1["table_p_value"] is best["table_p_value"] is test["table_threshold"] is None
        assert test["table_p_value"] == pytest.approx(stats.chi2.sf(test["value"], test["table_degrees_of_freedom"]))
        part = frame[frame.region == best["region"]] if group_by else frame
        assert best["table_tp"] == (part.y_true & (part.y_score >= best["table_threshold"])).sum()


def test_a_group_with_no_best_threshold_has_nulls_for_its_table():
    data = {"y_true": [0, 1, 0], "y_score": [0.1, 0.9, 0.2], "g": ["a", "a", "b"]}
    assert [row["table_tp"] for row in rows(data=data, metrics=["best_threshold"], group_by="g")] == [1, None]
