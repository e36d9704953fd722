"""Raters who see an item's quality through noise, and differ in how harsh they are."""

from functools import partial

import numpy as np

from benchmarks.coverage.scenario import Scenario, declared

SCALES = {
    f"alpha_{scale}": {"name": "krippendorff_alpha", "scale": scale} for scale in ("ordinal", "interval", "ratio")
}


def ratings(generator, rows, noise=0.6, cuts=(-1.2, -0.4, 0.4, 1.2), gaps=0.0):
    seen = generator.normal(size=(rows, 1)) + generator.normal([-0.2, 0, 0.2], noise, (rows, 3))
    return {"ratings": np.where(generator.random((rows, 3)) < gaps, np.nan, 1 + np.digitize(seen, cuts))}


scenario = partial(Scenario, "agreement", names=[*declared("agreement"), *SCALES], options=SCALES)
SCENARIOS = [
    scenario("five grades", ratings),
    scenario("50 items with gaps", partial(ratings, gaps=0.15), rows=50),
    scenario("rare failures", partial(ratings, noise=0.3, cuts=[-1.4]), rows=150),
]
