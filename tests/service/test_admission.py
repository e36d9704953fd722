import asyncio
import gzip
import socket
import uuid

import psutil
import pytest

from scoreline.server.guards import supervision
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
from tests.service.puppet import STARTED


@pytest.mark.parametrize(
    ("size", "query", "place"),
    [
        (3000, "", "loop"),
        (3000, "seconds=0.001&bytes=200000", "loop"),
        (3000, "seconds=0.01", "quick"),
        (3000, "memory=9000000", "quick"),
        (3000, "seconds=1", "heavy"),
        (200_000, "", "quick"),
        (200_000, "bytes=400000", "quick"),
        (200_000, "seconds=1", "heavy"),
        (200_000, "bytes=20000000", "heavy"),
        (200_000, "memory=50000000", "heavy"),
        (5 * MEBIBYTE, "", "heavy"),
    ],
)
def test_a_job_is_decoded_once_and_runs_once_where_its_estimate_puts_it(tight, size, query, place):
    reply = tight.client.post(f"/v1/puppet?{query}&id={uuid.uuid4()}", content=bytes(size)).json()
    assert (reply["place"], reply["size"], reply["steps"]) == (place, size, [1, 1])
    assert sample(tight, "pool_used") == 0


def test_a_short_body_that_is_no_text_is_decoded_in_a_thread(tight):
    reply = tight.client.post("/v1/puppet?bytes=20000000&id=packed", content=gzip.compress(b"0")).json()
    assert (reply["place"], reply["steps"]) == ("heavy", [1, 1])


@pytest.mark.anyio
@pytest.mark.parametrize("order", ["until", "deaf_until"])
async def test_a_job_that_overstays_the_quick_lane_gives_up_its_place_and_goes_on(gate, monkeypatch, order):
    monkeypatch.setattr(supervision, "QUICK_STAY_SECONDS", 0.05)
    client, capacity = in_process(compute_slots=1)
    paths = [f"/v1/puppet?seconds=0.1&{order}={gate}&id={order}{number}" for number in range(3)]
    slow = [asyncio.create_task(client.post(path)) for path in paths]
    await until(lambda: all(STARTED[f"{order}{number}"] for number in range(3)) and not capacity.quick.slots.used)
    assert (await client.post("/v1/puppet?seconds=0.1")).status_code == 200
    gate.touch()
    replies = [reply.json() for reply in await asyncio.gather(*slow)]
    assert [(reply["place"], reply["steps"]) for reply in replies] == [("heavy", [1, 1])] * 3
    assert not any(pool.used for lane in (capacity.quick, capacity.heavy) for pool in (lane.uploads, lane.memory))


def test_a_job_with_too_low_an_estimate_leaves_the_event_loop_at_a_checkpoint(tight, gate):
    connection = start_request(tight, f"until={gate}")
    wait_for_sample(tight, "pool_used", 1, pool="quick_slots")
    gate.touch()
    assert finish_request(connection)[1]["place"] == "quick"


def test_the_first_job_of_a_kind_runs_off_the_event_loop(tight):
    places = [tight.client.post("/v1/puppet?kind=new").json()["place"] for _ in range(2)]
    assert places == ["quick", "loop"]


def test_too_much_work_is_refused_by_name(tight):
    problem = assert_problem(tight.client.post("/v1/puppet?seconds=12"), 422, "limit_exceeded")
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
        for query, size in (("", 5 * MEBIBYTE), ("seconds=1", 200_000)):
            with start_request(tight, query, bytes(size)):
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
    await until(lambda: capacity.heavy.memory.used > 20 * MEBIBYTE)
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
