"""The four forms of input that ranking takes, and what a request settles once for all its metrics."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import chain, repeat
from typing import Annotated, Any, ClassVar, TypeAlias

import numpy as np

from scoreline.core.arrays import Floats, Ints, factorise, owners_of
from scoreline.core.caching import cached_property
from scoreline.core.columns import Column, Role
from scoreline.core.engine.fields import ByQuery, Fields, Keys, Numbers, NumbersOrMatrix, column_of, holding, numbers
from scoreline.core.engine.rows import MODEL, Context, Inputs, required
from scoreline.core.errors import Invalid, Notice, quote, quote_some
from scoreline.core.tasks.ranking.keyed import NOTHING, Exclusions, Judgements, Keyed, Qrels, Retrieved, Unjudged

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
