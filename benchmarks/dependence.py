"""Do intervals, verdicts, rules and searches hold on real dependent rows, when the request names no unit or time?

    python -m benchmarks.dependence [--trials 200] [design ...]

A trial draws whole days, people or series from a population, and sends the table as it is. Each figure is given with
nothing named (`found`), with the column named (`told`), and with `independent=true`. The command fails if a `found`
figure misses its target.
"""

import argparse
import sys
import warnings
from collections import defaultdict
from dataclasses import dataclass

import numpy as np
import pandas as pd

import scoreline
from benchmarks.populations import POPULATIONS, load

LEAST_COVERAGE = 0.91
MOST_FALSE = 0.07
MOST_WIDENED = 0.02
TARGETS = {
    "coverage": lambda share: share >= LEAST_COVERAGE,
    "false verdicts": lambda share: share < MOST_FALSE,
    "false passes": lambda share: share < MOST_FALSE,
    "false slices": lambda share: share < MOST_FALSE,
    "false alarms in versus": lambda share: share < MOST_FALSE,
    "widened when shuffled": lambda share: share <= MOST_WIDENED,
}


@dataclass(frozen=True)
class Design:
    population: str
    cluster: str
    field: str
    """What the cluster's column is sent as, when it is named."""

    clusters: int
    others: tuple[str, ...]
    """Further columns that the table holds."""

    share: float = 1
    """Of each cluster's rows."""


DESIGNS = {
    "flights": Design("late_flights", "date", "time", 30, ("dest", "carrier", "distance", "hour"), share=0.25),
    "people": Design("medical_spending", "zper", "unit", 600, ("year", "site", "income")),
    "series": Design("sales", "city", "unit", 12, ("date", "listings")),
}


def row_losses(task: str, table: pd.DataFrame, model: str) -> pd.Series:
    return (table[model] != table.y_true) * 1.0 if task == "classification" else (table[model] - table.y_true).abs()


def draw(design: Design, population: pd.DataFrame, members: list, generator: np.random.Generator) -> pd.DataFrame:
    """Each cluster also gets a random side, and its two models swap at random, so that neither makes a difference."""
    parts = []
    for place in np.sort(generator.choice(len(members), design.clusters, replace=False)):
        rows = members[place]
        parts.append(rows[generator.random(len(rows)) < design.share])
    table = population.iloc[np.concatenate(parts)].reset_index(drop=True)
    side, swapped = (np.repeat(generator.random(len(parts)) < 0.5, list(map(len, parts))) for _ in range(2))
    return table.assign(
        side=np.where(side, "a", "b"),
        first=np.where(swapped, table.y_pred, table.other_pred),
        second=np.where(swapped, table.other_pred, table.y_pred),
    )


def trial(task: str, table: pd.DataFrame, truth: float, fields: dict) -> dict[str, float]:
    metric = "zero_one_loss" if task == "classification" else "mean_absolute_error"
    one = table.drop(columns=["first", "second", "other_pred"])
    interval = scoreline.metric(metric, one, interval=True, **fields).interval
    is_closed = interval is not None and None not in (interval.low, interval.high)

    def has_winner(first: str, second: str) -> bool:
        models = [{"name": name, "y_pred": name} for name in (first, second)]
        reply = scoreline.compare(
            task, table.rename(columns={"y_pred": "trees"}), models=models, metrics=[metric], **fields
        )
        return reply.differences[0].p_adjusted is not None and reply.differences[0].p_adjusted <= 0.05

    def passes(most: float) -> bool:
        return scoreline.check(task, one, rules=[{"metric": metric, "max": most}], **fields).passed

    groups = scoreline.evaluate(task, one, metrics=[metric], group_by="side", versus="rest", **fields).groups
    versus = groups[0].metrics[metric].versus
    return {
        "coverage": is_closed and interval.low <= truth <= interval.high,
        "width over the value": (interval.high - interval.low) / truth if is_closed else np.nan,
        "false verdicts": has_winner("first", "second"),
        "power of verdicts": has_winner("trees", "other_pred"),
        "false passes": passes(truth),
        "power of passes at 1.5 times": passes(1.5 * truth),
        "false slices": bool(scoreline.search(task, one, metric=metric, over=["side"], **fields).slices),
        "false alarms in versus": versus is not None and versus.p_adjusted is not None and versus.p_adjusted <= 0.05,
    }


def widens_when_shuffled(task: str, table: pd.DataFrame, generator: np.random.Generator) -> bool:
    """The other columns stay as they are, but no longer have anything to do with the errors."""
    scored = table[["y_true", "y_pred"]].iloc[generator.permutation(len(table))].reset_index(drop=True)
    shuffled = table.drop(columns=["first", "second", "other_pred"]).assign(**scored)
    reply = scoreline.evaluate(task, shuffled, interval=True)
    return any(each.code == "dependent_rows" for each in reply.warnings)


def simulate(design: Design, trials: int) -> pd.DataFrame:
    task = POPULATIONS[design.population].task
    population = load(design.population)[[design.cluster, *design.others, "y_true", "y_pred", "other_pred"]]
    members = list(population.groupby(design.cluster).indices.values())
    truth = float(row_losses(task, population, "y_pred").mean())
    ways = {"found": {}, "told": {design.field: design.cluster}, "independent": {"independent": True}}
    generator = np.random.default_rng(0)
    outcomes = defaultdict(list)
    for _ in range(trials):
        table = draw(design, population, members, generator)
        for way, fields in ways.items():
            outcomes[way].append(trial(task, table, truth, fields))
        outcomes["found"][-1]["widened when shuffled"] = widens_when_shuffled(task, table, generator)
    return pd.DataFrame({way: pd.DataFrame(each).astype(float).mean() for way, each in outcomes.items()})


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("designs", nargs="*", default=list(DESIGNS))
    parser.add_argument("--trials", type=int, default=200)
    arguments = parser.parse_args()
    warnings.simplefilter("ignore")
    missed = []
    for name in arguments.designs:
        figures = simulate(DESIGNS[name], arguments.trials)
        print(f"\n{name}, {arguments.trials} trials\n{figures.round(3).to_string(na_rep='')}", flush=True)
        missed += [f"{name}: {figure}" for figure, holds in TARGETS.items() if not holds(figures.found[figure])]
    print("\nMissed:", ", ".join(missed) or "nothing")
    return bool(missed)


if __name__ == "__main__":
    sys.exit(main())
