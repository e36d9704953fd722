"""Asks for the task and its columns. The proposal answers what it can."""

from collections.abc import Iterator
from functools import cache
from itertools import product
from typing import Any
from zoneinfo import available_timezones

from scoreline.core.catalogue import TASKS
from scoreline.core.engine.task import AMOUNTS, CLASSES, Question, Task
from scoreline.schemas.report import report_request
from scoreline.schemas.tables import Proposal, SliceProposal
from scoreline.server.page.files import EVERYTHING
from scoreline.server.page.form import Control, Form, key_of
from scoreline.service.survey import Survey, in_quarters
from scoreline.writers.plots.look import heading
from scoreline.writers.report.wording import FIELD_NAMES, listed, name, quoted

SEVERAL = {"several": True}
MOST_GROUPS = 1000
PERIODS = ("1h", "Hour"), ("1d", "Day"), ("1w", "Week"), ("1mo", "Month"), ("1q", "Quarter"), ("1y", "Year")
DATE_ORDERS = ("dmy", "Day first: 31/01"), ("mdy", "Month first: 01/31")
UNSURE = "The table does not settle this."


def choose_task(form: Form, survey: Survey) -> tuple[Task, Proposal]:
    proposal, _ = survey.propose()
    # A task that sets columns against a reference is offered with the second file.
    names = [each.name for each in TASKS.values() if not each.outline.overlay]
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
        self.reversed: dict[str, str] = {}
        """The table's column behind each that stands for its negative."""

        self.used: list[str] = []
        """The table's columns that are scored."""

    def ask(self) -> dict[str, Any]:
        request = self._proposed()
        changed = set[str]()
        for field, question in self.questions.items():
            proposed = None if changed.intersection(question.follows) else request.get(field)
            if (value := self._answer(field, question, proposed)) not in (None, []):
                self.values[field] = value
            if self.values.get(field) != request.get(field):
                changed.add(field)
        # What is not asked for, such as the order of classes, holds only for the columns that it came with.
        if not any(self.questions[field].kinds and field in request for field in changed):
            self.values |= {field: request[field] for field in request if field not in (*self.questions, "group_by")}
        self._add_rivals()
        self._add_slices()
        derived = {negative: f"-`{column}`" for negative, column in self.reversed.items()}
        return self.values | ({"derive": derived} if derived else {})

    def _proposed(self) -> dict[str, Any]:
        """A model's columns move together: to choose one of them is to choose the others."""
        request = self.proposal.request
        for field, model in product(self.questions, self.proposal.models):
            if field in model and self.form.choices.get(field) == key_of(model[field]):
                request = {name: value for name, value in request.items() if name not in self.task.fields.predictions}
                return request | {name: value for name, value in model.items() if name != "name"}
        return request

    def _answer(self, field: str, question: Question, proposed: Any) -> Any:
        voids = [other for other, each in self.questions.items() if field in each.follows]
        voids += ["models"] if question.kinds and field in self.task.fields.predictions else []
        candidates = self.proposal.candidates.get(field, [])
        if len(candidates) == 1 and question.higher_means:
            # The column is clear, and which way it runs is not.
            proposed = candidates[0]
        is_unsure = field in self.proposal.unsure and field not in self.form.choices and proposed is None
        is_minor = field in ("sample_weight", "unit", "time")
        control = Control(field, question.label, UNSURE if is_unsure else question.hint, is_minor, voids)
        if question.kinds:
            return self._as_meant(field, self._column(control, question, proposed, is_unsure))
        if not question.value_of:
            return self._cut(control, _as_list(self.values.get(question.follows[0], [])))
        profile = self.survey.profile(self.values.get(question.value_of), is_truth=True)
        if not (classes := profile and self.survey.describe(profile, None).values):
            return None
        options = [(value, name(value)) for value in classes]
        return self.form.menu(control, [*([] if is_unsure else [(None, "Automatic")]), *options], proposed)

    def _cut(self, control: Control, columns: list[str]) -> float | None:
        """A threshold cuts one column, or one of a pair."""
        if len(columns) not in (1, 2):
            return None
        is_reversed = columns[-1] in self.reversed
        if is_reversed:
            control.hint = "A value this low counts as positive."
        scores = self.survey.profile(self.reversed.get(columns[-1], columns[-1]))
        if scores and scores.is_numeric and scores.n_present:
            control.span = (0, 1) if 0 <= scores.least <= scores.greatest <= 1 else (scores.least, scores.greatest)
        cut = next(iter(self.form.numbers(control)), None)
        if cut is not None and control.span and not control.span[0] <= cut <= control.span[1]:
            control.problem = "The scores lie between {:.4g} and {:.4g}.".format(*control.span)
            control.problem += f" For {cut:g}%, type {cut / 100:g}." * (control.span == (0, 1) and 1 < cut <= 100)
        return -cut if cut and is_reversed else cut

    def _as_meant(self, field: str, column: Any) -> Any:
        """The column, or its negative if it runs the other way."""
        self.used += _as_list(column) if column else []
        meanings = self.questions[field].higher_means if field in self.questions else ()
        if not meanings or not (profile := self.survey.profile(column)):
            return column
        outputs = (each for layout in self.task.layouts for each in layout.outputs)
        is_unsure = field in self.proposal.unsure or any(profile.says(each.reversed_names) for each in outputs)
        control = Control(f"{field}.{column}", f"A higher {quoted(column)} means", is_minor=not is_unsure)
        if not self.form.menu(control, enumerate(meanings), None if is_unsure else 0):
            return column
        self.reversed[f"minus {column}"] = column
        return f"minus {column}"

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

    def _add_rivals(self) -> None:
        own = {
            field: self.values[field]
            for field, question in self.questions.items()
            if question.kinds and field in self.task.fields.predictions and field in self.values
        }
        if not own or not any(each.is_required for field, each in self.questions.items() if field not in own):
            return
        field, columns = next(iter(own.items()))
        first = _as_list(columns)[-1]
        proposed = {each["name"]: each for each in self.proposal.models if each["name"] not in self.used}
        profile = self.survey.profile(self.reversed.get(first, columns))
        alike = [
            each.name for each in self.survey.profiles if profile and each.kind == profile.kind and each.may_be_output
        ]
        rivals = proposed | {each: {field: each} for each in alike if each not in (*self.used, *proposed)}
        if not rivals:
            return
        control = Control("models", "Compare with", "Other models' predictions.")
        if not (chosen := self.form.ticks(control, [(each, name(each)) for each in rivals], list(proposed))):
            return
        self.values = {field: value for field, value in self.values.items() if field not in own}
        self.values["models"] = [{"name": first, **own}]
        for each in chosen:
            # Else one model would be judged by its own classes, and another by a cut of its scores.
            model = {field: rivals[each][field] for field in own if field in rivals[each]} or rivals[each]
            self.values["models"].append(
                {field: self._as_meant(field, model[field]) for field in model} | {"name": each}
            )
            for question in (self.questions[field] for field in own if field not in model and field != next(iter(own))):
                control.hint += f" {quoted(each)} has no “{question.label}”. {question.hint}"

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
        usual = (each.group_by for each in self.proposal.slices if not each.unsure and each.group_by not in self.used)
        control = Control("group_by", FIELD_NAMES["group_by"], voids=["buckets", "date_order"])
        # A column that makes slices is not tested for drift, and each slice would differ from the whole reference.
        proposed = None if self.task.outline.overlay else next(usual, None)
        column = form.menu(control, [(None, "None"), *((each, name(each)) for each in slices)], proposed)
        if column is None:
            return
        self.values["group_by"] = [column]
        if not (cut := (slices[column].buckets or {}).get(column)):
            return
        if "date_order" in slices[column].unsure:
            control = Control("date_order", FIELD_NAMES["date_order"], "No date in the column settles it.")
            self.values["date_order"] = form.menu(control, DATE_ORDERS)
        if isinstance(cut, str):
            self.values["buckets"] = {column: form.menu(Control("buckets", "Period"), PERIODS, cut)}
            self.values["time_zone"] = form.menu(Control("time_zone", FIELD_NAMES["time_zone"]), _zones(), "UTC")
        else:
            control = Control("buckets", "Edges", "Each range starts at one of these.")
            self.values["buckets"] = {column: form.numbers(control, cut)}


def _as_list(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [value]


@cache
def _zones() -> list[tuple[str, str]]:
    places = sorted(zone for zone in available_timezones() if "/" in zone and not zone.startswith("Etc/"))
    return [(zone, zone.replace("_", " ")) for zone in ("UTC", *places)]
