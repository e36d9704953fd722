"""Which picture each metric has, and the lines that its curve is judged against. A new one is a declaration here."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from statistics import NormalDist

import numpy as np

from scoreline.core.catalogue import TASKS
from scoreline.core.engine.declaration import Metric, Scorer
from scoreline.core.errors import Invalid
from scoreline.writers.plots.curves import Axis, Curves, Dots, Lines, Ranges
from scoreline.writers.plots.distributions import ConfusionPlot, DistancePlot, HistogramPlot, OverlayPlot
from scoreline.writers.plots.look import figure
from scoreline.writers.plots.scene import DrawnSeries, Figure, Kind, Plot, Scene
from scoreline.writers.plots.slices import LeaderboardPlot, SlicePlot


def fixed(name: str, **columns: list[float]) -> Callable[[Sequence[DrawnSeries]], list[DrawnSeries]]:
    return lambda series: [DrawnSeries(name, dict(columns), Kind.REFERENCE)]


def chance_over_time(series: Sequence[DrawnSeries]) -> list[DrawnSeries]:
    return [DrawnSeries("Chance", {"time": _extent(series, "time"), "auc": [0.5, 0.5]}, Kind.REFERENCE)]


def _extent(series: Sequence[DrawnSeries], *columns: str) -> list[float]:
    values = np.concatenate([each.points[name] for each in series for name in columns])
    return [values.min().item(), values.max().item()]


def prevalence(series: Sequence[DrawnSeries]) -> list[DrawnSeries]:
    """The precision of guessing, which is where a curve starts. Curves that differ in it get the pooled or mean one."""
    pooled = [each for each in series if each.kind is Kind.AVERAGE] or series
    levels = [float(each.points["precision"][0]) for each in pooled]
    level = float(np.mean(levels))
    is_shared = len(pooled) == len(series) and np.allclose(levels, level)
    name = f"{'Prevalence' if is_shared else 'Mean prevalence'} {figure(level)}"
    return [DrawnSeries(name, {"recall": [0, 1], "precision": [level, level]}, Kind.REFERENCE)]


def perfect_prediction(series: Sequence[DrawnSeries]) -> list[DrawnSeries]:
    ends = _extent(series, "actual", "predicted")
    return [DrawnSeries("", {"actual": ends, "predicted": ends, "residual": [0, 0]}, Kind.REFERENCE)]


def strategies(series: Sequence[DrawnSeries]) -> list[DrawnSeries]:
    """Acting on every row and on none. Curves that differ in prevalence get the mean of the first."""
    everyone = np.array([each.points["treat_all"] for each in series])
    first = series[0].points
    name = "Treat all" if np.allclose(everyone, everyone[0]) else "Treat all (mean)"
    return [
        DrawnSeries(name, {"threshold": first["threshold"], "net_benefit": benefits}, Kind.REFERENCE)
        for name, benefits in ((name, everyone.mean(axis=0)), ("Treat none", first["treat_none"]))
    ]


def useful_benefits(series: Sequence[DrawnSeries]) -> Ranges:
    """Losses grow without limit as the threshold nears 1, and past the highest score no row is treated."""
    thresholds, benefits, everyone = (
        np.concatenate([each.points[name] for each in series]) for name in ("threshold", "net_benefit", "treat_all")
    )
    top = 1.1 * max(benefits.max(), everyone.max())
    if top <= 0 or not benefits.any():
        return {}
    last = min(1.2 * thresholds[benefits != 0].max(), thresholds.max())
    return {"threshold": (0, last or 1), "net_benefit": (-0.2 * top, top)}


def occupied_risks(series: Sequence[DrawnSeries]) -> Ranges:
    """The risks of a rare outcome would lie in a corner of the unit square."""
    names = "mean_score", "fraction_positive"
    top = 1.1 * _extent(series, *names)[1]
    return dict.fromkeys(names, (0, top)) if 0 < top < 0.5 else {}


DET_TICKS = (0.001, 0.01, 0.05, 0.2, 0.5, 0.8, 0.95)
DET_RANGE = (0.0005, 0.98)


def share(column: str, title: str) -> Axis:
    return Axis(column, title, {"domain": [0, 1]}, {"format": "~f"})


def deviate(column: str, title: str) -> Axis:
    """Rates of 0 and 1 lie infinitely far out, so rates beyond the axis are drawn at its end."""
    place = NormalDist().inv_cdf
    return Axis(
        column,
        title,
        {"domain": list(map(place, DET_RANGE)), "nice": False},
        {
            "values": list(map(place, DET_TICKS)),
            "tickCount": 2 * len(DET_TICKS),
            "labelExpr": "format(cumulativeNormal(datum.value), '.1~%')",
        },
        f"clamp(quantileNormal(clamp(datum.{column}, 1e-9, 1 - 1e-9)), {place(DET_RANGE[0])}, {place(DET_RANGE[1])})",
    )


THRESHOLD = Axis("threshold", "Threshold")
SELECTED = Axis("fraction", "Share of rows selected, highest scores first", {"domain": [0, 1]}, {"format": "%"})
PREDICTED = Axis("predicted", "Predicted")
STEPS = {"interpolate": "step-after"}
CELLS = {"tp": "True positives", "fn": "False negatives", "fp": "False positives", "tn": "True negatives"}

ROC = Curves(
    title="ROC curve",
    panels=[Lines(share("fpr", "False positive rate"), share("tpr", "True positive rate"))],
    summary="roc_auc",
    abbreviation="AUC",
    references=fixed("Chance", fpr=[0, 1], tpr=[0, 1]),
)
PRECISION_RECALL = Curves(
    title="Precision and recall",
    panels=[Lines(share("recall", "Recall"), share("precision", "Precision"), STEPS)],
    summary="average_precision",
    abbreviation="AP",
    references=prevalence,
)

PLOTS: dict[str, Plot] = {
    "roc_curve": ROC,
    "roc_auc": replace(ROC, options={"curve": True}),
    "precision_recall_curve": PRECISION_RECALL,
    "average_precision": replace(PRECISION_RECALL, options={"curve": True}),
    "precision_recall_gain_curve": Curves(
        title="Precision and recall gain",
        panels=[
            Lines(
                share("recall_gain", "Recall gain"),
                share("precision_gain", "Precision gain"),
                {"clip": True},
            )
        ],
        summary="precision_recall_gain_curve",
        abbreviation="Area",
        references=fixed("Baseline", recall_gain=[0, 1], precision_gain=[1, 0]),
    ),
    "det_curve": Curves(
        title="Detection error trade-off",
        panels=[Lines(deviate("fpr", "False positive rate"), deviate("fnr", "False negative rate"))],
        summary="equal_error_rate",
        abbreviation="EER",
        references=fixed("Chance", fpr=[1 - DET_RANGE[1], DET_RANGE[1]], fnr=[DET_RANGE[1], 1 - DET_RANGE[1]]),
    ),
    "calibration_curve": Curves(
        title="Calibration",
        panels=[
            Lines(
                share("mean_score", "Mean predicted probability"),
                share("fraction_positive", "Observed frequency"),
                is_dotted=True,
            )
        ],
        defaults=lambda chosen: {} if chosen.keys() & {"n_bins", "bins"} else {"strategy": "smooth"},
        references=fixed("Perfectly calibrated", mean_score=[0, 1], fraction_positive=[0, 1]),
        ranges=occupied_risks,
    ),
    "decision_curve": Curves(
        title="Decision curve",
        panels=[
            Lines(Axis("threshold", "Threshold probability"), Axis("net_benefit", "Net benefit"), order="threshold")
        ],
        references=strategies,
        ranges=useful_benefits,
    ),
    "gain_curve": Curves(
        title="Gain and lift",
        panels=[
            Lines(SELECTED, Axis("gain", "Gain: share of positives found", {"domain": [0, 1]}, {"format": "%"})),
            Lines(SELECTED, Axis("lift", "Lift over chance", {"zero": True})),
        ],
        size=(340, 290),
        summary="roc_auc",
        abbreviation="AUC",
        references=fixed("Chance", fraction=[0, 1], gain=[0, 1], lift=[1, 1]),
    ),
    "metric_at_thresholds": Curves(
        title="{metric} by threshold",
        panels=[Lines(THRESHOLD, Axis("value", "{metric}", {"zero": True}), order="threshold")],
    ),
    "confusion_matrix_at_thresholds": Curves(
        title="Outcomes by threshold",
        panels=[
            Lines(THRESHOLD, Axis(cell, title, {"zero": True}), order="threshold") for cell, title in CELLS.items()
        ],
        size=(280, 190),
    ),
    "confusion_matrix": ConfusionPlot(),
    "histogram": HistogramPlot(),
    "bradley_terry": LeaderboardPlot(),
    "win_rate": LeaderboardPlot(),
    "lorenz_curve": Curves(
        title="Lorenz curve",
        panels=[
            Lines(share("fraction", "Share of rows, lowest predictions first"), share("share", "Share of the total"))
        ],
        summary="normalized_gini",
        abbreviation="Normalised Gini",
        references=fixed("Chance", fraction=[0, 1], share=[0, 1]),
    ),
    "time_dependent_auc": Curves(
        title="AUC over time",
        panels=[Lines(Axis("time", "Time"), Axis("auc", "AUC"), is_dotted=True)],
        options={"curve": True},
        summary="time_dependent_auc",
        abbreviation="Mean AUC",
        references=chance_over_time,
    ),
    "prediction_error": Curves(
        title="Prediction error",
        panels=[
            Dots(PREDICTED, Axis("actual", "Actual")),
            Dots(PREDICTED, Axis("residual", "Residual")),
        ],
        size=(300, 280),
        references=perfect_prediction,
        notes=["The dashed line is a perfect prediction. Of many rows, a sample is drawn, with the extremes."],
    ),
}


class NumberPlot(SlicePlot):
    """The picture of every metric that has none of its own."""

    def draw(self, scene: Scene) -> Figure:
        name = scene.scorer.key
        outcome = scene.outcome
        if outcome.value is not None and scene.views[0].names():
            return super().draw(scene)
        if outcome.value is not None:
            cause = f"{name} is one number. Add group_by or models to plot it across slices or models."
        elif outcome.values is not None:
            cause = f"{name} gives several numbers here. One number, such as their average, is plotted with group_by."
        else:
            cause = f"{name} has no picture. Any metric that gives one number is plotted with group_by or models."
        detail = f"{cause} These have a picture of their own: {', '.join(metric.name for metric in pictured())}."
        raise Invalid("no_plot", detail, "group_by" if outcome.value is not None else None)


SLICES = NumberPlot()


def pictured() -> list[Metric]:
    """The metrics that have a picture of their own."""
    return [
        metric for task in TASKS.values() for metric in task.metrics if metric.name in PLOTS or task.outline.overlay
    ]


def plot_of(scorer: Scorer, *, is_grouped: bool) -> Plot:
    """A metric that gives a curve only on request is, across groups, a number like any other."""
    if overlay := TASKS[scorer.metric.task].outline.overlay:
        return DistancePlot() if is_grouped else OverlayPlot(overlay)
    is_number = is_grouped and "curve" in scorer.metric.options and not scorer.options.get("curve")
    has_no_curve = scorer.options.get("multi_class") == "ovo"
    return SLICES if is_number or has_no_curve else PLOTS.get(scorer.metric.name, SLICES)
