"""What a task makes of a table whose columns have yet to be chosen."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, TypeAlias

from scoreline.core.engine.profiles import Profile

RELATED = 2.5
"""In standard errors: from here on, two columns have to do with each other."""

POSSIBLE, LIKELY, EVIDENT = 1.0, 2.0, 3.0
"""How well a task fits: its columns are there; a model plainly made some; other tasks would miss their structure."""

NAMED = 0.5
"""What it adds that the truth is named as such. A task that fits better by less than this is no sure choice."""


@dataclass(frozen=True)
class Candidates:
    columns: Sequence[Profile]
    """All that can be read."""

    shortlist: Sequence[Profile]
    """Few enough of them to try every pair."""


@dataclass
class Guess:
    fit: float
    request: dict[str, Any] = field(default_factory=dict)
    unsure: dict[str, list[Any]] = field(default_factory=dict)
    """The fields that the evidence does not settle, each with the values that it could take."""

    models: list[dict[str, Any]] = field(default_factory=list)
    outputs: set[str] = field(default_factory=set)
    """Further columns that a model made, which are no slices."""

    @property
    def columns(self) -> set[str]:
        """All that have a part in it, or may have."""
        found = set(self.outputs)
        for fields in (self.request, self.unsure, *self.models):
            for value in fields.values():
                found.update(name for name in (value if isinstance(value, list) else [value]) if isinstance(name, str))
        return found

    def choose(self, name: str, columns: Sequence[Profile]) -> Profile | None:
        """Settles a field if there is just one column for it."""
        if len(columns) == 1:
            self.request[name] = columns[0].name
            return columns[0]
        self.unsure[name] = [column.name for column in columns]
        return None

    def add_models(self, models: Sequence[Mapping[str, Any]]) -> None:
        """Each has a name and its fields. The request takes one whose columns are named after them, or the first."""
        first = max(models, key=lambda model: sum(name == value for name, value in model.items()))
        self.request |= {name: value for name, value in first.items() if name != "name"}
        if len(models) > 1:
            self.models = [dict(model) for model in (first, *(other for other in models if other is not first))]


Recogniser: TypeAlias = Callable[[Candidates], Guess | None]


def likeliest_truths(
    possible: Sequence[Profile], related: Sequence[Profile], outputs: Sequence[Profile]
) -> list[Profile]:
    """Narrows the columns that could be the truth: to those `related` to a model's output, and then by their names."""
    stems = {output.words[:length] for output in outputs for length in range(1, len(output.words))}
    stems |= {output.words[start:] for output in outputs for start in range(1, len(output.words))}
    # `churn` is the truth beside `churn_prob` or `predicted_churn`.
    clues = {column: column.truth_clue or 1.5 * (column.words in stems) for column in possible}
    best = max(clues.values(), default=0)
    named = [column for column in possible if clues[column] == best]
    if best == 3 or not related:
        return named
    best_related = max(clues[column] for column in related)
    likeliest = [column for column in related if clues[column] == best_related]
    # A model may be useless, so values that speak against a telling name leave a question.
    return [*likeliest, *named] if best and not best_related else likeliest
