"""The body of a request for a picture: an entry's own, with groups, models and a look."""

from functools import cache
from typing import Annotated, Literal, cast

from pydantic import Field

from app.core.metrics.declaration import Entry
from app.schemas.grouping import Grouping
from app.schemas.requests import ScoringRequest, entry_request
from app.schemas.strict import Strict

Pixels = Annotated[int | None, Field(ge=120, le=2000)]


class Appearance(Strict):
    title: Annotated[str | None, Field(max_length=200)] = None
    """Replaces the picture's title."""

    theme: Literal["light", "dark"] = "light"
    """The background that the colours suit."""

    width: Pixels = None
    """The width of each panel in pixels, without its axes and legend."""

    height: Pixels = None
    """The height of each panel. By default it follows the width."""

    wrap: Annotated[int | None, Field(ge=1, le=12)] = None
    """How many panels stand side by side."""

    scale: Annotated[float, Field(ge=0.5, le=4)] = 1
    """For PNG: image pixels for each pixel of the layout. 2 suits dense screens and print."""


class PlotRequest(Appearance, ScoringRequest, Grouping):
    pass


@cache
def plot_request(entry: Entry) -> type[PlotRequest]:
    return cast(type[PlotRequest], entry_request(entry, PlotRequest))
