"""Draws a Vega-Lite specification as SVG, and that as PNG, in a process of its own.

vl-convert and libvips cannot share the caller's process: their threads do not survive a fork, their settings are
global, and V8 aborts where it cannot reserve its address space. So each process that draws starts this module as a
child, which answers over its standard streams and ends when they close. `multiprocessing` would import the caller's
main module again.
"""

import atexit
import os
import pickle
import re
import signal
import subprocess
import sys
import threading
from contextlib import suppress
from functools import cache
from importlib.resources import files
from types import ModuleType
from typing import cast

from scoreline.core.errors import Invalid
from scoreline.core.limits import PLOT_PIXELS

SIZE = re.compile(rb'width="([0-9.]+)" height="([0-9.]+)"')
COMPRESSION = 3
"""Higher levels take longer than the drawing, to save a few kilobytes."""

FAILED = (
    "The process that draws pictures could not start, or was ended. It reserves about 50 GB of address space, nearly "
    "all unused, so a limit on that (ulimit -v) stops it. Lift any such limit, or ask for a format that needs no "
    "drawing: vega-lite for a plot, and json or text for a report."
)


def as_svg(specification: bytes) -> bytes:
    return RENDERER.ask(specification, None)


def as_png(svg: bytes, zoom: float) -> bytes:
    width, height = size_of(svg)
    PLOT_PIXELS.check(width * height * zoom**2, "zoom")
    return RENDERER.ask(svg, zoom)


def size_of(svg: bytes) -> tuple[float, float]:
    size = SIZE.search(svg)
    assert size is not None
    return float(size[1]), float(size[2])


class Renderer:
    """The child process. It is started on first use, and again if it has died."""

    def __init__(self) -> None:
        self.lock = threading.Lock()
        self.process: subprocess.Popen[bytes] | None = None

    def ask(self, source: bytes, zoom: float | None) -> bytes:
        with self.lock:
            try:
                answer = self._exchange(source, zoom)
            except (OSError, EOFError, pickle.UnpicklingError):
                self.stop()
                raise Invalid("drawing_failed", FAILED, "format") from None
            except BaseException:
                # After an interruption, the next caller would be handed this one's picture.
                self.stop()
                raise
        if isinstance(answer, str):
            raise RuntimeError(answer)
        return answer

    def _exchange(self, source: bytes, zoom: float | None) -> bytes | str:
        if self.process is None or self.process.poll() is not None:
            self.stop()
            self.process = subprocess.Popen(
                [sys.executable, "-P", "-m", __name__],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                # The libraries' warnings quote the text being drawn, and no log may hold users' data.
                stderr=subprocess.DEVNULL,
                env=os.environ | {"PYTHONPATH": os.pathsep.join(map(str, sys.path))},
            )
        assert self.process.stdin
        assert self.process.stdout
        # These buffers last for one exchange, so a fork inherits none that it could flush.
        with open(self.process.stdin.fileno(), "wb", closefd=False) as requests:
            pickle.dump((source, zoom), requests)
        with open(self.process.stdout.fileno(), "rb", closefd=False) as answers:
            return cast(bytes | str, pickle.load(answers))

    def stop(self) -> None:
        if self.process is not None:
            with self.process:
                self.process.kill()
            self.process = None

    def leave_to_parent(self) -> None:
        """A fork closes its copies of the pipes, and starts a child of its own if it draws."""
        if self.process and self.process.stdin and self.process.stdout:
            self.process.stdin.close()
            self.process.stdout.close()
            # Popen learns that it has no such child, and so does not warn that one was left running.
            self.process.poll()
        self.process = None
        self.lock = threading.Lock()


RENDERER = Renderer()
atexit.register(RENDERER.stop)
if sys.platform != "win32":
    os.register_at_fork(after_in_child=RENDERER.leave_to_parent)


def _serve() -> None:
    # Ctrl-C reaches the whole process group, and what it means is for the parent to decide.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    with open(os.dup(1), "wb") as answers, suppress(EOFError):
        # Nothing that a library prints may land among the answers.
        os.dup2(2, 1)
        while True:
            source, zoom = pickle.load(sys.stdin.buffer)
            try:
                answer: bytes | str = _draw(source) if zoom is None else _rasterise(source, zoom)
            except Exception as error:
                answer = repr(error)
            pickle.dump(answer, answers)
            answers.flush()


def _draw(specification: bytes) -> bytes:
    svg: str = _vl_convert().vegalite_to_svg(specification.decode())
    return svg.encode()


def _rasterise(svg: bytes, zoom: float) -> bytes:
    """libvips is several times quicker at this than vl-convert."""
    image = _vips().Image.svgload_buffer(svg, scale=zoom, access="sequential", unlimited=True)
    png: bytes = image.pngsave_buffer(compression=COMPRESSION, keep="none")
    return png


@cache
def _vl_convert() -> ModuleType:
    import vl_convert

    vl_convert.configure(allowed_base_urls=[], base_url=False, auto_google_fonts=False)
    return cast(ModuleType, vl_convert)


@cache
def _vips() -> ModuleType:
    import pyvips

    # The cache would keep users' pictures, and requests already run side by side.
    pyvips.cache_set_max(0)
    pyvips.concurrency_set(1)
    # Drawing a word is how libvips loads a font file, which then serves a machine that has no fonts.
    pyvips.Image.text("a", fontfile=str(files("fontpkg_arimo") / "files" / "Arimo[wght].ttf"))
    return cast(ModuleType, pyvips)


if __name__ == "__main__":
    _serve()
