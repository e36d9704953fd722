"""The four forms of input that ranking takes. The observation is the query, however many rows it was sent as."""

import sys
from abc import abstractmethod
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cache, partial
from itertools import chain, repeat
from typing import Annotated, Any, ClassVar, Self, TypeAlias

import numpy as np
from numpy.typing import NDArray

from scoreline.core.arrays import (
    Bools,
    Floats,
    Index,
    Ints,
    Segments,
    by_length,
    cells_of,
    descending,
    factorise,
    grouping_order,
    owners_of,
)
from scoreline.core.caching import cached_property
from scoreline.core.columns import Column, Role
from scoreline.core.engine.fields import ByQuery, Fields, Keys, Numbers, NumbersOrMatrix, column_of, holding, numbers
from scoreline.core.engine.rows import KEPT, MODEL, Context, Inputs, Rows, of_model, required
from scoreline.core.errors import Invalid, Notice, quote, quote_some
from scoreline.core.tasks.ranking.keyed import (
    NOTHING,
    Exclusions,
    Factors,
    Judgements,
    Keyed,
    Qrels,
    Retrieved,
    Run,
    Unjudged,
)
from scoreline.core.tasks.ranking.lists import Candidates, Lists, Placed, Ranking, rank_by_scores

SHARED_OPTIONS = ("k", "ties", "min_relevance", "no_relevant")
FEW_ITEMS = 1_000
MANY_ITEMS = 50_000
ARRAYS = ("y_true", "y_score", "query_id")
FACTORS = ("user_factors", "item_factors", "item_biases", "exclude")
INPUTS = (
    "Send y_true and y_score as matrices, or flat with query_id; or qrels with run; "
    "or qrels with user_factors and item_factors."
)


@dataclass(frozen=True, kw_only=True)
class Queries(Context):
    has_ids: bool
    """Whether every ranked item has a document id, to break ties by."""

    lacking: str | None
    """The field of the truth, if it was not sent."""

    runs: Sequence[tuple[Qrels, Keyed]] = field(compare=False)

    @cached_property
    def catalog(self) -> dict[str, int]:
        """The place of each document that any model retrieves for a judged query, in the order of their ids."""
        lists = (run.queries.get(query, NOTHING) for qrels, run in self.runs for query in qrels.ids)
        return {document: place for place, document in enumerate(sorted(set(chain.from_iterable(lists))))}

    def settle(self, options: dict[str, Any]) -> dict[str, Any]:
        settled = self.filled(options, ties="doc_id" if self.has_ids else "average", no_relevant="count")
        if options.get("ignore_ties"):
            if options["ties"] == "average":
                raise Invalid("conflicting_options", "Send either ignore_ties, or ties average.", "ignore_ties")
            return {**settled, "ties": "doc_id"}
        if settled.get("ties") == "doc_id" and not self.has_ids:
            detail = "ties is doc_id, which needs the document ids of a run. Use average, or send qrels and run."
            raise Invalid("invalid_option", detail, "ties")
        return settled


def _is_worse_than_chance(inputs: Inputs) -> bool:
    """By the correlation r of grade and score within each query. Under a random order its variance is 1 / (n - 1)."""
    # Nearly every real score is cleared by a few items, whatever their queries.
    grades, scores, _ = _first_items(inputs, FEW_ITEMS)
    if not len(grades) or grades @ scores * len(grades) > grades.sum() * scores.sum():
        return False
    grades, scores, queries = _first_items(inputs, MANY_ITEMS)
    queries = factorise(queries)[1]
    sizes = np.bincount(queries)
    grades, scores = (each - (np.bincount(queries, each) / sizes)[queries] for each in (grades, scores))
    spreads = np.sqrt(np.bincount(queries, grades**2) * np.bincount(queries, scores**2))
    varies = spreads > 0
    correlations = np.bincount(queries, grades * scores)[varies] / spreads[varies]
    statistic = correlations @ np.sqrt(sizes[varies] - 1) / np.sqrt(max(len(correlations), 1))
    return bool(statistic < -3 and correlations.mean() < -0.02)


def _first_items(inputs: Inputs, most: int) -> tuple[Floats, Floats, Ints]:
    """Their grades, their scores and their queries. There are none if the columns will be refused."""
    grades: list[float] = []
    scores: list[float] = []
    lengths: list[int] = []
    if "run" in inputs:
        for query, judged in inputs["qrels"].keyed.queries.items():
            retrieved = inputs["run"].queries.get(query, NOTHING)
            grades += map(judged.get, retrieved, repeat(0))
            scores += retrieved.values()
            lengths.append(len(retrieved))
            if len(grades) >= most:
                break
    elif (truth := inputs.get("y_true")) is not None and truth.values.shape == inputs["y_score"].values.shape:
        first = truth.values.flat[:most], inputs["y_score"].values.flat[:most]
        if not truth.is_flat:
            return *first, truth.row_lengths[:most].cumsum().searchsorted(np.arange(len(first[0])), "right")
        if "query_id" in inputs:
            return *first, inputs["query_id"].values[:most]
    return np.array(grades, np.float64), np.array(scores, np.float64), owners_of(np.array(lengths, np.intp))


def _check_fields(inputs: Inputs) -> None:
    needed: tuple[str, ...] = ("y_score",) if "y_score" in inputs else ("y_true", "y_score")
    foreign: tuple[str, ...] = ()
    if "run" in inputs:
        needed = ("run", "qrels")
        foreign = (*ARRAYS, *FACTORS)
    elif any(name in inputs for name in FACTORS):
        needed = ("user_factors", "item_factors", "qrels")
        foreign = ARRAYS
    elif "qrels" in inputs:
        needed = ("qrels", "run")
        foreign = ARRAYS
    for name in foreign:
        if name in inputs:
            other = next(each for each in (*needed, *FACTORS) if each in inputs)
            raise Invalid("conflict", f"{name} does not go with {other}. {INPUTS}", name)
    for name in needed:
        required(inputs.get(name), name, INPUTS)


def _warnings(inputs: Inputs) -> Iterator[Notice]:
    _check_fields(inputs)
    if "qrels" in inputs:
        for code, message, queries in _mismatches(inputs):
            if queries:
                yield Notice(code, f"{message} ({len(queries):,} in all: {quote_some(queries)}).")
    if _is_worse_than_chance(inputs):
        message = f"The scores{of_model(inputs)} are clearly worse than chance. The highest ranks first"
        yield Notice("worse_than_chance", f"{message}, so negate a rank or a distance.")


def _mismatches(inputs: Inputs) -> Iterator[tuple[str, str, Sequence[str]]]:
    """The code and message of each warning about keyed data, and the queries that it holds for."""
    qrels: Qrels = inputs["qrels"]
    judged = qrels.keyed.queries
    twice = "list a document twice; its first place counts"
    yield "repeated_document", f"Some queries of qrels {twice}", qrels.keyed.repeating
    if run := inputs.get("run"):
        name = f"the run of {quote(inputs[MODEL])}" if MODEL in inputs else "run"
        yield "repeated_document", f"Some queries of {name} {twice}", run.repeating
        absent = [query for query in qrels.ids if query not in run.queries]
        yield "missing_query", f"Queries of qrels that are missing from {name} retrieve nothing and score 0", absent
        unjudged = [query for query in run.queries if query not in judged]
        yield "unjudged_query", f"Queries of {name} that are missing from qrels are left out", unjudged
    else:
        unjudged = [user for user in map(str, range(len(inputs["user_factors"]))) if user not in judged]
        yield "unjudged_query", "Users that are missing from qrels are left out", unjudged
        exclude = inputs["exclude"].queries if "exclude" in inputs else {}
        both = [user for user in qrels.ids if not judged[user].keys().isdisjoint(exclude.get(user, NOTHING))]
        message = "Some users have an item in both qrels and exclude; it counts as never retrieved"
        yield "excluded_judgement", message, both


NumbersOrLists: TypeAlias = Annotated[
    Column | None, Role.NUMBERS, holding(column_of("number", "string", matrix=True), numbers)
]


class RankingFields(Fields):
    example: ClassVar[dict[str, Any]] = {
        "y_true": [[0, 2, 1, 0], [1, 0, 0, 0], [0, 0, 3, 1]],
        "y_score": [[0.9, 0.8, 0.3, 0.1], [0.7, 0.2, 0.4, 0.1], [0.5, 0.2, 0.5, 0.6]],
    }
    shapes: ClassVar[tuple[str, ...]] = ("queries",)
    predictions: ClassVar[tuple[str, ...]] = ("y_score", "run", "user_factors", "item_factors", "item_biases")
    shared_options: ClassVar[tuple[str, ...]] = SHARED_OPTIONS
    spellings: ClassVar[dict[str, str]] = {
        "y_pred": "y_score",
        "y_scores": "y_score",
        "y_proba": "y_score",
        "scores": "y_score",
        "preds": "y_score",
        "relevance": "y_true",
        "target": "y_true",
        "qid": "query_id",
        "query": "query_id",
        "indexes": "query_id",
        "group": "query_id",
        "qrel": "qrels",
        "judgements": "qrels",
        "judgments": "qrels",
        "top_k": "k",
        "cutoff": "k",
        "relevance_level": "min_relevance",
        "doc_id": "item_id",
        "item": "item_id",
    }

    y_true: Annotated[
        NumbersOrLists,
        "The grade of each item: a row for each query (rows may differ in length), or flat with `query_id`.",
    ] = None
    y_score: Annotated[NumbersOrLists, "The score of each item, shaped like `y_true`. The highest ranks first."] = None
    query_id: Annotated[Keys, "The query of each row. With matrices it only names the rows."] = None
    item_id: Annotated[Keys, "Only for `catalog_coverage`: the item of each flat row."] = None
    qrels: Annotated[
        Judgements,
        ByQuery(
            truth="qrels",
            run="run",
            lists=("qrels", "run", "exclude"),
            key="query_id",
            replaces=("y_true", "y_score"),
            numbered=FACTORS[:3],
            stand_in=lambda queries: Unjudged({query: {} for query in queries}, np.zeros(0), ()),
        ),
        "For each query, `{document: grade}` or a list of relevant documents. Weights and groups follow its order.",
    ] = None
    run: Annotated[Retrieved, "For each query, `{document: score}` or a list of documents in rank order."] = None
    user_factors: Annotated[
        NumbersOrMatrix,
        "A row for each user. `qrels` holds the held-out items, and names users and items by row, from 0.",
    ] = None
    item_factors: Annotated[
        NumbersOrMatrix, "A row for each item. An item's score is its dot product with the user's row."
    ] = None
    item_biases: Annotated[Numbers, "A number to add to each item's score."] = None
    exclude: Annotated[
        Exclusions, "For each user's row, the items to leave out of the ranking, such as those seen in training."
    ] = None


@dataclass(eq=False)
class QueryRows(Rows[Queries]):
    """It holds the whole request, and a slice only says which of the rows it has."""

    keys: Column
    """The query of each row as sent."""

    negative: Bools | None
    """Which rows of `y_true` hold a negative grade; None when none does."""

    chosen: Ints | None = field(default=None, kw_only=True)

    unaligned: ClassVar[frozenset[str]] = frozenset({"user_factors", "item_factors", "item_biases"})

    @classmethod
    def resolve(cls, inputs: Inputs, *others: Inputs) -> Queries:
        models = (inputs, *others)
        has_truth = not isinstance(inputs["qrels"].keyed, Unjudged) if "qrels" in inputs else "y_true" in inputs
        return Queries(
            weighted="sample_weight" in inputs,
            warnings=tuple(dict.fromkeys(chain.from_iterable(map(_warnings, models)))),
            shared={name: inputs[name] for name in SHARED_OPTIONS if name in inputs},
            has_ids=all("run" in model for model in models),
            lacking=None if has_truth else "qrels" if "qrels" in inputs else "y_true",
            runs=[(model["qrels"], model["run"]) for model in models if "run" in model],
        )

    @classmethod
    def build(cls, inputs: Inputs, context: Queries) -> Any:
        if "run" in inputs:
            run = Run(inputs["qrels"], inputs["run"])
            return WholeQueries(
                context, run.qrels, None, cache(run.lists), cache(lambda _: run.candidates(context.catalog))
            )
        if "qrels" in inputs:
            factors = Factors(inputs)
            return WholeQueries(context, factors.qrels, None, cache(factors.lists), cache(factors.candidates))
        return _from_arrays(inputs, context)

    def __len__(self) -> int:
        return len(self.keys if self.chosen is None else self.chosen)

    def take(self, index: Index) -> Self:
        return replace(self, chosen=self._places[index])

    @cached_property
    def _places(self) -> Ints:
        return np.arange(len(self)) if self.chosen is None else self.chosen

    def _own(self, values: NDArray[Any]) -> NDArray[Any]:
        return values if self.chosen is None else values.take(self.chosen)

    @property
    def _samples(self) -> Index:
        """A row of each query."""
        return slice(None)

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
        values = self._own(self.keys.values)[self._samples]
        texts = self.keys.texts
        if values.dtype.kind == "M":
            return list(np.datetime_as_string(values, unit="auto", timezone="UTC").tolist())
        numbers: list[Any] = (values.view(np.int8) if values.dtype == np.bool_ else values).tolist()
        return numbers if texts is None else [texts[code] for code in numbers]

    def ranking(self, ties: str, min_relevance: float | None) -> Ranking:
        if self.context.lacking:
            required(None, self.context.lacking, INPUTS)

        def rank() -> Ranking:
            lists = self.memo((Lists, ties), lambda: self._lists(ties == "doc_id"))
            penalties = [] if self.negative is None else np.flatnonzero(self._own(self.negative)).tolist()
            return Ranking(lists, min_relevance, next(iter(penalties), None))

        return self.memo((Ranking, ties, min_relevance), rank)


@dataclass(eq=False)
class WholeQueries(QueryRows):
    """A row is a query, so a slice picks its lists from those of the whole request and sorts nothing."""

    rank_all: Callable[[bool], Lists]
    all_candidates: Callable[[int], Candidates]

    def keeps_its_order(self, options: Mapping[str, Any], inputs: Inputs) -> bool:
        """Named lists are brought together by their names, which loses the order that their table has."""
        return not (options.get("per_query") and "query_id" in inputs)

    def _lists(self, by_id: bool) -> Lists:
        return self.rank_all(by_id) if self.chosen is None else self.rank_all(by_id).take(self.chosen)

    def candidates(self, k: int) -> Candidates:
        return self.all_candidates(k) if self.chosen is None else self.all_candidates(k).take(self.chosen)


@dataclass(eq=False)
class FlatItems(QueryRows):
    """A row is an item. Queries are in ascending order of id, whatever the order of the rows."""

    grades: Floats
    scores: Floats
    item_ids: Column | None
    groups: Ints | int = 0
    """In a batch of groups, that of each row. A query whose items lie in two groups is a query in each."""

    def apart(self, groups: Segments) -> tuple[Self, Segments]:
        rows = replace(self, groups=groups.owners)
        return rows, Segments(np.bincount(groups.owners[rows._samples]))

    def take(self, index: Index) -> Self:
        return replace(self, chosen=self._places[index], groups=0)

    @cached_property
    def _owners(self) -> Ints:
        ids, codes = self.keys.factors
        if self.chosen is None:
            return codes
        codes = self.groups * len(ids) + self._own(codes)
        # A slice holds few of the codes, and should not pay for their whole span.
        is_sparse = np.ptp(codes) > 4 * len(self)
        return (np.unique(codes, return_inverse=True) if is_sparse else factorise(codes))[1]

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
        """Where the rows stand in the request, a query after another."""
        owners = self._owners
        order = grouping_order(owners, self.size) if (owners[1:] < owners[:-1]).any() else slice(None)
        return order if self.chosen is None else self.chosen[order]

    def _lists(self, by_id: bool) -> Lists:
        return rank_by_scores(self.grades[self._together], self.scores[self._together], self._lengths, by_id)

    def candidates(self, k: int) -> Candidates:
        catalog, items = required(self.item_ids, "item_id", "It says which item each row scores.").factors
        return Candidates(self._lengths, items[self._together], self.scores[self._together], catalog_size=len(catalog))


def _from_arrays(inputs: Inputs, context: Queries) -> QueryRows:
    scores: Column = inputs["y_score"]
    truth: Column = replace(scores, values=np.zeros(scores.values.shape)) if context.lacking else inputs["y_true"]
    negative = truth.rows_with(truth.values < 0) if truth.values.min(initial=0) < 0 else None
    lengths = truth.row_lengths
    scored = scores.row_lengths
    if lengths is None and scored is None:
        hint = "Flat y_true and y_score need the query of each row. For a single query, send them as [[...]]."
        keys: Column = required(inputs.get("query_id"), "query_id", hint)
        return FlatItems(context, keys, negative, truth.values, scores.values, inputs.get("item_id"))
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
        return Candidates(lengths, cells_of(0 * lengths, lengths), scores.values.ravel(), catalog_size=int(lengths[0]))

    rank = cache(partial(rank_by_scores, truth.values.ravel(), scores.values.ravel(), lengths))
    return WholeQueries(context, keys, negative, rank, cache(columns_as_items))


def all_tied(rows: QueryRows) -> QueryRows:
    """Under `ties: average`, its value is the mean over all orders of each list."""

    def tie(lists: Lists) -> Lists:
        found = lists.found
        return lists.placed(replace(found, above=np.zeros_like(found.above), tied=lists.lengths[found.owners]))

    def level(k: int) -> Candidates:
        candidates = rows.candidates(sys.maxsize)
        return replace(candidates, scores=np.zeros_like(candidates.scores))

    return _relisted(rows, rows.size, tie, level)


def shuffled(rows: QueryRows, queries: Ints, seed: int) -> QueryRows:
    """Those queries, each with the grades of its retrieved items dealt out anew among its places."""

    def shuffle(lists: Lists) -> Lists:
        generator = np.random.default_rng(seed)
        lists = lists.take(queries)
        found = lists.found
        found = replace(found, grades=found.grades[descending(generator.random(len(found.grades)), found.counts)])
        if (found.counts < lists.lengths).any():
            above = _random_places(found, lists.lengths, generator)
            found = replace(found, above=above, tied=np.ones_like(above))
        return lists.placed(found)

    return _relisted(rows, len(queries), shuffle, lambda k: rows.candidates(k).take(queries))


def _relisted(
    rows: QueryRows, size: int, relist: Callable[[Lists], Lists], candidates: Callable[[int], Candidates]
) -> QueryRows:
    lists = cache(lambda by_id: relist(rows.ranking("doc_id" if by_id else "average", None).lists))
    return WholeQueries(rows.context, Column(np.arange(size)), rows.negative, lists, cache(candidates))


def _random_places(found: Placed, lengths: Ints, generator: np.random.Generator) -> Ints:
    """Distinct ascending places for the judged items, at a cost that does not grow with the unjudged ones.

    In a random order, the numbers of unjudged items in the gaps are multinomial with uniformly drawn shares.
    """
    places = np.empty(len(found.grades), np.intp)
    for queries, width in by_length(found.counts):
        counts = found.counts[queries]
        steps = np.arange(width)
        real = steps < counts[:, None]
        shares = generator.standard_exponential((len(queries), width + 1))
        shares[:, :-1] *= real
        gaps = generator.multinomial(lengths[queries] - counts, shares / shares.sum(axis=1, keepdims=True))
        places[(found.starts[queries, None] + steps)[real]] = (gaps[:, :-1].cumsum(axis=1) + steps)[real]
    return places
