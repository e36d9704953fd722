import httpx
import psutil
import pytest

from tests.servers import is_listening, wait_until
from tests.service.harness import assert_problem, logged, paused, sample, wait_for_sample


def test_a_request_leaves_one_line_without_its_data(tight):
    reply = tight.client.post("/v1/puppet?label=private", content=b"private")
    line = logged(tight, reply)
    expected = {"method": "POST", "path": "/v1/puppet", "status": 200, "rows": 7, "bytes_in": 7}
    assert line.items() >= (expected | {"bytes_out": len(reply.content)}).items()
    assert logged(tight, tight.client.get("/private"))["problem"] == "not_found"
    assert "private" not in tight.log()


@pytest.mark.parametrize("query", ["fail=error", "fail=panic"])
def test_a_failure_is_a_problem_document_and_is_logged_without_its_message(tight, query):
    reply = tight.client.post(f"/v1/puppet?{query}", content=b"private")
    assert_problem(reply, 500, "internal_error")
    assert logged(tight, reply)["failure"][-1].endswith("in job")
    assert "private" not in tight.log() + reply.text
    assert sample(tight, "pool_used") == 0


@pytest.mark.parametrize(("sent", "is_kept"), [("job-17.a", True), ('a"b', False), ("x" * 65, False)])
def test_a_callers_request_id_is_kept_when_it_is_plain(tight, sent, is_kept):
    reply = tight.client.get("/healthz", headers={"x-request-id": sent})
    assert (logged(tight, reply)["request_id"] == sent) == is_kept


def test_requests_rows_and_refusals_are_counted_under_bounded_labels(tight):
    def counts():
        return [
            sample(tight, "requests_total", route="/v1/puppet", status="200"),
            sample(tight, "request_duration_seconds_count", route="/v1/puppet"),
            sample(tight, "rows_total"),
            sample(tight, "refusals_total", code="not_found"),
        ]

    before = counts()
    tight.client.post("/v1/puppet", content=bytes(40))
    tight.client.request("PURGE", "/invented")
    assert [now - then for now, then in zip(counts(), before, strict=True)] == [1, 1, 40, 1]
    assert not any(word in tight.client.get("/metrics").text for word in ("invented", "PURGE"))


def test_a_scoring_route_is_counted_by_its_pattern_and_logged_by_its_metric(tight):
    before = sample(tight, "rows_total", route="/v1/metrics/{name}")
    reply = tight.client.post("/v1/metrics/accuracy", json={"y_true": [0, 1, 1], "y_pred": [0, 1, 0]})
    assert logged(tight, reply)["path"] == "/v1/metrics/accuracy"
    assert sample(tight, "rows_total", route="/v1/metrics/{name}") == before + 3


@pytest.mark.parametrize(
    ("path", "fields"),
    [
        ("compare/classification", {"y_score": None, "models": [{"y_score": "y_score"}, {"y_score": "other"}]}),
        ("check/classification", {"rules": [{"metric": "roc_auc", "min": 0.1}]}),
        ("search/classification", {}),
        ("worst/classification", {}),
        ("report/classification", {"format": "json"}),
        ("plots/roc_curve", {"format": "vega-lite"}),
        ("columns", {}),
    ],
)
def test_every_verb_logs_its_rows(tight, path, fields):
    rows = [
        {"y_true": row % 2, "y_score": row % 7 / 7, "other": row % 5 / 5, "site": "abc"[row % 3]} for row in range(40)
    ]
    reply = tight.client.post(f"/v1/{path}", json={"rows": rows, **fields})
    assert logged(tight, reply).get("rows") == 40, reply.text


def test_counts_cover_every_worker_and_outlive_one_and_no_worker_outlives_its_parent(serve):
    server = serve("--workers", "2", compute_slots=1)
    wait_until(lambda: server.log().count("Application startup complete") == 2, 60)
    wait_until(lambda: sample(server, "pool_capacity", pool="heavy_slots") == 2)
    supervisor = psutil.Process(server.process.pid)
    workers = [child for child in supervisor.children() if "--multiprocessing-fork" in child.cmdline()]
    # The supervisor would wait long for a worker that died just as it was asked for a sign of life.
    with paused(supervisor):
        for worker in workers:
            with paused(worker):
                for _ in range(3):
                    httpx.get(f"{server.url}/readyz", trust_env=False, timeout=30, verify=False).raise_for_status()
        server.client.headers["connection"] = "close"
        server.client.get("/healthz")
        wait_for_sample(server, "requests_total", 6, route="/readyz")
        workers[0].kill()
        wait_until(lambda: (workers[0].status(), workers[0].num_threads()) == (psutil.STATUS_ZOMBIE, 1))
    wait_until(lambda: server.log().count("Application startup complete") == 3, 60)
    assert sample(server, "requests_total", route="/readyz") == 6
    assert sample(server, "pool_capacity", pool="heavy_slots") == 2

    supervisor.kill()
    wait_until(lambda: not is_listening(server.port))
