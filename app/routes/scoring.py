"""The routes that score one model."""

from fastapi import APIRouter, Request, Response

from app.core.catalogue import TASKS, find_call, find_task
from app.core.evaluate import evaluate
from app.formats.upload import Upload
from app.routes.reading import read
from app.routes.rendering import evaluation_document, json_response, metric_document
from app.routes.running import respond
from app.schemas.requests import entry_request, evaluate_request

router = APIRouter()


async def score_one(request: Request) -> Response:
    call = find_call(request.path_params["name"])

    def job(upload: Upload) -> Response:
        body = read(upload, entry_request(call.entry))
        evaluation = evaluate(TASKS[call.entry.task], body.inputs(), [call.given(body.options())], body.additions())
        return json_response(metric_document(evaluation))

    return await respond(request, job)


async def score_many(request: Request) -> Response:
    task = find_task(request.path_params["task"])

    def job(upload: Upload) -> Response:
        body = read(upload, evaluate_request(task))
        return json_response(evaluation_document(evaluate(task, body.inputs(), body.calls(task), body.additions())))

    return await respond(request, job)


# Plain routes: a declared body would be parsed on the event loop, a Python object at a time.
router.add_route("/v1/metrics/{name}", score_one, ["POST"])
router.add_route("/v1/evaluate/{task}", score_many, ["POST"])
