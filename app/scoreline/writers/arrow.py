"""Arrow arrays from NumPy's. They are built from buffers, because `pyarrow.array` imports pandas if it is installed."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from scoreline.core.arrays import EXACT_INTEGERS, Ints
from scoreline.core.limits import COLUMN_BYTES

if TYPE_CHECKING:
    import pyarrow as pa


def numbers(values: NDArray[Any], present: NDArray[np.bool_] | None = None) -> "pa.Array":
    """Numbers, booleans or times. NaN and infinity become null, as they do in JSON."""
    import pyarrow as pa

    if values.dtype == "datetime64[D]":
        return numbers(values.astype(np.int32), present).view(pa.date32())
    if values.dtype.kind == "M" and np.datetime_data(values.dtype)[0] not in ("s", "ms", "us", "ns"):
        values = values.astype("datetime64[us]")
    if values.dtype.kind == "f":
        present = np.isfinite(values) if present is None else present & np.isfinite(values)
    data = _bits(values) if values.dtype.kind == "b" else pa.py_buffer(np.ascontiguousarray(values).view(np.uint8))
    validity = None if present is None or present.all() else _bits(present)
    return pa.Array.from_buffers(pa.from_numpy_dtype(values.dtype), len(values), [validity, data])


def texts(values: Sequence[str | None]) -> "pa.Array":
    import pyarrow as pa

    encoded = [(value or "").encode(errors="replace") for value in values]
    offsets = np.cumsum([0, *map(len, encoded)], dtype=np.int32)
    buffers = [_bits(_present(values)), pa.py_buffer(offsets), pa.py_buffer(b"".join(encoded))]
    return pa.Array.from_buffers(pa.string(), len(values), buffers)


def array(values: NDArray[Any] | Sequence[Any]) -> "pa.Array":
    """Any column. Values that share no numeric type become text."""
    if isinstance(values, np.ndarray) and values.dtype.kind in "biufM":
        return numbers(values)
    items = values.tolist() if isinstance(values, np.ndarray) else values
    known = [item for item in items if item is not None]
    if dtype := _numeric_type(known):
        return numbers(np.array([0 if item is None else item for item in items], dtype), _present(items))
    return texts([None if item is None else str(item) for item in items])


def taken(values: "pa.Array", places: Ints) -> "pa.Array":
    """A long text that is repeated in every row could fill any memory, so the size is announced first."""
    import pyarrow as pa

    if pa.types.is_string(values.type):
        offsets = np.frombuffer(values.buffers()[1], np.int32, len(values) + 1)
        lengths = offsets[1:] - offsets[:-1]
        size = int(lengths @ np.bincount(places, minlength=len(values)))
        COLUMN_BYTES.check(size)
    return values.take(numbers(places))


def _numeric_type(known: Sequence[Any]) -> str | None:
    kinds = {np.dtype(kind).kind for kind in set(map(type, known))}
    if not kinds or not kinds <= set("biuf"):
        return None
    if kinds == {"b"}:
        return "bool"
    if "f" in kinds:
        is_exact = all(abs(item) < EXACT_INTEGERS for item in known if isinstance(item, int))
        return "float64" if is_exact else None
    low, high = min(known), max(known)
    return "int64" if -(2**63) <= low <= high < 2**63 else "uint64" if 0 <= low <= high < 2**64 else None


def _present(values: Sequence[Any]) -> NDArray[np.bool_]:
    return np.array([value is not None for value in values], bool)


def _bits(flags: NDArray[np.bool_]) -> "pa.Buffer":
    import pyarrow as pa

    return pa.py_buffer(np.packbits(flags, bitorder="little"))
