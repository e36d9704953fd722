"""Draws estimates so that none can pass for a measured value: hollow diamonds, with broken whiskers."""

from collections.abc import Sequence

from scoreline.writers.plots.look import Spec, Theme
from scoreline.writers.plots.scene import View
from scoreline.writers.plots.whiskers import whiskers
from scoreline.writers.plots.words import figure

ESTIMATES_NOTE = (
    "Hollow diamonds are estimates, where labels are missing. They cannot see a change in what a score means."
)
DOTTED = {"strokeDash": [2, 2], "strokeWidth": 1.25}


def estimate_of(view: View) -> Spec:
    """Empty unless it says more than the measured value."""
    result = view.result
    estimate = result.fields().get("estimate") or {}
    if (value := estimate.get("value")) is None or value == result.value:
        return {}
    measured = f"{figure(result.value)}, " if result.value is not None and view.n else ""
    ends = {f"estimate_{end}": estimate[end] for end in ("low", "high")}
    return {"estimate": value, **ends, "caption": f"{measured}estimated {figure(value)}"}


def estimates_in_rows(data: Sequence[Spec], place: Spec, x: Spec, theme: Theme, colour: Spec) -> list[Spec]:
    """Just below the measured value, which it could otherwise hide."""
    return _layers(data, "x", x, place, theme, colour, {"yOffset": 7 * any("low" in row for row in data)})


def estimates_in_time(data: Sequence[Spec], x: Spec, y: Spec, theme: Theme, colour: Spec, aside: Spec) -> list[Spec]:
    return _layers(data, "y", y, {"x": x}, theme, colour, aside)


def _layers(
    data: Sequence[Spec], along: str, scale: Spec, place: Spec, theme: Theme, colour: Spec, aside: Spec
) -> list[Spec]:
    if not any("estimate" in row for row in data):
        return []
    pen = {**place, "stroke": colour}
    diamond = {"type": "point", "shape": "diamond", "size": 60, "fill": theme.paper, "opacity": 1, "strokeWidth": 1.5}
    return [
        *whiskers(data, {"type": "rule", **DOTTED, **aside}, pen, along, scale, "estimate_"),
        {"mark": diamond | aside, "encoding": {**pen, along: {"field": "estimate", **scale}}},
    ]
