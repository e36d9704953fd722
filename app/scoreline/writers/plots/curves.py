"""Draws the `curve` of results between pairs of axes: a series for each class, slice or model."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import groupby
from typing import Any, TypeAlias

import numpy as np

from scoreline.core.catalogue import find_scorer
from scoreline.core.engine.declaration import Options, Scorer
from scoreline.core.engine.evaluator import Analysis
from scoreline.core.engine.observations import Observations
from scoreline.core.engine.outcome import MAX_POINTS, Table, thin
from scoreline.core.engine.results import Result
from scoreline.core.limits import PLOT_MARKS, PLOT_SERIES
from scoreline.writers.plots.look import Spec, Theme, figure, heading, label, quantity
from scoreline.writers.plots.scene import (
    DrawnSeries,
    Figure,
    Kind,
    Pens,
    Plot,
    Scene,
    View,
    bounds_of,
    empty_panel,
    grouping_facts,
    interval_facts,
    name_of,
    records_of,
)

Ranges: TypeAlias = Mapping[str, tuple[float, float]]

MOST_DOTS = 40
MOST_BANDS = 6
"""More would hide each other, and the lines."""


@dataclass(frozen=True)
class Axis:
    column: str
    title: str
    """`{metric}` stands for the metric that the metric's options name."""

    scale: Spec = field(default_factory=lambda: {"zero": False})
    labels: Spec = field(default_factory=dict)
    position: str | None = None
    """An expression for where a value lies, on an axis that is not linear."""

    def encoding(self, metric: str, ranges: Ranges) -> Spec:
        name = f"{self.column}_position" if self.position else self.column
        scale = {"domain": ranges[self.column], "nice": False} if self.column in ranges else self.scale
        return quantity(name, self.title.format(metric=metric), **self.labels) | {"scale": scale}


@dataclass(frozen=True)
class Lines:
    x: Axis
    y: Axis
    mark: Spec = field(default_factory=dict)
    is_dotted: bool = False
    order: str = "point"
    """The column by which points are joined. By default they keep the order of the result."""

    def layers(self, pens: Pens, series: Sequence[DrawnSeries], width: int, theme: Theme) -> Iterator[Spec]:
        legend = pens.legend(width, symbolType="stroke", symbolSize=320)
        colour = pens.channel("colour", legend)
        pen = {
            "stroke": colour,
            "strokeDash": pens.channel("dash", legend),
            "strokeWidth": pens.channel("width", legend),
            "order": {"field": self.order, "type": "quantitative"},
        }
        low = f"{self.y.column}_low"
        if len(series) <= MOST_BANDS and any(low in each.points for each in series):
            ends = {"y": {"field": low}, "y2": {"field": f"{self.y.column}_high"}, "fill": colour}
            yield _layer("points", {"type": "area", "opacity": 0.18, "order": False, **self.mark}, ends)
        yield _layer("references", {"type": "line"}, pen)
        yield _layer("points", {"type": "line", "strokeJoin": "round", **self.mark}, pen)
        lengths = [each.length for each in series]
        if 1 in lengths or (self.is_dotted and max(lengths) <= MOST_DOTS):
            yield _layer("points", {"type": "circle", "opacity": 1, "size": 8 if pens.notes else 45}, {"fill": colour})


class Dots(Lines):
    def layers(self, pens: Pens, series: Sequence[DrawnSeries], width: int, theme: Theme) -> Iterator[Spec]:
        legend = pens.legend(width)
        dots = {"type": "point", "filled": True, "size": 22 if len(series) <= 2 else 12, "opacity": 1}
        # With `opacity`, each dot would be a layer of its own, which doubles the time of a PNG.
        dots["fillOpacity"] = 0.55
        pen = {
            "fill": pens.channel("colour", legend),
            "shape": pens.channel("shape", legend),
            # Series take turns, or the last would bury the others.
            "order": {"field": "point", "type": "quantitative"},
        }
        yield _layer("points", dots, pen)
        yield _layer("references", {"type": "line", "stroke": theme.ink, "strokeWidth": 1, "strokeDash": [3, 4]}, {})


def _layer(dataset: str, mark: Spec, encoding: Spec) -> Spec:
    return {"data": {"name": dataset}, "mark": mark, "encoding": encoding}


STACKED_BY = {"label": "each class against the rest", "output": "by output", "average": "averages"}
USUAL_POINTS = 8_000
"""Many series share this many points, unless the caller chose `max_points`."""


@dataclass(frozen=True, kw_only=True)
class Curves(Plot):
    title: str
    panels: Sequence[Lines]
    size: tuple[int, int] = (360, 310)
    options: Options = field(default_factory=dict)
    """What makes the metric give its curve."""

    defaults: Callable[[Options], Options] | None = None
    """Given the options that the caller chose, those that suit a picture better than the metric's own defaults."""

    summary: str | None = None
    """The metric whose value stands beside each series in the legend, under the name `abbreviation`."""

    abbreviation: str = ""
    references: Callable[[Sequence[DrawnSeries]], list[DrawnSeries]] | None = None
    ranges: Callable[[Sequence[DrawnSeries]], Ranges] | None = None
    """The part of some columns' axes to show, given the series. What lies beyond is cut off."""

    notes: Sequence[str] = ()

    def scorers(self, scorer: Scorer) -> list[Scorer]:
        usual = self.defaults(scorer.options) if self.defaults else {}
        scorers = [replace(scorer, options={**usual, **scorer.options, **self.options}, negated=False)]
        if self.summary not in (None, scorer.metric.name):
            summary = find_scorer(self.summary)
            scorers.append(
                summary.given({name: scorer.options[name] for name in scorer.options.keys() & summary.metric.options})
            )
        return scorers

    def analyses(self) -> list[Analysis]:
        return [EachCurve()] if self.summary else []

    def draw(self, scene: Scene) -> Figure:
        size = scene.look.size(*self.size)
        scorer = scene.scorer
        swept = heading(scorer.options.get("metric", ""))
        title = self.title.format(metric=swept)
        series = [each for view in scene.views for each in self._series(view, len(scene.views) == 1)]
        PLOT_SERIES.check(len(series))
        facts = list(self._facts(scene))
        drawn = [each for each in series if self._is_drawable(each.points)]
        if not drawn:
            return Figure(title, [empty_panel(scene.why_undefined, size, scene.look)], facts)
        notes = [scene.why_undefined] if len(drawn) < len(series) else []
        first = self.panels[0]
        # Dots are a sample already, and one that holds the extremes.
        if scorer.options.get("max_points") == MAX_POINTS and not isinstance(first, Dots):
            most = max(USUAL_POINTS // len(series), 24)
            axes = first.x.column, first.y.column
            series = [replace(each, points=each.points and thin(each.points, axes, most)) for each in series]
        series += self.references(drawn) if self.references else []
        PLOT_MARKS.check(len(self.panels) * sum(each.length for each in series), "max_points")

        pens = Pens(series, scene.look.theme)
        datasets: dict[str, list[Spec]] = {"points": [], "references": []}
        # Later rows are drawn on top.
        for each, name, _ in sorted(
            zip(series, pens.names, pens.pens, strict=True), key=lambda row: not row[2].is_muted
        ):
            rows = records_of({"series": [name] * each.length, "point": list(range(each.length)), **each.points})
            datasets["references" if each.kind is Kind.REFERENCE else "points"] += rows
        across = size["width"] * min(scene.look.wrap or 2, len(self.panels))
        ranges = self.ranges(drawn) if self.ranges else {}
        panels = []
        for panel in self.panels:
            layers = list(panel.layers(pens, drawn, across, scene.look.theme))
            for layer in layers:
                layer["mark"].setdefault("clip", bool(ranges))
                layer["transform"] = [
                    {"calculate": axis.position, "as": f"{axis.column}_position"}
                    for axis in (panel.x, panel.y)
                    if axis.position
                ]
            places = {"x": panel.x.encoding(swept, ranges), "y": panel.y.encoding(swept, ranges)}
            panels.append({**size, "encoding": places, "layer": layers})
        return Figure(title, panels, facts, [*pens.notes, *notes, *self.notes], datasets, pens.listed)

    def _series(self, view: View, is_alone: bool) -> Iterator[DrawnSeries]:
        """Beside other slices or models, an average stands for the classes."""
        summary = view.results[-1]
        values = summary.fields().get("each_curve") or {}
        outcome = view.result.outcome
        averages = _unstack(outcome.averages)
        if averages and not is_alone:
            average = _standing_average(view.result)
            yield self._named(view.names(), averages[average], summary, values.get(("average", average)))
            return
        for name, points in _unstack(outcome.curve).items():
            if name is None:
                yield self._named(view.names(), points, summary, summary.value, bounds_of(summary))
            else:
                yield self._named([*view.names(), name], points, summary, values.get(("label", name)))
        for name, points in sorted(averages.items()):
            series = self._named([f"{heading(name)} average"], points, summary, values.get(("average", name)))
            yield replace(series, kind=Kind.AVERAGE)

    def _named(
        self,
        names: Sequence[object],
        points: Table,
        summary: Result,
        value: float | None,
        bounds: tuple[float, float] | None = None,
    ) -> DrawnSeries:
        name = name_of(names)
        if not self._is_drawable(points):
            return DrawnSeries(f"{name} (undefined)", {})
        if not self.summary or value is None:
            return DrawnSeries(name, points)
        is_partial = summary.scorer.options.get("max_fpr") not in (None, 1)
        text = f"{'partial ' * is_partial}{self.abbreviation} {figure(value)}"
        if bounds:
            text += f", {' to '.join(figure(end) if np.isfinite(end) else 'no bound' for end in bounds)}"
        merit = -value if summary.scorer.better == "lower" else value
        return DrawnSeries(f"{name} ({text})" if name else text, points, merit=merit)

    def _facts(self, scene: Scene) -> Iterator[str]:
        result = scene.wholes[0].result
        if result.scorer.options.get("average") == "binary":
            yield f"positive class: {label(result.scorer.options['pos_label'])}"
        elif result.outcome.averages and len(scene.views) > 1:
            yield f"{_standing_average(result)} average of {len(scene.labels or ()):,} classes"
        else:
            yield from (STACKED_BY[name] for name in STACKED_BY if name in (result.outcome.curve or {}))
        yield from grouping_facts(scene)
        if self.summary:
            yield from interval_facts(view.results[-1] for view in scene.views)
        levels = {band["level"] for view in scene.views if (band := view.result.analyses.get("band"))}
        yield from (f"pointwise {100 * level:g}% bands" for level in levels)

    def _is_drawable(self, points: Table) -> bool:
        panel = self.panels[0]
        return bool(points) and bool((np.isfinite(points[panel.x.column]) & np.isfinite(points[panel.y.column])).any())


class EachCurve(Analysis):
    """Beside a summary that is averaged over classes, its value for each class and each average that has a curve."""

    def add(self, results: Sequence[Result], observations: Observations) -> None:
        curves = results[0].outcome
        scorer = results[-1].scorer.bare()
        sample = observations.sample
        if "average" not in scorer.options or "label" not in (curves.curve or {}):
            return

        def under(average: str) -> Scorer:
            return replace(scorer, options={**scorer.options, "average": average})

        each = under("none").compute(sample).values
        assert each is not None
        values = {("label", name): float(value) for name, value in zip(sample.context.labels, each, strict=True)}
        values |= {("average", name): float(under(name).value(sample)) for name in _unstack(curves.averages)}
        results[-1].analyses["each_curve"] = values


def _standing_average(result: Result) -> str:
    asked: str = result.scorer.options["average"]
    return asked if asked in _unstack(result.outcome.averages) else "micro"


def _unstack(table: Table | None) -> dict[Any, Table]:
    """The tables that were stacked, by their key. One that was not has the key None."""
    by = next((name for name in STACKED_BY if name in (table or {})), None)
    if table is None or by is None:
        return {} if table is None else {None: table}
    tables = {}
    start = 0
    for key, rows in groupby(table[by]):
        stop = start + len(list(rows))
        tables[key] = {name: column[start:stop] for name, column in table.items() if name != by}
        start = stop
    return tables
