"""Puts a figure's panels under a title, as one Vega-Lite specification."""

import textwrap

from scoreline.writers.plots.facts import chance_facts
from scoreline.writers.plots.look import Look, Spec, config
from scoreline.writers.plots.scene import Figure, Scene
from scoreline.writers.plots.words import LETTER_PIXELS, printable

SCHEMA = "https://vega.github.io/schema/vega-lite/v6.json"
AXIS_PIXELS = 44


def frame(figure: Figure, scene: Scene) -> Spec:
    look = scene.look
    wrap = min(look.wrap or figure.wrap, len(figure.panels))
    width = max(wrap * (figure.panels[0]["width"] + AXIS_PIXELS), 300)
    dropped = f" ({scene.n_dropped:,} dropped)" if scene.n_dropped else ""
    facts = " · ".join([f"n = {scene.wholes[0].n:,}{dropped}", *figure.facts, *chance_facts(scene)])
    title = figure.title if look.title is None else look.title
    body = figure.panels[0] if len(figure.panels) == 1 else {"concat": list(figure.panels), "columns": wrap}
    # A subtitle cannot be a parameter. With a space at its end, which is not drawn, no line is a word of JavaScript.
    subtitle = [f"{line} " for text in (facts, *figure.notes) for line in wrapped(text, width * 1.1)]
    return {
        "$schema": SCHEMA,
        "description": printable(f"{title}. {facts}"),
        **body,
        "title": {"text": {"expr": "title"}, "subtitle": subtitle},
        "params": [
            {"name": "title", "value": wrapped(title, width * 0.78)},
            {"name": "listed", "value": figure.listed},
        ],
        "datasets": dict(figure.datasets),
        "background": look.theme.paper,
        "padding": 14,
        "config": config(look.theme),
        "usermeta": {"warnings": [{"code": each.code, "message": each.message} for each in scene.warnings]},
    }


def wrapped(text: str, pixels: float) -> list[str]:
    return textwrap.wrap(printable(text), int(pixels / LETTER_PIXELS), max_lines=6, placeholder="…")


def empty_panel(why: str, size: Spec, look: Look) -> Spec:
    """Says why there is nothing to draw, where the drawing would be."""
    lines = ["Nothing to draw", *wrapped(why, size["width"] - 24)]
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
