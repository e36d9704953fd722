"""How much each row worsens a value, and how unlikely a set of rows is to worsen it so much by chance.

Evidence is counted as surprise: minus the logarithm of a bound on that chance.
"""

import math
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Self

import numpy as np

from scoreline.core.arrays import Bools, Floats, Ints
from scoreline.core.columns import Column
from scoreline.core.engine.declaration import Scorer
from scoreline.core.engine.evaluator import Analysis, Evaluation, evaluate_models
from scoreline.core.engine.groups import key_values
from scoreline.core.engine.observations import Observations
from scoreline.core.engine.prepared import Model
from scoreline.core.engine.results import Result
from scoreline.core.engine.rows import Inputs, check_length
from scoreline.core.engine.task import Task
from scoreline.core.errors import Invalid, Notice
from scoreline.core.inference.intervals.analysis import factor_of, plain_scorer
from scoreline.core.inference.intervals.endpoints import effective
from scoreline.core.inference.intervals.evidence import Evidence
from scoreline.core.inference.intervals.influence import influence_of
from scoreline.core.inference.resampling import relative_weights

TILTS = np.geomspace(1e-4, 30, 60)
BINS_AN_OCTAVE = 16


@dataclass(frozen=True)
class Inquiry:
    """A look at the rows behind one result."""

    evaluation: Evaluation

    @property
    def whole(self) -> Result:
        return self.evaluation.results[0]

    @property
    def n(self) -> int:
        return self.evaluation.n

    @property
    def warnings(self) -> list[Notice]:
        return self.evaluation.warnings


def first_allowed(
    task: Task, shared: Inputs, models: Sequence[Model], scorers: Sequence[Scorer], analyses: Sequence[Analysis]
) -> list[Evaluation]:
    """By the first of `scorers` that the data allows."""
    for scorer in scorers[:-1]:
        with suppress(Invalid):
            return evaluate_models(task, shared, models, [scorer], analyses)
    return evaluate_models(task, shared, models, scorers[-1:], analyses)


def rows_sent(task: Task, inputs: Inputs, evaluation: Evaluation) -> int:
    """Before any were dropped."""
    if evaluation.model.origin is None:
        return len(evaluation.observations.rows)
    aligned = (each for name, each in inputs.items() if name not in task.rows.unaligned)
    return next(len(each) for each in aligned if isinstance(each, Column))


def first_rows(evaluation: Evaluation) -> Ints | None:
    """The row as sent by which each observation is known, as a query is by its first. None if each is its own."""
    rows = evaluation.observations.rows
    origin = evaluation.model.origin
    if rows.size == len(rows):
        return origin
    firsts = np.unique(rows.by_row(np.arange(rows.size)), return_index=True)[1]
    return firsts if origin is None else origin[firsts]


def steady(columns: Mapping[str, Column], evaluation: Evaluation, sent: int, field: str) -> dict[str, Column]:
    """Those that do not vary within an observation, as an item's does within a query."""
    rows = evaluation.observations.rows
    origin = evaluation.model.origin
    kept = {}
    for name, column in columns.items():
        check_length(f"{field}.{name}", column, "the data", sent)
        with suppress(Invalid):
            if rows.size != len(rows):
                rows.by_observation(key_values(column if origin is None else column.take(origin))[1], name)
            kept[name] = column
    return kept


def worsening(whole: Result, evidence: Evidence) -> Floats | None:
    """Each observation's influence, signed so that more is worse. None where the value is undefined."""
    scorer = whole.scorer
    if whole.value is None or abs(factor_of(scorer, evidence)) != 1:
        detail = f"Rows are judged by one mean, rate or area, and {scorer.key} as asked for is none."
        raise Invalid("invalid_option", detail, "metric")
    if scorer.better is None:
        detail = f"{scorer.key} has no direction. Send better to say whether higher or lower is better."
        raise Invalid("invalid_option", detail, "metric")
    if scorer.direction not in (None, scorer.better) and not scorer.metric.directed:
        raise Invalid("invalid_option", f"For {scorer.key}, {scorer.better} is better. Leave better out.", "better")
    if not math.isfinite(whole.value):
        return None
    if not (scorer.metric.interval and (influence := influence_of(plain_scorer(scorer), evidence))):
        detail = f"Rows are judged by their influence on the value, which {scorer.key} does not give here."
        raise Invalid("invalid_option", f"{detail} Choose a mean of losses, a rate or an area.", "metric")
    pulls = np.nan_to_num(influence(evidence.observations.rows), posinf=0, neginf=0)
    if (weights := evidence.observations.weights) is not None:
        pulls[weights == 0] = 0
    return -pulls if (scorer.better == "higher") != scorer.negated else pulls


@dataclass(frozen=True)
class Losses:
    """Arrays with a number for each observation."""

    each: Floats
    """Its influence, signed so that more is worse, in standard deviations. For a mean, it is the row's own loss."""

    weight: Floats
    """0 also where it has no influence, as a negative has none on recall."""

    squares: Floats
    """The sum of the squared weights of its repeats."""

    units: Ints | None
    blocks: Ints | None
    """Short blocks of time, in order."""

    @classmethod
    def of(cls, whole: Result, observations: Observations) -> Self | None:
        evidence = Evidence(observations)
        if (pulls := worsening(whole, evidence)) is None:
            return None
        weight = relative_weights(observations)
        squares = relative_weights(observations, 2)
        pulls /= np.abs(pulls).max() or 1
        # Numerical derivatives leave a trace of rounding where there is no influence.
        counts = np.abs(pulls) > 1e-9
        deviation = math.sqrt(float(weight @ pulls**2) / max(float(weight @ counts), 1e-300)) or 1
        units = None if observations.unit is None else evidence.units.codes
        blocks = None if observations.time is None else evidence.blocks[1].units.codes
        return cls(pulls / deviation, weight * counts, squares * counts, units, blocks)

    def surprise(self, inside: Bools, among: Bools) -> float:
        """That rows drawn from `among` lose as much as those `inside`."""
        parts = (inside & among, among & ~inside)
        weights = np.array([self.weight @ part for part in parts])
        means = np.array([(self.weight * part) @ self.each for part in parts]) / weights
        if not means[0] > means[1]:
            return 0
        rows = effective(weights, np.array([self.squares @ part for part in parts]))
        surprise = float(Chernoff.of(self.each[among], self.weight[among]).surprise(means, rows))
        links = [codes for codes in (self.units, self.blocks) if codes is not None]
        if not links:
            return surprise
        contrast = parts[0] / weights[0] - parts[1] / weights[1]
        residuals = (self.each - np.where(inside, *means)) * among
        return min(self._deflated(surprise, codes, contrast, residuals) for codes in links)

    def _deflated(self, surprise: float, codes: Ints, contrast: Floats, residuals: Floats) -> float:
        """Divides by the design effect of the contrast, where any two rows of a cluster correlate alike (Kish 1965).

        That correlation comes from the residuals, or a weak period would pass for proof that days err alike.
        """
        is_among = contrast != 0
        sizes = np.bincount(codes, self.weight * is_among)
        if (size := sizes @ sizes / (self.squares @ is_among)) <= 1 + 1e-9:
            size = 2
        totals = np.bincount(codes, self.weight * residuals)
        if not totals.any():
            return surprise
        inflation = totals @ totals / (self.squares @ residuals**2)
        freedom = sizes.sum() ** 2 / (sizes @ sizes) - 2
        if codes is self.blocks:
            # The long-run variance of an AR(1) series, and the degrees of freedom that the delta method gives it.
            carried = max(float(totals[1:] @ totals[:-1] / (totals @ totals)) + 1 / len(totals), 0)
            inflation *= (1 + carried) / max(1 - carried, 1e-9)
            freedom *= (1 - carried) / (3 + carried)
        sums = np.bincount(codes, self.weight * contrast)
        contrast_size = sums @ sums / (self.squares @ contrast**2)
        effect = 1 + max(inflation - 1, 0) / (size - 1) * max(contrast_size - 1, 0)
        # Satterthwaite's rule: only the share of the variance that rests on the clusters is uncertain.
        share = np.clip(max(inflation, 1) * contrast_size / size / effect, 1e-3, 1)
        freedom = max(freedom, 1) / share**2
        # This turns the exponent of a normal tail into that of Student's.
        return float(freedom / 2 * math.log1p(2 * surprise / effect / freedom))


@dataclass(frozen=True)
class Chernoff:
    """Chernoff's (1952) bound: the mean of n rows gets to m with a chance below exp(-n rate(m)), however skewed."""

    mean: float
    variance: float
    means: Floats
    roots: Floats
    """The signed square root of the rate at each of `means`, which is nearly a straight line."""

    @classmethod
    def of(cls, values: Floats, weights: Floats) -> Self:
        codes = (np.arcsinh(4 * values) * BINS_AN_OCTAVE).astype(np.intp)
        codes -= codes.min()
        shares = np.bincount(codes, weights)
        points = (np.bincount(codes, weights * values) / shares)[shares > 0]
        shares = shares[shares > 0] / shares.sum()
        mean = float(shares @ points)
        points -= mean
        tilts = np.concatenate([-TILTS[::-1], [0], TILTS])
        exponents = tilts[:, None] * points
        greatest = exponents.max(axis=1)
        tilted = shares * np.exp(exponents - greatest[:, None])
        away = tilted @ points / tilted.sum(axis=1)
        rates = tilts * away - greatest - np.log(tilted.sum(axis=1))
        roots = np.sign(tilts) * np.sqrt(np.maximum(rates, 0))
        return cls(mean, float(shares @ points**2), mean + np.maximum.accumulate(away), roots)

    def surprise(self, means: Floats, rows: Floats) -> Floats:
        """Of a slice and of its rest, which are the first axis.

        The rest counts for no more than under a normal tail. Losses near 0 are very surprising, and otherwise "all but
        the easiest rows" would beat any slice that is truly hard.
        """
        own, rest = np.interp(means, self.means, self.roots) ** 2
        return np.asarray(rows[0] * own + rows[1] * np.fmin(rest, (means[1] - self.mean) ** 2 / (2 * self.variance)))
