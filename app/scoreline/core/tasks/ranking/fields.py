"""The four inputs of ranking."""

from typing import Annotated, Any, ClassVar, TypeAlias

from scoreline.core.columns import Column, Role
from scoreline.core.engine.fields import Fields, Keys, Numbers, NumbersOrMatrix, column_of, holding
from scoreline.core.engine.rules import numbers
from scoreline.core.tasks.ranking.rows.context import SHARED_OPTIONS
from scoreline.core.tasks.ranking.rows.documents import Exclusions, Judgements, Retrieved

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
