"""A whole table, read and described, for a caller that has yet to choose its columns."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from datetime import datetime
from itertools import islice
from typing import Self

import numpy as np

from scoreline.core.arrays import Ints
from scoreline.core.caching import cached_property
from scoreline.core.columns import Column, Role, differences
from scoreline.core.engine.task import ColumnRole
from scoreline.core.errors import Invalid
from scoreline.core.limits import TABLE_COLUMNS
from scoreline.readers.headers import Pick
from scoreline.readers.join import Joined
from scoreline.readers.tables import Table, readable
from scoreline.readers.times import Calendar
from scoreline.roles.columns import roles_in_table
from scoreline.roles.long_tables import long_table
from scoreline.roles.profiles import (
    FEW_VALUES,
    SAMPLED_ROWS,
    SIDE_RESULT,
    Profile,
    as_numbers,
    profile_of,
    profiles_of,
    sampled_rows,
)
from scoreline.roles.proposal import propose
from scoreline.schemas.grouping import bucketed
from scoreline.schemas.tables import ColumnDescription, Proposal, SliceProposal

MADE = ("prediction", "other_model", "outcome")
LONGEST_VALUE = 200
PERIODS = {"1h": 1 / 24, "1d": 1, "1w": 7, "1mo": 31, "1q": 92, "1y": 366}
"""In days."""

MOST_SLICES = 20
MOST_PERIODS = 36
MOST_NUMBERS = 12


@dataclass(frozen=True)
class Survey:
    n: int
    columns: dict[str, Column]
    """Those that can be read. One of an unusable type does not hide the others."""

    sample: Ints
    profiles: list[Profile]
    twins: dict[str, Column] = field(default_factory=dict)
    """The truth's own columns, where it has other values under a name of the data, as a solution has."""

    @classmethod
    def joining(cls, data: Table, truth: Table, on: Sequence[str] | Mapping[str, str]) -> tuple[Self, Joined]:
        joined = Joined(data, truth, on, lambda pick: pick.field == "truth")
        picks = [Pick(name, Role.KEYS, "truth") for name in data.names if name in truth.names and name not in on]
        # The first load pairs the rows, and must show that both tables are used.
        stored = joined.load([*picks, *(Pick(name, Role.KEYS, name) for name in _unique(joined.names))])
        survey = cls.of(joined)
        for pick, theirs in zip(picks, map(readable, picks, stored), strict=False):
            own = survey.columns.get(pick.name)
            if own and theirs and ((rows := differences(own, theirs)) is None or rows.any()):
                survey.twins[pick.name] = theirs
        return survey, joined

    @classmethod
    def of(cls, table: Table) -> Self:
        TABLE_COLUMNS.check(len(table.names))
        picks = [Pick(name, Role.KEYS, name) for name in _unique(table.names)]
        read = zip(picks, map(readable, picks, table.load(picks)), strict=True)
        columns = {pick.name: column for pick, column in read if column is not None}
        rows = max(map(len, columns.values()), default=0)
        sample = sampled_rows(rows, len(table.names))
        return cls(rows, columns, sample, [profile_of(name, columns.get(name), sample) for name in table.names])

    @cached_property
    def _as_meant(self) -> list[Profile]:
        readable = (each for each in self.profiles if each.kind != "other")
        own = [as_numbers(each, self.columns[each.name], self.sample) for each in readable]
        own = [replace(each, hint="predicted") if each.name in self.twins else each for each in own]
        return own + [replace(profile_of(*twin, self.sample), hint="true") for twin in self.twins.items()]

    def profile(self, name: object, *, is_truth: bool = False) -> Profile | None:
        """With numbers that were read as text taken for numbers. Of two columns of one name, the truth's is last."""
        return next((each for each in self._as_meant[:: -1 if is_truth else 1] if each.name == name), None)

    def propose(self, task: str | None = None) -> tuple[Proposal, dict[str, ColumnRole | None]]:
        """How to score the table, and the role of each column in that."""
        guess = propose(self._as_meant, task)
        roles = roles_in_table(self._as_meant, guess)
        truths = [column for name, column in self.columns.items() if roles.get(name) == "truth"]
        others = {name: column for name, column in self.columns.items() if roles.get(name) not in MADE}
        if long := long_table(others, truths if guess.reading and guess.reading.layout.outputs else None):
            roles[long.model_by] = "model"
            guess.request["group_by"] = [long.model_by]
        roles |= dict.fromkeys(self.twins, "prediction")
        scored = {value for value in guess.request.values() if isinstance(value, str)}
        slices = (each for each in self._slices(roles) if each.group_by not in scored or each.buckets)
        proposal = Proposal(
            task=guess.task,
            request=guess.request,
            unsure=list(guess.unsure),
            candidates=guess.unsure,
            models=guess.models,
            slices=list(islice((each for each in slices if each.group_by != guess.request.get("x")), MOST_SLICES)),
        )
        return proposal, roles

    def describe(self, profile: Profile, role: ColumnRole | None) -> ColumnDescription:
        if profile.kind == "other":
            return ColumnDescription(name=profile.name, kind="other")
        is_short = profile.n_distinct <= FEW_VALUES and all(len(str(each)) <= LONGEST_VALUE for each in profile.values)
        return ColumnDescription(
            name=profile.name,
            kind=profile.kind,
            role=role,
            n_distinct=None if profile.kind == "list" else profile.n_distinct,
            n_missing=self.n - profile.n_present,
            min=None if profile.kind == "boolean" else profile.least,
            max=None if profile.kind == "boolean" else profile.greatest,
            values=list(profile.values) if is_short and profile.kind != "list" else None,
        )

    def _slices(self, roles: Mapping[str, ColumnRole | None]) -> Iterator[SliceProposal]:
        """Groups as they are come first, then periods, then ranges of numbers."""
        free = [each for each in self.profiles if roles.get(each.name) in ("feature", "unit", "time")]
        free = [each for each in free if each.n_distinct > 1 and not each.is_output and not each.says(SIDE_RESULT)]
        for each in free:
            if (
                each.labels
                and not each.is_time
                and each.n_distinct <= (FEW_VALUES if each.kind == "text" else MOST_NUMBERS)
            ):
                yield SliceProposal(group_by=each.name)
        for each in free:
            if each.is_time and (period := _period(each.name, self.columns[each.name].take(self.sample))):
                yield period
        yield from filter(None, map(in_quarters, free))


def _unique(names: Sequence[str]) -> list[str]:
    return [name for name, count in Counter(names).items() if count == 1]


def matching_ids(data: Table, truth: Table) -> dict[str, str]:
    """The column that two tables can be joined on if nobody says, with its name in `truth`. Empty if there is none."""
    here, there = (profiles_of(table.head(table.names, SAMPLED_ROWS)) for table in (data, truth))
    ids = [each for each in there if each.is_identifier and each.n_distinct == each.n_present]
    # An index is often made anew when a table is saved, so any other id comes first.
    for theirs in sorted(ids, key=lambda each: (each.is_index, each.name not in data.names)):
        if theirs.name in data.names:
            return {theirs.name: theirs.name}
        for own in here:
            if (own.is_identifier or own.is_named_as_key) and not (own.is_index or theirs.is_index):
                joined = Joined(data, truth, {own.name: theirs.name}, lambda _: True)
                with suppress(Invalid):
                    joined.load([Pick(theirs.name, Role.KEYS, "truth")])
                    if not all(joined.unpartnered):
                        return {own.name: theirs.name}
    return {}


def in_quarters(profile: Profile) -> SliceProposal | None:
    if not (profile.holds("amounts") and profile.n_distinct > MOST_NUMBERS and profile.present.any()):
        return None
    quartiles = np.quantile(profile.sample[profile.present], [0.25, 0.5, 0.75], method="higher")
    # Enough digits to keep the edges apart, and no more.
    digits = 1 - int(np.floor(np.log10((quartiles[2] - quartiles[0]) or abs(quartiles[0]) or 1)))
    edges = sorted({round(edge, digits) for edge in quartiles.tolist()})
    return SliceProposal(group_by=profile.name, buckets={profile.name: edges})


def _period(name: str, column: Column) -> SliceProposal | None:
    """The shortest that makes few enough slices."""
    try:
        starts = [datetime.fromisoformat(key) for key in bucketed(column, name, "1d", Calendar.of()).texts or () if key]
    except Invalid as refusal:
        is_ambiguous = "date_order" in refusal.detail
        return SliceProposal(group_by=name, buckets={name: "1mo"}, unsure=["date_order"]) if is_ambiguous else None
    days = (max(starts) - min(starts)).days + 1 if starts else 0
    period = next((period for period, length in PERIODS.items() if days / length <= MOST_PERIODS), "1y")
    return SliceProposal(group_by=name, buckets={name: period})
