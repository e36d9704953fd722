"""Censored times to an event, under proportional hazards."""

from functools import partial

import numpy as np

from benchmarks.coverage.populations import linked
from benchmarks.coverage.scenario import Scenario, declared

TIMES = [2, 4, 6]


def cohort(generator, rows, scale=8, dropout=15, end=8, strength=1, step=0, unit_rows=0):
    """By default 45% of the rows have the event, and the rest drop out or reach the end of the study."""
    risk = strength * generator.normal(size=rows)
    frailty, units = linked(generator, rows, unit_rows)
    ends = generator.exponential(scale * np.exp(-risk - frailty * (1 if unit_rows else 0.3)))
    leaves = np.minimum(generator.exponential(dropout, rows), end)
    if step:
        ends, leaves, risk = np.ceil(ends / step) * step, np.ceil(leaves / step) * step, risk.round()
    chances = np.exp(-np.outer(np.exp(risk), TIMES) / scale)
    return {"duration": np.minimum(ends, leaves), "event": ends <= leaves, "y_score": risk, "y_pred": chances, **units}


def at_one_time(generator, rows, **settings):
    columns = cohort(generator, rows, **settings)
    return columns | {"y_pred": columns["y_pred"][:, 1]}


def weighted(generator, rows):
    return cohort(generator, rows) | {"sample_weight": generator.gamma(3, size=rows)}


OPTIONS = {name: {"times": TIMES} for name in ("time_dependent_auc", "integrated_brier")}
OPTIONS |= {
    "survival_brier": {"times": [TIMES[1]]},
    "uno_concordance, horizon": {"name": "uno_concordance", "horizon": 6},
}
NAMES = [*(name for name in declared("survival") if name != "survival_brier"), "uno_concordance, horizon"]

scenario = partial(Scenario, "survival", options=OPTIONS)
SCENARIOS = [
    scenario("cohort", cohort, NAMES),
    scenario("one time", at_one_time, ["survival_brier"]),
    scenario("tied", partial(cohort, step=1), NAMES),
    scenario("weighted", weighted, NAMES),
    scenario("strong", partial(cohort, strength=4), NAMES),
    scenario("30 units", partial(cohort, unit_rows=10), NAMES),
    scenario("heavy dropout", partial(cohort, dropout=3, end=np.inf), NAMES, ordinary=False),
    scenario("rare events", partial(cohort, scale=300), NAMES, ordinary=False),
    scenario("30 rows", cohort, NAMES, ordinary=False, rows=30),
]
