"""Requests for every metric, analysis, verb and input format. Each is a function of the number of rows."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import lru_cache, partial
from typing import Any

import numpy as np

from benchmarks import bodies, shapes
from scoreline.core.catalogue import METRICS, TASKS
from scoreline.core.engine.declaration import Metric
from scoreline.core.tasks.clustering.costs import between_rows
from scoreline.readers.upload import Upload
from scoreline.schemas.tasks import FIELDS
from scoreline.service.steps import Prepared, prepare
from scoreline.service.verbs import VERBS
from scoreline.writers.plots.gallery import PLOTS

Fields = dict[str, Any]

USUAL_ROWS = 20_000
ALIKE = ("indented", "strings")
"""Shapes that cost what the usual one does."""

ROWS_A_GROUP = 200
ANALYSES: dict[str, Fields] = {
    "interval": {"interval": True},
    "bootstrap": {"interval": {"method": "bootstrap", "resamples": 50}},
    "baseline": {"baseline": True},
    "permutations": {"permutation_test": {"permutations": 50}},
}


@dataclass(frozen=True)
class Case:
    name: str
    verb: str
    subject: str
    upload: Callable[[int], Upload]
    rows: int = USUAL_ROWS
    """The usual size."""

    def prepared(self, upload: Upload) -> Prepared[Any]:
        verb = VERBS[self.verb]
        return prepare(verb, verb.find(self.subject), upload)


@lru_cache(12)
def data(task: str, shape: str, rows: int) -> Fields:
    fields = shapes.SHAPES[task][shape](rows)
    if "reference" in FIELDS[task].model_fields and "y" in fields:
        fields["reference"] = fields.pop("y")
    return {name: _plain(value) if isinstance(value, dict) else value for name, value in fields.items()}


def _plain(members: Fields) -> Fields:
    return {name: value.tolist() if isinstance(value, np.ndarray) else value for name, value in members.items()}


def of_metric(metric: Metric, shape: str, rows: int) -> Fields:
    wanted = {*metric.columns, *metric.options, "sample_weight"}
    offered = {name: value for name, value in data(metric.task, shape, rows).items() if name in wanted}
    offered = metric.example_options | offered
    options = {name: offered.pop(name) for name in offered.keys() - FIELDS[metric.task].model_fields.keys()}
    return offered | {"metrics": [{"name": metric.name, **options}]}


def of_task(task: str, shape: str, rows: int) -> Fields:
    return {name: value for name, value in data(task, shape, rows).items() if name != "average"}


def _length(fields: Fields) -> int:
    return max(len(each) for each in fields.values() if isinstance(each, np.ndarray | dict | list))


def grouped(fields: Callable[[int], Fields], rows: int, most: int = 1000) -> Fields:
    plain = fields(rows)
    size = _length(plain)
    return plain | {"group_by": {"site": np.arange(size) % min(max(rows // ROWS_A_GROUP, 2), most)}}


def compared(task: str, fields: Callable[[int], Fields], rows: int) -> Fields:
    """Against a model that has a tenth of its predictions from other rows."""
    plain = fields(rows)
    own = {name: plain.pop(name) for name in TASKS[task].fields.predictions if isinstance(plain.get(name), np.ndarray)}
    other = {name: column.copy() for name, column in own.items()}
    for column in other.values():
        column[::10] = column[::10][::-1]
    return plain | {"models": [own, other], "permutations": 100}


def searched(fields: Callable[[int], Fields], rows: int) -> Fields:
    plain, chance = fields(rows), np.random.default_rng(0)
    size = _length(plain)
    return plain | {"over": {f"x{place}": chance.random(size) for place in range(10)}}


def partly_labelled(fields: Callable[[int], Fields], rows: int) -> Fields:
    plain = fields(rows)
    truth = [None if row % 2 else each for row, each in enumerate(np.asarray(plain.get("y_true", [])).tolist())]
    return plain | {"y_true": truth, "estimate": True}


def sent(fields: Callable[[int], Fields], more: Fields, rows: int) -> Upload:
    return Upload(fields=fields(rows) | more)


def encoded(encode: Callable[[Fields], bodies.Body], fields: Callable[[int], Fields], rows: int) -> Upload:
    body = encode(fields(rows))
    return Upload(body.content, body.media_type, body.encoding)


def _table(shape: str, rows: int) -> Fields:
    return {name: data("classification", shape, rows)[name] for name in ("y_true", "y_pred")}


def of_plot(metric: Metric, rows: int) -> Fields:
    fields = of_metric(metric, "usual", rows)
    (options,) = fields.pop("metrics")
    return fields | {name: value for name, value in options.items() if name != "name"}


def many_groups(rows: int) -> Fields:
    return of_task("classification", "usual", rows) | {"group_by": {"site": np.arange(rows) // 5}}


def variations(name: str, task: str, fields: Callable[[int], Fields], rows: int) -> Iterator[Case]:
    in_groups = partial(grouped, fields)
    yield Case(f"groups/{name}", "evaluate", task, partial(sent, in_groups, {}), rows)
    yield Case(f"groups-interval/{name}", "evaluate", task, partial(sent, in_groups, ANALYSES["interval"]), rows // 4)
    in_few = partial(grouped, fields, most=4)
    yield Case(f"versus/{name}", "evaluate", task, partial(sent, in_few, {"versus": "rest"}), rows // 10)
    for analysis, more in ANALYSES.items():
        yield Case(f"{analysis}/{name}", "evaluate", task, partial(sent, fields, more), rows // 4)
    yield Case(f"compare/{name}", "compare", task, partial(sent, partial(compared, task, fields), {}), rows // 4)


def cases() -> Iterator[Case]:
    """Those that the service refuses, such as a metric on a shape that it does not take, are passed over later."""
    for metric in METRICS:
        rows = USUAL_ROWS // 10 if metric.cost is between_rows else USUAL_ROWS
        for shape in (each for each in shapes.SHAPES[metric.task] if each not in ALIKE):
            fields = partial(of_metric, metric, shape)
            yield Case(f"metric/{metric.name}/{shape}", "evaluate", metric.task, partial(sent, fields, {}), rows)
        yield from variations(f"{metric.name}/usual", metric.task, partial(of_metric, metric, "usual"), rows)
        if metric.name in PLOTS:
            yield Case(f"plot/{metric.name}/usual", "plot", metric.name, partial(sent, partial(of_plot, metric), {}))
    for name, encode in bodies.FORMATS.items():
        for shape in ("usual", "strings"):
            table = partial(encoded, encode, partial(_table, shape))
            rows = USUAL_ROWS // 10 if name == "xlsx" else 5 * USUAL_ROWS
            yield Case(f"format/{name}/{shape}", "metric", "accuracy", table, rows)
    for name, encode in {"json": bodies.as_json, "trec": bodies.as_trec}.items():
        yield Case(f"format/{name}/run", "metric", "ndcg", partial(encoded, encode, shapes.retrieved))
    for name in VERBS["evaluate"].formats:
        yield Case(f"reply/{name}/groups", "evaluate", "classification", partial(sent, many_groups, {"format": name}))
    for task in TASKS:
        for shape in (each for each in shapes.SHAPES[task] if each not in ALIKE):
            fields = partial(of_task, task, shape)
            yield Case(f"metric/{task}/{shape}", "evaluate", task, partial(sent, fields, {}))
            yield from variations(f"{task}/{shape}", task, fields, USUAL_ROWS)
            yield Case(f"search/{task}/{shape}", "search", task, partial(sent, partial(searched, fields), {}))
            if "estimate" in VERBS["evaluate"].request(TASKS[task]).model_fields:
                unlabelled = partial(sent, partial(partly_labelled, fields), {})
                yield Case(f"estimate/{task}/{shape}", "evaluate", task, unlabelled, USUAL_ROWS // 4)
        yield Case(f"report/{task}/usual", "report", task, partial(sent, partial(of_task, task, "usual"), {}))
        if first := next((metric.name for metric in TASKS[task].metrics if metric.interval), None):
            rules = {"rules": [{"metric": first, "max": 1}, {"metric": first, "max": 1, "group_by": "site"}]}
            fields = partial(grouped, partial(of_task, task, "usual"))
            yield Case(f"check/{task}/usual", "check", task, partial(sent, fields, rules))
