"""The controls of the page. Adding one gives its value: what the user chose, or else what is proposed."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, TypeAlias

import msgspec

from scoreline.writers.formats import ENCODER

Options: TypeAlias = Iterable[tuple[Any, str]]
"""Values, each with its text."""

Choice: TypeAlias = str | list[str]


@dataclass
class Control:
    name: str
    label: str
    hint: str = ""
    is_minor: bool = False
    """Whether it is folded away until it has a value or a problem."""

    voids: Sequence[str] = ()
    """The controls whose choices a change of this one takes back."""

    kind: Literal["menu", "ticks", "number", "text"] = "menu"
    options: list[tuple[str, str]] = field(default_factory=list)
    """A value travels as JSON text, since JavaScript would round a long id."""

    value: Choice = ""
    is_asked: bool = False
    """Whether there is no report until it is answered."""

    problem: str = ""
    span: tuple[float, float] | None = None
    """Where a number makes sense. The steps of its arrows follow from that."""


class Unanswered(Exception):
    """The form cannot go on until the user answers what it asks."""


def key_of(value: Any) -> str:
    return ENCODER.encode(value).decode()


@dataclass
class Form:
    choices: Mapping[str, Choice]
    controls: dict[str, Control] = field(default_factory=dict)

    def menu(self, control: Control, options: Options, proposed: Any = None, *, is_required: bool = False) -> Any:
        """A choice that is not among the options, as one for another sheet may be, does not count."""
        values = self._add(control, options)
        keys = [self.choices.get(control.name), None if is_required and proposed is None else key_of(proposed)]
        control.value = next((key for key in keys if isinstance(key, str) and key in values), "")
        control.is_asked = not control.value
        return values.get(control.value)

    def ticks(self, control: Control, options: Options, proposed: Sequence[Any] = ()) -> list[Any]:
        values, chosen = self._add(control, options), self.choices.get(control.name)
        keys = chosen if isinstance(chosen, list) else list(map(key_of, proposed))
        control.kind, control.value = "ticks", [key for key in keys if key in values]
        return [values[key] for key in control.value]

    def numbers(self, control: Control, proposed: Sequence[float] = ()) -> list[float]:
        """Those that were typed. Only a control with `proposed` ones takes several."""
        self._add(control, ())
        control.kind = "text" if proposed else "number"
        control.value = str(self.choices.get(control.name, "")).strip() or ", ".join(
            f"{each:.12g}" for each in proposed
        )
        try:
            return sorted(set(map(float, re.findall(r"[^\s,;]+", control.value))))
        except ValueError:
            control.problem = "Type numbers, with a point as the decimal mark."
            return []

    def chosen(self, name: str) -> Any:
        """What was chosen in a menu whose options are not yet known."""
        try:
            return msgspec.json.decode(str(self.choices[name]), type=str | bool)
        except (KeyError, msgspec.DecodeError):
            return None

    def require_answers(self) -> None:
        if any(control.is_asked or control.problem for control in self.controls.values()):
            raise Unanswered

    def _add(self, control: Control, options: Options) -> dict[str, Any]:
        keyed = {key_of(value): (value, text) for value, text in options}
        self.controls[control.name], control.options = control, [(key, text) for key, (_, text) in keyed.items()]
        return {key: value for key, (value, _) in keyed.items()}
