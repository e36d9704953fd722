"""Draws distributions: a confusion matrix, a histogram, each column over its reference, or their distances by group."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from scoreline.core.engine.declaration import Scorer
from scoreline.core.engine.outcome import Outcome, Table
from scoreline.core.limits import PLOT_CLASSES, PLOT_MARKS, PLOT_PANELS, PLOT_ROWS
from scoreline.writers.plots.curves import Axis, Curves, Lines
from scoreline.writers.plots.look import (
    LETTER_PIXELS,
    Spec,
    Theme,
    band,
    distinct,
    figure,
    heading,
    label,
    quantity,
    span,
)
from scoreline.writers.plots.scene import (
    Figure,
    Plot,
    Scene,
    View,
    empty_panel,
    grouping_facts,
    name_of,
    panel_title,
    records_of,
)
from scoreline.writers.plots.slices import SlicePlot, is_time, time_key

SMALLEST_CELL = 13
"""The height of a line of the smallest legible type."""

SHARES = {
    "true": "each row sums to 1",
    True: "each row sums to 1",
    "pred": "each column sums to 1",
    "all": "the cells sum to 1",
}


class ConfusionPlot(Plot):
    def draw(self, scene: Scene) -> Figure:
        look = scene.look
        views = scene.views
        classes = scene.outcome.labels or scene.labels or []
        PLOT_CLASSES.check(len(classes), "labels")
        PLOT_PANELS.check(len(views), "group_by")
        PLOT_MARKS.check(len(views) * len(classes) ** 2, "labels")
        names = distinct(label(each, 24) for each in classes)
        usual = min(max(60 * len(names), 280), 440) if len(views) == 1 else min(max(44 * len(names), 150), 300)
        size = look.size(usual, usual)
        size = {side: max(pixels, SMALLEST_CELL * len(names)) for side, pixels in size.items()}
        matrices = [view.result.outcome.matrix for view in views]
        highest = max((float(matrix.max()) for matrix in matrices if matrix is not None), default=0) or 1
        is_whole = all(matrix is None or (matrix % 1 == 0).all() for matrix in matrices)
        normalize = scene.scorer.options.get("normalize")
        digits = ".2f" if normalize else ",d" if is_whole else ",.0f" if highest >= 100 else ".3~g"

        panels: list[Spec] = []
        for matrix in matrices:
            if matrix is None:
                panel = empty_panel(scene.why_undefined, size, look)
            else:
                # Among many classes most cells are empty, and the panel's own fill draws those.
                shown = np.argwhere((matrix > 0) | (len(names) <= 10)).tolist()
                cells = [{"true": names[i], "predicted": names[j], "value": matrix[i, j].item()} for i, j in shown]
                panel = {"data": {"values": cells}, **size, **_counts(names, size, highest, digits, look.theme)}
            title = panel_title(len(panels), frame="group")
            panels.append(panel | {"title": title} if len(views) > 1 else panel)
        facts = [SHARES[normalize] if normalize else "counts" if is_whole else "sums of weights"]
        if (threshold := scene.scorer.options.get("threshold")) is not None:
            facts.append(f"threshold {threshold:g}")
        wrap = 2 if len(views) == 4 else max(1, min(4, 1000 // size["width"]))
        return Figure(
            "Confusion matrix",
            panels,
            [*facts, *grouping_facts(scene)],
            listed=[name_of(view.names()) for view in views],
            wrap=wrap,
        )


def _counts(names: list[str], size: Spec, highest: float, digits: str, theme: Theme) -> Spec:
    cell = min(size.values()) / len(names)
    longest = len(format(highest, ",.0f")) if digits.startswith(",") else 4
    type_size = min((cell - 4) // (0.56 * longest), cell // 2.2, 17)
    labels = {"labelFontSize": min(12, round(cell) - 2), "labelColor": theme.ink}
    angle = 0 if max(map(span, names)) * LETTER_PIXELS < cell - 4 else -40 if cell > 22 else -90
    places = {
        "x": band("predicted", names, "Predicted class", labelAngle=angle, **labels),
        "y": band("true", names, "True class", **labels),
    }
    # A square root keeps rare mistakes visible beside a heavy diagonal.
    layers = [_shades("value", highest, "sqrt", theme, is_keyed=type_size < 9)]
    if type_size >= 9:
        ink = {"condition": {"test": f"datum.value > {highest * 0.45}", "value": theme.paper}, "value": theme.ink}
        text = {"field": "value", "type": "quantitative", "format": digits}
        layers.append({"mark": {"type": "text", "fontSize": type_size}, "encoding": {"text": text, "color": ink}})
    return {"encoding": places, "layer": layers, "view": {"fill": theme.ramp[0]}}


def _shades(field: str, highest: float, scale: str, theme: Theme, *, is_keyed: bool = True) -> Spec:
    """A layer of cells, each shaded by its number."""
    ramp = {"type": scale, "domain": [0, highest], "range": theme.ramp, "interpolate": "lab"}
    bar = {"title": None, "gradientLength": 120, "gradientThickness": 10} if is_keyed else None
    fill = {"field": field, "type": "quantitative", "scale": ramp, "legend": bar}
    return {"mark": {"type": "rect", "stroke": theme.paper, "strokeWidth": 0.5}, "encoding": {"fill": fill}}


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
        table = scene.outcome.table
        assert table is not None
        widths = np.subtract(table["high"], table["low"])
        # Bars of unequal width mislead unless their area is the count.
        height = "count" if np.allclose(widths, widths[0], rtol=1e-3, atol=0) else "density"
        theme = scene.look.theme
        panel = {
            **scene.look.size(*SIZE),
            "data": {"values": records_of(table)},
            "mark": {"type": "rect", "fill": theme.colours[0], "stroke": theme.paper if len(widths) <= 80 else None},
            "encoding": {
                "x": quantity("low", "Value", grid=False, ticks=True) | {"scale": {"zero": False, "nice": False}},
                "x2": {"field": "high"},
                "y": quantity(height, height.title()),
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
        measured, drawn = (result.outcome for result in scene.wholes[0].results)
        assert drawn.table is not None
        columns: dict[str, list[Spec]] = {}
        for row in records_of(drawn.table):
            columns.setdefault(row["column"], []).append(row)
        found = list(zip(columns, *_distances(measured), strict=True))
        shown = sorted(found, key=lambda each: (not each[2], -np.nan_to_num(each[1])))[:MOST_PANELS]
        size = scene.look.size(*((440, 240) if len(shown) == 1 else (250, 140)))
        colours = {"domain": list(SIDES), "range": [scene.look.theme.faint, scene.look.theme.colours[0]]}
        shares = {
            "y": quantity("share", format="~%") | {"stack": None},
            "color": {
                "field": "side",
                "scale": colours,
                "legend": {"title": None, "orient": "bottom", "symbolOpacity": 1},
            },
        }
        panels: list[Spec] = []
        listed: list[str] = []
        for name, distance, has_drifted in shown:
            *bins, missing = columns[name]
            caption = f"{label(name)}: {figure(distance)}{', drifted' if has_drifted else ''}"
            is_numeric = bins and bins[0]["label"] is None
            if is_numeric and (missing["reference"] or missing["current"]):
                caption += f"; missing {missing['reference']:.1%} to {missing['current']:.1%}"
            panel = _numbers(bins) if is_numeric else _categories([*bins, missing])
            panel["encoding"] |= shares
            title = panel_title(len(panels), frame="group", fontWeight="bold" if has_drifted else "normal")
            panels.append({**size, **panel, "title": title})
            listed.append(caption)
        notes = [f"The {len(shown)} of {len(found):,} columns that moved most."] if len(shown) < len(found) else []
        return Figure("Current rows against the reference", panels, [_measure(scene)], notes, listed=listed, wrap=3)


class DistancePlot(Plot):
    """For the same, in groups."""

    def draw(self, scene: Scene) -> Figure:
        return _grid(scene) if scene.outcome.value is None else SlicePlot().draw(scene)


def _distances(outcome: Outcome) -> tuple[Sequence[float], Sequence[bool]]:
    """For each column, and whether it has drifted. A group with no weight has neither."""
    if outcome.table is not None:
        return list(outcome.table["distance"]), list(outcome.table["drifted"])
    found = outcome.values if outcome.value is None else np.atleast_1d(outcome.value)
    return ([], []) if found is None else (list(found), [False] * len(found))


def _measure(scene: Scene) -> str:
    return heading(scene.scorer.key) if scene.outcome.table is None else "Jensen-Shannon distance"


def _shares(places: Sequence[object], bins: list[Spec]) -> Spec:
    pairs = list(zip(places, bins, strict=True))
    return {
        "values": [
            {"side": side, "label": place, "share": each[side.lower()]} for side in SIDES for place, each in pairs
        ]
    }


def _numbers(bins: list[Spec]) -> Spec:
    """Values beyond the edges are drawn in one more bin at each end."""
    edges = [each["low"] for each in bins[1:]]
    width = edges[1] - edges[0] if len(edges) > 1 else 1
    x = quantity("label", grid=False, ticks=True) | {"scale": {"zero": False, "nice": False}}
    layers = [
        {"transform": [{"filter": {"field": "side", "equal": side}}], "mark": {**mark, "interpolate": "step-after"}}
        for side, mark in SIDES.items()
    ]
    data = _shares([edges[0] - width, *edges, edges[-1] + width], [*bins, bins[-1]])
    return {"data": data, "encoding": {"x": x}, "layer": layers}


def _categories(bins: list[Spec]) -> Spec:
    held = [each for each in bins if each["current"] or each["reference"]]
    names = distinct(label(each["label"], 14) for each in held)
    angle = 0 if max(map(span, names)) * len(names) * LETTER_PIXELS < 230 else -40
    places = {
        "x": band("label", names, labelAngle=angle),
        "xOffset": {"field": "side", "scale": {"domain": list(SIDES)}},
    }
    return {"data": _shares(names, held), "mark": {"type": "bar"}, "encoding": places}


def _grid(scene: Scene) -> Figure:
    """Periods run across, if a key holds them, and any other keys make panels."""
    views = scene.slices
    keys = list(views[0].key)
    theme = scene.look.theme
    report = scene.outcome.table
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
    ticks: Spec = (
        {"labelAngle": -40}
        if len(names) <= width // 16
        else {"labelAngle": 0, "labelOverlap": "greedy", "labelSeparation": 14, "ticks": True}
    )
    places = {
        "x": band("step", names, **ticks),
        "y": band("column", columns, labelColor=theme.ink),
    }
    # Noise stays pale when nothing has moved far.
    highest = max([0.25, *(cell["distance"] for panel in cells.values() for cell in panel)])
    dot = {"type": "circle", "opacity": 1, "fill": theme.colours[1], "stroke": theme.paper, "strokeWidth": 0.75}
    layers = [
        _shades("distance", highest, "linear", theme),
        {"transform": [{"filter": "datum.drifted"}], "mark": {**dot, "size": min(width / len(names), 8) ** 2}},
    ]
    panels = []
    for index, data in enumerate(cells.values()):
        title = {"title": panel_title(index)} if len(keys) > 1 else {}
        panels.append({**size, "data": {"values": data}, "encoding": places, "layer": layers, **title})
    notes = ["A dot marks a column that has drifted."] if report else []
    listed = list(map(name_of, filter(None, cells)))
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
