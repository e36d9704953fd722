"""Plots for a report. As an image, nothing in one can run or reach the page."""

import re
from base64 import b64encode
from dataclasses import dataclass

from scoreline.writers.plots.formats import FORMATS, SIZE
from scoreline.writers.plots.look import THEMES, Spec, Theme

WIDEST_HALF = 520
"""A wider picture takes a row to itself."""


def _colours(theme: Theme) -> list[str]:
    return [theme.paper, theme.ink, theme.soft_ink, theme.faint, theme.grid, *theme.colours]


RECOLOURING = "".join(
    f'[{paint}="{light}"]{{{paint}:{dark}}}'
    for light, dark in zip(_colours(THEMES["light"]), _colours(THEMES["dark"]), strict=True)
    for paint in ("fill", "stroke")
)
DARK_STYLE = f"<style>@media screen and (prefers-color-scheme:dark){{{RECOLOURING}}}</style>".encode()
"""One drawing serves both themes, in half the time and space."""


@dataclass(frozen=True)
class Picture:
    address: str
    description: str
    width: int
    height: int

    @property
    def is_wide(self) -> bool:
        return self.width > WIDEST_HALF


def picture(spec: Spec) -> Picture:
    svg = FORMATS["svg"].write(spec, 1)
    # Shades that the renderer mixed have no dark twin, so a picture with any stays light.
    if b'fill="rgb(' not in svg:
        svg = re.sub(rb"</svg>\s*$", lambda end: DARK_STYLE + end[0], svg)
    size = SIZE.search(svg)
    assert size is not None
    address = f"data:image/svg+xml;base64,{b64encode(svg).decode()}"
    return Picture(address, spec["description"], round(float(size[1])), round(float(size[2])))
