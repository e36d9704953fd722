"""Finds the columns whose rows err alike, so that intervals and tests can allow for them unasked."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import islice
from typing import Literal, TypeAlias

import numpy as np

from scoreline.core.arrays import Floats, Ints, factorise, kinds
from scoreline.core.caching import cached_property
from scoreline.core.columns import Column
from scoreline.core.engine.declaration import Scorer
from scoreline.core.engine.observations import Observations
from scoreline.core.engine.prepared import PreparedRows
from scoreline.core.errors import Invalid, Notice, quote
from scoreline.core.inference.dependence import FEWEST_ROWS, Errors, blocks_in_time
from scoreline.core.inference.intervals.analysis import plain_scorer
from scoreline.core.inference.intervals.evidence import Evidence
from scoreline.core.inference.intervals.influence import influence_of
from scoreline.readers.times import Calendar
from scoreline.roles.profiles import FEWEST_UNITS, SUBJECT, Profile, profiles_of

Field: TypeAlias = Literal["unit", "time"]
Reader: TypeAlias = Callable[[Sequence[str]], Mapping[str, Column]]

FALSE_FINDS = 0.01
"""The share of tables of independent rows in which some column may be found, over all the tests (Bonferroni)."""

LEAST_INFLATION = 1.1
"""Below this a 95% interval still covers 94%."""

MANY_ROWS = 100_000
"""Past this one metric serves, and the task's loss stands in for one that would sort the rows a second time."""

MOST_METRICS = 4
MOST_MODELS = 3
MOST_COLUMNS = 20
MOST_CANDIDATES = 8
MOST_ROWS_A_NAMELESS_UNIT = 50
"""Where more share the usual row's value, a column with no telling name is an ordinary category, such as an airport."""


@dataclass(frozen=True, eq=False)
class Link:
    """A column that may tie rows together."""

    name: str
    field: Field
    column: Column
    """With no gaps, and for `time` in the order of time."""

    is_nameless: bool = False
    inflation: float = 1


def candidates(heads: Mapping[str, Column]) -> list[Link]:
    """Ids that may repeat, dates and times, and series, judged by a table's first rows, which each link then holds."""
    profiles = profiles_of(heads)
    times = [each for each in profiles if each.may_order_rows]
    links = [Link(each.name, "time", heads[each.name]) for each in times]
    nameless = []
    for each in profiles:
        if each in times or each.kind not in ("integer", "text"):
            continue
        repeats = each.n_distinct < each.n_present
        # The first rows may show only a few of the units, or each just once.
        is_named = each.is_named_as_key and replace(each, n_distinct=FEWEST_UNITS).may_be_unit
        if (is_named and (repeats or each.kind == "integer" or each.says(SUBJECT))) or any(
            _is_series(each, time, heads) for time in times
        ):
            links.append(Link(each.name, "unit", heads[each.name]))
        elif each.may_be_unit and repeats:
            nameless.append(Link(each.name, "unit", heads[each.name], is_nameless=True))
    return [*links[:MOST_CANDIDATES], *nameless[: 4 * MOST_CANDIDATES]]


def _is_series(key: Profile, time: Profile, heads: Mapping[str, Column]) -> bool:
    """Each value has one row at most for each time, and has one for half of the times or more."""
    rows = len(key.sample)
    if key.n_distinct < 2 or time.n_distinct < 2 or not rows <= key.n_distinct * time.n_distinct <= 2 * rows:
        return False
    return len(kinds(heads[key.name].values, heads[time.name].values)[0]) == rows


class Dependence(ABC):
    """Tests links on some numbers that each row has."""

    searched: Collection[str] = ()
    """In these columns, one store or one day that stands out is a finding, and no sign of dependence."""

    starts_with_table = True
    """Whether its first rows are those of the table. The cases of a long table are spread over all of it."""

    @abstractmethod
    def _numbers(self) -> list[Errors]: ...

    @abstractmethod
    def _codes(self, link: Link) -> Ints | None:
        """The rank of each row's value; None if the link does not fit the rows."""

    @cached_property
    def _errors(self) -> list[Errors]:
        return self._numbers()

    def find(
        self, heads: Sequence[Link], read: Callable[[Sequence[str]], Mapping[str, Column]], calendar: Calendar
    ) -> list[Link]:
        """At most one unit and one time: each is the link that inflates some metric's variance most."""
        # A column with no telling name must prove itself on the first rows, before all of it is read.
        if self.starts_with_table:
            heads = [each for each in heads if not each.is_nameless or (self._factors(each, FALSE_FINDS) > 1).any()]
        columns = read([each.name for each in heads])
        links = [whole_link(each, columns[each.name], calendar) for each in heads if each.name in columns]
        # An id that only ever rises does not repeat.
        links = [
            each for each in links if each.field == "time" or (each.column.values[1:] <= each.column.values[:-1]).any()
        ]
        if not links or not self._errors:
            return []
        factors = np.array([self._factors(each, FALSE_FINDS / len(links)) for each in links])
        found: dict[Field, Link] = {}
        for place in sorted(set(factors.argmax(axis=0).tolist()), key=lambda place: -factors[place].max()):
            if (inflation := float(factors[place].max())) > LEAST_INFLATION:
                found.setdefault(links[place].field, replace(links[place], inflation=inflation))
        return list(found.values())

    def _factors(self, link: Link, level: float) -> Floats:
        """For each of `_errors`, its inflation where that is significant, and else 1."""
        factors = np.ones(len(self._errors))
        if (codes := self._codes(link)) is None or len(codes) < FEWEST_ROWS:
            return factors
        count = int(codes.max()) + 1
        if link.field == "unit" and not FEWEST_UNITS <= count < len(codes):
            return factors
        if link.is_nameless and np.median(np.bincount(codes)[codes]) > MOST_ROWS_A_NAMELESS_UNIT:
            return factors
        clusterings = blocks_in_time(codes) if link.field == "time" else [codes]
        for place, errors in enumerate(self._errors):
            for clusters in clusterings:
                found = errors.inflation(clusters, but_worst=link.name in self.searched)
                if found.p_value < level / (len(factors) * len(clusterings)):
                    factors[place] = max(factors[place], found.factor)
            if factors[place] > 1 and link.is_nameless and link.column.texts is None and _is_trend(errors, codes):
                factors[place] = 1
        return factors


class AmongValues(Dependence):
    """For columns that are described, and not scored."""

    def __init__(self, columns: Mapping[str, Column]) -> None:
        self.columns = columns

    def _codes(self, link: Link) -> Ints:
        return factorise(link.column.values)[1]

    def _numbers(self) -> list[Errors]:
        columns = islice((each for each in self.columns.values() if each.is_flat), MOST_COLUMNS)
        # The codes of text depend on how it was stored, and its ranks do not.
        ranks = ((each.factors if each.texts else each.distinct)[1].astype(np.float64) for each in columns)
        return list(map(Errors, ranks))


class AmongErrors(Dependence):
    """For the influence of each row, which is what the variance of a metric is made of."""

    def __init__(self, prepared: PreparedRows, scorers: Sequence[Scorer], searched: Collection[str] = ()) -> None:
        self.prepared = prepared
        self.scorers = scorers
        self.searched = searched
        self.starts_with_table = prepared.models[0].origin is prepared.models[-1].origin

    def _codes(self, link: Link) -> Ints | None:
        """The rank of each observation's value; None where its rows, or the models' rows for it, disagree."""
        values = link.column.values
        if values.dtype.kind == "M" and len(values) > MANY_ROWS:
            values = _in_ticks(values.view(np.int64))
        if origins := [model.origin for model in self.prepared.models if model.origin is not None]:
            # A link that holds only the first rows of the table serves as far as it goes.
            values, *others = (values[each[each < len(values)]] for each in origins)
            if not all(np.array_equal(values, each) for each in others):
                return None
        rows = self.prepared.observed[0].rows
        if len(values) != len(rows):
            return factorise(values)[1] if 0 < len(values) < len(rows) == rows.size else None
        try:
            return factorise(rows.by_observation(values, link.field))[1]
        except Invalid:
            return None

    def _numbers(self) -> list[Errors]:
        """For each metric: the influence on the first model's value, and on its differences from the next ones."""
        task = self.prepared.task
        first, *others = self.prepared.observed[:MOST_MODELS]
        losses = [scorer for name in task.losses if (scorer := task.find(name))]
        asked = self.scorers or task.default_scorers(first.context)
        if first.rows.size > MANY_ROWS:
            asked = [each for each in asked if each.metric.merging is None][:1]
        pulled = list(islice(_influences(asked, first), MOST_METRICS)) or list(islice(_influences(losses, first), 1))
        values = [own for _, own in pulled]
        for scorer, own in pulled:
            values += [own - theirs for other in others for _, theirs in _influences([scorer], other)]
        return [Errors(each, first.repeats) for each in values]


def _in_ticks(times: Ints) -> Ints:
    """Whole days, or steps as fine as the rows are dense. Small numbers are ranked without a sort."""
    first = times.min()
    step = max(np.gcd.reduce(np.append(times[:1000], times[::997]) - first), (times.max() - first) // len(times) + 1)
    return np.asarray((times - first) // step)


def _influences(scorers: Sequence[Scorer], observations: Observations) -> Iterator[tuple[Scorer, Floats]]:
    """For those of the scorers that have one."""
    evidence = Evidence(observations)
    for scorer in scorers:
        with suppress(Invalid):
            settled = plain_scorer(scorer.settled(observations.context))
            if (
                settled.metric.interval
                and settled.compute(observations.sample).value is not None
                and (influence := influence_of(settled, evidence))
            ):
                values = influence(observations.rows)
                weights = observations.own_weights
                values = values if weights is None else values * weights
                yield scorer, values if np.isfinite(values.sum()) else np.nan_to_num(values, posinf=0, neginf=0)


def _is_trend(errors: Errors, codes: Ints) -> bool:
    """Rows with nearby values of an amount, such as a distance, err about as alike as those with the same value."""
    sums = np.bincount(codes, errors.sums[: len(codes)])
    sizes = np.bincount(codes).astype(np.float64)
    same = (sums @ sums - errors.squares[: len(codes)].sum()) / (sizes @ (sizes - 1))
    # Next-door ids may be one family's, so the neighbours are sought a little further off.
    lags = range(len(sums) // 50 + 1, len(sums) // 50 + 6)
    nearby = sum(sums[lag:] @ sums[:-lag] for lag in lags) / sum(sizes[lag:] @ sizes[:-lag] for lag in lags)
    return bool(nearby > same / 3)


def whole_link(link: Link, column: Column, calendar: Calendar) -> Link:
    """A row with no value is tied to no other. Times with gaps, or in no known order, can still serve as units."""
    if column.missing is not None:
        codes = factorise(np.where(column.missing, column.values[column.missing.argmin()], column.values))[1]
        own = np.where(column.missing, len(column) + np.arange(len(column)), codes)
        return replace(link, field="unit", column=Column(own))
    if link.field == "time" and column.texts is not None:
        try:
            return replace(link, column=Column(calendar.instants(column, link.name).view("datetime64[us]")))
        except Invalid:
            return replace(link, field="unit", column=column)
    return replace(link, column=column)


def dependent_rows(link: Link) -> Notice:
    alike = "Rows that are close in" if link.field == "time" else "Rows with the same"
    message = (
        f"{alike} {quote(link.name)} are alike, so that column served as {link.field}. This makes intervals about "
        f"{math.sqrt(link.inflation):.1f} times as wide or more. "
        "To take the rows as independent, send independent=true."
    )
    return Notice("dependent_rows", message)
