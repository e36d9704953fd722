import datetime
import decimal
import gzip
import io
import random
from unittest import mock

import numpy as np
import openpyxl
import polars as pl
import pyarrow as pa
import pytest

from scoreline.core.errors import Invalid, Refusal, TooLarge, Unreadable, Unsupported
from scoreline.readers.document import read
from scoreline.readers.envelope import zstd
from scoreline.readers.upload import Upload
from tests.formats import fuzz
from tests.formats.support import (
    ARROW,
    CSV,
    JSON,
    LINES,
    PARQUET,
    STREAM,
    WRITERS,
    XLSX,
    Request,
    as_arrow,
    as_csv,
    as_parquet,
    as_workbook,
    multipart,
    plain,
    request,
)

TABLE = {"y_true": [0, 1, 1, 0], "y_score": [0.1, 0.4, 0.35, 0.8]}
TYPED = [PARQUET, STREAM, ARROW]


@pytest.mark.parametrize("content_type", WRITERS)
@pytest.mark.parametrize("seed", range(8))
def test_every_format_gives_the_columns_that_were_written(content_type, seed):
    rng = random.Random(seed)
    rows = rng.choice([1, 2, 40]) if seed or content_type == XLSX else 3000
    classes = rng.choice([[0, 1], [True, False], [-1, 5, 10**12], ["cat", "dog, big", 'a "b"', "猫", "007"]])
    table = {
        "truth": rng.choices(classes, k=rows),
        "note": rng.choices(["x;y", "two\nlines"], k=rows),
        "a": [float(f"{rng.gauss(0, 10.0 ** rng.randint(-9, 9)):.15g}") for _ in range(rows)],
        "b": rng.choices([0.5, 2.0, None], k=rows),
        "site": rng.choices(["north", "south", None], k=rows),
    }
    read = request(WRITERS[content_type](table), content_type, "y_true=truth&y_score=a,b&group_by=site")
    assert plain(read.y_true) == table["truth"]
    assert plain(read.y_score) == [list(row) for row in zip(table["a"], table["b"], strict=True)]
    assert plain(read.group_by["site"]) == table["site"]


@pytest.mark.parametrize("start", range(0, 1500, 500))
def test_damaged_bodies_are_read_or_refused_alike_by_both_decoders(start):
    assert sum(map(fuzz.check, range(start, start + 500))) > 50


@pytest.mark.parametrize("content_type", TYPED)
@pytest.mark.parametrize(
    ("field", "array", "expected"),
    [
        ("y_true", pa.array(["b", None, "e\u0301", "\u00e9"]).dictionary_encode(), ["b", None, "\u00e9", "\u00e9"]),
        ("y_true", pa.array([7, 9, 7, None]).dictionary_encode(), [7, 9, 7, None]),
        ("y_true", pa.array(["a", "b"], pa.large_string()), ["a", "b"]),
        ("y_true", pa.array([255, 0], pa.uint8()), [255, 0]),
        ("y_true", pa.array([2**64 - 1, None], pa.uint64()), [2**64 - 1, None]),
        ("y_true", pa.array([True, None, False, True, False]), [True, None, False, True, False]),
        ("y_true", pa.array([1.0, float("nan")]), [1, None]),
        ("y_score", pa.array([0.5, None], pa.float32()), [0.5, None]),
        ("y_score", pa.array(np.array([0.5, 2], np.float16)), [0.5, 2]),
        ("y_score", pa.array([decimal.Decimal("0.35"), None]), [0.35, None]),
        ("y_score", pa.array([[0.5, 1], None, [None, 2], [3, 4]]), [[0.5, 1], [None, None], [None, 2], [3, 4]]),
        ("y_score", pa.array([[1, 2], [3, 4]] * 2, pa.list_(pa.float32(), 2)), [[1, 2], [3, 4]] * 2),
    ],
    ids=lambda value: str(getattr(value, "type", "")),
)
def test_column_types(content_type, field, array, expected):
    body = WRITERS[content_type]({"unread": [{"a": 1}] * len(array), field: array})
    assert plain(getattr(request(body, content_type), field)) == expected


@pytest.mark.parametrize("content_type", TYPED)
def test_timestamps_are_utc(content_type):
    noon = datetime.datetime(2026, 3, 1, 12, tzinfo=datetime.UTC)
    body = WRITERS[content_type]({"at": pa.array([noon], pa.timestamp("ms", "Asia/Tokyo")), "day": [noon.date()]})
    read = request(body, content_type, "group_by=at,day").group_by
    assert (read["at"].values[0], read["day"].values[0]) == (
        np.datetime64("2026-03-01T12"),
        np.datetime64("2026-03-01"),
    )


@pytest.mark.parametrize("content_type", TYPED)
@pytest.mark.parametrize("values", [["0.5"], [[{"a": 1}]], [[[0.5]]], [datetime.date(2026, 1, 1)]], ids=str)
def test_a_typed_column_is_not_coerced(content_type, values):
    with pytest.raises(Invalid, match="must hold numbers"):
        request(WRITERS[content_type]({"y_score": values}), content_type)


@pytest.mark.parametrize("writer", ["write_parquet", "write_ipc", "write_ipc_stream"])
def test_files_from_polars(writer):
    frame = pl.DataFrame({"y_true": pl.Series(["b", "a"], dtype=pl.Categorical), "y_pred": ["a", "a long label" * 3]})
    getattr(frame, writer)(file := io.BytesIO(), compression="zstd")
    read = request(file.getvalue(), "application/octet-stream")
    assert (plain(read.y_true), plain(read.y_pred)) == (["b", "a"], frame["y_pred"].to_list())


@pytest.mark.parametrize(
    "options",
    [{"row_group_size": 2}, {"use_dictionary": False, "column_encoding": {"y_true": "DELTA_BYTE_ARRAY"}}],
    ids=str,
)
def test_parquet_layouts(options):
    labels = ["b", "a", "c", "b", None]
    assert plain(request(as_parquet({"y_true": labels}, **options), PARQUET).y_true) == labels


def test_damaged_parquet_statistics_do_not_abort_the_process():
    body = as_parquet({"y_true": [1, None]})
    optional = b"\x25\x02\x18\x06y_true"
    assert optional in body
    with pytest.raises(Unreadable):
        request(body.replace(optional, b"\x25\x00\x18\x06y_true"), PARQUET)


@pytest.mark.parametrize("content_type", [*TYPED, XLSX, JSON])
def test_no_truncated_file_is_read(content_type):
    body = WRITERS[content_type](TABLE)
    for length in range(8, len(body), 8):
        with pytest.raises(Unreadable):
            request(body[:length], content_type)


@pytest.mark.parametrize("content_type", TYPED)
def test_a_file_without_rows(content_type):
    with pytest.raises(Invalid, match="empty"):
        request(WRITERS[content_type]({"y_true": pa.array([], pa.string())}), content_type)


@pytest.mark.parametrize(("encoding", "compress"), [("gzip", gzip.compress), ("zstd", zstd.compress)])
def test_compression(encoding, compress):
    text = as_csv(TABLE)
    body = compress(text[:20]) + compress(text[20:])
    assert plain(request(body, CSV, encoding=encoding).y_score) == TABLE["y_score"]
    assert plain(multipart({"data": ("a.csv.gz", body)}).y_score) == TABLE["y_score"]
    for broken in (body[:-3], text):
        with pytest.raises(Unreadable, match=encoding):
            request(broken, CSV, encoding=encoding)


def far_corner():
    workbook, file = openpyxl.Workbook(), io.BytesIO()
    workbook.active["A1"], workbook.active["XFD1048576"] = "y_true", 1
    workbook.save(file)
    return file.getvalue()


ZEROS = {"y_true": np.zeros(200_000, np.int64)}
BOMBS = {
    "gzip": lambda: (gzip.compress(b"y_true\n" + b"0\n" * 600_000), CSV),
    "zstd": lambda: (zstd.compress(b"y_true\n" + b"0\n" * 600_000), CSV),
    "parquet": lambda: (as_parquet(ZEROS), PARQUET),
    "parquet list": lambda: (as_parquet({"y_true": [ZEROS["y_true"]]}), PARQUET),
    "parquet text": lambda: (as_parquet({"y_true": ["x" * 2_000_000]}, compression="zstd"), PARQUET),
    "parquet differences": lambda: (
        as_parquet({"y_true": ["x" * 2000] * 1000}, use_dictionary=False, column_encoding="DELTA_BYTE_ARRAY"),
        PARQUET,
    ),
    "arrow stream": lambda: (as_arrow(ZEROS, compression="zstd"), STREAM),
    "arrow file": lambda: (as_arrow(ZEROS, pa.ipc.new_file, "zstd"), ARROW),
    "arrow nulls": lambda: (as_arrow({"y_true": pa.nulls(2_000_000)}), STREAM),
    "xlsx text": lambda: (as_workbook(Data=[["y_true"], *[["x" * 30_000]] * 50]), XLSX),
    "xlsx corner": lambda: (far_corner(), XLSX),
}


@pytest.mark.parametrize("make", BOMBS.values(), ids=BOMBS)
def test_a_small_file_that_unpacks_past_the_limit(make):
    body, content_type = make()
    assert len(body) < 50_000
    with pytest.raises(TooLarge):
        request(body, content_type, limit=1_000_000)


def test_only_the_parquet_columns_that_are_read_count_toward_the_limit():
    body = as_parquet({"y_true": [1], "note": ["x" * 2_000_000]}, compression="zstd")
    assert plain(request(body, PARQUET, limit=1_000_000).y_true) == [1]


def test_a_sheet_as_people_keep_it():
    rows = [
        ["March export"],
        [],
        [None, "Y_True", "y_score"],
        [None, 1, 1.234],
        [],
        [None, "0", "0,5"],
        [None, 1, "#N/A"],
    ]
    body = as_workbook(Notes=[["Read me"], ["first"]], Data=rows)
    read = request(body, XLSX, "sheet=data")
    assert (plain(read.y_true), plain(read.y_score)) == ([1, 0, 1], [1.234, 0.5, None])
    assert plain(request(body, XLSX).y_true) == [1, 0, 1]
    with pytest.raises(Invalid, match="'Notes', 'Data'"):
        request(body, XLSX, "sheet=other")


@pytest.mark.parametrize(
    ("name", "sent_as", "content_type"),
    [
        ("a.CSV", "application/vnd.ms-excel", CSV),
        ("a.txt", "text/plain", CSV),
        ("a.jsonl", "application/octet-stream", LINES),
        ("upload", LINES, LINES),
        ("upload", "application/octet-stream", PARQUET),
        ("a.xlsx", "application/octet-stream", XLSX),
        ("a.json", JSON, JSON),
    ],
)
def test_the_format_of_a_part(name, sent_as, content_type):
    files = {"data": (name, WRITERS[content_type](TABLE), sent_as)}
    read = multipart(files, {"request": '{"interval": {"level": 0.9}}', "threshold": "0.3"}, "pos_label=1")
    assert (plain(read.y_score), read.interval, read.threshold) == (TABLE["y_score"], {"level": 0.9}, 0.3)


def test_qrels_as_a_json_part():
    assert multipart({"qrels": ("q.json", b'{"q": {"d": 1}}')}).qrels == {"q": {"d": 1}}


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ([("data", ("a.csv", b"y_true\n1\n"))] * 2, "two tables"),
        ([("file", ("a.csv", b"y_true\n1\n"))], "'file' is not read"),
    ],
)
def test_no_part_is_ignored(files, message):
    with pytest.raises(Invalid, match=message):
        multipart(files)


def test_a_multipart_body_that_is_cut_short():
    body = b'--cut\r\ncontent-disposition: form-data; name="data"\r\n\r\ny_true\n1\n0'
    with pytest.raises(Unreadable, match="cut short"):
        request(body, "multipart/form-data; boundary=cut")


@pytest.mark.parametrize(
    ("content_type", "encoding"), [("application/xml", ""), ("application/x-www-form-urlencoded", ""), (CSV, "br")]
)
def test_what_is_not_read(content_type, encoding):
    with pytest.raises(Unsupported):
        request(as_csv(TABLE), content_type, encoding=encoding)


@pytest.mark.parametrize("content_type", [PARQUET, STREAM, XLSX])
def test_text_sent_as_a_binary_format(content_type):
    with pytest.raises(Refusal, match="damaged"):
        request(as_csv(TABLE), content_type)


def test_a_row_of_formulas_without_results_is_missing_and_not_dropped():
    body = as_workbook(Data=[["y_true", "y_score"], ["a", 0.5], ["=A2", "=B2"], ["b", 0.25]])
    read = request(body, XLSX)
    assert (plain(read.y_true), plain(read.y_score)) == (["a", None, "b"], [0.5, None, 0.25])


@pytest.mark.parametrize("media_type", WRITERS)
def test_a_body_may_be_a_read_only_view(media_type):
    body = memoryview(WRITERS[media_type]({"y_true": [0, 1], "y_score": [0.25, 0.5]}))
    assert plain(read(Upload(body, media_type), Request).y_score) == [0.25, 0.5]


def test_arrow_is_read_in_place():
    body = memoryview(as_arrow({"y_score": [0.25, 0.5]}))
    assert np.shares_memory(read(Upload(body), Request).y_score.values, np.frombuffer(body, np.uint8))


@pytest.mark.parametrize(
    "error",
    [
        pa.ArrowMemoryError("malloc of size 64 failed"),
        OSError("Couldn't deserialize thrift: std::bad_alloc"),
        pa.ArrowInvalid("ZSTD decompression failed: Allocation error : not enough memory"),
    ],
)
def test_a_file_is_not_blamed_for_a_lack_of_memory(error, monkeypatch):
    body = as_parquet({"y_score": [0.25, 0.5]})
    monkeypatch.setattr("pyarrow.parquet.ParquetFile", mock.Mock(side_effect=error))
    with pytest.raises(MemoryError):
        request(body, PARQUET)
