"""Any partitioning equals the whole, which the other tests hold to their oracles."""

import errno
import pickle
from dataclasses import replace

import numpy as np
import pytest
from sklearn import metrics

from scoreline.core.catalogue import METRICS, TASKS
from scoreline.core.errors import Unavailable
from scoreline.core.limits import GATHERED_VALUES
from scoreline.datasets.backend import Backend
from scoreline.schemas.catalogue import describe
from scoreline.schemas.requests import example_of
from tests.asking import answer, ask, ask_many, refusal, upload
from tests.catalogue.shapes import ROWS, metrics_of, request_for, shapes, shapes_of
from tests.datasets.support import SMALL, TINY, assert_same, many, one, scatter, write


@pytest.fixture
def no_gathering(monkeypatch):
    monkeypatch.setitem(vars(GATHERED_VALUES), "most", 1)


def options_of(metric):
    return metric.example_options


def answered(metric, columns, **more):
    return ask(metric.name, **columns, **options_of(metric), **more)


def merging(task, shape):
    return [metric for metric in metrics_of(task, shape) if describe(metric).merges]


def cases():
    return [(task, shape) for task in TASKS for shape in range(len(shapes(task, 0))) if merging(task, shape)]


@pytest.mark.parametrize("side", [None, "sample_weight", "count"])
@pytest.mark.parametrize(("task", "shape"), cases())
def test_every_metric_that_merges_equals_the_whole(tmp_path, no_gathering, task, shape, side):
    seed = shape + len(side or "")
    columns, rng = shapes(task, seed)[shape], np.random.default_rng(seed)
    columns.pop("unit", None)
    columns |= {side: rng.integers(0, 4, ROWS) / (1 if side == "count" else 3)} if side else {}
    metrics = merging(task, shape)
    if side == "sample_weight":
        metrics = [metric for metric in metrics if metric.takes_weights(metric.defaults)]
    body = request_for(metrics)
    fold = rng.choice(["a", "b"], ROWS)
    scatter(tmp_path, {**columns, "fold": fold}, seed=seed)
    named = {side: side} if side else {}
    got = many(task, tmp_path, TINY, **body, **named, group_by="fold")
    assert_same(got, ask_many(task, **body, **columns, group_by={"fold": fold}))


@pytest.mark.parametrize(
    "metric", [metric for metric in TASKS["classification"].metrics if describe(metric).merges], ids=lambda e: e.name
)
def test_alone_a_metric_keeps_no_more_scores_than_it_needs_and_still_equals_the_whole(tmp_path, no_gathering, metric):
    columns = shapes_of(metric, 1)[0]
    scatter(tmp_path, columns, files=2)
    assert_same(one(metric.name, tmp_path, TINY, **options_of(metric)), answered(metric, columns))


@pytest.mark.parametrize("metric", [metric for metric in METRICS if not describe(metric).merges], ids=lambda e: e.name)
def test_the_others_gather_and_past_the_limit_are_refused_by_name(tmp_path, monkeypatch, metric):
    example = {name: np.array(value) for name, value in example_of(metric).items() if name in ("x", "y")}
    if metric.name == "consensus":
        write(tmp_path / "a.parquet", {"y_pred": [0, 1]})
        assert refusal(many, "clustering", root=tmp_path, **metric.example).code == "conflict"
        return
    columns = (shapes_of(metric, 0) or [example])[0]
    named = {"unit": "unit"} if "unit" in columns else {}
    scatter(tmp_path, columns, files=2)
    assert_same(one(metric.name, tmp_path, **named, **options_of(metric)), answered(metric, columns))
    monkeypatch.setitem(vars(GATHERED_VALUES), "most", 1)
    problem = refusal(one, metric.name, root=tmp_path, **named, **options_of(metric))
    assert (problem.code, problem.detail.split()[0]) == ("limit_exceeded", metric.name)


def predictions(task, size=600, seed=0):
    rng = np.random.default_rng(seed)
    truth, amounts = rng.random(size) < 0.3, rng.gamma(2, size=size) + 0.1
    return {
        "classification": {"y_true": truth * 1, "y_score": (0.25 * truth + 0.7 * rng.random(size)).round(3)},
        "regression": {"y_true": amounts, "y_pred": amounts * rng.lognormal(0, 0.3, size)},
        "statistics": {"x": 1e6 + amounts},
        "ranking": {"y_true": truth * 2.0, "y_score": rng.random(size).round(1), "query_id": rng.integers(0, 70, size)},
    }[task]


@pytest.mark.parametrize("side", [None, "sample_weight", "count"])
@pytest.mark.parametrize(
    ("task", "names", "interval"),
    [
        ("classification", None, True),
        ("classification", [{"name": name, "pos_label": 0} for name in ("roc_auc", "average_precision")], True),
        ("classification", ["roc_auc"], {"method": "delong"}),
        ("regression", ["mean_absolute_error", "neg_root_mean_squared_error", "r2", "pearson_correlation"], True),
        ("statistics", ["mean", "skewness", "histogram", "geometric_mean"], True),
        ("ranking", ["ndcg@3", "map", {"name": "mrr", "per_query": True}], True),
    ],
)
def test_intervals_need_no_rows(tmp_path, no_gathering, task, names, interval, side):
    columns = predictions(task)
    owners = columns.get("query_id", np.arange(600))
    weights = np.random.default_rng(1).integers(0, 5, 600)[owners] * (1 if side == "count" else 1e7 / 3)
    columns |= {side: weights} if side else {}
    scatter(tmp_path, {**columns, "fold": owners % 2})
    body = {"metrics": names, "interval": interval, "baseline": task == "classification"}
    got = many(task, tmp_path, **body, **({side: side} if side else {}), group_by="fold")
    assert_same(got, ask_many(task, **body, **columns, group_by={"fold": owners % 2}))
    assert next(iter(got["metrics"].values()))["interval"]


@pytest.mark.parametrize("held_bytes", [0, 1 << 20], ids=["on disk", "in memory"])
@pytest.mark.parametrize("spread", ["even", "sorted", "half tied", "three values", "signed"])
def test_areas_over_ranges_agree_with_scikit_learn(tmp_path, no_gathering, spread, held_bytes):
    rng = np.random.default_rng(2)
    truth = rng.random(1500) < 0.2
    scores = rng.normal(truth * 1.0)
    scores = {
        "even": scores,
        "sorted": np.sort(scores),
        "half tied": np.maximum(scores, 0.2),
        "three values": np.clip(scores.round(), -1, 1),
        "signed": scores * 10.0 ** rng.integers(-300, 300, 1500),
    }[spread]
    scatter(tmp_path, {"y_true": truth, "y_score": scores})
    asked = ["roc_auc", "average_precision", {"name": "roc_auc", "max_fpr": 0.3, "key": "partial"}]
    got = many("classification", tmp_path, replace(SMALL, held_bytes=held_bytes), metrics=asked)["metrics"]
    want = [f(truth, scores) for f in (metrics.roc_auc_score, metrics.average_precision_score)]
    want.append(metrics.roc_auc_score(truth, scores, max_fpr=0.3))
    assert [result["value"] for result in got.values()] == pytest.approx(want, rel=1e-12)


@pytest.mark.parametrize("positive", [0, 1])
def test_a_condensed_curve_holds_true_points_near_the_full_one(tmp_path, no_gathering, positive):
    rng = np.random.default_rng(3)
    truth = rng.random(6000) < 0.3
    scores = rng.normal(truth * 1.5)
    scatter(tmp_path, {"y_true": truth, "y_score": scores})
    asked = [
        {"name": name, "max_points": 12, "pos_label": positive} for name in ("roc_curve", "precision_recall_curve")
    ]
    sizes = replace(SMALL, batch_values=6000, range_cases=1500, curve_points=0)
    roc, steps = (each["curve"] for each in many("classification", tmp_path, sizes, metrics=asked)["metrics"].values())
    truth, scores = (truth, scores) if positive else (~truth, -scores)
    fpr, tpr, thresholds = metrics.roc_curve(truth, scores, drop_intermediate=False)
    assert len(roc["fpr"]) == 12
    assert (roc["fpr"][0], roc["tpr"][0], roc["fpr"][-1], roc["tpr"][-1]) == (0, 0, 1, 1)
    places = [list(thresholds).index(threshold) for threshold in roc["threshold"][1:]]
    assert np.allclose([roc["fpr"][1:], roc["tpr"][1:]], [fpr[places], tpr[places]], rtol=1e-12, atol=0)
    along = np.add(roc["fpr"], roc["tpr"])
    assert np.sqrt(2) * np.abs(np.interp(fpr + tpr, along, roc["tpr"]) - tpr).max() < 2 / 12
    for threshold, precision in zip(steps["threshold"][:-1], steps["precision"], strict=False):
        assert precision == pytest.approx(truth[scores >= threshold].mean(), rel=1e-12)


def test_a_default_set_leaves_out_what_it_cannot_gather(tmp_path, no_gathering):
    scatter(tmp_path, predictions("regression"))
    reply = many("regression", tmp_path)
    assert "r2" in reply["metrics"]
    assert "Left out median_absolute_error" in reply["warnings"][0]["message"]


@pytest.mark.parametrize(
    ("more", "name"),
    [
        ({"interval": {"method": "bootstrap", "resamples": 20}}, "bootstrap"),
        ({"permutation_test": {"permutations": 20}}, "permutation_test"),
        ({"baseline": True}, "baseline"),
        ({"interval": True, "unit": "user"}, "unit"),
    ],
)
def test_resampling_gathers(tmp_path, monkeypatch, more, name):
    columns, users = predictions("regression"), np.arange(600) // 6
    scatter(tmp_path, {**columns, "user": users})
    want = ask("r2", **columns, **{**more, **({"unit": users} if "unit" in more else {})})
    assert_same(one("r2", tmp_path, **more), want)
    monkeypatch.setitem(vars(GATHERED_VALUES), "most", 1)
    assert name in refusal(one, "r2", root=tmp_path, **more).detail


@pytest.mark.parametrize(
    ("task", "body", "passes"),
    [
        ("classification", {}, ["scores"]),
        ("classification", {"interval": True, "baseline": True}, ["scores", "influence"]),
        ("regression", {"metrics": ["r2", "max_error", "d2_tweedie"]}, ["summaries"]),
        ("ranking", {}, ["queries"]),
    ],
)
def test_one_pass_serves_all_metrics_and_groups(tmp_path, task, body, passes):
    scatter(tmp_path, {**predictions(task), "fold": np.arange(600) % 3})
    stages = []
    backend = Backend(str(tmp_path), report=lambda stage, done, total: stages.append(stage) if not done else None)
    answer("evaluate", task, upload({"source": ".", "group_by": "fold", **body}), backend)
    assert stages == ["files", "survey", *passes]


def test_a_shuffle_through_files_leaves_none(tmp_path, monkeypatch):
    scatter(tmp_path / "data", predictions("ranking"))
    (spill := tmp_path / "spill").mkdir()
    monkeypatch.setattr("tempfile.tempdir", str(spill))
    written, dump = [], pickle.dump
    monkeypatch.setattr(pickle, "dump", lambda block, file, protocol: written.append(dump(block, file, protocol)))
    got = one("ndcg", tmp_path / "data", replace(SMALL, held_bytes=0))
    assert_same(got, ask("ndcg", **predictions("ranking")))
    assert written
    assert not list(spill.iterdir())


def test_a_shuffle_that_fills_the_disk_says_so_and_frees_it(tmp_path, monkeypatch):
    scatter(tmp_path / "data", predictions("ranking"))
    (spill := tmp_path / "spill").mkdir()
    monkeypatch.setattr("tempfile.tempdir", str(spill))
    dump = pickle.dump

    def fill(*arguments, **options):
        dump(*arguments, **options)
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(pickle, "dump", fill)
    with pytest.raises(Unavailable, match="TMPDIR"):
        one("ndcg", tmp_path / "data", replace(SMALL, held_bytes=0))
    assert not [path for path in spill.rglob("*") if path.is_file()]
