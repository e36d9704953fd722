"""A pointwise band around a curve: at each point, an interval for the height of the true curve there."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from scoreline.core.arrays import Floats
from scoreline.core.engine.declaration import Options
from scoreline.core.engine.outcome import Table
from scoreline.core.engine.results import Result
from scoreline.core.engine.summaries.base import RowSample, Sample
from scoreline.core.errors import Notice
from scoreline.core.inference.intervals.endpoints import Ends, critical, student_critical
from scoreline.core.inference.intervals.evidence import Evidence
from scoreline.core.inference.intervals.method import FEW_UNITS, IntervalSettings
from scoreline.core.inference.resampling import bootstrap_weights

MOST_RESAMPLES = 200
"""They only give a standard deviation, which needs far fewer than a percentile does."""


@dataclass(frozen=True)
class Stretch:
    """The points of one line in a curve that may stack several."""

    independent: Callable[[float], Ends]
    """The band that reaches so many standard errors, if rows are independent."""

    heights: Callable[[Sample[Any]], Floats]
    """The line's height above the same points, for each replicate."""


class BandMethod(ABC):
    """A metric may declare one only if it passes `python -m benchmarks.coverage.bands`."""

    column: ClassVar[str]
    """The heights, which are shares."""

    @abstractmethod
    def stretches(self, curve: Table, options: Options, evidence: Evidence) -> Iterator[Stretch]: ...

    def add(self, result: Result, evidence: Evidence, settings: IntervalSettings) -> None:
        """To the curve of all the rows, or of one group."""
        curve = result.outcome.curve
        assert curve
        heights = np.asarray(curve[self.column])
        stretches = list(self.stretches(curve, result.scorer.options, evidence))
        reach = critical(settings.level)
        low, high = np.hstack([each.independent(reach) for each in stretches])
        if evidence.has_units:
            margin = _among_units(stretches, evidence, settings)
            # Near 0 and 1 resamples hardly vary, so the design effect of the whole curve widens the band there too.
            effects = 2 * margin / (high - low)
            effect = np.median(effects[np.isfinite(effects)]) if np.isfinite(effects).any() else 1
            low, high = np.hstack([each.independent(reach * max(float(effect), 1)) for each in stretches])
            low = np.minimum(low, heights - margin)
            high = np.maximum(high, heights + margin)
            if (units := round(float(evidence.size.units))) < FEW_UNITS:
                message = f"The band rests on only {units} units, so it may miss more often than it says."
                result.warnings.append(Notice("small_sample", message))
        curve[f"{self.column}_low"] = np.minimum(low, heights).clip(0, 1)
        curve[f"{self.column}_high"] = np.maximum(high, heights).clip(0, 1)
        result.analyses["band"] = {"level": settings.level}


def _among_units(stretches: list[Stretch], evidence: Evidence, settings: IntervalSettings) -> Floats:
    """How far the heights may be off when whole units are resampled. One unit alone bounds nothing."""
    observations = evidence.observations
    units = evidence.size.units
    drawn = []
    for weights in bootstrap_weights(observations, min(settings.draws, MOST_RESAMPLES), settings.seed):
        sample = RowSample(observations.rows, weights)
        drawn.append(np.hstack([each.heights(sample) for each in stretches]))
    deviation = np.ma.masked_invalid(np.vstack(drawn)).std(axis=0).filled(np.inf)
    reach = student_critical(settings.level, units - 1) * deviation * np.sqrt(units / (units - 1))
    return np.where(units >= 2, reach, np.inf)
