"""Turns an SVG into pixels with libvips, which is several times quicker at it than vl-convert and frees the GIL."""

import logging
from functools import cache
from importlib.resources import files
from types import ModuleType
from typing import cast

COMPRESSION = 3
"""Higher levels take longer than the drawing, to save a few kilobytes."""


@cache
def _vips() -> ModuleType:
    # Its warnings quote the text being drawn, and no log may hold users' data.
    logging.getLogger("pyvips").setLevel(logging.CRITICAL)
    import pyvips

    # The cache would keep users' pictures, and requests already run side by side.
    pyvips.cache_set_max(0)
    pyvips.concurrency_set(1)
    # Drawing a word is how libvips loads a font file, which then serves a machine that has no fonts.
    pyvips.Image.text("a", fontfile=str(files("fontpkg_arimo") / "files" / "Arimo[wght].ttf"))
    return cast(ModuleType, pyvips)


def rasterise(svg: bytes, zoom: float) -> bytes:
    image = _vips().Image.svgload_buffer(svg, scale=zoom, access="sequential", unlimited=True)
    png: bytes = image.pngsave_buffer(compression=COMPRESSION, keep="none")
    return png
