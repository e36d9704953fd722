"""What holds for the interval of every metric that declares one."""

from dataclasses import replace

import numpy as np
import pytest

from benchmarks.coverage.scenarios import SCENARIOS
from benchmarks.coverage.simulation import coverage
from scoreline.core.catalogue import METRICS, TASKS, find_scorer
from scoreline.core.engine.summaries.base import RowSample
from scoreline.core.inference.intervals.influence import traced_influence
from scoreline.core.tasks.classification.intervals import Area, area_influence
from scoreline.readers.document import read
from scoreline.schemas.requests import metric_request
from tests.asking import ask, ask_many, codes, upload
from tests.catalogue.shapes import ROWS, shapes_of, taken


def options_of(metric):
    return metric.example_options | ({"q": [0.4]} if "q" in metric.options else {})


def has_one_number(metric):
    """One that gives only `values`, as ratings do, has tests and a simulation of its own."""
    return any("value" in ask(metric.name, **columns, **options_of(metric)) for columns in shapes_of(metric, 0))


DECLARED = [metric for metric in METRICS if metric.interval and has_one_number(metric)]
PINNED_BY_ZERO = ("geometric_mean", "harmonic_mean")
each_metric = pytest.mark.parametrize("metric", DECLARED, ids=lambda metric: metric.name)


def cases(metric):
    """Each shape on which the metric gives one number, with a function that asks for its interval."""

    def send(columns, name=metric.name, **more):
        return ask(name, **{"interval": True, **columns, **options_of(metric), **more})

    found = []
    for columns in shapes_of(metric, 0):
        reply = send(columns)
        # A 0 among the values pins a geometric or harmonic mean there, with no interval.
        if reply.get("value") is not None and not (metric.name in PINNED_BY_ZERO and reply["value"] == 0):
            found.append((columns, send, reply))
    assert found
    return found


def width(reply):
    return reply["interval"]["high"] - reply["interval"]["low"]


def same(left, right):
    return all(
        left["interval"][end] == pytest.approx(right["interval"][end], rel=1e-6, abs=1e-9) for end in ("low", "high")
    )


@each_metric
def test_it_holds_the_value_within_bounds(metric):
    floor, ceiling = metric.bounds
    for columns, send, plain in cases(metric):
        linked = send(columns, unit=np.arange(ROWS) // 2)
        for reply in (plain, linked, send(columns, interval={"method": "bootstrap", "resamples": 40})):
            low, high = reply["interval"]["low"], reply["interval"]["high"]
            assert low <= reply["value"] <= high
            assert floor is None or low >= floor
            assert ceiling is None or high <= ceiling
            assert "small_sample" in codes(reply)
        assert linked["interval"]["method"] not in ("wilson", "dirichlet")


@each_metric
def test_order_counts_and_the_scale_of_weights_do_not_matter(metric):
    rng = np.random.default_rng(0)
    for columns, send, reply in cases(metric):
        if reply["interval"]["method"] == "bootstrap":
            continue
        assert same(send(taken(columns, rng.permutation(ROWS))), reply)
        count = np.append(rng.integers(1, 4, ROWS - 1), 0)
        assert same(send(columns, count=count), send(taken(columns, np.repeat(np.arange(ROWS), count))))
        if metric.weighted is True:
            weighed = send(columns, sample_weight=count * 1e-200)
            assert same(weighed, send(taken(columns, slice(-1)), sample_weight=count[:-1]))
            assert same(send(columns, sample_weight=np.full(ROWS, 1000.0)), reply)
        if metric.better == "lower":
            negated = send(columns, f"neg_{metric.name}")["interval"]
            assert (-negated["high"], -negated["low"]) == (reply["interval"]["low"], reply["interval"]["high"])


@pytest.mark.parametrize("method", ["auto", "bootstrap"])
@pytest.mark.parametrize(
    "scenario",
    [
        next(each for each in SCENARIOS if each.task == "classification"),
        *(each for each in SCENARIOS if each.title in ("normal", "graded")),
    ],
    ids=lambda each: each.task,
)
def test_default_sets_have_intervals_that_copies_within_a_unit_do_not_narrow(scenario, method):
    columns = scenario.population(np.random.default_rng(0), 200)
    unit, interval = np.repeat(np.arange(200), 5), {"method": method}
    once = ask_many(scenario.task, **columns, interval=interval)["metrics"]
    copied = ask_many(scenario.task, **taken(columns, unit), unit=unit, interval=interval)["metrics"]
    for name in once.keys() - {"max_error", "confusion_matrix"}:
        assert width(copied[name]) == pytest.approx(width(once[name]), rel=0.3), name


def variants(metric):
    yield {}
    if isinstance(metric.interval.influence, Area) or metric.name == "f1":
        yield from ({"average": average} for average in ("micro", "weighted", "samples"))
        yield {"pos_label": 0}
    if metric.name == "r2":
        yield {"multioutput": "variance_weighted"}


@each_metric
def test_influence_is_the_derivative_by_each_weight(metric):
    rng = np.random.default_rng(0)
    weights, direction = rng.uniform(1, 2, ROWS), rng.normal(size=ROWS)
    direction -= direction.mean()
    for columns, *_ in cases(metric):
        kind = TASKS[metric.task].rows
        inputs = kind.prepare(read(upload(columns | metric.example_options), metric_request(metric)).inputs())
        rows = kind.build(inputs, kind.resolve(inputs))
        for options in variants(metric):
            if options.get("average") == "samples" and not rows.context.multilabel:
                continue
            scorer = find_scorer(metric.name).given({**options_of(metric), **options}).settled(rows.context)
            with np.errstate(all="ignore"):
                if isinstance(metric.interval.influence, Area) and options.get("average") != "samples":
                    influence = area_influence(scorer, metric.interval.influence.kind, weights, rows)
                elif traced := traced_influence(scorer, RowSample(rows, weights)):
                    influence = traced(rows)
                else:
                    continue
                above, below = (scorer.value(RowSample(rows, weights + step * direction)) for step in (1e-5, -1e-5))
            assert influence @ direction == pytest.approx((above - below) / 2e-5, rel=1e-4, abs=1e-8), options


def test_the_simulation_measures_every_declared_metric():
    measured = {
        find_scorer(each["name"]).metric for scenario in SCENARIOS if scenario.ordinary for each in scenario.metrics()
    }
    assert measured == set(DECLARED)


def test_the_simulation_sees_the_misses_of_ignoring_units():
    scenario = replace(next(each for each in SCENARIOS if each.title == "30 units"), names=["accuracy"])

    def unlinked(generator, rows):
        return {name: column for name, column in scenario.population(generator, rows).items() if name != "unit"}

    assert coverage(scenario, 200)["accuracy"].held > 0.88
    assert coverage(replace(scenario, population=unlinked), 200)["accuracy"].held < 0.8


@pytest.mark.parametrize(("rows", "ends"), [(4, (None, None)), (6, (1, 6))])
def test_a_median_is_bounded_only_by_rows_that_enclose_it_often_enough(rows, ends):
    """The least and the greatest of n rows enclose it with the chance 1 - 2 / 2^n: 87.5% of 4, and 96.9% of 6."""
    interval = ask("median", x=list(range(1, rows + 1)), interval=True)["interval"]
    assert (interval["low"], interval["high"]) == ends
