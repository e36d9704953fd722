"""Arrays and data frames that a Python caller already holds."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from scoreline.core.columns import Column, Role
from scoreline.core.errors import Invalid
from scoreline.readers.assembly import float_column, marked
from scoreline.readers.lists import from_list
from scoreline.readers.tables import Pick, Reading, side_by_side

ARROW = ("__arrow_c_stream__", "__arrow_c_array__")


def is_array(value: object) -> bool:
    if isinstance(value, str | bytes | dict | list | Column | np.generic):
        return False
    return isinstance(value, Sequence) or any(hasattr(value, name) for name in (*ARROW, "__array__", "toarray"))


def from_array(value: Any, role: Role, field: str) -> Column:
    """A list or any array as a column, which shares the array's memory where it can. A data frame is a matrix."""
    if isinstance(value, Sequence):
        return _from_objects(list(value), role, field)
    if hasattr(value, "columns"):
        frame = Frame(value)
        columns = frame.read([Pick(name, role, field) for name in frame.names[: len(value.columns)]])
        return replace(side_by_side(columns, role, field), headers=tuple(frame.names[: len(columns)]))
    if any(hasattr(value, name) for name in ARROW) and not isinstance(getattr(value, "dtype", None), np.dtype):
        import pyarrow as pa

        from scoreline.readers.arrow.arrays import from_arrow

        return from_arrow(pa.chunked_array(value) if hasattr(value, ARROW[0]) else pa.array(value), role, field)
    return _from_numpy(np.asanyarray(value.toarray() if hasattr(value, "toarray") else value), role, field)


def _from_objects(items: list[Any], role: Role, field: str) -> Column:
    if not set(map(type, items)) <= {int, float, bool, str, type(None)}:
        items = list(map(plain, items))
    return from_list(items, role, field)


def plain(item: Any) -> Any:
    """A value as JSON would have held it."""
    if item is None or type(item) in (int, float, bool, str):
        return item
    if type(item).__name__ in ("NAType", "NaTType"):
        return None
    if isinstance(item, list | tuple | set | frozenset):
        return list(map(plain, item))
    if isinstance(item, Mapping):
        return {str(key): plain(value) for key, value in item.items()}
    if hasattr(item, "tolist"):
        return plain(item.tolist())
    if hasattr(item, "isoformat"):
        return item.isoformat()
    return float(item) if hasattr(item, "__float__") else str(item)


def _from_numpy(array: NDArray[Any], role: Role, field: str) -> Column:
    kind = array.dtype.kind
    if array.ndim not in (1, 2) or kind in "cmV":
        detail = f"{field} has the shape {array.shape} and the type {array.dtype}. A column is a vector or a matrix"
        raise Invalid("invalid_type", f"{detail} of numbers, booleans, text or times.", field)
    if np.ma.isMaskedArray(array) or kind not in "biufM":
        return _from_objects((array.astype(str) if kind == "S" else array).tolist(), role, field)
    # Read-only, so that nothing downstream can write into the caller's array.
    values = np.ascontiguousarray(array).view(np.ndarray)
    values.flags.writeable = False
    if kind == "f":
        return float_column(values)
    if kind == "M":
        return Column(values, missing=marked(np.isnat(values)), wall_clock=True)
    is_huge = kind == "u" and values.max(initial=0) >= 2**63
    return Column(values if kind == "b" or is_huge else values.astype(np.int64, copy=False))


class Frame:
    """A dictionary of arrays, or anything with the Arrow C stream interface."""

    def __init__(self, frame: Any, reading: Reading | None = None) -> None:
        if isinstance(frame, Mapping):
            pairs = list(frame.items())
        elif hasattr(frame, "iloc"):
            # pandas would convert every column for Arrow, and fail on one of mixed objects that nobody asked for.
            levels = [name for name in frame.index.names if name is not None and name not in frame.columns]
            pairs = [*frame.items(), *((name, frame.index.get_level_values(name).to_series()) for name in levels)]
        else:
            import pyarrow as pa

            table = pa.table(frame)
            pairs = list(zip(table.column_names, table.columns, strict=True))
        self.names = [str(name) for name, _ in pairs]
        self._arrays = {str(name): array for name, array in pairs}

    def read(self, picks: Sequence[Pick]) -> list[Column]:
        return [from_array(self._arrays[name], role, field) for name, role, field in picks]
