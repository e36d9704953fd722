"""Times Scoreline beside its peers. Exits with 1 when a row fails or misses its target."""

import argparse
import fnmatch
import random
import sys
import time
import warnings

from benchmarks import (
    comparing,
    doors,
    formulas,
    language_models,
    metrics,
    overhead,
    reading,
    report,
    reporting,
    survival_and_forecasts,
)
from benchmarks.in_process import rows_in_process
from benchmarks.measuring import Figure, Row
from benchmarks.monitoring import targets as monitoring
from benchmarks.services import Services
from benchmarks.slices import targets as slices
from benchmarks.sweep import rows_of_sweep
from benchmarks.targets import TARGETS

WORST_SHOWN = 40


def matches(row: Row, pattern: str) -> bool:
    return all(fnmatch.filter(row.name.split("/"), word) for word in pattern.split("/"))


def show(row: Row, figure: Figure) -> None:
    verdict = "MISS" if figure.margin < 1 else "ok"
    head = f"{verdict:4} {report.times(figure.ratio):>7} {figure.goal:13}"
    print(f"{head} {row.name}: {figure.measured} ({figure.against})", flush=True)


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument(
        "patterns", nargs="*", help="words of a row's name: targets, sweep, auc-1m, large/f1, 'plots/*'"
    )
    parser.add_argument("--list", action="store_true", help="print the names of the rows, and run nothing")
    parser.add_argument("--write", action="store_true", help="put the figures into docs/evidence/benchmarks.md")
    parser.add_argument(
        "--one-in", type=int, default=1, metavar="N", help="run one in N of the sweep's rows, at random"
    )
    arguments = parser.parse_args()
    patterns = arguments.patterns or ["targets", "sweep"]
    if arguments.write and not set(patterns) <= {"targets", "sweep"}:
        parser.error("--write takes whole suites: targets, sweep or both")
    everything = [
        *TARGETS,
        *comparing.ROWS,
        *doors.ROWS,
        *formulas.ROWS,
        *language_models.ROWS,
        *overhead.ROWS,
        *reading.ROWS,
        *slices.ROWS,
        *metrics.ROWS,
        *monitoring.ROWS,
        *reporting.ROWS,
        *survival_and_forecasts.ROWS,
        *rows_of_sweep(),
        *rows_in_process(),
    ]
    for pattern in patterns:
        if not any(matches(row, pattern) for row in everything):
            parser.error(f"no row matches {pattern}; --list names them")
    rows = [row for row in everything if any(matches(row, pattern) for pattern in patterns)]
    chance = random.Random(0)
    rows = [row for row in rows if not row.name.startswith("sweep/") or not chance.randrange(arguments.one_in)]
    if arguments.list:
        print(*(row.name for row in rows), sep="\n")
        return 0

    warnings.filterwarnings("ignore", module="sklearn")
    results, failures, start = [], {}, time.monotonic()
    with Services() as services:
        for row in rows:
            try:
                for figure in row.measure(services):
                    results.append((row, figure))
                    show(row, figure)
            except Exception as error:  # One broken row must not cost the minutes that the others took.
                failures[row.name] = f"FAIL {row.name}: {type(error).__name__}: {' '.join(str(error).split())[-400:]}"
                print(failures[row.name], flush=True)

    print("\nWorst first:")
    for row, figure in sorted(results, key=lambda result: result[1].margin)[:WORST_SHOWN]:
        show(row, figure)
    if sweep := [result for result in results if result[0].name.startswith("sweep/")]:
        print(f"\n{report.overview(sweep)}")
    missed = sum(figure.margin < 1 for _, figure in results)
    total = f"{len(results)} figures in {time.monotonic() - start:.0f} s: {missed} missed, {len(failures)} rows failed."
    print("", *failures.values(), total, sep="\n")
    if arguments.write:
        report.write(results, list(failures), one_in=arguments.one_in)
    return 1 if missed or failures else 0


if __name__ == "__main__":
    sys.exit(main())
