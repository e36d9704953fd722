"""One sheet of an Excel workbook. Its cells are read as a CSV file's are, since a column has no type of its own."""

import datetime
import io
import re
import zipfile
import zlib
from collections.abc import Mapping, Sequence
from typing import Any

import pyarrow as pa
from python_calamine import CalamineError, CalamineSheet, CalamineWorkbook, CellError, SheetTypeEnum, SheetVisibleEnum

from scoreline.core.arrays import EXACT_INTEGERS
from scoreline.core.columns import Role, fold
from scoreline.core.errors import Invalid, Unreadable, quote, quote_some
from scoreline.readers.cells import SHEET_ERROR
from scoreline.readers.grid import HEAD_ROWS, Grid, filled_width
from scoreline.readers.headers import Pick, folded
from scoreline.readers.spelling import Notation
from scoreline.readers.tables import Reading
from scoreline.readers.upload import check_size, raise_if_out_of_memory

CELL_BYTES = 16
COLUMN = re.compile(rb"""r\s*=\s*["']([A-Za-z]{1,7})[0-9]""")
ROW = re.compile(rb"""r\s*=\s*["'][A-Za-z]*+([0-9]{1,12})""")
ANY_CELL = re.compile(rb"<(?:\w++:)?c\b")
FILLED_CELL = re.compile(ANY_CELL.pattern + rb"([^<>]*+)(?<!/)>")
FORMULA = re.compile(
    rb'(<c(?: [rs]="\w++")*+)(?: (?:t|cm)="\w++")*+><f[^<>]*+>(?:([^<]*+)</f>)?(?:<v ?/>|<v>([^<]*+)</v>)?</c>'
)
TO_CALCULATE = re.compile(rb'fullCalcOnLoad="(?:1|true)"')
SUBTOTAL_MARK = "#SUBTOTAL!"
ARRAY_MARK = "#ARRAY!"
ARRAY = re.compile(rb'<f t="array" ref="\w++:')
SHARED_STRING = re.compile(rb"<(?:\w++:)?si[\s>/]")
SHARED_CELL = re.compile(rb"""t=["']s["'][^<>]*+>\s*+<(?:\w++:)?v>([0-9]{1,10})<""")


def checked(data: bytes, limit: int) -> io.BytesIO:
    """The workbook without compression, so that the reader gets just the bytes that were measured."""
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        members = [member for member in archive.infolist() if member.filename.lower().endswith((".xml", ".rels"))]
        size = sum(member.file_size for member in members)
        check_size(size, limit)
        if any(member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED) for member in members):
            raise ValueError("it is not compressed as Excel does it")
        parts = {member.filename: archive.open(member).read(member.file_size) for member in members}

    def named(ending: str) -> bytes:
        return b"".join(part for name, part in parts.items() if name.lower().endswith(ending))

    if not (workbook := named("workbook.xml")):
        raise ValueError("it is a zip archive without a workbook")
    lengths = list(map(len, SHARED_STRING.split(named("sharedstrings.xml"))[1:]))
    is_stale = bool(TO_CALCULATE.search(workbook))
    stored = io.BytesIO()
    with zipfile.ZipFile(stored, "w") as archive:
        for name, part in parts.items():
            if b"sheetData" in part:
                check_size(_sheet_size(part, lengths), limit)
            archive.writestr(name, _marked(part, is_stale) if b"</f>" in part else part)
    stored.seek(0)
    return stored


def _marked(sheet: bytes, is_stale: bool) -> bytes:
    """The sheet with #N/A for each formula that was never computed, and a mark for each total of a table.

    openpyxl saves no result. XlsxWriter saves 0, unless it is given the result, and asks for all to be computed anew.
    """
    computed = {_column_of(cell) for cell, _, result in FORMULA.findall(sheet) if result not in (b"", b"0")}

    def mark(cell: re.Match[bytes]) -> bytes:
        if (cell[2] or b"").startswith(b"SUBTOTAL(") and b"[" in cell[2]:
            return b'%b t="str"><v>%b</v></c>' % (cell[1], SUBTOTAL_MARK.encode())
        if (cell[3] or b't="str"' in cell[0]) and (not is_stale or _column_of(cell[1]) in computed):
            return cell[0]
        # The other cells of an array are saved as plain zeros, so leaving out this one would not be enough.
        if ARRAY.search(cell[0]):
            return b'%b t="str"><v>%b</v></c>' % (cell[1], ARRAY_MARK.encode())
        return b'%b t="e"><v>#N/A</v></c>' % cell[1]

    return FORMULA.sub(mark, sheet)


def _column_of(cell: bytes) -> bytes:
    return b"".join(COLUMN.findall(cell))


def _sheet_size(sheet: bytes, string_lengths: list[int]) -> int:
    """The reader fills the whole rectangle around the cells, and copies a shared string into each cell that has it."""
    height, width = _extent(sheet)
    indexes = map(int, SHARED_CELL.findall(sheet))
    return width * height * CELL_BYTES + sum(string_lengths[index] for index in indexes if index < len(string_lengths))


def _extent(sheet: bytes) -> tuple[int, int]:
    """No fewer rows and columns than the filled cells reach."""
    cells = FILLED_CELL.findall(sheet)
    attributes = b" ".join(cells)
    columns = COLUMN.findall(attributes)
    letters = max({name.upper() for name in set(columns)}, key=lambda name: (len(name), name), default=b"")
    width = sum((letter - ord("A") + 1) * 26**place for place, letter in enumerate(reversed(letters)))
    if len(columns) == len(cells):
        return max(map(int, set(ROW.findall(attributes))), default=0), width
    # A cell without an address follows the one before it.
    rows = sheet.split(b"row>")
    height = max(map(int, ROW.findall(sheet)), default=0) + len(rows)
    return height, width + max(len(ANY_CELL.findall(row)) for row in rows)


class Sheet(Grid):
    def __init__(self, data: bytes, reading: Reading) -> None:
        super().__init__(reading)
        try:
            workbook = CalamineWorkbook.from_filelike(checked(data, reading.limit))
            self.sheets = [sheet.name for sheet in workbook.sheets_metadata if sheet.typ == SheetTypeEnum.WorkSheet]
            sheet = workbook.get_sheet_by_name(self._choose(workbook, self.sheets, reading), load_merged_cells=True)
            rows = sheet.to_python(preserve_errors=True)
        except (CalamineError, zipfile.BadZipFile, zlib.error, OSError, EOFError, ValueError, RuntimeError) as error:
            raise_if_out_of_memory(error)
            detail = f"The file is not an xlsx workbook, or is damaged or cut short ({str(error)[:100]})."
            raise Unreadable("invalid_file", detail) from None
        self.sheet = sheet.name
        header = self.find_header(_head(rows))
        start = header.position + (self.has_header is not False)
        _fill_merged(sheet, rows, start)
        head = _head(rows)
        self._rows = [row for row in rows[start:] if any(type(cell) is not str or cell.strip() for cell in row)]
        others = f" Choose another with sheet=<name>: there are {quote_some(self.sheets)}." * (len(self.sheets) > 1)
        if not self._rows:
            raise Invalid("empty", f"The sheet {quote(sheet.name)} has no rows below a header.{others}")
        if reading.wanted and self.has_header is not False and others and not header.matches:
            names = quote_some(head[header.position], 20)
            detail = f"The sheet {quote(sheet.name)} has none of the columns needed, only {names}."
            raise Invalid("unknown_column", detail + others, "sheet")
        self.name_columns(head[header.position], _head(self._rows))

    def _choose(self, workbook: CalamineWorkbook, names: Sequence[str], reading: Reading) -> str:
        """The sheet that is asked for, or else the one visible sheet that has the columns needed."""
        if (asked := reading.option("sheet")) is None:
            visible = {sheet.name for sheet in workbook.sheets_metadata if sheet.visible == SheetVisibleEnum.Visible}
            found = [name for name in names if name in visible] or list(names)
        else:
            found = [name for name in names if fold(name) == fold(asked)]
        if not found:
            detail = f"The workbook has no sheet called {quote(asked or '')}. Its sheets are {quote_some(names, 20)}."
            raise Invalid("unknown_sheet", detail, "sheet")
        fits = {}
        columns = {}
        for name in found if len(found) > 1 else ():
            head = _head(workbook.get_sheet_by_name(name, load_merged_cells=False).to_python(nrows=HEAD_ROWS))
            header = self.find_header(head)
            if any(map(filled_width, head[header.position + 1 :])):
                fits[name] = header.matches, header.has_columns
                columns[name] = folded(head[header.position])
        best = max(fits, key=fits.__getitem__, default=found[0])
        if fits and reading.wanted and (fits[best][0] or self.has_header is False):
            # A further column that is only implied, such as the weights, does not make a sheet the one that is meant.
            least = min(fits[best][0], 2), fits[best][1]
            rivals = [name for name in fits if fits[name] >= least and reading.named & columns[best] <= columns[name]]
            if len(rivals) > 1:
                detail = f"The sheets {quote_some(rivals, 20)} all have the columns needed."
                raise Invalid("ambiguous_sheet", f"{detail} Choose one with sheet=<name>.", "sheet")
        return best

    def sample_text(self) -> str:
        return " ".join([cell for row in self._rows for cell in row if type(cell) is str])

    def notation(self, picks: Mapping[int, Pick], texts: Mapping[int, pa.Array]) -> Notation:
        """Only what was typed as text says anything about the notation of such text."""
        typed = {place: [row[place] for row in self._rows if type(row[place]) is str] for place in picks}
        return super().notation(picks, {place: pa.array(cells, pa.string()) for place, cells in typed.items()})

    def columns(self, picks: Mapping[int, Pick]) -> dict[int, pa.Array]:
        columns = {}
        for place, pick in picks.items():
            cells = [_text(row[place], pick.role is Role.NUMBERS) for row in self._rows[: self.most_rows]]
            if ARRAY_MARK in cells and pick.field:
                row = cells.index(ARRAY_MARK)
                detail = f"Data row {row + 1:,} holds an array formula that was never computed."
                raise Invalid("invalid_cell", f"{detail} Open the workbook and save it.", None, row)
            if SUBTOTAL_MARK in cells:
                self.totals = {**self.totals, cells.index(SUBTOTAL_MARK): "SUBTOTAL"}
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


def _fill_merged(sheet: CalamineSheet, rows: list[list[Any]], start: int) -> None:
    """Each cell of a merged range shows the range's value. A name that spans columns stays that of the first."""
    top, left = sheet.start or (0, 0)
    room = len(rows) * sheet.width
    for (first_row, first_column), (last_row, last_column) in sheet.merged_cell_ranges or ():
        if 0 <= first_row - top < len(rows) and 0 <= (place := first_column - left) < sheet.width:
            value = rows[first_row - top][place]
            width = min(last_column - left + 1, sheet.width) - place
            width = width if first_row - top >= start else 1
            for row in rows[first_row - top : last_row - top + 1]:
                row[place : place + width] = [value] * width
                if (room := room - max(width, 1)) < 0:
                    raise Unreadable("invalid_file", "The workbook is damaged: its merged cells overlap.")
