"""Preference: ratings of models from battles, in each of which a voter chose between two."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Annotated, Any, ClassVar, Self, cast

import numpy as np

from scoreline.core.arrays import Floats, Ints, Label, Weights, or_ones, tally
from scoreline.core.caching import cached_property
from scoreline.core.columns import Column, fold
from scoreline.core.engine.declaration import Family
from scoreline.core.engine.fields import Fields, Keys, refuse_cells
from scoreline.core.engine.outcome import Outcome, notices
from scoreline.core.engine.results import Result
from scoreline.core.engine.rows import Context, Inputs, Rows, required
from scoreline.core.engine.summaries.base import Summary
from scoreline.core.engine.task import (
    CLASSES,
    LINKS,
    WEIGHT,
    Contents,
    Given,
    Layout,
    Listing,
    Outline,
    PlainName,
    Question,
    Shown,
    Task,
)
from scoreline.core.errors import Invalid, Notice, quote_some
from scoreline.core.inference.intervals.endpoints import Ends, SamplingError, Size, effective, score, student_critical
from scoreline.core.inference.intervals.evidence import Evidence
from scoreline.core.inference.intervals.method import FEW_UNITS, IntervalSettings, Method, PointEstimate
from scoreline.core.limits import Limit
from scoreline.core.names import alike_but_for_case, vocabulary

RATED_MODELS = Limit(1_000, "models in battles", "Check that model_a and model_b name the models.")
SIDES = {"model_a": 1.0, "a": 1.0, "model_b": 0.0, "b": 0.0, "draw": 0.5, "both_bad": 0.5}
POINTS = 400 / math.log(10)
"""For a difference of 1 in the logarithm of the odds."""

MOST_STEPS = 200
PLAIN_ERRORS = 3


class PreferenceFields(Fields):
    example: ClassVar[dict[str, Any]] = {
        "model_a": ["ash", "elm", "ash", "oak", "elm", "oak"],
        "model_b": ["elm", "oak", "oak", "ash", "ash", "elm"],
        "winner": ["model_a", "model_a", "tie", "model_b", "model_a", "model_a"],
    }

    model_a: Annotated[Keys, "The model whose answer was shown first."] = None
    model_b: Annotated[Keys, "The model whose answer was shown second."] = None
    winner: Annotated[Keys, "`model_a` or `a`, `model_b` or `b`, a model's name, `draw`, or `tie` and any text."] = None


@dataclass(frozen=True, kw_only=True)
class Arena(Context):
    models: list[Label]

    @property
    def labels(self) -> list[Label]:
        return self.models


@dataclass(eq=False)
class Battles(Rows[Arena]):
    first: Ints
    second: Ints
    won: Floats
    """What the first model got: 1, a half or 0."""

    needs_all_rows = True

    @classmethod
    def resolve(cls, inputs: Inputs, *others: Inputs) -> Arena:
        sides = [required(inputs.get(name), name) for name in ("model_a", "model_b")]
        names = {name for side in sides for name in side.factors[0]}
        RATED_MODELS.check(len(names), "model_a")
        if alike := alike_but_for_case(names):
            detail = f"The models {quote_some(alike)} would be rated apart. Spell each name one way."
            raise Invalid("invalid_label", detail, "model_a")
        are_whole = all(type(name) is int for name in names)
        return Arena(weighted="sample_weight" in inputs, models=sorted(names if are_whole else {*map(str, names)}))

    @classmethod
    def build(cls, inputs: Inputs, context: Arena) -> Self:
        places = {str(name): place for place, name in enumerate(context.models)}
        winner: Column = required(inputs.get("winner"), "winner")
        first, second, named = (
            _translated(column, lambda name: places.get(name, -1))
            for column in (inputs["model_a"], inputs["model_b"], winner)
        )
        by_side = _translated(
            winner,
            lambda word: SIDES.get(fold(word), 0.5 if fold(word).startswith("tie") and word not in places else -1),
        )
        is_named = (named == first) | (named == second)
        why = "A winner is model_a or a, model_b or b, one of the two models' names, or text that starts with tie."
        refuse_cells(winner, "winner", ~is_named & (by_side < 0), "invalid_label", why)
        won = np.where(is_named, named == first, by_side)
        # A model may be called a or b. A column that names only sides is then read so, unless it names only models too.
        if (by_side >= 0).all():
            if (is_named | (by_side == 0.5)).all():
                why = "That could be a side or a model. Write model_a and model_b for the sides."
                refuse_cells(winner, "winner", (won != by_side) & (first != second), "invalid_label", why)
            won = by_side
        return cls(context, first, second, won)


def _translated(column: Column, meaning: Callable[[str], float]) -> Any:
    values, codes = column.factors
    return np.array([meaning(str(value)) for value in values])[codes]


class Fit:
    """The maximum of Bradley and Terry's (1952) likelihood, by Newton's method."""

    def __init__(self, beat: Floats) -> None:
        from scipy.sparse.csgraph import connected_components
        from scipy.special import expit

        # Ratings are finite only among models where a chain of wins leads from each to each other (Ford 1957).
        _, sets = connected_components(beat > 0, connection="strong")
        beat = beat * (sets[:, None] == sets)
        is_rated = (sets == np.bincount(sets, beat.sum(axis=1)).argmax()) & beat.any()
        beat *= is_rated[:, None]
        logits = np.zeros(len(beat))
        for _ in range(MOST_STEPS):
            chances = expit(logits[:, None] - logits)
            variances = (beat + beat.T) * chances * chances.T
            inverse = np.linalg.pinv(np.diag(variances.sum(axis=1)) - variances, 1e-12, hermitian=True)
            step = inverse @ (beat * chances.T - beat.T * chances).sum(axis=1)
            # A full step can overshoot where some odds are long.
            logits += step / max(np.abs(step).max(), 1)
            if np.abs(step).max() < 1e-10:
                break
        self.ratings = np.where(is_rated, 1000 + POINTS * logits, np.nan)
        self.chances = chances
        """That each model beats each other."""

        self.inverse = inverse
        """Of the information matrix, for logits whose mean is 0."""

        self.counts = np.outer(is_rated, is_rated)
        """Whether the battles of a pair count, as they do if both are rated."""


@dataclass(frozen=True)
class Wins(Summary):
    """Matrices with a row for the model shown first, and a column for the other. No model meets itself."""

    played: Floats
    won: Floats
    unit: float
    """The weight that counts as one battle."""

    @classmethod
    def summarise(cls, rows: Battles, weights: Weights) -> Self:
        size = len(rows.context.models)
        weights = or_ones(weights, len(rows)) * (rows.first != rows.second)
        pairs = rows.first * size + rows.second
        played, won = (tally(pairs, size * size, each).reshape(size, size) for each in (weights, weights * rows.won))
        return cls(played, won, weights @ weights / weights.sum() if rows.context.weighted else 1)

    @property
    def met(self) -> Floats:
        return self.played + self.played.T

    @property
    def battles(self) -> Floats:
        return np.asarray(self.met.sum(axis=1))

    @property
    def beat(self) -> Floats:
        """The wins of each model over each other, whichever came first."""
        return self.won + (self.played - self.won).T

    @cached_property
    def fit(self) -> Fit:
        return Fit(self.beat)


def _by_unit(evidence: Evidence, of_first: Floats | int, of_second: Floats | int) -> Floats:
    """For each pair of models, the sum over independent units of the product of their weighted totals of a term."""
    from scipy.sparse import csr_array

    rows = cast(Battles, evidence.observations.rows)
    units = evidence.units
    codes = np.arange(len(rows)) if units.codes is None else units.codes
    weights = units.weights(np.sqrt(units.copies)) * (rows.first != rows.second)
    cells = np.tile(codes, 2), np.concatenate([rows.first, rows.second])
    terms = np.concatenate([of_first * weights, of_second * weights])
    totals = csr_array((terms, cells), (len(units.copies), len(rows.context.models)))
    return np.asarray((totals.T @ totals).toarray())


def _battles(evidence: Evidence) -> tuple[Battles, Wins, Floats]:
    """With the effective number of units that each model's battles lie in."""
    wins = evidence.observations.sample.summary(Wins)
    return cast(Battles, evidence.observations.rows), wins, effective(wins.battles, np.diag(_by_unit(evidence, 1, 1)))


@dataclass(frozen=True)
class RateScore(Method):
    """The score interval of each model's win rate, from its own battles."""

    name = "score"

    @classmethod
    def ends(cls, estimates: Sequence[PointEstimate], evidence: Evidence, settings: IntervalSettings) -> Iterator[Ends]:
        rows, wins, units = _battles(evidence)
        rates = wins.beat.sum(axis=1) / wins.battles
        products = _by_unit(evidence, rows.won - rates[rows.first], 1 - rows.won - rates[rows.second])
        spread = SamplingError(units, error=np.sqrt(np.diag(products)) / wins.battles)
        low, high = score(rates, spread, Size(units, units), (0, 1), settings.level, settings.binomial)
        return ((low[each.scorer.place], high[each.scorer.place]) for each in estimates)


@dataclass(frozen=True)
class Sandwich(Method):
    """Student's interval from Huber's (1967) covariance, which holds under ties and a model that is only near true."""

    name = "sandwich"

    @classmethod
    def ends(cls, estimates: Sequence[PointEstimate], evidence: Evidence, settings: IntervalSettings) -> Iterator[Ends]:
        covariance, units = cls._covariance(evidence)
        reaches = np.sqrt(np.diag(covariance)) * student_critical(settings.level, units - 1)
        for each in estimates:
            each.warn(units[each.scorer.place] < FEW_UNITS, "small_sample", "It rests on few battles or units.")
            yield each.value - reaches[each.scorer.place], each.value + reaches[each.scorer.place]

    def conclude(self, result: Result, evidence: Evidence, settings: IntervalSettings) -> None:
        """A model's range of ranks, from its differences to all the others under Bonferroni's correction."""
        covariance, units = self._covariance(evidence)
        ratings = np.asarray(result.outcome.values)
        rated = np.count_nonzero(np.isfinite(ratings))
        errors = np.sqrt(np.add.outer(np.diag(covariance), np.diag(covariance)) - 2 * covariance)
        level = 1 - (1 - settings.level) / max(int(rated) - 1, 1)
        reach = student_critical(level, units - 1)
        is_ahead = ratings[:, None] - ratings > np.maximum.outer(reach, reach) * errors
        ranks = zip(ratings, 1 + is_ahead.sum(axis=0), rated - is_ahead.sum(axis=1), strict=True)
        records = [None if np.isnan(rating) else {"low": int(low), "high": int(high)} for rating, low, high in ranks]
        result.analyses["rank_values"] = np.array(records, object)

    @staticmethod
    def _covariance(evidence: Evidence) -> tuple[Floats, Floats]:
        rows, wins, units = _battles(evidence)
        fit = wins.fit
        surprises = (rows.won - fit.chances[rows.first, rows.second]) * fit.counts[rows.first, rows.second]
        sandwich = fit.inverse @ _by_unit(evidence, surprises, -surprises) @ fit.inverse
        # Fitting a model's rating hides one unit's worth of its surprises. It is put back as the fit expects it.
        hidden = np.nan_to_num(np.sqrt(wins.battles) / units)
        return POINTS**2 * (sandwich + fit.inverse * np.outer(hidden, hidden)), units


family = Family("preference", columns=("model_a", "model_b", "winner"), batched=False)


@family.metric(better="higher", interval=Sandwich())
def bradley_terry(wins: Wins, arena: Arena) -> Outcome:
    """Bradley-Terry ratings: a model that is 400 points ahead wins ten times as often as it loses. The mean is 1,000.

    A tie is half a win for each. With `interval`, `rank_values` has each model's range of ranks.
    """
    advantage, errors = _first_advantage(wins)
    message = (
        f"Being shown first is worth about {advantage:+.0f} points. "
        "The ratings are fair only if every model came first about as often as second."
    )
    warnings = (*_unrated(wins, arena.models), *notices(errors > PLAIN_ERRORS, "position_bias", message))
    return Outcome(
        values=wins.fit.ratings, labels=arena.models, details={"first_advantage": advantage}, warnings=warnings
    )


def _first_advantage(wins: Wins) -> tuple[Floats, Floats]:
    """In points, and in standard errors: the score test of one more term in the fit, and Newton's step for it."""
    fit = wins.fit
    surplus = ((wins.won - wins.played * fit.chances) * fit.counts).sum()
    variances = wins.played * fit.chances * fit.chances.T * fit.counts
    # What the ratings can explain, because some models came first more often, is no evidence.
    imbalance = variances.sum(axis=1) - variances.sum(axis=0)
    information = variances.sum() - imbalance @ fit.inverse @ imbalance
    information = np.where(information > 1e-9 * variances.sum(), information, np.nan)
    return POINTS * surplus / information, np.abs(surplus) / np.sqrt(information * wins.unit)


def _unrated(wins: Wins, models: Sequence[Label]) -> Iterator[Notice]:
    left = np.isnan(wins.fit.ratings)
    reasons = {
        "no battle": ~wins.met.any(axis=1),
        "never lost": ~wins.beat.any(axis=0),
        "never won": ~wins.beat.any(axis=1),
        "never met the rated models": ~wins.met[:, ~left].any(axis=1) & ~left.all(),
        "no wins and losses that both lead to the rated models": np.True_,
    }
    for reason, applies in reasons.items():
        if (named := np.flatnonzero(left & applies)).size:
            yield Notice(
                "undefined", f"No rating for {quote_some(models[place] for place in named.tolist())}: {reason}."
            )
        left &= ~applies


@family.metric(better="higher", bounds=(0, 1), undefined="a model has no battle", interval=RateScore())
def win_rate(wins: Wins, arena: Arena) -> Outcome:
    """Win rate: each model's wins / its battles, with a tie as half a win. It depends on whom the model met."""
    return Outcome(values=wins.beat.sum(axis=1) / wins.battles, labels=arena.models)


@family.metric(bounds=(0, 1))
def win_matrix(wins: Wins, arena: Arena) -> Outcome:
    """Win matrix: the win rate of each row's model against each column's. It is null where the two never met."""
    return Outcome(matrix=wins.beat / wins.met, labels=arena.models)


SYSTEMS = vocabulary("model system player")
LAYOUT = Layout(
    Given("winner", "classes", vocabulary("winner preference preferred choice vote"), needs_name=True),
    keys=(
        Given("model_a", "classes", vocabulary("a 1 left first"), SYSTEMS),
        Given("model_b", "classes", vocabulary("b 2 right second"), SYSTEMS),
    ),
    points=9,
)

QUESTIONS = {
    "model_a": Question("Model shown first", CLASSES, is_required=True),
    "model_b": Question("Model shown second", CLASSES, is_required=True),
    "winner": Question("Winner", CLASSES, is_required=True),
    **LINKS,
    **WEIGHT,
}
RATINGS = Listing(
    "Ratings",
    [Shown("bradley_terry"), Shown("win_rate")],
    {"label": "Model", "bradley_terry": "Rating", "win_rate": "Win rate"},
    "A model that is 400 points ahead wins ten times as often as it loses.",
    has_intervals=True,
)
CONTENTS = Contents(listings=[RATINGS], plots=[Shown("bradley_terry")])

TASK = Task(
    "preference",
    PreferenceFields,
    Battles,
    [family],
    lambda _: ["bradley_terry", "win_rate"],
    layouts=[LAYOUT],
    outline=Outline(
        QUESTIONS, {"bradley_terry": PlainName("Rating")}, lambda _: CONTENTS, counted=("battle", "battles")
    ),
)
