"""The base of every request model, which coerces and ignores nothing, and its complaints in plain words."""

import math
import re
from functools import cache
from types import NoneType, UnionType
from typing import Annotated, Any, ClassVar, Union, get_args, get_origin

from pydantic import BaseModel, ConfigDict, model_validator
from pydantic_core import ErrorDetails

from scoreline.core.arrays import EXACT_INTEGERS
from scoreline.core.errors import QUOTED_LENGTH, Invalid, quote, suggest

NO_SOURCE = {"use_attribute_docstrings": False}
"""For a model made at run time, whose source pydantic would search for in every context of the stack."""


class Strict(BaseModel):
    model_config = ConfigDict(
        strict=True,
        extra="forbid",
        allow_inf_nan=False,
        arbitrary_types_allowed=True,
        defer_build=True,
        use_attribute_docstrings=True,
    )

    spellings: ClassVar[dict[str, str]] = {}
    """Other tools' names for fields, offered as hints."""

    advice: ClassVar[dict[str, str]] = {}
    """For fields that belong somewhere else, a sentence that says where."""

    @model_validator(mode="before")
    @classmethod
    def _normalise(cls, document: Any) -> Any:
        """A null is an absent field, except that a null average is "none". A lone value serves as a list of one."""
        if not isinstance(document, dict):
            return document
        kinds = _fields(cls)
        fields = {}
        for name, value in document.items():
            if name not in kinds:
                raise cls._unknown(name)
            if type(value) is float:
                value = _as_meant(name, value, kinds[name])
            if value is not None:
                fields[name] = [value] if kinds[name] == {list} and not isinstance(value, list) else value
            elif name == "average":
                fields[name] = "none"
        return fields

    @classmethod
    def _unknown(cls, name: str) -> Invalid:
        known = list(cls.model_fields)
        hint = f" Use {cls.spellings[name]}." if cls.spellings.get(name) in known else suggest(name, known)
        if name in cls.advice:
            hint = f" {cls.advice[name]}"
        return Invalid("unknown_field", f"Unknown field {quote(name)}.{hint} The fields are {', '.join(known)}.", name)

    def sent(self, but: frozenset[str] = frozenset()) -> dict[str, Any]:
        """The fields that the request gave, in their declared order."""
        given = self.__pydantic_fields_set__ - but
        return {name: value for name, value in self.__dict__.items() if name in given}


@cache
def _fields(model: type[BaseModel]) -> dict[str, set[Any]]:
    return {name: _kinds(field.annotation) for name, field in model.model_fields.items()}


def _as_meant(name: str, number: float, kinds: set[Any]) -> Any:
    """JSON has one type of number, so 2.0 is a whole one. Two of scikit-learn's options take NaN."""
    if math.isnan(number):
        return {"zero_division": "nan", "replace_undefined_by": None}.get(name, number)
    return int(number) if kinds - {list} == {int} and number.is_integer() and abs(number) < EXACT_INTEGERS else number


def _kinds(annotation: Any) -> set[Any]:
    origin = get_origin(annotation)
    arguments = get_args(annotation)
    if origin in (Union, UnionType):
        return set().union(*(_kinds(member) for member in arguments if member is not NoneType))
    return _kinds(arguments[0]) if origin is Annotated else {origin or annotation}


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


def refusal_from(faults: list[ErrorDetails]) -> Invalid:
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
