"""The workloads that have a stated target of their own."""

import io
import json
import statistics
import time
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from importlib.util import find_spec
from typing import Any

import numpy as np
import rapidstats
import scors
from matplotlib.figure import Figure as Canvas
from PIL import Image
from scipy import sparse
from sklearn import calibration, metrics

from benchmarks import shapes
from benchmarks.bodies import FORMATS, Fields, as_json
from benchmarks.measuring import Figure, Row, agree, cost, megabytes, race, speed_up
from benchmarks.memory import MEBIBYTE, peak_memory
from benchmarks.peers import reference
from benchmarks.services import Services, footprint, service
from scoreline.core.catalogue import TASKS
from scoreline.core.columns import Column
from scoreline.core.engine.evaluator import evaluate
from scoreline.core.engine.outcome import MAX_POINTS
from scoreline.schemas.requests import evaluate_request
from scoreline.writers.documents import evaluation_document
from scoreline.writers.formats import ENCODER

MILLION = 1_000_000
SECONDS = 2.0
AUC = "/v1/metrics/roc_auc"
TARGETS: list[Row] = []
Figures = Iterator[Figure]


def target(name: str, work: str, **arguments: Any) -> Callable[[Any], Any]:
    def register(measure: Any) -> Any:
        TARGETS.append(Row(f"targets/{name}", work, partial(measure, **arguments)))
        return measure

    return register


def only(fields: Fields, *names: str) -> dict[str, Any]:
    return {name: fields[name] for name in names}


def scored(rows: int) -> dict[str, Any]:
    return only(shapes.binary(rows), "y_true", "y_score")


def in_process(task: str, columns: Fields, **fields: Any) -> Callable[[], bytes]:
    """All that the server does between decoding a request and sending the reply."""

    def call() -> bytes:
        body = evaluate_request(TASKS[task]).model_validate(
            {name: Column(each) for name, each in columns.items()} | fields
        )
        evaluation = evaluate(TASKS[task], body.inputs(), body.scorers(TASKS[task]), body.analyses())
        return ENCODER.encode(evaluation_document(evaluation))

    return call


def agree_by_name(reply: Fields, theirs: Fields) -> None:
    for name, result in reply["metrics"].items():
        if not name.endswith("_curve"):
            agree(result["value"], theirs[name])


@target("start-up", "Start-up, to the first reply")
def start_up(_: Services) -> Figures:
    times = []
    for _ in range(3):
        start = time.perf_counter()
        with service() as fresh:
            fresh.post(AUC, as_json(scored(100)))()
            times.append(time.perf_counter() - start)
    yield cost(statistics.median(times), 2, "the time allowed", 1)


@target("auc-1m", "ROC AUC, 1M rows of JSON", rows=MILLION, goals={"plain": 11, "expert": 2})
@target("auc-100", "ROC AUC, 100 rows", rows=100, goals={"plain": 5.5})
def auc(services: Services, rows: int, goals: dict[str, float]) -> Figures:
    body = as_json(scored(rows))
    peers = [getattr(services, name).post("/roc_auc", body) for name in goals]
    ours, *others = race(services.ours.post(AUC, body), *peers, seconds=SECONDS, least=9)
    for (name, goal), theirs in zip(goals.items(), others, strict=True):
        agree(ours.reply["value"], theirs.reply["value"])
        yield speed_up(ours, theirs, name, goal)


@target("auc-in-process", "ROC AUC, 1M rows with ties, in process")
def auc_in_process(_: Services) -> Figures:
    columns = scored(MILLION)
    truth, scores = columns["y_true"].astype(bool), columns["y_score"].round(6)
    ours, *others = race(
        in_process("classification", {"y_true": truth, "y_score": scores}, metrics=["roc_auc"]),
        partial(scors.roc_auc, truth.view(np.uint8), scores),
        partial(rapidstats.metrics.roc_auc, truth, scores),
        seconds=SECONDS,
    )
    for theirs in others:
        agree(ours.reply["metrics"]["roc_auc"]["value"], theirs.result)
    yield speed_up(ours, min(others, key=lambda each: each.seconds), "the faster of scors and rapidstats", 2)


@target("auc-growth", "ROC AUC, 1M and 10M rows of JSON")
def auc_growth(services: Services) -> Figures:
    small, large, warm_up = (as_json(scored(rows)) for rows in (MILLION, 10 * MILLION, 20_000))
    less, more = (footprint(AUC, body, warm_up).added for body in (small, large))
    yield cost(less, len(small.content), "memory added at 1M, to the body", 6, megabytes)
    yield cost(more, less, "memory at 10M, to 1M", 11, megabytes)
    slow, quick = race(services.ours.post(AUC, large), services.ours.post(AUC, small), seconds=SECONDS)
    yield cost(slow.seconds, quick.seconds, "time at 10M, to 1M", 13)


@target(
    "clustering",
    "All label-based clustering scores, 1M rows, 100 clusters",
    task="clustering",
    columns=lambda: only(shapes.labels(MILLION, 100), "y_true", "y_pred"),
    names=[metric.name for metric in TASKS["clustering"].metrics if "y_true" in metric.columns and metric.better],
    goal=5,
)
@target(
    "regression",
    "8 regression metrics, 1M rows of JSON",
    task="regression",
    columns=lambda: shapes.amounts(MILLION),
    names=[
        *("mean_absolute_error", "mean_squared_error", "root_mean_squared_error", "median_absolute_error"),
        *("max_error", "mean_absolute_percentage_error", "r2", "explained_variance"),
    ],
    goal=5,
)
@target(
    "binary-report",
    "10 binary metrics with ROC and PR curves, 1M rows",
    task="classification",
    columns=lambda: scored(MILLION),
    names=[
        *("accuracy", "precision", "recall", "f1", "balanced_accuracy", "matthews_corrcoef", "roc_auc"),
        *("average_precision", "log_loss", "brier_score_loss", "roc_curve", "precision_recall_curve"),
    ],
    goal=10,
)
def many(services: Services, task: str, columns: Callable[[], Fields], names: list[str], goal: float) -> Figures:
    body = as_json({**columns(), "metrics": names})
    calls = services.ours.post(f"/v1/evaluate/{task}", body), services.plain.post("/evaluate", body)
    ours, theirs = race(*calls, seconds=SECONDS)
    agree_by_name(ours.reply, theirs.reply)
    yield speed_up(ours, theirs, "plain", goal)


@target("ranking-in-process", "MRR, MAP and NDCG@10, 10,000 queries of 100, in process")
def ranking_in_process(_: Services) -> Figures:
    ours, theirs = race(
        in_process("ranking", shapes.ranked(MILLION, top_grade=3), metrics=list(reference.TREC_MEASURES)),
        partial(reference.trec_scores, **shapes.retrieved(MILLION)),
        seconds=SECONDS,
    )
    agree_by_name(ours.reply, theirs.result)
    yield speed_up(ours, theirs, "pytrec_eval", 4)


@target("ranking-run", "MRR, MAP and NDCG@10, 10,000 queries of 100, as qrels and run")
def ranking_run(services: Services) -> Figures:
    body = as_json({**shapes.retrieved(MILLION), "metrics": list(reference.TREC_MEASURES)})
    calls = services.ours.post("/v1/evaluate/ranking", body), services.plain.post("/retrieval", body)
    ours, theirs = race(*calls, seconds=SECONDS)
    agree_by_name(ours.reply, theirs.reply)
    yield speed_up(ours, theirs, "FastAPI with pytrec_eval", 2)


@target("label-ranking", "Label ranking average precision, 10,000 x 100, in process")
def label_ranking(_: Services) -> Figures:
    columns, name = shapes.ranked(MILLION), "label_ranking_average_precision"
    calls = in_process("ranking", columns, metrics=[name]), partial(reference.score, name, columns)
    ours, theirs = race(*calls, seconds=SECONDS)
    agree_by_name(ours.reply, {name: theirs.result})
    yield speed_up(ours, theirs, "scikit-learn", 20)


@target("silhouette", "Silhouette, 20,000 x 16")
def silhouette(services: Services) -> Figures:
    columns, few = (only(shapes.clustered(rows, width=16), "features", "y_pred") for rows in (20_000, 100))
    path, body = "/v1/metrics/silhouette", as_json(columns)
    ours, theirs = race(
        services.ours.post(path, body), partial(reference.score, "silhouette", columns), seconds=SECONDS
    )
    agree(ours.reply["value"], theirs.result)
    yield speed_up(ours, theirs, "scikit-learn in process", 1)
    yield cost(footprint(path, body, as_json(few)).peak, 300e6, "the server's memory allowed", 1, megabytes)


@target("factors", "Precision and NDCG at 10, 10,000 users x 50,000 items from 32 factors")
def factors(_: Services) -> Figures:
    chance = np.random.default_rng(0)
    users, items = chance.normal(size=(10_000, 32)), chance.normal(size=(50_000, 32))
    # Users like what scores well among a few items, so that the answers are far enough from 0 to be compared.
    liked = np.argsort(users @ items[:1000].T, axis=1)[:, -30:]
    held_out, seen = np.split(chance.permuted(liked, axis=1), [10], axis=1)
    lists = {
        name: {str(user): row for user, row in enumerate(each.tolist())}
        for name, each in [("qrels", held_out), ("exclude", seen)]
    }
    body = as_json({"user_factors": users, "item_factors": items, **lists, "metrics": ["precision@10", "ndcg@10"]})
    train, test = (
        sparse.csr_matrix(
            (np.ones(each.size), np.sort(each).ravel(), np.arange(0, each.size + 1, each.shape[1])), (10_000, 50_000)
        )
        for each in (seen, held_out)
    )
    with service() as fresh:
        call = fresh.post("/v1/evaluate/ranking", body)
        with peak_memory(fresh.server.process.pid) as peak:
            call()
        yield cost(peak.value * MEBIBYTE, 1e9, "the server's memory allowed", 1, megabytes)
        if not find_spec("recometrics"):
            print("recometrics is left out: installing it takes a C++ compiler.")
            return
        from recometrics import calc_reco_metrics

        peer = partial(calc_reco_metrics, train, test, users, items, k=10, break_ties_with_noise=False)
        ours, theirs = race(call, peer, seconds=SECONDS, least=1)
    agree_by_name(
        ours.reply, {"precision@10": theirs.result["P@10"].mean(), "ndcg@10": theirs.result["NDCG@10"].mean()}
    )
    yield speed_up(ours, theirs, "recometrics in process", None)


@target("lines", "ROC AUC, 1M rows of JSON Lines", form="lines", goal=3)
@target("records", "ROC AUC, 1M JSON records", form="records", goal=3)
@target("csv", "ROC AUC, 1M rows of CSV", form="csv", goal=8)
@target("parquet", "ROC AUC, 1M rows of zstd Parquet", form="parquet", goal=25)
@target("arrow", "ROC AUC, 1M rows of Arrow", form="arrow", goal=30)
def table(services: Services, form: str, goal: float) -> Figures:
    columns = scored(MILLION)
    body, is_json = FORMATS[form](columns), form in ("records", "lines")
    peer = (
        services.plain.post(f"/roc_auc/{form}", body) if is_json else services.plain.post("/roc_auc", as_json(columns))
    )
    ours, theirs = race(services.ours.post(AUC, body), peer, seconds=SECONDS, least=9)
    agree(ours.reply["value"], theirs.reply["value"])
    yield speed_up(ours, theirs, "plain, on the same body" if is_json else "plain, on JSON", goal)


@target("csv-100", "ROC AUC, 100 rows of CSV")
def small_table(services: Services) -> Figures:
    csv, arrays = race(*(services.ours.post(AUC, FORMATS[form](scored(100))) for form in ("csv", "json")), seconds=1)
    agree(csv.reply["value"], arrays.reply["value"])
    yield cost(csv.seconds, arrays.seconds, "the time of JSON", 3)


@target("slices", "ROC AUC and F1 in 1,000 slices of 1M rows")
def slices(services: Services) -> Figures:
    groups = {"shop": np.random.default_rng(1).integers(0, 1000, MILLION)}
    body = as_json({**scored(MILLION), "group_by": groups, "metrics": ["roc_auc", "f1"]})
    calls = services.ours.post("/v1/evaluate/classification", body), services.plain.post("/slices", body)
    ours, theirs = race(*calls, seconds=SECONDS)
    for group, expected in zip(ours.reply["groups"], theirs.reply, strict=True):
        agree_by_name(group, expected)
    yield speed_up(ours, theirs, "plain with pandas", 20)


def resampled(resamples: int) -> dict[str, Any]:
    return {"interval": {"method": "bootstrap", "resamples": resamples}}


def agree_on_interval(ours: Fields, theirs: tuple[float, float, float]) -> None:
    """The two draw different resamples, so their ends differ by chance."""
    low, _, high = theirs
    agree([ours["low"], ours["high"]], [low, high], 0.1 * (high - low))


@target("bootstrap-auc", "1,000 bootstraps of ROC AUC, 100k rows")
def bootstrap_auc(services: Services) -> Figures:
    columns = scored(100_000)
    ours, theirs = race(
        services.ours.post(AUC, as_json(columns | resampled(1000))),
        partial(rapidstats.Bootstrap(1000, seed=0).roc_auc, *columns.values()),
        seconds=SECONDS,
    )
    agree_on_interval(ours.reply["interval"], theirs.result)
    yield speed_up(ours, theirs, "rapidstats in process", 5)


@target("bootstrap-f1", "1,000 bootstraps of F1, 100k rows, in process")
def bootstrap_f1(_: Services) -> Figures:
    columns = only(shapes.binary(100_000), "y_true", "y_pred")
    ours, theirs = race(
        in_process("classification", columns, metrics=["f1"], **resampled(1000)),
        partial(rapidstats.Bootstrap(1000, seed=0).confusion_matrix, *columns.values()),
        seconds=SECONDS,
    )
    agree_on_interval(ours.reply["metrics"]["f1"]["interval"], theirs.result.fbeta)
    yield speed_up(ours, theirs, "rapidstats", 50)


@target("bootstrap-memory", "5,000 bootstraps of ROC AUC, 100k rows")
def bootstrap_memory(_: Services) -> Figures:
    warm_up = as_json(scored(2000) | resampled(200))
    less, more = (footprint(AUC, as_json(scored(100_000) | resampled(count)), warm_up).peak for count in (500, 5000))
    yield cost(more, less, "the server's memory at 500", 1.05, megabytes)


def plot(services: Services, name: str, display: Any, shape: shapes.Shape, second: str, form: str) -> Figures:
    """The peer draws the same panels at the same size in pixels from the same body, and pays for no HTTP."""
    columns = only(shape(100_000), "y_true", second)
    body, panels = as_json(columns), PANELS.get(name, [{}])
    pixels = np.array(Image.open(io.BytesIO(services.ours.post(f"/v1/plots/{name}?format=png", body)())).size)

    def draw(arrays: Iterable[Any]) -> bytes:
        canvas = Canvas(figsize=pixels / 100, dpi=100)
        for axes, options in zip(canvas.subplots(1, len(panels), squeeze=False)[0], panels, strict=True):
            display.from_predictions(*arrays, ax=axes, **options)
        canvas.savefig(file := io.BytesIO(), format=form)
        return file.getvalue()

    ours, decoding, in_memory = timings = race(
        services.ours.post(f"/v1/plots/{name}?format={form}", body),
        lambda: draw([np.array(column) for column in json.loads(body.content).values()]),
        partial(draw, columns.values()),
        seconds=1,
    )
    assert all(form.encode() in each.result[:200].lower() for each in timings), f"A picture is no {form}."
    yield speed_up(ours, decoding, f"json.loads and {display.__name__}", 2)
    yield speed_up(ours, in_memory, f"{display.__name__} on arrays in memory", None)


PANELS = {
    "prediction_error": [
        {"kind": kind, "subsample": MAX_POINTS} for kind in ("actual_vs_predicted", "residual_vs_predicted")
    ]
}
DISPLAYS = {
    "roc_curve": (metrics.RocCurveDisplay, shapes.binary, "y_score"),
    "precision_recall_curve": (metrics.PrecisionRecallDisplay, shapes.binary, "y_score"),
    "det_curve": (metrics.DetCurveDisplay, shapes.binary, "y_score"),
    "calibration_curve": (calibration.CalibrationDisplay, shapes.binary, "y_score"),
    "confusion_matrix": (metrics.ConfusionMatrixDisplay, partial(shapes.labels, classes=5), "y_pred"),
    "prediction_error": (metrics.PredictionErrorDisplay, shapes.amounts, "y_pred"),
}
TARGETS += [
    Row(
        f"targets/plots/{name}/{form}",
        f"Plot of {name}, 100k rows, {form.upper()}",
        partial(plot, name=name, display=display, shape=shape, second=second, form=form),
    )
    for name, (display, shape, second) in DISPLAYS.items()
    for form in ("svg", "png")
]
