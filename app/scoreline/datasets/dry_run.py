"""Learns what a request needs of a data set by scoring a few of its rows, so that one pass can serve every metric."""

from collections.abc import Hashable, Mapping
from typing import Any, TypeAlias, cast

from scoreline.core.engine.declaration import Scorer
from scoreline.core.engine.partitions import NeedsRows, RangeSort
from scoreline.core.engine.rows import Rows
from scoreline.core.engine.summaries.base import RowSample, Sample, Summary, SummaryType
from scoreline.core.errors import Invalid
from scoreline.core.inference.intervals.analysis import single_scorers

WHATEVER_THE_ROWS = frozenset(
    (
        "missing_column",
        "invalid_option",
        "conflicting_options",
        "no_positive_class",
        "threshold_needed",
        "limit_exceeded",
    )
)
"""Refusals that all the rows would get if a few do."""

Key: TypeAlias = tuple[type[Summary], tuple[tuple[str, Hashable], ...]]


def key_of(kind: type[Summary], options: Mapping[str, Hashable]) -> Key:
    return kind, tuple(sorted(options.items()))


class DryRun(Sample[Any]):
    def __init__(self, rows: Rows[Any], sort: RangeSort | None) -> None:
        self.context, self._sample, self._sort = rows.context, RowSample(rows, None), sort
        self.keys: dict[Key, None] = {}
        self.gathering: list[Scorer] = []
        self._scorer: Scorer | None = None

    def trace(self, scorer: Scorer, *, with_interval: bool) -> None:
        """A refusal of a value is left for the real rows to repeat, since only they can tell the first bad one."""
        self._scorer = scorer
        try:
            values = scorer.compute(self).values
            for single in (
                single_scorers(scorer, self.context, len(values)) if with_interval and values is not None else ()
            ):
                self.trace(single, with_interval=True)
            if with_interval and self._sort:
                self._sort.note_interval(scorer, self)
        except NeedsRows:
            self.gathering.append(scorer)
        except Invalid as refusal:
            if refusal.index is None and refusal.code in WHATEVER_THE_ROWS:
                raise

    def summary(self, kind: type[SummaryType], **options: Hashable) -> SummaryType:
        assert self._scorer
        if self._sort and (noting := self._sort.note(self._scorer, self._sample, kind, options)) is not None:
            return cast(SummaryType, noting)
        if not kind.merges(**options):
            raise NeedsRows
        self.keys[key_of(kind, options)] = None
        return self._sample.summary(kind, **options)
