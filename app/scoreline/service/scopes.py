"""Sorts the rules of a check into scopes, each of which takes one evaluation."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from scoreline.core.arrays import Bools
from scoreline.core.columns import Column
from scoreline.core.engine.declaration import Scorer
from scoreline.core.engine.fields import FurtherTable, Selects
from scoreline.core.engine.prepared import LONE, Model, align
from scoreline.core.engine.rows import Inputs, check_length
from scoreline.core.engine.task import Task
from scoreline.core.errors import Invalid, quote, quote_some
from scoreline.core.inference.checks import Rule
from scoreline.schemas.analyses import Reference
from scoreline.schemas.check import CheckRequest, RuleFields
from scoreline.schemas.strict import Strict


class Member(NamedTuple):
    place: int
    rule: Rule
    is_grouped: bool


@dataclass
class Scope:
    """Some rows, their groups, and one model or two."""

    whole: CheckRequest
    task: Task
    asked: RuleFields
    """The first of its rules."""

    rules: list[Member] = field(default_factory=list)
    versus: Reference | None = None

    @property
    def scorers(self) -> list[Scorer]:
        return list({rule.scorer.key: rule.scorer for _, rule, _ in self.rules}.values())

    def serves(self, asked: RuleFields, rule: Rule) -> bool:
        """A rule about all its rows can also use a grouped evaluation that scores its metric anyway."""
        own = self.asked
        if (own.model, own.against) != (asked.model, asked.against) or not _same(own.where, asked.where):
            return False
        if self.versus and self.whole.versus_of(asked) not in (None, self.versus):
            return False
        ours = self.whole.groups_of(own)
        theirs = self.whole.groups_of(asked)
        if not theirs:
            return not ours or any(each == rule.scorer for each in self.scorers)
        return list(ours) == list(theirs) and all(map(_same, ours.values(), theirs.values()))

    @property
    def drops(self) -> bool:
        return self.whole.sent().get("missing") == "drop"

    def kept(self) -> Bools | None:
        """Its rows, and any that the task holds them against. None for all."""
        kept: Bools | None = None
        if self.asked.where is not None:
            kept = self.asked.where.values
            for name, declared in type(self.whole).model_fields.items():
                if Selects(adds_rows=True) in declared.metadata and (added := getattr(self.whole, name)) is not None:
                    kept = kept | added.values
        # Rows that the request sets aside must not count as dropped for a missing value.
        if self.drops and (ignored := self.task.rows.ignored(self.whole.inputs())):
            kept = ~ignored.rows if kept is None else kept & ~ignored.rows
        return kept

    def request(self, kept: Bools | None) -> CheckRequest:
        request = self.whole.model_copy(update={"group_by": self.whole.groups_of(self.asked)})
        if kept is None:
            return request
        part: CheckRequest = _taken(request, "", kept, self.task.rows.unaligned | {"rules"})
        if "labels" in type(part).model_fields and "labels" not in part.sent():
            # As in a group. Otherwise rows that lack a class would be judged by the others alone.
            labels = self._labels(request)
            if len(labels) > len(self._labels(part)):
                return part.model_copy(update={"labels": list(labels)})
        return part

    def _labels(self, request: CheckRequest) -> Sequence[Any]:
        """Empty where the rows would be refused, which is left for the evaluation to say."""
        with suppress(Invalid):
            shared, models = self.contenders(request)
            inputs = align(self.task, {**models[0].inputs(self.task, shared), "missing": "drop"}).inputs
            return self.task.rows.resolve(inputs).labels or ()
        return ()

    def contenders(self, request: CheckRequest) -> tuple[Inputs, list[Model]]:
        rule = self.rules[0].rule
        asked = [name for name in (self.asked.model, self.asked.against) if name]
        if not request.has_models:
            return request.inputs(), [LONE]
        shared, models = request.contenders()
        named = {model.name: model for model in models}
        for name in asked:
            if name not in named:
                raise rule.refusal(
                    "unknown_model", f"There is no model {quote(name)}. The models are {quote_some(named)}."
                )
        return shared, [named[name] for name in asked]


def scopes_of(task: Task, request: CheckRequest) -> list[Scope]:
    members = [
        Member(place, rule, bool(request.groups_of(request.rules[place])))
        for place, rule in enumerate(request.checked_rules(task))
    ]
    scopes: list[Scope] = []
    for member in sorted(members, key=lambda each: not each.is_grouped):
        asked = request.rules[member.place]
        if (scope := next((each for each in scopes if each.serves(asked, member.rule)), None)) is None:
            scopes.append(scope := Scope(request, task, asked))
        scope.rules.append(member)
        scope.versus = scope.versus or request.versus_of(asked)
    return scopes


def _same(one: Column | None, other: Column | None) -> bool:
    if one is None or other is None:
        return one is other
    arrays: Any = (one.values, other.values), (one.missing, other.missing)
    return one.texts == other.texts and all(a is b or np.array_equal(a, b) for a, b in arrays)


def _taken(value: Any, name: str, kept: Bools, left: frozenset[str]) -> Any:
    """A request, or a field of it, with only the kept rows of its columns."""
    if isinstance(value, Column):
        check_length(name, value, "The column of where", len(kept))
        return value.take(np.flatnonzero(kept))
    if isinstance(value, Strict):
        fields = type(value).model_fields
        further = {key for key in fields if any(isinstance(note, FurtherTable) for note in fields[key].metadata)}
        own = {key: _taken(each, key, kept, left) for key, each in value.sent().items() if key not in left | further}
        return value.model_copy(update=own)
    if isinstance(value, Mapping) and all(isinstance(each, Column) for each in value.values()):
        return {key: _taken(column, name, kept, left) for key, column in value.items()}
    if isinstance(value, list) and value and isinstance(value[0], Strict):
        return [_taken(each, name, kept, left) for each in value]
    return value
