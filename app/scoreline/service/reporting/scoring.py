"""The rows of a report. They are aligned and sorted once, however many of its parts score them."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace

from scoreline.core.engine.declaration import Scorer
from scoreline.core.engine.evaluator import Analysis, Evaluation, score_models
from scoreline.core.engine.prepared import LONE, Model, PreparedRows
from scoreline.core.engine.task import Task
from scoreline.core.errors import Invalid, Notice, TooLarge
from scoreline.core.inference.baselines import Baseline
from scoreline.core.inference.intervals.analysis import Intervals
from scoreline.core.inference.versus import Versus
from scoreline.schemas.comparison import Contenders
from scoreline.schemas.report import ReportRequest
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
        if isinstance(body, Contenders) and body.model_fields_set & {"models", "model_by", "pair_by"}:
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
    scene = Scene.of({each.model.name or None: each for each in evaluations}, Look(THEMES["light"]))
    figure = plot.draw(scene)
    # The report states that once, as the table spells it.
    facts = [each for each in figure.facts if not each.startswith("positive class")]
    return frame(replace(figure, facts=facts), scene)
