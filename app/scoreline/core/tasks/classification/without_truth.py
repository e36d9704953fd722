"""The classes of a request that has predictions and no `y_true`."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from scoreline.core.columns import Column
from scoreline.core.engine.rows import Inputs, required
from scoreline.core.tasks.classification.class_resolution import resolve_classes
from scoreline.core.tasks.classification.classes import Classes


def resolve_without_truth(inputs: Inputs, others: Sequence[Inputs]) -> Classes:
    """The predictions stand in for the truth, to show which classes there are."""
    shown = {name: value for name, value in inputs.items() if name != "sample_weight"}
    shown["y_true"] = inputs["y_pred"] if "y_pred" in inputs else _scored_classes(inputs)
    return replace(resolve_classes(shown, others), has_truth=False, weighted="sample_weight" in inputs)


def _scored_classes(inputs: Inputs) -> Column:
    scores: Column = required(inputs.get("y_score"), "y_true")
    usual = list(range(scores.values.shape[1])) if scores.values.ndim == 2 else [inputs.get("pos_label", 1)]
    labels: list[Any] = inputs.get("labels", usual)
    return Column(np.arange(len(labels)), labels) if isinstance(labels[0], str) else Column(np.array(labels))
