"""How often `drift_report` raises an alarm, and whether it names the columns that changed."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pyarrow as pa
from scipy.signal import lfilter

import scoreline

Columns = dict[str, Any]
Change = Callable[[np.random.Generator, Columns], Columns]

ZIPF = 1 / np.arange(1, 401) / (1 / np.arange(1, 401)).sum()
PLANS = [0.6, 0.3, 0.09, 0.009, 0.001, 0]
CATEGORIES = {"plan": len(PLANS), "product": len(ZIPF)}


def inputs(rng: np.random.Generator, rows: int) -> Columns:
    return {
        "age": rng.normal(size=rows),
        "amount": rng.lognormal(0, 2, rows),
        "visits": rng.poisson(1, rows),
        "flag": rng.random(rows) < 0.01,
        "income": np.where(rng.random(rows) < 0.05, np.nan, rng.normal(size=rows)),
        "plan": rng.choice(len(PLANS), rows, p=PLANS),
        "product": rng.choice(len(ZIPF), rows, p=ZIPF),
    }


def weighted(rng: np.random.Generator, rows: int) -> Columns:
    return inputs(rng, rows) | {"sample_weight": rng.lognormal(0, 1.5, rows)}


def weighted_by_a_column(rng: np.random.Generator, rows: int) -> Columns:
    columns = inputs(rng, rows)
    return columns | {"sample_weight": np.exp(columns["age"])}


def in_units(rng: np.random.Generator, rows: int) -> Columns:
    unit = np.arange(rows) // 10
    return {name: column[unit] for name, column in inputs(rng, rows).items()} | {"unit": unit}


def serial(rng: np.random.Generator, rows: int) -> Columns:
    return inputs(rng, rows) | {"age": lfilter([0.6], [1, -0.8], rng.normal(size=rows)), "time": np.arange(rows)}


def shifted(by: float) -> Change:
    return lambda rng, columns: {"age": columns["age"] + by}


def replaced(name: str, share: float, value: float) -> Change:
    return lambda rng, columns: {name: np.where(rng.random(len(columns[name])) < share, value, columns[name])}


def trifling(rng: np.random.Generator, columns: Columns) -> Columns:
    return shifted(0.05)(rng, columns) | replaced("plan", 0.02, 1)(rng, columns)


@dataclass(frozen=True)
class Scenario:
    title: str
    rows: int
    reference: int
    population: Callable[[np.random.Generator, int], Columns] = inputs
    groups: int = 1
    change: Change = lambda rng, columns: {}
    matters: bool = False
    fields: Columns = field(default_factory=dict)


SCENARIOS = [
    *(Scenario("No change", *sizes) for sizes in ((40, 40), (40, 20_000), (20_000, 40), (500, 500), (10**6, 10**6))),
    Scenario("No change, 90 groups", 90 * 40, 20_000, groups=90),
    Scenario("No change, 90 groups", 90 * 40, 200, groups=90),
    Scenario("No change, log-normal weights", 500, 500, weighted),
    Scenario("No change, weights that follow a column", 100, 5_000, weighted_by_a_column),
    Scenario("No change, 10 equal rows a `unit`", 1_000, 1_000, in_units, fields={"unit": "unit"}),
    Scenario("No change, AR(1) at 0.8 with `time`", 500, 500, serial, fields={"time": "time"}),
    Scenario("A shift of 0.05 sd, and 2% change category", 10**6, 10**6, change=trifling),
    Scenario("A shift of 1 sd", 40, 5_000, change=shifted(1), matters=True),
    Scenario("A shift of 0.5 sd", 200, 5_000, change=shifted(0.5), matters=True),
    Scenario("A shift of 0.3 sd", 5_000, 5_000, change=shifted(0.3), matters=True),
    Scenario("1.5 times the spread", 500, 5_000, change=lambda _, each: {"age": 1.5 * each["age"]}, matters=True),
    Scenario("A new category in 5%", 500, 5_000, change=replaced("plan", 0.05, len(PLANS) - 1), matters=True),
    Scenario("Missing cells from 5% to 19%", 500, 5_000, change=replaced("income", 0.15, np.nan), matters=True),
    Scenario("-999 in 5%", 500, 5_000, change=replaced("amount", 0.05, -999), matters=True),
    Scenario("A shift of 0.5 sd, log-normal weights", 5_000, 5_000, weighted, change=shifted(0.5), matters=True),
    Scenario("A shift of 1 sd, AR(1)", 500, 500, serial, change=shifted(1), matters=True, fields={"time": "time"}),
]


def as_table(columns: Columns) -> pa.Table:
    texts = {
        name: pa.DictionaryArray.from_arrays(columns[name], list(map(str, range(count))))
        for name, count in CATEGORIES.items()
    }
    return pa.table(columns | texts)


def alarms(scenario: Scenario, rng: np.random.Generator, trials: int) -> tuple[float, float, float]:
    """The shares of reports with any alarm, with any `p_adjusted` of 0.05 or less, and with just the right alarms."""
    found = []
    for _ in range(trials):
        current, reference = (scenario.population(rng, rows) for rows in (scenario.rows, scenario.reference))
        changed, fields = scenario.change(rng, current), dict(scenario.fields)
        if scenario.groups > 1:
            current["day"], fields["group_by"] = np.arange(scenario.rows) % scenario.groups, "day"
        reply = scoreline.evaluate("drift", as_table(current | changed), reference=as_table(reference), **fields)
        tables = [part.metrics["drift_report"].columns for part in (reply, *(reply.groups or ()))]
        named = {name for each in tables for name, alarm in zip(each["column"], each["drifted"], strict=True) if alarm}
        found.append((bool(named), min(min(each["p_adjusted"]) for each in tables) <= 0.05, named == set(changed)))
    return tuple(np.mean(found, axis=0))
