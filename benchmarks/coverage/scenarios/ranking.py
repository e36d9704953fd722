"""Graded lists."""

from functools import partial

from benchmarks.coverage import populations as draw
from benchmarks.coverage.scenario import Scenario, declared

ALL = [*declared("ranking"), "ndcg@10", "precision@10", "recall@10", "hit_rate@10"]

scenario = partial(Scenario, "ranking", options={"mean_roc_auc": {"no_relevant": "skip"}})
SCENARIOS = [
    scenario("graded", draw.queries, ALL),
    scenario("rare relevant", partial(draw.queries, relevant=0.005), ALL, ordinary=False),
    scenario("15 queries", draw.queries, ALL, ordinary=False, rows=15),
]
