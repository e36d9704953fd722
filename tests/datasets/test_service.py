"""Sources over HTTP, with a real cluster and a real S3 server on loopback."""

import json
import os
import signal
import socket

import numpy as np
import pytest
from sklearn import metrics

from scoreline.core.errors import Unavailable
from scoreline.datasets import cluster as on_cluster
from scoreline.datasets.backend import Backend
from scoreline.datasets.parquet import PIECES_A_TASK
from tests.datasets.cluster import DeathInShuffle, background, running_cluster
from tests.datasets.support import write
from tests.servers import free_port, is_listening, running_server, wait_until
from tests.service.harness import in_process

EVENTS = {"accept": "text/event-stream"}
PATH = "/v1/evaluate/classification"
BODY = {"source": "runs", "metrics": ["roc_auc", "f1"]}
FILES = 4 * PIECES_A_TASK


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    root, rng = tmp_path_factory.mktemp("data"), np.random.default_rng(0)
    truth = rng.random((FILES, 50)) < 0.3
    scores = 0.3 * truth + 0.7 * rng.random(truth.shape)
    for number in range(FILES):
        write(root / "runs" / f"{number:03}.parquet", {"y_true": truth[number], "y_score": scores[number]})
    write(root / "holes.parquet", {"y_true": [0, 1], "y_score": [0.5, None]})
    write(root / "customer=private" / "a.parquet", {"y_true": [0, 1], "y_score": [0.5, 0.6]})
    (root / "customer=private" / "b.parquet").write_text("no Parquet")
    truth, scores = truth.ravel(), scores.ravel()
    return root, pytest.approx(
        [metrics.roc_auc_score(truth, scores), metrics.f1_score(truth, scores >= 0.5)], rel=1e-12
    )


def events(reply):
    assert (reply.status_code, reply.headers["content-type"].partition(";")[0]) == (200, "text/event-stream")
    lines = (line for line in reply.iter_lines() if line and not line.startswith(":"))
    for name in lines:
        yield name.removeprefix("event: "), json.loads(next(lines).removeprefix("data: "))


def values(document):
    return [result["value"] for result in document["metrics"].values()]


@pytest.mark.anyio
async def test_events_in_process(data):
    client, _ = in_process(data_root=str(data[0]))
    *progress, (last, result) = events(await client.post(PATH, json=BODY, headers=EVENTS))
    assert (last, values(result)) == ("result", data[1])
    assert {name for name, _ in progress} == {"progress"}
    assert list({each["stage"]: None for _, each in progress}) == ["files", "survey", "scores"]
    assert all(0 <= each["done"] <= each["total"] for _, each in progress)

    *_, (last, problem) = events(await client.post(PATH, json={"source": "holes.parquet"}, headers=EVENTS))
    assert (last, problem["status"], problem["code"], problem["index"]) == ("error", 422, "missing_value", 1)
    assert (await client.post(PATH, json={"source": "absent"}, headers=EVENTS)).status_code == 422
    (only,) = events(await client.post("/v1/metrics/mean", json={"x": [1, 2]}, headers=EVENTS))
    assert (only[0], only[1]["value"]) == ("result", 1.5)


def test_a_cluster_survives_a_worker_and_drops_the_work_of_a_client_that_left(data):
    with running_cluster(2) as cluster, running_server(data_root=data[0], scheduler=cluster.address) as server:

        def tasks():
            return cluster.client.run_on_scheduler(lambda dask_scheduler: len(dask_scheduler.tasks))

        cluster.client.register_plugin(DeathInShuffle(cluster.workers[0].pid))
        *_, (last, result) = events(server.client.post(PATH, json=BODY, headers=EVENTS))
        assert (last, values(result)) == ("result", data[1])
        assert cluster.workers[0].wait(20) == -signal.SIGKILL
        problem = server.client.post(PATH, json={"source": "holes.parquet"}).json()
        assert "'holes.parquet', at row 1" in problem["detail"]
        assert "customer=private" in server.client.post(PATH, json={"source": "customer=private"}).json()["detail"]
        logs = str(cluster.client.get_worker_logs())
        assert ("invalid_file" in logs, "customer=private" in logs) == (True, False)
        reply = server.client.post(PATH, json={"source": "runs/00*", "metrics": "log_loss", "interval": True})
        assert reply.json()["metrics"]["log_loss"]["interval"]["low"] > 0

        cluster.workers[1].send_signal(signal.SIGSTOP)
        with server.client.stream("POST", PATH, json=BODY, headers=EVENTS):
            wait_until(tasks)
        wait_until(lambda: not tasks() and "client_left" in server.log())

        with server.client.stream("POST", PATH, json=BODY, headers=EVENTS) as reply:
            wait_until(tasks)
            cluster.client.close()
            cluster.scheduler.kill()
            last, problem = list(events(reply))[-1]
        assert (last, problem["status"]) == ("error", 503)


def test_a_pass_ends_when_the_last_worker_is_lost(monkeypatch):
    monkeypatch.setattr(on_cluster, "RESTART_SECONDS", 0.2)
    with running_cluster(1) as cluster, on_cluster.connected(cluster.address, Backend()) as runner:
        cluster.workers[0].kill()
        with pytest.raises(Unavailable, match="no workers"):
            runner.reduce("scoring", [1, 2], abs, max)


@pytest.mark.anyio
async def test_an_unreachable_scheduler_affects_only_sources(data):
    with socket.socket() as reserved:
        reserved.bind(("127.0.0.1", 0))
        client, _ = in_process(data_root=str(data[0]), scheduler=f"tcp://127.0.0.1:{reserved.getsockname()[1]}")
        for headers in ({}, EVENTS):
            reply = await client.post(PATH, json=BODY, headers=headers)
            assert (reply.status_code, reply.json()["code"]) == (503, "cluster_unavailable")
            assert "retry-after" in reply.headers
            assert "127.0.0.1" not in reply.text
        assert (await client.post("/v1/metrics/mean", json={"x": [1, 2]})).json()["value"] == 1.5


def test_s3(tmp_path):
    import botocore.session

    port, rows = free_port(), {"y_true": [0, 0, 1, 1], "y_score": [0.1, 0.4, 0.35, 0.8]}
    endpoint, key = f"http://127.0.0.1:{port}", "dummy-key"
    env = {
        "AWS_ACCESS_KEY_ID": key,
        "AWS_SECRET_ACCESS_KEY": key,
        "AWS_DEFAULT_REGION": "us-east-1",
        "AWS_ENDPOINT_URL": endpoint,
        "AWS_EC2_METADATA_DISABLED": "true",
        "AWS_CONFIG_FILE": os.devnull,
        "AWS_SHARED_CREDENTIALS_FILE": os.devnull,
        "NO_PROXY": "127.0.0.1",
    }
    write(tmp_path / "rows.parquet", rows)
    with (
        pytest.MonkeyPatch.context() as patch,
        background("moto.server", "--host", "127.0.0.1", "--port", str(port), env=os.environ | env),
        running_server(env=env, data_root="s3://bucket/root") as server,
    ):
        for name, value in env.items():
            patch.setenv(name, value)
        client = server.client
        wait_until(lambda: is_listening(port), 60)
        store = botocore.session.get_session().create_client("s3", endpoint_url=endpoint)
        store.create_bucket(Bucket="bucket")
        for name in ("root/runs/day=1/a.parquet", "root/runs/day=2/a.parquet", "root-private/a.parquet"):
            store.put_object(Bucket="bucket", Key=name, Body=(tmp_path / "rows.parquet").read_bytes())
        store.put_object(Bucket="bucket", Key="root/runs/", Body=b"")
        store.put_object(Bucket="bucket", Key="root/broken.parquet", Body=b"PAR1 cut short")

        reply = (client.post(PATH, json={**BODY, "group_by": "day"})).json()
        assert (reply["n"], values(reply)[0]) == (8, 0.75)
        assert [group["key"] for group in reply["groups"]] == [{"day": 1}, {"day": 2}]
        for name in ("odd/a.parquet", "odd//b.parquet", "odd///day/c.parquet", "odd/sub//d.parquet", "/odd/e.parquet"):
            store.put_object(Bucket="bucket", Key=f"root/{name}", Body=(tmp_path / "rows.parquet").read_bytes())
        store.put_object(Bucket="bucket", Key="root/odd/sub", Body=b"")
        for source, files in (("odd", 5), ("odd/*.parquet", 3), ("odd//b.parquet", 1), ("odd/day", 1)):
            assert (client.post(PATH, json={**BODY, "source": source})).json()["n"] == 4 * files
        for source, code in (
            ("../root-private", "outside_root"),
            ("s3://bucket/root-private", "outside_root"),
            ("absent", "source_not_found"),
            ("broken.parquet", "invalid_file"),
        ):
            reply = client.post(PATH, json={"source": source})
            assert reply.json()["code"] == code
            assert not any(secret in reply.text for secret in ("bucket", key, str(port)))
