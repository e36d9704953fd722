"""A data set as the evaluator sees it: observations that give summaries, but no rows."""

from collections.abc import Hashable, Iterator
from typing import Any, NoReturn, Self, cast

import numpy as np

from scoreline.core.arrays import Floats
from scoreline.core.caching import cached_property
from scoreline.core.engine.groups import Groups
from scoreline.core.engine.observations import Observations
from scoreline.core.engine.partitions import NeedsRows
from scoreline.core.engine.summaries.base import Sample, Summary, SummaryType
from scoreline.datasets.cache import SummaryCache
from scoreline.datasets.passes import OVERALL


class DatasetSample(Sample[Any]):
    def __init__(self, cache: SummaryCache, group: int, power: int | None = None) -> None:
        self.context, self.cache, self.group = cache.resolved.context, cache, group
        self.power = power if self.context.weighted else None

    def summary(self, kind: type[SummaryType], **options: Hashable) -> SummaryType:
        return cast(SummaryType, self._summary(kind, options))

    def _summary(self, kind: type[Summary], options: dict[str, Any]) -> Summary:
        cache = self.cache
        plain = DatasetSample(cache, self.group) if cache.sizes else cache.few.sample
        if cache.sort and (found := cache.sort.find(self.group, self.power, plain, kind, options)) is not None:
            return found
        if not kind.merges(**options):
            raise NeedsRows
        return cache.find(self.group, self.power, kind, options)


class DatasetObservations(Observations):
    def __init__(self, cache: SummaryCache, group: int = OVERALL) -> None:
        self.cache, self.group = cache, group

    @property
    def rows(self) -> NoReturn:
        raise NeedsRows

    @property
    def context(self) -> Any:
        return self.cache.resolved.context

    @property
    def counts(self) -> Floats:
        return np.asarray(self.cache.sizes[self.group][0] if self.cache.sizes else self.cache.few.n, np.float64)

    @property
    def n(self) -> int:
        return int(self.counts)

    @property
    def has_weight(self) -> bool:
        return bool(self.cache.sizes[self.group][1] > 0)

    @cached_property
    def sample(self) -> Any:
        return DatasetSample(self.cache, self.group)

    def leading(self, rows: int) -> Observations | None:
        return self.cache.leading(rows) if self.cache.sizes else None

    def powered_sample(self, power: int) -> Any:
        return DatasetSample(self.cache, self.group, power)

    def batches(self, groups: Groups, width: int | None = None) -> Iterator[tuple[int, Self]]:
        for group in range(len(groups)):
            yield group, type(self)(self.cache, group)
