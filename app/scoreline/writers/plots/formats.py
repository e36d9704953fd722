"""Turns a specification into the bytes of a reply."""

import logging
import re
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from types import ModuleType
from typing import cast

import msgspec

from scoreline.core.limits import PLOT_PIXELS
from scoreline.writers.plots.look import Spec
from scoreline.writers.plots.raster import rasterise

SIZE = re.compile(rb'width="([0-9.]+)" height="([0-9.]+)"')


@cache
def _renderer() -> ModuleType:
    import vl_convert

    # Its warnings quote the text being drawn, and no log may hold users' data.
    logging.getLogger("vl_convert").setLevel(logging.CRITICAL)
    vl_convert.configure(allowed_base_urls=[], base_url=False, auto_google_fonts=False)
    return cast(ModuleType, vl_convert)


def _vega_lite(spec: Spec, zoom: float) -> bytes:
    return msgspec.json.encode(spec, enc_hook=lambda number: number.item())


def _svg(spec: Spec, zoom: float) -> bytes:
    text = _vega_lite(spec, zoom).decode()
    svg: str = _renderer().vegalite_to_svg(text)
    return svg.encode()


def _png(spec: Spec, zoom: float) -> bytes:
    svg = _svg(spec, zoom)
    size = SIZE.search(svg)
    assert size is not None
    pixels = float(size[1]) * float(size[2]) * zoom**2
    PLOT_PIXELS.check(pixels, "zoom")
    return rasterise(svg, zoom)


@dataclass(frozen=True)
class Format:
    media_type: str
    write: Callable[[Spec, float], bytes]


FORMATS = {
    "svg": Format("image/svg+xml", _svg),
    "png": Format("image/png", _png),
    "vega-lite": Format("application/json", _vega_lite),
}
