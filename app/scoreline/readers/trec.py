"""The qrels and run files of trec_eval, as the objects that a JSON request would hold."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from itertools import chain, islice
from math import isfinite

import numpy as np

from scoreline.core.errors import Invalid, quote
from scoreline.readers.spelling import NUMBER

CHUNK = 1 << 20
WORTH_PYARROW = 1 << 17
FIELD = re.compile(r'"([^"\t]+)"(?![^ \t])|([^ \t]+)')
SPACE_IN_A_FIELD = re.compile(r" (?<=\S )")


@dataclass(frozen=True)
class TrecLayout:
    kind: str
    heading: str
    number: str
    place: int
    """Which field of a line holds the number."""


QRELS = TrecLayout("qrels", "query iteration document grade", "grade", 3)
RUN = TrecLayout("run", "query Q0 document rank score tag", "score", 4)
SWAPPED = " Check that the qrels and run files are not swapped."


def read_trec(text: str, field: str, *, is_run: bool) -> dict[str, dict[str, float]]:
    """As in trec_eval, the score orders a run's documents and the rank is not read."""
    layout = RUN if is_run else QRELS
    if len(text) >= WORTH_PYARROW and (regular := _read_regular(text, layout)) is not None:
        return regular
    queries: dict[str, dict[str, float]] = {}
    documents: dict[str, float] = {}
    query = None
    place = layout.place
    needed = 0
    line = 0
    for lines in _chunks(text, place):
        for fields in lines:
            line += 1
            if not fields:
                continue
            if fields[0] != query:
                if fields[0][0] == "#":
                    continue
                needed = needed or _fields_needed(fields, field, layout, line)
                query = fields[0]
                documents = queries.setdefault(query, {})
            if len(fields) < needed:
                raise _too_short(fields, field, layout, line, " The file may be cut short.")
            if len(fields) > RUN.place + 2 and layout is RUN and not NUMBER.fullmatch(fields[3]):
                problem = f"has the rank {quote(fields[3])}. If an id holds spaces, separate the fields with tabs."
                raise _bad_line("invalid_trec", field, line, problem)
            try:
                number = float(fields[place])
            except ValueError:
                raise _not_a_number(fields, field, layout, line) from None
            if not isfinite(number) or "_" in fields[place]:
                raise _not_a_number(fields, field, layout, line)
            # The same judgement twice says one thing. Two ranks or two grades do not.
            if fields[2] in documents and (layout is RUN or documents[fields[2]] != number):
                problem = f"repeats the document {quote(fields[2])} for the query {quote(query)}. Keep one of them."
                raise _bad_line("repeated_document", field, line, problem)
            documents[fields[2]] = number
    if not queries:
        raise Invalid("empty", f"{field} is empty. A TREC {layout.kind} file has lines of: {layout.heading}.", field)
    return queries


def _read_regular(text: str, layout: TrecLayout) -> dict[str, dict[str, float]] | None:
    """A file as programs write it, with one space or tab between fields, in under half the time.

    None leaves any other to be read by lines.
    """
    import pyarrow as pa
    import pyarrow.compute as pc
    import pyarrow.csv

    from scoreline.readers.arrow import to_numpy

    first = text[: text.find("\n", 0, CHUNK)].split()
    separator = "\t" if "\t" in text else " "
    if (
        ("\t" in text and " " in text)
        or '"' in text
        or len(first) != layout.heading.count(" ") + 1
        or first[0].startswith("#")
    ):
        return None
    names = list(map(str, range(len(first))))
    types = dict.fromkeys(names, pa.string()) | {str(layout.place): pa.float64()}
    try:
        table = pyarrow.csv.read_csv(
            pa.py_buffer(text.encode()),
            pyarrow.csv.ReadOptions(column_names=names),
            pyarrow.csv.ParseOptions(delimiter=separator),
            pyarrow.csv.ConvertOptions(
                column_types=types, null_values=[""], strings_can_be_null=True, check_utf8=False
            ),
        )
    except pa.ArrowInvalid:
        return None
    numbers = to_numpy(table[layout.place].combine_chunks())
    runs = pc.run_end_encode(table[0].combine_chunks())
    if any(column.null_count for column in table.columns) or not np.isfinite(numbers).all():
        return None
    queries: dict[str, dict[str, float]] = {}
    pairs = chain.from_iterable(
        zip(batch[2].to_pylist(), to_numpy(batch[layout.place]).tolist(), strict=True) for batch in table.to_batches()
    )
    for query, count in zip(runs.values.to_pylist(), np.diff(to_numpy(runs.run_ends), prepend=0).tolist(), strict=True):
        documents = queries.setdefault(query, {})
        expected = len(documents) + count
        documents.update(islice(pairs, count))
        if len(documents) < expected or query[0] == "#":
            return None
    return queries


def _chunks(text: str, place: int) -> Iterator[Iterator[list[str]]]:
    """The fields of each line, about a megabyte at a time."""
    if "\r" in text:
        text = text.replace("\r\n", "\n").replace("\r", "\n")
    start = 0
    while start < len(text):
        stop = text.find("\n", start + CHUNK)
        chunk = text[start:] if stop < 0 else text[start:stop]
        is_plain = chunk.isascii() and '"' not in chunk and not ("\t" in chunk and SPACE_IN_A_FIELD.search(chunk))
        yield map(str.split if is_plain else partial(_split, place), chunk.split("\n"))
        start += len(chunk) + 1


def _split(place: int, line: str) -> list[str]:
    """An id may hold spaces where tabs or quotes bound it, and spaces outside ASCII anywhere."""
    cells = [cell.strip(' "') for cell in line.split("\t") if cell.strip()]
    if len(cells) > place and " " not in cells[1] + cells[place]:
        return cells
    return [quoted or bare for quoted, bare in FIELD.findall(line)]


def _fields_needed(first: list[str], field: str, layout: TrecLayout, line: int) -> int:
    """A run may go without tags, but not lose them on the way: that is how a cut in a score shows."""
    if len(first) <= layout.place:
        raise _too_short(first, field, layout, line, SWAPPED if len(first) == QRELS.place + 1 else "")
    if layout is RUN:
        return min(len(first), RUN.place + 2)
    if len(first) > RUN.place + 1 and first[1].upper() == "Q0" and NUMBER.fullmatch(first[4]):
        raise _bad_line("invalid_trec", field, line, f"is a line of a run: {RUN.heading}.{SWAPPED}")
    return layout.place + 1


def _too_short(fields: list[str], field: str, layout: TrecLayout, line: int, hint: str) -> Invalid:
    problem = f"has only {len(fields)} of the fields of a TREC {layout.kind} line: {layout.heading}.{hint}"
    return _bad_line("invalid_trec", field, line, problem)


def _not_a_number(fields: list[str], field: str, layout: TrecLayout, line: int) -> Invalid:
    problem = f"has the {layout.number} {quote(fields[layout.place])}, which is not a finite number."
    return _bad_line("invalid_trec", field, line, f"{problem} The fields are: {layout.heading}.")


def _bad_line(code: str, field: str, line: int, problem: str) -> Invalid:
    return Invalid(code, f"Line {line} of {field} {problem}", field, line - 1)
