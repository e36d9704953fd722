"""Metrics that ask only whether an item is relevant. Each formula gives a value for each query."""

from functools import partial
from typing import Annotated

import numpy as np

from scoreline.core.arrays import Floats
from scoreline.core.engine.declaration import Family
from scoreline.core.inference.intervals.methods import Score, Wilson
from scoreline.core.tasks.ranking.metrics.averaging import (
    COLUMNS,
    WHOLE_LIST,
    Cut,
    has_relevant,
    mean_over,
    over_queries,
)
from scoreline.core.tasks.ranking.metrics.ties import first_hit_reward, mean_reward
from scoreline.core.tasks.ranking.rows.lists import Ranking

family = Family(
    "ranking",
    columns=COLUMNS,
    better="higher",
    bounds=(0, 1),
    undefined="every query is skipped",
    apply=partial(mean_over, has_relevant),
    interval=over_queries(Score),
)


@family.metric(aliases={"mrr": {}})
def mean_reciprocal_rank(ranking: Ranking, *, k: Cut = None) -> Floats:
    """The mean over queries of 1 / the rank of the first relevant item, or 0 when none is in the first `k`."""
    return first_hit_reward(ranking, lambda ranks: 1 / ranks, k or WHOLE_LIST)


@family.metric(aliases={"map": {}})
def mean_average_precision(
    ranking: Ranking,
    *,
    k: Cut = None,
    truncate: Annotated[bool, "Divide by at most `k` relevant items, so that a perfect top `k` scores 1."] = False,
) -> Floats:
    """The mean over queries of Σ precision at the rank of each relevant item in the first `k` / all relevant items."""
    hits, (ahead, level), cut = ranking.hits, ranking.peers, k or WHOLE_LIST
    reciprocal = mean_reward(hits, lambda ranks: 1 / ranks, cut)
    precisions = (ahead + 1) * reciprocal
    if hits.has_ties:
        # Each earlier place in a hit's own tie holds another hit with this chance.
        density = (level - 1) / np.maximum(hits.tied - 1, 1)
        precisions += density * (hits.share_within(cut) - (hits.above + 1) * reciprocal)
    relevant = np.minimum(ranking.relevant, cut) if truncate else ranking.relevant
    return np.minimum(hits.total(precisions) / np.maximum(relevant, 1), 1)


@family.metric()
def precision_at_k(ranking: Ranking, *, k: Cut = None) -> Floats:
    """The mean over queries of relevant items in the first `k` / `k`, even when the list is shorter than `k`."""
    hits = ranking.hits
    return hits.total(hits.share_within(k or WHOLE_LIST)) / (k or np.maximum(ranking.lists.lengths, 1))


@family.metric()
def recall_at_k(ranking: Ranking, *, k: Cut = None) -> Floats:
    """The mean over queries of relevant items in the first `k` / all relevant items, retrieved or not."""
    return ranking.per_relevant(ranking.hits.share_within(k or WHOLE_LIST))


@family.metric(interval=over_queries(Wilson))
def hit_rate(ranking: Ranking, *, k: Cut = None) -> Floats:
    """The share of queries with at least one relevant item in the first `k`: trec_eval's success."""
    return np.minimum(first_hit_reward(ranking, lambda ranks: np.ones(ranks.shape), k or WHOLE_LIST), 1)


@family.metric()
def r_precision(ranking: Ranking) -> Floats:
    """The mean over queries of the precision at rank R, where R is the query's number of relevant items."""
    hits = ranking.hits
    return ranking.per_relevant(hits.share_within(ranking.relevant[hits.owners]))


@family.metric()
def bpref(ranking: Ranking) -> Floats:
    """Binary preference: the mean over queries of Σ (1 - min(n, R) / min(N, R)) / R, over retrieved relevant items.

    A query has R relevant items and N judged not relevant, of which n rank above the item. Items that are unjudged, or
    have a negative grade, are passed over.
    """
    hits, judged, found = ranking.hits, ranking.lists.judged, ranking.lists.found
    rejected = judged.where((judged.grades >= 0) & ~ranking.is_relevant(judged)).counts[hits.owners]
    ahead, level = hits.among(found.where((found.grades >= 0) & ~ranking.is_relevant(found)))
    relevant = ranking.relevant[hits.owners]
    # A tie puts 0 to `level` more above a hit, each as likely. In this many of those cases n stays under R.
    under = np.minimum(np.maximum(relevant - ahead, 0), level + 1)
    passed = (under * (ahead + (under - 1) / 2) + (level + 1 - under) * relevant) / (level + 1)
    return ranking.per_relevant(1 - passed / np.maximum(np.minimum(rejected, relevant), 1))
