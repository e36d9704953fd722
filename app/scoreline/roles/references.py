"""Completes a request that sets columns against a reference, as drift does, from the columns that it left to choose."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from scoreline.core.columns import Column
from scoreline.core.engine.groups import Buckets
from scoreline.core.engine.observations import FoundLink
from scoreline.core.errors import Notice, quote_some
from scoreline.readers.times import Calendar
from scoreline.roles.columns import steady_columns
from scoreline.roles.dependence import AmongValues, Link, candidates, dependent_rows, whole_link


def with_reference(
    sent: Mapping[str, Any], calendar: Calendar, *, may_link: bool
) -> tuple[dict[str, Any], list[Notice]]:
    """The fields to change. Ids and times always move, so they leave `x`, but they may tie its rows together."""
    columns: Mapping[str, Column] = sent.get("x") or {}
    unnamed = {name: each for name, each in columns.items() if not each.origin or each.origin.is_implied}
    moving = sorted(unnamed.keys() - set(steady_columns(unnamed)), key=list(columns).index)
    if len(moving) == len(columns):
        return {}, []
    fields: dict[str, Any] = {"x": {name: each for name, each in columns.items() if name not in moving}}
    message = f"Left out {quote_some(moving)}, since times and ids always move. Name them in x."
    notices = [Notice("skipped", message)] if moving else []
    if not may_link or "count" in sent:
        return fields, notices
    reference = dict(sent.get("reference") or {})
    earlier = reference.get("x", {})
    if "reference_where" in sent:
        rows = np.flatnonzero(sent["reference_where"].values)
        earlier = {name: each.take(rows) for name, each in columns.items()}
    # Only the reference is tested, since a change within the current rows would pass for dependence.
    possible = candidates({name: earlier[name] for name in unnamed if name in earlier})
    groups: Mapping[str, Column] = sent.get("group_by", {})
    # A period is judged by how the reference's own periods vary.
    has_periods = any(isinstance(each, Buckets) and each.zone for each in groups.values())
    possible = [each for each in possible if each.name not in groups and not (has_periods and each.field == "time")]
    # A column is always alike within itself, so one with no telling name is taken for a feature.
    possible = [each for each in possible if not each.is_nameless]
    keys = {each.name for each in possible}
    values = AmongValues({name: earlier[name] for name in fields["x"] if name in earlier and name not in keys})
    for link in values.find(possible, lambda names: earlier, calendar):
        own = whole_link(Link(link.name, link.field, columns[link.name]), columns[link.name], calendar)
        if own.field == link.field:
            fields[link.field] = FoundLink(own.column.values)
            notices.append(dependent_rows(link))
            if reference:
                reference[link.field] = link.column if link.column.texts is None else Column(link.column.values)
                fields["reference"] = reference
    return fields, notices
