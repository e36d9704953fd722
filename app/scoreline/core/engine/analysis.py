"""What a request may ask to know about each result, beyond its value."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import TYPE_CHECKING, ClassVar, Self

from scoreline.core.engine.groups import Groups
from scoreline.core.engine.observations import Observations
from scoreline.core.engine.results import Result
from scoreline.core.engine.task import Task

if TYPE_CHECKING:
    from scoreline.core.engine.slices import Slices


class Analysis(ABC):
    name: ClassVar[str] = "analysis"
    """The field of the request that asks for it."""

    by_group: ClassVar[bool] = False
    """Whether `add` takes a batch of groups. If not, it is given them in turn."""

    reads_links: ClassVar[bool] = True
    """Whether it weighs evidence, and so allows for `unit` and `time`."""

    @property
    def title(self) -> str:
        """What a message calls it."""
        return self.name

    def for_task(self, task: Task) -> Self:
        """Itself, with what it needs of the task's declaration."""
        return self

    def for_groups(self, groups: Groups) -> Self:
        """Itself, with what it needs to know of the groups before any of them is scored."""
        return self

    def check(self, results: Sequence[Result], observations: Observations) -> None:  # noqa: B027
        """Refuses what cannot be done for these results of all the rows, before any analysis starts."""

    @abstractmethod
    def add(self, results: Sequence[Result], observations: Observations) -> None:
        """Fills in `analyses` and `warnings`: first for all the rows, then for the groups."""

    def conclude(self, wholes: Sequence[Result], observations: Observations, slices: "Slices") -> None:  # noqa: B027
        """Fills in what needs the results of all the groups together."""

    def add_to_any(self, results: Sequence[Result], observations: Observations) -> None:
        if self.by_group or not observations.groups:
            self.add(results, observations)
        else:
            self.add_in_turn(results, observations)

    def add_in_turn(self, results: Sequence[Result], batch: Observations) -> None:
        for group, part in enumerate(batch.each if results else ()):
            alone = [Result(result.scorer, result.outcome_of(group), []) for result in results]
            self.add(alone, part)
            for result, found in zip(results, alone, strict=True):
                result.absorb(group, found)
