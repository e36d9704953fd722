"""pandas' periods and intervals, which Arrow stores as bare numbers, as the text that pandas shows."""

import json
from collections.abc import Mapping
from typing import Any

import numpy as np
import pyarrow as pa

from scoreline.core.errors import Invalid, quote
from scoreline.readers.arrow.arrays import whole

DAYS = ["MON", "TUE", "WED", "THU", "FRI", "SAT", "SUN"]
UNITS = {"Y": "Y", "A": "Y", "M": "M", "D": "D", "h": "m", "H": "m", "min": "m", "T": "m", "s": "s", "S": "s"}
UNITS |= {"ms": "ms", "us": "us", "ns": "ns"}
BRACKETS = {"right": "(]", "left": "[)", "both": "[]", "neither": "()"}


def as_written(array: Any, metadata: Mapping[bytes, bytes]) -> Any:
    """Where pandas is not loaded, the type is known only by the `metadata` of its field."""
    is_coded = pa.types.is_dictionary(array.type)
    kind = array.type.value_type if is_coded else array.type
    name, options = metadata.get(b"ARROW:extension:name", b"").decode(), metadata.get(b"ARROW:extension:metadata")
    if isinstance(kind, pa.ExtensionType):
        name, options = kind.extension_name, kind.__arrow_ext_serialize__()
    if name not in ("pandas.period", "pandas.interval"):
        return array
    array = whole(array)
    stored = array.dictionary if is_coded else array
    stored = getattr(stored, "storage", stored)
    texts = (_periods if name == "pandas.period" else _intervals)(stored, json.loads(options or "{}"))
    return pa.DictionaryArray.from_arrays(array.indices, texts, ordered=array.type.ordered) if is_coded else texts


def _intervals(stored: Any, options: dict[str, str]) -> Any:
    brackets = BRACKETS.get(options.get("closed", ""), "(]")
    return pa.array(
        [ends and f"{brackets[0]}{ends['left']}, {ends['right']}{brackets[1]}" for ends in stored.to_pylist()]
    )


def _periods(stored: Any, options: dict[str, str]) -> Any:
    """A period is stored as its number since 1970."""
    coded = stored.dictionary_encode()
    numbers = coded.dictionary.to_numpy()
    unit, _, anchor = options.get("freq", "").lstrip("0123456789").partition("-")
    if unit == "Q":
        texts = [f"{1970 + number // 4}Q{number % 4 + 1}" for number in numbers.tolist()]
    elif unit == "W" and anchor in DAYS:
        # Week 1 is the first to end on or after 4 January 1970, a Sunday.
        ends = (7 * numbers - 4 + (DAYS.index(anchor) + 1) % 7).astype("datetime64[D]")
        texts = [f"{end - 6}/{end}" for end in ends]
    elif unit in UNITS:
        times = (numbers * (60 if unit in "hH" else 1)).astype(f"datetime64[{UNITS[unit]}]")
        texts = [text.replace("T", " ") for text in np.datetime_as_string(times).tolist()]
    else:
        raise Invalid("invalid_type", f"Periods of the frequency {quote(unit)} are not read. Save them as text.")
    return pa.array(texts, pa.string()).take(coded.indices)
