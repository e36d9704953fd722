"""A bound on a metric, or on how it differs between groups or models."""

import math
from dataclasses import dataclass
from typing import Literal, TypeAlias

from scoreline.core.engine.scorers import Scorer
from scoreline.core.errors import Invalid

Figure: TypeAlias = Literal["value", "difference", "ratio"]
BOUNDS: dict[Figure, tuple[str, str]] = {
    "value": ("min", "max"),
    "difference": ("min_difference", "max_difference"),
    "ratio": ("min_ratio", "max_ratio"),
}


@dataclass(frozen=True)
class Rule:
    name: str
    field: str
    """Its place in the request, as a refusal names it."""

    scorer: Scorer
    figure: Figure
    least: float = -math.inf
    most: float = math.inf
    evidence: bool = True
    allow_inconclusive: bool = False

    def refuse_impossible(self) -> None:
        """A bound that no model can break is as surely a slip as one that none can meet, such as 80 for 80%."""
        floor, ceiling = self.range
        if self.least > self.most:
            raise self.refusal("impossible_rule", "{} is above {}.".format(*BOUNDS[self.figure]))
        for name, bound in zip(BOUNDS[self.figure], (self.least, self.most), strict=True):
            if math.isfinite(bound) and not floor <= bound <= ceiling:
                subject = self.scorer.key if self.figure == "value" else f"a {self.figure} in {self.scorer.key}"
                detail = f"{name} is {bound:g}, but {subject} lies between {floor:g} and {ceiling:g}."
                raise self.refusal("impossible_rule", detail)

    def lacks_an_interval(self) -> Invalid:
        detail = (
            f'{self.scorer.key} has no interval, so no evidence can pass it. To judge its value, add "evidence": false.'
        )
        return self.refusal("no_interval", detail)

    def refusal(self, code: str, detail: str) -> Invalid:
        return Invalid(code, f"{self.field}: {detail}", self.field)

    @property
    def range(self) -> tuple[float, float]:
        """The least and the most that the figure can be."""
        floor, ceiling = self.scorer.range
        if self.figure == "ratio":
            return 0 if floor >= 0 or ceiling <= 0 else -math.inf, math.inf
        return (floor, ceiling) if self.figure == "value" else (floor - ceiling, ceiling - floor)
