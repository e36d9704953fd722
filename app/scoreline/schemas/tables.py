"""What a table holds, for a caller that has yet to choose its columns."""

import shlex
from collections.abc import Sequence
from typing import Any

import msgspec

from scoreline.core.engine.task import ColumnRole, Kind
from scoreline.schemas.overview import aligned, printable, shown
from scoreline.schemas.replies import Reply

Value = bool | int | float | str

FACTS = ("name", "kind", "role", "n_distinct", "n_missing", "min", "max")
VALUES_SHOWN = 6


class ColumnDescription(Reply):
    name: str
    kind: Kind
    """`other` is a column that no field can take, such as one of objects."""

    role: ColumnRole | None = None
    """What it is. Null where the evidence does not settle that."""

    n_distinct: int | None = None
    """Distinct values, missing ones aside. Null for lists."""

    n_missing: int | None = None
    """Rows that lack a value."""

    min: Value | None = None
    """The least number or the earliest time."""

    max: Value | None = None
    """The greatest number or the latest time."""

    values: list[Value] | None = None
    """The distinct values in order, when there are 50 or fewer."""


class SliceProposal(Reply):
    group_by: str
    """A column that is neither the truth nor a model's."""

    buckets: dict[str, str | list[float]] | None = None
    """The periods or edges to cut it at."""

    unsure: list[str] = []  # noqa: RUF012
    """The fields that must be sent with it, such as `date_order`."""


class Proposal(Reply):
    task: str
    """The task that fits best."""

    request: dict[str, Any]
    """Fields for `/v1/evaluate/{task}`, to send with the same table."""

    unsure: list[str]
    """The fields that the evidence does not settle. `task` may be among them."""

    candidates: dict[str, list[Any]]
    """For each of `unsure`, the values that it could take."""

    models: list[dict[str, Any]]
    """Where the table holds several models: `models` for `/v1/compare/{task}`. `request` has the first."""

    slices: list[SliceProposal]
    """Useful ways to slice the rows, each by one column."""


class TableDescription(Reply):
    n: int
    """The number of rows."""

    columns: list[ColumnDescription]
    sheet: str | None = None
    """Of a workbook, the sheet that was read."""

    sheets: list[str] | None = None
    """Of a workbook, all its sheets."""

    proposal: Proposal
    """How to score the table, judged by its values first and its names second."""

    def __repr__(self) -> str:
        """For a person. It ends with the proposal, as arguments for the command line."""
        columns = {name: [getattr(column, name) for column in self.columns] for name in FACTS}
        columns["values"] = [_some(column.values or []) for column in self.columns]
        proposal = self.proposal
        fields = (shlex.quote(f"{name}={_argument(value)}") for name, value in proposal.request.items())
        lines = [
            f"{self.n:,} rows" + (f" in the sheet {self.sheet}, of {_some(self.sheets)}" if self.sheets else ""),
            " ".join(["Proposed: scoreline evaluate", proposal.task, "TABLE", *fields]),
            *(f"Unsure of {name}: {_some(proposal.candidates.get(name, []))}" for name in proposal.unsure),
        ]
        return "\n".join([aligned(columns), *map(printable, lines)])

    __str__ = __repr__


def _some(values: Sequence[object]) -> str:
    return ", ".join(map(shown, values[:VALUES_SHOWN])) + (", ..." if len(values) > VALUES_SHOWN else "")


def _argument(value: object) -> str:
    return value if isinstance(value, str) else msgspec.json.encode(value).decode()
