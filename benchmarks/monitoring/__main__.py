"""python -m benchmarks.monitoring [--write]. It fails if drift alarms or the intervals of estimates err too often."""

import argparse
import sys
import warnings
import zlib
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np

import scoreline
from benchmarks.monitoring import alarms, days, estimates, labels

PAGE = Path(__file__).parents[2] / "docs" / "evidence" / "monitoring.md"
MOST_ALARMS = 0.05
LEAST_COVERAGE = 0.9
MOST_ALARMED_DAYS = 0.07
LEAST_PARTIAL_COVERAGE = 0.88
MOST_WIDENING = 1.15
LARGE = 10**6
"""From this many rows on, a tenth of the trials are run."""

Lines = Iterator[tuple[str, bool]]


def seeded(title: str) -> np.random.Generator:
    return np.random.default_rng(zlib.crc32(title.encode()))


def alarm_lines(trials: int, only: str) -> Lines:
    yield "| Data | Rows | Reference | Trials | Any alarm | Any `p_adjusted` ≤ 0.05 | Just the right columns |", True
    yield "| --- | ---: | ---: | ---: | ---: | ---: | ---: |", True
    for scenario in (each for each in alarms.SCENARIOS if only in each.title):
        count = max(trials // 10, 1) if scenario.rows >= LARGE else trials
        head = f"| {scenario.title} | {scenario.rows:,} | {scenario.reference:,} | {count:,}"
        alarmed, significant, right = alarms.alarms(scenario, seeded(head), count)
        named = f"{right:.1%}" if scenario.matters else ""
        yield f"{head} | {alarmed:.1%} | {significant:.1%} | {named} |", scenario.matters or alarmed <= MOST_ALARMS


def estimate_lines(trials: int, only: str) -> Lines:
    yield (
        f"| Data, {trials:,} trials | Labelled | Unlabelled | Mean coverage | Lowest | ROC AUC: width | Fall shown |",
        True,
    )
    yield "| --- | ---: | ---: | ---: | --- | ---: | ---: |", True
    for title, scenario in ((title, each) for title, each in estimates.SCENARIOS.items() if only in title):
        covered, width, falls = estimates.coverage(scenario, seeded(title), trials)
        worst = min(covered, key=covered.get)
        head = f"| {title.capitalize()} | {scenario.labelled:,} | {scenario.unlabelled:,}"
        figures = f"{np.mean(list(covered.values())):.1%} | `{worst}` {covered[worst]:.1%} | {width:.3f} | {falls:.0%}"
        yield f"{head} | {figures} |", covered[worst] >= LEAST_COVERAGE or not scenario.is_promised


def day_lines(trials: int, only: str) -> Lines:
    """A trial holds 30 days, so a tenth as many are run."""
    count = max(trials // 10, 1)
    yield (
        f"| Flights, {count} trials | Reference days | Days with an alarm | With a null | {' | '.join(days.BREAKS)} |",
        True,
    )
    yield "| --- |" + " ---: |" * (3 + len(days.BREAKS)), True
    for scenario in (each for each in days.SCENARIOS if only in each.title):
        head = f"| {scenario.title} | {scenario.reference_days}"
        alarmed, undecided, found = days.alarms(scenario, seeded(head), count)
        power = " | ".join(f"{share:.0%}" for share in found)
        holds = alarmed <= MOST_ALARMED_DAYS
        note = " (a known miss)" if scenario.is_known_miss and not holds else ""
        yield f"{head} | {alarmed:.1%}{note} | {undecided:.1%} | {power} |", holds or scenario.is_known_miss


def label_lines(tables: list[str], trials: int, only: str) -> Lines:
    yield (
        f"| Last week, {trials:,} trials | Coverage | Lowest | Trusting all labels | Width against that | Marked |",
        True,
    )
    yield "| --- | ---: | ---: | ---: | ---: | ---: |", True
    for scenario in (each for each in labels.SCENARIOS if only in each.title):
        covered, trusting, widening, marked = labels.coverage(scenario, tables, seeded(scenario.title), trials)
        figures = f"{covered.mean():.1%} | {covered.min():.1%} | {trusting.mean():.1%} | {widening:.2f} | {marked:.0%}"
        is_random = len(set(scenario.rates)) == 1 and not scenario.flattered_weeks
        holds = covered.min() >= LEAST_PARTIAL_COVERAGE and (widening <= MOST_WIDENING or not is_random)
        yield f"| {scenario.title} | {figures} |", holds


PARTS = {
    "alarms": alarm_lines,
    "days": day_lines,
    "estimates": estimate_lines,
    "labels": partial(label_lines, labels.TEST),
}
FOR_DEVELOPMENT = {"working-labels": partial(label_lines, labels.WORKING)}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--part", choices=PARTS | FOR_DEVELOPMENT, help="by default, all that the docs show")
    parser.add_argument("--trials", type=int, default=400)
    choice = parser.add_mutually_exclusive_group()
    choice.add_argument("--only", default="", help="simulate only the scenarios with this in their title")
    choice.add_argument("--write", action="store_true", help=f"put the tables in docs/evidence/{PAGE.name}")
    arguments, failures = parser.parse_args(), []
    warnings.simplefilter("ignore", scoreline.DataWarning)
    for part in [arguments.part] if arguments.part else PARTS:
        lines = []
        for line, holds in (PARTS | FOR_DEVELOPMENT)[part](arguments.trials, arguments.only):
            print(line, flush=True)
            lines.append(line)
            failures += [] if holds else [line]
        if arguments.write and part in PARTS:
            page, start, end = PAGE.read_text(encoding="utf-8"), f"<!-- {part} -->", f"<!-- /{part} -->"
            text = "\n".join([page[: page.index(start)] + start, *lines, page[page.index(end) :]])
            PAGE.write_text(text, encoding="utf-8")
    if failures:
        sys.exit("\n".join(["Too many errors:", *failures]))


if __name__ == "__main__":
    main()
