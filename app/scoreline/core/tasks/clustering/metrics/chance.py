"""The mutual information that random clusters of the same sizes would have (Vinh, Epps and Bailey 2010)."""

import numpy as np

from scoreline.core.arrays import Floats

LARGE_MEAN = 1e4
"""From here on, a series in the moments of a cell's count is as good as the sum over its distribution."""

PAIRS_AT_ONCE = 1 << 17
TERMS_AT_ONCE = 1 << 14


def expected_information(class_sizes: Floats, cluster_sizes: Floats) -> float:
    """Σ E[n log(n / E[n])] / N over the cells, whose counts n are hypergeometric. Equal sizes share their work."""
    total = float(class_sizes.sum())
    (first, first_repeats), (second, second_repeats) = (
        np.unique(sizes[sizes > 0], return_counts=True) for sizes in (class_sizes, cluster_sizes)
    )
    expected, step = 0.0, max(1, PAIRS_AT_ONCE // len(second))
    for start in range(0, len(first), step):
        a, b = np.meshgrid(first[start : start + step], second, indexing="ij")
        divergences = _divergences(a.ravel(), b.ravel(), total).reshape(a.shape)
        expected += float(first_repeats[start : start + step] @ divergences @ second_repeats)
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
    before, mean, mass = counts[:-1], a * b / total, np.ones_like(counts)
    np.cumprod((a - before) * (b - before) / (counts[1:] * (total - a - b + counts[1:])), axis=0, out=mass[1:])
    # Taking away n - E[n], which is 0 on average, leaves terms that are all positive.
    terms = counts * np.log(np.maximum(counts, 1) / mean) - (counts - mean)
    return np.asarray(np.einsum("ij,ij->j", mass, terms) / mass.sum(axis=0))
