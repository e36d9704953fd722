"""Whether the rows with higher risks have the event sooner."""

from typing import Annotated

import numpy as np

from scoreline.core.arrays import Floats, mean_of_weighed
from scoreline.core.engine.declaration import Family
from scoreline.core.engine.options import Extra
from scoreline.core.engine.outcome import Outcome
from scoreline.core.tasks.survival.intervals import BY_EVENTS
from scoreline.core.tasks.survival.summaries.at_times import DynamicAreas
from scoreline.core.tasks.survival.summaries.concordance import HarrellPairs, UnoPairs

family = Family(
    "survival",
    columns=("duration", "event", "y_score"),
    better="higher",
    bounds=(0, 1),
    undefined="no row is known to have outlived an event that counts",
    interval=BY_EVENTS,
    blind_to="order",
)


@family.metric(aliases={"c_index": {}, "harrell_c": {}, "concordance_index_censored": {}})
def concordance_index(pairs: HarrellPairs) -> Floats:
    """Harrell's C: of the pairs in which one row outlived the other's event, the share where it has the lower risk.

    Tied risks count half. A row that is censored at the time of an event outlived it.
    """
    return pairs.value


@family.metric(aliases={"concordance_index_ipcw": {}})
def uno_concordance(pairs: UnoPairs) -> Floats:
    """Uno's C: Harrell's, with each pair divided by the squared chance of being uncensored at its event.

    It does not depend on how much censoring there is. That chance is estimated by Kaplan-Meier on these rows.
    """
    return pairs.value


@family.metric(
    aliases={"cumulative_dynamic_auc": {}},
    undefined="no row has had the event by a time, or none is observed past it",
    example={"times": [4, 7]},
)
def time_dependent_auc(
    at_times: DynamicAreas, *, curve: Annotated[bool, Extra, "Add a `curve` of time and auc."] = False
) -> Outcome:
    """The AUC between rows that have had the event by each of `times` and rows that outlive it, allowing for censoring.

    `values` lists them, and `value` is their mean, each weighted by the share of events since the time before.
    """
    areas, ended = np.split(at_times.value, 2, axis=-1)
    mean = areas[..., 0] if len(at_times.times) == 1 else mean_of_weighed(areas, np.diff(ended, prepend=0))
    return Outcome(mean, areas, curve={"time": at_times.times, "auc": areas} if curve else None)
