"""The tables of a report, as text that is ready to be laid out."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from scoreline.core.engine.outline import Listing
from scoreline.schemas.comparison import CompareReply
from scoreline.schemas.replies import Group, Key, Notice, Result
from scoreline.schemas.report import remarkable
from scoreline.schemas.search import SearchReply
from scoreline.writers.plots.look import heading
from scoreline.writers.report.summary import Report, ReportedGroups, standing_apart
from scoreline.writers.report.wording import Digits, count, listed, name, p_value

MOST_ROWS = 100
MOST_COLUMNS = 12
MOST_READ = 10_000
SHADES = 5
VERDICTS = {"worse": "Worse", "better": "Better", "higher": "Higher", "lower": "Lower", "inconclusive": "No clear gap"}


@dataclass(frozen=True)
class Cell:
    text: str
    below: str = ""
    style: str = ""


@dataclass(frozen=True)
class TextTable:
    """The first cell of a row is its heading."""

    title: str
    headings: Sequence[str]
    rows: Sequence[Sequence[Cell]]
    note: str = ""
    style: str = ""


def _cell(result: Result, digits: Digits) -> Cell:
    return Cell(digits(result.value), digits.interval(result.interval))


def _cut(shown: int, total: int, which: str = "the first") -> str:
    return f" These are {which} {shown:,} of {total:,}." * (shown < total)


def _doubts(report: Report, warnings: Iterable[Sequence[Notice]], where: str) -> str:
    """One warning of each kind."""
    by_code = {notice.code: notice.message for each in reversed(list(warnings)) for notice in remarkable(each)}
    return f" {where}: {' '.join(map(report.wording.plainly, by_code.values()))}" if by_code else ""


def listing_grid(report: Report, listing: Listing) -> TextTable | None:
    results = {shown.key or "": report.scored.metrics[shown.key or ""] for shown in listing.results}
    if (first := next(iter(results.values()))).matrix is not None:
        return _matrix(report, listing, first)
    found = {column: cells for key, each in reversed(results.items()) for column, cells in _columns(report, key, each)}
    headings = {column: title for column, title in listing.columns.items() if column in found}
    headings = headings or {column: column and heading(column) for column in list(found)[:MOST_COLUMNS]}
    if not headings:
        return None
    rows = list(zip(*(found[column] for column in headings), strict=True))
    if listing.flag:
        rows.sort(key=lambda row: not any(cell.style for cell in row))
    total = max(
        len(each.values or next(iter((each.columns or each.curve or {"": []}).values()))) for each in results.values()
    )
    return TextTable(listing.title, list(headings.values()), rows[:MOST_ROWS], listing.note + _cut(MOST_ROWS, total))


def _columns(report: Report, key: str, result: Result) -> Iterator[tuple[str, list[Cell]]]:
    table: dict[str, Any] = {**(result.columns or result.curve or {})}
    if result.values is not None:
        labels = result.labels or report.scored.labels or ()
        has_labels = len(labels) == len(result.values)
        own = (each for each in result.options.values() if isinstance(each, list) and len(each) == len(result.values))
        table = {"label": labels} if has_labels else {"": next(own, range(1, len(result.values) + 1))}
        table[key] = result.values
    intervals = result.interval_values
    for column, cells in table.items():
        cells = list(cells[:MOST_READ])
        if column == "label":
            yield column, [Cell(report.wording.class_name(each)) for each in cells]
        elif column == key and intervals:
            ends = [end for each in intervals[:MOST_ROWS] if each for end in (each.low, each.high)]
            digits = Digits.among([*cells[:MOST_ROWS], *ends])
            yield column, list(map(Cell, map(digits, cells), map(digits.interval, intervals)))
        else:
            yield key if column == "value" else column, _plain_cells(cells, is_exact=column in ("", "threshold"))


def _plain_cells(cells: Sequence[Any], *, is_exact: bool) -> list[Cell]:
    digits = Digits.among([each for each in cells[:MOST_ROWS] if type(each) is float])

    def written(cell: Any) -> Cell:
        if isinstance(cell, bool):
            return Cell("Yes", style="bad") if cell else Cell("No")
        if isinstance(cell, str) or (is_exact and cell is not None):
            return Cell(name(cell))
        return Cell(count(cell) if isinstance(cell, int) else digits(cell))

    return list(map(written, cells))


def _matrix(report: Report, listing: Listing, result: Result) -> TextTable | None:
    assert result.matrix
    if len(result.matrix[0]) > MOST_COLUMNS:
        return None
    labels = result.labels or report.scored.labels or range(1, len(result.matrix) + 1)
    names = [report.wording.class_name(each) for each in labels]
    rows = []
    for place, (own, row) in enumerate(zip(names, result.matrix, strict=False)):
        total = sum(each or 0 for each in row)
        cells = [Cell(f"{listing.columns.get('rows', '')} {own}".strip())]
        for column, amount in enumerate(each or 0 for each in row):
            share = amount / total if total else 0
            hue = "right" if column == place else "wrong"
            shade = f"{hue} shade-{min(int(share * SHADES) + 1, SHADES)}" if amount else ""
            cells.append(Cell(count(amount), Digits(is_percent=True)(share) if amount else "", shade))
        rows.append(cells)
    across = map(report.wording.class_name, result.column_labels) if result.column_labels else names
    headings = ["", *(f"{listing.columns.get('columns', '')} {each}".strip() for each in across)]
    cut = "" if (threshold := result.options.get("threshold")) is None else f"At the threshold {threshold:.12g}. "
    return TextTable(listing.title, headings, rows[:MOST_ROWS], f"{cut}Percentages add up along each row.", "matrix")


def _worst(groups: Sequence[Group], key: str, better: str | None) -> Key | None:
    known = sorted(
        (value, place) for place, group in enumerate(groups) if (value := group.metrics[key].value) is not None
    )
    if not (better and known) or known[0][0] == known[-1][0]:
        return None
    _, place = known[0 if better == "higher" else -1]
    return groups[place].key


def slices_grid(report: Report, slicing: ReportedGroups) -> TextTable:
    wording = report.wording
    lead = slicing.keys[0]
    apart = standing_apart(report, slicing)
    groups = list(slicing.groups[:MOST_ROWS])
    if len(slicing.groups) > MOST_ROWS:
        groups = [*apart, *(group for group in groups if group not in apart[:MOST_ROWS])][:MOST_ROWS]
    digits = {key: wording.digits(key, (group.metrics[key] for group in groups)) for key in slicing.keys}
    worst = None if apart or len(slicing.groups) > MOST_ROWS else _worst(groups, lead, wording.scorers[lead].better)
    rows = []
    for group in groups:
        verdict = versus.verdict if (versus := group.metrics[lead].versus) else ""
        said = "Weakest" if verdict == "worse" and group.key == apart[0].key else VERDICTS.get(verdict, "Cannot tell")
        said = "Worst, but may be chance" if verdict == "inconclusive" and group.key == worst else said
        if verdict == "better" and apart:
            # Its rest holds the weak slices, so to beat that is no merit.
            said = "Not weaker"
        style = {"Weakest": "bad", "Worse": "bad", "Better": "good"}.get(said, "quiet")
        cells = [Cell(slicing.name_of(group)), Cell(count(group.n))]
        cells += [_cell(group.metrics[key], digits[key]) for key in slicing.keys]
        rows.append([*cells, Cell(said, style=style)])
    columns = [name(column) for column in groups[0].key]
    titles = [wording.term(key).title for key in slicing.keys]
    note = f"Each slice is set against all the others on {titles[0]}, allowing for how many slices there are."
    note += f" Periods are in the time zone {slicing.time_zone}." if slicing.time_zone else ""
    note += _doubts(report, (group.metrics[key].warnings for group in groups for key in slicing.keys), "In some slices")
    note += _cut(len(groups), len(slicing.groups), "those that stand out, and then the first:")
    headings = [" · ".join(columns), wording.counted[1].capitalize(), *titles, "Against the rest"]
    return TextTable(f"By {listed(columns)}", headings, rows, note)


def search_grid(report: Report, search: SearchReply) -> TextTable:
    term = report.wording.term(search.metric)
    rests = [each.rest for each in search.slices]
    digits = report.wording.digits(search.metric, search.slices, rests)
    rows = [
        [Cell(name(each.description, 200)), Cell(count(each.n)), _cell(each, digits), Cell(digits(each.rest))]
        for each in search.slices
    ]
    note = (
        f"Found by a search of {listed(map(name, search.over), 8)}, allowing for all that it tried. "
        f"The most harmful comes first. {term.title}: {term.meaning}"
    )
    return TextTable(
        "Weak spots", ["Where", report.wording.counted[1].capitalize(), term.title, "In the rest"], rows, note
    )


def comparison_grids(report: Report, comparison: CompareReply) -> list[TextTable]:
    wording = report.wording
    models = comparison.models
    keys = list(models[0].metrics)
    digits = {key: wording.digits(key, (model.metrics[key] for model in models)) for key in keys}
    values = [[Cell(name(model.name)), *(_cell(model.metrics[key], digits[key]) for key in keys)] for model in models]
    rows = []
    own = [each for each in comparison.differences if each.a == report.model]
    for each in own[:MOST_ROWS]:
        gap = wording.digits(each.metric, (), (each.difference, each.low, each.high))
        winner = {"a_better": each.a, "b_better": each.b}.get(each.verdict)
        if winner:
            verdict = Cell(f"{name(winner)} is better", style="good" if winner == each.a else "bad")
        else:
            verdict = Cell("No verdict" if each.verdict == "undefined" else "Not settled", style="quiet")
        rows.append(
            [
                Cell(wording.term(each.metric).title),
                Cell(name(each.b), style="words"),
                Cell(gap(each.difference, signed=True), gap.range(each.low, each.high, signed=True)),
                Cell(p_value(each.p_adjusted)),
                verdict,
            ]
        )
    note = (
        "The models are tested on the same rows, so a difference can be clear even where their own ranges overlap. "
        "A small p-value means that chance seldom gives such a difference."
    )
    note += _doubts(report, (each.warnings for each in own), "For some") + _cut(len(rows), len(own))
    return [
        TextTable("The models", ["Model", *(wording.term(key).title for key in keys)], values),
        TextTable(
            f"{name(report.model)} minus each other model",
            ["Figure", "Against", "Difference", "p-value", "Verdict"],
            rows,
            note,
        ),
    ]
