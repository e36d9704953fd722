"""Intervals for the mean and the largest gap between probability and frequency over bins.

Noise can only add to the size of a gap, so each end has an argument of its own. The true value is at most that of the
sample with the true signs, or in the truly worst bin, which is one number. It is at least what is left when the noise
of all bins at once is taken away.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, Literal, cast

import numpy as np

from scoreline.core.arrays import Floats
from scoreline.core.engine.declaration import Options
from scoreline.core.engine.summaries.base import Sample
from scoreline.core.inference.intervals.effective_size import Evidence
from scoreline.core.inference.intervals.endpoints import Ends, critical, wilson
from scoreline.core.inference.intervals.method import Estimate, Method, Settings
from scoreline.core.tasks.classification.summaries.calibration import CalibrationBins
from scoreline.core.tasks.classification.summaries.confusion import Support


@dataclass(frozen=True, kw_only=True)
class Gaps(Method):
    name = "simultaneous"
    is_rough = True

    of: Literal["mean", "largest"]
    bins: Callable[[Sample[Any], Options], CalibrationBins]

    @classmethod
    def ends(cls, estimates: Sequence[Estimate], evidence: Evidence, settings: Settings) -> Iterator[Ends]:
        for each in estimates:
            method, parts = cast(Gaps, each.method), evidence.each if evidence.shape else [evidence]
            found = np.array([method.bounded(each.scorer.options, part, settings.level) for part in parts])
            yield found[:, 0].reshape(evidence.shape), found[:, 1].reshape(evidence.shape)

    def bounded(self, options: Options, evidence: Evidence, level: float) -> tuple[float, float]:
        bins = self.bins(evidence.powered(), options)
        weight, expected, observed = (side[bins.weight > 0] for side in (bins.weight, bins.expected, bins.observed))
        risk, frequency, trials = expected / weight, observed / weight, weight / _weight_of_a_trial(evidence)
        gaps, reach = np.abs(risk - frequency), critical(level)
        least, most = wilson(frequency, trials, reach)
        widest = np.maximum(risk - least, most - risk)
        if self.of == "largest":
            # Wilson's inner end is too near where a bin expects less than one event, so half a row is taken off.
            nearer = frequency + np.sign(risk - frequency) * np.minimum(gaps, 0.5 / trials)
            least, most = wilson(nearer, trials, critical(1 - (1 - level) / len(weight)))
            return float(np.maximum(least - risk, risk - most).max()), float(widest.max())
        shares = weight / weight.sum()
        errors = shares * np.maximum(most - frequency, frequency - least) / reach
        # A sum of sizes of normal errors varies less than one normal error of their joint size does.
        margin = reach * np.linalg.norm(errors)
        return float(shares @ gaps - np.sqrt(2 / np.pi) * errors.sum() - margin), float(shares @ gaps + margin)


def _weight_of_a_trial(evidence: Evidence) -> Floats:
    """At worst every row weighs as those of the heaviest class do, and the rows of a unit are copies of each other."""
    first, second = (evidence.powered(power).summary(Support).classes for power in (1, 2))
    return np.asarray(np.fmax.reduce(second / first) * evidence.size.rows / evidence.size.units)
