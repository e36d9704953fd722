"""What rows of real numbers share: the check of a metric's domain."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from scoreline.core.arrays import Bools, Floats, Index
from scoreline.core.engine.rows import ContextType, Inputs, Rows
from scoreline.core.errors import Invalid, quote


@dataclass(eq=False)
class NumberRows(Rows[ContextType]):
    weight: Floats | None
    """`sample_weight`, kept only so that a row of weight 0 is never refused, as a dropped row would not be."""

    @staticmethod
    def column(inputs: Inputs, name: str) -> Any:
        return inputs[name].values if name in inputs else None

    def weight_of(self, index: Index) -> Floats | None:
        return None if self.weight is None else self.weight[index]

    def first_with_weight(self, cells: Bools) -> int | None:
        """The first row that counts and has a marked cell."""
        marked = cells.reshape(len(cells), -1).any(axis=1) & (True if self.weight is None else self.weight > 0)
        return int(marked.argmax()) if marked.any() else None

    def require_above(self, name: str, values: Floats, bound: float, what: str, *, or_equal: bool = False) -> None:
        outside: Bools = values < bound if or_equal else values <= bound
        if not outside.any():
            return
        if (row := self.first_with_weight(outside)) is not None:
            shown = quote(float(np.min(values[row])))
            allowed = f"of {bound:g} or more" if or_equal else f"above {bound:g}"
            raise Invalid("out_of_domain", f"{name} holds {shown}. {what} needs values {allowed}.", name, row)
