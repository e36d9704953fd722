"""The rows of statistics, and what reads more of them than `x`: trusted scores, attempts at a question, and units."""

from collections.abc import Callable, Collection, Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Annotated, Any, ClassVar, Self, TypeAlias

import numpy as np
from annotated_types import Interval

from scoreline.core.arrays import (
    Bools,
    Floats,
    Ints,
    Label,
    Weights,
    factorise,
    kinds,
    mean_of_weighed,
    or_ones,
    tally,
    total_weight,
    weighted_sum,
)
from scoreline.core.columns import Collapsed, Column, Role
from scoreline.core.engine.declaration import Family, Formula, Scorer
from scoreline.core.engine.fields import (
    Fields,
    KeyColumns,
    Numbers,
    NumbersOrMatrix,
    column_of,
    flat,
    holding,
    numbers,
    refuse_cells,
)
from scoreline.core.engine.observations import time_blocks
from scoreline.core.engine.outcome import Outcome, notices
from scoreline.core.engine.prepared import Cases, refuse_missing, with_gaps
from scoreline.core.engine.rows import VARIABLE, Context, Inputs, NumberRows, Pairing, check_length, required
from scoreline.core.engine.summaries.arithmetic import are_replicates, total
from scoreline.core.engine.summaries.base import Sample, Statistic, Summary, SummaryType, Term
from scoreline.core.engine.summaries.means import Mean, Moments
from scoreline.core.errors import Invalid
from scoreline.core.inference.intervals.endpoints import Ends, Size, effective
from scoreline.core.inference.intervals.evidence import Evidence
from scoreline.core.inference.intervals.method import IntervalSettings, PointEstimate
from scoreline.core.inference.intervals.methods import SCORE, Score, SkewedT

SomeNumbers: TypeAlias = Annotated[Column | None, Role.NUMBERS, holding(column_of("number"), flat, numbers, with_gaps)]


class StatisticsFields(Fields):
    example: ClassVar[dict[str, Any]] = {"x": [1, 2, 2, 3.5, 5, 9], "y": [0, 0.4, 0.5, 0.7, 0.9, 1]}
    shapes: ClassVar[tuple[str, ...]] = ("numbers", "attempts")
    predictions: ClassVar[tuple[str, ...]] = ("x", "gold", "gold_probability")
    implied_with: ClassVar[dict[str, str]] = {"gold": "x", "gold_probability": "x"}
    long_keys: ClassVar[tuple[str, ...]] = ("average_by",)
    operands: ClassVar[tuple[str, ...]] = ("x",)
    spellings: ClassVar[dict[str, str]] = {
        "X": "x",
        "a": "x",
        "data": "x",
        "values": "x",
        "weights": "sample_weight",
        "p": "power",
    }
    advice: ClassVar[dict[str, str]] = dict.fromkeys(
        ("y_true", "y_score"), "Statistics describe x, and auc is the area under x and y. For scores, use roc_auc."
    )

    x: Annotated[NumbersOrMatrix, "The values to describe. Several columns give `values`, one for each."] = None
    y: Annotated[Numbers, "Only for `auc`: the height of the curve at each `x`."] = None
    gold: Annotated[
        SomeNumbers, "Trusted scores on a random part of the rows, missing elsewhere. They correct the `mean` of `x`."
    ] = None
    gold_probability: Annotated[SomeNumbers, "Each row's chance of being chosen for `gold`, if that varied."] = None
    average_by: Annotated[
        KeyColumns, "The columns that name a prompt. Its samples are averaged first, so that each prompt counts once."
    ] = None

    @staticmethod
    def collapsing(inputs: Inputs) -> Callable[[str, Column], Column]:
        for name in inputs.keys() & {"count", "gold"}:
            detail = f"With {name}, send unit in place of average_by, and a sample_weight of 1 / the prompt's samples."
            raise Invalid("conflict", detail, "average_by")
        prompts = Cases.of(inputs, "prompt", "average_by")

        def collapsed(name: str, column: Column) -> Column:
            if name != "x":
                return prompts.shared(name, column)
            check_length(name, column, "average_by", len(prompts.codes))
            if inputs.get("missing") != "drop":
                refuse_missing(name, column, 'Fill it in, or send "missing": "drop" to leave such samples out.')
            values = with_gaps(column).values.T
            counts = tally(prompts.codes, len(prompts.examples), ~np.isnan(values)).T
            sums = tally(prompts.codes, len(prompts.examples), np.nan_to_num(values)).T
            return Collapsed(
                sums / counts.clip(1), missing=None if counts.all() else counts == 0, headers=column.headers
            )

        return collapsed


FIRST_ROWS = 100


@dataclass(frozen=True, kw_only=True)
class Values(Context):
    are_binary: bool
    """Whether every value is 0 or 1, so that a mean is a proportion."""

    links: Collection[str]
    """Those of `unit` and `time` that were sent."""

    has_gold: bool
    labels: list[Label] | None = None
    """The names of the columns of `x`, if there are several."""


@dataclass(eq=False)
class StatisticsRows(NumberRows[Values]):
    sent_x: Floats | None
    y: Floats | None
    unit: Ints | None = None
    count: Floats | None = None
    time: Ints | None = None
    """These three are for a statistic of each unit, whose own rows stay as they are however the unit is weighted."""

    gold: Floats | None = None
    """NaN in the rows that have none."""

    gold_probability: Floats | None = None

    @classmethod
    def resolve(cls, inputs: Inputs, *others: Inputs) -> Values:
        gold = inputs.get("gold")
        is_uneven = any(("gold" in each) != ("gold" in inputs) for each in others)
        is_shared = gold is not None and any(each.get("gold") is gold for each in others)
        if is_uneven or is_shared:
            detail = "Each model needs its own gold, or none may have any. A corrected mean is that of its gold."
            raise Invalid("conflict", detail, "gold")
        scores = (each.get("gold", each.get("x")) for each in (inputs, *others))
        columns = [each.values for each in scores if each is not None]
        if "gold" in inputs:
            columns = [each[~np.isnan(each)] for each in columns]
        are_binary = all(((part == 0) | (part == 1)).all() for each in columns for part in (each[:FIRST_ROWS], each))
        x = inputs.get("x")
        return Values(
            weighted="sample_weight" in inputs,
            are_binary=are_binary,
            links=inputs.keys() & {"unit", "time"},
            has_gold="gold" in inputs,
            labels=list(x.headers or range(x.values.shape[1])) if x is not None and x.values.ndim == 2 else None,
        )

    @classmethod
    def build(cls, inputs: Inputs, context: Values) -> Self:
        x = cls.column(inputs, "x")
        if not any(name.startswith(VARIABLE) for name in inputs):
            required(x, "x")
        weight, y, count, gold = (cls.column(inputs, name) for name in ("sample_weight", "y", "count", "gold"))
        unit, time = (factorise(inputs[name].values)[1] if name in inputs else None for name in ("unit", "time"))
        if (chances := cls.column(inputs, "gold_probability")) is not None:
            is_needed = ~np.isnan(required(gold, "gold"))
            is_wrong = (chances <= 0) | (chances > 1) | (np.isnan(chances) & is_needed)
            why = "A chance is above 0 and at most 1, and each row with gold needs one."
            refuse_cells(Column(chances), "gold_probability", is_wrong, "out_of_domain", why)
        return cls(context, weight, x, y, unit, count, time, gold, chances)

    @property
    def x(self) -> Floats:
        if self.context.has_gold:
            detail = "gold corrects only mean, and this would describe the judge's own scores. Ask for it without gold."
            raise Invalid("conflict", detail, "gold")
        return self.uncorrected

    @property
    def uncorrected(self) -> Floats:
        x = required(self.sent_x, "x")
        if x.ndim > 1:
            raise Invalid("shape_mismatch", "That takes one column in x. Send a request for each.", "x")
        return x

    def clusters(self, link: str, weights: Weights) -> tuple[Ints, Floats, Floats]:
        """The unit or the block of time of each row, and each one's rows and repeats.

        A cluster is its rows with their `count`. Any weight beyond that repeats the cluster.
        """
        names = required(getattr(self, link), link, "It says which question each sample answers.")
        codes = self.memo(link, lambda: factorise(time_blocks(names) if link == "time" else names)[1])
        sizes = tally(codes, 0, self.count)
        return codes, sizes, tally(codes, len(sizes), weights) / sizes

    def totals(self, codes: Ints, values: Floats) -> Floats:
        return tally(codes, 0, values if self.count is None else values * self.count)

    def operand(self, name: str, threshold: float | None) -> Column:
        return Column(self.x) if name == "x" else self.variable(name)

    def swappable(self, columns: Collection[str], options: Mapping[str, Any]) -> Pairing | None:
        """Scores have no truth to go with them."""
        if "y" in columns or "unit" in columns or self.sent_x is None or self.context.has_gold or self.context.labels:
            return None
        rows = partial(StatisticsRows, self.context, None)
        return self.memo(Pairing, lambda: Pairing(np.zeros(len(self)), self.x, lambda _, x: rows(x, None)))


def x(rows: StatisticsRows) -> Floats:
    return rows.x


def by_column(formula: Formula, sample: Sample[Values]) -> Any:
    if not (columns := sample.context.labels):
        return formula.over(sample)
    values = [formula.over(OneColumn(sample, place)) for place in range(len(columns))]
    return Outcome(values=np.stack(np.broadcast_arrays(*values), axis=-1), labels=columns)


class OneColumn(Sample[Values]):
    """A sample whose terms see one column of `x`."""

    def __init__(self, whole: Sample[Values], place: int) -> None:
        self.context = whole.context
        self.whole = whole
        self.place = place

    def summary(self, kind: type[SummaryType], **options: Hashable) -> SummaryType:
        if "term" in options:
            options["term"] = Term(_in_column, (("term", options["term"]), ("place", self.place)))
        return self.whole.summary(kind, **options)


def _in_column(rows: StatisticsRows, term: Term, place: int) -> Any:
    return term(replace(rows, sent_x=required(rows.sent_x, "x")[:, place].copy()))


PLAIN_ERRORS = 4
"""A random sample lies so many standard errors from the whole less than once in ten thousand times."""


def is_trusted(rows: StatisticsRows) -> Bools:
    return ~np.isnan(required(rows.gold, "gold"))


@dataclass(frozen=True)
class Corrected(Statistic):
    details: dict[str, Floats]

    @classmethod
    def summarise(cls, rows: StatisticsRows, weights: Weights) -> Self:
        if are_replicates(weights):
            return cls(np.array([cls._of(rows, each).value for each in weights]), np.zeros_like, {})
        return cls._of(rows, weights, is_checked=True)

    @classmethod
    def _of(cls, rows: StatisticsRows, weights: Weights, *, is_checked: bool = False) -> Self:
        trusted = np.flatnonzero(Term(is_trusted).of(rows))
        weight = total_weight(len(rows), weights)
        judged = weighted_sum(rows.uncorrected, weights) / weight
        away = rows.uncorrected - judged
        variance = total(away, weights, away) / weight

        own = np.ones(len(trusted)) if weights is None else weights[trusted]
        stretch = 1 / (1 if rows.gold_probability is None else rows.gold_probability[trusted])
        stretch /= (own * stretch).sum()
        shares = own * stretch
        repeats = or_ones(None if rows.count is None else rows.count[trusted], len(trusted))
        size = 1 / (shares**2 / repeats).sum()
        unseen = max(1 - own.sum() / weight, 0)
        gold = required(rows.gold, "gold")[trusted]
        gold_mean = shares @ gold if own.any() else np.nan
        gap = shares @ away[trusted]
        pulls = shares * away[trusted]
        squares = pulls**2 / repeats if rows.unit is None else tally(rows.unit[trusted], 0, pulls) ** 2
        if is_checked and abs(gap) > PLAIN_ERRORS * np.sqrt(max(squares.sum(), variance / size)) > 0:
            detail = (
                f"The rows that have gold are no random sample: the judge's mean is {judged + gap:.3g} on "
                f"them and {judged:.3g} on all. Send each row's chance of being chosen in gold_probability, or if "
                "whole prompts were chosen, name them in unit."
            )
            raise Invalid("not_random", detail, "gold_probability")

        # PPI++ takes the judge's variance with one degree of freedom less, and keeps its own factor from 0 to 1.
        freedom = 1 if rows.context.weighted else 1 - 1 / weight
        slope = np.nan_to_num(freedom * (shares * (gold - gold_mean)) @ away[trusted] / variance)
        slope = min(max(slope, 0), 1 / unseen) if unseen else 0.0
        residuals = gold - gold_mean - slope * (away[trusted] - gap)
        value = gold_mean - slope * gap

        def influence(slopes: Floats) -> Floats:
            moves = away * (slopes * slope / weight)
            moves[trusted] += slopes * stretch * residuals
            return moves

        left = shares @ residuals**2 / (shares @ (gold - gold_mean) ** 2)
        details = {
            "uncorrected": judged,
            "n_gold": (repeats @ (own > 0)).astype(np.intp),
            "gold_equivalent": size / (1 - unseen + unseen * left),
        }
        value = np.clip(value, 0, 1) if rows.context.are_binary else value
        return cls(np.asarray(value), influence, details)


def corrected(formula: Formula, sample: Sample[Values]) -> object:
    if not sample.context.has_gold:
        return by_column(formula, sample)
    mean = sample.summary(Corrected)
    warnings = notices(np.equal(mean.details.get("n_gold", 1), 0), "undefined", "No row has gold.")
    return Outcome(mean.value, details=mean.details, warnings=warnings)


def stands_for(rows: StatisticsRows, power: int = 1) -> Floats:
    """How many rows a trusted one stands for, which is 1 over its chance of being chosen."""
    trusted = Term(is_trusted).of(rows)
    return trusted if rows.gold_probability is None else np.where(trusted, rows.gold_probability**-power, 0)


def trusted_rows(sample: Sample[Values], options: object) -> Floats:
    """Kish's effective number: where some rows were seldom chosen, the judge's mistakes among those can go unseen."""
    return effective(*(sample.summary(Mean, term=Term(stands_for, (("power", each),))).total for each in (1, 2)))


@dataclass(frozen=True)
class CorrectedShare(Score):
    """The score interval, which reaches at least as far as mistakes that the trusted rows may all have missed."""

    def size(self, scorer: Scorer, evidence: Evidence) -> Size:
        """The units that count are those with trusted rows."""
        size = super().size(scorer, evidence)
        if not evidence.has_units:
            return size
        totals = evidence.by_unit(Term(stands_for).of(evidence.observations.rows))
        return Size(size.rows, effective(*(weighted_sum(each, evidence.among_units) for each in (totals, totals**2))))

    @classmethod
    def ends(cls, estimates: Sequence[PointEstimate], evidence: Evidence, settings: IntervalSettings) -> Iterator[Ends]:
        for each, (low, high) in zip(estimates, super().ends(estimates, evidence, settings), strict=True):
            # Among the passes and among the failures, n rows miss a share s with chance (1 - s)^n.
            sides = np.stack([each.value, 1 - each.value])
            sound = sides * ((1 - settings.level) / 2) ** (1 / (sides * each.method.size(each.scorer, evidence).units))
            yield np.minimum(low, sound[0]), np.maximum(high, 1 - sound[1])


OF_SHARES = CorrectedShare(trials=trusted_rows, bounds=(0, 1))
OF_AMOUNTS = SkewedT(trials=trusted_rows, light_tails=True)


ATTEMPTS = Family("statistics", columns=("x", "unit"))

FEW_ATTEMPTS = 100
"""Up to here a product is quick, and keeps the digits that a difference of logarithms would lose."""


class PassRate(Statistic):
    @classmethod
    def summarise(
        cls,
        rows: StatisticsRows,
        weights: Weights,
        *,
        k: Annotated[int, Interval(ge=1, le=10**9), "How many attempts a question gets."] = 1,
    ) -> Self:
        codes, samples, repeats = rows.clusters("unit", weights)
        if (other := (rows.x != 0) & (rows.x != 1)).any():
            detail = f"pass_at_k needs x to be 1 for a sample that passed and 0 otherwise, not {rows.x[other][0]:g}."
            raise Invalid("out_of_domain", detail, "x", int(other.argmax()))
        chances = np.where(samples >= k, 1 - _all_fail(samples, samples - rows.totals(codes, rows.x), k), np.nan)
        value = mean_of_weighed(chances, repeats)
        return cls(np.minimum(value, 1), lambda slopes: (slopes * (chances - value) / samples / repeats.sum())[codes])


def _all_fail(samples: Floats, failures: Floats, k: int) -> Floats:
    """C(failures, k) / C(samples, k), once for each pair of numbers that occurs."""
    examples, codes = kinds(samples.astype(np.intp), failures.astype(np.intp))
    samples = samples[examples]
    failures = failures[examples]
    if k <= FEW_ATTEMPTS:
        chances = np.prod([np.maximum(failures - drawn, 0) / (samples - drawn) for drawn in range(k)], axis=0)
    else:
        from scipy.special import betaln

        chances = np.exp(betaln(samples - k + 1, k) - betaln(failures - k + 1, k))
    return np.where(failures >= k, chances, 0)[codes]


@ATTEMPTS.metric(
    shapes=("attempts",),
    better="higher",
    bounds=(0, 1),
    undefined="a question has fewer than k samples",
    weighted=False,
    interval=SCORE,
    example={"x": [0, 1, 0, 0, 0, 0, 1, 1, 0], "unit": [1, 1, 1, 2, 2, 2, 3, 3, 3], "k": 2},
)
def pass_at_k(rate: PassRate) -> Floats:
    """pass@k: the mean over questions of 1 - C(n - c, k) / C(n, k), the chance that `k` of n samples hold a pass.

    `x` is 1 for each of the c samples that passed, and `unit` is the question. It is unbiased (Chen and others 2021).
    """
    return rate.value


@dataclass(frozen=True)
class Clusters(Summary):
    error: Floats
    """The root of the sum of each cluster's squared total deviation, over the number of rows."""

    count: Floats

    @classmethod
    def summarise(cls, rows: StatisticsRows, weights: Weights, link: str) -> Self:
        """`link` is unit or time."""
        codes, sizes, repeats = rows.clusters(link, weights)
        moments = Moments.of(rows.x, rows.count)
        sums = rows.totals(codes, moments.centred(rows.x))
        n = repeats @ sizes
        squares = (sums - sizes * (repeats @ sums / n)[..., None]) ** 2
        return cls(moments.scale * np.sqrt(np.vecdot(repeats, squares)) / n, repeats.sum(axis=-1))
