"""Brings the columns of a data set into memory, for work that needs the rows themselves."""

from collections.abc import Sequence
from functools import partial
from operator import add

from scoreline.core import work
from scoreline.core.errors import Invalid
from scoreline.core.limits import GATHERED_VALUES
from scoreline.datasets.backend import Backend
from scoreline.datasets.batches import Batch, Field
from scoreline.datasets.dataset import Dataset, Listing
from scoreline.datasets.files import Piece, Reader
from scoreline.datasets.running import Runner, runner_at
from scoreline.readers.tables import Pick, Stored, Table


def gathered(dataset: Dataset, runner: Runner) -> Batch:
    return Batch.join(runner.reduce("gathering", dataset.pieces, partial(_read, dataset.reader), add))


def _read(reader: Reader, piece: Piece) -> list[Batch]:
    return list(reader.batches(piece))


class GatheredTable(Table):
    """A data set as any other table."""

    def __init__(self, listing: Listing, backend: Backend) -> None:
        self.names, self._listing, self._backend = listing.names, listing, backend

    def load(self, picks: Sequence[Pick]) -> list[Stored]:
        fields = [Field(pick.field, pick.role, (pick.name,)) for pick in picks]
        with runner_at(self._backend) as runner:
            dataset = Dataset.open(self._listing, list(dict.fromkeys(fields)), runner)
            GATHERED_VALUES.check(dataset.values, "source")
            work.reserve(8 * dataset.values, "the gathered columns")
            try:
                columns = gathered(dataset, runner).columns
            except Invalid as refusal:
                dataset.locate(refusal)
                raise
        return [columns[field] for field in fields]
