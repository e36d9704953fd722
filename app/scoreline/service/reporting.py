"""The rows of a report, prepared once however many of its parts score them, and set beside any earlier rows."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from typing import Any

import numpy as np

from scoreline.core.columns import Column
from scoreline.core.engine.declaration import Scorer
from scoreline.core.engine.evaluator import Analysis, Evaluation, score_models
from scoreline.core.engine.fields import infinity_as_missing
from scoreline.core.engine.groups import key_values
from scoreline.core.engine.observations import FoundLink
from scoreline.core.engine.prepared import LONE, Model, PreparedRows
from scoreline.core.engine.task import Task
from scoreline.core.errors import Invalid, Notice, TooLarge, quote
from scoreline.core.inference.baselines import Baseline
from scoreline.core.inference.intervals.analysis import Intervals
from scoreline.core.inference.versus import Versus
from scoreline.readers.times import Calendar
from scoreline.roles.columns import steady_columns
from scoreline.roles.references import with_reference
from scoreline.schemas.comparison import Contenders
from scoreline.schemas.report import SIDES, UNITS, ReportRequest
from scoreline.writers.plots.gallery import plot_of
from scoreline.writers.plots.look import THEMES, Look, Spec
from scoreline.writers.plots.scene import Plot, Scene, frame

PAIRED_OPTIONS = ("level", "permutations", "seed", "folds")


class ReportRows:
    def __init__(self, task: Task, body: ReportRequest) -> None:
        self.task = task
        self.body = body
        self.warnings = list[Notice]()
        self.sent_models: list[Model] = [LONE]
        inputs = body.inputs()
        if isinstance(body, Contenders) and body.has_models:
            inputs, self.sent_models = body.contenders()
        elif idle := [name for name in PAIRED_OPTIONS if getattr(body, name, None) is not None]:
            detail = (
                f"{idle[0]} applies to a comparison. Send models or model_by, or for one model, options of interval."
            )
            raise Invalid("conflicting_options", detail, idle[0])
        self.inputs = {name: value for name, value in inputs.items() if name not in body.own_fields}
        self.analyses = [each for each in body.analyses() if task.dummy or not isinstance(each, Baseline)]
        if any(isinstance(each, Versus) for each in self.analyses):
            detail = "A report sets each group against the rest. Leave versus out, or send it to /v1/evaluate."
            raise Invalid("conflicting_options", detail, "versus")
        self.intervals = [each for each in self.analyses if isinstance(each, Intervals)]
        self.prepared = PreparedRows.of(task, self.inputs, self.sent_models)
        self.models = self.prepared.models
        self.groups = self.prepared.groups

    def score(
        self, scorers: Sequence[Scorer] | None, analyses: Sequence[Analysis], *, by_group: bool = False
    ) -> Evaluation:
        """The first model."""
        first = replace(self.prepared, models=self.models[:1], observed=self.prepared.observed[:1])
        return score_models(first if by_group else replace(first, groups=None), scorers, analyses)[0]

    def plot(self, scorer: Scorer, *, by_group: bool) -> Spec:
        """Of every model, or of the first alone, with its band, where no other has what the picture needs."""
        plot = plot_of(scorer, is_grouped=by_group)
        scorers = plot.scorers(scorer)
        analyses = plot.analyses()
        if len(self.models) > 1:
            with suppress(Invalid):
                return drawn(
                    plot,
                    score_models(self.prepared if by_group else replace(self.prepared, groups=None), scorers, analyses),
                )
        return drawn(plot, [self.score(scorers, [*self.intervals, *analyses], by_group=by_group)])

    @contextmanager
    def optional(self, part: str) -> Iterator[None]:
        """A part that is refused leaves the rest of the report standing. Each cause is told once."""
        try:
            yield
        except (Invalid, TooLarge) as refusal:
            if not any(refusal.detail in notice.message for notice in self.warnings):
                self.warnings.append(Notice("skipped", f"Left out {part}. {refusal.detail}"))


def drawn(plot: Plot, evaluations: Sequence[Evaluation]) -> Spec:
    scene = Scene.of(evaluations, Look(THEMES["light"]))
    figure = plot.draw(scene)
    # The report states that once, as the table spells it.
    facts = [each for each in figure.facts if not each.startswith("positive class")]
    return frame(replace(figure, facts=facts), scene)


def drift_fields(scoring: ReportRows, over: Mapping[str, Column], reference: Mapping[str, Any]) -> dict[str, Any]:
    first = scoring.sent_models[0]
    own = first.inputs(scoring.task, scoring.inputs)
    # The columns of a long table are as long as all its models together.
    table = {} if "model_by" in reference or "table" not in reference else {"table": reference["table"]}
    reference = _rows_of(first.name, {name: held for name, held in reference.items() if name != "table"})
    current = {name: column if first.origin is None else column.take(first.origin) for name, column in over.items()}
    earlier = dict(reference.get("over", {}))
    for field in scoring.task.fields.predictions:
        if field in reference and field in own:
            current |= _by_name(own[field], field)
            earlier |= _by_name(reference[field], field)
    if not (names := [name for name in steady_columns(current) if name in earlier]):
        raise Invalid("unknown_column", "The two tables share no column but ids and times.", "reference")
    named = {name for name, value in own.items() if not isinstance(value, FoundLink)}
    sides = {name: name for name in SIDES if name in named}
    if unit := next((name for name in UNITS if name in named), None):
        sides["unit"] = unit
    # As in a request for drift alone, the ids and times that are not watched may tie the rows together.
    may_link = not scoring.body.independent and named.isdisjoint((*UNITS, "time", "count"))
    both = {"x": current, "reference": {"x": earlier}}
    found, notices = with_reference(both, Calendar.of(None, scoring.body.date_order), may_link=may_link)
    scoring.warnings += [each for each in notices if each.code == "dependent_rows"]
    links = found.keys() & {"unit", "time"}
    return {
        "x": {name: infinity_as_missing(current[name]) for name in names},
        "reference": {"x": {name: infinity_as_missing(earlier[name]) for name in names}}
        | table
        | {link: found["reference"][link] for link in links}
        | {side: reference[name] for side, name in sides.items() if name in reference},
        **{link: found[link] for link in links},
        **{side: own[name] for side, name in sides.items()},
        **({"missing": own["missing"]} if "missing" in own else {}),
    }


def _rows_of(model: str, reference: Mapping[str, Any]) -> Mapping[str, Any]:
    """A reference that is a long table too holds the other models' predictions as well."""
    if "model_by" not in reference:
        return reference
    names, places = key_values(reference["model_by"])
    if not len(rows := np.flatnonzero(np.array([str(name) == model for name in names])[places])):
        raise Invalid("empty", f"The reference has no row of the model {quote(model)}.", "reference")
    return {
        field: held.take(rows) if isinstance(held, Column) else {name: each.take(rows) for name, each in held.items()}
        for field, held in reference.items()
    }


def _by_name(column: Column, field: str) -> dict[str, Column]:
    """A matrix gives the columns that it was made of, and a column of lists none."""
    if column.is_flat:
        return {next(iter(column.headers), field): column}
    missing = column.missing
    return {
        name: Column(column.values[:, place], column.texts, None if missing is None else missing[:, place])
        for place, name in enumerate(column.headers if len(column.headers) > 1 else ())
    }
