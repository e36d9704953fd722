"""Draws intervals as strokes. One whose end the rows cannot bound runs to the edge of the panel."""

import math
from collections.abc import Sequence

from scoreline.writers.plots.look import Spec

EDGES = {"x": (0, "width"), "y": ("height", 0)}
OPEN_NOTE = "An interval that runs to the edge has no bound on that side."


def whiskers(data: Sequence[Spec], mark: Spec, place: Spec, along: str, scale: Spec, prefix: str = "") -> list[Spec]:
    low, high = f"{prefix}low", f"{prefix}high"
    ends = {along: {"field": low, **scale}, f"{along}2": {"field": high}}
    return [{"mark": mark, "encoding": place | ends}, *open_whiskers(data, mark, place, along, scale, prefix)]


def open_whiskers(
    data: Sequence[Spec], mark: Spec, place: Spec, along: str, scale: Spec, prefix: str = ""
) -> list[Spec]:
    low, high = f"{prefix}low", f"{prefix}high"
    least, most = ({"value": edge} for edge in EDGES[along])
    strokes = {
        (False, True): ({"field": low, **scale}, most),
        (True, False): ({"field": high, **scale}, least),
        (True, True): (least, most),
    }
    return [
        {"data": {"values": rows}, "mark": mark, "encoding": {**place, along: start, f"{along}2": end}}
        for sides, (start, end) in strokes.items()
        if (rows := [row for row in data if (math.isinf(row.get(low, 0)), math.isinf(row.get(high, 0))) == sides])
    ]


def open_notes(data: Sequence[Spec]) -> list[str]:
    return [OPEN_NOTE] if any(math.isinf(row.get(end, 0)) for row in data for end in ("low", "high")) else []
