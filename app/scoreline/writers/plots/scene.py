"""What every plot is drawn from and declares, the pens that tell its series apart, and the frame around its panels."""

import math
import textwrap
from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from enum import Enum, auto
from itertools import cycle
from typing import ClassVar, Self

from scoreline.core.arrays import Label
from scoreline.core.engine.declaration import Scorer
from scoreline.core.engine.evaluator import Analysis, Evaluation
from scoreline.core.engine.groups import Buckets
from scoreline.core.engine.outcome import Outcome, Table
from scoreline.core.engine.results import Result
from scoreline.core.errors import Notice
from scoreline.writers.plots.look import (
    LETTER_PIXELS,
    Look,
    Spec,
    Theme,
    config,
    distinct,
    figure,
    label,
    printable,
    rounded_ranges,
    span,
)


@dataclass(frozen=True)
class View:
    """One model on all the rows, or on one slice."""

    model: str
    """Empty for a lone one."""

    key: Mapping[str, object]
    n: int
    results: Sequence[Result]

    @property
    def result(self) -> Result:
        return self.results[0]

    def names(self, without: str | None = None) -> list[object]:
        """Its model and its key, perhaps `without` one grouping column."""
        keys = [value for name, value in self.key.items() if name != without]
        return [self.model, *keys] if self.model else keys


@dataclass(frozen=True)
class Scene:
    wholes: Sequence[View]
    slices: Sequence[View]
    labels: list[Label] | None
    n_dropped: int | None
    warnings: Sequence[Notice]
    look: Look

    @classmethod
    def of(cls, evaluations: Sequence[Evaluation], look: Look) -> Self:
        """There is an evaluation for each model."""
        wholes = [View(each.model.name, {}, each.n, each.results) for each in evaluations]
        first = evaluations[0]
        keys = first.slices.groups.columns if first.slices else {}
        short = {name: rounded_ranges(key.values) for name, key in keys.items() if isinstance(key.column, Buckets)}
        slices = [
            View(
                each.model.name,
                {name: short.get(name, {}).get(key, key) for name, key in part.key.items()},
                part.n,
                part.results,
            )
            for each in evaluations
            for part in each.slices or ()
        ]
        warnings = [*first.warnings]
        warnings += [notice for view in wholes for result in view.results for notice in result.warnings]
        return cls(wholes, slices, first.labels, first.n_dropped, list(dict.fromkeys(warnings)), look)

    @property
    def views(self) -> Sequence[View]:
        return self.slices or self.wholes

    @property
    def scorer(self) -> Scorer:
        return self.wholes[0].result.scorer

    @property
    def outcome(self) -> Outcome:
        """Of the first model, on all the rows."""
        return self.wholes[0].result.outcome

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


def grouping_facts(scene: Scene) -> list[str]:
    return [f"by {scene.grouping}"] if scene.slices else []


SCHEMA = "https://vega.github.io/schema/vega-lite/v6.json"
AXIS_PIXELS = 44


def frame(drawn: Figure, scene: Scene) -> Spec:
    look = scene.look
    wrap = min(look.wrap or drawn.wrap, len(drawn.panels))
    width = max(wrap * (drawn.panels[0]["width"] + AXIS_PIXELS), 300)
    dropped = f" ({scene.n_dropped:,} dropped)" if scene.n_dropped else ""
    whole, *rivals = scene.wholes
    facts = " · ".join([f"n = {whole.n:,}{dropped}", *drawn.facts])
    if not rivals and (p_value := whole.results[-1].fields().get("p_value")) is not None:
        facts += f" · p = {figure(p_value)} against shuffled truth"
    title = drawn.title if look.title is None else look.title
    body = drawn.panels[0] if len(drawn.panels) == 1 else {"concat": list(drawn.panels), "columns": wrap}
    # A subtitle cannot be a parameter. With a space at its end, which is not drawn, no line is a word of JavaScript.
    subtitle = [f"{line} " for text in (facts, *drawn.notes) for line in _wrapped(text, width * 1.1)]
    return {
        "$schema": SCHEMA,
        "description": printable(f"{title}. {facts}"),
        **body,
        "title": {"text": {"expr": "title"}, "subtitle": subtitle},
        "params": [
            {"name": "title", "value": _wrapped(title, width * 0.78)},
            {"name": "listed", "value": drawn.listed},
        ],
        "datasets": dict(drawn.datasets),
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
    mark = {"type": "text", "fontSize": 12, "lineHeight": 18, "dy": -8 * len(lines), "color": look.theme.soft_ink}
    return {
        **size,
        "view": {"stroke": look.theme.faint, "strokeDash": [4, 4]},
        "data": {"values": [{"lines": lines}]},
        "mark": {**mark, "aria": True},
        "encoding": {"text": {"field": "lines"}},
    }


SOLID = (1, 0)
DASHES = (SOLID, (6, 3))
AVERAGE_DASHES = (SOLID, (7, 3), (2, 2))
REFERENCE_DASHES = ((3, 4), SOLID)
SHAPES = ("circle", "square")
LISTED = 60
"""Past this many series, the legend names only those that stand out."""


class Kind(Enum):
    ORDINARY = auto()
    AVERAGE = auto()
    REFERENCE = auto()


@dataclass(frozen=True)
class DrawnSeries:
    """One series of a picture."""

    name: str
    points: Table
    kind: Kind = Kind.ORDINARY
    merit: float = math.nan
    """Higher is better. Among too many series for the colours, the weakest get them."""

    @property
    def length(self) -> int:
        return max(map(len, self.points.values()), default=0)


@dataclass(frozen=True)
class Pen:
    colour: str
    dash: tuple[int, int] = SOLID
    width: float = 2
    shape: str = "circle"
    is_muted: bool = False


class Pens:
    """Each series' name in the data and its pen."""

    def __init__(self, series: Sequence[DrawnSeries], theme: Theme) -> None:
        self.names = distinct(each.name for each in series)
        ordinary = [each for each in series if each.kind is Kind.ORDINARY]
        ordinary_pens, self.notes = _ordinary_pens(ordinary, theme)
        supply = {
            Kind.ORDINARY: iter(ordinary_pens),
            Kind.AVERAGE: cycle(Pen(theme.ink, dash, 2.2) for dash in AVERAGE_DASHES),
            Kind.REFERENCE: cycle(Pen(theme.soft_ink, dash, 1) for dash in REFERENCE_DASHES),
        }
        self.pens = [next(supply[each.kind]) for each in series]
        lists_all = len(ordinary) <= LISTED and any(math.isfinite(each.merit) for each in series)
        self.listed = [
            name
            for each, name, pen in zip(series, self.names, self.pens, strict=True)
            if each.name and (lists_all or not pen.is_muted)
        ]

    def channel(self, aspect: str, legend: Spec | None) -> Spec:
        """An encoding of the field `series` by one attribute of the pens."""
        scale = {"type": "ordinal", "domain": self.names, "range": [getattr(pen, aspect) for pen in self.pens]}
        return {
            "field": "series",
            "type": "ordinal" if aspect == "width" else "nominal",
            "scale": scale,
            "legend": legend,
        }

    def legend(self, width: int, **symbol: object) -> Spec | None:
        """Below the panels, in as many columns as fit."""
        if not self.listed:
            return None
        column = max(map(span, self.listed)) * LETTER_PIXELS + 36
        columns = max(int((width + 30) // column), 1, min(math.ceil(len(self.listed) / 20), 3))
        # Filled downwards, Vega puts names out of order whenever the last column is two or more short.
        layout = {"orient": "bottom", "direction": "horizontal", "columns": min(columns, len(self.listed))}
        return {"title": None, "values": {"expr": "listed"}, "symbolOpacity": 1, **layout, **symbol}


def _ordinary_pens(series: Sequence[DrawnSeries], theme: Theme) -> tuple[list[Pen], list[str]]:
    """With a note, where there are too many for each to have a pen of its own."""
    if len(series) <= len(theme.colours) * len(DASHES):
        width = 2 if len(series) <= 4 else 1.5
        styles = zip(DASHES, SHAPES, strict=True)
        return [Pen(colour, dash, width, shape) for dash, shape in styles for colour in theme.colours], []
    ranked = sorted((each.merit, place) for place, each in enumerate(series) if math.isfinite(each.merit))
    weakest = ranked[: len(theme.colours) - 1]
    pens = [Pen(theme.faint if weakest else theme.colours[0], width=0.8, is_muted=True)] * len(series)
    for (_, place), colour in zip(weakest, theme.colours, strict=False):
        pens[place] = Pen(colour, width=1.6)
    if weakest:
        return pens, [f"The {len(weakest)} weakest of {len(series):,} are in colour."]
    return pens, [f"{len(series):,} series are drawn alike."]
