"""Arrow arrays to columns. Parquet and Arrow files both arrive here."""

import struct
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from itertools import accumulate
from typing import Any
from uuid import UUID

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from scoreline.core.arrays import factorise, starts_of
from scoreline.core.columns import Column, Role, float_column, in_rows, marked, text_column
from scoreline.core.errors import Invalid, Unreadable, quote
from scoreline.readers.lists import VECTOR_FIELDS, from_list, integer_column, with_gaps
from scoreline.readers.upload import raise_if_out_of_memory

LISTS = (pa.ListType, pa.LargeListType, pa.FixedSizeListType, pa.ListViewType, pa.LargeListViewType)
STRINGS = (pa.string(), pa.large_string())
TEXTS = (*STRINGS, pa.string_view(), pa.binary(), pa.large_binary(), pa.binary_view())
MANY_TEXTS = 50_000
SAMPLE = 1000
SHORTEST_RUN = 8


@contextmanager
def refusing_damage(kind: str) -> Iterator[None]:
    try:
        yield
    except (pa.ArrowException, OSError, ValueError, EOFError, OverflowError, LookupError, struct.error) as error:
        raise_if_out_of_memory(error)
        reason = str(error).partition("\n")[0][:150]
        raise Unreadable("invalid_file", f"The {kind} file is damaged or cut short ({reason}).") from None


def is_vector(kind: pa.DataType) -> bool:
    """Whether it is the struct in which Spark keeps a vector, such as that of the classes' probabilities."""
    return pa.types.is_struct(kind) and set(kind.names) == VECTOR_FIELDS and pa.types.is_integer(kind["type"].type)


def whole(array: pa.Array) -> pa.Array:
    if not isinstance(array, pa.ChunkedArray):
        return array
    return array.chunk(0) if array.num_chunks == 1 else array.combine_chunks()


def from_arrow(array: pa.Array, role: Role, field: str) -> Column:
    """Convert a pyarrow Array or ChunkedArray. The result may share its memory, and is then read-only."""
    array = whole(array)
    if isinstance(array.type, pa.UuidType):
        keys = array.storage.dictionary_encode()
        array = pa.DictionaryArray.from_arrays(
            keys.indices, from_texts([str(UUID(bytes=key)) for key in keys.dictionary.to_pylist()])
        )
    if isinstance(array, pa.ExtensionArray):
        array = array.storage
    if is_vector(array.type):
        if array.null_count or not to_numpy(array.field("type")).all():
            return from_list(array.to_pylist(), role, field)
        array = array.field("values")
    if not isinstance(array.type, LISTS):
        return _flat(array, role, field)
    cells = _flat(array.flatten(), role, field)
    lengths = to_numpy(array.value_lengths()).astype(np.int64)
    if (null := _nulls(array)) is not None:
        starts = starts_of(lengths)[null]
        missing = np.zeros(len(cells), bool) if cells.missing is None else cells.missing
        values = np.insert(cells.values, starts, np.zeros(1, cells.values.dtype))
        cells = replace(cells, values=values, missing=np.insert(missing, starts, True))
        lengths[null] = 1
    return in_rows(cells, lengths)


def to_numpy(array: pa.Array) -> NDArray[Any]:
    """Booleans or numbers, with NaN or zero for null. Unlike pyarrow's own method, this never imports pandas."""
    if not len(array):
        return np.zeros(0, np.int64)
    if pa.types.is_boolean(array.type):
        values: NDArray[Any] = _bits(array, 1)
    else:
        kind = "f" if pa.types.is_floating(array.type) else "u" if pa.types.is_unsigned_integer(array.type) else "i"
        width = array.type.byte_width
        values = np.frombuffer(array.buffers()[1], f"{kind}{width}", len(array), array.offset * width)
    null = _nulls(array)
    return (
        values if null is None else np.where(null, values.dtype.type(np.nan if values.dtype.kind == "f" else 0), values)
    )


def from_texts(texts: Sequence[str], nulls: frozenset[str] = frozenset()) -> pa.Array:
    """Unlike `pyarrow.array`, this never imports pandas, which takes longer than all of a short command."""
    encoded = list(map(str.encode, texts))
    offsets = np.fromiter(accumulate(map(len, encoded), initial=0), np.int32, len(texts) + 1)
    valid = None if nulls.isdisjoint(texts) else np.packbits([text not in nulls for text in texts], bitorder="little")
    buffers = [None if valid is None else pa.py_buffer(valid), pa.py_buffer(offsets), pa.py_buffer(b"".join(encoded))]
    return pa.Array.from_buffers(TEXTS[0], len(texts), buffers)


def coded(texts: pa.Array) -> pa.Array:
    """As `dictionary_encode`, which hashes every row. Single letters need no hash, and a run of one text only one."""
    if len(texts) < MANY_TEXTS or texts.null_count or texts.type not in STRINGS:
        return texts.dictionary_encode()
    import pyarrow.compute as pc

    offsets = offsets_of(texts)
    if offsets[-1] - offsets[0] <= len(texts) and (lengths := np.diff(offsets)).max() == 1:
        letters = np.zeros(len(texts), np.int8)
        letters[lengths > 0] = np.frombuffer(texts.buffers()[2], np.int8)[offsets[0] : offsets[-1]]
        distinct, codes = factorise(letters)
        dictionary = from_texts([chr(letter) if letter else "" for letter in distinct.tolist()])
    elif len(pc.run_end_encode(texts[:SAMPLE]).values) * SHORTEST_RUN <= SAMPLE:
        changes = pc.not_equal(texts[1:], texts[:-1])
        runs = pa.concat_arrays([texts[:1], texts[1:].filter(changes)]).dictionary_encode()
        lengths = np.diff(np.flatnonzero(to_numpy(changes)), prepend=-1, append=len(changes))
        codes = to_numpy(runs.indices).astype(np.int64).repeat(lengths)
        dictionary = runs.dictionary
    else:
        return texts.dictionary_encode()
    indices = pa.Array.from_buffers(pa.int64(), len(codes), [None, pa.py_buffer(codes)])
    return pa.DictionaryArray.from_arrays(indices, dictionary, safe=False)


def offsets_of(texts: pa.Array) -> NDArray[Any]:
    """Where each string starts in the array's buffer of letters, and where the last ends."""
    kind = np.int64 if texts.type == pa.large_string() else np.int32
    return np.frombuffer(texts.buffers()[1], kind, texts.offset + len(texts) + 1)[texts.offset :]


def _bits(array: pa.Array, buffer: int) -> NDArray[np.bool_]:
    packed = np.frombuffer(array.buffers()[buffer], np.uint8)
    return np.unpackbits(packed, count=array.offset + len(array), bitorder="little")[array.offset :].view(np.bool_)


def _nulls(array: pa.Array) -> NDArray[np.bool_] | None:
    return marked(~_bits(array, 0)) if array.null_count else None


def _flat(array: pa.Array, role: Role, field: str) -> Column:
    kind = array.type
    if array.null_count == len(array):
        return float_column(np.full(len(array), np.nan))
    if pa.types.is_floating(kind):
        return float_column(to_numpy(array))
    if pa.types.is_integer(kind) or pa.types.is_boolean(kind):
        return integer_column(to_numpy(array), _nulls(array))
    if pa.types.is_dictionary(kind):
        return _decoded(array, role, field)
    if pa.types.is_decimal(kind):
        # Through text, since a direct cast is not correctly rounded.
        is_whole = kind.scale == 0 and role is not Role.NUMBERS
        return _flat(array.cast(pa.string()).cast(pa.int64() if is_whole else pa.float64()), role, field)
    if role is not Role.NUMBERS and (kind in TEXTS or pa.types.is_fixed_size_binary(kind)):
        return _decoded(coded(array if kind in TEXTS else array.cast(pa.binary())), role, field)
    if role is Role.KEYS and pa.types.is_time(kind):
        return _flat(array.cast(pa.string()), role, field)
    if role is Role.KEYS and (pa.types.is_timestamp(kind) or pa.types.is_date(kind)):
        unit = getattr(kind, "unit", "D" if kind == pa.date32() else "ms")
        times = to_numpy(array).astype(np.int64, copy=False).view(f"datetime64[{unit}]")
        return Column(times, missing=_nulls(array), wall_clock=getattr(kind, "tz", None) is None)
    if role is Role.NUMBERS and pa.types.is_duration(kind):
        return Column(to_numpy(array).view(f"timedelta64[{kind.unit}]"), missing=_nulls(array))
    needed = "numbers" if role is Role.NUMBERS else "integers, booleans or text"
    detail = f"The column for {field} has the type {quote(str(kind))}, but must hold {needed}. Cast it before saving."
    raise Invalid("invalid_type", detail, field)


def _decoded(array: pa.Array, role: Role, field: str) -> Column:
    levels = array.dictionary
    if levels.type not in TEXTS or role is Role.NUMBERS:
        distinct = replace(_flat(levels, role, field), is_category=pa.types.is_integer(levels.type))
    else:
        texts = [
            item.decode(errors="backslashreplace") if type(item) is bytes else item or "" for item in levels.to_pylist()
        ]
        distinct = replace(text_column(np.arange(len(texts)), texts, _nulls(levels)), ordered=array.type.ordered)
    return with_gaps(distinct.take(to_numpy(array.indices).astype(np.int64, copy=False)), _nulls(array.indices))
