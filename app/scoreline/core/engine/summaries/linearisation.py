"""A summary as a list of numbers, with how each row moves those numbers."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from scoreline.core.arrays import AnyWeights, Floats, for_each_row


@dataclass(frozen=True)
class Linearisation:
    """The numbers are on the last axis. Groups, if there are any, are on the one before it."""

    point: Floats
    steps: Floats
    """The size against which a change in each number is small."""

    at: Callable[[Floats], Any]
    """The summary with a leading axis of replicates, given the numbers of each."""

    pull: Callable[[Floats, Any, AnyWeights], Floats]
    """The influence of each observation, given the derivatives by the numbers, the rows, and their groups."""


def side_by_side(outputs: bool, *arrays: Floats) -> Floats:
    """Arrays of one shape as one list of numbers. `outputs` says whether they end in an axis of outputs."""
    return np.concatenate([each if outputs else np.asarray(each)[..., None] for each in arrays], axis=-1)


def taken_apart(points: Floats, count: int, outputs: bool) -> list[Floats]:
    """The reverse of `side_by_side`."""
    return [part if outputs else part[..., 0] for part in np.split(points, count, axis=-1)]


def along(features: Sequence[Floats], slopes: Floats, weights: AnyWeights) -> Floats:
    """The sum of features times their slopes. Each feature has a column for each output, or is flat."""
    total = np.zeros(len(features[0]))
    for feature, part in zip(features, np.split(slopes, len(features), axis=-1), strict=True):
        if feature.ndim == 1:
            total += feature * for_each_row(part[..., 0], weights)
        else:
            total += feature @ part if part.ndim == 1 else np.vecdot(feature, for_each_row(part, weights))
    return total
