"""What a report is written from."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from scoreline.core.caching import cached_property
from scoreline.core.engine.outline import Listing
from scoreline.core.errors import Notice
from scoreline.schemas.comparison import CompareReply
from scoreline.schemas.replies import EvaluateReply, Group
from scoreline.schemas.search import SearchReply
from scoreline.writers.plots.look import Spec
from scoreline.writers.plots.words import rounded_ranges
from scoreline.writers.report.wording import Wording, slice_name


@dataclass
class Slicing:
    groups: Sequence[Group]
    keys: Sequence[str]
    """The metrics that they have. The first judges them."""

    buckets: Mapping[str, Any]
    time_zone: str | None
    """None unless some are periods."""

    plot: Spec | None = None

    @cached_property
    def _rounded(self) -> dict[str, dict[object, str]]:
        return {name: rounded_ranges(group.key[name] for group in self.groups) for name in self.buckets}

    def name_of(self, group: Group) -> str:
        key = {name: self._rounded.get(name, {}).get(each, each) for name, each in group.key.items()}
        return slice_name(key, self.buckets)


@dataclass
class Report:
    title: str
    wording: Wording
    scored: EvaluateReply
    headline: Sequence[str]
    """Keys of results that are one number, as `others` are."""

    others: Sequence[str]
    against_guessing: str | None
    listings: Sequence[Listing]
    """Each with the keys of its results."""

    columns: Mapping[str, Sequence[str]]
    """The table's columns that each field read."""

    model: str = ""
    """The name of the first of several."""

    plots: dict[str, Spec] = field(default_factory=dict)
    slicing: Slicing | None = None
    comparison: CompareReply | None = None
    search: SearchReply | None = None
    drift: "Report | None" = None
    warnings: list[Notice] = field(default_factory=list)
