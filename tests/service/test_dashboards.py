"""The requests that a dashboard can send, and the shipped monitoring stack on real PostgreSQL and Prometheus."""

import json
import re
import subprocess
import time
from contextlib import contextmanager
from datetime import UTC, datetime, timedelta

import httpx
import pandas as pd
import pytest
import yaml
from prometheus_client.parser import text_string_to_metric_families

import scoreline
from scoreline.core.limits import SERIES
from tests.asking import codes
from tests.postgres import PASSWORD
from tests.servers import ROOT, free_port, is_listening, running_server, wait_until

FOLDER = ROOT / "deploy" / "monitoring"
COMPOSE = yaml.safe_load((ROOT / "deploy" / "compose.monitoring.yaml").read_text())
NOW = datetime.now(UTC)
TIMES = [NOW - timedelta(days=days, hours=12) for days in range(10)]
RUNS = pd.DataFrame({"ts": TIMES, "x": range(10), "shop": [7, 8] * 5})
MEAN = "/v1/evaluate/statistics?source=runs.parquet&metrics=mean"


@pytest.fixture(scope="module")
def reading(tmp_path_factory):
    root = tmp_path_factory.mktemp("root")
    RUNS.to_parquet(root / "runs.parquet")
    with running_server(data_root=root) as server:
        yield server.client


def samples(text):
    families = text_string_to_metric_families(text)
    return {(each.name, *sorted(each.labels.items())): each.value for family in families for each in family.samples}


def test_get_and_a_bare_post_and_json_as_plain_text_are_one_request(reading):
    body = json.dumps({"source": "runs.parquet", "metrics": ["mean"]})
    plain = reading.post("/v1/evaluate/statistics", content=body, headers={"content-type": "text/plain"})
    assert reading.get(MEAN).json() == reading.post(MEAN).json() == plain.json()
    assert plain.json()["metrics"]["mean"]["value"] == 4.5
    assert reading.get("/v1/metrics/mean?source=runs.parquet").json()["value"] == 4.5
    assert reading.get("/v1/metrics/mean").json()["task"] == "statistics"
    assert "GET with a source" in reading.get("/v1/evaluate/statistics").json()["detail"]
    assert 'method="GET",route="/v1/evaluate/{task}",status="200"' in reading.get("/metrics").text


THREE_DAYS_AGO = (NOW - timedelta(days=3)).timestamp()


@pytest.mark.parametrize("bound", ["now-3d", "now-72h", int(THREE_DAYS_AGO), int(THREE_DAYS_AGO * 1000)], ids=type)
def test_a_bound_may_be_relative_or_a_unix_time(reading, bound):
    reply = reading.get(f"{MEAN}&where.ts.gte={bound}&where.ts.lt=now+1m").json()
    assert (reply["n"], reply["metrics"]["mean"]["value"]) == (3, 1)
    for times in (TIMES, [each.isoformat() for each in TIMES]):
        assert float(scoreline.metric("mean", RUNS.assign(ts=times), where={"ts": {"gte": bound, "lt": "now"}})) == 1


def test_now_is_a_word_like_any_other_in_a_list():
    assert float(scoreline.metric("mean", {"x": [1, 2], "when": ["now", "later"]}, where={"when": "now"})) == 1


def test_an_empty_range_gives_no_groups_and_never_passes_a_check(reading):
    empty = f"{MEAN}&where.ts.gte=now&group_by=shop"
    reply = reading.get(empty).json()
    assert (reply["n"], reply["groups"], codes(reply)) == (0, [], ["empty"])
    assert reading.get(f"{empty}&format=rows").json() == []
    assert reading.get(f"{empty}&format=csv").status_code == reading.get(f"{empty}&format=text").status_code == 200
    assert samples(reading.get(f"{empty}&format=prometheus").text) == {}
    assert reading.get(f"{MEAN}&where.ts.gte=now").json()["code"] == "empty"

    asked = {"data": RUNS, "group_by": "shop", "where": {"ts": {"gte": "now"}}}
    assert not len(scoreline.evaluate("statistics", **asked).table())
    with pytest.raises(scoreline.Invalid, match="no row"):
        scoreline.check(
            "statistics", RUNS, where=asked["where"], rules=[{"metric": "mean", "min": 0, "group_by": "shop"}]
        )
    for where in ({"x": {"gte": 10}}, {"ts": {"lt": "now"}, "shop": 9}):
        with pytest.raises(scoreline.Invalid, match="no row"):
            scoreline.evaluate("statistics", **asked | {"where": where})


def test_gauges_are_labelled_by_their_groups_whatever_those_hold(program):
    odd = 'a"\\\nb 1'
    columns = {"x": [1, 3, None], "1 é": [odd, odd, None], "__name__": [7, 7, 8], "paid": [True, True, False]}
    asked = {"group_by": list(columns)[1:], "metrics": ["mean"], "missing": "drop", "format": "prometheus"}
    text = scoreline.evaluate("statistics", columns, **asked).text
    labels = sorted({"_1__": odd, "_name__": "7", "paid": "true", "metric": "mean"}.items())
    assert samples(text)[("scoreline_value", *labels)] == samples(text)[("scoreline_n", *labels)] == 2
    subprocess.run([program("promtool"), "check", "metrics"], input=text, text=True, check=True)


def test_each_rule_says_whether_it_passed():
    rules = [{"name": name, "metric": "mean", "min": least} for name, least in (("easy", -9), ("hard", 99))]
    found = samples(scoreline.check("statistics", RUNS, rules=rules, format="prometheus").text)
    passed = {dict(labels)["name"]: value for (name, *labels), value in found.items() if name == "scoreline_passed"}
    assert passed == {"easy": 1, "hard": 0}


def test_a_curve_and_too_many_series_are_refused():
    with pytest.raises(scoreline.Invalid, match="curve"):
        scoreline.metric("roc_curve", y_true=[0, 1], y_score=[0.2, 0.7], format="prometheus")
    many = {"x": range(SERIES.most), "shop": range(SERIES.most)}
    with pytest.raises(scoreline.Invalid, match="series"):
        scoreline.evaluate("statistics", many, group_by="shop", metrics=["mean"], format="prometheus")


def test_compose_publishes_on_loopback_and_ships_no_password():
    services = COMPOSE["services"].values()
    assert all(port.startswith("127.0.0.1:") for service in services for port in service.get("ports", ()))
    secrets = [each for service in services for each in service.get("environment", ()) if re.search("KEY|PASS", each)]
    assert len(secrets) == 5
    assert all("=" not in each or re.search(r"\$\{\w+:\?", each) for each in secrets)
    for volume in (volume for service in services for volume in service.get("volumes", ())):
        assert (ROOT / "deploy" / volume.partition(":")[0]).exists()


@contextmanager
def running_prometheus(path, folder, server, key):
    """With the shipped configuration, but for the target, the key's file, and minutes that pass in seconds."""
    (folder / "key").write_text(key)
    text = (FOLDER / "prometheus.yaml").read_text().replace("scoreline:8000", f"127.0.0.1:{server.port}")
    configuration = yaml.safe_load(text.replace("/run/secrets/scoreline_api_key", "key"))
    configuration["global"] = {"scrape_interval": "12s", "scrape_timeout": "12s", "evaluation_interval": "500ms"}
    (folder / "prometheus.yaml").write_text(yaml.safe_dump(configuration))
    (folder / "alerts.yaml").write_text((FOLDER / "alerts.yaml").read_text().replace("for: 5m", "for: 0s"))
    port = free_port()
    options = ["--config.file=prometheus.yaml", "--storage.tsdb.path=data", f"--web.listen-address=127.0.0.1:{port}"]
    with subprocess.Popen([path, *options], cwd=folder, stderr=subprocess.DEVNULL) as process:
        try:
            wait_until(lambda: is_listening(port))
            with httpx.Client(base_url=f"http://127.0.0.1:{port}", trust_env=False) as client:
                wait_until(lambda: client.get("/-/ready").is_success)
                yield lambda query: client.get("/api/v1/query", params={"query": query}).json()["data"]["result"]
        finally:
            process.kill()


def test_a_drop_in_one_region_fires_that_alert_and_no_other(postgres, serve, program, tmp_path):
    postgres.run((FOLDER / "predictions.sql").read_text(), {"READER_PASSWORD": PASSWORD})
    server = serve(databases=json.dumps({"warehouse": postgres.address("reader")}), api_keys="k")
    jobs = yaml.safe_load((FOLDER / "prometheus.yaml").read_text())["scrape_configs"]
    promtool = program("promtool")
    subprocess.run([promtool, "check", "rules", FOLDER / "alerts.yaml"], check=True)

    before = {}
    for job in (job for job in jobs if "params" in job):
        reply = server.client.get(job["metrics_path"], params=job["params"], headers={"authorization": "Bearer k"})
        subprocess.run([promtool, "check", "metrics"], input=reply.raise_for_status().content, check=True)
        before |= samples(reply.text)
    assert before["scoreline_low", ("metric", "roc_auc"), ("region", "west")] > 0.8
    postgres.run((ROOT / "docs" / "recipes" / "dashboard.md").read_text().split("```sql\n")[1].partition("```")[0])

    with running_prometheus(program("prometheus"), tmp_path, server, "k") as query:
        wait_until(lambda: len(query("up == 1")) == len(jobs), 90)
        # The rules must have run since the last job was scraped.
        scraped = time.time()
        alerts = wait_until(lambda: query(f"ALERTS and timestamp(ALERTS) > {scraped}"))
        labels = [
            (each["metric"]["alertname"], each["metric"].get("region"), each["metric"]["alertstate"]) for each in alerts
        ]
        assert labels == [("QualityDropped", "west", "firing")]

        dashboard = json.loads((FOLDER / "grafana" / "dashboards" / "quality.json").read_text())
        (source,) = yaml.safe_load((FOLDER / "grafana" / "datasources" / "prometheus.yaml").read_text())["datasources"]
        for panel in dashboard["panels"]:
            assert panel["datasource"]["uid"] == source["uid"]
            for target in panel["targets"]:
                assert (series := query(target["expr"])), target["expr"]
                assert set(re.findall(r"{{(\w+)}}", target["legendFormat"])) <= series[0]["metric"].keys()
        # A rule that names a series which does not exist would be silent for ever.
        for selector in re.findall(r"scoreline_\w+{.*?}", (FOLDER / "alerts.yaml").read_text()):
            assert query(selector), selector
