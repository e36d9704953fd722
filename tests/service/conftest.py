import pytest

from tests.servers import running_server
from tests.service.harness import MEBIBYTE, PUPPET


@pytest.fixture(scope="session")
def tight():
    """A server with one heavy slot, a queue of one, and little patience."""
    limits = {"max_body_bytes": 24 * MEBIBYTE, "memory_bytes": "512MiB"}
    with running_server(command=PUPPET, compute_slots=1, queue_length=1, stall_seconds=1.5, **limits) as server:
        yield server


@pytest.fixture
def gate(tmp_path):
    """Jobs sent with `until={gate}` run until `gate.touch()`."""
    path = tmp_path / "open"
    yield path
    path.touch()
