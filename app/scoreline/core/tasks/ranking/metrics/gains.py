"""Discounted cumulative gain."""

from functools import partial
from typing import Annotated, Literal, TypeAlias

import numpy as np
from annotated_types import Gt

from scoreline.core.arrays import Floats
from scoreline.core.engine.declaration import Family
from scoreline.core.errors import Invalid
from scoreline.core.inference.intervals.methods import Score, SkewedT
from scoreline.core.tasks.ranking.metrics.averaging import (
    COLUMNS,
    WHOLE_LIST,
    Cut,
    has_relevant,
    mean_over,
    over_queries,
)
from scoreline.core.tasks.ranking.metrics.ties import mean_reward
from scoreline.core.tasks.ranking.rows.lists import Placed, Ranking

family = Family("ranking", columns=COLUMNS, better="higher", apply=partial(mean_over, has_relevant))

Gain: TypeAlias = Annotated[
    Literal["linear", "exponential"], "The gain of an item: its grade (`linear`), or 2^grade - 1 (`exponential`)."
]
IgnoreTies: TypeAlias = Annotated[
    bool, "As in scikit-learn, put the later of two tied items first. It is `ties: doc_id`, with positions for ids."
]
LogBase: TypeAlias = Annotated[float, Gt(1), "The base of the logarithm that discounts a rank. It cancels in ndcg."]


def exponential(grades: Floats, shift: Floats | float = 0.0) -> Floats:
    """(2^grade - 1) / 2^shift, in a form that neither overflows on the way nor cancels for a grade near 0."""
    return np.where(
        grades < 1, np.expm1(grades * np.log(2)) * np.exp2(-shift), np.exp2(grades - shift) - np.exp2(-shift)
    )


def discounted(items: Placed, gains: Floats, k: int | None) -> Floats:
    discounts = mean_reward(items, lambda ranks: 1 / np.log2(ranks + 1), k or WHOLE_LIST)
    return items.total(np.where(discounts > 0, gains * discounts, 0))


@family.metric(
    undefined="every query is skipped, or the gains pass the range of float64", interval=over_queries(SkewedT)
)
def dcg(
    ranking: Ranking, *, k: Cut = None, log_base: LogBase = 2, gain: Gain = "linear", ignore_ties: IgnoreTies = False
) -> Floats:
    """Discounted cumulative gain: the mean over queries of Σ gain / log(rank + 1), over the first `k` ranks.

    A negative grade has no gain in `qrels`, as in trec_eval, and is a penalty in `y_true`, as in scikit-learn.
    """
    items = ranking.gainful
    gains = items.grades if gain == "linear" else exponential(items.grades)
    return discounted(items, gains, k) * float(np.log2(log_base))


@family.metric(bounds=(0, 1), undefined="every query is skipped", interval=over_queries(Score))
def ndcg(
    ranking: Ranking, *, k: Cut = None, log_base: LogBase = 2, gain: Gain = "linear", ignore_ties: IgnoreTies = False
) -> Floats:
    """The mean over queries of DCG / the DCG of the best order of all judged items, retrieved or not, both at `k`.

    A query with no gain scores 0. A negative grade has no gain in `qrels`, and is refused in `y_true`.
    """
    if ranking.first_penalty is not None:
        detail = "ndcg needs grades of 0 or more, and y_true holds a negative one. Send 0 for an item with no gain."
        raise Invalid("out_of_domain", detail, "y_true", ranking.first_penalty)
    ideal = ranking.ideal
    top = np.ones(len(ideal.counts))
    top[ideal.counts > 0] = ideal.grades[ideal.above == 0]

    def scaled(items: Placed) -> Floats:
        """Gains are taken against the query's greatest, so that no grade is too large or too small."""
        scale = top[items.owners]
        return discounted(items, items.grades / scale if gain == "linear" else exponential(items.grades, scale), k)

    best = scaled(ideal)
    return np.minimum(scaled(ranking.gainful) / np.where(best > 0, best, 1), 1)
