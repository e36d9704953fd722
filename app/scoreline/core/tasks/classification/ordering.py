"""Sorts the cases of a binary problem by score, highest first, and finds the runs of equal scores."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from scoreline.core.arrays import Bools, Floats, Ints, Segments


@dataclass(frozen=True)
class Ordering:
    is_positive: NDArray[Any]
    """0 or 1 for each case, in order."""

    starts: Ints | None
    """Where each run of equal scores starts; None when no two are equal."""

    scores: Floats
    """The score of each run."""

    order: Ints | None = None

    def runs_of(self, groups: Segments) -> Segments:
        """Where the runs of each group lie, given where its cases do."""
        return groups if self.starts is None else groups.among(self.starts)


def order_cases(is_positive: Bools, scores: Floats, groups: Segments | None = None) -> Ordering:
    """An ordering that can carry weights along. Groups stay where they are."""
    order = groups.order(-scores) if groups else np.argsort(scores)[::-1].copy()
    ordered = scores[order] + 0.0
    starts = _starts(ordered, groups)
    return Ordering(is_positive[order], starts, ordered if starts is None else ordered[starts], order)


def sort_cases(is_positive: Bools, scores: Floats, groups: Segments | None = None) -> Ordering:
    """An ordering for unweighted cases, from a plain sort, which is several times faster than an indirect one.

    Shifting out a double's sign leaves an integer that rises with its magnitude and has a bit free for the class.
    Negative scores are sorted apart, so the key is exact for every finite double; -0.0 goes with 0.0.
    """
    is_signed = scores.min() < 0
    if is_signed and groups:
        return order_cases(is_positive, scores, groups)
    keys = scores.view(np.uint64) << np.uint64(1)
    keys |= is_positive
    upper = len(keys)
    if is_signed:
        negative = scores < 0
        below = np.flatnonzero(negative)
        upper -= len(below)
        keys = np.concatenate([keys[np.flatnonzero(~negative)], keys[below]])
        keys[upper:].sort()
    # Complements sort in the opposite order, which puts the highest score first with no reversed copy.
    head = keys[:upper]
    np.invert(head, out=head)
    if groups:
        np.invert(groups.sorted(head, 2**64 - 1), out=head)
    else:
        head.sort()
        np.invert(head, out=head)

    classes = keys.astype(np.uint8) & np.uint8(1)
    keys >>= np.uint64(1)
    ordered = keys.view(np.float64)
    np.negative(ordered[upper:], out=ordered[upper:])
    starts = _starts(ordered, groups)
    return Ordering(classes, starts, ordered if starts is None else ordered[starts])


def _starts(ordered: Floats, groups: Segments | None) -> Ints | None:
    opens = np.empty(len(ordered), np.bool_)
    np.not_equal(ordered[1:], ordered[:-1], out=opens[1:])
    opens[groups.starts if groups else 0] = True
    return None if opens.all() else np.flatnonzero(opens)
