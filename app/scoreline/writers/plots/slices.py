"""Draws one number across slices or models, with its interval: as a row for each, or as a line through time."""

import math
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from itertools import pairwise

from scoreline.core.engine.groups import Groups
from scoreline.core.engine.outcome import Outcome
from scoreline.core.engine.results import Result
from scoreline.core.limits import PLOT_MARKS, PLOT_ROWS, PLOT_SERIES
from scoreline.writers.plots.look import Spec, Theme, distinct, figure, heading, label
from scoreline.writers.plots.scene import Figure, Plot, Scene, View, bounds_of, empty_panel, interval_facts, name_of
from scoreline.writers.plots.series import DrawnSeries, Pens

DATE = re.compile(r"\d{4}-\d\d(-\d\d|$)")
DAY = 86_400_000
BANDED = 2
"""More bands than this hide one another."""

EDGES = {"x": (0, "width"), "y": ("height", 0)}
OPEN_NOTE = "An interval that runs to the edge has no bound on that side."
ESTIMATES_NOTE = (
    "Hollow diamonds are estimates, where labels are missing. They cannot see a change in what a score means."
)


class SlicePlot(Plot):
    has_intervals = True

    def check_room(self, groups: Groups) -> None:
        if any(is_time(key.values) for key in groups.columns.values()):
            PLOT_MARKS.check(2 * len(groups), "group_by")
        else:
            PLOT_ROWS.check(len(groups), "group_by")

    def draw(self, scene: Scene) -> Figure:
        views = scene.views
        title = f"{heading(scene.scorer.key)} by {scene.grouping or 'model'}"
        facts = interval_facts(view.result for view in views)
        if scene.scorer.better:
            facts.append(f"{scene.scorer.better} is better")
        absent = sum(not (_is_known(view) or _estimate(view)) for view in views)
        if absent == len(views):
            return Figure(title, [empty_panel(scene.why_undefined, scene.look.size(400, 200), scene.look)], facts)
        notes = [f"No value for {absent:,} of {len(views):,}. {scene.why_undefined}"] if absent else []
        notes += [ESTIMATES_NOTE] if any(map(_estimate, views)) else []
        clock = time_key(views)
        drawn = _rows(scene) if clock is None else _timeline(scene, clock)
        return replace(drawn, title=title, facts=facts, notes=[*drawn.notes, *notes])


class LeaderboardPlot(SlicePlot):
    """A row for each of `values`, the highest first, in each slice."""

    def draw(self, scene: Scene) -> Figure:
        rows = []
        for view in scene.views:
            result = view.result
            if (values := result.outcome.values) is None:
                continue
            names = result.names_of_values(scene.labels)
            intervals = result.analyses.get("interval_values", [None] * len(names))
            for place in (-values).argsort():
                own = Result(result.scorer, Outcome(values[place]), result.warnings, {"interval": intervals[place]})
                rows.append(replace(view, key={**view.key, "model ": names[place]}, results=[own]))
        return replace(super().draw(replace(scene, slices=rows)), title=heading(scene.scorer.key))


@dataclass(frozen=True)
class ValueAxis:
    """The axis along which the metric runs, and the marks that both layouts place on it."""

    channel: str
    encoding: Spec
    data: Sequence[Spec]
    theme: Theme

    def at(self, field: str) -> Spec:
        return {self.channel: {"field": field, **self.encoding}}

    def has(self, field: str) -> bool:
        return any(field in row for row in self.data)

    def span(self, low: str, high: str) -> Spec:
        return {**self.at(low), f"{self.channel}2": {"field": high}}

    def whiskers(self, mark: Spec, place: Spec, low: str = "low", high: str = "high") -> list[Spec]:
        return [{"mark": mark, "encoding": place | self.span(low, high)}, *self.open_whiskers(mark, place, low, high)]

    def open_whiskers(self, mark: Spec, place: Spec, low: str = "low", high: str = "high") -> list[Spec]:
        """An interval whose end the rows cannot bound runs to the edge of the panel."""
        least, most = ({"value": edge} for edge in EDGES[self.channel])
        strokes = {
            (False, True): (self.at(low), most),
            (True, False): (self.at(high), least),
            (True, True): ({self.channel: least}, most),
        }
        return [
            {"data": {"values": rows}, "mark": mark, "encoding": {**place, **start, f"{self.channel}2": end}}
            for sides, (start, end) in strokes.items()
            if (rows := [row for row in self.data if (_is_open(row, low), _is_open(row, high)) == sides])
        ]

    def estimates(self, place: Spec, offset: Spec) -> list[Spec]:
        """Hollow diamonds with broken whiskers, so that none can pass for a measured value."""
        if not self.has("estimate"):
            return []
        whisker = {"type": "rule", "strokeDash": [2, 2], "strokeWidth": 1.25}
        hollow = {"fill": self.theme.paper, "opacity": 1, "strokeWidth": 1.5}
        diamond = {"type": "point", "shape": "diamond", "size": 60, **hollow}
        return [
            *self.whiskers(whisker | offset, place, "estimate_low", "estimate_high"),
            {"mark": diamond | offset, "encoding": place | self.at("estimate")},
        ]

    def background(self, scene: Scene) -> tuple[list[Spec], list[str]]:
        """The line of a lone model's value on all the rows, and the notes on that and on open intervals."""
        notes = [OPEN_NOTE] if any(_is_open(row, end) for row in self.data for end in ("low", "high")) else []
        whole, *rivals = scene.wholes
        if rivals or not scene.slices or not _is_known(whole):
            return [], notes
        value = _measure(whole)["value"]
        mark = {"type": "rule", "color": self.theme.soft_ink, "strokeDash": [3, 4]}
        line = {"data": {"values": [{"value": value}]}, "mark": mark, "encoding": self.at("value")}
        rows = "labelled rows" if _estimate(whole) else "rows"
        return [line], [f"The dashed line is all {rows}: {figure(value)}.", *notes]


def _rows(scene: Scene) -> Figure:
    theme = scene.look.theme
    PLOT_ROWS.check(len(scene.views), "group_by")
    by_model = bool(scene.slices) and len(scene.wholes) > 1
    models = [view.model for view in scene.wholes]
    pens = Pens([DrawnSeries(label(model), {}) for model in models] if by_model else [DrawnSeries("", {})], theme)
    keys = [tuple(view.key.values()) or (view.model,) for view in scene.views]
    rows = dict(zip(dict.fromkeys(keys), distinct(map(name_of, dict.fromkeys(keys))), strict=True))
    data = [
        {"slice": rows[key], "series": pens.names[models.index(view.model)] if by_model else "", **_measure(view)}
        for key, view in zip(keys, scene.views, strict=True)
    ]
    step = 26 if len(rows) <= 25 and not by_model else 17 * len(pens.names) + 10 * by_model
    size = {"width": scene.look.width or 360, "height": max(scene.look.height or 0, step * len(rows))}
    x = ValueAxis("x", _quantity(scene, padding=10), data, theme)
    ticks = {"title": None, "labelColor": theme.ink, "grid": True, "tickBand": "extent" if by_model else "center"}
    place: Spec = {"y": {"field": "slice", "scale": {"domain": list(rows.values())}, "axis": ticks}}
    if by_model:
        # Unless `sort` is given, Vega-Lite sorts it by an expression that quotes the names, where "constructor" fails.
        place["yOffset"] = {"field": "series", "sort": "ascending", "scale": {"domain": pens.names}}
    colour = pens.channel("colour", pens.legend(size["width"]))
    whisker = {"type": "rule", "strokeWidth": 2, "strokeCap": "round", "opacity": 0.6}
    caption = {"type": "text", "align": "left", "x": "width", "dx": 10, "fontSize": 12, "color": theme.soft_ink}
    layers, notes = x.background(scene)
    layers += [
        *x.whiskers(whisker, {**place, "color": colour}),
        {"mark": {"type": "circle", "size": 70, "opacity": 1}, "encoding": {**place, **x.at("value"), "color": colour}},
        {"mark": caption, "encoding": {**place, "text": {"field": "caption"}}},
        # Just below the measured value, which they could otherwise hide.
        *x.estimates({**place, "stroke": colour}, {"yOffset": 7 * x.has("low")}),
    ]
    if x.has("baseline"):
        tick = {"type": "tick", "color": theme.soft_ink, "size": 12, "thickness": 2}
        layers.append({"mark": tick, "encoding": place | x.at("baseline")})
        notes.append("Grey ticks are baselines.")
    return Figure("", [{**size, "data": {"values": data}, "layer": layers}], notes=notes, listed=pens.listed)


def _timeline(scene: Scene, clock: str) -> Figure:
    theme = scene.look.theme
    views = [view for view in scene.views if view.key[clock] is not None]
    PLOT_MARKS.check(2 * len(views), "group_by")
    lines: dict[tuple[object, ...], list[View]] = {}
    for view in views:
        lines.setdefault(tuple(view.names(without=clock)), []).append(view)
    PLOT_SERIES.check(len(lines), "group_by")
    pens = Pens([DrawnSeries(name_of(parts), {}) for parts in lines], theme)
    # Whiskers at one time would hide one another, so each line stands a little to one side.
    gap = 0 if len(lines) <= BANDED else min(3, 16 / len(lines))
    offset = {"xOffset": {"expr": f"{gap} * (datum.line - {(len(lines) - 1) / 2})"}}
    data = [
        {"time": _wall_clock(view.key[clock]), "series": pens.names[place], "line": place, **_measure(view)}
        for place, line in enumerate(lines.values())
        for view in line
    ]
    size = scene.look.size(520, 260)
    days = {label(view.key[clock])[: len("2026-01-31")] for view in views}
    ticks = _time_axis(sorted({row["time"] for row in data}), size["width"])
    ticks["title"] = " to ".join(sorted({min(days), max(days)}))
    x = {"x": {"field": "time", "type": "temporal", "scale": {"type": "utc", "padding": 8}, "axis": ticks}}
    y = ValueAxis("y", _quantity(scene), data, theme)
    legend = pens.legend(size["width"], symbolType="stroke", symbolSize=320)
    colour = pens.channel("colour", legend)
    whisker = {"type": "rule", "opacity": 0.4, **offset}
    layers, notes = y.background(scene)
    if len(lines) <= BANDED:
        band = {"type": "area", "opacity": 0.2 / math.sqrt(len(lines))}
        layers.append({"mark": band, "encoding": {**x, **y.span("low", "high"), "fill": colour}})
        layers += y.open_whiskers(whisker, {**x, "color": colour})
    elif y.has("low"):
        layers += y.whiskers(whisker, {**x, "color": colour})
    if y.has("baseline"):
        baseline = {**x, **y.at("baseline"), "detail": {"field": "series"}}
        layers.append({"mark": {"type": "line", "color": theme.faint}, "encoding": baseline})
        notes.append("Grey lines are baselines.")
    stroke = {"stroke": colour, "strokeDash": pens.channel("dash", legend)}
    # A value between two gaps has no line, so every value has a dot.
    dots = {"type": "circle", "opacity": 1, "size": 28 if len(views) <= 60 * len(lines) else 5, **offset}
    layers += [
        {"mark": {"type": "line", "strokeJoin": "round", **offset}, "encoding": x | y.at("value") | stroke},
        {"mark": dots, "encoding": {**x, **y.at("value"), "fill": colour}},
        *y.estimates({**x, "stroke": colour}, offset),
    ]
    if len(views) < len(scene.views):
        notes.append("Rows with no time are not drawn.")
    panel = {**size, "data": {"values": data}, "layer": layers}
    return Figure("", [panel], notes=[*pens.notes, *notes], listed=pens.listed)


def _quantity(scene: Scene, **scale: int) -> Spec:
    return {"type": "quantitative", "scale": {"zero": False, **scale}, "axis": {"title": heading(scene.scorer.key)}}


def _time_axis(times: Sequence[float], width: int) -> Spec:
    """A few days get a tick each. Among days, the first of a month reads as a day too."""
    most = max(width // 80, 2)
    is_long = times[-1] - times[0] > 30 * most * DAY
    is_monthly = is_long or all(later - time >= 28 * DAY for time, later in pairwise(times))
    month = "%b %Y" if is_monthly else "%-d %b"
    formats = {"year": month, "quarter": month, "month": month, "week": "%-d %b", "date": "%-d %b"}
    formats |= {"hours": "%H:%M", "minutes": "%H:%M"}
    axis = {"grid": False, "ticks": True, "labelFlush": False, "format": formats, "tickCount": most + 1}
    are_few_days = len(times) <= most + 1 and not any(time % DAY for time in times)
    return {**axis, "values": times, "labelOverlap": "greedy"} if are_few_days else axis


def _measure(view: View) -> Spec:
    result = view.result
    value = math.nan if result.value is None else result.value
    row = {"value": value, "n": view.n, "caption": figure(value)}
    if bounds := bounds_of(result):
        row["low"], row["high"] = bounds
    if "baseline" in result.analyses:
        row["baseline"] = result.fields()["baseline"]
    return row | _estimate(view)


def _estimate(view: View) -> Spec:
    """Empty unless it says more than the measured value."""
    result = view.result
    estimate = result.fields().get("estimate") or {}
    if (value := estimate.get("value")) is None or value == result.value:
        return {}
    measured = f"{figure(result.value)}, " if result.value is not None and view.n else ""
    ends = {f"estimate_{end}": estimate[end] for end in ("low", "high")}
    return {"estimate": value, **ends, "caption": f"{measured}estimated {figure(value)}"}


def _is_known(view: View) -> bool:
    return view.result.value is not None and math.isfinite(view.result.value)


def _is_open(row: Spec, end: str) -> bool:
    return math.isinf(row.get(end, 0))


def time_key(views: Sequence[View]) -> str | None:
    """The first grouping column that holds times."""
    return next((name for name in views[0].key if is_time(view.key[name] for view in views)), None)


def is_time(values: Iterable[object]) -> bool:
    try:
        return len({_wall_clock(value) for value in set(values) - {None}}) > 1
    except ValueError:
        return False


def _wall_clock(value: object) -> float:
    """Milliseconds on an axis that reads as the key does, whatever its time zone or the viewer's."""
    if not isinstance(value, str) or not DATE.match(value):
        raise ValueError(value)
    moment = datetime.fromisoformat(f"{value}-01" if len(value) == len("2026-01") else value)
    return moment.replace(tzinfo=UTC).timestamp() * 1000
