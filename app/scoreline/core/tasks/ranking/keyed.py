"""Data that is keyed by query and document: judgements, runs, and held-out items under factors. How each is ranked."""

import struct
import sys
from collections.abc import Iterable, Iterator, Mapping, Sequence, Sized
from contextlib import suppress
from dataclasses import dataclass
from itertools import chain, compress, repeat
from typing import Annotated, Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from scoreline.core.arrays import (
    EXACT_INTEGERS,
    Floats,
    Ints,
    cells_of,
    count_leading,
    descending,
    kinds,
    runs_of,
    spans_of,
    starts_of,
)
from scoreline.core.caching import cached_property
from scoreline.core.columns import Column
from scoreline.core.engine.fields import Checked, JsonSchema, any_of
from scoreline.core.engine.rows import Inputs
from scoreline.core.errors import Invalid, quote
from scoreline.core.limits import TOP_ITEMS
from scoreline.core.tasks.ranking.lists import Candidates, JudgedItems, Lists, Placed

Documents: TypeAlias = Mapping[str, float]
"""The grade or the score of each document of one query."""

NOTHING: Documents = {}


@dataclass(frozen=True, eq=False)
class Keyed:
    queries: Mapping[str, Documents]
    numbers: Floats
    """The same grades or scores, end to end."""

    repeating: Sequence[str]
    """The queries that came as a list with a document in it twice."""

    @cached_property
    def sizes(self) -> Ints:
        return sizes_of(self.queries.values())


class Unjudged(Keyed):
    """The queries of a request that has no judgements."""


@dataclass(frozen=True, eq=False, kw_only=True)
class Qrels(Column):
    """The ids of the judged queries in the order sent, as a column, so that weights and groups line up with them."""

    keyed: Keyed

    @cached_property
    def ids(self) -> list[str]:
        return list(map((self.texts or ()).__getitem__, self.values.tolist()))

    @cached_property
    def documents(self) -> list[Documents]:
        return list(map(self.keyed.queries.__getitem__, self.ids))

    @cached_property
    def judged(self) -> JudgedItems:
        return JudgedItems(self.keyed.sizes, self.keyed.numbers).take(self.values)


def sizes_of(queries: Iterable[Sized]) -> Ints:
    return np.fromiter(map(len, queries), np.intp)


def _look_up(tables: Iterable[Documents], wanted: Iterable[Iterable[str]]) -> Floats:
    """What each table gives for its own list of documents, end to end; NaN where it has nothing."""
    found = (map(table.get, ids, repeat(np.nan)) for table, ids in zip(tables, wanted, strict=True))
    return np.fromiter(chain.from_iterable(found), np.float64)


class Run:
    """A run, sorted once. Judged documents are found in it by score, since most of a run is never judged."""

    def __init__(self, qrels: Qrels, run: Keyed) -> None:
        self.qrels = qrels
        judged = qrels.judged
        self.retrieved = [run.queries.get(query, NOTHING) for query in qrels.ids]
        self.lengths = sizes_of(self.retrieved)
        starts = dict(zip(run.queries, starts_of(run.sizes).tolist(), strict=True))
        self.starts = np.array([starts.get(query, 0) for query in qrels.ids])
        self.scores = run.numbers
        self.order = descending(run.numbers, run.sizes)

        scores = _look_up(self.retrieved, qrels.documents)
        is_found = ~np.isnan(scores)
        found = judged.where(is_found)
        scores = scores[is_found]
        order = descending(scores, found.counts)
        lists = run.numbers[self.order], self.starts[found.owners], self.lengths[found.owners]
        above, through = (count_leading(*lists, beats, scores[order]) for beats in (np.greater, np.greater_equal))
        self.found = Placed(found.counts, found.grades[order], above, through - above)

    def lists(self, by_id: bool) -> Lists:
        return Lists(self.lengths, self.qrels.judged, self._untied() if by_id and self.found.has_ties else self.found)

    def candidates(self, catalog: Mapping[str, int]) -> Candidates:
        items = np.fromiter(map(catalog.__getitem__, chain.from_iterable(self.retrieved)), np.intp)
        return Candidates(
            self.lengths, items, self.scores[cells_of(self.starts, self.lengths)], catalog_size=len(catalog)
        )

    def _untied(self) -> Placed:
        """Equal scores in descending order of document id. Only the ties that hold a judged document matter."""
        found = self.found
        opens = (np.diff(found.above, prepend=-1) != 0) | (np.diff(found.owners, prepend=-1) != 0)
        ties = found.where(opens & (found.tied > 1))
        places = cells_of(ties.above, ties.tied)
        offsets = self.starts[ties.owners].repeat(ties.tied)
        sent = (self.order[places + offsets] - offsets).tolist()

        sizes = ties.total(ties.tied.astype(np.float64)).astype(np.intp)
        ids: list[str] = []
        for documents, span in compress(zip(self.retrieved, spans_of(sizes), strict=True), sizes.tolist()):
            ids += map(list(documents).__getitem__, sent[span])
        for span in spans_of(ties.tied):
            ids[span] = sorted(ids[span], reverse=True)

        settled = _look_up(self.qrels.documents, map(ids.__getitem__, spans_of(sizes)))
        grades = found.grades.copy()
        above = found.above.copy()
        is_judged = ~np.isnan(settled)
        grades[found.tied > 1] = settled[is_judged]
        above[found.tied > 1] = places[is_judged]
        return Placed(found.counts, grades, above, np.ones_like(above))


NUMBERS = {int, float, bool}
GREATEST = sys.float_info.max
NUMBER_NAMES = {"qrels": "grade", "run": "score"}
"""What an object gives for each document. Other fields take only lists."""


def _from_list(ids: Iterable[str], field: str) -> Documents:
    """A run is in rank order, and other lists hold what is relevant."""
    distinct = dict.fromkeys(ids, 1)
    return dict(zip(distinct, range(len(distinct), 0, -1), strict=True)) if field == "run" else distinct


def _keyed(value: Any, field: str) -> Keyed:
    number = NUMBER_NAMES.get(field)
    shapes = f"{{document: {number}}} or a list of documents" if number else "a list of items"
    if type(value) is not dict:
        raise Invalid("invalid_type", f"{field} takes an object that gives, for each query, {shapes}.", field)
    queries = dict(value)
    repeating = []
    for query, documents in value.items():
        if type(documents) is str:
            queries[query] = _from_list([documents], field)
        elif type(documents) is list:
            queries[query] = _from_list(_ids(documents, field, query), field)
            if len(queries[query]) < len(documents):
                repeating.append(query)
        elif type(documents) is not dict or not number:
            raise Invalid("invalid_type", f"The query {quote(query)} of {field} must hold {shapes}.", field)
    if (numbers := _finite(queries.values())) is None:
        raise _bad_number(queries, field, number)
    return Keyed(queries, numbers, repeating)


def _ids(documents: list[Any], field: str, query: str) -> Iterable[str]:
    types = set(map(type, documents))
    if types <= {str}:
        return documents
    if types <= {str, int}:
        return map(str, documents)
    for index, item in enumerate(documents):
        if type(item) not in (str, int) and not (
            type(item) is float and item.is_integer() and abs(item) < EXACT_INTEGERS
        ):
            detail = f"The list for the query {quote(query)} of {field} holds {_shown(item)}."
            raise Invalid("invalid_id", f"{detail} A document's id is text or an integer.", field, index)
    return (item if type(item) is str else str(int(item)) for item in documents)


def _finite(queries: Iterable[Documents]) -> Floats | None:
    """All the numbers end to end, or None if any is not a finite number. Unlike NumPy, struct takes no text for one."""
    with suppress(struct.error, OverflowError):
        numbers = np.frombuffer(b"".join([struct.pack(f"{len(each)}d", *each.values()) for each in queries]))
        if np.isfinite(numbers).all():
            return numbers
    return None


def _bad_number(queries: dict[str, Any], field: str, number: str | None) -> Invalid:
    query = next(query for query, documents in queries.items() if _finite([documents]) is None)
    pairs = queries[query].items()
    document, value = next(pair for pair in pairs if type(pair[1]) not in NUMBERS or not abs(pair[1]) <= GREATEST)
    is_missing = value is None or value != value
    code = "missing_value" if is_missing else "not_finite" if type(value) in NUMBERS else "not_a_number"
    detail = f"In {field}, the {number} of {quote(document)} for the query {quote(query)} is {_shown(value)}."
    return Invalid(code, f"{detail} Send a finite number, or leave the document out.", field)


def _shown(value: Any) -> str:
    names = {list: "a list", dict: "an object", type(None): "null", int: "too large"}
    return names.get(type(value)) or quote(value)


def _qrels(value: Any, field: str) -> Qrels:
    keyed = value if isinstance(value, Unjudged) else _keyed(value, field)
    if not keyed.queries:
        raise Invalid("empty", "qrels is empty. Send at least one query.", "qrels")
    return Qrels(np.arange(len(keyed.queries)), list(keyed.queries), keyed=keyed)


def _by_query(*shapes: dict[str, Any]) -> JsonSchema:
    return {"type": "object", "additionalProperties": {"anyOf": [*shapes, {"type": "string"}]}}


NUMBER_OF_EACH = {"type": "object", "additionalProperties": {"type": "number"}}
ID_LIST = {"type": "array", "items": any_of("string", "integer")}

Judgements: TypeAlias = Annotated[Qrels | None, Checked(_qrels, _by_query(NUMBER_OF_EACH, ID_LIST))]
Retrieved: TypeAlias = Annotated[Keyed | None, Checked(_keyed, _by_query(NUMBER_OF_EACH, ID_LIST))]
Exclusions: TypeAlias = Annotated[Keyed | None, Checked(_keyed, _by_query(ID_LIST))]


BLOCK_SCORES = 1 << 22
FEW_HELD_OUT = 16
"""Up to this many, a pass over the scores for each is cheaper than ordering their rivals."""


class Factors:
    """Ranks items by the dot product of user and item factors, a block of users at a time."""

    def __init__(self, inputs: Inputs) -> None:
        self.qrels: Qrels = inputs["qrels"]
        users, items = (inputs[name].values.reshape(len(inputs[name]), -1) for name in ("user_factors", "item_factors"))
        if users.shape[1] != items.shape[1]:
            detail = f"user_factors has {users.shape[1]} columns but item_factors has {items.shape[1]}."
            detail += " Send a row for each user and a row for each item."
            raise Invalid("shape_mismatch", detail, "item_factors")
        self.biases = inputs["item_biases"].values if "item_biases" in inputs else np.zeros(len(items))
        if len(self.biases) != len(items):
            detail = f"item_factors has {len(items)} rows but item_biases has {len(self.biases)}."
            raise Invalid("length_mismatch", detail, "item_biases")
        if not np.isfinite(2 * (np.abs(users).max(axis=0) @ np.abs(items).max(axis=0) + np.abs(self.biases).max())):
            detail = "The factors are so large that their products overflow. Scale them."
            raise Invalid("not_finite", detail, "user_factors")
        exclude = inputs["exclude"].queries if "exclude" in inputs else {}
        _rows_named([exclude], len(users), "exclude", "user")
        self.users = users[_rows_named([self.qrels.ids], len(users), "qrels", "user")]
        self.items = items
        self.seen = [exclude.get(user, NOTHING) for user in self.qrels.ids]

    def lists(self, by_id: bool) -> Lists:
        held_out = _rows_named(self.qrels.documents, len(self.items), "qrels", "item")
        judged = self.qrels.judged
        own = np.empty(len(held_out))
        above = np.empty_like(held_out)
        tied = np.empty_like(held_out)
        for scores, held in zip(self._scores(), spans_of(judged.counts), strict=True):
            own[held] = scores[held_out[held]]
            above[held], tied[held] = _standing(scores, own[held])
        order = descending(-above.astype(np.float64), judged.counts)
        placed = Placed(judged.counts, judged.grades[order], above[order], tied[order])
        return Lists(len(self.items) - sizes_of(self.seen), judged, placed.where(own[order] > -np.inf))

    def candidates(self, k: int) -> Candidates:
        """Each user's `k` best items, and any that tie with the last."""
        k = min(k, len(self.items))
        tops = []
        found = []
        held = 0
        for scores in self._scores():
            tops.append(np.flatnonzero(scores >= max(np.partition(scores, -k)[-k], -GREATEST)))
            found.append(scores[tops[-1]])
            held += len(tops[-1])
            TOP_ITEMS.check(held, "k")
        return Candidates(sizes_of(tops), np.concatenate(tops), np.concatenate(found), catalog_size=len(self.items))

    def _scores(self) -> Iterator[Floats]:
        """Each user's score for every item, in a buffer that is used again. An excluded item has minus infinity."""
        items = self.items
        excluded = _rows_named(self.seen, len(items), "exclude", "item")
        hidden = spans_of(sizes_of(self.seen))
        has_biases = self.biases.any()
        # Equal items must tie, and BLAS rounds by position in the matrix.
        examples, codes = kinds(items[:, 0] if len(np.unique(items[:, 0])) == len(items) else items + 0.0)
        copies = np.flatnonzero(examples[codes] != np.arange(len(items)))
        originals = examples[codes[copies]]
        block = np.empty((min(max(BLOCK_SCORES // len(items), 1), len(self.users)), len(items)))
        for run in runs_of(len(self.users), len(block)):
            some = self.users[run]
            for scores in np.matmul(some, items.T, out=block[: len(some)]):
                scores[copies] = scores[originals]
                if has_biases:
                    scores += self.biases
                scores[excluded[next(hidden)]] = -np.inf
                yield scores


def _rows_named(lists: Iterable[Iterable[str]], size: int, field: str, kind: str) -> Ints:
    ids = list(chain.from_iterable(lists))
    rows = dict.fromkeys(ids, 0)
    for text in rows:
        if not (len(text) < 19 and text.isdecimal() and str(int(text)) == text and int(text) < size):
            detail = f"{field} names the {kind} {quote(text)}, but {kind}s are the rows of {kind}_factors"
            raise Invalid("unknown_id", f"{detail}, numbered from 0 to {size - 1}.", field)
        rows[text] = int(text)
    return np.fromiter(map(rows.__getitem__, ids), np.intp, len(ids))


def _standing(scores: Floats, own: Floats) -> tuple[ArrayLike, ArrayLike]:
    """How many scores lie above each of `own`, and how many equal it."""
    if len(own) <= FEW_HELD_OUT:
        return [np.count_nonzero(scores > each) for each in own], [np.count_nonzero(scores == each) for each in own]
    rivals = scores.compress(scores >= own.min())
    rivals.sort()
    after = rivals.searchsorted(own, "right")
    return len(rivals) - after, after - rivals.searchsorted(own)
