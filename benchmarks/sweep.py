"""Every metric of the catalogue, in every shape that it takes and under each option, and every input format."""

import io
import json
import tracemalloc
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cache, lru_cache, partial
from itertools import islice
from typing import Any

import pandas as pd

import scoreline
from benchmarks import shapes
from benchmarks.bodies import FORMATS, Fields, as_json, as_trec
from benchmarks.measuring import Figure, Row, agree, agree_on_reply, cost, megabytes, race, speed_up
from benchmarks.options import label, variants
from benchmarks.peers import reference
from benchmarks.services import Body, Service, Services, footprint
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


@dataclass(frozen=True)
class Case:
    metric: Metric
    shape: str
    options: tuple[tuple[str, Any], ...] = ()

    @property
    def path(self) -> str:
        return "/".join(filter(None, [self.metric.task, self.metric.name, self.shape, label(dict(self.options))]))

    @property
    def differs(self) -> bool:
        return (self.metric.name, self.shape) in DIFFERENT

    def work(self, rows: int) -> str:
        size = f"{min(rows, QUADRATIC.get(self.metric.name, rows)):,} rows"
        return ", ".join(filter(None, [self.metric.name, label(dict(self.options)), self.shape, size]))

    def fields(self, rows: int) -> dict[str, Any]:
        """The columns that the metric reads, and the options that it or the shape needs."""
        metric = self.metric
        wanted = {*metric.columns, *metric.options, "sample_weight", "pos_label"}
        if "y_pred" in wanted and metric.task == "classification":
            wanted.discard("y_score")
        columns = {name: value for name, value in data(metric.task, self.shape, rows).items() if name in wanted}
        return metric.example_options | columns | OPTIONS.get(metric.name, {}) | dict(self.options)

    @property
    def columns(self) -> set[str]:
        """Those that are sent."""
        return self.fields(SMALL).keys() - self.metric.options.keys()

    def is_taken(self) -> bool:
        return _is_taken(self)


@cache
def _is_taken(case: Case) -> bool:
    try:
        scoreline.metric(case.metric.name, **case.fields(SMALL))
    except scoreline.Invalid:
        return False
    return True


def cases_of(metric: Metric) -> Iterator[Case]:
    """Every shape under the defaults. Then each other option, on the first shape where it has work to do."""
    offered = list(shapes.SHAPES.get(metric.task, ()))
    yield from (Case(metric, shape) for shape in offered)
    for options in variants(metric):
        of_classes = bool(options.keys() & {"average", "multi_class", "multioutput", "samplewise"})
        ordered = sorted(offered, key=lambda shape: of_classes and shape not in ("matrix", "multilabel"))
        yield from islice(filter(Case.is_taken, (Case(metric, shape, tuple(options.items())) for shape in ordered)), 1)


_bodies: dict[tuple[Any, ...], Body] = {}


def body_of(case: Case, rows: int) -> Body:
    """Most metrics of a task send the same body, so the last few are kept."""
    fields, options = case.fields(rows), case.metric.options
    key = case.metric.task, case.shape, rows, *((name, name in options and repr(fields[name])) for name in fields)
    if key not in _bodies:
        if len(_bodies) >= 8:
            del _bodies[next(iter(_bodies))]
        _bodies[key] = as_json(fields, indented=case.shape == "indented")
    return _bodies[key]


def post(ours: Service, case: Case, rows: int) -> Callable[[], bytes]:
    return ours.post(f"/v1/metrics/{case.metric.name}", body_of(case, rows))


@cache
def has_peer(case: Case, rows: int) -> bool:
    name = case.metric.name
    # scikit-learn scores each threshold from scratch, which would take hours on that many distinct scores.
    is_endless = name == "metric_at_thresholds" and rows == LARGE and case.shape != "ties"
    # It also takes a millisecond for each row of an average over rows.
    is_endless |= rows == LARGE and ("average", "samples") in case.options and "y_pred" not in case.metric.columns
    if is_endless or not reference.function_of(name) or case.shape in ("query-ids", "run"):
        return False
    if not dict(case.options).keys() <= reference.parameters_of(name).keys():
        return False
    try:
        loads_and_scores(name, body_of(case, SMALL))
    except (ValueError, TypeError):
        return False
    return True


def loads_and_scores(name: str, body: Body) -> Any:
    return reference.score(name, reference.with_arrays(json.loads(body.content)))


def sibling_of(case: Case, rows: int) -> Case:
    """The nearest other metric on the same columns: if possible from the same file, and then with a peer.

    An option is held to the metric's own defaults.
    """
    metric, metrics = case.metric, TASKS[case.metric.task].metrics
    if case.options and Case(metric, case.shape).is_taken():
        return Case(metric, case.shape)

    def distance(other: Case) -> tuple[Any, ...]:
        apart = abs(metrics.index(other.metric) - metrics.index(metric))
        is_stranger = other.metric.formula.__module__ != metric.formula.__module__
        return is_stranger, not has_peer(other, rows), apart

    others = (Case(other, case.shape) for other in metrics if other is not metric)
    alike = (other for other in others if other.columns >= case.columns and other.is_taken())
    return min(alike, key=distance, default=next(filter(Case.is_taken, cases_of(metric))))


def against_peer(services: Services, case: Case, rows: int) -> Figures:
    if not case.is_taken():
        return
    name = case.metric.name
    size = QUADRATIC.get(name, rows) if rows == LARGE else rows
    call, body = post(services.ours, case, size), body_of(case, size)
    if not has_peer(case, rows):
        sibling = sibling_of(case, rows)
        ours, theirs = race(call, post(services.ours, sibling, size), seconds=SECONDS[rows])
        yield cost(ours.seconds, theirs.seconds, f"the time of {sibling.metric.name}, {sibling.shape}", 2)
        return
    if rows == SMALL:
        peer, against, goal = services.plain.post(f"/metrics/{name}", body), "plain", 1
    else:
        peer, against = partial(loads_and_scores, name, body), "json.loads and scikit-learn"
        goal = 1 if name in QUADRATIC else 3
    ours, theirs = race(call, peer, seconds=SECONDS[rows])
    if not case.differs:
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
    case = next(filter(Case.is_taken, cases_of(metric)), None)
    assert case, f"No shape suits {metric.name}, so the sweep leaves it out."
    sizes = (
        (2 * QUADRATIC[metric.name], QUADRATIC[metric.name] // 5) if metric.name in QUADRATIC else (10 * TENTH, TENTH)
    )
    if metric.name not in QUADRATIC:
        slow, quick = race(*(post(services.ours, case, rows) for rows in sizes), seconds=0.1, least=2)
        yield cost(slow.seconds, quick.seconds, "time at a tenth of the rows", 13)
    less, more = (scoring_memory(metric, body_of(case, rows)) for rows in reversed(sizes))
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
    fields = Case(metric, shape).fields(min(rows, LARGE // 10) if form == "xlsx" else rows)
    body = FORMATS[form]({column: values for column, values in fields.items() if column in metric.columns})
    query = "?pos_label=class%201" if "pos_label" in fields else ""
    peer, against = usual_way(name, form, body, fields)
    if rows == SMALL and form == "xlsx":
        peer, against = services.plain.post(f"/workbook/{name}{query}", body), "plain, on the same workbook"
    elif rows == SMALL:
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
        FORMATS[form](Case(find_scorer("roc_auc").metric, "usual").fields(size))
        for size in (10 * rows, rows, rows // 10)
    )
    slow, quick = race(services.ours.post(path, large), services.ours.post(path, small), seconds=0.3)
    yield cost(slow.seconds, quick.seconds, "time at a tenth of the rows", 13)
    more, less = (footprint(path, body, warm_up).added for body in (large, small))
    yield cost(more, less, "memory at a tenth of the rows", 11, megabytes)


def every_case() -> list[Case]:
    """Those that share a body are together."""
    cases = [case for metric in METRICS for case in cases_of(metric)]
    return sorted(cases, key=lambda case: (list(TASKS).index(case.metric.task), case.shape, bool(case.options)))


def rows_of_sweep() -> Iterator[Row]:
    for size, rows in (("small", SMALL), ("large", LARGE)):
        for case in every_case():
            yield Row(f"sweep/{size}/{case.path}", case.work(rows), partial(against_peer, case=case, rows=rows))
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
