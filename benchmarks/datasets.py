"""Scores generated Parquet files through `source`: python -m benchmarks.datasets [--rows N] [--write]."""

import argparse
import os
import re
import tempfile
import time
import timeit
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from sklearn.metrics import f1_score, roc_auc_score

from benchmarks.measuring import agree, duration, megabytes
from benchmarks.memory import MEBIBYTE, peak_memory
from benchmarks.report import hardware, markdown
from tests.datasets.cluster import running_cluster
from tests.servers import Server, running_server

PAGE = Path(__file__).parent.parent / "docs" / "evidence" / "scale.md"
FILES, TIMES = 10, 10
RANKED, COUNTED = ["roc_auc", "f1"], ["accuracy", "f1", "log_loss", "brier_score_loss"]
GIBIBYTE = 1 << 30


@dataclass(frozen=True)
class Run:
    seconds: float
    peak: float
    values: list[float]


def generate(root: Path, rows: int) -> list[float]:
    """`all/first` holds `rows` rows, and `all` ten times as many. Gives their ROC AUC and F1, by counting pairs."""
    sides: tuple[list[Any], list[Any]] = [], []
    for number in range(FILES * TIMES):
        generator = np.random.default_rng(number)
        truth = generator.random(rows // FILES) < 0.3
        scores = 0.75 * generator.random(len(truth)) + 0.25 * truth
        folder = root / "all" / ("first" if number < FILES else "rest")
        folder.mkdir(parents=True, exist_ok=True)
        table = pa.table({"y_true": truth.astype(np.int8), "y_score": scores})
        pq.write_table(table, folder / f"{number:03}.parquet", use_dictionary=["y_true"])
        sides[0].append(scores[truth])
        sides[1].append(scores[~truth])
        if not number:
            pq.write_table(table.slice(0, 1000), root / "warm.parquet")
    positive, negative = map(np.concatenate, sides)
    positive.sort()
    negative.sort()
    pairs = sum(int(negative.searchsorted(positive, side).sum()) for side in ("left", "right")) / 2
    hits, false_alarms = (len(side) - side.searchsorted(0.5) for side in (positive, negative))
    return [pairs / len(positive) / len(negative), 2 * hits / (hits + false_alarms + len(positive))]


@contextmanager
def warm_server(root: Path, **settings: str) -> Iterator[Server]:
    with running_server(data_root=root, **settings) as server:
        ask(server, "warm.parquet", RANKED)
        yield server


def ask(server: Server, source: str, names: list[str], repeats: int = 1) -> Run:
    send = partial(
        server.client.post, "/v1/evaluate/classification", json={"source": source, "metrics": names}, timeout=300
    )
    # Watching takes a share of the cores, so the timed requests are others.
    with peak_memory(server.process.pid) as peak:
        reply = send()
    assert reply.is_success, reply.text
    seconds = min(timeit.repeat(lambda: send().raise_for_status(), number=1, repeat=repeats))
    return Run(seconds, peak.value * MEBIBYTE, [result["value"] for result in reply.json()["metrics"].values()])


def scikit_learn(root: Path) -> tuple[float, list[float]]:
    table = pq.read_table(root / "all" / "first")
    truth, scores = table["y_true"].to_numpy(), table["y_score"].to_numpy()
    start = time.perf_counter()
    values = [roc_auc_score(truth, scores), f1_score(truth, scores >= 0.5)]
    return time.perf_counter() - start, values


def on_cluster(root: Path, want: list[float]) -> tuple[Run, Run, float]:
    """One worker, then two, and the bytes that the two send each other in a request."""
    with running_cluster(1) as cluster, warm_server(root, scheduler=cluster.address) as server:
        alone = ask(server, "all/first", RANKED, 2)
        cluster.add_worker()
        cluster.wait()
        pair = ask(server, "all/first", RANKED, 3)
        sent = cluster.client.run(lambda dask_worker: dask_worker.transfer_outgoing_bytes_total)
    agree([alone.values, pair.values], [want, want])
    return alone, pair, sum(sent.values()) / 4


def measure(root: Path, rows: int) -> Iterator[tuple[str, str, str, str]]:
    want_of_all = generate(root, rows)
    os.sync()
    theirs, want = scikit_learn(root)
    with warm_server(root) as server:
        small = ask(server, "all/first", RANKED, 3)
        large = ask(server, "all", RANKED, 3)
    agree([small.values, large.values], [want, want_of_all])
    few, many = (f"{count / 1e6:g}M rows" for count in (rows, rows * TIMES))
    faster, longer = theirs / small.seconds, large.seconds / small.seconds
    yield (
        f"ROC AUC and F1, {few}, in process",
        f"{duration(small.seconds)}, {faster:.1f}x as fast as scikit-learn on arrays in memory "
        f"({duration(theirs)}); peak {megabytes(small.peak)}",
        "3x; under 1 GiB",
        _verdict(faster >= 3 and small.peak < GIBIBYTE),
    )
    yield (
        f"The same, {many}",
        f"{duration(large.seconds)}, {longer:.1f}x that time; peak {megabytes(large.peak)}",
        "at most 13x; under 4 GiB",
        _verdict(longer <= 13 and large.peak < 4 * GIBIBYTE),
    )
    with warm_server(root) as server:
        small, large = ask(server, "all/first", COUNTED), ask(server, "all", COUNTED)
    agree(large.values[1], want_of_all[1])
    yield (
        "Accuracy, F1, log loss and Brier score",
        f"peak {megabytes(small.peak)} at {few} ({duration(small.seconds)}), "
        f"{megabytes(large.peak)} at {many} ({duration(large.seconds)})",
        "level, within a fifth",
        _verdict(large.peak < 1.2 * small.peak),
    )
    alone, pair, sent = on_cluster(root, want)
    yield (
        f"ROC AUC and F1, {few}, two workers against one",
        f"{duration(pair.seconds)} against {duration(alone.seconds)}: {alone.seconds / pair.seconds:.1f}x; "
        f"{sent / rows:.1f} bytes moved per row",
        "",
        "",
    )


def _verdict(is_met: bool) -> str:
    return "yes" if is_met else "no"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=20_000_000, help="the smaller size; the larger is ten times it")
    parser.add_argument("--write", action="store_true", help=f"put the table into docs/evidence/{PAGE.name}")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        table = markdown(("Work", "Measured", "Target", "Met"), list(measure(Path(folder), arguments.rows)))
    print(f"{table}\n\nLoad average: {os.getloadavg()[0]:.1f}")
    if arguments.write:
        marked = re.compile(r"(?<=<!-- figures -->).*(?=<!-- /figures -->)", re.DOTALL)
        PAGE.write_text(marked.sub(lambda _: f"\n\n{hardware()}\n\n{table}\n\n", PAGE.read_text()))


if __name__ == "__main__":
    main()
