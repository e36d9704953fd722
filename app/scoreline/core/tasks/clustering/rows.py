"""The rows of clustering and their geometry: the distances between them, and how each cluster scatters."""

from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass
from typing import Annotated, Any, ClassVar, Literal, Self, TypeAlias

import numpy as np

from scoreline.core.arrays import (
    Bools,
    Floats,
    Ints,
    Label,
    Weights,
    factorise,
    grouping_order,
    near_reciprocal,
    run_starts,
    runs_of,
)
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
from scoreline.core.engine.summaries.base import Summary
from scoreline.core.errors import Invalid
from scoreline.core.limits import CLASSES
from scoreline.core.tasks.classification.classes import spelling_warnings

Biclusters: TypeAlias = dict[str, Bools]
"""For each bicluster, which `rows` and which `columns` of the data it holds."""


@dataclass(frozen=True, kw_only=True)
class ClusteringContext(Context):
    classes: list[Label]
    clusters: list[Label]
    """Ascending, like `classes`. Either is empty when its column was not sent."""

    points: int
    """How many rows have features."""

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
        classes = _labels("y_true", inputs)
        return ClusteringContext(
            weighted="sample_weight" in inputs,
            warnings=tuple(spelling_warnings(classes)),
            classes=classes,
            clusters=_labels("y_pred", inputs),
            points=len(inputs.get("features", ())),
            a=inputs.get("a"),
            b=inputs.get("b"),
        )

    @classmethod
    def build(cls, inputs: Inputs, context: ClusteringContext) -> Self:
        truth = _codes(inputs.get("y_true"), context.classes)
        clusters = _codes(inputs.get("y_pred"), context.clusters)
        features = inputs["features"].values.reshape(len(inputs["features"]), -1) if "features" in inputs else None
        sizes = [len(column) for column in (truth, clusters, features) if column is not None]
        sizes += [each["rows"].shape[1] for each in (context.a, context.b) if each]
        size = required(sizes or None, "y_pred", "Send it with y_true or features; consensus takes a and b.")[0]
        return cls(context, truth, clusters, features, np.arange(size))

    @property
    def width(self) -> int:
        return max(len(self.context.classes), 1) * max(len(self.context.clusters), 1)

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


def _labels(name: str, inputs: Inputs) -> list[Label]:
    if name not in inputs:
        return []
    column: Column = inputs[name]
    CLASSES.check(len(column.distinct[0]), name)
    return column.factors[0]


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
    return {"rows": rows, "columns": columns}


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
        "labels_pred": "y_pred",
        "labels": "y_pred",
        "X": "features",
        "x": "features",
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


DistanceName: TypeAlias = Literal[
    "euclidean", "l2", "sqeuclidean", "manhattan", "cityblock", "l1", "chebyshev", "cosine", "correlation",
    "canberra", "braycurtis", "hamming", "jaccard", "precomputed",
]  # fmt: skip
Bands: TypeAlias = Iterator[tuple[slice, Floats]]
"""Runs of rows, each with its distances to every point. The caller may overwrite them, and must not keep them."""

BY_PRODUCTS = ("euclidean", "l2", "sqeuclidean", "cosine", "correlation")
BAND_CELLS = 1 << 19
ROWS_A_CENTRE = 1024
CANCELLATION = 1e-4
"""A squared distance below this share of the squared lengths that it came from has lost too many digits."""

PARALLEL = 1e-30
"""Unit vectors whose cosine distance is below this differ only by rounding."""


def distances(points: Floats, metric: DistanceName) -> Bands:
    """With `precomputed`, the points are the distances."""
    if metric in ("cosine", "correlation"):
        yield from _cosine(points, centred=metric == "correlation")
    elif metric in BY_PRODUCTS:
        for rows, squares in _squared_euclidean(points):
            yield rows, squares if metric == "sqeuclidean" else np.sqrt(squares, out=squares)
    else:
        for rows in runs_of(len(points), BAND_CELLS // len(points)):
            yield rows, points[rows].copy() if metric == "precomputed" else _directly(points[rows], points, metric)


def _directly(some: Floats, points: Floats, metric: DistanceName) -> Floats:
    from scipy.spatial.distance import cdist

    name: Any = "cityblock" if metric in ("manhattan", "l1") else metric
    return np.asarray(cdist(some, points, name), dtype=np.float64)


def _squared_euclidean(points: Floats) -> Bands:
    """One matrix product gives |x|² - 2 x·y + |y|². That is fast, but cancels for points far from the origin.

    So the origin moves to the middle of each run of rows, and pairs that still cancel are measured directly.
    """
    size, width = points.shape
    height = min(size, max(BAND_CELLS // size, min(width, 256), 4))
    band = np.empty((height, size))
    right = np.ones((width + 2, size))
    for run in runs_of(size, ROWS_A_CENTRE):
        middle = (run.stop - run.start) // 2
        np.subtract(points.T, np.partition(points[run], middle, axis=0)[middle, :, None], out=right[:width])
        lengths = np.einsum("ij,ij->j", right[:width], right[:width], out=right[width])
        for rows in runs_of(run.stop, height, run.start):
            left = np.column_stack([-2 * right[:width, rows].T, right[-1, rows], lengths[rows]])
            squares = np.matmul(left, right, out=band[: len(left)])
            np.fill_diagonal(squares[:, rows], np.inf)
            _mend(squares, CANCELLATION * lengths[rows], points[rows], points)
            np.fill_diagonal(squares[:, rows], 0)
            yield rows, squares


def _mend(squares: Floats, floors: Floats, some: Floats, points: Floats) -> None:
    if not len(doubtful := np.flatnonzero(squares.min(axis=1) < floors)):
        return
    cells = np.flatnonzero(squares < floors[:, None])
    if len(cells) > len(doubtful) * len(points) // 8 + 1000:
        squares[doubtful] = _directly(some[doubtful], points, "sqeuclidean")
        return
    for run in runs_of(len(cells), BAND_CELLS // 8 // points.shape[1]):
        rows, columns = np.divmod(cells[run], len(points))
        gaps = some.take(rows, axis=0) - points.take(columns, axis=0)
        squares[rows, columns] = np.einsum("ij,ij->i", gaps, gaps)


def _cosine(points: Floats, *, centred: bool) -> Bands:
    """Half the squared distance between unit vectors, which keeps the digits that 1 - cos loses at small angles."""
    if centred:
        points = points - points[:, :1]
        points -= points.mean(axis=1, keepdims=True)
    points = points * near_reciprocal(np.abs(points).max(axis=1, keepdims=True))
    lengths = np.sqrt(np.vecdot(points, points))
    is_zero = lengths == 0
    for rows, band in _squared_euclidean(points / np.where(is_zero, 1, lengths)[:, None]):
        band *= 0.5
        band[band < PARALLEL] = 0
        band[is_zero[rows]] = band[:, is_zero] = np.nan if centred else 1
        yield rows, band


MOST_SHUFFLED = 20_000_000

Distance: TypeAlias = Annotated[
    DistanceName, "The distance between two rows. With `precomputed`, `features` is the square matrix of distances."
]


class ByCluster:
    """The rows that have weight, a cluster after another."""

    def __init__(self, clusters: Ints, weights: Weights) -> None:
        counted = np.arange(len(clusters)) if weights is None else np.flatnonzero(weights)
        distinct, codes = factorise(clusters[counted])
        by_cluster = grouping_order(codes, len(distinct))
        self.order = counted[by_cluster]
        self.clusters = codes[by_cluster]
        self.starts = np.flatnonzero(run_starts(self.clusters))
        self.weights = np.ones(len(counted)) if weights is None else weights[self.order]

    def totals(self, values: Floats) -> Floats:
        return np.add.reduceat(values, self.starts)


@dataclass(frozen=True)
class Scatter(Summary):
    """Each cluster's weight, centre and spread. It needs two passes over the rows, so it does not merge."""

    weight: Floats
    anchors: Floats
    offsets: Floats
    """A centre is one of its cluster's points plus an offset, which together hold more digits than their sum could."""

    mean_distance: Floats
    mean_square: Floats
    """Like `mean_distance`, from the centre."""

    @classmethod
    def summarise(cls, rows: ClusterRows, weights: Weights) -> Self:
        ordered = ByCluster(rows.clusters, weights)
        weight = ordered.totals(ordered.weights)
        shares = ordered.weights / weight[ordered.clusters]
        gaps = rows.points.take(ordered.order, axis=0)
        anchors = gaps[ordered.starts]
        gaps -= anchors.take(ordered.clusters, axis=0)
        offsets = ordered.totals(gaps * shares[:, None])
        gaps -= offsets.take(ordered.clusters, axis=0)
        squares = np.einsum("ij,ij->i", gaps, gaps)
        return cls(
            weight, anchors, offsets, ordered.totals(shares * np.sqrt(squares)), ordered.totals(shares * squares)
        )

    def between(self, others: Ints | int) -> Floats:
        """The vector from another cluster's centre to each cluster's."""
        return np.asarray((self.anchors - self.anchors[others]) + (self.offsets - self.offsets[others]))


@dataclass(frozen=True)
class Silhouettes(Summary):
    """The silhouette of each row. Every row depends on all the others, so it does not merge."""

    values: Floats
    mean: float

    @classmethod
    def summarise(
        cls,
        rows: ClusterRows,
        weights: Weights,
        sampling: tuple[int, int] | None = None,
        *,
        metric: Distance = "euclidean",
    ) -> Self:
        """`sampling` is how many rows to draw, and the seed. Rows that are not drawn have no value."""
        if sampling:
            weights = _drawn(len(rows), weights, *sampling)
        ordered = ByCluster(rows.clusters, weights)
        values = np.full(len(rows), np.nan)
        points = rows.points[ordered.order]
        if metric == "precomputed":
            _check_distances(rows)
            points = points[:, rows.places[ordered.order]]
        if not 1 < len(ordered.starts) < ordered.weights.sum():
            return cls(values, np.nan)
        found = _silhouettes(points, ordered, metric)
        values[ordered.order] = found
        return cls(values, float(np.average(found, weights=ordered.weights)))


def _silhouettes(points: Floats, ordered: ByCluster, metric: DistanceName) -> Floats:
    sizes = ordered.totals(ordered.weights)
    is_repeated = (ordered.weights != 1).any()
    within, nearest = np.empty((2, len(points)))
    for rows, band in distances(points, metric):
        own = np.arange(len(band)), ordered.clusters[rows]
        to_itself = band[:, rows].diagonal().copy()
        if is_repeated:
            band *= ordered.weights
        sums = np.add.reduceat(band, ordered.starts, axis=1)
        within[rows] = sums[own] - to_itself
        sums[own] = np.inf
        nearest[rows] = (sums / sizes).min(axis=1)
    others = sizes[ordered.clusters] - 1
    within /= others
    return np.where((others == 0) | (within == nearest), 0, (nearest - within) / np.maximum(within, nearest))


def _drawn(size: int, repeats: Weights, wanted: int, seed: int) -> Weights:
    """How often each row is in a sample without replacement. It is scikit-learn's sample for the same seed."""
    total = size if repeats is None else int(repeats.sum())
    if wanted >= total:
        return repeats
    if total <= max(MOST_SHUFFLED, size):
        drawn = np.random.RandomState(seed).permutation(total)[:wanted]
    else:
        drawn = np.random.default_rng(seed).choice(total, wanted, replace=False)
    if repeats is not None:
        drawn = np.searchsorted(np.cumsum(repeats), drawn, side="right")
    return np.bincount(drawn, minlength=size).astype(np.float64)


def _check_distances(rows: ClusterRows) -> None:
    matrix = rows.features
    height = rows.context.points
    width = matrix.shape[1]
    if height != width:
        detail = f"Precomputed distances are a square matrix, and features has {height} rows left and {width} columns."
        raise Invalid("shape_mismatch", detail, "features")
    if (negative := matrix < 0).any():
        detail = f"features holds the distance {matrix[negative][0]:g}. Distances cannot be negative."
        raise Invalid("out_of_domain", detail, "features", Column(matrix).first_row(negative))
    # A matrix computed in single precision has this much rounding on its diagonal.
    if (apart := matrix[np.arange(len(rows)), rows.places] > 1e-6 * matrix.max()).any():
        detail = "The diagonal of features is not 0. Precomputed values are distances, not similarities."
        raise Invalid("out_of_domain", detail, "features", int(apart.argmax()))
