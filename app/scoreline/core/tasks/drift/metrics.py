"""Distances between the current rows and the reference, and the report that judges them."""

from collections.abc import Callable
from typing import Annotated

import numpy as np
from annotated_types import Interval

from scoreline.core.arrays import Floats
from scoreline.core.engine.declaration import Family, Scorer
from scoreline.core.engine.outcome import Outcome, Table, stack
from scoreline.core.engine.summaries.base import Sample
from scoreline.core.errors import Invalid
from scoreline.core.tasks.drift import intervals
from scoreline.core.tasks.drift.features import Number
from scoreline.core.tasks.drift.rows import EMPTY_SHARE, Binned, Gaps, Reference
from scoreline.core.tasks.drift.sides import DriftFields
from scoreline.core.tasks.drift.significance import Difference

family = Family(
    "drift",
    columns=("x",),
    better="lower",
    bounds=(0, 1),
    merging=False,
    example={"reference": DriftFields.example["reference"]},
)

NO_NUMBERS = "the column holds categories, or one side has only missing cells"


def by_column(values: Floats, context: Reference) -> Outcome:
    if len(context.features) == 1:
        return Outcome(values[..., 0])
    return Outcome(values=values, labels=context.labels)


def over_bins(distance: Callable[[Floats, Floats], Floats], binned: Binned) -> Floats:
    return np.stack([distance(own.weight, bins.reference.weight) for own, bins in binned.columns], axis=-1)


def _stability(p: Floats, q: Floats) -> Floats:
    p, q = (np.where(shares == 0, EMPTY_SHARE, shares) for shares in (p, q))
    return np.asarray(((p - q) * np.log(p / q)).sum(axis=-1))


def _jensen_shannon(p: Floats, q: Floats) -> Floats:
    # log1p keeps the digits of nearly equal shares, whose rounding the square root would magnify.
    tilt = (p - q) / (p + q)
    nats = np.where(p == 0, 0, p * np.log1p(tilt)) + np.where(q == 0, 0, q * np.log1p(-tilt))
    nats = np.where(np.abs(tilt) == 1, (p + q) * np.log(2), nats)
    return np.asarray(np.sqrt(np.clip(nats.sum(axis=-1) / (2 * np.log(2)), 0, 1)))


def _total_variation(p: Floats, q: Floats) -> Floats:
    return np.asarray(np.minimum(np.abs(p - q).sum(axis=-1) / 2, 1))


@family.metric(bounds=(0, None), aliases={"psi": {}}, interval=intervals.STABILITY)
def population_stability_index(binned: Binned, context: Reference) -> Outcome:
    """Σ (p - q) ln(p / q) over the bins, for current shares p and reference shares q. A share of 0 counts as 0.0001.

    The bins are the categories, or for numbers the reference's deciles, and one more for missing cells.
    """
    return by_column(over_bins(_stability, binned), context)


@family.metric(interval=intervals.JENSEN_SHANNON)
def jensen_shannon_distance(binned: Binned, context: Reference) -> Outcome:
    """The square root of the Jensen-Shannon divergence, in base 2, over the bins of `psi`."""
    return by_column(over_bins(_jensen_shannon, binned), context)


@family.metric(interval=intervals.TOTAL_VARIATION)
def total_variation_distance(binned: Binned, context: Reference) -> Outcome:
    """Σ |p - q| / 2 over the bins of `psi`: the share of the rows that would have to change bins."""
    return by_column(over_bins(_total_variation, binned), context)


def _of_numbers(values: Floats, context: Reference) -> Outcome:
    if not any(isinstance(feature, Number) for feature in context.features):
        detail = "This distance is between numbers, and x holds categories. Use jensen_shannon_distance or psi."
        raise Invalid("not_a_number", detail, "x")
    return by_column(values, context)


@family.metric(undefined=NO_NUMBERS, grouped=False, interval=intervals.WIDEST_GAP)
def ks_distance(gaps: Gaps, context: Reference) -> Outcome:
    """Kolmogorov and Smirnov's widest gap between the two distribution functions, over the cells not missing."""
    return _of_numbers(gaps.widest, context)


@family.metric(bounds=(0, None), undefined=NO_NUMBERS, grouped=False, interval=intervals.AREA)
def wasserstein_distance(gaps: Gaps, context: Reference) -> Outcome:
    """The area between the two distribution functions, in the column's own units, over the cells not missing."""
    return _of_numbers(gaps.area, context)


@family.metric(columns=("x", "unit", "time"), better=None, bounds=(None, None), grouped=True)
def drift_report(
    sample: Sample[Reference],
    *,
    min_distance: Annotated[float, Interval(ge=0, le=1), "The least `distance` that matters."] = 0.1,
    alpha: Annotated[float, Interval(gt=0, lt=1), "The chance of any alarm when nothing has changed."] = 0.05,
) -> Outcome:
    """A row for each column, with its Jensen-Shannon `distance`, its shares of missing cells and `p_adjusted`.

    It has `drifted` when `p_adjusted`, which allows for all columns and groups, is at most `alpha`, and the distance
    is still `min_distance` once the part that chance explains is taken off.
    """
    features, binned = sample.context.features, sample.summary(Binned, purpose="report")
    distance = over_bins(_jensen_shannon, binned)
    differences = [
        Difference.between(own, bins.reference, are_ordered=bins.edges is not None) for own, bins in binned.columns
    ]
    p_values = np.stack([each.p_value for each in differences], axis=-1)
    beyond_chance = np.stack([each.beyond_chance for each in differences], axis=-1)
    p_adjusted = np.minimum(p_values * len(features) * (sample.context.groups + 1), 1)
    table = {
        "column": np.array([feature.name for feature in features], object),
        "kind": np.array([feature.kind for feature in features], object),
        "distance": distance,
        "p_adjusted": p_adjusted,
        "missing": np.stack([own.weight[..., -1] for own, _ in binned.columns], axis=-1),
        "reference_missing": np.array([bins.reference.weight[-1] for _, bins in binned.columns]),
        "drifted": (p_adjusted <= alpha) & (distance * np.sqrt(beyond_chance) >= min_distance),
    }
    return Outcome(table={name: np.broadcast_to(column, distance.shape) for name, column in table.items()})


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
        for own, bins in sample.summary(Binned, purpose="picture").columns
    ]
    return Outcome(table=stack("column", [feature.name for feature in sample.context.features], tables))


OVERLAY = Scorer("overlay", PICTURE.metrics["overlay"], {})
