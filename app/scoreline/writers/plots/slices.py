"""Draws one number across slices or models, with its interval: as a row for each, or as a line through time."""

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from itertools import pairwise

from scoreline.core.engine.groups import Groups
from scoreline.core.errors import Invalid
from scoreline.core.limits import PLOT_MARKS, PLOT_ROWS, PLOT_SERIES
from scoreline.writers.plots.look import Spec, Theme, distinct, figure, heading, label
from scoreline.writers.plots.scene import Figure, Plot, Scene, View, bounds_of, empty_panel, interval_facts, name_of
from scoreline.writers.plots.series import Kind, Pens, Series

DATE = re.compile(r"\d{4}-\d\d(-\d\d|$)")
DAY = 86_400_000
BANDED = 2
"""More bands than this hide one another."""


@dataclass(frozen=True)
class Slices(Plot):
    others: Sequence[str]
    """The metrics that have a picture of their own."""

    has_intervals = True

    def check_room(self, groups: Groups) -> None:
        if any(is_time(key.values) for key in groups.columns.values()):
            PLOT_MARKS.check(2 * len(groups), "group_by")
        else:
            PLOT_ROWS.check(len(groups), "group_by")

    def draw(self, scene: Scene) -> Figure:
        self._check(scene)
        name, keys = heading(scene.scorer.key), list(scene.views[0].key)
        title = f"{name} by {', '.join(map(label, keys[:4])) or 'model'}"
        facts = interval_facts(view.result for view in scene.views)
        if scene.scorer.better:
            facts.append(f"{scene.scorer.better} is better")
        absent = sum(not (_is_known(view) or estimate_of(view)) for view in scene.views)
        if absent == len(scene.views):
            return Figure(title, [empty_panel(scene.why_undefined, scene.look.size(400, 200), scene.look)], facts)
        notes = [f"No value for {absent:,} of {len(scene.views):,}. {scene.why_undefined}"] if absent else []
        notes += [ESTIMATES_NOTE] if any(map(estimate_of, scene.views)) else []
        clock = next((key for key in keys if is_time([view.key[key] for view in scene.views])), None)
        drawn = _rows(scene, name) if clock is None else _timeline(scene, name, clock)
        return replace(drawn, title=title, facts=facts, notes=[*drawn.notes, *notes])

    def _check(self, scene: Scene) -> None:
        name, outcome = scene.scorer.key, scene.wholes[0].result.outcome
        if outcome.value is not None and (scene.slices or scene.wholes[0].model is not None):
            return
        if outcome.value is not None:
            cause = f"{name} is one number. Add group_by or models to plot it across slices or models."
        elif outcome.values is not None:
            cause = f"{name} gives several numbers here. One number, such as their average, is plotted with group_by."
        else:
            cause = f"{name} has no picture. Any metric that gives one number is plotted with group_by or models."
        detail = f"{cause} These have a picture of their own: {', '.join(self.others)}."
        raise Invalid("no_plot", detail, "group_by" if outcome.value is not None else None)


def _rows(scene: Scene, name: str) -> Figure:
    views, theme = scene.views, scene.look.theme
    PLOT_ROWS.check(len(views), "group_by")
    by_model = bool(scene.slices) and len(scene.wholes) > 1
    places = list(dict.fromkeys(tuple(view.key.values()) or (view.model,) for view in views))
    rows = dict(zip(places, distinct(map(name_of, places)), strict=True))
    series = [Series(label(view.model), {}) for view in scene.wholes] if by_model else [Series("", {})]
    overall = _overall(scene)
    key = Pens([*series, *overall], theme)
    names = dict(zip([view.model for view in scene.wholes], key.names, strict=False)) if by_model else {}
    data = [
        {
            "slice": rows[tuple(view.key.values()) or (view.model,)],
            "series": names.get(view.model, ""),
            **_measure(view),
        }
        for view in views
    ]
    step = 26 if len(rows) <= 25 and not by_model else 17 * len(series) + 10 * by_model
    size = {"width": scene.look.width or 360, "height": max(scene.look.height or 0, step * len(rows))}
    x = {"type": "quantitative", "scale": {"zero": False, "padding": 10}, "axis": {"title": name}}
    place: Spec = {
        "y": {
            "field": "slice",
            "scale": {"domain": list(rows.values())},
            "axis": {
                "title": None,
                "labelColor": theme.ink,
                "grid": True,
                "tickBand": "extent" if by_model else "center",
            },
        }
    }
    if by_model:
        place["yOffset"] = {"field": "series", "scale": {"domain": key.names[: len(series)]}}
    legend = key.legend(size["width"]) if by_model else None
    colour = {"color": key.channel("colour", legend)}
    whisker = {"type": "rule", "strokeWidth": 2, "strokeCap": "round", "opacity": 0.6}
    dot = {**place, "x": {"field": "value", **x}, **colour}
    caption = {"type": "text", "align": "left", "x": "width", "dx": 10, "fontSize": 12, "color": theme.soft_ink}
    layers: list[Spec] = [
        *whiskers(data, whisker, place | colour, "x", x),
        {"mark": {"type": "circle", "size": 70, "opacity": 1}, "encoding": dot},
        {"mark": caption, "encoding": {**place, "text": {"field": "caption"}}},
    ]
    layers += estimates_in_rows(data, place, x, theme, key.channel("colour", legend))
    notes = [*_level_notes(overall, scene), *open_notes(data)]
    layers = [*(_level(each.merit, {"x": {"field": "value", **x}}, scene) for each in overall), *layers]
    if any("baseline" in row for row in data):
        tick = {"type": "tick", "color": theme.soft_ink, "size": 12, "thickness": 2}
        layers.append({"mark": tick, "encoding": {**place, "x": {"field": "baseline", **x}}})
        notes.append("Grey ticks are baselines.")
    return Figure(name, [{**size, "data": {"values": data}, "layer": layers}], notes=notes, listed=key.listed)


def _timeline(scene: Scene, name: str, clock: str) -> Figure:
    views = [view for view in scene.views if view.key[clock] is not None]
    PLOT_MARKS.check(2 * len(views), "group_by")
    lines: dict[tuple[object, ...], list[View]] = {}
    for view in views:
        others = {column: value for column, value in view.key.items() if column != clock}
        lines.setdefault(tuple(View(view.model, others, view.n, view.results).names), []).append(view)
    PLOT_SERIES.check(len(lines), "group_by")
    key = Pens([Series(name_of(parts), {}) for parts in lines], scene.look.theme)
    # Whiskers at one time would hide one another, so each line stands a little to one side.
    gap = 0 if len(lines) <= BANDED else min(3, 16 / len(lines))
    aside = {"xOffset": {"expr": f"{gap} * (datum.line - {(len(lines) - 1) / 2})"}}
    data = [
        {"time": _wall_clock(view.key[clock]), "series": series, "line": place, **_measure(view)}
        for place, (series, line) in enumerate(zip(key.names, lines.values(), strict=True))
        for view in line
    ]
    size = scene.look.size(520, 260)
    days = dict.fromkeys(label(view.key[clock])[: len("2026-01-31")] for view in views)
    ticks = _time_axis(sorted({row["time"] for row in data}), size["width"])
    ticks["title"] = " to ".join(sorted({min(days), max(days)}))
    x = {"field": "time", "type": "temporal", "scale": {"type": "utc", "padding": 8}, "axis": ticks}
    y = {"type": "quantitative", "scale": {"zero": False}, "axis": {"title": name}}
    legend = key.legend(size["width"], symbolType="stroke", symbolSize=320)
    value, fill = {"x": x, "y": {"field": "value", **y}}, {"fill": key.channel("colour", legend)}
    stroke = {aspect: key.channel(pen, legend) for aspect, pen in (("stroke", "colour"), ("strokeDash", "dash"))}
    overall = _overall(scene)
    layers = [_level(each.merit, {"y": {"field": "value", **y}}, scene) for each in overall]
    notes = [*key.notes, *_level_notes(overall, scene), *open_notes(data)]
    thin, at = {"type": "rule", "opacity": 0.4, **aside}, {"x": x, "color": key.channel("colour", legend)}
    if len(lines) <= BANDED:
        band = {"x": x, "y": {"field": "low", **y}, "y2": {"field": "high"}, **fill}
        layers.append({"mark": {"type": "area", "opacity": 0.2 / math.sqrt(len(lines))}, "encoding": band})
        layers += open_whiskers(data, thin, at, "y", y)
    elif any("low" in row for row in data):
        layers += whiskers(data, thin, at, "y", y)
    if any("baseline" in row for row in data):
        baseline = {"x": x, "y": {"field": "baseline", **y}, "detail": {"field": "series"}}
        layers.append({"mark": {"type": "line", "color": scene.look.theme.faint}, "encoding": baseline})
        notes.append("Grey lines are baselines.")
    layers.append({"mark": {"type": "line", "strokeJoin": "round", **aside}, "encoding": value | stroke})
    # A value between two gaps has no line, so every value has a dot.
    dots = {"type": "circle", "opacity": 1, "size": 28 if len(views) <= 60 * len(lines) else 5, **aside}
    layers.append({"mark": dots, "encoding": value | fill})
    layers += estimates_in_time(data, x, y, scene.look.theme, key.channel("colour", legend), aside)
    if len(views) < len(scene.views):
        notes.append("Rows with no time are not drawn.")
    return Figure(name, [{**size, "data": {"values": data}, "layer": layers}], notes=notes, listed=key.listed)


def _time_axis(times: Sequence[float], width: int) -> Spec:
    """A few days get a tick each. Among days, the first of a month reads as a day too."""
    most = max(width // 80, 2)
    is_monthly = times[-1] - times[0] > 30 * most * DAY or all(
        later - time >= 28 * DAY for time, later in pairwise(times)
    )
    month = "%b %Y" if is_monthly else "%-d %b"
    formats = {"year": month, "quarter": month, "month": month, "week": "%-d %b", "date": "%-d %b"}
    are_few_days = len(times) <= most + 1 and not any(time % DAY for time in times)
    ticks = {"values": times, "labelOverlap": "greedy"} if are_few_days else {}
    clock = {"hours": "%H:%M", "minutes": "%H:%M"}
    return {
        "grid": False,
        "ticks": True,
        "labelFlush": False,
        "format": formats | clock,
        "tickCount": most + 1,
        **ticks,
    }


def _overall(scene: Scene) -> list[Series]:
    if not scene.slices or len(scene.wholes) > 1 or not _is_known(scene.wholes[0]):
        return []
    return [Series("", {}, Kind.REFERENCE, scene.wholes[0].result.value or 0)]


def _level_notes(overall: Sequence[Series], scene: Scene) -> list[str]:
    rows = "labelled rows" if estimate_of(scene.wholes[0]) else "rows"
    return [f"The dashed line is all {rows}: {figure(each.merit)}." for each in overall]


def _level(value: float, encoding: Spec, scene: Scene) -> Spec:
    mark = {"type": "rule", "color": scene.look.theme.soft_ink, "strokeDash": [3, 4]}
    return {"data": {"values": [{"value": value}]}, "mark": mark, "encoding": encoding}


def _measure(view: View) -> Spec:
    result = view.result
    value = math.nan if result.value is None else result.value
    row = {"value": value, "n": view.n, "caption": figure(value)}
    if bounds := bounds_of(result):
        row["low"], row["high"] = bounds
    if "baseline" in result.analyses:
        row["baseline"] = result.fields()["baseline"]
    return row | estimate_of(view)


def _is_known(view: View) -> bool:
    return view.result.value is not None and math.isfinite(view.result.value)


def is_time(values: Sequence[object]) -> bool:
    known = {value for value in values if value is not None}
    try:
        return len({_wall_clock(value) for value in known}) > 1
    except ValueError:
        return False


def _wall_clock(value: object) -> float:
    """Milliseconds on an axis that reads as the key does, whatever its time zone or the viewer's."""
    if not isinstance(value, str) or not DATE.match(value):
        raise ValueError(value)
    moment = datetime.fromisoformat(f"{value}-01" if len(value) == len("2026-01") else value)
    return moment.replace(tzinfo=UTC).timestamp() * 1000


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
