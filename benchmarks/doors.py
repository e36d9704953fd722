"""Groups, tables and checks, through Python and the command line."""

import os
import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq

import scoreline
from benchmarks.measuring import Row, agree, cost, race, speed_up
from benchmarks.services import Services
from benchmarks.targets import MILLION, SECONDS, Figures, scored

SCRIPT = """
import sys
import pandas as pd
from sklearn import metrics

frame = pd.read_csv(sys.argv[1])
truth, scores, predicted = frame.y_true, frame.y_score, frame.y_score >= 0.5
for name in ("accuracy", "precision", "recall", "f1", "balanced_accuracy"):
    print(name, getattr(metrics, f"{name}_score")(truth, predicted))
print("matthews_corrcoef", metrics.matthews_corrcoef(truth, predicted))
for name in ("roc_auc_score", "average_precision_score", "log_loss", "brier_score_loss"):
    print(name, getattr(metrics, name)(truth, scores))
"""


def shops(groups: int) -> pa.Table:
    """A million rows, in groups whose sizes are log-normal."""
    chance = np.random.default_rng(1)
    sizes = chance.lognormal(0, 1, groups)
    shop = np.concatenate([np.arange(groups), chance.choice(groups, MILLION - groups, p=sizes / sizes.sum())])
    return pa.table({**scored(MILLION), "shop": chance.permutation(shop)})


def by_shop(data: Any) -> pa.Table:
    return scoreline.evaluate("classification", data, metrics=["roc_auc", "f1"], group_by="shop").table()


def by_hand(frame: pl.LazyFrame) -> pl.DataFrame:
    """ROC AUC from the sum of ranks, and F1 from three counts."""
    truth, said = pl.col("y_true") == 1, pl.col("y_score") >= 0.5
    positives = truth.sum().cast(pl.Float64)
    ranks = pl.col("y_score").rank().filter(truth).sum()
    area = (ranks - positives * (positives + 1) / 2) / (positives * (pl.len() - positives))
    f1 = 2 * (truth & said).sum() / (positives + said.sum())
    return frame.group_by("shop").agg(roc_auc=area, f1=f1).sort("shop").collect()


def groups_in_process(_: Services) -> Figures:
    with tempfile.TemporaryDirectory() as folder:
        pq.write_table(shops(10_000), path := Path(folder, "shops.parquet"))
        ours, theirs = race(partial(by_shop, path), lambda: by_hand(pl.scan_parquet(path)), seconds=SECONDS)
    agree(ours.result["value"].to_numpy().reshape(-1, 2), theirs.result.select("roc_auc", "f1").to_numpy())
    yield speed_up(ours, theirs, "Polars expressions", 1.5)


def groups_growth(_: Services) -> Figures:
    with tempfile.TemporaryDirectory() as folder:
        paths = {groups: Path(folder, f"{groups}.parquet") for groups in (100_000, 10_000)}
        for groups, path in paths.items():
            pq.write_table(shops(groups), path)
        many, few = race(*(partial(by_shop, path) for path in paths.values()), seconds=SECONDS)
    assert (len(many.result), len(few.result)) == (200_000, 20_000)
    yield cost(many.seconds, few.seconds, "the time of 10,000 groups", 4)


def command(_: Services) -> Figures:
    with tempfile.TemporaryDirectory() as folder:
        pl.DataFrame(scored(1000)).write_csv(path := Path(folder, "predictions.csv"))
        commands = ["-m", "scoreline", "evaluate", "classification", path], ["-c", SCRIPT, path]
        # An installed package has its bytecode, as the peer's libraries do. The first run writes it.
        run = partial(subprocess.check_output, text=True, env=os.environ | {"PYTHONDONTWRITEBYTECODE": ""})
        calls = (partial(run, [sys.executable, *each]) for each in commands)
        ours, theirs = race(*calls, seconds=2 * SECONDS)
    printed = (ours.result.splitlines()[1:], theirs.result.splitlines())
    agree(*([float(line.split()[1]) for line in lines] for lines in printed), 1e-4)
    yield speed_up(ours, theirs, "a pandas and scikit-learn script", 2)


def check(_: Services, groups: int) -> Figures:
    """The bounds cut through the groups' values, so that all three outcomes occur."""
    table, bounds = shops(groups), {"recall": ("min", 0.7), "roc_auc": ("min", 0.86), "log_loss": ("max", 0.45)}
    rules = [{"metric": name, "group_by": "shop", side: bound} for name, (side, bound) in bounds.items()]
    ours, theirs = race(
        partial(scoreline.check, "classification", table, rules=rules),
        partial(scoreline.evaluate, "classification", table, metrics=list(bounds), group_by="shop", interval=True),
        seconds=SECONDS,
    )
    for rule in ours.result.rules:
        agree(rule.groups[0].value, theirs.result.groups[0].metrics[rule.metric].value)
    yield cost(ours.seconds, theirs.seconds, "its evaluation", 1.3)


ROWS = [
    Row(
        "targets/doors/groups",
        "ROC AUC and F1 in 10,000 unequal groups of 1M rows of Parquet, in process",
        groups_in_process,
    ),
    Row("targets/doors/growth", "The same in 100,000 groups", groups_growth),
    Row("targets/doors/command", "scoreline evaluate on 1,000 rows of CSV, the whole process", command),
    *(
        Row(
            f"targets/doors/check-{groups}",
            f"A check of three rules in {groups:,} groups of 1M rows, in process",
            partial(check, groups=groups),
        )
        for groups in (10, 10_000)
    ),
]
