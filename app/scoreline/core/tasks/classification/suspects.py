"""Finds labels that are probably wrong, by confident learning (Northcutt, Jiang and Chuang 2021)."""

import numpy as np

from scoreline.core.arrays import Bools, Floats, Ints


def suspect_labels(labels: Ints, probabilities: Floats) -> Bools:
    """`labels` are columns of `probabilities`, which must come from a model that was not fitted on these rows.

    A row confidently belongs to a class if it scores at least that class's mean on its own rows. Counting those gives
    how many rows of each label belong to each other class, and that many with the widest margin are marked.
    """
    classes = probabilities.shape[1]
    sizes = np.bincount(labels, minlength=classes)
    own = probabilities[np.arange(len(labels)), labels]
    # The slack keeps scores that are all equal from falling below their rounded mean.
    thresholds = np.where(sizes > 0, np.bincount(labels, own, classes) / sizes - 1e-9, np.inf)
    is_suspect = np.zeros(len(labels), np.bool_)
    for label in np.flatnonzero(sizes > 1).tolist():
        rows = np.flatnonzero(labels == label)
        scores = probabilities[rows]
        confident = np.where(scores >= thresholds, scores, -1)
        counts = np.bincount(confident.argmax(axis=1)[confident.max(axis=1) >= 0], minlength=classes)
        counts = (counts * len(rows) / counts.sum()).round().astype(np.intp)
        counts[label] = 0
        for other in np.flatnonzero(counts).tolist():
            widest = np.argpartition(scores[:, label] - scores[:, other], counts[other] - 1)[: counts[other]]
            is_suspect[rows[widest]] = True
    return np.asarray(is_suspect & (own < probabilities.max(axis=1)))
