"""Fields that select rows of a source, such as a reference, within those of `where` or beside them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from scoreline.core.columns import Column, Role
from scoreline.core.errors import Invalid
from scoreline.datasets.batches import Batch, Field
from scoreline.datasets.dataset import Dataset, Listing
from scoreline.datasets.running import Runner
from scoreline.readers.headers import Headers
from scoreline.readers.where import Where

TESTED = "tested"


@dataclass(frozen=True)
class Selections:
    wheres: Mapping[str, Where]
    """By field. One that adds rows knows the request's own `where`."""

    listing: Listing
    source: str

    @property
    def fields(self) -> list[Field]:
        """The columns that they test."""
        headers = Headers(self.listing.names)
        picks = {
            name: pick
            for each in self.wheres.values()
            for name, pick in zip(each.names, each.picks(headers), strict=True)
        }
        return [Field(f"{TESTED}.{name}", Role.KEYS, (pick.name,)) for name, pick in picks.items()]

    @property
    def _adding(self) -> list[Where]:
        return [each for each in self.wheres.values() if each.beside]

    def datasets(self, dataset: Dataset, runner: Runner) -> list[Dataset]:
        """Those that add rows to `dataset`. Each reads only the files and row groups that may meet its conditions."""
        return [self._open(each, dataset.reader.fields, runner) for each in self._adding]

    def joined(self, batches: Sequence[Batch]) -> dict[str, Any]:
        """The columns of a request, from the rows of its own data set and then those of `datasets`."""
        parts = [batches[0]]
        for where, batch in zip(self._adding, batches[1:], strict=True):
            if (outside := where.select(_tested(batch.fields())).missing) is not None:
                parts.append(batch.take(np.flatnonzero(outside)))
        return self.applied(Batch.join(parts).fields())

    def applied(self, columns: dict[str, Any]) -> dict[str, Any]:
        tested = _tested(columns)
        return columns | {name: each.select(tested) for name, each in self.wheres.items()}

    def _open(self, where: Where, fields: Sequence[Field], runner: Runner) -> Dataset:
        try:
            dataset = Dataset.open(Listing.of(self.listing.root, self.source, where.alone), fields, runner)
            dataset.first_row()
        except Invalid as refusal:
            if refusal.code != "empty":
                raise
            raise Invalid("empty", f"{where.field} selects no row of the files of source.", where.field) from None
        return dataset


def _tested(columns: dict[str, Any]) -> dict[str, Column]:
    tested: dict[str, Column] = columns.pop(TESTED, {})
    return tested
