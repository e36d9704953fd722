"""What a request may ask to know about its results, beyond their values."""

from functools import cache
from typing import Annotated, Any, Literal, TypeAlias

from pydantic import BeforeValidator, Field, GetCoreSchemaHandler, TypeAdapter
from pydantic_core.core_schema import CoreSchema, no_info_after_validator_function

from scoreline.core.catalogue import TASKS
from scoreline.core.engine.evaluator import Analysis
from scoreline.core.errors import Invalid
from scoreline.core.inference.baselines import Baseline
from scoreline.core.inference.intervals.analysis import Asked, Intervals
from scoreline.core.inference.permutation import PermutationTest
from scoreline.schemas.strict import Strict


class _Strategies:
    """The names are gathered only when one is sent, since that loads every task."""

    @staticmethod
    @cache
    def _adapter() -> TypeAdapter[str]:
        names = tuple(name for task in TASKS.values() if task.dummy for name in task.dummy.strategies)
        choice: Any = Literal[names]
        return TypeAdapter(choice)

    def __get_pydantic_core_schema__(self, source: Any, handler: GetCoreSchemaHandler) -> CoreSchema:
        return no_info_after_validator_function(lambda name: self._adapter().validate_python(name), handler(source))

    def __get_pydantic_json_schema__(self, *_: Any) -> dict[str, Any]:
        return self._adapter().json_schema()


Strategy: TypeAlias = Annotated[str, _Strategies()]
Seed: TypeAlias = Annotated[int, Field(ge=0, lt=2**64)]


def _keyed(value: Any) -> Any:
    if value != "rest" and not (isinstance(value, dict) and value):
        raise ValueError('Send "rest", or a group\'s key with its column: {"race": "A"}, or versus.race=A')
    return value


Reference: TypeAlias = Annotated[
    Literal["rest"] | Annotated[dict[str, bool | int | float | str | None], Field(min_length=1)],
    BeforeValidator(_keyed),
]


class IntervalOptions(Strict):
    level: Annotated[float, Field(ge=0.01, lt=1)] = 0.95
    """The share of samples in which the interval should hold the true value."""

    method: Asked = "auto"
    """`auto` is the method that each metric declares, which holds its coverage in simulation."""

    resamples: Annotated[int, Field(ge=2)] | None = None
    """How many draws a method that draws makes. By default 1,000, and more at levels above 0.95."""

    seed: Seed = 0
    """The same seed gives the same draws."""


class BaselineOptions(Strict):
    strategy: Strategy | None = None
    """By default `prior` in classification, `mean` in regression (`naive` for a forecast with a past), `uniform`, a
    random order, in ranking, and `kaplan_meier` in survival."""

    constant: bool | Annotated[int, Field(ge=-(2**63), lt=2**64)] | float | str | list[float] | None = None
    """What the strategy `constant` predicts: a class, a number, or a number for each output."""

    quantile: Annotated[float | None, Field(ge=0, le=1)] = None
    """The quantile of the truth that the strategy `quantile` predicts."""


class PermutationOptions(Strict):
    permutations: Annotated[int, Field(ge=1, lt=2**63)] = PermutationTest.permutations
    """How many shuffles to draw. The least p-value is 1 / (permutations + 1)."""

    seed: Seed = 0
    """The same seed gives the same shuffles."""


class AnalysisFields(Strict):
    interval: bool | IntervalOptions = False
    """Add a confidence interval to each value."""

    baseline: bool | Strategy | BaselineOptions = False
    """Add the value of a dummy model that is fitted on the same truth."""

    permutation_test: bool | PermutationOptions = False
    """Add a `p_value`: how often the predictions do at least as well against shuffled truth."""

    def analyses(self) -> list[Analysis]:
        analyses: list[Analysis] = []
        if self.interval:
            analyses.append(Intervals() if self.interval is True else Intervals(**self.interval.sent()))
        if self.baseline:
            analyses.append(Baseline() if self.baseline is True else _baseline(self.baseline))
        if test := self.permutation_test:
            analyses.append(PermutationTest() if test is True else PermutationTest(**test.sent()))
        return analyses


def _baseline(asked: str | BaselineOptions) -> Baseline:
    given: dict[str, Any] = {"strategy": asked} if isinstance(asked, str) else asked.sent()
    for name in ("constant", "quantile"):
        if name in given and given.setdefault("strategy", name) != name:
            raise Invalid("conflicting_options", f"baseline has a {name}, so its strategy must be {name}.", "baseline")
        if given.get("strategy") == name and name not in given:
            detail = f'The strategy {name} needs its value: {{"strategy": "{name}", "{name}": ...}}.'
            raise Invalid("missing_option", detail, "baseline")
    return Baseline(**given)
