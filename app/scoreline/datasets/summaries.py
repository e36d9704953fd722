"""A data set as the evaluator sees it: observations that give summaries, but no rows.

A `Trial` on a few rows notes which summaries a request reads. `Merged` then makes them for all the rows in two passes:
first those of the formulas, and then those of each row's influence, which is derived from the first.
"""

import math
from abc import ABC, abstractmethod
from collections.abc import Hashable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any, NoReturn, Self, cast

import numpy as np

from scoreline.core.arrays import Floats
from scoreline.core.engine.declaration import Scorer
from scoreline.core.engine.groups import Groups
from scoreline.core.engine.observations import FAINT, Observations
from scoreline.core.engine.partitions import NeedsRows, RangeSort
from scoreline.core.engine.rows import Context
from scoreline.core.engine.summaries.base import Sample, Summary, SummaryType
from scoreline.core.errors import Invalid
from scoreline.core.inference.intervals.influence import Influence, TracedInfluence, traced_influence
from scoreline.datasets.dataset import Batch, Dataset, changed
from scoreline.datasets.passes import OVERALL, PartialSummaries, Pass, Wanted


def _name(wanted: Wanted) -> Hashable:
    """An influence is another function in each group, so it goes by the scorer that it was derived from."""
    options = dict(wanted.options)
    if influence := options.get("influence"):
        if not isinstance(influence, TracedInfluence):
            raise NeedsRows
        options["influence"] = influence.scorer.key, repr(influence.scorer.options)
    if not wanted.kind.merges(**wanted.options):
        raise NeedsRows
    return wanted.kind, wanted.power, *sorted(options.items())


class Summaries(ABC):
    context: Context

    @abstractmethod
    def find(self, group: int, wanted: Wanted) -> Summary: ...

    @abstractmethod
    def size(self, group: int) -> Floats:
        """Its `n`, its weight and its `n_dropped`."""

    def leading(self, rows: int) -> Observations | None:
        return None


class Trial(Summaries):
    def __init__(self, few: Observations, sort: RangeSort | None) -> None:
        self.context = few.context
        self.few = few
        self.sort = sort
        self.wanted: dict[Hashable, Wanted] = {}
        self.scorer: Scorer | None = None
        """The one whose formula is running. None while analyses are."""

    def find(self, group: int, wanted: Wanted) -> Summary:
        kind, options, power = wanted
        sample = self.few.sample if power is None else self.few.powered_sample(power)
        if self.sort and self.sort.makes(kind, options, power):
            return self.sort.noting(self.scorer, sample, kind, options)
        self.wanted[_name(wanted)] = wanted
        return sample.summary(kind, **options)

    def size(self, group: int) -> Floats:
        return np.array([self.few.n, 1.0, 0.0])


class Merged(Summaries):
    def __init__(self, dataset: Dataset, job: Pass, sort: RangeSort | None) -> None:
        self.context = job.context
        self.dataset = dataset
        self.job = job
        self.sort = sort
        self._groups = [OVERALL, *job.groups.values()]
        self._sizes: dict[int, Floats] = {}
        self._made: dict[tuple[int, Hashable], Summary | Invalid] = {}

    def summarise(self, wanted: Sequence[Wanted], stage: str, drawn: Sequence[Batch], share: float) -> None:
        """The first pass. `drawn` are that `share` of the rows."""
        job = replace(self.job, wanted=dict.fromkeys(self._groups, wanted))
        dataset = self.dataset
        if self.sort and self.sort.is_needed:
            checked = job.checker.check(Batch.join(drawn)) if drawn else None
            parts = job.parts(checked, checked.aligned.groups(len(checked.kept))) if checked else ()
            sizes = dataset.runner.backend.sizes
            step = max(round(share * sizes.range_cases), 1)
            ranges = self.sort.plan(dataset.rows, len(job.groups), parts, step, sizes.range_cases, sizes.curve_points)
            findings = job.run_sorting(stage, dataset, self.sort, ranges)
            self.sort.join(findings.ranges)
        else:
            findings = job.run(stage if job.together else "summaries", dataset)
        self._sizes = dict(findings.sizes)
        self._keep(job, findings)
        if not math.isfinite(self.size(OVERALL)[1]):
            raise Invalid("invalid_weights", "The weights must have a finite sum. Scale them down.", "sample_weight")
        if any(0 < weight < FAINT * job.max_weight for _, weight, _ in self._sizes.values()):
            raise NeedsRows("A group whose weights are all tiny beside the greatest")

    def add(self, wanted: Sequence[Wanted]) -> None:
        """A later pass. Each group gets the influence on its own values."""
        own = {group: list(self._in_group(group, wanted)) for group in self._groups if self.size(group)[1] > 0}
        job = replace(self.job, wanted=own)
        self._keep(job, job.run("influence" if "influence" in wanted[0].options else "summaries", self.dataset))

    def _in_group(self, group: int, wanted: Sequence[Wanted]) -> Iterator[Wanted]:
        derived: dict[Influence, Influence | None] = {}
        for each in wanted:
            if not (influence := each.options.get("influence")):
                yield each
                continue
            # A group that has no value has no interval either.
            with suppress(Invalid):
                if influence not in derived:
                    derived[influence] = traced_influence(influence.scorer, SummarySample(self, group, 1))
                if derived[influence]:
                    yield each._replace(options={**each.options, "influence": derived[influence]})

    def _keep(self, job: Pass, findings: PartialSummaries) -> None:
        is_shuffled = bool(job.together)
        for (group, place), made in findings.summaries.items():
            name = _name(job.wanted[group][place])
            self._made[group, name] = made.by_id() if is_shuffled and isinstance(made, Summary) else made

    def find(self, group: int, wanted: Wanted) -> Summary:
        kind, options, power = wanted
        if self.sort and self.sort.makes(kind, options, power):
            return self.sort.find(group, SummarySample(self, group), kind, options)
        key = group, _name(wanted)
        if key not in self._made:
            # No trial can foresee a summary that depends on another, as a histogram's bins do on the extremes.
            self.add([wanted])
        if isinstance(found := self._made.get(key) or changed(), Invalid):
            raise Invalid(found.code, found.detail, found.field, found.index)
        return found

    def size(self, group: int) -> Floats:
        if group not in self._sizes:
            raise changed()
        return self._sizes[group]

    def leading(self, rows: int) -> Observations | None:
        """Rows that are scored together may lie anywhere, so those have none."""
        if self.job.together:
            return None
        checked = self.job.checker.check(Batch.join(self.dataset.reader.first(self.dataset.pieces, rows)))
        return dict(self.job.parts(checked, None)).get(OVERALL)


@dataclass
class SummarySample(Sample[Any]):
    summaries: Summaries
    group: int = OVERALL
    power: int | None = None

    def __post_init__(self) -> None:
        self.context = self.summaries.context

    def summary(self, kind: type[SummaryType], **options: Hashable) -> SummaryType:
        wanted = Wanted(kind, options, self.power if self.context.weighted else None)
        return cast(SummaryType, self.summaries.find(self.group, wanted))


class SummaryObservations(Observations):
    def __init__(self, summaries: Summaries, group: int = OVERALL) -> None:
        self.summaries = summaries
        self.group = group

    @property
    def rows(self) -> NoReturn:
        raise NeedsRows

    @property
    def context(self) -> Context:
        return self.summaries.context

    @property
    def counts(self) -> Floats:
        return np.asarray(self.summaries.size(self.group)[0])

    @property
    def n(self) -> int:
        return int(self.counts)

    @property
    def has_weight(self) -> bool:
        return bool(self.summaries.size(self.group)[1] > 0)

    @property
    def sample(self) -> Any:
        return SummarySample(self.summaries, self.group)

    def powered_sample(self, power: int) -> Any:
        return SummarySample(self.summaries, self.group, power)

    def leading(self, rows: int) -> Observations | None:
        return self.summaries.leading(rows)

    def batches(self, groups: Groups, width: int | None = None) -> Iterator[tuple[int, Self]]:
        return ((group, type(self)(self.summaries, group)) for group in range(len(groups)))
