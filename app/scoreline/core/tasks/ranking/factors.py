"""Ranks held-out items by the dot product of user and item factors, a block of users at a time."""

from collections.abc import Collection, Iterator
from itertools import chain

import numpy as np

from scoreline.core.arrays import Floats, Ints, descending, spans_of
from scoreline.core.engine.rows import Inputs
from scoreline.core.errors import Invalid, quote
from scoreline.core.limits import TOP_ITEMS
from scoreline.core.tasks.ranking.keyed import NOTHING, Qrels, sizes_of
from scoreline.core.tasks.ranking.lists import Candidates, Lists, Placed

BLOCK_SCORES = 1 << 22
FEW_HELD_OUT = 16
"""Up to this many, a pass over the scores for each is cheaper than ordering their rivals."""


def rank_by_factors(inputs: Inputs) -> Lists:
    qrels: Qrels = inputs["qrels"]
    users, items, biases, excluded, seen_counts = _judged_users(inputs)
    held_out = _rows_named(list(chain.from_iterable(qrels.documents)), len(items), "qrels", "item")

    judged = qrels.judged

    own = np.empty(len(held_out))
    above = np.empty_like(held_out)
    tied = np.empty_like(held_out)
    spans = zip(_score_rows(users, items, biases), spans_of(judged.counts), spans_of(seen_counts), strict=True)
    for scores, held, hidden in spans:
        scores[excluded[hidden]] = -np.inf
        own[held] = scores[held_out[held]]
        above[held], tied[held] = _standing(scores, own[held])
    order = descending(-above.astype(np.float64), judged.counts)
    placed = Placed(judged.counts, judged.grades[order], above[order], tied[order])
    return Lists(len(items) - seen_counts, judged, placed.where(own[order] > -np.inf))


def top_by_factors(inputs: Inputs, k: int) -> Candidates:
    """Each user's `k` best items, and any that tie with the last."""
    users, items, biases, excluded, seen_counts = _judged_users(inputs)
    k = min(k, len(items))
    tops = []
    found = []
    held = 0
    for scores, hidden in zip(_score_rows(users, items, biases), spans_of(seen_counts), strict=True):
        scores[excluded[hidden]] = -np.inf
        tops.append(np.flatnonzero(scores >= max(np.partition(scores, -k)[-k], np.finfo(np.float64).min)))
        found.append(scores[tops[-1]])
        held += len(tops[-1])
        TOP_ITEMS.check(held, "k")
    return Candidates(np.array([len(top) for top in tops]), np.concatenate(tops), np.concatenate(found), len(items))


def _judged_users(inputs: Inputs) -> tuple[Floats, Floats, Floats | None, Ints, Ints]:
    """The factors of the users in qrels and of the items; then the excluded items, and each user's number of them."""
    qrels: Qrels = inputs["qrels"]
    users, items, biases = _factors(inputs)
    exclude = inputs["exclude"].queries if "exclude" in inputs else {}
    _rows_named(exclude, len(users), "exclude", "user")
    users = users[_rows_named(qrels.ids, len(users), "qrels", "user")]
    seen = [exclude.get(user, NOTHING) for user in qrels.ids]
    excluded = _rows_named(list(chain.from_iterable(seen)), len(items), "exclude", "item")
    return users, items, biases, excluded, sizes_of(seen)


def _factors(inputs: Inputs) -> tuple[Floats, Floats, Floats | None]:
    users, items = (inputs[name].values.reshape(len(inputs[name]), -1) for name in ("user_factors", "item_factors"))
    if users.shape[1] != items.shape[1]:
        detail = f"user_factors has {users.shape[1]} columns but item_factors has {items.shape[1]}."
        raise Invalid("shape_mismatch", f"{detail} Send a row for each user and a row for each item.", "item_factors")
    biases = inputs["item_biases"].values if "item_biases" in inputs else None
    if biases is not None and len(biases) != len(items):
        detail = f"item_factors has {len(items)} rows but item_biases has {len(biases)}."
        raise Invalid("length_mismatch", detail, "item_biases")
    greatest = np.abs(users).max(axis=0) @ np.abs(items).max(axis=0) + (0 if biases is None else np.abs(biases).max())
    if not np.isfinite(2 * greatest):
        raise Invalid(
            "not_finite", "The factors are so large that their products overflow. Scale them.", "user_factors"
        )
    return users, items, biases


def _rows_named(ids: Collection[str], size: int, field: str, kind: str) -> Ints:
    rows = dict.fromkeys(ids, 0)
    for text in rows:
        if not (len(text) < 19 and text.isdecimal() and str(int(text)) == text and int(text) < size):
            detail = f"{field} names the {kind} {quote(text)}, but {kind}s are the rows of {kind}_factors"
            raise Invalid("unknown_id", f"{detail}, numbered from 0 to {size - 1}.", field)
        rows[text] = int(text)
    return np.fromiter(map(rows.__getitem__, ids), np.intp, len(ids))


def _score_rows(users: Floats, items: Floats, biases: Floats | None) -> Iterator[Floats]:
    """Each user's score for every item, in a buffer that is used again."""
    copies, originals = _copies(items)
    block = np.empty((min(max(BLOCK_SCORES // len(items), 1), len(users)), len(items)))
    for start in range(0, len(users), len(block)):
        some = users[start : start + len(block)]
        for scores in np.matmul(some, items.T, out=block[: len(some)]):
            if len(copies):
                scores[copies] = scores[originals]
            if biases is not None:
                scores += biases
            yield scores


def _copies(items: Floats) -> tuple[Ints, Ints]:
    """The items that equal an earlier one, and that one. They must tie, and BLAS rounds by position in the matrix."""
    if len(np.unique(items[:, 0])) == len(items):
        return np.empty(0, np.intp), np.empty(0, np.intp)
    whole_rows = np.ascontiguousarray(items + 0.0).view(f"V{items.shape[1] * items.itemsize}")[:, 0]
    _, firsts, codes = np.unique(whole_rows, return_index=True, return_inverse=True)
    copies = np.flatnonzero(firsts[codes] != np.arange(len(items)))
    return copies, firsts[codes[copies]]


def _standing(scores: Floats, own: Floats) -> tuple[Ints | list[np.intp], Ints | list[np.intp]]:
    """How many scores lie above each of `own`, and how many equal it."""
    if len(own) <= FEW_HELD_OUT:
        return [np.count_nonzero(scores > each) for each in own], [np.count_nonzero(scores == each) for each in own]
    rivals = scores.compress(scores >= own.min())
    rivals.sort()
    after = rivals.searchsorted(own, "right")
    return len(rivals) - after, after - rivals.searchsorted(own)
