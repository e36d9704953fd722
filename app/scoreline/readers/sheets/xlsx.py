"""One sheet of an Excel workbook. Its cells are read as a CSV file's are, since a column has no type of its own."""

import datetime
import io
import re
import zipfile
import zlib
from collections.abc import Sequence
from itertools import islice
from typing import Any

from python_calamine import CalamineError, CalamineWorkbook, CellError, SheetTypeEnum, SheetVisibleEnum

from scoreline.core import work
from scoreline.core.arrays import EXACT_INTEGERS
from scoreline.core.columns import Column, Role
from scoreline.core.errors import Invalid, Unreadable, quote, quote_some
from scoreline.readers.sheets.cells import Cells, notation_of, read_cells
from scoreline.readers.sheets.grid import HEAD_ROWS, filled_width, find_header, refuse_totals
from scoreline.readers.sheets.notation import stated_notation
from scoreline.readers.tables import Pick, Reading, check_size, fold
from scoreline.readers.upload import Bytes

XML_BYTES_A_SECOND = 20_000_000
CELL_BYTES = 16
COLUMN = re.compile(rb"""r\s*=\s*["']([A-Za-z]{1,7})[0-9]""")
ROW = re.compile(rb"""r\s*=\s*["'][A-Za-z]*+([0-9]{1,12})""")
ANY_CELL = re.compile(rb"<(?:\w++:)?c\b")
FILLED_CELL = re.compile(ANY_CELL.pattern + rb"([^<>]*+)(?<!/)>")
UNCALCULATED = re.compile(rb'(<c(?: [rs]="\w++")*+)><f[^<]*+</f>(?:<v ?/>|<v></v>)?</c>')
SHARED_STRING = re.compile(rb"<(?:\w++:)?si[\s>/]")
SHARED_CELL = re.compile(rb"""t=["']s["'][^<>]*+>\s*+<(?:\w++:)?v>([0-9]{1,10})<""")


class Sheet:
    def __init__(self, data: Bytes, reading: Reading) -> None:
        self._stated = stated_notation(reading.options.pop("decimal", None))
        try:
            workbook = CalamineWorkbook.from_filelike(_checked(data, reading.limit))
            name = _sheet_name(workbook, reading.options.pop("sheet", None))
            sheet = workbook.get_sheet_by_name(name, load_merged_cells=False)
            rows: list[list[Any]] = sheet.to_python(preserve_errors=True)
        except (CalamineError, zipfile.BadZipFile, zlib.error, OSError, EOFError, ValueError, RuntimeError) as error:
            detail = f"The file is not an xlsx workbook, or is damaged or cut short ({str(error)[:100]})."
            raise Unreadable("invalid_file", detail) from None
        head = [list(map(_text, row)) for row in islice(rows, HEAD_ROWS)]
        header = find_header(head, reading.wanted)
        position = header.position
        self._rows = [row for row in rows[position + 1 :] if any(type(cell) is not str or cell.strip() for cell in row)]
        has_others = len(workbook.sheet_names) > 1
        others = f" Choose another with sheet=<name>: there are {quote_some(workbook.sheet_names)}." * has_others
        if not self._rows:
            raise Invalid("empty", f"The sheet {quote(sheet.name)} has no rows below a header.{others}")
        if reading.wanted and has_others and not header.matches:
            detail = (
                f"The sheet {quote(sheet.name)} has none of the columns needed, only {quote_some(head[position], 20)}."
            )
            raise Invalid("unknown_column", detail + others, "sheet")
        self.names = [name.strip() for name in head[position][: filled_width(head[position])]]

    def read(self, picks: Sequence[Pick]) -> list[Column]:
        places = {name: place for place, name in enumerate(self.names)}
        typed = [(pick, [row[places[pick.name]] for row in self._rows]) for pick in picks]
        cells = [
            (pick, Cells.of([_text(cell, pick.role is Role.NUMBERS) for cell in column], pick.role))
            for pick, column in typed
        ]
        # Only what was typed as text says anything about the notation of such text.
        texts = [(pick, Cells.of([cell for cell in column if type(cell) is str], pick.role)) for pick, column in typed]
        columns = read_cells(cells, self._stated or notation_of(texts, "."))
        refuse_totals(list(map(_text, self._rows[-1])), columns)
        return columns


def _text(cell: object, in_numbers: bool = False) -> str:
    if isinstance(cell, float):
        # With an exponent, a stored 1.234 cannot be taken for thousands, whatever notation the text cells use.
        text = str(int(cell)) if cell.is_integer() and abs(cell) < EXACT_INTEGERS else repr(cell)
        return text + "e0" if in_numbers and "e" not in text and "." in text else text
    if isinstance(cell, CellError):
        return cell.value
    return cell.isoformat() if isinstance(cell, datetime.date) else str(cell)


def _sheet_name(workbook: CalamineWorkbook, asked: str | None) -> str:
    sheets = [sheet for sheet in workbook.sheets_metadata if sheet.typ == SheetTypeEnum.WorkSheet]
    names = [sheet.name for sheet in sheets]
    if asked is None:
        found = [sheet.name for sheet in sheets if sheet.visible == SheetVisibleEnum.Visible] or names
    else:
        found = [name for name in names if fold(name) == fold(asked)]
    if not found:
        detail = f"The workbook has no sheet called {quote(asked or '')}. Its sheets are {quote_some(names, 20)}."
        raise Invalid("unknown_sheet", detail, "sheet")
    return found[0]


def _checked(data: Bytes, limit: int) -> io.BytesIO:
    """The workbook without compression, so that the reader gets just the bytes that were measured."""
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        members = [member for member in archive.infolist() if member.filename.lower().endswith((".xml", ".rels"))]
        size = sum(member.file_size for member in members)
        check_size(size, limit)
        work.expect(size / XML_BYTES_A_SECOND, f"reading {size:,} bytes of a workbook")
        if any(member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED) for member in members):
            raise ValueError("it is not compressed as Excel does it")
        parts = {member.filename: archive.open(member).read(member.file_size) for member in members}
    if not any(name.lower().endswith("workbook.xml") for name in parts):
        raise ValueError("it is a zip archive without a workbook")
    strings = b"".join(part for name, part in parts.items() if name.lower().endswith("sharedstrings.xml"))
    lengths = [len(entry) for entry in SHARED_STRING.split(strings)[1:]]
    stored = io.BytesIO()
    with zipfile.ZipFile(stored, "w") as archive:
        for name, part in parts.items():
            work.checkpoint()
            if b"sheetData" in part:
                check_size(_sheet_size(part, lengths), limit)
            # openpyxl saves formulas without results. A row of them would pass for an empty one, and be dropped.
            archive.writestr(name, UNCALCULATED.sub(rb'\1 t="e"><v>#N/A</v></c>', part) if b"</f>" in part else part)
    stored.seek(0)
    return stored


def _sheet_size(sheet: bytes, string_lengths: list[int]) -> int:
    """The reader fills the whole rectangle around the cells, and copies a shared string into each cell that has it."""
    height, width = _extent(sheet)
    indexes = map(int, SHARED_CELL.findall(sheet))
    size = width * height * CELL_BYTES + sum(string_lengths[index] for index in indexes if index < len(string_lengths))
    work.expect(size / XML_BYTES_A_SECOND / 10, f"reading a sheet of {height:,} rows and {width:,} columns")
    return size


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
