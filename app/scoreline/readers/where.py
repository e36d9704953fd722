"""`where`: conditions on columns, which keep some of the rows. They are data, and never an expression to evaluate."""

import re
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import reduce
from operator import and_, ge, gt, le, lt
from typing import Any, NamedTuple, Self

import numpy as np

from scoreline.core.arrays import Bools, Ints
from scoreline.core.columns import Column, Role, compose, fold, marked
from scoreline.core.errors import Invalid, quote, quote_some
from scoreline.readers.headers import Headers, Pick
from scoreline.readers.lists import plain
from scoreline.readers.spelling import typed_values
from scoreline.readers.times import DATE, LENGTHS, Calendar

BOUNDS: dict[str, Callable[..., Bools]] = {"gt": gt, "gte": ge, "lt": lt, "lte": le}
SIGNS = {"in": "=", "not": "≠", "gt": ">", "gte": "≥", "lt": "<", "lte": "≤"}
TESTS = (*BOUNDS, "not")
NOW = re.compile(r"now(?:([-+ ][0-9]{1,4})([smhdw]))?")
"""A query string turns a plus into a space."""


class NoRowLeft(Invalid):
    """`where` keeps no row, and not for a value that looks misspelt."""


class Written(str):
    """Values from a query string. The column tells their type, and whether a comma is part of one."""


class Condition(NamedTuple):
    column: str
    test: str
    """`in`, `not`, or one of `BOUNDS`."""

    values: list[Any]


@dataclass(frozen=True)
class Where:
    conditions: tuple[Condition, ...]
    field: str
    calendar: Calendar
    now: int
    """Taken once, so that every pass over a source keeps the same rows."""

    beside: "Where | None" = None
    """For a selection that adds rows to those of the request's own `where`, that `where`."""

    is_exact: bool = False
    """Whether each value in a list must occur, so that a rule cannot pass on fewer rows than it names."""

    @classmethod
    def parse(cls, given: object, field: str = "where", calendar: Calendar | None = None) -> Self:
        if not isinstance(given, dict):
            detail = f'{field} takes conditions by column: {{"country": ["DE", "FR"], "age": {{"gte": 60}}}}, or in a'
            raise Invalid("invalid_type", f"{detail} query string {field}.age.gte=60.", field)
        conditions = []
        for column, tests in given.items():
            if isinstance(tests, dict) and (not tests or tests.keys() - {*TESTS, "in"}):
                detail = f"{field} tests {quote(column)} with {quote_some(tests) or 'nothing'}. Use {', '.join(TESTS)},"
                raise Invalid(
                    "invalid_value", f"{detail} a value or a list. Name a nested field as in doc.topic.", field
                )
            for test, value in tests.items() if isinstance(tests, dict) else [("in", tests)]:
                conditions.append(Condition(column, test, _values(value, test, column, field)))
        return cls(tuple(conditions), field, calendar or Calendar.of(), time.time_ns() // 1000)

    @property
    def names(self) -> list[str]:
        own = (condition.column for condition in self.conditions)
        return list(dict.fromkeys([*own, *(self.beside.names if self.beside else ())]))

    @property
    def alone(self) -> Self:
        return replace(self, beside=None)

    @property
    def bounds_a_time(self) -> bool:
        return any(test in BOUNDS and self._instant(values[0], name) for name, test, values in self.conditions)

    def select(self, columns: Mapping[str, Column]) -> Column:
        """The mask as a column, with the conditions in words as its headers. Rows that only it keeps are `missing`."""
        words = (
            f"{name} {SIGNS[test]} {', '.join(map(_shown, _single(values) or values))}"
            for name, test, values in self.conditions
        )
        mask = self.mask(columns)
        if self.is_exact and mask.any():
            self._require_each_value(columns)
        outside = marked(mask & ~self.beside.mask(columns)) if self.beside else None
        return Column(mask, missing=outside, headers=tuple(words))

    def _require_each_value(self, columns: Mapping[str, Column]) -> None:
        for name, test, values in self.conditions:
            for value in values if test == "in" and len(values) > 1 and not isinstance(values[0], Written) else ():
                if not self._meets(columns[name], name, test, [value]).any():
                    detail = f"{self.field} lists {quote(value)} for {quote(name)}, which no row has."
                    raise Invalid("unknown_group", f"{detail} Correct it, or leave it out.", self.field)

    def picks(self, headers: Headers) -> list[Pick]:
        """For each of `names`."""
        return list(tested_by([self], headers).values())

    def among(self, headers: Headers) -> Self:
        """Itself with the exact names of its columns."""
        exact = tested_by([self], headers)
        return replace(
            self, conditions=tuple(each._replace(column=exact[each.column].name) for each in self.conditions)
        )

    def mask(self, columns: Mapping[str, Column]) -> Bools:
        """Which rows meet every condition."""
        met = (self._meets(columns[each.column], *each) for each in self.conditions)
        return np.asarray(reduce(and_, met, np.True_))

    def _meets(self, column: Column, name: str, test: str, values: list[Any]) -> Bools:
        """A missing cell meets only null, and `not` of anything else."""
        field = f"{self.field}.{name[:40]}"
        if not column.is_flat:
            raise Invalid("shape_mismatch", f"{field} tests a column that holds lists, not single values.", field)
        missing = np.zeros(len(column), np.bool_) if column.missing is None else column.missing
        if missing.all():
            met = missing
        elif test in BOUNDS:
            met = self._within(column, test, values[0], field)
        else:
            met = self._among(column, [value for value in values if value is not None], field)
        met = np.where(missing, None in values, met)
        return ~met if test == "not" else met

    def rows_kept(self, columns: Mapping[str, Column], adding: Sequence["Where"]) -> Ints:
        """It must keep a row. Those that `adding` selects stay too."""
        if not (mask := self.mask(columns)).any():
            for name, test, values in self.conditions:
                if not self._meets(column := columns[name], name, test, values).any():
                    held = f", whose values are {quote_some(filter(None, column.texts), 10)}" if column.texts else ""
                    detail = f"{self.field} leaves no row. No row meets its condition on {quote(name)}{held}."
                    raise (Invalid if len(column) and test not in BOUNDS else NoRowLeft)("empty", detail, self.field)
            raise NoRowLeft("empty", f"{self.field} leaves no row.", self.field)
        self._refuse_other_case(columns)
        for each in adding:
            mask = mask | each.mask(columns)
        return np.flatnonzero(mask)

    def _refuse_other_case(self, columns: Mapping[str, Column]) -> None:
        """Else `not` Train would keep every row of train."""
        for name, test, values in self.conditions:
            texts = columns[name].texts
            listed = {compose(value) for value in values if isinstance(value, str)}
            if texts and test not in BOUNDS and (absent := {fold(value): value for value in listed.difference(texts)}):
                for text in texts:
                    if fold(text) in absent and text not in listed:
                        detail = f"No cell of {quote(name)} is {quote(absent[fold(text)])}, but some are {quote(text)}."
                        raise Invalid("invalid_value", f"{detail} Spell it so in {self.field}.", self.field)

    def expression(self, schema: Any) -> Any:
        """A pyarrow expression that every kept row meets, by which files and row groups can be skipped unread."""
        import pyarrow.compute as pc

        terms = [pc.scalar(True)]
        for name, test, values in self.stored(schema):
            low = pc.field(name) >= pc.min(values)
            high = pc.field(name) <= pc.max(values)
            terms.append({"g": low, "l": high, "i": low & high}[test[0]])
        return reduce(and_, terms)

    def stored(self, schema: Any) -> Iterator[tuple[str, str, Any]]:
        """The conditions that a store with this pyarrow schema can test, each with an array of its column's type.

        A cast may round a bound, so the store must keep the rows that equal it.
        """
        import pyarrow as pa

        for name, test, values in self.conditions:
            if test == "not" or None in values or not values or len(schema.get_all_field_indices(name)) != 1:
                continue
            with suppress(Invalid, pa.ArrowException, OverflowError):
                if (array := self._as_stored(values, test, schema.field(name).type, name)) is not None and len(array):
                    yield name, test, array

    def _as_stored(self, values: list[Any], test: str, kind: Any, name: str) -> Any:
        """None unless the values compare with the stored ones as they do with the column that is read from them."""
        import pyarrow as pa

        if kind == pa.float64() or pa.types.is_signed_integer(kind):
            return pa.array(_numbers(values, name)).cast(kind)
        if kind in (pa.string(), pa.large_string()):
            is_plain = test == "in" and all(isinstance(value, str) and value.isascii() for value in values)
            return pa.array(values, kind) if is_plain and not self._times(values, name).size else None
        zone = getattr(kind, "tz", None)
        is_time = kind == pa.date32() or (pa.types.is_timestamp(kind) and kind.unit != "ns")
        if is_time and (zone or self.calendar.zone == "UTC"):
            times = [self._time(value, name) for value in _single(values)]
            return pa.array(times, pa.timestamp("us", zone)).cast(kind)
        return None

    def _among(self, column: Column, values: list[Any], field: str) -> Bools:
        if column.values.dtype.kind == "M":
            return np.isin(
                self.calendar.instants(column, field), [self._time(value, field) for value in _single(values)]
            )
        if column.texts is None:
            numbers = _numbers(values, field)
            if column.values.dtype.kind in "iu":  # As floats, neighbouring ids would be equal.
                limits = np.iinfo(column.values.dtype)
                whole = [int(number) for number in numbers if limits.min <= number <= limits.max and not number % 1]
                return np.isin(column.values, np.array(whole, column.values.dtype))
            return np.isin(column.values, numbers)
        wanted = {compose(str(value)) for value in values}
        met: Bools = np.array([text in wanted for text in column.texts])[column.values]
        if not wanted.issubset(column.texts) and len(times := self._times(values, field)):
            with suppress(Invalid):
                met |= np.isin(self.calendar.instants(column, field), times)
        return met

    def _within(self, column: Column, test: str, bound: Any, field: str) -> Bools:
        compare = BOUNDS[test]
        number = _number(bound)
        if column.texts is None and column.values.dtype.kind != "M" and number is not None:
            _refuse_another_unit(column, number, field)
            return compare(column.values, number)
        if column.texts is None or self._instant(bound, field) is not None:
            instant = self._time(bound, field)
            return compare(self.calendar.instants(column, field), instant)
        if column.ordered and bound in column.texts:
            return compare(column.values, column.texts.index(bound))
        if number is not None or column.ordered:
            words = quote_some(text for text in column.texts if text and _number(text) is None)
            detail = f"{field} is compared with {quote(bound)}, but the column holds text ({words})."
            raise Invalid("invalid_value", f"{detail} List the values to keep.", field)
        return np.array([compare(text, bound) for text in column.texts], np.bool_).take(column.values)

    def _times(self, values: Sequence[Any], field: str) -> Ints:
        """Those of the values that are times."""
        texts = [str(each) for each in values if isinstance(each, str) and (each[:1].isdigit() or DATE.match(each))]
        if not texts:
            return np.zeros(0, np.int64)
        ticks, is_read = self.calendar.parse(texts, field)
        return ticks[is_read]

    def _instant(self, value: Any, field: str) -> int | None:
        """A written time, a Unix time in any unit, or one such as `now-7d`."""
        if isinstance(value, str) and (match := NOW.fullmatch(value)):
            return self.now + (int(match[1]) * LENGTHS[match[2]] if match[1] else 0)
        if isinstance(number := _number(value), int | float):
            with suppress(Invalid):
                return int(
                    self.calendar.from_numbers(np.array([number], None if abs(number) < 2**63 else float), field)[0]
                )
        return next(map(int, self._times([value], field)), None)

    def _time(self, value: Any, field: str) -> int:
        if (instant := self._instant(value, field)) is None:
            detail = f"{field} is compared with {quote(value)}, which is not of its column's type. Send a number for"
            raise Invalid("invalid_value", f"{detail} numbers, and for times 2026-10-01, now-7d or a Unix time.", field)
        return instant


def tested_by(wheres: Sequence[Where], headers: Headers) -> dict[str, Pick]:
    """The columns that they test, by the names that they use."""
    fields = {name: f"{where.field}.{name[:40]}" for where in reversed(wheres) for name in where.names}
    return {name: Pick(headers.find(name, field), Role.KEYS, field) for name, field in fields.items()}


def _values(given: Any, test: str, column: str, field: str) -> list[Any]:
    is_written = type(given) is list and given and isinstance(given[0], Written)
    values = given if is_written or type(given := plain(given)) is list else [given]
    if is_written and test not in BOUNDS:
        items = [Written(item.strip()) for text in values for item in text.split(",")]
        return [*(text for text in values if "," in text), *(None if item in ("", "null") else item for item in items)]
    values = [None if value != value else value for value in values]
    is_bad = any(isinstance(value, list | dict) or (type(value) is int and abs(value) >= 2**64) for value in values)
    if is_bad or (test in BOUNDS and (len(values) != 1 or values[0] is None)):
        takes = "one number, time or text" if test in BOUNDS else "a number, a boolean, text or null, or a list of them"
        raise Invalid("invalid_value", f"In {field}, the condition on {quote(column)} takes {takes}.", field)
    return values


def _refuse_another_unit(column: Column, bound: float, field: str) -> None:
    """Else Grafana's milliseconds against a column of seconds would keep every row, or none."""
    if asked := _unix_unit(bound):
        cells = column.values if column.missing is None else column.values[~column.missing]
        if (held := _unix_unit(cells.min())) == _unix_unit(cells.max()) and held not in (None, asked):
            detail = f"{field} is compared with a Unix time in {asked}, but its column holds {held}."
            raise Invalid("invalid_value", f"{detail} Send {held}, or a date such as 2026-10-01.", field)


def _unix_unit(number: float) -> str | None:
    """If it could be a Unix time of this century."""
    units = enumerate(("seconds", "milliseconds", "microseconds", "nanoseconds"))
    return next((unit for power, unit in units if 1e9 <= number / 1000**power < 4e9), None)


def _number(value: Any) -> Any:
    return (typed_values([value], Role.LABELS) or [None])[0] if isinstance(value, str) else value


def _shown(value: Any) -> str:
    return "null" if value is None else str(value)[:100]


def _single(values: Sequence[Any]) -> list[Any]:
    """Only in text can a comma be part of a value."""
    return [value for value in values if not (isinstance(value, Written) and "," in value)]


def _numbers(values: Sequence[Any], field: str) -> list[Any]:
    numbers = [(value, _number(value)) for value in _single(values)]
    for value, number in numbers:
        if number is None:
            raise Invalid("invalid_value", f"{field} holds {quote(value)}, but its column holds numbers.", field)
    return [number for _, number in numbers]
