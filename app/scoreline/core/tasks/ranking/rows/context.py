"""Resolves which of the four inputs a ranking request uses, and the options that its metrics share."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import chain
from typing import Any

from scoreline.core.caching import cached_property
from scoreline.core.engine.rows import MODEL, Context, Inputs, required
from scoreline.core.errors import Invalid, Notice, quote, quote_some
from scoreline.core.tasks.ranking.rows.keyed import NOTHING, Keyed, Qrels, Unjudged

SHARED_OPTIONS = ("k", "ties", "min_relevance", "no_relevant")
ARRAYS = ("y_true", "y_score", "query_id")
FACTORS = ("user_factors", "item_factors", "item_biases", "exclude")
INPUTS = (
    "Send y_true and y_score as matrices, or flat with query_id; or qrels with run; "
    "or qrels with user_factors and item_factors."
)


@dataclass(frozen=True, kw_only=True)
class Queries(Context):
    has_ids: bool
    """Whether every ranked item has a document id, to break ties by."""

    lacking: str | None = None
    """The field of the truth, if it was not sent."""

    runs: tuple[tuple[Qrels, Keyed], ...] = field(default=(), compare=False)

    @cached_property
    def catalog(self) -> dict[str, int]:
        """The place of each document that any model retrieves for a judged query, in the order of their ids."""
        lists = (run.queries.get(query, NOTHING) for qrels, run in self.runs for query in qrels.ids)
        return {document: place for place, document in enumerate(sorted(set(chain.from_iterable(lists))))}

    def settle(self, options: dict[str, Any]) -> dict[str, Any]:
        fallback = {"ties": "doc_id" if self.has_ids else "average", "no_relevant": "count", **self.shared}
        settled = {name: fallback.get(name) if value is None else value for name, value in options.items()}
        if options.get("ignore_ties"):
            if options["ties"] == "average":
                raise Invalid("conflicting_options", "Send either ignore_ties, or ties average.", "ignore_ties")
            return {**settled, "ties": "doc_id"}
        if settled.get("ties") == "doc_id" and not self.has_ids:
            detail = "ties is doc_id, which needs the document ids of a run. Use average, or send qrels and run."
            raise Invalid("invalid_option", detail, "ties")
        return settled


def resolve_queries(models: Sequence[Inputs]) -> Queries:
    warnings: list[Notice] = []
    for inputs in models:
        _check_fields(inputs)
        if "qrels" in inputs:
            whose = f"the run of {quote(inputs[MODEL])}" if MODEL in inputs else "run"
            warnings += _repeats(inputs["qrels"].keyed, "qrels")
            warnings += _run_warnings(inputs, whose) if "run" in inputs else _factor_warnings(inputs)
    return Queries(
        weighted="sample_weight" in models[0],
        warnings=tuple(dict.fromkeys(warnings)),
        shared={name: models[0][name] for name in SHARED_OPTIONS if name in models[0]},
        has_ids=all("run" in inputs for inputs in models),
        lacking=_lacking(models[0]),
        runs=tuple((inputs["qrels"], inputs["run"]) for inputs in models if "run" in inputs),
    )


def _lacking(inputs: Inputs) -> str | None:
    if "qrels" in inputs:
        return "qrels" if isinstance(inputs["qrels"].keyed, Unjudged) else None
    return None if "y_true" in inputs else "y_true"


def _check_fields(inputs: Inputs) -> None:
    needed: tuple[str, ...] = ("y_score",) if "y_score" in inputs else ("y_true", "y_score")
    foreign: tuple[str, ...] = ()
    if "run" in inputs:
        needed, foreign = ("run", "qrels"), (*ARRAYS, *FACTORS)
    elif any(name in inputs for name in FACTORS):
        needed, foreign = ("user_factors", "item_factors", "qrels"), ARRAYS
    elif "qrels" in inputs:
        needed, foreign = ("qrels", "run"), ARRAYS
    for name in foreign:
        if name in inputs:
            other = next(each for each in (*needed, *FACTORS) if each in inputs)
            raise Invalid("conflict", f"{name} does not go with {other}. {INPUTS}", name)
    for name in needed:
        required(inputs.get(name), name, INPUTS)


def _listed(ids: Sequence[str]) -> str:
    return f"{len(ids):,} in all: {quote_some(ids)}"


def _repeats(keyed: Keyed, name: str) -> Iterator[Notice]:
    if keyed.repeating:
        message = f"Some queries of {name} list a document twice; its first place counts ({_listed(keyed.repeating)})."
        yield Notice("repeated_document", message)


def _run_warnings(inputs: Inputs, name: str) -> Iterator[Notice]:
    qrels: Qrels = inputs["qrels"]
    run: Keyed = inputs["run"]
    yield from _repeats(run, name)
    if absent := [query for query in qrels.ids if query not in run.queries]:
        message = f"Queries of qrels that are missing from {name} retrieve nothing and score 0 ({_listed(absent)})."
        yield Notice("missing_query", message)
    if unjudged := [query for query in run.queries if query not in qrels.keyed.queries]:
        yield Notice(
            "unjudged_query", f"Queries of {name} that are missing from qrels are left out ({_listed(unjudged)})."
        )


def _factor_warnings(inputs: Inputs) -> Iterator[Notice]:
    qrels: Qrels = inputs["qrels"]
    if (unjudged := len(inputs["user_factors"]) - len(qrels.keyed.queries)) > 0:
        yield Notice("unjudged_query", f"Users that are missing from qrels are left out ({unjudged:,} in all).")
    exclude = inputs["exclude"].queries if "exclude" in inputs else {}
    pairs = zip(qrels.ids, qrels.documents, strict=True)
    if both := [user for user, held_out in pairs if not held_out.keys().isdisjoint(exclude.get(user, NOTHING))]:
        message = f"Some users have an item in both qrels and exclude; it counts as never retrieved ({_listed(both)})."
        yield Notice("excluded_judgement", message)
