"""A metric with its effort, on all the rows or on each group."""

from collections.abc import Sequence
from typing import NamedTuple

from scoreline.core.arrays import Floats
from scoreline.core.cost import MICROSECOND, NANOSECOND, Effort, Size
from scoreline.core.engine.groups import BATCH_ROWS
from scoreline.core.engine.scorers import Scorer
from scoreline.core.inference.resampling import BLOCK_CELLS

CALL = 60 * MICROSECOND
"""Computing a metric at all, however few the rows."""

DRAW = 10 * NANOSECOND
"""Drawing one row or cell of one replicate."""


class Part(NamedTuple):
    scorer: Scorer
    size: Size
    effort: Effort
    number: int
    """How many parts of this size there are."""

    @property
    def seconds(self) -> float:
        return self.number * self.effort.seconds

    @property
    def memory(self) -> float:
        """Groups are taken a batch at a time."""
        return min(self.number, max(BATCH_ROWS / self.size.rows, 1)) * self.effort.memory

    @property
    def is_looped(self) -> bool:
        return self.effort.is_looped or not self.scorer.grouped

    @property
    def calls(self) -> float:
        return self.effort.calls * (self.number if self.is_looped else 1)

    @property
    def is_one_number(self) -> bool:
        metric = self.scorer.metric
        is_bare = metric.formula.__annotations__.get("return") in (float, Floats)
        return is_bare or bool(metric.interval or metric.better) or self.effort.is_one_number

    def resized(self, factor: float) -> "Part":
        size = self.size._replace(rows=factor * self.size.rows, values=factor * self.size.values)
        return self._replace(size=size, effort=self.scorer.metric.cost(size, self.scorer.options))

    def replicates(self, count: float) -> float:
        """The seconds of that many values under other weights, in one part."""
        return CALL + count * (self.effort.replicate if self.scorer.batched else self.effort.seconds + CALL)

    def block_memory(self, count: float) -> float:
        """That of the replicates which are computed together."""
        together = min(count, max(BLOCK_CELLS / self.size.rows, 1))
        is_wide = self.scorer.batched and self.effort.replicate > self.size.values * NANOSECOND / 4
        return together * (48 * self.size.rows + is_wide * self.effort.memory)


def shared(seconds: Sequence[float]) -> float:
    """Metrics read the same summaries, so each further one adds less."""
    return sum(each / place**0.5 for place, each in enumerate(sorted(seconds, reverse=True), 1))
