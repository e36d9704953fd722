"""Turns a formula that gives a value for each query into the mean over queries."""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import compress
from typing import Annotated, Any, Literal, Self, TypeAlias

import numpy as np
from annotated_types import Ge, Le

from scoreline.core.arrays import Bools, Floats, Weights
from scoreline.core.engine.declaration import Extra, Formula, Options
from scoreline.core.engine.outcome import Outcome, notices
from scoreline.core.engine.summaries.base import Sample, Summary, Term
from scoreline.core.engine.summaries.means import Mean
from scoreline.core.inference.intervals.evidence import all_rows
from scoreline.core.inference.intervals.method import Method
from scoreline.core.tasks.ranking.fields import ARRAYS, FACTORS
from scoreline.core.tasks.ranking.lists import Ranking
from scoreline.core.tasks.ranking.rows import QueryRows

COLUMNS = (*ARRAYS, "qrels", "run", *FACTORS)
WHOLE_LIST = 10**15

Cut: TypeAlias = Annotated[
    int | None, Ge(1), Le(WHOLE_LIST), "How many places of each list count. By default, the whole list."
]
Ties: TypeAlias = Annotated[
    Literal["average", "doc_id"] | None,
    "`average` is the exact mean over all orders of tied scores. `doc_id` is trec_eval's descending order of ids; "
    "it needs a `run`, and is the default for one.",
]
MinRelevance: TypeAlias = Annotated[
    float | None, "An item is relevant when its grade is at least this; by default, when above 0. Gains ignore it."
]
NoRelevant: TypeAlias = Annotated[
    Literal["count", "skip"] | None,
    "A query with nothing relevant counts as in scikit-learn and trec_eval (`count`, the default), or is left out.",
]
PerQuery: TypeAlias = Annotated[bool, Extra, "Add a `table` of query_id and value."]

NOTHING_RELEVANT = (
    "Some queries have nothing relevant, and count as in scikit-learn and trec_eval. "
    '"no_relevant": "skip" leaves them out.'
)


def has_relevant(ranking: Ranking) -> Bools:
    return ranking.relevant > 0


def lacks_relevant(ranking: Ranking) -> Bools:
    return ~has_relevant(ranking)


def query_values(
    rows: QueryRows, *, formula: Term, ties: str, min_relevance: float | None, counted: Term | None = None
) -> Floats:
    """A query that is not counted is 0 here and in `counted`, so the mean is a ratio of two sums, which merge."""
    values = np.asarray(formula(rows.ranking(ties, min_relevance)), np.float64)
    return np.where(counted.of(rows), values, 0.0) if counted else values


def _term(inner: Term, ties: str | None, min_relevance: float | None, *more: tuple[str, Term | None]) -> Term:
    return Term(query_values, (("formula", inner), ("ties", ties), ("min_relevance", min_relevance), *more))


def over_queries(kind: type[Method], scorable: Callable[[Ranking], Bools] = has_relevant) -> Method:
    """An interval method whose sample is the queries that count in the mean."""

    def counted(sample: Sample[Any], options: Options) -> Floats:
        if options["no_relevant"] != "skip":
            return all_rows(sample)
        term = _term(Term(scorable), options.get("ties", "average"), options["min_relevance"])
        return sample.summary(Mean, term=term).total

    return kind(trials=counted)


def mean_over(
    scorable: Callable[[Ranking], Bools],
    formula: Formula,
    sample: Sample[Any],
    *,
    ties: Ties = None,
    min_relevance: MinRelevance = None,
    no_relevant: NoRelevant = None,
    per_query: PerQuery = False,
) -> Outcome:
    """`scorable` says which queries are left when those with nothing relevant are skipped."""
    counted = _term(Term(scorable), ties, min_relevance) if no_relevant == "skip" else None
    term = _term(formula.term, ties, min_relevance, ("counted", counted))
    mean = sample.summary(Mean, term=term)
    value = mean.total / sample.summary(Mean, term=counted).total if counted else mean.mean
    # The two sums round apart, which can put a perfect score a hair above 1.
    best = formula.metric.bounds[1]
    outcome = Outcome(value if best is None else np.minimum(value, best))
    if not counted:
        lacking = sample.summary(Mean, term=_term(Term(lacks_relevant), ties, min_relevance)).total
        outcome.warnings = notices(lacking > 0, "no_relevant", NOTHING_RELEVANT)
    if per_query:
        listed = sample.summary(QueryValues, term=term, counted=counted)
        outcome.table = {"query_id": listed.ids, "value": listed.values}
    return outcome


def mean_with_ties_kept(
    formula: Formula,
    sample: Sample[Any],
    *,
    min_relevance: MinRelevance = None,
    no_relevant: NoRelevant = None,
    per_query: PerQuery = False,
) -> Outcome:
    """For formulas that have a rule of their own for ties."""
    return mean_over(
        has_relevant,
        formula,
        sample,
        ties="average",
        min_relevance=min_relevance,
        no_relevant=no_relevant,
        per_query=per_query,
    )


@dataclass(frozen=True)
class QueryValues(Summary):
    ids: list[Any]
    values: Floats

    @classmethod
    def summarise(cls, rows: QueryRows, weights: Weights, term: Term, counted: Term | None) -> Self:
        """Only the queries that count in the mean are listed."""
        kept = np.ones(rows.size, np.bool_) if weights is None else weights > 0
        if counted:
            kept &= counted.of(rows) > 0
        return cls(list(compress(rows.ids, kept.tolist())), term.of(rows)[kept])

    def merge(self, other: Self) -> Self:
        return type(self)(self.ids + other.ids, np.concatenate([self.values, other.values]))

    def by_id(self) -> Self:
        order = sorted(range(len(self.ids)), key=self.ids.__getitem__)
        return type(self)([self.ids[place] for place in order], self.values[order])
