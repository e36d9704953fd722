"""Student's paired test on the differences of the rows' influence, allowing for skew and for rows not seen."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from scoreline.core.arrays import Floats, for_each_row, reduce_rows, row_weights, weighted_sum
from scoreline.core.inference.comparison.paired_permutation import exact_test
from scoreline.core.inference.comparison.pairs import Contender, PairSettings, Test, difference_of
from scoreline.core.inference.intervals.endpoints import SCALES, ZERO, Ends, SamplingError, Transform
from scoreline.core.inference.intervals.evidence import Evidence, all_rows
from scoreline.core.inference.intervals.influence import shared_influence
from scoreline.core.inference.intervals.methods import FromCounts
from scoreline.core.inference.intervals.spread import NEGLIGIBLE, SETTLED_ROWS, Contributions, Powers, spread_of

PAIRED_T = "paired_t"
NOISE = 1e-7
"""Influence is a numerical derivative. Two that differ by less than this share of their size are the same."""

USUAL_KURTOSIS = 45
"""That of the difference of two squared Laplace errors, up to which Student's test holds by itself."""

SCARCE = 0.1
"""A model that loses on less than this share of the rows where the two differ has hardly shown what it loses."""

STEEPEST = 1e9
ANGLES = np.linspace(0, 2 * np.pi, 30, endpoint=False)
"""0 and π are among them, and no right angle, whose cosine an open end would be multiplied by."""


@dataclass(frozen=True)
class Contrast:
    """What is tested. With a second part that sets its size, such as the truth's variance, it is the difference."""

    value: Floats
    contributions: Floats
    size: Floats | None = None
    """The contributions to the second part, if there is one."""

    slope: Floats | float = 1.0
    """About how much it moves with either value."""

    on_scale: Callable[[Floats, Floats], Floats] | None = None
    """The difference, from a contrast and a change in the second part. None where they are in proportion, and the
    contrast is a mean of per-row terms if the two values, or their numerators or squares, are."""


def paired_t(a: Contender, b: Contender, first: Contributions, second: Contributions, settings: PairSettings) -> Test:
    """On few units, the exact permutation test of the same contributions takes its place."""
    evidence = a.evidence
    contrast = _contrast(a, b, first, second)
    value = contrast.value
    if first.by_row and a.method and a.method.usual_kurtosis(a.scorer):
        spread = spread_of(contrast.contributions, evidence, USUAL_KURTOSIS)
        unseen = np.maximum(
            np.array([spread.unseen_below, spread.unseen_above]), _scarce_rows(contrast, spread.error, evidence)
        )
        spread = spread._replace(unseen_below=unseen[0], unseen_above=unseen[1])
    else:
        spread = first.spread_of(contrast.contributions)
    is_still = spread.error <= NOISE * contrast.slope * (first.spread.error + second.spread.error)
    spread = spread._replace(error=np.where(is_still, 0, spread.error))

    test = _test_of(value, _among_trials(spread, a), settings.level)
    # The scores of folds are not independent, so no swap of them is exact.
    is_swappable = first.by_row and not contrast.on_scale and not settings.repeats
    if is_swappable and (exact := exact_test(value, contrast.contributions, evidence, settings)):
        test = test.unless(np.isfinite(exact.p_value), exact)

    step = _differing_unit(a, b, contrast, spread, first.spread, second.spread)
    if first.by_row and evidence.context.weighted:
        step = np.fmax(step, _heavily_weighted_row(contrast.contributions, evidence) - 2 * spread.step)
    floor = _test_of(value, SamplingError(spread.units, unseen_below=step, unseen_above=step), settings.level)
    ends = np.minimum(test.low, floor.low), np.maximum(test.high, floor.high)
    low, high = _of_difference(contrast, ends, a, first, spread.error, settings.level)
    return Test(test.method, np.maximum(test.p_value, floor.p_value), low, high)


def _contrast(a: Contender, b: Contender, first: Contributions, second: Contributions) -> Contrast:
    scale = a.method.scale if a.method else "plain"
    origin = int(scale == "shortfall")
    parts = {a: first.values, b: second.values}
    size = None
    may_share = first.by_row and (origin or a.scorer.metric.bounds == (0, None))
    if may_share and (shared := shared_influence((a.scorer, b.scorer), (a.evidence, b.evidence))) is not None:
        # Each row's relative influence on both values' distance from the origin, through their common denominator.
        total = a.value + b.value - 2 * origin
        size = shared * a.for_each_row(np.where(total == 0, 0, 1 / total))
        parts = {each: part - a.for_each_row(each.value - origin) * size for each, part in parts.items()}
    elif scale not in ("plain", "square", "jaccard"):
        return _on_scale(a, b, first.values, second.values, SCALES[scale])
    if scale == "square":
        # The difference of the squares, over the sum of the roots.
        shares = {each: np.nan_to_num(2 * each.value / (a.value + b.value)) for each in parts}
        parts = {each: part * a.for_each_row(shares[each]) for each, part in parts.items()}
    return Contrast(difference_of(a, b), parts[a] - parts[b], size)


def _on_scale(a: Contender, b: Contender, first: Floats, second: Floats, scale: Transform) -> Contrast:
    """The second part is the middle of the two values on the scale of their intervals."""
    values = np.stack([a.value, b.value])
    points = scale.forward(values)
    slopes = scale.slope(values)
    # Where a value is at an end of the scale, as a correlation of 1 is, both stay as they are.
    is_plain = ~(np.isfinite(points) & (np.abs(slopes) < STEEPEST)).all(axis=0)
    points = np.where(is_plain, values, points)
    slopes = np.where(is_plain, 1, slopes)
    first = first * a.for_each_row(slopes[0])
    second = second * a.for_each_row(slopes[1])

    def difference(contrast: Floats, change: Floats) -> Floats:
        middle = points.mean(axis=0) + change
        return np.where(is_plain, contrast, scale.back(middle + contrast / 2) - scale.back(middle - contrast / 2))

    value = np.where(difference_of(a, b) == 0, 0, points[0] - points[1])
    return Contrast(value, first - second, (first + second) / 2, slopes.mean(axis=0), difference)


def _test_of(value: Floats, spread: SamplingError, level: float) -> Test:
    # Between equal models the differences are about symmetric, and then Student's own degrees of freedom are
    # already cautious under heavy tails (Efron 1969).
    spread = spread._replace(noise=ZERO)
    below, above = spread.reaches(level)
    return Test(PAIRED_T, spread.p_value(value), value - below, value + above)


def _among_trials(spread: SamplingError, a: Contender) -> SamplingError:
    """A value that rests on some of the rows, as on a rare class, has only their degrees of freedom."""
    rows = a.size.rows
    if classes := a.method and a.method.classes and a.method.classes(a.scorer, a.evidence):
        rows = np.maximum(rows, classes.rows.min(axis=-1))
    units = np.minimum(np.maximum(rows, 2), spread.units)
    inflation = np.where(units < spread.units, (1 - 1 / spread.units) / (1 - 1 / units), 1)
    return spread._replace(units=units, error=spread.error * np.sqrt(inflation))


def _of_difference(
    contrast: Contrast, ends: Ends, a: Contender, parts: Contributions, error: Floats, level: float
) -> Ends:
    """The least and the greatest difference around the ellipse of the contrast and the part that sets its size."""
    if contrast.size is None:
        return ends
    size = parts.spread_of(contrast.size)
    # Two parts of equal variance v have a sum of variance 2 v (1 + their correlation).
    joint = parts.spread_of(contrast.contributions + contrast.size * a.for_each_row(error / size.error))
    correlation = np.nan_to_num((joint.error / error) ** 2 / 2 - 1, posinf=0).clip(-1, 1)
    below, above = size.reaches(level)
    value = contrast.value
    angles = ANGLES.reshape(-1, *[1] * value.ndim)
    across = np.cos(angles)
    down = correlation * across + np.sqrt(1 - correlation**2) * np.sin(angles)
    contrasts = value + across * np.where(across > 0, ends[1] - value, value - ends[0])
    changes = down * np.where(down > 0, above, below)
    differences = contrast.on_scale(contrasts, changes) if contrast.on_scale else contrasts * np.exp(changes)
    return np.fmin.reduce(differences), np.fmax.reduce(differences)


def _differing_unit(
    a: Contender, b: Contender, contrast: Contrast, spread: SamplingError, first: SamplingError, second: SamplingError
) -> Floats:
    """How far one more unit on which the models differ could move the contrast, where those seen do not say.

    Between two bounds, that is as far as they allow; without, as far as a unit moves either value.
    """
    size = np.minimum(np.minimum(a.size.rows, b.size.rows), spread.units)
    if math.isinf(a.span):
        usual = contrast.slope * np.maximum(first.step, second.step)
        step = np.where(spread.error > 0, 0, np.where(contrast.value == 0, usual, np.abs(contrast.value) / size))
    else:
        # A model that no row moves, as one that made no mistake, has shown as little as two that agree.
        seen = np.where((first.error == 0) | (second.error == 0), 0, spread.contributors)
        step = np.maximum(a.span * np.exp(-seen), np.abs(contrast.value)) / size
    return np.asarray(np.maximum(step, spread.step) if isinstance(a.method, FromCounts) else step)


def _heavily_weighted_row(contributions: Floats, evidence: Evidence) -> Floats:
    """A difference of the usual size, on one of the heaviest rows. Those may be too few to have shown any."""
    powers = Powers.of(contributions, evidence.powered(0).weights)
    heavy = all_rows(evidence.powered(4)) / all_rows(evidence.powered(2))
    return np.asarray(powers.scale * np.sqrt(heavy * powers.sums[..., 2] / powers.sums[..., 0]))


def _scarce_rows(contrast: Contrast, error: Floats, evidence: Evidence) -> Floats:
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
