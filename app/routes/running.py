"""Receive a body and run a job on it."""

from collections.abc import Callable

from starlette.concurrency import run_in_threadpool
from starlette.requests import Request
from starlette.responses import Response

from app.formats.upload import Upload


async def respond(request: Request, job: Callable[[Upload], Response]) -> Response:
    """Run a pure job on the request's body. The job reports its rows with `work.scored`, and may raise a refusal."""
    headers, limit = request.headers, request.app.state.settings.max_body_bytes
    query = request.query_params.multi_items()
    upload = Upload(
        await request.body(), headers.get("content-type", ""), headers.get("content-encoding", ""), query, limit
    )
    return job(upload) if len(upload.body) < 65536 else await run_in_threadpool(job, upload)
