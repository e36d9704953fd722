"""Simulates how often a check errs: `python -m benchmarks.checks [WORD ...] [--trials N] [--write]`.

Every group's true figure lies exactly on the bound, which is the hardest case for both errors. Exits with 1 when an
error rate is above 5% by more than chance explains.
"""

import argparse
import json
import sys
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from scipy import stats

import scoreline
from benchmarks.trials import generator_for, table, write_section

MOST_ERRORS = 0.05
Population = Callable[[np.random.Generator, int], dict[str, Any]]


@dataclass(frozen=True)
class Scenario:
    title: str
    task: str
    metric: str
    population: Population
    truth: float
    """The figure in the population, from its formula."""

    rows: int
    """In each group."""

    margin: float
    """How far the bound is moved to measure power."""

    rule: dict[str, Any] = field(default_factory=dict)
    groups: tuple[int, ...] = (5, 50, 500)


def hits(recall: float, positives: float) -> Population:
    def draw(chance: np.random.Generator, rows: int) -> dict[str, Any]:
        truth = chance.random(rows) < positives
        return {"y_true": truth, "y_pred": chance.random(rows) < np.where(truth, recall, 0.1)}

    return draw


def scores(gap: float, positives: float) -> Population:
    def draw(chance: np.random.Generator, rows: int) -> dict[str, Any]:
        truth = chance.random(rows) < positives
        return {"y_true": truth, "y_score": gap * truth + chance.normal(size=rows)}

    return draw


def errors(sizes: Callable[[np.random.Generator, int], Any]) -> Population:
    return lambda chance, rows: {"y_true": (truth := chance.normal(size=rows)), "y_pred": truth + sizes(chance, rows)}


def patients(chance: np.random.Generator, rows: int) -> dict[str, Any]:
    """Twenty rows each, whose errors are mostly the patient's own."""
    unit = np.arange(rows) // 20
    error = 0.9 * chance.normal(size=rows)[unit] + np.sqrt(0.19) * chance.normal(size=rows)
    return {"y_true": (truth := chance.normal(size=rows)), "y_pred": truth + error, "unit": unit}


def weighted(chance: np.random.Generator, rows: int) -> dict[str, Any]:
    return {**hits(0.8, 0.5)(chance, rows), "sample_weight": chance.lognormal(size=rows)}


def diagnosed(chance: np.random.Generator, rows: int) -> dict[str, Any]:
    """Ten rows a patient, each with an accuracy of their own, which is 0.8 on average."""
    unit, truth = np.arange(rows) // 10, chance.random(rows) < 0.5
    is_right = chance.random(rows) < chance.beta(4, 1, rows)[unit]
    return {"y_true": truth, "y_pred": truth == is_right, "unit": unit}


def rivals(name: str, new: Callable[..., Any], old: Callable[..., Any], positives: float | None = None) -> Population:
    def draw(chance: np.random.Generator, rows: int) -> dict[str, Any]:
        truth = chance.normal(size=rows) if positives is None else chance.random(rows) < positives
        return {
            "y_true": truth,
            "models": [{"name": "new", name: new(chance, truth)}, {"name": "old", name: old(chance, truth)}],
        }

    return draw


def finding(recall: float) -> Callable[..., Any]:
    return lambda chance, truth: chance.random(len(truth)) < np.where(truth, recall, 0.1)


def shifted(gap: float, noise: float = 1) -> Callable[..., Any]:
    return lambda chance, truth: gap * truth + noise * chance.normal(size=len(truth))


def area(gap: float) -> float:
    return float(stats.norm.cdf(gap / np.sqrt(2)))


NORMAL, SKEWED = errors(lambda c, n: c.normal(size=n)), errors(lambda c, n: c.lognormal(size=n))
HALF_NORMAL = np.sqrt(2 / np.pi)
AGAINST = {"model": "new", "against": "old", "figure": "_difference"}
REST, RATIO = ({"versus": "rest", "figure": figure} for figure in ("_difference", "_ratio"))
SCENARIOS = [
    Scenario("Recall 0.8", "classification", "recall", hits(0.8, 0.5), 0.8, 200, 0.15),
    Scenario("Recall 0.95, 4 positives a group", "classification", "recall", hits(0.95, 0.1), 0.95, 40, 0.04),
    Scenario("Recall 0.2, 2 positives a group", "classification", "recall", hits(0.2, 0.1), 0.2, 20, 0.15),
    Scenario("Recall, log-normal weights", "classification", "recall", weighted, 0.8, 200, 0.2),
    Scenario("Accuracy, 10 patients a group", "classification", "accuracy", diagnosed, 0.8, 100, 0.25),
    Scenario("F1", "classification", "f1", hits(0.8, 0.3), 0.48 / 0.61, 200, 0.12),
    Scenario("ROC AUC", "classification", "roc_auc", scores(1.5, 0.3), area(1.5), 200, 0.1),
    Scenario("ROC AUC, 5 positives a group", "classification", "roc_auc", scores(2, 0.05), area(2), 100, 0.07),
    Scenario("MAE, normal errors", "regression", "mae", NORMAL, HALF_NORMAL, 200, 0.2),
    Scenario("MAE, 8 rows a group", "regression", "mae", NORMAL, HALF_NORMAL, 8, 0.5),
    Scenario("MAE, log-normal errors", "regression", "mae", SKEWED, np.exp(0.5), 100, 1),
    Scenario("RMSE, normal errors", "regression", "rmse", NORMAL, 1, 100, 0.3),
    Scenario("R²", "regression", "r2", errors(lambda c, n: c.normal(0, 0.5, n)), 0.75, 100, 0.2),
    Scenario("MAE, 6 patients a group", "regression", "mae", patients, HALF_NORMAL, 120, 0.5),
    Scenario("Recall minus the rest's", "classification", "recall", hits(0.9, 0.2), 0, 100, 0.3, REST),
    Scenario("Selection rate over the rest's", "classification", "selection_rate", hits(0.8, 0.3), 1, 200, 0.4, RATIO),
    Scenario("Log-normal MAE minus the rest's", "regression", "mae", SKEWED, 0, 100, 1, REST),
    *(
        Scenario(f"{title}, new minus old", task, metric, population, truth, rows, margin, AGAINST, (5, 50))
        for title, task, metric, population, truth, rows, margin in [
            (
                "Recall, 20 positives",
                "classification",
                "recall",
                rivals("y_pred", finding(0.85), finding(0.9), 0.2),
                -0.05,
                100,
                0.3,
            ),
            (
                "ROC AUC",
                "classification",
                "roc_auc",
                rivals("y_score", shifted(1.5), shifted(1), 0.3),
                area(1.5) - area(1),
                100,
                0.25,
            ),
            ("MAE", "regression", "mae", rivals("y_pred", shifted(1), shifted(1, 2)), -HALF_NORMAL, 50, 0.8),
        ]
    ),
]


@dataclass(frozen=True)
class Rates:
    groups: int
    trials: int
    passed: float
    """Of single groups on the bound, on the side where that is more frequent."""

    failed: float
    """Of checks whose groups are all on the bound, likewise."""

    found: float
    """Of groups that break the bound by the margin, the share that fail among this many."""

    cleared: float
    """Of groups that keep it by the margin, the share that pass."""

    def is_sound(self) -> bool:
        errors = (self.failed, self.trials), (self.passed, self.trials * self.groups)
        return all(stats.binom.sf(round(rate * count) - 1, count, MOST_ERRORS) > 0.01 for rate, count in errors)


def simulate(scenario: Scenario, groups: int, trials: int) -> Rates:
    chance, suffix = generator_for(scenario.title, groups), scenario.rule.get("figure", "")
    rule = {"metric": scenario.metric, **{name: each for name, each in scenario.rule.items() if name != "figure"}}
    truth, low = scenario.truth, scenario.truth - scenario.margin
    sides = ("min", truth), ("max", truth), ("max", low), ("min", low)
    if "against" in rule:
        # A lone bound on the side of the better model is refused, so each rule has both, one of them out of reach.
        furthest = 1 if scenario.task == "classification" else 1e9
        rule |= {"min_difference": -furthest, "max_difference": furthest}
    rules = [{**rule, side + suffix: float(bound)} for side, bound in sides]
    shop = {"shop": np.arange(groups).repeat(scenario.rows)}
    outcomes = np.array(
        [
            _outcomes(scenario.task, scenario.population(chance, groups * scenario.rows), shop, rules)
            for _ in range(trials)
        ]
    )
    fails, passes = outcomes == "fail", outcomes == "pass"
    passed, failed = passes[:, :2].mean(axis=(0, 2)).max(), fails[:, :2].any(axis=2).mean(axis=0).max()
    return Rates(groups, trials, passed, failed, fails[:, 2].mean(), passes[:, 3].mean())


def _outcomes(task: str, fields: dict[str, Any], group_by: dict[str, Any], rules: list[Any]) -> list[list[str]]:
    reply = json.loads(scoreline.check(task, **fields, group_by=group_by, rules=rules, format="json").content)
    return [[group["outcome"] for group in rule["groups"]] for rule in reply["rules"]]


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.checks", description=__doc__)
    parser.add_argument("words", nargs="*", help="run the scenarios whose titles hold any of these")
    parser.add_argument("--trials", type=int, default=400, help="checks for each scenario and number of groups")
    parser.add_argument("--write", action="store_true", help="put the table into docs/evidence/checks.md")
    arguments = parser.parse_args()
    rows, is_sound = [], True
    for scenario in SCENARIOS:
        if arguments.words and not any(word in scenario.title for word in arguments.words):
            continue
        rates = [simulate(scenario, groups, arguments.trials) for groups in scenario.groups]
        is_sound &= all(each.is_sound() for each in rates)
        failed = " / ".join(f"{each.failed:.1%}" for each in rates)
        found = " / ".join(f"{each.found:.0%}" for each in rates)
        last = rates[-1]
        rows.append(
            [
                scenario.title,
                str(scenario.rows),
                f"{last.passed:.1%}",
                failed,
                f"{scenario.margin:g}",
                f"{last.cleared:.0%}",
                found,
            ]
        )
        print(*rows[-1], sep=" | ", flush=True)
    if arguments.write:
        headings = ["Scenario", "Rows a group", "False pass", "False fail", "Margin", "Passes", "Fails"]
        command = f"`python -m benchmarks.checks --trials {arguments.trials}`"
        write_section("checks.md", "Measured error rates", f"From {command}.\n\n{table(headings, rows)}")
    return 0 if is_sound else 1


if __name__ == "__main__":
    sys.exit(main())
