"""Summaries, their derivatives, and the samples that build each of them once."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, replace
from functools import reduce
from typing import Any, ClassVar, Generic, Self, TypeVar, cast

import numpy as np

from scoreline.core.arrays import AnyWeights, Floats, GroupWeights, Weights, for_each_row
from scoreline.core.engine.rows import ContextType, Rows


@dataclass(frozen=True)
class Linearisation:
    """The numbers are on the last axis. Groups, if there are any, are on the one before it."""

    point: Floats
    steps: Floats
    """The size against which a change in each number is small."""

    at: Callable[[Floats], Any]
    """The summary with a leading axis of replicates, given the numbers of each."""

    influence: Callable[[Floats, Any, AnyWeights], Floats]
    """The influence of each observation, given the derivatives by the numbers, the rows, and their groups."""

    @classmethod
    def of_means(
        cls,
        axes: int,
        means: Sequence[Floats],
        steps: Sequence[Floats],
        weight: Floats,
        rebuilt: Callable[..., object],
        deviations: Callable[[Any, AnyWeights], Sequence[Floats]],
    ) -> Self:
        """A row moves a mean by its own deviation from that mean, over the total `weight`.

        `rebuilt` makes the summary from other `means`, and `deviations` gives those of the rows from each.
        """
        outputs = means[0].ndim > axes
        divisor = weight if outputs else np.asarray(weight)[..., None]
        return cls(
            side_by_side(outputs, *means),
            side_by_side(outputs, *steps),
            lambda points: rebuilt(*taken_apart(points, len(means), outputs)),
            lambda slopes, rows, weights: along(deviations(rows, weights), slopes / divisor, weights),
        )


def side_by_side(outputs: bool, *arrays: Floats) -> Floats:
    """Arrays of one shape as one list of numbers. `outputs` says whether they end in an axis of outputs."""
    return np.concatenate([each if outputs else np.asarray(each)[..., None] for each in arrays], axis=-1)


def taken_apart(points: Floats, count: int, outputs: bool) -> list[Floats]:
    """The reverse of `side_by_side`."""
    return [part if outputs else part[..., 0] for part in np.split(points, count, axis=-1)]


def along(features: Sequence[Floats], slopes: Floats, weights: AnyWeights) -> Floats:
    """The sum of features times their slopes. Each feature has a column for each output, or is flat."""
    total = np.zeros(len(features[0]))
    for feature, part in zip(features, np.split(slopes, len(features), axis=-1), strict=True):
        if feature.ndim == 1:
            total += feature * for_each_row(part[..., 0], weights)
        else:
            total += feature @ part if part.ndim == 1 else np.vecdot(feature, for_each_row(part, weights))
    return total


class Unbatched(Exception):
    """A summary cannot be made for many groups at once, so they take turns."""


class Summary(ABC):
    """A reduction of weighted rows. Given a matrix of weights, its arrays gain a leading axis of replicates."""

    by_group: ClassVar[bool] = False
    """Whether it takes `GroupWeights` too, and then has a leading axis of groups."""

    @classmethod
    @abstractmethod
    def summarise(cls, rows: Any, weights: Weights, *args: Any, **options: Any) -> Self:
        """Keyword-only parameters are request options of every metric whose formula takes this summary."""

    @classmethod
    def merges(cls, **options: Any) -> bool:
        """Whether `merge` turns the summaries of two parts of the rows into that of both."""
        return hasattr(cls, "merge")

    def by_id(self) -> Self:
        """In the order of its observations' ids, once merged from rows that were brought together by those."""
        return self

    def linearised(self, axes: int, *args: Any, **options: Any) -> Linearisation | None:
        """With one, every formula over this summary has each row's influence.

        `axes` is 1 if its arrays lead with an axis of groups, and else 0. The options are those of `summarise`.
        """
        return None

    def as_cells(self, *args: Any, **options: Any) -> tuple[Floats, Callable[[Floats], "Summary"]] | None:
        """If it only counts rows of a few kinds: those counts, and the summary of any replicates of them."""
        return None


SummaryType = TypeVar("SummaryType", bound=Summary)


@dataclass(frozen=True)
class Term:
    """A function with its options fixed, in a form that can be part of a summary's key.

    Most go from rows to one value (or one row of values) for each observation, and `of` computes those once.
    """

    function: Callable[..., Any]
    options: tuple[tuple[str, Hashable], ...] = ()

    def __call__(self, argument: Any) -> Any:
        return self.function(argument, **dict(self.options))

    def of(self, rows: Rows[Any]) -> Any:
        return rows.memo(self, lambda: self(rows))


CHEAP_TERMS: set[Callable[..., Any]] = set()
BLOCK_ROWS = 100_000
Function = TypeVar("Function", bound=Callable[..., Any])


def cheap(function: Function) -> Function:
    """Marks a term of each row alone, which refuses no row, and is quicker to compute again than to keep."""
    CHEAP_TERMS.add(function)
    return function


class Sample(ABC, Generic[ContextType]):
    """All that a metric sees of the data."""

    context: ContextType

    @abstractmethod
    def summary(self, kind: type[SummaryType], **options: Hashable) -> SummaryType: ...


class RowSample(Sample[ContextType]):
    """Rows under one set of weights, under a matrix of them, or in groups."""

    def __init__(self, rows: Rows[ContextType], weights: AnyWeights) -> None:
        self.context = rows.context
        self.rows = rows
        self.weights = weights
        self._built: dict[Hashable, Any] = {}

    def summary(self, kind: type[SummaryType], **options: Hashable) -> SummaryType:
        key = (kind, *sorted(options.items()))
        if key not in self._built:
            if isinstance(self.weights, GroupWeights) and not kind.by_group:
                raise Unbatched
            self._built[key] = self._summarised(kind, **options)
        summary: SummaryType = self._built[key]
        return summary

    def _summarised(self, kind: Any, **options: Any) -> Any:
        """A cheap term of many rows is reduced a block at a time, so that it never leaves the processor's cache."""
        is_cheap = self.weights is None and "term" in options and options["term"].function in CHEAP_TERMS
        if not (is_cheap and len(self.rows) > 5 * BLOCK_ROWS and kind.merges()):
            return kind.summarise(self.rows, self.weights, **options)
        blocks = (self.rows.take(slice(start, start + BLOCK_ROWS)) for start in range(0, len(self.rows), BLOCK_ROWS))
        return reduce(kind.merge, (kind.summarise(block, None, **options) for block in blocks))


class Summarised(Sample[ContextType]):
    """Summaries that were made without rows, such as the confusion counts at every threshold."""

    def __init__(self, context: ContextType, *summaries: Summary) -> None:
        self.context = context
        self._given = {type(summary): summary for summary in summaries}

    def summary(self, kind: type[SummaryType], **options: Hashable) -> SummaryType:
        return cast(SummaryType, self._given[kind])


@dataclass(frozen=True)
class Statistic(Summary):
    value: Floats
    """One number, or one for each place on a last axis. Scaling the weights does not change it."""

    influence: Callable[[Floats], Floats]
    """The derivative of `slopes · value` by each row's weight, given the slopes. Replicates have none."""

    def linearised(self, axes: int, **options: Any) -> Linearisation:
        outputs = self.value.ndim > 0
        point = np.atleast_1d(self.value)
        return Linearisation(
            point,
            np.where(point == 0, 1, np.abs(point)),
            lambda points: replace(self, value=taken_apart(points, 1, outputs)[0]),
            lambda slopes, rows, weights: self.influence(slopes.reshape(self.value.shape)),
        )

    @classmethod
    def of_each(cls, parts: Sequence[Self]) -> Self:
        """Side by side, as for several outputs. One alone has no such axis."""
        if len(parts) == 1:
            return parts[0]
        return cls(
            np.stack([part.value for part in parts], axis=-1),
            lambda slopes: np.sum([part.influence(slope) for part, slope in zip(parts, slopes, strict=True)], axis=0),
        )
