"""Cuts a column of timestamps into periods of a time zone's clock and calendar."""

import re
from contextlib import suppress
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from scoreline.core import work
from scoreline.core.arrays import factorise
from scoreline.core.columns import Column
from scoreline.core.engine.groups import Buckets
from scoreline.core.errors import Invalid, quote
from scoreline.core.limits import GROUPS

if TYPE_CHECKING:
    import polars as pl

ZONE_NAME = re.compile(r"[A-Za-z][\w/+-]{0,63}", re.ASCII)
ZONED_FORMATS = ("%Y-%m-%dT%H:%M:%S%.f%#z", "%Y-%m-%dT%H:%M%#z", "%Y%m%dT%H%M%S%.f%#z")
PLAIN_FORMATS = ("%Y-%m-%dT%H:%M:%S%.f", "%Y-%m-%d", "%Y-%m-%dT%H:%M", "%Y%m%dT%H%M%S%.f")
EPOCH_SECONDS = (315_532_800, 7_258_118_400)
"""From 1980 to 2200. A number in that span in one unit lies outside it in every other."""

YEARS = (np.datetime64("1000", "D"), np.datetime64("9000", "D"))
SPAN = "the years 1000 to 8999"
SECONDS_TO_IMPORT = 0.2


def _check_zone(zone: str) -> None:
    import polars as pl

    if ZONE_NAME.fullmatch(zone):
        with suppress(pl.exceptions.PolarsError):
            pl.Series([0], dtype=pl.Datetime("us", "UTC")).dt.convert_time_zone(zone).dt.hour()
            return
    detail = f"time_zone is {quote(zone)}. It takes an IANA name such as Europe/Paris."
    raise Invalid("invalid_option", detail, "time_zone")


def periods(column: Column, name: str, every: str, zone: str, *, within_hour: bool) -> Buckets:
    """Each period is named by its start. A time without an offset is one on the zone's own clock.

    Where clocks go back, periods `within_hour` occur twice; a longer one takes in the repeated hour.
    """
    work.expect(SECONDS_TO_IMPORT, "reading timestamps")
    _check_zone(zone)
    present = np.arange(len(column)) if column.missing is None else np.flatnonzero(~column.missing)
    codes = np.zeros(len(column), np.intp)
    if not len(present):
        return Buckets(codes, [""], column.missing)
    try:
        times, places = _times(column if column.missing is None else column.take(present), name, zone)
    except Invalid as refusal:
        refusal.index = int(present[refusal.index or 0])
        raise
    clock = times.dt.replace_time_zone(None)
    floor = clock.dt.truncate(every)
    starts = times - (clock - floor) if within_hour else floor
    # Periods start on whole seconds, mostly on whole minutes or days: in those units they can be counted, not sorted.
    ticks = starts.to_physical().to_numpy()
    step = next((step for step in (86_400_000_000, 900_000_000, 60_000_000) if not (ticks % step).any()), 1)
    distinct, found = factorise(ticks // step)
    GROUPS.check(len(distinct), "buckets")
    codes[present] = found if places is None else found[places]
    moments = _series((distinct * step).astype("datetime64[us]"), zone, wall_clock=not within_hour)
    names = moments.dt.to_string("%Y-%m-%dT%H:%M:%S" + ("Z" if zone == "UTC" else "%:z"))
    return Buckets(codes, names.to_list(), column.missing)


def _times(column: Column, name: str, zone: str) -> tuple["pl.Series", NDArray[Any] | None]:
    """The times in the zone. Text is read once for each distinct string, and comes with each row's place."""
    values = column.values
    if column.texts is not None:
        times = _parse(column, zone)
        if times.has_nulls() and (bad := times.is_null().to_numpy()[values]).any():
            row = int(bad.argmax())
            detail = f"{name} holds {quote(column.texts[values[row]])}, which is not an ISO 8601 date or time"
            raise Invalid("invalid_time", f"{detail} in {SPAN}, such as 2026-03-02T14:05:00Z.", name, row)
        if len(times) == len(values) and not times.has_nulls():
            return times.gather(values), None
        used, places = factorise(values)
        return times.gather(used), places
    if values.dtype.kind != "M":
        return _series(_from_epoch(values, name), zone, wall_clock=False), None
    days = values.astype("datetime64[D]")
    if (outside := (days < YEARS[0]) | (days >= YEARS[1])).any():
        raise Invalid("invalid_time", f"{name} holds a time outside {SPAN}.", name, int(outside.argmax()))
    return _series(values.astype("datetime64[us]"), zone, wall_clock=column.wall_clock), None


def _series(times: NDArray[Any], zone: str, *, wall_clock: bool) -> "pl.Series":
    import polars as pl

    series = pl.Series(times)
    return _on_clock(series, zone) if wall_clock else series.dt.replace_time_zone("UTC").dt.convert_time_zone(zone)


def _on_clock(clock: "pl.Series", zone: str) -> "pl.Series":
    """A time that occurs twice is the first. One that a change of clocks skips keeps the offset of the day before."""
    times = clock.dt.replace_time_zone(zone, ambiguous="earliest", non_existent="null")
    if times.null_count() == clock.null_count():
        return times
    before = clock.dt.offset_by("-24h").dt.replace_time_zone(zone, ambiguous="earliest", non_existent="null")
    return times.fill_null(before.dt.offset_by("24h"))


def _parse(column: Column, zone: str) -> "pl.Series":
    """Null where the text is no time. Each format is tried on what the ones before it left."""
    import polars as pl

    texts = pl.Series(column.texts, dtype=pl.String)
    texts = texts.str.replace(" UTC", "Z", literal=True).str.replace(" ", "T", literal=True)
    # With the year first, slashes leave no doubt about day and month.
    texts = texts.str.replace_all("/", "-", literal=True)
    ticks, read = np.zeros(len(texts), np.int64), np.zeros(len(texts), np.bool_)
    # The parser would take the 03 of 03-02-26 for a year.
    left = np.flatnonzero(texts.str.contains(r"^[1-8][0-9]{3}(?:-|[0-9]{4}T)").to_numpy())

    def fits_first(form: str) -> bool:
        return not texts[left[:1]].str.to_datetime(form, strict=False).has_nulls()

    for form in sorted(ZONED_FORMATS + PLAIN_FORMATS, key=fits_first, reverse=True):
        if not len(left):
            break
        work.checkpoint()
        times = texts.gather(left).str.to_datetime(form, time_unit="us", strict=False, cache=False)
        times = _on_clock(times, zone) if form in PLAIN_FORMATS else times
        ticks[left], read[left] = times.to_physical().fill_null(0).to_numpy(), times.is_not_null().to_numpy()
        left = left[~read[left]]
    return _series(np.where(read, ticks.view("datetime64[us]"), np.datetime64("NaT", "us")), zone, wall_clock=False)


def _from_epoch(values: NDArray[Any], name: str) -> NDArray[Any]:
    first, last = EPOCH_SECONDS
    per_second = next((unit for unit in (10**3, 10**6, 10**9) if first * unit <= values[0].item() < last * unit), 1)
    if (outside := (values < float(first * per_second)) | (values >= float(last * per_second))).any():
        row = int(outside.argmax())
        detail = (
            f"{name} holds {quote(values[row].item())}, which is no Unix time between 1980 and 2200 in the column's "
            "unit (seconds, or milli-, micro- or nanoseconds). Send ISO 8601 text, or cut the numbers at edges."
        )
        raise Invalid("invalid_time", detail, name, row)
    return np.asarray(values // per_second, np.int64).astype("datetime64[s]").astype("datetime64[us]")
