"""Metrics about the whole order of a list: ROC AUC and multilabel ranking. Each gives a value for each query."""

from functools import partial

import numpy as np

from scoreline.core.arrays import Bools, Floats
from scoreline.core.engine.declaration import Family
from scoreline.core.inference.intervals.methods import Score, SkewedT
from scoreline.core.tasks.ranking.metrics.averaging import COLUMNS, mean_over, mean_with_ties_kept, over_queries
from scoreline.core.tasks.ranking.rows.lists import Ranking

family = Family(
    "ranking",
    columns=COLUMNS,
    bounds=(0, 1),
    undefined="every query is skipped",
    apply=mean_with_ties_kept,
    interval=over_queries(Score),
)


def has_pairs(ranking: Ranking) -> Bools:
    """Whether an order could be wrong: it has a relevant item, and either another kind or a relevant one missing."""
    return np.asarray((ranking.relevant > 0) & ((ranking.others > 0) | (ranking.hits.counts < ranking.relevant)))


def pairs_lost(ranking: Ranking, tie_cost: float) -> Floats:
    """The share of (relevant, other) pairs in the wrong order. A relevant item never retrieved loses all of its own."""
    hits, (ahead, level) = ranking.hits, ranking.peers
    lost = hits.total(hits.above - ahead + tie_cost * (hits.tied - level)) / np.maximum(ranking.others, 1)
    return np.asarray((lost + (ranking.relevant - hits.counts)) / np.maximum(ranking.relevant, 1))


@family.metric(
    better="higher",
    undefined='a query has no relevant item or no other kind, unless "no_relevant": "skip" leaves such queries out',
    apply=partial(mean_over, has_pairs),
    interval=over_queries(Score, has_pairs),
)
def mean_roc_auc(ranking: Ranking) -> Floats:
    """The mean over queries of the share of (relevant, other) pairs in which the relevant item ranks higher.

    The others are all items retrieved or judged that are not relevant. A relevant item never retrieved wins no pair.
    """
    return np.where(has_pairs(ranking), 1 - pairs_lost(ranking, 0.5), np.nan)


@family.metric(
    better="lower",
    bounds=(0, None),
    undefined="a relevant item is never retrieved, or every query is skipped",
    interval=over_queries(SkewedT),
)
def coverage_error(ranking: Ranking) -> Floats:
    """The mean over queries of the rank of the last relevant item, or 0 if there is none. Ties take the worst rank."""
    hits = ranking.hits
    depths = np.zeros(len(hits.counts))
    lasts = (hits.starts + hits.counts - 1)[hits.counts > 0]
    depths[hits.counts > 0] = hits.above[lasts] + hits.tied[lasts]
    return np.where(hits.counts < ranking.relevant, np.nan, depths)


@family.metric(better="higher")
def label_ranking_average_precision(ranking: Ranking) -> Floats:
    """The mean over queries of the mean precision at the rank of each relevant item. Ties take the worst rank.

    As in scikit-learn, a query with nothing relevant scores 1.
    """
    hits, (ahead, level) = ranking.hits, ranking.peers
    return np.where(ranking.relevant > 0, ranking.per_relevant((ahead + level) / (hits.above + hits.tied)), 1)


@family.metric(better="lower")
def label_ranking_loss(ranking: Ranking) -> Floats:
    """The mean over queries of the share of (relevant, other) pairs in which the relevant item does not rank higher.

    As in scikit-learn, a query with no such pair scores 0. A relevant item never retrieved loses every pair.
    """
    return pairs_lost(ranking, 1.0)
