"""Draws a `matrix` as shaded cells, with a panel for each slice or model."""

import math
from dataclasses import dataclass

import numpy as np

from scoreline.core.limits import PLOT_CLASSES, PLOT_MARKS, PLOT_PANELS
from scoreline.writers.plots.look import LETTER_PIXELS, Spec, Theme, distinct, label, span
from scoreline.writers.plots.scene import Figure, Plot, Scene, empty_panel, grouping_facts, name_of, panel_title

SMALLEST_CELL = 13
"""The height of a line of the smallest legible type."""

SHARES = {
    "true": "each row sums to 1",
    True: "each row sums to 1",
    "pred": "each column sums to 1",
    "all": "the cells sum to 1",
}


@dataclass(frozen=True)
class Matrix(Plot):
    title: str
    rows: str
    columns: str

    def draw(self, scene: Scene) -> Figure:
        look = scene.look
        views = scene.views
        classes = scene.wholes[0].result.outcome.labels or scene.labels or []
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
                panel = {"data": {"values": cells}, **size, **self._cells(names, size, highest, digits, look.theme)}
            title = panel_title(len(panels), frame="group")
            panels.append(panel | {"title": title} if len(views) > 1 else panel)
        facts = [SHARES[normalize] if normalize else "counts" if is_whole else "sums of weights"]
        if (threshold := scene.scorer.options.get("threshold")) is not None:
            facts.append(f"threshold {threshold:g}")
        wrap = 2 if len(views) == 4 else max(1, min(4, 1000 // size["width"]))
        return Figure(
            self.title,
            panels,
            [*facts, *grouping_facts(scene)],
            listed=[name_of(view.names()) for view in views],
            wrap=wrap,
        )

    def _cells(self, names: list[str], size: Spec, highest: float, digits: str, theme: Theme) -> Spec:
        cell = min(size.values()) / len(names)
        longest = len(format(highest, ",.0f")) if digits.startswith(",") else 4
        type_size = min(math.floor((cell - 4) / (0.56 * longest)), math.floor(cell / 2.2), 17)
        has_numbers = type_size >= 9
        labels = {"labelFontSize": min(12, round(cell) - 2), "labelColor": theme.ink}
        fits = max(map(span, names)) * LETTER_PIXELS < cell - 4
        angle = 0 if fits else -40 if cell > 22 else -90
        scale = {"domain": names, "paddingInner": min(2 / cell, 0.06), "paddingOuter": 0}
        places = {
            "x": {"field": "predicted", "scale": scale, "axis": {"title": self.columns, "labelAngle": angle, **labels}},
            "y": {"field": "true", "scale": scale, "axis": {"title": self.rows, **labels}},
        }
        bar = {"title": None, "format": digits, "gradientLength": min(size["height"], 200), "gradientThickness": 10}
        # A square root keeps rare mistakes visible beside a heavy diagonal.
        ramp = {"type": "sqrt", "domain": [0, highest], "range": theme.ramp, "interpolate": "lab"}
        shade = {"field": "value", "type": "quantitative", "scale": ramp, "legend": None if has_numbers else bar}
        layers: list[Spec] = [{"mark": {"type": "rect"}, "encoding": {**places, "fill": shade}}]
        if has_numbers:
            ink = {"condition": {"test": f"datum.value > {highest * 0.45}", "value": theme.paper}, "value": theme.ink}
            text = {"field": "value", "type": "quantitative", "format": digits}
            layers.append(
                {"mark": {"type": "text", "fontSize": type_size}, "encoding": {**places, "text": text, "color": ink}}
            )
        return {"layer": layers, "view": {"fill": theme.ramp[0] if len(names) > 10 else None}}
