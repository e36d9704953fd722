"""Clustering: how well clusters agree with true classes, by pairs and by information, and how tight they are."""

from dataclasses import dataclass
from typing import Annotated, Literal, Self, TypeAlias

import numpy as np
from annotated_types import Ge, Interval

from scoreline.core.arrays import (
    AnyWeights,
    Bools,
    Floats,
    Ints,
    count_distinct,
    factorise,
    runs_of,
    tally,
    whole,
)
from scoreline.core.caching import cached_property
from scoreline.core.engine.declaration import Family
from scoreline.core.engine.outcome import Outcome
from scoreline.core.engine.rows import required
from scoreline.core.engine.summaries.base import Sample, Summary
from scoreline.core.engine.task import (
    CLASSES,
    NUMBERS,
    Contents,
    Given,
    Layout,
    Made,
    Outline,
    PlainName,
    Question,
    Task,
)
from scoreline.core.errors import Invalid
from scoreline.core.inference.intervals.methods import SCORE
from scoreline.core.limits import REPLY_VALUES, Limit
from scoreline.core.names import vocabulary
from scoreline.core.tasks.classification.confusion import Counts
from scoreline.core.tasks.clustering.rows import (
    ClusteringContext,
    ClusteringFields,
    ClusterRows,
    Distance,
    Scatter,
    Silhouettes,
    distances,
)

ENTROPY_ROUNDING = 16 * np.finfo(np.float64).eps


class Margin:
    """The cells of a contingency table, gathered by class or by cluster."""

    def __init__(self, codes: Ints, weight: Floats) -> None:
        distinct, self.groups = factorise(codes)
        self.totals = tally(self.groups, len(distinct), weight)
        self.weight = weight

    @cached_property
    def entropy(self) -> Floats:
        """The entropy of the groups, in nats."""
        return Margin(np.zeros(self.totals.shape[-1], np.intp), self.totals).entropy_within

    @cached_property
    def entropy_within(self) -> Floats:
        """The entropy of the cells, given their group."""
        totals = self.totals[..., self.groups]
        shares = self.weight / totals
        # A share near 1 has lost the digits that its logarithm needs. The rest of its group still has them.
        is_major = shares > 0.75
        rest = tally(self.groups, self.totals.shape[-1], self.weight * ~is_major)[..., self.groups]
        logarithms = np.log(shares, out=np.zeros_like(shares), where=shares > 0)
        np.log1p(-rest / totals, out=logarithms, where=is_major)
        return np.asarray(0.0 - (self.weight / self.totals.sum(axis=-1, keepdims=True) * logarithms).sum(axis=-1))


@dataclass(frozen=True)
class Contingency(Summary):
    """The weight of each (class, cluster) cell. Only cells that occur are held, so many clusters cost little."""

    width: int
    cells: Ints
    """Class times `width`, plus cluster."""

    weight: Floats

    by_group = True

    @classmethod
    def summarise(cls, rows: ClusterRows, weights: AnyWeights) -> Self:
        width = len(rows.context.clusters)
        if weights is None:
            return cls(width, *count_distinct(rows.classes * width + rows.clusters))
        cells, codes = rows.memo(cls, lambda: factorise(rows.classes * width + rows.clusters))
        return cls(width, cells, tally(codes, len(cells), weights))

    def merge(self, other: Self) -> Self:
        cells, codes = factorise(np.concatenate([self.cells, other.cells]))
        weight = tally(codes, len(cells), np.concatenate([self.weight, other.weight], axis=-1))
        return type(self)(self.width, cells, weight)

    @cached_property
    def classes(self) -> Margin:
        return Margin(self.cells // self.width, self.weight)

    @cached_property
    def clusters(self) -> Margin:
        return Margin(self.cells % self.width, self.weight)

    @cached_property
    def information(self) -> Floats:
        """The mutual information, taken from the smaller entropy so that its rounding is small beside both."""
        classes = self.classes
        clusters = self.clusters
        entropy = np.minimum(classes.entropy, clusters.entropy)
        left = np.where(classes.entropy <= clusters.entropy, clusters.entropy_within, classes.entropy_within)
        return np.where(entropy - left > ENTROPY_ROUNDING * entropy, entropy - left, 0.0)

    @property
    def matches(self) -> Bools:
        """Whether the clusters are the classes under other names."""
        return np.asarray((self.classes.entropy_within == 0) & (self.clusters.entropy_within == 0))

    @cached_property
    def pairs(self) -> Counts:
        """Ordered pairs of rows: positive when they share a class, predicted positive when they share a cluster."""
        return Counts(*((self.weight * partners).sum(axis=-1) for partners in self.partners))

    @property
    def partners(self) -> tuple[Floats, ...]:
        """For a row of each cell, how many others make a tp, fp, fn and tn with it. Sums of these never cancel."""
        classmates, neighbours = (side.totals[..., side.groups] - self.weight for side in (self.classes, self.clusters))
        strangers = self.weight.sum(axis=-1, keepdims=True) - self.weight - classmates - neighbours
        return self.weight - 1, neighbours, classmates, strangers


by_pairs = Family("clustering", columns=("y_true", "y_pred"), weighted=False)


@by_pairs.metric(better="higher", bounds=(0, 1), interval=SCORE)
def rand(table: Contingency) -> Floats:
    """Rand index: the share of pairs of rows that are together in both classes and clusters, or apart in both."""
    pairs = table.pairs
    return np.where(pairs.fp + pairs.fn == 0, 1.0, (pairs.tp + pairs.tn) / pairs.total)


@by_pairs.metric(better="higher", bounds=(-0.5, 1), aliases={"ari": {}}, interval=SCORE)
def adjusted_rand(table: Contingency) -> Floats:
    """Adjusted Rand index: (index - E[index]) / (1 - E[index]), over random clusters of the same sizes.

    It is that of Hubert and Arabie (1985).
    """
    pairs = table.pairs
    most = pairs.positives * (pairs.fn + pairs.tn) + pairs.predicted * pairs.negatives
    return np.where(pairs.fp + pairs.fn == 0, 1.0, 2 * (pairs.tp * pairs.tn - pairs.fn * pairs.fp) / most)


@by_pairs.metric(better="higher", bounds=(0, 1), interval=SCORE)
def fowlkes_mallows(table: Contingency) -> Floats:
    """Fowlkes-Mallows index: tp / √((tp + fp)(tp + fn)) over pairs of rows, and 0 if tp is."""
    pairs = table.pairs
    return np.where(pairs.tp == 0, 0.0, np.sqrt(pairs.tp / pairs.predicted * (pairs.tp / pairs.positives)))


@by_pairs.metric(batched=False)
def pair_confusion_matrix(table: Contingency) -> Outcome:
    """Pair confusion matrix: ordered pairs of rows, as [[tn, fp], [fn, tp]].

    A pair is positive if it lies in one class, and predicted if it lies in one cluster.
    """
    # Python's integers stay exact where 64 bits would overflow.
    weight = table.weight.astype(np.int64).astype(np.int64 if table.weight.sum() < 2**31 else object)
    tp, fp, fn, tn = (weight @ partners.astype(np.int64) for partners in table.partners)
    return Outcome(matrix=np.array([[tn, fp], [fn, tp]], dtype=weight.dtype))


@by_pairs.metric(totals=("matrix",), weighted=True, batched=False)
def contingency_matrix(
    table: Contingency,
    context: ClusteringContext,
    *,
    eps: Annotated[float | None, Ge(0), "A number to add to every cell."] = None,
) -> Outcome:
    """Contingency matrix: the weight in each class (a row, in `labels`) and cluster (in `column_labels`)."""
    REPLY_VALUES.check(len(context.classes) * len(context.clusters), "y_pred")
    weight = whole(table.weight)
    matrix = np.zeros((len(context.classes), len(context.clusters)), weight.dtype)
    matrix.put(table.cells, weight)
    return Outcome(matrix=matrix + eps if eps else matrix, labels=context.classes, column_labels=context.clusters)


by_information = Family("clustering", columns=("y_true", "y_pred"), better="higher", bounds=(0, 1))

Beta: TypeAlias = Annotated[float, Ge(0), "How many times as much completeness counts as homogeneity."]
AverageMethod: TypeAlias = Annotated[
    Literal["arithmetic", "geometric", "min", "max"], "How to average the entropies of the classes and the clusters."
]


@by_information.metric(bounds=(0, None))
def mutual_info(table: Contingency) -> Floats:
    """Mutual information of classes i and clusters j, in nats: Σ p(i, j) log(p(i, j) / (p(i) p(j)))."""
    return table.information


@by_information.metric(aliases={"nmi": {}})
def normalized_mutual_info(table: Contingency, *, average_method: AverageMethod = "arithmetic") -> Floats:
    """Normalised mutual information: MI / the average of the two entropies. It is not adjusted for chance."""
    share = np.where(table.information > 0, table.information / _average_entropy(table, average_method), 0.0)
    return np.where(table.matches, 1.0, np.minimum(share, 1))


@by_information.metric(
    bounds=(None, 1),
    weighted=False,
    batched=False,
    aliases={"ami": {}},
    undefined="average_method is min and every row is alone in its class, or in its cluster",
)
def adjusted_mutual_info(table: Contingency, *, average_method: AverageMethod = "arithmetic") -> float:
    """Adjusted mutual information: (MI - E[MI]) / (average entropy - E[MI]).

    E[MI] is the mean over random clusters of the same sizes.
    """
    classes = table.classes.totals
    clusters = table.clusters.totals
    if table.matches:
        return 1.0
    if np.count_nonzero(classes) == 1 or np.count_nonzero(clusters) == 1:
        return 0.0
    if classes.max() == 1 or clusters.max() == 1:
        # Every random clustering then has the same information, which is the smaller entropy.
        return np.nan if average_method == "min" else 0.0
    expected = expected_information(classes, clusters)
    return float(np.minimum((table.information - expected) / (_average_entropy(table, average_method) - expected), 1))


@by_information.metric()
def homogeneity(table: Contingency) -> Floats:
    """Homogeneity: 1 - H(class | cluster) / H(class). It is 1 where each cluster holds only one class."""
    return _explained(table, table.classes, table.clusters)


@by_information.metric()
def completeness(table: Contingency) -> Floats:
    """Completeness: 1 - H(cluster | class) / H(cluster). It is 1 where each class stays in one cluster."""
    return _explained(table, table.clusters, table.classes)


@by_information.metric(undefined="beta and completeness are 0")
def v_measure(table: Contingency, *, beta: Beta = 1.0) -> Floats:
    """V-measure: (1 + beta) h c / (beta h + c), of homogeneity h and completeness c.

    It is that of Rosenberg and Hirschberg (2007).
    """
    pure = homogeneity(table)
    whole = completeness(table)
    return np.where(pure + whole == 0, 0.0, np.minimum((1 + beta) * pure * whole / (beta * pure + whole), 1))


@by_information.metric(better=None, bounds=(None, None), undefined="beta and completeness are 0")
def homogeneity_completeness_v_measure(table: Contingency, *, beta: Beta = 1.0) -> Outcome:
    """Homogeneity, completeness and V-measure in one table."""
    scores = {
        "homogeneity": homogeneity(table),
        "completeness": completeness(table),
        "v_measure": v_measure(table, beta=beta),
    }
    return Outcome(table={name: np.atleast_1d(score) for name, score in scores.items()})


def _explained(table: Contingency, unknown: Margin, known: Margin) -> Floats:
    return np.where(known.entropy_within == 0, 1.0, table.information / unknown.entropy)


def _average_entropy(table: Contingency, method: str) -> Floats:
    first = table.classes.entropy
    second = table.clusters.entropy
    return {
        "arithmetic": (first + second) / 2,
        "geometric": np.sqrt(first) * np.sqrt(second),
        "min": np.minimum(first, second),
        "max": np.maximum(first, second),
    }[method]


LARGE_MEAN = 1e4
"""From here on, a series in the moments of a cell's count is as good as the sum over its distribution."""

PAIRS_AT_ONCE = 1 << 17
TERMS_AT_ONCE = 1 << 14


def expected_information(class_sizes: Floats, cluster_sizes: Floats) -> float:
    """The mutual information of random clusters of these sizes (Vinh, Epps and Bailey 2010).

    It is Σ E[n log(n / E[n])] / N over the cells, whose counts n are hypergeometric. Equal sizes share their work.
    """
    total = float(class_sizes.sum())
    first, first_repeats = np.unique(class_sizes[class_sizes > 0], return_counts=True)
    second, second_repeats = np.unique(cluster_sizes[cluster_sizes > 0], return_counts=True)
    expected = 0.0
    for run in runs_of(len(first), PAIRS_AT_ONCE // len(second)):
        a, b = np.meshgrid(first[run], second, indexing="ij")
        divergences = _divergences(a.ravel(), b.ravel(), total).reshape(a.shape)
        expected += float(first_repeats[run] @ divergences @ second_repeats)
    return expected / total


def _divergences(a: Floats, b: Floats, total: float) -> Floats:
    """E[n log(n / E[n])] for the overlap n of random sets of sizes a and b."""
    mean = a * b / total
    variance = mean * (total - a) / total * (total - b) / (total - 1)
    third_moment = variance * (total - 2 * a) / total * (total - 2 * b) / (total - 2)
    divergences = variance / (2 * mean) - third_moment / (6 * mean**2) + variance**2 / (4 * mean**3)

    # Less than 1e-14 of the probability lies further from the mean.
    reach = 8 * np.sqrt(variance) + 12
    low = np.maximum(np.maximum(a - (total - b), 0), np.floor(mean - reach))
    widths = np.minimum(np.minimum(a, b), np.ceil(mean + reach)) - low + 1
    small = np.flatnonzero(mean < LARGE_MEAN)
    waiting = small[np.argsort(-widths[small])]
    while len(waiting):
        width = int(widths[waiting[0]])
        some, waiting = np.split(waiting, [TERMS_AT_ONCE // width])
        divergences[some] = _summed(a[some], b[some], total, low[some] + np.arange(width)[:, None])
    return divergences


def _summed(a: Floats, b: Floats, total: float, counts: Floats) -> Floats:
    """Each probability follows from the one before, so there are no large factorials whose logarithms cancel."""
    before = counts[:-1]
    mean = a * b / total
    mass = np.ones_like(counts)
    np.cumprod((a - before) * (b - before) / (counts[1:] * (total - a - b + counts[1:])), axis=0, out=mass[1:])
    # Taking away n - E[n], which is 0 on average, leaves terms that are all positive.
    terms = counts * np.log(np.maximum(counts, 1) / mean) - (counts - mean)
    return np.asarray(np.einsum("ij,ij->j", mass, terms) / mass.sum(axis=0))


by_geometry = Family("clustering", merging=False, columns=("features", "y_pred"), weighted=False, batched=False)

DEGENERATE = "there is only one cluster, or every row is a cluster of its own"
NO_SILHOUETTE = f"{DEGENERATE}, or a distance is 0/0"
COINCIDENT = 1e-14
"""Two centres that are closer than this share of their clusters' spread differ only by rounding."""


@by_geometry.metric(better="higher", bounds=(-1, 1), undefined=NO_SILHOUETTE)
def silhouette(
    sample: Sample[ClusteringContext],
    *,
    metric: Distance = "euclidean",
    sample_size: Annotated[int | None, Ge(1), "Score this many rows, drawn at random, instead of all."] = None,
    random_state: Annotated[int, Interval(ge=0, lt=2**32), "The seed of that draw."] = 0,
) -> float:
    """Silhouette coefficient: the mean over rows of (b - a) / max(a, b). Its time grows with the square of the rows.

    a is a row's mean distance to the rest of its cluster, and b its mean distance to the nearest other cluster.
    A row that is alone in its cluster scores 0.
    """
    sampling = {"sampling": (sample_size, random_state)} if sample_size else {}
    return sample.summary(Silhouettes, metric=metric, **sampling).mean


@by_geometry.metric(bounds=(-1, 1), undefined=NO_SILHOUETTE)
def silhouette_samples(silhouettes: Silhouettes) -> Outcome:
    """Silhouette of each row: (b - a) / max(a, b). Its time grows with the square of the rows."""
    return Outcome(values=silhouettes.values)


@by_geometry.metric(
    better="higher", bounds=(0, None), undefined="there is only one cluster, or no cluster has any spread"
)
def calinski_harabasz(scatter: Scatter) -> float:
    """Calinski-Harabasz index of k clusters: (squares between them / (k - 1)) / (squares within them / (n - k))."""
    size = scatter.weight.sum()
    clusters = len(scatter.weight)
    within = scatter.weight @ scatter.mean_square
    if clusters == 1 or within == 0:
        return np.nan
    centres = scatter.between(int(scatter.weight.argmax()))
    between = scatter.weight @ np.square(centres - scatter.weight @ centres / size).sum(axis=1)
    return float(between / within * (size - clusters) / (clusters - 1))


@by_geometry.metric(
    better="lower",
    bounds=(0, None),
    weighted=True,
    undefined=f"{DEGENERATE}, or two share a centre",
    aliases={"davies_bouldin_score": {}},
)
def davies_bouldin(scatter: Scatter, context: ClusteringContext) -> float:
    """Davies-Bouldin index: the mean over clusters of the largest (s + s') / d to another cluster.

    s and s' are the mean distances of their rows to their centres, and d is the distance between the centres.
    """
    spread = scatter.mean_distance
    clusters = len(scatter.anchors)
    if clusters == 1 or (not context.weighted and clusters == scatter.weight.sum()):
        return np.nan
    rivals = np.empty(clusters, np.intp)
    for rows, band in distances(scatter.between(0), "euclidean"):
        np.divide(spread[rows, None] + spread, band, out=band)
        np.fill_diagonal(band[:, rows], -1)
        rivals[rows] = band.argmax(axis=1)
    ratios = (spread + spread[rivals]) / np.linalg.norm(scatter.between(rivals), axis=1)
    return float(ratios.mean()) if (ratios * COINCIDENT < 1).all() else np.nan


BICLUSTER_PAIRS = Limit(10_000_000, "pairs of biclusters", "Compare smaller sets.")

EXAMPLE = {
    "a": {"rows": [[1, 1, 0], [0, 0, 1]], "columns": [[1, 0], [0, 1]]},
    "b": {"rows": [[0, 1, 1], [1, 0, 0]], "columns": [[0, 1], [1, 0]]},
}


@by_geometry.metric(
    columns=("a", "b"),
    merging=None,
    shapes=(),
    better="higher",
    bounds=(0, 1),
    undefined="both sets hold an empty bicluster",
    example=EXAMPLE,
)
def consensus(
    context: ClusteringContext,
    *,
    similarity: Annotated[Literal["jaccard"], "How two biclusters are compared."] = "jaccard",
) -> float:
    """Consensus score: the total similarity of the best one-to-one matching / the biclusters in the larger set.

    The similarity of two biclusters is the Jaccard index of the cells that they cover.
    """
    from scipy.optimize import linear_sum_assignment

    a = required(context.a, "a")
    b = required(context.b, "b")
    BICLUSTER_PAIRS.check(len(a["rows"]) * len(b["rows"]), "b")
    shared = areas = other_areas = np.ones(())
    for name, first in a.items():
        second = b[name]
        if first.shape[1] != second.shape[1]:
            detail = f"a covers data with {first.shape[1]} {name}, but b covers data with {second.shape[1]}."
            raise Invalid("shape_mismatch", detail, f"b.{name}")
        shared = shared * (first.astype(np.float64) @ second.T.astype(np.float64))
        areas = areas * first.sum(axis=1)
        other_areas = other_areas * second.sum(axis=1)
    similarities = shared / (areas[:, None] + other_areas - shared)
    if np.isnan(similarities).any():
        return np.nan
    return float(similarities[linear_sum_assignment(similarities, maximize=True)].sum() / max(similarities.shape))


QUESTIONS = {
    "y_pred": Question("Cluster", CLASSES, is_required=True),
    "y_true": Question("True class", CLASSES),
    "features": Question("Features", (*NUMBERS, "list"), "The coordinates of each row.", takes_several=True),
}

TERMS = {
    "adjusted_rand": PlainName(
        "Adjusted Rand",
        "Agreement with the classes on which rows belong together.",
        "Where chance gives 0 and a perfect match 1, the clusters agree with the classes at {value}",
    ),
    "adjusted_mutual_info": PlainName(
        "Adjusted mutual information", "What a cluster tells of the class, beyond chance."
    ),
    "normalized_mutual_info": PlainName("Normalised mutual information", "What a cluster tells of the class."),
    "fowlkes_mallows": PlainName("Fowlkes-Mallows", "Precision and recall of the pairs of rows that are put together."),
    "homogeneity": PlainName("Homogeneity", "1 when every cluster holds one class."),
    "completeness": PlainName("Completeness", "1 when every class lies in one cluster."),
    "v_measure": PlainName("V-measure", "Homogeneity and completeness in one figure."),
    "silhouette": PlainName(
        "Silhouette", "From -1 to 1: how much nearer a row is to its own cluster than to the next."
    ),
    "davies_bouldin": PlainName("Davies-Bouldin", "How much neighbouring clusters overlap."),
    "calinski_harabasz": PlainName("Calinski-Harabasz", "The spread between clusters over that within them."),
}
CONTENTS = Contents(["adjusted_rand", "silhouette", "homogeneity", "completeness", "v_measure", "davies_bouldin"])


SILHOUETTE_ROWS = 20_000
"""Silhouette takes time by the square of the rows, so on more it has to be asked for."""


def default_names(context: ClusteringContext) -> list[str]:
    names = []
    if context.classes:
        names += [] if context.weighted else ["adjusted_rand", "adjusted_mutual_info", "fowlkes_mallows"]
        names += ["normalized_mutual_info", "homogeneity", "completeness", "v_measure"]
    if context.points:
        names += ["davies_bouldin"] if context.weighted else ["davies_bouldin", "calinski_harabasz"]
        if not context.weighted and context.points <= SILHOUETTE_ROWS:
            names.append("silhouette")
    if context.a or context.b:
        names.append("consensus")
    return names or ["adjusted_rand"]


LAYOUT = Layout(
    Given("y_true", "classes", is_optional=True),
    (
        Made(
            "y_pred",
            "clusters",
            vocabulary("cluster clusters kmeans means dbscan hdbscan gmm agglomerative leiden louvain"),
        ),
    ),
    keys=(Given("features", "coordinates", is_optional=True),),
    points=0.6,
)

TASK = Task(
    "clustering",
    ClusteringFields,
    ClusterRows,
    [by_pairs, by_information, by_geometry],
    default_names,
    layouts=[LAYOUT],
    outline=Outline(QUESTIONS, TERMS, lambda _: CONTENTS),
)
