"""The declaration of ranking: its default set, and the words of the page and the report."""

from dataclasses import replace

from scoreline.core.engine.partitions import Partitioning
from scoreline.core.engine.task import (
    AMOUNTS,
    CLASSES,
    NUMBERS,
    Contents,
    Given,
    Layout,
    Made,
    Outline,
    PlainName,
    Question,
    Task,
)
from scoreline.core.names import vocabulary
from scoreline.core.tasks.ranking import metrics
from scoreline.core.tasks.ranking.chance import RandomOrder, shuffled
from scoreline.core.tasks.ranking.fields import Queries, RankingFields
from scoreline.core.tasks.ranking.rows import QueryRows

QUESTIONS = {
    "query_id": Question("Query", CLASSES, is_required=True),
    "y_true": Question("Relevance", (*NUMBERS, "boolean"), is_required=True),
    "y_score": Question("Score", AMOUNTS, is_required=True, higher_means=("Nearer the top", "Further down")),
}

TERMS = {
    "ndcg": PlainName("NDCG", "How near the order is to the best one, with the first places counting most."),
    "mean_reciprocal_rank": PlainName("MRR", "1 if the first relevant item comes first, ½ if second, and so on."),
    "mean_average_precision": PlainName("MAP", "Precision at each relevant item, averaged."),
    "r_precision": PlainName("R-precision", "Precision in as many places as there are relevant items."),
    "precision_at_k": PlainName("Precision", "The share of the first places that hold a relevant item."),
    "recall_at_k": PlainName("Recall", "The share of the relevant items that are in the first places."),
    "hit_rate": PlainName("Hit rate", "The share of queries with a relevant item in the first places."),
}
CONTENTS = Contents(["ndcg@10", "ndcg", "mean_reciprocal_rank", "mean_average_precision"])

OUTLINE = Outline(QUESTIONS, TERMS, lambda _: CONTENTS, ("query", "queries"))


def default_names(context: Queries) -> list[str]:
    whole = ["ndcg", "mean_reciprocal_rank", "mean_average_precision"]
    if "k" in context.shared:
        return [*whole, "precision_at_k", "recall_at_k", "hit_rate"]
    return [*whole, "r_precision", "ndcg@10", "precision@10", "recall@10", "hit_rate@10"]


GRADES = Given("y_true", "grades", vocabulary("relevance relevant rel grade judgement judgment qrel"))
SCORES = Made(
    "y_score",
    "order",
    vocabulary("bm similarity sim cosine ranker reranker"),
    vocabulary("rank position pos distance dist"),
)
LAYOUTS = (
    Layout(
        GRADES, (SCORES,), (Given("query_id", "keys", vocabulary("query qid q search srch keyword anfrage")),), points=3
    ),
    # Users and sessions also make the rows of a classifier's table, so they need items beside them, and count for less.
    Layout(
        GRADES,
        (SCORES,),
        (Given("query_id", "keys", vocabulary("user uid session topic question request")),),
        beside=vocabulary("doc docid docno document item product passage url movie rank position"),
        points=0.75,
    ),
    Layout(replace(GRADES, needs_name=True), (SCORES,), (Given("query_id", "keys"),), points=0.5),
)

TASK = Task(
    "ranking",
    RankingFields,
    QueryRows,
    [metrics.by_gain, metrics.by_relevance, metrics.by_pairs, metrics.across_queries],
    default_names,
    layouts=LAYOUTS,
    dummy=RandomOrder,
    outline=OUTLINE,
    partitioning=Partitioning(together="query_id", stage="queries"),
    losses=("ndcg",),
    shuffle=shuffled,
)
