"""Aligned tables and warnings, for a person at a terminal or in a notebook."""

import unicodedata
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import date
from html import escape
from typing import TYPE_CHECKING, Protocol, TypeAlias

from scoreline.core.errors import Notice

if TYPE_CHECKING:
    import pyarrow as pa

Lists: TypeAlias = Mapping[str, Sequence[object]]

MOST_WARNINGS = 30
MOST_ROWS = 20


class Warned(Protocol):
    """A warning, of the core or of a reply."""

    @property
    def code(self) -> str: ...
    @property
    def message(self) -> str: ...


@dataclass(frozen=True)
class Overview:
    """How a reply shows in Python: sentences, the first rows of its tables, and its warnings."""

    sentences: Sequence[str]
    tables: Sequence["pa.Table"]
    warnings: Sequence[tuple[str, Warned]]

    def text(self) -> str:
        return "\n\n".join(self._parts(printable, lambda columns: aligned(columns).rstrip()))

    def html(self) -> str:
        """With no style of its own, so that the notebook's holds."""
        return "".join(self._parts(lambda text: f"<p>{escape(printable(text))}</p>", _html_table))

    def _parts(self, paragraph: Callable[[str], str], table: Callable[[Lists], str]) -> Iterator[str]:
        yield from map(paragraph, self.sentences)
        for each in self.tables:
            yield table(lists_of(each[:MOST_ROWS]))
            if len(each) > MOST_ROWS:
                yield paragraph(f"These are the first {MOST_ROWS} of {len(each):,} rows. to_pandas() has them all.")
        yield from map(paragraph, warning_lines(self.warnings))


def _html_table(columns: Lists) -> str:
    cells = {printable(name): list(map(shown, values)) for name, values in columns.items() if set(values) != {""}}
    head = "".join(f"<th>{escape(name)}</th>" for name in cells)
    rows = ("".join(f"<td>{escape(cell)}</td>" for cell in row) for row in zip(*cells.values(), strict=True))
    return f"<table><thead><tr>{head}</tr></thead><tbody>{''.join(f'<tr>{row}</tr>' for row in rows)}</tbody></table>"


def lists_of(table: "pa.Table | pa.RecordBatch") -> Lists:
    """Python's times end at microseconds, so finer ones become text."""
    return {
        name: (column.cast("string") if getattr(column.type, "unit", "") == "ns" else column).to_pylist()
        for name, column in zip(table.column_names, table.columns, strict=True)
    }


def aligned(columns: Lists) -> str:
    """Numbers stand to the right and text to the left. A column of nothing but empty text is left out."""
    padded = []
    for name, values in columns.items():
        cells = [printable(name), *map(shown, values)]
        if len(cells) > 1 and not any(cells[1:]):
            continue
        is_number = all(value is None or type(value) in (int, float) for value in values)
        widths = list(map(_width, cells))
        most = max(widths)
        gaps = (" " * (most - width) for width in widths)
        padded.append([gap + cell if is_number else cell + gap for cell, gap in zip(cells, gaps, strict=True)])
    return "".join("  ".join(row).rstrip() + "\n" for row in zip(*padded, strict=True))


def warning_lines(warnings: Iterable[tuple[str, Warned]]) -> list[str]:
    """Each warning once, with the metrics that it is about."""
    subjects: dict[Notice, dict[str, None]] = {}
    for subject, notice in warnings:
        subjects.setdefault(Notice(notice.code, notice.message), {})[subject] = None
    lines = []
    for notice, about in subjects.items():
        names = ", ".join(filter(None, about))
        lines.append(printable(f"{notice.code}{names and f' ({names})'}: {notice.message}"))
    more = len(lines) - MOST_WARNINGS
    return [*lines[:MOST_WARNINGS], f"And {more:,} more, which format=json gives."] if more > 0 else lines


def shown(value: object) -> str:
    if value is None or value != value:
        return "-"
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, float):
        return f"{value:.4f}" if value == 0 or 1e-3 <= abs(value) < 1e9 else f"{value:.2e}"
    return value.isoformat() if isinstance(value, date) else printable(str(value))


def printable(text: str) -> str:
    """A user's text cannot move the cursor or start a line."""
    if text.isprintable():
        return text
    return "".join(letter if letter.isprintable() else letter.encode("unicode_escape").decode() for letter in text)


def _width(text: str) -> int:
    if text.isascii():
        return len(text)
    return sum(1 + (unicodedata.east_asian_width(each) in "WF") for each in text if not unicodedata.combining(each))
