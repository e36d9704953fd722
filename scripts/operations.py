"""The tables of docs/reference/operations.md, from their declarations."""

import re
from collections.abc import Iterator
from pathlib import Path

from prometheus_client.metrics import MetricWrapperBase
from pydantic import ByteSize

from scoreline.core import limits
from scoreline.server import monitoring
from scoreline.server.settings import PREFIX, Settings

PAGE = Path(__file__).resolve().parent.parent / "docs" / "reference" / "operations.md"


def settings() -> Iterator[tuple[str, ...]]:
    yield "Variable", "Default", "Meaning"
    for name, field in Settings.model_fields.items():
        default = field.default.human_readable() if isinstance(field.default, ByteSize) else field.default
        shown = "unset" if default in (None, ()) else f"`{str(default).replace('.0M', 'M').replace('True', 'true')}`"
        yield f"`{PREFIX}{name.upper()}`", shown, field.description or ""


def fixed_limits() -> Iterator[tuple[str, ...]]:
    yield "At most", "Way out"
    for limit in vars(limits).values():
        if isinstance(limit, limits.Limit):
            yield f"{limit.most:,} {limit.what}", limit.way_out


def series() -> Iterator[tuple[str, ...]]:
    yield "Series", "Labels", "Meaning"
    for metric in vars(monitoring).values():
        if isinstance(metric, MetricWrapperBase):
            (family,) = metric.describe()
            name = family.name + ("_total" if family.type == "counter" else "")
            yield f"`{name}`", ", ".join(metric._labelnames), family.documentation


def current_page() -> str:
    def table(match: re.Match[str]) -> str:
        header, *rows = {"settings": settings, "limits": fixed_limits, "series": series}[match[2]]()
        return match[1] + "".join(f"| {' | '.join(row)} |\n" for row in (header, ["---"] * len(header), *rows))

    return re.sub(
        r"(<!-- generated: (\w+) -->\n).*?(?=<!-- end -->)", table, PAGE.read_text(encoding="utf-8"), flags=re.DOTALL
    )
