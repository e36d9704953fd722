"""Draws distributions: a histogram, each column's over its reference, or a grid of their distances by group."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from scoreline.core.engine.declaration import Scorer
from scoreline.core.engine.groups import Groups
from scoreline.core.engine.outcome import Outcome, Table
from scoreline.core.limits import PLOT_MARKS, PLOT_PANELS, PLOT_ROWS
from scoreline.writers.plots.curves import Axis, Curves, Lines
from scoreline.writers.plots.look import LETTER_PIXELS, Look, Spec, distinct, figure, heading, label, span
from scoreline.writers.plots.scene import Figure, Plot, Scene, View, name_of, panel_title, records_of
from scoreline.writers.plots.slices import SlicePlot, is_time, time_key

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


class HistogramPlot(Plot):
    def draw(self, scene: Scene) -> Figure:
        """Slices differ in size, so only their densities compare."""
        if scene.slices:
            return OUTLINES.draw(replace(scene, slices=[_outlined(view) for view in scene.slices]))
        table = scene.wholes[0].result.outcome.table
        assert table is not None
        widths = np.subtract(table["high"], table["low"])
        # Bars of unequal width mislead unless their area is the count.
        height = "count" if np.allclose(widths, widths[0], rtol=1e-3, atol=0) else "density"
        theme = scene.look.theme
        bins = records_of(table)
        ends = [bins[0]["low"], bins[-1]["high"]]
        panel = {
            **scene.look.size(*SIZE),
            "data": {"values": bins},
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
    bins = view.result.outcome.table
    curve = Table()
    if bins is not None:
        value = np.concatenate([bins["low"][:1], bins["low"], bins["high"][-1:]])
        curve = {"value": value, "density": np.concatenate([[0], bins["density"], [0]])}
    return replace(view, results=[replace(view.result, outcome=replace(view.result.outcome, curve=curve))])


MOST_PANELS = 12
SIDES: dict[str, Spec] = {"Reference": {"type": "area", "opacity": 0.7}, "Current": {"type": "line"}}


@dataclass(frozen=True)
class OverlayPlot(Plot):
    """For a task that sets each column against a reference."""

    overlay: Scorer

    def scorers(self, scorer: Scorer) -> list[Scorer]:
        return [scorer, self.overlay]

    def draw(self, scene: Scene) -> Figure:
        return _overlays(scene)


class DistancePlot(Plot):
    """For the same, in groups."""

    def check_room(self, groups: Groups) -> None:
        PLOT_MARKS.check(len(groups), "group_by")

    def draw(self, scene: Scene) -> Figure:
        return _grid(scene) if scene.wholes[0].result.value is None else SlicePlot().draw(scene)


def _distances(outcome: Outcome) -> tuple[Sequence[float], Sequence[bool]]:
    """For each column, and whether it has drifted. A group with no weight has neither."""
    if outcome.table is not None:
        return list(outcome.table["distance"]), list(outcome.table["drifted"])
    found = outcome.values if outcome.value is None else np.atleast_1d(outcome.value)
    return ([], []) if found is None else (list(found), [False] * len(found))


def _measure(scene: Scene) -> str:
    return heading(scene.scorer.key) if scene.wholes[0].result.outcome.table is None else "Jensen-Shannon distance"


def _overlays(scene: Scene) -> Figure:
    measured, drawn = (result.outcome for result in scene.wholes[0].results)
    assert drawn.table is not None
    columns: dict[str, list[Spec]] = {}
    for row in records_of(drawn.table):
        columns.setdefault(row["column"], []).append(row)
    found = list(zip(columns, *_distances(measured), strict=True))
    shown = sorted(found, key=lambda each: (not each[2], -np.nan_to_num(each[1])))[:MOST_PANELS]
    size = scene.look.size(*((440, 240) if len(shown) == 1 else (250, 140)))
    panels: list[Spec] = []
    listed: list[str] = []
    for name, distance, has_drifted in shown:
        *bins, missing = columns[name]
        caption = f"{label(name)}: {figure(distance)}{', drifted' if has_drifted else ''}"
        is_numeric = bins and bins[0]["label"] is None
        if is_numeric and (missing["reference"] or missing["current"]):
            caption += f"; missing {missing['reference']:.1%} to {missing['current']:.1%}"
        panel = _numbers(bins, scene.look) if is_numeric else _categories([*bins, missing], scene.look)
        title = panel_title(len(panels), frame="group", fontWeight="bold" if has_drifted else "normal")
        panels.append({**size, **panel, "title": title})
        listed.append(caption)
    notes = [f"The {len(shown)} of {len(found):,} columns that moved most."] if len(shown) < len(found) else []
    return Figure("Current rows against the reference", panels, [_measure(scene)], notes, listed=listed, wrap=3)


def _sides(look: Look) -> Spec:
    scale = {"domain": list(SIDES), "range": [look.theme.faint, look.theme.colours[0]]}
    return {"field": "side", "scale": scale, "legend": {"title": None, "orient": "bottom", "symbolOpacity": 1}}


def _numbers(bins: list[Spec], look: Look) -> Spec:
    """Values beyond the edges are drawn in one more bin at each end."""
    edges = [each["low"] for each in bins[1:]]
    width = edges[1] - edges[0] if len(edges) > 1 else 1
    lows = [edges[0] - width, *edges, edges[-1] + width]
    data = [
        {"side": side, "value": low, "share": each[side.lower()]}
        for side in SIDES
        for low, each in zip(lows, [*bins, bins[-1]], strict=True)
    ]
    x = {"scale": {"domain": [lows[0], lows[-1]], "nice": False}, "axis": {"title": None, "grid": False, "ticks": True}}
    encoding = {
        "x": {"field": "value", "type": "quantitative", **x},
        "y": {"field": "share", "type": "quantitative", "stack": None, "axis": {"title": None, "format": "~%"}},
        "color": _sides(look),
    }
    layers = [
        {"transform": [{"filter": {"field": "side", "equal": side}}], "mark": {**mark, "interpolate": "step-after"}}
        for side, mark in SIDES.items()
    ]
    return {"data": {"values": data}, "encoding": encoding, "layer": layers}


def _categories(bins: list[Spec], look: Look) -> Spec:
    held = [each for each in bins if each["current"] or each["reference"]]
    names = distinct(label(each["label"], 14) for each in held)
    data = [
        {"side": side, "label": name, "share": each[side.lower()]}
        for side in SIDES
        for name, each in zip(names, held, strict=True)
    ]
    angle = 0 if max(map(span, names)) * len(names) * LETTER_PIXELS < 230 else -40
    encoding = {
        "x": {"field": "label", "scale": {"domain": names}, "axis": {"title": None, "labelAngle": angle}},
        "xOffset": {"field": "side", "scale": {"domain": list(SIDES)}},
        "y": {"field": "share", "type": "quantitative", "axis": {"title": None, "format": "~%"}},
        "color": _sides(look),
    }
    return {"data": {"values": data}, "mark": {"type": "bar"}, "encoding": encoding}


def _grid(scene: Scene) -> Figure:
    """Periods run across, if a key holds them, and any other keys make panels."""
    views = scene.slices
    keys = list(views[0].key)
    theme = scene.look.theme
    report = scene.wholes[0].result.outcome.table
    columns = distinct(map(label, report["column"] if report else scene.labels or ()))
    PLOT_ROWS.check(len(columns), scene.scorer.metric.columns[0])
    PLOT_MARKS.check(len(columns) * len(views), "group_by")
    across = time_key(views) or keys[0]
    steps = _steps(views, across)
    cells: dict[tuple[object, ...], list[Spec]] = {}
    for view in views:
        panel = cells.setdefault(tuple(view.names(without=across)), [])
        for column, distance, has_drifted in zip(columns, *_distances(view.result.outcome), strict=False):
            if math.isfinite(distance):
                place = {"step": steps[view.key[across]], "column": column}
                panel.append({**place, "distance": distance, "drifted": bool(has_drifted)})
    PLOT_PANELS.check(len(cells), "group_by")
    names = list(steps.values())
    width = scene.look.width or min(max(28 * len(names), 240), 630)
    size = {"width": width, "height": max(scene.look.height or 0, 20 * len(columns))}
    every = math.ceil(len(names) * (max(map(span, names)) * LETTER_PIXELS + 14) / width)
    is_turned = every > 1 and len(names) <= width // 16 and not is_time(steps)
    listed = [name_of(parts) for parts in cells if parts]
    labelled = {"expr": f"slice(listed, {len(listed)})"}
    ticks = {"labelAngle": -40} if is_turned else {"labelAngle": 0, "values": labelled, "ticks": True}
    places = {
        "x": {"field": "step", "scale": {"domain": names}, "axis": {"title": None, **ticks}},
        "y": {"field": "column", "scale": {"domain": columns}, "axis": {"title": None, "labelColor": theme.ink}},
    }
    # Noise stays pale when nothing has moved far.
    highest = max([0.25, *(cell["distance"] for panel in cells.values() for cell in panel)])
    ramp = {"domain": [0, highest], "range": theme.ramp, "interpolate": "lab"}
    bar = {"title": None, "gradientLength": min(max(size["height"], 80), 200), "gradientThickness": 10}
    dot = {"type": "circle", "opacity": 1, "fill": theme.colours[1], "stroke": theme.paper, "strokeWidth": 0.75}
    layers = [
        {
            "mark": {"type": "rect"},
            "encoding": {"fill": {"field": "distance", "type": "quantitative", "scale": ramp, "legend": bar}},
        },
        {"transform": [{"filter": "datum.drifted"}], "mark": {**dot, "size": min(width / len(names), 8) ** 2}},
    ]
    panels = []
    for index, data in enumerate(cells.values()):
        title = {"title": panel_title(index)} if len(keys) > 1 else {}
        panels.append({**size, "data": {"values": data}, "encoding": places, "layer": layers, **title})
    notes = ["A dot marks a column that has drifted."] if report else []
    listed += names[::every]
    return Figure(f"Drift by {scene.grouping}", panels, [_measure(scene)], notes, listed=listed, wrap=1)


def _steps(views: Sequence[View], across: str) -> dict[object, str]:
    """The name of each place across, in order. Midnight goes without saying if every period starts then."""
    values: list[Any] = list(dict.fromkeys(view.key[across] for view in views))
    if not is_time(values):
        return dict(zip(values, distinct(label(value, 20) for value in values), strict=True))
    values.sort(key=lambda value: (value is None, value))
    are_days = all(value is None or value[10:19] in ("", "T00:00:00") for value in values)
    names = (label(value and value[: 10 if are_days else 19].replace("T", " ")) for value in values)
    return dict(zip(values, distinct(names), strict=True))
