"""Ways to behave badly towards a server of our own, and to see what it made of that."""

import asyncio
import http.client
import json
import socket
import sys
from contextlib import contextmanager

import httpx
import psutil
from prometheus_client.parser import text_string_to_metric_families

from scoreline.server.main import SERVED, create_app
from scoreline.server.settings import Settings
from tests.servers import wait_until

VERBS = (*SERVED, "tests.service.puppet:VERB")
PUPPET = (
    sys.executable,
    "-c",
    "from scoreline import cli; from scoreline.server import main;"
    f"main.app = main.create_app(main.load_settings(), {VERBS}); cli.main()",
    "serve",
)
MEBIBYTE = 1 << 20


def in_process(**settings):
    """A client of an application with settings of its own, which needs no server started, and that one's admission."""
    application = create_app(Settings(**settings), VERBS)
    client = httpx.AsyncClient(transport=httpx.ASGITransport(application), base_url="http://127.0.0.1:8000")
    return client, application.state.admission


async def until(condition):
    async with asyncio.timeout(30):
        while not condition():
            await asyncio.sleep(0.005)


@contextmanager
def paused(process):
    process.suspend()
    try:
        wait_until(lambda: process.status() == psutil.STATUS_STOPPED)
        yield
    finally:
        process.resume()


def start_request(server, query="", body=b"", length=None, headers=""):
    """An open socket on which a request has been sent, perhaps with less than the body that it promises."""
    connection = socket.create_connection(("127.0.0.1", server.port), timeout=20)
    length = len(body) if length is None else length
    head = f"POST /v1/puppet?{query} HTTP/1.1\r\nhost: test\r\ncontent-length: {length}\r\n{headers}\r\n"
    connection.sendall(head.encode() + body)
    return connection


def finish_request(connection):
    with connection, http.client.HTTPResponse(connection) as reply:
        reply.begin()
        return reply.status, json.loads(reply.read())


def sample(server, name, **labels):
    families = text_string_to_metric_families(server.client.get("/metrics").text)
    samples = (sample for family in families for sample in family.samples)
    return sum(one.value for one in samples if one.name == f"scoreline_{name}" and labels.items() <= one.labels.items())


def wait_for_sample(server, name, value, **labels):
    wait_until(lambda: sample(server, name, **labels) == value)


def logged(server, reply):
    request_id = reply.headers["x-request-id"]
    (line,) = wait_until(lambda: [line for line in server.log().splitlines() if request_id in line])
    return json.loads(line)


def assert_problem(reply, status, code):
    assert reply.headers["content-type"] == "application/problem+json"
    assert len(reply.content) < 4096
    assert (reply.status_code, reply.json()["status"], reply.json()["code"]) == (status, status, code)
    return reply.json()
