"""The application: `uvicorn app.main:app`."""

from fastapi import FastAPI, Request
from pydantic import ValidationError
from starlette.exceptions import HTTPException

from app.core.errors import Refusal
from app.routes import health
from app.routes.problems import ProblemResponse, problem_from
from app.settings import Settings, load_settings


async def refuse(request: Request, error: Exception) -> ProblemResponse:
    return ProblemResponse(problem_from(error), getattr(error, "headers", None))


def create_app(settings: Settings) -> FastAPI:
    app = FastAPI(title="Scoreline", openapi_url=None, docs_url=None, redoc_url=None, redirect_slashes=False)
    app.state.settings = settings

    app.include_router(health.router)

    for kind in (Refusal, ValidationError, HTTPException, Exception):
        app.add_exception_handler(kind, refuse)
    return app


app = create_app(load_settings())
