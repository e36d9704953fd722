"""A report for a terminal: its summary, and the figures that it rests on."""

from textwrap import fill
from typing import Any

from scoreline.core.errors import Notice
from scoreline.writers.report.findings import findings
from scoreline.writers.report.parts import Report
from scoreline.writers.report.wording import remarkable
from scoreline.writers.tables import with_warnings
from scoreline.writers.text import aligned

WIDTH = 100


def as_text(report: Report) -> bytes:
    keys = [*report.headline, *report.others]
    results = [report.scored.metrics[key] for key in keys]
    ends = {end: [getattr(each.interval, end, None) for each in results] for end in ("low", "high")}
    table: dict[str, list[Any]] = {
        "metric": keys,
        "value": [each.value for each in results],
        **ends,
        "baseline": [each.baseline for each in results],
    }
    paragraphs = [
        *(fill(each.text, WIDTH) + "\n" for each in findings(report)),
        *([aligned(table)] if keys else []),
    ]
    notices = [
        (key, Notice(each.code, each.message))
        for key, result in zip(keys, results, strict=True)
        for each in remarkable(result.warnings)
    ]
    return with_warnings("\n".join(paragraphs), [*(("", each) for each in report.warnings), *notices])
