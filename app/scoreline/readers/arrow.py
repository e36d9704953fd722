"""Arrow arrays to columns. Parquet and Arrow files both arrive here."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from itertools import accumulate
from typing import Any
from uuid import UUID

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from scoreline.core.arrays import Ints, factorise, starts_of
from scoreline.core.columns import Column, Role, float_column, in_rows, marked, text_column
from scoreline.core.errors import Invalid, Unreadable, quote
from scoreline.readers.lists import VECTOR_FIELDS, from_list
from scoreline.readers.upload import raise_if_out_of_memory

LISTS = (pa.ListType, pa.LargeListType, pa.FixedSizeListType, pa.ListViewType, pa.LargeListViewType)
TEXTS = (pa.string(), pa.large_string(), pa.string_view(), pa.binary(), pa.large_binary(), pa.binary_view())
MANY_TEXTS = 50_000
SAMPLE = 1000
SHORTEST_RUN = 8


@contextmanager
def refusing_damage(kind: str) -> Iterator[None]:
    try:
        yield
    except (pa.ArrowException, OSError, ValueError, EOFError, OverflowError) as error:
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
        texts = pa.array([str(UUID(bytes=key)) for key in keys.dictionary.to_pylist()], pa.string())
        array = pa.DictionaryArray.from_arrays(keys.indices, texts)
    if isinstance(array, pa.ExtensionArray):
        array = array.storage
    if is_vector(array.type):
        members = dict(zip(array.type.names, array.flatten(), strict=True))
        if not to_numpy(members["type"].drop_null()).all():
            return from_list(array.to_pylist(), role, field)
        array = members["values"]
    if not isinstance(array.type, LISTS):
        return _flat(array, role, field)
    cells = _flat(array.flatten(), role, field)
    if isinstance(array.type, pa.FixedSizeListType):
        lengths = np.full(len(array), array.type.list_size)
    else:
        lengths = to_numpy(array.value_lengths()).astype(np.int64)
    if (null := _nulls(array)) is not None:
        lengths[null] = 0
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
    if len(texts) < MANY_TEXTS or texts.null_count or texts.type not in (pa.string(), pa.large_string()):
        return texts.dictionary_encode()
    import pyarrow.compute as pc

    def are_letters(some: pa.Array) -> bool:
        return bool(to_numpy(pc.binary_length(some)).max() <= 1)

    def run_starts(some: pa.Array) -> Ints:
        return np.flatnonzero(np.append(True, to_numpy(pc.not_equal(some[1:], some[:-1]))))

    if are_letters(texts[:SAMPLE]) and are_letters(texts):
        distinct, codes = factorise(_letters(texts))
        dictionary = from_texts([chr(letter) if letter >= 0 else "" for letter in distinct.tolist()])
    elif len(run_starts(texts[:SAMPLE])) * SHORTEST_RUN <= SAMPLE:
        runs = texts.take(_from_integers(starts := run_starts(texts))).dictionary_encode()
        dictionary = runs.dictionary
        codes = to_numpy(runs.indices).astype(np.int64).repeat(np.diff(starts, append=len(texts)))
    else:
        return texts.dictionary_encode()
    return pa.DictionaryArray.from_arrays(_from_integers(codes), dictionary, safe=False)


def _letters(texts: pa.Array) -> NDArray[Any]:
    """The one byte of each text, or -1 for none."""
    offsets = offsets_of(texts)
    letters = np.frombuffer(texts.buffers()[2] or b"", np.int8)[offsets[0] : offsets[-1]]
    if len(letters) == len(texts):
        return letters
    padded = np.full(len(texts), -1, np.int8)
    padded[offsets[1:] > offsets[:-1]] = letters
    return padded


def offsets_of(texts: pa.Array) -> NDArray[Any]:
    """Where each string starts in the array's buffer of letters, and where the last ends."""
    kind = np.int64 if texts.type == pa.large_string() else np.int32
    return np.frombuffer(texts.buffers()[1], kind, texts.offset + len(texts) + 1)[texts.offset :]


def _from_integers(values: Ints) -> pa.Array:
    return pa.Array.from_buffers(pa.int64(), len(values), [None, pa.py_buffer(values)])


def _bits(array: pa.Array, buffer: int) -> NDArray[np.bool_]:
    packed = np.frombuffer(array.buffers()[buffer], np.uint8)
    return np.unpackbits(packed, count=array.offset + len(array), bitorder="little")[array.offset :].view(np.bool_)


def _nulls(array: pa.Array) -> NDArray[np.bool_] | None:
    return marked(~_bits(array, 0)) if array.null_count else None


def _flat(array: pa.Array, role: Role, field: str) -> Column:
    kind = array.type
    if pa.types.is_null(kind) or array.null_count == len(array):
        return float_column(np.full(len(array), np.nan))
    if role is Role.KEYS and pa.types.is_time(kind):
        return _flat(array.cast(pa.string()), role, field)
    if (kind in TEXTS or pa.types.is_fixed_size_binary(kind)) and role is not Role.NUMBERS:
        array = array if kind in TEXTS else array.cast(pa.binary())
        return _decoded(coded(array), role, field)
    if pa.types.is_dictionary(kind):
        return _decoded(array, role, field)
    if pa.types.is_decimal(kind):
        # Through text, since a direct cast is not correctly rounded.
        whole = kind.scale == 0 and role is not Role.NUMBERS
        return _flat(array.cast(pa.string()).cast(pa.int64() if whole else pa.float64()), role, field)
    if pa.types.is_floating(kind):
        return float_column(to_numpy(array))
    if pa.types.is_boolean(kind):
        return Column(to_numpy(array), missing=_nulls(array))
    if pa.types.is_integer(kind):
        values = to_numpy(array)
        is_huge = kind == pa.uint64() and values.max() >= 2**63
        return Column(values if is_huge else values.astype(np.int64, copy=False), missing=_nulls(array))
    if role is Role.KEYS and (pa.types.is_timestamp(kind) or pa.types.is_date(kind)):
        unit = kind.unit if pa.types.is_timestamp(kind) else "D" if kind == pa.date32() else "ms"
        times = to_numpy(array).astype(np.int64, copy=False).view(f"datetime64[{unit}]")
        return Column(times, missing=_nulls(array), wall_clock=pa.types.is_date(kind) or kind.tz is None)
    if role is Role.NUMBERS and pa.types.is_duration(kind):
        return Column(to_numpy(array).view(f"timedelta64[{kind.unit}]"), missing=_nulls(array))
    raise _wrong_type(kind, role, field)


def _decoded(array: pa.Array, role: Role, field: str) -> Column:
    dictionary = array.dictionary
    codes = to_numpy(array.indices).astype(np.int64, copy=False)
    if dictionary.type not in TEXTS:
        distinct = replace(_flat(dictionary, role, field), is_category=pa.types.is_integer(dictionary.type))
    elif role is Role.NUMBERS:
        raise _wrong_type(dictionary.type, role, field)
    else:
        texts = [item if type(item) is str else _text(item) for item in dictionary.to_pylist()]
        distinct = replace(text_column(np.arange(len(texts)), texts, _nulls(dictionary)), ordered=array.type.ordered)
    column = distinct.take(codes)
    null = _nulls(array.indices)
    if null is None:
        return column
    return replace(column, missing=null if column.missing is None else null | column.missing)


def _text(item: str | bytes | None) -> str:
    return item.decode(errors="backslashreplace") if isinstance(item, bytes) else item or ""


def _wrong_type(kind: pa.DataType, role: Role, field: str) -> Invalid:
    needed = "numbers" if role is Role.NUMBERS else "integers, booleans or text"
    detail = f"The column for {field} has the type {quote(str(kind))}, but must hold {needed}. Cast it before saving."
    return Invalid("invalid_type", detail, field)
