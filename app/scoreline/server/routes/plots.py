"""The route that draws a metric."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial

from fastapi import APIRouter, Request, Response

from scoreline.core import work
from scoreline.core.catalogue import METRICS, TASKS, find_scorer
from scoreline.core.engine.evaluator import Evaluation, evaluate
from scoreline.core.engine.scorers import Scorer
from scoreline.core.errors import Invalid, quote
from scoreline.core.inference.comparison.compare import evaluate_each
from scoreline.readers.document import read
from scoreline.readers.parameters import only_value
from scoreline.readers.upload import Upload
from scoreline.schemas.comparison import Contenders
from scoreline.schemas.plots import PlotRequest, plot_request
from scoreline.schemas.requests import example_of
from scoreline.schemas.tasks import FIELDS
from scoreline.server.openapi.operation import Operation, name_parameter
from scoreline.server.running import respond
from scoreline.writers.plots.formats import FORMATS, Format
from scoreline.writers.plots.framing import frame
from scoreline.writers.plots.gallery import PLOTS, plot_of
from scoreline.writers.plots.scene import Plot, Scene

HEADERS = {"Content-Security-Policy": "default-src 'none'; sandbox", "X-Content-Type-Options": "nosniff"}

router = APIRouter()


def answer_plot(scorer: Scorer, upload: Upload) -> Response:
    kind = _format([value for name, value in upload.query if name == "format"])
    work.expect(kind.seconds, "a picture")
    upload = replace(upload, query=[pair for pair in upload.query if pair[0] != "format"])
    body = read(upload, plot_request(scorer.metric))
    scorer = scorer.given(body.options())
    plot = plot_of(scorer, is_grouped=bool(body.group_by))
    if plot.has_intervals and (body.group_by or body.has_models) and "interval" not in body.model_fields_set:
        body.interval = True
    scene = Scene.of(_evaluations(body, plot, scorer), body.look())
    return Response(kind.write(frame(plot.draw(scene), scene), body.zoom), headers=HEADERS, media_type=kind.media_type)


def _evaluations(body: PlotRequest, plot: Plot, scorer: Scorer) -> dict[str | None, Evaluation]:
    task, scorers, analyses = TASKS[scorer.metric.task], plot.scorers(scorer), [*body.analyses(), *plot.analyses()]
    if not (isinstance(body, Contenders) and body.has_models):
        return {None: evaluate(task, body.inputs(), scorers, analyses)}
    shared, models = body.contenders()
    return dict(
        zip((model.name for model in models), evaluate_each(task, shared, models, scorers, analyses), strict=True)
    )


def _format(names: list[str]) -> Format:
    name = only_value("format", names) if names else "svg"
    if name not in FORMATS:
        raise Invalid("invalid_option", f"There is no format {quote(name)}. Use {', '.join(FORMATS)}.", "format")
    return FORMATS[name]


async def draw(request: Request) -> Response:
    return await respond(request, partial(answer_plot, find_scorer(request.path_params["name"])))


router.add_route("/v1/plots/{name}", draw, ["POST"])


def operations() -> Iterator[Operation]:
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
    yield Operation(
        path="/v1/plots/{name}",
        id="plot_metric",
        tag="plots",
        summary="Draw one metric by any of its names",
        description="A metric that gives one number is drawn across `group_by` or `models`, with its intervals.",
        parameters=[name_parameter("A metric's name or alias.", "f1_macro"), choice],
        request=None,
        example={**FIELDS["classification"].example, "group_by": {"site": ["a", "b", "a", "b", "a", "b"]}},
        reply=replies,
    )
    for metric in METRICS:
        if metric.name in PLOTS:
            yield Operation(
                path=f"/v1/plots/{metric.name}",
                id=f"plot_{metric.name}",
                tag="plots",
                summary=f"Draw {metric.name}",
                description=metric.description,
                task=metric.task,
                parameters=[choice],
                request=plot_request(metric),
                example=example_of(metric),
                reply=replies,
            )
