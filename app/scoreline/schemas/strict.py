"""The base of every request model: nothing is coerced, and nothing unknown is ignored."""

import math
from functools import cache
from types import NoneType, UnionType
from typing import Annotated, Any, ClassVar, Union, get_args, get_origin

from pydantic import BaseModel, ConfigDict, model_validator

from scoreline.core.arrays import EXACT_INTEGERS
from scoreline.core.errors import Invalid, quote, suggest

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
        kinds, fields = _fields(cls), {}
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

    def sent(self) -> dict[str, Any]:
        """The fields that the request gave, in their declared order."""
        given = self.__pydantic_fields_set__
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
    origin, arguments = get_origin(annotation), get_args(annotation)
    if origin in (Union, UnionType):
        return set().union(*(_kinds(member) for member in arguments if member is not NoneType))
    return _kinds(arguments[0]) if origin is Annotated else {origin or annotation}
