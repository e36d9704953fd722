"""The rows themselves, for a plot of actual against predicted values."""

from typing import Annotated

import numpy as np

from scoreline.core.arrays import Floats, Ints, Weights, row_weights
from scoreline.core.engine.declaration import Family
from scoreline.core.engine.outcome import Outcome, Table, stack
from scoreline.core.engine.summaries.distribution import Distribution
from scoreline.core.engine.thinning import MAX_POINTS, MaxPoints
from scoreline.core.limits import REPLY_VALUES
from scoreline.core.segments import starts_of
from scoreline.core.tasks.regression.metrics.outputs import COLUMNS
from scoreline.core.tasks.regression.rows import prediction, truth

family = Family("regression", columns=COLUMNS, weighted=False, batched=False)


@family.metric()
def prediction_error(
    actual: Annotated[Distribution, truth],
    predicted: Annotated[Distribution, prediction],
    *,
    max_points: MaxPoints = MAX_POINTS,
) -> Outcome:
    """actual, predicted and residual (actual - predicted), in the order of the rows.

    Past `max_points` it is a fixed random sample of the rows, with the least and the greatest of each column.
    Several outputs are stacked, with an `output` column.
    """
    outputs = [np.atleast_2d(each.values.T) for each in (actual, predicted)]
    size = len(actual.values) if actual.weights is None else int(actual.weights.sum())
    points = min(size, max_points or size)
    REPLY_VALUES.check(3 * points * len(outputs[0]), "max_points")
    sampled = np.arange(size) if points == size else np.random.default_rng(0).choice(size, points, replace=False)
    curves = [
        _curve(across, up, row_weights(actual.weights), sampled, size) for across, up in zip(*outputs, strict=True)
    ]
    return Outcome(curve=curves[0] if len(curves) == 1 else stack("output", range(len(curves)), curves))


def _curve(actual: Floats, predicted: Floats, counts: Weights, places: Ints, size: int) -> Table:
    """`places` count each repeat of a row, of which there are `size` in all."""
    residual = actual - predicted
    starts = None if counts is None else starts_of(counts.astype(np.intp))
    if len(places) < size:
        rows = [pick(column) for column in (residual, actual, predicted) for pick in (np.argmax, np.argmin)]
        wanted = np.concatenate([rows if starts is None else starts[rows], places])
        firsts = np.sort(np.unique(wanted, return_index=True)[1])
        places = np.sort(wanted[firsts[: len(places)]])
    kept = places if starts is None else starts.searchsorted(places, side="right") - 1
    return {"actual": actual[kept], "predicted": predicted[kept], "residual": residual[kept]}
