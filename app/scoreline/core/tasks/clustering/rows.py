"""The fields of clustering, and its rows: the codes of true classes and of clusters, and each row's features."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace
from typing import Annotated, Any, ClassVar, Self, TypeAlias

import numpy as np

from scoreline.core.arrays import Bools, Floats, Index, Ints, Label, near_reciprocal
from scoreline.core.caching import cached_property
from scoreline.core.columns import Column, Role
from scoreline.core.engine.fields import (
    LABEL_CELLS,
    Checked,
    Fields,
    NumbersOrMatrix,
    classes,
    column_of,
    flat,
    holding,
)
from scoreline.core.engine.rows import Context, Inputs, Pairing, Rows, required
from scoreline.core.errors import Invalid
from scoreline.core.limits import CLASSES
from scoreline.core.tasks.classification.classes import spelling_warnings


@dataclass(frozen=True, eq=False)
class Biclusters:
    """For each bicluster, which rows and which columns of the data it holds."""

    rows: Bools
    columns: Bools


@dataclass(frozen=True, kw_only=True)
class ClusteringContext(Context):
    classes: list[Label]
    clusters: list[Label]
    """Ascending, like `classes`. Either is empty when its column was not sent."""

    features_shape: tuple[int, int] | None
    a: Biclusters | None
    b: Biclusters | None


@dataclass(eq=False)
class ClusterRows(Rows[ClusteringContext]):
    truth: Ints | None
    sent_clusters: Ints | None
    sent_features: Floats | None
    places: Ints
    """Where each row stood in the request, which is its column in a matrix of distances."""

    @classmethod
    def resolve(cls, inputs: Inputs, *others: Inputs) -> ClusteringContext:
        if "a" in inputs or "b" in inputs:
            for name in ("group_by", "count", "unit"):
                if name in inputs:
                    raise Invalid("conflict", f"{name} applies to rows, and not to the biclusters a and b.", name)
        classes = _labels("y_true", [inputs])
        features: Column | None = inputs.get("features")
        return ClusteringContext(
            weighted="sample_weight" in inputs,
            warnings=tuple(spelling_warnings(classes)),
            classes=classes,
            clusters=_labels("y_pred", [inputs, *others]),
            features_shape=None if features is None else (len(features), features.values[0].size),
            a=inputs.get("a"),
            b=inputs.get("b"),
        )

    @classmethod
    def build(cls, inputs: Inputs, context: ClusteringContext) -> Self:
        truth = _codes(inputs.get("y_true"), context.classes)
        clusters = _codes(inputs.get("y_pred"), context.clusters)
        features = inputs["features"].values.reshape(len(inputs["features"]), -1) if "features" in inputs else None
        sizes = [len(column) for column in (truth, clusters, features) if column is not None]
        sizes += [each.rows.shape[1] for each in (context.a, context.b) if each]
        size = required(sizes or None, "y_pred", "Send it with y_true or features; consensus takes a and b.")[0]
        return cls(context, truth, clusters, features, np.arange(size))

    def __len__(self) -> int:
        return len(self.places)

    @property
    def width(self) -> int:
        return max(len(self.context.classes), 1) * max(len(self.context.clusters), 1)

    def take(self, index: Index) -> Self:
        truth, clusters = (None if sent is None else sent[index] for sent in (self.truth, self.sent_clusters))
        features = None if self.sent_features is None else self.sent_features[index]
        return replace(self, truth=truth, sent_clusters=clusters, sent_features=features, places=self.places[index])

    def sides(self, columns: Collection[str], options: Mapping[str, Any]) -> Pairing | None:
        """Where a metric has no true classes, each row's features are its truth."""
        if "y_pred" not in columns or options.get("metric") == "precomputed":
            return None
        context = self.context
        by_features = "features" in columns

        def join(truth: Any, clusters: Ints) -> ClusterRows:
            classes, features = (None, truth) if by_features else (truth, None)
            return ClusterRows(context, classes, clusters, features, np.arange(len(clusters)))

        truth = self.features if by_features else self.classes
        return self.memo((Pairing, by_features), lambda: Pairing(truth, self.clusters, join))

    def swappable(self, columns: Collection[str], options: Mapping[str, Any]) -> None:
        """The ids of one clustering mean nothing in another."""

    @property
    def classes(self) -> Ints:
        return required(self.truth, "y_true", "This metric compares the clusters with true classes.")

    @property
    def clusters(self) -> Ints:
        return required(self.sent_clusters, "y_pred", "It holds the cluster of each row.")

    @property
    def features(self) -> Floats:
        return required(self.sent_features, "features", "This metric measures distances between the rows.")

    @cached_property
    def points(self) -> Floats:
        """The features, rescaled exactly if their squares could overflow or vanish. No metric minds their scale."""
        largest = np.maximum(self.features.max(), -self.features.min())
        return self.features if 1e-30 < largest < 1e30 else self.features * near_reciprocal(largest)


def _labels(name: str, models: list[Inputs]) -> list[Label]:
    columns: list[Column] = [inputs[name] for inputs in models if name in inputs]
    CLASSES.check(max((len(column.distinct[0]) for column in columns), default=0), name)
    found = [column.factors[0] for column in columns]
    labels = found[0] if len(found) == 1 else sorted(set().union(*found), key=lambda label: (type(label) is str, label))
    CLASSES.check(len(labels), name)
    return labels


def _codes(column: Column | None, labels: list[Label]) -> Ints | None:
    if column is None:
        return None
    found, positions = column.factors
    if len(found) == len(labels):
        return positions
    codes = {label: code for code, label in enumerate(labels)}
    return np.array([codes[label] for label in found])[positions]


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
