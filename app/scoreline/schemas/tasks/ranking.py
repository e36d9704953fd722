"""The four inputs of ranking."""

from typing import Annotated, Any, ClassVar, TypeAlias

from scoreline.core.columns import Column, Role
from scoreline.core.tasks.ranking.rows.context import SHARED_OPTIONS
from scoreline.schemas.columns import Keys, Numbers, NumbersOrMatrix, holding, numbers, shown_as
from scoreline.schemas.keyed import Exclusions, Judgements, Retrieved
from scoreline.schemas.tasks.base import TaskFields

NumbersOrLists: TypeAlias = Annotated[
    Column | None, Role.NUMBERS, holding(numbers), shown_as(["number", "string"], matrix=True)
]


class RankingFields(TaskFields):
    example: ClassVar[dict[str, Any]] = {
        "y_true": [[0, 2, 1, 0], [1, 0, 0, 0], [0, 0, 3, 1]],
        "y_score": [[0.9, 0.8, 0.3, 0.1], [0.7, 0.2, 0.4, 0.1], [0.5, 0.2, 0.5, 0.6]],
    }
    predictions: ClassVar[tuple[str, ...]] = ("y_score", "run", "user_factors", "item_factors", "item_biases")
    shared_options: ClassVar[tuple[str, ...]] = SHARED_OPTIONS
    spellings: ClassVar[dict[str, str]] = {
        **dict.fromkeys(("y_pred", "y_scores", "y_proba", "scores", "preds"), "y_score"),
        **dict.fromkeys(("relevance", "target"), "y_true"),
        **dict.fromkeys(("qid", "query", "indexes", "group"), "query_id"),
        **dict.fromkeys(("qrel", "judgements", "judgments"), "qrels"),
        **dict.fromkeys(("top_k", "cutoff"), "k"),
        "relevance_level": "min_relevance",
        "ignore_ties": "ties",
    }

    y_true: NumbersOrLists = None
    """The grade of each item: a row for each query (rows may differ in length), or flat with `query_id`."""

    y_score: NumbersOrLists = None
    """The score of each item, shaped like `y_true`. The highest ranks first."""

    query_id: Keys = None
    """The query of each row. With matrices it only names the rows."""

    qrels: Judgements = None
    """For each query, `{document: grade}` or a list of relevant documents. Weights and groups follow its order."""

    run: Retrieved = None
    """For each query, `{document: score}` or a list of documents in rank order."""

    user_factors: NumbersOrMatrix = None
    """A row for each user. `qrels` holds the held-out items, and names users and items by row, from 0."""

    item_factors: NumbersOrMatrix = None
    """A row for each item. An item's score is its dot product with the user's row."""

    item_biases: Numbers = None
    """A number to add to each item's score."""

    exclude: Exclusions = None
    """For each user's row, the items to leave out of the ranking, such as those seen in training."""
