"""What a task declares so that its rows can be scored in partitions, as those of a `source` are."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from scoreline.core.arrays import Weights
from scoreline.core.engine.declaration import Options, Scorer
from scoreline.core.engine.observations import Observations
from scoreline.core.engine.results import Result
from scoreline.core.engine.rows import Inputs
from scoreline.core.engine.summaries.base import Sample, Summary
from scoreline.core.errors import Invalid
from scoreline.core.limits import GATHERED_VALUES


class NeedsRows(Invalid):
    """No summary that merges will do."""

    def __init__(self, who: str = "That") -> None:
        detail = (
            f"{who} cannot be merged across files and needs all rows at once, but this source passes the limit of "
            f"{GATHERED_VALUES.most:,} {GATHERED_VALUES.what}. {GATHERED_VALUES.way_out}"
        )
        super().__init__("limit_exceeded", detail, "source")


class Range(NamedTuple):
    group: int
    order: int
    """Which of the orders that the rows are sorted in."""

    rank: int


@dataclass
class RangeSort(ABC):
    """Makes the summaries that need the rows of all partitions in order, for one request. It is a sample sort.

    Each batch is cut into ranges of values, each range is condensed by itself, and the condensed ranges are joined.
    The methods stand in the order in which they are called.
    """

    context: Any
    max_weight: float
    has_intervals: bool

    @abstractmethod
    def makes(self, kind: type[Summary], options: Options, power: int | None) -> bool:
        """Whether that summary, under that power of the weights, is its to give."""

    @abstractmethod
    def noting(self, scorer: Scorer | None, few: Sample[Any], kind: type[Summary], options: Options) -> Summary:
        """The summary of a few rows, which notes what the formula of `scorer` reads of it."""

    @property
    @abstractmethod
    def is_needed(self) -> bool: ...

    @abstractmethod
    def plan(
        self,
        rows: int,
        groups: int,
        drawn: Iterable[tuple[int, Observations]],
        step: int,
        range_cases: int,
        curve_points: int,
    ) -> int:
        """Sets edges with `step` of each group's `drawn` rows between them. Gives about how many ranges there are."""

    @abstractmethod
    def cut(
        self, group: int, part: Observations, weights: Callable[[int | None], Weights]
    ) -> Iterator[tuple[Range, Any]]:
        """What a batch has in each range, which tells its `nbytes`. `weights` gives them to a power, or as sent."""

    @abstractmethod
    def condense(self, span: Range, parts: Sequence[Any]) -> object:
        """All that was sent to one range."""

    @abstractmethod
    def join(self, condensed: Mapping[Range, Any]) -> None: ...

    @abstractmethod
    def find(self, group: int, sample: Sample[Any], kind: type[Summary], options: Options) -> Summary:
        """`sample` is the group under the weights as they were sent."""

    @abstractmethod
    def remark(self, results: Sequence[Result]) -> None:
        """Adds a warning to those that condensing has changed."""


@dataclass(frozen=True)
class Partitioning:
    """The defaults suit a task whose rows are independent, and whose context depends only on their labels."""

    deciding_rows: Callable[[Inputs], Iterable[int]] = lambda _: ()
    """The places of any further rows that `resolve` must see to give the context of all."""

    sort: type[RangeSort] | None = None
    """Without it, summaries that need the rows in order gather them."""

    together: str | None = None
    """The field whose equal values mark rows that must be scored in one batch."""

    stage: str = "summaries"
    """What progress calls a pass that sorts the rows or brings them together."""
