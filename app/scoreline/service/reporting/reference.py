"""Sets the columns of a report's first model beside those of its reference."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from scoreline.core.columns import Column
from scoreline.core.engine.fields import infinity_as_missing
from scoreline.core.engine.groups import key_values
from scoreline.core.engine.observations import FoundLink
from scoreline.core.errors import Invalid, quote
from scoreline.roles.columns import steady_columns
from scoreline.schemas.report import SIDES, UNITS
from scoreline.service.reporting.scoring import ReportRows


def drift_fields(scoring: ReportRows, over: Mapping[str, Column], reference: Mapping[str, Any]) -> dict[str, Any]:
    first = scoring.sent_models[0]
    own = first.inputs(scoring.task, scoring.inputs)
    # The columns of a long table are as long as all its models together.
    table = {} if "model_by" in reference or "table" not in reference else {"table": reference["table"]}
    reference = _rows_of(first.name, {name: held for name, held in reference.items() if name != "table"})
    current = {name: column if first.origin is None else column.take(first.origin) for name, column in over.items()}
    earlier = dict(reference.get("over", {}))
    for field in scoring.task.fields.predictions:
        if field in reference and field in own:
            current |= _by_name(own[field], field)
            earlier |= _by_name(reference[field], field)
    if not (names := [name for name in steady_columns(current) if name in earlier]):
        raise Invalid("unknown_column", "The two tables share no column but ids and times.", "reference")
    named = {name for name, value in own.items() if not isinstance(value, FoundLink)}
    sides = {name: name for name in SIDES if name in named}
    if unit := next((name for name in UNITS if name in named), None):
        sides["unit"] = unit
    return {
        "x": {name: infinity_as_missing(current[name]) for name in names},
        "reference": {"x": {name: infinity_as_missing(earlier[name]) for name in names}}
        | table
        | {side: reference[name] for side, name in sides.items() if name in reference},
        **{side: own[name] for side, name in sides.items()},
        **({"missing": own["missing"]} if "missing" in own else {}),
    }


def _rows_of(model: str, reference: Mapping[str, Any]) -> Mapping[str, Any]:
    """A reference that is a long table too holds the other models' predictions as well."""
    if "model_by" not in reference:
        return reference
    names, places = key_values(reference["model_by"])
    if not len(rows := np.flatnonzero(np.array([str(name) == model for name in names])[places])):
        raise Invalid("empty", f"The reference has no row of the model {quote(model)}.", "reference")
    return {
        field: held.take(rows) if isinstance(held, Column) else {name: each.take(rows) for name, each in held.items()}
        for field, held in reference.items()
    }


def _by_name(column: Column, field: str) -> dict[str, Column]:
    """A matrix gives the columns that it was made of, and a column of lists none."""
    if column.is_flat:
        return {next(iter(column.headers), field): column}
    missing = column.missing
    return {
        name: Column(column.values[:, place], column.texts, None if missing is None else missing[:, place])
        for place, name in enumerate(column.headers if len(column.headers) > 1 else ())
    }
