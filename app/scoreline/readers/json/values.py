"""JSON to Python objects, with Python's NaN and Infinity allowed and repeated keys refused."""

import json
from collections import Counter
from typing import Any

import msgspec
import numpy as np

from scoreline.core.errors import Invalid, Unreadable, quote
from scoreline.core.limits import JSON_CONTAINERS, JSON_VALUES
from scoreline.readers.upload import Bytes

SMALL = 4096
BLOCK = 1 << 18
ENDS_TOO_SOON = "It ends too soon: check that all of it was sent."

_decoder = msgspec.json.Decoder()


def loads(data: Bytes, what: str = "The body") -> Any:
    check_objects(data, what)
    try:
        try:
            value = _decoder.decode(data)
            if _kept_every_key(value, data):
                return value
            del value
        except (msgspec.DecodeError, UnicodeDecodeError) as error:
            # The standard library would hold the GIL for seconds to find the same.
            if len(data) > BLOCK and "truncated" in str(error):
                raise Unreadable("invalid_json", f"{what} is not valid JSON. {ENDS_TOO_SOON}") from None
        return _loads_slowly(data, what)
    except RecursionError:
        detail = f"{what} passes the limit on nesting: its arrays and objects go hundreds of levels deep."
        raise Invalid("limit_exceeded", f"{detail} A column has one or two levels.") from None


def most_keys(data: Bytes) -> int:
    """No fewer than the keys in the data: the colons that follow a quote or white space."""
    if len(data) < SMALL and (colons := data.count(b":")) == data.count(b'":'):
        return colons
    if b":" not in data:
        return 0
    codes = np.frombuffer(data, np.uint8)
    blocks = (codes[start : start + BLOCK + 1] for start in range(0, len(codes), BLOCK))
    return sum(int(np.count_nonzero((block[1:] == ord(":")) & (block[:-1] <= ord('"')))) for block in blocks)


def count_byte(data: Bytes, byte: bytes) -> int:
    """Several times as fast as `bytes.count`."""
    codes = np.frombuffer(data, np.uint8)
    return sum(int(np.count_nonzero(codes[start : start + BLOCK] == byte[0])) for start in range(0, len(codes), BLOCK))


def _kept_every_key(value: Any, data: Bytes) -> bool:
    """msgspec keeps the last of two equal keys without a word, so count them. A doubt is a no."""
    expected = most_keys(data)
    level = [value]
    while expected and level:
        expected -= sum([len(item) for item in level if type(item) is dict])
        if expected:
            level = [
                child
                for item in level
                for child in (item.values() if type(item) is dict else item if type(item) is list else ())
                if type(child) is dict or (type(child) is list and child and _may_hold_objects(child))
            ]
    return not expected


def _may_hold_objects(items: list[Any]) -> bool:
    return len(items) < 50 or type(items[0]) is dict


def _loads_slowly(data: Bytes, what: str) -> Any:
    """The standard library takes what msgspec does not: NaN, Infinity, 1e999, a byte order mark and UTF-16."""
    try:
        text = data.decode(json.detect_encoding(data))
        value = json.loads(text, object_pairs_hook=_object)
        if "\\ud" in text or "\\uD" in text:
            msgspec.json.encode(value)
    except json.JSONDecodeError as error:
        line = f"line {error.lineno}, " if error.lineno > 1 else ""
        detail = f"{what} is not valid JSON: {error.msg.removesuffix(' at')} at {line}column {error.colno}."
        if error.msg == "Extra data":
            detail += " If it is JSON Lines, send it as application/x-ndjson."
        elif not error.doc[error.pos : error.pos + 100].strip() or error.msg.startswith("Unterminated"):
            detail += f" {ENDS_TOO_SOON}"
        raise Unreadable("invalid_json", detail) from None
    except UnicodeError:
        raise Unreadable("invalid_json", f"{what} is not valid JSON: its text is not valid UTF-8.") from None
    except ValueError:
        raise Unreadable("invalid_json", f"{what} holds an integer with thousands of digits.") from None
    return value


def _object(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    value = dict(pairs)
    if len(value) < len(pairs):
        key = Counter(key for key, _ in pairs).most_common(1)[0][0].encode(errors="replace").decode()
        raise Invalid("duplicate_key", f"The key {quote(key)} occurs twice in one object. Send it once.", key)
    return value


def check_objects(data: Bytes, what: str = "The body") -> None:
    """Python objects take up to thirty times the bytes of their JSON."""
    if len(data) <= BLOCK:
        return
    containers, values = count_byte(data, b"[") + count_byte(data, b"{"), count_byte(data, b",")
    if containers > JSON_CONTAINERS.most or values > JSON_VALUES.most:
        try:
            msgspec.json.decode(data, type=msgspec.Raw)
        except (msgspec.DecodeError, RecursionError) as error:
            raise Unreadable("invalid_json", f"{what} is not valid JSON: {error}.") from None
        JSON_CONTAINERS.check(containers)
        JSON_VALUES.check(values)
