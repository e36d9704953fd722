"""The body of a check, and its reply."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import cache
from typing import Annotated, Any

from pydantic import Field, model_validator

from scoreline.core import errors
from scoreline.core.columns import Column
from scoreline.core.engine.declaration import Scorer
from scoreline.core.engine.fields import SelectedRows
from scoreline.core.engine.task import Task
from scoreline.core.errors import Invalid, Refusal, quote
from scoreline.core.inference.checks import BOUNDS, Figure, Outcome, Rule
from scoreline.core.inference.intervals.analysis import Intervals
from scoreline.schemas.analyses import AnalysisFields, IntervalOptions, Reference
from scoreline.schemas.comparison import CompareRequest, models_field
from scoreline.schemas.grouping import Slicing
from scoreline.schemas.overview import Overview
from scoreline.schemas.replies import Class, Key, Notice, Number, Reply, Tabular
from scoreline.schemas.requests import Selection, compose, example_of
from scoreline.schemas.tasks import FIELDS, pascal_case

MOST_RULES = 200
OF_PAIRS = ("permutations", "folds")
"""The settings that only a rule on two models uses."""


class RuleFields(Slicing):
    """A bound that must hold. Without a `group_by` of its own, it takes the request's."""

    name: Annotated[str | None, Field(min_length=1, max_length=200)] = None
    """What the reply calls the rule. By default, what it asks."""

    metric: str | dict[str, Any]
    """A name, an object with `name` and options, or the `key` of one of the request's `metrics`."""

    where: SelectedRows = None
    """The rows that the rule is about."""

    versus: Reference | None = None
    """What each group is set against: `rest`, or a group's key. By default the request's."""

    model: str | None = None
    """Which of the request's models is judged."""

    against: str | None = None
    """The model whose value is taken from that of `model`."""

    min: float | None = None
    """The least value allowed."""

    max: float | None = None
    """The greatest value allowed."""

    min_difference: float | None = None
    """The least difference allowed: a group minus `versus`, or `model` minus `against`."""

    max_difference: float | None = None
    """The greatest difference allowed."""

    min_ratio: float | None = None
    """The least ratio allowed of a group to `versus`."""

    max_ratio: float | None = None
    """The greatest ratio allowed."""

    evidence: bool = True
    """If false, the figure is judged as it is, with no allowance for chance."""

    allow_inconclusive: bool = False
    """Whether the check passes when the evidence shows neither that this rule holds nor that it is broken."""

    @model_validator(mode="before")
    @classmethod
    def _refuse_a_path(cls, given: Any) -> Any:
        if isinstance(given, str):
            way_out = "To read rules from a file, write rules=@rules.json, or in Python give a pathlib.Path."
            raise Invalid("invalid_value", f"A rule is an object, not {quote(given)}. {way_out}", "rules")
        return given

    @classmethod
    def _unknown(cls, name: str) -> Invalid:
        refusal = super()._unknown(name)
        refusal.detail += ' A metric\'s options go inside it: "metric": {"name": "recall", "threshold": 0.3}.'
        return refusal

    @property
    def figures(self) -> list[Figure]:
        return [figure for figure, names in BOUNDS.items() if self.model_fields_set & set(names)]

    @property
    def bounds(self) -> tuple[float, float]:
        least, most = (getattr(self, name) for name in BOUNDS[self.figures[0]])
        return -math.inf if least is None else least, math.inf if most is None else most

    def fault(self, *, has_models: bool, is_grouped: bool, versus: Reference | None) -> str | None:
        """Why the fields make no rule."""
        if len(self.figures) != 1:
            names = ", ".join(name for pair in BOUNDS.values() for name in pair)
            return (
                "It bounds two kinds of figure. Write a rule for each."
                if self.figures
                else f"It needs a bound: {names}."
            )
        if not has_models and (self.model or self.against):
            return "It names a model, but the request has no models."
        if has_models and not self.model:
            return "The request has several models, so it needs model to say which it judges."
        if self.against and self.against == self.model:
            return "It holds a model against itself."
        if self.against and self.figures != ["difference"]:
            return "With against, the bound is min_difference or max_difference."
        if self.versus and (self.against or self.figures == ["value"]):
            return "With versus, the bound is on a difference or a ratio between groups, and there is no against."
        if not (self.against or versus) and self.figures != ["value"]:
            return f"A {self.figures[0]} needs versus, for groups, or against, for models."
        if versus and not is_grouped:
            return "versus sets groups against other rows, so it needs group_by."
        if self.where is not None and not self.where.values.any():
            return "No row meets its where."
        return None

    def wording(self, key: str, groups: Iterable[str], versus: Reference | None) -> str:
        """As in `recall of new minus old ≥ -0.05 by country where plan = pro`."""
        other = (
            " and ".join(f"{name} = {value}" for name, value in versus.items())
            if isinstance(versus, dict)
            else "the rest"
        )
        least, most = self.bounds
        limits = [f"{sign} {bound:g}" for sign, bound in (("≥", least), ("≤", most)) if math.isfinite(bound)]
        words = [
            key,
            self.model and f"of {self.model}",
            self.against and f"minus {self.against}",
            versus and f"{'over' if self.figures == ['ratio'] else 'minus'} that of {other}",
            " and ".join(limits),
            groups and f"by {', '.join(groups)}",
            self.where is not None and f"where {' and '.join(self.where.headers)}",
        ]
        return " ".join(word for word in words if isinstance(word, str) and word)


class CheckRequest(CompareRequest):
    rules: Annotated[list[RuleFields], Field(min_length=1, max_length=MOST_RULES)]
    """The bounds that must hold."""

    @model_validator(mode="before")
    @classmethod
    def _share_buckets(cls, document: Any) -> Any:
        """The request's buckets also cut the columns that only rules group by."""
        cuts, rules = document.get("buckets"), document.get("rules")
        if not isinstance(cuts, dict) or not isinstance(rules, list):
            return document
        zone, used = document.pop("time_zone", None), set[str]()
        for rule in rules:
            if isinstance(rule, dict) and (names := cuts.keys() & (rule.get("group_by") or ())):
                used |= names
                rule.setdefault("date_order", document.get("date_order"))
                own = rule.get("buckets") or {}
                _cut(rule, {name: cuts[name] for name in names} | own if isinstance(own, dict) else own, zone)
        left = cuts.keys() - (used - set(document.get("group_by") or ()))
        _cut(document, {name: cuts[name] for name in left}, zone)
        return document

    @property
    def has_models(self) -> bool:
        return bool(self.model_fields_set & {"models", "model_by", "pair_by"})

    def groups_of(self, rule: RuleFields) -> dict[str, Column]:
        return (self.group_by if rule.group_by is None else rule.group_by) or {}

    def versus_of(self, rule: RuleFields) -> Reference | None:
        return None if rule.against or rule.figures == ["value"] else rule.versus or self.versus

    def intervals(self) -> Intervals:
        given = self.interval.sent() if isinstance(self.interval, IntervalOptions) else {}
        return Intervals(**given | {name: value for name, value in self.settings().items() if name not in OF_PAIRS})

    def checked_rules(self, task: Task) -> list[Rule]:
        scorers = {scorer.key: scorer for scorer in (self.scorers(task) if self.metrics else None) or ()}
        rules = []
        for place, asked in enumerate(self.rules):
            field, groups, versus = f"rules[{place}]", self.groups_of(asked), self.versus_of(asked)
            if fault := asked.fault(has_models=self.has_models, is_grouped=bool(groups), versus=versus):
                raise Invalid("invalid_rule", f"{field}: {fault}", field)
            scorer = _scorer(asked.metric, task, scorers, field)
            name = asked.name or asked.wording(scorer.key, groups, versus)
            rule = Rule(name, field, scorer, asked.figures[0], *asked.bounds, asked.evidence, asked.allow_inconclusive)
            rule.refuse_impossible()
            if rule.evidence and not (
                asked.against or scorer.metric.interval or self.intervals().method == "bootstrap"
            ):
                raise rule.lacks_an_interval()
            rules.append(rule)
        return rules

    def unused(self) -> list[errors.Notice]:
        named = [rule.metric for rule in self.rules]
        idle = [name for name in AnalysisFields.model_fields if name != "interval" and getattr(self, name)]
        idle += (
            ["versus"] if self.versus and not any(self.versus_of(rule) is self.versus for rule in self.rules) else []
        )
        idle += [name for name in OF_PAIRS if getattr(self, name) and not any(rule.against for rule in self.rules)]
        keys = (item.get("key", item.get("name")) if isinstance(item, dict) else item for item in self.metrics or ())
        idle += [f"The metric {key}" for key in keys if key not in named]
        return [errors.Notice("unused_option", f"{name} had no effect, since no rule uses it.") for name in idle]


def _cut(fields: dict[str, Any], cuts: Any, zone: Any) -> None:
    fields["buckets"] = cuts
    if isinstance(cuts, dict) and any(isinstance(cut, str) for cut in cuts.values()):
        fields.setdefault("time_zone", zone)


def _scorer(item: str | dict[str, Any], task: Task, known: dict[str, Scorer], field: str) -> Scorer:
    """`known` holds the scorers so far by their keys, and gains this one. Options become part of its key."""
    if isinstance(item, str) and item in known:
        return known[item]
    try:
        (scorer,) = Selection(metrics=[item]).scorers(task) or []
    except Refusal as refusal:
        raise Invalid(refusal.code, f"{field}: {refusal.detail}", f"{field}.metric") from None
    if isinstance(item, dict) and "key" not in item and len(item) > 1:
        options = ", ".join(f"{name}={quote(value)}" for name, value in item.items() if name != "name")
        scorer = replace(scorer, key=f"{scorer.key}({options})")
    if known.setdefault(scorer.key, scorer) != scorer:
        raise Invalid("repeated_key", f"{field}: Two metrics have the key {quote(scorer.key)}.", field)
    return scorer


@cache
def check_request(task: Task) -> type[CheckRequest]:
    predictions = FIELDS[task.name].predictions
    own = {"models": models_field(task)} if predictions else {}
    request = compose(f"Check{pascal_case(task.name)}Request", task.name, CheckRequest, own)
    request.predictions = predictions
    return request


def check_example(task: Task) -> dict[str, Any]:
    metric = next(metric for metric in task.metrics if metric.interval)
    return {**example_of(metric), "rules": [{"metric": metric.name, "max": 1}]}


class Judged(Reply):
    key: Key | None = None
    """The group."""

    label: Class | float | None = None
    """The class, output or column, where the metric has a value for each."""

    outcome: Outcome
    """`pass` if the evidence shows that the bound holds, and `fail` if it shows that it is broken."""

    value: Number
    """The figure judged: the metric's value, a difference or a ratio."""

    low: Number
    """With `high`, the figure's interval, before any adjustment for the number of groups."""

    high: Number
    """Null where the data cannot bound it, and for a rule that asks for no evidence."""

    n: int
    """The number of rows."""

    n_dropped: int | None = None
    """The rows left out for a missing value, when `missing` is `drop`."""


class RuleResult(Judged):
    """With `groups`, its figure is that of the worst."""

    name: str
    """The rule's name, or what it asks."""

    metric: str
    """The metric's key."""

    groups: Sequence[Judged]
    """Each group or label that was judged, sorted by key."""

    warnings: list[Notice]


class CheckReply(Tabular):
    passed: bool
    """Whether every rule passes, or is inconclusive and allows that."""

    level: float
    """The level of the intervals."""

    warnings: list[Notice]
    rules: list[RuleResult]
    """In the order sent."""

    def __bool__(self) -> bool:
        """Otherwise `assert scoreline.check(...)` would let every model through."""
        return self.passed

    def _overview(self) -> Overview:
        return Overview(["Passed" if self.passed else "Not passed"], [self.table()], self._notices())

    def _notices(self) -> list[tuple[str, Notice]]:
        return [*super()._notices(), *((each.metric, notice) for each in self.rules for notice in each.warnings)]
