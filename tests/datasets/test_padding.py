"""Rows of weight 0 decide the classes of a data set as they do those of a body."""

import pytest
from sklearn import metrics

from tests.datasets.support import one, write


def test_a_class_whose_first_row_has_no_weight_is_not_padding(tmp_path):
    columns = {"y_true": [0, 1, 2, 2, 1, 0], "y_pred": [0, 1, 2, 1, 1, 1], "sample_weight": [2.0, 1, 0, 1, 1, 1]}
    write(tmp_path / "part.parquet", columns)
    assert one("f1", tmp_path)["value"] == pytest.approx(metrics.f1_score(**columns, average="macro"))


def test_padding_is_no_class(tmp_path):
    columns = {"y_true": [-100, 1, 0, 0, 1, 1], "y_score": [0, 0.2, 0.1, 0.4, 0.35, 0.8]}
    write(tmp_path / "part.parquet", {**columns, "sample_weight": [0.0, 0, 1, 1, 1, 1]})
    reply = one("roc_auc", tmp_path)
    assert (reply["value"], reply["labels"]) == (0.75, [0, 1])
