"""The current rows of a drift request, with the reference as their context, and their summaries."""

from collections.abc import Collection
from dataclasses import dataclass, field, replace
from typing import NamedTuple, Self

import numpy as np

from scoreline.core.arrays import (
    AnyWeights,
    Floats,
    Index,
    Ints,
    Label,
    Segments,
    Weights,
    factorise,
    groups_in,
    rows_of,
)
from scoreline.core.caching import cached_property
from scoreline.core.columns import Column
from scoreline.core.engine.groups import Groups
from scoreline.core.engine.rows import Context, Inputs, Rows
from scoreline.core.engine.summaries.base import Summary, Unbatched
from scoreline.core.errors import Invalid, Notice, quote
from scoreline.core.tasks.drift.features import Binning, Category, Number, Purpose, Steps, WatchedColumn, gaps_between
from scoreline.core.tasks.drift.sides import (
    MATCHED,
    MIXES,
    NOTICES,
    Shares,
    Side,
    Strata,
    Weighing,
    apart,
    as_category,
    paired,
)

HELD = {"M": "times", "b": "booleans"}


@dataclass(frozen=True, kw_only=True)
class Reference(Context):
    features: tuple[WatchedColumn, ...]
    mixes: Collection[str] = ()
    """The last features, which are grouping columns. Within a group, each describes all the rows of its period."""

    groups: int = 0

    @cached_property
    def measured(self) -> tuple[WatchedColumn, ...]:
        """Those that a distance has a value for. Only the report and its picture add the mixes."""
        return tuple(feature for feature in self.features if feature.name not in self.mixes)

    @cached_property
    def labels(self) -> list[Label] | None:
        return [feature.name for feature in self.measured] if len(self.measured) > 1 else None


@dataclass(eq=False)
class DriftRows(Rows[Reference]):
    """Some rows of the request's columns, which the context holds."""

    weighing: Weighing
    strata: Strata | None = None
    index: Index = field(default_factory=lambda: slice(None))
    has_reference: bool = True
    period: "DriftRows | None" = None
    """In a group that has its own reference: the rows of its period, in every stratum."""

    parts: dict[tuple[str, int], "DriftRows | None"] = field(default_factory=dict)
    """The rows of the strata and periods that have been asked for."""

    needs_all_rows = True

    @classmethod
    def prepare(cls, inputs: Inputs) -> Inputs:
        return apart(inputs)

    @classmethod
    def resolve(cls, inputs: Inputs, *others: Inputs) -> Reference:
        sides = paired(inputs, inputs["reference"])
        warnings: list[Notice] = [*inputs.get(NOTICES, ())]
        mixes = inputs.get(MIXES, ())
        for name, pair in sides.items():
            if held := _unlike_types(*pair):
                message = f"{quote(name)} holds {held[0]} in the current rows but {held[1]} in the reference"
                warnings.append(Notice("changed_type", f"{message}, so no value of it is one that the reference has."))
        return Reference(
            weighted="sample_weight" in inputs,
            warnings=tuple(warnings),
            features=tuple(_feature(name, *pair) for name, pair in sides.items()),
            mixes=mixes,
            groups=len(Groups.crossing(inputs["group_by"])) if inputs.get("group_by") else 0,
        )

    @classmethod
    def build(cls, inputs: Inputs, context: Reference) -> Self:
        """Both sides together decide a column's kind and categories, so the context has met these rows already."""
        return cls(context, context.features[0].current.weighing, Strata.of(inputs) if inputs.get(MATCHED) else None)

    def __len__(self) -> int:
        return len(self.context.features[0].current.column) if isinstance(self.index, slice) else len(self.index)

    @property
    def width(self) -> int:
        return sum(feature.most_bins for feature in self.context.features)

    def take(self, index: Index) -> "DriftRows":
        if not isinstance(self.index, slice):
            places = self.index[index]
        else:
            places = np.arange(*index.indices(len(self))) if isinstance(index, slice) else index
        rows = replace(self, index=places, weighing=self.weighing.take(index))
        if self.strata is None or (stratum := _shared_code(self.strata.codes, places)) is None:
            return rows
        if (own := self._stratum(self.strata, stratum)) is None:
            return replace(rows, strata=None, has_reference=False)
        return replace(own.take(self.strata.ranks[places]), period=self._period(places) if self.context.mixes else None)

    def _stratum(self, strata: Strata, stratum: int) -> "DriftRows | None":
        """Each column keeps the kind that it has in all the rows."""
        if ("stratum", stratum) not in self.parts:
            rows = None
            if sides := strata.sides(stratum):
                features = [_feature(each.name, *sides[each.name], like=each) for each in self.context.features]
                rows = DriftRows(replace(self.context, features=tuple(features)), features[0].current.weighing)
            self.parts["stratum", stratum] = rows
        return self.parts["stratum", stratum]

    def _period(self, places: Ints) -> "DriftRows | None":
        side = self.context.features[0].current
        period = None if side.periods is None else _shared_code(side.periods, places)
        key = ("period", -1 if period is None else period)
        if key not in self.parts:
            everyone = DriftRows(self.context, side.weighing)
            self.parts[key] = everyone if period is None else everyone.take(np.flatnonzero(side.periods == period))
        return self.parts[key]

    def apart(self, groups: Segments) -> tuple[Self, Segments]:
        """A unit with rows in several groups is a unit in each."""
        if (unit := self.weighing.unit) is None:
            return self, groups
        weighing = replace(self.weighing, unit=factorise(groups.owners * len(unit) + unit)[1])
        return replace(self, weighing=weighing), groups

    def require_one_reference(self, weights: AnyWeights) -> None:
        if self.strata is not None and groups_in(weights):
            raise Unbatched
        if not self.has_reference:
            raise Invalid("empty", "No row of the reference belongs to this group.", MATCHED)

    def binned(self, column: int, purpose: Purpose, weights: AnyWeights) -> "BinnedColumn":
        feature = self.context.features[column]
        if self.period is not None and feature.name in self.context.mixes:
            period = self.period
            return period.memo((column, purpose), lambda: period.binned(column, purpose, period.weighing.weights))
        bins = feature.bins(purpose)
        shares = Shares.of(rows_of(feature.codes(purpose), self.index), bins.size, weights, self.weighing.clusters)
        return BinnedColumn(shares.inflated(bins.inflation), bins, feature)


def _shared_code(codes: Ints, rows: Ints) -> int | None:
    own = codes[rows]
    return int(own[0]) if len(own) and (own == own[0]).all() else None


def _held(side: Side) -> str:
    return "text" if side.column.texts is not None else HELD.get(side.column.values.dtype.kind, "numbers")


def _unlike_types(current: Side, reference: Side) -> list[str] | None:
    """A side with every cell missing has no type, and a category of numbers may be written as numbers or as text."""
    held = [_held(current), _held(reference)]
    if held[0] == held[1] or set(held) == {"numbers", "booleans"} or current.is_blank or reference.is_blank:
        return None
    return None if current.column.is_category or reference.column.is_category else held


def _feature(name: str, *sides: Side, like: WatchedColumn | None = None) -> WatchedColumn:
    if held := _unlike_types(*sides):
        # Each side's cells are one category, which is called by their type.
        columns = [
            Column(np.zeros(len(side.column), np.intp), [f"({kind})"], side.column.missing)
            for side, kind in zip(sides, held, strict=True)
        ]
    elif any(side.column.is_category for side in sides):
        columns = [as_category(side.column) for side in sides]
    else:
        has_numbers = any(_held(side) in ("numbers", "times") and not side.is_blank for side in sides)
        return (type(like) if like else Number if has_numbers else Category)(name, *sides)
    return Category(name, *(replace(side, column=column) for side, column in zip(sides, columns, strict=True)))


EMPTY_SHARE = 1e-4
"""What the share of an empty bin counts as in PSI."""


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
