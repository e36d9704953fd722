from contextlib import suppress

import pytest
from pydantic import ValidationError

from scoreline.core.catalogue import find_scorer
from scoreline.core.errors import Refusal
from scoreline.writers.plots.gallery import PLOTS
from tests.asking import refusal
from tests.plots.drawing import multiclass, spec, svg, texts

THREE = multiclass(["a", "b", "c"], rows=6)
BINARY = {"y_true": [0, 1, 1, 0, 1, 1], "y_score": [0.2, 0.6, 0.4, 0.5, 0.9, 0.9]}
MULTILABEL = {"y_true": [[0, 1], [1, 1], [0, 0]] * 2, "y_score": [[0.2, 0.7], [0.6, 0.4], [0.5, 0.1]] * 2}
SHAPES = [
    BINARY,
    THREE,
    MULTILABEL,
    {**BINARY, "y_true": [0] * 6},
    {**THREE, "y_true": list("aabbaa")},
    {**THREE, "pos_label": "b"},
    *({**shape, "average": average} for shape in (BINARY, THREE) for average in ("none", "micro", "weighted")),
    {**MULTILABEL, "average": "samples"},
]
SLICINGS = [
    {},
    {"group_by": {"g": ["a", "a", "a", None, None, "b"]}},
    {"group_by": {"g": ["2026-01-01"] * 3 + ["2026-01-02"] * 3}, "sample_weight": [0, 0, 0, 1, 0.5, 2]},
]
CLASSIFICATION = [name for name in PLOTS if find_scorer(name).metric.task == "classification"]


@pytest.mark.parametrize("name", CLASSIFICATION)
def test_awkward_classes_and_slices_get_a_picture_or_a_refusal(name):
    options, drawn = {"metric": "precision"} if name == "metric_at_thresholds" else {}, 0
    for shape in SHAPES:
        for slicing in SLICINGS:
            with suppress(Refusal, ValidationError):
                drawn += "$schema" in spec(name, **shape, **slicing, **options)
    assert drawn >= 12


def test_an_area_over_pairs_of_classes_is_a_number_with_no_curve():
    assert refusal(spec, "roc_auc_ovo", **THREE).code == "no_plot"


def test_a_slice_with_no_weight_gets_a_note_in_place_of_its_matrix():
    assert "Nothing to draw" in texts(svg("confusion_matrix", **BINARY, **SLICINGS[-1]))
