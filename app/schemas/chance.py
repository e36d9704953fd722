"""How a request asks what chance or a dummy model would score."""

from typing import Annotated, Any, Literal, TypeAlias

from pydantic import Field

from app.core.baselines.addition import Baseline
from app.core.errors import Invalid
from app.core.permutation import PermutationTest
from app.core.results import Addition
from app.schemas.strict import Strict

Strategy: TypeAlias = Literal[
    "prior", "most_frequent", "stratified", "uniform", "constant", "mean", "median", "quantile"
]
Seed: TypeAlias = Annotated[int, Field(ge=0, lt=2**64)]


class BaselineOptions(Strict):
    strategy: Strategy | None = None
    """By default `prior` in classification, `mean` in regression, and `uniform`, a random order, in ranking."""

    constant: bool | Annotated[int, Field(ge=-(2**63), lt=2**64)] | float | str | list[float] | None = None
    """What the strategy `constant` predicts: a class, a number, or a number for each output."""

    quantile: Annotated[float | None, Field(ge=0, le=1)] = None
    """The quantile of the truth that the strategy `quantile` predicts."""


class PermutationOptions(Strict):
    permutations: Annotated[int, Field(ge=1, lt=2**63)] = PermutationTest.permutations
    """How many shuffles to draw. The least p-value is 1 / (permutations + 1)."""

    seed: Seed = 0
    """The same seed gives the same shuffles."""


def baseline_additions(asked: bool | Strategy | BaselineOptions) -> list[Addition]:
    if isinstance(asked, bool):
        return [Baseline()] if asked else []
    given: dict[str, Any] = {"strategy": asked} if isinstance(asked, str) else asked.sent()
    for name in ("constant", "quantile"):
        if name in given and given.setdefault("strategy", name) != name:
            raise Invalid("conflicting_options", f"baseline has a {name}, so its strategy must be {name}.", "baseline")
        if given.get("strategy") == name and name not in given:
            detail = f'The strategy {name} needs its value: {{"strategy": "{name}", "{name}": ...}}.'
            raise Invalid("missing_option", detail, "baseline")
    return [Baseline(**given)]


def permutation_additions(asked: bool | PermutationOptions) -> list[Addition]:
    if isinstance(asked, bool):
        return [PermutationTest()] if asked else []
    return [PermutationTest(asked.permutations, asked.seed)]
