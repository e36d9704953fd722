"""python -m benchmarks.coverage [--write]. It fails if a declared method covers too little on ordinary data."""

import argparse
import sys
import time
from pathlib import Path

from benchmarks.coverage.scenarios import SCENARIOS
from benchmarks.coverage.simulation import coverage
from scoreline.core.catalogue import TASKS

PAGE = Path(__file__).parents[2] / "docs" / "intervals.md"
START, END = "<!-- coverage -->", "<!-- /coverage -->"
FLOOR = 0.92


def table(measured):
    """A row for each metric and a column for each scenario."""
    scorers = {scorer.key: scorer for scenario, _ in measured for scorer in scenario.scorers()}
    titles = [scenario.title if scenario.ordinary else f"*{scenario.title}*" for scenario, _ in measured]
    lines = [["Metric", *titles], ["---", *["---:"] * len(titles)]]
    for key in sorted(scorers):
        lines.append([f"`{key}`", *(cell(shares[key]) if key in shares else "" for _, shares in measured)])
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)


def cell(share):
    return f"{100 * share:.1f}" if share >= FLOOR else f"**{100 * share:.1f}**"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trials", type=int, default=1000)
    choice = parser.add_mutually_exclusive_group()
    choice.add_argument("--task", choices=TASKS, help="simulate only this task")
    choice.add_argument("--write", action="store_true", help=f"put the tables in docs/{PAGE.name}")
    arguments = parser.parse_args()

    sections, failures = [f"Each figure is the percentage of {arguments.trials:,} samples."], []
    for task in [arguments.task] if arguments.task else TASKS:
        measured = []
        for scenario in (each for each in SCENARIOS if each.task == task):
            started, shares = time.process_time(), coverage(scenario, arguments.trials)
            print(f"{task}, {scenario.title}: {time.process_time() - started:.0f} s", file=sys.stderr)
            measured.append((scenario, shares))
            failures += [
                f"{key} ({scenario.title})" for key in shares if scenario.ordinary and not shares[key] >= FLOOR
            ]
        sections.append(f"### {task.title()}\n\n{table(measured)}")
    text = "\n\n".join(sections)
    print(text)
    if arguments.write:
        page = PAGE.read_text(encoding="utf-8")
        PAGE.write_text(f"{page[: page.index(START)]}{START}\n{text}\n{page[page.index(END) :]}", encoding="utf-8")
    if failures:
        sys.exit(f"Below {FLOOR:.0%} on ordinary data: {', '.join(failures)}")


if __name__ == "__main__":
    main()
