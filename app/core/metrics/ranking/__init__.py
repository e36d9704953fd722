"""Search, recommenders and multilabel ranking."""

from app.core.metrics.declaration import Task
from app.core.metrics.ranking import gains, pairs, retrieval
from app.core.rows.ranking.frame import Queries
from app.core.rows.ranking.queries import QueryRows


def default_names(frame: Queries) -> list[str]:
    whole = ["ndcg", "mean_reciprocal_rank", "mean_average_precision"]
    if "k" in frame.shared:
        return [*whole, "precision_at_k", "recall_at_k", "hit_rate"]
    return [*whole, "r_precision", "ndcg@10", "precision@10", "recall@10", "hit_rate@10"]


TASK = Task(
    "ranking",
    QueryRows,  # type: ignore[type-abstract]  # Its `build` picks the subclass that suits the input.
    [each.metrics for each in (gains, retrieval, pairs)],
    default_names,
)
