"""Tables that lie within a JSON object, paths into lists, and the first rows of any table."""

import json

import pandas as pd
import pyarrow as pa
import pytest

import scoreline
from scoreline.core.errors import Invalid
from scoreline.readers.document import read_document
from scoreline.readers.payload import open_upload
from scoreline.readers.upload import Part, Upload
from tests.formats.support import WRITERS, Request, as_csv, as_if_large, as_parquet, plain, refused, request, scored

FRAME = pd.DataFrame({"y_true": [1.0, 2, 4], "y_pred": [2.0, 2, 1]})
RECORDS = FRAME.to_dict("records")
MAE = pytest.approx(4 / 3)


@pytest.mark.parametrize(
    "text",
    [
        FRAME.to_json(orient="split"),
        FRAME.to_json(orient="split", index=False),
        json.dumps({"dataframe_split": FRAME.to_dict("split")}),
        json.dumps({"rows": FRAME.to_dict("split")}),
        json.dumps({"version": 2, "eval": {"task": "sums"}, "results": {"samples": RECORDS}}, indent=1),
    ],
)
def test_the_one_table_in_an_object_is_found(text, tmp_path):
    assert scored("mae", text)["value"] == MAE
    assert plain(request(text).y_pred) == [2, 2, 1]
    (file := tmp_path / "log.json").write_text(text)
    assert scoreline.metric("mae", file).value == scoreline.metric("mae", json.loads(text)).value == MAE
    assert scored("mae", {"data": as_csv({"y_pred": [2, 2, 1]}), "truth": text})["value"] == MAE


def test_records_at_chooses_among_several_lists():
    log = json.dumps({"metrics": [{"name": "exact"}], "runs": [{"samples": RECORDS}], "results": {"samples": RECORDS}})
    assert "'metrics', 'runs', 'results.samples'" in refused("mae", log).detail
    for path in ("results.samples", "runs.0.samples"):
        assert scored("mae", log, f"records_at={path}")["value"] == MAE
    assert refused("mae", log, "records_at=results").field == "records_at"
    assert refused("mae", as_csv(FRAME.to_dict("list")), "records_at=results").field == "records_at"


def test_a_request_with_a_misspelt_field_is_no_log():
    with pytest.raises(Invalid, match="row"):
        request({"row": RECORDS, "threshold": 0.3})


def test_a_short_row_of_a_split_table_is_refused():
    assert refused("mae", '{"columns": ["y_true", "y_pred"], "data": [[1, 2], [3]]}').index == 1


SAMPLES = [{"doc": {"Scores": [{"value": 9}, {"value": value}][:size]}} for value, size in [(1, 2), (4, 2), (7, 1)]]


@pytest.mark.parametrize(
    "data",
    [json.dumps(SAMPLES), "\n".join(map(json.dumps, SAMPLES)), as_parquet(pa.Table.from_pylist(SAMPLES))],
    ids=len,
)
def test_a_path_steps_into_a_list(data):
    reply = scored("mean", data, "x=doc.Scores.1.value&missing=drop")
    assert (reply["value"], reply["n_dropped"]) == (2.5, 1)


def test_a_path_steps_into_a_printed_list():
    assert scored("mean", as_csv({"p": ["[0.9, 0.1]", "[0.7, 0.3]"]}), "x=p.1")["value"] == pytest.approx(0.2)


@pytest.mark.parametrize("media_type", WRITERS)
@pytest.mark.parametrize("is_joined", [False, True])
def test_the_first_rows_of_unread_columns(media_type, is_joined):
    rows = range(40)
    data = {
        "id": list(rows),
        "y_score": [0.5] * 40,
        "odd": [row % 2 for row in rows],
        "shop": [f"s{row}" for row in rows],
    }
    truth = as_csv({"id": rows[::-1], "y_true": [0] * 40, "age": [row + 20 for row in rows[::-1]]})
    parts = [Part("data", "", media_type, WRITERS[media_type](data)), *[Part("truth", "t.csv", "", truth)] * is_joined]
    with as_if_large():
        fields = {"where": {"odd": 1}, "on": "id" if is_joined else None}
        payload = open_upload(Upload(parts=parts, fields=fields), Request)
        read_document(payload, Request)
        head = payload.account.table.head(["shop", "age"], 3)
    assert {name: plain(column) for name, column in head.items()} == {"shop": ["s1", "s3", "s5"]} | (
        {"age": [21, 23, 25]} if is_joined else {}
    )
