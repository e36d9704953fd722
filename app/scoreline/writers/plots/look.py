"""Colours, type and size."""

from dataclasses import dataclass
from typing import Any, TypeAlias

Spec: TypeAlias = dict[str, Any]

FONT = "Liberation Sans, Arimo, Arial, Helvetica, sans-serif"
"""Text is measured in the first, and the others have its widths, so a layout holds wherever the SVG is shown."""


@dataclass(frozen=True)
class Theme:
    paper: str
    ink: str
    soft_ink: str
    faint: str
    grid: str
    colours: tuple[str, ...]
    """After Okabe and Ito, whose hues stay apart under the common kinds of colour blindness."""

    ramp: tuple[str, ...]
    """One hue, from near the paper to far from it."""


THEMES = {
    "light": Theme(
        paper="#ffffff",
        ink="#1b2430",
        soft_ink="#586474",
        faint="#b9c1cb",
        grid="#e9ecf0",
        colours=("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9"),
        ramp=("#f3f7fb", "#7db4dc", "#08457e"),
    ),
    "dark": Theme(
        paper="#181e26",
        ink="#e7ebf0",
        soft_ink="#a2adbb",
        faint="#556171",
        grid="#28313c",
        colours=("#56b4e9", "#e69f00", "#14b789", "#d98cb8", "#f0e442", "#e8671a"),
        ramp=("#1e2732", "#2b6a9b", "#b5dcf7"),
    ),
}


@dataclass(frozen=True)
class Look:
    """What the caller chose. None leaves it to the plot."""

    theme: Theme
    title: str | None = None
    width: int | None = None
    height: int | None = None
    wrap: int | None = None

    def size(self, width: int, height: int) -> Spec:
        """A width sent alone keeps the plot's own proportions."""
        return {"width": self.width or width, "height": self.height or round(height * (self.width or width) / width)}


def config(theme: Theme) -> Spec:
    return {
        "font": FONT,
        "view": {"stroke": None},
        # The picture has one description. One for each of thousands of marks helps nobody.
        "mark": {"aria": False},
        "concat": {"spacing": 28},
        "title": {
            "anchor": "start",
            "color": theme.ink,
            "fontSize": 15,
            "offset": 14,
            "subtitleColor": theme.soft_ink,
            "subtitleFontSize": 12,
            "subtitleLineHeight": 16,
            "subtitlePadding": 6,
        },
        "axis": {
            "domain": False,
            "ticks": False,
            "gridColor": theme.grid,
            "labelColor": theme.soft_ink,
            "labelFontSize": 12,
            "labelLimit": 0,
            "labelPadding": 7,
            "titleColor": theme.ink,
            "titleFontSize": 12,
            "titleFontWeight": "normal",
            "titlePadding": 9,
        },
        "axisQuantitative": {"tickCount": 5, "labelFlush": False, "labelSeparation": 6},
        "legend": {
            "labelColor": theme.ink,
            "labelFontSize": 12,
            "labelLimit": 0,
            "columnPadding": 16,
            "rowPadding": 3,
            "offset": 14,
            "symbolLimit": 0,
        },
    }
