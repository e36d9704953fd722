"""Times as microseconds since 1970: the clocks of zones, reading a column, and the periods that its times fall in."""

import re
from bisect import bisect_left
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime, timedelta
from functools import lru_cache
from importlib.resources import files
from itertools import pairwise
from typing import Any, Self
from zoneinfo import ZoneInfo

import numpy as np
from numpy.typing import NDArray

from scoreline.core.arrays import Bools, Ints, factorise
from scoreline.core.columns import Column
from scoreline.core.engine.groups import Buckets
from scoreline.core.errors import Invalid, quote
from scoreline.core.limits import GROUPS

SECOND = 1_000_000
DAY = 86_400 * SECOND
ZONE_NAME = re.compile(r"[A-Za-z][\w+-]{0,31}(/[\w+-]{1,31}){0,2}", re.ASCII)

COMPACT = r"^([1-8]\d{3})(\d\d)(\d\d)(?:T?(\d\d(?:\d\d){0,2}(?:\D.*)?))?$"
WRITTEN = (
    r"^(?P<first>\d{1,4})(?P<mark>[-/.])(?P<second>\d\d?)(?:[-/.](?P<third>\d{1,4}))?(?:T|,? +|$)"
    r"(?:(?P<hour>\d\d?)(?::?(?P<minute>\d\d)(?::?(?P<seconds>\d\d)(?:[.,](?P<fraction>\d{1,6})\d*)?)?)?"
    r"[ \x{202f}]?(?:(?P<half>[AaPp])[Mm])? ?(?P<zone>Z|UTC|GMT|(?P<sign>[+-])(?P<hours>\d\d):?(?P<minutes>\d\d)?)?)?$"
)
MONTHS = (
    "jan(?:uary)? feb(?:ruary)? mar(?:ch)? apr(?:il)? may june? july? aug(?:ust)? sep(?:t|tember)? oct(?:ober)? "
    "nov(?:ember)? dec(?:ember)?"
)
MONTH = f"({MONTHS.replace(' ', '|')})[.]?"
WEEKDAY = "(?i)^(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? )?"
NAMED = {
    rf"{WEEKDAY}(\d\d?)(?:st|nd|rd|th)?[- ]?{MONTH}[-, ]*(\d{{4}})\b": r"\3-\2-\1",
    rf"{WEEKDAY}{MONTH}[- ](\d\d?)(?:st|nd|rd|th)?[-, ]+(\d{{4}})\b": r"\3-\1-\2",
    rf"(?i)^{MONTH}[-, ]+(\d{{4}})$": r"\2-\1",
}
"""Dates with the name of a month, each with how to put its year first."""
NUMBERED = {rf"(?i)^(\d{{4}})-{name}\b": rf"\1-{number}" for number, name in enumerate(MONTHS.split(), 1)}

DATE = re.compile(
    "(?i)" + "|".join([r"\d{1,4}[-/.]\d\d?[-/.]\d{1,4}\b", *(each.removeprefix("(?i)") for each in NAMED)])
)
SHORT_YEAR = re.compile(r"(\d\d?[/.]){2}\d\d\b")
EPOCH_SECONDS = (315_532_800, 7_258_118_400)
"""From 1980 to 2200. A number in that span in one unit lies outside it in every other."""

YEARS = (np.datetime64("1000", "D"), np.datetime64("9000", "D"))
SPAN = "the years 1000 to 8999"
DATE_ORDERS = ("dmy", "mdy")
SAMPLE = 100

HOUR = 3600 * SECOND
LENGTHS = {"s": SECOND, "m": 60 * SECOND, "h": HOUR, "d": DAY, "w": 7 * DAY}
MONTHS_IN = {"mo": 1, "q": 3, "y": 12}
MONDAY = 4 * DAY


@lru_cache(maxsize=64)
def _rules(name: str) -> ZoneInfo:
    """From the tzdata package, and not from the system, so that every machine gives the same periods."""
    try:
        if ZONE_NAME.fullmatch(name):
            with files("tzdata.zoneinfo").joinpath(name).open("rb") as file:
                return ZoneInfo.from_file(file, name)
    except (OSError, ValueError):
        pass
    detail = f"time_zone is {quote(name)}. It takes an IANA name such as Europe/Paris."
    raise Invalid("invalid_option", detail, "time_zone")


@dataclass(frozen=True)
class Calendar:
    """How a request's times are read."""

    zone: str
    """Whose clock tells the times that have no offset."""

    date_order: str | None = None

    @classmethod
    def of(cls, time_zone: object = None, date_order: Any = None) -> Self:
        if date_order is not None and date_order not in DATE_ORDERS:
            raise Invalid("invalid_option", "date_order is dmy or mdy: the day first, or the month.", "date_order")
        return cls("UTC" if time_zone is None else _rules(str(time_zone)).key, date_order)

    def to_clock(self, instants: Ints) -> Ints:
        if self.zone == "UTC":
            return instants
        starts, offsets = self._changes(instants)
        return instants + offsets[starts.searchsorted(instants, "right")]

    def from_clock(self, clock: Ints) -> Ints:
        """A time that occurs twice is the first. One that a change of clocks skips keeps the offset before it."""
        if self.zone == "UTC":
            return clock
        starts, offsets = self._changes(clock)
        # On the clock, a change takes effect once the hour that it skips or repeats is over.
        return clock - offsets[np.searchsorted(starts + np.maximum(offsets[:-1], offsets[1:]), clock, "right")]

    def _changes(self, times: Ints) -> tuple[Ints, Ints]:
        """The instants at which the offset changes around these times, and the offsets before, between and after."""

        def offset(second: int) -> timedelta | None:
            return datetime.fromtimestamp(second, _rules(self.zone)).utcoffset()

        days = np.unique(factorise(times // DAY)[0][:, np.newaxis] + np.arange(-1, 3))
        seconds = (days * 86_400).tolist() or [0]
        starts = seconds[:1]
        for (before, old), (after, new) in pairwise(zip(seconds, map(offset, seconds), strict=True)):
            if new != old:
                starts.append(before + bisect_left(range(before, after), True, key=lambda at: offset(at) == new))
        return np.array(starts[1:], np.int64) * SECOND, np.array(list(map(offset, starts)), "m8[us]").view(np.int64)

    def instants(self, column: Column, name: str) -> Ints:
        """A missing cell gives 0."""
        if column.missing is not None:
            present = np.flatnonzero(~column.missing)
            ticks = np.zeros(len(column), np.int64)
            try:
                ticks[present] = self.instants(column.take(present), name) if len(present) else 0
            except Invalid as refusal:
                refusal.index = int(present[refusal.index or 0])
                raise
            return ticks
        values = column.values
        if column.texts is not None:
            used, places = factorise(values)
            texts = column.texts if len(used) == len(column.texts) else [column.texts[code] for code in used.tolist()]
            ticks, is_read = self.parse(texts, name)
            if not is_read.all():
                row = int((~is_read)[places].argmax())
                detail = f"{name} holds {quote(texts[places[row]])}, which is not a date or time in {SPAN}, such as"
                detail += " 2026-03-02T14:05:00Z or 25/09/2021 14:05."
                if self.date_order is None and SHORT_YEAR.match(texts[places[row]]):
                    detail += " For a year of two digits, give date_order=dmy or date_order=mdy."
                raise Invalid("invalid_time", detail, name, row)
            return ticks[places]
        if values.dtype.kind != "M":
            return self.from_numbers(values, name)
        days = values.astype("datetime64[D]")
        if (outside := (days < YEARS[0]) | (days >= YEARS[1])).any():
            raise Invalid("invalid_time", f"{name} holds a time outside {SPAN}.", name, int(outside.argmax()))
        ticks = values.astype("datetime64[us]").view(np.int64)
        return self.from_clock(ticks) if column.wall_clock else ticks

    def parse(self, texts: Sequence[str], name: str) -> tuple[Ints, Bools]:
        """The instants, and which of the texts are times at all."""
        import pyarrow as pa
        import pyarrow.compute as pc

        from scoreline.readers.arrow import to_numpy

        array = pa.array(texts, pa.string())
        for zone in (None, "UTC"):
            with suppress(pa.ArrowInvalid):
                array[:SAMPLE].cast(pa.timestamp("us", zone))
                ticks = to_numpy(array.cast(pa.timestamp("us", zone)))
                if YEARS[0] <= ticks.min().view("datetime64[us]") <= ticks.max().view("datetime64[us]") < YEARS[1]:
                    return (ticks if zone else self.from_clock(ticks)), np.ones(len(ticks), np.bool_)
        if pc.any(pc.match_substring_regex(array, f"(?i){MONTH}")).as_py():
            for pattern, replacement in (NAMED | NUMBERED).items():
                array = pc.replace_substring_regex(array, pattern, replacement)
        found = pc.extract_regex(pc.replace_substring_regex(array, COMPACT, r"\1-\2-\3T\4"), WRITTEN)
        parts = {key: part.fill_null("") for key, part in zip(found.type.names, found.flatten(), strict=True)}

        def number(key: str) -> Ints:
            return to_numpy(pc.ascii_lpad(parts[key], 1, "0").cast(pa.int64()))

        def holds(key: str, pattern: str) -> Bools:
            return to_numpy(pc.match_substring_regex(parts[key], pattern))

        first, second, third, hour = map(number, ("first", "second", "third", "hour"))
        is_short = holds("third", r"^\d\d$") & holds("mark", "[/.]") & (self.date_order is not None)
        year_first = holds("first", r"\d{4}") & (holds("third", r"^\d\d?$") | holds("mark", "-") & ~holds("third", "."))
        year_last = holds("first", r"^\d\d?$") & (holds("third", r"\d{4}") | is_short)
        day_first = self._is_day_first(first, second, year_last, holds("mark", r"\."), texts, name)
        year = np.where(year_first, first, third + is_short * np.where(third < 69, 2000, 1900))
        month = np.where(year_first | day_first, second, first)
        day = np.where(year_first, third + ~holds("third", "."), first if day_first else second)
        months = ((year - 1970) * 12 + month - 1).astype("datetime64[M]")
        days = months.astype("datetime64[D]") + (day - 1)
        has_half = holds("half", ".")
        minute = number("minute")
        seconds = number("seconds")
        is_read = (year_first | year_last) & (year >= 1000) & (year < 9000) & (month >= 1) & (month <= 12)
        is_read &= (
            (days.astype("datetime64[M]") == months) & (hour < 24 - 11 * has_half) & (minute < 60) & (seconds < 61)
        )
        hour = np.where(has_half, hour % 12 + 12 * holds("half", "[Pp]"), hour)
        fraction = to_numpy(pc.ascii_rpad(parts["fraction"], 6, "0").cast(pa.int64()))
        clock = (days.view(np.int64) * DAY + ((hour * 60 + minute) * 60 + seconds) * SECOND + fraction) * is_read
        offset = (number("hours") * 60 + number("minutes")) * 60 * SECOND * (1 - 2 * holds("sign", "-"))
        return np.where(holds("zone", "."), clock - offset, self.from_clock(clock)), is_read

    def _is_day_first(
        self, first: Ints, second: Ints, rows: Bools, dotted: Bools, texts: Sequence[str], name: str
    ) -> bool:
        """Of the dates in `rows`, which end in their year. With dots between, the day comes first everywhere."""
        if self.date_order is not None:
            return self.date_order == "dmy"
        days_first = (rows & ((first > 12) | dotted & (second <= 12))).any()
        months_first = (rows & (second > 12)).any()
        if days_first == months_first and (open_rows := rows & (first != second)).any():
            detail = f"{name} holds {quote(texts[int(open_rows.argmax())])}, and its other dates do not settle whether"
            detail += " the day or the month comes first. Give date_order=dmy or date_order=mdy."
            raise Invalid("ambiguous_date", detail, "date_order")
        return bool(days_first)

    def from_numbers(self, values: NDArray[Any], name: str) -> Ints:
        """Unix times, unless every number is a date written without marks, as 2026030214 is."""
        if (
            self._from_digits(values[:SAMPLE], name) is not None
            and (ticks := self._from_digits(values, name)) is not None
        ):
            return ticks
        first, last = EPOCH_SECONDS
        per_second = next((unit for unit in (10**3, 10**6, 10**9) if first * unit <= values[0].item() < last * unit), 1)
        if (outside := (values < float(first * per_second)) | (values >= float(last * per_second))).any():
            row = int(outside.argmax())
            detail = (
                f"{name} holds {quote(values[row].item())}, which is no Unix time between 1980 and 2200 in the "
                "column's unit (seconds, or milli-, micro- or nanoseconds). Send ISO 8601 text, or cut the numbers "
                "at edges."
            )
            raise Invalid("invalid_time", detail, name, row)
        if values.dtype.kind == "f":
            return np.asarray(values * (SECOND / per_second), np.int64)
        return np.asarray(values // 1000 if per_second > SECOND else values * (SECOND // per_second), np.int64)

    def _from_digits(self, values: NDArray[Any], name: str) -> Ints | None:
        scale = next((scale for scale in (10**4, 10**6, 10**8, 10**10) if 1950 <= values[0] / scale < 2100), None)
        if scale is None or not ((values >= 1950 * scale) & (values < 2100 * scale) & (values % 1 == 0)).all():
            return None
        distinct, places = factorise(values.astype(np.int64))
        ticks, is_read = self.parse(list(map(str, distinct.tolist())), name)
        return ticks[places] if is_read.all() else None


def periods(column: Column, name: str, count: int, unit: str, calendar: Calendar) -> Buckets:
    """Each period is named by its start.

    Where clocks go back, periods of up to an hour occur twice; a longer one takes in the repeated hour.
    """
    present = slice(None) if column.missing is None else ~column.missing
    instants = calendar.instants(column, name)[present]
    codes = np.zeros(len(column), np.intp)
    if not len(instants):
        return Buckets(codes, [""], column.missing, zone=calendar.zone)
    clock = calendar.to_clock(instants)
    length = count * LENGTHS.get(unit, DAY)
    if unit in LENGTHS and length <= HOUR:
        starts = instants - clock % length
        # In the largest unit that divides them all, the starts can be counted and need no sort.
        step = next(step for step in (length, HOUR // 4, 60 * SECOND, SECOND) if not (starts % step).any())
        distinct, found = factorise(starts // step)
        starts = distinct * step
    elif unit in LENGTHS:
        origin = MONDAY if unit == "w" else 0
        distinct, found = factorise((clock - origin) // length)
        starts = calendar.from_clock(distinct * length + origin)
    else:
        days, places = factorise(clock // DAY)
        months = days.astype("datetime64[D]").astype("datetime64[M]").view(np.int64)
        distinct, found = factorise(months - months % (count * MONTHS_IN[unit]))
        starts = calendar.from_clock(distinct.astype("datetime64[M]").astype("datetime64[us]").view(np.int64))
        found = found[places]
    GROUPS.check(len(starts), "buckets")
    codes[present] = found
    rules = _rules(calendar.zone)
    # An offset is written to the minute.
    names = [datetime.fromtimestamp(start, rules).isoformat()[:25] for start in (starts // SECOND).tolist()]
    names = [name.replace("+00:00", "Z") for name in names] if calendar.zone == "UTC" else names
    return Buckets(codes, names, column.missing, zone=calendar.zone)
