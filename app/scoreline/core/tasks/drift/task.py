"""The task: distances between the current rows and the reference, their intervals, and the report that judges them."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Annotated, Any, Self, cast

import numpy as np
from annotated_types import Interval

from scoreline.core.arrays import Floats
from scoreline.core.engine.declaration import Family, Formula, Metric, Scorer
from scoreline.core.engine.outcome import Outcome, Table, notices, stack
from scoreline.core.engine.summaries.base import Sample, Unbatched
from scoreline.core.engine.task import AMOUNTS, WEIGHT, Contents, Listing, Outline, Question, Shown, Task
from scoreline.core.inference.intervals.endpoints import Ends, critical
from scoreline.core.inference.intervals.evidence import Evidence
from scoreline.core.inference.intervals.method import IntervalSettings, Method, PointEstimate
from scoreline.core.tasks.drift.rows import Binned, BinnedColumn, DriftRows, Gaps, Reference
from scoreline.core.tasks.drift.sides import DriftFields
from scoreline.core.tasks.drift.significance import SampleDifference, Shares, jensen_shannon, p_value_of_a_large_change

EMPTY_SHARE = 1e-4
"""What the share of an empty bin counts as in PSI."""


@dataclass(frozen=True)
class Distance:
    """That of one column. Each public method gives the ends of the interval for one metric.

    Chance pushes a distance upwards, and most of all near 0. It is convex in the two distributions, so it falls short
    of the true one by no more than one normal error. By the triangle inequality, it exceeds it by no more than the
    distance that chance alone makes.
    """

    value: Floats
    sample: Sample[Any]
    column: int
    level: float

    @property
    def _sides(self) -> tuple[Shares, Shares]:
        own, bins, _ = self.sample.summary(Binned).columns[self.column]
        return own, bins.reference

    def _over_bins(self, factor: float) -> Ends:
        """The distance that chance stays within, and the margin of one normal error.

        The square of the distance is at most about `factor` times Pearson's divergence.
        """
        from scipy.special import chdtri

        own, other = self._sides
        error = np.sqrt(factor * (1 / own.size + 1 / other.size))[..., 0]
        # One bin more than was seen, since a sample of one category may come from two.
        bins = np.count_nonzero(own.weight + other.weight, axis=-1)
        return error * np.sqrt(chdtri(bins, (1 - self.level) / 2)), error * critical(self.level)

    def _of_present_cells(self) -> Floats:
        """The square root of 1 / n + 1 / m."""
        return np.asarray(np.sqrt(sum(1 / (side.size[..., 0] * (1 - side.weight[..., -1])) for side in self._sides)))

    def total_variation(self) -> Ends:
        chance, margin = self._over_bins(1 / 4)
        return self.value - chance, self.value + margin

    def jensen_shannon(self) -> Ends:
        chance, margin = self._over_bins(1 / (8 * np.log(2)))
        return _euclidean_low(self.value**2, chance, margin), self.value + margin

    def stability(self) -> Ends:
        """The root of PSI is the distance. A bin that is nearly empty on one side makes it vary more than Pearson's.

        The low end starts from PSI with one more row in each bin, since one that is empty by chance adds without limit.
        """
        own, other = sides = self._sides
        logs = np.log(np.maximum(own.weight, EMPTY_SHARE) / np.maximum(other.weight, EMPTY_SHARE))
        squares = (np.abs(logs) + 1 - np.exp(-np.abs(logs))) ** 2
        variance = sum((side.weight * squares / side.size).sum(axis=-1) for side in sides)
        error = np.sqrt(variance / (4 * ((own.weight - other.weight) * logs).sum(axis=-1)))
        chance, least = self._over_bins(1)
        margin = np.fmax(critical(self.level) * error, least)
        p, q = (side.weight + 1 / np.minimum(own.size, other.size) for side in sides)
        start = np.minimum(self.value, ((p - q) * np.log(p / q)).sum(axis=-1))
        return _euclidean_low(start, chance * margin / least, margin) ** 2, (np.sqrt(self.value) + margin) ** 2

    def widest_gap(self) -> Ends:
        """By the inequality of Dvoretzky, Kiefer and Wolfowitz."""
        error = self._of_present_cells() / 2
        return self.value - error * np.sqrt(2 * np.log(2 / (1 - self.level))), self.value + critical(self.level) * error

    def area(self) -> Ends:
        margin = critical(self.level) * self._of_present_cells() * self.sample.summary(Gaps).spread[..., self.column]
        return self.value - margin, self.value + margin


def _euclidean_low(square: Floats, chance: Floats, margin: Floats) -> Floats:
    """Where chance in other directions than that of the change adds to the distance only by Pythagoras."""
    return np.maximum(np.sqrt(np.maximum(square - chance**2 + margin**2, 0)) - margin, 0)


@dataclass(frozen=True, kw_only=True)
class Triangle(Method):
    name = "triangle"

    around: Callable[[Distance], Ends]

    @classmethod
    def ends(cls, estimates: Sequence[PointEstimate], evidence: Evidence, settings: IntervalSettings) -> Iterator[Ends]:
        for each in estimates:
            around = cast(Self, each.method).around
            column = each.scorer.place or 0
            try:
                yield around(Distance(each.value, evidence.observations.sample, column, settings.level))
            except Unbatched:
                ends = np.full((2, len(evidence.each)), np.nan)
                for group in np.flatnonzero(each.wanted):
                    sample = evidence.each[group].observations.sample
                    ends[:, group] = around(Distance(each.value[group], sample, column, settings.level))
                yield ends[0], ends[1]


def by_column(formula: Formula, sample: Sample[Reference]) -> Outcome:
    values = formula.over(sample)
    labels = sample.context.labels
    return Outcome(values=values, labels=labels) if labels else Outcome(values[..., 0])


family = Family(
    "drift",
    columns=("x",),
    better="lower",
    bounds=(0, 1),
    merging=False,
    apply=by_column,
    example={"reference": DriftFields.example["reference"]},
)

NO_NUMBERS = "the column holds categories, or one side has only missing cells"
TOO_FEW = "Where drifted is null, the rows, units or reference periods are too few to tell a change from chance."


def over_bins(distance: Callable[[Floats, Floats], Floats], binned: Binned) -> Floats:
    return _side_by_side([distance(own.weight, bins.reference.weight) for own, bins, _ in binned.columns])


def _side_by_side(columns: Sequence[Floats]) -> Floats:
    """The mix of a period is the same in every replicate of a group."""
    return np.stack(np.broadcast_arrays(*columns), axis=-1)


def _stability(p: Floats, q: Floats) -> Floats:
    p, q = (np.where(shares == 0, EMPTY_SHARE, shares) for shares in (p, q))
    return np.asarray(((p - q) * np.log(p / q)).sum(axis=-1))


@family.metric(bounds=(0, None), aliases={"psi": {}}, interval=Triangle(around=Distance.stability))
def population_stability_index(binned: Binned) -> Floats:
    """The population stability index: Σ (p - q) ln(p / q), for current shares p and reference shares q.

    A share of 0 counts as 0.0001. The bins are the categories, or for numbers the reference's deciles,
    and one more for missing cells.
    """
    return over_bins(_stability, binned)


@family.metric(interval=Triangle(around=Distance.jensen_shannon))
def jensen_shannon_distance(binned: Binned) -> Floats:
    """The Jensen-Shannon distance: √((KL(p, m) + KL(q, m)) / 2) in bits, for m = (p + q) / 2 over the bins of `psi`."""
    return over_bins(jensen_shannon, binned)


@family.metric(interval=Triangle(around=Distance.total_variation))
def total_variation_distance(binned: Binned) -> Floats:
    """The total variation distance: Σ |p - q| / 2 over the bins of `psi`, the share of rows that would have to move."""
    return over_bins(lambda p, q: np.minimum(np.abs(p - q).sum(axis=-1) / 2, 1), binned)


@family.metric(undefined=NO_NUMBERS, grouped=False, interval=Triangle(around=Distance.widest_gap))
def ks_distance(gaps: Gaps) -> Floats:
    """The Kolmogorov-Smirnov statistic: max |F - G| of the two distribution functions, without missing cells."""
    return gaps.widest


@family.metric(bounds=(0, None), undefined=NO_NUMBERS, grouped=False, interval=Triangle(around=Distance.area))
def wasserstein_distance(gaps: Gaps) -> Floats:
    """The Wasserstein, or earth mover's, distance: ∫ |F - G|, in the column's own units, without missing cells."""
    return gaps.area


@family.metric(
    columns=("x", "unit", "time"), better=None, bounds=(None, None), apply=None, grouped=True, alarms="drifted"
)
def drift_report(
    sample: Sample[Reference],
    *,
    min_distance: Annotated[float, Interval(ge=0, le=1), "The least `distance` that matters."] = 0.1,
    alpha: Annotated[float, Interval(gt=0, lt=1), "The chance of any alarm when nothing has changed."] = 0.05,
) -> Outcome:
    """A row for each column, with its Jensen-Shannon `distance`, its shares of missing cells and `p_adjusted`.

    It has `drifted` when `p_adjusted`, which allows for all columns and groups, is at most `alpha`, and the distance
    is still `min_distance` once the part that chance explains is taken off. A period must also stand out from how
    periods usually vary. `drifted` is null where the distance is large and the units are too few to tell.
    """
    features = sample.context.features
    binned = sample.summary(Binned, purpose="report")
    distance = over_bins(jensen_shannon, binned)
    judged = [_judged(column, distance[..., place]) for place, column in enumerate(binned.columns)]
    p_values, least_p_values, excess = map(_side_by_side, zip(*judged, strict=True))
    tests = len(features) * (sample.context.groups + 1)
    p_adjusted = np.minimum(p_values * tests, 1)
    drifted = (p_adjusted <= alpha) & (excess >= min_distance)
    # On a handful of rows a change can be sure, though the correction for small counts takes off all its distance.
    are_few = (least_p_values * tests > alpha) | ((p_adjusted <= alpha) & (excess == 0))
    is_open = ~drifted & are_few & (distance >= min_distance)
    table: Table = {
        "column": np.array([feature.name for feature in features], object),
        "kind": np.array(["number" if feature.is_ordered else "category" for feature in features], object),
        "distance": distance,
        "p_adjusted": p_adjusted,
        "missing": _side_by_side([own.weight[..., -1] for own, *_ in binned.columns]),
        "reference_missing": np.array([bins.reference.weight[-1] for _, bins, _ in binned.columns]),
        "drifted": np.where(is_open, np.array(None), drifted) if is_open.any() else drifted,
    }
    table = {name: np.broadcast_to(column, distance.shape) for name, column in table.items()}
    return Outcome(table=table, warnings=notices(is_open.any(axis=-1), "small_sample", TOO_FEW))


def _judged(column: BinnedColumn, distance: Floats) -> tuple[Floats, Floats, Floats]:
    """The p-value, that which a large change would get, and the distance without the part that chance explains."""
    own, bins, feature = column
    difference = SampleDifference(own, bins.reference, feature.is_ordered)
    least = p_value_of_a_large_change(own, bins.reference)
    excess = distance * np.sqrt(difference.beyond_chance)
    if (variation := feature.variation) is None:
        return difference.p_value, least, excess
    # A change must show against both the rows and the periods, so the greater p-value holds.
    of_periods, least_of_periods = variation.p_values(own, bins.reference)
    return (
        np.maximum(difference.p_value, of_periods),
        np.maximum(least, least_of_periods),
        np.minimum(excess, np.sqrt(np.maximum(distance**2 - variation.divergence, 0))),
    )


def overlay(sample: Sample[Reference]) -> Outcome:
    """The share of each side in each bin. The last bin of a column holds its missing cells."""
    tables: list[Table] = [
        {
            "label": np.array([None] * bins.size if bins.labels is None else [*bins.labels, None], object),
            "low": np.array([None] * bins.size if bins.edges is None else [None, *bins.edges, None], object),
            "current": own.weight,
            "reference": bins.reference.weight,
        }
        for own, bins, _ in sample.summary(Binned, purpose="picture").columns
    ]
    return Outcome(table=stack("column", [feature.name for feature in sample.context.features], tables))


QUESTIONS = {
    "x": Question("Columns", (*AMOUNTS, "boolean"), "Without any, all that both files have.", takes_several=True),
    **WEIGHT,
}

COLUMNS = Listing(
    "Change from the reference",
    [Shown("drift_report")],
    {
        "column": "Column",
        "distance": "Distance",
        "missing": "Share empty",
        "reference_missing": "Share empty in the reference",
        "drifted": "Changed",
    },
    "A distance of 0 means the same distribution, and 1 means no overlap.",
    flag=(
        "drifted",
        "These columns have changed from the reference: {}.",
        "No column shows a change from the reference that is both large and beyond chance.",
    ),
)
OUTLINE = Outline(
    QUESTIONS,
    contents=lambda _: Contents(listings=[COLUMNS], plots=[Shown("drift_report")]),
    overlay=Scorer("overlay", Metric(formula=overlay, task="drift", columns=("x",)), {}),
)

TASK = Task("drift", DriftFields, DriftRows, [family], lambda _: ["drift_report"], outline=OUTLINE)
