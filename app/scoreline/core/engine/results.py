"""Scores a metric on all the rows, on one group or on a batch of groups, and says why a value is missing."""

import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import Any, Self, TypeAlias

import numpy as np
from numpy.typing import NDArray

from scoreline.core.arrays import Bools, Ints
from scoreline.core.caching import cached_property
from scoreline.core.engine.declaration import Scorer
from scoreline.core.engine.observations import Observations
from scoreline.core.engine.outcome import (
    GroupNotice,
    Outcome,
    by_group,
    has_code,
    notices,
    undefined_in,
)
from scoreline.core.engine.rows import Context
from scoreline.core.engine.summaries.base import Sample, Unbatched
from scoreline.core.errors import Invalid, Notice, quote_some
from scoreline.core.limits import REPLY_VALUES

Place: TypeAlias = Ints | int
"""Some groups, or one."""

COLUMNS = ("value", "values", "matrix", "table")


@dataclass
class Result:
    """Over groups, every array in `outcome` and `analyses` has a leading axis of them, and `result[group]` is one."""

    scorer: Scorer
    outcome: Outcome
    warnings: list[Notice]
    analyses: dict[str, Any] = field(default_factory=dict)
    """What is said about the value, by its field in the reply: a number, a text, an array, or a record of those.

    Null is NaN or None, and a record whose fields are all null is null itself.
    """

    size: int | None = None
    """The number of groups; None for the result of all the rows, or of one group."""

    outcomes: list[Outcome | None] | None = None
    """Each group's own, where they differ in shape, as curves do. `outcome` then has `value` and `values`."""

    absent: Bools | None = None
    """The groups that have nothing but an undefined value, since no row with weight is left or they were refused."""

    @property
    def value(self) -> float | None:
        """None for a metric that gives no single number, and NaN when that number is undefined. Not over groups."""
        return None if self.outcome.value is None else float(self.outcome.value)

    @property
    def is_ranked(self) -> bool:
        """Whether it is one number, of which more or less is better."""
        return self.outcome.value is not None and self.scorer.better is not None

    @property
    def shape(self) -> tuple[int, ...]:
        return () if self.size is None else (self.size,)

    @property
    def is_regular(self) -> bool:
        """Whether its formula can give many groups at once, in arrays of one shape."""
        outcome = self.outcome
        scorer = self.scorer
        is_ragged = outcome.curve or outcome.averages or (outcome.table and not scorer.metric.grouped)
        return scorer.grouped and not is_ragged and self.outcomes is None

    def names_of_values(self, classes: Sequence[Any] | None) -> Sequence[Any]:
        """What each of `values` stands for: a label, an item of an option such as quantiles, or else its place."""
        if self.outcome.values is None:
            return ()
        listed = (option for option in self.scorer.options.values() if isinstance(option, list))
        return naming(self.outcome.values.shape[-1], self.outcome.labels, classes, *listed)

    def explain(self, code: str, why: str, where: Bools | np.bool_ = np.True_) -> None:
        """Says why an analysis is null. Nobody expects one of a matrix or table that came with the default set."""
        if self.outcome.value is not None or not self.scorer.is_default:
            self.warnings += notices(where, code, why)

    def fields(self) -> dict[str, Any]:
        """The analyses of a single result as plain values."""
        return {name: _plain(said) for name, said in self.analyses.items()}

    @cached_property
    def warnings_by_group(self) -> tuple[list[list[Notice]], Ints]:
        """The distinct lists of warnings, and the number of each group's. For a result that is complete."""
        return by_group(self.warnings, self.size or 1)

    def __getitem__(self, group: int) -> Self:
        lists, numbers = self.warnings_by_group
        return type(self)(self.scorer, self.outcome_of(group), [*lists[numbers[group]]], _at(self.analyses, group))

    def outcome_of(self, group: int) -> Outcome:
        if self.outcomes and (own := self.outcomes[group]):
            return own
        if self.absent is not None and self.absent[group]:
            return Outcome(None if self.outcome.value is None else math.nan)
        return replace(self.outcome, **_at(_payload(self.outcome, COLUMNS), group))

    @classmethod
    def gathered(cls, like: "Result", size: int, parts: Iterable[tuple[Place, "Result"]]) -> Self:
        """Results of some groups, or of one each, as one over all `size`. `like` is the result of all the rows."""
        is_regular = like.is_regular
        payload = dict[str, Any]()
        if like.outcome.value is not None:
            payload["value"] = np.full(size, np.nan)
        whole = cls(like.scorer, Outcome(), [], {}, size, None, np.ones(size, np.bool_))
        assert whole.absent is not None
        outcomes: list[Outcome | None] = [] if is_regular or like.outcome.size == 1 else [None] * size
        for place, part in parts:
            found = _payload(part.outcome, COLUMNS if is_regular else ("value", "values"))
            if "values" in found and found["values"].shape[np.ndim(place) :] != np.asarray(like.outcome.values).shape:
                del found["values"]
            put_fields(payload, found, place, size)
            whole.absorb(place, part)
            if isinstance(place, int):
                whole.absent[place] = part.outcome.size < like.outcome.size and part.outcome.size == 1
                if outcomes:
                    outcomes[place] = part.outcome
            else:
                whole.absent[place] = False if part.absent is None else part.absent
                for group, outcome in zip(place.tolist(), part.outcomes or (), strict=False):
                    outcomes[group] = outcome
        labels: dict[str, Any] = {"labels": like.outcome.labels, "column_labels": like.outcome.column_labels}
        whole.outcome = Outcome(**labels, **payload)
        whole.outcomes = outcomes or None
        return whole

    def absorb(self, place: Place, part: "Result") -> None:
        """Takes in the analyses and warnings of a result that some of its groups gave."""
        assert self.size is not None
        put_fields(self.analyses, part.analyses, place, self.size)
        for notice in part.warnings:
            groups = np.atleast_1d(place)[notice.groups if isinstance(notice, GroupNotice) else ...]
            self.warnings.append(GroupNotice(notice.code, notice.message, groups))


def naming(count: int, *candidates: Sequence[Any] | None) -> Sequence[Any]:
    return next((each for each in candidates if each and len(each) == count), range(count))


def put_fields(columns: dict[str, Any], fields: Mapping[str, Any], place: Place, size: int) -> None:
    """Writes the fields of some groups into columns over all, which start as null."""
    for name, said in fields.items():
        if isinstance(said, dict):
            put_fields(columns.setdefault(name, {}), said, place, size)
            continue
        array = np.asarray(np.nan if said is None else said)
        if name not in columns:
            columns[name] = _nulls((size, *array.shape[np.ndim(place) :]), array.dtype)
        elif array.dtype.kind != (kind := columns[name].dtype.kind) and kind != "O":
            columns[name] = _widened(columns[name], array.dtype)
        columns[name][place] = said if said is None and columns[name].dtype.kind == "O" else array[()]


def _nulls(shape: tuple[int, ...], dtype: np.dtype[Any]) -> NDArray[Any]:
    if dtype.kind in "iub":
        return np.zeros(shape, dtype)
    return np.full(shape, np.nan) if dtype.kind == "f" else np.full(shape, None)


def _widened(column: NDArray[Any], dtype: np.dtype[Any]) -> NDArray[Any]:
    if dtype.kind in "iubf":
        return column.astype(np.result_type(column.dtype, dtype), copy=False)
    return np.where(column == column, column, None)  # type: ignore[call-overload,no-any-return]


def _payload(outcome: Outcome, names: Iterable[str]) -> dict[str, Any]:
    return {name: part for name in names if (part := getattr(outcome, name)) is not None}


def _at(columns: Mapping[str, Any], group: int) -> dict[str, Any]:
    return {name: _at(each, group) if isinstance(each, dict) else each[group] for name, each in columns.items()}


def _plain(said: Any) -> Any:
    if isinstance(said, dict):
        record = {name: _plain(each) for name, each in said.items()}
        return record if any(each is not None for each in record.values()) else None
    if isinstance(said, np.generic) or (isinstance(said, np.ndarray) and not said.ndim):
        said = said.item()
    return None if isinstance(said, float) and math.isnan(said) else said


def score(scorer: Scorer, sample: Sample[Any], size: int | None = None) -> Result:
    """`size` is the number of groups in the sample."""
    outcome = scorer.compute(sample)
    result = Result(scorer, outcome, list(outcome.warnings), {**(outcome.details or {})}, size)
    if size is not None and outcome.value is not None:
        outcome.value = np.broadcast_to(outcome.value, size)
    has_parts = outcome.values is not None or outcome.table or outcome.curve
    if size is not None or has_parts or not math.isfinite(outcome.value or 0):
        result.warnings += _undefined(result, sample.context)
    return result


def _score_like(whole: Result, sample: Sample[Any], size: int | None = None) -> Result:
    scorer = whole.scorer
    if scorer.metric.handed_down is None:
        return score(scorer, sample, size)
    options = {**scorer.options, **scorer.metric.handed_down(whole.outcome)}
    return replace(score(replace(scorer, options=options), sample, size), scorer=scorer)


def score_alone(whole: Result, sample: Sample[Any]) -> Result:
    """The same metric on other rows. What would refuse those rows alone only makes this result undefined."""
    try:
        return _score_like(whole, sample)
    except Invalid as refusal:
        if refusal.code == "limit_exceeded":
            raise
        outcome = Outcome(None if whole.outcome.value is None else math.nan)
        return Result(whole.scorer, outcome, [Notice("undefined", refusal.detail)])


def score_part(whole: Result, part: Observations) -> Result:
    """The same for one group, or for a batch of them."""
    if not part.groups:
        return score_alone(whole, part.sample)
    if whole.is_regular:
        with suppress(Unbatched, Invalid):
            return _score_like(whole, part.sample, len(part.groups))
    return Result.gathered(whole, len(part.groups), _in_turn(whole, part))


def _in_turn(whole: Result, batch: Observations) -> Iterator[tuple[int, Result]]:
    size = 0
    for group, part in enumerate(batch.each):
        result = score_alone(whole, part.sample)
        size += 0 if whole.is_regular else result.outcome.size - 1
        REPLY_VALUES.check(size, "group_by")
        yield group, result


def when_undefined(scorer: Scorer) -> str:
    return f"undefined when {scorer.metric.undefined or 'the numbers pass the range of float64'}"


def _undefined(result: Result, context: Context) -> Iterator[Notice]:
    """One warning at most for each group, and none where the formula gave its own."""
    outcome = result.outcome
    unexplained = ~has_code(result.warnings, "undefined", result.shape)

    labels = context.labels

    def saying(what: str) -> str:
        return f"{result.scorer.metric.name} {what}: it is {when_undefined(result.scorer)}."

    def lacking(absent: Bools) -> str:
        if labels is None or len(labels) != len(absent):
            return saying("has no value in some places")
        return saying(f"has no value for {quote_some(labels[place] for place in np.flatnonzero(absent))}")

    if outcome.value is not None:
        yield from notices(unexplained & ~np.isfinite(outcome.value), "undefined", saying("has no value"))
        unexplained &= np.isfinite(outcome.value)
    if outcome.values is not None:
        absent = ~np.isfinite(outcome.values)
        yield from undefined_in(absent & unexplained[..., None], lacking)
        unexplained &= ~absent.any(axis=-1)
    for table in (outcome.table, outcome.curve):
        for heading, column in (table or {}).items():
            if heading != context.swept and isinstance(column, np.ndarray) and column.dtype.kind == "f":
                gaps = ~np.isfinite(column)
                if table is outcome.curve and table and context.swept in table and len(gaps) > 1:
                    # The point before the sweep starts may lack a value by nature, as the lift of no rows does.
                    gaps &= np.isfinite(table[context.swept])
                if gaps.any():
                    yield from notices(unexplained & gaps.any(axis=-1), "undefined", saying(f"has gaps in {heading}"))
                    unexplained &= ~gaps.any(axis=-1)
