"""The bodies of the scoring routes, composed from a task's fields and the catalogue."""

from functools import cache
from typing import Annotated, Any, ClassVar, TypeVar, cast

from pydantic import Field, InstanceOf, create_model

from scoreline.core.catalogue import TASKS, find_scorer
from scoreline.core.columns import Role
from scoreline.core.engine.declaration import Metric, Scorer
from scoreline.core.engine.evaluator import Analysis
from scoreline.core.engine.fields import KeyColumns
from scoreline.core.engine.rows import VARIABLE, Inputs
from scoreline.core.engine.task import Task
from scoreline.core.errors import Invalid, quote, suggest
from scoreline.core.inference.intervals.analysis import Intervals
from scoreline.core.inference.versus import Versus
from scoreline.core.limits import METRICS
from scoreline.core.own_metrics import Better, PythonMetric, own_metric
from scoreline.schemas.analyses import AnalysisFields, Reference
from scoreline.schemas.estimates import EstimateFields
from scoreline.schemas.grouping import Grouping, ReadingFields
from scoreline.schemas.strict import NO_SOURCE, Strict
from scoreline.schemas.tasks import FIELDS, option_fields, options_model, pascal_case

NAMED_ONLY = frozenset({"count", "unit", "time", "model_by"})
"""Columns that change the meaning of every other, and so are never taken from a table by their name alone."""


class ScoringRequest(ReadingFields, AnalysisFields):
    implied: ClassVar[frozenset[str]]
    """The fields that, when left out, mean the table's column of the same name."""

    option_names: ClassVar[frozenset[str]] = frozenset()
    """The fields that are options of the one metric that the route names."""

    def inputs(self) -> Inputs:
        inputs = self.sent(but=self.option_names)
        for name, column in inputs.pop("variables", {}).items():
            inputs[VARIABLE + name] = column
        return inputs

    def options(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in self.option_names & self.model_fields_set}


Request = TypeVar("Request", bound=ScoringRequest)


class Variables(Strict):
    variables: KeyColumns = None
    """Arrays that a formula reads, by name. Any other name in it means the table's column."""


class OwnItem(Strict):
    """A caller's own metric, as an item of `metrics`."""

    spellings: ClassVar[dict[str, str]] = {"name": "key"}

    formula: str | InstanceOf[PythonMetric]
    key: Annotated[str, Field(min_length=1, max_length=200)] = "formula"
    better: Better = None
    bounds: Annotated[list[float | None], Field(min_length=2, max_length=2)] | None = None

    def scorer(self, task: Task) -> Scorer:
        low, high = self.bounds or (None, None)
        if low is not None and high is not None and low >= high:
            raise Invalid("invalid_value", "bounds takes the least value and then the greatest.", "bounds")
        return Scorer(self.key, own_metric(task, self.key, self.formula, self.better, (low, high)), {})


class Selection(Variables):
    metrics: Annotated[list[Any] | None, Field(min_length=1)] = None
    """The metrics to score: names, objects with `name`, options and a `key`, or objects with a `formula`, a `key`,
    `better` and `bounds`. By default, a useful set."""

    def scorers(self, task: Task) -> list[Scorer] | None:
        if self.metrics is None:
            return None
        METRICS.check(len(self.metrics), "metrics")
        scorers: dict[str, Scorer] = {}
        for item in self.metrics:
            scorer = scorer_of(item, task)
            if scorer.key in scorers:
                detail = f"Two results would have the key {quote(scorer.key)}. Give one of them a key of its own."
                raise Invalid("repeated_key", detail, "metrics")
            scorers[scorer.key] = scorer
        return list(scorers.values())


class EvaluateRequest(ScoringRequest, Grouping, Selection):
    versus: Reference | None = None
    """With `group_by`, what to set each group against: `rest`, or a group's key such as `{"race": "A"}`."""

    def analyses(self) -> list[Analysis]:
        analyses = super().analyses()
        if self.versus is None:
            return analyses
        if not self.group_by:
            raise Invalid("missing_field", "versus sets groups against other rows, so it needs group_by.", "group_by")
        return [
            *analyses,
            Versus(self.versus, next((each for each in analyses if type(each) is Intervals), Intervals())),
        ]


def scorer_of(item: object, task: Task) -> Scorer:
    options = dict(item) if isinstance(item, dict) else {"name": item}
    if options.get("formula") is not None:
        return OwnItem.model_validate(options).scorer(task)
    name = options.pop("name", None)
    key = options.pop("key", None)
    if not isinstance(name, str) or not isinstance(key, str | None) or not 0 < len(key or name) <= 200:
        detail = 'Each of metrics is a name, or an object such as {"name": "fbeta", "beta": 2, "key": "f2"}.'
        raise Invalid("invalid_type", detail, "metrics")
    scorer = find_scorer(name, task)
    if scorer.metric.task != task.name:
        detail = (
            f"{name} belongs to {scorer.metric.task}, not {task.name}. Send it to /v1/evaluate/{scorer.metric.task}."
        )
        if cut := task.find(f"{name}_at_k"):
            detail = f"{name} belongs to {scorer.metric.task}. In {task.name}, ask for {cut.key} or {name}@10."
        elif hint := suggest(name, task.scorers):
            detail = f"{name} belongs to {scorer.metric.task}, not {task.name}.{hint}"
        raise Invalid("wrong_task", detail, "metrics")
    for field in sorted(options.keys() & FIELDS[task.name].model_fields.keys() - scorer.metric.options.keys()):
        if options.pop(field) is not None:
            detail = (
                f"{name} has no {field} of its own. At the top of the request, it serves every metric that uses it."
            )
            raise Invalid("unknown_field", detail, field)
    return scorer.given(options_model(scorer.metric).model_validate(options).sent() if options else {}, key)


def shared_option_fields(task: str) -> dict[str, Any]:
    shared = FIELDS[task].shared_options
    owners = (metric for metric in TASKS[task].metrics if metric.options.keys() & shared)
    return {name: field for metric in owners for name, field in option_fields(metric).items() if name in shared}


def compose(
    name: str, task: str, base: type[Request], fields: dict[str, Any] | None = None, *, estimates: bool = False
) -> type[Request]:
    """A request model with the task's fields first, then `fields`, then those of `base`."""
    if issubclass(base, Selection):
        fields = {**shared_option_fields(task), **(fields or {})}
    bases: tuple[type[Any], ...] = (
        *([EstimateFields] if estimates and TASKS[task].truth_model else []),
        base,
        FIELDS[task],
    )
    model = cast(type[Request], create_model(name, __base__=bases, __cls_kwargs__=NO_SOURCE, **(fields or {})))
    columns = {
        name for name, field in model.model_fields.items() if any(isinstance(note, Role) for note in field.metadata)
    }
    model.implied = frozenset(columns - NAMED_ONLY - TASKS[task].fields.named_only)
    if issubclass(base, Selection):
        model.advice = model.advice | {
            option: f'It is an option of a metric: "metrics": [{{"name": "{metric.name}", "{option}": ...}}].'
            for metric in reversed(TASKS[task].metrics)
            for option in metric.options
        }
    return model


@cache
def metric_request(metric: Metric, base: type[ScoringRequest] = ScoringRequest) -> type[ScoringRequest]:
    """The columns and the metric's options, flat. An option that the task has too, such as pos_label, is the task's."""
    own = {name: field for name, field in option_fields(metric).items() if name not in FIELDS[metric.task].model_fields}
    model = compose(
        f"{pascal_case(metric.name)}{base.__name__.removeprefix('Scoring')}", metric.task, base, own, estimates=True
    )
    model.implied &= {*metric.columns, *TASKS[metric.task].fields.always_implied}
    model.option_names = frozenset(own)
    model.advice = model.advice | {
        "group_by": f"Slices come from /v1/evaluate/{metric.task}, with this metric in metrics."
    }
    return model


@cache
def evaluate_request(task: Task) -> type[EvaluateRequest]:
    return compose(f"Evaluate{pascal_case(task.name)}Request", task.name, EvaluateRequest, estimates=True)


def example_of(metric: Metric) -> dict[str, Any]:
    """A body on which the metric gives an answer."""
    shared = {name: value for name, value in FIELDS[metric.task].example.items() if name in metric.columns}
    return {name: value for name, value in {**shared, **metric.example}.items() if value is not None}
