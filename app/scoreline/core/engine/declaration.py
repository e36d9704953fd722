"""A metric is declared once, by decorating its formula. Its route, schema, docs row and laws all derive from that.

Its options are the keyword-only parameters of its formula, its summaries and its `apply`. Each is `Annotated` with its
description, and with any bounds from `annotated_types`. A `Scorer` is a metric with values for those options.
"""

import inspect
import json
import math
from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cache
from typing import (
    Annotated,
    Any,
    ClassVar,
    Literal,
    Protocol,
    Self,
    TypeAlias,
    TypedDict,
    TypeVar,
    Unpack,
    get_args,
    get_origin,
)

import numpy as np

from scoreline.core.arrays import Floats
from scoreline.core.caching import cached_property
from scoreline.core.engine.outcome import Outcome
from scoreline.core.engine.rows import Context
from scoreline.core.engine.summaries.base import Sample, Summary, Term
from scoreline.core.errors import Invalid, quote

Options: TypeAlias = Mapping[str, Any]

REQUIRED = inspect.Parameter.empty


class Extra:
    """Marks an option that only adds to the reply, such as a curve, so that replicates go without it."""


@dataclass(frozen=True)
class Option:
    annotation: Any
    default: Any
    description: str
    extra: bool


@cache
def options_of(function: Callable[..., Any]) -> dict[str, Option]:
    options = {}
    for name, parameter in inspect.signature(function).parameters.items():
        # A `partial` has fixed its keywords.
        if parameter.kind is parameter.KEYWORD_ONLY and name not in getattr(function, "keywords", ()):
            notes = get_args(parameter.annotation)[1:]
            description = next(note for note in reversed(notes) if isinstance(note, str))
            options[name] = Option(parameter.annotation, parameter.default, description, Extra in notes)
    return options


def pick(function: Callable[..., Any], options: Options) -> dict[str, Any]:
    """The options that `function` takes."""
    picked = {}
    for name in options_of(function):
        picked[name] = options[name]
    return picked


def key_of(function: Callable[..., Any], options: Options) -> tuple[tuple[str, Hashable], ...]:
    """The same as part of the key under which a summary is kept, with tuples for lists."""
    pairs = []
    for name in options_of(function):
        value = options[name]
        pairs.append((name, tuple(value) if isinstance(value, list) else value))
    return tuple(pairs)


Function = TypeVar("Function", bound=Callable[..., Any])


class NamedMethod(Protocol):
    """All that the engine knows of an interval method. `inference` defines those, and is the one to call them."""

    name: ClassVar[str]


@dataclass(frozen=True)
class Need:
    """A positional parameter of a formula. Its annotation says what to pass:

    a summary; `Annotated[summary, term]`, for a summary of a per-row function; the context; or the sample itself.
    """

    kind: type
    term: Callable[..., Any] | None

    @classmethod
    def of(cls, annotation: Any) -> "Need":
        kind, term = get_args(annotation)[:2] if get_origin(annotation) is Annotated else (annotation, None)
        return cls(get_origin(kind) or kind, term)

    def option_owners(self) -> Iterator[Callable[..., Any]]:
        if issubclass(self.kind, Summary):
            yield self.kind.summarise
        if self.term:
            yield self.term

    def meet(self, sample: Sample[Any], options: Options) -> Any:
        if not issubclass(self.kind, Summary):
            return sample.context if issubclass(self.kind, Context) else sample
        chosen = dict(key_of(self.kind.summarise, options))
        if self.term:
            chosen["term"] = Term(self.term, key_of(self.term, options))
        return sample.summary(self.kind, **chosen)


@dataclass(frozen=True)
class OnlyWith:
    """A fact that holds under one value of an option."""

    option: str
    value: int | bool

    def __call__(self, options: Options) -> bool:
        return bool(options[self.option] == self.value)


@dataclass(frozen=True, eq=False, kw_only=True)
class Metric:
    formula: Callable[..., Any]
    task: str
    columns: tuple[str, ...]
    shapes: tuple[str, ...] | None = None
    """Which of its task's shapes of data it takes, without options that single out a class. None is all of them."""

    better: Literal["higher", "lower"] | None = None
    bounds: tuple[float | None, float | None] = (None, None)
    undefined: str | None = None
    """When there is no value, as a clause that completes "It is undefined when"."""

    apply: Callable[..., Any] | None = None
    """Runs the formula when that takes more than one call, as averaging over classes does: `apply(formula, sample)`."""

    aliases: Mapping[str, Options] = field(default_factory=dict)
    """Further names, each with the options that it spells."""

    implied: Callable[[Options, Any], Options] | None = None
    """Defaults that depend on its other options or on the context. They stand in for nulls, and so are echoed."""

    handed_down: Callable[[Outcome], Options] | None = None
    """Options that its outcome on all the rows fixes for every group, so that the groups compare."""

    weighted: bool | OnlyWith = True
    """Whether `sample_weight` has a meaning, perhaps only under some options. `count` always has."""

    totals: tuple[str, ...] | Callable[[Options], tuple[str, ...]] = ()
    """What grows with the scale of the weights: `matrix`, or headings of its tables and curves.

    The option `normalize` needs no mention: if true there are no totals, and if false the value is one.
    """

    batched: bool | Callable[[Options], bool] = True
    """Whether the value can be computed for many replicates at once, from a matrix of weights."""

    grouped: bool | None = None
    """Whether it serves many groups at once, where that differs from `batched`. True also promises it of a `table`."""

    merging: bool | Callable[[Options], bool] | None = None
    """Whether it can be scored a partition at a time, where the summaries that its formula names do not say.

    Over threshold counts that holds for a thinned curve, and for a sum of a term for each step from one threshold to
    the next: both can be taken a range of scores at a time.
    """

    interval: NamedMethod | None = None
    """The method of its confidence interval; None if no method holds its coverage."""

    band: object = None
    """The `Band` by which its curve gets a pointwise band."""

    analysis: Callable[[Options, Sequence[Any]], Any] | None = None
    """Given the options sent and the request's analyses, an `Analysis` that its result needs unasked, if any."""

    pools: bool = False
    """Whether it is a mean of its groups' values, weighted otherwise than by their rows. `versus` then pools them."""

    alarms: str | None = None
    """The heading of its table that marks the rows which raise an alarm. A rule bounds their number."""

    may_cancel: bool = False
    """Whether it may stand still while its summaries move, as a ratio of equal sums does, away from any bound."""

    directed: bool = False
    """Whether it rises with the scores that it describes, so that a comparison's `better` gives its direction."""

    blind_to: Literal["order"] | None = None
    """`order` if only that of the predictions counts. A permutation test then swaps their ranks between models."""

    example: Options = field(default_factory=dict)
    """Fields to lay over the task's example request, where that alone would not do."""

    @property
    def name(self) -> str:
        return self.formula.__name__

    @property
    def description(self) -> str:
        return " ".join(inspect.cleandoc(self.formula.__doc__ or "").split())

    @cached_property
    def needs(self) -> list[Need]:
        parameters = inspect.signature(self.formula).parameters.values()
        return [Need.of(each.annotation) for each in parameters if each.kind is not each.KEYWORD_ONLY]

    @cached_property
    def options(self) -> dict[str, Option]:
        owners = [self.formula, *(owner for need in self.needs for owner in need.option_owners())]
        owners += [self.apply] if self.apply else []
        return {name: option for owner in owners for name, option in options_of(owner).items()}

    @cached_property
    def defaults(self) -> dict[str, Any]:
        return {name: option.default for name, option in self.options.items()}

    @property
    def example_options(self) -> dict[str, Any]:
        """Options and further fields under which it gives an answer, where its defaults would not do."""
        return {name: value for name, value in self.example.items() if name not in self.columns}

    def takes(self, shape: str) -> bool:
        return self.shapes is None or shape in self.shapes

    def takes_weights(self, options: Options) -> bool:
        return self.weighted(options) if callable(self.weighted) else self.weighted

    def merges(self, options: Options) -> bool:
        if self.merging is None:
            return all(need.kind.merges() for need in self.needs if issubclass(need.kind, Summary))
        return self.merging(options) if callable(self.merging) else self.merging


@dataclass(frozen=True)
class Formula:
    """A metric's function with its options fixed."""

    metric: Metric
    options: Options

    def __call__(self, *arguments: Any) -> Any:
        return self.metric.formula(*arguments, **pick(self.metric.formula, self.options))

    @property
    def term(self) -> Term:
        """The same in a form that can be part of a summary's key."""
        return Term(self.metric.formula, key_of(self.metric.formula, self.options))

    def over(self, sample: Sample[Any]) -> Any:
        """Calls it with what its annotations ask for."""
        return self(*[need.meet(sample, self.options) for need in self.metric.needs])


class Facts(TypedDict, total=False):
    """What a declaration may state; `Metric` explains each."""

    columns: tuple[str, ...]
    shapes: tuple[str, ...] | None
    better: Literal["higher", "lower"] | None
    bounds: tuple[float | None, float | None]
    undefined: str | None
    apply: Callable[..., Any] | None
    aliases: Mapping[str, Options]
    implied: Callable[[Options, Any], Options] | None
    handed_down: Callable[[Outcome], Options] | None
    weighted: bool | OnlyWith
    totals: tuple[str, ...] | Callable[[Options], tuple[str, ...]]
    batched: bool | Callable[[Options], bool]
    grouped: bool | None
    merging: bool | Callable[[Options], bool] | None
    interval: NamedMethod | None
    band: object
    analysis: Callable[[Options, Sequence[Any]], Any] | None
    pools: bool
    alarms: str | None
    directed: bool
    blind_to: Literal["order"] | None
    example: Options


class Family:
    """Collects the metrics of one file, as a router collects routes. Facts given here hold for all of them."""

    def __init__(self, task: str, **shared: Unpack[Facts]) -> None:
        self.task = task
        self.shared = shared
        self.metrics: dict[str, Metric] = {}

    def metric(self, **facts: Unpack[Facts]) -> Callable[[Function], Function]:
        def declare(formula: Function) -> Function:
            stated: dict[str, Any] = {**self.shared, **facts}
            self.metrics[formula.__name__] = Metric(formula=formula, task=self.task, **stated)
            return formula

        return declare


@dataclass(frozen=True)
class Scorer:
    """A metric under the name that a caller spells it by, and with its options."""

    key: str
    metric: Metric
    options: Options
    """What the name spells and the caller gave; after `settled`, every option."""

    negated: bool = False
    is_default: bool = False
    """Whether it came with a task's default set, unasked."""

    direction: str | None = None
    """Whether `higher` or `lower` is better, where the request says so and the metric does not."""

    place: int | None = None
    """Which of the metric's `values` it gives as its one number."""

    def given(self, options: Options, key: str | None = None) -> Self:
        if not options and not key:
            return self
        for name, value in options.items():
            if self.options.get(name, value) != value:
                detail = (
                    f"{self.key} means {name} {quote(self.options[name])}. Use {self.metric.name} to choose another."
                )
                raise Invalid("conflicting_options", detail, name)
        return type(self)(key or self.key, self.metric, {**self.options, **options}, self.negated)

    def settled(self, context: Context) -> Self:
        metric = self.metric
        options = {**self.metric.defaults, **self.options}
        for name, value in options.items():
            if value is REQUIRED:
                raise Invalid("missing_option", f"{metric.name} needs {name}. {metric.options[name].description}", name)
        if metric.implied:
            options |= {
                name: value for name, value in metric.implied(options, context).items() if options[name] is None
            }
        options = context.settle(options)
        if context.weighted and not metric.takes_weights(options):
            rule = metric.weighted
            unless = f" unless {rule.option} is {json.dumps(rule.value)}" if isinstance(rule, OnlyWith) else ""
            detail = f"sample_weight has no meaning in {metric.name}{unless}. If it holds repeats of rows, send count."
            raise Invalid("weights_refused", detail, "sample_weight")
        return type(self)(self.key, metric, options, self.negated, self.is_default, self.direction)

    @property
    def batched(self) -> bool:
        batched = self.metric.batched
        return batched(self.options) if callable(batched) else batched

    @property
    def grouped(self) -> bool:
        return self.batched if self.metric.grouped is None else self.metric.grouped

    @property
    def better(self) -> str | None:
        return "higher" if self.negated else self.metric.better or self.direction

    @property
    def range(self) -> tuple[float, float]:
        """The least and the most that the value can be."""
        low, high = self.metric.bounds
        floor = -math.inf if low is None else low
        ceiling = math.inf if high is None or self.options.get("normalize") is False else high
        return (-ceiling, 0 - floor) if self.negated else (floor, ceiling)

    def bare(self) -> Self:
        """The same scorer without the options that only add to the reply."""
        plain = {name: option.default for name, option in self.metric.options.items() if option.extra}
        return replace(self, options={**self.options, **plain})

    def compute(self, sample: Sample[Any]) -> Outcome:
        formula = Formula(self.metric, self.options)
        apply = self.metric.apply
        found = apply(formula, sample, **pick(apply, self.options)) if apply else formula.over(sample)
        outcome = found if isinstance(found, Outcome) else Outcome(found)
        if sample.context.weight_unit != 1:
            self._restore_totals(outcome, sample.context.weight_unit)
        if self.place is not None:
            outcome = Outcome(np.asarray(outcome.values)[..., self.place])
        if self.negated:
            outcome.value = None if outcome.value is None else 0.0 - outcome.value
            outcome.values = None if outcome.values is None else 0.0 - outcome.values
        return outcome

    def _restore_totals(self, outcome: Outcome, unit: float) -> None:
        """To the scale in which the weights were sent."""
        normalize = self.options.get("normalize")
        if normalize is False and outcome.value is not None:
            outcome.value = outcome.value * unit
        declared = self.metric.totals
        for name in () if normalize else declared(self.options) if callable(declared) else declared:
            if name == "matrix" and outcome.matrix is not None:
                outcome.matrix = outcome.matrix * unit
            for table in (outcome.table, outcome.curve, outcome.averages):
                if table and name in table:
                    table[name] = np.asarray(table[name]) * unit

    def value(self, sample: Sample[Any]) -> Floats:
        return np.asarray(self.compute(sample).value, dtype=np.float64)


def spellings(metric: Metric) -> Iterator[Scorer]:
    """Its own name, its aliases, and scikit-learn's function and scorer names: `_score` behind, `neg_` before."""
    names: dict[str, Options] = {metric.name: {}, **metric.aliases}
    if metric.better == "higher":
        names.setdefault(f"{metric.name}_score", {})
    for name, options in names.items():
        yield Scorer(name, metric, options)
    if metric.better == "lower":
        for name, options in names.items():
            yield Scorer(f"neg_{name}", metric, options, negated=True)
