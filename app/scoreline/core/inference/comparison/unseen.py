"""How far one row of a kind that the sample has not shown could move a contrast between two models."""

import math

import numpy as np

from scoreline.core.arrays import Floats, for_each_row, reduce_rows, row_weights, weighted_sum
from scoreline.core.inference.comparison.pairs import Contender
from scoreline.core.inference.comparison.scales import Contrast
from scoreline.core.inference.intervals.effective_size import Evidence, all_rows
from scoreline.core.inference.intervals.endpoints import Spread
from scoreline.core.inference.intervals.methods import Counted
from scoreline.core.inference.intervals.spread import Powers
from scoreline.core.inference.intervals.tails import heaviness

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
