"""Tells several series apart: their colours, dashes and legend."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from enum import Enum, auto
from itertools import cycle

from scoreline.core.engine.outcome import Table
from scoreline.writers.plots.look import LETTER_PIXELS, Spec, Theme, distinct, span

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
        self.is_crowded = any(pen.is_muted for pen in self.pens)
        self.has_lone_point = any(each.length == 1 for each in series)
        self.has_references = any(each.kind is Kind.REFERENCE for each in series)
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
