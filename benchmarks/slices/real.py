"""`search` and `versus` on samples of real tables, where the whole table gives each true figure."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from sklearn import metrics as sk

import scoreline
from benchmarks.populations import HELD_OUT, POPULATIONS, WORKING, load
from benchmarks.slices.populations import is_within
from benchmarks.trials import generator_for

HEADING = "On real tables"
LEGEND = (
    "Each trial draws 1,000 rows of a [real table](coverage.md), and the whole table gives the truth. The methods were "
    "developed on the first eight, and the others were run only at the end. For false alarms the columns are shuffled "
    "against the errors. `search` judges by MAE or log loss. It misses a slice if it finds none, though `over` one "
    "column finds one with `p_adjusted` below 0.001. The gap is that of its first slice, over the true one: "
    "as observed, and as `gap` gives it. `versus` sets the groups of one column against the rest, by MAE or ROC AUC. "
    "Widths are medians: over the true gap, and over the metric's value. The targets are 5% of false alarms and 90% "
    "of coverage."
)
COLUMNS = [
    *("Table", "`search`: false alarms", "Finds a slice", "Misses one", "Observed gap", "`gap`", "Covered", "Width"),
    *("`versus`: false alarms", "Any verdict", "Covered", "Width"),
]
ROWS = 1000
MOST_ALARMS = 0.05
LEAST_COVERAGE = 0.9
GROUPS = 5


def meets(table: pd.DataFrame, where: dict[str, Any]) -> np.ndarray:
    is_met = np.ones(len(table), bool)
    for name, test in where.items():
        if isinstance(test, dict):
            is_met &= table[name].between(test.get("gte", -np.inf), test.get("lt", np.inf), "left").to_numpy()
        else:
            is_met &= (table[name] == test).to_numpy()
    return is_met


@dataclass(frozen=True)
class Scenario:
    title: str

    def simulate(self, trials: int) -> tuple[list[str], bool]:
        population = POPULATIONS[self.title]
        table = load(self.title)
        chance = generator_for(self.title)
        samples = [table.iloc[chance.integers(len(table), size=ROWS)] for _ in range(trials)]
        is_met = True
        cells = []
        for study in (Searches, Contrasts):
            alarms, covered, figures = study(table, population.task, population.features.split()).run(samples, chance)
            is_met &= is_within(alarms, trials, MOST_ALARMS)
            is_met &= not covered or is_within(1 - np.mean(covered), len(covered), 1 - LEAST_COVERAGE)
            cells += [f"{alarms:.1%}", *figures]
        return cells, is_met


@dataclass(frozen=True)
class Study:
    table: pd.DataFrame
    task: str
    features: list[str]

    def scored(self, rows: pd.DataFrame) -> dict[str, np.ndarray]:
        return {
            name: rows[name].to_numpy() for name in ("y_true", "y_pred" if self.task == "regression" else "y_score")
        }


class Searches(Study):
    def search(self, rows: pd.DataFrame, over: pd.DataFrame) -> list:
        return scoreline.search(self.task, **self.scored(rows), over=dict(over.items())).slices

    def run(self, samples: list[pd.DataFrame], chance: np.random.Generator) -> tuple[float, list[bool], list[str]]:
        truth, predicted = self.scored(self.table).values()
        losses = abs(truth - predicted) if self.task == "regression" else -np.log(abs(1 - truth - predicted))
        alarms = 0
        missed = 0
        gaps = []
        for rows in samples:
            over = rows[self.features]
            alarms += bool(self.search(rows, over.iloc[chance.permutation(ROWS)]))
            if found := self.search(rows, over):
                first = found[0]
                inside = meets(self.table, first.where)
                true_gap = losses[inside].mean() - losses[~inside].mean()
                gaps.append(np.array([first.value - first.rest, first.gap, first.gap_low, first.gap_high]) / true_gap)
            else:
                missed += any(each.p_adjusted < 1e-3 for name in over for each in self.search(rows, over[[name]]))
        figures = [f"{len(gaps) / len(samples):.0%}", f"{missed / len(samples):.1%}"]
        if not gaps:
            return alarms / len(samples), [], [*figures, "", "", "", ""]
        observed, gap, low, high = np.transpose(gaps)
        covered = (low <= 1) & (high >= 1)
        figures += [f"{np.median(observed):.2f}", f"{np.median(gap):.2f}", f"{covered.mean():.0%}"]
        return alarms / len(samples), covered.tolist(), [*figures, f"{np.median(high - low):.2f}"]


class Contrasts(Study):
    def versus(self, rows: pd.DataFrame, groups: np.ndarray) -> dict[int, Any]:
        metric = "mae" if self.task == "regression" else "roc_auc"
        reply = scoreline.evaluate(
            self.task, **self.scored(rows), metrics=[metric], group_by={"g": groups}, versus="rest"
        )
        return {group.key["g"]: group.metrics[metric].versus for group in reply.groups}

    def true_differences(self, groups: pd.Series) -> tuple[pd.Series, float]:
        """The rest of a group is the mean of the others, by their rows. Also the value of all the rows."""
        oracle = sk.mean_absolute_error if self.task == "regression" else sk.roc_auc_score
        values = self.table.groupby(groups).apply(lambda rows: oracle(*self.scored(rows).values()))
        sizes = groups.value_counts()
        rests = ((values * sizes).sum() - values * sizes) / (sizes.sum() - sizes)
        return values - rests, oracle(*self.scored(self.table).values())

    def run(self, samples: list[pd.DataFrame], chance: np.random.Generator) -> tuple[float, list[bool], list[str]]:
        finest = self.table[self.features].select_dtypes("number").nunique().idxmax()
        groups = pd.qcut(self.table[finest], GROUPS, labels=False, duplicates="drop")
        differences, value = self.true_differences(groups)
        alarms = 0
        verdicts = 0
        ends = []
        for rows in samples:
            own = groups.loc[rows.index].to_numpy()
            alarms += any(
                each.verdict in ("better", "worse") for each in self.versus(rows, chance.permutation(own)).values()
            )
            found = self.versus(rows, own)
            verdicts += any(each.verdict in ("better", "worse") for each in found.values())
            ends += [(each.low, differences[key], each.high) for key, each in found.items() if each.p_value is not None]
        # An open end is null, and counts as a miss.
        low, truth, high = np.array(ends, float).T
        covered = (low <= truth) & (truth <= high)
        figures = [f"{verdicts / len(samples):.0%}", f"{covered.mean():.1%}", f"{np.nanmedian(high - low) / value:.2f}"]
        return alarms / len(samples), covered.tolist(), figures


SCENARIOS = [Scenario(name) for name in (*WORKING, *HELD_OUT)]
