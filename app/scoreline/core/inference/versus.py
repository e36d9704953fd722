"""Sets each group against the rest, or against a named group.

Where a metric is a weighted mean of its groups' values, the rest is all the other rows together. Any other metric
gains from pooling, as a ROC AUC does from ranking one group above another, so its rest is the mean of the other
groups' own values.
"""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, Literal, Self, TypeAlias

import numpy as np

from scoreline.core.arrays import Bools, Floats, Ints, kinds, tally
from scoreline.core.caching import cached_property
from scoreline.core.engine.evaluator import Analysis, Slices
from scoreline.core.engine.groups import Groups
from scoreline.core.engine.observations import Observations
from scoreline.core.engine.results import Result, score_alone
from scoreline.core.errors import Invalid, quote, quote_some
from scoreline.core.inference.contrast import Bounded, GroupContrast, bounded, means_of_others
from scoreline.core.inference.intervals.analysis import Intervals, factor_of, plain_scorer
from scoreline.core.inference.intervals.endpoints import SCALES, critical
from scoreline.core.inference.intervals.evidence import Evidence, all_rows
from scoreline.core.inference.intervals.influence import influence_of
from scoreline.core.inference.intervals.method import FEW_UNITS, declared_method
from scoreline.core.inference.multiplicity import holm, rows_needed
from scoreline.core.inference.resampling import relative_weights

if TYPE_CHECKING:
    from scipy.sparse import csr_array

Reference: TypeAlias = Literal["rest"] | Mapping[str, Any]

SMALL_P_VALUES = (5e-3, 1e-4, 5e-8)
"""Intervals are also computed for these, which 10, 500 and a million groups need."""

VERDICTS = {"higher": ("better", "worse"), "lower": ("worse", "better"), None: ("higher", "lower")}
"""By the metric's direction, those on a group that lies above the other and on one below it."""

LEAST_TAIL = 1e-15
FEW_GROUPS = 50
"""Among no more groups, or for one that has this share of the rows, the pooled rest is scored anew."""


@dataclass(frozen=True)
class Versus(Analysis):
    reference: Reference
    intervals: Intervals
    p_values: Sequence[float] = SMALL_P_VALUES
    """Those at which intervals are computed too."""

    adjusts_ends: bool = False
    """Whether to add `ends_by_level`, of which the last allow for the number of groups. They are in no reply."""

    name = "versus"
    by_group = True

    def for_groups(self, groups: Groups) -> Self:
        if self.reference != "rest":
            partners(groups, self.reference)
        return replace(self, p_values=[(1 - self.intervals.level) / len(groups)]) if self.adjusts_ends else self

    @cached_property
    def _levels(self) -> list[Intervals]:
        further = sorted({1 - max(p_value, LEAST_TAIL) for p_value in self.p_values})
        # The pooled variance guards the further levels, so they need none of a rule's caution.
        plain = replace(self.intervals, is_verdict=False)
        return [self.intervals, *(plain.at(level) for level in further if level > self.intervals.level)]

    def add(self, results: Sequence[Result], observations: Observations) -> None:
        """Keeps each value's own intervals until `conclude` has those of all groups."""
        numbers = [result for result in results if result.outcome.value is not None]
        for result, own in zip(numbers, bounded(numbers, observations, self._levels), strict=True):
            weight = weight_behind(result, observations) * observations.context.weight_unit
            result.analyses[self.name] = {"bounded": own.swapaxes(0, 1).reshape(*result.shape, -1), "weight": weight}

    def _kept(self, result: Result) -> tuple[Bounded, Floats]:
        """The values with their intervals, and the weight behind each."""
        shape = result.size or 1, 3, len(self._levels)
        kept = result.analyses.pop(self.name, None) or {"bounded": np.full(shape, np.nan), "weight": 0}
        own = kept["bounded"].reshape(shape).swapaxes(0, 1).copy()
        return own, np.where(np.isfinite(own[0, :, 0]), np.nan_to_num(kept["weight"]), 0)

    def conclude(self, wholes: Sequence[Result], observations: Observations, slices: Slices) -> None:
        contrasts = self.contrasts(wholes, observations, slices)
        for whole, result in zip(wholes, slices.results, strict=True):
            if contrast := contrasts.get(whole.scorer.key):
                self._report(result, contrast, slices)
            else:
                name = whole.scorer.metric.name
                whole.explain("no_test", f"versus needs one number, and {name} as asked for gives several.")

    def _report(self, result: Result, contrast: GroupContrast, slices: Slices) -> None:
        level = self.intervals.level
        is_judged = np.arange(len(slices)) != self._lone_partners(slices)
        ends = {"difference": contrast.difference_ends, "ratio": contrast.ratio_ends}
        difference, low, high = np.where(is_judged, [contrast.difference, *ends["difference"][..., 0]], np.nan)
        ratio, ratio_low, ratio_high = np.where(is_judged, [contrast.ratio, *ends["ratio"][..., 0]], np.nan)
        p_value = np.where(is_judged, contrast.p_value, np.nan)
        # Two groups, each against the rest, are one test.
        is_mirrored = self.reference == "rest" and np.count_nonzero(slices.n) == 2
        tests = 1 if is_mirrored else int(np.isfinite(p_value).sum())
        p_adjusted = p_value if is_mirrored else holm(p_value)
        is_shown = p_adjusted <= 1 - level + 1e-15
        verdicts = np.array([None, "undefined", "inconclusive", *VERDICTS[result.scorer.better]])
        verdicts = verdicts[np.select([~is_judged, np.isnan(p_adjusted), ~is_shown, difference > 0], range(4), 4)]
        result.analyses[self.name] = {
            "difference": difference,
            "low": low,
            "high": high,
            "ratio": ratio,
            "ratio_low": ratio_low,
            "ratio_high": ratio_high,
            "p_value": p_value,
            "p_adjusted": p_adjusted,
            "verdict": verdicts,
            "rows_needed": rows_needed(slices.n, difference * ~is_shown, high - low, level, tests),
        }
        if self.adjusts_ends:
            result.analyses["ends_by_level"] = ends
        why = "versus has no verdict: this group, or the rows that it is set against, gives no value or no interval."
        result.explain("no_test", why, np.isfinite(contrast.own[0, :, 0]) & (verdicts == "undefined"))

    def contrasts(
        self, wholes: Sequence[Result], observations: Observations, slices: Slices
    ) -> dict[str, GroupContrast]:
        """Of every group, by the key of each result that is one number. It takes back what `add` kept."""
        quantiles = np.array([critical(each.level) for each in self._levels])
        places = self._lone_partners(slices)
        sizes = slices.n / (slices.n.sum() - slices.n if places is None else slices.n[places])
        found = {}
        pooled: list[tuple[Result, Bounded]] = []
        for whole, result in zip(wholes, slices.results, strict=True):
            if whole.outcome.value is None:
                continue
            overall = self._kept(whole)[0]
            own, weights = self._kept(result)
            weights = weights / observations.context.weight_unit
            values = own[0, :, 0]
            shared = SharedUnits.of(whole, observations, slices.groups)
            correlation = np.zeros(len(slices))
            inflation = np.ones(len(slices))
            if places is not None:
                other = np.where(places[:, None] < 0, np.nan, own[:, places])
                correlation = shared.with_partners(places) if shared else correlation
            elif is_weighted_mean(whole, values, weights, observations):
                other = _derived_rests(whole, overall, observations, slices.groups)
                pooled.append((whole, other))
                if shared:
                    correlation, inflation = shared.with_rests(weights, values - overall[0, 0, 0])
            else:
                weights = _of_sound_groups(weights, own, slices.n)
                if shared:
                    correlation, inflation = shared.with_rests(weights, np.zeros(len(slices)))
                other = means_of_others(own, weights, quantiles, inflation)
            # A share has exact tails, and needs no pooled variance.
            method = declared_method(plain_scorer(whole.scorer), observations.context)
            is_share = method and method.trials and np.isfinite(whole.scorer.range).all()
            ratios = None if is_share else (sizes * inflation)[:, None]
            found[whole.scorer.key] = GroupContrast(own, other, correlation[:, None], quantiles, ratios)
        self._score_rests(pooled, observations, slices)
        return found

    def _lone_partners(self, slices: Slices) -> Ints | None:
        """The one group that each is set against; None where that is several."""
        if self.reference != "rest":
            return partners(slices.groups, self.reference)
        return np.array([1, 0]) if len(slices) == 2 else None

    def _score_rests(
        self, pooled: Sequence[tuple[Result, Bounded]], observations: Observations, slices: Slices
    ) -> None:
        """Fills in the rests that have no value yet. All metrics share the summaries of a rest."""
        is_lacking = np.any([np.isnan(rests[0, :, 0]) for _, rests in pooled], axis=0)
        for group in np.flatnonzero(is_lacking & (slices.n > 0)):
            part = _without(observations, slices.groups.codes == group)
            if len(part.rows) and (part.weights is None or part.weights.any()):
                results = [score_alone(replace(whole, scorer=whole.scorer.bare()), part.sample) for whole, _ in pooled]
                for (_, rests), rest in zip(pooled, bounded(results, part, self._levels), strict=True):
                    rests[:, [group]] = rest


def weight_behind(result: Result, observations: Observations) -> Floats:
    """That of the rows which the value is a share of, as recall is of the positives, or else that of all the rows."""
    scorer = plain_scorer(result.scorer)
    method = declared_method(scorer, observations.context)
    if method and method.trials and np.isfinite(np.asarray(result.outcome.value)).any():
        return method.trials(observations.sample, scorer.options)
    return all_rows(observations.sample)


def is_weighted_mean(whole: Result, values: Floats, weights: Floats, observations: Observations) -> bool:
    """Whether the value of all the rows is that of the groups' values, if need be on a scale, as RMSE is in squares."""
    if whole.scorer.metric.pools:
        return True
    method = declared_method(plain_scorer(whole.scorer), observations.context)
    sign = -1 if whole.scorer.negated else 1
    is_counted = weights > 0
    for scale in (SCALES["plain"], SCALES[method.scale if method else "plain"]):
        terms = scale.forward(sign * values[is_counted]) * (weights[is_counted] / weights.sum())
        if abs(terms.sum() - scale.forward(sign * np.float64(whole.value))) <= 1e-10 * np.abs(terms).sum():
            return True
    return False


def _of_sound_groups(weights: Floats, own: Bounded, n: Ints) -> Floats:
    """Where there are better ones, groups that are tiny or have no interval get no weight in the others' rests.

    The R² of a handful of rows is far too low on average, which no number of such groups would even out.
    """
    is_bounded = np.isfinite(own[2, :, 0] - own[1, :, 0]) & (weights > 0)
    for is_sound in (is_bounded & (n >= FEW_UNITS), is_bounded):
        if np.count_nonzero(is_sound) > 1:
            return weights * is_sound
    return weights


def _without(observations: Observations, rows: Bools) -> Observations:
    """All but some rows. Where it can, it only counts them 0 times, so that what was sorted for all rows serves."""
    if observations.rows.size != len(rows):
        return observations.take(np.flatnonzero(~rows))
    return replace(observations, count=np.where(rows, 0.0, 1.0 if observations.count is None else observations.count))


def _derived_rests(whole: Result, overall: Bounded, observations: Observations, groups: Groups) -> Bounded:
    """The pooled rest of each group from the influence of the group's rows; NaN where it must be scored anew.

    It is exact for a mean over the rows. Otherwise the error is of the order of the square of the group's share.
    """
    evidence = Evidence(observations)
    with suppress(Invalid):
        if len(groups) > FEW_GROUPS and (influence := influence_of(plain_scorer(whole.scorer), evidence)):
            codes = observations.rows.by_observation(groups.codes, "group_by")
            weights = relative_weights(observations)
            pulls = np.where(weights > 0, influence(observations.rows), 0)
            weight, pull, square = (tally(codes, len(groups), weights * term)[:, None] for term in (1, pulls, pulls**2))
            share = np.fmax(weight / weight.sum(), square / square.sum())
            value = overall[0] - factor_of(whole.scorer, evidence) * pull / (1 - weight / weight.sum())
            reaches = (overall - overall[0]) / np.sqrt(1 - share)
            return np.where(share > 1 / FEW_GROUPS, np.nan, value + reaches)
    return np.full_like(overall, np.nan).repeat(len(groups), axis=1)


@dataclass(frozen=True)
class SharedUnits:
    """Pairs values whose groups share units, as when every customer is seen in every month.

    The covariance of two values is the sum over the units of the products of their influence on each.
    """

    influence: "csr_array"
    """Of each unit (a column) on the value of each group (a row)."""

    shares: "csr_array"
    """The same for the unit's share of the group's weight."""

    @classmethod
    def of(cls, whole: Result, observations: Observations, groups: Groups) -> Self | None:
        """None if no unit has rows in two groups. With `time`, an interval need not rest on the units."""
        if observations.unit is None or observations.time is not None or not whole.scorer.metric.interval:
            return None
        homes = np.empty(observations.unit.max() + 1, np.intp)
        homes[observations.unit] = groups.codes
        if (homes[observations.unit] == groups.codes).all():
            return None
        from scipy.sparse import csr_array

        cells = []
        for numbers, batch in observations.batches(groups):
            with suppress(Invalid):
                influence = batch.has_weight and influence_of(plain_scorer(whole.scorer), Evidence(batch))
                if influence and batch.unit is not None:
                    weights = relative_weights(batch)
                    owners = batch.groups.owners if batch.groups else np.zeros(len(weights), np.intp)
                    pulls = np.nan_to_num(weights * influence(batch.rows), posinf=0, neginf=0)
                    shares = weights / np.bincount(owners, weights)[owners]
                    units = batch.rows.by_observation(batch.unit, "unit")
                    cells.append((-pulls if whole.scorer.negated else pulls, shares, np.ravel(numbers)[owners], units))
        if not cells:
            return None
        pulls, shares, rows, units = map(np.concatenate, zip(*cells, strict=True))
        return cls(*(csr_array((each, (rows, units)), (len(groups), len(homes))) for each in (pulls, shares)))

    def with_partners(self, places: Ints) -> Floats:
        """The correlation of each group's value with that of its partner."""
        theirs = self.influence[places]
        return self._correlation(_products(self.influence, theirs), _products(theirs, theirs))

    def with_rests(self, weights: Floats, offsets: Floats) -> tuple[Floats, Floats]:
        """The correlation with the weighted mean of the other groups, and its variance over that of independent ones.

        In a pooled rest, a unit also shifts weight towards its groups, whose values lie `offsets` from the whole's.
        """
        parts = self.influence + self.shares.multiply(np.nan_to_num(offsets)[:, None])
        parts = parts.multiply((weights / weights.sum())[:, None]).tocsr()
        total = parts.sum(axis=0)
        squares = _products(parts, parts)
        variance = total @ total - 2 * (parts @ total) + squares
        covariance = self.influence @ total - _products(self.influence, parts)
        return self._correlation(covariance, variance), np.fmax(variance / (squares.sum() - squares), 1)

    def _correlation(self, covariance: Floats, variance: Floats) -> Floats:
        """It is shrunk by as much as one more discordant pair would, as in Newcombe's (1998) paired interval."""
        correlation = covariance / np.sqrt(variance * _products(self.influence, self.influence))
        units = np.maximum(np.diff(self.shares.indptr), 2)
        return np.asarray(np.nan_to_num(correlation, posinf=0, neginf=0).clip(-1, 1) * (1 - 2 / units))


def _products(first: "csr_array", second: "csr_array") -> Floats:
    return np.asarray(first.multiply(second).sum(axis=1))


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
