"""The routes that score one model."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial

from fastapi import APIRouter, Request, Response

from scoreline.core.catalogue import METRICS, TASKS, find_scorer, find_task
from scoreline.core.engine.evaluator import Evaluation, evaluate
from scoreline.core.engine.scorers import Scorer
from scoreline.core.engine.task import Task
from scoreline.datasets.backend import Backend
from scoreline.readers.document import read_document, validated
from scoreline.readers.upload import Upload
from scoreline.schemas.replies import EvaluateReply, MetricReply
from scoreline.schemas.requests import evaluate_request, example_of, metric_request
from scoreline.schemas.tasks import FIELDS
from scoreline.server.events import as_events, wants_events
from scoreline.server.openapi.operation import Operation, name_parameter
from scoreline.server.running import respond
from scoreline.service.sources import Body, evaluate_source
from scoreline.writers.documents import evaluation_document, json_response, metric_document

router = APIRouter()
NO_FILES = Backend()


def answer_one(scorer: Scorer, upload: Upload, backend: Backend = NO_FILES) -> Response:
    task, model = TASKS[scorer.metric.task], metric_request(scorer.metric)
    return json_response(
        metric_document(_evaluate(task, model, lambda body: [scorer.given(body.options())], upload, backend))
    )


def answer_many(task: Task, upload: Upload, backend: Backend = NO_FILES) -> Response:
    model = evaluate_request(task)
    return json_response(evaluation_document(_evaluate(task, model, lambda body: body.scorers(task), upload, backend)))


def _evaluate(
    task: Task, model: type[Body], scorers_of: Callable[[Body], list[Scorer] | None], upload: Upload, backend: Backend
) -> Evaluation:
    document = read_document(upload, model)
    if document.get("source") is not None:
        return evaluate_source(document, model, task, scorers_of, upload, backend)
    body = validated(document, model)
    del document  # Validation may have replaced its columns, whose memory would otherwise stay taken.
    return evaluate(task, body.inputs(), scorers_of(body), body.analyses())


async def score_one(request: Request) -> Response:
    return await _answer(request, partial(answer_one, find_scorer(request.path_params["name"])))


async def score_many(request: Request) -> Response:
    return await _answer(request, partial(answer_many, find_task(request.path_params["task"])))


async def _answer(request: Request, job: Callable[..., Response]) -> Response:
    backend: Backend = request.app.state.backend
    if wants_events(request):
        return await as_events(lambda report: respond(request, partial(job, backend=replace(backend, report=report))))
    return await respond(request, partial(job, backend=backend))


# Plain routes: a declared body would be parsed on the event loop, a Python object at a time.
router.add_route("/v1/metrics/{name}", score_one, ["POST"])
router.add_route("/v1/evaluate/{task}", score_many, ["POST"])


def operations() -> Iterator[Operation]:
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
    for metric in METRICS:
        yield Operation(
            path=f"/v1/metrics/{metric.name}",
            id=metric.name,
            tag=metric.task,
            summary=metric.name,
            description=metric.description + (f" It is undefined when {metric.undefined}." if metric.undefined else ""),
            task=metric.task,
            request=metric_request(metric),
            example=example_of(metric),
            reply=MetricReply,
            has_events=True,
        )
