"""The current rows of a drift request, with the reference as their context, and their summaries."""

from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from scoreline.core.arrays import AnyWeights, Floats, Index, Ints, Label, Weights, factorise, groups_in, rows_of
from scoreline.core.caching import cached_property
from scoreline.core.engine.groups import Groups
from scoreline.core.engine.observations import cluster_weights
from scoreline.core.engine.rows import Context, Inputs, Rows
from scoreline.core.engine.summaries.base import Summary, Unbatched
from scoreline.core.errors import Invalid
from scoreline.core.tasks.drift.features import Binning, Category, Number, Purpose, Steps, WatchedColumn, gaps_between
from scoreline.core.tasks.drift.sides import Side, apart, links_in
from scoreline.core.tasks.drift.significance import Shares


@dataclass(frozen=True, kw_only=True)
class Reference(Context):
    """Both sides together decide a column's kind and categories, so it holds the current rows too."""

    current: Side
    reference: Side
    groups: int

    @cached_property
    def features(self) -> list[WatchedColumn]:
        return [
            (Number if None in (column.texts, self.reference.columns[name].texts) else Category)(
                name, self.current, self.reference
            )
            for name, column in self.current.columns.items()
        ]

    @cached_property
    def measured(self) -> list[WatchedColumn]:
        """Those that a distance has a value for. Only the report and its picture add the mixes."""
        return [feature for feature in self.features if feature.name not in self.current.mixes]

    @cached_property
    def labels(self) -> list[Label] | None:
        return [feature.name for feature in self.measured] if len(self.measured) > 1 else None

    @cached_property
    def strata(self) -> list[tuple[Ints, Self | None]]:
        """For each stratum, such as a country: its current rows, and itself with its own past if it has any."""
        strata = []
        for key, rows in self.current.members.items():
            own = replace(self.current.take(rows), matched=())
            past = self.reference.take(self.reference.members.get(key, rows[:0]))
            strata.append((rows, replace(self, current=own, reference=past) if past.has_weight else None))
        return strata


@dataclass(eq=False)
class DriftRows(Rows[Reference]):
    """Some rows of the request's columns, which the context holds."""

    index: Index = field(default_factory=lambda: slice(None))
    has_reference: bool = True
    period: "DriftRows | None" = None
    """In a group that has its own reference: the rows of its period, in every stratum."""

    periods: dict[int | None, "DriftRows"] = field(default_factory=dict)
    """Those that have been asked for."""

    needs_all_rows = True

    prepare = staticmethod(apart)

    @classmethod
    def resolve(cls, inputs: Inputs, *others: Inputs) -> Reference:
        current, reference, warnings = inputs["sides"]
        if len(inputs["x"]) < len(current):
            current = current.take(inputs["x"].values)
        return Reference(
            weighted="sample_weight" in inputs,
            warnings=warnings,
            current=replace(current, links=links_in(inputs)),
            reference=reference,
            groups=len(Groups.crossing(current.keys)) if current.keys else 0,
        )

    @classmethod
    def build(cls, inputs: Inputs, context: Reference) -> Self:
        return cls(context)

    def __len__(self) -> int:
        return len(self.context.current if isinstance(self.index, slice) else self.index)

    @property
    def width(self) -> int:
        return sum(feature.most_bins for feature in self.context.features)

    def take(self, index: Index) -> "DriftRows":
        if not isinstance(self.index, slice):
            places = self.index[index]
        else:
            places = np.arange(*index.indices(len(self))) if isinstance(index, slice) else index
        side = self.context.current
        if not side.matched or (stratum := _shared_code(side.strata.codes, places)) is None:
            return replace(self, index=places)
        members, own = self.context.strata[stratum]
        if own is None:
            return replace(self, index=places, has_reference=False)
        period = None if side.periods is None else _shared_code(side.periods, places)
        if period not in self.periods:
            rows = slice(None) if period is None else np.flatnonzero(side.periods == period)
            self.periods[period] = DriftRows(self.context, rows)
        return DriftRows(own, members.searchsorted(places), period=self.periods[period])

    def require_one_reference(self, weights: AnyWeights) -> None:
        if self.context.current.matched and groups_in(weights):
            raise Unbatched
        if not self.has_reference:
            raise Invalid("empty", "No row of the reference belongs to this group.", "reference_by")

    def _own(self, values: NDArray[Any] | None) -> NDArray[Any] | None:
        return None if values is None else rows_of(values, self.index)

    def _clusters(self, weights: AnyWeights) -> Weights:
        """A unit with rows in several groups is a unit in each."""
        side = self.context.current
        if (unit := self._own(side.unit)) is not None:
            groups = groups_in(weights)
            unit = factorise(groups.owners * len(side) + unit if groups else unit)[1]
        return cluster_weights(self._own(side.weight), self._own(side.weights), unit)

    def binned(self, column: int, purpose: Purpose, weights: AnyWeights) -> "BinnedColumn":
        feature = self.context.features[column]
        if (period := self.period) is not None and feature.name in self.context.current.mixes:
            own = period.context.current.weights
            return period.memo((column, purpose), lambda: period.binned(column, purpose, period._own(own)))
        bins = feature.bins(purpose)
        clusters = self.memo(groups_in(weights) is None, lambda: self._clusters(weights))
        shares = Shares.of(rows_of(bins.codes, self.index), bins.size, weights, clusters)
        return BinnedColumn(shares.inflated(bins.inflation), bins, feature)


def _shared_code(codes: Ints, rows: Ints) -> int | None:
    own = codes[rows]
    return int(own[0]) if len(own) and (own == own[0]).all() else None


class BinnedColumn(NamedTuple):
    own: Shares
    bins: Binning
    feature: WatchedColumn


@dataclass(frozen=True)
class Binned(Summary):
    columns: list[BinnedColumn]

    by_group = True

    @classmethod
    def summarise(cls, rows: DriftRows, weights: AnyWeights, purpose: Purpose = "distance") -> Self:
        rows.require_one_reference(weights)
        features = rows.context.measured if purpose == "distance" else rows.context.features
        return cls([rows.binned(place, purpose, weights) for place in range(len(features))])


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
        if not any(feature.is_ordered for feature in rows.context.features):
            detail = "This distance is between numbers, and x holds categories. Use jensen_shannon_distance or psi."
            raise Invalid("not_a_number", detail, "x")
        gaps = np.full((3, *(() if weights is None else weights.shape[:-1]), len(rows.context.measured)), np.nan)
        for place, feature in enumerate(rows.context.measured):
            if isinstance(feature, Number):
                own = Steps(feature.values[rows.index], weights)
                if len(own.values) and len(feature.steps.values):
                    gaps[..., place] = *gaps_between(own, feature.steps), np.maximum(own.spread, feature.steps.spread)
        return cls(*gaps)
