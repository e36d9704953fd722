"""python -m benchmarks.significance [--write]. It fails if a test or its interval errs too often."""

import argparse
import sys
import zlib
from collections import Counter
from pathlib import Path

import numpy as np

from benchmarks.significance.scenarios import SCENARIOS
from scoreline.core.catalogue import TASKS, find_scorer
from scoreline.core.columns import Column
from scoreline.core.engine.evaluator import evaluate
from scoreline.core.inference.comparison.compare import compare
from scoreline.core.inference.comparison.models import Model

PAGE = Path(__file__).parents[2] / "docs" / "comparison.md"
START, END = "<!-- significance -->", "<!-- /significance -->"
CEILINGS = {True: 0.07, False: 0.08}
"""For false verdicts, and for intervals, which must cover 92% as all others do."""

PERMUTATIONS = 199
"""The test is exact with any number; more only add power."""

POPULATION_ROWS = 300_000


def columns(scenario, generator, rows):
    return [{name: Column(values) for name, values in part.items()} for part in scenario.population(generator, rows)]


def error_rates(scenario, trials):
    """For each metric and its method, the share of samples with a false verdict, or with an interval that misses."""
    generator = np.random.default_rng(zlib.crc32(f"{scenario.task} {scenario.title} {scenario.rows}".encode()))
    task, scorers, truths = TASKS[scenario.task], list(map(find_scorer, scenario.names)), {}
    if not scenario.is_null:
        shared, *models = columns(scenario, generator, POPULATION_ROWS)
        a, b = (evaluate(task, shared | own, scorers).results for own in models)
        truths = {first.scorer.key: first.value - second.value for first, second in zip(a, b, strict=True)}
    errors, methods = Counter(), {name: Counter() for name in scenario.names}
    for trial in range(trials):
        shared, a, b = columns(scenario, generator, scenario.rows)
        comparison = compare(
            task, shared, [Model("a", a), Model("b", b)], scorers, permutations=PERMUTATIONS, seed=trial
        )
        for row in comparison.overall.differences:
            if row.verdict != "undefined":
                methods[row.metric][row.method] += 1
                missed = not row.low <= truths[row.metric] <= row.high if truths else row.verdict != "inconclusive"
                errors[row.metric] += missed
    return {(name, used.most_common(1)[0][0]): errors[name] / used.total() for name, used in methods.items()}


def line(scenario, rates):
    marks = {"delong": " (D)", "mcnemar": " (M)", "permutation": ""}
    cells = ", ".join(f"`{name}` {100 * rate:.1f}{marks[method]}" for (name, method), rate in rates.items())
    return f"| {scenario.task.title()}: {scenario.title} | {scenario.rows:,} | {cells} |"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trials", type=int, default=1000)
    choice = parser.add_mutually_exclusive_group()
    choice.add_argument("--only", default="", help="simulate only the scenarios with this in their task or title")
    choice.add_argument("--write", action="store_true", help=f"put the tables in docs/{PAGE.name}")
    arguments = parser.parse_args()

    lines, failures = [f"Each figure is a percentage of {arguments.trials:,} samples."], []
    for is_null, heading in ((True, "False verdicts"), (False, "Intervals that miss the true difference")):
        lines += ["", f"| Data | n | {heading} |", "| --- | ---: | --- |"]
        for scenario in SCENARIOS:
            if scenario.is_null == is_null and arguments.only in f"{scenario.task} {scenario.title}":
                rates = error_rates(scenario, arguments.trials)
                lines.append(line(scenario, rates))
                print(lines[-1], flush=True)
                failures += [
                    f"{name} ({scenario.title})" for (name, _), rate in rates.items() if rate > CEILINGS[is_null]
                ]
    if arguments.write:
        page, text = PAGE.read_text(encoding="utf-8"), "\n".join(lines)
        PAGE.write_text(f"{page[: page.index(START)]}{START}\n{text}\n{page[page.index(END) :]}", encoding="utf-8")
    if failures:
        sys.exit(f"Too many errors: {', '.join(failures)}")


if __name__ == "__main__":
    main()
