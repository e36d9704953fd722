"""Exact means over all orders of tied items, in the manner of McSherry and Najork (2008)."""

from collections.abc import Callable

import numpy as np

from scoreline.core.arrays import Floats, Ints
from scoreline.core.segments import by_length
from scoreline.core.tasks.ranking.rows.lists import Placed, Ranking

Reward = Callable[[Ints], Floats]
"""What each rank, counted from 1, is worth."""


def mean_reward(items: Placed, reward: Reward, cut: int) -> Floats:
    """The mean reward of the ranks that each item may take. Ranks past `cut` earn nothing."""
    if not items.has_ties:
        return reward(items.above + 1) * (items.above < cut)
    first = np.minimum(items.above, cut)
    last = np.minimum(items.above + items.tied, cut)
    rewards = np.concatenate([[0.0], reward(np.arange(1, last.max(initial=0) + 1))])
    # A difference of running sums loses the digits of a deep rank, so what each addition rounded off is summed too.
    sums = rewards.cumsum()
    lost = np.concatenate([[0.0], rewards[1:] - (sums[1:] - sums[:-1])]).cumsum()
    return np.asarray(((sums[last] - sums[first]) + (lost[last] - lost[first])) / items.tied)


def first_hit_reward(ranking: Ranking, reward: Reward, cut: int) -> Floats:
    """The mean reward of the rank of each query's first relevant item. Ranks past `cut` earn nothing."""
    hits = ranking.hits
    queries = hits.counts.nonzero()[0]
    firsts = hits.starts[queries]
    above, values = hits.above[firsts], np.zeros(len(hits.counts))
    values[queries] = reward(above + 1) * (above < cut)
    if not hits.has_ties:
        return values
    tied, relevant = hits.tied[firsts], ranking.peers[1][firsts]
    reach = np.minimum(tied - relevant + 1, np.maximum(cut - above, 0)) * (tied > relevant)
    for some, width in by_length(reach):
        steps = np.arange(width)
        # The chance that a place holds a relevant item, given that no earlier place of the tie did.
        hazard = relevant[some, None] / np.maximum(tied[some, None] - steps, relevant[some, None])
        chance = hazard * (steps < reach[some, None])
        chance[:, 1:] *= (1 - hazard[:, :-1]).cumprod(axis=1)
        earned = (chance * reward(above[some, None] + steps + 1)).sum(axis=1)
        # Where the cut leaves every order whole, the chances sum to 1 but for rounding.
        values[queries[some]] = earned / np.where(reach[some] > (tied - relevant)[some], chance.sum(axis=1), 1)
    return values
