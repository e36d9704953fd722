"""Drift and estimates beside Evidently and NannyML, all from pandas frames in memory."""

import json
import subprocess
import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd

import scoreline
from benchmarks.measuring import Figure, Row, Timing, agree, cost, race, speed_up
from benchmarks.monitoring.estimates import overconfident
from benchmarks.peers.environment import interpreter
from benchmarks.services import Services

MILLION, SECONDS = 1_000_000, 2.0
Figures = Iterator[Figure]
SCRIPT = Path(__file__).parents[1] / "peers" / "monitors.py"


def peer(name: str, current: pd.DataFrame, reference: pd.DataFrame) -> Timing:
    with tempfile.TemporaryDirectory() as folder:
        current.to_parquet(f"{folder}/current.parquet")
        reference.to_parquet(f"{folder}/reference.parquet")
        printed = subprocess.check_output([interpreter(), "-I", SCRIPT, name, folder], cwd=folder, text=True)
    return Timing(**json.loads(printed.splitlines()[-1]))


def features(seed: int, numbers: int, texts: int) -> pd.DataFrame:
    rng, plans = np.random.default_rng(seed), np.array(["free", "basic", "pro", "team", "enterprise"])
    shares = rng.dirichlet(np.full(len(plans), 30))
    columns = {f"number_{place}": rng.normal(0.1 * seed, 1, MILLION) for place in range(numbers)}
    return pd.DataFrame(columns | {f"text_{place}": rng.choice(plans, MILLION, p=shares) for place in range(texts)})


def drift(_: Services) -> Figures:
    current, reference = features(1, 4, 2), features(0, 4, 2)
    (ours,) = race(lambda: scoreline.metric("psi", current, reference=reference), seconds=SECONDS)
    theirs = peer("evidently", current, reference)
    # Evidently cuts numbers into bins of equal width, so there the two only come near.
    agree(ours.result.values[4:], theirs.result[4:])
    agree(ours.result.values[:4], theirs.result[:4], 0.002)
    yield speed_up(ours, theirs, "Evidently", 20)


def drift_by_day(_: Services) -> Figures:
    current, reference = features(1, 20, 5), features(0, 20, 5)
    seconds = np.random.default_rng(2).integers(90 * 86_400, size=MILLION)
    current["ts"] = np.datetime64("2026-01-01", "us") + seconds.astype("timedelta64[s]")
    by_day = {"group_by": "ts", "buckets": {"ts": "1d"}}
    grouped, whole = race(
        lambda: scoreline.evaluate("drift", current, reference=reference, **by_day).table(),
        lambda: scoreline.evaluate("drift", current, reference=reference).table(),
        seconds=SECONDS,
    )
    agree([len(grouped.result), len(whole.result)], [25 * 90, 25])
    yield cost(grouped.seconds, whole.seconds, "the same with no groups", 3)


def estimate(_: Services) -> Figures:
    rng = np.random.default_rng(0)
    reference, current = (pd.DataFrame(overconfident(rng, MILLION, shifted)) for shifted in (False, True))
    reference, current = (each.assign(y_pred=(each.y_score >= 0.5) * 1) for each in (reference, current))
    current = current.drop(columns="y_true")
    both = pd.concat([reference.assign(late=False), current.assign(late=True)], ignore_index=True)
    asked = {"metrics": ["roc_auc"], "group_by": "late", "estimate": True}
    (ours,) = race(lambda: scoreline.evaluate("classification", both, **asked), seconds=SECONDS)
    theirs = peer("nannyml", current, reference)
    agree(ours.result.groups[1].metrics["roc_auc"].estimate.value - theirs.result, 0, 0.01)
    yield speed_up(ours, theirs, "NannyML", 20)


ROWS = [
    Row("targets/drift", "PSI of 4 columns of numbers and 2 of text, 1M rows against 1M", drift),
    Row("targets/drift-by-day", "Drift report of 25 columns by 90 days, 1M rows against 1M", drift_by_day),
    Row("targets/estimate", "Estimated ROC AUC of 1M rows, calibrated on 1M", estimate),
]
