"""The current rows of a drift request, with the reference as their context, and their summaries."""

from collections.abc import Collection
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from scoreline.core.arrays import AnyWeights, Floats, Index, Ints, Label, Weights, factorise, groups_in, rows_of
from scoreline.core.caching import cached_property
from scoreline.core.columns import Column
from scoreline.core.engine.groups import Groups
from scoreline.core.engine.observations import cluster_weights
from scoreline.core.engine.rows import Context, Inputs, Rows
from scoreline.core.engine.summaries.base import Summary, Unbatched
from scoreline.core.errors import Invalid, Notice, quote
from scoreline.core.tasks.drift.features import Binning, Category, Number, Purpose, Steps, WatchedColumn, gaps_between
from scoreline.core.tasks.drift.sides import Side, Sides, apart, as_category, links_in
from scoreline.core.tasks.drift.significance import Shares

HELD = {"M": "times", "b": "booleans"}


@dataclass(frozen=True, kw_only=True)
class Reference(Context):
    """Both sides together decide a column's kind and categories, so it holds the current rows too."""

    features: tuple[WatchedColumn, ...]
    mixes: Collection[str] = ()
    """The last features, which are grouping columns. Within a group, each describes all the rows of its period."""

    groups: int = 0

    @property
    def current(self) -> Side:
        return self.features[0].current

    @cached_property
    def measured(self) -> tuple[WatchedColumn, ...]:
        """Those that a distance has a value for. Only the report and its picture add the mixes."""
        return tuple(feature for feature in self.features if feature.name not in self.mixes)

    @cached_property
    def labels(self) -> list[Label] | None:
        return [feature.name for feature in self.measured] if len(self.measured) > 1 else None

    @cached_property
    def strata(self) -> list[tuple[Ints, Self | None]]:
        """For each stratum, such as a country: its current rows, and itself with its own past if it has any."""
        reference = self.features[0].reference
        strata: list[tuple[Ints, Self | None]] = []
        for key, rows in self.current.members.items():
            own = replace(self.current.take(rows), matched=())
            past = reference.take(reference.members.get(key, rows[:0]))
            features = tuple(replace(each, current=own, reference=past) for each in self.features)
            strata.append((rows, replace(self, features=features) if past.has_weight else None))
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

    @classmethod
    def prepare(cls, inputs: Inputs) -> Inputs:
        return apart(inputs)

    @classmethod
    def resolve(cls, inputs: Inputs, *others: Inputs) -> Reference:
        sides: Sides = inputs["sides"]
        places = inputs["x"].values
        current = sides.current if len(places) == len(sides.current) else sides.current.take(places)
        current = replace(current, columns={**current.columns}, links=links_in(inputs))
        reference = replace(sides.reference, columns={**sides.reference.columns})
        warnings = [*sides.warnings]
        return Reference(
            features=tuple(_feature(name, current, reference, warnings) for name in current.columns),
            weighted="sample_weight" in inputs,
            warnings=tuple(warnings),
            mixes=sides.mixes,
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
        if (period := self.period) is not None and feature.name in self.context.mixes:
            own = period.context.current.weights
            return period.memo((column, purpose), lambda: period.binned(column, purpose, period._own(own)))
        bins = feature.bins(purpose)
        clusters = self.memo(groups_in(weights) is None, lambda: self._clusters(weights))
        shares = Shares.of(rows_of(bins.codes, self.index), bins.size, weights, clusters)
        return BinnedColumn(shares.inflated(bins.inflation), bins, feature)


def _shared_code(codes: Ints, rows: Ints) -> int | None:
    own = codes[rows]
    return int(own[0]) if len(own) and (own == own[0]).all() else None


def _feature(name: str, current: Side, reference: Side, warnings: list[Notice]) -> WatchedColumn:
    """Gives the column one type on both sides.

    A side with every cell missing has none, and a category of numbers may be written as numbers or as text.
    """
    columns = current.columns[name], reference.columns[name]
    held = [
        "text" if column.texts is not None else HELD.get(column.values.dtype.kind, "numbers")
        for column in columns
        if column.missing is None or not column.missing.all()
    ]
    is_category = any(column.is_category for column in columns)
    if not is_category and set(held) in ({"numbers"}, {"times"}, {"numbers", "booleans"}):
        return Number(name, current, reference)
    if is_category or len(set(held)) < 2:
        current.columns[name], reference.columns[name] = map(as_category, columns)
    else:
        message = f"{quote(name)} holds {held[0]} in the current rows but {held[1]} in the reference"
        warnings.append(Notice("changed_type", f"{message}, so no value of it is one that the reference has."))
        # Each side's cells are one category, which is called by their type.
        for side, column, kind in zip((current, reference), columns, held, strict=True):
            side.columns[name] = Column(np.zeros(len(column), np.intp), [f"({kind})"], column.missing)
    return Category(name, current, reference)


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
        gaps = np.full((3, *(() if weights is None else weights.shape[:-1]), len(rows.context.measured)), np.nan)
        for place, feature in enumerate(rows.context.measured):
            if isinstance(feature, Number):
                own = Steps.of(feature.values[rows.index], weights)
                if len(own.values) and len(feature.steps.values):
                    gaps[..., place] = *gaps_between(own, feature.steps), np.maximum(own.spread, feature.steps.spread)
        return cls(*gaps)
