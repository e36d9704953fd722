"""Files as people save them, files that are wrong, and paths that lead elsewhere."""

import os
from dataclasses import replace
from datetime import UTC, datetime, timedelta

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import scoreline
from scoreline.datasets.backend import Backend
from scoreline.datasets.evaluation import Scoring
from scoreline.datasets.scores import edges_of
from scoreline.service.sources import check_source
from tests.asking import ask, ask_many, refusal
from tests.datasets.support import TINY, assert_same, many, one, scatter, write

ROWS = {"y_true": [0, 0, 1, 1], "y_score": [0.1, 0.4, 0.35, 0.8]}


@pytest.fixture
def root(tmp_path):
    """Two files under the root, and one beside it that must stay unread."""
    for path in ("root/runs/a.parquet", "root/runs/deep/b.parquet", "root-private/c.parquet"):
        write(tmp_path / path, ROWS)
    return tmp_path / "root"


def refused(root, name="roc_auc", **body):
    problem = refusal(one, name, root=root, **body)
    assert problem.status == 422
    assert str(root.parent) not in problem.detail.replace(repr(body.get("source"))[:40], "")
    return problem


@pytest.mark.parametrize(
    ("source", "n"),
    [("runs/a.parquet", 4), ("runs", 8), ("./runs/", 8), ("runs/*.parquet", 4), ("**/*.parquet", 8), ("r*/*", 8)],
)
def test_a_source_is_a_file_a_folder_or_a_glob(root, source, n):
    for name in ("_SUCCESS", ".a.parquet.crc", "_temporary/half.parquet"):
        (root / "runs" / name).parent.mkdir(exist_ok=True)
        (root / "runs" / name).write_text("no Parquet")
    reply = one("roc_auc", root, source=source)
    assert (reply["n"], reply["value"], reply["warnings"]) == (n, 0.75, [])


def test_other_files_in_a_folder_are_named(root):
    (root / "runs" / "late.csv").write_text("y_true,y_score\n1,0.5\n")
    assert "runs/late.csv" in one("roc_auc", root, source="runs")["warnings"][0]["message"]


@pytest.mark.parametrize(
    "source",
    [
        "../root-private",
        "runs/../../root-private/c.parquet",
        "{beside}/c.parquet",
        "file://{beside}/c.parquet",
        "simplecache::{beside}/c.parquet",
        "..\\root-private",
        "runs\0",
    ],
)
def test_a_path_cannot_leave_the_root(root, source):
    assert refused(root, source=source.format(beside=root.with_name("root-private"))).code == "outside_root"


@pytest.mark.parametrize(
    ("target", "source"),
    [
        *(("c.parquet", source) for source in ("runs/link.parquet", "runs/*.parquet", "runs", "**/*.parquet")),
        *((".", source) for source in ("runs/link.parquet/c.parquet", "runs/*/absent", "runs", "**/c.parquet")),
        ("absent", "runs/link.parquet"),
    ],
)
def test_a_link_cannot_leave_the_root(root, target, source):
    (root / "runs" / "link.parquet").symlink_to(root.with_name("root-private") / target)
    assert refused(root, source=source).code == "outside_root"


def test_links_within_the_root_count_each_file_once(root):
    (root / "runs" / "latest.parquet").symlink_to("a.parquet")
    (root / "runs" / "deep" / "loop").symlink_to("..")
    assert one("roc_auc", root, source="runs")["n"] == 8


@pytest.mark.parametrize(
    ("body", "code"),
    [
        ({"source": "absent/*.parquet"}, "source_not_found"),
        ({"source": ["runs"]}, "invalid_type"),
        ({"source": ""}, "invalid_type"),
        ({"y_true": [0, 1]}, "conflict"),
        ({"rows": [{"y_true": 1}]}, "conflict"),
        ({"y_score": "scor"}, "unknown_column"),
        ({"max_fp": 0.1}, "unknown_field"),
    ],
)
def test_a_wrong_request_is_refused(root, body, code):
    assert refused(root, **body).code == code


def test_without_a_root_or_without_dask_for_a_scheduler_the_reply_says_what_to_do(root, monkeypatch):
    assert "SCORELINE_DATA_ROOT" in refusal(ask, "roc_auc", source="runs").detail
    monkeypatch.setattr("scoreline.service.sources.find_spec", lambda name: None)
    with pytest.raises(scoreline.Invalid, match=r"scoreline\[cluster\]"):
        check_source("runs", Backend(str(root), "tcp://127.0.0.1:1"))


@pytest.mark.parametrize(
    "damage",
    [lambda data: b"", lambda data: data[:-20], lambda data: b"y_true,y_score\n", lambda data: bytes(90) + data[90:]],
    ids=["empty", "cut short", "text", "pages"],
)
def test_a_corrupt_file_is_named(root, damage):
    (root / "runs" / "z.parquet").write_bytes(damage((root / "runs" / "a.parquet").read_bytes()))
    problem = refused(root)
    assert (problem.code, "runs/z.parquet" in problem.detail) == ("invalid_file", True)


def test_a_pipe_is_refused_and_not_waited_for(root):
    os.mkfifo(root / "pipe.parquet")
    assert "pipe.parquet" in refused(root).detail


def test_a_file_that_is_rewritten_between_passes_is_named(root, monkeypatch):
    trace = Scoring._try_formulas

    def rewrite(*arguments):
        write(root / "runs" / "a.parquet", {**ROWS, "y_true": [0, 0, 1, 7]})
        return trace(*arguments)

    monkeypatch.setattr(Scoring, "_try_formulas", rewrite)
    assert refused(root).detail.startswith("'runs/a.parquet' changed")


@pytest.mark.parametrize(
    ("columns", "code", "index"),
    [
        ({"y_true": [0, 1]}, "other_columns", None),
        ({**ROWS, "more": [1, 2, 3, 4]}, "other_columns", None),
        ({**ROWS, "y_true": list("abab")}, "other_columns", None),
        ({**ROWS, "y_score": [0.1, 0.2, None, None]}, "missing_value", 2),
        ({**ROWS, "y_score": [0.1, np.inf, 0.2, 0.3]}, "not_finite", 1),
        ({**ROWS, "y_true": [0, 1, 0, 0.5]}, "invalid_label", 3),
        ({**ROWS, "y_score": [0.1, 0.2, 1.5, 7.0]}, "not_probabilities", 2),
    ],
)
def test_a_wrong_file_is_named_with_its_row(root, columns, code, index):
    write(root / "runs" / "b.parquet", columns, row_group_size=1)
    problem = refused(root, "log_loss", sizes=TINY)
    assert (problem.code, problem.index, "'runs/b.parquet'" in problem.detail) == (code, index, True)


def test_classes_and_the_threshold_are_resolved_over_all_files(tmp_path):
    write(tmp_path / "a.parquet", {"y_true": pa.array(["b"] * 30).dictionary_encode(), "y_pred": ["b"] * 30})
    write(tmp_path / "b.parquet", {"y_pred": ["c", "a"], "y_true": ["a", "a"]})
    write(tmp_path / "c.parquet", {"y_true": [], "y_pred": []})
    reply = one("confusion_matrix", tmp_path, TINY)
    assert (reply["labels"], reply["matrix"]) == (["a", "b", "c"], [[1, 0, 1], [0, 30, 0], [0, 0, 0]])
    scatter(tmp_path / "logits", {"y_true": np.arange(60) % 2, "y_score": np.append(np.full(59, 0.5), 3)})
    assert refusal(one, "f1", root=tmp_path / "logits", sizes=TINY).code == "threshold_needed"


def test_files_may_store_a_column_differently_or_lack_all_its_values(tmp_path):
    write(tmp_path / "a.parquet", {"y_true": [True, False], "y_score": np.array([0.75, 0.25], np.float32)})
    write(tmp_path / "b.parquet", {"y_true": [None] * 30, "y_score": [0.5] * 30})
    write(
        tmp_path / "c.parquet", {"y_true": [1.0, np.nan, 0.0], "y_score": [0.5, 0.5, 0.6], "__index_level_0__": [1] * 3}
    )
    reply = one("roc_auc", tmp_path, TINY, missing="drop")
    assert (reply["value"], reply["n"], reply["n_dropped"]) == (0.75, 4, 31)


def test_hive_folders_and_buckets_group_as_in_a_body(tmp_path):
    rng, start = np.random.default_rng(0), datetime(2026, 3, 27, tzinfo=UTC)
    times = [start + timedelta(hours=int(hours)) for hours in rng.integers(0, 96, 90)]
    columns = {"y_true": rng.random(90), "y_pred": rng.random(90), "age": rng.integers(0, 80, 90), "time": times}
    folders = {
        "zone=01/day=10": ("01", 10),
        "zone=a%2Fb/day=9": ("a/b", 9),
        "zone=01/day=__HIVE_DEFAULT_PARTITION__": ("01", None),
    }
    for number, folder in enumerate(folders):
        write(tmp_path / folder / "part.parquet", {name: column[number::3] for name, column in columns.items()})
    zones, days = zip(*list(folders.values()) * 30, strict=True)
    keys = {"zone": zones, "day": days, "age": columns["age"], "time": [time.isoformat() for time in times]}
    body = {"metrics": ["r2", "max_error"], "buckets": {"time": "1d", "age": [40]}, "time_zone": "Europe/Paris"}
    want = ask_many("regression", y_true=columns["y_true"], y_pred=columns["y_pred"], group_by=keys, **body)
    assert_same(many("regression", tmp_path, TINY, group_by=list(keys), **body), want)


def test_score_columns_named_after_classes_give_the_labels(tmp_path):
    rng = np.random.default_rng(0)
    truth, scores = rng.choice(["cat", "dog", "ant"], 50), rng.dirichlet([1, 1, 1], 50)
    scatter(tmp_path, {"obs": truth, "dog": scores[:, 0], "cat": scores[:, 1], "ant": scores[:, 2]})
    got = many("classification", tmp_path, TINY, y_true="obs", y_score=["dog", "cat", "ant"])
    assert_same(got, ask_many("classification", y_true=truth, y_score=scores, labels=["dog", "cat", "ant"]))


def test_a_query_with_a_text_id_may_straddle_files(tmp_path):
    rng = np.random.default_rng(0)
    columns = {"y_true": rng.integers(0, 3, 90), "y_score": rng.random(90), "query_id": rng.choice(list("abcdé"), 90)}
    scatter(tmp_path, columns, files=5)
    assert_same(one("ndcg", tmp_path, TINY, per_query=True), ask("ndcg", **columns, per_query=True))


def test_a_crowded_score_gets_a_range_of_its_own():
    scores = np.concatenate([np.zeros(600), np.random.default_rng(0).lognormal(0, 9, 400)])
    ranges = np.searchsorted(edges_of(scores, 50), scores, side="right")
    assert np.bincount(ranges[600:]).max() <= 50
    assert ranges[0] not in ranges[600:]


def test_a_ranking_may_start_with_an_empty_list(tmp_path):
    columns = {"y_true": [[], [1, 0], [0, 2, 1]], "y_score": [[], [0.2, 0.7], [0.5, 0.4, 0.1]]}
    pq.write_table(pa.table(columns), tmp_path / "a.parquet", row_group_size=1)
    assert_same(one("ndcg", tmp_path, TINY, per_query=True), ask("ndcg", **columns, per_query=True))


def test_multilabel_data_that_starts_like_one_hot_data_is_not_taken_for_it(tmp_path):
    truth, scores = [[1, 0, 0], [0, 1, 0]] * 20, [[0.98, 0.01, 0.01], [0.3, 0.4, 0.3]] * 20
    columns = {"y_true": [*truth, [1, 1, 0]], "y_score": [*scores, [0.6, 0.7, 0.2]]}
    write(tmp_path / "a.parquet", columns)
    assert_same(many("classification", tmp_path, TINY), ask_many("classification", **columns))


def test_a_folder_called_na_is_a_name_and_a_link_to_it_does_not_hide_it(tmp_path):
    write(tmp_path / "country=NA" / "a.parquet", ROWS)
    (tmp_path / "chosen").symlink_to("country=NA")
    (group,) = many("classification", tmp_path, group_by="country")["groups"]
    assert (group["key"], group["n"]) == ({"country": "NA"}, 4)


def test_labels_in_folder_names_are_text_beside_labels_that_are_text(tmp_path):
    for label in "12":
        write(tmp_path / f"y_true={label}" / "a.parquet", {"y_pred": ["1", "1", label]})
    reply = one("confusion_matrix", tmp_path)
    assert (reply["labels"], reply["matrix"]) == (["1", "2"], [[3, 0], [2, 1]])


@pytest.mark.parametrize(
    ("log", "kind"),
    [
        ("_delta_log/00000000000000000000.json", "Delta Lake"),
        (".hoodie/hoodie.properties", "Hudi"),
        ("_spark_metadata/0", "Spark streaming"),
        ("metadata/00001-7f3a.metadata.json", "Iceberg"),
        ("metadata/v2.gz.metadata.json", "Iceberg"),
    ],
)
def test_no_part_of_a_table_with_a_log_is_read_as_a_folder(root, log, kind):
    (root / "runs" / log).parent.mkdir()
    (root / "runs" / log).touch()
    (root / "latest").symlink_to("runs/deep")
    for source in ("runs", ".", "runs/**", "runs/*.parquet", "runs/deep", "**/b.parquet", "latest"):
        problem = refused(root, source=source)
        assert (problem.code, f"'runs' is a{'n' * (kind == 'Iceberg')} {kind}" in problem.detail) == (
            "versioned_table",
            True,
        )
    write(root / "plain" / "a.parquet", ROWS)
    assert [one("roc_auc", root, source=source)["n"] for source in ("runs/a.parquet", "*n/*.parquet")] == [4, 4]


def test_markers_are_passed_over_and_a_file_with_no_extension_is_known_by_its_start(root):
    for name in ("SUCCESS", "deep_$folder$", "2026_$folder$", "_committed_51", "metadata/notes"):
        (root / "runs" / name).parent.mkdir(exist_ok=True)
        (root / "runs" / name).touch()
    (root / "runs" / "manifest").write_text("a.parquet")
    for name in ("000000_0", "export"):
        write(root / "runs" / name, ROWS)
    reply = one("roc_auc", root, source="runs")
    assert (reply["n"], reply["warnings"][0]["message"].endswith("(1 in all): 'runs/manifest'.")) == (16, True)


def test_a_column_that_a_file_has_twice_is_refused(root):
    pq.write_table(pa.table([[0, 1], [0.1, 0.2], [0.9, 0.1]], ["y_true", "y_score", "y_score"]), root / "b.parquet")
    problem = refused(root)
    assert (problem.code, "'b.parquet'" in problem.detail) == ("ambiguous_column", True)


def test_a_link_to_itself_spoils_only_a_source_that_includes_it(root):
    (root / "knot").symlink_to("knot")
    assert one("roc_auc", root, source="runs")["n"] == 8
    assert "'knot'" in refused(root).detail


@pytest.mark.parametrize("held_bytes", [0, 1 << 20], ids=["on disk", "in memory"])
def test_a_refusal_in_a_shuffle_names_its_file(tmp_path, held_bytes):
    write(tmp_path / "a.parquet", {**ROWS, "query_id": [1] * 4, "sample_weight": [1] * 4})
    write(tmp_path / "b.parquet", {**ROWS, "query_id": [2] * 4, "sample_weight": [1, 1, 2, 1]})
    problem = refused(tmp_path, "ndcg", sizes=replace(TINY, batch_values=8, held_bytes=held_bytes))
    assert (problem.code, "'b.parquet'" in problem.detail) == ("varies_within_query", True)
