"""Pydantic's first complaint, as a refusal in plain words."""

import re

from pydantic_core import ErrorDetails

from scoreline.core.errors import QUOTED_LENGTH, Invalid, Refusal, quote

Location = tuple[int | str, ...]

# Pydantic puts the name of a union's member into a location: `bool`, `list[str]`, `function-after[...]`, `Interval`.
BRANCH = re.compile(r"bool|int|float|str|bytes|none|any|dict|list|tuple|constrained-\w+|[A-Z]\w+|.*[\[\]].*")
PLAIN_WORDS = {
    "a valid dictionary or object to extract fields from": "an object",
    "a valid dictionary": "an object",
    "a valid boolean": "true or false",
    "a valid integer": "a whole number",
    "a valid number": "a number",
    "a valid string": "a string",
    "a valid list": "a list",
    "a valid tuple": "a list",
    "a valid array": "a list",
}


def refusal_from(faults: list[ErrorDetails]) -> Refusal:
    # Every member of a union complains. The one that got furthest into the value is the one the caller meant.
    start = _path(faults[0])
    faults = [fault for fault in faults[:50] if _path(fault)[: len(start)] == start]
    fault = max(faults, key=_progress)
    path = _path(fault)
    field = "".join(f"[{step}]" if isinstance(step, int) else f".{step[:QUOTED_LENGTH]}" for step in path).lstrip(".")
    subject = field or "The request"
    if fault["type"] == "missing":
        return Invalid("missing_field", f"{subject} is required.", field)
    if fault["type"] == "extra_forbidden":
        return Invalid("unknown_field", f"{subject} is not a known field.", field)
    if fault["type"] in ("value_error", "assertion_error"):
        return Invalid("invalid_value", f"{subject}: {str(fault['ctx']['error']).rstrip('.')}.", field)
    if not fault["msg"].startswith("Input should be "):
        return Invalid("invalid_value", f"{subject}: {fault['msg'].replace(' after validation', '')}.", field)
    rivals = [other for other in faults if _path(other) == path and _progress(other) == _progress(fault)]
    wanted = " or ".join(
        dict.fromkeys(_wanted(other) for other in rivals if other["msg"].startswith("Input should be"))
    )
    return Invalid("invalid_value", f"{subject} should be {wanted}, not {_describe(fault['input'])}.", field)


def _progress(fault: ErrorDetails) -> tuple[int, bool]:
    """How deep the fault lies, and whether the value there at least had the right type."""
    return len(_path(fault)), not fault["type"].endswith(("_type", "_parsing", "is_instance_of"))


def _path(fault: ErrorDetails) -> Location:
    location = fault["loc"]
    last_is_a_key = fault["type"] in ("missing", "extra_forbidden")
    return tuple(
        step
        for position, step in enumerate(location)
        if isinstance(step, int)
        or position == 0
        or (last_is_a_key and position == len(location) - 1)
        or not BRANCH.fullmatch(step)
    )


def _wanted(fault: ErrorDetails) -> str:
    wanted = fault["msg"].removeprefix("Input should be ")
    return next((plain for words, plain in PLAIN_WORDS.items() if wanted.startswith(words)), wanted)


def _describe(value: object) -> str:
    if value is None or isinstance(value, bool):
        return {None: "null", True: "true", False: "false"}[value]
    if isinstance(value, int) and value.bit_length() > 128:
        return "so large a number"
    if isinstance(value, str | int | float):
        return quote(value)
    return "an object" if isinstance(value, dict) else "a list"
