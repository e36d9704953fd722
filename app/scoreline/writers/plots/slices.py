"""Draws one number across slices or models, with its interval: as a row for each, or as a line through time."""

import math
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from itertools import pairwise

from scoreline.core.engine.outcome import Outcome
from scoreline.core.engine.results import Result
from scoreline.core.limits import PLOT_MARKS, PLOT_ROWS, PLOT_SERIES
from scoreline.writers.plots.look import Spec, band, distinct, figure, heading, label, quantity
from scoreline.writers.plots.scene import (
    DrawnSeries,
    Figure,
    Pens,
    Plot,
    Scene,
    View,
    bounds_of,
    empty_panel,
    interval_facts,
    name_of,
)

DATE = re.compile(r"\d{4}-\d\d(-\d\d|$)")
DAY = 86_400_000
BANDED = 2
"""More bands than this hide one another."""

FAR = 1e300
"""Stands for an end that the rows cannot bound. The scale stops it at the edge of the panel."""

MEASURES = ("value", "low", "high", "baseline", "estimate", "estimate_low", "estimate_high")
OPEN_NOTE = "An interval that runs to the edge has no bound on that side."
ESTIMATES_NOTE = (
    "Hollow diamonds are estimates, where labels are missing. They cannot see a change in what a score means."
)


class SlicePlot(Plot):
    has_intervals = True

    def draw(self, scene: Scene) -> Figure:
        views = scene.views
        title = f"{heading(scene.scorer.key)} by {scene.grouping or 'model'}"
        facts = interval_facts(view.result for view in views)
        if scene.scorer.better:
            facts.append(f"{scene.scorer.better} is better")
        absent = sum("estimate" not in row and math.isnan(row["value"]) for row in map(_measure, views))
        if absent == len(views):
            return Figure(title, [empty_panel(scene.why_undefined, scene.look.size(400, 200), scene.look)], facts)
        clock = time_key(views)
        panel = _timeline(scene, clock) if clock else _rows(scene)
        notes = [f"No value for {absent:,} of {len(views):,}. {scene.why_undefined}"] if absent else []
        return Figure(title, [panel.spec], facts, [*panel.pens.notes, *panel.notes, *notes], listed=panel.pens.listed)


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


@dataclass
class Panel:
    """The marks that both layouts have. The metric runs along one `channel`, and `place` says where a slice stands."""

    scene: Scene
    channel: str
    size: Spec
    place: Spec
    pens: Pens
    data: list[Spec]
    dodge: Spec = field(default_factory=dict)
    layers: list[Spec] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)

    def has(self, measure: str) -> bool:
        return any(measure in row for row in self.data)

    @property
    def is_open(self) -> bool:
        return any(abs(row.get(end, 0)) == FAR for row in self.data for end in ("low", "high"))

    def add(self, mark: Spec, start: str, end: str = "", **encoding: Spec) -> None:
        encoding[self.channel] = quantity(start, heading(self.scene.scorer.key))
        if end:
            encoding[f"{self.channel}2"] = {"field": end}
        self.layers.append({"mark": self.dodge | mark, "encoding": self.place | encoding})

    def add_values(self, dot_size: int) -> None:
        """With their estimates and baselines, over the line of a lone model's value on all the rows."""
        theme = self.scene.look.theme
        self.add({"type": "circle", "size": dot_size, "opacity": 1}, "value")
        if self.has("estimate"):
            # Hollow, with broken whiskers, so that none can pass for a measured value; and just below any such.
            below = {"yOffset": 7 * (self.channel == "x" and self.has("low"))}
            self.add({"type": "rule", "strokeDash": [2, 2], **below}, "estimate_low", "estimate_high")
            hollow = {"fill": theme.paper, "opacity": 1, "strokeWidth": 1.5}
            self.add({"type": "point", "shape": "diamond", "size": 60, **hollow, **below}, "estimate")
            self.notes.append(ESTIMATES_NOTE)
        if self.has("baseline"):
            self.add({"type": "tick", "size": 12, "thickness": 2}, "baseline", color={"value": theme.soft_ink})
            self.notes.append("Grey ticks are baselines.")
        whole, *rivals = map(_measure, self.scene.wholes)
        if self.scene.slices and not rivals and not math.isnan(whole["value"]):
            line = {"type": "rule", "color": theme.soft_ink, "strokeDash": [3, 4]}
            encoding = {self.channel: {"field": "value", "type": "quantitative"}}
            self.layers.insert(0, {"data": {"values": [whole]}, "mark": line, "encoding": encoding})
            self.notes.append(
                f"The dashed line is all {'labelled ' * ('estimate' in whole)}rows: {figure(whole['value'])}."
            )
        if self.is_open:
            self.notes.append(OPEN_NOTE)

    @property
    def spec(self) -> Spec:
        ends = [row[name] for row in self.data for name in MEASURES if abs(row.get(name, FAR)) < FAR]
        ends += [row["value"] for row in map(_measure, self.scene.wholes) if not math.isnan(row["value"])]
        scale = {"domain": [min(ends), max(ends)], "clamp": True, "zero": False, "padding": 10 * (self.channel == "x")}
        encoding = {self.channel: {"type": "quantitative", "scale": scale | {"nice": True}}}
        return {**self.size, "data": {"values": self.data}, "encoding": encoding, "layer": self.layers}


def _rows(scene: Scene) -> Panel:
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
    place = {
        "y": band("slice", rows.values(), labelColor=theme.ink, grid=True, tickBand="extent" if by_model else "center"),
        "color": pens.channel("colour", pens.legend(size["width"])),
    }
    if by_model:
        # Unless `sort` is given, Vega-Lite sorts it by an expression that quotes the names, where "constructor" fails.
        place["yOffset"] = {"field": "series", "sort": "ascending", "scale": {"domain": pens.names}}
    panel = Panel(scene, "x", size, place, pens, data)
    panel.add({"type": "rule", "strokeWidth": 2, "strokeCap": "round", "opacity": 0.6}, "low", "high")
    panel.add_values(70)
    caption = {"x": {"value": "width"}, "text": {"field": "caption"}, "color": {"value": theme.soft_ink}}
    panel.layers.append(
        {"mark": {"type": "text", "align": "left", "dx": 10, "fontSize": 12}, "encoding": place | caption}
    )
    return panel


def _timeline(scene: Scene, clock: str) -> Panel:
    views = [view for view in scene.views if view.key[clock] is not None]
    PLOT_MARKS.check(2 * len(views), "group_by")
    lines: dict[tuple[object, ...], int] = {}
    data = []
    for view in views:
        line = lines.setdefault(tuple(view.names(without=clock)), len(lines))
        data.append({"time": _wall_clock(view.key[clock]), "line": line, **_measure(view)})
    PLOT_SERIES.check(len(lines), "group_by")
    pens = Pens([DrawnSeries(name_of(parts), {}) for parts in lines], scene.look.theme)
    data = [row | {"series": pens.names[row["line"]]} for row in data]
    size = scene.look.size(520, 260)
    days = {label(view.key[clock])[: len("2026-01-31")] for view in views}
    ticks = _time_axis(sorted({row["time"] for row in data}), size["width"])
    ticks["title"] = " to ".join(sorted({min(days), max(days)}))
    legend = pens.legend(size["width"], symbolType="stroke", symbolSize=320)
    place = {
        "x": {"field": "time", "type": "temporal", "scale": {"type": "utc", "padding": 8}, "axis": ticks},
        "color": pens.channel("colour", legend),
    }
    panel = Panel(scene, "y", size, place, pens, data)
    if len(lines) > BANDED or panel.is_open:
        # Whiskers at one time would hide one another, so each line stands a little to one side.
        panel.dodge = {"xOffset": {"expr": f"{min(3, 16 / len(lines))} * (datum.line - {(len(lines) - 1) / 2})"}}
        panel.add({"type": "rule", "opacity": 0.4}, "low", "high")
    else:
        panel.add({"type": "area", "opacity": 0.2 / math.sqrt(len(lines))}, "low", "high")
    panel.add({"type": "line", "strokeJoin": "round"}, "value", strokeDash=pens.channel("dash", legend))
    # A value between two gaps has no line, so every value has a dot.
    panel.add_values(28 if len(views) <= 60 * len(lines) else 5)
    if len(views) < len(scene.views):
        panel.notes.append("Rows with no time are not drawn.")
    return panel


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
    """An estimate is given only where it says more than the measured value."""
    fields = view.result.fields()
    value = view.result.value
    if value is None or not math.isfinite(value):
        value = math.nan
    row = {"value": value, "n": view.n, "caption": figure(value)}
    ends = dict(zip(("low", "high"), bounds_of(view.result) or (), strict=False))
    if fields.get("baseline") is not None:
        row["baseline"] = fields["baseline"]
    if (estimate := fields.get("estimate")) and estimate["value"] not in (None, value):
        measured = "" if math.isnan(value) else f"{figure(value)}, "
        row |= {"estimate": estimate["value"], "caption": f"{measured}estimated {figure(estimate['value'])}"}
        ends |= {"estimate_low": estimate["low"], "estimate_high": estimate["high"]}
    return row | {name: min(max(end, -FAR), FAR) for name, end in ends.items()}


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
