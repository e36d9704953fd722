"""What a plot is drawn from, and what every plot declares."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, ClassVar, Self

from scoreline.core.arrays import Label
from scoreline.core.engine.analysis import Analysis
from scoreline.core.engine.evaluator import Evaluation
from scoreline.core.engine.groups import Buckets, Groups
from scoreline.core.engine.results import Result
from scoreline.core.engine.scorers import Scorer
from scoreline.core.errors import Notice
from scoreline.core.limits import PLOT_SERIES
from scoreline.writers.plots.look import Look, Spec
from scoreline.writers.plots.words import label, rounded_ranges


@dataclass(frozen=True)
class View:
    """One model on all the rows, or on one slice."""

    model: str | None
    key: Mapping[str, Any]
    n: int
    results: Sequence[Result]

    @property
    def result(self) -> Result:
        return self.results[0]

    @property
    def names(self) -> list[object]:
        return [*([] if self.model is None else [self.model]), *self.key.values()]


@dataclass(frozen=True)
class Scene:
    wholes: Sequence[View]
    slices: Sequence[View]
    labels: list[Label] | None
    n_dropped: int | None
    warnings: Sequence[Notice]
    look: Look

    @classmethod
    def of(cls, evaluations: Mapping[str | None, Evaluation], look: Look) -> Self:
        """`evaluations` has an item for each model. A lone model has no name."""
        wholes = [View(model, {}, each.n, each.results) for model, each in evaluations.items()]
        first = next(iter(evaluations.values()))
        keys = first.slices.groups.columns if first.slices else {}
        short = {name: rounded_ranges(key.values) for name, key in keys.items() if isinstance(key.column, Buckets)}
        slices = [
            View(
                model, {name: short.get(name, {}).get(key, key) for name, key in part.key.items()}, part.n, part.results
            )
            for model, each in evaluations.items()
            for part in each.slices or ()
        ]
        warnings = [notice for each in evaluations.values() for notice in each.warnings]
        warnings += [notice for view in wholes for result in view.results for notice in result.warnings]
        return cls(wholes, slices, first.labels, first.n_dropped, list(dict.fromkeys(warnings)), look)

    @property
    def views(self) -> Sequence[View]:
        return self.slices or self.wholes

    @property
    def scorer(self) -> Scorer:
        return self.wholes[0].result.scorer

    @property
    def why_undefined(self) -> str:
        notices = (notice for view in self.views for result in view.results[::-1] for notice in result.warnings)
        return next((notice.message for notice in notices if notice.code == "undefined"), "It is undefined here.")


def name_of(parts: Sequence[object]) -> str:
    return " · ".join(label(part, max(32 // len(parts), 16)) for part in parts[:4])


@dataclass(frozen=True)
class Figure:
    title: str
    panels: Sequence[Spec]
    facts: Sequence[str] = ()
    """Short phrases for the line below the title."""

    notes: Sequence[str] = ()
    """Sentences below that."""

    datasets: Mapping[str, list[Spec]] = field(default_factory=dict)
    listed: Sequence[str] = ()
    """The parameter `listed`: the names of the series in the legend, or of the panels."""

    wrap: int = 2


class Plot(ABC):
    has_intervals: ClassVar[bool] = False
    """Whether it shows intervals unless the caller turns them off."""

    def scorers(self, scorer: Scorer) -> list[Scorer]:
        """What to score for a picture of `scorer`. The results come in this order."""
        return [scorer]

    def analyses(self) -> list[Analysis]:
        return []

    def check_room(self, groups: Groups) -> None:
        """Refuses, before they are scored, groups that cannot fit whatever their results."""
        PLOT_SERIES.check(len(groups), "group_by")

    @abstractmethod
    def draw(self, scene: Scene) -> Figure: ...
