"""The columns that expressions name, and those that `derive` adds to a table."""

from collections.abc import Iterator, Mapping, Sequence
from copy import copy
from typing import Any, Self

import numpy as np

from scoreline.core.columns import Column, Role
from scoreline.core.errors import Invalid, quote
from scoreline.core.expressions import Name, Node, computed, names_of, parse
from scoreline.core.limits import DERIVED_COLUMNS
from scoreline.readers.fields import Document, NumbersName, RequestFields
from scoreline.readers.headers import Headers, Pick
from scoreline.readers.lists import from_list
from scoreline.readers.payload import Account
from scoreline.readers.tables import Stored, Table, typed
from scoreline.readers.where import Where


def name_variables(document: Document, declared: RequestFields, account: Account) -> None:
    """Adds to `variables` each column that a metric of the caller's own reads, other than the task's."""
    given = document.get("variables") or {}
    for source in _formulas(document) if type(given) is dict and declared.operands else ():
        if isinstance(source, str):
            named = list(names_of(parse(source, "formula", in_rows=False)))
        else:
            named = [(Name(name, ""), Role.KEYS) for name in getattr(source, "columns", ())]
        for leaf, role in named:
            if leaf.name not in declared.operands:
                column = given.setdefault(leaf.name, leaf.name)
                given[leaf.name] = NumbersName(column) if role is Role.NUMBERS and type(column) is str else column
                account.places.setdefault(f"variables.{leaf.name[:40]}", leaf.place)
                document["variables"] = given


def _formulas(holder: Any) -> Iterator[object]:
    if type(holder) is list:
        for item in holder:
            yield from _formulas(item) if type(item) is dict else ()
    elif type(holder) is dict:
        yield holder.get("formula")
        for name in ("metrics", "metric", "rules"):
            yield from _formulas(holder.get(name))


def derivations(given: object) -> dict[str, Node]:
    if not isinstance(given, dict):
        detail = """derive takes an expression for each new column: {"passed": "grade == 'C'"}."""
        raise Invalid("invalid_type", f"{detail} In a query string, write derive.risk=-days.", "derive")
    DERIVED_COLUMNS.check(len(given), "derive")
    return {name: parse(text, f"derive.{name[:40]}", in_rows=True) for name, text in given.items()}


class Derived(Table):
    """A table with further columns. Each is computed from the table's own, and from those derived before it."""

    def __init__(self, table: Table, trees: Mapping[str, Node]) -> None:
        self._table = table
        self._trees = trees
        self._operands: dict[str, dict[str, Pick]] = {}
        self.names = list(table.names)
        for name, tree in trees.items():
            field = f"derive.{name[:40]}"
            headers = Headers(self.names)
            if name in headers:
                raise Invalid("conflict", f"The table has a column {quote(name)}. Derive one of another name.", field)
            operands = self._operands[name] = {}
            for leaf, role in names_of(tree):
                if role is Role.NUMBERS or leaf.name not in operands:
                    operands[leaf.name] = Pick(headers.find(leaf.name, field, leaf.place), role, field)
            if not operands:
                raise Invalid("invalid_expression", f"{field} names no column.", field)
            self.names = [*self.names, name]

    def narrow(self, wheres: Sequence[Where]) -> None:
        self._table.narrow(wheres)

    def shortened(self, rows: int) -> Self:
        table = copy(self)
        table._table = self._table.shortened(rows)
        return table

    def load(self, picks: Sequence[Pick]) -> list[Stored]:
        needed = dict.fromkeys(picks)
        for name, operands in reversed(self._operands.items()):
            if any(pick.name == name for pick in needed):
                needed |= dict.fromkeys(operands.values())
        own = [pick for pick in needed if pick.name not in self._trees]
        stored = dict(zip(own, self._table.load(own), strict=True))
        self.totals = self._table.totals
        for name, operands in self._operands.items():
            if asking := [pick for pick in needed if pick.name == name]:
                columns = typed(list(operands.values()), [stored[pick] for pick in operands.values()])
                stored |= dict.fromkeys(asking, self._column(name, dict(zip(operands, columns, strict=True))))
        return [stored[pick] for pick in picks]

    @np.errstate(all="ignore")
    def _column(self, name: str, operands: Mapping[str, Column]) -> Column:
        """A row is missing where an operand is, or where the result is no number, as the logarithm of -1 is."""
        field = f"derive.{name[:40]}"
        values = computed(self._trees[name], lambda leaf: operands[leaf.name], field)
        gaps = [values != values, *(each.missing for each in operands.values() if each.missing is not None)]
        missing = np.logical_or.reduce(gaps)
        if values.dtype == object:
            return from_list(np.where(missing, np.array(None), values).tolist(), Role.KEYS, field)
        return Column(values, missing=missing if missing.any() else None)
