"""A column on both sides: its kind, its bins, and how the reference spreads over them."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any, ClassVar, Literal, TypeAlias

from numpy.typing import NDArray

from scoreline.core.arrays import Floats
from scoreline.core.caching import cached_property
from scoreline.core.columns import Column
from scoreline.core.tasks.drift.serial import inflation
from scoreline.core.tasks.drift.shares import Shares
from scoreline.core.tasks.drift.sides import Side

Purpose: TypeAlias = Literal["distance", "report", "picture"]


@dataclass(frozen=True, eq=False)
class Binning:
    code: Callable[[NDArray[Any]], NDArray[Any]]
    """Each value's bin. The last bin holds the missing cells."""

    reference: Shares
    labels: list[str] | None = None
    """For categories, of the bins before the last."""

    edges: Floats | None = None
    """For numbers. A bin includes its lower edge, as in `buckets`."""

    inflation: float = 1
    """How many times more the shares vary because neighbours in time are alike."""

    @property
    def size(self) -> int:
        return len(self.reference.weight)


@dataclass(frozen=True, eq=False)
class Feature(ABC):
    name: str
    current: Side
    reference: Side
    _bins: dict[Purpose, Binning] = field(default_factory=dict, init=False, repr=False)

    kind: ClassVar[str]

    @property
    @abstractmethod
    def most_bins(self) -> int: ...

    @abstractmethod
    def _encode(self, column: Column) -> NDArray[Any]:
        """A column in the form that its bins take."""

    @abstractmethod
    def _binned(self, purpose: Purpose) -> Binning: ...

    def bins(self, purpose: Purpose) -> Binning:
        if purpose not in self._bins:
            self._bins[purpose] = self._allowing_for_time(self._binned(purpose))
        return self._bins[purpose]

    def _allowing_for_time(self, bins: Binning) -> Binning:
        """From the reference if that has times, since a change within the current rows would pass for correlation."""
        for side, values in ((self.reference, self.reference_values), (self.current, self.values)):
            if side.in_time is not None:
                factor = inflation(bins.code(values)[side.in_time], bins.size, are_ordered=bins.edges is not None)
                return replace(bins, reference=bins.reference.inflated(factor), inflation=factor)
        return bins

    @cached_property
    def values(self) -> NDArray[Any]:
        return self._encode(self.current.column)

    @cached_property
    def reference_values(self) -> NDArray[Any]:
        return self._encode(self.reference.column)
