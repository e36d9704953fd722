"""How a metric declares the method of its confidence interval. `core.intervals` carries the methods out."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, Literal, TypeAlias

import numpy as np

from scoreline.core.arrays import Floats
from scoreline.core.engine.rows import Rows
from scoreline.core.engine.summaries.base import Sample, Term
from scoreline.core.engine.summaries.means import Mean

MethodName: TypeAlias = Literal["wilson", "dirichlet", "score", "skewed_t", "order_statistics", "bootstrap"]
Scale: TypeAlias = Literal["plain", "square", "log", "shortfall", "fisher", "jaccard"]
Trials: TypeAlias = Callable[[Sample[Any], Mapping[str, Any]], Floats]


@dataclass(frozen=True)
class Method:
    """A metric may declare one only if it passes `python -m benchmarks.coverage`."""

    name: MethodName
    scale: Scale = "plain"
    """The interval is built on the value v, or on v², log v, log(1 - v), artanh v or v / (2 - v)."""

    trials: Trials | None = None
    """The weight of the rows that the value is a share or a mean of, given the sample and the options."""

    bounds: tuple[float, float] | None = None
    """The range of the value, where the options make it narrower than the metric's."""

    by_class: bool = False
    """Whether the rarest class limits the precision, however many rows there are."""

    ranks: Literal["concordance", "precision"] | None = None
    """The area over thresholds that the value is, or is an average of."""

    quantile_of: Callable[[Any], Floats] | None = None
    """For the quantile `q`, or else the median, the function of the rows that gives the values."""

    instead: Callable[[Any, Mapping[str, Any]], "Method | None"] | None = None
    """Given the context and the options, another method that they call for, if any."""

    def under(self, context: Any, options: Mapping[str, Any]) -> "Method":
        return (self.instead and self.instead(context, options)) or self

    def suits_delong(self, options: Mapping[str, Any]) -> bool:
        """Whether the value is the whole area under one class's ROC curve."""
        return self.ranks == "concordance" and options["average"] == "binary"


def _ones(rows: Rows[Any]) -> Floats:
    return np.broadcast_to(1.0, rows.size)


def all_rows(sample: Sample[Any], options: Mapping[str, Any] | None = None) -> Floats:
    return sample.summary(Mean, term=Term(_ones)).weight


SHARE_OF_ROWS = Method("wilson", trials=all_rows)
SCORE = Method("score")
SKEWED_T = Method("skewed_t")
ROOT_OF_MEAN = Method("skewed_t", "square")
RATIO = Method("skewed_t", "log")
SKILL = Method("skewed_t", "shortfall")
CORRELATION = Method("skewed_t", "fisher")
BOOTSTRAP = Method("bootstrap")
