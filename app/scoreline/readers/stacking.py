"""A file for each model becomes one long table, with the models' names in `model_by`."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from scoreline.core.columns import Column, Role
from scoreline.core.errors import Invalid, quote
from scoreline.core.limits import MODELS
from scoreline.readers.assembly import end_to_end
from scoreline.readers.fields import RequestFields
from scoreline.readers.payload import copied
from scoreline.readers.slots import names_in, slots


def case_keys(document: dict[str, Any], on: list[str]) -> list[str]:
    """The columns that join the truth to each file. `on` and `pair_by` each stand in for the other."""
    document["pair_by"] = document.get("pair_by") or {name: name for name in on}
    return on or [name for value in document["pair_by"].values() for name in names_in(value)]


def stack(document: dict[str, Any], declared: RequestFields, fill: Callable[[dict[str, Any], Any], None]) -> None:
    """`fill` gives a copy of the document the columns of one model's file."""
    models = document.pop("models")
    MODELS.check(len(models), "models")
    if document.get("model_by") is not None or not (document["pair_by"] or "query_id" in declared.roles):
        detail = "With a file for each model, send pair_by, and no model_by: the columns that identify a case."
        raise Invalid("missing_column", detail, "pair_by")
    names = [str(model.pop("name", None) or f"model_{number}") for number, model in enumerate(models, 1)]
    copies = [copied(document) | model for model in models]
    for name, model, own in zip(names, models, copies, strict=True):
        for field in model.keys() - {"data", *declared.model_roles}:
            raise Invalid("conflict", f"A model with a file of its own takes no {quote(field)}.", "models")
        try:
            fill(own, own.pop("data"))
        except Invalid as refusal:
            refusal.detail = f"For the model {quote(name)}: {refusal.detail}"
            raise
    filled = [{slot.field: slot.holder[slot.key] for slot in slots(own, declared)} for own in copies]
    for name, columns in zip(names, filled, strict=True):
        for field in set[str]().union(*filled) - columns.keys():
            detail = f"The file of the model {quote(name)} has no column for {field}, which another has."
            raise Invalid("unknown_column", f"{detail} Send what the models share as truth.", field)
    document |= copies[0]
    for holder, key, role, field in slots(document, declared):
        if isinstance(holder[key], Column):
            holder[key] = _stacked([columns[field] for columns in filled], role, field)
    sizes = [next(len(each) for each in columns.values() if isinstance(each, Column)) for columns in filled]
    document["model_by"] = Column(np.repeat(np.arange(len(names)), sizes), names)


def _stacked(parts: list[Column], role: Role, field: str) -> Column:
    if (column := end_to_end(parts, role)) is None:
        raise Invalid("mixed_types", f"The models' files differ in the type or the shape of {field}.", field)
    if len({part.headers for part in parts}) == 1:
        return replace(column, headers=parts[0].headers, origin=parts[0].origin)
    if role is Role.NUMBERS and len(parts[0].headers) > 1:
        detail = f"The models' files name the columns of {field} differently, so their classes cannot be matched."
        raise Invalid("conflict", f"{detail} Give them the same names.", field)
    return column
