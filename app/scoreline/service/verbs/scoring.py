"""The verbs that score one model: `metric` and `evaluate`."""

from collections.abc import Callable, Iterable, Iterator
from functools import partial
from typing import TYPE_CHECKING, Any, TypeVar

import numpy as np

from scoreline.core.catalogue import TASKS, find_scorer, find_task
from scoreline.core.engine.declaration import Scorer
from scoreline.core.engine.evaluator import Evaluation, evaluate, unused_columns
from scoreline.core.engine.task import Task
from scoreline.core.errors import Notice
from scoreline.datasets.backend import Backend
from scoreline.readers.document import read_document, validated
from scoreline.readers.payload import Payload
from scoreline.readers.where import NoRowLeft
from scoreline.roles.requests import completed
from scoreline.schemas.replies import EvaluateReply, MetricReply
from scoreline.schemas.requests import ScoringRequest, evaluate_request, example_of, metric_request
from scoreline.schemas.tasks import FIELDS
from scoreline.service.sources import Body, SourceRequest
from scoreline.service.typed import typed
from scoreline.service.verb import Job, Operation, Verb, name_parameter
from scoreline.writers.documents import evaluation_document, metric_document
from scoreline.writers.formats import as_json
from scoreline.writers.prometheus import key_names
from scoreline.writers.tables import numbers, table_formats, table_of, texts
from scoreline.writers.tidy import averages, evaluation_table, evaluation_warnings, metric_table

if TYPE_CHECKING:
    import pyarrow as pa

T = TypeVar("T")
EMPTY = Notice("empty", "No row in that range of times meets all the conditions of where.")


def _prepare_one(scorer: Scorer, payload: Payload, backend: Backend) -> Job[Evaluation]:
    task = TASKS[scorer.metric.task]
    model = metric_request(scorer.metric)
    return _prepare(scorer.key, task, model, lambda body: [scorer.given(body.options())], payload, backend)


def _prepare_many(task: Task, payload: Payload, backend: Backend) -> Job[Evaluation | None]:
    """The answer is None for a range of times that holds no row."""

    def unless_empty(step: Callable[[], T]) -> T | None:
        try:
            return step()
        except NoRowLeft:
            if not payload.account.may_be_empty:
                raise
            return None

    job = unless_empty(
        lambda: _prepare(task.name, task, evaluate_request(task), lambda body: body.scorers(task), payload, backend)
    )
    return Job(partial(unless_empty, job.run), job.request) if job else Job(lambda: None)


def _document(evaluation: Evaluation | None) -> dict[str, Any]:
    if evaluation is None:
        return {"n": 0, "warnings": [EMPTY], "metrics": {}, "groups": []}
    return evaluation_document(evaluation)


def _table(evaluation: Evaluation | None) -> "pa.Table":
    if evaluation is None:
        return table_of({"metric": texts([]), "value": numbers(np.zeros(0)), "n": numbers(np.zeros(0, np.int64))})
    return evaluation_table(evaluation)


def _warnings(evaluation: Evaluation | None) -> Iterable[tuple[str, Notice]]:
    return [("", EMPTY)] if evaluation is None else evaluation_warnings(evaluation)


def _prepare(
    subject: str,
    task: Task,
    model: type[Body],
    scorers_of: Callable[[Body], list[Scorer] | None],
    payload: Payload,
    backend: Backend,
) -> Job[Evaluation]:
    if (source := payload.take("source")) is not None:
        on_table = partial(_prepare, subject, task, model, scorers_of, backend=backend)
        return SourceRequest(subject, task, model, scorers_of, on_table, payload).job(source, backend)
    body = validated(read_document(payload, model), model)
    scorers = scorers_of(body)
    body = completed(task, body, payload.account, scorers)
    return Job(partial(_evaluate, task, body, scorers), body)


def _evaluate(task: Task, body: ScoringRequest, scorers: list[Scorer] | None) -> Evaluation:
    inputs = body.inputs()
    analyses = body.analyses()
    evaluation = evaluate(task, inputs, scorers, analyses)
    evaluation.warnings += unused_columns(task, inputs, evaluation.results, analyses)
    return evaluation


def _evaluate_operations() -> Iterator[Operation]:
    for task in TASKS.values():
        yield Operation(
            path=f"/v1/evaluate/{task.name}",
            id=f"evaluate_{task.name}",
            tag="evaluate",
            summary=f"Score many {task.name} metrics",
            description="Many metrics on the same rows, with slices, intervals and baselines.",
            task=task.name,
            request=evaluate_request(task),
            example=FIELDS[task.name].example,
            reply=EvaluateReply,
            has_events=True,
        )


def _metric_operations() -> Iterator[Operation]:
    yield Operation(
        path="/v1/metrics/{name}",
        id="score_metric",
        tag="evaluate",
        summary="Score one metric by any of its names",
        description="The body is that of the metric's own operation.",
        parameters=[name_parameter("A metric's name or alias, such as `f1_macro` or `ndcg@10`.", "f1_macro")],
        request=None,
        example=FIELDS["classification"].example,
        reply=MetricReply,
        has_events=True,
    )
    for metric in (metric for task in TASKS.values() for metric in task.metrics):
        yield Operation(
            path=f"/v1/metrics/{metric.name}",
            id=metric.name,
            tag=metric.task,
            summary=metric.name,
            description=metric.description
            + f" It is undefined when {metric.undefined}." * bool(metric.undefined)
            + f" Also called {', '.join(metric.aliases)}." * bool(metric.aliases),
            task=metric.task,
            request=metric_request(metric),
            example=example_of(metric),
            reply=MetricReply,
            has_events=True,
        )


METRIC: Verb[Scorer, Evaluation] = Verb(
    name="metric",
    summary="Score one metric.",
    path="/v1/metrics/{name}",
    find=find_scorer,
    request=lambda scorer: metric_request(scorer.metric),
    prepare=_prepare_one,
    formats={"json": as_json(metric_document), **table_formats(metric_table, evaluation_warnings, averages)},
    typed=typed(MetricReply, metric_document, metric_table),
    operations=_metric_operations,
    merges_sources=True,
    has_events=True,
)
EVALUATE: Verb[Task, Evaluation | None] = Verb(
    name="evaluate",
    summary="Score many metrics on the same rows, with groups, intervals and baselines.",
    path="/v1/evaluate/{task}",
    find=find_task,
    request=evaluate_request,
    prepare=_prepare_many,
    formats={"json": as_json(_document), **table_formats(_table, _warnings, keys_of=key_names)},
    typed=typed(EvaluateReply, _document, _table),
    operations=_evaluate_operations,
    merges_sources=True,
    has_events=True,
)
