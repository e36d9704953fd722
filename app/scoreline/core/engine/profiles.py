"""What is known of each column of a table whose columns have yet to be chosen: a few facts, and a sample of rows."""

import math
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import Any, Literal, TypeAlias

import numpy as np

from scoreline.core.arrays import Bools, Floats, Label
from scoreline.core.caching import cached_property
from scoreline.core.names import (
    IDENTIFIER,
    PREDICTION,
    PROBABILITY,
    SCORE,
    SIDE_RESULT,
    TRUTH,
    USUALLY_TRUTH,
    Words,
    words,
)

Kind: TypeAlias = Literal["number", "integer", "boolean", "text", "time", "list", "other"]
MOST_LABELS = 1000


@dataclass(frozen=True, eq=False)
class Profile:
    name: str
    kind: Kind
    sample: Floats
    """The same rows of every column, with NaN for a missing cell. Text is numbered in order; lists are a matrix."""

    n_present: int = 0
    n_distinct: int = 0
    ends: tuple[Any, Any] = (None, None)
    """The least and the greatest number or time."""

    labels: Sequence[Label] = ()
    """The distinct integers, booleans or texts in order, when they are few enough to be classes."""

    @cached_property
    def words(self) -> Words:
        return words(self.name)

    def says(self, vocabulary: Collection[str]) -> bool:
        return any(word in vocabulary for word in self.words)

    @cached_property
    def is_output(self) -> bool:
        """Whether its name says that a model made it."""
        # `true_score` is a truth, and `prob_true` the score of a class.
        is_score = self.says(SCORE) and (not self.says(TRUTH) or (self.says(PROBABILITY) and self.words[-1] == "true"))
        return (is_score or self.says(PREDICTION)) and not self.says(SIDE_RESULT)

    @cached_property
    def truth_clue(self) -> int:
        """How surely its name says that it is the truth, from 0 to 3."""
        if self.is_output or self.says(SIDE_RESULT):
            return 0
        if self.words == ("y", "true"):
            return 3
        return 2 if self.says(TRUTH) else int(bool(self.words) and self.words[-1] in USUALLY_TRUTH)

    @cached_property
    def is_identifier(self) -> bool:
        """A row number or an id, which measures nothing."""
        if self.truth_clue or self.is_output or self.kind not in ("integer", "text"):
            return False
        if self.n_distinct < self.n_present:
            return self.words[-1:] == ("id",) and self.n_distinct > self.n_present / 2
        is_count = self.kind == "integer" and self.ends[1] - self.ends[0] + 1 == self.n_distinct > 2
        return self.kind == "text" or is_count or not self.words or self.says(IDENTIFIER)

    @property
    def is_numeric(self) -> bool:
        return self.kind in ("number", "integer") and not self.is_identifier

    @property
    def is_amount(self) -> bool:
        return self.is_numeric and self.n_distinct > 2 and self.words[-1:] != ("id",)

    @property
    def is_discrete(self) -> bool:
        return bool(self.labels) and not self.is_identifier

    @cached_property
    def present(self) -> Bools:
        return np.asarray(~np.isnan(self.sample.reshape(len(self.sample), -1)).any(axis=1))

    @cached_property
    def codes(self) -> Floats:
        """Each row's place in `labels`."""
        if self.kind == "text":
            return self.sample
        return np.where(self.present, np.searchsorted(np.array(self.labels, float), self.sample), np.nan)

    def codes_in(self, labels: Sequence[Label]) -> Floats:
        """Each row's place in another column's labels; -1 where they lack it."""
        places = {label: place for place, label in enumerate(labels)}
        own = np.array([*(places.get(label, -1) for label in self.labels), np.nan])
        return np.asarray(own[np.nan_to_num(self.codes, nan=-1).astype(np.intp)])


def complete(first: Floats, second: Floats) -> tuple[Floats, Floats]:
    """The rows in which neither is missing."""
    rows = ~np.isnan(first + (second if second.ndim == 1 else second.sum(axis=1)))
    return first[rows], second[rows]


def correlation(first: Floats, second: Floats) -> float:
    first, second = complete(first, second)
    if len(first) < 2:
        return 0.0
    first, second = first - first.mean(), second - second.mean()
    return float(np.nan_to_num(first @ second / np.sqrt((first @ first) * (second @ second))))


def significance(first: Floats, second: Floats) -> float:
    """Their correlation, in standard errors of that of unrelated columns."""
    return correlation(first, second) * math.sqrt(np.count_nonzero(~np.isnan(first + second)))
