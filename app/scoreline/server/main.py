"""The application, `scoreline.server.main:app`, and what its process does as it starts and stops."""

import asyncio
import gc
import logging
import multiprocessing
import signal
import sys
import threading
from collections.abc import AsyncIterator, Iterable
from contextlib import asynccontextmanager
from types import FrameType

from fastapi import FastAPI
from fastapi.exceptions import RequestValidationError
from starlette.exceptions import HTTPException

from scoreline.datasets.backend import MOST_THREADS, Backend, Sizes
from scoreline.server import routes
from scoreline.server.endpoint import Endpoint, VerbRoute
from scoreline.server.guards.layers import layers
from scoreline.server.jobs.admission import Admission
from scoreline.server.jobs.machine import keep_freed_memory, usable_cores
from scoreline.server.jobs.worker import verb_at
from scoreline.server.monitoring import Log
from scoreline.server.openapi import document as specification
from scoreline.server.problems import pass_on
from scoreline.server.settings import Settings, load_settings
from scoreline.service.verbs import DECLARED_AT

SERVED = (*DECLARED_AT.values(), "scoreline.server.page.answer:VERB")
SWITCH_SECONDS = 0.001
KEPT_BYTES = 16 << 20


def create_app(settings: Settings, verbs: Iterable[str] = SERVED) -> FastAPI:
    log = Log()
    app = FastAPI(
        title="Scoreline",
        openapi_url=None,
        redirect_slashes=False,
        # FastAPI's own telemetry is looked up on every request, and would export query strings and error messages.
        telemetry={"tracing": False, "metrics": False, "logs": False, "auto_configure": False},
        lifespan=_lifespan,
        middleware=layers(settings, log),
        exception_handlers={HTTPException: pass_on, RequestValidationError: pass_on},
    )
    app.state.log = log
    app.state.is_stopping = False
    app.state.admission = admission = Admission(settings)
    threads = min(max(usable_cores() // settings.workers, 1), MOST_THREADS)
    sizes = Sizes(held_bytes=min(Sizes.held_bytes, admission.supervisor.ceiling // 3))
    backend = Backend(
        settings.data_root,
        settings.scheduler,
        threads,
        sizes=sizes,
        databases={name: address.get_secret_value() for name, address in settings.databases.items()},
        query_seconds=settings.deadline_seconds,
    )
    for verb in verbs:
        app.router.routes.append(VerbRoute(verb_at(verb).path, Endpoint(verb, backend, admission), methods=["POST"]))
    for router in (routes.catalogue, specification.router, routes.operations, routes.pages):
        app.include_router(router)
    return app


@asynccontextmanager
async def _lifespan(app: FastAPI) -> AsyncIterator[None]:
    # Uvicorn's own line would be a second one, and it quotes the query string, which holds users' labels.
    logging.getLogger("uvicorn.access").disabled = True
    # A thread that watches a job waits this long for the interpreter each time that it wakes beside a busy event loop.
    sys.setswitchinterval(SWITCH_SECONDS)
    # A full collection would otherwise walk every schema and module, with all requests waiting.
    gc.freeze()
    keep_freed_memory(KEPT_BYTES)
    _notice_sigterm(app)
    _stop_with_parent()
    supervisor = app.state.admission.supervisor
    await asyncio.to_thread(supervisor.warm_up)
    with app.state.log.flowing():
        yield
    supervisor.close()


def _stop_with_parent() -> None:
    """With `--workers`, a parent that is killed cannot stop its servers, which would keep the port from a new one."""
    if (parent := multiprocessing.parent_process()) and sys.platform != "win32":
        loop = asyncio.get_running_loop()

        def stop() -> None:
            loop.remove_reader(parent.sentinel)
            signal.raise_signal(signal.SIGTERM)

        loop.add_reader(parent.sentinel, stop)


def _notice_sigterm(app: FastAPI) -> None:
    """Uvicorn tells an application of a shutdown only after the last request, too late for readiness."""
    stop_server = signal.getsignal(signal.SIGTERM)
    if callable(stop_server) and threading.current_thread() is threading.main_thread():

        def stop(number: int, frame: FrameType | None) -> None:
            app.state.is_stopping = True
            stop_server(number, frame)

        signal.signal(signal.SIGTERM, stop)


app = create_app(load_settings())
