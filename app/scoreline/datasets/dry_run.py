"""Learns what a request needs of a data set by scoring a few of its rows, so that one pass can serve every metric."""

from collections.abc import Hashable, Mapping
from typing import Any, TypeAlias, cast

from scoreline.core.engine.rows import Rows
from scoreline.core.engine.scorers import Scorer
from scoreline.core.engine.summaries.base import RowSample, Sample, Summary, SummaryType
from scoreline.core.engine.thinning import points_asked
from scoreline.core.errors import Invalid
from scoreline.core.inference.intervals.each_value import single_scorers
from scoreline.core.inference.intervals.method import declared_method
from scoreline.core.limits import GATHERED_VALUES
from scoreline.core.tasks.classification.intervals.areas import Area
from scoreline.core.tasks.classification.metrics.scored import counts_of
from scoreline.core.tasks.classification.partitions.condensed import Noting, Reading
from scoreline.core.tasks.classification.rows import Target
from scoreline.core.tasks.classification.summaries.thresholds import ThresholdCounts

FINER = 8
"""Ranges keep this many times the points asked for, so that thinning twice stays within the bound of thinning once."""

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


class NeedsRows(Invalid):
    """No summary that merges will do."""

    def __init__(self, who: str = "That") -> None:
        detail = (
            f"{who} cannot be merged across files and needs all rows at once, but this source passes the limit of "
            f"{GATHERED_VALUES.most:,} {GATHERED_VALUES.what}, or the server's memory. {GATHERED_VALUES.way_out}"
        )
        super().__init__("limit_exceeded", detail, "source")


def key_of(kind: type[Summary], options: Mapping[str, Hashable]) -> Key:
    return kind, tuple(sorted(options.items()))


class DryRun(Sample[Any]):
    def __init__(self, rows: Rows[Any]) -> None:
        self.context, self._sample = rows.context, RowSample(rows, None)
        self.keys: dict[Key, None] = {}
        self.readings: dict[Target, Reading] = {}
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
            method = with_interval and declared_method(scorer, self.context)
            if method and isinstance(method.influence, Area) and scorer.options["average"] == "binary":
                counts = counts_of(self, self.context.code(scorer.options["pos_label"]))
                cast(Noting, counts).note_influence(method.influence.kind)
        except NeedsRows:
            self.gathering.append(scorer)
        except Invalid as refusal:
            if refusal.index is None and refusal.code in WHATEVER_THE_ROWS:
                raise

    def summary(self, kind: type[SummaryType], **options: Hashable) -> SummaryType:
        if kind is ThresholdCounts:
            return cast(SummaryType, self._counts(cast(Target, options["target"])))
        if not kind.merges(**options):
            raise NeedsRows
        self.keys[key_of(kind, options)] = None
        return self._sample.summary(kind, **options)

    def _counts(self, target: Target) -> Noting:
        assert self._scorer
        # Only a metric that says so can do with condensed counts.
        if self._scorer.metric.merging is None or not self._scorer.metric.merges(self._scorer.options):
            raise NeedsRows
        counts = self._sample.summary(ThresholdCounts, target=target)
        reading = self.readings.setdefault(target, Reading())
        reading.points = max(reading.points, FINER * (points_asked(self._scorer.options) or 0))
        return Noting(counts.scores, counts.positive, counts.negative, reading)
