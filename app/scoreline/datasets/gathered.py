"""A source as a table like any other, for the verbs that need all their rows at once."""

from collections.abc import Sequence

import numpy as np

from scoreline.core.arrays import Ints
from scoreline.core.engine.partitions import NeedsRows
from scoreline.core.errors import Invalid
from scoreline.datasets.backend import Backend
from scoreline.datasets.batches import Field
from scoreline.datasets.dataset import Dataset, Listing, can_gather
from scoreline.datasets.files import changed
from scoreline.datasets.paths import Root
from scoreline.datasets.running import runner_at
from scoreline.readers.headers import Pick
from scoreline.readers.payload import Account
from scoreline.readers.tables import Reading, Stored, Table


class Gathered(Table):
    def __init__(self, verb: str, source: str, backend: Backend, account: Account, reading: Reading) -> None:
        assert backend.root is not None
        self._verb, self._backend, self._account = verb, backend, account
        self._listing = Listing.of(Root(backend.root), source, reading.where)
        self.names = self._listing.names
        if reading.wants_all or reading.wanted is None:
            self.names = self._listing.of_kinds(self.names, lists=True)
        self._read: tuple[set[tuple[str, int]], Ints] | None = None
        account.notices += self._listing.warnings

    def load(self, picks: Sequence[Pick]) -> list[Stored]:
        fields = [Field(pick.field, pick.role, (pick.name,)) for pick in picks]
        if not fields:
            return []
        with runner_at(self._backend) as runner:
            dataset = Dataset.open(self._listing, list(dict.fromkeys(fields)), runner)
            if not can_gather(dataset):
                raise NeedsRows(f"The verb {self._verb}")
            try:
                dataset.first_row()
                batch = dataset.gather(runner)
            except Invalid as refusal:
                dataset.locate(refusal)
                raise Invalid(refusal.code, refusal.detail, refusal.field) from None
        stamps = {(span.path, span.stamp) for piece in dataset.pieces for span in piece.spans}
        if self._read is None:
            self._read = stamps, batch.places
            self._account.locate = lambda refusal: dataset.locate(refusal, batch.places)
        if stamps != self._read[0] or not np.array_equal(batch.places, self._read[1]):
            raise changed()
        return [batch.columns[field] for field in fields]
