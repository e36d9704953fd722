"""What acting on a model's predictions gains or costs."""

from typing import Annotated, TypeAlias

import numpy as np
from annotated_types import Ge, Interval, Len

from scoreline.core.arrays import Floats, whole
from scoreline.core.engine.declaration import Family, Options
from scoreline.core.engine.outcome import Outcome, Table
from scoreline.core.engine.summaries.base import Sample
from scoreline.core.errors import Invalid
from scoreline.core.limits import BINS
from scoreline.core.tasks.classification.classes import BINARY, ONE_LABEL, Classes
from scoreline.core.tasks.classification.confusion import Confusion, Threshold
from scoreline.core.tasks.classification.intervals import CELLS
from scoreline.core.tasks.classification.metrics.averaging import (
    NO_POSITIVES,
    EachClass,
    PosLabel,
    by_class,
    each_of_many,
)
from scoreline.core.tasks.classification.metrics.calibration import require_probabilities
from scoreline.core.tasks.classification.reliability import CalibrationBins
from scoreline.core.tasks.classification.thresholds import counts_of

family = Family("classification", columns=("y_true", "y_score"), apply=by_class, implied=each_of_many)

Cost: TypeAlias = Annotated[float, Ge(0)]
Risk: TypeAlias = Annotated[float, Interval(ge=0, lt=1)]
PERCENTAGES = [percent / 100 for percent in range(1, 100)]


def _unit_costs(options: Options, context: Classes) -> Options:
    sides = (options["cost_fp"], options["cost_fn"]) != (None, None)
    return {"cost_fp": 1.0, "cost_fn": 1.0} if sides and options["costs"] is None else {}


@family.metric(
    shapes=ONE_LABEL,
    columns=("y_true", "y_pred", "y_score"),
    better="lower",
    bounds=(0, None),
    apply=None,
    implied=_unit_costs,
    interval=CELLS,
)
def expected_cost(
    confusion: Confusion,
    context: Classes,
    *,
    cost_fp: Annotated[Cost | None, "The cost of a false positive; by default 1."] = None,
    cost_fn: Annotated[Cost | None, "The cost of a false negative; by default 1."] = None,
    costs: Annotated[
        list[list[Cost]] | None,
        "Or a cost for each pair of classes: true ones down, predicted ones across.",
    ] = None,
    pos_label: PosLabel = None,
) -> Floats:
    """Expected cost: (cost_fp · fp + cost_fn · fn) / n, or the mean cost of a row by a matrix of `costs`.

    With no costs given, every mistake costs 1.
    """
    total = confusion.right + confusion.wrong
    if cost_fp is None and cost_fn is None:
        if costs is None:
            return confusion.wrong / total
        size = len(context.known)
        if {len(costs), *map(len, costs)} != {size}:
            detail = f"There are {size} classes, so costs needs {size} rows of {size}, in the order of labels."
            raise Invalid("invalid_option", detail, "costs")
        return np.asarray(confusion.weight @ np.array(costs)[confusion.true, confusion.predicted] / total)
    if cost_fp is None or cost_fn is None or costs is not None:
        raise Invalid("conflicting_options", "Send either costs, or cost_fp and cost_fn.", "costs")
    counts = confusion.classes[context.code(pos_label)]
    return cost_fp * (counts.fp / total) + cost_fn * (counts.fn / total)


def _benefit(tp: Floats, fp: Floats, total: Floats, threshold: Floats | float) -> Floats:
    return np.asarray(tp / total - fp / total * (threshold / (1 - threshold)))


def _even_odds(options: Options, context: Classes) -> Options:
    return {"threshold": context.shared.get("threshold", 0.5)}


@family.metric(shapes=BINARY, apply=None, better="higher", bounds=(None, 1), implied=_even_odds, interval=CELLS)
def net_benefit(sample: Sample[Classes], *, threshold: Threshold = None) -> Floats:
    """Net benefit: (tp - fp · t / (1 - t)) / n, where t is the `threshold`.

    It is the gain from acting on the rows whose probability is at least t (Vickers and Elkin 2006).
    """
    if threshold is None or not 0 <= threshold < 1:
        detail = "Here threshold is the risk at which acting and not acting are equally good: from 0, and below 1."
        raise Invalid("invalid_option", detail, "threshold")
    code = sample.context.code(sample.context.pos_label)
    require_probabilities(sample, code)
    counts = sample.summary(Confusion, threshold=threshold).classes[code]
    return _benefit(counts.tp, counts.fp, counts.total, threshold)


@family.metric()
def decision_curve(
    sample: Sample[Classes],
    code: int,
    *,
    thresholds: Annotated[
        list[Risk] | None, Len(1, 10_000), "The risks to report, in this order. By default 0.01, 0.02, ..., 0.99."
    ] = None,
) -> Outcome:
    """Decision curve: `net_benefit` at each `threshold`, beside that of acting on all rows and on none.

    Those are `treat_all` and `treat_none` (Vickers and Elkin 2006).
    """
    cuts = np.array(thresholds or PERCENTAGES, dtype=np.float64)
    distinct, places = np.unique(cuts, return_inverse=True)
    # A bin includes its upper edge, and a threshold belongs to the rows above it.
    edges = tuple(np.nextafter(distinct, -1).tolist())
    bins = sample.summary(CalibrationBins, target=code, bins=edges, strategy="edges")
    tp, fp = (np.cumsum(side[::-1])[::-1] for side in (bins.observed, bins.weight - bins.observed))
    total = tp[0] + fp[0]
    curve: Table = {
        "threshold": cuts,
        "net_benefit": _benefit(tp[1:][places], fp[1:][places], total, cuts),
        "treat_all": _benefit(tp[0], fp[0], total, cuts),
        "treat_none": np.zeros(len(cuts)),
    }
    return Outcome(curve=curve)


@family.metric(totals=("weight", "positives"), undefined=NO_POSITIVES, merging=False)
def lift_table(
    sample: Sample[Classes],
    code: int,
    *,
    n_bins: Annotated[int, Interval(ge=1, le=10_000), "The number of bins of equal weight."] = 10,
    average: EachClass = None,
) -> Outcome:
    """Lift table: deciles from the highest scores down, with `positives`, `rate` and `lift` = rate / overall rate.

    `gain` and `cumulative_lift` count the bins so far. Tied rows that straddle two bins are shared in proportion.
    """
    if average != "binary":
        BINS.check(n_bins * sample.context.listed, "n_bins")
    counts = counts_of(sample, code)
    reached = counts.tp + counts.fp
    steps = np.arange(n_bins + 1)
    total = reached[-1]
    marks = total * steps / n_bins
    found = np.interp(marks, np.append(0, reached), np.append(0, counts.tp))
    positives = np.diff(found)
    weight = np.full(n_bins, total / n_bins)
    # Rounding in the running sum must not let a bin touch the scores of its neighbour.
    slack = total * 1e-12
    table: Table = {
        "bin": steps[1:],
        "min_score": counts.scores[reached.searchsorted(marks[1:] - slack)],
        "max_score": counts.scores[reached.searchsorted(marks[:-1] + slack)],
        "weight": whole(weight),
        "positives": whole(positives),
        "rate": positives / weight,
        "lift": positives / counts.positives * n_bins,
        "gain": found[1:] / counts.positives,
        "cumulative_lift": found[1:] / counts.positives * n_bins / steps[1:],
    }
    return Outcome(table=table)
