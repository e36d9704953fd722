"""A data set as the evaluator sees it: observations that give summaries, but no rows."""

from collections.abc import Hashable, Iterator
from typing import Any, NoReturn, Self, cast

import numpy as np

from scoreline.core import work
from scoreline.core.arrays import Floats
from scoreline.core.caching import cached_property
from scoreline.core.engine.groups import Groups
from scoreline.core.engine.observations import Observations
from scoreline.core.engine.summaries.base import Sample, Summary, SummaryType
from scoreline.core.inference.intervals.spread import POWERS, Powers
from scoreline.core.tasks.classification.intervals.areas import AreaInfluence
from scoreline.core.tasks.classification.metrics.scored import counts_of
from scoreline.core.tasks.classification.partitions.condensed import Condensed
from scoreline.core.tasks.classification.summaries.thresholds import ThresholdCounts
from scoreline.datasets.cache import SummaryCache
from scoreline.datasets.dry_run import NeedsRows
from scoreline.datasets.passes import OVERALL


class DatasetSample(Sample[Any]):
    def __init__(self, cache: SummaryCache, group: int, power: int | None = None) -> None:
        self.context, self.cache, self.group = cache.resolved.context, cache, group
        self.power = power if self.context.weighted else None

    def summary(self, kind: type[SummaryType], **options: Hashable) -> SummaryType:
        return cast(SummaryType, self._summary(kind, options))

    def _summary(self, kind: type[Summary], options: dict[str, Any]) -> Summary:
        cache, has_started = self.cache, bool(self.cache.sizes)
        if kind is ThresholdCounts and self.power == 2:
            # The ranges of scores are condensed under the weights as they were sent.
            raise NeedsRows
        if kind is ThresholdCounts and not has_started:
            return cache.stand_in(None, kind, options)
        if kind is ThresholdCounts and (self.group, options["target"]) in cache.counts:
            return cache.counts[self.group, options["target"]]
        if isinstance(influence := options.get("influence"), AreaInfluence):
            # Under several classes a row has a case in each problem, and its influence is in no one range.
            if kind is not Powers or influence.scorer.options["average"] != "binary":
                raise NeedsRows
            return self._area_powers(influence) if has_started else Powers(np.ones(()), np.ones(len(POWERS)))
        if not kind.merges(**options):
            raise NeedsRows
        return cache.find(self.group, self.power, kind, options)

    def _area_powers(self, influence: AreaInfluence) -> Powers:
        scorer, context = influence.scorer, cast(Any, self.context)
        sample = DatasetSample(self.cache, self.group)
        counts = cast(Condensed, counts_of(sample, context.code(scorer.options["pos_label"])))
        return counts.powers(
            influence.area, float(scorer.value(sample)), self.cache.resolved.max_weight, influence.side
        )


class DatasetObservations(Observations):
    in_memory = False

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

    def powered_sample(self, power: int) -> Any:
        return DatasetSample(self.cache, self.group, power)

    def batches(self, groups: Groups, width: int | None = None) -> Iterator[tuple[int, Self]]:
        for group in range(len(groups)):
            work.checkpoint()
            yield group, type(self)(self.cache, group)
