"""The body of a check, and its reply."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import cache
from typing import Annotated, Any

from pydantic import Field, field_validator, model_validator

from scoreline.core import errors
from scoreline.core.columns import Column
from scoreline.core.engine.declaration import Scorer
from scoreline.core.engine.evaluator import Analysis
from scoreline.core.engine.fields import SelectedRows
from scoreline.core.engine.task import Task
from scoreline.core.errors import Invalid, Refusal, quote
from scoreline.core.inference.checks import Figure, Outcome, Rule
from scoreline.core.inference.intervals.analysis import Intervals
from scoreline.schemas.analyses import AnalysisFields, IntervalOptions, Reference
from scoreline.schemas.comparison import CompareRequest, CompareScoresRequest, models_field
from scoreline.schemas.grouping import Slicing
from scoreline.schemas.overview import Overview
from scoreline.schemas.replies import Class, Key, Notice, Number, Reply, Tabular
from scoreline.schemas.requests import EvaluateRequest, Selection, compose, example_of
from scoreline.schemas.tasks import FIELDS, pascal_case

BOUNDS: dict[Figure, tuple[str, str]] = {
    "value": ("min", "max"),
    "difference": ("min_difference", "max_difference"),
    "ratio": ("min_ratio", "max_ratio"),
}
MOST_RULES = 200
OF_PAIRS = ("permutations", "folds", "repeats")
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

    margin: Annotated[float | None, Field(ge=0)] = None
    """With `against`: how much worse `model` may be, in the metric's own direction."""

    relative: bool = False
    """Whether `margin` is a share of the value of `against`. The figure judged is then such a share too."""

    max_dropped: Annotated[float, Field(ge=0, le=1)] = 0.01
    """The share of rows with a missing value that a pass may overlook. Past it, the rule cannot pass."""

    evidence: bool = True
    """If false, the figure is judged as it is, with no allowance for chance."""

    allow_inconclusive: bool = False
    """Whether the check passes when the evidence shows neither that this rule holds nor that it is broken."""

    @property
    def figures(self) -> list[Figure]:
        figures = [figure for figure, names in BOUNDS.items() if any(getattr(self, name) is not None for name in names)]
        return figures if self.margin is None else [*figures, "difference"]

    def bounds(self, scorer: Scorer) -> tuple[float, float]:
        if self.margin is not None:
            return (0 - self.margin, math.inf) if scorer.better == "higher" else (-math.inf, self.margin)
        least, most = (getattr(self, name) for name in BOUNDS[self.figures[0]])
        return -math.inf if least is None else least, math.inf if most is None else most

    def impossibility(self, scorer: Scorer) -> str | None:
        """A bound that no model can break is as surely a slip as one that none can meet, such as 80 for 80%."""
        figure = self.figures[0]
        least, most = self.bounds(scorer)
        if least > most:
            return "{} is above {}.".format(*BOUNDS[figure])
        floor, ceiling = scorer.range
        if self.relative:
            is_idle = ceiling > 0 and -math.inf < least <= -1
            return f"margin is {self.margin:g}, which allows any loss. Write 5% as 0.05." if is_idle else None
        if figure == "ratio":
            floor = 0 if floor >= 0 or ceiling <= 0 else -math.inf
            ceiling = math.inf
        elif figure == "difference":
            ceiling -= floor
            floor = -ceiling
        for name in ("margin", *BOUNDS[figure]):
            if (bound := getattr(self, name)) is not None and not floor <= bound <= ceiling:
                subject = scorer.key if figure == "value" else f"a {figure} in {scorer.key}"
                return f"{name} is {bound:g}, but {subject} lies between {floor:g} and {ceiling:g}."
        return None

    def misdirection(self, scorer: Scorer) -> str | None:
        """Why a rule on two models would not stop the worse one."""
        if self.margin is not None and scorer.better is None:
            way_out = "Say which in better" if scorer.metric.directed else "Use min_difference and max_difference"
            return f"margin needs a direction, and neither a higher nor a lower {scorer.key} is better. {way_out}."
        least, most = self.bounds(scorer)
        if self.against and scorer.better and math.isinf(least if scorer.better == "higher" else most):
            lone = BOUNDS["difference"][scorer.better == "higher"]
            way_out = f"To say how much worse {quote(self.model)} may be, use margin."
            return f"A {scorer.better} {scorer.key} is better, so {lone} alone would pass any worse model. {way_out}"
        return None

    def fault(self, *, has_models: bool, is_grouped: bool, versus: Reference | None) -> str | None:
        """Why the fields make no rule."""
        if not self.figures:
            return "It needs a bound: min, max, min_difference, max_difference, min_ratio, max_ratio, margin."
        if len(self.figures) > 1:
            return "It bounds two kinds of figure. Write a rule for each."
        if self.margin is not None and not self.against:
            return "margin needs model and against, the two models that it holds together."
        if self.relative and self.margin is None:
            return "relative goes with margin."
        if not has_models and (self.model or self.against):
            return "It names a model, but the request has no models."
        if has_models and not self.model:
            return "The request has several models, so it needs model to say which it judges."
        if self.against and self.against == self.model:
            return "It holds a model against itself."
        if self.against and self.figures != ["difference"]:
            return "With against, the bound is margin, min_difference or max_difference."
        if self.versus and (self.against or self.figures == ["value"]):
            return "With versus, the bound is on a difference or a ratio between groups, and there is no against."
        if not (self.against or versus) and self.figures != ["value"]:
            return f"A {self.figures[0]} needs versus, for groups, or against, for models."
        if versus and not is_grouped:
            return "versus sets groups against other rows, so it needs group_by."
        if self.where is not None and not self.where.values.any():
            return "No row meets its where."
        return None

    def wording(self, scorer: Scorer, groups: Iterable[str], versus: Reference | None) -> str:
        """As in `recall of new minus old ≥ -0.05 by country where plan = pro`."""
        key = versus if isinstance(versus, dict) else {}
        other = " and ".join(f"{name} = {value}" for name, value in key.items()) or "the rest"
        bounds = zip("≥≤", self.bounds(scorer), strict=True)
        limits = [f"{sign} {bound:g}" for sign, bound in bounds if math.isfinite(bound)]
        words = [
            scorer.key,
            self.model and f"of {self.model}",
            self.against and f"minus {self.against}",
            versus and f"{'over' if self.figures == ['ratio'] else 'minus'} that of {other}",
            " and ".join(limits),
            self.relative and f"times that of {self.against}",
            groups and f"by {', '.join(groups)}",
            self.where is not None and f"where {' and '.join(self.where.headers)}",
        ]
        return " ".join(word for word in words if isinstance(word, str) and word)


class CheckRequest(CompareRequest):
    rules: Annotated[list[RuleFields], Field(min_length=1, max_length=MOST_RULES)]
    """The bounds that must hold."""

    @field_validator("rules", mode="before")
    @classmethod
    def _refuse_slips(cls, rules: Any) -> Any:
        for place, rule in enumerate(rules if isinstance(rules, list) else ()):
            if isinstance(rule, str):
                way_out = "To read rules from a file, write rules=@rules.json, or in Python give a pathlib.Path."
                raise Invalid("invalid_value", f"A rule is an object, not {quote(rule)}. {way_out}", "rules")
            for name in rule if isinstance(rule, dict) else ():
                if name not in RuleFields.model_fields:
                    hint = 'A metric\'s options go inside it: "metric": {"name": "recall", "threshold": 0.3}.'
                    detail = f"{RuleFields._unknown(name).detail} {hint}"
                    raise Invalid("unknown_field", detail, f"rules[{place}].{name}")
        return rules

    @model_validator(mode="before")
    @classmethod
    def _share_buckets(cls, document: Any) -> Any:
        """The request's buckets also cut the columns that only rules group by."""
        cuts = document.get("buckets")
        rules = document.get("rules")
        if not isinstance(cuts, dict) or not isinstance(rules, list):
            return document
        zone = document.pop("time_zone", None)
        used = set[str]()
        for rule in rules:
            if isinstance(rule, dict) and (names := cuts.keys() & (rule.get("group_by") or ())):
                used |= names
                rule.setdefault("date_order", document.get("date_order"))
                own = rule.get("buckets") or {}
                _cut(rule, {name: cuts[name] for name in names} | own if isinstance(own, dict) else own, zone)
        left = cuts.keys() - (used - set(document.get("group_by") or ()))
        _cut(document, {name: cuts[name] for name in left}, zone)
        return document

    def analyses(self) -> list[Analysis]:
        """Without `versus`, which here is a default for the rules, and needs no `group_by` of the request's."""
        return super(EvaluateRequest, self).analyses()

    def groups_of(self, rule: RuleFields) -> dict[str, Column]:
        return (self.group_by if rule.group_by is None else rule.group_by) or {}

    def versus_of(self, rule: RuleFields) -> Reference | None:
        return None if rule.against or rule.figures == ["value"] else rule.versus or self.versus

    def intervals(self) -> Intervals:
        """Always by each metric's own method, since no other is proven to hold its level."""
        given = self.interval.sent() if isinstance(self.interval, IntervalOptions) else {}
        given |= self.settings()
        return Intervals(
            **{name: given[name] for name in ("level", "resamples", "seed") if name in given}, is_verdict=True
        )

    def checked_rules(self, task: Task) -> list[Rule]:
        scorers = {scorer.key: scorer for scorer in (self.scorers(task) if self.metrics else None) or ()}
        rules = []
        for place, asked in enumerate(self.rules):
            field = f"rules[{place}]"
            groups = self.groups_of(asked)
            versus = self.versus_of(asked)
            if fault := asked.fault(has_models=self.has_models, is_grouped=bool(groups), versus=versus):
                raise Invalid("invalid_rule", f"{field}: {fault}", field)
            scorer = _scorer(asked.metric, task, scorers, field)
            if scorer.metric.directed:
                scorer = replace(scorer, direction=self.sent().get("better"))
            rule = Rule(
                asked.name or asked.wording(scorer, groups, versus),
                field,
                scorer,
                asked.figures[0],
                *asked.bounds(scorer),
                asked.where,
                groups,
                versus,
                [name for name in (asked.model, asked.against) if name],
                asked.evidence,
                asked.allow_inconclusive,
                asked.max_dropped,
                asked.relative,
            )
            if fault := asked.misdirection(scorer):
                raise rule.refusal("invalid_rule", fault)
            if fault := asked.impossibility(scorer):
                raise rule.refusal("impossible_rule", fault)
            if scorer.metric.alarms and asked.where and not groups:
                detail = "where would set some rows against the whole reference. To match them, add group_by on that"
                raise rule.refusal("invalid_rule", f"{detail} column. Put a range of time in the request's where.")
            if rule.needs_an_interval and not scorer.metric.interval:
                raise rule.lacks_an_interval()
            rules.append(rule)
        return rules

    def unused(self) -> list[errors.Notice]:
        named = [rule.metric for rule in self.rules]
        idle = [name for name in AnalysisFields.model_fields if name != "interval" and getattr(self, name)]
        idle += (
            ["versus"] if self.versus and not any(self.versus_of(rule) is self.versus for rule in self.rules) else []
        )
        idle += [name for name in OF_PAIRS if name in self.sent() and not any(rule.against for rule in self.rules)]
        if isinstance(self.interval, IntervalOptions) and self.interval.method != "auto":
            idle.append("interval.method")
        keys = (item.get("key", item.get("name")) if isinstance(item, dict) else item for item in self.metrics or ())
        idle += [f"The metric {key}" for key in keys if key not in named]
        return [errors.Notice("unused_option", f"{name} had no effect, since no rule uses it.") for name in idle]


class CheckScoresRequest(CheckRequest, CompareScoresRequest):
    """For a task whose rows hold scores that were computed elsewhere."""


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
    base = CheckScoresRequest if any(metric.directed for metric in task.metrics) else CheckRequest
    request = compose(f"Check{pascal_case(task.name)}Request", task.name, base, own, estimates=True)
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

    rows_needed: int | None
    """If inconclusive, about how many rows in place of `n` would settle it four times in five, were `value` true."""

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
