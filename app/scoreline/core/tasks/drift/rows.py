"""The current rows of a drift request, with the reference as their context, and their summaries."""

import re
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from scoreline.core.arrays import AnyWeights, Floats, Index, Label, Segments, Weights, factorise, groups_in
from scoreline.core.caching import cached_property
from scoreline.core.columns import Column
from scoreline.core.engine.groups import Groups
from scoreline.core.engine.rows import Context, Inputs, Rows
from scoreline.core.engine.summaries.base import Summary, Unbatched
from scoreline.core.errors import Invalid, Notice, quote, quote_some
from scoreline.core.names import IDENTIFIER, words
from scoreline.core.tasks.drift.features import Binning, Category, Feature, Number, Purpose, Steps, gaps_between
from scoreline.core.tasks.drift.sides import Shares, Side, Strata, Weighing, apart, sides_of

DATE = re.compile(r"\d{4}-\d\d-\d\d")
HELD = {"M": "times", "b": "booleans"}


@dataclass(frozen=True, kw_only=True)
class Reference(Context):
    features: tuple[Feature, ...]
    groups: int = 0

    @cached_property
    def labels(self) -> list[Label] | None:
        return [feature.name for feature in self.features] if len(self.features) > 1 else None


@dataclass(eq=False)
class DriftRows(Rows[Reference]):
    """Some rows of the request's columns. Those are binned once, so that a group or a slice only picks bytes."""

    weighing: Weighing
    strata: Strata | None = None
    index: Index = field(default_factory=lambda: slice(None))
    binned: dict[Binning, NDArray[Any]] = field(default_factory=dict)
    has_reference: bool = True

    needs_all_rows = True

    @classmethod
    def prepare(cls, inputs: Inputs) -> Inputs:
        return apart(inputs)

    @classmethod
    def resolve(cls, inputs: Inputs, *others: Inputs) -> Reference:
        features = tuple(_feature(name, *sides) for name, sides in _paired(inputs, inputs["reference"]).items())
        moving = [each.name for each in features if _always_moves(each.name, each.current.column)]
        warnings = []
        if 0 < len(moving) < len(features):
            features = tuple(each for each in features if each.name not in moving)
            warnings.append(
                Notice("skipped", f"Left out {quote_some(moving)}, since times and ids always move. Name them in x.")
            )
        groups = len(Groups.crossing(inputs["group_by"])) if inputs.get("group_by") else 0
        return Reference(weighted="sample_weight" in inputs, features=features, groups=groups, warnings=tuple(warnings))

    @classmethod
    def build(cls, inputs: Inputs, context: Reference) -> Self:
        """Both sides together decide a column's kind and categories, so the context has met these rows already."""
        return cls(
            context, context.features[0].current.weighing, Strata.of(inputs) if inputs.get("reference_by") else None
        )

    def __len__(self) -> int:
        return len(self.context.features[0].current.column) if isinstance(self.index, slice) else len(self.index)

    @property
    def width(self) -> int:
        return sum(feature.most_bins for feature in self.context.features)

    def take(self, index: Index) -> Self:
        if not isinstance(self.index, slice):
            places = self.index[index]
        else:
            places = np.arange(*index.indices(len(self))) if isinstance(index, slice) else index
        rows = replace(self, index=places, weighing=self.weighing.take(index))
        if self.strata is None or (stratum := self.strata.holding(places)) is None:
            return rows
        own = self.strata.memo(stratum, self._within)
        return own.take(self.strata.ranks[places]) if own else replace(rows, strata=None, has_reference=False)

    def apart(self, groups: Segments) -> tuple[Self, Segments]:
        """A unit with rows in several groups is a unit in each."""
        if (unit := self.weighing.unit) is None:
            return self, groups
        return replace(
            self, weighing=replace(self.weighing, unit=factorise(groups.owners * len(unit) + unit)[1])
        ), groups

    def _within(self, current: Inputs, reference: Inputs) -> Self:
        """Each column keeps the kind that it has in all the rows."""
        sides = _paired(current, reference)
        features = tuple(type(each)(each.name, *sides[each.name]) for each in self.context.features)
        return type(self)(replace(self.context, features=features), features[0].current.weighing)

    def require_one_reference(self, weights: AnyWeights) -> None:
        if self.strata is not None and groups_in(weights):
            raise Unbatched
        if not self.has_reference:
            raise Invalid("empty", "No row of the reference has this group's value of reference_by.", "reference_by")

    def values(self, column: int) -> NDArray[Any]:
        return self.context.features[column].values[self.index]

    def codes(self, column: int, bins: Binning) -> NDArray[Any]:
        if bins not in self.binned:
            self.binned[bins] = bins.code(self.context.features[column].values)
        return self.binned[bins] if isinstance(self.index, slice) else self.binned[bins].take(self.index)


def _paired(current: Inputs, reference: Inputs) -> dict[str, tuple[Side, Side]]:
    others = sides_of(reference, "the reference")
    return {name: (side, others[name]) for name, side in sides_of(current, "x").items()}


def _always_moves(name: str, column: Column) -> bool:
    """A column that the request named has an origin, and stays."""
    return not column.origin and (_is_clock(column) or _is_identifier(name, column))


def _is_identifier(name: str, column: Column) -> bool:
    is_so_named = column.values.dtype.kind in "iu" and set(words(name)[-1:]) <= set(IDENTIFIER)
    return is_so_named and len(column.factors[0]) > len(column) / 2


def _is_clock(column: Column) -> bool:
    is_dated = any(column.texts or ()) and all(DATE.match(text) for text in (column.texts or ())[:20] if text)
    return is_dated or _held(column) == "times"


def _held(column: Column) -> str:
    return "text" if column.texts is not None else HELD.get(column.values.dtype.kind, "numbers")


def _feature(name: str, current: Side, reference: Side) -> Feature:
    """A side with every cell missing has no kind, and takes the other's."""
    held = [_held(side.column) for side in (current, reference) if not side.is_blank]
    if len(set(held)) > 1 and set(held) != {"numbers", "booleans"}:
        detail = f"{quote(name)} holds {held[0]} in the current rows but {held[1]} in the reference."
        raise Invalid("mixed_types", f"{detail} Give both the same type, or leave the column out of x.", "x")
    return (Number if "numbers" in held or "times" in held else Category)(name, current, reference)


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
