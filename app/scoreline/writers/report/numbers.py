"""Numbers for people: as few digits as tell them apart."""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Self

MOST_DIGITS = 12


@dataclass(frozen=True)
class Digits:
    """How to write the values of one column, or one value with its interval."""

    beside: tuple[float, ...] = ()
    is_percent: bool = False
    is_rough: bool = False
    """Whether a share may have as few digits as its interval warrants, as suits a sentence."""

    @classmethod
    def among(cls, values: Iterable[float | None], is_percent: bool = False) -> Self:
        return cls(tuple(value for value in values if value is not None and math.isfinite(value)), is_percent)

    def __call__(self, value: float | None, *, signed: bool = False) -> str:
        if value is None or not math.isfinite(value):
            return "undefined"
        largest = max(map(abs, (value, *self.beside)))
        # What is left of 0 after rounding errors is not worth its exponent.
        value = 0.0 if abs(value) < largest * 10**-MOST_DIGITS else value
        places, sign = self._places(value or largest), "+" if signed and value else ""
        if self.is_percent and abs(value) < 1e10 and places < MOST_DIGITS:
            text = f"{value:{sign},.{max(places - 2, 0)}%}"
        elif value and not 1e-5 <= abs(value) < 1e12:
            text = f"{value:{sign}.{max(places + _exponent(value), 2)}e}"
        else:
            text = f"{value:{sign},.{min(max(places, 0), 3 if value == 0 else 17)}f}"
        return text.replace("-", "\N{MINUS SIGN}")

    def range(self, low: float | None, high: float | None, *, signed: bool = False) -> str:
        if low is None or high is None:
            ends = (
                f"{self(end, signed=signed)} or {word}"
                for end, word in ((low, "more"), (high, "less"))
                if end is not None
            )
            return next(ends, "any value")
        return f"{self(low, signed=signed)} to {self(high, signed=signed)}"

    def _places(self, value: float) -> int:
        if not value:
            return 3
        size = _exponent(value)
        places = 3 if -2 <= size <= 0 else 3 - size if size > 0 else 2 - size
        if size == -3 and max(map(abs, self.beside), default=0) >= 0.01:
            places = 3
        spread = max(self.beside, default=0) - min(self.beside, default=0)
        if spread > abs(value) * 10**-MOST_DIGITS:
            places = max(places, 1 - _exponent(spread / 2 if size > 0 else spread))
            places = 2 if self.is_rough and spread > 0.02 and value >= 0.1 else places
        if 10**-MOST_DIGITS < 1 - value < 10**-places:
            places = max(places, -_exponent(1 - value))
        return places


def _exponent(value: float) -> int:
    return math.floor(math.log10(abs(value)))


def count(value: float) -> str:
    """A number of rows, which weights may make a fraction."""
    return f"{value:,.0f}" if value == round(value) or value >= 100 else f"{value:.3g}"


def counted(value: float, words: tuple[str, str]) -> str:
    return f"{count(value)} {words[value != 1]}"


def p_value(value: float | None) -> str:
    return "" if value is None else "under 0.0001" if value < 1e-4 else f"{value:.2g}"
