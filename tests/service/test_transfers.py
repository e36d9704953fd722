import asyncio
import json
import select
import socket
import tracemalloc
import urllib.error
import urllib.request

import pytest
import uvicorn
from starlette.responses import Response

from scoreline.server.guards.connection import Connection
from tests.service.harness import (
    MEBIBYTE,
    assert_problem,
    finish_request,
    in_process,
    sample,
    start_request,
    until,
    wait_for_sample,
)


def in_chunks(size):
    return (bytes(min(50_000, size - start)) for start in range(0, size, 50_000))


@pytest.mark.parametrize("send", [bytes, in_chunks])
def test_the_size_limit_is_exact(tight, send):
    assert tight.client.post("/v1/puppet", content=send(24 * MEBIBYTE)).json()["size"] == 24 * MEBIBYTE
    problem = assert_problem(tight.client.post("/v1/puppet", content=send(24 * MEBIBYTE + 1)), 413, "body_too_large")
    assert "25,165,824" in problem["detail"]
    assert sample(tight, "pool_used") == 0


def test_a_declared_size_is_refused_before_the_body_is_asked_for(tight):
    with start_request(tight, length=1 << 40, headers="expect: 100-continue\r\n") as connection:
        assert connection.recv(12) == b"HTTP/1.1 413"


def test_a_client_that_sends_everything_first_and_closes_still_reads_its_refusal(tight):
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    with pytest.raises(urllib.error.HTTPError) as refusal:
        opener.open(f"{tight.url}/v1/puppet", bytes(30 * MEBIBYTE))
    assert json.load(refusal.value)["code"] == "body_too_large"


def test_stalled_and_trickling_uploads_get_408(tight):
    stalled = [start_request(tight, body=bytes(size), length=24 * MEBIBYTE) for size in (0, 100, 100_000)]
    trickling = start_request(tight, length=1000)
    for _ in range(999):
        if select.select([trickling], [], [], 0.1)[0]:
            break
        trickling.sendall(b"0")
    else:
        pytest.fail("the upload was never stopped")
    assert [finish_request(connection)[0] for connection in (*stalled, trickling)] == [408] * 4
    wait_for_sample(tight, "pool_used", 0)


@pytest.mark.anyio
@pytest.mark.parametrize("sent", [100_000, 2 * MEBIBYTE])
async def test_a_stalled_upload_holds_only_what_it_sent(sent, monkeypatch):
    # Here the front process is pytest's own, which earlier tests may have grown past the whole limit.
    monkeypatch.setattr("scoreline.server.jobs.supervisor.resident_bytes", lambda _: 0)
    client, admission = in_process(memory_bytes="1GiB", stall_seconds=600)

    async def stalling():
        yield bytes(sent)
        await asyncio.Event().wait()

    declared = {"content-length": str(90 * MEBIBYTE)}
    tracemalloc.start()
    stalled = asyncio.create_task(client.post("/v1/puppet", content=stalling(), headers=declared))
    await until(lambda: admission.reception.quick.used + admission.reception.heavy.used == sent)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak + admission.supervisor.bodies.held < 20 * MEBIBYTE
    assert admission.heavy.used == 0
    assert (await client.post("/v1/puppet", content=bytes(20 * MEBIBYTE))).status_code == 200
    stalled.cancel()


@pytest.mark.parametrize("send", [bytes, in_chunks])
@pytest.mark.parametrize("size", [10, 300_000])
def test_an_offer_of_http_2_is_declined_and_the_body_is_read(tight, send, size):
    offer = {"connection": "Upgrade, HTTP2-Settings", "upgrade": "h2c", "http2-settings": ""}
    for _ in range(2):
        assert tight.client.post("/v1/puppet", content=send(size), headers=offer).json()["size"] == size


def test_a_reply_that_is_not_read_is_given_up(tight):
    with start_request(tight, f"reply={40 * MEBIBYTE}"):
        wait_for_sample(tight, "refusals_total", 1, code="reply_not_read")


@pytest.mark.parametrize(
    ("size", "accepted", "encoding"),
    [
        (100, "gzip", None),
        (20_000, "gzip", "gzip"),
        (3_000_000, "gzip", "gzip"),
        (3_000_000, "identity", None),
        (20_000, "gzip;q=0", None),
        (20_000, "gzip; q=0.000, br", None),
        (20_000, "br, gzip;q=0.5", "gzip"),
    ],
)
def test_large_replies_are_compressed_for_clients_that_accept_it(tight, size, accepted, encoding):
    reply = tight.client.post(f"/v1/puppet?reply={size}", headers={"accept-encoding": accepted})
    assert reply.headers.get("content-encoding") == encoding
    assert reply.json()["filler"] == "0" * size


@pytest.mark.parametrize(
    ("headers", "status"),
    [
        pytest.param(f"x-long: {'a' * 130_000}\r\n", 200, id="within"),
        pytest.param(f"x-long: {'a' * 132_000}\r\n", 431, id="just over"),
        pytest.param(f"x-long: {'a' * 20 * MEBIBYTE}\r\n", 431, id="huge"),
        pytest.param("a: b\r\n" * 100_000, 431, id="many"),
    ],
)
def test_headers_have_a_limit(tight, headers, status):
    assert finish_request(start_request(tight, body=bytes(300_000), headers=headers))[0] == status


def test_trailers_have_the_same_limit(tight):
    connection = socket.create_connection(("127.0.0.1", tight.port), timeout=20)
    head = b"POST /v1/puppet HTTP/1.1\r\nhost: test\r\ntransfer-encoding: chunked\r\n\r\n"
    connection.sendall(head + b"1\r\n0\r\n0\r\nx-long: " + b"a" * 5 * MEBIBYTE + b"\r\n\r\n")
    assert finish_request(connection)[1]["code"] == "headers_too_large"


def test_broken_http_gets_a_problem_document(tight):
    connection = socket.create_connection(("127.0.0.1", tight.port), timeout=20)
    connection.sendall(b"POST /v1/puppet?y_true=true label HTTP/1.1\r\n\r\n")
    status, problem = finish_request(connection)
    assert (status, problem["code"]) == (400, "invalid_http")


@pytest.mark.parametrize(
    ("sent", "answer"),
    [(b"", b""), (b"POST / HTTP/1.1\r\nhost: te", b""), (b"GET / HTTP/1.1\r\nhost: test\r\n\r\n", b"HTTP/1.1 200")],
)
def test_a_silent_connection_is_closed_but_not_one_that_waits_for_a_slow_reply(sent, answer):
    async def slow(scope, receive, send):
        await asyncio.sleep(0.2)
        await Response()(scope, receive, send)

    async def talk():
        config = uvicorn.Config(slow, timeout_keep_alive=0.05, log_config=None, ws="none")
        state = uvicorn.server.ServerState()
        ours, theirs = socket.socketpair()
        ours.sendall(sent)
        await asyncio.get_running_loop().connect_accepted_socket(lambda: Connection(config, state, {}), theirs)
        reader, writer = await asyncio.open_connection(sock=ours)
        received = await asyncio.wait_for(reader.read(), 10)
        writer.close()
        return received

    assert asyncio.run(talk())[:12] == answer
