"""The first pass: checks every row, and keeps the few that decide the context and the groups of the whole data set."""

from dataclasses import dataclass
from functools import reduce
from typing import Any

import numpy as np

from scoreline.core.arrays import Ints
from scoreline.core.columns import Role
from scoreline.core.engine.groups import Groups
from scoreline.core.limits import CLASSES
from scoreline.datasets.batches import Batch, Checked, Rules
from scoreline.datasets.files import Piece, Reader

FIRST_ROWS = 256
TRIAL_ROWS = 2000
"""Enough to judge whether scores are plausible, and for a dry run to take the course that all the rows would."""


@dataclass(frozen=True)
class FirstPass:
    digest: Batch | None = None
    """A row of each label and of each group, and those with the extreme scores and the greatest weight."""

    drawn: tuple[Batch, ...] = ()
    """Rows taken at random, which show where to cut scores into ranges."""

    n_dropped: int = 0


@dataclass(frozen=True)
class Scanner:
    reader: Reader
    rules: Rules
    share: float
    """Of the rows, to draw."""

    def __call__(self, piece: Piece) -> FirstPass:
        return reduce(self.merge, map(self._of, self.reader.batches(piece)), FirstPass())

    def _of(self, batch: Batch) -> FirstPass:
        checked = self.rules.check(batch)
        size, n_dropped = len(checked.kept), checked.aligned.n_dropped or 0
        if not size:
            return FirstPass(_digest(batch, checked), (), n_dropped)
        generator = np.random.default_rng(batch.places[0])
        drawn = checked.kept[generator.integers(size, size=generator.binomial(size, self.share))]
        return FirstPass(_digest(batch, checked), (batch.take(drawn),) if len(drawn) else (), n_dropped)

    def merge(self, first: FirstPass, second: FirstPass) -> FirstPass:
        digest = first.digest or second.digest
        if first.digest and second.digest:
            both = Batch.join([first.digest, second.digest])
            digest = _digest(both, self.rules.check(both))
        return FirstPass(digest, first.drawn + second.drawn, first.n_dropped + second.n_dropped)


def _digest(batch: Batch, checked: Checked) -> Batch | None:
    rows = [checked.kept[_telling_rows(batch, checked)]] if len(checked.kept) else []
    if checked.aligned.keys and checked.aligned.n_dropped and checked.aligned.lost is not None:
        # A group stays in the reply even if it loses every row.
        lost = np.flatnonzero(checked.aligned.lost)
        rows.append(lost[np.unique(Groups.crossing(checked.aligned.keys).codes[lost], return_index=True)[1]])
    return batch.take(np.unique(np.concatenate(rows))) if rows else None


def _telling_rows(batch: Batch, checked: Checked) -> Ints:
    inputs, rows = checked.inputs, list[Any]([np.arange(min(TRIAL_ROWS, len(checked.kept)))])
    for field in batch.columns:
        column = inputs.get(field.name)
        if column and field.name in ("y_true", "y_pred") and field.role is not Role.NUMBERS and column.values.ndim == 1:
            labels, codes = column.factors
            CLASSES.check(len(labels), field.name)
            rows.append(_one_of_each(codes, len(labels)))
            if "sample_weight" in inputs and not inputs["sample_weight"].values[rows[-1]].all():
                # The context takes a label that no row with weight has for padding.
                weighed = np.flatnonzero(inputs["sample_weight"].values)
                rows.append(weighed[np.unique(codes[weighed], return_index=True)[1]])
        elif column and field.name in ("y_score", "sample_weight") and column.lengths is None and column.values.size:
            rows.append(np.array([column.values.argmin(), column.values.argmax()]) // column.values[0].size)
        elif column and field.name == "x" and field.role is Role.NUMBERS:
            # One row that is neither 0 nor 1 shows that a mean is no proportion.
            rows.append([((column.values != 0) & (column.values != 1)).argmax()])
    if (truth := inputs.get("y_true")) and truth.values.ndim == 2 and "y_score" in inputs:
        # The rows furthest from summing to 1 tell multilabel data from one-hot.
        matrices = (column.values for column in (truth, inputs["y_score"]) if column.values.ndim == 2)
        rows += [[np.abs(matrix.sum(axis=1) - 1).argmax()] for matrix in matrices]
    if inputs.get("group_by"):
        groups = Groups.crossing(inputs["group_by"])
        rows.append(_one_of_each(groups.codes, len(groups)))
    return np.concatenate(rows)


def _one_of_each(codes: Ints, count: int) -> Ints:
    """The first row of each code. When they are few, the first rows nearly always show them all."""
    found, firsts = np.unique(codes[:FIRST_ROWS], return_index=True)
    if len(found) < count:
        firsts = np.empty(count, np.intp)
        firsts[codes[::-1]] = np.arange(len(codes))[::-1]
    return firsts
