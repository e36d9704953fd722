"""What a task declares for summaries that do not merge as they are, when its rows lie in partitions."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from typing import Any, NamedTuple, Protocol, TypeAlias

from scoreline.core.arrays import Floats, Weights
from scoreline.core.engine.declaration import Scorer
from scoreline.core.engine.observations import Observations
from scoreline.core.engine.results import Result
from scoreline.core.engine.rows import Inputs
from scoreline.core.engine.summaries.base import Sample, Summary
from scoreline.core.errors import Invalid
from scoreline.core.limits import GATHERED_VALUES

Problem: TypeAlias = tuple[int, Any]
"""A group's number, and one of the `targets` in its rows."""


class NeedsRows(Invalid):
    """No summary that merges will do."""

    def __init__(self, who: str = "That") -> None:
        detail = (
            f"{who} cannot be merged across files and needs all rows at once, but this source passes the limit of "
            f"{GATHERED_VALUES.most:,} {GATHERED_VALUES.what}, or the server's memory. {GATHERED_VALUES.way_out}"
        )
        super().__init__("limit_exceeded", detail, "source")


class Sent(Protocol):
    @property
    def nbytes(self) -> int: ...


class Extent(NamedTuple):
    """How much is to be sorted, and in what portions."""

    rows: int
    """Each counts twice where it also lies in a group."""

    groups: int
    has_weights: bool
    range_cases: int
    curve_points: int


class RangeSort(ABC):
    """Makes the summaries that need the rows of all partitions in order, for one request.

    Each batch is cut into ranges of values, each range is condensed by itself, and the condensed ranges are joined.
    """

    def __init__(self, few: Observations, max_weight: float) -> None:
        self.context, self.max_weight = few.context, max_weight

    @staticmethod
    @abstractmethod
    def applies(inputs: Inputs) -> bool:
        """Whether a request with these columns may need it, so that rows must be drawn to find the edges."""

    @abstractmethod
    def note(self, scorer: Scorer, few: Sample[Any], kind: type[Summary], options: Mapping[str, Any]) -> Summary | None:
        """In a dry run, a stand-in that notes what is read of it. None for a summary that is not made here."""

    @abstractmethod
    def note_interval(self, scorer: Scorer, dry_run: Sample[Any]) -> None: ...

    @property
    @abstractmethod
    def targets(self) -> Collection[Any]:
        """The orders that the dry run showed to be needed."""

    @abstractmethod
    def plan(self, extent: Extent) -> tuple[int, int]:
        """How many ranges there will be, and how many bytes are sent to them."""

    @abstractmethod
    def edges(self, drawn: Observations, target: Any, step: int) -> Floats:
        """With `step` of the drawn rows between them."""

    @abstractmethod
    def cut(
        self, part: Observations, weights: Callable[[int | None], Weights], target: Any, edges: Floats
    ) -> Iterator[Sent]:
        """What a batch has in each range. `weights` gives them to a power, or for None as they were sent."""

    @abstractmethod
    def condense(self, target: Any, parts: Sequence[Any]) -> object | None:
        """All that was sent to one range. None if it has no weight."""

    @abstractmethod
    def join(self, condensed: Mapping[Problem, Mapping[int, Any]]) -> None:
        """Takes each problem's ranges, by their places."""

    @abstractmethod
    def find(
        self, group: int, power: int | None, plain: Sample[Any], kind: type[Summary], options: Mapping[str, Any]
    ) -> Summary | None:
        """None for a summary that is not made here. `plain` is the group under the weights as they were sent, or before
        `join` a few rows.
        """

    @abstractmethod
    def remark(self, results: Sequence[Result]) -> None:
        """Adds a warning to those that condensing has changed."""
