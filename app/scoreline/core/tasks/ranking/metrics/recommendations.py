"""Metrics of recommenders and advertising that are no plain mean over queries."""

from dataclasses import dataclass
from typing import Annotated, Any, Self

import numpy as np
from annotated_types import Ge

from scoreline.core.arrays import Floats, Weights, factorise, tally
from scoreline.core.engine.declaration import Family, Options
from scoreline.core.engine.notices import notices
from scoreline.core.engine.outcome import Outcome
from scoreline.core.engine.summaries.base import Sample, Summary, Term
from scoreline.core.engine.summaries.means import Mean
from scoreline.core.errors import Invalid
from scoreline.core.inference.intervals.methods import Score
from scoreline.core.tasks.ranking.metrics.averaging import COLUMNS, WHOLE_LIST, Cut, MinRelevance, Ties
from scoreline.core.tasks.ranking.metrics.pairs import has_pairs, mean_roc_auc
from scoreline.core.tasks.ranking.rows.context import Queries
from scoreline.core.tasks.ranking.rows.queries import QueryRows

family = Family("ranking", columns=COLUMNS, better="higher", bounds=(0, 1))


def sized_areas(rows: QueryRows, *, ties: Ties = None, min_relevance: MinRelevance = None) -> Floats:
    """For each query that has an area: the area times its items, its items, and 1."""
    assert ties
    ranking = rows.ranking(ties, min_relevance)
    counted = has_pairs(ranking)
    sizes = (ranking.relevant + ranking.others) * counted
    return np.stack([np.where(counted, mean_roc_auc(ranking), 0) * sizes, sizes, counted]).T


def _queries_counted(sample: Sample[Any], options: Options) -> Floats:
    term = Term(sized_areas, (("ties", options["ties"]), ("min_relevance", options["min_relevance"])))
    return sample.summary(Mean, term=term).total[..., 2]


@family.metric(
    aliases={"group_auc": {}},
    undefined="no query has both a relevant item and another kind",
    interval=Score(trials=_queries_counted),
)
def gauc(areas: Annotated[Mean, sized_areas], context: Queries) -> Outcome:
    """Group AUC: the ROC AUC within each query, averaged with each weighted by its number of items (Zhou 2018).

    A query whose items are all relevant, or all not, has no AUC and is left out. `n_counted` says how many count.
    """
    value, counted = np.minimum(areas.total[..., 0] / areas.total[..., 1], 1), areas.total[..., 2]
    if not context.weighted:
        return Outcome(value, details={"n_counted": counted.round().astype(np.intp)})
    is_partial = (counted > 0) & (counted < areas.weight[..., 0] * (1 - 1e-12))
    message = "gauc leaves out the queries in which all items are relevant, or none is."
    return Outcome(value, warnings=notices(is_partial, "skipped_queries", message))


@dataclass(frozen=True)
class Shown(Summary):
    """How many items reach the top of some list, as a mean over all orders of tied scores."""

    items: Floats
    catalog_size: int

    @classmethod
    def summarise(cls, rows: QueryRows, weights: Weights, *, k: Cut = None, ties: Ties = None) -> Self:
        def chances() -> tuple[Any, ...]:
            candidates = rows.candidates(k or WHOLE_LIST)
            placed = candidates.leading(k or WHOLE_LIST).placed(by_id=ties == "doc_id")
            top = placed.where(placed.above < (k or WHOLE_LIST))
            misses = np.log1p(-top.share_within(k or WHOLE_LIST))
            return top.owners, *factorise(top.grades.astype(np.intp)), misses, candidates.catalog_size

        owners, items, codes, misses, size = rows.memo((cls, k, ties), chances)
        if weights is not None:
            repeats = weights[..., owners]
            misses = np.where(repeats > 0, repeats * misses, 0)
        return cls(-np.expm1(tally(codes, len(items), misses)).sum(axis=-1), size)


@family.metric(columns=(*COLUMNS, "item_id"), weighted=False, example={"k": 1})
def catalog_coverage(
    shown: Shown,
    *,
    catalog_size: Annotated[
        int | None, Ge(1), "The number of items that could be shown. By default, those scored for any query."
    ] = None,
) -> Floats:
    """The share of the catalog that is among the first `k` items of at least one query.

    Items are told apart by `item_id`, the documents of a `run`, the columns of a matrix, or the rows of `item_factors`.
    It grows with the number of queries, so it has no interval. It needs no `qrels` or `y_true`.
    """
    if catalog_size is not None and catalog_size < shown.catalog_size:
        detail = f"catalog_size is {catalog_size:,}, but {shown.catalog_size:,} distinct items are scored."
        raise Invalid("invalid_option", detail, "catalog_size")
    return shown.items / (catalog_size or shown.catalog_size)
