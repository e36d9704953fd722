"""The body of a comparison, and its reply."""

import math
from collections.abc import Sequence
from dataclasses import replace
from functools import cache
from typing import TYPE_CHECKING, Annotated, Any, ClassVar, Literal

from pydantic import Field, create_model, model_validator

from scoreline.core.catalogue import find_scorer, scorer_named
from scoreline.core.engine.declaration import Scorer
from scoreline.core.engine.fields import KeyColumns, Keys
from scoreline.core.engine.prepared import Model, check_names
from scoreline.core.engine.rows import Inputs
from scoreline.core.engine.task import Task
from scoreline.core.errors import Invalid, quote
from scoreline.core.inference.comparison.compare import Verdict
from scoreline.core.inference.comparison.long_table import widen
from scoreline.schemas.analyses import Seed
from scoreline.schemas.overview import Overview
from scoreline.schemas.replies import Class, Counted, Key, Notice, Number, Reply, Result, RowTotals
from scoreline.schemas.requests import EvaluateRequest, ScoringRequest, compose
from scoreline.schemas.strict import Strict
from scoreline.schemas.tasks import FIELDS, pascal_case

if TYPE_CHECKING:
    import pyarrow as pa

LEAST_LEVEL = 0.5


class Named(Strict):
    name: Annotated[str | None, Field(min_length=1, max_length=200)] = None
    """What the reply calls the model. By default its place in the list, as in `model_1`."""

    @model_validator(mode="before")
    @classmethod
    def _refuse_a_bare_name(cls, item: Any) -> Any:
        if isinstance(item, str):
            detail = (
                f'Each of models says which field a column fills, as in {{"name": "new", "y_pred": {quote(item)}}}; '
                "in a query string, models.new.y_pred=<column> or models.new.y_score=<column>."
            )
            raise Invalid("invalid_type", detail, "models")
        return item


class Contenders(ScoringRequest):
    """A request that may hold several models. `models_field` gives the field that lists them."""

    predictions: ClassVar[tuple[str, ...]]

    model_by: Keys = None
    """Instead of `models`: the column of a long table that names each row's model."""

    pair_by: KeyColumns = None
    """With `model_by`: the columns that say which rows are the same case. In ranking, by default the query."""

    @model_validator(mode="before")
    @classmethod
    def _refuse_models_by_name(cls, document: Any) -> Any:
        models = document.get("models") if isinstance(document, dict) else None
        if isinstance(models, dict):
            detail = f"models is a list, whose order says which is a and which b: {_listed(cls.predictions[0])}."
            raise Invalid("invalid_type", detail, "models")
        return document

    @property
    def has_models(self) -> bool:
        return bool(self.model_fields_set & {"models", "model_by", "pair_by"})

    def contenders(self) -> tuple[Inputs, list[Model]]:
        """What the models share, and each one's own."""
        shared = dict(self.inputs())
        listed: list[Named] | None = shared.pop("models", None)
        model_by = shared.pop("model_by", None)
        pair_by = shared.pop("pair_by", {})
        if listed is None and model_by is not None:
            if "qrels" in shared:
                raise Invalid("conflict", "With qrels, send models, each with its own run or factors.", "model_by")
            return widen(shared, model_by, pair_by, self.predictions)
        if listed is None:
            detail = (
                f'Send "models": {_listed(self.predictions[0])}, which in a query string is '
                f"models.new.{self.predictions[0]}=<column>; or a long table with model_by and pair_by."
            )
            raise Invalid("missing_field", detail, "models")
        if model_by is not None or pair_by:
            raise Invalid("conflict", "Send either models, or a long table with model_by and pair_by.", "models")
        models = [
            Model(
                each.name or f"model_{number}", {name: value for name, value in each.sent().items() if name != "name"}
            )
            for number, each in enumerate(listed, 1)
        ]
        check_names([model.name for model in models], "models")
        for index, model in enumerate(models):
            if not model.own:
                detail = f"The model {quote(model.name)} has no predictions. It takes {', '.join(self.predictions)}."
                raise Invalid("missing_column", detail, "models", index)
        for name in self.predictions:
            if name in shared and all(name in model.own for model in models):
                raise Invalid("conflict", f"Every model has its own {name}, so leave out the one at the top.", name)
        return shared, models


def _listed(field: str) -> str:
    return f'[{{"name": "new", "{field}": ...}}, {{"name": "old", ...}}]'


class CompareRequest(Contenders, EvaluateRequest):
    level: Annotated[float | None, Field(ge=LEAST_LEVEL, lt=1)] = None
    """The level of the intervals of differences: by default that of `interval`, or else 0.95. A verdict needs
    `p_adjusted` to be at most 1 - level."""

    permutations: Annotated[int | None, Field(ge=1, lt=2**63)] = None
    """How many swaps a paired permutation test draws. By default as `permutation_test` says, or else 10,000, falling
    to 1,000 as the rows and models grow."""

    seed: Seed | None = None
    """The same seed gives the same swaps. By default that of `permutation_test` or `interval`, or else 0."""

    folds: Annotated[int | None, Field(ge=2, le=2**53)] = None
    """If the predictions come from k-fold cross-validation, k. The tests then judge the learners, and allow for the
    training rows that folds share."""

    def settings(self) -> dict[str, Any]:
        """What a request says of each model's own intervals and tests holds for the differences too."""
        sources = (each for each in (self.interval, self.permutation_test, self) if isinstance(each, Strict))
        given = {name: value for each in sources for name, value in each.sent().items()}
        if given.get("level", LEAST_LEVEL) < LEAST_LEVEL:
            detail = f"interval.level is {given['level']:g}, but a verdict needs a level of at least {LEAST_LEVEL}."
            raise Invalid("invalid_value", detail, "interval.level")
        return {name: given[name] for name in ("level", "permutations", "seed", "folds") if name in given}


class CompareScoresRequest(CompareRequest):
    """For a task whose rows hold scores that were computed elsewhere."""

    better: Literal["higher", "lower"] = "higher"
    """Which scores are the better ones."""

    repeats: Annotated[int | None, Field(ge=1, le=2**53)] = None
    """With `folds`: the rows are the scores of the folds of a cross-validation that was repeated so many times."""

    def settings(self) -> dict[str, Any]:
        """With `folds`, the rows are the scores of folds unless `unit` says that they are those of cases."""
        if self.repeats and not self.folds:
            raise Invalid("missing_option", "repeats needs folds, the k of each k-fold cross-validation.", "folds")
        are_cases = not self.repeats and "unit" in self.sent()
        return super().settings() | ({"repeats": self.repeats or 1} if self.folds and not are_cases else {})

    def scorers(self, task: Task) -> list[Scorer]:
        """By default, the first metric that follows the scores."""
        usual = next(metric for metric in task.metrics if metric.directed)
        asked = super().scorers(task) or [find_scorer(usual.name)]
        return [replace(each, direction=self.better) if each.metric.directed else each for each in asked]


@cache
def models_field(task: Task) -> Any:
    fields = FIELDS[task.name]
    title = pascal_case(task.name)
    own: dict[str, Any] = {
        name: (fields.model_fields[name].annotation, fields.model_fields[name]) for name in fields.predictions
    }
    model: Any = create_model(f"{title}Model", __base__=Named, __doc__="One model's predictions.", **own)
    model.spellings = fields.spellings
    described = Field(None, description="The models, each with its predictions for the same rows.")
    return list[model] | None, described


@cache
def compare_request(task: Task) -> type[CompareRequest]:
    fields = FIELDS[task.name]
    title = pascal_case(task.name)
    if not fields.predictions:
        raise Invalid("wrong_task", f"{task.name} has no models to compare. Use /v1/evaluate/{task.name}.")
    base = CompareScoresRequest if any(metric.directed for metric in task.metrics) else CompareRequest
    request = compose(f"Compare{title}Request", task.name, base, {"models": models_field(task)})
    request.predictions = fields.predictions
    return request


def comparison_example(task: Task) -> dict[str, Any]:
    """The task's example, against a model whose predictions are in reverse order."""
    fields = FIELDS[task.name]
    own = {name: value for name, value in fields.example.items() if name in fields.predictions}
    models = [{"name": "new", **own}, {"name": "old", **{name: value[::-1] for name, value in own.items()}}]
    return {**{name: value for name, value in fields.example.items() if name not in own}, "models": models}


class ModelResults(Reply):
    name: str
    metrics: dict[str, Result]


class Difference(Reply):
    """One metric for one pair of models."""

    metric: str
    a: str
    b: str
    difference: Number
    """a minus b."""

    low: Number
    """With `high`, the differences that the test does not reject, before any adjustment. Null where unbounded."""

    high: Number
    p_value: Number
    """Two-sided and paired."""

    p_adjusted: Number
    """By Holm's method, over this metric's pairs; in a group, over its pairs in all the groups."""

    method: str
    """`paired_t`, `mcnemar`, `delong`, `mover` or `permutation`."""

    verdict: Verdict
    rows_needed: int | None
    """If inconclusive, about how many rows in all would settle it four times in five, were the difference true."""

    n_fixed: int | None
    """With `mcnemar`, the rows that a gets right and b wrong."""

    n_broken: int | None
    """Those that a gets wrong and b right."""

    warnings: list[Notice]


class CompareGroup(RowTotals):
    key: Key
    models: list[ModelResults]
    differences: list[Difference]


class CompareOptions(Reply):
    level: float
    permutations: int
    seed: int


class CompareReply(Counted):
    labels: list[Class] | None = None
    """The classes, in the order of per-class results."""

    options: CompareOptions
    warnings: list[Notice]
    differences: list[Difference]
    """For each metric, each pair of models in the order sent."""

    models: list[ModelResults]
    groups: Sequence[CompareGroup] | None = None
    """The slices, sorted by key."""

    def leaderboard(self) -> "pa.Table":
        """For each metric on all the rows, the models from best to worst, with the ranks that the verdicts allow."""
        import pyarrow as pa

        return pa.Table.from_pylist([row for key in self.models[0].metrics for row in self._standings(key)])

    def _standings(self, key: str) -> list[dict[str, object]]:
        scorer = scorer_named(key)
        sign = {"higher": -1, "lower": 1, None: 0}[scorer.better if scorer else None]

        def standing(model: ModelResults) -> tuple[float, ...]:
            result = model.metrics[key]
            return (result.rank.low, sign * (result.value or 0), result.rank.high) if result.rank else (math.inf,)

        rows: list[dict[str, object]] = []
        for model in sorted(self.models, key=standing):
            result = model.metrics[key]
            row = {"metric": key, "model": model.name, "value": result.value}
            ends = {
                end: getattr(result.interval, end, None)
                for end in ("low", "high")
                if "interval" in result.model_fields_set
            }
            rows.append(row | ends | {f"rank_{end}": getattr(result.rank, end, None) for end in ("low", "high")})
        return rows

    def _overview(self) -> Overview:
        table = self.table()
        filled = [name for name in table.column_names if table[name].null_count < len(table)]
        return Overview([], [self.leaderboard(), table.select(filled)], self._notices())

    def _notices(self) -> list[tuple[str, Notice]]:
        return [*super()._notices(), *((each.metric, notice) for each in self.differences for notice in each.warnings)]
