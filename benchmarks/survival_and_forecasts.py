"""Survival, forecast and rank metrics in process, each beside its oracle."""

import json
import subprocess
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
import polars as pl
import xarray as xr
from mapie.metrics import regression as mapie
from scipy import stats
from scores import continuous, probability
from sksurv import metrics as sksurv
from sksurv.util import Surv
from utilsforecast import losses

import scoreline
from benchmarks import shapes
from benchmarks.measuring import Figure, Row, Timing, agree, cost, race, speed_up
from benchmarks.peers.environment import interpreter
from benchmarks.services import Services

SECONDS = 1.0
MILLION = 1_000_000
TIMES = tuple(range(1, 11))
LIFELINES = """
import json, sys, time
import numpy as np
from lifelines.utils import concordance_index
duration, event, risk = np.array(json.load(sys.stdin))
seconds = []
for _ in range(3):
    start = time.perf_counter()
    value = concordance_index(duration, -risk, event)
    seconds.append(time.perf_counter() - start)
print(json.dumps([sorted(seconds)[1], value]))
"""

Figures = Iterator[Figure]


def ours(name: str, fields: dict[str, Any], *columns: str, **options: Any) -> Callable[[], Any]:
    return partial(scoreline.metric, name, **{column: fields[column] for column in columns}, **options)


def beside(call: Callable[[], Any], peer: Callable[[], Any], against: str) -> Figure:
    mine, theirs = race(call, peer, seconds=SECONDS)
    agree(mine.result.values if mine.result.value is None else mine.result.value, theirs.result)
    return speed_up(mine, theirs, against, 2)


def harrell(services: Services) -> Figures:
    columns, fields = ("duration", "event", "y_score"), shapes.censored(100_000)
    calls = (ours("concordance_index", each, *columns) for each in (shapes.censored(MILLION), fields))
    large, small = race(*calls, seconds=SECONDS)
    yield cost(large.seconds, small.seconds, "the time on 100k rows, on 1M", 13)
    command = [interpreter(), "-I", "-c", LIFELINES]
    sent = json.dumps([fields[name].tolist() for name in columns])
    theirs = Timing(
        *json.loads(subprocess.run(command, input=sent, stdout=subprocess.PIPE, text=True, check=True).stdout)
    )
    agree(small.result.value, theirs.result)
    yield speed_up(small, theirs, "lifelines", 10)


def censoring_weights(services: Services, name: str, rows: int) -> Figures:
    fields = shapes.censored(rows, TIMES)
    y, risks, chances = Surv.from_arrays(fields["event"], fields["duration"]), fields["y_score"], fields["y_pred"]
    column, options, peer = {
        # Its default takes risks within 1e-8 of each other for ties.
        "uno_concordance": ("y_score", {}, lambda: sksurv.concordance_index_ipcw(y, y, risks, tied_tol=0)[0]),
        "time_dependent_auc": (
            "y_score",
            {"times": list(TIMES)},
            lambda: sksurv.cumulative_dynamic_auc(y, y, risks, TIMES, tied_tol=0)[1],
        ),
        "survival_brier": ("y_pred", {"times": list(TIMES)}, lambda: sksurv.brier_score(y, y, chances, TIMES)[1]),
        "integrated_brier": (
            "y_pred",
            {"times": list(TIMES)},
            lambda: sksurv.integrated_brier_score(y, y, chances, TIMES),
        ),
    }[name]
    yield beside(ours(name, fields, "duration", "event", column, **options), peer, "scikit-survival")


def scaled(services: Services, name: str) -> Figures:
    """Each series has 100 days of history and 14 of forecasts, in frames as statsforecast gives them."""
    chance, series, days = np.random.default_rng(0), 10_000, 114
    table = pd.DataFrame(
        {
            "unique_id": np.char.add("item_", np.arange(series).astype(str)).repeat(days),
            "ds": np.tile(pd.date_range("2026-01-01", periods=days), series),
            "y": chance.gamma(4, size=series * days),
            "model": chance.gamma(4, size=series * days),
        }
    )
    is_past = np.arange(len(table)) % days < 100
    frames = table[~is_past], table.loc[is_past, ["unique_id", "ds", "y"]]
    names = {"y_true": "y", "y_pred": "model", "series_id": "unique_id", "time": "ds"}
    for library, (scored, past) in (("pandas", frames), ("Polars", map(pl.from_pandas, frames))):
        call = partial(scoreline.metric, name, scored, history=past, season=7, **names)
        peer = partial(getattr(losses, name), scored, ["model"], 7, past)
        yield beside(call, lambda peer=peer: peer()["model"].mean(), f"utilsforecast on {library}")


def kendall(services: Services) -> Figures:
    fields = shapes.amounts(MILLION)
    yield beside(ours("kendall_tau", fields, *fields), lambda: stats.kendalltau(*fields.values()).statistic, "SciPy")


def gini(services: Services) -> Figures:
    fields = shapes.amounts(MILLION)

    def by_ranks() -> float:
        reached, best = (np.cov(fields["y_true"], stats.rankdata(fields[name]))[0, 1] for name in ("y_pred", "y_true"))
        return reached / best

    yield beside(ours("normalized_gini", fields, *fields), by_ranks, "the covariance with SciPy's ranks")


def distributions(services: Services, name: str) -> Figures:
    fields = shapes.forecasts(MILLION)
    truth, matrix, levels = xr.DataArray(fields["y_true"], dims="row"), fields["y_pred"], fields["quantiles"]
    if name == "crps":
        members = xr.DataArray(matrix, dims=("row", "member"))
        call = ours(name, fields, "y_true", "y_pred")
        yield beside(call, lambda: probability.crps_for_ensemble(members, truth, "member").item(), "scores")
        return
    columns = [(xr.DataArray(column, dims="row"), level) for column, level in zip(matrix.T, levels, strict=True)]

    def pinball() -> float:
        return 2 * np.mean([continuous.quantile_score(column, truth, level) for column, level in columns])

    yield beside(ours(name, fields, "y_true", "y_pred", "quantiles"), pinball, "scores")


def intervals(services: Services, name: str) -> Figures:
    fields = shapes.forecasts(MILLION)
    fields |= {end: fields[end].copy() for end in ("y_lower", "y_upper")}
    truth, ends = fields["y_true"], np.column_stack([fields["y_lower"], fields["y_upper"]])[..., None]
    options, peer = {
        "interval_coverage": ({}, lambda: mapie.regression_coverage_score(truth, ends)[0]),
        "interval_width": ({}, lambda: mapie.regression_mean_width_score(ends)[0]),
        "winkler_score": ({"alpha": 0.1}, lambda: mapie.regression_mwi_score(truth, ends, 0.9)),
    }[name]
    yield beside(ours(name, fields, "y_true", "y_lower", "y_upper", **options), peer, "MAPIE")


def rows(area: str, work: str, measure: Callable[..., Figures], *names: str, **more: Any) -> list[Row]:
    return [Row(f"targets/{area}/{name}", f"{name}, {work}", partial(measure, name=name, **more)) for name in names]


ROWS = [
    Row("targets/survival/concordance_index", "Harrell's C, 100k rows", harrell),
    *rows("survival", "10k rows", censoring_weights, "uno_concordance", rows=10_000),
    *rows(
        "survival",
        "100k rows at 10 times",
        censoring_weights,
        "time_dependent_auc",
        "survival_brier",
        "integrated_brier",
        rows=100_000,
    ),
    *rows("forecasts", "10,000 series", scaled, "mase", "rmsse"),
    *rows("forecasts", "1M rows of 5 values", distributions, "crps", "weighted_interval_score"),
    *rows("forecasts", "1M rows", intervals, "interval_coverage", "interval_width", "winkler_score"),
    Row("targets/orders/kendall_tau", "kendall_tau, 1M rows", kendall),
    Row("targets/orders/normalized_gini", "normalized_gini, 1M rows", gini),
]
