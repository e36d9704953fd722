"""Finds labels that are probably wrong, by confident learning (Northcutt, Jiang and Chuang 2021)."""

import numpy as np

from scoreline.core.arrays import Bools, Floats, Ints


def suspect_labels(labels: Ints, probabilities: Floats) -> Bools:
    """`labels` are columns of `probabilities`, which must come from a model that was not fitted on these rows.

    A row confidently belongs to a class if it scores at least that class's mean on its own rows. Counting those gives
    how many rows of each label belong to each other class, and that many with the widest margin are marked.
    """
    rows, classes = probabilities.shape
    starts = np.arange(0, probabilities.size, classes)
    own = probabilities.take(starts + labels)
    sizes = np.bincount(labels, minlength=classes)
    # The slack keeps scores that are all equal from falling below their rounded mean.
    thresholds = np.where(sizes > 0, np.bincount(labels, own, classes) / sizes - 1e-9, np.inf)
    likeliest = probabilities.argmax(axis=1)
    best = probabilities.take(starts + likeliest)
    # A row that reaches one threshold counts for that class, and one that reaches several for its likeliest.
    is_counted = best >= thresholds[likeliest]
    unsure = np.flatnonzero(~is_counted & (best >= thresholds.min()))
    reached = probabilities[unsure] >= thresholds
    number = reached.sum(axis=1)
    is_counted[unsure] = number > 0
    likeliest[unsure] = np.where(number == 1, reached.argmax(axis=1), likeliest[unsure])
    joint = np.bincount((labels * classes + likeliest)[is_counted], minlength=classes**2).reshape(classes, classes)
    doubtful = np.flatnonzero(own < best)
    is_suspect = np.zeros(rows, np.bool_)
    for label in np.flatnonzero(sizes > 1).tolist():
        some = doubtful[labels[doubtful] == label]
        counts = _scaled_to(joint[label], sizes[label])
        for other in np.flatnonzero(counts).tolist():
            margins = probabilities[some, other] - own[some]
            ahead = np.flatnonzero(margins > 0)
            is_suspect[some[ahead[np.argsort(-margins[ahead])[: counts[other]]]]] = True
    return is_suspect


def _scaled_to(counts: Ints, total: int) -> Ints:
    """Whole numbers in proportion to `counts` that sum to `total`, by the largest remainders."""
    scaled, remainders = np.divmod(counts * total, counts.sum())
    scaled[np.argsort(-remainders, kind="stable")[: total - scaled.sum()]] += 1
    return np.asarray(scaled)
