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
    descending,
    factorise,
    grouping_order,
    owners_of,
)
from scoreline.core.caching import cached_property
from scoreline.core.columns import Column, Role
from scoreline.core.engine.fields import ByQuery, Fields, Keys, Numbers, NumbersOrMatrix, column_of, holding, numbers
from scoreline.core.engine.rows import KEPT, MODEL, Context, Inputs, Rows, required
from scoreline.core.errors import Invalid, Notice, quote, quote_some
from scoreline.core.tasks.ranking.keyed import (
    NOTHING,
    Exclusions,
    Judgements,
    Keyed,
    Qrels,
    Retrieved,
    Run,
    Unjudged,
    rank_by_factors,
    top_by_factors,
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

    lacking: str | None = None
    """The field of the truth, if it was not sent."""

    runs: tuple[tuple[Qrels, Keyed], ...] = field(default=(), compare=False)

    @cached_property
    def catalog(self) -> dict[str, int]:
        """The place of each document that any model retrieves for a judged query, in the order of their ids."""
        lists = (run.queries.get(query, NOTHING) for qrels, run in self.runs for query in qrels.ids)
        return {document: place for place, document in enumerate(sorted(set(chain.from_iterable(lists))))}

    def settle(self, options: dict[str, Any]) -> dict[str, Any]:
        fallback = {"ties": "doc_id" if self.has_ids else "average", "no_relevant": "count", **self.shared}
        settled = {name: fallback.get(name) if value is None else value for name, value in options.items()}
        if options.get("ignore_ties"):
            if options["ties"] == "average":
                raise Invalid("conflicting_options", "Send either ignore_ties, or ties average.", "ignore_ties")
            return {**settled, "ties": "doc_id"}
        if settled.get("ties") == "doc_id" and not self.has_ids:
            detail = "ties is doc_id, which needs the document ids of a run. Use average, or send qrels and run."
            raise Invalid("invalid_option", detail, "ties")
        return settled


def resolve_queries(models: Sequence[Inputs]) -> Queries:
    warnings: list[Notice] = []
    for inputs in models:
        _check_fields(inputs)
        if "qrels" in inputs:
            whose = f"the run of {quote(inputs[MODEL])}" if MODEL in inputs else "run"
            warnings += _repeats(inputs["qrels"].keyed, "qrels")
            warnings += _run_warnings(inputs, whose) if "run" in inputs else _factor_warnings(inputs)
        if _is_worse_than_chance(inputs):
            whose = f" of the model {quote(inputs[MODEL])}" if MODEL in inputs else ""
            message = f"The scores{whose} are clearly worse than chance. The highest ranks first"
            warnings.append(Notice("worse_than_chance", f"{message}, so negate a rank or a distance."))
    return Queries(
        weighted="sample_weight" in models[0],
        warnings=tuple(dict.fromkeys(warnings)),
        shared={name: models[0][name] for name in SHARED_OPTIONS if name in models[0]},
        has_ids=all("run" in inputs for inputs in models),
        lacking=_lacking(models[0]),
        runs=tuple((inputs["qrels"], inputs["run"]) for inputs in models if "run" in inputs),
    )


def _is_worse_than_chance(inputs: Inputs) -> bool:
    """By the correlation r of grade and score within each query. Under a random order its variance is 1 / (n - 1)."""
    if "y_true" not in inputs and "run" not in inputs:
        return False
    # Nearly every real score is cleared by a few items, whatever their queries.
    grades, scores, _ = _first_items(inputs, FEW_ITEMS)
    if not len(grades) or grades @ scores * len(grades) > grades.sum() * scores.sum():
        return False
    grades, scores, queries_of = _first_items(inputs, MANY_ITEMS)
    queries = queries_of()
    sizes = np.bincount(queries)
    grades, scores = (each - (np.bincount(queries, each) / sizes)[queries] for each in (grades, scores))
    spreads = np.sqrt(np.bincount(queries, grades**2) * np.bincount(queries, scores**2))
    varies = spreads > 0
    correlations = np.bincount(queries, grades * scores)[varies] / spreads[varies]
    statistic = correlations @ np.sqrt(sizes[varies] - 1) / np.sqrt(max(len(correlations), 1))
    return bool(statistic < -3 and correlations.mean() < -0.02)


def _first_items(inputs: Inputs, most: int) -> tuple[Floats, Floats, Callable[[], Ints]]:
    """Their grades, their scores, and what gives their queries."""
    if "run" in inputs:
        grades: list[float] = []
        scores: list[float] = []
        lengths = []
        for query, judged in inputs["qrels"].keyed.queries.items():
            retrieved = inputs["run"].queries.get(query, NOTHING)
            grades += map(judged.get, retrieved, repeat(0))
            scores += retrieved.values()
            lengths.append(len(retrieved))
            if len(grades) >= most:
                break
        return np.array(grades, np.float64), np.array(scores, np.float64), lambda: owners_of(np.array(lengths))
    truth: Column = inputs["y_true"]
    score: Column = inputs["y_score"]
    if truth.values.shape != score.values.shape or (truth.is_flat and "query_id" not in inputs):
        return np.empty(0), np.empty(0), lambda: np.empty(0, np.intp)

    def queries() -> Ints:
        if (lengths := truth.row_lengths) is None:
            return factorise(inputs["query_id"].values[:most])[1]
        return owners_of(lengths[: lengths.cumsum().searchsorted(most) + 1])[:most]

    return truth.values.flat[:most], score.values.flat[:most], queries


def _lacking(inputs: Inputs) -> str | None:
    if "qrels" in inputs:
        return "qrels" if isinstance(inputs["qrels"].keyed, Unjudged) else None
    return None if "y_true" in inputs else "y_true"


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


def _listed(ids: Sequence[str]) -> str:
    return f"{len(ids):,} in all: {quote_some(ids)}"


def _repeats(keyed: Keyed, name: str) -> Iterator[Notice]:
    if keyed.repeating:
        message = f"Some queries of {name} list a document twice; its first place counts ({_listed(keyed.repeating)})."
        yield Notice("repeated_document", message)


def _run_warnings(inputs: Inputs, name: str) -> Iterator[Notice]:
    qrels: Qrels = inputs["qrels"]
    run: Keyed = inputs["run"]
    yield from _repeats(run, name)
    if absent := [query for query in qrels.ids if query not in run.queries]:
        message = f"Queries of qrels that are missing from {name} retrieve nothing and score 0 ({_listed(absent)})."
        yield Notice("missing_query", message)
    if unjudged := [query for query in run.queries if query not in qrels.keyed.queries]:
        yield Notice(
            "unjudged_query", f"Queries of {name} that are missing from qrels are left out ({_listed(unjudged)})."
        )


def _factor_warnings(inputs: Inputs) -> Iterator[Notice]:
    qrels: Qrels = inputs["qrels"]
    if (unjudged := len(inputs["user_factors"]) - len(qrels.keyed.queries)) > 0:
        yield Notice("unjudged_query", f"Users that are missing from qrels are left out ({unjudged:,} in all).")
    exclude = inputs["exclude"].queries if "exclude" in inputs else {}
    pairs = zip(qrels.ids, qrels.documents, strict=True)
    if both := [user for user, held_out in pairs if not held_out.keys().isdisjoint(exclude.get(user, NOTHING))]:
        message = f"Some users have an item in both qrels and exclude; it counts as never retrieved ({_listed(both)})."
        yield Notice("excluded_judgement", message)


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
        **dict.fromkeys(("y_pred", "y_scores", "y_proba", "scores", "preds"), "y_score"),
        **dict.fromkeys(("relevance", "target"), "y_true"),
        **dict.fromkeys(("qid", "query", "indexes", "group"), "query_id"),
        **dict.fromkeys(("qrel", "judgements", "judgments"), "qrels"),
        **dict.fromkeys(("top_k", "cutoff"), "k"),
        "relevance_level": "min_relevance",
        **dict.fromkeys(("doc_id", "item"), "item_id"),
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


def all_tied(rows: QueryRows) -> QueryRows:
    """Under `ties: average`, its value is the mean over all orders of each list."""

    def tie(lists: Lists) -> Lists:
        found = lists.found
        return _with(lists, replace(found, above=np.zeros_like(found.above), tied=lists.lengths[found.owners]))

    def level(k: int) -> Candidates:
        candidates = rows.candidates(sys.maxsize)
        return replace(candidates, scores=np.zeros_like(candidates.scores))

    return _relisted(rows.size, lambda by_id: tie(_lists(rows, by_id)), level, rows)


def shuffled(rows: QueryRows, queries: Ints, seed: int) -> QueryRows:
    """Those queries, each with the grades of its retrieved items dealt out anew among its places."""

    def shuffle(by_id: bool) -> Lists:
        generator = np.random.default_rng(seed)
        lists = _lists(rows, by_id).take(queries)
        found = lists.found
        found = replace(found, grades=found.grades[descending(generator.random(len(found.grades)), found.counts)])
        if (found.counts < lists.lengths).any():
            above = _random_places(found, lists.lengths, generator)
            found = replace(found, above=above, tied=np.ones_like(above))
        return _with(lists, found)

    return _relisted(len(queries), shuffle, lambda k: rows.candidates(k).take(queries), rows)


def _lists(rows: QueryRows, by_id: bool) -> Lists:
    return rows.ranking("doc_id" if by_id else "average", None).lists


def _relisted(
    size: int, lists: Callable[[bool], Lists], candidates: Callable[[int], Candidates], like: QueryRows
) -> QueryRows:
    return WholeQueries(like.context, Column(np.arange(size)), like.negative, cache(lists), cache(candidates))


def _with(lists: Lists, found: Placed) -> Lists:
    return Lists(lists.lengths, found if lists.judged is lists.found else lists.judged, found)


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
