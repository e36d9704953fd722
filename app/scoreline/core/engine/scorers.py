"""Turns a name, as a caller spells it, into an entry with options."""

import json
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from scoreline.core.arrays import Floats
from scoreline.core.engine.declaration import Entry, OnlyWith, Options
from scoreline.core.engine.options import REQUIRED
from scoreline.core.engine.outcome import Outcome
from scoreline.core.engine.rows import Frame
from scoreline.core.engine.summaries.base import Sample
from scoreline.core.errors import Invalid, quote


@dataclass(frozen=True)
class Call:
    key: str
    entry: Entry
    options: Options
    """What the name spells and the caller gave; after `settled`, every option."""

    negated: bool = False
    is_default: bool = False
    """Whether it came with a task's default set, unasked."""

    def given(self, options: Options, key: str | None = None) -> Self:
        for name, value in options.items():
            if self.options.get(name, value) != value:
                detail = (
                    f"{self.key} means {name} {quote(self.options[name])}. Use {self.entry.name} to choose another."
                )
                raise Invalid("conflicting_options", detail, name)
        return type(self)(key or self.key, self.entry, {**self.options, **options}, self.negated)

    def settled(self, frame: Frame) -> Self:
        entry, options = self.entry, {**self.entry.defaults, **self.options}
        for name, value in options.items():
            if value is REQUIRED:
                raise Invalid("missing_option", f"{entry.name} needs {name}. {entry.options[name].description}", name)
        if entry.implied:
            options |= {name: value for name, value in entry.implied(options, frame).items() if options[name] is None}
        options = frame.settle(options)
        if frame.weighted and not entry.takes_weights(options):
            rule = entry.weighted
            unless = f" unless {rule.option} is {json.dumps(rule.value)}" if isinstance(rule, OnlyWith) else ""
            detail = f"sample_weight has no meaning in {entry.name}{unless}. If it holds repeats of rows, send count."
            raise Invalid("weights_refused", detail, "sample_weight")
        return type(self)(self.key, entry, options, self.negated, self.is_default)

    @property
    def batched(self) -> bool:
        return self.entry.batches(self.options)

    @property
    def better(self) -> str | None:
        return "higher" if self.negated else self.entry.better

    def bare(self) -> Self:
        """The same call without the options that only add to the reply."""
        plain = {name: option.default for name, option in self.entry.options.items() if option.extra}
        return replace(self, options={**self.options, **plain})

    def compute(self, sample: Sample[Any]) -> Outcome:
        outcome = self.entry.compute(sample, self.options)
        if self.negated:
            outcome.value = None if outcome.value is None else 0.0 - outcome.value
            outcome.values = None if outcome.values is None else 0.0 - outcome.values
        return outcome

    def value(self, sample: Sample[Any]) -> Floats:
        return np.asarray(self.compute(sample).value, dtype=np.float64)


def spellings(entry: Entry) -> Iterator[Call]:
    """Its own name, its aliases, and scikit-learn's function and scorer names: `_score` behind, `neg_` before."""
    names: dict[str, Options] = {entry.name: {}, **entry.aliases}
    if entry.better == "higher":
        names.setdefault(f"{entry.name}_score", {})
    for name, options in names.items():
        yield Call(name, entry, options)
    if entry.better == "lower":
        for name, options in names.items():
            yield Call(f"neg_{name}", entry, options, negated=True)


class Names:
    def __init__(self, entries: Iterable[Entry]) -> None:
        self.calls = {call.key: call for entry in entries for call in spellings(entry)}

    def find(self, name: str) -> Call | None:
        """`ndcg@10` spells `k`, and `precision@5` is `precision_at_k`."""
        if name in self.calls:
            return self.calls[name]
        if match := re.fullmatch(r"(\w+)@([1-9][0-9]{0,8})", name):
            call = self.calls.get(f"{match[1]}_at_k") or self.calls.get(match[1])
            if call and "k" in call.entry.options:
                return call.given({"k": int(match[2])}, key=name)
        return None
