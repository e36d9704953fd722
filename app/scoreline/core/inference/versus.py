"""Sets each group against all other rows, or against a named group."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal, Self, TypeAlias

import numpy as np
from numpy.typing import NDArray

from scoreline.core.arrays import Bools, Floats, Ints, kinds, row_weights, tally
from scoreline.core.engine.evaluator import Analysis, Slices
from scoreline.core.engine.groups import Groups
from scoreline.core.engine.observations import Observations
from scoreline.core.engine.results import Result, score_alone
from scoreline.core.errors import Invalid, quote, quote_some
from scoreline.core.inference.contrast import FAR, Bracketed, Contrasts, ends_of_ratio, without
from scoreline.core.inference.intervals.analysis import Intervals, factor_of, plain_scorer
from scoreline.core.inference.intervals.evidence import Evidence
from scoreline.core.inference.intervals.influence import influence_of
from scoreline.core.inference.multiplicity import holm

Reference: TypeAlias = Literal["rest"] | Mapping[str, Any]

FEW_GROUPS, SOME_GROUPS, FEW_CELLS = 50, 300, 2_000_000
"""The rest of a group is scored anew if the groups are few, or some on few rows, or it has 1 / FEW_GROUPS of all."""


@dataclass(frozen=True)
class Versus(Analysis):
    reference: Reference
    intervals: Intervals
    tests: int = 1
    adjusts_ratios: bool = False
    """Whether to add `adjusted_ratio`, the ends that allow for the number of groups. No reply has a place for them."""

    name = "versus"
    by_group = True

    def for_groups(self, groups: Groups) -> Self:
        if self.reference != "rest":
            partners(groups, self.reference)
        return replace(self, tests=len(groups))

    @property
    def _contrasts(self) -> Contrasts:
        return Contrasts(self.intervals, max(self.tests, 2))

    def add(self, results: Sequence[Result], observations: Observations) -> None:
        """Keeps each value's own intervals until `conclude` has those of all groups."""
        numbers = [result for result in results if result.outcome.value is not None]
        for result, own in zip(numbers, self._contrasts.bracketed(numbers, observations), strict=True):
            result.analyses[self.name] = {"low": own.low, "high": own.high}

    def conclude(self, wholes: Sequence[Result], observations: Observations, slices: Slices) -> None:
        pairs = [pair for pair in zip(wholes, slices.results, strict=True) if pair[0].outcome.value is not None]
        for whole in (whole for whole in wholes if whole.outcome.value is None):
            whole.explain(
                "no_test", f"versus needs one number, and {whole.scorer.metric.name} as asked for gives several."
            )
        overall, owns = ([self._taken(pair[side]) for pair in pairs] for side in (0, 1))
        is_reference = np.zeros(len(slices), np.bool_)
        if self.reference == "rest":
            others = self._rests([whole for whole, _ in pairs], overall, observations, slices)
        else:
            places = partners(slices.groups, self.reference)
            is_reference, others = places == np.arange(len(slices)), [_padded(own)[places] for own in owns]
        # Two groups, each against the rest, are one test.
        is_mirrored = self.reference == "rest" and np.count_nonzero(slices.n) == 2
        for (_, result), own, other in zip(pairs, owns, others, strict=True):
            found = self._contrasts.between(own, other)
            found = {name: np.where(is_reference, np.nan, column) for name, column in found.items()}
            found["p_adjusted"] = found["p_value"] if is_mirrored else holm(found["p_value"])
            verdicts = _verdicts(found["difference"], found["p_adjusted"], result.scorer.better, self.intervals.level)
            result.analyses[self.name] = found | {"verdict": np.where(is_reference, np.array(None), verdicts)}
            if self.adjusts_ratios:
                result.analyses["adjusted_ratio"] = np.stack(ends_of_ratio(own, other, FAR), axis=-1)
            lacking = np.isfinite(own.value) & np.isnan(found["p_value"]) & ~is_reference
            why = (
                "versus has no verdict: this group, or the rows that it is set against, gives no value or no interval."
            )
            result.explain("no_test", why, lacking)

    def _taken(self, result: Result) -> Bracketed:
        null = np.full((*result.shape, 2), np.nan)
        ends = result.analyses.pop(self.name, {"low": null, "high": null})
        return Bracketed(np.asarray(result.outcome.value), ends["low"], ends["high"])

    def _rests(
        self, wholes: Sequence[Result], overall: Sequence[Bracketed], observations: Observations, slices: Slices
    ) -> list[Bracketed]:
        groups, size = slices.groups, len(slices)
        are_few = size <= FEW_GROUPS or (size <= SOME_GROUPS and size * len(observations.rows) <= FEW_CELLS)
        rests, anew = [], np.ones((len(wholes), size), np.bool_)
        for place, (whole, bracketed) in enumerate(zip(wholes, overall, strict=True)):
            derived = None if are_few else _derived_rests(whole, bracketed, observations, groups)
            rest, anew[place] = derived or (_padded(bracketed[None])[np.full(size, -1)], np.True_)
            rests.append(rest)
        for group in np.flatnonzero(anew.any(axis=0) & (slices.n > 0)):
            part, places = without(observations, groups.codes == group), np.flatnonzero(anew[:, group]).tolist()
            if len(part.rows) and (part.weights is None or part.weights.any()):
                results = [
                    score_alone(replace(wholes[place], scorer=wholes[place].scorer.bare()), part.sample)
                    for place in places
                ]
                for place, own in zip(places, self._contrasts.bracketed(results, part), strict=True):
                    rests[place].value[group], rests[place].low[group], rests[place].high[group] = vars(own).values()
        return rests


def _derived_rests(
    whole: Result, overall: Bracketed, observations: Observations, groups: Groups
) -> tuple[Bracketed, Bools] | None:
    """The rest of each group from the influence of the group's rows, and which groups are too large for that.

    It is exact for a mean over the rows. Otherwise the error is of the order of the square of the group's share.
    """
    evidence = Evidence(observations)
    influence = influence_of(plain_scorer(whole.scorer), evidence)
    factor = factor_of(whole.scorer, evidence)
    if not influence or abs(factor) != 1:
        return None
    try:
        codes = observations.rows.by_observation(groups.codes, "group_by")
    except Invalid:
        return None
    weights = row_weights(evidence.powered().weights)
    weights = np.ones(len(codes)) if weights is None else weights
    pulls = np.where(weights > 0, influence(observations.rows), 0)
    weight, pull, square = (tally(codes, len(groups), weights * side) for side in (1.0, pulls, pulls * pulls))
    share = np.fmax(weight / weight.sum(), square / square.sum())
    value = overall.value - factor * pull / (1 - weight / weight.sum())
    value[share > 1 / FEW_GROUPS] = np.nan
    low, high = (
        value[:, None] + (end - overall.value) / np.sqrt(1 - share)[:, None] for end in (overall.low, overall.high)
    )
    return Bracketed(value, low, high), np.isnan(value)


def _padded(values: Bracketed) -> Bracketed:
    """With a null after the last, for the place -1."""
    return Bracketed(*(np.concatenate([side, np.full_like(side[:1], np.nan)]) for side in vars(values).values()))


def partners(groups: Groups, named: Mapping[str, Any]) -> Ints:
    """For each group, the one with the named values and its own in the other columns; -1 where there is none."""
    is_named = np.ones(len(groups), np.bool_)
    for name, wanted in named.items():
        if name not in groups.columns:
            detail = f"versus names {quote(name)}, but group_by holds {quote_some(groups.columns)}."
            raise Invalid("unknown_column", detail, "versus")
        key = groups.columns[name]
        is_named &= key.places == _place_of(wanted, key.values)
        if not is_named.any():
            detail = f"No group has {quote(wanted)} in {quote(name)}, whose keys are {quote_some(key.values, 10)}."
            raise Invalid("unknown_group", detail, "versus")
    others = [key.places for name, key in groups.columns.items() if name not in named]
    examples, codes = kinds(np.zeros(len(groups), np.intp), *others)
    places = np.full(len(examples), -1)
    places[codes[is_named]] = np.flatnonzero(is_named)
    return places[codes]


def _place_of(wanted: Any, values: list[Any]) -> int:
    """A query string cannot say whether 1 is a number or a text, and a period is known by its date."""
    if wanted in values:
        return values.index(wanted)
    spelt = {str(wanted).casefold(), "none" if wanted == "null" else ""} - {""}
    alike = [place for place, value in enumerate(values) if str(value).casefold() in spelt]
    alike = alike or [place for place, value in enumerate(values) if str(value).startswith(f"{wanted}T00:00:00")]
    return alike[0] if len(alike) == 1 else -1


def _verdicts(difference: Floats, p_adjusted: Floats, better: str | None, level: float) -> NDArray[Any]:
    up, down = {"higher": ("better", "worse"), "lower": ("worse", "better"), None: ("higher", "lower")}[better]
    is_shown = p_adjusted <= 1 - level + 1e-15
    choice = np.select([np.isnan(p_adjusted), ~is_shown, difference > 0], [0, 1, 2], 3)
    return np.array(["undefined", "inconclusive", up, down], object).take(choice)
