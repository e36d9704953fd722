"""How much independent information a sample holds. In a batch of groups, every figure is an array over them."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from scoreline.core.arrays import AnyWeights, Floats, in_groups, row_weights, tally, weighted_sum
from scoreline.core.caching import cached_property
from scoreline.core.engine.observations import Observations
from scoreline.core.engine.rows import Rows
from scoreline.core.engine.summaries.base import RowSample, Sample, Term
from scoreline.core.engine.summaries.means import Mean
from scoreline.core.inference.intervals.endpoints import SamplingError, Size, effective
from scoreline.core.inference.resampling import Units

SHORT_BLOCKS = 8
"""For each long one."""


class Evidence:
    """Methods that need no more than `powered` work from summaries alone, and so on rows that lie in partitions."""

    def __init__(self, observations: Observations, units: Units | None = None) -> None:
        self.observations = observations
        self.context = observations.context
        self.shape = observations.shape
        self.has_units = observations.is_linked
        self._units = units
        self.spreads: dict[str, SamplingError] = {}
        """Those found so far, by the key of their scorer."""

    def powered(self, power: int = 1) -> RowSample[Any]:
        return self.observations.powered_sample(power)

    @cached_property
    def each(self) -> list["Evidence"]:
        """Each group of a batch by itself."""
        return [Evidence(part) for part in self.observations.each]

    @property
    def total_weight(self) -> Floats:
        """In the scale in which the weights were sent."""
        return np.asarray(all_rows(self.observations.sample) * self.context.weight_unit)

    @cached_property
    def units(self) -> Units:
        return self._units or Units.of(self.observations)

    @cached_property
    def blocks(self) -> tuple["Evidence", "Evidence"]:
        """The same rows with long blocks of time as their units, and with short ones."""
        long, short = (Units.in_time(self.observations, parts) for parts in (1, SHORT_BLOCKS))
        return Evidence(self.observations, long), Evidence(self.observations, short)

    @property
    def finest(self) -> "Evidence":
        """Itself, or where only time links the rows, the most units that they may count as."""
        return self.blocks[1] if self.has_units and self.observations.unit is None else self

    @property
    def among_units(self) -> AnyWeights:
        """Weights that sum a figure of each unit within each group."""
        return in_groups(None, self.units.groups)

    @cached_property
    def count(self) -> Floats:
        """The number of units, or without any, of rows that have weight."""
        return weighted_sum(self.units.copies, self.among_units) if self.has_units else self.rows

    @property
    def rows(self) -> Floats:
        """The number of rows that have weight."""
        return all_rows(self.powered(0))

    @cached_property
    def size(self) -> Size:
        rows = effective(all_rows(self.powered(1)), all_rows(self.powered(2)))
        if not self.has_units:
            return Size(rows, rows)
        totals = self.unit_weights
        return Size(rows, effective(*(weighted_sum(each, self.among_units) for each in (totals, totals * totals))))

    @cached_property
    def unit_weights(self) -> Floats:
        return self.by_unit(np.ones(self.observations.rows.size))

    def by_unit(self, values: Floats) -> Floats:
        """The weighted sum of a value for each observation, within each unit."""
        weights = row_weights(self.powered().weights)
        codes = self.units.codes
        assert codes is not None
        weighed = values if weights is None else np.where(weights > 0, values * weights, 0)
        return tally(codes, len(self.units.copies), weighed)

    @property
    def things(self) -> str:
        return "units" if self.observations.unit is not None else "blocks of time" if self.has_units else "observations"


def _ones(rows: Rows[Any]) -> Floats:
    return np.broadcast_to(1.0, rows.size)


def all_rows(sample: Sample[Any], options: Mapping[str, Any] | None = None) -> Floats:
    return sample.summary(Mean, term=Term(_ones)).weight
