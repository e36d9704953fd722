"""What every interval method offers. A metric declares one, and `Intervals` asks it for the ends."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, TypeAlias, cast

import numpy as np

from scoreline.core.arrays import Bools, Floats
from scoreline.core.engine.declaration import Options, Scorer
from scoreline.core.engine.outcome import notices
from scoreline.core.engine.results import Result
from scoreline.core.engine.summaries.base import Sample, Summary
from scoreline.core.inference.intervals.endpoints import (
    Binomial,
    Bounds,
    Ends,
    Scale,
    Size,
    clopper_pearson,
    effective,
    guarded_wilson,
    wilson,
)
from scoreline.core.inference.intervals.evidence import Evidence
from scoreline.core.limits import RESAMPLES

FEW_UNITS = 30
FEW_IN_A_CLASS = 15
DRAWS_IN_A_TAIL = 25
FEWEST_RESAMPLES = 1000

Trials: TypeAlias = Callable[[Sample[Any], Options], Floats]
Influence: TypeAlias = Callable[[Any], Floats]
"""From rows to the influence of each observation on the value of its own group."""


@dataclass(frozen=True)
class IntervalSettings:
    level: float = 0.95
    resamples: int | None = None
    seed: int = 0
    is_verdict: bool = False
    """An estimate's interval holds its level on average. A rule's verdict rests on one end, which must hold by itself,
    even on a handful of rows."""

    is_adjusted: bool = False
    """Whether the level may be as near 1 as many tests make it."""

    @property
    def draws(self) -> int:
        needed = 0 if self.is_adjusted else round(2 * DRAWS_IN_A_TAIL / (1 - self.level))
        return self.resamples or min(max(needed, FEWEST_RESAMPLES), RESAMPLES.most)

    @property
    def binomial(self) -> Binomial:
        return clopper_pearson if self.is_adjusted else guarded_wilson if self.is_verdict else wilson


@dataclass(frozen=True, eq=False)
class PointEstimate:
    """A value that waits for its interval: that of all the rows, or one for each group."""

    scorer: Scorer
    """Without negation or extras, and as a mean where a total was asked for."""

    method: "Method"
    value: Floats
    wanted: Bools
    """Where an interval is needed. Elsewhere a method may give anything."""

    result: Result

    @property
    def bounds(self) -> Bounds:
        return range_under(self.method, self.scorer)

    def warn(self, where: Bools | np.bool_, code: str, message: str) -> None:
        self.result.warnings += notices(self.wanted & where, code, message)


@dataclass(frozen=True)
class Method(ABC):
    """A metric may declare one only if it passes `python -m benchmarks.coverage`."""

    name: ClassVar[str]
    fewest_units: ClassVar[int] = 2
    is_exact: ClassVar[bool] = False
    """Whether an interval of no width is still one."""

    is_drawn: ClassVar[bool] = False
    is_rough: ClassVar[bool] = False
    """Whether the value moves in jumps, so that leaving rows out seldom moves it, however uncertain it is."""

    counts_when_stuck: ClassVar[bool] = False
    """Whether a value with two bounds, where nothing varies, gets the interval of one trial for each unit."""

    scale: Scale = "plain"
    trials: Trials | None = None
    """The weight of the rows that the value is a share or a mean of, given the sample and the options."""

    bounds: Bounds | None = None
    """The range of the value, where the options make it narrower than the metric's."""

    classes: Callable[[Scorer, Evidence], Size | None] | None = None
    """The sizes of the classes, on a last axis, where the rarest limits the precision however many rows there are."""

    influence: Callable[[Scorer, Evidence], Influence | None] | None = None
    """Each row's influence, where the summaries that the formula reads do not give it."""

    instead: Callable[[Any, Options], "Method | None"] | None = None
    """Given the context and the options, another method that they call for, if any."""

    def fitting(self, scorer: Scorer, evidence: Evidence) -> "Method":
        """Itself, or another method where the data breaks what it assumes."""
        return self

    def called(self, name: str, options: Options) -> "Method | None":
        """The method of that name, if a caller may ask for it in place of this one."""
        return self if name == self.name else None

    def becomes(self, kind: type["Method"]) -> "Method":
        return kind(self.scale, self.trials, self.bounds, self.classes, self.influence)

    def usual_kurtosis(self, scorer: Scorer) -> float | None:
        """If unseen rows could move the value without limit, the kurtosis of influence past which a tail is heavy."""
        return None

    def two_samples(self, scorer: Scorer, evidence: Evidence) -> Bools | None:
        """If the value is the share of pairs from two samples that are in order, the rows of the first sample."""
        return None

    def coarsened(self, summary: Summary) -> Summary:
        """A summary with fewer cells that gives the same value under every resample."""
        return summary

    @classmethod
    @abstractmethod
    def ends(cls, estimates: Sequence[PointEstimate], evidence: Evidence, settings: IntervalSettings) -> Iterable[Ends]:
        """All the estimates that have a method of this kind come together, so that they can share replicates."""

    def conclude(self, result: Result, evidence: Evidence, settings: IntervalSettings) -> None:  # noqa: B027
        """Adds what takes all of a result's `values` together."""

    def size(self, scorer: Scorer, evidence: Evidence) -> Size:
        whole = evidence.size
        if self.trials:
            trials = effective(*(self.trials(evidence.powered(power), scorer.options) for power in (1, 2)))
            return Size(trials, np.minimum(trials, np.maximum(trials * whole.units / whole.rows, 1)))
        if not (classes := self.classes and self.classes(scorer, evidence)):
            return whole
        return Size(np.minimum(_joint(classes.rows), whole.rows), np.minimum(_joint(classes.units), whole.units))

    def scarcities(self, scorer: Scorer, evidence: Evidence) -> Iterator[tuple[Floats, Bools, str]]:
        """What the interval may rest on too few of: how many there are, where that is few, and what they are."""
        things = evidence.things
        units = evidence.size.units.round()
        weighed = " (after weighting)" if evidence.context.weighted else ""
        yield units, (units < FEW_UNITS) & (units == evidence.count), things
        yield units, units < FEW_UNITS, f"{things} (allowing for unequal weight)"
        if self.trials:
            trials = self.size(scorer, evidence).rows.round()
            yield trials, trials < FEW_IN_A_CLASS, f"observations in its denominator{weighed}"
        if classes := self.classes and self.classes(scorer, evidence):
            rarest = classes.units.min(axis=-1, where=classes.units > 0, initial=np.inf).round()
            rarest = np.where(np.isinf(rarest), 0, rarest)
            yield rarest, rarest < FEW_IN_A_CLASS, f"{things} of the rarest class{weighed}"


def declared_method(scorer: Scorer, context: Any) -> Method | None:
    method = cast(Method | None, scorer.metric.interval)
    return (method and method.instead and method.instead(context, scorer.options)) or method


def range_under(method: Method | None, scorer: Scorer) -> Bounds:
    return (method and method.bounds) or scorer.range


def _joint(sizes: Floats) -> Floats:
    """About the smaller of two classes, and about the total of many equal ones."""
    present = np.count_nonzero(sizes, axis=-1)
    return np.asarray(np.maximum(present - 1, 1) ** 2 / (1 / sizes).sum(axis=-1, where=sizes > 0))
