"""gzip and zstd, unpacked no further than the size limit."""

import io
import sys

from isal import igzip, igzip_lib

from scoreline.core.errors import Unreadable, Unsupported, quote
from scoreline.readers.tables import check_size
from scoreline.readers.upload import Bytes

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd

MAGIC = {b"\x1f\x8b\x08": "gzip", b"\x28\xb5\x2f\xfd": "zstd"}
ENCODINGS = {"gzip": "gzip", "x-gzip": "gzip", "zstd": "zstd"}
BLOCK = 1 << 18


def unpack(data: Bytes, content_encoding: str, limit: int) -> Bytes:
    """Undo the declared encoding. A file that was compressed on disk is known by its first bytes."""
    declared = content_encoding.strip().lower()
    if declared in ("", "identity"):
        encoding = MAGIC.get(bytes(data[:3])) or MAGIC.get(bytes(data[:4]))
        if encoding is None:
            return data
    elif (encoding := ENCODINGS.get(declared)) is None:
        raise Unsupported("unsupported_encoding", f"Content-Encoding {quote(declared)} is not read. Use gzip or zstd.")
    blocks, size = [], 0
    try:
        with (igzip.open if encoding == "gzip" else zstd.open)(io.BytesIO(data)) as file:
            while block := file.read(BLOCK):
                check_size(size := size + len(block), limit)
                blocks.append(block)
    except (OSError, EOFError, igzip_lib.IsalError, zstd.ZstdError):  # type: ignore[misc]
        detail = f"The data is not whole, valid {encoding}: it is damaged, cut short or not compressed that way."
        raise Unreadable("invalid_encoding", detail) from None
    return b"".join(blocks)
