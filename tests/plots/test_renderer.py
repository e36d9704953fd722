"""Drawing leaves the process that asks for it unharmed. Each test is a program of its own."""

import subprocess
import sys
import textwrap

import psutil
import pytest

START = """
import os, signal, sys
import scoreline
from scoreline.writers.plots.renderer import RENDERER

def draw(title="A"):
    fields = {"y_true": [0, 0, 1, 1], "y_score": [0.1, 0.4, 0.35, 0.8], "title": title}
    return [scoreline.plot("roc_curve", **fields, format=form).content for form in ("svg", "png")]
"""
posix = pytest.mark.skipif(sys.platform == "win32", reason="It needs fork or signals.")


def run(program):
    command = [sys.executable, "-W", "error::ResourceWarning", "-c", START + textwrap.dedent(program)]
    done = subprocess.run(command, capture_output=True, text=True, timeout=60)
    assert (done.returncode, done.stderr) == (0, "")
    return done.stdout


@posix
def test_a_fork_draws_after_its_parent_has_and_the_parent_goes_on():
    run("""
        import warnings
        warnings.filterwarnings("ignore", ".*fork", DeprecationWarning)
        first = draw()
        own = RENDERER.process.pid
        if not (child := os.fork()):
            signal.alarm(30)
            sys.exit(draw() != first)
        assert os.waitpid(child, 0)[1] == 0
        assert draw() == first and RENDERER.process.pid == own
    """)


@pytest.mark.skipif(sys.platform != "linux", reason="Only Linux enforces the limit.")
def test_a_limit_on_address_space_is_a_refusal():
    said = run("""
        import resource
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        resource.setrlimit(resource.RLIMIT_AS, (8_000_000 * 1024,) * 2)
        try:
            draw()
        except scoreline.Invalid as refusal:
            print(refusal.code, refusal)
    """)
    assert said.startswith("drawing_failed")
    assert "ulimit -v" in said


def test_the_callers_libraries_keep_their_settings():
    run("""
        import vl_convert
        before = vl_convert.get_config()
        draw()
        assert vl_convert.get_config() == before and "pyvips" not in sys.modules
    """)


def test_threads_get_their_own_pictures_and_a_dead_renderer_is_replaced():
    run("""
        from concurrent.futures import ThreadPoolExecutor
        titles = [f"Title{number}" for number in range(6)]
        first = list(ThreadPoolExecutor(3).map(draw, titles))
        assert all(title.encode() in svg for title, (svg, _) in zip(titles, first))
        RENDERER.process.kill()
        RENDERER.process.wait()
        assert draw(titles[0]) == first[0]
    """)


@posix
def test_an_interrupted_drawing_is_not_handed_to_the_next_caller():
    run("""
        import pickle
        from unittest import mock
        with mock.patch.object(pickle, "load", side_effect=KeyboardInterrupt):
            try:
                draw("Earlier")
            except KeyboardInterrupt:
                pass
        assert b"Later" in draw("Later")[0]
    """)


def test_the_renderer_ends_with_a_parent_that_had_no_time_to_stop_it():
    renderer = int(run("draw(); print(RENDERER.process.pid, flush=True); os._exit(0)"))
    for _ in range(100):
        try:
            if psutil.Process(renderer).status() == psutil.STATUS_ZOMBIE:
                return
            psutil.Process(renderer).wait(0.1)
        except psutil.NoSuchProcess:
            return
        except psutil.TimeoutExpired:
            continue
    pytest.fail("It is still running.")
