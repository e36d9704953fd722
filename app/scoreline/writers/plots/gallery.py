"""Which picture each metric has. A new one is a declaration here."""

from dataclasses import replace
from statistics import NormalDist

from scoreline.core.engine.scorers import Scorer
from scoreline.core.tasks.drift import metrics as drift
from scoreline.writers.plots.curves import Curves
from scoreline.writers.plots.drift import Drift, DriftByGroup
from scoreline.writers.plots.histogram import Histogram
from scoreline.writers.plots.matrix import Matrix
from scoreline.writers.plots.panels import Axis, Lines, Scatter
from scoreline.writers.plots.references import (
    fixed,
    flat,
    occupied_risks,
    perfect_prediction,
    prevalence,
    strategies,
    useful_benefits,
)
from scoreline.writers.plots.scene import Plot
from scoreline.writers.plots.slices import Slices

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
    "confusion_matrix": Matrix("Confusion matrix", rows="True class", columns="Predicted class"),
    **dict.fromkeys(drift.family.metrics, Drift()),
    "histogram": Histogram(),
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
        references=flat("Chance", "time", auc=0.5),
    ),
    "prediction_error": Curves(
        title="Prediction error",
        panels=[
            Scatter(PREDICTED, Axis("actual", "Actual")),
            Scatter(PREDICTED, Axis("residual", "Residual")),
        ],
        size=(300, 280),
        references=perfect_prediction,
    ),
}
SLICES = Slices(tuple(PLOTS))


def plot_of(scorer: Scorer, *, is_grouped: bool) -> Plot:
    """A metric that gives a curve only on request is, across groups, a number like any other."""
    if is_grouped and isinstance(PLOTS.get(scorer.metric.name), Drift):
        return DriftByGroup()
    is_number = is_grouped and "curve" in scorer.metric.options and not scorer.options.get("curve")
    has_no_curve = scorer.options.get("multi_class") == "ovo"
    return SLICES if is_number or has_no_curve else PLOTS.get(scorer.metric.name, SLICES)
