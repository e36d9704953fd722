"""A whole table, read and described, for a caller that has yet to choose its columns."""

import re
from collections import Counter
from dataclasses import dataclass, replace
from itertools import islice
from typing import Self

import numpy as np

from scoreline.core.arrays import Ints
from scoreline.core.columns import Column, Role
from scoreline.core.engine.profiles import Profile
from scoreline.core.limits import TABLE_COLUMNS
from scoreline.core.proposal import propose
from scoreline.readers.headers import Pick
from scoreline.readers.tables import Table, readable
from scoreline.schemas.tables import ColumnDescription, Proposal
from scoreline.service.profiling import MOST_NUMBERS, MOST_SLICES, describe, sampled_rows, slices_of

NUMBER = re.compile(r"-?(0|[1-9]\d*)((,\d{3})*(\.\d+)?(e-?\d+)?|,\d+)")
THOUSANDS = re.compile(r"^-?[1-9]\d*,\d{3}(?!\d)")
MOST_STRAYS = 0.1


@dataclass(frozen=True)
class Survey:
    n: int
    columns: dict[str, Column]
    """Those that can be read. One of an unusable type does not hide the others."""

    sample: Ints
    descriptions: list[ColumnDescription]
    profiles: list[Profile]

    @classmethod
    def of(cls, table: Table) -> Self:
        TABLE_COLUMNS.check(len(table.names))
        picks = [Pick(name, Role.KEYS, name) for name, count in Counter(table.names).items() if count == 1]
        read = zip(picks, map(readable, picks, table.load(picks)), strict=True)
        columns = {pick.name: column for pick, column in read if column is not None}
        rows = max(map(len, columns.values()), default=0)
        sample = sampled_rows(rows, len(table.names))
        described = [describe(name, columns.get(name), sample) for name in table.names]
        return cls(rows, columns, sample, [each for each, _ in described], [each for _, each in described])

    def proposal(self, task: str | None = None) -> Proposal:
        task, guess = propose([self._as_amount(each) or each for each in self.profiles], task)
        return Proposal(
            task=task,
            request=guess.request,
            unsure=list(guess.unsure),
            candidates=guess.unsure,
            models=guess.models,
            slices=list(islice(slices_of(self.profiles, self.columns, self.sample, guess.columns), MOST_SLICES)),
        )

    def _as_amount(self, profile: Profile) -> Profile | None:
        """A stray word or a mark as in 5,116 leaves numbers as text. Scoring them then says which."""
        if profile.kind != "text" or (column := self.columns[profile.name]).texts is None:
            return None
        cells = [column.texts[code].strip() for code in column.values[self.sample[profile.present]].tolist()]
        numbers = [cell if NUMBER.fullmatch(cell) else "nan" for cell in cells]
        strays, has_marks = numbers.count("nan"), any("." in cell or "," in cell for cell in numbers)
        if strays > max(MOST_STRAYS * len(cells), 1) or strays * 2 >= len(cells):
            return None
        if not (has_marks or (strays and profile.n_distinct > 2 * MOST_NUMBERS)):
            return None
        # Which mark is which hardly changes how a column goes with the others.
        values = np.full(len(self.sample), np.nan)
        values[profile.present] = [float(cell.replace(",", "" if THOUSANDS.search(cell) else ".")) for cell in numbers]
        _, amount = describe(profile.name, Column(values, missing=np.isnan(values)), np.arange(len(values)))
        return replace(amount, n_present=profile.n_present, n_distinct=profile.n_distinct)
