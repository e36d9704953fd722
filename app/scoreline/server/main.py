"""The application: `uvicorn scoreline.server.main:app`."""

from fastapi import FastAPI
from fastapi.exceptions import RequestValidationError
from starlette.exceptions import HTTPException
from starlette.routing import Route

from scoreline.datasets.backend import MOST_THREADS, Backend
from scoreline.server.guards.container import usable_cores
from scoreline.server.guards.layers import layers
from scoreline.server.guards.log import Log
from scoreline.server.lifespan import lifespan
from scoreline.server.openapi import document as specification
from scoreline.server.page.answer import VERB as PAGE
from scoreline.server.problems import pass_on
from scoreline.server.routes import catalogue, health, page, verbs
from scoreline.server.running import Admission
from scoreline.server.settings import Settings, load_settings


def create_app(settings: Settings) -> FastAPI:
    log = Log()
    app = FastAPI(
        title="Scoreline",
        openapi_url=None,
        redirect_slashes=False,
        # FastAPI's own telemetry is looked up on every request, and would export query strings and error messages.
        telemetry={"tracing": False, "metrics": False, "logs": False, "auto_configure": False},
        lifespan=lifespan,
        middleware=layers(settings, log),
        exception_handlers={HTTPException: pass_on, RequestValidationError: pass_on},
    )
    app.state.admission = Admission(settings)
    threads = min(max(usable_cores() // settings.workers, 1), MOST_THREADS)
    backend = Backend(settings.data_root, settings.scheduler, threads)
    app.state.log = log
    app.state.is_stopping = False

    app.router.routes += verbs.routes(backend, app.state.admission)
    app.router.routes.append(Route(PAGE.path, verbs.Endpoint(PAGE, backend, app.state.admission), methods=["POST"]))
    app.include_router(catalogue.router)
    app.include_router(specification.router)
    app.include_router(health.router)
    app.include_router(page.router)
    return app


app = create_app(load_settings())
