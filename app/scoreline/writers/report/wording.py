"""Numbers, metrics, fields, classes, slices and the API's messages, in words for someone who does not know the API."""

import math
import re
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, replace
from datetime import datetime
from typing import Any, Self

from scoreline.core.catalogue import scorer_named
from scoreline.core.engine.declaration import Scorer
from scoreline.core.engine.task import PlainName, Task
from scoreline.schemas.replies import Interval, Result
from scoreline.writers.plots.look import RANGE, heading, label, printable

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
        # What is left of 0 after rounding errors is not worth its exponent. But 0.99 is no 0, whatever lies beside it.
        value = 0.0 if abs(value) < min(largest, 1) * 10**-MOST_DIGITS else value
        places = self._places(value or largest)
        sign = "+" if signed and value else ""
        if self.is_percent and abs(value) < 1e10 and places < MOST_DIGITS:
            text = f"{value:{sign},.{max(places - 2, 0)}%}"
        elif value and not 1e-5 <= abs(value) < 1e12:
            text = f"{value:{sign}.{max(places + _exponent(value), 2)}e}"
        else:
            text = f"{value:{sign},.{min(max(places, 0), 3 if value == 0 else 17)}f}"
        return text.replace("-", "\N{MINUS SIGN}")

    def range(self, low: float | None, high: float | None, *, signed: bool = False) -> str:
        if low is None:
            return "any value" if high is None else f"{self(high, signed=signed)} or less"
        if high is None:
            return f"{self(low, signed=signed)} or more"
        return f"{self(low, signed=signed)} to {self(high, signed=signed)}"

    def interval(self, interval: Interval | None) -> str:
        return self.range(interval.low, interval.high) if interval else ""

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


LONGEST_NAME = 80
QUOTED = r"""(?<!\w)'[^']*'|"[^"]*\""""
SENTENCE = re.compile(rf"(?:{QUOTED}|[^.]|\.(?! ))+\.?")
API_SYNTAX = re.compile(r"\w=|[{}]|/v1/|\b[Ss]end\b|\bAsk for\b|\bName th.* in (metrics|over)\b|--\w")
FIELD_IN_ADVICE = r"(?:(?<=them in )|(?<= it in )|(?<=served as ))(?:unit|time|x)\b"
"""These names are plain words too, so only their place in a sentence marks them."""

API_NAME = re.compile(
    rf"{QUOTED}|{FIELD_IN_ADVICE}|(?:models\[\d+\]|group_by)\.\w+|\b[a-z]+(?:_[a-z0-9]+)+(?:@\d+)?\b|\b[a-z]\d\b"
)
PERIODS = {"d": "%d %b %Y", "w": "Week of %d %b %Y", "mo": "%b %Y", "q": "Quarter from %b %Y", "y": "%Y"}
FIELD_NAMES = {
    "group_by": "Slice by",
    "time_zone": "Time zone",
    "date_order": "Order of dates",
    "judged_by": "Judge by",
}


@dataclass(frozen=True)
class Wording:
    task: Task
    scorers: Mapping[str, Scorer]
    """By the keys of their results."""

    has_boolean_classes: bool = False

    @property
    def counted(self) -> tuple[str, str]:
        return self.task.outline.counted

    def term(self, key: str) -> PlainName:
        scorer = self.scorers.get(key) or scorer_named(key)
        if scorer is None:
            return PlainName(heading(key))
        term = self.task.outline.terms.get(scorer.metric.name)
        if term is None or scorer.negated or not scorer_named(key):
            return PlainName(
                heading(key), scorer.metric.description.partition(". ")[0].replace("`", "").rstrip(".") + "."
            )
        if (average := scorer.options.get("average")) not in (None, "binary", "uniform_average"):
            meaning = f"{term.meaning} Averaged over the classes ({average})."
            return replace(term, meaning=meaning, sentence="")
        return replace(term, title=f"{term.title} at {k}") if (k := scorer.options.get("k")) else term

    def digits(self, key: str, results: Iterable[Result], beside: Iterable[float | None] = ()) -> Digits:
        values = [*beside]
        for result in results:
            values += [result.value, *((result.interval.low, result.interval.high) if result.interval else ())]
        return Digits.among(values, self.term(key).is_percent)

    def class_name(self, value: object) -> str:
        return name(bool(value) if self.has_boolean_classes and value in (0, 1) else value)

    def field(self, field: str) -> str | None:
        question = self.task.outline.questions.get(field)
        return question.label if question else FIELD_NAMES.get(field)

    def plainly(self, message: str) -> str:
        """With the page's names for fields and metrics."""
        text = plainly(message, self._renamed)
        ways_out = (self.field(match[1]) for match in re.finditer(r"\b[Ss]end (\w+)", message))
        return next((f"{text} To change that, choose a “{each}”." for each in ways_out if each), text)

    def _renamed(self, match: re.Match[str]) -> str:
        word = match[0].partition(".")[2] if match[0].startswith(("models[", "group_by.")) else match[0]
        if field := self.field(word):
            return f"“{field}”"
        return self.term(word).title if scorer_named(word) and not match[0].startswith("group_by.") else word


def plainly(message: str, renamed: Callable[[re.Match[str]], str] = lambda match: match[0]) -> str:
    """Without the sentences that say what to send."""
    first, *others = SENTENCE.findall(message) or [""]
    kept = [first, *(each for each in others if not API_SYNTAX.search(re.sub(QUOTED, "", each)))]
    text = printable(API_NAME.sub(renamed, "".join(kept)))
    text = text.replace("was sent", "was given").replace("not sent", "not given")
    return text[:1].upper() + text[1:]


def name(value: object, most: int = LONGEST_NAME) -> str:
    return label(value, most)


def quoted(value: object) -> str:
    return f"“{name(value)}”"


def listed(names: Iterable[str], most: int = 5) -> str:
    *first, last = names
    if len(first) >= most:
        return f"{', '.join(first[: most - 1])} and {len(first) + 2 - most:,} more"
    return f"{', '.join(first)} and {last}" if first else last


def slice_name(key: Mapping[str, Any], buckets: Mapping[str, object]) -> str:
    return " · ".join(
        _bucket(value, buckets[column]) if column in buckets else name(value) for column, value in key.items()
    )


def _bucket(key: Any, cut: object) -> str:
    if key is None:
        return name(key)
    if isinstance(cut, str):
        return datetime.fromisoformat(key).strftime(PERIODS.get(cut.removeprefix("1"), "From %d %b %Y, %H:%M:%S"))
    low, high = match.groups() if (match := RANGE.fullmatch(key)) else (key, "inf")
    return f"under {high}" if low == "-inf" else f"{low} or more" if high == "inf" else f"{low} to under {high}"
