"""An answer as the objects that a Python caller gets: the models that describe the JSON reply."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, TypeVar, get_args, overload

import numpy as np

from scoreline.core.caching import cached_property
from scoreline.schemas.replies import Reply, Tabular
from scoreline.writers.formats import ENCODER, Answer, Deferred

if TYPE_CHECKING:
    import pyarrow as pa

Model = TypeVar("Model", bound=Tabular)
Item = TypeVar("Item", bound=Reply)


def typed(
    model: type[Model], document_of: Callable[[Answer], dict[str, Any]], table_of: Callable[[Answer], "pa.Table"]
) -> Callable[[Answer], Model]:
    def build(answer: Answer) -> Model:
        reply = _validated(model, document_of(answer))
        reply._table = _Table(lambda: table_of(answer))
        return reply

    return build


def _validated(model: type[Item], document: dict[str, Any]) -> Item:
    """Long lists stay unbuilt, here and in the items of a short one."""
    if isinstance(matrix := document.get("matrix"), np.ndarray) and np.isfinite(matrix).all():
        # With many classes it holds millions of numbers, which need not pass through JSON.
        return _validated(model, document | {"matrix": ()}).model_copy(update={"matrix": matrix.tolist()})
    apart = {}
    for name, part in document.items():
        first = part[0] if isinstance(part, list) and part else None
        if isinstance(part, Deferred) or (isinstance(first, dict) and Deferred in map(type, first.values())):
            apart[name] = part
    reply = model.model_validate_json(ENCODER.encode(document | dict.fromkeys(apart, ())))
    for name, part in apart.items():
        item = _item_type(model.model_fields[name].annotation)
        items = Items(item, part) if isinstance(part, Deferred) else [_validated(item, each) for each in part]
        setattr(reply, name, items if len(items) else [])
    return reply


def _item_type(annotation: Any) -> Any:
    return _item_type(arguments[0]) if (arguments := get_args(annotation)) else annotation


@dataclass(frozen=True, eq=False)
class Items(Sequence[Item]):
    """A long list, whose objects are built as they are looked at."""

    model: type[Item]
    documents: Deferred

    def __len__(self) -> int:
        return self.documents.count

    @overload
    def __getitem__(self, place: int) -> Item: ...
    @overload
    def __getitem__(self, place: slice) -> list[Item]: ...
    def __getitem__(self, place: int | slice) -> Item | list[Item]:
        found = range(len(self))[place]
        if isinstance(found, range):
            return [self[each] for each in found]
        return self._built(self.documents.part(slice(found, found + 1))[0])

    def __iter__(self) -> Iterator[Item]:
        return (self._built(document) for piece in self.documents.pieces() for document in piece)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Sequence) and list(self) == list(other)

    def __repr__(self) -> str:
        return f"<{len(self):,} of {self.model.__name__}>"

    def __reduce__(self) -> tuple[Any, ...]:
        return list, (list(self),)

    def _built(self, document: Any) -> Item:
        return self.model.model_validate_json(ENCODER.encode(document))


@dataclass(eq=False)
class _Table:
    """Built when first asked for, or when the reply is sent to another process."""

    build: Callable[[], "pa.Table"] | None

    @cached_property
    def table(self) -> "pa.Table":
        assert self.build is not None
        return self.build()

    def __call__(self) -> "pa.Table":
        return self.table

    def __getstate__(self) -> dict[str, Any]:
        return {"build": None, "table": self.table}

    def __eq__(self, other: object) -> bool:
        """It says nothing that the reply's fields do not."""
        return isinstance(other, _Table)
