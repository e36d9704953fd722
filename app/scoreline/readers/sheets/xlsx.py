"""One sheet of an Excel workbook. Its cells are read as a CSV file's are, since a column has no type of its own."""

import datetime
import zipfile
import zlib
from collections.abc import Mapping, Sequence
from typing import Any

import pyarrow as pa
from python_calamine import CalamineError, CalamineSheet, CalamineWorkbook, CellError, SheetTypeEnum, SheetVisibleEnum

from scoreline.core import work
from scoreline.core.arrays import EXACT_INTEGERS
from scoreline.core.columns import Role
from scoreline.core.errors import Invalid, Unreadable, quote, quote_some
from scoreline.readers.sheets.cells import SHEET_ERROR
from scoreline.readers.sheets.grid import HEAD_ROWS, Grid, Row, filled_width, find_header
from scoreline.readers.sheets.notation import Notation
from scoreline.readers.sheets.workbook import SUBTOTAL_MARK, checked
from scoreline.readers.tables import Pick, Reading, fold
from scoreline.readers.upload import Bytes


class Sheet(Grid):
    def __init__(self, data: Bytes, reading: Reading) -> None:
        super().__init__(reading)
        wanted = None if self.has_header is False else reading.wanted
        try:
            workbook = CalamineWorkbook.from_filelike(checked(data, reading.limit))
            self.sheets = [sheet.name for sheet in workbook.sheets_metadata if sheet.typ == SheetTypeEnum.WorkSheet]
            sheet, rows = _choose(workbook, self.sheets, reading, wanted)
        except (CalamineError, zipfile.BadZipFile, zlib.error, OSError, EOFError, ValueError, RuntimeError) as error:
            detail = f"The file is not an xlsx workbook, or is damaged or cut short ({str(error)[:100]})."
            raise Unreadable("invalid_file", detail) from None
        self.sheet, head = sheet.name, _head(rows)
        header = find_header(head, wanted)
        start = header.position + (self.has_header is not False)
        _fill_merged(sheet, rows, start)
        self._rows = [row for row in rows[start:] if any(type(cell) is not str or cell.strip() for cell in row)]
        others = f" Choose another with sheet=<name>: there are {quote_some(self.sheets)}." * (len(self.sheets) > 1)
        if not self._rows:
            raise Invalid("empty", f"The sheet {quote(sheet.name)} has no rows below a header.{others}")
        if wanted and others and not header.matches:
            names = quote_some(head[header.position], 20)
            detail = f"The sheet {quote(sheet.name)} has none of the columns needed, only {names}."
            raise Invalid("unknown_column", detail + others, "sheet")
        self.name_columns(head[header.position], _head(self._rows))

    def ends(self) -> tuple[Sequence[Row], Sequence[Row]]:
        width = len(self.names)
        return _head([self._rows[0][:width]]), _head([row[:width] for row in self._rows[-HEAD_ROWS:]])

    def notation(self, picks: Mapping[int, Pick], texts: Mapping[int, Any]) -> Notation:
        """Only what was typed as text says anything about the notation of such text."""
        typed = {place: [row[place] for row in self._rows if type(row[place]) is str] for place in picks}
        return super().notation(picks, {place: pa.array(cells, pa.string()) for place, cells in typed.items()})

    def columns(self, picks: Mapping[int, Pick]) -> dict[int, Any]:
        columns = {}
        for place, pick in picks.items():
            work.checkpoint()
            cells = [_text(row[place], pick.role is Role.NUMBERS) for row in self._rows]
            if SUBTOTAL_MARK in cells:
                row = cells.index(SUBTOTAL_MARK)
                detail = f"Data row {row + 1:,} holds a total of other rows, by the formula SUBTOTAL. Remove it."
                raise Invalid("totals_row", detail, None, row)
            columns[place] = pa.array(cells, pa.string())
        return columns


def _head(rows: Sequence[Sequence[Any]]) -> list[list[str]]:
    return [list(map(_text, row)) for row in rows[:HEAD_ROWS]]


def _text(cell: object, in_numbers: bool = False) -> str:
    if isinstance(cell, float):
        # With an exponent, a stored 1.234 cannot be taken for thousands, whatever notation the text cells use.
        text = str(int(cell)) if cell.is_integer() and abs(cell) < EXACT_INTEGERS else repr(cell)
        return text + "e0" if in_numbers and "e" not in text and "." in text else text
    if isinstance(cell, CellError):
        return cell.value if cell.value == "#N/A" or SHEET_ERROR.fullmatch(cell.value) else "#ERROR!"
    return cell.isoformat() if isinstance(cell, datetime.date) else str(cell)


def _choose(
    workbook: CalamineWorkbook, names: Sequence[str], reading: Reading, wanted: frozenset[str] | None
) -> tuple[CalamineSheet, list[list[Any]]]:
    """The sheet that is asked for, or else the one visible sheet that has the most of the wanted columns."""
    if (asked := reading.option("sheet")) is None:
        visible = {sheet.name for sheet in workbook.sheets_metadata if sheet.visible == SheetVisibleEnum.Visible}
        found = [name for name in names if name in visible] or list(names)
    else:
        found = [name for name in names if fold(name) == fold(asked)]
    if not found:
        detail = f"The workbook has no sheet called {quote(asked or '')}. Its sheets are {quote_some(names, 20)}."
        raise Invalid("unknown_sheet", detail, "sheet")
    if len(found) > 1:
        fits = {}
        for name in found:
            work.checkpoint()
            head = _head(workbook.get_sheet_by_name(name, load_merged_cells=False).to_python(nrows=HEAD_ROWS))
            header = find_header(head, wanted)
            has_rows = any(map(filled_width, head[header.position + 1 :]))
            fits[name] = (has_rows * header.matches, has_rows and (header.has_columns or header.matches > 0))
        found = [name for name in found if fits[name] == max(fits.values())]
        if len(found) > 1 and reading.wanted and (fits[found[0]][0] or not wanted):
            detail = f"The sheets {quote_some(found, 20)} all have the columns needed. Choose one with sheet=<name>."
            raise Invalid("ambiguous_sheet", detail, "sheet")
    sheet = workbook.get_sheet_by_name(found[0], load_merged_cells=True)
    return sheet, sheet.to_python(preserve_errors=True)


def _fill_merged(sheet: CalamineSheet, rows: list[list[Any]], start: int) -> None:
    """Below the header, each cell of a merged range shows the range's value."""
    top, left = sheet.start or (0, 0)
    room = len(rows) * sheet.width
    for (first_row, first_column), (last_row, last_column) in sheet.merged_cell_ranges or ():
        work.checkpoint()
        if start <= first_row - top < len(rows) and 0 <= (place := first_column - left) < sheet.width:
            value, width = rows[first_row - top][place], min(last_column - left + 1, sheet.width) - place
            for row in rows[first_row - top : last_row - top + 1]:
                row[place : place + width] = [value] * width
                if (room := room - max(width, 1)) < 0:
                    raise Unreadable("invalid_file", "The workbook is damaged: its merged cells overlap.")
