"""Finds labels that are probably wrong, by confident learning (Northcutt, Jiang and Chuang 2021)."""

import numpy as np

from scoreline.core.arrays import Bools, Floats, Ints, grouping_order, spans_of

MOST_TOTAL = 1.051
"""The probabilities of a row sum to less, or the request is refused."""


def suspect_labels(labels: Ints, probabilities: Floats) -> Bools:
    """`labels` are columns of `probabilities`, which must come from a model that was not fitted on these rows.

    A row confidently belongs to a class if it scores at least that class's mean on its own rows. Counting those gives
    how many rows of each label belong to each other class, and that many with the widest margin are marked.
    """
    rows, classes = probabilities.shape
    own = probabilities.take(np.arange(0, probabilities.size, classes) + labels)
    sizes = np.bincount(labels, minlength=classes)
    # The slack keeps scores that are all equal from falling below their rounded mean.
    thresholds = np.where(sizes > 0, np.bincount(labels, own, classes) / sizes - 1e-9, np.inf)
    # No other class can lead in such a row or reach its threshold, which spares most rows a search.
    is_clear = own > max(MOST_TOTAL / 2, MOST_TOTAL - thresholds.min())
    agreeing = np.bincount(labels, is_clear & (own >= thresholds.take(labels)), classes)
    rest = np.flatnonzero(~is_clear)
    is_suspect = np.zeros(rows, np.bool_)
    by_label = rest.take(grouping_order(labels.take(rest), classes))
    for label, span in enumerate(spans_of(np.bincount(labels.take(rest)))):
        some = by_label[span]
        if sizes[label] < 2:
            continue
        scores = np.ascontiguousarray(probabilities.take(some, axis=0).T)
        reached = scores >= thresholds[:, None]
        # A row that reaches one threshold counts for that class, and one that reaches several for its likeliest.
        several = np.flatnonzero(reached.sum(axis=0, dtype=np.int32) > 1)
        reached[:, several] = False
        counts = np.count_nonzero(reached, axis=1) + np.bincount(scores[:, several].argmax(axis=0), minlength=classes)
        counts[label] += agreeing[label]
        counts = _scaled_to(counts, sizes[label])
        for other in np.flatnonzero(counts).tolist():
            margins = scores[other] - scores[label]
            ahead = np.flatnonzero(margins > 0)
            if len(ahead) > counts[other]:
                ahead = ahead[np.argpartition(margins[ahead], -counts[other])[-counts[other] :]]
            is_suspect[some[ahead]] = True
    return is_suspect


def _scaled_to(counts: Ints, total: int) -> Ints:
    """Whole numbers in proportion to `counts` that sum to `total`, by the largest remainders."""
    scaled, remainders = np.divmod(counts * total, counts.sum())
    scaled[np.argsort(-remainders, kind="stable")[: total - scaled.sum()]] += 1
    return np.asarray(scaled)
