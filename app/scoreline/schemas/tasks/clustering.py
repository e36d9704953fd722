"""The columns of clustering."""

from typing import Annotated, Any, ClassVar, TypeAlias

import numpy as np
from pydantic import PlainValidator, ValidationInfo, WithJsonSchema

from scoreline.core.arrays import Bools
from scoreline.core.columns import Column, Role
from scoreline.core.errors import Invalid
from scoreline.core.tasks.clustering.rows import Biclusters
from scoreline.schemas.columns import LABEL_CELLS, NumbersOrMatrix, classes, flat, holding, shown_as
from scoreline.schemas.tasks.base import TaskFields


def _memberships(matrix: Any, name: str) -> Bools:
    shape = f"{name} takes a matrix of 0 and 1, with a list of the same length for each bicluster."
    if not isinstance(matrix, list) or not matrix:
        raise Invalid("invalid_type", shape, name)
    marks = []
    for index, row in enumerate(matrix):
        if not isinstance(row, list) or not row or len(row) != len(matrix[0]):
            raise Invalid("ragged", shape, name, index)
        try:
            cells = np.frombuffer(bytearray(row), np.uint8)
        except (TypeError, ValueError):
            cells = np.array([cell if cell in (0, 1) else np.nan for cell in row])
        marks.append(cells == 1)
        if not (marks[-1] | (cells == 0)).all():
            raise Invalid("invalid_value", f"{name} marks members with 0 and 1, and takes no indices.", name, index)
    return np.array(marks)


def _biclusters(value: Any, info: ValidationInfo) -> Biclusters:
    name = info.field_name
    if not isinstance(value, dict) or value.keys() != {"rows", "columns"}:
        raise Invalid("invalid_type", f'{name} takes {{"rows": [[0, 1, ...], ...], "columns": [[1, ...], ...]}}.', name)
    rows, columns = (_memberships(value[part], f"{name}.{part}") for part in ("rows", "columns"))
    if len(rows) != len(columns):
        detail = f"{name}.rows has {len(rows)} biclusters but {name}.columns has {len(columns)}."
        raise Invalid("length_mismatch", detail, f"{name}.columns")
    return Biclusters(rows, columns)


_MEMBERSHIPS = {
    "type": "array",
    "items": {"type": "array", "items": {"anyOf": [{"type": "integer", "enum": [0, 1]}, {"type": "boolean"}]}},
}
BiclusterSet: TypeAlias = Annotated[
    Biclusters | None,
    PlainValidator(_biclusters),
    WithJsonSchema(
        {
            "type": "object",
            "properties": {"rows": _MEMBERSHIPS, "columns": _MEMBERSHIPS},
            "required": ["rows", "columns"],
            "additionalProperties": False,
        }
    ),
]
Partition: TypeAlias = Annotated[Column | None, Role.KEYS, holding(flat, classes), shown_as(LABEL_CELLS)]


class ClusteringFields(TaskFields):
    example: ClassVar[dict[str, Any]] = {
        "y_true": ["a", "a", "a", "b", "b", "b"],
        "y_pred": [0, 0, 1, 1, 2, 2],
        "features": [[0, 0], [0, 1], [3, 2], [4, 3], [7, 7], [8, 6]],
    }
    predictions: ClassVar[tuple[str, ...]] = ("y_pred",)
    spellings: ClassVar[dict[str, str]] = {
        "labels_true": "y_true",
        **dict.fromkeys(("labels_pred", "labels"), "y_pred"),
        **dict.fromkeys(("X", "x"), "features"),
    }

    y_true: Partition = None
    """The true class of each row."""

    y_pred: Partition = None
    """The cluster of each row. Its labels need not be those of `y_true`, nor of the same type."""

    features: NumbersOrMatrix = None
    """The coordinates of each row."""

    a: BiclusterSet = None
    """A set of biclusters. For each, `rows` and `columns` mark with 0 and 1 the part of the data that it covers."""

    b: BiclusterSet = None
    """The set of biclusters to compare with `a`."""
