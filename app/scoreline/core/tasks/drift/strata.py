"""The parts into which `reference_by` splits both sides, so that a country is compared with its own past."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, Self, TypeVar

import numpy as np

from scoreline.core.arrays import Ints, grouping_order
from scoreline.core.engine.groups import Buckets, Groups
from scoreline.core.engine.rows import Inputs
from scoreline.core.errors import Invalid, quote
from scoreline.core.segments import spans_of
from scoreline.core.tasks.drift.sides import taken

Built = TypeVar("Built")


@dataclass(frozen=True, eq=False)
class Strata:
    inputs: Inputs
    codes: Ints
    """The stratum of each current row."""

    ranks: Ints
    """The place of each current row within its stratum."""

    members: list[tuple[Ints, Ints | None]]
    """The rows of each stratum on both sides. The reference may have none."""

    _built: dict[int, Any] = field(default_factory=dict)

    @classmethod
    def of(cls, inputs: Inputs) -> Self:
        for name in inputs["reference_by"]:
            if (column := inputs.get("group_by", {}).get(name)) is None or isinstance(column, Buckets):
                detail = f"reference_by names {quote(name)}, so group_by must hold it too, and buckets must not cut it."
                raise Invalid("invalid_option", detail, "reference_by")
        (codes, current), (_, reference) = _members(inputs), _members(inputs["reference"])
        ranks = np.empty(len(codes), np.intp)
        for rows in current.values():
            ranks[rows] = np.arange(len(rows))
        return cls(inputs, codes, ranks, [(rows, reference.get(key)) for key, rows in current.items()])

    def holding(self, rows: Ints) -> int | None:
        """The stratum of these rows, if they all have one."""
        codes = self.codes[rows]
        return int(codes[0]) if len(codes) and (codes == codes[0]).all() else None

    def memo(self, stratum: int, build: Callable[[Inputs, Inputs], Built]) -> Built | None:
        """What `build` makes of a stratum's two sides; None if one has no weight."""
        if stratum not in self._built:
            current, reference = self.members[stratum]
            try:
                self._built[stratum] = (
                    None
                    if reference is None
                    else build(taken(self.inputs, current), taken(self.inputs["reference"], reference))
                )
            except Invalid:
                self._built[stratum] = None
        built: Built | None = self._built[stratum]
        return built


def _members(inputs: Inputs) -> tuple[Ints, dict[tuple[Any, ...], Ints]]:
    groups = Groups.crossing({name: each.take(inputs["x"].values) for name, each in inputs["reference_by"].items()})
    order = grouping_order(groups.codes, len(groups))
    spans = zip(groups.keys, spans_of(groups.lengths), strict=True)
    return groups.codes, {tuple(key.values()): order[span] for key, span in spans}
