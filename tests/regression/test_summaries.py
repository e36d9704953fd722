"""Partitions and replicates of awkward data give what the same rows give alone, in regression and statistics."""

from functools import reduce

import numpy as np
import pytest

from scoreline.core.catalogue import TASKS, find_scorer
from scoreline.core.columns import Column
from scoreline.core.engine.summaries.base import RowSample, Sample
from tests.regression.oracles import FORECASTS
from tests.statistics.exact import SHIFTS

METRICS = [*(each for each in TASKS["regression"].metrics if each.name not in FORECASTS)]
METRICS += [metric for metric in TASKS["statistics"].metrics if metric.name != "pass_at_k"]
MERGING = [metric for metric in METRICS if metric.merges(metric.defaults)]
TRUTH, PREDICTION = np.array([[3, 3, 3, 4, 5, 7, 30, 1, 19, 8], [3, 3, 3, 7, 1, 5, 34, 9, 14, 6]]) / 8
PARTS = [slice(0, 3), slice(3, 4), slice(4, 6), slice(6, 10)]
"""A constant that is predicted perfectly, a single row, the rows that get weight 0, and ordinary rows."""


class Merged(Sample):
    def __init__(self, rows, weights):
        self.context = rows.context
        self.parts = [RowSample(rows.take(part), None if weights is None else weights[part]) for part in PARTS]

    def summary(self, kind, **options):
        return reduce(kind.merge, (part.summary(kind, **options) for part in self.parts))


def rows_of(task, y, p):
    kind = TASKS[task].rows
    inputs = {"y_true": Column(y), "y_pred": Column(p)} if task == "regression" else {"x": Column(y)}
    return kind.build(inputs, kind.resolve(inputs))


def cases(metric):
    columns = [(shift(TRUTH), shift(PREDICTION)) for shift in SHIFTS.values()]
    if metric.task == "regression":
        columns.append(tuple(np.stack(side, axis=1) for side in zip(*columns, strict=True)))
    options = metric.example_options
    if "multioutput" in metric.options:
        options["multioutput"] = "raw_values"
    for power in (-1, 0, 1, 2, 3) if "power" in metric.options else (None,):
        scorer = find_scorer(metric.name).given(options if power is None else options | {"power": power})
        for y, p in columns:
            rows = rows_of(metric.task, y, p)
            yield scorer.settled(rows.context), rows


def numbers(scorer, sample):
    with np.errstate(all="ignore"):
        outcome = scorer.compute(sample)
    if outcome.table:
        return np.array(list(outcome.table.values()))
    return outcome.value if outcome.values is None else outcome.values


@pytest.mark.parametrize("metric", MERGING, ids=lambda e: e.name)
def test_merged_partitions_equal_the_whole(metric):
    for scorer, rows in cases(metric):
        for weights in (None, np.array([1.0, 2, 1, 3, 0, 0, 1, 0, 2, 4])):
            whole = numbers(scorer, RowSample(rows, weights))
            np.testing.assert_allclose(numbers(scorer, Merged(rows, weights)), whole, rtol=1e-11)


@pytest.mark.parametrize(("power", "lowest"), [(-1, -0.5), (-1, 0), (1, 0), (1.5, 0)])
def test_a_partition_whose_mean_is_no_valid_prediction_merges(power, lowest):
    rows = rows_of("regression", np.concatenate([[lowest, lowest, -lowest], TRUTH[3:]]), PREDICTION)
    scorer = find_scorer("d2_tweedie").given({"power": power}).settled(rows.context)
    assert numbers(scorer, Merged(rows, None)) == pytest.approx(numbers(scorer, RowSample(rows, None)), rel=1e-12)


@pytest.mark.parametrize("metric", [each for each in METRICS if each.batched], ids=lambda metric: metric.name)
def test_replicates_that_are_constant_or_far_from_the_others_equal_their_rows(metric):
    weights = np.array([[1.0] * 10, [2, 1, 4] + [0] * 7, [0] * 6 + [5, 0, 1, 0], [0, 3] * 5])
    for scorer, rows in cases(metric):
        if scorer.batched:
            alone = [RowSample(rows.take(np.arange(10).repeat(each.astype(int))), None) for each in weights]
            want = [numbers(scorer, sample) for sample in alone]
            np.testing.assert_allclose(numbers(scorer, RowSample(rows, weights)), want, rtol=1e-11)
