"""Python lists to columns. Every faster decoder must agree with this one, and leaves bad input to it."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import chain, compress
from types import NoneType
from typing import Any

import msgspec
import numpy as np
from numpy.typing import NDArray

from scoreline.core.arrays import EXACT_INTEGERS, Bools
from scoreline.core.columns import (
    SHORT_FLOATS,
    Column,
    Role,
    as_decimals,
    as_list,
    concatenate,
    encode,
    float_column,
    fold,
    in_rows,
    marked,
    text_column,
)
from scoreline.core.errors import Invalid, quote
from scoreline.core.limits import JSON_VALUES

KINDS = {str: "text", bool: "a boolean", int: "a number", float: "a number", list: "an array", dict: "an object"}
SCALARS = {int, float, bool, str, NoneType}
ABSENT = frozenset(["", "NA", "#N/A"])
"""Missing among numbers: R's jsonlite writes "NA", and spreadsheets export the other two."""
SAMPLE = 200
CHUNK = 1 << 16
VECTOR_FIELDS = frozenset(["type", "size", "indices", "values"])
PACKED_NULL = 0xC0
PACKED_FALSE = 0xC2
PACKED_TRUE = 0xC3
PACKED_FLOAT = 0xCB


@dataclass
class _BadCell(Exception):
    """What is wrong with a cell, before its field and row are known."""

    code: str
    position: int
    problem: str


def from_list(items: list[Any], role: Role, field: str) -> Column:
    if len(items) > CHUNK:
        # A piece at a time, one odd value slows only its own piece. A fault is named by the whole list.
        with suppress(Invalid):
            parts = [from_list(items[start : start + CHUNK], role, field) for start in range(0, len(items), CHUNK)]
            if whole := concatenate(parts, role):
                return whole
    lengths = None
    try:
        if column := _uniform(items):
            return column
        types = set(map(type, items))
        if dict in types:
            items = _dense_rows(items)
            types = set(map(type, items))
        if list not in types:
            return _flat(items, types, role)
        rows = items if types == {list} else _rows(items)
        lengths = np.fromiter(map(len, rows), np.int64, len(rows))
        cells = list(chain.from_iterable(rows))
        return in_rows(_uniform(cells) or _flat(cells, set(map(type, cells)), role), lengths)
    except _BadCell as bad:
        row = bad.position if lengths is None else int(np.searchsorted(lengths.cumsum(), bad.position, "right"))
        raise Invalid(bad.code, f"{field}[{row}] {bad.problem}", field, row) from None


def in_role(column: Column, role: Role, field: str) -> Column:
    """For a column that was decoded before its field was known. Text may be gaps among numbers, or else is a fault."""
    return from_list(as_list(column), role, field) if role is Role.NUMBERS and column.texts is not None else column


def integer_column(values: NDArray[Any], missing: Bools | None = None) -> Column:
    """Booleans stay as they are, and so do unsigned integers that no other type holds."""
    stays = values.dtype == np.bool_ or (values.dtype == np.uint64 and values.max(initial=0) >= 2**63)
    return Column(values if stays else values.astype(np.int64, copy=False), missing=missing)


def with_gaps(column: Column, gaps: Bools | None) -> Column:
    """The column with these cells missing too."""
    return (
        column if gaps is None else replace(column, missing=gaps if column.missing is None else gaps | column.missing)
    )


def is_vector(item: object) -> bool:
    """Whether it is one of Spark's vectors, as JSON holds them."""
    return type(item) is dict and "values" in item and item.get("type") in (0, 1) and item.keys() <= VECTOR_FIELDS


def _dense(vector: dict[str, Any]) -> Any:
    """Of the type 0, a vector lists only the values that are not zero."""
    size = vector.get("size")
    places = vector.get("indices")
    values = vector["values"]
    if vector["type"] or type(size) is not int or type(places) is not list or type(values) is not list:
        return values
    given = {place: value for place, value in zip(places, values, strict=False) if type(place) is int}
    return [given.get(place, 0.0) for place in range(size)]


def _dense_rows(items: list[Any]) -> list[Any]:
    sizes = [size for item in items if is_vector(item) and type(size := item.get("size")) is int and size > 0]
    JSON_VALUES.check(sum(sizes))
    return [_dense(item) if is_vector(item) else item for item in items]


def _uniform(items: list[Any]) -> Column | None:
    """Floats, small integers or booleans, ten times as fast as NumPy converts them.

    MessagePack gives each of these a fixed width and a type tag, so one encoding both checks and packs the list.
    """
    count = len(items)
    if not count or type(items[0]) in (str, list):
        return None
    try:
        packed = msgspec.msgpack.encode(items)
    except (OverflowError, RecursionError):
        return None
    start = 1 if count < 16 else 3 if count < 2**16 else 5
    if len(packed) == start + 9 * count and packed[start::9].count(PACKED_FLOAT) == count:
        return float_column(np.ndarray(count, ">f8", packed, start + 1, (9,)).astype(np.float64))
    if len(packed) != start + count:
        return None
    tags = np.frombuffer(packed, np.uint8, offset=start)
    if packed[start:].isascii():
        return Column(tags.astype(np.int64))
    missing = tags == PACKED_NULL
    true = tags == PACKED_TRUE
    if (missing | true | (tags == PACKED_FALSE)).all():
        return Column(true, missing=marked(missing))
    if (missing | (tags.view(np.int8) >= -32)).all():
        return Column(np.where(missing, 0, tags.view(np.int8)).astype(np.int64), missing=marked(missing))
    return None


def _first(items: list[Any], test: Callable[[Any], bool]) -> int:
    return next(position for position, item in enumerate(items) if test(item))


def _is_missing(item: object) -> bool:
    return item is None or (type(item) is float and item != item)


def _rows(items: list[Any]) -> list[list[Any]]:
    if not all(type(item) is list or _is_missing(item) for item in items):
        raise _mixture(items, SCALARS)
    blank = [None]
    return [item if type(item) is list else blank for item in items]


def _mixture(items: list[Any], alike: set[type]) -> _BadCell:
    first = items[_first(items, lambda item: not _is_missing(item))]
    same = alike if type(first) in alike else {type(first)}
    position = _first(items, lambda item: type(item) not in same and not _is_missing(item))
    problem = f"is {_describe(items[position])}, but the column starts with {_describe(first)}. Use one type for all."
    return _BadCell("mixed_types", position, problem)


def _describe(item: object) -> str:
    kind = KINDS[type(item)]
    return kind if isinstance(item, list | dict) else f"{kind} ({quote(item)})"


def _flat(items: list[Any], types: set[type], role: Role) -> Column:
    if not types <= SCALARS:
        position = _first(items, lambda item: type(item) not in SCALARS)
        problem = f"holds {_describe(items[position])}. A column is an array of values, or a matrix of two dimensions."
        raise _BadCell("invalid_type", position, problem)
    if str in types and (role is Role.NUMBERS or _has_numbers(items, types)) and not ABSENT.isdisjoint(items):
        items = [None if item in ABSENT else item for item in items]
        types = set(map(type, items))
    if str in types:
        return _texts(items, types, role)
    if bool in types and float in types:
        items = [None if item != item else item for item in items]
        types = set(map(type, items))
    if bool in types and role is Role.NUMBERS and types & {int, float}:
        raise _mixture(items, {int, float})
    if float in types:
        return _exact(items, float_column(_floats(items)), role)
    missing = None
    if NoneType in types:
        missing = np.array([item is None for item in items])
        items = [False if item is None else item for item in items]
    return Column(np.array(items, np.bool_) if types - {NoneType} == {bool} else _integers(items, role), None, missing)


def _has_numbers(items: list[Any], types: set[type]) -> bool:
    """The NaN that pandas leaves in a gap among text is none."""
    return bool(types & {int, bool}) or (float in types and any(type(item) is float and item == item for item in items))


def _texts(items: list[Any], types: set[type], role: Role) -> Column:
    if role is Role.NUMBERS:
        position = _first(items, lambda item: type(item) is str)
        problem = f"is {_describe(items[position])}, not a number. Send numbers without quotes, and null for none."
        raise _BadCell("invalid_type", position, problem)
    if types == {str}:
        # Ids seldom repeat, and `text_column` merges those that do.
        is_repeating = len(set(items[:SAMPLE])) < len(items[:SAMPLE])
        return text_column(*encode(items)) if is_repeating else text_column(np.arange(len(items)), items)
    codes, distinct = encode(items)
    if not all(type(item) is str or _is_missing(item) for item in distinct):
        raise _mixture(items, {int, float, bool})
    is_text = np.array([type(item) is str for item in distinct])
    texts = list(compress(distinct, is_text))
    return text_column((is_text.cumsum() - 1).clip(0)[codes], texts, ~is_text[codes])


def _integers(items: list[Any], role: Role) -> NDArray[Any]:
    try:
        return np.fromiter(items, np.int64, len(items))
    except OverflowError:
        if role is Role.NUMBERS:
            return _floats(items)
    lowest = min(items)
    if lowest >= 0 and max(items) < 2**64:
        return np.array(items, np.uint64)
    bound = 2**64 if lowest >= 0 else 2**63
    position = _first(items, lambda item: not -(2**63) <= item < bound)
    raise _BadCell("invalid_label", position, "is an integer beyond the column's 64 bits. Send such ids as strings.")


def _floats(items: list[Any]) -> NDArray[np.float64]:
    try:
        return np.array(items, np.float64)
    except OverflowError:
        position = _first(items, lambda item: type(item) is int and abs(item) >= 2**1024 - 2**970)
        raise _BadCell("not_finite", position, "is too large for a 64-bit float.") from None


def _exact(items: list[Any], floats: Column, role: Role) -> Column:
    """Go back to integers where float64 could have merged two labels."""
    if role is Role.NUMBERS:
        return floats
    if not any(type(items[position]) is int for position in np.flatnonzero(np.abs(floats.values) >= EXACT_INTEGERS)):
        return floats
    for position, item in enumerate(items):
        if type(item) is float and item == item and not (item.is_integer() and abs(item) < EXACT_INTEGERS):
            raise _BadCell("invalid_label", position, f"is {item}, which is not an exact integer like the others.")
    return replace(floats, values=_integers([0 if _is_missing(item) else int(item) for item in items], role))


def plain_items(array: Any) -> list[Any]:
    if type(array) is np.ndarray and array.dtype in SHORT_FLOATS:
        array = as_decimals(array)
    items = array.tolist() if hasattr(array, "tolist") else list(array)
    if (types := set(map(type, items))) in ({np.float32}, {np.float16}):
        return plain_items(np.array(items))
    return items if types <= SCALARS else list(map(plain, items))


def plain(item: Any) -> Any:
    """A value as JSON would have held it."""
    if type(item) in SCALARS:
        return item
    if type(item).__name__ in ("NAType", "NaTType"):
        return None
    if isinstance(item, list | tuple | set | frozenset | range):
        return plain_items(item)
    if isinstance(item, Mapping):
        return {str(key): plain(value) for key, value in item.items()}
    if is_tensor(item):
        return plain(from_tensor(item))
    if type(item) in (*SHORT_FLOATS, np.ndarray) and item.dtype in SHORT_FLOATS:
        return as_decimals(np.asarray(item)).tolist()
    if hasattr(item, "tolist") and not isinstance(item, np.floating):
        return item.tolist() if type(item) is np.ndarray and item.dtype.kind in "biu" else plain(item.tolist())
    if hasattr(item, "isoformat"):
        return item.isoformat()
    return float(item) if hasattr(item, "__float__") else str(item)


def is_tensor(value: object) -> bool:
    return hasattr(type(value), "requires_grad")


def from_tensor(tensor: Any) -> Any:
    """PyTorch's, on any device. NumPy has no bfloat16, and a float32 holds one exactly."""
    dense = tensor.detach().cpu().to_dense()
    return (dense.float() if "bfloat" in str(dense.dtype) else dense).numpy()


ARROW = ("__arrow_c_stream__", "__arrow_c_array__")


def is_array(value: object) -> bool:
    if isinstance(value, str | bytes | dict | np.generic):
        return False
    return isinstance(value, Sequence | Column) or any(hasattr(value, name) for name in (*ARROW, "__array__"))


def is_frame(value: object) -> bool:
    """A stream of record batches is one; a stream of one column's values is not."""
    is_column = hasattr(type(value), "dtype") or hasattr(type(value), "num_chunks")
    return (hasattr(value, ARROW[0]) or hasattr(value, "iloc")) and not is_column


def column_names(frame: Any) -> list[Any]:
    return list(frame.column_names if hasattr(type(frame), "column_names") else frame.columns)


def step_into(value: Any, path: Sequence[str]) -> Any:
    """What lies at the end of a path of keys and of places in lists; None if nothing does."""
    for step in path:
        if type(value) is dict:
            value = value[step] if step in value else next((value[key] for key in value if fold(key) == step), None)
        elif type(value) is list and step.isdecimal() and len(step) < 10 and int(step) < len(value):
            value = value[int(step)]
        else:
            return None
    return value
