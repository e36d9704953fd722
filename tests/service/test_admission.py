"""Where a job runs, and what stops it."""

import gzip
import os
import signal
import socket
import sys
from pathlib import Path

import psutil
import pytest

from tests.servers import wait_until
from tests.service.harness import (
    MEBIBYTE,
    PUPPET,
    assert_problem,
    finish_request,
    logged,
    paused,
    sample,
    start_request,
    wait_for_sample,
)

LARGE = bytes(5 * MEBIBYTE)


@pytest.fixture
def starts(tmp_path):
    """Jobs sent with `starts={starts}` write a line here as they start: their process, and a temporary file."""
    (path := tmp_path / "starts").touch()
    return path


def started(starts, count):
    wait_until(lambda: starts.read_text().count("\n") >= count)
    return [int(line.split()[0]) for line in starts.read_text().splitlines()]


def is_gone(pid):
    try:
        return psutil.Process(pid).status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def is_in_front(server, query, body=b"1"):
    return server.client.post(f"/v1/puppet?{query}", content=body).json()["pid"] == server.process.pid


def test_only_a_short_text_of_a_kind_that_was_brief_is_answered_by_the_front(tight):
    assert not is_in_front(tight, "kind=plain")
    wait_until(lambda: is_in_front(tight, "kind=plain"))
    for body in (b"1" * 40_000, gzip.compress(b"1"), b'{"indices": [0]}', rb'{"\u0069ndices": [0]}'):
        assert not is_in_front(tight, "kind=plain", body)
    assert not any(is_in_front(tight, query) for query in ("no=kind", "kind=plain&format=rows") for _ in range(20))


def test_a_worker_sees_each_body_and_nothing_of_the_one_before(tight):
    for byte, size in ((1, 3_000_000), (2, 100_000), (3, 6_000_000), (4, 70_000)):
        reply = tight.client.post("/v1/puppet", content=bytes([byte]) * size).json()
        assert (reply["size"], reply["sum"]) == (size, byte * size // 1000)
    assert sample(tight, "pool_used") == 0


@pytest.mark.parametrize("query", ["hold=1000&until=/never", "fail=memory"])
def test_a_job_that_does_not_fit_alone_is_refused_by_name(tight, query):
    assert "source" in assert_problem(tight.client.post(f"/v1/puppet?{query}"), 413, "memory_limit")["detail"]
    assert tight.client.post("/v1/puppet?hold=100").json()["held"] == 100


def test_of_two_jobs_that_do_not_fit_together_the_younger_runs_again(serve, gate, starts):
    server = serve(command=PUPPET, memory_bytes="1GiB", compute_slots=2)
    older = start_request(server, f"hold=400&until={gate}&starts={starts}", LARGE)
    (first,) = started(starts, 1)
    younger = start_request(server, f"hold=400&until={gate}", LARGE)
    wait_for_sample(server, "queue_length", 1, pool="heavy_slots")
    assert server.client.post("/v1/puppet").status_code == 200
    gate.touch()
    assert finish_request(older)[1]["pid"] == first
    assert finish_request(younger)[1]["size"] == len(LARGE)


def test_a_job_that_fits_alone_is_not_called_too_large_beside_small_ones(serve, gate, starts):
    server = serve(command=PUPPET, memory_bytes="1GiB", compute_slots=8)
    assert server.client.post("/v1/puppet?hold=550").status_code == 200
    small = [start_request(server, f"until={gate}&starts={starts}") for _ in range(6)]
    started(starts, 6)
    assert_problem(server.client.post(f"/v1/puppet?hold=550&until={gate}"), 503, "busy")
    gate.touch()
    assert [finish_request(connection)[0] for connection in small] == [200] * 6


def test_a_worker_is_kept_warm_until_it_has_grown(tight):
    pids = [tight.client.post(f"/v1/puppet?leak={size}").json()["pid"] for size in (100, 0, 0, 100, 0)]
    assert pids[0] != pids[1]
    assert pids[3] != pids[4]
    assert pids[2] in (pids[1], pids[3])
    assert is_gone(pids[3])


def test_a_crash_costs_one_request_and_nothing_else(tight, gate, starts):
    beside = start_request(tight, f"until={gate}&starts={starts}", LARGE)
    started(starts, 1)
    reply = tight.client.post("/v1/puppet?fail=crash")
    assert_problem(reply, 500, "worker_died")
    assert str(-signal.SIGSEGV) in logged(tight, reply)["failure"][0]
    gate.touch()
    assert finish_request(beside)[0] == 200


def test_a_worker_that_is_killed_while_idle_costs_nothing(tight):
    for _ in range(5):
        os.kill(tight.client.post("/v1/puppet").json()["pid"], signal.SIGKILL)
    assert tight.client.post("/v1/puppet").status_code == 200


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux has this setting")
def test_the_kernel_would_kill_a_worker_before_the_front(tight):
    pids = tight.client.post("/v1/puppet").json()["pid"], tight.process.pid
    worker, front = (int(Path(f"/proc/{pid}/oom_score_adj").read_text()) for pid in pids)
    assert worker == 1000 > front


def test_a_full_queue_refuses_heavy_requests_and_holds_up_no_others(tight, gate):
    running = start_request(tight, f"until={gate}", LARGE)
    wait_for_sample(tight, "pool_used", 1, pool="heavy_slots")
    waiting = start_request(tight, body=LARGE)
    wait_for_sample(tight, "queue_length", 1, pool="heavy_slots")

    refused = tight.client.post("/v1/puppet", content=LARGE)
    assert_problem(refused, 503, "busy")
    assert int(refused.headers["retry-after"]) > 0
    assert tight.client.post("/v1/puppet", content=bytes(MEBIBYTE)).status_code == 200
    assert tight.client.get("/readyz").status_code == 200

    gate.touch()
    assert [finish_request(connection)[0] for connection in (running, waiting)] == [200, 200]


def test_long_jobs_with_short_bodies_make_way_for_a_small_one(serve, gate, starts):
    server = serve(command=PUPPET, compute_slots=1)
    long = [start_request(server, f"until={gate}&starts={starts}") for _ in range(5)]
    started(starts, 5)
    assert server.client.post("/v1/puppet").status_code == 200
    gate.touch()
    assert [finish_request(connection)[0] for connection in long] == [200] * 5


def test_a_client_that_leaves_stops_its_job_and_gives_back_its_place(tight, gate, starts):
    with start_request(tight, f"until={gate}&starts={starts}", LARGE):
        (pid,) = started(starts, 1)
        with start_request(tight, body=LARGE):
            wait_for_sample(tight, "queue_length", 1)
        wait_for_sample(tight, "queue_length", 0)
    wait_for_sample(tight, "pool_used", 0)
    assert is_gone(pid)
    assert not Path(starts.read_text().split()[1]).exists()
    assert "Traceback" not in tight.log()


def test_waiting_and_computing_both_end(serve, gate, starts):
    server = serve(command=PUPPET, compute_slots=1, queue_seconds=0.05, deadline_seconds=3)
    running = start_request(server, f"until={gate}&starts={starts}", LARGE)
    (pid,) = started(starts, 1)
    assert_problem(server.client.post("/v1/puppet", content=LARGE), 503, "busy")
    assert finish_request(running)[1]["code"] == "deadline_exceeded"
    assert is_gone(pid)


def test_no_worker_outlives_a_front_that_is_killed(serve, gate, starts):
    server = serve(command=PUPPET)
    with start_request(server, f"until={gate}&starts={starts}"):
        started(starts, 1)
        family = psutil.Process(server.process.pid).children(recursive=True)
        server.process.kill()
        wait_until(lambda: all(is_gone(member.pid) for member in family))
    assert not Path(starts.read_text().split()[1]).parent.exists()


def test_sigterm_to_every_process_fails_readiness_finishes_the_work_and_exits(serve, gate, starts):
    server = serve(command=PUPPET, drain_seconds=1)
    running = start_request(server, f"until={gate}&starts={starts}")
    started(starts, 1)
    # The signal and the question wait together for the server to go on, so the second of draining cannot be missed.
    with paused(front := psutil.Process(server.process.pid)):
        for member in (front, *front.children(recursive=True)):
            member.terminate()
        asking = socket.create_connection(("127.0.0.1", server.port), timeout=20)
        asking.sendall(b"GET /readyz HTTP/1.1\r\nhost: test\r\n\r\n")
    status, problem = finish_request(asking)
    assert (status, problem["code"]) == (503, "stopping")
    wait_until(lambda: "Waiting for connections to close" in server.log())
    gate.touch()
    assert finish_request(running)[0] == 200
    assert server.process.wait(20) == 0
    assert '"path":"/v1/puppet","status":200' in server.log()
