"""Cuts time into blocks that are long enough for their errors to be nearly independent."""

import numpy as np

from scoreline.core.arrays import Ints, factorise
from scoreline.core.segments import Segments, starts_of

GROWTH = 0.42
"""T distinct times make T to this power blocks, so that both their number and their length grow: 12 in 365 days."""

FEWEST_BLOCKS = 4


def time_blocks(time: Ints, groups: Segments | None = None, parts: int = 1) -> Ints:
    """The block of each row within its group, given the rank of its time. `parts` makes so many times as many."""
    stride = int(time.max()) + 1
    distinct, codes = factorise(groups.owners * stride + time if groups else time)
    lengths = np.bincount(distinct // stride)
    blocks = np.minimum(parts * np.maximum((lengths**GROWTH).round().astype(np.intp), FEWEST_BLOCKS), lengths)
    ranks = np.arange(len(distinct)) - starts_of(lengths).repeat(lengths)
    return np.asarray((ranks * blocks.repeat(lengths) // lengths.repeat(lengths))[codes])
