"""A table of PostgreSQL or SQLite, or a Delta table, gives the reply that its rows give in a body."""

import json
import pickle
import socket
import sqlite3
import uuid
from contextlib import closing
from datetime import UTC, datetime, timedelta

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from adbc_driver_postgresql import dbapi
from deltalake import write_deltalake
from sklearn.metrics import roc_auc_score

import scoreline
from scoreline.core.limits import GATHERED_VALUES
from scoreline.datasets.backend import Backend
from scoreline.datasets.database import Connection, _in_the_order_of, connected_to
from scoreline.server.settings import load_settings
from tests.asking import answer, refusal, upload
from tests.datasets.support import assert_same
from tests.postgres import PASSWORD
from tests.servers import free_port, wait_until

ROWS = 2400
START = datetime(2026, 3, 1, tzinfo=UTC)
WHERE = {"ts": {"gte": "2026-03-03T06:00:00Z"}, "site": ["a", "b"], "old": {"lt": 0.9}}
DAILY = {"group_by": ["ts", "site"], "buckets": {"ts": "1d"}}
REQUESTS = [
    ("metric", "roc_auc", {"interval": True}),
    ("evaluate", "classification", {"metrics": ["roc_auc", "f1"], **DAILY}),
    ("evaluate", "drift", {"x": ["y_score"], "reference_where": {"ts": {"lt": "2026-03-03"}}}),
    ("compare", "classification", {"models": [{"y_score": "y_score"}, {"y_score": "old"}], "metrics": ["roc_auc"]}),
    ("check", "classification", {"rules": [{"metric": "recall", "min": 0.6, "group_by": "site"}]}),
    ("search", "classification", {"metric": "accuracy"}),
    ("worst", "classification", {"metric": "log_loss", "show": ["id", "site"]}),
    ("report", "classification", {"group_by": "site"}),
    ("evaluate", "classification", {"metrics": [{"key": "gain", "formula": "mean(old * y_pred)"}], "interval": True}),
    ("metric", "f1", {"derive": {"y_pred": "old > 0.4"}}),
    ("plot", "roc_curve", {"group_by": "site", "format": "vega-lite"}),
]


@pytest.fixture(scope="module")
def frame():
    rng = np.random.default_rng(0)
    truth = rng.integers(0, 2, ROWS)
    site = rng.choice(["a", "b", "c"], ROWS)
    score, old = (1 / (1 + np.exp(1 - np.where(site == "b", 0.3, 2) * truth - rng.normal(size=ROWS))) for _ in "ab")
    times = [START + timedelta(minutes=5 * row) for row in range(ROWS)]
    return pd.DataFrame(
        {"id": np.arange(ROWS), "ts": times, "site": site, "y_true": truth, "y_score": score, "old": old}
    )


@pytest.fixture(scope="module")
def parts(frame):
    """The labels are shuffled, the latest have not come, and the first few have no prediction."""
    labels = frame[["id", "y_true"]][:-300].rename(columns={"id": "case"}).sample(frac=1, random_state=0)
    return {"runs": frame, "predictions": frame.drop(columns="y_true")[20:], "labels": labels}


@pytest.fixture(scope="module")
def backend(postgres, parts, tmp_path_factory):
    root = tmp_path_factory.mktemp("root")
    with dbapi.connect(postgres.address(), autocommit=True) as there, closing(sqlite3.connect(root / "a.db")) as here:
        for name, part in parts.items():
            table = pa.Table.from_pandas(part, preserve_index=False)
            with there.cursor() as cursor:
                cursor.adbc_ingest(name, table)
            pd.DataFrame(records(part)).to_sql(name, here, index=False)
            write_deltalake(root / name, table)
    down = f"postgresql://someone:{PASSWORD}@127.0.0.1:{free_port()}/postgres"
    addresses = {"pg": postgres.address(), "lite": f"sqlite:///{root}/a.db", "down": down}
    return Backend(str(root), databases=addresses | {"absent": f"sqlite:///{root}/absent.db"})


@pytest.fixture
def ask(backend):
    def asking(task, verb="evaluate", **fields):
        return json.loads(answer(verb, task, upload(fields), backend))

    return asking


@pytest.fixture
def fetches(monkeypatch):
    """Each query for rows, with its parameters and the number of rows that it gave."""
    seen = []
    fetch = Connection.fetch

    def noting(self, query, parameters=()):
        table = fetch(self, query, parameters)
        if query.startswith(("SELECT source.", "SELECT nullif", "SELECT coalesce")):
            seen.append((query, list(parameters), len(table)))
        return table

    monkeypatch.setattr(Connection, "fetch", noting)
    return seen


def records(frame):
    return [
        {name: cell.isoformat() if name == "ts" else cell for name, cell in row.items()}
        for row in frame.to_dict("records")
    ]


@pytest.mark.parametrize("source", ["pg:public.runs", "lite:runs", "runs"], ids=["postgresql", "sqlite", "delta"])
@pytest.mark.parametrize(("verb", "subject", "fields"), REQUESTS, ids=[f"{each[0]}-{each[1]}" for each in REQUESTS])
def test_every_verb_gives_the_reply_of_the_same_rows(ask, frame, source, verb, subject, fields):
    got = ask(subject, verb, source=source, where=WHERE, **fields)
    sent = {"rows": records(frame)} if source.startswith("lite") else {"data": pa.Table.from_pandas(frame)}
    reply = getattr(scoreline, verb)(subject, where=WHERE, **sent, **{"format": "json", **fields})
    want = json.loads(reply.content)
    for row in (*got["rows"], *want["rows"]) if verb == "worst" else ():
        # It counts the rows that a database sent.
        del row["index"]
    assert_same(got, want)


def test_columns_reads_a_database_from_python(backend, monkeypatch):
    monkeypatch.setenv("SCORELINE_DATABASES", json.dumps(backend.databases))
    reply = scoreline.columns(source="pg:runs")
    assert (reply.n, reply.proposal.task) == (ROWS, "classification")
    monkeypatch.setenv("SCORELINE_DATABASES", backend.databases["pg"])
    with pytest.raises(scoreline.Invalid, match="takes JSON") as raised:
        scoreline.columns(source="pg:runs")
    assert PASSWORD not in str(raised.value)


@pytest.mark.parametrize("where", [None, WHERE, {"id": {"lt": 1000}}, {"y_true": 1}], ids=str)
@pytest.mark.parametrize("homes", [("pg:", "pg:"), ("lite:", "lite:"), ("", ""), ("pg:", ""), ("", "pg:")], ids=str)
def test_truth_source_joins_as_truth_does(ask, parts, homes, where):
    fields = {"on": {"id": "case"}, "where": where, "missing": "drop", "metrics": ["brier_score_loss"]}
    got = ask("classification", source=f"{homes[0]}predictions", truth_source=f"{homes[1]}labels", **fields)
    assert_same(
        got, ask("classification", rows=records(parts["predictions"]), truth=records(parts["labels"]), **fields)
    )
    assert got["n_dropped"]


def test_the_database_filters_and_joins_and_sends_only_what_is_needed(ask, frame, fetches):
    since = START + timedelta(days=7)
    where = {"ts": {"gte": int(since.timestamp() * 1000)}, "site": ["a", "b'); --"]}
    asked = {"source": "pg:predictions", "truth_source": "pg:labels", "on": {"id": "case"}, "missing": "drop"}
    reply = ask("roc_auc", "metric", where=where, **asked)
    kept = frame[(frame.ts >= since) & (frame.site == "a")]
    labelled = kept[kept.id < ROWS - 300]
    assert reply["value"] == pytest.approx(roc_auc_score(labelled.y_true, labelled.y_score))
    ((query, parameters, rows),) = fetches
    assert (parameters, rows) == ([since, "a", "b'); --"], len(kept))
    assert "JOIN" in query
    assert "old" not in query


def test_a_reference_beside_where_is_fetched_and_no_more(ask, fetches):
    where = {"ts": {"gte": "2026-03-09"}}
    ask("drift", source="pg:runs", x=["old"], where=where, reference_where={"ts": {"lte": "2026-03-02"}})
    assert [rows for *_, rows in fetches] == [(ROWS - 8 * 288) + 289]


def test_a_join_needs_keys_that_do_not_repeat_in_the_truth(ask):
    asked = {"source": "pg:predictions", "truth_source": "pg:runs"}
    assert refusal(ask, "classification", **asked).field == "on"
    assert refusal(ask, "classification", on="site", **asked).code == "repeated_key"


TYPED = {
    "numeric": (["0.1", "2.50", "NULL", "0.1"], [0.1, 2.5, None, 0.1]),
    "numeric(20)": ([2**60, 2**60 + 1, 2**60, "NULL"], [2**60, 2**60 + 1, 2**60, None]),
    "float8": (["1.5", "'NaN'", "NULL", "2"], [1.5, None, None, 2.0]),
    "money": (["1.25", "1.25", "3.5", "NULL"], [1.25, 1.25, 3.5, None]),
    "boolean": (["true", "false", "NULL", "true"], [True, False, None, True]),
    "mood": (["'sad'", "'glad'", "NULL", "'sad'"], ["sad", "glad", None, "sad"]),
    "char(3)": (["'a'", "'abc'", "NULL", "'a'"], ["a", "abc", None, "a"]),
    "oid": (["7", "8", "NULL", "7"], ["7", "8", None, "7"]),
    "inet": (["'10.0.0.0/8'"] * 3 + ["NULL"], ["10.0.0.0/8"] * 3 + [None]),
    "uuid": ([f"'{uuid.UUID(int=n)}'" for n in (1, 2, 1, 3)], [str(uuid.UUID(int=n)) for n in (1, 2, 1, 3)]),
    "jsonb": (["'\"a\"'", "'\"b\"'", "'null'", "NULL"], ["a", "b", None, None]),
    "date": (["'2026-03-01'"] * 3 + ["NULL"], [START.date()] * 3 + [None]),
    "timestamp": (["'2026-03-01 00:00'"] * 3 + ["NULL"], [START.replace(tzinfo=None)] * 3 + [None]),
    "timestamptz": (["'2026-03-01 02:00+02'"] * 3 + ["NULL"], [START] * 3 + [None]),
}


@pytest.mark.parametrize("kind", TYPED)
def test_each_type_groups_and_filters_as_its_values_do(ask, postgres, kind):
    literals, values = TYPED[kind]
    rows = ", ".join(f"({literal}, {2**row})" for row, literal in enumerate(literals))
    postgres.run(f"""
        DROP TABLE IF EXISTS "Odd ""name"" "; DROP TYPE IF EXISTS mood; CREATE TYPE mood AS ENUM ('sad', 'glad');
        CREATE TABLE "Odd ""name"" " ("K""ey" {kind}, x int); INSERT INTO "Odd ""name"" " VALUES {rows}""")
    table = pa.table({'K"ey': values, "x": [1, 2, 4, 8]})
    first = values[0].isoformat() if hasattr(values[0], "isoformat") else values[0]
    tests = [first, {"not": first}]
    if kind == "mood":
        table = pd.DataFrame({'K"ey': pd.Categorical(values, ["sad", "glad"], ordered=True), "x": table["x"]})
        tests.append({"gte": "sad"})
    for fields in ({"group_by": 'K"ey'}, *({"where": {'K"ey': test}} for test in tests)):
        want = scoreline.evaluate("statistics", table, metrics=["mean"], format="json", **fields)
        assert_same(ask("statistics", source='pg:Odd "name" ', metrics=["mean"], **fields), json.loads(want.content))


def test_arrays_are_rows_of_a_matrix_and_a_path_steps_into_json(ask, postgres):
    postgres.run("""CREATE TABLE nested (y int, p numeric[], q float8[], doc json); INSERT INTO nested VALUES
        (0, '{0.7,0.2,0.1}', '{0.7,0.2,0.1}', '{"Runs": [{"ms": 1}]}'),
        (1, '{0.3,0.4,0.3}', '{0.3,0.4,0.3}', '{"Runs": [{"ms": 2}]}'),
        (2, '{0.25,0.25,0.5}', '{0.25,0.25,0.5}', '{"Runs": [{"ms": 6}]}')""")
    for column in "pq":
        reply = ask("log_loss", "metric", source="pg:nested", y_true="y", y_score=column)
        assert reply["value"] == pytest.approx(-np.log([0.7, 0.4, 0.5]).mean())
    assert ask("mean", "metric", source="pg:nested", x="doc.Runs.0.ms")["value"] == 3


@pytest.mark.parametrize("kind", ["timestamp", "timestamptz", "date"])
def test_a_bound_follows_the_time_zone(ask, postgres, kind):
    postgres.run(f"""SET TIME ZONE 'Asia/Tokyo'; CREATE TABLE clock_{kind} AS
        SELECT x, (timestamp '2026-03-01' + x * interval '1 hour')::{kind} AS ts FROM generate_series(0, 71) AS x""")
    where = {"ts": {"gte": "2026-03-02", "lt": "2026-03-03"}}
    reply = ask("statistics", source=f"pg:clock_{kind}", where=where, time_zone="Asia/Tokyo", metrics=["mean"])
    assert (reply["n"], reply["metrics"]["mean"]["value"]) == (24, np.mean(range(24, 48)))


def test_sqlite_takes_a_columns_type_from_all_its_cells(ask, backend):
    with closing(sqlite3.connect(f"{backend.root}/a.db")) as database, database:
        database.execute("CREATE TABLE late (x, site)")
        database.executemany("INSERT INTO late VALUES (?, ?)", [(1, None)] * 5000 + [(2.5, "a")])
    assert ask("mean", "metric", source="lite:late")["value"] == pytest.approx(5002.5 / 5001)
    assert ask("mean", "metric", source="lite:late", where={"site": "a"})["value"] == 2.5


def test_in_sqlite_empty_text_among_numbers_is_missing_and_a_broken_view_is_no_outage(ask, backend):
    with closing(sqlite3.connect(f"{backend.root}/a.db")) as database, database:
        database.execute("CREATE TABLE imported (x REAL)")
        database.executemany("INSERT INTO imported VALUES (?)", [("",), ("1.23456789",), ("",), ("3",)])
        database.execute("CREATE VIEW broken AS SELECT * FROM gone")
    reply = ask("mean", "metric", source="lite:imported", missing="drop")
    assert (reply["value"], reply["n_dropped"]) == (pytest.approx(4.23456789 / 2, rel=1e-12), 2)
    assert ask("mean", "metric", source="lite:imported", where={"x": {"gt": 2}})["value"] == 3
    assert refusal(ask, "statistics", source="lite:broken").code == "unreadable_source"


def test_later_columns_keep_to_their_rows_in_whatever_order_they_come(ask, postgres):
    # Each unit's rows err alike, which is found only in a second query, for a column that the request does not name.
    postgres.run("""SELECT setseed(0); CREATE TABLE visits AS SELECT user_id, 0 AS y_true, effect + random() AS y_pred
        FROM (SELECT user_id, 9 * random() AS effect FROM generate_series(1, 60) AS user_id) AS users,
        generate_series(1, 20); CREATE VIEW shuffled AS SELECT * FROM visits ORDER BY random()""")
    got = ask("mae", "metric", source="pg:shuffled", interval=True)
    assert [each["code"] for each in got["warnings"]] == ["dependent_rows"]
    assert_same(got["interval"], ask("mae", "metric", source="pg:visits", unit="user_id", interval=True)["interval"])


def test_other_rows_in_a_later_query_are_refused():
    earlier = {"x": pa.array([1.0, float("nan"), 3.0])}
    later = {"x": pa.array([3.0, 1.0, float("nan")]), "y": pa.array(["c", "a", "b"])}
    assert _in_the_order_of(earlier, later)["y"].to_pylist() == ["a", "b", "c"]
    with pytest.raises(scoreline.Invalid, match="changed"):
        _in_the_order_of(earlier, later | {"x": pa.array([3.0, 1.0, 2.0])})


def test_a_request_sees_one_snapshot(postgres):
    postgres.run("CREATE TABLE growing AS SELECT 1 AS x")
    with connected_to("pg", postgres.address(), 0) as connection:
        postgres.run("INSERT INTO growing VALUES (2)")
        assert len(connection.fetch("SELECT * FROM growing")) == 1


@pytest.mark.parametrize(
    "table", ["nothing", "RUNS", "runs; DROP TABLE runs", "(SELECT 1)", "pg_catalog.pg_authid", "pg_settings", "a\0"]
)
@pytest.mark.parametrize("database", ["pg", "lite"])
def test_only_a_table_that_is_looked_up_is_read(ask, database, table):
    assert refusal(ask, "statistics", source=f"{database}:{table}").code == "source_not_found"


def test_a_view_cannot_write_and_its_error_shows_no_cell(ask, postgres):
    postgres.run("""CREATE SEQUENCE counter; CREATE VIEW writing AS SELECT nextval('counter') AS x;
        CREATE VIEW failing AS SELECT ('private' || site)::int AS x FROM runs""")
    assert "25006" in refusal(ask, "statistics", source="pg:writing").detail
    problem = refusal(ask, "statistics", source="pg:failing")
    assert (problem.code, "private" in problem.detail) == ("unreadable_source", False)


def test_a_table_past_the_limit_is_refused_unfetched(ask, fetches, monkeypatch):
    monkeypatch.setitem(vars(GATHERED_VALUES), "most", 100)
    assert refusal(ask, "mean", verb="metric", source="pg:runs", x="old").code == "limit_exceeded"
    assert [rows for *_, rows in fetches] == [101]


def test_a_query_has_a_time_out(postgres):
    with pytest.raises(Exception, match="broke off"), connected_to("pg", postgres.address(), 0.1) as connection:
        connection.fetch("SELECT pg_sleep(20)::text")


def test_the_server_keeps_addresses_to_itself_and_ends_the_query_of_a_stopped_job(serve, backend, postgres):
    assert "127.0.0.1" not in repr(pickle.loads(pickle.dumps(backend)))
    wrong = postgres.address().replace(PASSWORD, PASSWORD + "-not")
    server = serve(databases=json.dumps(backend.databases | {"locked": wrong}), api_keys="k")
    key = {"authorization": "Bearer k"}
    path = "/v1/metrics/mean?x=old&source="
    assert server.client.get(f"{path}pg:runs").status_code == 401
    assert server.client.get(f"{path}pg:runs", headers=key).json()["n"] == ROWS
    replies = {name: server.client.get(f"{path}{name}:runs", headers=key) for name in ("down", "absent", "locked")}
    for name, reply in replies.items():
        assert (reply.status_code, f"database {name} " in reply.json()["detail"]) == (503, True)
    assert server.client.get(f"{path}other:runs", headers=key).json()["code"] == "source_disabled"

    postgres.run("CREATE VIEW slow AS SELECT length(pg_sleep(200)::text) AS old")
    sleeping = "SELECT count(*) FROM pg_stat_activity WHERE wait_event = 'PgSleep'"
    with socket.create_connection(("127.0.0.1", server.port)) as client:
        client.sendall(f"GET {path}pg:slow HTTP/1.1\r\nhost: test\r\nauthorization: Bearer k\r\n\r\n".encode())
        wait_until(lambda: postgres.run(sleeping) == "1")
    wait_until(lambda: postgres.run(sleeping) == "0")

    told = server.log() + "".join(reply.text for reply in replies.values())
    for secret in (PASSWORD, "someone", f":{postgres.port}", f"port {postgres.port}", backend.root):
        assert secret not in told


def test_databases_need_keys_beyond_loopback_and_a_bad_setting_is_not_repeated(monkeypatch):
    monkeypatch.setenv("SCORELINE_DATABASES", '{"local": "sqlite:///a.db"}')
    assert load_settings().is_loopback_only
    assert "a.db" not in repr(load_settings())
    for text in ("postgresql://u:secret@h/d", '{"a": "mysql://u:secret@h/d"}', '["secret"]', '{"a": ["secret"]}'):
        monkeypatch.setenv("SCORELINE_DATABASES", text)
        with pytest.raises(SystemExit, match="DATABASES: it takes JSON") as raised:
            load_settings()
        assert "secret" not in str(raised.value)
