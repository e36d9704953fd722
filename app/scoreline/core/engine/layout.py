"""What a task's columns look like in a table. Tasks only declare this, and `scoreline.roles` does the looking."""

from dataclasses import dataclass
from typing import Literal, TypeAlias

Kind: TypeAlias = Literal["number", "integer", "boolean", "text", "time", "list", "other"]

Values: TypeAlias = Literal[
    "classes", "amounts", "numbers", "grades", "flags", "keys", "times", "coordinates", "ratings", "few_numbers"
]
"""What a column holds, judged by itself."""

Relation: TypeAlias = Literal[
    "same_classes", "class_scores", "same_scale", "quantiles", "order", "risks", "survival_curves", "clusters"
]
"""How a model's output stands to the truth."""

ColumnRole: TypeAlias = Literal[
    "truth", "prediction", "other_model", "outcome", "id", "unit", "time", "model", "weight", "feature"
]


@dataclass(frozen=True)
class Given:
    """A field that no model made: the truth, or a key such as the query."""

    field: str
    holds: Values
    names: frozenset[str] = frozenset()
    """Words that mark its column. A key must have one of them, if there are any."""

    fillers: frozenset[str] = frozenset()
    """Further words that a key's name may have."""

    is_optional: bool = False
    needs_name: bool = False
    """Whether the truth too must have one of `names`."""

    is_several: bool = False
    """Whether the truth is all the columns that have one of `names`, of which there must be two."""


@dataclass(frozen=True)
class Made:
    """A field that a model fills."""

    field: str
    relation: Relation
    names: frozenset[str] = frozenset()
    """Words that mark its column, beside those that mark any model's output."""

    reversed_names: frozenset[str] = frozenset()
    """Words for an output that runs the other way, as a rank does, and so cannot be sent as it is."""


@dataclass(frozen=True)
class Layout:
    truth: Given
    outputs: tuple[Made, ...] = ()
    keys: tuple[Given, ...] = ()

    stacked_by: frozenset[str] = frozenset()
    """Words for a column that spreads one prediction over several rows, none of which may be scored alone."""

    beside: frozenset[str] = frozenset()
    """Words of which some column must have one, such as those for the items that are ranked."""

    points: float = 0
    """What it counts for the task that a table has these columns at all. A telling name counts 2."""
