"""A file under the root reads as the same file does in a body, and `where` spares what it rules out."""

import json
import uuid
from datetime import UTC, datetime, timedelta
from decimal import Decimal

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from sklearn import metrics

from scoreline.readers.upload import Upload
from tests.asking import answer, refusal
from tests.datasets.support import TINY, assert_same, many, one, scatter, write

SIZE = 60
RANDOM = np.random.default_rng(0)
TRUTH, SCORE = RANDOM.integers(2, size=SIZE), RANDOM.random(SIZE)
TIMES = [datetime(2026, 3, 1, tzinfo=UTC) + timedelta(hours=int(hours)) for hours in range(SIZE)]
LEVELS = ["low", "medium", "high"]


def in_a_body(path, **fields):
    return json.loads(answer("evaluate", "classification", Upload(fields={"data": path, **fields})))


def vectors(rows):
    kind = pa.struct(
        {"type": pa.int8(), "size": pa.int32(), "indices": pa.list_(pa.int32()), "values": pa.list_(pa.float64())}
    )
    return pa.array([{"type": 1, "values": list(row)} for row in rows], kind)


def graded(codes):
    return pa.DictionaryArray.from_arrays(pa.array(codes, pa.int8()), LEVELS, ordered=True)


NAMES = [f"site {row % 3}" for row in range(SIZE)]
FILES = {
    "int96": (
        {"t": TIMES},
        {"use_deprecated_int96_timestamps": True, "store_schema": False},
        {"group_by": "t", "buckets": {"t": "1d"}, "time_zone": "America/New_York"},
    ),
    "delta text": (
        {"site": NAMES},
        {"use_dictionary": False, "column_encoding": {"site": "DELTA_LENGTH_BYTE_ARRAY"}},
        {"group_by": "site"},
    ),
    "uuid": (
        {"key": pa.array([uuid.UUID(int=row % 3).bytes for row in range(SIZE)], pa.uuid())},
        {},
        {"group_by": "key"},
    ),
    "nested": (
        {"doc": [{"topic": name, "p": 1 - p, "more": {"n": 1}} for name, p in zip(NAMES, SCORE, strict=True)]},
        {},
        {"group_by": "doc.topic", "y_score": "doc.p", "where": {"doc.p": {"lt": 0.9}}},
    ),
    "vector": ({"probability": vectors(np.column_stack([SCORE, 1 - SCORE]))}, {}, {"y_score": "probability"}),
    "unread": (
        {"m": pa.array([[("a", 1)]] * SIZE, pa.map_(pa.string(), pa.int8())), "d": [Decimal(10**30)] * SIZE},
        {},
        {},
    ),
    "class columns": ({"X0": 1 - SCORE, "X1": SCORE}, {}, {"y_score": "X0"}),
    "ordered": (
        {"a": graded(np.arange(SIZE) // 20), "b": graded(RANDOM.integers(3, size=SIZE))},
        {},
        {"y_true": "a", "y_pred": "b", "group_by": "b", "metrics": ["confusion_matrix"], "y_score": "y_score"},
    ),
    "day first": (
        {"day": [f"{1 + row // 12:02}/03/2026" for row in range(SIZE)]},
        {},
        {"group_by": "day", "buckets": {"day": "1w"}, "date_order": "dmy"},
    ),
    "quantile buckets": ({"age": np.arange(SIZE)}, {}, {"group_by": "age", "buckets": {"age": {"quantiles": 3}}}),
    "tags": (
        {"t": ["a|b"] * 30 + ["c"] * 30, "p": ["a"] * 40 + ["c|d"] * 20, "y_score": None},
        {},
        {"y_true": "t", "y_pred": "p", "tag_separator": "|"},
    ),
    "lists of tags": (
        {"t": [["a", "b"]] * 30 + [["c"]] * 30, "p": [["a"]] * 40 + [["c", "d"]] * 20, "y_score": None},
        {},
        {"y_true": "t", "y_pred": "p"},
    ),
}


@pytest.mark.parametrize(("columns", "options", "fields"), FILES.values(), ids=FILES)
def test_a_file_gives_what_it_gives_in_a_body(tmp_path, columns, options, fields):
    columns = {name: each for name, each in {"y_true": TRUTH, "y_score": SCORE, **columns}.items() if each is not None}
    pq.write_table(pa.table(columns), tmp_path / "a.parquet", row_group_size=7, **options)
    assert_same(many("classification", tmp_path, TINY, **fields), in_a_body(tmp_path / "a.parquet", **fields))


def test_the_classes_of_an_ordered_category_keep_their_order(tmp_path):
    truth, predicted = np.arange(SIZE) // 20, np.random.default_rng(1).integers(3, size=SIZE)
    write(tmp_path / "a.parquet", {"y_true": graded(truth), "y_pred": graded(predicted)}, row_group_size=7)
    assert one("confusion_matrix", tmp_path, TINY)["labels"] == in_a_body(tmp_path / "a.parquet")["labels"] == LEVELS
    kappa = one("cohen_kappa", tmp_path, TINY, weights="quadratic")["value"]
    assert kappa == pytest.approx(metrics.cohen_kappa_score(truth, predicted, weights="quadratic"))


def test_an_unnamed_prediction_of_another_model_is_refused(tmp_path):
    scatter(tmp_path, {"y_true": TRUTH, "y_pred": TRUTH, "new": SCORE})
    assert refusal(one, "accuracy", root=tmp_path, sizes=TINY, y_score="new").code == "other_model"


ROW = np.arange(SIZE)


@pytest.mark.parametrize(
    ("where", "kept"),
    [
        ({"ROW": {"gte": 13, "lt": 41}}, (ROW >= 13) & (ROW < 41)),
        ({"row": {"gt": 12.5}}, ROW > 12.5),
        ({"row": [*range(5), *range(50, 60)]}, (ROW < 5) | (ROW >= 50)),
        ({"site": {"not": "site 1"}, "t": {"lt": "2026-03-02"}}, (ROW % 3 != 1) & (ROW < 24)),
        ({"site": "site 2", "half": 1}, (ROW % 3 == 2) & (ROW >= 30)),
        ({"narrow": {"gte": 0.7}}, ROW % 10 >= 7),
        ({"gap": None}, ROW % 20 < 9),
        ({"half": {"lt": 1}}, ROW < 30),
    ],
)
@pytest.mark.parametrize("name", ["roc_auc", "log_loss", "best_threshold"])
def test_where_keeps_the_rows_that_meet_it(tmp_path, where, kept, name):
    columns = {"y_true": TRUTH, "y_score": SCORE, "row": ROW, "site": NAMES, "t": TIMES}
    columns |= {"narrow": (ROW % 10 / 10).astype(np.float32), "gap": np.where(ROW % 20 < 9, np.nan, 1)}
    for half in (0, 1):
        part = {name: column[30 * half : 30 * half + 30] for name, column in columns.items()}
        write(tmp_path / "all" / f"half={half}" / "a.parquet", part, row_group_size=4)
    write(tmp_path / "kept.parquet", {"y_true": TRUTH[kept], "y_score": SCORE[kept]})
    assert_same(one(name, tmp_path, TINY, "all", where=where), one(name, tmp_path, TINY, "kept.parquet"))


def test_what_where_rules_out_is_never_read(tmp_path):
    path = tmp_path / "day=2026-03-01" / "a.parquet"
    write(path, {"y_true": TRUTH, "y_score": SCORE, "row": ROW}, row_group_size=20, write_page_checksum=True)
    data, middle = bytearray(path.read_bytes()), pq.read_metadata(path).row_group(1).column(1).data_page_offset
    data[middle : middle + 20] = bytes(20)
    path.write_bytes(data)
    (tmp_path / "day=2026-03-02").mkdir()
    (tmp_path / "day=2026-03-02" / "a.parquet").write_text("no Parquet")
    day = {"day": {"lt": "2026-03-02"}}
    reply = one("roc_auc", tmp_path, TINY, where={**day, "row": {"gte": 40}})
    assert (reply["n"], reply["value"]) == (20, pytest.approx(metrics.roc_auc_score(TRUTH[40:], SCORE[40:])))
    for where in (day, {"row": {"gte": 40}}):
        assert refusal(one, "roc_auc", root=tmp_path, where=where).code == "invalid_file"


def test_a_refusal_names_the_row_of_the_file_whatever_where_left_out(tmp_path):
    scores = np.where(np.isin(ROW, [3, 47]), np.inf, SCORE)
    write(tmp_path / "a.parquet", {"y_true": TRUTH, "y_score": scores, "row": ROW}, row_group_size=10)
    assert refusal(one, "roc_auc", root=tmp_path, sizes=TINY, where={"row": {"gt": 42}}).index == 47


@pytest.mark.parametrize("where", [{"row": 99}, {"site": "site 11"}, {"half": 2}, {"rows": 1}])
def test_a_where_that_leaves_no_row_or_names_no_column_is_refused(tmp_path, where):
    write(tmp_path / "half=1" / "a.parquet", {"y_true": TRUTH, "y_score": SCORE, "row": ROW, "site": NAMES})
    problem = refusal(one, "roc_auc", root=tmp_path, where=where)
    assert (problem.code, problem.field[:5]) == ("unknown_column" if "rows" in where else "empty", "where")


@pytest.mark.parametrize("gaps", [1, 6, 25])
@pytest.mark.parametrize(
    ("truth", "predicted", "fields"),
    [
        ([[], ["a", "b"], ["c"]], [["a"], ["a"], ["c", "b"]], {}),
        (["a", "a|b", "c"], ["a", "a", "c|b"], {"tag_separator": "|"}),
    ],
    ids=["lists", "separated"],
)
def test_the_first_rows_that_where_keeps_may_be_dropped(tmp_path, truth, predicted, fields, gaps):
    predicted = [None if 3 <= row < 3 + gaps else predicted[row % 3] for row in ROW]
    pq.write_table(pa.table({"y_true": truth * 20, "y_pred": predicted, "row": ROW}), tmp_path / "a.parquet", 5)
    fields = {**fields, "missing": "drop", "where": {"row": {"gte": 3}}}
    assert_same(many("classification", tmp_path, TINY, **fields), in_a_body(tmp_path / "a.parquet", **fields))


def test_the_first_rows_that_where_keeps_may_have_no_tags(tmp_path):
    tags = ["a"] * 5 + [""] * 25 + ["a|b", "b"] * 15
    pq.write_table(pa.table({"y_true": tags, "y_pred": tags, "row": ROW}), tmp_path / "a.parquet", 5)
    fields = {"tag_separator": "|", "missing": "drop", "where": {"row": {"gte": 5}}}
    assert_same(many("classification", tmp_path, TINY, **fields), in_a_body(tmp_path / "a.parquet", **fields))


def test_a_row_whose_count_is_missing_is_one_dropped_row(tmp_path):
    counts = [None] * 30 + [2] * 30
    pq.write_table(
        pa.table({"y_true": TRUTH, "y_score": SCORE, "n": counts, "half": ROW // 30}), tmp_path / "a.parquet"
    )
    reply = many("classification", tmp_path, TINY, count="n", missing="drop", group_by="half")
    assert [(group["n"], group["n_dropped"]) for group in reply["groups"]] == [(0, 30), (60, 0)]


def test_where_and_an_interval_beside_text_in_small_row_groups(tmp_path):
    write(tmp_path / "a.parquet", {"y_true": TRUTH, "y_score": SCORE, "row": ROW, "site": NAMES}, row_group_size=7)
    fields = {"where": {"row": {"lt": 50}}, "interval": True, "metrics": ["log_loss"]}
    assert_same(many("classification", tmp_path, TINY, **fields), in_a_body(tmp_path / "a.parquet", **fields))
