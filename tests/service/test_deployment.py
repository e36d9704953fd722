import re
import socket
from concurrent.futures import ThreadPoolExecutor

import yaml

from scoreline.server.settings import Settings
from tests.proxy import CONFIGURATION, running_proxy
from tests.servers import ROOT, wait_until
from tests.service.harness import MEBIBYTE, PUPPET, assert_problem, finish_request, logged, sample, start_request

DEFAULTS = Settings.model_construct()


def test_nginx_has_the_servers_limits():
    text = CONFIGURATION.read_text()
    numbers = {name: int(number) for name, number in re.findall(r"(\w+) (\d+)[ms];", text)}
    assert numbers["client_max_body_size"] * MEBIBYTE == DEFAULTS.max_body_bytes
    assert f"{DEFAULTS.max_body_bytes:,} bytes" in text
    assert numbers["client_body_timeout"] == numbers["send_timeout"] == DEFAULTS.stall_seconds
    assert numbers["proxy_read_timeout"] == DEFAULTS.deadline_seconds + 3 * DEFAULTS.queue_seconds


def test_compose_confines_the_service_and_passes_on_its_settings():
    service = yaml.safe_load((ROOT / "compose.yaml").read_text())["services"]["scoreline"]
    assert (service["read_only"], service["cap_drop"]) == (True, ["ALL"])
    assert all(":-127.0.0.1:" in port for port in service["ports"])
    assert int(service["stop_grace_period"].rstrip("s")) > DEFAULTS.deadline_seconds + DEFAULTS.queue_seconds
    # A name without a value would unset the image's own, so the one that the image sets is left out.
    passed = {name.removeprefix("SCORELINE_").lower() for name in service["environment"]}
    assert passed == Settings.model_fields.keys() - {"drain_seconds"}
    assert "/tmp" in service["volumes"], "a shuffle needs a disk"


def test_two_replicas_behind_nginx(serve, tight, program):
    nginx = program("nginx")
    first = serve(command=PUPPET)
    with running_proxy(nginx, first, tight) as proxy:
        reply = proxy.client.post("/v1/puppet?label=private", content=bytes(2 * MEBIBYTE))
        assert logged(proxy, reply)["status"] == 200

        status, problem = finish_request(start_request(proxy, length=DEFAULTS.max_body_bytes + 1))
        assert (status, problem["code"]) == (413, "body_too_large")
        connection = socket.create_connection(("127.0.0.1", proxy.port), timeout=20)
        connection.sendall(b"POST /v1/puppet HTTP/1.1\r\nhost: test\r\ncontent-length: some\r\n\r\n")
        assert finish_request(connection)[1]["code"] == "invalid_http"
        assert_problem(proxy.client.request("TRACE", "/"), 400, "invalid_http")
        assert_problem(proxy.client.get("/.problem/too-large"), 404, "not_found")

        def post_until_well_after_the_stop(size):
            statuses = []
            for _ in range(5000):
                statuses.append(proxy.client.post("/v1/puppet", content=bytes(size)).status_code)
                if first.process.poll() is not None:
                    break
            return {*statuses, proxy.client.post("/v1/puppet").status_code}

        with ThreadPoolExecutor() as clients:
            results = clients.map(post_until_well_after_the_stop, (100, 100, 200_000, 200_000))
            wait_until(lambda: sample(first, "requests_total", route="/v1/puppet") > 10)
            first.process.terminate()
            assert list(results) == [{200}] * 4
        assert "private" not in proxy.log()

    first.process.wait()
    with running_proxy(nginx, first, first) as proxy:
        reply = proxy.client.post("/v1/puppet?label=private")
        assert_problem(reply, 503, "no_replica")
        assert reply.headers["retry-after"] == "1"
        assert "private" not in proxy.log()
