import subprocess
import sys

import pandas as pd
import pytest

from tests.formats.support import CSV, WRITERS
from tests.servers import ROOT

EXAMPLE = ROOT / "app" / "scoreline" / "server" / "web" / "example.csv"


@pytest.fixture(scope="module")
def example():
    return pd.read_csv(EXAMPLE)


@pytest.mark.parametrize("content_type", WRITERS)
def test_every_format_gets_the_reply_that_json_arrays_get(client, example, content_type):
    table = example.head(200).to_dict("list")
    arrays = {"y_true": table["y_true"], "y_score": table["y_score"], "group_by": {"region": table["region"]}}
    expected = client.post("/v1/evaluate/classification", json=arrays).raise_for_status()
    headers = {"content-type": content_type}
    reply = client.post(
        "/v1/evaluate/classification?group_by=region", content=WRITERS[content_type](table), headers=headers
    )
    assert reply.json() == expected.json()


@pytest.mark.parametrize(("cell", "codes"), [("about 1", ["stray_labels"]), ("01", []), ("2", [])])
def test_a_stray_word_among_numbered_classes_is_named(client, cell, codes):
    body = f"y_true,y_pred\n0,0\n1,1\n1,{cell}\n"
    warnings = client.post("/v1/metrics/accuracy", content=body, headers={"content-type": CSV}).json()["warnings"]
    assert [warning["code"] for warning in warnings if repr(cell) in warning["message"]] == codes


def test_a_missing_column_lists_those_that_exist(client):
    reply = client.post(
        "/v1/metrics/roc_auc", content="y_true,probability\n0,0.1\n1,0.8\n", headers={"content-type": CSV}
    )
    assert reply.status_code == 422
    assert "'y_true', 'probability'" in reply.json()["detail"]


@pytest.mark.parametrize("content_type", WRITERS)
def test_listing_columns(client, content_type):
    table = {"id": [3, 1, 3], "p": [0.5, None, -1.5], "ok": [True, False, True], "site": ["b", "a", None]}
    table["day"] = ["2026-03-02", "2026-03-01", "2026-03-02"]
    reply = client.post("/v1/columns", content=WRITERS[content_type](table), headers={"content-type": content_type})
    assert reply.json()["n"] == 3
    assert [[cell for key, cell in column.items() if key != "role"] for column in reply.json()["columns"]] == [
        ["id", "integer", 2, 0, 1, 3, [1, 3]],
        ["p", "number", 2, 1, -1.5, 0.5, [-1.5, 0.5]],
        ["ok", "boolean", 2, 0, None, None, [False, True]],
        ["site", "text", 2, 1, None, None, ["a", "b"]],
        ["day", "time", 2, 0, "2026-03-01", "2026-03-02", ["2026-03-01", "2026-03-02"]],
    ]


def test_listing_columns_that_no_field_takes(client):
    rows = [{"a": {"b": 1}, "p": [0.1, 0.9], "mixed": 1, "n": 1}, {"a": None, "p": [0.5, 0.5], "mixed": "x", "n": 2}]
    columns = client.post("/v1/columns", json=rows).json()["columns"]
    assert [column["kind"] for column in columns] == ["list", "other", "integer", "integer"]


def test_listing_columns_below_a_title(client):
    body = "Export, March\n\nname;score\na;0,5\nb;1,25\n"
    columns = client.post("/v1/columns", files={"data": ("a.csv", body)}).json()["columns"]
    assert [(column["name"], column["max"]) for column in columns] == [("name", None), ("score", 1.25)]


def test_a_small_request_loads_no_table_library():
    script = """
import sys
from scoreline.core.catalogue import find_task
from scoreline.readers.upload import Upload
from scoreline.readers.document import read
from scoreline.schemas.requests import evaluate_request

for body, content_type in (b'{"y_true": [1]}', ""), (b'[{"y_true": 1}]', ""):
    read(Upload(body, content_type, "", (), 99), evaluate_request(find_task("classification")))
print({"polars", "pyarrow"} & set(sys.modules))
"""
    assert subprocess.check_output([sys.executable, "-c", script], cwd=ROOT, text=True) == "set()\n"
