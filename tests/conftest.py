import os
import shutil
from contextlib import ExitStack

import pytest

from tests.postgres import FOLDERS, running_postgres
from tests.servers import running_server


@pytest.fixture(scope="session")
def server():
    """One real server with default settings: `.url`, `.client`, `.process`, `.log()`."""
    with running_server() as shared:
        yield shared


@pytest.fixture(scope="session")
def client(server):
    return server.client


@pytest.fixture
def serve():
    """Start a server for this test: `serve(api_keys="k").client`, `serve("--workers", "2", env={...})`."""
    with ExitStack() as stack:
        yield lambda *arguments, **settings: stack.enter_context(running_server(*arguments, **settings))


@pytest.fixture(scope="session")
def program():
    """The path of a program that a test needs. Without it the test skips, but in CI it fails."""

    def find(*names):
        search_path = os.pathsep.join([os.environ["PATH"], "/usr/sbin", *FOLDERS])
        for name in names:
            if path := shutil.which(name, path=search_path):
                return path
        give_up = pytest.fail if os.environ.get("CI") == "true" else pytest.skip
        return give_up(f"{names[0]} is not installed")

    return find


@pytest.fixture(scope="module")
def postgres(program):
    with running_postgres(program("initdb")) as database:
        yield database


@pytest.fixture(scope="session")
def anyio_backend():
    """For tests marked `anyio`."""
    return "asyncio"
