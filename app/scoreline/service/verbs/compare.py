"""The verb that compares models."""

from collections.abc import Iterator

from scoreline.core.catalogue import TASKS, find_task
from scoreline.core.engine.task import Task
from scoreline.core.inference.comparison.compare import Comparison, compare
from scoreline.schemas.comparison import CompareReply, CompareRequest, compare_request, comparison_example
from scoreline.schemas.tasks import FIELDS
from scoreline.service.typed import typed
from scoreline.service.verb import Operation, Verb, on_task
from scoreline.writers.comparisons import comparison_document, comparison_table, comparison_warnings, model_values
from scoreline.writers.formats import as_json
from scoreline.writers.prometheus import key_names
from scoreline.writers.tables import table_formats


def _run(task: Task, body: CompareRequest) -> Comparison:
    scorers = body.scorers(task)
    analyses = body.analyses()
    return compare(task, *body.contenders(), scorers, analyses, **body.settings())


def _operations() -> Iterator[Operation]:
    for task in TASKS.values():
        if FIELDS[task.name].predictions:
            yield Operation(
                path=f"/v1/compare/{task.name}",
                id=f"compare_{task.name}",
                tag="compare",
                summary=f"Compare {task.name} models",
                description="Several models on the same rows, with a paired test and a verdict for each difference.",
                task=task.name,
                request=compare_request(task),
                example=comparison_example(task),
                reply=CompareReply,
            )


VERB: Verb[Task, Comparison] = Verb(
    name="compare",
    summary="Compare models on the same rows, with a paired test and a verdict for each difference.",
    path="/v1/compare/{task}",
    find=find_task,
    request=compare_request,
    prepare=on_task(compare_request, _run),
    formats={
        "json": as_json(comparison_document),
        **table_formats(
            comparison_table, comparison_warnings, model_values, lambda each: key_names(each.evaluations[0])
        ),
    },
    typed=typed(CompareReply, comparison_document, comparison_table),
    operations=_operations,
)
