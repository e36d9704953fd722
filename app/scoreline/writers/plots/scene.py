"""What every plot is drawn from and declares, and the frame that makes its panels one specification."""

import math
import textwrap
from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import ClassVar, Self

from scoreline.core.arrays import Label
from scoreline.core.engine.declaration import Scorer
from scoreline.core.engine.evaluator import Analysis, Evaluation
from scoreline.core.engine.groups import Buckets, Groups
from scoreline.core.engine.outcome import Table
from scoreline.core.engine.results import Result
from scoreline.core.errors import Notice
from scoreline.core.limits import PLOT_SERIES
from scoreline.writers.plots.look import LETTER_PIXELS, Look, Spec, config, figure, label, printable, rounded_ranges


@dataclass(frozen=True)
class View:
    """One model on all the rows, or on one slice."""

    model: str | None
    key: Mapping[str, object]
    n: int
    results: Sequence[Result]

    @property
    def result(self) -> Result:
        return self.results[0]

    def names(self, without: str | None = None) -> list[object]:
        """Its model and its key, perhaps `without` one grouping column."""
        keys = [value for name, value in self.key.items() if name != without]
        return keys if self.model is None else [self.model, *keys]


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
    def grouping(self) -> str:
        return ", ".join(map(label, list(self.views[0].key)[:4]))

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
    """The parameter `listed`: the names of the series in the legend, or of the panels and then of any ticks."""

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


def bounds_of(result: Result) -> tuple[float, float] | None:
    """An end that the rows cannot bound is infinite."""
    interval = result.fields().get("interval")
    if interval is None or math.isnan(interval["low"]) or math.isnan(interval["high"]):
        return None
    return interval["low"], interval["high"]


def interval_facts(results: Iterable[Result]) -> list[str]:
    levels = {result.fields()["interval"]["level"] for result in results if bounds_of(result)}
    return [f"{100 * level:g}% intervals" for level in levels]


def _chance_facts(scene: Scene) -> list[str]:
    """The permutation test of a lone model on all its rows."""
    p_value = scene.wholes[0].results[-1].fields().get("p_value") if len(scene.wholes) == 1 else None
    return [] if p_value is None else [f"p = {figure(p_value)} against shuffled truth"]


def grouping_facts(scene: Scene) -> list[str]:
    return [f"by {', '.join(map(label, scene.slices[0].key))}"] if scene.slices else []


SCHEMA = "https://vega.github.io/schema/vega-lite/v6.json"
AXIS_PIXELS = 44


def frame(figure: Figure, scene: Scene) -> Spec:
    look = scene.look
    wrap = min(look.wrap or figure.wrap, len(figure.panels))
    width = max(wrap * (figure.panels[0]["width"] + AXIS_PIXELS), 300)
    dropped = f" ({scene.n_dropped:,} dropped)" if scene.n_dropped else ""
    facts = " · ".join([f"n = {scene.wholes[0].n:,}{dropped}", *figure.facts, *_chance_facts(scene)])
    title = figure.title if look.title is None else look.title
    body = figure.panels[0] if len(figure.panels) == 1 else {"concat": list(figure.panels), "columns": wrap}
    # A subtitle cannot be a parameter. With a space at its end, which is not drawn, no line is a word of JavaScript.
    subtitle = [f"{line} " for text in (facts, *figure.notes) for line in _wrapped(text, width * 1.1)]
    return {
        "$schema": SCHEMA,
        "description": printable(f"{title}. {facts}"),
        **body,
        "title": {"text": {"expr": "title"}, "subtitle": subtitle},
        "params": [
            {"name": "title", "value": _wrapped(title, width * 0.78)},
            {"name": "listed", "value": figure.listed},
        ],
        "datasets": dict(figure.datasets),
        "background": look.theme.paper,
        "padding": 14,
        "config": config(look.theme),
        "usermeta": {"warnings": [{"code": each.code, "message": each.message} for each in scene.warnings]},
    }


def records_of(table: Table) -> list[Spec]:
    """Its rows, in Python's own numbers."""
    columns = (column if isinstance(column, list) else column.tolist() for column in table.values())
    return [dict(zip(table, row, strict=True)) for row in zip(*columns, strict=True)]


def panel_title(place: int, **style: str) -> Spec:
    """The name at that place in the figure's `listed`."""
    return {"text": {"expr": f"listed[{place}]"}, "fontSize": 12, "offset": 8, **style}


def _wrapped(text: str, pixels: float) -> list[str]:
    return textwrap.wrap(printable(text), int(pixels / LETTER_PIXELS), max_lines=6, placeholder="…")


def empty_panel(why: str, size: Spec, look: Look) -> Spec:
    """Says why there is nothing to draw, where the drawing would be."""
    lines = ["Nothing to draw", *_wrapped(why, size["width"] - 24)]
    return {
        **size,
        "view": {"stroke": look.theme.faint, "strokeDash": [4, 4]},
        "data": {"values": [{"text": line, "place": place - (len(lines) - 1) / 2} for place, line in enumerate(lines)]},
        "mark": {"type": "text", "fontSize": 12, "dy": {"expr": "18 * datum.place"}, "aria": True},
        "encoding": {
            "text": {"field": "text"},
            "color": {
                "condition": {"test": f"datum.place == {(1 - len(lines)) / 2}", "value": look.theme.ink},
                "value": look.theme.soft_ink,
            },
        },
    }
