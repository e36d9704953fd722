"""What a task declares so that its metrics can be estimated on rows with no truth yet."""

from abc import ABC, abstractmethod
from typing import Any, ClassVar, Self

import numpy as np

from scoreline.core.arrays import Floats, Ints
from scoreline.core.engine.rows import Rows
from scoreline.core.errors import Notice

UNLABELLED = "unlabelled"
"""The input that is added for an estimate: which rows have only a borrowed truth."""


class TruthModel(ABC):
    """The chance of each of a few outcomes, given a row's predictions."""

    field: ClassVar[str]
    """The column in which an unlabelled row has a missing value."""

    @classmethod
    @abstractmethod
    def fit(cls, rows: Any, weights: Floats) -> Self:
        """From labelled rows, whose weights sum to the number of independent rows that they are worth."""

    @abstractmethod
    def drawn(self, generator: np.random.Generator, draws: int) -> Floats:
        """Parameters that the labelled rows could as well have come from, a set for each draw."""

    @abstractmethod
    def chances(self, rows: Any, drawn: Floats | None = None) -> Floats:
        """Outcomes by rows, after any axis of draws."""

    @abstractmethod
    def happened(self, rows: Any) -> Floats:
        """Outcomes by labelled rows: 1 for the one that came about, and 0 for the others."""

    @abstractmethod
    def expand(self, rows: Any, labelled: Ints, unlabelled: Ints) -> Rows[Any]:
        """The labelled rows, and then the unlabelled ones once with each outcome as their truth."""

    @abstractmethod
    def cells(self, rows: Any, steps: int) -> Ints:
        """A code that rows share if they have one truth, and predictions in one of about `steps` cells."""

    @property
    @abstractmethod
    def is_on_a_line(self) -> bool:
        """Whether a prediction is one number, so that fine cells lose next to nothing."""

    @abstractmethod
    def doubts(self, rows: Any) -> list[Notice]:
        """Warnings about unlabelled rows of which the labelled ones say little."""
