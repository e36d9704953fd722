"""Requests within the stated limits that are built to exhaust a server. Each meets a fresh one, mostly of 1 GiB."""

import argparse
import io
import socket
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from multiprocessing import Event, Pipe, Process
from pathlib import Path
from typing import Any

import numpy as np
import orjson
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet as pq

from benchmarks import shapes
from benchmarks.load.overload import MEBIBYTE, health_milliseconds
from benchmarks.load.traffic import conclude
from benchmarks.memory import peak_memory
from tests.servers import SERVE, Server, running_server

MEBIBYTES, HEALTH_MILLISECONDS = 1024, 250
CAPPED = ("prlimit", f"--data={4 << 30}", *SERVE)
EVALUATE = "/v1/evaluate/classification"
CSV, PARQUET = "text/csv", "application/vnd.apache.parquet"

Trial = Callable[[Server], int]
TRIALS: dict[str, tuple[Callable[[Path], Trial], set[int], dict[str, int]]] = {}


def answered_with(*statuses: int, mebibytes: int = MEBIBYTES, **settings: int) -> Callable[[Any], None]:
    """The function is given the data root, and makes its data before the clock starts."""
    settings["memory_bytes"] = mebibytes * MEBIBYTE
    return lambda prepare: TRIALS.update({prepare.__name__: (prepare, set(statuses), settings)})


def posting(path: str, body: Any, media_type: str = "application/json") -> Trial:
    content = body if isinstance(body, bytes) else orjson.dumps(body, option=orjson.OPT_SERIALIZE_NUMPY)
    headers = {"content-type": media_type, "accept-encoding": "identity"}
    return lambda server: server.client.post(path, content=content, headers=headers, timeout=300).status_code


def parquet(columns: dict[str, Any]) -> bytes:
    pq.write_table(pa.table(columns), file := io.BytesIO(), compression="zstd")
    return file.getvalue()


def zeros_and_ones() -> bytes:
    return b"y_true,y_pred\n" + b"0,1\n1,1\n" * 12_500_000


@answered_with(200, 422)
def long_label(root: Path) -> Trial:
    label = "a" + "\u0301" * 150_000 + "\u0316" * 150_000
    return posting("/v1/metrics/accuracy", {"y_true": [label, "b"], "y_pred": ["b", "b"]})


@answered_with(200, 413)
def parquet_with_intervals(root: Path) -> Trial:
    return posting(f"{EVALUATE}?interval=true", parquet(shapes.binary(6_000_000)), PARQUET)


@answered_with(200, 413)
def many_queries(root: Path) -> Trial:
    queries = [f"q{number}" for number in range(1_600_000)]
    body = {"qrels": {query: {"d": 1} for query in queries}, "run": {query: {"d": 0.5, "e": 1} for query in queries}}
    return posting("/v1/evaluate/ranking", body)


@answered_with(200, 413)
def dense_csv(root: Path) -> Trial:
    return posting(EVALUATE, zeros_and_ones(), CSV)


@answered_with(200, 413)
def packed_csv(root: Path) -> Trial:
    return posting(EVALUATE, pa.compress(zeros_and_ones(), "zstd", asbytes=True), CSV)


@answered_with(200, 413)
def one_huge_query(root: Path) -> Trial:
    columns = shapes.binary(10_000_000)
    columns["query_id"] = np.zeros_like(columns.pop("y_pred"))
    (root / "query.parquet").write_bytes(parquet(columns))
    return posting("/v1/evaluate/ranking", {"source": "query.parquet", "metrics": "ndcg"})


@answered_with(413, 422)
def long_keys(root: Path) -> Trial:
    """Few distinct prompts, which the file holds once, are repeated in the key of every group."""
    prompts = pa.DictionaryArray.from_arrays(np.arange(20_000) % 2, ["a" * 60_000, "b" * 60_000])
    body = parquet({**shapes.binary(20_000), "prompt": prompts, "case": np.arange(20_000)})
    return posting(f"{EVALUATE}?metrics=accuracy&group_by=prompt,case", body, PARQUET)


@answered_with(200)
def plot_beside_wide_bootstraps(root: Path) -> Trial:
    wide = {**shapes.amounts(3, (10_000,)), "interval": {"method": "bootstrap", "resamples": 100_000}}
    content = orjson.dumps(wide, option=orjson.OPT_SERIALIZE_NUMPY)
    plot = posting("/v1/plots/roc_curve", {"y_true": [0, 1], "y_score": [0.2, 0.7]})

    def trial(server: Server) -> int:
        with ExitStack() as stack:
            for _ in range(2):
                stack.enter_context(sending(server, "/v1/metrics/mean_absolute_error", len(content), content))
            time.sleep(1)
            return plot(server)

    return trial


@answered_with(200)
def intervals_in_many_groups(root: Path) -> Trial:
    columns = shapes.labels(150_000, 10)
    del columns["average"]
    return posting(EVALUATE, {**columns, "group_by": {"site": np.arange(150_000) % 3000}, "interval": True})


@answered_with(431)
def huge_header(root: Path) -> Trial:
    def trial(server: Server) -> int:
        with sending(server, "/healthz", 0, b"", f"x-long: {'a' * 120 * MEBIBYTE}\r\n") as connection:
            return int(connection.recv(12)[9:])

    return trial


@answered_with(200)
def upload_beside_stalled_ones(root: Path) -> Trial:
    ordinary = posting("/v1/metrics/roc_auc", shapes.binary(500_000))

    def trial(server: Server) -> int:
        with ExitStack() as stack:
            for _ in range(160):
                stack.enter_context(sending(server, EVALUATE, 100_000_000, b" " * 100_000))
            return ordinary(server)

    return trial


@answered_with(200)
def struct_columns(root: Path) -> Trial:
    return posting("/v1/columns", parquet({f"c{number}": [{"a": 1}, {"a": 2}] for number in range(1000)}), PARQUET)


@answered_with(200)
def many_groups(root: Path) -> Trial:
    return posting(EVALUATE, {**shapes.binary(200_000), "group_by": {"site": np.arange(200_000) % 20_000}})


@answered_with(200)
def source_in_many_groups(root: Path) -> Trial:
    """Too large to gather, so every group has summaries of its own."""
    columns = {**shapes.binary(8_000_000), "site": np.arange(8_000_000) // 400}
    (root / "sites.parquet").write_bytes(parquet(columns))
    return posting(EVALUATE, {"source": "sites.parquet", "group_by": "site"})


def many_rules() -> tuple[dict[str, Any], list[dict[str, Any]]]:
    columns = {**shapes.binary(1_000_000), "site": np.arange(1_000_000) % 200}
    return columns, [{"metric": "accuracy", "min": 0.1, "where": {"site": {"not": site}}} for site in range(200)]


def uploading(path: str, request: dict[str, Any], **files: bytes) -> Trial:
    parts = {**files, "request": orjson.dumps(request)}
    return lambda server: server.client.post(path, files=parts, timeout=300).status_code


def repeatedly(trial: Trial, times: int) -> Trial:
    return lambda server: max(trial(server) for _ in range(times))


@answered_with(200)
def rules_on_many_subsets(root: Path) -> Trial:
    columns, rules = many_rules()
    return uploading("/v1/check/classification", {"rules": rules}, data=parquet(columns))


@answered_with(200)
def rules_on_many_subsets_of_a_source(root: Path) -> Trial:
    columns, rules = many_rules()
    (root / "sites.parquet").write_bytes(parquet(columns))
    return posting("/v1/check/classification", {"source": "sites.parquet", "rules": rules})


@answered_with(200, 413)
def search_after_a_wide_join(root: Path) -> Trial:
    chance = np.random.default_rng(0)
    columns = shapes.binary(1_000_000)
    data = {"y_score": columns["y_score"], "shop": np.arange(1_000_000) % 1000}
    shops = {f"c{number}": chance.random(1000) for number in range(150)}
    truth = {"shop": np.arange(1000), "y_true": chance.integers(0, 2, 1000), **shops}
    return repeatedly(
        uploading("/v1/search/classification", {"on": "shop"}, data=parquet(data), truth=parquet(truth)), 2
    )


@answered_with(200, mebibytes=2048)
def page_again_and_again(root: Path) -> Trial:
    columns = {**shapes.binary(4_600_000), "region": np.arange(4_600_000) % 7, "age": np.arange(4_600_000) % 80}
    pyarrow.csv.write_csv(pa.table(columns), file := io.BytesIO())
    return repeatedly(uploading("/page", {"names": ["rows.csv"], "choices": {}}, data=file.getvalue()), 10)


@answered_with(200, 503, deadline_seconds=1)
def wide_table_under_a_deadline(root: Path) -> Trial:
    chance = np.random.default_rng(0)
    return posting("/v1/columns", parquet({f"c{number}": chance.random(500) for number in range(10_000)}), PARQUET)


@answered_with(200)
def estimate_of_many_classes(root: Path) -> Trial:
    chance = np.random.default_rng(0)
    scores = chance.dirichlet(np.full(100, 0.05), 6000)
    truth = [int(chance.choice(100, p=row)) for row in scores[:3000]] + [None] * 3000
    body = {"y_true": truth, "y_score": scores, "labels": list(range(100)), "metrics": "accuracy", "estimate": True}
    return posting(EVALUATE, body)


@answered_with(200, mebibytes=2048)
def many_tags(root: Path) -> Trial:
    tags = np.random.default_rng(0).integers(0, 1000, (2, 100_000, 3))
    y_true, y_pred = ([[f"tag{tag}" for tag in set(row)] for row in side] for side in tags.tolist())
    return posting(EVALUATE, {"y_true": y_true, "y_pred": y_pred})


@contextmanager
def sending(server: Server, path: str, length: int, body: bytes, headers: str = "") -> Iterator[socket.socket]:
    with socket.create_connection(("127.0.0.1", server.port), timeout=60) as connection:
        connection.sendall(f"POST {path} HTTP/1.1\r\nhost: test\r\ncontent-length: {length}\r\n{headers}\r\n".encode())
        connection.sendall(body)
        yield connection


def _probe(port: int, is_over: Any, pipe: Any) -> None:
    waits = health_milliseconds(port, 0.05)
    while not is_over.is_set():
        waits += health_milliseconds(port, 0.2)
    pipe.send(max(waits))


def run(name: str) -> dict[str, bool]:
    prepare, statuses, settings = TRIALS[name]
    most = settings["memory_bytes"] // MEBIBYTE
    with tempfile.TemporaryDirectory() as root:
        trial = prepare(Path(root))
        with running_server(command=CAPPED, data_root=root, **settings) as server:
            is_over, (ours, theirs) = Event(), Pipe()
            (prober := Process(target=_probe, args=(server.port, is_over, theirs), daemon=True)).start()
            start = time.monotonic()
            with peak_memory(server.process.pid) as memory:
                status = trial(server)
            seconds = time.monotonic() - start
            is_over.set()
            prober.join()
            wait, peak = ours.recv() if ours.poll() else np.inf, memory.value
    print(f"{name}: {status} in {seconds:.1f} s, peak {peak:,.0f} MiB, slowest /healthz {wait:.0f} ms", flush=True)
    return {
        f"{name} gets {' or '.join(map(str, sorted(statuses)))}": status in statuses,
        f"{name} stays under {most:,} MiB": peak < most,
        f"{name} lets /healthz answer within {HEALTH_MILLISECONDS} ms": wait < HEALTH_MILLISECONDS,
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", metavar="NAME", help=f"some of {', '.join(TRIALS)}")
    names = parser.parse_args().names or TRIALS
    conclude({promise: is_kept for name in names for promise, is_kept in run(name).items()})


if __name__ == "__main__":
    main()
