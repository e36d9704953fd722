"""A column of text or booleans, with a bin for each value that either side has."""

from collections.abc import Sequence

import numpy as np

from scoreline.core.arrays import Ints
from scoreline.core.caching import cached_property
from scoreline.core.columns import Column
from scoreline.core.tasks.drift.features import Binning, Feature, Purpose

MOST_BINS = {"report": 250, "picture": 12}


class Category(Feature):
    """A value is its place among the labels, and a missing cell is the place after them."""

    kind = "category"

    @cached_property
    def _places(self) -> dict[str, int]:
        sides = (side for side in (self.current, self.reference) if not side.is_blank)
        labels = sorted({label for side in sides for label in _labels(side.column)})
        return {label: place for place, label in enumerate(labels)}

    @property
    def most_bins(self) -> int:
        return len(self._places) + 1

    def _encode(self, column: Column) -> Ints:
        last = len(self._places)
        if column.missing is not None and column.missing.all():
            return np.full(len(column), last)
        places = np.array([self._places[label] for label in _labels(column)], np.min_scalar_type(last))
        codes: Ints = places.take(column.values)
        if column.missing is not None:
            codes[column.missing] = last
        return codes

    def _binned(self, purpose: Purpose) -> Binning:
        """Rare categories share a bin. Both sides together choose them, or the choice would itself look like drift."""
        labels = list(self._places)
        reference = self.reference.shares(self.reference_values, len(labels) + 1)
        if len(labels) <= (most := MOST_BINS.get(purpose, len(labels))):
            return Binning(lambda places: places, reference, labels)
        current = self.current.shares(self.values, len(labels) + 1)
        # Single precision, so that rounding breaks no tie.
        seen = (current.size * current.weight + reference.size * reference.weight)[:-1].astype(np.float32)
        kept = np.flatnonzero(seen > np.partition(seen, -most)[-most])
        codes = np.full(len(labels) + 1, len(kept), np.uint8)
        codes[kept], codes[-1] = np.arange(len(kept)), len(kept) + 1
        reference = self.reference.shares(codes.take(self.reference_values), len(kept) + 2)
        return Binning(codes.take, reference, [*(labels[place] for place in kept), "(other)"])


def _labels(column: Column) -> Sequence[str]:
    return ("false", "true") if column.texts is None else column.texts
