"""The XML of a workbook, measured and put right before it is read."""

import io
import re
import zipfile

from scoreline.readers.tables import check_size
from scoreline.readers.upload import Bytes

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


def checked(data: Bytes, limit: int) -> io.BytesIO:
    """The workbook without compression, so that the reader gets just the bytes that were measured."""
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        members = [member for member in archive.infolist() if member.filename.lower().endswith((".xml", ".rels"))]
        size = sum(member.file_size for member in members)
        check_size(size, limit)
        if any(member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED) for member in members):
            raise ValueError("it is not compressed as Excel does it")
        parts = {member.filename: archive.open(member).read(member.file_size) for member in members}
    if not any(name.lower().endswith("workbook.xml") for name in parts):
        raise ValueError("it is a zip archive without a workbook")
    strings = b"".join(part for name, part in parts.items() if name.lower().endswith("sharedstrings.xml"))
    lengths = [len(entry) for entry in SHARED_STRING.split(strings)[1:]]
    is_stale = any(TO_CALCULATE.search(part) for name, part in parts.items() if name.lower().endswith("workbook.xml"))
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
