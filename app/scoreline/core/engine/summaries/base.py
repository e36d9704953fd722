"""Summaries, and the samples that build each of them once."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Hashable
from dataclasses import dataclass
from typing import Any, ClassVar, Generic, Self, TypeVar, cast

from scoreline.core.arrays import AnyWeights, Floats, GroupWeights, Weights
from scoreline.core.engine.rows import ContextType, Rows
from scoreline.core.engine.summaries.linearisation import Linearisation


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


class Sample(ABC, Generic[ContextType]):
    """All that a metric sees of the data."""

    context: ContextType

    @abstractmethod
    def summary(self, kind: type[SummaryType], **options: Hashable) -> SummaryType: ...


class RowSample(Sample[ContextType]):
    """Rows under one set of weights, under a matrix of them, or in groups."""

    def __init__(self, rows: Rows[ContextType], weights: AnyWeights) -> None:
        self.context, self.rows, self.weights = rows.context, rows, weights
        self._built: dict[Hashable, Summary] = {}

    def summary(self, kind: type[SummaryType], **options: Hashable) -> SummaryType:
        key = (kind, *sorted(options.items()))
        if key not in self._built:
            if isinstance(self.weights, GroupWeights) and not kind.by_group:
                raise Unbatched
            self._built[key] = kind.summarise(self.rows, cast(Weights, self.weights), **options)
        return cast(SummaryType, self._built[key])


class Summarised(Sample[ContextType]):
    """Summaries that were made without rows, such as the confusion counts at every threshold."""

    def __init__(self, context: ContextType, *summaries: Summary) -> None:
        self.context = context
        self._given = {type(summary): summary for summary in summaries}

    def summary(self, kind: type[SummaryType], **options: Hashable) -> SummaryType:
        return cast(SummaryType, self._given[kind])
