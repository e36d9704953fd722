import datetime

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from sklearn.metrics import mean_absolute_error, roc_auc_score

import scoreline
from scoreline.readers import keys as codes
from tests.asking import ask, ask_many
from tests.formats.support import as_csv, as_parquet, refused, scored

DATA = "id,p\n1,0.1\n2,0.4\n3,0.35\n4,0.8\n"
TRUTH = "id,t\n4,1\n1,0\n3,1\n2,0\n"
NAMES = "y_true=t&y_score=p"


@pytest.mark.parametrize("rows", [30, 3000])
@pytest.mark.parametrize("key", [int, float, "{:05}".format, "case {}".format, "é{}".format, lambda n: n * 10**14])
@pytest.mark.parametrize("write", [as_csv, as_parquet])
def test_a_join_is_pandas_merge(rows, key, write):
    generator = np.random.default_rng(rows)
    data = {"id": list(map(key, generator.integers(0, rows, rows).tolist())), "y_pred": generator.random(rows).tolist()}
    truth = {
        "ID": list(map(key, generator.permutation(rows)[3:].tolist())),
        "y_true": generator.random(rows - 3).tolist(),
    }
    merged = pd.DataFrame(data).merge(pd.DataFrame(truth), how="outer", left_on="id", right_on="ID")
    paired = merged.dropna()
    reply = scored("mae", {"data": as_csv(data), "truth": write(truth)}, "on=id&missing=drop")
    assert reply["value"] == pytest.approx(mean_absolute_error(paired["y_true"], paired["y_pred"]))
    assert (reply["n"], reply["n_dropped"]) == (len(paired), len(merged) - len(paired))


def test_keys_of_several_columns_and_of_different_types():
    data = "shop,day,y_pred\n1,2026-03-01,1\n1,2026-03-02,2\n2,2026-03-01,4\n"
    days = [datetime.date(2026, 3, day) for day in (1, 2, 1)]
    truth = as_parquet({"shop": ["2", "1", "1"], "day": days, "y_true": [4, 2, 1]})
    assert scored("mae", {"data": data, "truth": truth}, "on=shop,day")["value"] == 0


def test_one_name_is_the_truth_in_one_table_and_the_prediction_in_the_other():
    files = {"data": DATA.replace("id,p", "id,target"), "truth": TRUTH.replace("id,t", "id,target")}
    assert scored("roc_auc", files, "y_true=target&y_score=target&on=id")["value"] == 0.75


def test_records_frames_and_paths(tmp_path):
    (tmp_path / "truth.csv").write_text(TRUTH)
    data, truth = pd.DataFrame({"id": [1, 2, 3, 4], "p": [0.1, 0.4, 0.35, 0.8]}), pd.read_csv(tmp_path / "truth.csv")
    names = {"y_true": "t", "y_score": "p", "on": "id"}
    assert ask("roc_auc", rows=data.to_dict("records"), truth=truth.to_dict("records"), **names)["value"] == 0.75
    for sent in truth, truth.set_index("id"), tmp_path / "truth.csv", str(tmp_path / "truth.csv"):
        assert scoreline.metric("roc_auc", data, truth=sent, **names).value == 0.75


def test_a_path_in_a_body_is_never_opened(client, tmp_path):
    (tmp_path / "truth.csv").write_text("y_true\n1\n")
    reply = client.post("/v1/metrics/mae", json={"rows": [{"y_pred": 1}], "truth": str(tmp_path / "truth.csv")})
    assert reply.json()["code"] == "invalid_type"


def test_groups_and_conditions_may_come_from_either_table():
    rows = [{"id": n, "y_pred": n, "model": "a" if n < 3 else "b"} for n in range(4)]
    truth = [{"id": n, "y_true": 0, "site": n % 2} for n in (3, 2, 1, 0, 9)]
    reply = ask_many(
        "regression", rows=rows, truth=truth, on="id", where={"model": "a"}, group_by="site", metrics="mae"
    )
    assert [(group["n"], group["metrics"]["mae"]["value"]) for group in reply["groups"]] == [(2, 1), (1, 1)]


def test_label_columns_of_two_files_share_a_type():
    files = {"data": "id,y_pred\n1,1\n2,other\n", "truth": "id,y_true\n2,2\n1,1\n"}
    assert scored("accuracy", files, "on=id")["value"] == 0.5


def test_without_on_rows_pair_by_position():
    assert scored("roc_auc", {"data": DATA, "truth": "t\n0\n0\n1\n1\n"}, NAMES)["value"] == 0.75


@pytest.mark.parametrize(
    ("truth", "on", "code", "words"),
    [
        (TRUTH, "", "unmatched_rows", "on=id"),
        ("t\n0\n1\n", "", "length_mismatch", "4 rows but truth has 2"),
        (TRUTH + "3,0\n", "&on=id", "repeated_key", "key 3"),
        (TRUTH + "5,0\n", "&on=id", "missing_value", "0 of data, and 1 of truth"),
        (TRUTH.replace("2,0", ",0"), "&on=id", "missing_value", "1 of data, and 1 of truth"),
        ("id,t\nx1,1\n", "&on=id", "unmatched_rows", "1 and 'x1'"),
        ("key,t\n1,1\n", "&on=id", "unknown_column", "In truth"),
    ],
)
def test_a_doubtful_join_is_refused(truth, on, code, words):
    problem = refused("roc_auc", {"data": DATA, "truth": truth}, NAMES + on)
    assert problem.code == code
    assert words in problem.detail


def test_a_truth_that_nothing_reads_is_refused():
    assert refused("mae", {"data": "id,y_true,y_pred\n1,1,2\n", "truth": "id,t\n1,5\n"}, "on=id").field == "truth"


@pytest.mark.parametrize("shared", ["truth", "data", None])
def test_a_file_for_each_model(shared):
    frame = pd.DataFrame({"id": [1, 2, 3, 4], "t": [0, 0, 1, 1]})
    scores = {"new": [0.1, 0.2, 0.35, 0.8], "old": [0.1, 0.4, 0.35, 0.8]}
    files = {shared: frame.to_csv(index=False)} if shared else {}
    for seed, (name, values) in enumerate(scores.items()):
        own = frame.assign(p=values).drop(columns=["t"] * bool(shared)).sample(frac=1, random_state=seed)
        files[f"models.{name}.data"] = own.to_csv(index=False)
    (difference,) = scored("classification", files, f"{NAMES}&pair_by=id&metrics=roc_auc", "compare")["differences"]
    assert (difference["a"], difference["b"]) == ("new", "old")
    assert difference["difference"] == roc_auc_score(frame["t"], scores["new"]) - roc_auc_score(
        frame["t"], scores["old"]
    )


def test_the_files_of_models_must_agree_on_the_truth():
    files = {"models.a.data": "id,t,p\n1,0,0.1\n2,1,0.2\n", "models.b.data": "id,t,p\n1,1,0.1\n2,0,0.2\n"}
    assert "y_true differs" in refused("classification", files, f"{NAMES}&pair_by=id", "compare").detail


def test_lists_of_ids_are_queries():
    rows = [{"user": "a", "liked": [11, 12], "shown": [30, 11]}, {"user": "b", "liked": [40], "shown": [40, 7, 8]}]
    frame, query = pd.DataFrame(rows), "qrels=liked&run=shown&query_id=user"
    assert ask("mrr", rows=rows, qrels="liked", run="shown")["value"] == 0.75
    assert scored("mrr", frame.to_parquet(), query)["value"] == scored("mrr", frame.to_csv(), query)["value"] == 0.75
    assert scored("mrr", 'liked,shown\n11,"[30, 11]"\n40,[]\n', "qrels=liked&run=shown")["value"] == 0.25
    assert refused("mrr", frame.assign(user="a").to_csv(), query).code == "repeated_row"


def test_a_row_that_only_truth_has_keeps_its_key():
    files = {"data": "day,id,y_pred\n1,1,1\n2,1,1\n", "truth": "day,id,y_true\n1,1,0\n2,1,0\n2,2,0\n3,1,0\n"}
    query = "on=day,id&group_by=day&where.day.lt=3&missing=drop&metrics=mae"
    groups = scored("regression", files, query, "evaluate")["groups"]
    assert [(group["key"]["day"], group["n"], group["n_dropped"]) for group in groups] == [(1, 1, 0), (2, 1, 1)]


@pytest.mark.parametrize("multiplier", [codes.MULTIPLIER, np.uint64(1 << 62)], ids=["distinct", "colliding"])
@pytest.mark.parametrize("kind", [pa.string(), pa.large_string(), pa.int64()])
def test_keys_have_one_code_only_if_they_are_equal(kind, multiplier, monkeypatch):
    monkeypatch.setattr(codes, "MULTIPLIER", multiplier)
    monkeypatch.setattr(codes, "BLOCK", 64)
    generator = np.random.default_rng(0)
    distinct = ["a" * size + end for size in range(30) for end in ("", "\0", "b", "é")]
    distinct = [-1, 0, 2**63 - 1, -(2**63), *range(1, 10**17, 10**15)] if kind == pa.int64() else distinct
    keys = [distinct[place] for place in generator.integers(0, len(distinct), 1000)]
    array = pa.array(keys, kind)
    found = codes.equality_codes(pa.chunked_array([array[:333], array[333:]])).tolist()
    assert len(set(keys)) == len(set(found)) == len(set(zip(keys, found, strict=True)))
