import pytest

from tests.servers import running_server, wait_until
from tests.service.harness import MEBIBYTE, PUPPET


@pytest.fixture(scope="session")
def tight():
    """A server with one heavy slot, a queue of one, and little patience."""
    limits = {"max_body_bytes": 24 * MEBIBYTE, "max_work_seconds": 10, "memory_bytes": "512MiB"}
    with running_server(command=PUPPET, compute_slots=1, queue_length=1, stall_seconds=1.5, **limits) as server:
        # A kind of job keeps off the event loop until it has been seen to be brief.
        wait_until(lambda: server.client.post("/v1/puppet").json()["place"] == "loop")
        yield server


@pytest.fixture
def gate(tmp_path):
    """Jobs sent with `until={gate}` run until `gate.touch()`."""
    path = tmp_path / "open"
    yield path
    path.touch()
