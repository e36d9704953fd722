"""The help of a verb, from its declaration and its request's fields."""

import shutil
import textwrap
from typing import Any

from scoreline.core.catalogue import TASKS
from scoreline.readers.parameters import TABLE_OPTIONS
from scoreline.service.verb import Verb

MARGIN = 22
GRAMMAR = {
    "TABLE": "A CSV, Parquet, Arrow, Excel, JSON or JSON Lines file, or - for standard input.",
    "FIELD=VALUE": "A field of the request, as in a query string: y_true=label metrics=roc_auc,f1 interval.level=0.9",
    "FIELD=@FILE": "A field from a file, such as qrels=@qrels.txt. request=@FILE reads many: JSON, YAML or TOML.",
    "output=PATH": "A file to write in place of printing, in the format of its suffix. It may be repeated.",
}
STATUS = "Exit status: 0; 1 for a check that did not pass; 2 for a refusal; 3 for a fault in Scoreline."


def manual(verb: Verb[Any, Any], name: str | None) -> str:
    """With the `name` of a task or a metric, it lists the fields that the verb takes for it."""
    head = " ".join(filter(None, ["scoreline", verb.name, name or verb.subject.upper()]))
    formats = ", ".join(sorted(verb.formats, key=lambda each: each != "text"))
    sections = [
        f"usage: {head} [TABLE] [FIELD=VALUE ...]",
        verb.summary,
        _listed(GRAMMAR | {"format=NAME": f"What to print: {formats}. The first is the default."}),
    ]
    if verb.request and name is None:
        names = {task.name: ", ".join(metric.name for metric in task.metrics) for task in TASKS.values()}
        sections.append(f"Tasks: {', '.join(names)}." if verb.subject == "task" else f"Metrics:\n{_listed(names)}")
        sections.append(f"{head} --help lists the fields that it takes.")
    else:
        fields = verb.request(verb.find(name or "")).model_fields if verb.request else {}
        described = {field.alias or key: (field.description or "").replace("`", "") for key, field in fields.items()}
        sections.append(f"Fields:\n{_listed(described | TABLE_OPTIONS)}")
    return "\n\n".join([*sections, STATUS]) + "\n"


def _listed(entries: dict[str, str]) -> str:
    width = min(max(shutil.get_terminal_size().columns, 60), 120)
    return "\n".join(
        textwrap.fill(f"  {name:{MARGIN - 3}} {' '.join(text.split())}", width, subsequent_indent=" " * MARGIN)
        for name, text in entries.items()
    )
