"""The task: distances between the current rows and the reference, and the report that judges them."""

from collections.abc import Callable, Sequence
from typing import Annotated

import numpy as np
from annotated_types import Interval

from scoreline.core.arrays import Floats
from scoreline.core.engine.declaration import Family, Scorer
from scoreline.core.engine.outcome import Outcome, Table, notices, stack
from scoreline.core.engine.summaries.base import Sample
from scoreline.core.engine.task import AMOUNTS, WEIGHT, Contents, Listing, Outline, Question, Shown, Task
from scoreline.core.errors import Invalid
from scoreline.core.tasks.drift.features import Number
from scoreline.core.tasks.drift.intervals import EMPTY_SHARE, Distance, Triangle
from scoreline.core.tasks.drift.rows import Binned, BinnedColumn, DriftRows, Gaps, Reference
from scoreline.core.tasks.drift.sides import DriftFields
from scoreline.core.tasks.drift.significance import SampleDifference, jensen_shannon, p_value_of_a_large_change

family = Family(
    "drift",
    columns=("x",),
    better="lower",
    bounds=(0, 1),
    merging=False,
    example={"reference": DriftFields.example["reference"]},
)

NO_NUMBERS = "the column holds categories, or one side has only missing cells"
TOO_FEW = "Where drifted is null, the rows, units or reference periods are too few to tell a change from chance."


def by_column(values: Floats, context: Reference) -> Outcome:
    if len(context.measured) == 1:
        return Outcome(values[..., 0])
    return Outcome(values=values, labels=context.labels)


def over_bins(distance: Callable[[Floats, Floats], Floats], binned: Binned) -> Floats:
    return _side_by_side([distance(own.weight, bins.reference.weight) for own, bins, _ in binned.columns])


def _side_by_side(columns: Sequence[Floats]) -> Floats:
    """The mix of a period is the same in every replicate of a group."""
    return np.stack(np.broadcast_arrays(*columns), axis=-1)


def _stability(p: Floats, q: Floats) -> Floats:
    p, q = (np.where(shares == 0, EMPTY_SHARE, shares) for shares in (p, q))
    return np.asarray(((p - q) * np.log(p / q)).sum(axis=-1))


def _total_variation(p: Floats, q: Floats) -> Floats:
    return np.asarray(np.minimum(np.abs(p - q).sum(axis=-1) / 2, 1))


@family.metric(bounds=(0, None), aliases={"psi": {}}, interval=Triangle(around=Distance.stability))
def population_stability_index(binned: Binned, context: Reference) -> Outcome:
    """The population stability index: Σ (p - q) ln(p / q), for current shares p and reference shares q.

    A share of 0 counts as 0.0001. The bins are the categories, or for numbers the reference's deciles,
    and one more for missing cells.
    """
    return by_column(over_bins(_stability, binned), context)


@family.metric(interval=Triangle(around=Distance.jensen_shannon))
def jensen_shannon_distance(binned: Binned, context: Reference) -> Outcome:
    """The Jensen-Shannon distance: √((KL(p, m) + KL(q, m)) / 2) in bits, for m = (p + q) / 2 over the bins of `psi`."""
    return by_column(over_bins(jensen_shannon, binned), context)


@family.metric(interval=Triangle(around=Distance.total_variation))
def total_variation_distance(binned: Binned, context: Reference) -> Outcome:
    """The total variation distance: Σ |p - q| / 2 over the bins of `psi`, the share of rows that would have to move."""
    return by_column(over_bins(_total_variation, binned), context)


def _of_numbers(values: Floats, context: Reference) -> Outcome:
    if not any(isinstance(feature, Number) for feature in context.features):
        detail = "This distance is between numbers, and x holds categories. Use jensen_shannon_distance or psi."
        raise Invalid("not_a_number", detail, "x")
    return by_column(values, context)


@family.metric(undefined=NO_NUMBERS, grouped=False, interval=Triangle(around=Distance.widest_gap))
def ks_distance(gaps: Gaps, context: Reference) -> Outcome:
    """The Kolmogorov-Smirnov statistic: max |F - G| of the two distribution functions, without missing cells."""
    return _of_numbers(gaps.widest, context)


@family.metric(bounds=(0, None), undefined=NO_NUMBERS, grouped=False, interval=Triangle(around=Distance.area))
def wasserstein_distance(gaps: Gaps, context: Reference) -> Outcome:
    """The Wasserstein, or earth mover's, distance: ∫ |F - G|, in the column's own units, without missing cells."""
    return _of_numbers(gaps.area, context)


@family.metric(columns=("x", "unit", "time"), better=None, bounds=(None, None), grouped=True, alarms="drifted")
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
    is_open = ~drifted & (least_p_values * tests > alpha) & (distance >= min_distance)
    table: Table = {
        "column": np.array([feature.name for feature in features], object),
        "kind": np.array([feature.kind for feature in features], object),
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
    difference = SampleDifference.between(own, bins.reference, are_ordered=bins.edges is not None)
    least = p_value_of_a_large_change(own, bins.reference)
    excess = distance * np.sqrt(difference.beyond_chance)
    if (variation := feature.variation) is None:
        return difference.p_value, least, excess
    # A change must show against both the rows and the periods, so the greater p-value holds.
    return (
        np.maximum(difference.p_value, variation.p_value(own, bins.reference)),
        np.maximum(least, variation.p_value_of_a_large_change(own, bins.reference)),
        np.minimum(excess, np.sqrt(np.maximum(distance**2 - variation.divergence, 0))),
    )


PICTURE = Family("drift", columns=("x",))


@PICTURE.metric()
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
CONTENTS = Contents(listings=[COLUMNS], plots=[Shown("drift_report")])

OUTLINE = Outline(QUESTIONS, contents=lambda _: CONTENTS, overlay=Scorer("overlay", PICTURE.metrics["overlay"], {}))

TASK = Task("drift", DriftFields, DriftRows, [family], lambda _: ["drift_report"], outline=OUTLINE)
