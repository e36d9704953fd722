"""The rows of a ranking request. The observation is the query, however many rows it was sent as."""

from abc import abstractmethod
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache, partial
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import NDArray

from scoreline.core.arrays import Bools, Floats, Index, Ints, Segments, factorise, grouping_order
from scoreline.core.caching import cached_property
from scoreline.core.columns import Column
from scoreline.core.engine.rows import KEPT, Inputs, Rows, required
from scoreline.core.errors import Invalid, Notice, quote
from scoreline.core.tasks.ranking.factors import rank_by_factors, top_by_factors
from scoreline.core.tasks.ranking.fields import INPUTS, Queries, resolve_queries
from scoreline.core.tasks.ranking.keyed import Run
from scoreline.core.tasks.ranking.lists import Candidates, Lists, Ranking, rank_by_scores


@dataclass(eq=False)
class QueryRows(Rows[Queries]):
    keys: Column
    """The query of each row as sent."""

    negative: Bools | None
    """Which rows of `y_true` hold a negative grade; None when none does."""

    unaligned: ClassVar[frozenset[str]] = frozenset({"user_factors", "item_factors", "item_biases"})

    @classmethod
    def resolve(cls, inputs: Inputs, *others: Inputs) -> Queries:
        return resolve_queries([inputs, *others])

    @classmethod
    def build(cls, inputs: Inputs, context: Queries) -> Any:
        if "run" in inputs:
            run = Run(inputs["qrels"], inputs["run"])
            return WholeQueries(
                context, run.qrels, None, cache(run.lists), cache(lambda _: run.candidates(context.catalog))
            )
        if "qrels" in inputs:
            ranked = cache(lambda _: rank_by_factors(inputs))
            top = cache(partial(top_by_factors, inputs))
            return WholeQueries(context, inputs["qrels"], None, ranked, top)
        return _from_arrays(inputs, context)

    def __len__(self) -> int:
        return len(self.keys)

    @property
    @abstractmethod
    def query_keys(self) -> Column:
        """The key of each query, in the order of the observations."""

    @abstractmethod
    def _lists(self, by_id: bool) -> Lists: ...

    @abstractmethod
    def candidates(self, k: int) -> Candidates:
        """At least the items that may be among the first `k` of each query."""

    def remarks_beside(self, others: Sequence[Self]) -> Iterator[Notice]:
        relevant = self.ranking("average", None).relevant
        if any((other.ranking("average", None).relevant != relevant).any() for other in others):
            message = (
                "The models' rows hold different relevant items, and each is scored against its own, so recall, MAP "
                "and NDCG do not count what it missed. Send qrels, and a run for each model."
            )
            yield Notice("unequal_judgements", message)

    @property
    def ids(self) -> list[Any]:
        values = self.query_keys.values
        texts = self.query_keys.texts
        if values.dtype.kind == "M":
            return list(np.datetime_as_string(values, unit="auto", timezone="UTC").tolist())
        numbers: list[Any] = (values.view(np.int8) if values.dtype == np.bool_ else values).tolist()
        return numbers if texts is None else [texts[code] for code in numbers]

    def ranking(self, ties: str, min_relevance: float | None) -> Ranking:
        if self.context.lacking:
            required(None, self.context.lacking, INPUTS)

        def rank() -> Ranking:
            lists = self.memo((Lists, ties), lambda: self._lists(ties == "doc_id"))
            return Ranking(lists, min_relevance, self._first_negative())

        return self.memo((Ranking, ties, min_relevance), rank)

    def _first_negative(self) -> int | None:
        return int(self.negative.argmax()) if self.negative is not None and self.negative.any() else None

    def _taken(self, index: Index, **fields: Any) -> Self:
        keys = Column(self.keys.values[index], self.keys.texts)
        return replace(self, keys=keys, negative=None if self.negative is None else self.negative[index], **fields)


@dataclass(eq=False)
class WholeQueries(QueryRows):
    """A row is a query, so a slice picks its lists from those of the whole request and sorts nothing."""

    rank_all: Callable[[bool], Lists]
    all_candidates: Callable[[int], Candidates]
    chosen: Ints | None = None

    def take(self, index: Index) -> Self:
        return self._taken(index, chosen=self._places[index])

    def keeps_its_order(self, options: Mapping[str, Any], inputs: Inputs) -> bool:
        """Named lists are brought together by their names, which loses the order that their table has."""
        return not (options.get("per_query") and "query_id" in inputs)

    @cached_property
    def _places(self) -> Ints:
        return np.arange(len(self)) if self.chosen is None else self.chosen

    @property
    def query_keys(self) -> Column:
        return self.keys

    def _lists(self, by_id: bool) -> Lists:
        return self.rank_all(by_id) if self.chosen is None else self.rank_all(by_id).take(self.chosen)

    def candidates(self, k: int) -> Candidates:
        return self.all_candidates(k) if self.chosen is None else self.all_candidates(k).take(self.chosen)


@dataclass(eq=False)
class FlatItems(QueryRows):
    """A row is an item. Queries are in ascending order of id, whatever the order of the rows."""

    codes: Ints
    """Numbers that rise with the query's id."""

    grades: Floats
    scores: Floats
    item_ids: Column | None
    """Those of the whole request, which is the catalog of every slice."""

    chosen: Ints | None = None

    def take(self, index: Index) -> Self:
        chosen = None if self.item_ids is None else self._places[index]
        return self._taken(
            index, codes=self.codes[index], grades=self.grades[index], scores=self.scores[index], chosen=chosen
        )

    @cached_property
    def _places(self) -> Ints:
        return np.arange(len(self)) if self.chosen is None else self.chosen

    def apart(self, groups: Segments) -> tuple[Self, Segments]:
        """A query whose items lie in two groups is a query in each."""
        rows = replace(self, codes=groups.owners * (int(self.codes.max()) + 1) + self.codes)
        return rows, Segments(np.bincount(groups.owners[rows._samples]))

    @cached_property
    def _owners(self) -> Ints:
        # A slice holds few of the codes, and should not pay for their whole span.
        is_sparse = np.ptp(self.codes) > 4 * len(self)
        return (np.unique(self.codes, return_inverse=True) if is_sparse else factorise(self.codes))[1]

    @cached_property
    def _lengths(self) -> Ints:
        return np.bincount(self._owners)

    @cached_property
    def _samples(self) -> Ints:
        """The first row of each query."""
        rows = np.empty(self.size, np.intp)
        rows[self._owners[::-1]] = np.arange(len(self))[::-1]
        return rows

    @property
    def size(self) -> int:
        return len(self._lengths)

    @property
    def query_keys(self) -> Column:
        return self.keys.take(self._samples)

    def by_observation(self, values: NDArray[Any], name: str) -> NDArray[Any]:
        of_queries: NDArray[Any] = values[self._samples]
        if (varies := of_queries[self._owners] != values).any():
            row = int(varies.argmax())
            detail = f"{name} applies to whole queries, but it varies within {quote(self.ids[self._owners[row]])}."
            raise Invalid("varies_within_query", f"{detail} Give every row of a query the same value.", name, row)
        return of_queries

    def by_row(self, values: NDArray[Any]) -> NDArray[Any]:
        return values.take(self._owners)

    @cached_property
    def _together(self) -> Index:
        owners = self._owners
        return grouping_order(owners, self.size) if (owners[1:] < owners[:-1]).any() else slice(None)

    def _lists(self, by_id: bool) -> Lists:
        return rank_by_scores(self.grades[self._together], self.scores[self._together], self._lengths, by_id)

    def candidates(self, k: int) -> Candidates:
        catalog, items = required(self.item_ids, "item_id", "It says which item each row scores.").factors
        items = items if self.chosen is None else items[self.chosen]
        return Candidates(self._lengths, items[self._together], self.scores[self._together], len(catalog))


def _from_arrays(inputs: Inputs, context: Queries) -> QueryRows:
    scores: Column = inputs["y_score"]
    truth: Column = replace(scores, values=np.zeros(scores.values.shape)) if context.lacking else inputs["y_true"]
    negative = truth.rows_with(truth.values < 0) if truth.values.min(initial=0) < 0 else None
    lengths = truth.row_lengths
    scored = scores.row_lengths
    if lengths is None and scored is None:
        hint = "Flat y_true and y_score need the query of each row. For a single query, send them as [[...]]."
        keys: Column = required(inputs.get("query_id"), "query_id", hint)
        return FlatItems(context, keys, negative, keys.factors[1], truth.values, scores.values, inputs.get("item_id"))
    if lengths is None or scored is None:
        detail = "y_true and y_score must both be matrices with a row for each query, or both be flat."
        raise Invalid("shape_mismatch", detail, "y_score")
    if (differs := lengths != scored).any():
        row = int(differs.argmax())
        detail = f"A row of y_true has {lengths[row]} values but that row of y_score has {scored[row]}."
        raise Invalid("length_mismatch", detail, "y_score", row)
    keys = inputs["query_id"] if "query_id" in inputs else Column(inputs.get(KEPT, np.arange(len(truth))))
    if "query_id" in inputs and len(keys.factors[0]) < len(keys):
        detail = "A row of a matrix is a whole query, so query_id cannot repeat. For a row an item, send flat columns."
        raise Invalid("repeated_query", detail, "query_id")

    def columns_as_items(k: int) -> Candidates:
        if scores.lengths is not None or "item_id" in inputs:
            detail = "Items are the columns of a matrix whose rows have one length. Or send flat columns with item_id."
            raise Invalid("shape_mismatch", detail, "item_id" if "item_id" in inputs else "y_score")
        return Candidates.of_matrix(scores.values.ravel(), lengths)

    rank = cache(partial(rank_by_scores, truth.values.ravel(), scores.values.ravel(), lengths))
    return WholeQueries(context, keys, negative, rank, cache(columns_as_items))
