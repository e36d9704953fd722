import asyncio
import socket

import psutil
import pytest

from tests.servers import wait_until
from tests.service.harness import (
    MEBIBYTE,
    PUPPET,
    assert_problem,
    finish_request,
    in_process,
    paused,
    sample,
    start_request,
    until,
    wait_for_sample,
)


@pytest.mark.parametrize(
    ("size", "query", "place"),
    [
        (3000, "", "MainThread"),
        (3000, "seconds=0.001", "MainThread"),
        (3000, "seconds=0.001&times=10", "quick"),
        (3000, "seconds=0.1&times=10", "heavy"),
        (3000, "bytes=200000", "MainThread"),
        (3000, "bytes=1000000", "quick"),
        (3000, "bytes=20000000", "heavy"),
        (200_000, "", "quick"),
        (200_000, "bytes=400000", "quick"),
        (5 * MEBIBYTE, "", "heavy"),
    ],
)
def test_a_job_runs_where_its_size_and_announcements_put_it(tight, size, query, place):
    reply = tight.client.post(f"/v1/puppet?{query}", content=bytes(size)).json()
    assert (reply["place"], reply["size"]) == (place, size)
    assert sample(tight, "pool_used") == 0


def test_a_job_that_announced_nothing_leaves_the_event_loop_at_a_checkpoint(tight, gate):
    connection = start_request(tight, f"until={gate}")
    wait_for_sample(tight, "pool_used", 1, pool="quick_slots")
    gate.touch()
    assert finish_request(connection)[1]["place"] == "quick"


def test_a_slow_library_is_loaded_off_the_event_loop(tight):
    places = [tight.client.post("/v1/puppet?import=scipy.constants").json()["place"] for _ in range(2)]
    assert places == ["quick", "MainThread"]


def test_too_much_work_is_refused_by_name(tight):
    problem = assert_problem(tight.client.post("/v1/puppet?seconds=3&times=4"), 422, "limit_exceeded")
    assert "10 seconds" in problem["detail"]
    assert "a long think" in problem["detail"]


def test_data_that_the_memory_cannot_hold_is_refused(tight):
    problem = assert_problem(tight.client.post(f"/v1/puppet?bytes={512 * MEBIBYTE}"), 413, "memory_limit")
    assert "an unpacked body" in problem["detail"]


def test_briefly_written_values_count_at_their_size_in_memory(tight):
    labels = "[" + "0,1," * 2_000_000 + "0]"
    reply = tight.client.post("/v1/metrics/accuracy", content=f'{{"y_true": {labels}, "y_pred": {labels}}}')
    assert "8,000,002 values" in assert_problem(reply, 413, "memory_limit")["detail"]


def test_a_full_queue_refuses_heavy_requests_and_holds_up_no_others(tight, gate):
    running = start_request(tight, f"seconds=1&until={gate}")
    wait_for_sample(tight, "pool_used", 1, pool="heavy_slots")
    waiting = start_request(tight, "seconds=1")
    wait_for_sample(tight, "queue_length", 1, pool="heavy_slots")

    refused = tight.client.post("/v1/puppet?seconds=1")
    assert_problem(refused, 503, "busy")
    assert int(refused.headers["retry-after"]) > 0
    assert tight.client.post("/v1/puppet").status_code == 200
    assert tight.client.post("/v1/puppet?seconds=0.1", content=bytes(MEBIBYTE)).status_code == 200
    assert tight.client.get("/readyz").status_code == 200

    gate.touch()
    assert [finish_request(connection)[0] for connection in (running, waiting)] == [200, 200]


def test_clients_that_leave_give_back_their_slot_and_their_place_in_the_queue(tight, gate):
    with start_request(tight, f"seconds=1&until={gate}"):
        wait_for_sample(tight, "pool_used", 1, pool="heavy_slots")
        with start_request(tight, body=bytes(5 * MEBIBYTE)):
            wait_for_sample(tight, "queue_length", 1)
        wait_for_sample(tight, "queue_length", 0)
    wait_for_sample(tight, "pool_used", 0)
    assert "Traceback" not in tight.log()


@pytest.mark.anyio
async def test_waiting_and_computing_both_end(gate):
    client, capacity = in_process(compute_slots=1, queue_seconds=0.05, deadline_seconds=0.05)
    running = asyncio.create_task(client.post(f"/v1/puppet?deaf_until={gate}", content=bytes(5 * MEBIBYTE)))
    await until(lambda: capacity.heavy.slots.used)
    assert_problem(await client.post("/v1/puppet?seconds=1"), 503, "busy")
    await asyncio.sleep(0.05)
    gate.touch()
    assert_problem(await running, 503, "deadline_exceeded")


@pytest.mark.anyio
async def test_a_job_that_finds_no_more_memory_waits_for_it(gate):
    client, capacity = in_process(compute_slots=2, memory_bytes="512MiB")
    first = asyncio.create_task(client.post(f"/v1/puppet?bytes={20 * MEBIBYTE}&until={gate}"))
    await until(lambda: capacity.heavy.slots.used)
    second = asyncio.create_task(client.post(f"/v1/puppet?seconds=1&bytes={20 * MEBIBYTE}", content=b"small"))
    await until(lambda: capacity.heavy.memory.queue)
    gate.touch()
    assert [reply.status_code for reply in await asyncio.gather(first, second)] == [200, 200]


def test_sigterm_fails_readiness_finishes_the_work_and_exits(serve, gate):
    server = serve(command=PUPPET, drain_seconds=1)
    running = start_request(server, f"seconds=1&until={gate}")
    wait_for_sample(server, "pool_used", 1, pool="heavy_slots")
    # The signal and the question wait together for the server to go on, so the second of draining cannot be missed.
    with paused(psutil.Process(server.process.pid)):
        server.process.terminate()
        asking = socket.create_connection(("127.0.0.1", server.port), timeout=20)
        asking.sendall(b"GET /readyz HTTP/1.1\r\nhost: test\r\n\r\n")
    status, problem = finish_request(asking)
    assert (status, problem["code"]) == (503, "stopping")
    wait_until(lambda: "Waiting for connections to close" in server.log())
    gate.touch()
    assert finish_request(running)[0] == 200
    assert server.process.wait(20) == 0
    assert '"path":"/v1/puppet","status":200' in server.log()
