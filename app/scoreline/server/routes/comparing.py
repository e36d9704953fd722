"""The route that compares models."""

from collections.abc import Iterator
from functools import partial

from fastapi import APIRouter, Request, Response

from scoreline.core.catalogue import TASKS, find_task
from scoreline.core.engine.task import Task
from scoreline.core.inference.comparison.compare import compare
from scoreline.readers.document import read
from scoreline.readers.upload import Upload
from scoreline.schemas.comparison import CompareReply, compare_request, comparison_example
from scoreline.schemas.tasks import FIELDS
from scoreline.server.openapi.operation import Operation
from scoreline.server.running import respond
from scoreline.writers.documents import comparison_document, json_response

router = APIRouter()


def answer_comparison(task: Task, upload: Upload) -> Response:
    body = read(upload, compare_request(task))
    scorers, analyses = body.scorers(task), body.analyses()
    comparison = compare(task, *body.contenders(), scorers, analyses, **body.settings())
    return json_response(comparison_document(comparison))


async def compare_models(request: Request) -> Response:
    return await respond(request, partial(answer_comparison, find_task(request.path_params["task"])))


router.add_route("/v1/compare/{task}", compare_models, ["POST"])


def operations() -> Iterator[Operation]:
    for task in TASKS.values():
        if FIELDS[task.name].predictions:
            yield Operation(
                path=f"/v1/compare/{task.name}",
                id=f"compare_{task.name}",
                tag="compare",
                summary=f"Compare {task.name} models",
                description="Several models on the same rows, with a paired test and a verdict for each difference.",
                task=task.name,
                request=compare_request(task),
                example=comparison_example(task),
                reply=CompareReply,
            )
