"""How much independent information a sample holds."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from scoreline.core.arrays import Floats, factorise, tally
from scoreline.core.caching import cached_property
from scoreline.core.engine.observations import Observations
from scoreline.core.engine.scorers import Scorer
from scoreline.core.engine.summaries.base import RowSample, Sample
from scoreline.core.inference.intervals.methods import Method, all_rows
from scoreline.core.inference.resampling import Units
from scoreline.core.tasks.classification.rows import ClassRows
from scoreline.core.tasks.classification.summaries.confusion import Support


@dataclass(frozen=True)
class Size:
    """The length of a run of coin flips that would say as much about a value, counted in rows and in units."""

    rows: float
    units: float


class Evidence:
    """Methods that need no more than `powered` work from summaries alone, and so on rows that lie in partitions."""

    def __init__(self, observations: Observations) -> None:
        self.observations, self.context = observations, observations.rows.context
        self.has_units = observations.unit is not None
        self._powered: dict[int, RowSample[Any]] = {}

    def powered(self, power: int) -> Sample[Any]:
        """The sample with each weight raised to a power, and its count as it is. Weights have an arbitrary scale."""
        return self.row_sample(power)

    def row_sample(self, power: int = 1) -> RowSample[Any]:
        observations = self.observations
        if observations.weight is None:
            return observations.sample
        if power not in self._powered:
            raised = observations.powered(power, observations.weight.max())
            self._powered[power] = RowSample(observations.rows, raised)
        return self._powered[power]

    @property
    def total_weight(self) -> float:
        return float(all_rows(self.observations.sample))

    @cached_property
    def units(self) -> Units:
        return Units.of(self.observations)

    @cached_property
    def count(self) -> float:
        """The number of units, or without any, of rows that have weight."""
        return self.units.count if self.has_units else float(all_rows(self.powered(0)))

    @cached_property
    def size(self) -> Size:
        rows = float(effective(all_rows(self.powered(1)), all_rows(self.powered(2))))
        if not self.has_units:
            return Size(rows, rows)
        totals = self.unit_weights
        return Size(rows, float(effective(totals.sum(), totals @ totals)))

    @cached_property
    def unit_weights(self) -> Floats:
        return self.by_unit(np.ones(self.observations.rows.size))

    def by_unit(self, values: Floats) -> Floats:
        """The weighted sum of a value for each observation, within each unit."""
        weights, codes = self.row_sample().weights, self.units.codes
        assert codes is not None
        return tally(
            codes, len(self.units.copies), values if weights is None else np.where(weights > 0, values * weights, 0)
        )

    def size_for(self, scorer: Scorer, method: Method) -> Size:
        whole, average = self.size, scorer.options.get("average")
        if method.trials:
            trials = float(effective(*(method.trials(self.powered(power), scorer.options) for power in (1, 2))))
            return Size(trials, min(trials, max(trials * whole.units / whole.rows, 1)))
        if not method.by_class or average in ("micro", "weighted", "samples"):
            return whole
        rows, units = (_joint(sizes[sizes > 0]) for sizes in self.class_sizes(scorer))
        return Size(min(rows, whole.rows), min(units, whole.units))

    def class_sizes(self, scorer: Scorer) -> tuple[Floats, Floats]:
        """The effective number of rows, and of units, in each class that a scorer reports or sets against it."""
        rows, units = self._class_sizes
        if scorer.options.get("average") != "binary" or self.context.binary:
            return rows, units
        code = self.context.code(scorer.options["pos_label"])
        return np.array([rows[code], self.size.rows - rows[code]]), np.array([units[code], self.size.units])

    @cached_property
    def _class_sizes(self) -> tuple[Floats, Floats]:
        sizes = effective(*(self.powered(power).summary(Support).classes for power in (1, 2)))
        if not self.has_units:
            return sizes, sizes
        rows, codes = self.observations.rows, self.units.codes
        assert isinstance(rows, ClassRows)
        assert codes is not None
        owners, classes = np.nonzero(rows.truth) if rows.context.multilabel else (slice(None), rows.truth)
        pairs, _ = factorise(codes[owners] * len(sizes) + classes)
        return sizes, np.minimum(sizes, tally(pairs % len(sizes), len(sizes), None))


def effective(total: Floats, squares: Floats) -> Floats:
    """Kish's effective number of rows, from the sum of their weights and of the weights' squares."""
    return np.where(squares > 0, total * (total / squares), 0)


def _joint(sizes: Floats) -> float:
    """About the smaller of two classes, and about the total of many equal ones."""
    return float(max(len(sizes) - 1, 1) ** 2 / (1 / sizes).sum())
