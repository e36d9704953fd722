import re
from contextlib import suppress

import pytest
from pydantic import ValidationError

from scoreline.core.errors import Refusal
from scoreline.writers.plots.gallery import pictured
from tests.asking import refusal
from tests.plots.drawing import SVG, multiclass, spec, svg, texts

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
CLASSIFICATION = [metric.name for metric in pictured() if metric.task == "classification"]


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
    assert "Nothing to draw" in " ".join(texts(svg("confusion_matrix", **BINARY, **SLICINGS[-1])))


def strokes(root):
    """The start and the extent of each straight stroke that stands for data, in pixels."""
    groups = (group for group in root.iter(f"{SVG}g") if "mark-rule role-mark" in group.get("class", ""))
    lines = [line for group in groups for line in group if not line.get("stroke-dasharray")]
    starts = [map(float, re.findall(r"[-\d.e]+", line.get("transform").removeprefix("translate"))) for line in lines]
    return [(*start, float(line.get("x2")), float(line.get("y2"))) for start, line in zip(starts, lines, strict=True)]


@pytest.mark.parametrize("keys", [("a", "b"), ("2026-01-01", "2026-01-02")])
def test_an_interval_with_no_bound_runs_to_the_edge(keys):
    # Three rows cannot bound a median at all, and that of errors only by 0.
    values = [*range(1, 41), 9000, 9001, 9002]
    groups = {"g": [keys[0]] * 40 + [keys[1]] * 3}
    errors = {"y_true": values, "y_pred": [0] * 43}
    for name, body, is_open_below in (("median_absolute_error", errors, False), ("median", {"x": values}, True)):
        root = svg(name, **body, group_by=groups, width=300, height=200)
        if keys[0] == "a":
            starts = [x for x, _, across, _ in strokes(root) if round(x + across) == 300]
        else:
            starts = [200 - y for _, y, _, down in strokes(root) if round(y + down) == 0]
        # A timeline's axis has no padding, so there an error of 0 lies on the edge too.
        assert (round(starts[0]) == 0) == (is_open_below or keys[0] != "a")
    assert "no bound" in " ".join(texts(root))


@pytest.mark.parametrize("name", ["roc_curve", "roc_auc", "confusion_matrix"])
def test_too_many_groups_are_refused_before_they_are_scored(name, monkeypatch):
    monkeypatch.setattr("scoreline.service.verbs.plot.evaluate_models", None)
    body = {"y_true": [0, 1] * 2000, "y_score": [0.2, 0.7] * 2000, "group_by": {"g": list(range(4000))}}
    assert refusal(spec, name, **body).code == "limit_exceeded"


@pytest.mark.parametrize(
    ("values", "names"),
    [
        ([1 / 3, 2 / 3, 4 / 3], ["(-inf, 0.666)", "[0.666, 1.33)", "[1.33, inf)"]),
        ([0, 52.52001234, 52.52004321], ["(-inf, 52.520012)", "[52.520012, 52.520043)", "[52.520043, inf)"]),
        ([0, 0.125, 12345678], ["(-inf, 0.125)", "[0.125, 12345678)", "[12345678, inf)"]),
    ],
)
def test_long_edges_of_ranges_are_rounded(values, names):
    drawn = spec("mean", x=[1, 2, 3], group_by={"g": values}, buckets={"g": {"quantiles": 3}})
    assert [row["slice"] for row in drawn["data"]["values"]] == names
