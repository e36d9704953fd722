"""Turns a name, as a caller spells it, into a metric with options."""

import json
import math
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from scoreline.core.arrays import Floats
from scoreline.core.engine.declaration import Metric, OnlyWith, Options
from scoreline.core.engine.options import REQUIRED
from scoreline.core.engine.outcome import Outcome
from scoreline.core.engine.rows import Context
from scoreline.core.engine.summaries.base import Sample
from scoreline.core.errors import Invalid, quote


@dataclass(frozen=True)
class Scorer:
    key: str
    metric: Metric
    options: Options
    """What the name spells and the caller gave; after `settled`, every option."""

    negated: bool = False
    is_default: bool = False
    """Whether it came with a task's default set, unasked."""

    direction: str | None = None
    """Whether `higher` or `lower` is better, where the request says so and the metric does not."""

    place: int | None = None
    """Which of the metric's `values` it gives as its one number."""

    def given(self, options: Options, key: str | None = None) -> Self:
        for name, value in options.items():
            if self.options.get(name, value) != value:
                detail = (
                    f"{self.key} means {name} {quote(self.options[name])}. Use {self.metric.name} to choose another."
                )
                raise Invalid("conflicting_options", detail, name)
        return type(self)(key or self.key, self.metric, {**self.options, **options}, self.negated)

    def settled(self, context: Context) -> Self:
        metric, options = self.metric, {**self.metric.defaults, **self.options}
        for name, value in options.items():
            if value is REQUIRED:
                raise Invalid("missing_option", f"{metric.name} needs {name}. {metric.options[name].description}", name)
        if metric.implied:
            options |= {
                name: value for name, value in metric.implied(options, context).items() if options[name] is None
            }
        options = context.settle(options)
        if context.weighted and not metric.takes_weights(options):
            rule = metric.weighted
            unless = f" unless {rule.option} is {json.dumps(rule.value)}" if isinstance(rule, OnlyWith) else ""
            detail = f"sample_weight has no meaning in {metric.name}{unless}. If it holds repeats of rows, send count."
            raise Invalid("weights_refused", detail, "sample_weight")
        return type(self)(self.key, metric, options, self.negated, self.is_default, self.direction)

    @property
    def batched(self) -> bool:
        return self.metric.batches(self.options)

    @property
    def grouped(self) -> bool:
        return self.batched if self.metric.grouped is None else self.metric.grouped

    @property
    def better(self) -> str | None:
        return "higher" if self.negated else self.metric.better or self.direction

    @property
    def range(self) -> tuple[float, float]:
        """The least and the most that the value can be."""
        low, high = self.metric.bounds
        floor = -math.inf if low is None else low
        ceiling = math.inf if high is None or self.options.get("normalize") is False else high
        return (-ceiling, 0 - floor) if self.negated else (floor, ceiling)

    def bare(self) -> Self:
        """The same scorer without the options that only add to the reply."""
        plain = {name: option.default for name, option in self.metric.options.items() if option.extra}
        return replace(self, options={**self.options, **plain})

    def compute(self, sample: Sample[Any]) -> Outcome:
        outcome = self.metric.compute(sample, self.options)
        if self.place is not None:
            outcome = Outcome(np.asarray(outcome.values)[..., self.place])
        if self.negated:
            outcome.value = None if outcome.value is None else 0.0 - outcome.value
            outcome.values = None if outcome.values is None else 0.0 - outcome.values
        return outcome

    def value(self, sample: Sample[Any]) -> Floats:
        return np.asarray(self.compute(sample).value, dtype=np.float64)


def spellings(metric: Metric) -> Iterator[Scorer]:
    """Its own name, its aliases, and scikit-learn's function and scorer names: `_score` behind, `neg_` before."""
    names: dict[str, Options] = {metric.name: {}, **metric.aliases}
    if metric.better == "higher":
        names.setdefault(f"{metric.name}_score", {})
    for name, options in names.items():
        yield Scorer(name, metric, options)
    if metric.better == "lower":
        for name, options in names.items():
            yield Scorer(f"neg_{name}", metric, options, negated=True)


class Names:
    def __init__(self, metrics: Iterable[Metric]) -> None:
        self.scorers = {scorer.key: scorer for metric in metrics for scorer in spellings(metric)}

    def find(self, name: str) -> Scorer | None:
        """`ndcg@10` spells `k`, and `precision@5` is `precision_at_k`."""
        if name in self.scorers:
            return self.scorers[name]
        if match := re.fullmatch(r"(\w+)@([1-9][0-9]{0,8})", name):
            scorer = self.scorers.get(f"{match[1]}_at_k") or self.scorers.get(match[1])
            if scorer and "k" in scorer.metric.options:
                return scorer.given({"k": int(match[2])}, key=name)
        return None
