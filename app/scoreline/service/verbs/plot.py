"""The verb that draws a metric."""

from collections.abc import Iterator
from functools import partial
from typing import NamedTuple

from scoreline.core.catalogue import TASKS, find_scorer
from scoreline.core.engine.declaration import Scorer
from scoreline.core.engine.evaluator import evaluate_models
from scoreline.core.engine.groups import Groups
from scoreline.core.engine.prepared import LONE
from scoreline.core.engine.task import Task
from scoreline.core.limits import PLOT_MARKS, PLOT_SERIES
from scoreline.datasets.backend import Backend
from scoreline.readers.document import read_document, validated
from scoreline.readers.payload import Payload
from scoreline.roles.requests import completed
from scoreline.schemas.comparison import Contenders
from scoreline.schemas.plots import PlotRequest, plot_request, task_plot_request
from scoreline.schemas.requests import example_of, scorer_of
from scoreline.schemas.tasks import FIELDS
from scoreline.service.verb import Job, Operation, Verb, name_parameter
from scoreline.writers.formats import ENCODER, Format
from scoreline.writers.plots.gallery import pictured, plot_of
from scoreline.writers.plots.look import THEMES, Look, Spec
from scoreline.writers.plots.renderer import as_png, as_svg
from scoreline.writers.plots.scene import Plot, Scene, frame
from scoreline.writers.plots.slices import LeaderboardPlot, is_time

SITES = {"site": ["a", "b", "a", "b", "a", "b"]}
HEADERS = {"Content-Security-Policy": "default-src 'none'; sandbox", "X-Content-Type-Options": "nosniff"}


class Drawing(NamedTuple):
    spec: Spec
    zoom: float
    n: int | None = None


FORMATS: dict[str, Format[Drawing]] = {
    "svg": Format("image/svg+xml", lambda drawing: as_svg(ENCODER.encode(drawing.spec)), HEADERS),
    "png": Format("image/png", lambda drawing: as_png(as_svg(ENCODER.encode(drawing.spec)), drawing.zoom), HEADERS),
    "vega-lite": Format("application/json", lambda drawing: ENCODER.encode(drawing.spec), HEADERS),
}


def _request(subject: Scorer | Task) -> type[PlotRequest]:
    return task_plot_request(subject) if isinstance(subject, Task) else plot_request(subject.metric)


def _prepare(subject: Scorer | Task, payload: Payload, backend: Backend) -> Job[Drawing]:
    model = _request(subject)
    body = validated(read_document(payload, model), model)
    scorer = scorer_of(body.sent()["metric"], subject) if isinstance(subject, Task) else subject.given(body.options())
    plot = plot_of(scorer, is_grouped=bool(body.group_by))
    has_rows = body.group_by or body.has_models or isinstance(plot, LeaderboardPlot)
    if plot.has_intervals and has_rows and "interval" not in body.model_fields_set:
        body.interval = True
    body = completed(TASKS[scorer.metric.task], body, payload.account, plot.scorers(scorer))
    return Job(partial(_draw, body, plot, scorer), body)


def _draw(body: PlotRequest, plot: Plot, scorer: Scorer) -> Drawing:
    # Groups that no picture has room for are refused before they are scored.
    # Columns of several lengths are left for the evaluation to refuse.
    if body.group_by and len(set(map(len, body.group_by.values()))) == 1:
        groups = Groups.crossing(body.group_by)
        has_times = any(is_time(key.values) for key in groups.columns.values())
        (PLOT_MARKS if has_times else PLOT_SERIES).check(len(groups), "group_by")
    shared, models = body.contenders() if isinstance(body, Contenders) and body.has_models else (body.inputs(), [LONE])
    analyses = [*body.analyses(), *plot.analyses()]
    evaluations = evaluate_models(TASKS[scorer.metric.task], shared, models, plot.scorers(scorer), analyses)
    scene = Scene.of(evaluations, Look(THEMES[body.theme], body.title, body.width, body.height, body.wrap))
    return Drawing(frame(plot.draw(scene), scene), body.zoom, evaluations[0].n)


def _operations() -> Iterator[Operation]:
    choice = {
        "name": "format",
        "in": "query",
        "description": "`svg` (the default), `png`, or `vega-lite` for the specification that both are drawn from.",
        "schema": {"type": "string", "enum": list(FORMATS)},
    }
    replies = {
        "image/svg+xml": {"type": "string"},
        "image/png": {"type": "string", "format": "binary"},
        "application/json": {"type": "object", "additionalProperties": True},
    }
    operation = partial(Operation, tag="plots", parameters=[choice], reply=replies)
    yield operation(
        path="/v1/plots/{name}",
        id="plot_metric",
        summary="Draw one metric by any of its names",
        description="A metric that gives one number is drawn across `group_by` or `models`, with its intervals.",
        parameters=[name_parameter("A metric's name or alias.", "f1_macro"), choice],
        request=None,
        example={**FIELDS["classification"].example, "group_by": SITES},
    )
    for task in (task for task in TASKS.values() if task.fields.operands):
        example = task.fields.example
        yield operation(
            path=f"/v1/plots/{task.name}",
            id=f"plot_{task.name}",
            summary=f"Draw a formula of {task.name}",
            description="It is drawn across `group_by` or `models`, with its intervals.",
            task=task.name,
            request=task_plot_request(task),
            example={**example, "metric": {"formula": f"mean({task.fields.operands[0]})"}, "group_by": SITES},
        )
    for metric in pictured():
        yield operation(
            path=f"/v1/plots/{metric.name}",
            id=f"plot_{metric.name}",
            summary=f"Draw {metric.name}",
            description=metric.description,
            task=metric.task,
            request=plot_request(metric),
            example=example_of(metric),
        )


VERB: Verb[Scorer | Task, Drawing] = Verb(
    name="plot",
    summary="Draw a curve or a matrix, or any metric across groups or models.",
    path="/v1/plots/{name}",
    find=lambda name: TASKS[name] if name in TASKS else find_scorer(name),
    request=_request,
    prepare=_prepare,
    formats=FORMATS,
    operations=_operations,
)
