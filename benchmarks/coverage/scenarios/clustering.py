"""Clusters that follow the classes, and clusters that do not."""

from functools import partial

from benchmarks.coverage import populations as draw
from benchmarks.coverage.scenario import Scenario, declared

SCENARIOS = [
    Scenario("clustering", "related", draw.clusters, declared("clustering")),
    Scenario("clustering", "unrelated", partial(draw.clusters, agreement=0), declared("clustering")),
]
