"""Puts the models of a request on the same rows, under the same classes."""

from collections.abc import Container, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Any

from scoreline.core.arrays import Ints
from scoreline.core.engine.alignment import original_indices
from scoreline.core.engine.observations import Aligned, Observations, align
from scoreline.core.engine.rows import MODEL, Inputs, Rows
from scoreline.core.errors import Invalid, quote, quote_some
from scoreline.core.limits import MODELS


@dataclass(frozen=True)
class Model:
    name: str
    own: Inputs
    """Its predictions. Every other input is shared."""

    origin: Ints | None = None
    """Where its rows stood in the request; None if they stand as they were sent."""

    def inputs(self, shared: Inputs) -> Inputs:
        if not self.name:
            return shared
        inputs = {**shared, **self.own, MODEL: self.name}
        if "y_score" not in inputs and "threshold" not in self.own:
            inputs.pop("threshold", None)
        return inputs

    @contextmanager
    def blamed(self, contested: Container[str] = ()) -> Iterator[None]:
        """Refusals raised inside name a row by its place in the request, and the model if the field is its own.

        `contested` fields are some other model's own, so this one is to blame for their absence too.
        """
        try:
            with original_indices(self.origin):
                yield
        except Invalid as refusal:
            if refusal.field in self.own or refusal.field in contested:
                refusal.detail = f"In the model {quote(self.name)}: {refusal.detail}"
            raise


LONE = Model("", {})
"""The only model of a request, whose predictions stand among the other inputs."""


def check_names(names: Sequence[str], field: str) -> None:
    MODELS.check(len(names), field)
    if len(names) < 2:
        detail = f"A comparison needs at least 2 models, and {field} gives {len(names)}. /v1/evaluate scores one."
        raise Invalid("too_few_models", detail, field)
    for index, name in enumerate(names):
        if name in names[:index]:
            raise Invalid("repeated_key", f"Two models are called {quote(name)}. Rename one.", field, index)


def align_together(shared: Inputs, models: Sequence[Model], kind: type[Rows[Any]]) -> tuple[Aligned, list[Model]]:
    """A row that any model misses is dropped from all."""
    if models[0] is LONE:
        aligned = align(kind.prepare(shared), kind.unaligned)
        return aligned, [LONE if aligned.kept is None else replace(LONE, origin=aligned.kept)]
    places = [{name: f"models[{index}].{name}" for name in model.own} for index, model in enumerate(models)]
    own = {
        place: model.own[name] for model, fields in zip(models, places, strict=True) for name, place in fields.items()
    }
    apart = {place for fields in places for name, place in fields.items() if name in kind.unaligned}
    aligned = align({**shared, **own}, kind.unaligned | apart)
    kept, left = aligned.kept, []
    for model, fields in zip(models, places, strict=True):
        origin = model.origin if kept is None else kept if model.origin is None else model.origin[kept]
        left.append(Model(model.name, {name: aligned.inputs[place] for name, place in fields.items()}, origin))
    return replace(aligned, inputs={name: value for name, value in aligned.inputs.items() if name not in own}), left


def observe(kind: type[Rows[Any]], shared: Inputs, models: Sequence[Model]) -> list[Observations]:
    everyone, observed = [model.inputs(shared) for model in models], list[Observations]()
    for index, (model, inputs) in enumerate(zip(models, everyone, strict=True)):
        with model.blamed():
            context = kind.resolve(inputs, *everyone[:index], *everyone[index + 1 :])
            observed.append(Observations.of(kind.build(inputs, context), inputs))
        first = observed[0].rows.context
        if index and not context.agrees_with(first):
            detail = (
                f"The score columns of {quote(models[0].name)} and {quote(model.name)} do not name the same classes "
                f"in the same order ({quote_some(first.labels or ())}). Send labels or pos_label, and order them alike."
            )
            raise Invalid("labels_mismatch", detail, "labels")
    return observed
