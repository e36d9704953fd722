"""The tables of a report, as text that is ready to be laid out."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from scoreline.core.engine.task import Listing
from scoreline.schemas.comparison import CompareReply
from scoreline.schemas.replies import Notice, Result
from scoreline.schemas.report import remarkable
from scoreline.schemas.search import SearchReply, WorstReply
from scoreline.writers.formats import ENCODER
from scoreline.writers.plots.look import heading
from scoreline.writers.report.summary import Report, ReportedGroups, badness, leaderboard, standing_apart
from scoreline.writers.report.wording import Digits, Wording, count, listed, name, p_value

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
    part: str = ""
    """Names the rows behind it, for the page to show on a click."""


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
    shown = MOST_ROWS
    which = "the first"
    if listing.flag:
        rows.sort(key=lambda row: not any(cell.style for cell in row))
        shown = MOST_READ
    elif listing.weakest_by:
        values = results[listing.weakest_by].values or ()
        rows = [rows[place] for place in sorted(range(len(rows)), key=lambda place: badness(values[place], "lower"))]
        which = "the weakest"
    total = max(
        len(each.values or next(iter((each.columns or each.curve or {"": []}).values()))) for each in results.values()
    )
    return TextTable(listing.title, list(headings.values()), rows[:shown], listing.note + _cut(shown, total, which))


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
            part = f"cell {place} {column}" if amount and listing.has_rows else ""
            cells.append(Cell(count(amount), Digits(is_percent=True)(share) if amount else "", shade, part))
        rows.append(cells)
    across = map(report.wording.class_name, result.column_labels) if result.column_labels else names
    headings = ["", *(f"{listing.columns.get('columns', '')} {each}".strip() for each in across)]
    cut = "" if (threshold := result.options.get("threshold")) is None else f"At the threshold {threshold:.12g}. "
    return TextTable(listing.title, headings, rows[:MOST_ROWS], f"{cut}Percentages add up along each row.", "matrix")


def slices_grid(report: Report, slicing: ReportedGroups) -> TextTable:
    wording = report.wording
    lead = slicing.keys[0]
    apart = standing_apart(slicing)
    places = list(range(len(slicing.groups)))
    if len(places) > MOST_ROWS:
        places = list(dict.fromkeys([*apart, *places]))[:MOST_ROWS]
    groups = [slicing.groups[place] for place in places]
    digits = {key: wording.digits(key, (group.metrics[key] for group in groups)) for key in slicing.keys}
    known = {
        place: badness(value, wording.scorers[lead].better)
        for place, group in zip(places, groups, strict=True)
        if (value := group.metrics[lead].value) is not None
    }
    has_worst = not apart and len(slicing.groups) <= MOST_ROWS and len(set(known.values())) > 1
    worst = max(known, key=known.__getitem__) if has_worst else None
    rows = []
    for place, group in zip(places, groups, strict=True):
        verdict = versus.verdict if (versus := group.metrics[lead].versus) else ""
        said = "Weakest" if verdict == "worse" and place == apart[0] else VERDICTS.get(verdict, "Cannot tell")
        said = "Worst, but may be chance" if verdict == "inconclusive" and place == worst else said
        if verdict == "better" and apart:
            # Its rest holds the weak slices, so to beat that is no merit.
            said = "Not weaker"
        style = {"Weakest": "bad", "Worse": "bad", "Better": "good"}.get(said, "quiet")
        cells = [Cell(slicing.name_of(group), part=f"slice {place}"), Cell(count(group.n))]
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
        [
            Cell(name(each.description, 200), part=f"where {ENCODER.encode(each.where).decode()}"),
            Cell(count(each.n)),
            _cell(each, digits),
            Cell(digits(each.rest)),
        ]
        for each in search.slices
    ]
    note = (
        f"Found by a search of {listed(map(name, search.over), 8)}, allowing for all that it tried. "
        f"The most harmful comes first. {term.title}: {term.meaning}"
    )
    return TextTable(
        "Weak spots", ["Where", report.wording.counted[1].capitalize(), term.title, "In the rest"], rows, note
    )


def worst_grid(wording: Wording, worst: WorstReply) -> TextTable:
    digits = Digits.among(row.loss for row in worst.rows)
    rows = [
        [
            Cell(count(row.index + 1)),
            Cell(digits(row.loss), "label in doubt" * bool(row.suspect)),
            *(Cell(name(f"{cell:.8g}" if type(cell) is float else cell)) for cell in row.cells.values()),
        ]
        for row in worst.rows
    ]
    headings = ["Data row", "Loss", *(name(column) for row in worst.rows[:1] for column in row.cells)]
    note = f"The loss is each one's own {wording.term(worst.metric).title}." if rows else "None has any loss."
    return TextTable(f"The worst {wording.counted[1]}", headings, rows, note)


def comparison_grids(report: Report, comparison: CompareReply) -> list[TextTable]:
    wording = report.wording
    _, models, differences = leaderboard(report, comparison)
    keys = list(dict.fromkeys(each.metric for each in differences))
    digits = {key: wording.digits(key, (model.metrics[key] for model in models)) for key in keys}
    values = [[Cell(name(model.name)), *(_cell(model.metrics[key], digits[key]) for key in keys)] for model in models]
    rows = []
    for each in differences[:MOST_ROWS]:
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
    note += _doubts(report, (each.warnings for each in differences), "For some") + _cut(len(rows), len(differences))
    return [
        TextTable("The models, best first", ["Model", *(wording.term(key).title for key in keys)], values),
        TextTable(
            f"{name(models[0].name)} minus each other model",
            ["Figure", "Against", "Difference", "p-value", "Verdict"],
            rows,
            note,
        ),
    ]
