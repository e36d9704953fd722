"""The columns and shared options of classification."""

from functools import partial
from typing import Annotated, Any, ClassVar, TypeAlias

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

_classes = partial(classes, way_out="; scores go in y_score")
LabelsOrMatrix: TypeAlias = Annotated[
    Column | None, Role.LABELS, holding(column_of(*LABEL_CELLS, matrix=True), rectangular, _classes)
]


class ClassificationFields(Fields):
    example: ClassVar[dict[str, Any]] = {"y_true": [0, 0, 1, 1, 0, 1], "y_score": [0.1, 0.4, 0.35, 0.8, 0.6, 0.7]}
    shapes: ClassVar[tuple[str, ...]] = ("binary", "multiclass", "multilabel")
    predictions: ClassVar[tuple[str, ...]] = ("y_pred", "y_score", "threshold")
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
