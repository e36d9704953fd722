"""The results of every group, as columns."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from scoreline.core.arrays import Floats, Ints
from scoreline.core.engine.analysis import Analysis
from scoreline.core.engine.groups import Groups
from scoreline.core.engine.notices import notices
from scoreline.core.engine.observations import Observations
from scoreline.core.engine.results import Place, Result
from scoreline.core.engine.scoring import score_part
from scoreline.core.limits import GROUP_VALUES, REPLY_VALUES
from scoreline.core.threads import in_order


@dataclass(frozen=True)
class Slice:
    """One group, for a reader that takes them one at a time."""

    key: dict[str, Any]
    n: int
    n_dropped: int | None
    results: list[Result]


@dataclass(frozen=True)
class Slices:
    groups: Groups
    n: Ints
    results: list[Result]
    n_unlabelled: Ints | None = None

    def __len__(self) -> int:
        return len(self.n)

    def __iter__(self) -> Iterator[Slice]:
        dropped = self.groups.n_dropped
        for group, key in enumerate(self.groups.keys):
            results = [result[group] for result in self.results]
            yield Slice(key, int(self.n[group]), None if dropped is None else int(dropped[group]), results)


def score_slices(
    wholes: Sequence[Result], observations: Observations, groups: Groups, analyses: Sequence[Analysis]
) -> Slices:
    """Each group is scored as if it were sent alone, under the options that were settled for all the rows."""
    GROUP_VALUES.check(len(groups) * sum(whole.outcome.size if whole.is_regular else 1 for whole in wholes), "group_by")
    n, is_scored, size = np.zeros(len(groups), np.intp), np.zeros(len(groups), np.bool_), 0
    parts: list[tuple[Place, list[Result]]] = []

    def score(part: tuple[Place, Observations]) -> tuple[Place, Observations, list[Result]]:
        batch = part[1]
        results = [score_part(whole, batch) for whole in wholes if batch.has_weight]
        for analysis in analyses if results else ():
            analysis.add_to_any(results, batch)
        return *part, results

    for place, batch, results in in_order(score, observations.batches(groups), len(groups.codes)):
        n[place], is_scored[place] = batch.counts, batch.has_weight
        if batch.has_weight:
            parts.append((place, results))
        for whole, result in zip(wholes, results, strict=False):
            if not whole.is_regular:
                size += sum(each.size - 1 for each in result.outcomes or [result.outcome] * (not result.size) if each)
                REPLY_VALUES.check(size, "group_by")

    unscored = [
        *notices(~is_scored & (n > 0), "undefined", "Every row of this group has weight 0."),
        *notices(n == 0, "undefined", "Every row of this group has a missing value."),
    ]
    columns = []
    for index, whole in enumerate(wholes):
        columns.append(Result.gathered(whole, len(groups), ((place, results[index]) for place, results in parts)))
        columns[-1].warnings += unscored
        if columns[-1].outcome.value is not None:
            whole.analyses["across_groups"] = _across(np.asarray(columns[-1].outcome.value), n)
    return Slices(groups, n, columns)


def _across(values: Floats, n: Ints) -> dict[str, float]:
    """How a result varies across the groups in which it is defined."""
    is_known = np.isfinite(values)
    known, counts = values[is_known], {"n": int(is_known.sum()), "n_undefined": int((~is_known).sum())}
    if not len(known):
        known, n, is_known = np.full(1, np.nan), np.ones(1, np.intp), np.ones(1, np.bool_)
    offsets, least, greatest = known - known[0], known.min(), known.max()
    figures = {
        "mean": known[0] + offsets.mean(),
        "weighted_mean": known[0] + offsets @ (n[is_known] / n[is_known].sum()),
        "sd": offsets.std(ddof=1) if len(known) > 1 else np.nan,
        "min": least,
        "max": greatest,
        "gap": greatest - least,
        "ratio": least / greatest if greatest else np.nan,
    }
    return {**{name: float(figure) for name, figure in figures.items()}, **counts}
