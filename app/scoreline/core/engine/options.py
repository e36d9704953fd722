"""Request options are the keyword-only parameters of formulas, summaries and averaging functions.

Each is `Annotated` with its description, and with any bounds from `annotated_types`.
"""

import inspect
from collections.abc import Callable, Hashable, Mapping
from dataclasses import dataclass
from functools import cache
from typing import Any, get_args

REQUIRED = inspect.Parameter.empty


class Extra:
    """Marks an option that only adds to the reply, such as a curve, so that replicates go without it."""


@dataclass(frozen=True)
class Option:
    annotation: Any
    default: Any
    description: str
    extra: bool


@cache
def options_of(function: Callable[..., Any]) -> dict[str, Option]:
    options = {}
    for name, parameter in inspect.signature(function).parameters.items():
        if parameter.kind is parameter.KEYWORD_ONLY:
            notes = get_args(parameter.annotation)[1:]
            description = next(note for note in reversed(notes) if isinstance(note, str))
            options[name] = Option(parameter.annotation, parameter.default, description, Extra in notes)
    return options


def pick(function: Callable[..., Any], options: Mapping[str, Any]) -> dict[str, Any]:
    """The options that `function` takes."""
    return {name: options[name] for name in options_of(function)}


def frozen(options: Mapping[str, Any]) -> tuple[tuple[str, Hashable], ...]:
    """Options as part of the key under which a summary is kept."""
    return tuple((name, tuple(value) if isinstance(value, list) else value) for name, value in options.items())
