"""Scores models. Each verb of the HTTP API is a function here, which takes the same fields and needs no server.

>>> scoreline.metric("roc_auc", y_true=[0, 0, 1, 1], y_score=[0.1, 0.4, 0.35, 0.8]).value
0.75
"""

from collections.abc import Mapping
from importlib.util import find_spec
from typing import TYPE_CHECKING, Any

from scoreline.core.errors import DataWarning as DataWarning
from scoreline.core.errors import Invalid as Invalid

if TYPE_CHECKING:
    from .signatures import *  # noqa: F403

__version__ = "0.3.0"


def _functions() -> Mapping[str, Any]:
    """Loaded on first use, so that importing the package costs a program nothing."""
    from scoreline.functions import FUNCTIONS

    return FUNCTIONS


def _find(name: str) -> Any:
    if name == "__all__":
        return [DataWarning.__name__, Invalid.__name__, *_functions()]
    # `from scoreline import cli` asks here first.
    if name.startswith("_") or find_spec(f"{__name__}.{name}") or name not in _functions():
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return globals().setdefault(name, _functions()[name])


# A type checker that saw this would take any misspelt name for a function.
if not TYPE_CHECKING:
    __getattr__ = _find


def __dir__() -> list[str]:
    return [*{**globals(), **_functions()}]
