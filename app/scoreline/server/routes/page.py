"""Serves the page and the API explorer. Both load nothing from any other host."""

from fastapi import APIRouter, Request, Response
from starlette.staticfiles import StaticFiles

FILES = StaticFiles(
    packages=[("scoreline.server", "web"), ("scoreline.writers.report", "static"), ("fastapi_offline", "static")]
)
"""The last package carries Swagger UI."""

HEADERS = {
    "Content-Security-Policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; connect-src 'self'; img-src 'self' blob: data:; "
        "base-uri 'none'; form-action 'none'; frame-ancestors 'none'"
    ),
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "no-referrer",
    # The names hold no version, so a browser must ask whether its copy is current.
    "Cache-Control": "no-cache",
}

router = APIRouter(include_in_schema=False)


@router.api_route("/assets/{name}", methods=["GET", "HEAD"])
async def asset(name: str, request: Request) -> Response:
    # Ranges are optional, and Starlette would refuse a bad one in plain text.
    request.scope["headers"] = [header for header in request.scope["headers"] if header[0] != b"range"]
    response = await FILES.get_response(name, request.scope)
    response.headers.update(HEADERS)
    return response


@router.api_route("/", methods=["GET", "HEAD"])
async def page(request: Request) -> Response:
    return await asset("index.html", request)


@router.api_route("/docs", methods=["GET", "HEAD"])
async def explorer(request: Request) -> Response:
    return await asset("explorer.html", request)
