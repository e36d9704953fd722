"""The current rows of a drift request, and the reference as their context."""

from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from scoreline.core.arrays import Floats, Index, Label
from scoreline.core.caching import cached_property
from scoreline.core.engine.rows import Context, Inputs, Rows
from scoreline.core.errors import Invalid, quote
from scoreline.core.tasks.drift.categories import Category
from scoreline.core.tasks.drift.features import Binning, Feature
from scoreline.core.tasks.drift.numbers import Number
from scoreline.core.tasks.drift.sides import Side, apart, sides_of

HELD = {"M": "times", "b": "booleans"}


@dataclass(frozen=True, kw_only=True)
class Reference(Context):
    features: tuple[Feature, ...]

    @cached_property
    def labels(self) -> list[Label] | None:
        return [feature.name for feature in self.features] if len(self.features) > 1 else None


@dataclass(eq=False)
class DriftRows(Rows[Reference]):
    """Some rows of the request's columns. Those are binned once, so that a group or a slice only picks bytes."""

    lumps: Floats | None
    index: Index = field(default_factory=lambda: slice(None))
    binned: dict[Binning, NDArray[Any]] = field(default_factory=dict)

    @classmethod
    def prepare(cls, inputs: Inputs) -> Inputs:
        return apart(inputs)

    @classmethod
    def resolve(cls, inputs: Inputs, *others: Inputs) -> Reference:
        current, reference = sides_of(inputs, "x"), sides_of(inputs["reference"], "the reference")
        features = tuple(_feature(name, side, reference[name]) for name, side in current.items())
        return Reference(weighted="sample_weight" in inputs, features=features)

    @classmethod
    def build(cls, inputs: Inputs, context: Reference) -> Self:
        """Both sides together decide a column's kind and categories, so the context has met these rows already."""
        return cls(context, context.features[0].current.lumps)

    def __len__(self) -> int:
        return len(self.context.features[0].current.column) if isinstance(self.index, slice) else len(self.index)

    def take(self, index: Index) -> Self:
        places = np.arange(len(self)) if isinstance(self.index, slice) else self.index
        return replace(self, index=places[index], lumps=None if self.lumps is None else self.lumps[index])

    def values(self, column: int) -> NDArray[Any]:
        return self.context.features[column].values[self.index]

    def codes(self, column: int, bins: Binning) -> NDArray[Any]:
        if bins not in self.binned:
            self.binned[bins] = bins.code(self.context.features[column].values)
        return self.binned[bins] if isinstance(self.index, slice) else self.binned[bins].take(self.index)


def _feature(name: str, current: Side, reference: Side) -> Feature:
    """A side with every cell missing has no kind, and takes the other's."""
    columns = [side.column for side in (current, reference) if not side.is_blank]
    held = ["text" if each.texts is not None else HELD.get(each.values.dtype.kind, "numbers") for each in columns]
    if len(set(held)) > 1 and set(held) != {"numbers", "booleans"}:
        detail = f"{quote(name)} holds {held[0]} in the current rows but {held[1]} in the reference."
        raise Invalid("mixed_types", f"{detail} Give both the same type, or leave the column out of x.", "x")
    return (Number if "numbers" in held or "times" in held else Category)(name, current, reference)
