"""Writes the figures into the benchmark pages, each between its own pair of marks."""

import os
import platform
import re
import statistics
from collections.abc import Sequence
from importlib.metadata import version
from pathlib import Path
from typing import TypeAlias

import psutil
import vl_convert

from benchmarks.measuring import Figure, Row

PAGE = Path(__file__).parent.parent / "docs" / "evidence" / "benchmarks.md"
ALL_FIGURES = "timings.md"
HEADLINES = (
    "auc-100",
    "auc-1m",
    "arrow",
    "parquet",
    "csv",
    "doors/groups",
    "doors/command",
    "report",
    "slices/search",
    "slices/versus",
)
EXTREMES = 5
Results: TypeAlias = Sequence[tuple[Row, Figure]]


def hardware() -> str:
    processor = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    libraries = ", ".join(f"{name} {version(name)}" for name in ("numpy", "scikit-learn", "scors", "rapidstats"))
    return (
        f"Measured on {len(os.sched_getaffinity(0))} cores of {processor[1] if processor else platform.machine()} with "
        f"{psutil.virtual_memory().total / 2**30:.0f} GiB, Python {platform.python_version()}, {libraries}."
    )


def markdown(headings: Sequence[str], rows: Sequence[Sequence[object]]) -> str:
    return "\n".join(f"| {' | '.join(map(str, row))} |" for row in (headings, ["---"] * len(headings), *rows))


def table(results: Results) -> str:
    rows = [
        (
            row.work,
            figure.against,
            figure.measured,
            times(figure.ratio),
            figure.goal + " (**missed**)" * (figure.margin < 1),
        )
        for row, figure in results
    ]
    return markdown(("Work", "Against", "Measured", "Ratio", "Target"), rows)


def times(ratio: float) -> str:
    return f"{ratio:,.{2 if ratio < 10 else 1 if ratio < 100 else 0}f}x"


def overview(results: Results) -> str:
    """The spread of each kind of comparison in the sweep."""
    kinds: dict[str, list[Figure]] = {}
    for row, figure in results:
        part = row.name.split("/")[1]
        size = {"small": "100 rows", "large": "200,000 rows", "growth": "Ten times the rows"}[part.split("-")[-1]]
        size += " in process" * part.startswith("python")
        what = f"{figure.against.split()[0]} taken" if part == "growth" else "time beside a sibling"
        kinds.setdefault(f"{size}: {what if figure.is_cost else 'speed-up on the peer'}", []).append(figure)
    rows = []
    for kind, figures in sorted(kinds.items()):
        ratios = sorted((figure.ratio for figure in figures), reverse=figures[0].is_cost)
        spread = map(times, (ratios[0], statistics.median(ratios), ratios[-1]))
        rows.append((kind, len(figures), *spread, sum(figure.margin < 1 for figure in figures)))
    return markdown(("Comparison", "Cases", "Worst", "Median", "Best", "Missed"), rows)


def sweep_tables(results: Results) -> str:
    worst = sorted(results, key=lambda result: result[1].margin)[: 2 * EXTREMES]
    best = sorted((result for result in results if not result[1].is_cost), key=lambda result: -result[1].ratio)
    parts = "The worst against their targets:", table(worst), "The best:", table(best[:EXTREMES])
    return "\n\n".join(parts)


def chart(results: Results) -> str:
    values = [
        {
            "work": f"{row.work} · {figure.against}",
            "ratio": figure.ratio,
            "target": figure.target,
            "text": times(figure.ratio),
        }
        for row, figure in results
        if not figure.is_cost
    ]
    across = {
        "type": "quantitative",
        "scale": {"type": "log"},
        "title": "Times as fast as the peer (ticks are targets)",
    }
    specification = {
        "data": {"values": values},
        "width": 380,
        "encoding": {
            "y": {"field": "work", "type": "nominal", "sort": None, "title": None, "axis": {"labelLimit": 520}},
            "x": {"field": "ratio", **across},
        },
        "layer": [
            {
                "mark": {"type": "tick", "color": "#999", "thickness": 2},
                "encoding": {"x": {"field": "target", **across}},
            },
            {"mark": {"type": "circle", "color": "#0072b2", "size": 70, "opacity": 1}},
            {"mark": {"type": "text", "align": "left", "dx": 8}, "encoding": {"text": {"field": "text"}}},
        ],
        "config": {"axisX": {"gridColor": "#eee"}, "axisY": {"ticks": False, "labelPadding": 6}},
    }
    return vl_convert.vegalite_to_svg(specification)


def write(results: Results, failed: Sequence[str], page: Path = PAGE, one_in: int = 1) -> None:
    """A suite that did not run keeps its figures."""
    sections = {"hardware": hardware() + (f" These rows failed: {', '.join(failed)}." if failed else "")}
    if targets := [result for result in results if result[0].name.startswith("targets/")]:
        main = [result for result in targets if result[0].name.removeprefix("targets/") in HEADLINES]
        missed = [result for result in targets if result[1].margin < 1 and result not in main]
        page.with_suffix(".svg").write_text(chart(main))
        sections["headlines"] = f"![Each workload's speed-up, beside its target]({page.stem}.svg)\n\n{table(main)}"
        sections["missed"] = table(missed) if missed else "None."
        sections["targets"] = table(targets)
    if sweep := [result for result in results if result[0].name.startswith("sweep/")]:
        share = f"These are one in {one_in} of the cases, drawn at random (`--one-in {one_in}`).\n\n" * (one_in > 1)
        sections |= {"overview": share + overview(sweep), "sweep": share + sweep_tables(sweep)}
    for each in (page, page.with_name(ALL_FIGURES)):
        text = each.read_text()
        for name, content in sections.items():
            opening, closing = f"<!-- {name} -->", f"<!-- /{name} -->"
            if opening in text:
                text = f"{text[: text.index(opening)]}{opening}\n\n{content}\n\n{text[text.index(closing) :]}"
        each.write_text(text)
