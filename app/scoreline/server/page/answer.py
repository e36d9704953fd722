"""What the page gets for an upload. The report is that of the API, for the request that the form amounts to."""

import re
from dataclasses import dataclass, field
from typing import Annotated, Any, cast

import numpy as np
from pydantic import Field

from scoreline.core.catalogue import TASKS
from scoreline.core.engine.task import Task
from scoreline.core.errors import Invalid, Unreadable, Unsupported
from scoreline.datasets.backend import Backend
from scoreline.readers.memory import native
from scoreline.readers.payload import Payload, SentFile, opener_of
from scoreline.schemas.report import ReportRequest
from scoreline.schemas.strict import Strict
from scoreline.server.page.fields import FormFields, choose_task
from scoreline.server.page.files import SHEETS, SentFiles, ask
from scoreline.server.page.form import Choice, Control, Form, Unanswered, key_of
from scoreline.service.reporting import ReportRows
from scoreline.service.steps import prepare_payload
from scoreline.service.survey import Survey
from scoreline.service.verb import Job, Verb
from scoreline.service.verbs import report
from scoreline.writers.formats import ENCODER, Format
from scoreline.writers.report.grids import TextTable, worst_grid
from scoreline.writers.report.html import as_html
from scoreline.writers.report.wording import FIELD_NAMES, Wording, counted, listed, name, plainly

CONTROL_OF = {"labels": "y_score", "truth": "on", "reference": "files", "data": "files"}
SEPARATORS = ("none", "One class each"), *((mark, f"Tags, with {mark} between them") for mark in "|,;")
SHOWN_ROWS = 3
WORST_ROWS = 20
LONGEST_TITLE = 100


class Sent(Strict):
    names: Annotated[list[str], Field(min_length=1, max_length=2)]
    choices: dict[str, Choice]
    part: Annotated[str, Field(pattern=r"^(|slice [0-9]{1,9}|cell [0-9]{1,9} [0-9]{1,9}|where \{.*\})$")] = ""
    """A part of the report, whose worst rows are asked for in its place."""


@dataclass
class Answer:
    controls: list[Control] = field(default_factory=list)
    facts: str = ""
    problem: str = ""
    """One that no control can mend."""

    report: str = ""
    rows: TextTable | None = None
    path: str = ""
    """With `fields` and `parts`, the request that gives the same report."""

    fields: str = ""
    parts: dict[str, int] = field(default_factory=dict)


class Visit:
    def __init__(self, files: SentFiles, choices: dict[str, Choice], part: str) -> None:
        self.files = files
        self.form = Form(choices)
        self.part = part
        self.answer = Answer()
        self.fields: FormFields | None = None

    def run(self) -> Answer:
        try:
            self._fill()
        except Unanswered:
            pass
        except (Invalid, Unreadable, Unsupported) as refusal:
            blamed = (refusal.field or "").partition(".")[0]
            # Slices that were only proposed are no reason for a question, nor is a metric of an earlier report.
            if blamed == "judged_by" or (blamed == "group_by" and blamed not in self.form.choices):
                return Visit(self.files, {**self.form.choices, blamed: key_of(None)}, self.part).run()
            self._explain(refusal)
        self.answer.controls = list(self.form.controls.values())
        return self.answer

    def _fill(self) -> None:
        files, form = self.files, self.form
        survey = files.read(form)
        self.answer.facts = (
            f"{counted(survey.n, ('row', 'rows'))}, {counted(len(survey.profiles), ('column', 'columns'))}"
        )
        task, proposal = (TASKS[files.task], survey.propose(files.task)[0]) if files.task else choose_task(form, survey)
        self.fields = FormFields(form, survey, task, proposal)
        fields = {**files.fields, **self.fields.ask(), "title": name(files.title, LONGEST_TITLE)}
        if "tag_separator" in form.choices and (separator := self._ask_separator()):
            fields["tag_separator"] = separator
        if "missing" in form.choices and self._ask_to_drop():
            fields["missing"] = "drop"
        control = Control("worst", "The downloaded report", is_minor=True)
        if (
            task.losses
            and task.fields.predictions
            and form.ticks(control, [(WORST_ROWS, f"Holds the {WORST_ROWS} worst rows")])
        ):
            fields["worst"] = WORST_ROWS
        form.require_answers()
        self._write(task, fields)

    def _write(self, task: Task, fields: dict[str, Any]) -> None:
        files = self.files
        others = {part: SentFile(files.opened[place]) for part, place in files.parts.items() if part != "data"}
        fields["format"] = "html"
        if judge := self.form.chosen("judged_by"):
            fields["judged_by"] = judge
        payload = Payload(native(fields) | others, files.opened[files.parts["data"]], limit=files.limit)
        prepared = prepare_payload(report.VERB, task, payload)
        if self.part:
            scoring = ReportRows(task, cast(ReportRequest, prepared.job.request))
            self.answer.rows = worst_grid(Wording(task, {}), report.worst_of(scoring, WORST_ROWS, part=self.part))
            return
        found = prepared.run()
        keys = sorted(key for key in (*found.headline, *found.others) if found.wording.scorers[key].better)
        if keys and (found.slicing or found.comparison or found.search):
            options = [(key, found.wording.term(key).title) for key in dict.fromkeys([*keys, found.headline[0]])]
            self.form.menu(Control("judged_by", FIELD_NAMES["judged_by"]), options, found.headline[0])
        self.answer.report = as_html(found).decode()
        self.answer.path, self.answer.fields, self.answer.parts = f"v1/report/{task.name}", key_of(fields), files.parts

    def _ask_separator(self) -> Any:
        return self.form.menu(Control("tag_separator", "The labels are"), SEPARATORS)

    def _ask_to_drop(self) -> Any:
        return self.form.ticks(Control("missing", "Empty cells"), [("drop", "Leave those rows out")])

    def _explain(self, refusal: Invalid | Unreadable | Unsupported) -> None:
        """Puts a refusal in plain words, beside the control that can mend it."""
        controls, fields = self.form.controls, self.fields
        text = Wording(fields.task, {}).plainly(refusal.detail) if fields else plainly(refusal.detail)
        blamed = re.sub(r"^models\[0\]\.|[.\[].*", "", refusal.field or "")
        if refusal.code == "missing_value" and fields and (cells := _empty_cells(fields.survey, fields.used)):
            self._ask_to_drop()
            blamed, text = "missing", cells + _unpartnered(self.files)
        elif refusal.code == "unmatched_rows" and blamed == "pair_by":
            self._ask_to_drop()
            blamed = "missing"
        elif refusal.code == "repeated_key" and "on" in controls:
            text = (
                plainly(refusal.detail.replace("truth", "the file of true values", 1)).rpartition(" Keep one")[0]
                or text
            )
            text += " Keep one of them, or match rows by more columns."
        elif blamed == "tag_separator":
            self._ask_separator()
        elif "decimal" in controls and "decimal=" in refusal.detail:
            return ask(self.form, "decimal", text)
        elif refusal.code == "ambiguous_header" and "header" in controls:
            return ask(self.form, "header", text)
        elif not fields and blamed not in controls:
            blamed = next((each for each in ("on", "files", *SHEETS[::-1]) if each in controls), blamed)
        if control := controls.get(blamed) or controls.get(CONTROL_OF.get(blamed, "")):
            control.problem = text
        else:
            self.answer.problem = text
        return None


def _empty_cells(survey: Survey, columns: list[str]) -> str:
    places, total = [], 0
    for column in columns:
        if (cells := survey.columns.get(column)) is not None and cells.missing is not None:
            rows = np.flatnonzero(cells.rows_with(cells.missing)) + 1
            shown = [f"{row:,}" for row in rows[:SHOWN_ROWS].tolist()]
            shown += [f"{len(rows) - SHOWN_ROWS:,} more"] * (len(rows) > SHOWN_ROWS)
            places.append(f"{len(rows):,} in “{name(column)}” (data row{'s' * (len(rows) > 1)} {listed(shown)})")
            total += len(rows)
    return f"{counted(total, ('cell is', 'cells are'))} empty: {listed(places)}." if places else ""


def _unpartnered(files: SentFiles) -> str:
    names = [files.names[place] for place in files.parts.values()]
    alone = [f"{count:,} of {name(file)}" for count, file in zip(files.unpartnered, names, strict=False) if count]
    return f" Rows with no match in the other file: {listed(alone)}." if alone else ""


def _prepare(_: str, payload: Payload, backend: Backend) -> Job[Answer]:
    openers = [payload.table, *([opener_of(payload.fields.pop("truth"), payload)] if "truth" in payload.fields else [])]
    if not all(openers):
        raise Invalid("no_table", "The page takes a table, with a heading on each column.", "data")
    sent, tables = Sent.model_validate(payload.fields), [opener for opener in openers if opener]
    if len(tables) != len(sent.names):
        raise Invalid("length_mismatch", "names holds the name of each file.", "names")
    return Job(lambda: Visit(SentFiles(tables, sent.names, payload.limit), sent.choices, sent.part).run())


VERB: Verb[str, Answer] = Verb(
    name="page",
    summary="The page's own request. It is no part of the API, and may change with any release.",
    path="/page",
    find=str,
    request=None,
    prepare=_prepare,
    formats={"json": Format("application/json", ENCODER.encode)},
    operations=tuple,
)
