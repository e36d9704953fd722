"""The current rows beside the reference: over bins, or along the whole distribution function."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from scoreline.core.arrays import AnyWeights, Floats, Weights
from scoreline.core.engine.summaries.base import Summary
from scoreline.core.tasks.drift.features import Binning, Purpose
from scoreline.core.tasks.drift.numbers import Number
from scoreline.core.tasks.drift.rows import DriftRows
from scoreline.core.tasks.drift.shares import Shares
from scoreline.core.tasks.drift.steps import Steps, gaps_between

EMPTY_SHARE = 1e-4
"""What the share of an empty bin counts as in PSI."""


@dataclass(frozen=True)
class Binned(Summary):
    columns: list[tuple[Shares, Binning]]

    by_group = True

    @classmethod
    def summarise(cls, rows: DriftRows, weights: AnyWeights, purpose: Purpose = "distance") -> Self:
        columns = []
        rows.require_one_reference(weights)
        for place, feature in enumerate(rows.context.features):
            bins = feature.bins(purpose)
            shares = Shares.of(rows.codes(place, bins), bins.size, weights, rows.weighing.lumps)
            columns.append((shares.inflated(bins.inflation), bins))
        return cls(columns)


@dataclass(frozen=True)
class Gaps(Summary):
    """Between the two distribution functions of each column (the last axis), over the cells that are not missing."""

    widest: Floats
    area: Floats
    spread: Floats
    """That of the wider side."""

    @classmethod
    def summarise(cls, rows: DriftRows, weights: Weights) -> Self:
        rows.require_one_reference(weights)
        gaps = np.full((3, *(() if weights is None else weights.shape[:-1]), len(rows.context.features)), np.nan)
        for place, feature in enumerate(rows.context.features):
            if isinstance(feature, Number):
                own = Steps.of(rows.values(place), weights)
                if len(own.values) and len(feature.steps.values):
                    gaps[..., place] = *gaps_between(own, feature.steps), np.maximum(own.spread, feature.steps.spread)
        return cls(*gaps)
