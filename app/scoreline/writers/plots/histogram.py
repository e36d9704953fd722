"""Draws a table of bins: as bars, or as an outline for each slice."""

from dataclasses import replace

import numpy as np

from scoreline.core.engine.outcome import Table
from scoreline.writers.plots.curves import Curves
from scoreline.writers.plots.panels import Axis, Lines
from scoreline.writers.plots.scene import Figure, Plot, Scene, View

SIZE = (480, 260)
OUTLINES = Curves(
    title="Histogram",
    panels=[
        Lines(
            Axis("value", "Value"),
            Axis("density", "Density", {"zero": True}),
            {"interpolate": "step-after"},
        )
    ],
    size=SIZE,
)


class Histogram(Plot):
    def draw(self, scene: Scene) -> Figure:
        """Slices differ in size, so only their densities compare."""
        if scene.slices:
            return OUTLINES.draw(replace(scene, slices=[_outlined(view) for view in scene.slices]))
        table = scene.wholes[0].result.outcome.table
        assert table is not None
        widths = np.subtract(table["high"], table["low"])
        # Bars of unequal width mislead unless their area is the count.
        height = "count" if np.allclose(widths, widths[0], rtol=1e-3, atol=0) else "density"
        theme, size = scene.look.theme, scene.look.size(*SIZE)
        ends = [table["low"][0], table["high"][-1]]
        panel = {
            **size,
            "data": {"values": [dict(zip(table, row, strict=True)) for row in zip(*table.values(), strict=True)]},
            "mark": {"type": "rect", "fill": theme.colours[0], "stroke": theme.paper if len(widths) <= 80 else None},
            "encoding": {
                "x": {
                    "field": "low",
                    "type": "quantitative",
                    "scale": {"domain": ends},
                    "axis": {"title": "Value", "grid": False, "ticks": True},
                },
                "x2": {"field": "high"},
                "y": {"field": height, "type": "quantitative", "axis": {"title": height.title()}},
                "y2": {"datum": 0},
            },
        }
        return Figure("Histogram", [panel], [f"{len(widths):,} bins"])


def _outlined(view: View) -> View:
    bins, curve = view.result.outcome.table, Table()
    if bins is not None:
        value = np.concatenate([bins["low"][:1], bins["low"], bins["high"][-1:]])
        curve = {"value": value, "density": np.concatenate([[0], bins["density"], [0]])}
    return replace(view, results=[replace(view.result, outcome=replace(view.result.outcome, curve=curve))])
