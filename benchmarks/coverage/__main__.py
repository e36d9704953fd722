"""python -m benchmarks.coverage [--write]. It fails if a declared method covers too little on ordinary data."""

import argparse
import sys
import time
from dataclasses import replace

from benchmarks.coverage.scenarios import SCENARIOS
from benchmarks.coverage.simulation import coverage
from benchmarks.trials import exit_unless_known, table, write_section
from scoreline.core.catalogue import TASKS

PAGE = "coverage.md"
FLOOR = 0.92


def by_metric(measured):
    """A row for each metric and a column for each scenario."""
    titles = [scenario.title if scenario.ordinary else f"*{scenario.title}*" for scenario, _ in measured]
    keys = sorted({key for _, found in measured for key in found})
    rows = [[f"`{key}`", *(cell(found[key]) if key in found else "" for _, found in measured)] for key in keys]
    return table(["Metric", *titles], rows)


def cell(found):
    held = f"{100 * found.held:.1f}" if found.held >= FLOOR else f"**{100 * found.held:.1f}**"
    return f"{held} ({100 * found.unbounded:.0f})" if found.unbounded > 0.005 else held


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trials", type=int, default=1000)
    parser.add_argument("--task", choices=TASKS, help="simulate only this task")
    parser.add_argument("--metrics", help="simulate only these, separated by commas")
    parser.add_argument("--only", default="", help="simulate only the scenarios with this in their title")
    parser.add_argument("--write", action="store_true", help=f"put each task's table in docs/evidence/{PAGE}")
    arguments = parser.parse_args()
    if arguments.write and (arguments.metrics or arguments.only):
        parser.error("--write takes whole tasks")

    chosen = [each for each in SCENARIOS if arguments.task in (None, each.task) and arguments.only in each.title]
    if arguments.metrics:
        names = arguments.metrics.split(",")
        chosen = [replace(each, names=[name for name in each.names if name in names]) for each in chosen]
    if not (chosen := [each for each in chosen if each.names]):
        parser.error("no scenario matches")
    failures = []
    for task in dict.fromkeys(each.task for each in chosen):
        measured = []
        for scenario in (each for each in chosen if each.task == task):
            started, found = time.process_time(), coverage(scenario, arguments.trials)
            print(f"{task}, {scenario.title}: {time.process_time() - started:.0f} s", file=sys.stderr)
            measured.append((scenario, found))
            failures += [f"{key} ({scenario.title})" for key in found if scenario.ordinary and found[key].held < FLOOR]
        text = f"Each figure is a percentage of {arguments.trials:,} samples.\n\n{by_metric(measured)}"
        print(text, flush=True)
        if arguments.write:
            write_section(PAGE, task.title(), text)
    exit_unless_known(f"Below {FLOOR:.0%} on ordinary data", failures, known=())


if __name__ == "__main__":
    main()
