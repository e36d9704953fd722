"""Every verb. A new one is a module in this folder and a line here."""

from pkgutil import resolve_name
from typing import Any

from scoreline.core.caching import Lazy
from scoreline.service.verb import Verb

PLACES = {
    "metric": "scoring:METRIC",
    "evaluate": "scoring:EVALUATE",
    "compare": "compare:VERB",
    "check": "check:VERB",
    "search": "search:VERB",
    "worst": "worst:VERB",
    "report": "report:VERB",
    "plot": "plot:VERB",
    "columns": "columns:VERB",
}
DECLARED_AT = {name: f"{__name__}.{place}" for name, place in PLACES.items()}
VERBS: Lazy[Verb[Any, Any]] = Lazy(PLACES, lambda name: resolve_name(DECLARED_AT[name]))
