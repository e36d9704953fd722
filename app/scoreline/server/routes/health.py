"""What an orchestrator and a monitor ask."""

from typing import Literal

from fastapi import APIRouter, Request
from fastapi.responses import PlainTextResponse
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4
from pydantic import BaseModel

from scoreline.core.errors import Unavailable
from scoreline.server.guards import monitoring

router = APIRouter(tags=["operations"])


class Health(BaseModel):
    status: Literal["ok"]


@router.head("/healthz", include_in_schema=False)
@router.get("/healthz", operation_id="health", summary="Liveness")
async def health() -> Health:
    """Answers for as long as the process can answer at all."""
    return Health(status="ok")


@router.head("/readyz", include_in_schema=False)
@router.get("/readyz", operation_id="readiness", summary="Readiness")
async def readiness(request: Request) -> Health:
    """Fails with 503 once the server has been told to stop. Being busy does not fail it."""
    if request.app.state.is_stopping:
        raise Unavailable("stopping", "The server is shutting down. Send requests to another replica.")
    return Health(status="ok")


@router.get("/metrics", operation_id="prometheus", summary="Prometheus metrics", response_class=PlainTextResponse)
def prometheus() -> PlainTextResponse:
    """Requests, latency, rows, queues and refusals, summed over all workers."""
    return PlainTextResponse(monitoring.exposition(), media_type=CONTENT_TYPE_PLAIN_0_0_4)
