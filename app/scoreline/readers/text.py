"""The bytes of a text file as text."""

import logging
import re

from scoreline.core.errors import Unreadable
from scoreline.readers.upload import Bytes

# Python also has codecs that are not character sets, and some of those take quadratic time.
CHARACTER_SET = re.compile(r"(utf-?(16|32)|iso|latin|windows|cp|mac|shift|euc|gb|big5|koi8)[\w-]{0,12}", re.IGNORECASE)

logging.getLogger("bs4.dammit").disabled = True  # A bad file is told to its sender, not to the operator.


def decode_text(data: Bytes, charset: str = "") -> str:
    from bs4.dammit import UnicodeDammit

    declared = [charset] if CHARACTER_SET.fullmatch(charset) else []
    decoded = UnicodeDammit(bytes(data), user_encodings=["utf-8", *declared, "windows-1252"])
    text = decoded.unicode_markup or ""
    if (text and decoded.contains_replacement_characters) or "\0" in text:
        detail = "The file holds NUL or other bytes that are not text in UTF-8 or Windows-1252. Save it as UTF-8."
        raise Unreadable("invalid_text", detail)
    return text
