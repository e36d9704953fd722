"""The two paired tests with closed forms. Both assume independent rows of equal weight."""

import math
from dataclasses import dataclass
from functools import partial
from typing import Any, cast

import numpy as np

from scoreline.core.arrays import Bools, weighted_sum
from scoreline.core.engine.observations import Observations
from scoreline.core.engine.scorers import Scorer
from scoreline.core.errors import Notice
from scoreline.core.inference.intervals.endpoints import critical, wilson
from scoreline.core.tasks.classification.rows import ClassRows
from scoreline.core.tasks.classification.summaries.placements import placements

FEW_IN_A_CLASS = 10


@dataclass(frozen=True)
class Test:
    """A two-sided test of a difference, and the differences that it would not reject."""

    method: str
    p_value: float = math.nan
    low: float = math.nan
    high: float = math.nan
    warnings: tuple[Notice, ...] = ()


def too_few(things: str) -> tuple[Notice]:
    return (Notice("small_sample", f"There are too few {things} for any difference to be significant."),)


def classical_method(scorer: Scorer, observations: Observations) -> str | None:
    context: Any = observations.rows.context
    if context.weighted or observations.unit is not None:
        return None
    if scorer.metric.name in ("accuracy", "zero_one_loss"):
        return "mcnemar"
    method = scorer.metric.interval and scorer.metric.interval.under(context, scorer.options)
    return "delong" if method and method.called("delong", scorer.options) else None


def mcnemar(scorers: tuple[Scorer, Scorer], models: tuple[Observations, Observations], level: float) -> Test:
    """The exact binomial test on the rows that only one model gets right.

    The difference is the share of such rows times a's lead among them. The interval combines Wilson's for the share
    with Clopper and Pearson's for the lead, so that it leaves out 0 exactly when the test rejects.
    """
    from scipy.special import betainc, betaincinv

    right_a, right_b = map(_is_right, scorers, models)
    weights, n = models[0].weights, models[0].n
    wins, losses = (float(weighted_sum(rows, weights)) for rows in (right_a & ~right_b, right_b & ~right_a))
    fewer, more = sorted((wins, losses))
    p_value = min(2 * float(betainc(more, fewer + 1, 0.5)), 1) if more > fewer + 1 else 1.0
    share = (wins + losses) / n
    least, most = wilson(share, n, critical(level))

    def lower_end(ahead: float, behind: float) -> float:
        lead = (ahead - behind) / max(ahead + behind, 1)
        bound = 2 * float(betaincinv(ahead, behind + 1, (1 - level) / 2)) - 1 if ahead else -1.0
        reach = share - least if bound > 0 else most - share
        return max(share * lead - math.hypot(share * (lead - bound), bound * reach), -1)

    scorer = scorers[0]
    factor = (1 if scorer.better == "higher" else -1) * (1 if scorer.options["normalize"] else n)
    low, high = sorted((factor * lower_end(wins, losses), -factor * lower_end(losses, wins)))
    return Test("mcnemar", p_value, low, high, too_few(f"independent units ({n})") if 2 * 0.5**n > 1 - level else ())


def _is_right(scorer: Scorer, model: Observations) -> Bools:
    rows = cast(ClassRows, model.rows)
    right = rows.truth == rows.predictions(scorer.options["threshold"])
    return np.asarray(right if right.ndim == 1 else right.all(axis=1))


def delong(
    scorers: tuple[Scorer, Scorer], models: tuple[Observations, Observations], difference: float, level: float
) -> Test | None:
    """DeLong, DeLong and Clarke-Pearson (1988). None where the rows give no estimate of the variance."""
    weights, placed = models[0].weights, []
    for scorer, model in zip(scorers, models, strict=True):
        rows = cast(ClassRows, model.rows)
        context = rows.context
        # Either of two classes has the same area under a flat score.
        target = context.code(context.pos_label if context.score_axes == 1 else scorer.options["pos_label"])
        placed.append(rows.memo((placements, target), partial(placements, rows, weights, target)))
    deviations, is_positive = (placed[0] - placed[1] - difference) ** 2, rows.problem(target)[0]
    sizes = [float(weighted_sum(side, weights)) for side in (is_positive, ~is_positive)]
    if min(sizes) < 2:
        return None
    sums = (float(weighted_sum(deviations * side, weights)) for side in (is_positive, ~is_positive))
    error = math.sqrt(sum(total / (size * (size - 1)) for total, size in zip(sums, sizes, strict=True)))
    if error < 1e-14:
        return Test("delong", 1.0, 0.0, 0.0) if abs(difference) < 1e-14 else None
    reach, warnings = critical(level) * error, []
    if min(sizes) < FEW_IN_A_CLASS:
        message = f"DeLong's test is an approximation, and here one class has only {min(sizes):.0f} rows."
        warnings.append(Notice("small_sample", message))
    p_value = math.erfc(abs(difference) / error / math.sqrt(2))
    return Test("delong", p_value, difference - reach, difference + reach, tuple(warnings))
