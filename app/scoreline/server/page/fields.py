"""Asks for the task and its columns. The proposal answers what it can."""

from collections.abc import Iterator
from functools import cache
from typing import Any
from zoneinfo import available_timezones

from scoreline.core.catalogue import TASKS
from scoreline.core.engine.layout import ColumnRole
from scoreline.core.engine.outline import AMOUNTS, CLASSES, Question
from scoreline.core.engine.task import Task
from scoreline.schemas.report import report_request
from scoreline.schemas.tables import Proposal, SliceProposal
from scoreline.server.page.files import EVERYTHING
from scoreline.server.page.form import Control, Form
from scoreline.service.survey import Survey, in_quarters
from scoreline.writers.plots.look import heading
from scoreline.writers.report.wording import FIELD_NAMES, listed, name

SEVERAL = {"several": True}
MOST_GROUPS = 1000
PERIODS = ("1h", "Hour"), ("1d", "Day"), ("1w", "Week"), ("1mo", "Month"), ("1q", "Quarter"), ("1y", "Year")
DATE_ORDERS = ("dmy", "Day first: 31/01"), ("mdy", "Month first: 01/31")
UNSURE = "The table does not settle this."


def choose_task(form: Form, survey: Survey, *, has_reference: bool) -> tuple[Task, Proposal]:
    proposal, _ = survey.propose()
    # A task without models compares two tables.
    names = [each.name for each in TASKS.values() if each.fields.predictions or has_reference]
    likely = proposal.candidates.get("task", [])
    control = Control("task", "Task", UNSURE * bool(likely), voids=EVERYTHING)
    chosen = form.menu(
        control, [(each, heading(each)) for each in (*likely, *names)], None if likely else proposal.task
    )
    form.require_answers()
    control.hint = ""
    return TASKS[chosen], proposal if chosen == proposal.task and not likely else survey.propose(chosen)[0]


class FormFields:
    """The fields of a report's request, as the form has them."""

    def __init__(self, form: Form, survey: Survey, task: Task, proposal: Proposal) -> None:
        self.form, self.survey, self.task, self.proposal = form, survey, task, proposal
        self.questions = task.outline.questions or {
            field: Question(heading(field), (*AMOUNTS, "boolean")) for field in task.fields.example
        }
        self.values: dict[str, Any] = {}

    def ask(self) -> dict[str, Any]:
        changed = set[str]()
        for field, question in self.questions.items():
            proposed = None if changed.intersection(question.follows) else self.proposal.request.get(field)
            if (value := self._answer(field, question, proposed)) not in (None, []):
                self.values[field] = value
            if self.values.get(field) != self.proposal.request.get(field):
                changed.add(field)
        # What is not asked for, such as the order of classes, holds only for the columns that it came with.
        if not any(self.questions[field].kinds and field in self.proposal.request for field in changed):
            unasked = self.proposal.request.keys() - {*self.questions, "group_by"}
            self.values = {
                field: value for field, value in self.proposal.request.items() if field in unasked
            } | self.values
        self._add_rivals()
        self._add_slices()
        return self.values

    def _answer(self, field: str, question: Question, proposed: Any) -> Any:
        voids = [other for other, each in self.questions.items() if field in each.follows]
        is_unsure = field in self.proposal.unsure and field not in self.form.choices
        is_minor = field in ("sample_weight", "unit", "time")
        control = Control(field, question.label, UNSURE if is_unsure else question.hint, is_minor, voids)
        if question.kinds:
            return self._column(control, question, proposed, is_unsure)
        if not question.value_of:
            # It cuts one column, or one of a pair.
            is_used = all(0 < len(_as_list(self.values.get(other, []))) <= 2 for other in question.follows[:1])
            return self.form.number(control) if is_used else None
        described = (each for each in self.survey.profiles if each.name == self.values.get(question.value_of))
        if not (classes := next((self.survey.describe(each, None).values for each in described), None)):
            return None
        options = [(value, name(value)) for value in classes]
        return self.form.menu(control, [*([] if is_unsure else [(None, "Automatic")]), *options], proposed)

    def _column(self, control: Control, question: Question, proposed: Any, is_unsure: bool) -> Any:
        field, fitting = control.name, self._fitting(question)
        # The API takes a column that has the name of a field, so there the form cannot offer none.
        is_implied = field in report_request(self.task).implied and field in fitting
        known = [
            proposed,
            *self.proposal.candidates.get(field, ()),
            *(each.get(field) for each in self.proposal.models),
        ]
        columns = [each for each in known if each is not None] if is_unsure else []
        columns += [*(each for each in known if isinstance(each, list)), *fitting, *filter(None, [proposed])]
        options: list[tuple[Any, str]] = [] if question.is_required or is_implied else [(None, "None")]
        options += [(each, listed(map(name, each), 3) if isinstance(each, list) else name(each)) for each in columns]
        options += [(SEVERAL, "Several columns…")] if question.takes_several else []
        value = self.form.menu(control, options, proposed or (field if is_implied else None), is_required=is_unsure)
        if value != SEVERAL:
            return value
        several = Control(f"{field}.columns", f"{question.label}: columns", voids=control.voids)
        chosen = self.form.ticks(several, [(each, name(each)) for each in fitting])
        several.is_asked = not chosen
        return chosen[0] if len(chosen) == 1 else chosen

    def _fitting(self, question: Question) -> list[str]:
        return [each.name for each in self.survey.profiles if each.kind in question.kinds]

    @property
    def used(self) -> list[str]:
        """The columns that are scored."""
        holders = (self.values, *self.values.get("models", ()))
        asked = (
            value for each in holders for field, value in each.items() if self.questions.get(field, Question("")).kinds
        )
        return list(dict.fromkeys(column for value in asked for column in _as_list(value)))

    def _add_rivals(self) -> None:
        own = {
            field: self.values[field]
            for field in self.questions
            if field in self.task.fields.predictions and field in self.values
        }
        own = {field: value for field, value in own.items() if self.questions[field].kinds}
        if not own or not any(each.is_required for field, each in self.questions.items() if field not in own):
            return
        (field, columns), used = next(iter(own.items())), self.used
        proposed = {each["name"]: each for each in self.proposal.models if each["name"] not in used}
        kind = next((each.kind for each in self.survey.profiles if each.name == columns), None)
        alike = [each.name for each in self.survey.profiles if each.kind == kind and not each.is_identifier]
        rivals = proposed | {each: {"name": each, field: each} for each in alike if each not in (*used, *proposed)}
        if not rivals:
            return
        control = Control("models", "Compare with", "Other models' predictions.", is_minor=not proposed)
        if chosen := self.form.ticks(control, [(each, name(each)) for each in rivals], list(proposed)):
            first = {"name": columns if isinstance(columns, str) else columns[-1], **own}
            self.values = {field: value for field, value in self.values.items() if field not in own}
            self.values["models"] = [first, *(rivals[each] for each in chosen)]

    def _slices(self) -> Iterator[SliceProposal]:
        yield from self.proposal.slices
        for each in self.survey.profiles:
            if quarters := in_quarters(each):
                yield quarters
            elif each.kind in (*CLASSES, "number") and 1 < each.n_distinct <= MOST_GROUPS and not each.is_identifier:
                yield SliceProposal(group_by=each.name)

    def _add_slices(self) -> None:
        form, slices = self.form, dict[str, SliceProposal]()
        for each in self._slices():
            slices.setdefault(each.group_by, each)
        # Slicing by the column of models, or by their cases, would keep the report from comparing them.
        roles: dict[str, ColumnRole | None] = dict.fromkeys(taken := self.used, "prediction")
        truths = [self.values.get(layout.truth.field) for layout in self.task.layouts if layout.outputs]
        roles |= {each: "truth" for each in truths if isinstance(each, str)}
        if long := self.survey.long_table(roles, has_truth=bool(truths)):
            taken += [long.model_by, *long.pair_by]
        usual = (each.group_by for each in self.proposal.slices if not each.unsure and each.group_by not in taken)
        control = Control("group_by", FIELD_NAMES["group_by"], voids=["buckets", "date_order"])
        column = form.menu(control, [(None, "None"), *((each, name(each)) for each in slices)], next(usual, None))
        if column is None:
            return
        self.values["group_by"] = [column]
        if not (cut := (slices[column].buckets or {}).get(column)):
            return
        self.values["buckets"] = {column: cut}
        if "date_order" in slices[column].unsure:
            control = Control("date_order", FIELD_NAMES["date_order"], "No date in the column settles it.")
            self.values["date_order"] = form.menu(control, DATE_ORDERS)
        if isinstance(cut, str):
            self.values["buckets"] = {column: form.menu(Control("buckets", "Period"), PERIODS, cut)}
            self.values["time_zone"] = form.menu(Control("time_zone", FIELD_NAMES["time_zone"]), _zones(), "UTC")


def _as_list(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [value]


@cache
def _zones() -> list[tuple[str, str]]:
    places = sorted(zone for zone in available_timezones() if "/" in zone and not zone.startswith("Etc/"))
    return [(zone, zone.replace("_", " ")) for zone in ("UTC", *places)]
