"""`search` beside SliceLine, and `versus` beside fairlearn."""

import json
import subprocess
import sys
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

import scoreline
from benchmarks.measuring import Row, agree, cost, megabytes, race, speed_up
from benchmarks.services import Services
from benchmarks.targets import MILLION, SECONDS, Figures

FEW_ROWS, COLUMNS, VALUES = 50_000, 25, 5
PLANTED = {"c03": 1, "c17": 4}
PEAK = """
from benchmarks.slices.targets import MILLION, search, weak_table

search(weak_table(MILLION))
# Unlike ru_maxrss, this does not start from the peak of the parent.
print(1024 * int(open("/proc/self/status").read().partition("VmHWM:")[2].split()[0]))
"""


def weak_table(rows: int) -> pd.DataFrame:
    """Columns of five values, as SliceLine needs them. One pair of values has 20 points more errors."""
    chance = np.random.default_rng(2)
    table = pd.DataFrame({f"c{place:02}": chance.integers(VALUES, size=rows) for place in range(COLUMNS)})
    truth, weak = chance.integers(2, size=rows), (table[list(PLANTED)] == list(PLANTED.values())).all(axis=1)
    return table.assign(y_true=truth, y_pred=truth ^ (chance.random(rows) < 0.1 + 0.2 * weak))


def search(table: pd.DataFrame) -> dict[str, Any]:
    return scoreline.search("classification", table, depth=2).slices[0].where


def sliceline(table: pd.DataFrame) -> dict[str, Any]:
    from sliceline.slicefinder import Slicefinder

    columns = table.drop(columns=["y_true", "y_pred"])
    finder = Slicefinder(alpha=0.95, k=1, max_l=2, min_sup=30, verbose=False)
    finder.fit(columns, (table.y_true != table.y_pred).astype(float))
    return {name: value for name, value in zip(columns, finder.top_slices_[0], strict=True) if value is not None}


def search_speed(_: Services) -> Figures:
    ours, theirs = race(partial(search, table := weak_table(FEW_ROWS)), partial(sliceline, table), seconds=SECONDS)
    assert ours.result == theirs.result == PLANTED
    yield speed_up(ours, theirs, "SliceLine", 30)


def search_growth(_: Services) -> Figures:
    many, few = race(*(partial(search, weak_table(rows)) for rows in (MILLION, FEW_ROWS)), seconds=SECONDS)
    assert many.result == PLANTED
    yield cost(many.seconds, few.seconds, "the time of 50,000 rows", 15)
    yield cost(json.loads(subprocess.check_output([sys.executable, "-c", PEAK])), 2**30, "1 GiB", 1, megabytes)


def versus_speed(_: Services) -> Figures:
    from fairlearn import metrics as fair

    chance = np.random.default_rng(3)
    truth, race_of = (
        chance.integers(2, size=MILLION),
        chance.choice(list("ABCDE"), MILLION, p=[0.6, 0.2, 0.1, 0.07, 0.03]),
    )
    table = pd.DataFrame({"y_true": truth, "y_pred": truth ^ (chance.random(MILLION) < 0.2), "race": race_of})
    rates = {"selection_rate": fair.selection_rate, "tpr": fair.true_positive_rate, "fpr": fair.false_positive_rate}
    ours, theirs = race(
        partial(scoreline.evaluate, "classification", table, metrics=list(rates), group_by="race", versus="rest"),
        partial(
            fair.MetricFrame, metrics=rates, y_true=table.y_true, y_pred=table.y_pred, sensitive_features=table.race
        ),
        seconds=SECONDS,
    )
    agree([[group.metrics[name].value for name in rates] for group in ours.result.groups], theirs.result.by_group)
    yield speed_up(ours, theirs, "fairlearn, with no intervals", 50)


ROWS = [
    Row("targets/slices/search", "A search of 25 columns and 50,000 rows at depth 2, in process", search_speed),
    Row("targets/slices/search-1m", "The same on 1M rows", search_growth),
    Row("targets/slices/versus", "Three rates in 5 groups of 1M rows with versus, in process", versus_speed),
]
