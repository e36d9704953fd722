"""What a worker process does: it answers one order after another, until it is killed."""

import gc
import multiprocessing
import os
import shutil
import signal
import tempfile
import threading
import time
import traceback
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cache
from multiprocessing.connection import Connection
from pathlib import Path
from pkgutil import resolve_name
from typing import Any, NamedTuple

from threadpoolctl import threadpool_limits

from scoreline.core.errors import Invalid, Refusal
from scoreline.datasets.backend import Backend
from scoreline.readers.upload import Upload
from scoreline.server.jobs.bodies import SharedBody
from scoreline.server.jobs.machine import keep_freed_memory, release_freed_memory
from scoreline.service.steps import Prepared, as_refusal, prepare
from scoreline.service.verb import Verb

BRIEF_SECONDS = 0.005
IDLE_SECONDS = 10
"""After this long with no order, a worker gives its freed memory back."""

verb_at: Callable[[str], Verb[Any, Any]] = cache(resolve_name)


@dataclass(frozen=True)
class Order:
    """A request, as it is sent to a worker."""

    verb: str
    """Where its verb is declared, as `module:name`."""

    subject: str
    upload: Upload
    backend: Backend
    accepted_format: str = ""
    wants_progress: bool = False
    shared_body: SharedBody | None = None
    """Stands for the upload's own body, if that is long."""

    def prepared(self) -> Prepared[Any]:
        verb = verb_at(self.verb)
        upload = replace(self.upload, body=self.shared_body.mapped()) if self.shared_body else self.upload
        prepared = prepare(verb, verb.find(self.subject), upload, self.backend, self.accepted_format)
        if self.wants_progress and prepared.format.media_type != "application/json":
            raise Invalid("conflict", "Events carry JSON. Ask for format json or rows, or for no events.", "format")
        return prepared


class WrittenReply(NamedTuple):
    content: bytes
    media_type: str
    headers: Mapping[str, str]
    rows: int | None
    is_tiny: bool = False
    """Whether it asked only for plain values, and was answered at once."""


class Failure(Exception):
    """A fault of ours. Its arguments say what it was and where, without a message, which may quote a user's data."""

    @classmethod
    def of(cls, error: BaseException) -> "Failure":
        if isinstance(error, Failure):
            return error
        frames = list(traceback.walk_tb(error.__traceback__))[-12:]
        places = (f"{frame.f_globals.get('__name__')}:{line} in {frame.f_code.co_name}" for frame, line in frames)
        return cls(type(error).__name__, *places)


def reply_to(prepared: Prepared[Any]) -> WrittenReply:
    answer = prepared.run()
    chosen = prepared.format
    return WrittenReply(chosen.write(answer), chosen.media_type, chosen.headers, getattr(answer, "n", None))


def work(front: Connection, folder: str, kept_bytes: int) -> None:
    """For each order: any progress, then a `Refusal`, a `Failure`, or a `WrittenReply` followed by its content."""
    _settle(folder, kept_bytes)
    with suppress(EOFError, ConnectionError):
        while True:
            if not front.poll(IDLE_SECONDS):
                release_freed_memory()
            _answer(front, front.recv())


def _answer(front: Connection, order: Order) -> None:
    start = time.perf_counter()
    if order.wants_progress:
        order = replace(order, backend=replace(order.backend, report=lambda *progress: front.send(progress)))
    try:
        prepared = order.prepared()
        reply = reply_to(prepared)
        is_tiny = time.perf_counter() - start < BRIEF_SECONDS and prepared.kind is not None
    except (Refusal, MemoryError) as error:
        front.send(as_refusal(error))
    except BaseException as error:  # A panic in a Rust library is not an Exception.
        front.send(Failure.of(error))
    else:
        front.send(reply._replace(content=b"", is_tiny=is_tiny))
        # Pickled, a large reply would be copied on both sides.
        front.send_bytes(reply.content)


def _settle(folder: str, kept_bytes: int) -> None:
    # A terminal or systemd signals every process of the server. The front lets the jobs finish, and then ends this one.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    signal.signal(signal.SIGTERM, signal.SIG_IGN)
    threading.Thread(target=_end_with_the_front, args=(folder,), daemon=True).start()
    # If memory runs out between two looks at it, Linux kills a worker and spares the front.
    with suppress(OSError):
        Path("/proc/self/oom_score_adj").write_text("1000")
    # A job that is killed cannot remove its temporary files, so the front removes this folder.
    tempfile.tempdir = os.environ["TMPDIR"] = folder
    # A full collection would otherwise walk every schema and module, and so copy the pages that workers share.
    gc.freeze()
    # BLAS's own threads would spin waiting for each other whenever another job has a core.
    threadpool_limits(1, "blas")
    keep_freed_memory(kept_bytes)


def _end_with_the_front(folder: str) -> None:
    if front := multiprocessing.parent_process():
        front.join()
        shutil.rmtree(folder, ignore_errors=True)
        os._exit(1)
