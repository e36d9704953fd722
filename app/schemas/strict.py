"""The base of every request model: nothing is coerced, and nothing unknown is ignored."""

from functools import cache
from types import NoneType, UnionType
from typing import Annotated, Any, ClassVar, Union, get_args, get_origin

from pydantic import BaseModel, ConfigDict, model_validator

from app.core.errors import Invalid, quote, suggest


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

    @model_validator(mode="before")
    @classmethod
    def _as_the_contract_reads_it(cls, document: Any) -> Any:
        """A null is an absent field, except that a null average is "none". A lone value serves as a list of one."""
        if not isinstance(document, dict):
            return document
        takes_list, fields = _fields(cls), {}
        for name, value in document.items():
            if name not in takes_list:
                raise cls._unknown(name)
            if value is not None:
                fields[name] = [value] if takes_list[name] and not isinstance(value, list) else value
            elif name == "average":
                fields[name] = "none"
        return fields

    @classmethod
    def _unknown(cls, name: str) -> Invalid:
        known = list(cls.model_fields)
        hint = f" Use {cls.spellings[name]}." if cls.spellings.get(name) in known else suggest(name, known)
        return Invalid("unknown_field", f"Unknown field {quote(name)}.{hint} The fields are {', '.join(known)}.", name)

    def sent(self) -> dict[str, Any]:
        """The fields that the request gave, in their declared order."""
        given = self.__pydantic_fields_set__
        return {name: value for name, value in self.__dict__.items() if name in given}


@cache
def _fields(model: type[BaseModel]) -> dict[str, bool]:
    return {name: _is_list(field.annotation) for name, field in model.model_fields.items()}


def _is_list(annotation: Any) -> bool:
    origin, arguments = get_origin(annotation), get_args(annotation)
    if origin in (Union, UnionType):
        return all(_is_list(member) for member in arguments if member is not NoneType)
    return _is_list(arguments[0]) if origin is Annotated else origin is list
