"""The qrels and run files of trec_eval, as the objects that a JSON request would hold."""

import io
import re
from collections.abc import Iterator
from functools import partial
from itertools import chain, islice
from math import isfinite, nan
from typing import NamedTuple

import numpy as np

from scoreline.core.errors import Invalid, quote
from scoreline.readers.spelling import NUMBER

CHUNK = 1 << 20
WORTH_PYARROW = 1 << 17
FIELD = re.compile(r'"([^"\t]+)"(?![^ \t])|([^ \t]+)')
SPACE_IN_A_FIELD = re.compile(r" (?<=\S )")
Queries = dict[str, dict[str, float]]


class TrecLayout(NamedTuple):
    kind: str
    heading: str
    number: str
    place: int
    """Which field of a line holds the number."""


QRELS = TrecLayout("qrels", "query iteration document grade", "grade", 3)
RUN = TrecLayout("run", "query Q0 document rank score tag", "score", 4)
SWAPPED = " Check that the qrels and run files are not swapped."


def read_trec(text: str, field: str, *, is_run: bool) -> Queries:
    """As in trec_eval, the score orders a run's documents and the rank is not read."""
    layout = RUN if is_run else QRELS
    if len(text) >= WORTH_PYARROW and (regular := _read_regular(text, layout)):
        return regular
    queries: Queries = {}
    place = layout.place
    query = None
    needed = 0

    def bad_line(problem: str, code: str = "invalid_trec") -> Invalid:
        return Invalid(code, f"Line {line} of {field} {problem}", field, line - 1)

    for line, fields in enumerate(chain.from_iterable(_chunks(text, place)), 1):  # noqa: B007
        if not fields or fields[0][0] == "#":
            continue
        if fields[0] != query:
            if query is None and not is_run and _is_of_a_run(fields):
                raise bad_line(f"is a line of a run: {RUN.heading}.{SWAPPED}")
            # A run may go without tags, but not lose them on the way: that is how a cut in a score shows.
            needed = needed or place + 1 + (is_run and len(fields) > place + 1)
            documents = queries.setdefault(query := fields[0], {})
        if len(fields) < needed:
            hint = (
                " The file may be cut short." if any(queries.values()) else SWAPPED * (len(fields) == QRELS.place + 1)
            )
            raise bad_line(
                f"has only {len(fields)} of the fields of a TREC {layout.kind} line: {layout.heading}.{hint}"
            )
        if is_run and len(fields) > place + 2 and not NUMBER.fullmatch(fields[3]):
            raise bad_line(f"has the rank {quote(fields[3])}. If an id holds spaces, separate the fields with tabs.")
        try:
            number = float(fields[place])
        except ValueError:
            number = nan
        if not isfinite(number) or "_" in fields[place]:
            problem = f"has the {layout.number} {quote(fields[place])}, which is not a finite number."
            raise bad_line(f"{problem} The fields are: {layout.heading}.")
        # The same judgement twice says one thing. Two ranks or two grades do not.
        if fields[2] in documents and (is_run or documents[fields[2]] != number):
            problem = f"repeats the document {quote(fields[2])} for the query {quote(query)}. Keep one of them."
            raise bad_line(problem, "repeated_document")
        documents[fields[2]] = number
    if not queries:
        raise Invalid("empty", f"{field} is empty. A TREC {layout.kind} file has lines of: {layout.heading}.", field)
    return queries


def _is_of_a_run(fields: list[str]) -> bool:
    return len(fields) > RUN.place + 1 and fields[1].upper() == "Q0" and bool(NUMBER.fullmatch(fields[RUN.place]))


def _read_regular(text: str, layout: TrecLayout) -> Queries | None:
    """A file as programs write it, with one space or tab between fields, in under half the time.

    None leaves any other to be read by lines.
    """
    import pyarrow as pa
    import pyarrow.compute as pc
    import pyarrow.csv

    from scoreline.readers.arrow import to_numpy

    if ("\t" in text and " " in text) or '"' in text:
        return None
    names = layout.heading.split()
    types = dict.fromkeys(names, pa.string()) | {layout.number: pa.float64()}
    try:
        table = pyarrow.csv.read_csv(
            pa.py_buffer(text.encode()),
            pyarrow.csv.ReadOptions(column_names=names),
            pyarrow.csv.ParseOptions(delimiter="\t" if "\t" in text else " "),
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
    queries: Queries = {}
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
    file = io.TextIOWrapper(io.BytesIO(text.encode()), "utf-8")
    while chunk := file.read(CHUNK) + file.readline():
        is_plain = chunk.isascii() and '"' not in chunk and not ("\t" in chunk and SPACE_IN_A_FIELD.search(chunk))
        yield map(str.split if is_plain else partial(_split, place), chunk.removesuffix("\n").split("\n"))


def _split(place: int, line: str) -> list[str]:
    """An id may hold spaces where tabs or quotes bound it, and spaces outside ASCII anywhere."""
    cells = [cell.strip(' "') for cell in line.split("\t") if cell.strip()]
    if len(cells) > place and " " not in cells[1] + cells[place]:
        return cells
    return [quoted or bare for quoted, bare in FIELD.findall(line)]
