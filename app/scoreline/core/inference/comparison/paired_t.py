"""Student's paired test on the differences of the rows' influence, allowing for skew and for rows not seen."""

import math
from dataclasses import replace

import numpy as np

from scoreline.core.arrays import Floats, for_each_row, reduce_rows, row_weights, weighted_sum
from scoreline.core.inference.comparison.paired_permutation import exact_test
from scoreline.core.inference.comparison.pairs import (
    Contender,
    Contributions,
    PairContrast,
    PairSettings,
    Test,
    contrast_of,
)
from scoreline.core.inference.intervals.endpoints import Ends, SamplingError
from scoreline.core.inference.intervals.evidence import Evidence, all_rows
from scoreline.core.inference.intervals.methods import FromCounts
from scoreline.core.inference.intervals.spread import NEGLIGIBLE, SETTLED_ROWS, Powers, spread_of

PAIRED_T = "paired_t"
NOISE = 1e-7
"""Influence is a numerical derivative. Two that differ by less than this share of their size are the same."""

USUAL_KURTOSIS = 45
"""That of the difference of two squared Laplace errors, up to which Student's test holds by itself."""

SCARCE = 0.1
"""A model that loses on less than this share of the rows where the two differ has hardly shown what it loses."""

ANGLES = np.linspace(0, 2 * np.pi, 30, endpoint=False)
"""0 and π are among them, and no right angle, whose cosine an open end would be multiplied by."""


def paired_t(a: Contender, b: Contender, own: tuple[Contributions, Contributions], settings: PairSettings) -> Test:
    """On few units, the exact permutation test of the same contributions takes its place."""
    contrast = contrast_of(a, b, own)
    value = contrast.value
    spread = _spread(contrast, a, b, own)
    step = _differing_unit(a, b, contrast, spread, [each.spread for each in own])
    if own[0].by_row and a.evidence.context.weighted:
        step = np.fmax(step, _heavily_weighted_row(contrast.contributions, a.evidence) - 2 * spread.step)

    test = _test_of(value, _among_trials(spread, a), settings.level)
    # The scores of folds are not independent, so no swap of them is exact.
    if (
        own[0].by_row
        and contrast.is_linear
        and not settings.repeats
        and (exact := exact_test(value, contrast.contributions, a.evidence, settings))
    ):
        test = test.unless(np.isfinite(exact.p_value), exact)
    zeros = np.zeros_like(value)
    floor = _test_of(value, SamplingError(zeros, zeros, zeros, spread.units, step, step), settings.level)
    ends = np.minimum(test.low, floor.low), np.maximum(test.high, floor.high)
    low, high = _of_difference(contrast, ends, spread, own[0], a, settings.level)
    return Test(test.method, np.maximum(test.p_value, floor.p_value), low, high)


def _test_of(value: Floats, spread: SamplingError, level: float) -> Test:
    # Between equal models the differences are about symmetric, and then Student's own degrees of freedom are
    # already cautious under heavy tails (Efron 1969).
    spread = replace(spread, noise=np.zeros_like(value))
    below, above = spread.reaches(level)
    return Test(PAIRED_T, spread.p_value(value), value - below, value + above)


def _spread(
    contrast: PairContrast, a: Contender, b: Contender, own: tuple[Contributions, Contributions]
) -> SamplingError:
    if own[0].by_row and a.method and a.method.usual_kurtosis(a.scorer):
        spread = spread_of(contrast.contributions, a.evidence, USUAL_KURTOSIS)
        below, above = _scarce_rows(contrast, spread.error, a.evidence)
        spread = replace(
            spread,
            unseen_below=np.maximum(spread.unseen_below, below),
            unseen_above=np.maximum(spread.unseen_above, above),
        )
    else:
        spread = own[0].spread_of(contrast.contributions)
    is_still = spread.error <= NOISE * contrast.slope * (own[0].spread.error + own[1].spread.error)
    return replace(spread, error=np.where(is_still, 0, spread.error))


def _among_trials(spread: SamplingError, a: Contender) -> SamplingError:
    """A value that rests on some of the rows, as on a rare class, has only their degrees of freedom."""
    if not a.method:
        return spread
    rows = a.method.size(a.scorer, a.evidence).rows
    if classes := a.method.classes and a.method.classes(a.scorer, a.evidence):
        rows = np.maximum(rows, classes.rows.min(axis=-1))
    units = np.minimum(np.maximum(rows, 2), spread.units)
    inflation = np.where(units < spread.units, (1 - 1 / spread.units) / (1 - 1 / units), 1)
    return replace(spread, units=units, error=spread.error * np.sqrt(inflation))


def _of_difference(
    contrast: PairContrast, ends: Ends, spread: SamplingError, parts: Contributions, a: Contender, level: float
) -> Ends:
    """The least and the greatest difference around the ellipse of the contrast and the part that sets its size."""
    if contrast.size is None:
        return ends
    other = parts.spread_of(contrast.size)
    alike = contrast.size * for_each_row(spread.error / other.error, a.evidence.powered().weights)
    # Two parts of equal variance v have a sum of variance 2 v (1 + their correlation).
    joint = parts.spread_of(contrast.contributions + alike)
    correlation = np.nan_to_num((joint.error / spread.error) ** 2 / 2 - 1, posinf=0).clip(-1, 1)
    below, above = other.reaches(level)
    value = contrast.value
    angles = ANGLES.reshape(-1, *[1] * value.ndim)
    across = np.cos(angles)
    down = correlation * across + np.sqrt(1 - correlation**2) * np.sin(angles)
    differences = contrast.difference(
        value + across * np.where(across > 0, ends[1] - value, value - ends[0]), down * np.where(down > 0, above, below)
    )
    return np.fmin.reduce(differences), np.fmax.reduce(differences)


def _differing_unit(
    a: Contender, b: Contender, contrast: PairContrast, spread: SamplingError, own: list[SamplingError]
) -> Floats:
    """How far one more unit on which the models differ could move the contrast, where those seen do not say.

    Between two bounds, that is as far as they allow; without, as far as a unit moves either value.
    """
    sizes = (each.method.size(each.scorer, each.evidence).rows if each.method else spread.units for each in (a, b))
    size = np.minimum(np.minimum(*sizes), spread.units)
    if math.isinf(a.span):
        usual = contrast.slope * np.maximum(own[0].step, own[1].step)
        step = np.where(spread.error > 0, 0, np.where(contrast.value == 0, usual, np.abs(contrast.value) / size))
    else:
        # A model that no row moves, as one that made no mistake, has shown as little as two that agree.
        seen = np.where((own[0].error == 0) | (own[1].error == 0), 0, spread.contributors)
        step = np.maximum(a.span * np.exp(-seen), np.abs(contrast.value)) / size
    return np.asarray(np.maximum(step, spread.step) if isinstance(a.method, FromCounts) else step)


def _heavily_weighted_row(contributions: Floats, evidence: Evidence) -> Floats:
    """A difference of the usual size, on one of the heaviest rows. Those may be too few to have shown any."""
    powers = Powers.of(contributions, evidence.powered(0).weights)
    heavy = all_rows(evidence.powered(4)) / all_rows(evidence.powered(2))
    return np.asarray(powers.scale * np.sqrt(heavy * powers.sums[..., 2] / powers.sums[..., 0]))


def _scarce_rows(contrast: PairContrast, error: Floats, evidence: Evidence) -> Floats:
    """A row beyond the largest of those that lower the contrast, and of those that raise it (the first axis).

    A model that prices claims too low wins on nearly every row, and pays for it on a few, which are too few for any
    moment to show their tail. An unseen one exceeds the largest as that exceeds the mean row, or by less where many
    rows share the side.
    """
    repeats = evidence.powered(0).weights
    added = contrast.contributions + for_each_row(contrast.value / all_rows(evidence.powered()), repeats)
    if (weights := row_weights(evidence.powered().weights)) is not None:
        copies = row_weights(repeats)
        added = np.where(weights > 0, added * (weights if copies is None else weights / copies), 0)
    largest = np.stack([-reduce_rows(np.minimum, added, repeats), reduce_rows(np.maximum, added, repeats)]).clip(min=0)
    size = weighted_sum(np.abs(added), repeats)
    sums = np.stack([size - contrast.value, size + contrast.value]) / 2
    unseen = SETTLED_ROWS * largest * (largest / np.maximum(sums, largest))
    if not (matters := unseen > NEGLIGIBLE * error).any():
        return np.zeros_like(largest)
    least = for_each_row(NOISE * largest.max(axis=0), repeats)
    counts = np.stack([weighted_sum(side, repeats) for side in (added < -least, added > least)])
    differing = counts.sum(axis=0)
    unseen = np.minimum(unseen, largest * (largest / size * differing))
    return np.where(matters & (error > 0) & (counts < SCARCE * differing), unseen, 0)
