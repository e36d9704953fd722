"""Data sets in temporary folders, and requests for them that take the server's whole path without a socket."""

import json
from itertools import pairwise

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from scoreline.datasets.backend import Backend, Sizes
from tests.asking import answer, upload

TINY = Sizes(piece_values=60, batch_values=40, range_cases=8, range_draws=8)
SMALL = Sizes(piece_values=1500, batch_values=1000, range_cases=200, range_draws=200)


def write(path, columns, **options):
    path.parent.mkdir(parents=True, exist_ok=True)
    arrays = {name: list(column) if np.ndim(column) == 2 else column for name, column in columns.items()}
    pq.write_table(pa.table(arrays), path, **options)


def scatter(folder, columns, files=3, seed=0):
    """Cuts the rows at random into files, each with row groups of a random size."""
    rng, size = np.random.default_rng(seed), len(next(iter(columns.values())))
    cuts = [0, *sorted(rng.choice(np.arange(1, size), files - 1, replace=False)), size]
    for number, (start, stop) in enumerate(pairwise(cuts)):
        part = {name: column[start:stop] for name, column in columns.items()}
        write(folder / f"part-{number:03}.parquet", part, row_group_size=int(rng.integers(1, size)))


def one(name, /, root, sizes=SMALL, source=".", **body):
    backend = Backend(str(root), sizes=sizes)
    return json.loads(answer("metric", name, upload({"source": source, **body}), backend))


def many(task, /, root, sizes=SMALL, source=".", **body):
    backend = Backend(str(root), sizes=sizes)
    return json.loads(answer("evaluate", task, upload({"source": source, **body}), backend))


def assert_same(got, want, where="", tolerance=1e-9):
    """Whole replies, with nothing more and nothing less."""
    if where.endswith("/warnings"):
        # A column that a body sends for nothing is one that a table merely holds.
        got, want = ([each for each in side if each["code"] != "unused_column"] for side in (got, want))
    if isinstance(want, dict):
        assert got.keys() == want.keys(), where
        for key in want:
            assert_same(got[key], want[key], f"{where}/{key}", 1e-6 if key == "interval" else tolerance)
    elif isinstance(want, list):
        assert len(got) == len(want), f"{where}: {got} is not {want}"
        for place, pair in enumerate(zip(got, want, strict=True)):
            assert_same(*pair, f"{where}/{place}", tolerance)
    elif float in (type(want), type(got)) and None not in (want, got):
        assert abs(got - want) <= tolerance * abs(want) + 1e-12, f"{where}: {got} is not {want}"
    else:
        assert got == want, where
