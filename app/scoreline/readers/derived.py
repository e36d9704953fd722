"""The columns that expressions name, and those that `derive` adds to a table."""

import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import partial
from typing import Any, NamedTuple, Self

import numpy as np

from scoreline.core.columns import Column, Role, as_list, marked
from scoreline.core.errors import Invalid, quote
from scoreline.core.expressions import Name, Node, computed, names_of, parse
from scoreline.core.limits import DERIVED_COLUMNS
from scoreline.readers.fields import Document, NumbersName, RequestFields
from scoreline.readers.headers import Headers, Pick
from scoreline.readers.lists import from_list, plain, step_into
from scoreline.readers.payload import Account
from scoreline.readers.tables import Stored, Table, typed
from scoreline.readers.where import Where

INTO_A_LIST = re.compile(r"\.(?=[0-9]+(?:\.|$))")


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
    if given is None:
        return {}
    if not isinstance(given, dict):
        detail = """derive takes an expression for each new column: {"passed": "grade == 'C'"}."""
        raise Invalid("invalid_type", f"{detail} In a query string, write derive.risk=-days.", "derive")
    DERIVED_COLUMNS.check(len(given), "derive")
    return {name: parse(text, f"derive.{name[:40]}", in_rows=True) for name, text in given.items()}


class Recipe(NamedTuple):
    """How a column is made from some others."""

    operands: list[Pick]
    make: Callable[[list[Pick], list[Stored]], Stored]


class Extended(Table):
    """A table with further columns, which are made from its own."""

    def __init__(self, table: Table, recipes: Mapping[str, Recipe]) -> None:
        self._table = table
        self._recipes = recipes
        self.names = [*table.names, *recipes]

    def narrow(self, wheres: Sequence[Where]) -> None:
        self._table.narrow(wheres)

    def shortened(self, rows: int) -> Self:
        return type(self)(self._table.shortened(rows), self._recipes)

    def load(self, picks: Sequence[Pick]) -> list[Stored]:
        recipes = {name: self._recipes[name] for name, _, _ in picks if name in self._recipes}
        own = [pick for pick in picks if pick.name not in recipes]
        own += {pick: None for operands, _ in recipes.values() for pick in operands}
        stored = dict(zip(own, self._table.load(own), strict=True))
        self.totals = self._table.totals
        made = {name: make(operands, [stored[pick] for pick in operands]) for name, (operands, make) in recipes.items()}
        return [made[pick.name] if pick.name in made else stored[pick] for pick in picks]


def with_paths(table: Table, wanted: Iterable[str]) -> Table:
    """With a column for each wanted path that steps into a list, as `scores.0.value` does."""
    recipes = {}
    for name in sorted(filter(INTO_A_LIST.search, wanted)):
        lists, path = INTO_A_LIST.split(name, maxsplit=1)
        if lists in (headers := Headers(table.names)) and name not in headers:
            recipes[name] = Recipe(
                [Pick(headers.find(lists, name), Role.NUMBERS, name)], partial(_stepped, path.split("."))
            )
    return Extended(table, recipes) if recipes else table


def _stepped(path: list[str], picks: list[Pick], stored: list[Stored]) -> list[Any]:
    (cells,) = stored
    if type(cells) is not list:
        cells = cells.to_pylist() if hasattr(cells, "to_pylist") else as_list(typed(picks, stored)[0])
    return [plain(step_into(cell, path)) for cell in cells]


def with_derived(table: Table, name: str, tree: Node) -> Table:
    field = f"derive.{name[:40]}"
    headers = Headers(table.names)
    if name in headers:
        raise Invalid("conflict", f"The table has a column {quote(name)}. Derive one of another name.", field)
    operands: dict[str, Pick] = {}
    for leaf, role in names_of(tree):
        if role is Role.NUMBERS or leaf.name not in operands:
            operands[leaf.name] = Pick(headers.find(leaf.name, field, leaf.place), role, field)
    if not operands:
        raise Invalid("invalid_expression", f"{field} names no column.", field)

    @np.errstate(all="ignore")
    def make(picks: list[Pick], stored: list[Stored]) -> Column:
        """A row is missing where an operand is, or where the result is no number, as the logarithm of -1 is."""
        columns = dict(zip(operands, typed(picks, stored), strict=True))
        values = computed(tree, lambda leaf: columns[leaf.name], field)
        gaps = [values != values, *(each.missing for each in columns.values() if each.missing is not None)]
        missing = np.logical_or.reduce(gaps)
        if values.dtype == object:
            return from_list(np.where(missing, np.array(None), values).tolist(), Role.KEYS, field)
        return Column(values, missing=marked(missing))

    return Extended(table, {name: Recipe(list(operands.values()), make)})
