"""Chooses the test for each pair of models under one metric, on all the rows, on one group or on a batch of them."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from itertools import combinations
from types import EllipsisType
from typing import Any

import numpy as np

from scoreline.core.arrays import Bools, Floats, weighted_sum
from scoreline.core.engine.declaration import Scorer
from scoreline.core.engine.outcome import Outcome
from scoreline.core.engine.results import Place, Result
from scoreline.core.errors import Invalid
from scoreline.core.inference.comparison.paired_permutation import PERMUTATION, paired_permutation
from scoreline.core.inference.comparison.paired_t import PAIRED_T, paired_t
from scoreline.core.inference.comparison.pairs import Contender, PairSettings, Test, difference_of
from scoreline.core.inference.intervals.analysis import factor_of, plain_scorer
from scoreline.core.inference.intervals.endpoints import Ends, critical, difference_ends, score, wilson
from scoreline.core.inference.intervals.evidence import Evidence, all_rows
from scoreline.core.inference.intervals.method import Method
from scoreline.core.inference.intervals.methods import OrderStatistics, Score, Wilson
from scoreline.core.inference.intervals.spread import Contributions
from scoreline.core.inference.multiplicity import counts_where

FEWEST_IN_A_SAMPLE = 10
FEW_IN_A_SAMPLE = 15
ENOUGH_IN_A_SAMPLE = 30


def tested(
    own: Sequence[Result], place: Place | EllipsisType, evidence: Sequence[Evidence], settings: PairSettings
) -> list[Result]:
    """Each pair's difference in the groups at `place`, given each model's result and its rows in those groups."""
    scorer = own[0].scorer
    if any(each.outcome.value is None for each in own):
        return [untested(scorer, evidence[0].shape) for _ in combinations(own, 2)]
    factor = factor_of(scorer, evidence[0])
    values = {}
    for result, rows in zip(own, evidence, strict=True):
        value = np.asarray(result.outcome.value)[place]
        values[Contender(plain_scorer(result.scorer), np.asarray(value / factor), rows, settings.seed)] = value
    things = evidence[0].things
    # No test is surer than the sign test is when every unit favours one model.
    least = 2 ** (1 - evidence[0].finest.count)
    are_few = least > 1 - settings.level
    results = []
    for a, b in combinations(values, 2):
        difference = np.asarray(values[a] - values[b])
        test = _test(a, b, settings.strict)
        p_value = np.maximum(settings.corrected(test.p_value), np.maximum(least, np.finfo(np.float64).tiny))
        is_tested = np.isfinite(a.value - b.value) & ~np.isnan(p_value) & ~np.isnan(test.low) & (a.evidence.count >= 2)
        # Rows that agree never give an interval of no width.
        is_open = are_few & (test.method != np.array("mcnemar")) | (test.low == 0) & (test.high == 0)
        ends = [np.where(is_open, -np.inf, test.low), np.where(is_open, np.inf, test.high)]
        low, high = factor * np.clip(ends[::-1] if scorer.negated else ends, -a.span, a.span) + 0.0
        p_value, low, high = np.where(
            is_tested, [p_value, np.minimum(low, difference), np.maximum(high, difference)], np.nan
        )
        result = _result(scorer, difference, test._replace(p_value=p_value, low=low, high=high))
        is_lacking = np.isfinite(difference) & ~is_tested
        result.explain("undefined", f"The {things} are too few to test the difference.", is_lacking)
        message = f"There are too few {things} for any difference to be significant."
        result.explain("small_sample", message, is_tested & are_few)
        results.append(result)
    return results


def is_permuted(scorer: Scorer) -> bool:
    """Whether its test scores the models anew many times."""
    method = scorer.metric.interval
    return not isinstance(method, Method) or (method.is_rough and not isinstance(method, OrderStatistics))


def untested(scorer: Scorer, shape: tuple[int, ...]) -> Result:
    return _result(scorer, np.full(shape, np.nan), _no_test(scorer, shape))


def _no_test(scorer: Scorer, shape: tuple[int, ...]) -> Test:
    return Test(np.full(shape, PERMUTATION if is_permuted(scorer) else PAIRED_T, object), *np.full((3, *shape), np.nan))


def _result(scorer: Scorer, difference: Floats, test: Test) -> Result:
    methods = np.broadcast_to(test.method, difference.shape).astype(object)
    analyses = {"low": test.low, "high": test.high, "p_value": test.p_value, "method": methods}
    counts = (test.losses, test.wins) if scorer.metric.better == "lower" else (test.wins, test.losses)
    for name, count in zip(("n_fixed", "n_broken"), counts, strict=True):
        analyses[name] = counts_where(np.isfinite(count + difference) & bool(scorer.metric.better), count)
    return Result(scorer, Outcome(difference), [], analyses, len(difference) if difference.ndim else None)


def _test(a: Contender, b: Contender, settings: PairSettings) -> Test:
    evidence = a.evidence
    method = a.method
    if not (np.isfinite(a.value - b.value) & (evidence.count >= 2)).any():
        return _no_test(a.scorer, evidence.shape)
    if isinstance(method, OrderStatistics) and method.fitting(a.scorer, evidence) is method:
        return mover(a, b, method, settings.level)
    if method and not method.is_rough:
        if a.influence and b.influence:
            return _by_influence(a, b, a.influence, b.influence, settings)
    elif not evidence.shape and (test := paired_permutation(a, b, settings)):
        return test
    return _in_turn(a, b, settings) if evidence.shape else paired_t(a, b, a.jackknife, b.jackknife, settings)


def _by_influence(
    a: Contender, b: Contender, first: Contributions, second: Contributions, settings: PairSettings
) -> Test:
    evidence = a.evidence
    method = a.method
    general = partial(paired_t, a, b, first, second, settings)
    if isinstance(method, Score) and method.is_lopsided:
        return _towards_own_intervals(general(), a, b, first, second, settings.level)
    if not method or evidence.has_units or evidence.context.weighted:
        return general()
    if isinstance(method, Wilson) and method.trials is all_rows:
        return mcnemar(difference_of(a, b), first.values - second.values, a, settings.level)
    if (samples := method.two_samples(a.scorer, evidence)) is None:
        return general()
    test, smaller = delong(difference_of(a, b), first.values - second.values, samples, a, settings.level)
    if ((smaller >= ENOUGH_IN_A_SAMPLE) & np.isfinite(test.p_value)).all():
        return test
    # With few rows in a sample, DeLong's interval is too short. It widens, but never across 0.
    wider = general()
    share = np.clip((ENOUGH_IN_A_SAMPLE - smaller) / (ENOUGH_IN_A_SAMPLE - FEW_IN_A_SAMPLE), 0, 1)
    low = test.low - (test.low <= 0) * share * np.maximum(test.low - wider.low.clip(min=-1), 0)
    high = test.high + (test.high >= 0) * share * np.maximum(wider.high.clip(max=1) - test.high, 0)
    return test._replace(low=low, high=high).unless(np.isnan(test.p_value) | (smaller < FEWEST_IN_A_SAMPLE), wider)


def _in_turn(a: Contender, b: Contender, settings: PairSettings) -> Test:
    found = _no_test(a.scorer, a.evidence.shape)
    columns: tuple[Any, ...] = found[:4]
    for group in np.flatnonzero(np.isfinite(a.value - b.value)):
        one, other = (replace(each, value=each.value[group], evidence=each.evidence.each[group]) for each in (a, b))
        with suppress(Invalid):
            for column, figure in zip(columns, _test(one, other, settings), strict=False):
                column[group] = np.asarray(figure).item()
    return found


def mcnemar(difference: Floats, influence: Floats, a: Contender, level: float) -> Test:
    """The exact binomial test on the rows that count for only one model.

    The difference is the share of such rows times a's lead among them. The interval combines Wilson's for the share
    with Clopper and Pearson's for the lead, so that it leaves out 0 exactly when the test rejects.
    """
    from scipy.special import betainc, betaincinv

    weights = a.evidence.powered().weights
    n = a.evidence.count
    gains = influence * a.for_each_row(n) + a.for_each_row(difference)
    wins = weighted_sum(gains > 0.5, weights)
    losses = weighted_sum(gains < -0.5, weights)
    fewer = np.minimum(wins, losses)
    more = np.maximum(wins, losses)
    p_value = np.where(more > fewer + 1, np.minimum(2 * betainc(more, fewer + 1, 0.5), 1), 1)
    share = (wins + losses) / n
    least, most = wilson(share, n, critical(level))

    def lower_end(ahead: Floats, behind: Floats) -> Floats:
        lead = (ahead - behind) / np.maximum(ahead + behind, 1)
        bound = np.where(ahead > 0, 2 * betaincinv(ahead, behind + 1, (1 - level) / 2) - 1, -1)
        reach = np.where(bound > 0, share - least, most - share)
        return np.asarray(share * lead - np.hypot(share * (lead - bound), bound * reach))

    return Test("mcnemar", p_value, lower_end(wins, losses), -lower_end(losses, wins), wins, losses)


def delong(difference: Floats, influence: Floats, samples: Bools, a: Contender, level: float) -> tuple[Test, Floats]:
    """DeLong, DeLong and Clarke-Pearson (1988), and the size of the smaller sample. No test where nothing varies."""
    from scipy.special import ndtr

    weights = a.evidence.powered().weights
    squares = influence * influence
    sizes = np.stack([weighted_sum(side, weights) for side in (samples, ~samples)])
    sums = np.stack([weighted_sum(squares * side, weights) for side in (samples, ~samples)])
    error = np.sqrt((sums * sizes / (sizes - 1)).sum(axis=0))
    smaller = sizes.min(axis=0)
    error = np.where((error > 1e-14) & (smaller > 1), error, np.nan)
    reach = critical(level) * error
    return Test("delong", 2 * ndtr(-np.abs(difference) / error), difference - reach, difference + reach), smaller


def mover(a: Contender, b: Contender, method: OrderStatistics, level: float) -> Test:
    """Zou and Donner's (2008) combination of the two models' own intervals.

    A quantile moves in steps, which no standard error describes, but its own interval does.
    """
    from scipy.special import ndtr

    def located(model: Contender) -> tuple[Contributions, Ends]:
        influence, (low, high) = method.located(model.scorer, model.value, model.evidence, level)
        rows = Contributions.of_rows(influence, a.evidence)
        # Values that are all alike leave their quantile no doubt. Too few rows for it leave it unbounded.
        doubt = np.where(rows.spread.error > 0, np.inf, 0)
        low, high = np.where(np.isnan(low), [model.value - doubt, model.value + doubt], [low, high])
        return rows, (low, high)

    first, ends_a = located(a)
    second, ends_b = located(b)
    # Two rows' worth of disagreement stands for what a sample of rows that agree has not seen.
    correlation = np.minimum(first.correlation(second), 1 - 2 / a.evidence.size.rows)
    low, high = difference_ends(a.value, ends_a, b.value, ends_b, correlation)
    difference = difference_of(a, b)
    errors = np.where(difference == 0, 0, difference / (difference - np.where(difference > 0, low, high)))
    return Test("mover", 2 * ndtr(-np.abs(errors) * critical(level)), low, high)


def _towards_own_intervals(
    test: Test, a: Contender, b: Contender, first: Contributions, second: Contributions, level: float
) -> Test:
    """Where the rows flatter both models, their difference looks both smaller and surer. Their own intervals know that.

    So the end away from 0, on which no verdict rests, is averaged with MOVER's if that is further.
    """
    ends_a = score(a.value, first.spread, a.size, a.bounds, level)
    ends_b = score(b.value, second.spread, a.size, a.bounds, level)
    low, high = difference_ends(a.value, ends_a, b.value, ends_b, first.correlation(second))
    difference = difference_of(a, b)
    return test._replace(
        low=np.where(difference < 0, np.fmin(test.low, (test.low + low) / 2), test.low),
        high=np.where(difference > 0, np.fmax(test.high, (test.high + high) / 2), test.high),
    )
