"""A column of numbers, cut at the reference's deciles."""

from functools import partial

import numpy as np
from numpy.typing import NDArray

from scoreline.core.arrays import Floats, Weights
from scoreline.core.caching import cached_property
from scoreline.core.columns import Column
from scoreline.core.engine.summaries.quantiles import between, quantiles
from scoreline.core.tasks.drift.features import Binning, Feature, Purpose
from scoreline.core.tasks.drift.shares import Shares
from scoreline.core.tasks.drift.steps import Steps

DECILES = np.arange(1, 10) / 10
PICTURE_BINS = 30
PICTURE_RANGE = np.array([0.005, 0.995])
BLOCK = 1 << 15
"""Values that are compared with every edge while they are in the processor's cache."""


class Number(Feature):
    """A missing cell is NaN."""

    kind = "number"

    @property
    def most_bins(self) -> int:
        return len(DECILES) + 4

    def _encode(self, column: Column) -> Floats:
        values = column.values
        if values.dtype.kind == "M":
            values = (values - np.datetime64(0, "s")) / np.timedelta64(1, "s")
        values = values.astype(np.float64, copy=False)
        return values if column.missing is None else np.where(column.missing, np.nan, values)

    @cached_property
    def steps(self) -> Steps:
        """Of the reference."""
        return Steps.of(self.reference_values, self.reference.weights)

    def _binned(self, purpose: Purpose) -> Binning:
        values, weights = _present(self.reference_values, self.reference.weights)
        # Sorted, the reference gives its deciles and its counts with no further pass.
        values = np.sort(values) if weights is None else values
        if purpose == "picture":
            edges = self._even_edges()
        elif len(values):
            edges = self._decile_edges(values, weights, with_range=purpose == "report")
        else:
            edges = values
        side, code = self.reference, partial(_cut_at, edges)
        if weights is not None or side.weighing.unit is not None:
            return Binning(code, side.shares(code(self.reference_values), len(edges) + 2), edges=edges)
        counts = np.diff([0, *values.searchsorted(edges), len(values), len(side.column)])
        return Binning(code, Shares.counted(counts.astype(np.float64)), edges=edges)

    def _decile_edges(self, values: Floats, weights: Weights, *, with_range: bool) -> Floats:
        """A value that holds several deciles is a bin of its own, or a flag that is mostly 1 would be one bin.

        Beyond the range, a value such as -999 is a new category, and must not hide in a decile.
        """
        marks = np.concatenate([[0], DECILES, [1]])
        if weights is None:
            low, share = np.divmod((len(values) - 1) * marks, 1)
            places = low.astype(np.intp)
            found = between(values[places], values.take(places + 1, mode="clip"), share)
        else:
            found = quantiles(
                values,
                weights,
                marks,
                "averaged_inverted_cdf" if self.reference.weighing.weight is not None else "linear",
            )
        least, deciles, greatest = np.split(found, [1, -1])
        edges = [deciles, np.nextafter(deciles[1:][deciles[1:] == deciles[:-1]], np.inf)]
        return np.unique(np.concatenate([*edges, least, np.nextafter(greatest, np.inf)] if with_range else edges))

    def _even_edges(self) -> Floats:
        """Across the bulk of both sides. Whole numbers get bins of a whole width, which would otherwise be jagged."""
        sides = _present(self.values, self.current.weights), _present(self.reference_values, self.reference.weights)
        ends = [quantiles(*side, PICTURE_RANGE, "averaged_inverted_cdf") for side in sides if len(side[0])]
        low, high = np.min(ends, initial=np.inf), np.max(ends, initial=-np.inf)
        if not low < high:
            return np.array([low - 0.5, low + 0.5] if ends else [0.0])
        if all((values % 1 == 0).all() for values, _ in sides):
            width = (high - low) // PICTURE_BINS + 1
            return np.unique(np.floor(low) - 0.5 + width * np.arange((high - low) // width + 2))
        return np.unique(np.linspace(low, np.nextafter(high, np.inf), PICTURE_BINS + 1))


def _present(values: Floats, weights: Weights) -> tuple[Floats, Weights]:
    present = ~np.isnan(values) if weights is None else ~np.isnan(values) & (weights > 0)
    return (values, weights) if present.all() else (values[present], None if weights is None else weights[present])


def _cut_at(edges: Floats, values: Floats) -> NDArray[np.uint8]:
    """A dozen comparisons take a fifth of the time of a binary search, whose branches cannot be predicted."""
    codes = np.empty(len(values), np.uint8)
    for start in range(0, len(values), BLOCK):
        block, own = values[start : start + BLOCK], codes[start : start + BLOCK]
        np.add.reduce((block >= edges[:, None]).view(np.uint8), axis=0, out=own)
        own[np.isnan(block)] = len(edges) + 1
    return codes
