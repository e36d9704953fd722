"""The tables of docs/operations.md, from their declarations. `python -m tests.service.manual` rewrites them."""

import re

from prometheus_client.metrics import MetricWrapperBase
from pydantic import ByteSize

from app.core import limits
from app.routes.guards import monitoring
from app.settings import PREFIX, Settings
from tests.servers import ROOT

PAGE = ROOT / "docs" / "operations.md"


def settings():
    yield "Variable", "Default", "Meaning"
    for name, field in Settings.model_fields.items():
        default = field.default.human_readable() if isinstance(field.default, ByteSize) else field.default
        shown = "unset" if default in (None, ()) else f"`{str(default).replace('.0M', 'M').replace('True', 'true')}`"
        yield f"`{PREFIX}{name.upper()}`", shown, field.description


def fixed_limits():
    yield "At most", "Way out"
    for limit in vars(limits).values():
        if isinstance(limit, limits.Limit):
            yield f"{limit.most:,} {limit.what}", limit.way_out


def series():
    yield "Series", "Labels", "Meaning"
    for metric in vars(monitoring).values():
        if isinstance(metric, MetricWrapperBase):
            (family,) = metric.describe()
            name = family.name + ("_total" if family.type == "counter" else "")
            yield f"`{name}`", ", ".join(metric._labelnames), family.documentation


def current_page():
    def table(match):
        header, *rows = {"settings": settings, "limits": fixed_limits, "series": series}[match[2]]()
        return match[1] + "".join(f"| {' | '.join(row)} |\n" for row in (header, ["---"] * len(header), *rows))

    return re.sub(r"(<!-- generated: (\w+) -->\n).*?(?=<!-- end -->)", table, PAGE.read_text(), flags=re.DOTALL)


if __name__ == "__main__":
    PAGE.write_text(current_page())
