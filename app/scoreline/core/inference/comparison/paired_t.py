"""Student's paired test on the differences of the rows' influence, allowing for skew and for rows not seen."""

import math
from dataclasses import replace

import numpy as np

from scoreline.core.arrays import Floats, for_each_row, reduce_rows, row_weights, weighted_sum
from scoreline.core.inference.comparison.paired_permutation import exact_test
from scoreline.core.inference.comparison.pairs import Contender, Contrast, Contributions, Settings, Test, contrast_of
from scoreline.core.inference.intervals.endpoints import Ends, Spread
from scoreline.core.inference.intervals.evidence import Evidence, all_rows
from scoreline.core.inference.intervals.methods import Counted
from scoreline.core.inference.intervals.spread import Powers
from scoreline.core.inference.intervals.tails import heaviness, tail_stretch

PAIRED_T = "paired_t"
NOISE = 1e-7
"""Influence is a numerical derivative. Two that differ by less than this share of their size are the same."""

SKEW_ALLOWED = 0.7
"""The other end does not move in, so all of Hall's correction would only add width. The share comes from simulation."""

MOST_GAIN = 1.3
"""Box and Andersen's factor where about four rows hold all the variance. With fewer, it no longer approximates."""

ANGLES = np.linspace(0, 2 * np.pi, 30, endpoint=False)
"""0 and π are among them, and no right angle, whose cosine an open end would be multiplied by."""


def paired_t(a: Contender, b: Contender, own: tuple[Contributions, Contributions], settings: Settings) -> Test:
    contrast, evidence, by_row = contrast_of(a, b, own), a.evidence, own[0].by_row
    value, spread = contrast.value, own[0].spread_of(contrast.contributions)
    is_still = spread.error <= NOISE * contrast.slope * (own[0].spread.error + own[1].spread.error)
    spread = replace(spread, error=np.where(is_still, 0, spread.error))
    step = differing_step(a, b, contrast, spread, [each.spread for each in own])
    if by_row and evidence.context.weighted:
        step = np.fmax(step, heavy_step(contrast.contributions, a) - 2 * spread.step)
    steps = np.stack([step, step])
    if by_row and a.method and a.method.may_be_heavy(a.scorer):
        spread = replace(spread, stretch=tail_stretch(contrast.contributions, spread.skew, evidence))
        steps = np.maximum(steps, record_steps(contrast, spread.error, evidence))

    test = _student(value, _among_trials(spread, a), settings.level)
    if by_row and contrast.is_linear and (exact := exact_test(value, contrast.contributions, evidence, settings)):
        test = test.unless(np.isfinite(exact.p_value), exact)
    # The rule of three: rows that each move the contrast by `step` all go unseen with probability exp(-their number).
    (below, above), step = steps * math.log(2 / (1 - settings.level)), np.where(value > 0, steps[0], steps[1])
    p_value = np.maximum(test.p_value, np.where(value == 0, 1, np.minimum(2 * np.exp(-np.abs(value) / step), 1)))
    ends = np.minimum(test.low, value - below), np.maximum(test.high, value + above)
    return Test(test.method, p_value, *_of_difference(contrast, ends, spread, own[0], a, settings.level))


def _among_trials(spread: Spread, a: Contender) -> Spread:
    """A value that rests on some of the rows, as on a rare class, has only their degrees of freedom."""
    if not a.method:
        return spread
    rows = a.method.size(a.scorer, a.evidence).rows
    if classes := a.method.classes and a.method.classes(a.scorer, a.evidence):
        rows = np.maximum(rows, classes.rows.min(axis=-1))
    units = np.minimum(np.maximum(rows, 2), spread.units)
    inflation = np.where(units < spread.units, (1 - 1 / spread.units) / (1 - 1 / units), 1)
    return replace(spread, units=units, error=spread.error * np.sqrt(inflation))


def _student(value: Floats, spread: Spread, level: float) -> Test:
    """The side of the long tail moves out, as in a value's own interval.

    On the other side, a few large rows add as much to the error as to the value. Box and Andersen's (1955) degrees of
    freedom allow for that, and give the test the power of the permutation test there.
    """
    from scipy.special import fdtrc, fdtri, stdtr

    units, errors = np.maximum(spread.units, 2), np.abs(value) / spread.error
    gain = np.nan_to_num(((units - 1) / (1 - 1 / spread.contributors) - 2) / units).clip(1, MOST_GAIN)
    spread = replace(spread, skew=SKEW_ALLOWED * spread.skew, noise=spread.noise - spread.skew**2)
    short, (below, above) = np.sqrt(fdtri(gain, gain * (units - 1), level)), spread.reaches(level)
    below, above = np.where(spread.skew > 0, short, below), np.where(spread.skew > 0, above, short)
    p_value = np.where(
        (spread.skew > 0) == (value < 0),
        2 * stdtr(np.maximum(spread.freedom(), 1), -spread.unskewed(errors)),
        fdtrc(gain, gain * (units - 1), errors * errors),
    )
    below, above, p_value = np.where(spread.error == 0, 0, [below * spread.error, above * spread.error, p_value])
    return Test(PAIRED_T, p_value, value - below, value + above)


def _of_difference(
    contrast: Contrast, ends: Ends, spread: Spread, parts: Contributions, a: Contender, level: float
) -> Ends:
    """The least and the greatest difference around the ellipse of the contrast and the part that sets its size."""
    if contrast.size is None:
        return ends
    other, weights = parts.spread_of(contrast.size), a.evidence.powered().weights
    joint = parts.spread_of(contrast.contributions + contrast.size * for_each_row(spread.error / other.error, weights))
    correlation = np.nan_to_num((joint.error / spread.error) ** 2 / 2 - 1, posinf=0).clip(-1, 1)
    below, above = (reach * other.error for reach in other.reaches(level, other.skew**2))
    angles, value = ANGLES.reshape(-1, *[1] * contrast.value.ndim), contrast.value
    across = np.cos(angles)
    down = correlation * across + np.sqrt(1 - correlation**2) * np.sin(angles)
    differences = contrast.difference(
        value + across * np.where(across > 0, ends[1] - value, value - ends[0]), down * np.where(down > 0, above, below)
    )
    return np.fmin.reduce(differences), np.fmax.reduce(differences)


SAME = 1e-6
"""Influence is a numerical derivative, so the models agree on a row that adds less than this share of the most."""

NEGLIGIBLE = 0.25
"""A step of fewer standard errors moves no p-value above 1e-12, so it is not worth sorting the tails for."""

# These come from simulation. Each pair is where a sign starts to count, and where it counts in full.
RECORD_GROWTH = 40
OUTLYING = 3, 8
"""A side's greatest row, over the mean size of the rows on which the models differ."""

SCARCE = 0.15, 0.075
"""A side's share of those rows."""

HEAVY = 0.7, 1.1
"""The heaviness of a model's own tail that points to that side."""


def differing_step(a: Contender, b: Contender, contrast: Contrast, spread: Spread, own: list[Spread]) -> Floats:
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
    return np.asarray(np.maximum(step, spread.step) if isinstance(a.method, Counted) else step)


def heavy_step(contributions: Floats, a: Contender) -> Floats:
    """A difference of the usual size, on one of the heaviest rows. Those may be too few to have shown any."""
    evidence = a.evidence
    powers = Powers.of(contributions, evidence.powered(0).weights)
    heavy = all_rows(evidence.powered(4)) / all_rows(evidence.powered(2))
    return np.asarray(powers.scale * np.sqrt(heavy * powers.sums[..., 2] / powers.sums[..., 0]))


def record_steps(contrast: Contrast, error: Floats, evidence: Evidence) -> Floats:
    """A row beyond the greatest of those that lower the contrast, and of those that raise it (the first axis).

    A model that prices claims too low wins on nearly every row, and pays for it on a few. Those few are too few to show
    how large they can be, and the spread of the others hides their tail. So a side's record is expected to be broken
    where it lies far out, and either the side is scarce or a model's own losses have a heavy tail. The more of the
    side's sum the record holds, the less that sum has settled, and the greater the step.
    """
    repeats, weights = evidence.powered(0).weights, row_weights(evidence.powered().weights)
    added = contrast.contributions + for_each_row(contrast.value / all_rows(evidence.powered()), repeats)
    if weights is not None:
        copies = row_weights(repeats)
        added = np.where(weights > 0, added * (weights if copies is None else weights / copies), 0)
    records = np.stack([-reduce_rows(np.minimum, added, repeats), reduce_rows(np.maximum, added, repeats)]).clip(min=0)
    size = weighted_sum(np.abs(added), repeats)
    sums = np.stack([size - contrast.value, size + contrast.value]) / 2
    steps = RECORD_GROWTH * records * (records / (sums + records))
    if not (steps > NEGLIGIBLE * error).any():
        return np.zeros((2, *evidence.shape))
    least = for_each_row(SAME * records.max(axis=0), repeats)
    counts = np.stack([weighted_sum(side, repeats) for side in (added < -least, added > least)])
    differing = counts.sum(axis=0)
    steps *= _ramp(records / size * differing, *OUTLYING)
    steps = np.where((error > 0) & (steps > NEGLIGIBLE * error), steps, 0)
    first, second = (heaviness(part, np.asarray(steps.any(axis=0)), evidence) for part in contrast.parts)
    doubt = np.maximum(_ramp(counts / differing, *SCARCE), _ramp(np.maximum(first, second[::-1]), *HEAVY))
    return np.asarray(np.nan_to_num(steps * doubt))


def _ramp(values: Floats, start: float, full: float) -> Floats:
    return ((values - start) / (full - start)).clip(0, 1)
