"""The current rows beside the reference: over bins, or along the whole distribution function."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from scoreline.core import work
from scoreline.core.arrays import Floats, Weights
from scoreline.core.engine.summaries.base import Summary
from scoreline.core.tasks.drift.features import Binning, Purpose
from scoreline.core.tasks.drift.numbers import Number
from scoreline.core.tasks.drift.rows import DriftRows
from scoreline.core.tasks.drift.shares import Shares
from scoreline.core.tasks.drift.steps import Steps, gaps_between


@dataclass(frozen=True)
class Binned(Summary):
    columns: list[tuple[Shares, Binning]]

    @classmethod
    def summarise(cls, rows: DriftRows, weights: Weights, purpose: Purpose = "distance") -> Self:
        columns = []
        for place, feature in enumerate(rows.context.features):
            work.checkpoint()
            bins = feature.bins(purpose)
            columns.append((Shares.of(rows.codes(place, bins), bins.size, weights, rows.lumps), bins))
        return cls(columns)


@dataclass(frozen=True)
class Gaps(Summary):
    """Between the two distribution functions of each column (the last axis), over the cells that are not missing."""

    widest: Floats
    area: Floats

    @classmethod
    def summarise(cls, rows: DriftRows, weights: Weights) -> Self:
        gaps = np.full((2, *(() if weights is None else weights.shape[:-1]), len(rows.context.features)), np.nan)
        for place, feature in enumerate(rows.context.features):
            work.checkpoint()
            if isinstance(feature, Number):
                own = Steps.of(rows.values(place), weights)
                if len(own.values) and len(feature.steps.values):
                    gaps[..., place] = gaps_between(own, feature.steps)
        return cls(*gaps)
