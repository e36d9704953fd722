"""The route that draws an entry."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial

from fastapi import APIRouter, Request, Response

from scoreline.core import work
from scoreline.core.catalogue import ENTRIES, TASKS, find_call
from scoreline.core.engine.evaluator import Evaluation, evaluate
from scoreline.core.engine.scorers import Call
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


def answer_plot(call: Call, upload: Upload) -> Response:
    kind = _format([value for name, value in upload.query if name == "format"])
    work.expect(kind.seconds, "a picture")
    upload = replace(upload, query=[pair for pair in upload.query if pair[0] != "format"])
    body = read(upload, plot_request(call.entry))
    call = call.given(body.options())
    plot = plot_of(call, is_grouped=bool(body.group_by))
    if plot.has_intervals and (body.group_by or body.has_models) and "interval" not in body.model_fields_set:
        body.interval = True
    scene = Scene.of(_evaluations(body, plot, call), body.look())
    return Response(kind.write(frame(plot.draw(scene), scene), body.zoom), headers=HEADERS, media_type=kind.media_type)


def _evaluations(body: PlotRequest, plot: Plot, call: Call) -> dict[str | None, Evaluation]:
    task, calls, additions = TASKS[call.entry.task], plot.calls(call), [*body.additions(), *plot.additions()]
    if not (isinstance(body, Contenders) and body.has_models):
        return {None: evaluate(task, body.inputs(), calls, additions)}
    shared, models = body.contenders()
    return dict(
        zip((model.name for model in models), evaluate_each(task, shared, models, calls, additions), strict=True)
    )


def _format(names: list[str]) -> Format:
    name = only_value("format", names) if names else "svg"
    if name not in FORMATS:
        raise Invalid("invalid_option", f"There is no format {quote(name)}. Use {', '.join(FORMATS)}.", "format")
    return FORMATS[name]


async def draw(request: Request) -> Response:
    return await respond(request, partial(answer_plot, find_call(request.path_params["name"])))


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
        summary="Draw one entry by any of its names",
        description="An entry that gives one number is drawn across `group_by` or `models`, with its intervals.",
        parameters=[name_parameter("An entry's name or alias.", "f1_macro"), choice],
        request=None,
        example={**FIELDS["classification"].example, "group_by": {"site": ["a", "b", "a", "b", "a", "b"]}},
        reply=replies,
    )
    for entry in ENTRIES:
        if entry.name in PLOTS:
            yield Operation(
                path=f"/v1/plots/{entry.name}",
                id=f"plot_{entry.name}",
                tag="plots",
                summary=f"Draw {entry.name}",
                description=entry.description,
                task=entry.task,
                parameters=[choice],
                request=plot_request(entry),
                example=example_of(entry),
                reply=replies,
            )
