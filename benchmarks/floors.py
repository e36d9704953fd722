"""python -m benchmarks.floors. The bare work behind some missed targets, with no check of any cell, beside the peer."""

import io
from functools import partial

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from sklearn.metrics import mean_squared_error

import scoreline
from benchmarks import shapes
from benchmarks.bodies import FORMATS, as_json
from benchmarks.measuring import duration, race
from benchmarks.report import markdown
from benchmarks.services import Services
from benchmarks.targets import AUC, MILLION, scored

SECONDS = 3
BLOCK = 1 << 15


def received_and_sorted(receive, read, content):
    """Any exact ROC AUC must at least receive the body, decode it and sort the scores."""
    receive()
    np.sort(read(content)["y_score"].to_numpy())


def squares_in_blocks(truth, predicted):
    errors = (truth[at : at + BLOCK] - predicted[at : at + BLOCK] for at in range(0, len(truth), BLOCK))
    return sum(each @ each for each in errors) / len(truth)


def line(work, *calls):
    bare, ours, peer = (each.seconds for each in race(*calls, seconds=SECONDS))
    return work, *(f"{duration(each)} ({peer / each:.1f}x)" for each in (bare, ours)), duration(peer)


def lines(services):
    columns = scored(MILLION)
    plain = services.plain.post("/roc_auc", as_json(columns))
    readers = {
        "arrow": lambda data: pa.ipc.open_stream(data).read_all(),
        "parquet": lambda data: pq.read_table(io.BytesIO(data)),
    }
    for name, read in readers.items():
        body = FORMATS[name](columns)
        bare = partial(received_and_sorted, services.expert.post("/receive", body), read, body.content)
        yield line(f"ROC AUC, 1M rows of {name.title()}", bare, services.ours.post(AUC, body), plain)
    for rows in (200_000, 5 * MILLION):
        amounts = shapes.amounts(rows)
        pair = amounts["y_true"], amounts["y_pred"]
        ours = partial(scoreline.metric, "mse", y_true=pair[0], y_pred=pair[1])
        bare, peer = (partial(each, *pair) for each in (squares_in_blocks, mean_squared_error))
        yield line(f"Mean squared error, {rows:,} rows, in process", bare, ours, peer)


if __name__ == "__main__":
    with Services() as running:
        print(markdown(("Work", "Bare", "Scoreline", "Peer"), list(lines(running))))
