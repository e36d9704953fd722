"""The routes that score one model."""

from collections.abc import Iterator
from functools import partial

from fastapi import APIRouter, Request, Response

from app.core.catalogue import ENTRIES, TASKS, find_call, find_task
from app.core.evaluate import evaluate
from app.core.metrics.calls import Call
from app.core.metrics.declaration import Task
from app.formats.upload import Upload
from app.routes.reading import read
from app.routes.rendering import evaluation_document, json_response, metric_document
from app.routes.running import respond
from app.routes.specification.operation import Operation, name_parameter
from app.schemas.replies import EvaluateReply, MetricReply
from app.schemas.requests import entry_request, evaluate_request, example_of
from app.schemas.tasks import FIELDS

router = APIRouter()


def answer_one(call: Call, upload: Upload) -> Response:
    body = read(upload, entry_request(call.entry))
    evaluation = evaluate(TASKS[call.entry.task], body.inputs(), [call.given(body.options())], body.additions())
    return json_response(metric_document(evaluation))


def answer_many(task: Task, upload: Upload) -> Response:
    body = read(upload, evaluate_request(task))
    return json_response(evaluation_document(evaluate(task, body.inputs(), body.calls(task), body.additions())))


async def score_one(request: Request) -> Response:
    return await respond(request, partial(answer_one, find_call(request.path_params["name"])))


async def score_many(request: Request) -> Response:
    return await respond(request, partial(answer_many, find_task(request.path_params["task"])))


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
        )
