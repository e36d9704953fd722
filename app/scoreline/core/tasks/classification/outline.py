"""Classification as the page asks for it and a report tells it."""

import numpy as np

from scoreline.core.arrays import Floats
from scoreline.core.engine.outline import (
    AMOUNTS,
    CLASSES,
    LINKS,
    WEIGHT,
    Contents,
    Listing,
    Outline,
    Question,
    Shown,
    Term,
)
from scoreline.core.tasks.classification.rows import ClassRows

MOST_TABLED = 10
MOST_DRAWN = 40
MOST_CURVES = 17
"""Classes: in a matrix as a table, in a matrix as a picture, and with a curve each."""

SAMPLED_SCORES = 100_000
SHARES_BELOW = (0.1, 0.25, 0.5, 0.75, 0.9, 0.95, 0.99)
RATES = {"precision": "Precision", "recall": "Recall", "f1": "F1"}

QUESTIONS = {
    "y_true": Question("True class", (*CLASSES, "list"), is_required=True, takes_several=True),
    "y_score": Question("Score", (*AMOUNTS, "list"), "A probability or a decision value.", takes_several=True),
    "y_pred": Question("Predicted class", (*CLASSES, "list"), "Without it, the score decides.", follows=("y_score",)),
    "pos_label": Question("Positive class", value_of="y_true", follows=("y_true",)),
    "threshold": Question("Threshold", hint="A score this high counts as positive.", follows=("y_score", "y_pred")),
    **LINKS,
    **WEIGHT,
}

TERMS = {
    "roc_auc": Term("ROC AUC", "How often a row of a class scores higher than a row that is not of it."),
    "accuracy": Term(
        "Accuracy", "The share of rows that get the right class.", "It gives the right class to {percent} of the rows"
    ),
    "precision": Term(
        "Precision",
        "Of the rows that are given a class, the share that truly have it.",
        "Of the rows that it calls {positive}, {percent} truly are",
    ),
    "recall": Term(
        "Recall",
        "Of the rows that truly have a class, the share that are found.",
        "It finds {percent} of the rows that truly are {positive}",
    ),
    "f1": Term("F1", "Precision and recall in one figure, high only when both are."),
    "balanced_accuracy": Term("Balanced accuracy", "Accuracy as if every class were equally common."),
    "matthews_corrcoef": Term("Matthews correlation", "Agreement with the truth: 1 is perfect and 0 is guessing."),
    "average_precision": Term("Average precision", "Precision, averaged over all thresholds."),
    "log_loss": Term("Log loss", "The error of the probabilities. Confident mistakes count heavily."),
    "brier_score_loss": Term("Brier score", "The mean squared error of the probabilities."),
    "hamming_loss": Term("Hamming loss", "The share of labels that are wrong."),
}

MATRIX = Listing("What was taken for what", [Shown("confusion_matrix")], {"rows": "Truly", "columns": "Predicted"})
BY_CLASS = Listing(
    "Each class",
    [
        Shown("precision_recall_fscore_support", key="classes"),
        *(Shown(name, {"average": "none"}, f"{name}_by_class") for name in RATES),
    ],
    {"label": "Class", "support": "Rows", **{f"{name}_by_class": title for name, title in RATES.items()}},
    has_intervals=True,
)


def _contents(rows: ClassRows) -> Contents:
    context = rows.context
    scores = rows.sent_scores
    listings = []
    plots = []
    if context.has_predictions or context.unit_scores or context.score_axes == 2 or "threshold" in context.shared:
        listings += [BY_CLASS, *([MATRIX] if context.listed <= MOST_TABLED and not context.multilabel else [])]
        if MOST_TABLED < context.listed <= MOST_DRAWN and not context.multilabel:
            plots.append(Shown("confusion_matrix"))
    if scores is not None and context.listed <= MOST_CURVES:
        plots += [Shown("roc_curve"), Shown("precision_recall_curve")]
        plots += [Shown("calibration_curve")] if context.unit_scores else []
    if scores is not None and context.binary and context.pos_label is not None:
        plots.append(Shown("metric_at_thresholds", {"metric": "f1"}))
        listings.append(_at_thresholds(scores if scores.ndim == 1 else scores[:, context.code(context.pos_label)]))
    rates = ("recall", "precision") if context.binary and context.pos_label is not None else ("f1", "f1_macro")
    headline = ["roc_auc", "accuracy", *rates, "balanced_accuracy", "average_precision"]
    return Contents(headline, ["roc_auc", "balanced_accuracy"], listings, plots)


def _at_thresholds(scores: Floats) -> Listing:
    """Round thresholds that lie where the scores do, however rare the class."""
    edges = np.quantile(scores[:: len(scores) // SAMPLED_SCORES + 1], SHARES_BELOW, method="higher")
    digits = 1 - np.floor(np.log10(np.minimum(np.abs(edges), np.ptp(edges)).clip(1e-300)))
    cuts = {"thresholds": sorted({round(edge, int(count)) for edge, count in zip(edges.tolist(), digits, strict=True)})}
    rates = [Shown("metric_at_thresholds", {"metric": name, **cuts}, f"{name}_by_threshold") for name in RATES]
    return Listing(
        "Other thresholds",
        [Shown("confusion_matrix_at_thresholds", cuts, "outcomes_by_threshold"), *rates],
        {"threshold": "Threshold", "tp": "Found", "fn": "Missed", "fp": "False alarms"}
        | {f"{name}_by_threshold": title for name, title in RATES.items()},
        "A threshold that is chosen on these rows looks better on them than it will on new ones.",
    )


OUTLINE = Outline(QUESTIONS, TERMS, _contents)
