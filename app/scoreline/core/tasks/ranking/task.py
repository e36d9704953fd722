"""The declaration of the task: its fields, its rows, its families of metrics and its default set."""

from scoreline.core.engine.task import Task
from scoreline.core.tasks.ranking.dummy import RandomOrder
from scoreline.core.tasks.ranking.fields import RankingFields
from scoreline.core.tasks.ranking.metrics import gains, pairs, recommendations, retrieval
from scoreline.core.tasks.ranking.outline import OUTLINE
from scoreline.core.tasks.ranking.recognition import recognise
from scoreline.core.tasks.ranking.rows.context import Queries
from scoreline.core.tasks.ranking.rows.queries import QueryRows
from scoreline.core.tasks.ranking.rows.rearranged import shuffled


def default_names(context: Queries) -> list[str]:
    whole = ["ndcg", "mean_reciprocal_rank", "mean_average_precision"]
    if "k" in context.shared:
        return [*whole, "precision_at_k", "recall_at_k", "hit_rate"]
    return [*whole, "r_precision", "ndcg@10", "precision@10", "recall@10", "hit_rate@10"]


TASK = Task(
    "ranking",
    RankingFields,
    QueryRows,  # type: ignore[type-abstract]  # Its `build` picks the subclass that suits the input.
    [each.family for each in (gains, retrieval, pairs, recommendations)],
    default_names,
    recognise=recognise,
    dummy=RandomOrder,
    outline=OUTLINE,
    together="query_id",
    losses=("ndcg",),
    shuffle=shuffled,
)
