"""Clustering rows: the codes of true classes and of clusters, and each row's features."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from scoreline.core.arrays import Bools, Floats, Index, Ints, Label, near_reciprocal
from scoreline.core.caching import cached_property
from scoreline.core.columns import Column
from scoreline.core.engine.rows import Context, Inputs, Rows, Sides, required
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
        truth, clusters = _codes(inputs.get("y_true"), context.classes), _codes(inputs.get("y_pred"), context.clusters)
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

    def sides(self, columns: Collection[str], options: Mapping[str, Any]) -> Sides | None:
        """Where a metric has no true classes, each row's features are its truth."""
        if "y_pred" not in columns or options.get("metric") == "precomputed":
            return None
        context, by_features = self.context, "features" in columns

        def join(truth: Any, clusters: Ints) -> ClusterRows:
            classes, features = (None, truth) if by_features else (truth, None)
            return ClusterRows(context, classes, clusters, features, np.arange(len(clusters)))

        truth = self.features if by_features else self.classes
        return self.memo((Sides, by_features), lambda: Sides(truth, self.clusters, join))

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
    found: list[list[Any]] = [inputs[name].factors[0] for inputs in models if name in inputs]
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
