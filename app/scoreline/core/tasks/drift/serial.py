"""How much correlation between neighbours in time adds to the variance of shares."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from scoreline.core.arrays import tally

FEWEST_BLOCKS = 8
MOST_BINS = 20


def inflation(codes: NDArray[Any], bins: int, *, are_ordered: bool) -> float:
    """By batch means: the variance of a share between blocks of rows, over what independent rows would give it.

    It is the greatest over the common bins, or over the ranges up to each edge, which errs on the safe side.
    """
    blocks = max(math.isqrt(len(codes)) // 2, FEWEST_BLOCKS)
    if (length := len(codes) // blocks) < 2:
        return 1
    common = np.argsort(-tally(codes, bins, None))[:MOST_BINS]
    cut = codes[: blocks * length].reshape(blocks, length)
    marks = [cut == code for code in common] + [cut <= code for code in range(bins - 2) if are_ordered]
    shares = np.array([each.mean(axis=1) for each in marks])
    mean = shares.mean(axis=1)
    ratios = length * shares.var(axis=1, ddof=1) / (mean * (1 - mean))
    return float(ratios.max(where=(mean > 0) & (mean < 1), initial=1))
