"""Measurements."""

from functools import partial

from benchmarks.coverage import populations as draw
from benchmarks.coverage.scenario import Scenario, declared

ALL = [name for name in declared("statistics") if name != "pass_at_k"]

scenario = partial(Scenario, "statistics", options={"power_mean": {"power": 3}, "quantiles": {"q": [0.9]}})
SCENARIOS = [
    scenario("mild skew", draw.measurements, ALL),
    scenario("heavy tails", draw.heavy_measurements, ALL, ordinary=False),
    scenario("30 rare ones", lambda generator, rows: {"x": 1.0 * (generator.random(rows) < 0.04)}, ["mean"], rows=30),
]
