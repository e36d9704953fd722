"""The bytes of a text file as text."""

import codecs
import json
import re
from typing import Any

from scoreline.core.errors import Unreadable, Unsupported, quote
from scoreline.readers.upload import Bytes

# Python also has codecs that are not character sets, and some of those take quadratic time.
CHARACTER_SET = re.compile(
    r"(utf[-_]?(8|16|32)|(us-)?ascii|iso|latin|windows|cp|mac|shift|sjis|euc|gb|big5|koi8|tis)[\w-]{0,12}",
    re.IGNORECASE,
)


def _as_windows_1252(error: Any) -> tuple[str, int]:
    return error.object[error.start : error.end].decode("windows-1252"), error.end


# Only the bytes that are not UTF-8 are read so, and a stray one leaves the other labels as they are.
codecs.register_error("windows-1252", _as_windows_1252)


def decode_text(data: Bytes, charset: str = "") -> str:
    try:
        if charset and not CHARACTER_SET.fullmatch(charset):
            raise LookupError
        text = data.decode(charset or json.detect_encoding(data), "strict" if charset else "windows-1252")
    except LookupError:
        raise Unsupported("unsupported_encoding", f"The charset {quote(charset)} is not known. Use utf-8.") from None
    except UnicodeError:
        text = "\0"
    if "\0" in text:
        detail = f"The file holds NUL or other bytes that are not text in {charset or 'UTF-8 or Windows-1252'}."
        raise Unreadable("invalid_text", f"{detail} Save it as UTF-8, or give its true charset in the content type.")
    return text.removeprefix("\ufeff")
