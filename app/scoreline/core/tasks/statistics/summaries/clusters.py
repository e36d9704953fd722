"""How far the mean moves from one sample of units to the next."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from scoreline.core.arrays import Floats, Ints, Weights, factorise, tally
from scoreline.core.engine.blocks import time_blocks
from scoreline.core.engine.summaries.base import Summary
from scoreline.core.engine.summaries.moments import Moments
from scoreline.core.tasks.statistics.rows import StatisticsRows


@dataclass(frozen=True)
class Clusters(Summary):
    """On the last axis: by unit, by block of time, or by each."""

    error: Floats
    """The root of the sum of each cluster's squared total deviation, over the number of rows."""

    count: Floats

    @classmethod
    def summarise(cls, rows: StatisticsRows, weights: Weights) -> Self:
        links = [
            each for each in (rows.unit, None if rows.time is None else time_blocks(rows.time)) if each is not None
        ]
        errors, counts = zip(*(_clustered(rows, weights, each) for each in links), strict=True)
        return cls(np.stack(errors, axis=-1), np.stack(counts, axis=-1))


def _clustered(rows: StatisticsRows, weights: Weights, names: Ints) -> tuple[Floats, Floats]:
    """A cluster is its rows with their `count`. Any weight beyond that repeats the cluster."""
    moments, (distinct, codes) = Moments.of(rows.x, rows.count), factorise(names)
    deviations, sizes = moments.centred(rows.x), tally(codes, len(distinct), rows.count)
    sums = tally(codes, len(distinct), deviations if rows.count is None else deviations * rows.count)
    repeats = tally(codes, len(distinct), weights) / sizes
    n = repeats @ sizes
    squares = (sums - sizes * (repeats @ sums / n)[..., None]) ** 2
    return moments.scale * np.sqrt(np.vecdot(repeats, squares)) / n, repeats.sum(axis=-1)
