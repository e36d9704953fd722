"""Daily ROC AUC by region from PostgreSQL: python -m benchmarks.databases [--rows N] [--write].

Each run is a new process, which warms up on a small table first. Its memory is its whole peak, imports included.
"""

import argparse
import json
import os
import re
import resource
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from multiprocessing import get_context
from pathlib import Path
from typing import NamedTuple

from tests.postgres import FOLDERS, running_postgres

PAGE = Path(__file__).parent.parent / "docs" / "evidence" / "scale.md"
MOST_BYTES = 8 << 30
QUERY = "SELECT ts, region, y_true, y_score FROM {}"
TABLES = """
SELECT setseed(0);
CREATE TABLE runs AS SELECT id, ts, region, y_score, random() < y_score AS y_true FROM (
    SELECT id, timestamptz '2026-03-01Z' + (id - 1) * (interval '30 days' / {rows}) AS ts, random() AS y_score,
        (ARRAY['north', 'south', 'east', 'west', 'centre'])[1 + floor(5 * random())] AS region
    FROM generate_series(1, {rows}) AS id) AS scored;
CREATE TABLE warm AS SELECT * FROM runs LIMIT 2000;
VACUUM ANALYZE;
"""


class Run(NamedTuple):
    seconds: float
    peak: int
    values: list[float]


def ours(address: str, table: str, **fields: object) -> list[float]:
    import scoreline

    os.environ["SCORELINE_DATABASES"] = json.dumps({"db": address})
    daily = {"metrics": ["roc_auc"], "group_by": ["ts", "region"], "buckets": {"ts": "1d"}, "format": "rows"}
    reply = scoreline.evaluate("classification", source=f"db:{table}", **daily, **fields)
    return [row["value"] for row in json.loads(reply.content)]


def fetch_alone(address: str, table: str) -> list[float]:
    from adbc_driver_postgresql import dbapi

    with dbapi.connect(address) as connection, connection.cursor() as cursor:
        cursor.execute(QUERY.format(table))
        cursor.fetch_arrow_table()
    return []


def with_pandas(address: str, table: str, *, on_adbc: bool) -> list[float]:
    import pandas as pd
    from adbc_driver_postgresql import dbapi
    from sklearn.metrics import roc_auc_score
    from sqlalchemy import create_engine

    usual = address.replace("postgresql:", "postgresql+psycopg2:")
    with dbapi.connect(address) if on_adbc else create_engine(usual).connect() as connection:
        frame = pd.read_sql(QUERY.format(table), connection)
    days = frame.groupby([frame.ts.dt.tz_convert("UTC").dt.floor("D"), "region"])
    return [roc_auc_score(day.y_true, day.y_score) for _, day in days]


def run(work: Callable[[str, str], list[float]], address: str) -> Run:
    resource.setrlimit(resource.RLIMIT_DATA, (MOST_BYTES, MOST_BYTES))
    work(address, "warm")
    start = time.perf_counter()
    values = work(address, "runs")
    seconds = time.perf_counter() - start
    (peak,) = re.findall(r"VmHWM:\s*(\d+) kB", Path("/proc/self/status").read_text())
    return Run(seconds, int(peak) << 10, values)


def main() -> None:
    from benchmarks.measuring import agree, duration, megabytes
    from benchmarks.report import hardware, markdown

    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=5_000_000)
    parser.add_argument("--runs", type=int, default=3, help="of each, of which the quickest counts")
    parser.add_argument("--write", action="store_true", help=f"put the table into docs/evidence/{PAGE.name}")
    arguments = parser.parse_args()
    works = {
        "Scoreline": ours,
        "Scoreline, with a `where` that keeps every row": partial(ours, where={"ts": {"gte": "2026-03-01"}}),
        "ADBC's fetch alone": fetch_alone,
        "`pandas.read_sql` on psycopg2, and scikit-learn": partial(with_pandas, on_adbc=False),
        "The same on ADBC": partial(with_pandas, on_adbc=True),
    }
    with running_postgres(f"{FOLDERS[0]}/initdb") as database:
        database.run(TABLES.format(rows=arguments.rows))
        with ProcessPoolExecutor(1, get_context("spawn"), max_tasks_per_child=1) as pool:
            rounds = [
                [pool.submit(run, work, database.address()).result() for work in works.values()]
                for _ in range(arguments.runs)
            ]
    best = list(map(min, zip(*rounds, strict=True)))
    own, filtered, fetch, usual, on_adbc = best
    for other in (filtered, usual, on_adbc):
        agree(own.values, other.values)
    times = [(name, duration(each.seconds), megabytes(each.peak)) for name, each in zip(works, best, strict=True)]
    faster = usual.seconds / own.seconds
    share = own.peak / usual.peak
    longer = own.seconds / fetch.seconds
    targets = [
        ("5x as fast as pandas on psycopg2", f"{faster:.1f}x", "yes" if faster >= 5 else "no"),
        ("A quarter of its memory", f"{share:.0%}", "yes" if share <= 0.25 else "no"),
        ("Within 1.5x of the fetch", f"{longer:.2f}x", "yes" if longer <= 1.5 else "no"),
    ]
    tables = markdown((f"{arguments.rows:,} rows", "Time", "Peak memory"), times)
    tables += "\n\n" + markdown(("Target", "Measured", "Met"), targets)
    print(f"{tables}\n\nLoad average: {os.getloadavg()[0]:.1f}")
    if arguments.write:
        marked = re.compile(r"(?<=<!-- databases -->).*(?=<!-- /databases -->)", re.DOTALL)
        PAGE.write_text(marked.sub(lambda _: f"\n\n{hardware()}\n\n{tables}\n\n", PAGE.read_text()))


if __name__ == "__main__":
    main()
