"""Whether clusters and classes agree on which pairs of rows belong together."""

from typing import Annotated

import numpy as np
from annotated_types import Ge

from scoreline.core.arrays import Floats, whole
from scoreline.core.engine.declaration import Family
from scoreline.core.engine.outcome import Outcome
from scoreline.core.inference.intervals.methods import SCORE
from scoreline.core.limits import REPLY_VALUES
from scoreline.core.tasks.clustering.rows import ClusteringContext
from scoreline.core.tasks.clustering.summaries.contingency import Contingency

family = Family("clustering", columns=("y_true", "y_pred"), weighted=False)


@family.metric(better="higher", bounds=(0, 1), interval=SCORE)
def rand(table: Contingency) -> Floats:
    """The share of pairs of rows that classes and clusters treat alike: together in both, or apart in both."""
    pairs = table.pairs
    return np.where(pairs.fp + pairs.fn == 0, 1.0, (pairs.tp + pairs.tn) / pairs.total)


@family.metric(better="higher", bounds=(-0.5, 1), aliases={"ari": {}}, interval=SCORE)
def adjusted_rand(table: Contingency) -> Floats:
    """The Rand index beyond chance: (index - its mean over random clusters of the same sizes) / (1 - that mean)."""
    pairs = table.pairs
    most = pairs.positives * (pairs.fn + pairs.tn) + pairs.predicted * pairs.negatives
    return np.where(pairs.fp + pairs.fn == 0, 1.0, 2 * (pairs.tp * pairs.tn - pairs.fn * pairs.fp) / most)


@family.metric(better="higher", bounds=(0, 1), interval=SCORE)
def fowlkes_mallows(table: Contingency) -> Floats:
    """The geometric mean of precision and recall over pairs of rows: tp / √((tp + fp)(tp + fn)), and 0 if tp is."""
    pairs = table.pairs
    return np.where(pairs.tp == 0, 0.0, np.sqrt(pairs.tp / pairs.predicted * (pairs.tp / pairs.positives)))


@family.metric(batched=False)
def pair_confusion_matrix(table: Contingency) -> Outcome:
    """Ordered pairs of rows, as [[tn, fp], [fn, tp]]. A pair is positive in one class, and predicted in one cluster."""
    # Python's integers stay exact where 64 bits would overflow.
    weight = table.weight.astype(np.int64).astype(np.int64 if table.weight.sum() < 2**31 else object)
    tp, fp, fn, tn = (weight @ partners.astype(np.int64) for partners in table.partners)
    return Outcome(matrix=np.array([[tn, fp], [fn, tp]], dtype=weight.dtype))


@family.metric(weighted=True, batched=False)
def contingency_matrix(
    table: Contingency,
    context: ClusteringContext,
    *,
    eps: Annotated[float | None, Ge(0), "A number to add to every cell."] = None,
) -> Outcome:
    """The weight that each class (a row, in `labels`) shares with each cluster (a column, in `column_labels`)."""
    REPLY_VALUES.check(len(context.classes) * len(context.clusters), "y_pred")
    weight = whole(table.weight)
    matrix = np.zeros((len(context.classes), len(context.clusters)), weight.dtype)
    matrix.put(table.cells, weight)
    return Outcome(matrix=matrix + eps if eps else matrix, labels=context.classes, column_labels=context.clusters)
