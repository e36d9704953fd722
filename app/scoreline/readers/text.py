"""The bytes of a text file as text."""

import codecs
import json
import re
from typing import Any

from scoreline.core.errors import Unreadable, Unsupported, quote
from scoreline.readers.upload import Bytes

NO_CHARSET = re.compile(r"punycode|idna|escape|undefined|[^\w.:-]|.{40}", re.IGNORECASE | re.ASCII)
"""Python also has codecs that are not character sets, and some of those take quadratic time."""


def _as_windows_1252(error: Any) -> tuple[str, int]:
    try:
        return error.object[error.start : error.end].decode("windows-1252"), error.end
    except UnicodeDecodeError:
        raise error from None


# Libraries that choose one encoding for the whole file let a single stray byte garble every label.
codecs.register_error("windows-1252", _as_windows_1252)


def decode_text(data: Bytes, charset: str = "") -> str:
    try:
        if NO_CHARSET.search(charset):
            raise LookupError
        text = data.decode(charset or json.detect_encoding(data), "strict" if charset else "windows-1252")
    except LookupError:
        raise Unsupported("unsupported_encoding", f"The charset {quote(charset)} is not known. Use utf-8.") from None
    except UnicodeDecodeError as error:
        raise _not_text(error.object[error.start], error.object.count(b"\n", 0, error.start), charset) from None
    if (place := text.find("\0")) >= 0:
        raise _not_text(0, text.count("\n", 0, place), charset)
    return text.removeprefix("\ufeff")


def _not_text(byte: int, lines_above: int, charset: str) -> Unreadable:
    name = f"0x{byte:02X}" if byte else "NUL"
    detail = f"Line {lines_above + 1:,} holds the byte {name}, which is not text in {charset or 'UTF-8'}."
    return Unreadable("invalid_text", f"{detail} Save the file as UTF-8, or give its true charset in the content type.")
