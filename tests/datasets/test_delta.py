"""Delta tables that `deltalake` itself wrote and changed."""

import json
import shutil
from datetime import UTC, datetime, timedelta

import pyarrow as pa
import pytest
from deltalake import DeltaTable, write_deltalake

import scoreline
from tests.asking import refusal
from tests.datasets.support import assert_same, many, one


def rows(first, stop, **more):
    numbers = range(first, stop)
    return pa.table({"x": numbers, "shop": [["007", "a b/c%", None][each % 3] for each in numbers], **more})


def mean(root, **fields):
    reply = one("mean", root, source="sales", **fields)
    return reply["n"], reply["value"]


@pytest.mark.parametrize("partitions", [None, ["shop"]])
def test_the_current_version_is_read(tmp_path, partitions):
    folder = tmp_path / "sales"
    write_deltalake(folder, rows(1000, 1100), partition_by=partitions)
    write_deltalake(folder, rows(0, 60), mode="overwrite", partition_by=partitions)
    assert mean(tmp_path) == (60, 29.5)
    write_deltalake(folder, rows(60, 90), mode="append")
    DeltaTable(folder).delete("x < 30")
    assert mean(tmp_path) == (60, 59.5)
    DeltaTable(folder).create_checkpoint()
    DeltaTable(folder).update({"x": "x + 60"}, predicate="x = 31")
    assert mean(tmp_path) == (60, 60.5)
    groups = many("statistics", tmp_path, source="sales", group_by="shop", metrics=["mean"], missing="drop")["groups"]
    means = {group["key"]["shop"]: group["metrics"]["mean"]["value"] for group in groups}
    assert means == {"007": 58.5, "a b/c%": 62.5, None: 60.5}
    assert mean(tmp_path, where={"shop": "007"}) == (20, 58.5)
    assert float(scoreline.metric("mean", source=folder)) == 60.5


def test_a_column_that_was_added_is_missing_in_older_files(tmp_path):
    write_deltalake(tmp_path / "sales", rows(0, 3))
    write_deltalake(tmp_path / "sales", rows(3, 5, new=[{"y": 1}, {"y": 4}]), mode="append", schema_mode="merge")
    assert mean(tmp_path, x="new.y", missing="drop") == (2, 2.5)


def test_partitions_keep_their_types(tmp_path):
    days = [datetime(2026, 3, day, 12, tzinfo=UTC) for day in (1, 2, 2, 3)]
    table = pa.table({"x": [1, 2, 4, 8], "ts": days, "day": [each.date() for each in days], "n": [1, 1, None, 2]})
    write_deltalake(tmp_path / "sales", table, partition_by=["ts", "day", "n"])
    for fields in ({"group_by": ["ts", "day", "n"]}, {"where": {"day": {"gt": "2026-03-01"}, "n": {"not": 2}}}):
        for metric in ("mean", "median"):
            want = scoreline.evaluate("statistics", table, metrics=[metric], format="json", **fields)
            got = many("statistics", tmp_path, source="sales", metrics=[metric], **fields)
            assert_same(got, json.loads(want.content))


def test_where_skips_files_by_the_log_which_rounds_times(tmp_path):
    start = datetime(2026, 3, 1, tzinfo=UTC)
    write_deltalake(tmp_path / "sales", rows(0, 2, ts=[start - timedelta(days=1)] * 2))
    (old,) = (tmp_path / "sales").glob("*.parquet")
    write_deltalake(tmp_path / "sales", rows(2, 4, ts=[start, start + timedelta(microseconds=700)]), mode="append")
    old.write_bytes(b"damaged")
    assert mean(tmp_path, where={"ts": {"gte": "2026-03-01T00:00:00.000500Z"}}) == (1, 3)
    assert refusal(one, "mean", root=tmp_path, source="sales").code == "invalid_file"


@pytest.mark.parametrize(
    "feature", [{"delta.enableDeletionVectors": "true"}, {"delta.columnMapping.mode": "name"}], ids=str
)
def test_what_cannot_be_read_rightly_is_refused(tmp_path, feature):
    write_deltalake(tmp_path / "sales", rows(0, 9), configuration=feature)
    assert refusal(one, "mean", root=tmp_path, source="sales").code == "versioned_table"


def test_a_part_of_a_table_is_refused(tmp_path):
    write_deltalake(tmp_path / "sales", rows(0, 9), partition_by=["shop"])
    for source in ("sales/shop=007", "sales/**/*.parquet", "."):
        assert "Name that folder" in refusal(one, "mean", root=tmp_path, source=source).detail


@pytest.mark.parametrize("way", ["log", "file", "relative", "absolute"])
def test_nothing_outside_the_root_is_read(tmp_path, way):
    write_deltalake(outside := tmp_path / "outside", rows(0, 9))
    shutil.copytree(outside, inside := tmp_path / "root" / "sales")
    (file,) = outside.glob("*.parquet")
    (log,) = inside.glob("_delta_log/*.json")
    if way in ("log", "file"):
        link = log if way == "log" else inside / file.name
        link.unlink()
        link.symlink_to(outside / link.relative_to(inside))
    else:
        path = f"../../outside/{file.name}" if way == "relative" else file.as_uri()
        log.write_text(log.read_text().replace(json.dumps(file.name), json.dumps(path)))
    problem = refusal(one, "mean", root=tmp_path / "root", source="sales")
    assert (problem.status, str(tmp_path) in problem.detail) == (422, False)
