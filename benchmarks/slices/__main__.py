"""Simulates `versus` and `search`. Exits with 1 when a rate misses its target by more than chance explains."""

import argparse
import sys
import warnings

import scoreline
from benchmarks.slices import periods, real, search, versus
from benchmarks.trials import table, write_section

PARTS = {"versus": versus, "search": search, "periods": periods, "real": real}


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.slices", description=__doc__)
    parser.add_argument("part", choices=PARTS)
    parser.add_argument("words", nargs="*", help="run the scenarios whose titles hold any of these")
    parser.add_argument("--trials", type=int, default=400)
    parser.add_argument("--write", action="store_true", help="put the table into docs/evidence/slices.md")
    arguments = parser.parse_args()
    warnings.simplefilter("ignore", scoreline.DataWarning)
    part = PARTS[arguments.part]
    rows = []
    missed = []
    for scenario in part.SCENARIOS:
        if not arguments.words or any(word in scenario.title for word in arguments.words):
            cells, is_met = scenario.simulate(arguments.trials)
            rows.append([scenario.title, *cells])
            missed += [scenario.title] * (not is_met)
            print("ok  " if is_met else "MISS", " | ".join(rows[-1]), flush=True)
    if arguments.write:
        method = f"`python -m benchmarks.slices {arguments.part}`, {arguments.trials} trials a row. {part.LEGEND}"
        write_section("slices.md", part.HEADING, f"{method}\n\n{table(part.COLUMNS, rows)}")
    return bool(missed)


if __name__ == "__main__":
    sys.exit(main())
