"""Cuts a column of times into periods of a time zone's clock and calendar."""

from datetime import timedelta, timezone

import numpy as np

from scoreline.core.arrays import Ints, factorise
from scoreline.core.columns import Column
from scoreline.core.engine.groups import Buckets
from scoreline.core.limits import GROUPS
from scoreline.readers.times.instants import Calendar
from scoreline.readers.times.zones import DAY, SECOND, Zone

HOUR = 3600 * SECOND
LENGTHS = {"s": SECOND, "m": 60 * SECOND, "h": HOUR, "d": DAY, "w": 7 * DAY}
MONTHS = {"mo": 1, "q": 3, "y": 12}
MONDAY = 4 * DAY


def periods(column: Column, name: str, count: int, unit: str, calendar: Calendar) -> Buckets:
    """Each period is named by its start.

    Where clocks go back, periods of up to an hour occur twice; a longer one takes in the repeated hour.
    """
    present = slice(None) if column.missing is None else ~column.missing
    instants, zone = calendar.instants(column, name)[present], calendar.zone
    codes = np.zeros(len(column), np.intp)
    if not len(instants):
        return Buckets(codes, [""], column.missing, zone=str(zone.name))
    clock, length = zone.to_clock(instants), count * LENGTHS.get(unit, DAY)
    if unit in LENGTHS and length <= HOUR:
        starts = instants - clock % length
        # In the largest unit that divides them all, the starts can be counted and need no sort.
        step = next(step for step in (length, HOUR // 4, 60 * SECOND, SECOND) if not (starts % step).any())
        distinct, found = factorise(starts // step)
        starts = distinct * step
    elif unit in LENGTHS:
        origin = MONDAY if unit == "w" else 0
        distinct, found = factorise((clock - origin) // length)
        starts = zone.from_clock(distinct * length + origin)
    else:
        days, places = factorise(clock // DAY)
        months = days.astype("datetime64[D]").astype("datetime64[M]").view(np.int64)
        distinct, found = factorise(months - months % (count * MONTHS[unit]))
        starts = zone.from_clock(distinct.astype("datetime64[M]").astype("datetime64[us]").view(np.int64))
        found = found[places]
    GROUPS.check(len(starts), "buckets")
    codes[present] = found
    return Buckets(codes, _names(starts, zone), column.missing, zone=str(zone.name))


def _names(starts: Ints, zone: Zone) -> list[str]:
    offsets = zone.offsets(starts)
    clocks = np.datetime_as_string((starts + offsets).astype("datetime64[us]"), "s").tolist()
    written = {
        offset: str(timezone(timedelta(microseconds=offset)))[3:9] or "+00:00" for offset in set(offsets.tolist())
    }
    return [
        clock + ("Z" if zone.name == "UTC" else written[offset])
        for clock, offset in zip(clocks, offsets.tolist(), strict=True)
    ]
