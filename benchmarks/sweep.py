"""Every metric of the catalogue, in every shape that it takes, and every input format."""

import io
import json
import tracemalloc
from collections.abc import Callable, Iterator
from functools import lru_cache, partial
from typing import Any

import pandas as pd

from benchmarks import shapes
from benchmarks.bodies import FORMATS, Fields, as_json, as_trec
from benchmarks.measuring import Figure, Row, agree, agree_on_reply, cost, megabytes, race, speed_up
from benchmarks.peers import reference
from benchmarks.services import Body, Refused, Service, Services, footprint
from scoreline.core.catalogue import METRICS, TASKS, find_scorer
from scoreline.core.engine.declaration import Metric
from scoreline.core.engine.evaluator import evaluate
from scoreline.readers.document import read
from scoreline.readers.upload import Upload
from scoreline.schemas.requests import metric_request

SMALL, LARGE, TENTH = 100, 200_000, 100_000
SECONDS = {SMALL: 0.025, LARGE: 0.05}
QUADRATIC = {"silhouette": 5000, "silhouette_samples": 5000}
"""The rows that these get instead of LARGE."""

OPTIONS = {"calibration_curve": {"n_bins": 10}, "precision_recall_fscore_support": {"average": None}}
DIFFERENT = {("top_k_accuracy", "ties")}
"""Where the answer differs from scikit-learn's on purpose."""

Figures = Iterator[Figure]


@lru_cache(4)
def data(task: str, shape: str, rows: int) -> Fields:
    return shapes.SHAPES[task][shape](rows)


def fields_of(metric: Metric, shape: str, rows: int) -> dict[str, Any]:
    """The columns that the metric reads, and the options that it or the shape needs."""
    offered = data(metric.task, shape, rows)
    wanted = {*metric.columns, *metric.options, "sample_weight", "pos_label"}
    if "y_pred" in wanted:
        wanted.discard("y_score")
    taken = {name: value for name, value in offered.items() if name in wanted}
    return metric.example_options | taken | OPTIONS.get(metric.name, {})


_bodies: dict[tuple[Any, ...], Body] = {}


def body_of(metric: Metric, shape: str, rows: int) -> Body:
    """Most metrics of a task send the same body, so the last few are kept."""
    fields = fields_of(metric, shape, rows)
    key = metric.task, shape, rows, *(repr(value) if name in metric.options else name for name, value in fields.items())
    if key not in _bodies:
        if len(_bodies) >= 8:
            del _bodies[next(iter(_bodies))]
        _bodies[key] = as_json(fields, indented=shape == "indented")
    return _bodies[key]


def post(ours: Service, metric: Metric, shape: str, rows: int) -> Callable[[], bytes]:
    return ours.post(f"/v1/metrics/{metric.name}", body_of(metric, shape, rows))


@lru_cache(None)
def takes(ours: Service, metric: Metric, shape: str) -> bool:
    try:
        post(ours, metric, shape, SMALL)()
    except Refused as refusal:
        if refusal.status != 422:
            raise
        return False
    return True


@lru_cache(None)
def has_peer(metric: Metric, shape: str, rows: int) -> bool:
    # scikit-learn scores each threshold from scratch, which would take hours on that many distinct scores.
    is_endless = metric.name == "metric_at_thresholds" and rows == LARGE and shape != "ties"
    if is_endless or not reference.function_of(metric.name) or shape in ("query-ids", "run"):
        return False
    try:
        loads_and_scores(metric.name, body_of(metric, shape, SMALL))
    except (ValueError, TypeError):
        return False
    return True


def loads_and_scores(name: str, body: Body) -> Any:
    return reference.score(name, reference.with_arrays(json.loads(body.content)))


def sibling_of(ours: Service, metric: Metric, shape: str, rows: int) -> Metric | None:
    """The nearest other metric on the same columns: if possible from the same file, and then with a peer."""
    metrics = TASKS[metric.task].metrics

    def distance(other: Metric) -> tuple[Any, ...]:
        apart = abs(metrics.index(other) - metrics.index(metric))
        is_stranger = other.formula.__module__ != metric.formula.__module__
        return is_stranger, not has_peer(other, shape, rows), apart

    others = (other for other in metrics if other is not metric and set(other.columns) >= set(metric.columns))
    return min((other for other in others if takes(ours, other, shape)), key=distance, default=None)


def against_peer(services: Services, metric: Metric, shape: str, rows: int) -> Figures:
    if not takes(services.ours, metric, shape):
        return
    size = QUADRATIC.get(metric.name, rows) if rows == LARGE else rows
    call, body = post(services.ours, metric, shape, size), body_of(metric, shape, size)
    if not has_peer(metric, shape, rows):
        sibling = sibling_of(services.ours, metric, shape, rows)
        other = post(services.ours, sibling, shape, size) if sibling else post(services.ours, metric, "usual", size)
        ours, theirs = race(call, other, seconds=SECONDS[rows])
        yield cost(ours.seconds, theirs.seconds, f"the time of {sibling.name if sibling else 'the usual shape'}", 2)
        return
    if rows == SMALL:
        peer, against, goal = services.plain.post(f"/metrics/{metric.name}", body), "plain", 1
    else:
        peer, against = partial(loads_and_scores, metric.name, body), "json.loads and scikit-learn"
        goal = 1 if metric.name in QUADRATIC else 3
    ours, theirs = race(call, peer, seconds=SECONDS[rows])
    if (metric.name, shape) not in DIFFERENT:
        agree_on_reply(ours.reply, theirs.reply if rows == SMALL else theirs.result)
    yield speed_up(ours, theirs, against, goal)


def scoring_memory(metric: Metric, body: Body) -> int:
    """The peak that scoring adds to the decoded columns. Decoding is measured apart, for each format."""
    request = read(Upload(body.content, body.media_type, "", (), 1 << 30), metric_request(metric))
    tracemalloc.start()
    try:
        evaluate(TASKS[metric.task], request.inputs(), [find_scorer(metric.name).given(request.options())])
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


def growth(services: Services, metric: Metric) -> Figures:
    shape = next((shape for shape in shapes.SHAPES[metric.task] if takes(services.ours, metric, shape)), None)
    assert shape, f"No shape suits {metric.name}, so the sweep leaves it out."
    sizes = (
        (2 * QUADRATIC[metric.name], QUADRATIC[metric.name] // 5) if metric.name in QUADRATIC else (10 * TENTH, TENTH)
    )
    if metric.name not in QUADRATIC:
        slow, quick = race(*(post(services.ours, metric, shape, rows) for rows in sizes), seconds=0.1, least=2)
        yield cost(slow.seconds, quick.seconds, "time at a tenth of the rows", 13)
    less, more = (scoring_memory(metric, body_of(metric, shape, rows)) for rows in reversed(sizes))
    yield cost(more, less, "memory at a tenth of the rows", 11, megabytes)


def usual_way(name: str, form: str, body: Body, fields: Fields) -> tuple[Callable[[], Any], str]:
    """Formats that have a cell for each value are held to a reader of the same body, and the others to JSON arrays."""
    readers: dict[str, Callable[[bytes], Any]] = {
        "records": lambda content: pd.DataFrame(json.loads(content)),
        "lines": lambda content: pd.DataFrame(map(json.loads, content.splitlines())),
        "xlsx": lambda content: pd.read_excel(io.BytesIO(content)),
    }
    if form in readers:
        return lambda: reference.score(name, {**fields, **readers[form](body.content)}), "pandas and scikit-learn"
    return partial(loads_and_scores, name, as_json(fields)), "json.loads and scikit-learn"


def in_format(services: Services, name: str, shape: str, form: str, rows: int) -> Figures:
    metric = find_scorer(name).metric
    fields = fields_of(metric, shape, min(rows, LARGE // 10) if form == "xlsx" else rows)
    body = FORMATS[form]({column: values for column, values in fields.items() if column in metric.columns})
    query = "?pos_label=class%201" if "pos_label" in fields else ""
    peer, against = usual_way(name, form, body, fields)
    if rows == SMALL:
        peer, against = services.plain.post(f"/metrics/{name}", as_json(fields)), "plain, on JSON"
    ours, theirs = race(services.ours.post(f"/v1/metrics/{name}{query}", body), peer, seconds=3 * SECONDS[rows])
    agree_on_reply(ours.reply, theirs.reply if rows == SMALL else theirs.result)
    yield speed_up(ours, theirs, against, 1 if rows == SMALL else 3)


def in_trec(services: Services, rows: int) -> Figures:
    fields = shapes.retrieved(rows)
    calls = (services.ours.post("/v1/metrics/map", encode(fields)) for encode in (as_trec, as_json))
    files, objects = race(*calls, seconds=3 * SECONDS[rows])
    agree(files.reply["value"], objects.reply["value"])
    yield cost(files.seconds, objects.seconds, "the time of JSON", 2)


def format_growth(services: Services, form: str) -> Figures:
    rows, path = 10_000 if form == "xlsx" else 2 * TENTH, "/v1/metrics/roc_auc"
    large, small, warm_up = (
        FORMATS[form](fields_of(find_scorer("roc_auc").metric, "usual", size)) for size in (10 * rows, rows, rows // 10)
    )
    slow, quick = race(services.ours.post(path, large), services.ours.post(path, small), seconds=0.3)
    yield cost(slow.seconds, quick.seconds, "time at a tenth of the rows", 13)
    more, less = (footprint(path, body, warm_up).added for body in (large, small))
    yield cost(more, less, "memory at a tenth of the rows", 11, megabytes)


def rows_of_sweep() -> Iterator[Row]:
    for size, rows in (("small", SMALL), ("large", LARGE)):
        for task in TASKS.values():
            for shape in shapes.SHAPES[task.name]:
                for metric in task.metrics:
                    work = f"{metric.name}, {shape}, {min(rows, QUADRATIC.get(metric.name, rows)):,} rows"
                    measure = partial(against_peer, metric=metric, shape=shape, rows=rows)
                    yield Row(f"sweep/{size}/{task.name}/{metric.name}/{shape}", work, measure)
        for name, shape in (("roc_auc", "usual"), ("f1", "strings"), ("mean_squared_error", "usual")):
            for form in FORMATS:
                measure = partial(in_format, name=name, shape=shape, form=form, rows=rows)
                yield Row(f"sweep/{size}/formats/{name}/{form}", f"{name}, {form}, {size}", measure)
        yield Row(f"sweep/{size}/formats/map/trec", f"map, TREC files, {size}", partial(in_trec, rows=rows))
    for metric in METRICS:
        yield Row(
            f"sweep/growth/{metric.task}/{metric.name}", f"{metric.name}, tenfold", partial(growth, metric=metric)
        )
    for form in ("records", "lines", "csv", "parquet", "arrow", "xlsx", "gzip"):
        yield Row(f"sweep/growth/formats/{form}", f"roc_auc, {form}, tenfold", partial(format_growth, form=form))
