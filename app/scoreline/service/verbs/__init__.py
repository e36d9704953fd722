"""Every verb. A new one is a module in this folder and a line here."""

from typing import Any

from scoreline.service.verb import Verb
from scoreline.service.verbs import check, columns, compare, plot, scoring, search

VERBS: dict[str, Verb[Any, Any]] = {
    verb.name: verb
    for verb in (
        scoring.METRIC,
        scoring.EVALUATE,
        compare.VERB,
        check.VERB,
        search.VERB,
        plot.VERB,
        columns.VERB,
    )
}  # fmt: skip
