"""Writes a report as one HTML file, which holds no script and loads nothing."""

import re
from base64 import b64encode
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cache
from hashlib import sha256
from importlib.resources import files
from typing import TYPE_CHECKING

from scoreline import __version__
from scoreline.schemas.replies import Result
from scoreline.schemas.report import remarkable
from scoreline.writers.formats import ENCODER
from scoreline.writers.plots.look import THEMES, Spec, Theme, printable
from scoreline.writers.plots.renderer import as_svg, size_of
from scoreline.writers.report.grids import (
    TextTable,
    comparison_grids,
    listing_grid,
    search_grid,
    slices_grid,
    worst_grid,
)
from scoreline.writers.report.summary import Report, findings
from scoreline.writers.report.wording import count, counted, listed, name

if TYPE_CHECKING:
    from jinja2 import Template

WIDEST_HALF = 520
"""A wider picture takes a row to itself."""


def _colours(theme: Theme) -> list[str]:
    return [theme.paper, theme.ink, theme.soft_ink, theme.faint, theme.grid, *theme.colours]


RECOLOURING = "".join(
    f'[{paint}="{light}"]{{{paint}:{dark}}}'
    for light, dark in zip(_colours(THEMES["light"]), _colours(THEMES["dark"]), strict=True)
    for paint in ("fill", "stroke")
)
DARK_STYLE = f"<style>@media screen and (prefers-color-scheme:dark){{{RECOLOURING}}}</style>".encode()
"""One drawing serves both themes, in half the time and space."""


@dataclass(frozen=True)
class Picture:
    address: str
    description: str
    width: int
    height: int

    @property
    def is_wide(self) -> bool:
        return self.width > WIDEST_HALF


def picture(spec: Spec) -> Picture:
    """As an image, nothing in it can run or reach the page."""
    svg = as_svg(ENCODER.encode(spec))
    # Shades that the renderer mixed have no dark twin, so a picture with any stays light.
    if b'fill="rgb(' not in svg:
        svg = re.sub(rb"</svg>\s*$", lambda end: DARK_STYLE + end[0], svg)
    address = f"data:image/svg+xml;base64,{b64encode(svg).decode()}"
    return Picture(address, spec["description"], *map(round, size_of(svg)))


FILES = files(__package__)
STYLE = (FILES / "static" / "report.css").read_text("utf-8")
POLICY = f"default-src 'none'; img-src data:; style-src 'sha256-{b64encode(sha256(STYLE.encode()).digest()).decode()}'"


@dataclass(frozen=True)
class Card:
    """One metric, as the page shows it."""

    key: str
    title: str
    meaning: str
    value: str
    range: str
    baseline: str
    gauge: tuple[float, float, float | None] | None
    """In percent of the way between the metric's bounds: the ends of its interval, and its baseline."""


@dataclass(frozen=True)
class Section:
    name: str
    grids: list[TextTable]
    pictures: list[Picture]


@cache
def _template() -> "Template":
    from jinja2 import Environment, StrictUndefined

    environment = Environment(autoescape=True, undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True)
    return environment.from_string((FILES / "report.html").read_text("utf-8"))


def as_html(report: Report) -> bytes:
    results = report.scored.metrics.values()
    plainly = report.wording.plainly
    return (
        _template()
        .render(
            title=printable(report.title),
            facts=_facts(report),
            model=report.model and report.subject,
            warnings=list(dict.fromkeys(plainly(notice.message) for notice in report.warnings)),
            findings=findings(report),
            headline=[_card(report, key) for key in report.headline],
            others=[_card(report, key) for key in report.others],
            notes=_notes(report),
            sections=[each for each in _sections(report) if each.grids or each.pictures],
            level=next((f"{100 * each.interval.level:g}" for each in results if each.interval), None),
            has_baselines=any(each.baseline is not None for each in results),
            counted=report.wording.counted[1],
            columns=_columns(report),
            version=__version__,
            style=STYLE,
            policy=POLICY,
        )
        .encode()
    )


def _facts(report: Report) -> list[str]:
    scored = report.scored
    wording = report.wording
    options = {
        name: value
        for key in report.headline
        for name, value in scored.metrics[key].options.items()
        if value is not None
    }
    facts = [wording.task.name.capitalize(), counted(scored.n, wording.counted)]
    facts += [f"{count(scored.n_dropped)} left out for an empty cell"] if scored.n_dropped else []
    facts += ["weighted"] if "sample_weight" in report.columns else []
    for field, question in wording.task.outline.questions.items():
        if not question.kinds and field in options:
            value = wording.class_name(options[field]) if question.value_of else f"{options[field]:.12g}"
            facts.append(f"{question.label.lower()} {value}")
    return facts


def _columns(report: Report) -> list[tuple[str, str]]:
    named = ((report.wording.field(field), columns) for field, columns in report.columns.items() if columns)
    return [(label, listed(map(name, columns), 12)) for label, columns in named if label]


def _card(report: Report, key: str) -> Card:
    wording = report.wording
    results = report.scored.metrics
    result = results[key]
    term = wording.term(key)
    scorer = wording.scorers[key]
    # Metrics with no bounds and no direction, such as a mean and a maximum, are in one unit and are read together.
    free = [each for each in report.headline if wording.scorers[each].metric.bounds == (None, None)]
    digits = wording.digits(
        key, [result], [results[each].value for each in free if key in free and not result.interval]
    )
    return Card(
        key,
        term.title,
        term.meaning + " Lower is better." * (scorer.better == "lower"),
        digits(result.value),
        digits.interval(result.interval),
        "" if result.baseline is None else digits(result.baseline),
        None if scorer.negated else _gauge(result, *scorer.metric.bounds),
    )


def _gauge(result: Result, least: float | None, most: float | None) -> tuple[float, float, float | None] | None:
    if least is None or most is None or result.value is None or not result.interval:
        return None

    # Some metrics reach below 0 only when they are worse than guessing.
    least = 0 if least < 0 <= min(result.interval.low or 0, result.baseline or 0) < most else least

    def place(value: float) -> float:
        return round(min(max(100 * (value - least) / (most - least), 0), 100), 1)

    low = result.interval.low
    high = result.interval.high
    baseline = None if result.baseline is None else place(result.baseline)
    return 0 if low is None else place(low), 100 if high is None else place(high), baseline


def _notes(report: Report) -> list[str]:
    """Each warning once, with the figures that it concerns."""
    wording = report.wording
    concerned = dict[str, list[str]]()
    for key in (*report.headline, *report.others):
        for notice in remarkable(report.scored.metrics[key].warnings):
            concerned.setdefault(wording.plainly(notice.message), []).append(wording.term(key).title)
    return [text if titles[0] in text else f"{listed(titles, 20)}: {text}" for text, titles in concerned.items()]


def _pictures(specs: Iterable[Spec | None]) -> list[Picture]:
    return [picture(spec) for spec in specs if spec]


def _listed(report: Report) -> list[TextTable]:
    return [grid for listing in report.listings if (grid := listing_grid(report, listing))]


def _sections(report: Report) -> Iterator[Section]:
    if report.comparison and report.comparison.differences:
        models, differences = comparison_grids(report, report.comparison)
        yield Section("leaderboard", [models], [])
        yield Section("comparison", [differences], [])
    if report.search and report.search.slices:
        yield Section("search", [search_grid(report, report.search)], [])
    if (slicing := report.slicing) and slicing.keys:
        yield Section("slices", [slices_grid(report, slicing)], _pictures([slicing.plot]))
    if report.worst:
        yield Section("worst", [worst_grid(report.wording, report.worst)], [])
    yield Section("details", _listed(report), _pictures(report.plots.values()))
    if report.drift:
        yield Section("drift", _listed(report.drift), _pictures(report.drift.plots.values()))
