"""The clock of a time zone, for whole arrays of microseconds since 1970."""

import re
from bisect import bisect_left
from datetime import datetime
from functools import lru_cache
from importlib.resources import files
from itertools import pairwise
from zoneinfo import ZoneInfo

import numpy as np

from scoreline.core.arrays import Ints, factorise
from scoreline.core.errors import Invalid, quote

SECOND = 1_000_000
DAY = 86_400 * SECOND
ZONE_NAME = re.compile(r"[A-Za-z][\w+-]{0,31}(/[\w+-]{1,31}){0,2}", re.ASCII)


class Zone:
    def __init__(self, name: object) -> None:
        self.name, self._rules = name, None if name == "UTC" else _rules(str(name))

    def to_clock(self, instants: Ints) -> Ints:
        return instants if self._rules is None else instants + self.offsets(instants)

    def from_clock(self, clock: Ints) -> Ints:
        """A time that occurs twice is the first. One that a change of clocks skips keeps the offset before it."""
        if self._rules is None:
            return clock
        starts, offsets = self._changes(clock)
        # On the clock, a change takes effect once the hour that it skips or repeats is over.
        return clock - offsets[np.searchsorted(starts + np.maximum(offsets[:-1], offsets[1:]), clock, side="right")]

    def offsets(self, instants: Ints) -> Ints:
        starts, offsets = self._changes(instants)
        return offsets[np.searchsorted(starts, instants, side="right")]

    def _changes(self, times: Ints) -> tuple[Ints, Ints]:
        """The instants at which the offset changes around these times, and the offsets before, between and after."""
        days = np.unique(factorise(times // DAY)[0][:, np.newaxis] + np.arange(-1, 3))
        seconds = (days * 86_400).tolist() or [0]
        starts, offsets = list[int](), [self._offset(seconds[0])]
        for before, second in pairwise(seconds):
            if (offset := self._offset(second)) != offsets[-1]:
                starts.append(
                    before + bisect_left(range(before, second), True, key=lambda at: self._offset(at) == offset)
                )
                offsets.append(offset)
        return np.array(starts, np.int64) * SECOND, np.array(offsets, np.int64) * SECOND

    def _offset(self, second: int) -> int:
        offset = datetime.fromtimestamp(second, self._rules).utcoffset() if self._rules else None
        return int(offset.total_seconds()) if offset else 0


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
