"""The routes that score nothing: health, the catalogue, and the pages, which load nothing from any other host."""

from typing import Annotated, Literal

from fastapi import APIRouter, Depends, Path, Request, Response
from fastapi.responses import PlainTextResponse
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4
from pydantic import BaseModel
from starlette.staticfiles import StaticFiles

from scoreline.core.catalogue import METRICS, find_scorer
from scoreline.core.errors import Invalid, Unavailable, quote
from scoreline.schemas.catalogue import Catalogue, CatalogueMetric, describe
from scoreline.server import monitoring

operations = APIRouter(tags=["operations"])


class Health(BaseModel):
    status: Literal["ok"]


@operations.head("/healthz", include_in_schema=False)
@operations.get("/healthz", operation_id="health", summary="Liveness")
async def health() -> Health:
    """Answers for as long as the process can answer at all."""
    return Health(status="ok")


@operations.head("/readyz", include_in_schema=False)
@operations.get("/readyz", operation_id="readiness", summary="Readiness")
async def readiness(request: Request) -> Health:
    """Fails with 503 once the server has been told to stop. Being busy does not fail it."""
    if request.app.state.is_stopping:
        raise Unavailable("stopping", "The server is shutting down. Send requests to another replica.")
    return Health(status="ok")


@operations.get("/metrics", operation_id="prometheus", summary="Prometheus metrics", response_class=PlainTextResponse)
def prometheus() -> PlainTextResponse:
    """Requests, latency, rows, queues and refusals, summed over all workers."""
    return PlainTextResponse(monitoring.exposition(), media_type=CONTENT_TYPE_PLAIN_0_0_4)


def _refuse_parameters(request: Request) -> None:
    for name in request.query_params:
        raise Invalid("unknown_field", f"Unknown parameter {quote(name)}. The catalogue takes none.", name)


catalogue = APIRouter(tags=["catalogue"], dependencies=[Depends(_refuse_parameters)])


@catalogue.get("/v1/metrics", operation_id="list_metrics")
def list_metrics() -> Catalogue:
    """Every metric, with its options, direction and bounds."""
    return Catalogue(metrics=[describe(metric) for metric in METRICS])


@catalogue.get("/v1/metrics/{name}", operation_id="describe_metric")
def describe_metric(name: Annotated[str, Path(examples=["roc_auc"])]) -> CatalogueMetric:
    """One metric, by its name or any alias."""
    return describe(find_scorer(name).metric)


FILES = StaticFiles(
    packages=[("scoreline.server", "web"), ("scoreline.writers.report", "static"), ("fastapi_offline", "static")]
)
"""The last package carries Swagger UI."""

PAGE_HEADERS = {
    "Content-Security-Policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; connect-src 'self'; img-src 'self' blob: data:; "
        "base-uri 'none'; form-action 'none'; frame-ancestors 'none'"
    ),
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "no-referrer",
    # The names hold no version, so a browser must ask whether its copy is current.
    "Cache-Control": "no-cache",
}

pages = APIRouter(include_in_schema=False)


@pages.api_route("/assets/{name}", methods=["GET", "HEAD"])
async def asset(name: str, request: Request) -> Response:
    # Ranges are optional, and Starlette would refuse a bad one in plain text.
    request.scope["headers"] = [header for header in request.scope["headers"] if header[0] != b"range"]
    response = await FILES.get_response(name, request.scope)
    response.headers.update(PAGE_HEADERS)
    return response


@pages.api_route("/", methods=["GET", "HEAD"])
async def page(request: Request) -> Response:
    return await asset("index.html", request)


@pages.api_route("/docs", methods=["GET", "HEAD"])
async def explorer(request: Request) -> Response:
    return await asset("explorer.html", request)
