"""A verb that gathers a source answers as it does to the same rows in the body."""

import json

import numpy as np
import pyarrow as pa
import pytest

import scoreline
from scoreline.core.limits import GATHERED_VALUES
from scoreline.datasets.backend import Backend
from scoreline.datasets.dataset import Dataset
from tests.asking import answer, upload
from tests.datasets.support import assert_same, scatter, write

ROWS = 3000
WHERE = {"day": {"gte": 3}, "site": ["a", "b"]}
REQUESTS = [
    ("compare", "classification", {"models": [{"y_score": "y_score"}, {"y_score": "old"}], "metrics": ["roc_auc"]}),
    ("check", "classification", {"rules": [{"metric": "recall", "min": 0.6, "group_by": "site"}]}),
    ("search", "classification", {"metric": "accuracy"}),
    ("report", "classification", {"group_by": "site"}),
    ("plot", "roc_curve", {"group_by": "site", "format": "vega-lite"}),
]


@pytest.fixture(scope="module")
def columns():
    rng = np.random.default_rng(0)
    truth, site, day = rng.integers(0, 2, ROWS), rng.choice(["a", "b", "c"], ROWS), np.sort(rng.integers(0, 9, ROWS))
    score, old = (1 / (1 + np.exp(1 - np.where(site == "b", 0.3, 2) * truth - rng.normal(size=ROWS))) for _ in "ab")
    return {"y_true": truth, "y_score": score, "old": old, "site": site, "day": day}


@pytest.fixture(scope="module")
def root(columns, tmp_path_factory):
    folder = tmp_path_factory.mktemp("root")
    scatter(folder / "runs", columns | {"unusable": np.zeros(ROWS, "timedelta64[s]")}, files=4)
    return folder


@pytest.mark.parametrize("where", [None, WHERE], ids=["all", "where"])
@pytest.mark.parametrize(("verb", "subject", "fields"), REQUESTS, ids=[each[0] for each in REQUESTS])
def test_a_source_gives_the_reply_of_its_rows(columns, root, verb, subject, fields, where):
    fields = fields | {"where": where}
    got = answer(verb, subject, upload({"source": "runs", **fields}), Backend(str(root)))
    want = answer(verb, subject, upload({"rows": pa.table(columns).to_pylist(), **fields}))
    assert_same(json.loads(got), json.loads(want))


def test_columns_describes_a_source_from_python(root):
    reply = scoreline.columns(source=str(root / "runs"))
    assert (reply.n, reply.proposal.task) == (ROWS, "classification")


def test_where_skips_a_folder_unread_and_a_bad_value_names_its_file(columns, tmp_path):
    write(tmp_path / "half=1" / "a.parquet", columns)
    write(tmp_path / "half=2" / "b.parquet", columns | {"y_score": np.where(np.arange(ROWS) == 7, np.nan, 0.5)})
    (tmp_path / "half=3").mkdir()
    (tmp_path / "half=3" / "c.parquet").write_bytes(b"PAR1 damaged PAR1")
    asked = {"source": str(tmp_path), "rules": [{"metric": "roc_auc", "min": 0.6}]}
    assert scoreline.check("classification", where={"half": 1}, **asked).passed
    with pytest.raises(scoreline.Invalid, match=r"b\.parquet") as refusal:
        scoreline.check("classification", where={"half": [1, 2]}, **asked)
    assert refusal.value.index == 7


def test_a_source_past_the_limit_or_beside_a_table_or_without_a_root_is_refused(columns, root, client, monkeypatch):
    with pytest.raises(scoreline.Invalid, match="Send one"):
        scoreline.search("classification", columns, source=str(root))
    assert client.post("/v1/search/classification", json={"source": "runs"}).json()["code"] == "source_disabled"
    monkeypatch.setitem(vars(GATHERED_VALUES), "most", ROWS)
    with pytest.raises(scoreline.Invalid, match="needs all rows at once"):
        scoreline.search("classification", source=str(root))


@pytest.mark.parametrize("versus", ["rest", {"site": "a"}], ids=["rest", "named"])
def test_versus_of_an_area_needs_no_interval_to_be_asked_for(columns, root, versus):
    fields = {"metrics": ["roc_auc", "average_precision", "accuracy"], "group_by": "site", "versus": versus}
    got = answer("evaluate", "classification", upload({"source": "runs", **fields}), Backend(str(root)))
    want = answer("evaluate", "classification", upload({"rows": pa.table(columns).to_pylist(), **fields}))
    assert_same(json.loads(got), json.loads(want))


def test_a_column_that_many_rules_test_is_read_once(root, monkeypatch):
    read, gather = [], Dataset.gather
    monkeypatch.setattr(Dataset, "gather", lambda self: read.extend(self.reader.fields) or gather(self))
    rules = [{"metric": "accuracy", "min": 0.1, "where": {"day": {"not": day}}} for day in range(9)]
    assert scoreline.check("classification", source=str(root), rules=rules, independent=True).passed
    assert [field.columns for field in read].count(("day",)) == 1
