"""Sets each estimate beside what is measured. Exits with 1 if memory is under-estimated, or time is off by over 5x."""

import argparse
import fnmatch
import gc
import statistics
import sys
from collections.abc import Iterator

from benchmarks.estimates.cases import Case, cases
from benchmarks.estimates.measuring import TOLERANCE, Measurement, measure
from benchmarks.measuring import duration, megabytes
from scoreline.core.errors import Invalid

TRIAL_ROWS = 200


def measurements(case: Case) -> Iterator[tuple[int, Measurement]]:
    try:
        measure(case, TRIAL_ROWS)  # It loads the libraries and builds the schemas, too.
        gc.freeze()
        for rows in (case.rows, 10 * case.rows):
            found = measure(case, rows)
            # A library may load only for data of some size, and other processes disturb the time.
            yield rows, found if found.holds else measure(case, rows)
    except Invalid:
        return


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.estimates", description=__doc__)
    parser.add_argument("patterns", nargs="*", help="words of a case's name: interval, roc_auc, groups/ranking")
    parser.add_argument("--all", action="store_true", help="print the cases that hold too")
    arguments = parser.parse_args()
    times, memories = [], []
    for case in cases():
        words = case.name.split("/")
        if any(all(fnmatch.filter(words, word) for word in each.split("/")) for each in arguments.patterns or ["*"]):
            for rows, found in measurements(case):
                estimate, seconds, memory = found
                times.append(estimate.seconds / seconds)
                memories.append(estimate.memory / max(memory, 1))
                if not found.holds or arguments.all:
                    print(
                        f"{'ok' if found.holds else 'MISS':4} {case.name} at {rows:,}: "
                        f"{duration(estimate.seconds)} for {duration(seconds)} ({times[-1]:.2f}x), "
                        f"{megabytes(estimate.memory)} for {megabytes(memory)} ({memories[-1]:.2f}x)",
                        flush=True,
                    )
    if not times:
        parser.error("no case matches")
    low, high = sum(each < 1 / TOLERANCE for each in times), sum(each > TOLERANCE for each in times)
    short = sum(each < 1 for each in memories)
    print(f"{len(times):,} measurements. Estimated over measured:")
    print(f"time, median {statistics.median(times):.2f}x, from {min(times):.2f}x to {max(times):.1f}x;", end=" ")
    print(f"{low} too low and {high} too high by more than {TOLERANCE}x")
    print(f"memory, median {statistics.median(memories):.1f}x, least {min(memories):.2f}x; {short} too low")
    return 1 if low or high or short else 0


if __name__ == "__main__":
    sys.exit(main())
