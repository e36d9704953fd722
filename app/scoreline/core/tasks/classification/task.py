"""The declaration of the task: its fields, its rows, its families of metrics and its default set."""

from scoreline.core.engine.layout import Given, Layout, Made
from scoreline.core.engine.task import Task
from scoreline.core.names import vocabulary
from scoreline.core.tasks.classification.classes import Classes
from scoreline.core.tasks.classification.dummy import DummyClassifier
from scoreline.core.tasks.classification.fields import ClassificationFields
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
from scoreline.core.tasks.classification.outline import OUTLINE
from scoreline.core.tasks.classification.partitions import PARTITIONING
from scoreline.core.tasks.classification.rows import ClassRows
from scoreline.core.tasks.classification.unlabelled import CalibratedScores

FAMILIES = [
    agreement.family,
    rates.family,
    reports.family,
    areas.family,
    losses.family,
    calibration.family,
    calibration.of_risks,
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
    partitioning=PARTITIONING,
    losses=("log_loss", "zero_one_loss", "roc_auc"),
)
