"""What the process does as it starts and stops."""

import asyncio
import gc
import importlib
import logging
import multiprocessing
import signal
import sys
import threading
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from types import FrameType

from fastapi import FastAPI
from threadpoolctl import threadpool_limits

from scoreline.server.guards.allocator import keep_freed_memory

SWITCH_SECONDS = 0.001


@asynccontextmanager
async def lifespan(app: FastAPI) -> AsyncIterator[None]:
    # Uvicorn's own line would be a second one, and it quotes the query string, which holds users' labels.
    logging.getLogger("uvicorn.access").disabled = True
    # The event loop waits this long for the interpreter each time that it wakes beside a computing thread.
    sys.setswitchinterval(SWITCH_SECONDS)
    # A full collection would otherwise walk every schema and module, with all requests waiting.
    gc.freeze()
    # Each job has one core. BLAS's own threads would spin waiting for each other whenever the rest are busy.
    threadpool_limits(1, "blas")
    keep_freed_memory()
    _notice_sigterm(app)
    _stop_with_parent()
    # Every large JSON body needs it. Loaded first, it would delay the start; loaded on demand, the first such body.
    threading.Thread(target=importlib.import_module, args=("pyarrow.compute",), name="loader").start()
    with app.state.log.flowing():
        yield


def _stop_with_parent() -> None:
    """A supervisor that is killed cannot stop its workers, which would keep the port from its successor."""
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
