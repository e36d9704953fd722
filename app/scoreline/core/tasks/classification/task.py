"""The declaration of the task: its fields, how the page and the report tell it, its metrics and its default set."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from typing import Annotated, Any, ClassVar, TypeAlias

import numpy as np

from scoreline.core.arrays import Floats
from scoreline.core.columns import Column, Role
from scoreline.core.engine.fields import (
    LABEL_CELLS,
    Fields,
    LabelList,
    NumbersOrMatrix,
    OneLabel,
    classes,
    column_of,
    holding,
    rectangular,
)
from scoreline.core.engine.rows import Inputs
from scoreline.core.engine.task import (
    AMOUNTS,
    CLASSES,
    LINKS,
    WEIGHT,
    Contents,
    Given,
    Layout,
    Listing,
    Made,
    Outline,
    PlainName,
    Question,
    Shown,
    Task,
)
from scoreline.core.names import vocabulary
from scoreline.core.tasks.classification.classes import Classes
from scoreline.core.tasks.classification.dummy import DummyClassifier
from scoreline.core.tasks.classification.metrics import (
    agreement,
    areas,
    calibration,
    curves,
    decisions,
    losses,
    operating_points,
    rates,
    reports,
)
from scoreline.core.tasks.classification.rows import ClassRows
from scoreline.core.tasks.classification.unlabelled import CalibratedScores

_classes = partial(classes, way_out="; scores go in y_score")
LabelsOrMatrix: TypeAlias = Annotated[
    Column | None, Role.LABELS, holding(column_of(*LABEL_CELLS, matrix=True), rectangular, _classes)
]


class ClassificationFields(Fields):
    example: ClassVar[dict[str, Any]] = {"y_true": [0, 0, 1, 1, 0, 1], "y_score": [0.1, 0.4, 0.35, 0.8, 0.6, 0.7]}
    shapes: ClassVar[tuple[str, ...]] = ("binary", "multiclass", "multilabel")
    predictions: ClassVar[tuple[str, ...]] = ("y_pred", "y_score", "threshold")
    operands: ClassVar[tuple[str, ...]] = ("y_true", "y_pred", "y_score")
    applies_to: ClassVar[dict[str, str]] = {"threshold": "y_score"}
    spellings: ClassVar[dict[str, str]] = {
        **dict.fromkeys(("y_proba", "y_prob", "probas_pred", "pred_decision", "y_scores"), "y_score"),
        **dict.fromkeys(("y1", "labels_true"), "y_true"),
        **dict.fromkeys(("y2", "labels_pred"), "y_pred"),
        "metric_func": "metric",
        "beta": "metric_params",
    }
    advice: ClassVar[dict[str, str]] = dict.fromkeys(
        ("qrels", "run", "query_id"), "It belongs to ranking, whose metrics include precision_at_k and recall_at_k."
    ) | dict.fromkeys(("output_dict", "digits", "warn_for"), "It only concerns Python, so leave it out.")

    y_true: Annotated[LabelsOrMatrix, "The true class of each row, or a 0/1 matrix with a column for each label."] = (
        None
    )
    y_pred: Annotated[
        LabelsOrMatrix, "The predicted classes, shaped like `y_true`. Without it, they come from `y_score`."
    ] = None
    y_score: Annotated[
        NumbersOrMatrix,
        "Probabilities or decision values: the positive class's, or a matrix with a column for each class.",
    ] = None
    labels: Annotated[
        LabelList | None,
        "The classes and their order, which is the order of a score matrix's columns. By default, ascending.",
    ] = None
    pos_label: Annotated[
        OneLabel | None,
        "The positive class, whose score a flat `y_score` is. It is 1 when the classes lie within {0, 1} or {-1, 1}.",
    ] = None
    threshold: Annotated[
        float | None,
        "Predict the positive class where `y_score` is at least this. It is 0.5 when all scores lie in [0, 1].",
    ] = None
    tag_separator: Annotated[
        str | None,
        "Splits each label into a set of tags, such as `|` in `red|big`. `none` keeps labels whole.",
    ] = None
    ignore_label: Annotated[
        OneLabel | None, "Leaves out the rows with this truth, such as -100, and counts them in `n_dropped`."
    ] = None


MOST_TABLED = 10
MOST_DRAWN = 40
MOST_CURVES = 17
"""Classes: in a matrix as a table, in a matrix as a picture, and with a curve each."""

SAMPLED_SCORES = 100_000
SHARES_BELOW = (0.1, 0.25, 0.5, 0.75, 0.9, 0.95, 0.99)
RATES = {"precision": "Precision", "recall": "Recall", "f1": "F1"}

QUESTIONS = {
    "y_true": Question("True class", (*CLASSES, "list"), is_required=True, takes_several=True),
    "y_score": Question(
        "Score",
        (*AMOUNTS, "list"),
        "A probability or a decision value.",
        takes_several=True,
        higher_means=("More likely positive", "Less likely positive"),
    ),
    "y_pred": Question("Predicted class", (*CLASSES, "list"), "Without it, the score decides.", follows=("y_score",)),
    "pos_label": Question("Positive class", value_of="y_true", follows=("y_true",)),
    "threshold": Question("Threshold", hint="A score this high counts as positive.", follows=("y_score", "y_pred")),
    **LINKS,
    **WEIGHT,
}

TERMS = {
    "roc_auc": PlainName("ROC AUC", "How often a row of a class scores higher than a row that is not of it."),
    "accuracy": PlainName(
        "Accuracy", "The share of rows that get the right class.", "It gives the right class to {percent} of the rows"
    ),
    "precision": PlainName(
        "Precision",
        "Of the rows that are given a class, the share that truly have it.",
        "Of the rows that it calls {positive}, {percent} truly are",
    ),
    "recall": PlainName(
        "Recall",
        "Of the rows that truly have a class, the share that are found.",
        "It finds {percent} of the rows that truly are {positive}",
    ),
    "f1": PlainName("F1", "Precision and recall in one figure, high only when both are."),
    "balanced_accuracy": PlainName("Balanced accuracy", "Accuracy as if every class were equally common."),
    "matthews_corrcoef": PlainName("Matthews correlation", "Agreement with the truth: 1 is perfect and 0 is guessing."),
    "average_precision": PlainName("Average precision", "Precision, averaged over all thresholds."),
    "log_loss": PlainName("Log loss", "The error of the probabilities. Confident mistakes count heavily."),
    "brier_score_loss": PlainName("Brier score", "The mean squared error of the probabilities."),
    "zero_one_loss": PlainName("Error rate", "The share of rows that get a wrong class."),
    "hamming_loss": PlainName("Hamming loss", "The share of labels that are wrong."),
}

MATRIX = Listing(
    "What was taken for what", [Shown("confusion_matrix")], {"rows": "Truly", "columns": "Predicted"}, has_rows=True
)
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
        listings.append(BY_CLASS if context.binary else replace(BY_CLASS, weakest_by="f1_by_class"))
        listings += [MATRIX] if context.listed <= MOST_TABLED and not context.multilabel else []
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


FAMILIES = [
    agreement.family,
    rates.family,
    reports.family,
    areas.family,
    losses.family,
    calibration.family,
    calibration.of_each_class,
    curves.family,
    operating_points.family,
    operating_points.trade_offs,
    decisions.family,
]


def default_names(context: Classes) -> list[str]:
    context.refuse_foreign_predictions()
    names = []
    if context.has_predictions or context.score_axes:
        suffix = "_macro" if context.binary and context.pos_label is None else ""
        names += ["accuracy", *(name + suffix for name in ("precision", "recall", "f1"))]
        names += ["hamming_loss"] if context.multilabel else ["balanced_accuracy", "matthews_corrcoef"]
    if context.score_axes:
        names += ["roc_auc", "average_precision"]
        if context.unit_scores and not context.multilabel:
            names += ["log_loss", "brier_score_loss"]
    if not context.multilabel and context.listed <= 50:
        names.append("confusion_matrix")
    return names or ["accuracy"]


LAYOUT = Layout(
    Given("y_true", "classes"),
    (Made("y_score", "class_scores", reversed_names=vocabulary("rank distance")), Made("y_pred", "same_classes")),
)


def _deciding_rows(inputs: Inputs) -> Iterator[int]:
    """The extreme scores tell probabilities, and the rows furthest from summing to 1 tell multilabel from one-hot."""
    if (
        "y_score" not in inputs
        or not (scores := inputs["y_score"].values).size
        or inputs["y_score"].lengths is not None
    ):
        return
    yield scores.argmin() // scores[0].size
    yield scores.argmax() // scores[0].size
    if "y_true" in inputs and (truth := inputs["y_true"].values).ndim == 2:
        yield from (np.abs(matrix.sum(axis=1) - 1).argmax() for matrix in (truth, scores) if matrix.ndim == 2)


TASK = Task(
    "classification",
    ClassificationFields,
    ClassRows,
    FAMILIES,
    default_names,
    layouts=[LAYOUT],
    truth_model=CalibratedScores,
    dummy=DummyClassifier,
    outline=OUTLINE,
    deciding_rows=_deciding_rows,
    losses=("log_loss", "zero_one_loss", "roc_auc"),
)
