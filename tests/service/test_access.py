import pytest

from tests.servers import running_server
from tests.service.harness import PUPPET, assert_problem, finish_request, in_process, logged, start_request

ORIGIN = "https://dashboard.example"


@pytest.fixture(scope="module")
def locked():
    with running_server(command=PUPPET, api_keys="first-secret, second-secret", cors_origins=ORIGIN) as server:
        yield server


@pytest.mark.parametrize("header", ["Bearer first-secret", "bearer  second-secret"])
def test_any_of_the_keys_opens(locked, header):
    reply = locked.client.post("/v1/puppet", headers={"authorization": header})
    assert logged(locked, reply)["status"] == 200
    assert "secret" not in locked.log()


@pytest.mark.parametrize(
    ("header", "code"),
    [
        (b"", "key_required"),
        (b"first-secret", "key_required"),
        (b"Basic first-secret", "key_required"),
        (b"Bearer", "key_rejected"),
        (b"Bearer first-secre", "key_rejected"),
        (b"Bearer first-secret, second-secret", "key_rejected"),
        ("Bearer clé".encode(), "key_rejected"),
    ],
)
def test_nothing_else_does(locked, header, code):
    reply = locked.client.post("/v1/puppet", headers={b"authorization": header})
    assert_problem(reply, 401, code)
    assert reply.headers["www-authenticate"] == "Bearer"


def test_the_key_is_checked_before_the_body_is_read(locked):
    assert finish_request(start_request(locked, length=1_000_000))[0] == 401


def test_health_checks_need_no_key_but_the_catalogue_and_the_counts_do(locked):
    statuses = [locked.client.get(path).status_code for path in ("/healthz", "/readyz", "/metrics", "/v1/metrics")]
    assert statuses == [200, 200, 401, 401]


def test_cors_admits_only_the_configured_origin(locked, tight):
    def preflight(server, origin):
        asked = {"access-control-request-method": "POST", "access-control-request-headers": "authorization"}
        return server.client.options("/v1/puppet", headers={"origin": origin, **asked})

    assert preflight(locked, ORIGIN).headers["access-control-allow-origin"] == ORIGIN
    stranger = preflight(locked, "https://other.example")
    assert_problem(stranger, 400, "bad_request")
    assert "access-control-allow-origin" not in stranger.headers
    assert "access-control-allow-origin" not in preflight(tight, ORIGIN).headers
    refused = locked.client.post("/v1/puppet", headers={"origin": ORIGIN})
    assert (refused.status_code, refused.headers["access-control-allow-origin"]) == (401, ORIGIN)


@pytest.mark.parametrize(("address", "status"), [("127.0.0.1", 200), ("[::1]", 200), ("192.0.2.1", 401)])
@pytest.mark.anyio
async def test_a_data_root_without_keys_answers_only_on_loopback_under_any_server(tmp_path, address, status):
    client, _ = in_process(data_root=str(tmp_path))
    assert (await client.get(f"http://{address}:8000/metrics")).status_code == status
