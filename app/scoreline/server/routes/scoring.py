"""The routes that score one model."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial

from fastapi import APIRouter, Request, Response

from scoreline.core.catalogue import ENTRIES, TASKS, find_call, find_task
from scoreline.core.engine.declaration import Task
from scoreline.core.engine.evaluator import Evaluation, evaluate
from scoreline.core.engine.scorers import Call
from scoreline.datasets.backend import Site
from scoreline.readers.document import read_document, validated
from scoreline.readers.upload import Upload
from scoreline.schemas.replies import EvaluateReply, MetricReply
from scoreline.schemas.requests import entry_request, evaluate_request, example_of
from scoreline.schemas.tasks import FIELDS
from scoreline.server.events import as_events, wants_events
from scoreline.server.openapi.operation import Operation, name_parameter
from scoreline.server.running import respond
from scoreline.service.sources import Body, evaluate_source
from scoreline.writers.documents import evaluation_document, json_response, metric_document

router = APIRouter()
NO_FILES = Site()


def answer_one(call: Call, upload: Upload, site: Site = NO_FILES) -> Response:
    task, model = TASKS[call.entry.task], entry_request(call.entry)
    return json_response(
        metric_document(_evaluate(task, model, lambda body: [call.given(body.options())], upload, site))
    )


def answer_many(task: Task, upload: Upload, site: Site = NO_FILES) -> Response:
    model = evaluate_request(task)
    return json_response(evaluation_document(_evaluate(task, model, lambda body: body.calls(task), upload, site)))


def _evaluate(
    task: Task, model: type[Body], calls_of: Callable[[Body], list[Call] | None], upload: Upload, site: Site
) -> Evaluation:
    document = read_document(upload, model)
    if document.get("source") is not None:
        return evaluate_source(document, model, task, calls_of, upload, site)
    body = validated(document, model)
    del document  # Validation may have replaced its columns, whose memory would otherwise stay taken.
    return evaluate(task, body.inputs(), calls_of(body), body.additions())


async def score_one(request: Request) -> Response:
    return await _answer(request, partial(answer_one, find_call(request.path_params["name"])))


async def score_many(request: Request) -> Response:
    return await _answer(request, partial(answer_many, find_task(request.path_params["task"])))


async def _answer(request: Request, job: Callable[..., Response]) -> Response:
    site: Site = request.app.state.site
    if wants_events(request):
        return await as_events(lambda report: respond(request, partial(job, site=replace(site, report=report))))
    return await respond(request, partial(job, site=site))


# Plain routes: a declared body would be parsed on the event loop, a Python object at a time.
router.add_route("/v1/metrics/{name}", score_one, ["POST"])
router.add_route("/v1/evaluate/{task}", score_many, ["POST"])


def operations() -> Iterator[Operation]:
    for task in TASKS.values():
        yield Operation(
            path=f"/v1/evaluate/{task.name}",
            id=f"evaluate_{task.name}",
            tag="evaluate",
            summary=f"Score many {task.name} entries",
            description="Many entries on the same rows, with slices, intervals and baselines.",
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
        summary="Score one entry by any of its names",
        description="The body is that of the entry's own operation.",
        parameters=[name_parameter("An entry's name or alias, such as `f1_macro` or `ndcg@10`.", "f1_macro")],
        request=None,
        example=FIELDS["classification"].example,
        reply=MetricReply,
        has_events=True,
    )
    for entry in ENTRIES:
        yield Operation(
            path=f"/v1/metrics/{entry.name}",
            id=entry.name,
            tag=entry.task,
            summary=entry.name,
            description=entry.description + (f" It is undefined when {entry.undefined}." if entry.undefined else ""),
            task=entry.task,
            request=entry_request(entry),
            example=example_of(entry),
            reply=MetricReply,
            has_events=True,
        )
