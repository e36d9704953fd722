"""A table's description, for a person at a terminal."""

import shlex
from collections.abc import Sequence

from scoreline.schemas.overview import aligned, printable, shown
from scoreline.schemas.tables import TableDescription
from scoreline.writers.formats import ENCODER

FACTS = ("name", "kind", "n_distinct", "n_missing", "min", "max")
VALUES_SHOWN = 6


def description_text(table: TableDescription) -> bytes:
    """It ends with the proposal, as arguments for the command line."""
    columns = {name: [getattr(column, name) for column in table.columns] for name in FACTS}
    columns["values"] = [_some(column.values or []) for column in table.columns]
    proposal = table.proposal
    fields = (shlex.quote(f"{name}={_argument(value)}") for name, value in proposal.request.items())
    lines = [
        f"{table.n:,} rows" + (f" in the sheet {table.sheet}, of {_some(table.sheets)}" if table.sheets else ""),
        " ".join(["Proposed: scoreline evaluate", proposal.task, "TABLE", *fields]),
        *(f"Unsure of {name}: {_some(proposal.candidates.get(name, []))}" for name in proposal.unsure),
    ]
    return "\n".join([aligned(columns), *map(printable, lines), ""]).encode()


def _some(values: Sequence[object]) -> str:
    return ", ".join(map(shown, values[:VALUES_SHOWN])) + (", ..." if len(values) > VALUES_SHOWN else "")


def _argument(value: object) -> str:
    return value if isinstance(value, str) else ENCODER.encode(value).decode()
