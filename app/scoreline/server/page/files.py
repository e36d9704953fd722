"""Asks how the page's one or two files are to be read, and reads them."""

from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from typing import Any

from scoreline.core.errors import Invalid
from scoreline.readers.filling import reading_of
from scoreline.readers.tables import Opener, Reading, Table
from scoreline.server.page.form import Control, Form
from scoreline.service.survey import Survey, matching_ids
from scoreline.writers.report.wording import name

EVERYTHING = ("*",)
"""As what a control voids: all that come after it."""

READING: dict[str, tuple[str, dict[Any, str]]] = {
    "header": ("The first row", {True: "Names the columns", False: "Is data"}),
    "decimal": ("Decimal mark", {".": "Point, as in 1,234.5", ",": "Comma, as in 1.234,5"}),
}
SHEETS = "sheet", "second_sheet"
USES = (
    ("truth", None, "Score {} against the truth in {}"),
    ("reference", "drift", "Drift: how {} differs from {}"),
    ("reference", None, "Score {}, and look for drift from {}"),
)


@dataclass
class SentFiles:
    openers: list[Opener]
    names: list[str]
    limit: int

    parts: dict[str, int] = field(default_factory=lambda: {"data": 0})
    """Which file each part of the request holds."""

    task: str | None = None
    """That which the use of two files settles."""

    title: str = ""
    fields: dict[str, Any] = field(default_factory=dict)
    unpartnered: tuple[int, int] = (0, 0)
    opened: list[Opener] = field(default_factory=list)
    """They give the tables that the form describes, so that no file is unpacked again for the report."""

    def read(self, form: Form) -> Survey:
        self.opened = []
        tables = [self._open(form, place) for place in range(len(self.openers))]
        form.require_answers()
        names = [
            name(f"{file}, {table.sheet}" if len(table.sheets or ()) > 1 else file)
            for file, table in zip(self.names, tables, strict=True)
        ]
        if len(tables) == 2:
            self._ask_use(form, names, tables)
        data, *second = (tables[place] for place in self.parts.values())
        self.fields |= {
            option: table.sheet for option, table in zip(SHEETS, [data, *second], strict=False) if table.sheet
        }
        self.title = " against ".join(names[place] for place in self.parts.values())
        if "truth" in self.parts:
            return self._join(form, data, *second)
        self.title += " as the reference" * len(second)
        return Survey.of(data)

    def _open(self, form: Form, place: int) -> Table:
        """Only an open file tells its sheets, so the choices are tried before their controls are known."""
        options = {option: form.chosen(option) for option in READING} | {"sheet": form.chosen(SHEETS[place])}
        try:
            return self._offer(form, place, options)
        except Invalid:
            with suppress(Invalid):
                self._offer(form, place, {"header": False})
            form.require_answers()
            raise

    def _offer(self, form: Form, place: int, options: dict[str, Any]) -> Table:
        """Opens a file, and adds a control for each option that its format has."""
        reading = reading_of(options, self.limit)
        table = self.openers[place](reading)
        self.opened.append(partial(_as_opened, table, reading.used))
        if len(sheets := table.sheets or ()) > 1:
            label = f"Sheet of {name(self.names[place])}" if len(self.names) > 1 else "Sheet"
            form.menu(Control(SHEETS[place], label, voids=EVERYTHING), [(each, name(each)) for each in sheets])
        for option, (label, texts) in READING.items():
            control = Control(option, label, is_minor=True, voids=EVERYTHING * (option == "header"))
            if option in reading.used and form.menu(control, [(None, "As it looks"), *texts.items()]) is not None:
                self.fields[option] = form.chosen(option)
        return table

    def _ask_use(self, form: Form, names: list[str], tables: list[Table]) -> None:
        uses = [
            ({"data": one, part: other, "task": task}, text.format(names[one], names[other]))
            for part, task, text in USES
            for one, other in ((0, 1), (1, 0))
        ]
        first, second = (set(table.names) for table in tables)
        # Files that share more than a key may be two months of one table.
        is_join = len(first & second) <= 1 < len(first ^ second)
        use = form.menu(Control("files", "The two files", voids=EVERYTHING), uses, uses[0][0] if is_join else None)
        form.require_answers()
        self.task = use.pop("task")
        self.parts = use

    def _join(self, form: Form, data: Table, truth: Table) -> Survey:
        shared = [column for column in data.names if column in truth.names]
        found = matching_ids(data, truth) or {column: column for column in shared if len(shared) == 1}
        keys = [([], "Their order"), *([(shared, "All shared columns")] if shared[1:] else [])]
        keys += [([column], name(column)) for column in data.names]
        chosen = form.menu(Control("on", "Match rows by", voids=["partner"]), keys, list(found) or None)
        on = {column: found.get(column, column) for column in chosen or ()}
        if len(on) == 1:
            control = Control("partner", f"Its name in {name(self.names[self.parts['truth']])}")
            on[chosen[0]] = form.menu(control, [(column, name(column)) for column in truth.names], on[chosen[0]])
        form.require_answers()
        self.fields |= {"on": on} if on else {}
        self.title += (
            f", matched by {name(' and '.join(dict.fromkeys([*on, *on.values()])) or 'the order of their rows')}"
        )
        survey, joined = Survey.joining(data, truth, on)
        self.unpartnered = joined.unpartnered
        return survey


def _as_opened(table: Table, options: set[str], reading: Reading) -> Table:
    reading.used.update(options)
    return table


def ask(form: Form, option: str, why: str) -> None:
    """Makes a question of a control that had left the matter to the reader."""
    control = form.controls[option]
    control.options, control.value, control.is_asked, control.hint = control.options[1:], "", True, why
