"""python -m benchmarks.significance [--write]. It fails if a test or its interval errs too often."""

import argparse
import math

from benchmarks.significance.scenarios import SCENARIOS
from benchmarks.significance.simulation import rates
from benchmarks.trials import exit_unless_known, table, write_section
from scoreline.core.catalogue import TASKS

PAGE = "significance.md"
CEILING = 0.07
KNOWN_FAILURES = {f"mse (2% claims, {sizes}, 200)" for sizes in ("gamma", "sigma 1.5", "sigma 2.5")}
"""About four claims, which often cost the lower price nothing. No test can tell such a sample from a true lead."""

HEADINGS = ["Data", "Metric", "n", "False verdicts", "Misses", "Power", "Width"]


def error(rate):
    return "" if math.isnan(rate) else f"**{100 * rate:.1f}**" if rate > CEILING else f"{100 * rate:.1f}"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trials", type=int, default=1000)
    parser.add_argument("--task", choices=TASKS, help="simulate only this task")
    choice = parser.add_mutually_exclusive_group()
    choice.add_argument("--only", default="", help="simulate only the scenarios with this in their title")
    choice.add_argument("--write", action="store_true", help=f"put each task's table in docs/evidence/{PAGE}")
    arguments = parser.parse_args()

    chosen = [each for each in SCENARIOS if arguments.task in (None, each.task) and arguments.only in each.title]
    if not chosen:
        parser.error("no scenario matches")
    failures = []
    for task in dict.fromkeys(each.task for each in chosen):
        lines = []
        for scenario in (each for each in chosen if each.task == task):
            for name, found in rates(scenario, arguments.trials).items():
                width = f"{found.width:.3g}" if math.isfinite(found.width) else "unbounded"
                figures = [error(found.false_verdicts), error(found.misses), f"{100 * found.power:.1f}", width]
                lines.append([scenario.title, f"`{name}`", f"{scenario.rows:,}", *figures])
                print(*lines[-1], sep=" | ", flush=True)
                if found.false_verdicts > CEILING or found.misses > CEILING:
                    failures.append(f"{name} ({scenario.title}, {scenario.rows:,})")
        if arguments.write:
            text = f"Rates are percentages of {arguments.trials:,} samples.\n\n{table(HEADINGS, lines, left=2)}"
            write_section(PAGE, task.title(), text)
    exit_unless_known(f"Above {CEILING:.0%}", failures, KNOWN_FAILURES)


if __name__ == "__main__":
    main()
