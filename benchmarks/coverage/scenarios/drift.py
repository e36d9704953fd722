"""Distances from a reference of as many rows, where they are 0 and where they are not."""

from functools import partial

from benchmarks.coverage.scenario import Scenario, declared

ALL = declared("drift")
BINNED = ["population_stability_index", "jensen_shannon_distance", "total_variation_distance"]
NO_OPTIONS = {name: {"name": name} for name in ALL}


def numbers(shift, draw="normal"):
    def population(generator, rows):
        current, reference = getattr(generator, draw)(size=(2, rows))
        return {"x": current + shift, "reference": reference}

    return population


def categories(generator, rows, reference_rows=0):
    shares = {"x": [0.5, 0.3, 0.14, 0.01, 0.05], "reference": [0.6, 0.25, 0.14, 0.01, 0]}
    return {
        side: generator.choice(list("abcde"), max(rows, reference_rows * (side != "x")), p=each)
        for side, each in shares.items()
    }


SCENARIOS = [
    Scenario("drift", "no change", numbers(0), ALL, options=NO_OPTIONS, truths=dict.fromkeys(ALL, 0)),
    Scenario("drift", "a shift of 0.5 sd", numbers(0.5), ALL, options=NO_OPTIONS),
    Scenario("drift", "a shift of 2 sd, few rows", numbers(2), ALL, ordinary=False, rows=40, options=NO_OPTIONS),
    Scenario("drift", "a log-normal shift", numbers(0.3, "lognormal"), ALL, options=NO_OPTIONS),
    Scenario("drift", "a new category", categories, BINNED, options=NO_OPTIONS),
    Scenario(
        "drift", "the same, a large reference", partial(categories, reference_rows=5000), BINNED, options=NO_OPTIONS
    ),
]
