"""The first group is set against the rest: once where it is like them, and once where it is weaker."""

from dataclasses import dataclass

import numpy as np

from benchmarks.slices.populations import (
    Population,
    area,
    base_rates,
    customers,
    errors,
    is_within,
    panel,
    scores,
    sizes,
    weighted,
)
from benchmarks.trials import ask, generator_for

HEADING = "How often `versus` errs"
LEGEND = (
    "The first group is weaker by the amount in the title. Coverage is that of its 95% intervals, and the target is "
    "92%. A false alarm is a reply with any verdict of `better` or `worse` where all groups are alike. Power is how "
    "often the weaker group gets its verdict."
)
COLUMNS = ["Scenario", "Groups", "Rows in the first", "Difference covered", "Ratio covered", "False alarms", "Power"]
LEAST_COVERAGE, MOST_ALARMS = 0.92, 0.05


@dataclass(frozen=True)
class Scenario:
    title: str
    task: str
    metric: str
    population: Population
    own: float
    rest: float
    """The true values, from the population's formula."""

    rows: tuple[int, ...]

    def simulate(self, trials: int) -> tuple[list[str], bool]:
        chance, group = generator_for(self.title), np.arange(len(self.rows)).repeat(self.rows)

        def contrasts(weak: np.ndarray) -> list[dict]:
            fields = {"metrics": [self.metric], "group_by": {"group": group}, "versus": "rest"}
            reply = ask("evaluate", self.task, self.population(chance, weak) | fields)
            return [each["metrics"][self.metric]["versus"] for each in reply["groups"]]

        def covered(prefix: str, truth: float) -> float:
            ends = [
                (each[f"{prefix}low"], each[f"{prefix}high"]) for each in weaker if each[f"{prefix}low"] is not None
            ]
            return np.mean([low <= truth <= (np.inf if high is None else high) for low, high in ends])

        weaker = [contrasts(group == 0)[0] for _ in range(trials)]
        alike = ({each["verdict"] for each in contrasts(0 * group)} for _ in range(trials))
        alarms = np.mean([bool(verdicts - {"inconclusive", "undefined"}) for verdicts in alike])
        coverage = covered("", self.own - self.rest), covered("ratio_", self.own / self.rest)
        power = np.mean([each["verdict"] == "worse" for each in weaker])
        cells = [str(len(self.rows)), f"{self.rows[0]:,}", *(f"{rate:.1%}" for rate in (*coverage, alarms))]
        return [*cells, f"{power:.0%}"], min(coverage) >= LEAST_COVERAGE and is_within(alarms, trials, MOST_ALARMS)


SCENARIOS = [
    Scenario("Accuracy 0.8 against 0.9", "classification", "accuracy", errors(0.1, 0.1), 0.8, 0.9, (200,) * 5),
    Scenario("Accuracy 0.8 against 0.98", "classification", "accuracy", errors(0.02, 0.18), 0.8, 0.98, (15, 40, 2000)),
    Scenario("Accuracy 0.7 against 0.9", "classification", "accuracy", errors(0.1, 0.2), 0.7, 0.9, (40,) * 400),
    Scenario(
        "Recall 0.5 against 0.8, 5% positives", "classification", "recall", errors(0.2, 0.3, 0.05), 0.5, 0.8, (300,) * 8
    ),
    Scenario("F1 0.75 against 0.9", "classification", "f1", errors(0.1, 0.15), 0.75, 0.9, (100,) * 10),
    Scenario(
        "Accuracy 0.75 against 0.9, log-normal weights",
        "classification",
        "accuracy",
        weighted(errors(0.1, 0.15)),
        0.75,
        0.9,
        (200,) * 5,
    ),
    Scenario(
        "ROC AUC 0.76 against 0.92, 10% positives",
        "classification",
        "roc_auc",
        scores(2, 1, 0.1),
        area(1),
        area(2),
        (150,) * 8,
    ),
    Scenario("MAE 2 against 1, log-normal", "regression", "mae", sizes(1, 1), 2, 1, (50,) * 20),
    Scenario("MAE 3 against 1, heavy tails", "regression", "mae", sizes(1.5, 2), 3, 1, (30, 100, 300, 3000)),
    Scenario("MAE 1.5 against 1, customers of 20 rows", "regression", "mae", customers(0.5), 1.5, 1, (300,) * 5),
    Scenario(
        "MAE 1.15 against 1, the same customers in each", "regression", "mae", panel(0.15, 100), 1.15, 1, (100,) * 2
    ),
    Scenario(
        "MAE 1.15 against 1, the same customers in five", "regression", "mae", panel(0.15, 100), 1.15, 1, (100,) * 5
    ),
    Scenario(
        "ROC AUC 0.64 against 0.86, other base rates",
        "classification",
        "roc_auc",
        base_rates(1),
        area(0.5),
        area(1.5),
        (500,) * 5,
    ),
]
