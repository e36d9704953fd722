"""Files as pandas, Polars, DuckDB, Spark and spreadsheet libraries save them."""

import datetime
import gzip
import io
import json
import pickle
import sqlite3
import subprocess
import sys
import unicodedata
import uuid
import zipfile

import duckdb
import numpy as np
import openpyxl
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import xlsxwriter
from PIL import Image

import scoreline
from scoreline.core.columns import compose, float_column
from tests.asking import ask
from tests.formats.support import as_parquet, as_workbook, refused, scored
from tests.servers import ROOT


def keys(file, query):
    return [
        group["key"]["g"]
        for group in scored("statistics", file, f"metrics=mean&group_by=g&{query}", "evaluate")["groups"]
    ]


def saved(write):
    write(file := io.BytesIO())
    return file.getvalue()


def test_a_float32_meets_a_threshold_and_an_edge_as_its_text_does():
    values = np.arange(1, 1000) / 1000
    frame = pd.DataFrame({"y_true": values >= 0.7, "y_score": values.astype(np.float32)})
    frame["x"] = frame["g"] = frame["y_score"]
    for file in frame.to_parquet(), frame.to_csv():
        assert scored("accuracy", file, "threshold=0.7")["value"] == 1
        assert scored("mean", file)["value"] == pytest.approx(values.mean(), rel=1e-14)
        groups = scored("statistics", file, "metrics=mean&group_by=g&buckets.g=0.7,0.9", "evaluate")["groups"]
        assert [group["n"] for group in groups] == [699, 200, 100]


def test_widening_a_float32_keeps_its_order_and_its_bits():
    singles = np.sort(np.random.default_rng(0).integers(0, 2**32, 100_000, np.uint32).view(np.float32))
    singles = np.unique(singles[np.isfinite(singles)])
    doubles = float_column(singles).values
    assert (doubles.astype(np.float32) == singles).all()
    assert (np.diff(doubles) > 0).all()


@pytest.mark.parametrize("frequency", ["Y", "Q", "Q-MAR", "M", "W", "W-WED", "D", "h", "min", "s"])
def test_periods_are_written_as_pandas_shows_them(frequency):
    frame = pd.DataFrame({"x": [1, 2, 3], "g": pd.period_range("2026-09-30", periods=3, freq=frequency)})
    assert keys(frame.to_parquet(), "") == list(map(str, frame["g"]))


def test_periods_are_known_where_pandas_is_not_loaded(tmp_path):
    pd.DataFrame({"x": [1], "g": pd.period_range("2026-09", periods=1, freq="M")}).to_parquet(tmp_path / "a.parquet")
    script = (
        "import sys, scoreline; "
        "print(scoreline.evaluate('statistics', sys.argv[1], group_by='g', metrics='mean').groups[0].key['g'])"
    )
    assert (
        subprocess.check_output([sys.executable, "-c", script, tmp_path / "a.parquet"], cwd=ROOT / "app")
        == b"2026-09\n"
    )


def test_ordered_categories_keep_their_order():
    levels, cells = ["low", "mid", "high"], ["high", "low", "mid"]
    frame = pd.DataFrame({"x": [1, 2, 3], "g": pd.Categorical(cells, levels, ordered=True)})
    enum = pl.DataFrame({"x": [1, 2, 3], "g": pl.Series(cells, dtype=pl.Enum(levels))})
    for file in frame.to_parquet(), saved(frame.to_feather), saved(enum.write_parquet), saved(enum.write_ipc):
        assert keys(file, "") == keys(file, "where.x.gt=0") == levels
    frame["g"] = pd.cut([50, 7, 200], [0, 10, 100, 1000])
    groups = scoreline.evaluate("statistics", frame, group_by="g", metrics="mean").groups
    assert [group.key["g"] for group in groups] == ["(0, 10]", "(10, 100]", "(100, 1000]"]


def test_int96_times_are_instants():
    table = {"x": [1], "g": [datetime.datetime(2026, 3, 2, 2)]}
    file = as_parquet(table, use_deprecated_int96_timestamps=True, store_schema=False)
    assert keys(file, "buckets.g=1d&time_zone=America/New_York") == ["2026-03-01T00:00:00-05:00"]


def test_spark_vectors_dense_and_sparse():
    dense = {"type": 1, "size": None, "indices": None, "values": [0.25, 0.75]}
    for second in {**dense, "values": [1.0, 0.0]}, {"type": 0, "size": 2, "indices": [0], "values": [1.0]}:
        rows = [{"y_true": 1, "y_score": dense}, {"y_true": 0, "y_score": second}]
        lines = "\n".join(map(json.dumps, rows))
        for files in {"data": as_parquet(pa.Table.from_pylist(rows))}, {"data/json": lines}:
            assert scored("log_loss", files)["value"] == pytest.approx(-np.log(0.75) / 2)


def test_nested_fields_and_a_column_with_that_very_name():
    rows = [{"a": {"b": 1, "c": {"d": 10}}, "a.b": 5}, {"a": None, "a.b": 7}, {"a": {"b": 3, "c": {"d": 30}}, "a.b": 9}]
    table = pa.Table.from_pylist(rows)
    for files in (
        {"data/json": json.dumps(rows)},
        {"data": as_parquet(table)},
        {"data": saved(pl.DataFrame(table).write_ipc)},
    ):
        assert scored("mean", files, "x=a.c.d&missing=drop")["value"] == 20
        assert scored("mean", files, "x=a.b")["value"] == 7
    for frame in pd.DataFrame(rows), pl.DataFrame(table), table:
        assert scoreline.metric("mean", frame, x="a.c.d", missing="drop").value == 20


def test_duckdb_parquet_with_deltas_uuids_and_unread_types(tmp_path):
    query = """select i x, 'user' || i u, ('00000000-0000-0000-0000-00000000000' || i % 2)::uuid g,
        interval 1 day wait, map {'a': i} pairs, union_value(n := 1) choice, '1'::bit bits from range(300) t(i)"""
    duckdb.sql(f"copy ({query}) to '{tmp_path}/a.parquet' (parquet_version v2)")
    file = (tmp_path / "a.parquet").read_bytes()
    assert keys(file, "unit=u") == [str(uuid.UUID(int=0)), str(uuid.UUID(int=1))]
    assert scored("", file, verb="columns")["n"] == 300
    assert scoreline.metric("mean", duckdb.sql(query), where={"u": ["user1", "user3"]}).value == 2


def test_a_page_that_fails_its_checksum_is_refused():
    file = as_parquet({"x": [0.5] * 9}, write_page_checksum=True, compression="none", write_statistics=False)
    assert scored("mean", file)["value"] == 0.5
    assert refused("mean", file.replace(np.float64(0.5).tobytes(), np.float64(1.5).tobytes())).code == "invalid_file"


def test_what_is_not_a_table_is_named(tmp_path):
    with duckdb.connect(tmp_path / "a.duckdb") as connection:
        connection.sql("create table t as select 1")
    with sqlite3.connect(tmp_path / "a.db") as connection:
        connection.execute("create table t(x)")
    connection.close()
    with zipfile.ZipFile(tmp_path / "a.zip", "w") as archive:
        archive.writestr("a.csv", "x\n1\n")
    picture = Image.new("RGB", (2, 2))
    files = {
        "DuckDB": (tmp_path / "a.duckdb").read_bytes(),
        "SQLite": gzip.compress((tmp_path / "a.db").read_bytes()),
        "ZIP": (tmp_path / "a.zip").read_bytes(),
        "NumPy": saved(lambda file: np.save(file, [1])),
        "pickle": pickle.dumps({"x": [1]}),
        **{kind: saved(lambda file, kind=kind: picture.save(file, kind)) for kind in ("PNG", "PDF", "GIF")},
    }
    for kind, file in files.items():
        assert kind in refused("mean", file).detail
    assert scored("mean", "BMI,MZ\n1,2\n", "x=BMI")["value"] == 1


ROWS = [["y_true", "y_pred"], [1, 2], [5, 3]]


def test_the_sheet_that_fits_is_read_and_named():
    file = as_workbook(Cover=[["Results"], ["March"]], Scores=ROWS)
    reply = scored("mae", file)
    assert reply["value"] == 1.5
    assert "'Scores'" in reply["warnings"][0]["message"]
    listing = scored("", file, verb="columns")
    assert (listing["sheet"], listing["sheets"]) == ("Scores", ["Cover", "Scores"])
    assert "'Train', 'Test'" in refused("mae", as_workbook(Train=ROWS, Notes=[["a"]], Test=ROWS)).detail


def test_merged_cells_show_their_value_and_a_dated_title_is_no_header():
    book = openpyxl.Workbook()
    for row in ["Scores", datetime.date(2026, 3, 1)], [], ["g", "x"], ["north", 1], [None, 2], ["south", 4], [None, 9]:
        book.active.append(row)
    book.active.merge_cells("A4:A5")
    book.active.merge_cells("A6:A7")
    file = saved(book.save)
    assert keys(file, "") == ["north", "south"]
    assert [column["name"] for column in scored("", file, verb="columns")["columns"]] == ["g", "x"]


def with_xlsxwriter(fill):
    with xlsxwriter.Workbook(file := io.BytesIO()) as book:
        fill(sheet := book.add_worksheet())
        for row, cells in enumerate(ROWS):
            sheet.write_row(row, 0, cells)
    return file.getvalue()


@pytest.mark.parametrize(("results", "expected"), [((), None), ((0, 8), 4)])
def test_a_formula_counts_only_if_it_was_computed(results, expected):
    def fill(sheet):
        sheet.write(0, 2, "x")
        for row in 1, 2:
            sheet.write_formula(row, 2, f"=2*A{row + 1}-2", None, *results[row - 1 : row])

    file = with_xlsxwriter(fill)
    assert (
        refused("mean", file).code == "missing_value" if expected is None else scored("mean", file)["value"] == expected
    )


def test_the_totals_of_an_excel_table_are_refused():
    columns = [{"header": name, "total_function": "sum"} for name in ROWS[0]]
    file = with_xlsxwriter(lambda sheet: sheet.add_table("A1:B4", {"columns": columns, "total_row": True}))
    assert refused("mae", file).code == "totals_row"


@pytest.mark.parametrize("error", ["#SPILL!", "#BLOCKED!", "#GETTING_DATA", "#FIELD!"])
def test_an_error_is_never_a_class(error):
    assert "formula's error" in refused("accuracy", f"y_true,y_pred\ncat,cat\ndog,{error}\n").detail


def test_composing_a_piece_at_a_time():
    text = "cafe\u0301 u\u0308\u0304 \u1112\u1161\u11ab " * 500
    assert compose(text) == unicodedata.normalize("NFC", text)
    heap = "a" + "\u0301" * 150_000 + "\u0316" * 150_000
    assert ask("accuracy", y_true=[heap], y_pred=[heap])["value"] == 1
