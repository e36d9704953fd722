"""Pairs of axes, and the marks that draw the datasets `points` and `references` between them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Self

from scoreline.core.engine.outcome import Table
from scoreline.core.engine.thinning import thin
from scoreline.writers.plots.look import Spec, Theme
from scoreline.writers.plots.series import Key, Series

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

    @property
    def field(self) -> str:
        return f"{self.column}_position" if self.position else self.column

    def encoding(self, metric: str) -> Spec:
        axis = {"title": self.title.format(metric=metric), **self.labels}
        return {"field": self.field, "type": "quantitative", "scale": self.scale, "axis": axis}


@dataclass(frozen=True)
class Lines:
    x: Axis
    y: Axis
    mark: Spec = field(default_factory=dict)
    is_dotted: bool = False
    order: str = "point"
    """The column by which points are joined. By default they keep the order of the result."""

    is_clipped: bool = False
    has_bands: bool = False

    def thinned(self, points: Table, most: int) -> Table:
        return points and thin(points, (self.x.column, self.y.column), most)

    def fitted(self, ranges: Mapping[str, tuple[float, float]], series: Sequence[Series]) -> Self:
        """The panel as these series need it."""
        x, y = (
            replace(axis, scale={"domain": list(ranges[axis.column]), "nice": False}) if axis.column in ranges else axis
            for axis in (self.x, self.y)
        )
        return replace(
            self,
            x=x,
            y=y,
            is_clipped=bool(ranges),
            is_dotted=self.is_dotted and max(each.length for each in series) <= MOST_DOTS,
            has_bands=len(series) <= MOST_BANDS and any(f"{y.column}_low" in each.points for each in series),
        )

    def remarks(self, share_shown: float) -> list[str]:
        return []

    def layers(self, key: Key, width: int, theme: Theme) -> list[Spec]:
        legend = key.legend(width, symbolType="stroke", symbolSize=320)
        pen = {
            "stroke": key.channel("colour", legend),
            "strokeDash": key.channel("dash", legend),
            "strokeWidth": key.channel("width", legend),
            "order": {"field": self.order, "type": "quantitative"},
        }
        cut = {"clip": True} if self.is_clipped else {}
        layers = [self._bands(key, legend, cut)] if self.has_bands else []
        layers += [_layer("references", {"type": "line", **cut}, pen)] if key.has_references else []
        layers.append(_layer("points", {"type": "line", "strokeJoin": "round", **cut, **self.mark}, pen))
        if self.is_dotted or key.has_lone_point:
            dots = {"type": "circle", "opacity": 1, "size": 8 if key.is_crowded else 45}
            layers.append(_layer("points", dots, {"fill": key.channel("colour", legend)}))
        return layers

    def _bands(self, key: Key, legend: Spec | None, cut: Spec) -> Spec:
        ends = {
            "y": {**self.y.encoding(""), "field": f"{self.y.column}_low"},
            "y2": {"field": f"{self.y.column}_high"},
            "fill": key.channel("colour", legend),
        }
        return _layer("points", {"type": "area", "opacity": 0.18, "order": False, **cut, **self.mark}, ends)

    def draw(self, key: Key, width: int, theme: Theme, metric: str) -> Spec:
        places = {"x": self.x.encoding(metric), "y": self.y.encoding(metric)}
        steps = [{"calculate": axis.position, "as": axis.field} for axis in (self.x, self.y) if axis.position]
        return {
            "encoding": places,
            "layer": [{**layer, "transform": steps} for layer in self.layers(key, width, theme)],
        }


class Scatter(Lines):
    def thinned(self, points: Table, most: int) -> Table:
        """The points are a sample already, and one that holds the extremes."""
        return points

    def remarks(self, share_shown: float) -> list[str]:
        sampled = ["The points are a sample of the rows, with the extremes."] if share_shown < 1 else []
        return [*sampled, "The dashed line is a perfect prediction."]

    def layers(self, key: Key, width: int, theme: Theme) -> list[Spec]:
        legend = key.legend(width)
        size = 22 if len(key.names) <= 3 else 12
        dots = {"type": "point", "filled": True, "size": size, "opacity": 1, "fillOpacity": 0.55}
        pen = {"fill": key.channel("colour", legend), "shape": key.channel("shape", legend)}
        # Series take turns, or the last would bury the others.
        turns = {"order": {"field": "point", "type": "quantitative"}}
        return [
            _layer("points", dots, pen | turns if legend else {"fill": {"value": key.pens[0].colour}}),
            _layer("references", {"type": "line", "stroke": theme.ink, "strokeWidth": 1, "strokeDash": [3, 4]}, {}),
        ]


def _layer(dataset: str, mark: Spec, encoding: Spec) -> Spec:
    return {"data": {"name": dataset}, "mark": mark, "encoding": encoding}
