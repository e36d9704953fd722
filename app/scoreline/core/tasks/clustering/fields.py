"""The columns of clustering."""

from typing import Annotated, Any, ClassVar, TypeAlias

import numpy as np

from scoreline.core.arrays import Bools
from scoreline.core.columns import Column, Role
from scoreline.core.engine.fields import LABEL_CELLS, Checked, Fields, NumbersOrMatrix, column_of, holding
from scoreline.core.engine.rules import classes, flat
from scoreline.core.errors import Invalid
from scoreline.core.tasks.clustering.rows import Biclusters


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


def _biclusters(value: Any, name: str) -> Biclusters:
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
    Checked(
        _biclusters,
        {
            "type": "object",
            "properties": {"rows": _MEMBERSHIPS, "columns": _MEMBERSHIPS},
            "required": ["rows", "columns"],
            "additionalProperties": False,
        },
    ),
]
Partition: TypeAlias = Annotated[Column | None, Role.KEYS, holding(column_of(*LABEL_CELLS), flat, classes)]


class ClusteringFields(Fields):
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

    y_true: Annotated[Partition, "The true class of each row."] = None
    y_pred: Annotated[
        Partition, "The cluster of each row. Its labels need not be those of `y_true`, nor of the same type."
    ] = None
    features: Annotated[NumbersOrMatrix, "The coordinates of each row."] = None
    a: Annotated[
        BiclusterSet,
        "A set of biclusters. For each, `rows` and `columns` mark with 0 and 1 the part of the data that it covers.",
    ] = None
    b: Annotated[BiclusterSet, "The set of biclusters to compare with `a`."] = None
