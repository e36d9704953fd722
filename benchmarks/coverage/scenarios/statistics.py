"""Measurements."""

from functools import partial

from benchmarks.coverage import populations as draw
from benchmarks.coverage.scenario import Scenario, declared

scenario = partial(Scenario, "statistics", options={"power_mean": {"power": 3}, "quantiles": {"q": [0.9]}})
SCENARIOS = [
    scenario("mild skew", draw.measurements, declared("statistics")),
    scenario("heavy tails", draw.heavy_measurements, declared("statistics"), ordinary=False),
]
