"""Ten columns are searched: once where no slice is weak, and once where tablet users of 61 and over are, 5% of all."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from benchmarks.slices import populations
from benchmarks.slices.populations import Population, customers, errors, is_within, scores, sizes, weighted
from benchmarks.trials import ask, generator_for

HEADING = "How often `search` errs"
LEGEND = (
    "Ten columns of text, numbers, times and missing cells are searched at depth 2. A false alarm is a reply with any "
    "slice where none is weak, and the target is 5% at most. Then 5% of the rows, under two conditions, are made "
    "weaker by the amount in the title. That slice is found if the first in the reply names its two columns, and each "
    "of the two holds 80% of the other's rows."
)
COLUMNS = ["Scenario", "Rows", "False alarms", "Found first", "Any slice found"]
MOST_ALARMS = 0.05


def people(chance: np.random.Generator, rows: int) -> pd.DataFrame:
    age = chance.integers(21, 71, rows)
    return pd.DataFrame(
        {
            "device": chance.choice(["phone", "tablet", "desktop"], rows, p=[0.5, 0.25, 0.25]),
            "age": age,
            "tenure": age + chance.normal(0, 8, rows),
            "country": np.minimum(chance.zipf(1.5, rows), 60).astype(str),
            "income": np.where(chance.random(rows) < 0.1, np.nan, chance.lognormal(10, 1, rows)),
            "visits": chance.poisson(2, rows),
            "spend": np.where(chance.random(rows) < 0.6, 0, chance.exponential(50, rows)),
            "is_new": chance.random(rows) < 0.2,
            "plan": chance.choice(list("abcdefgh"), rows),
            "day": np.datetime64("2026-01-01") + chance.integers(0, 120, rows),
        }
    )


def uneven(chance: np.random.Generator, weak: Any, table: pd.DataFrame) -> dict[str, Any]:
    """The mean error is the same everywhere, but in one plan it varies far more."""
    steady, wild = (sizes(spread, 0.5)(chance, weak) for spread in (0.2, 1.2))
    return {name: np.where(table.plan == "a", wild[name], steady[name]) for name in steady}


@dataclass(frozen=True)
class Scenario:
    title: str
    task: str
    metric: str
    population: Population | None
    """None for `uneven`."""

    rows: int = 20_000
    rows_a_person: int = 1
    least_found: float = 0
    names_time: bool = False

    def simulate(self, trials: int) -> tuple[list[str], bool]:
        chance = generator_for(self.title, self.rows)
        alarms = np.mean([self._trial(chance, 0)[1] for _ in range(trials)])
        first, some = np.mean([self._trial(chance, 1) for _ in range(trials)], axis=0)
        cells = [f"{self.rows:,}", f"{alarms:.1%}", f"{first:.1%}", f"{some:.1%}"]
        return cells, is_within(alarms, trials, MOST_ALARMS) and first >= self.least_found

    def _trial(self, chance: np.random.Generator, strength: int) -> tuple[bool, bool]:
        table = people(chance, self.rows // self.rows_a_person)
        table = table.loc[table.index.repeat(self.rows_a_person)]
        weak = ((table.device == "tablet") & (table.age >= 61)).to_numpy()
        rows = self.population(chance, strength * weak) if self.population else uneven(chance, strength * weak, table)
        rows |= {"time": table.day} if self.names_time else {}
        found = ask("search", self.task, rows | {"metric": self.metric, "over": dict(table.items())})["slices"]
        if not found or (where := found[0]["where"]).keys() != {"device", "age"}:
            return False, bool(found)
        ages = where["age"] if isinstance(where["age"], dict) else {"gte": where["age"], "lt": where["age"] + 1}
        named = (table.device == where["device"]) & table.age.between(ages.get("gte", 0), ages.get("lt", 99), "left")
        return (named & weak).sum() >= 0.8 * max(named.sum(), weak.sum()), True


SCENARIOS = [
    Scenario("Errors 30% against 10%", "classification", "accuracy", errors(0.1, 0.2), least_found=0.95),
    Scenario("Errors 50% against 30%", "classification", "accuracy", errors(0.3, 0.2), least_found=0.95),
    Scenario("Errors 50% against 10%, few rows", "classification", "accuracy", errors(0.1, 0.4), 2000),
    Scenario("Errors 5% against 0.5%", "classification", "accuracy", errors(0.005, 0.045)),
    Scenario("Errors 30% against 10%, log-normal weights", "classification", "accuracy", weighted(errors(0.1, 0.2))),
    Scenario("Recall 0.4 against 0.8, 10% positives", "classification", "recall", errors(0.2, 0.4, 0.1)),
    Scenario("ROC AUC 0.69 against 0.92, 20% positives", "classification", "roc_auc", scores(2, 1.3, 0.2)),
    Scenario("Log loss, odds 7 times too low", "classification", "log_loss", populations.probabilities),
    Scenario("MAE 2 against 1, log-normal", "regression", "mae", sizes(1, 1)),
    Scenario("MAE 2 against 1, independent days with `time`", "regression", "mae", sizes(1, 1), names_time=True),
    Scenario("MAE 3 against 1, heavy tails", "regression", "mae", sizes(1.5, 2)),
    Scenario("MAE 1.5 against 1, one category far more variable", "regression", "mae", None),
    Scenario(
        "MAE 2 against 1, customers of 20 rows", "regression", "mae", customers(1), 20_000, populations.ROWS_A_UNIT
    ),
]
