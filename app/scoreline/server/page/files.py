"""Asks how the page's one or two files are to be read, and reads them."""

from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

from scoreline.core.errors import Invalid
from scoreline.readers.filling import reading_of
from scoreline.readers.tables import Opener, Reading, Table
from scoreline.server.page.form import Control, Form
from scoreline.service.survey import Survey, shared_ids
from scoreline.writers.report.wording import name

EVERYTHING = ("*",)
"""As what a control voids: all that come after it."""

HEADER = (
    Control("header", "The first row", is_minor=True, voids=EVERYTHING),
    (
        (None, "As it looks"),
        (True, "Names the columns"),
        (False, "Is data"),
    ),
)
DECIMAL = (
    Control("decimal", "Decimal mark", is_minor=True),
    (
        (None, "As it looks"),
        (".", "Point, as in 1,234.5"),
        (",", "Comma, as in 1.234,5"),
    ),
)


@dataclass
class SentFiles:
    openers: list[Opener]
    names: list[str]
    limit: int

    parts: dict[str, int] = field(default_factory=lambda: {"data": 0})
    """Which file each part of the request holds."""

    fields: dict[str, Any] = field(default_factory=dict)
    unpartnered: tuple[int, int] = (0, 0)
    opened: list[Opener] = field(default_factory=list)
    """They give the tables that the form describes, so that no file is unpacked again for the report."""

    def read(self, form: Form) -> Survey:
        tables = self._open_asking(form)
        return Survey.of(tables[0]) if len(tables) == 1 else self._pair(form, *tables)

    def _open(self, options: dict[str, Any]) -> tuple[list[Table], set[str]]:
        """The tables, and the options that their formats have."""
        reading = reading_of(dict(options), None, self.limit)
        return [opener(reading) for opener in self.openers], reading.used

    def _open_asking(self, form: Form) -> list[Table]:
        """Only an open file tells its sheets, so the choices are tried before their controls are known."""
        trial = Form(form.choices)
        options = {control.name: trial.menu(Control(control.name, ""), values) for control, values in (HEADER, DECIMAL)}
        options["sheet"] = trial.text("sheet")
        options = {option: value for option, value in options.items() if value is not None}
        try:
            tables, known = self._open(options)
        except Invalid:
            with suppress(Invalid):
                self._offer(form, *self._open({"header": False}))
            form.require_answers()
            raise
        self._offer(form, tables, known)
        form.require_answers()
        self.opened = [partial(_as_opened, table, known) for table in tables]
        return tables

    def _offer(self, form: Form, tables: list[Table], known: set[str]) -> None:
        for table in [table for table in tables if len(table.sheets or ()) > 1][:1]:
            sheets = [(sheet, name(sheet)) for sheet in table.sheets or ()]
            self.fields["sheet"] = form.menu(Control("sheet", "Sheet", voids=EVERYTHING), sheets)
        for control, options in (HEADER, DECIMAL):
            if control.name in known and (value := form.menu(replace(control), options)) is not None:
                self.fields[control.name] = value

    def _pair(self, form: Form, first: Table, second: Table) -> Survey:
        shared, names = [column for column in first.names if column in second.names], list(map(name, self.names))
        uses = [
            ({"data": 0, "truth": 1}, "Join them into one table"),
            ({"data": 0, "reference": 1}, f"Score {names[0]}, and compare it with {names[1]}"),
            ({"data": 1, "reference": 0}, f"Score {names[1]}, and compare it with {names[0]}"),
        ]
        are_alike = len(shared) == min(len(first.names), len(second.names))
        control = Control("files", "The two files", voids=EVERYTHING)
        self.parts = form.menu(control, uses, None if are_alike else uses[0][0])
        form.require_answers()
        if "truth" not in self.parts:
            return Survey.of((first, second)[self.parts["data"]])
        keys = [*(([column], name(column)) for column in shared), ([], "Their order")]
        keys += [(shared, "All shared columns")] if len(shared) > 1 else []
        on = form.menu(
            Control("on", "Match rows by"), keys, shared if len(shared) < 2 else shared_ids(first, second) or None
        )
        form.require_answers()
        self.fields |= {"on": on} if on else {}
        survey, joined = Survey.joining(first, second, on)
        self.unpartnered = joined.unpartnered
        return survey


def _as_opened(table: Table, options: set[str], reading: Reading) -> Table:
    reading.used.update(options)
    return table


def ask(form: Form, option: str, why: str) -> None:
    """Makes a question of a control that had left the matter to the reader."""
    control = form.controls[option]
    control.options, control.value, control.is_asked, control.hint = control.options[1:], "", True, why
