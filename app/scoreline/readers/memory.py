"""Arrays and data frames that a Python caller already holds."""

from array import array as TypedList
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from datetime import timedelta
from typing import Any
from warnings import catch_warnings

import numpy as np
from numpy.typing import NDArray

from scoreline.core.columns import Column, Role, as_list, float_column, marked
from scoreline.core.errors import Invalid, Refusal, quote
from scoreline.readers.headers import Pick
from scoreline.readers.lists import (
    ARROW,
    SCALARS,
    from_list,
    from_tensor,
    integer_column,
    is_array,
    is_frame,
    is_tensor,
    is_vector,
    plain,
    plain_items,
)
from scoreline.readers.records import Records
from scoreline.readers.tables import FileTable, Reading, Stored, Table, read_fields, typed
from scoreline.readers.upload import NO_LIMIT

MANY_TEXTS = 10_000
"""From here, Arrow finds the distinct texts of a NumPy array faster than a Python object for each would."""


@contextmanager
def reading_objects(field: str) -> Iterator[None]:
    """A caller's objects run their own code as they are read, and may raise anything."""
    try:
        yield
    except (Refusal, MemoryError):
        raise
    except Exception as error:
        detail = f"{field} cannot be read. {type(error).__name__}: {str(error)[:300]}"
        raise Invalid("invalid_type", detail, field) from None


def native(value: Any) -> Any:
    """As a dictionary, a list, a NumPy array, or what pandas or Arrow holds. Reading fills in a copy of any mapping."""
    kind = type(value)
    if kind in SCALARS:
        return value
    if isinstance(value, Mapping):
        return {str(key): native(item) for key, item in value.items()}
    if kind in (list, tuple):
        return list(map(native, value)) if value and isinstance(value[0], Mapping) else value
    if isinstance(value, np.generic):
        return plain(value)
    if isinstance(value, np.ndarray):
        if names := value.dtype.names:
            return {name: value[name] for name in names}
        return value.astype(np.float32) if value.dtype.name == "bfloat16" else value
    if is_tensor(value):
        return from_tensor(value)
    if hasattr(kind, "toarray"):
        return value.toarray()
    if hasattr(kind, "__dask_graph__") and value.__dask_graph__() is not None:
        return native(value.compute())
    if hasattr(kind, "collect_schema") and hasattr(kind, "collect"):
        return value.collect()
    if kind.__module__.startswith("pandas") or any(hasattr(kind, name) for name in ("iloc", *ARROW)):
        return value
    if hasattr(kind, "fetchall"):
        return _fetched(value)
    return native(np.asarray(value)) if hasattr(kind, "__array__") or kind in (TypedList, memoryview) else value


def _fetched(cursor: Any) -> Any:
    """DuckDB's comes as Arrow, in which an enum keeps its order. SQLAlchemy's names its columns as keys."""
    if as_arrow := getattr(cursor, "to_arrow_table", None) or getattr(cursor, "fetch_arrow_table", None):
        # It warns of a copy, which is still far less than the rows would take.
        with catch_warnings(action="ignore"):
            return as_arrow()
    names = list(cursor.keys()) if hasattr(cursor, "keys") else [column[0] for column in cursor.description or ()]
    rows = [list(row.values() if isinstance(row, Mapping) else row) for row in cursor.fetchall()]
    return {"columns": names, "data": rows}


def from_array(value: Any, role: Role, field: str) -> Column:
    """A list or any array as a column, which shares the array's memory where it can. A data frame is a matrix."""
    if isinstance(value, Sequence):
        if role is Role.NUMBERS and (spans := _spans(value)) is not None:
            return from_numpy(spans, role, field)
        with reading_objects(field):
            items = plain_items(value)
        return from_list(items, role, field)
    if hasattr(value, "columns") and is_frame(value):
        table = open_frame(value)
        return read_fields(table, [(field, role, table.names[: len(value.columns)])], NO_LIMIT)[0]
    # Through NumPy, a category of pandas would lose the order of its levels.
    dtype = getattr(value, "dtype", None)
    if hasattr(dtype, "ordered") or (not isinstance(dtype, np.dtype) and any(hasattr(value, name) for name in ARROW)):
        return typed([Pick(field, role, field)], [_stored(value)])[0]
    return from_numpy(np.asanyarray(value), role, field)


def _spans(items: Sequence[Any]) -> NDArray[np.timedelta64] | None:
    if not isinstance(next((each for each in items if each is not None), None), timedelta):
        return None
    are_all = all(isinstance(each, timedelta) or plain(each) is None for each in items)
    return np.array([each if isinstance(each, timedelta) else None for each in items], "m8[us]") if are_all else None


def from_numpy(array: NDArray[Any], role: Role, field: str) -> Column:
    kind = array.dtype.kind
    if array.ndim not in (1, 2) or kind in "cV" or (kind == "m" and role is not Role.NUMBERS):
        detail = f"{field} has the shape {array.shape} and the type {array.dtype}. A column is a vector or a matrix"
        raise Invalid("invalid_type", f"{detail} of numbers, booleans, text or times.", field)
    is_masked = hasattr(array, "mask")
    if kind == "U" and array.ndim == 1 and len(array) > MANY_TEXTS and not is_masked:
        return typed([Pick(field, role, field)], [_stored(array)])[0]
    if is_masked or kind not in "biufMm":
        return from_list(plain_items(array.astype(str) if kind == "S" else array), role, field)
    # Read-only, so that nothing downstream can write into the caller's array.
    values = np.ascontiguousarray(array).view(np.ndarray)
    values.flags.writeable = False
    if kind == "f":
        return float_column(values)
    if kind in "Mm":
        return Column(values, missing=marked(np.isnat(values)), wall_clock=kind == "M")
    return integer_column(values)


@reading_objects("data")
def open_frame(frame: Any) -> Table:
    """That of pandas, or anything with the Arrow C stream interface."""
    if hasattr(frame, "iloc"):
        # pandas would convert every column for Arrow, and fail on one of mixed objects that nobody asked for.
        levels = [name for name in frame.index.names if name is not None and name not in frame.columns]
        return Arrays([*frame.items(), *((name, frame.index.get_level_values(name)) for name in levels)])
    import pyarrow as pa

    from scoreline.readers.arrow_tables import InMemory

    return InMemory(pa.table(frame))


class Arrays(FileTable):
    @reading_objects("data")
    def __init__(self, columns: Sequence[tuple[Any, Any]]) -> None:
        self._arrays = list[Any]()
        self.names = list[str]()
        for name, array in columns:
            array = as_list(array) if isinstance(array, Column) else array
            if not is_array(array):
                raise Invalid("invalid_type", f"The column {quote(name)} must be an array.", "data")
            if len(array) != len(columns[0][1]):
                detail = f"{quote(columns[0][0])} has {len(columns[0][1])} rows but {quote(name)} has {len(array)}."
                raise Invalid("length_mismatch", detail, "data")
            # pandas would convert thousands of timestamps to give the first.
            first = None if getattr(getattr(array, "dtype", None), "kind", "") == "M" else next(iter(array), None)
            if type(first) is dict and not is_vector(first):
                records = Records([{str(name): plain(cell)} for cell in array], Reading(NO_LIMIT))
                self._arrays += records.load([Pick(inner, Role.KEYS, inner) for inner in records.names])
                self.names += records.names
            else:
                self._arrays.append(array)
                self.names.append(str(name))

    def fetch(self, picks: Mapping[int, Pick]) -> dict[int, Stored]:
        arrays = {place: self._arrays[place] for place in picks}
        if self.most_rows < NO_LIMIT:
            arrays = {place: getattr(array, "iloc", array)[: self.most_rows] for place, array in arrays.items()}
        return {place: _stored(array) for place, array in arrays.items()}


@reading_objects("data")
def _stored(array: Any) -> Stored:
    if isinstance(array, Sequence) or getattr(array, "ndim", 1) != 1 or str(getattr(array, "dtype", "")) == "object":
        return plain_items(array)
    import pyarrow as pa

    from scoreline.readers.arrow_tables import InMemory

    is_stream = hasattr(array, ARROW[0]) and not hasattr(array, "iloc")
    try:
        values = pa.chunked_array(array) if is_stream else _as_arrow(array)
    except (pa.ArrowInvalid, pa.ArrowNotImplementedError, TypeError):
        return plain_items(array)
    return InMemory(pa.table({"": values})).load([Pick("", Role.KEYS, "")])[0]


def _as_arrow(array: Any) -> Any:
    """NumPy's texts are told apart by their bytes, so that only the distinct ones are converted."""
    import pyarrow as pa

    if type(array) is not np.ndarray or array.dtype.kind != "U" or not array.nbytes:
        # NaN is missing to us as it is, so pyarrow need not search a pandas column for it.
        return pa.array(array, from_pandas=False if getattr(array, "dtype", None) == np.float64 else None)
    cells = pa.py_buffer(np.ascontiguousarray(array).view(np.uint8))
    coded = pa.Array.from_buffers(pa.binary(array.itemsize), len(array), [None, cells]).dictionary_encode()
    texts = np.frombuffer(coded.dictionary.buffers()[1], array.dtype, len(coded.dictionary))
    return pa.DictionaryArray.from_arrays(coded.indices, pa.array(texts))
