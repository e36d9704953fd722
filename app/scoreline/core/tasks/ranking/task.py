"""Ranking. All metrics but the last two give a value for each query, and `mean_over` takes their mean."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from itertools import compress
from typing import Annotated, Any, Literal, Self, TypeAlias, cast

import numpy as np
from annotated_types import Ge, Gt, Le

from scoreline.core.arrays import Bools, Floats, Ints, Weights, factorise, tally
from scoreline.core.caching import cached_property
from scoreline.core.engine.declaration import Extra, Family, Formula, Options, Scorer
from scoreline.core.engine.outcome import Outcome, notices
from scoreline.core.engine.summaries.base import RowSample, Sample, Summary, Term
from scoreline.core.engine.summaries.means import Mean
from scoreline.core.engine.task import (
    AMOUNTS,
    CLASSES,
    NUMBERS,
    Contents,
    Dummy,
    Given,
    Layout,
    Made,
    Outline,
    PlainName,
    Question,
    Task,
)
from scoreline.core.errors import Invalid
from scoreline.core.inference.baselines import NoBaseline
from scoreline.core.inference.intervals.evidence import all_rows
from scoreline.core.inference.intervals.method import Method
from scoreline.core.inference.intervals.methods import Score, SkewedT, Wilson
from scoreline.core.names import vocabulary
from scoreline.core.tasks.ranking.lists import Placed, Ranking, first_hit_reward, mean_reward
from scoreline.core.tasks.ranking.rows import ARRAYS, FACTORS, Queries, QueryRows, RankingFields, all_tied, shuffled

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
    rows: QueryRows, *, formula: Term, ties: str, min_relevance: float | None, counted: Term | None
) -> Floats:
    """A query that is not counted is 0 here and in `counted`, so the mean is a ratio of two sums, which merge."""
    values = np.asarray(formula(rows.ranking(ties, min_relevance)), np.float64)
    return np.where(counted.of(rows), values, 0.0) if counted else values


def _term(inner: Term, ties: str | None, min_relevance: float | None, counted: Term | None = None) -> Term:
    return Term(
        query_values, (("formula", inner), ("ties", ties), ("min_relevance", min_relevance), ("counted", counted))
    )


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
    term = _term(formula.term, ties, min_relevance, counted)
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


mean_with_ties_kept = partial(mean_over, has_relevant, ties="average")
"""For formulas that have a rule of their own for ties."""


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


family = Family(
    "ranking",
    columns=COLUMNS,
    better="higher",
    bounds=(0, 1),
    undefined="every query is skipped",
    apply=partial(mean_over, has_relevant),
    interval=over_queries(Score),
)

Gain: TypeAlias = Annotated[
    Literal["linear", "exponential"], "The gain of an item: its grade (`linear`), or 2^grade - 1 (`exponential`)."
]
IgnoreTies: TypeAlias = Annotated[
    bool, "As in scikit-learn, put the later of two tied items first. It is `ties: doc_id`, with positions for ids."
]
LogBase: TypeAlias = Annotated[float, Gt(1), "The base of the logarithm that discounts a rank. It cancels in ndcg."]


def exponential(grades: Floats, shift: Floats | float = 0.0) -> Floats:
    """(2^grade - 1) / 2^shift, in a form that neither overflows on the way nor cancels for a grade near 0."""
    return np.where(
        grades < 1, np.expm1(grades * np.log(2)) * np.exp2(-shift), np.exp2(grades - shift) - np.exp2(-shift)
    )


def discounted(items: Placed, gains: Floats, k: int | None) -> Floats:
    discounts = mean_reward(items, lambda ranks: 1 / np.log2(ranks + 1), k or WHOLE_LIST)
    return items.total(np.where(discounts > 0, gains * discounts, 0))


@family.metric(
    bounds=(None, None),
    undefined="every query is skipped, or the gains pass the range of float64",
    interval=over_queries(SkewedT),
)
def dcg(
    ranking: Ranking, *, k: Cut = None, log_base: LogBase = 2, gain: Gain = "linear", ignore_ties: IgnoreTies = False
) -> Floats:
    """Discounted cumulative gain: the mean over queries of Σ gain / log(rank + 1), over the first `k` ranks.

    A negative grade has no gain in `qrels`, as in trec_eval, and is a penalty in `y_true`, as in scikit-learn.
    """
    items = ranking.gainful
    gains = items.grades if gain == "linear" else exponential(items.grades)
    return discounted(items, gains, k) * float(np.log2(log_base))


@family.metric()
def ndcg(
    ranking: Ranking, *, k: Cut = None, log_base: LogBase = 2, gain: Gain = "linear", ignore_ties: IgnoreTies = False
) -> Floats:
    """Normalised discounted cumulative gain: the mean over queries of DCG / the ideal DCG, both at `k`.

    The ideal is the best order of all judged items, retrieved or not (Järvelin and Kekäläinen 2002).
    A query with no gain scores 0. A negative grade has no gain in `qrels`, and is refused in `y_true`.
    """
    if ranking.first_penalty is not None:
        detail = "ndcg needs grades of 0 or more, and y_true holds a negative one. Send 0 for an item with no gain."
        raise Invalid("out_of_domain", detail, "y_true", ranking.first_penalty)
    ideal = ranking.ideal
    top = np.ones(len(ideal.counts))
    top[ideal.counts > 0] = ideal.grades[ideal.above == 0]

    def scaled(items: Placed) -> Floats:
        """Gains are taken against the query's greatest, so that no grade is too large or too small."""
        scale = top[items.owners]
        return discounted(items, items.grades / scale if gain == "linear" else exponential(items.grades, scale), k)

    best = scaled(ideal)
    return np.minimum(scaled(ranking.gainful) / np.where(best > 0, best, 1), 1)


@family.metric(aliases={"mrr": {}})
def mean_reciprocal_rank(ranking: Ranking, *, k: Cut = None) -> Floats:
    """Mean reciprocal rank: the mean of 1 / the rank of the first relevant item, or 0 if none is in the first `k`."""
    return first_hit_reward(ranking, lambda ranks: 1 / ranks, k or WHOLE_LIST)


@family.metric(aliases={"map": {}})
def mean_average_precision(
    ranking: Ranking,
    *,
    k: Cut = None,
    truncate: Annotated[bool, "Divide by at most `k` relevant items, so that a perfect top `k` scores 1."] = False,
) -> Floats:
    """Mean average precision: the mean of Σ precision at each relevant item in the first `k` / all relevant items."""
    hits = ranking.hits
    ahead, level = ranking.peers
    cut = k or WHOLE_LIST
    reciprocal = mean_reward(hits, lambda ranks: 1 / ranks, cut)
    precisions = (ahead + 1) * reciprocal
    if hits.has_ties:
        # Each earlier place in a hit's own tie holds another hit with this chance.
        density = (level - 1) / np.maximum(hits.tied - 1, 1)
        precisions += density * (hits.share_within(cut) - (hits.above + 1) * reciprocal)
    relevant = np.minimum(ranking.relevant, cut) if truncate else ranking.relevant
    return np.minimum(hits.total(precisions) / np.maximum(relevant, 1), 1)


@family.metric()
def precision_at_k(ranking: Ranking, *, k: Cut = None) -> Floats:
    """Precision at k: the mean over queries of relevant items in the first `k` / `k`, even if the list is shorter."""
    hits = ranking.hits
    return hits.total(hits.share_within(k or WHOLE_LIST)) / (k or np.maximum(ranking.lists.lengths, 1))


@family.metric()
def recall_at_k(ranking: Ranking, *, k: Cut = None) -> Floats:
    """Recall at k: the mean over queries of relevant items in the first `k` / all relevant items, retrieved or not."""
    return ranking.per_relevant(ranking.hits.share_within(k or WHOLE_LIST))


@family.metric(interval=over_queries(Wilson))
def hit_rate(ranking: Ranking, *, k: Cut = None) -> Floats:
    """Hit rate: the share of queries with at least one relevant item in the first `k`. It is trec_eval's success."""
    return np.minimum(first_hit_reward(ranking, lambda ranks: np.ones(ranks.shape), k or WHOLE_LIST), 1)


@family.metric()
def r_precision(ranking: Ranking) -> Floats:
    """R-precision: the mean over queries of the precision at rank R, the query's number of relevant items."""
    hits = ranking.hits
    return ranking.per_relevant(hits.share_within(ranking.relevant[hits.owners]))


@family.metric()
def bpref(ranking: Ranking) -> Floats:
    """Binary preference: the mean over queries of Σ (1 - min(n, R) / min(N, R)) / R, over retrieved relevant items.

    A query has R relevant items and N judged not relevant, of which n rank above the item. Items that are unjudged, or
    have a negative grade, are passed over.
    """
    hits = ranking.hits
    judged = ranking.lists.judged
    found = ranking.lists.found
    rejected = judged.where((judged.grades >= 0) & ~ranking.is_relevant(judged)).counts[hits.owners]
    ahead, level = hits.among(found.where((found.grades >= 0) & ~ranking.is_relevant(found)))
    relevant = ranking.relevant[hits.owners]
    # A tie puts 0 to `level` more above a hit, each as likely. In this many of those cases n stays under R.
    under = np.minimum(np.maximum(relevant - ahead, 0), level + 1)
    passed = (under * (ahead + (under - 1) / 2) + (level + 1 - under) * relevant) / (level + 1)
    return ranking.per_relevant(1 - passed / np.maximum(np.minimum(rejected, relevant), 1))


def has_pairs(ranking: Ranking) -> Bools:
    """Whether an order could be wrong: it has a relevant item, and either another kind or a relevant one missing."""
    return np.asarray((ranking.relevant > 0) & ((ranking.others > 0) | (ranking.hits.counts < ranking.relevant)))


def pairs_lost(ranking: Ranking, tie_cost: float) -> Floats:
    """The share of (relevant, other) pairs in the wrong order. A relevant item never retrieved loses all of its own."""
    hits = ranking.hits
    ahead, level = ranking.peers
    lost = hits.total(hits.above - ahead + tie_cost * (hits.tied - level)) / np.maximum(ranking.others, 1)
    return np.asarray((lost + (ranking.relevant - hits.counts)) / np.maximum(ranking.relevant, 1))


@family.metric(
    undefined='a query has no relevant item or no other kind, unless "no_relevant": "skip" leaves such queries out',
    apply=partial(mean_over, has_pairs),
    interval=over_queries(Score, has_pairs),
)
def mean_roc_auc(ranking: Ranking) -> Floats:
    """Mean ROC AUC: the mean over queries of the share of (relevant, other) pairs that are in the right order.

    The others are all items retrieved or judged that are not relevant. A relevant item never retrieved wins no pair.
    """
    return np.where(has_pairs(ranking), 1 - pairs_lost(ranking, 0.5), np.nan)


@family.metric(
    apply=mean_with_ties_kept,
    better="lower",
    bounds=(0, None),
    undefined="a relevant item is never retrieved, or every query is skipped",
    interval=over_queries(SkewedT),
)
def coverage_error(ranking: Ranking) -> Floats:
    """Coverage error: the mean rank of the last relevant item, or 0 if there is none. Ties take the worst rank."""
    hits = ranking.hits
    depths = np.zeros(len(hits.counts))
    lasts = (hits.starts + hits.counts - 1)[hits.counts > 0]
    depths[hits.counts > 0] = hits.above[lasts] + hits.tied[lasts]
    return np.where(hits.counts < ranking.relevant, np.nan, depths)


@family.metric(apply=mean_with_ties_kept)
def label_ranking_average_precision(ranking: Ranking) -> Floats:
    """Label ranking average precision: the mean precision at each relevant item, with ties at the worst rank.

    As in scikit-learn, a query with nothing relevant scores 1.
    """
    hits = ranking.hits
    ahead, level = ranking.peers
    return np.where(ranking.relevant > 0, ranking.per_relevant((ahead + level) / (hits.above + hits.tied)), 1)


@family.metric(better="lower", apply=mean_with_ties_kept)
def label_ranking_loss(ranking: Ranking) -> Floats:
    """Label ranking loss: the mean share of (relevant, other) pairs in which the relevant item does not rank higher.

    As in scikit-learn, a query with no such pair scores 0. A relevant item never retrieved loses every pair.
    """
    return pairs_lost(ranking, 1.0)


across_queries = Family("ranking", columns=COLUMNS, better="higher", bounds=(0, 1))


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


@across_queries.metric(
    aliases={"group_auc": {}},
    undefined="no query has both a relevant item and another kind",
    interval=Score(trials=_queries_counted),
)
def gauc(areas: Annotated[Mean, sized_areas], context: Queries) -> Outcome:
    """Group AUC: the ROC AUC within each query, averaged with each weighted by its number of items (Zhou 2018).

    A query whose items are all relevant, or all not, has no AUC and is left out. `n_counted` says how many count.
    """
    value = np.minimum(areas.total[..., 0] / areas.total[..., 1], 1)
    counted = areas.total[..., 2]
    if not context.weighted:
        return Outcome(value, details={"n_counted": counted.round().astype(np.intp)})
    is_partial = (counted > 0) & (counted < areas.weight[..., 0] * (1 - 1e-12))
    message = "gauc leaves out the queries in which all items are relevant, or none is."
    return Outcome(value, warnings=notices(is_partial, "skipped_queries", message))


@dataclass(frozen=True)
class ItemsShown(Summary):
    """How many items reach the top of some list, as a mean over all orders of tied scores."""

    items: Floats
    catalog_size: int

    @classmethod
    def summarise(cls, rows: QueryRows, weights: Weights, *, k: Cut = None, ties: Ties = None) -> Self:
        cut = k or WHOLE_LIST

        def chances() -> tuple[Ints, Ints, Ints, Floats, int]:
            candidates = rows.candidates(cut)
            top = candidates.leading(cut, by_id=ties == "doc_id")
            misses = np.log1p(-top.share_within(cut))
            return top.owners, *factorise(top.grades), misses, candidates.catalog_size

        owners, items, codes, misses, size = rows.memo((cls, k, ties), chances)
        if weights is not None:
            repeats = weights[..., owners]
            misses = np.where(repeats > 0, repeats * misses, 0)
        return cls(-np.expm1(tally(codes, len(items), misses)).sum(axis=-1), size)


@across_queries.metric(columns=(*COLUMNS, "item_id"), weighted=False, example={"k": 1})
def catalog_coverage(
    shown: ItemsShown,
    *,
    catalog_size: Annotated[
        int | None, Ge(1), "The number of items that could be shown. By default, those scored for any query."
    ] = None,
) -> Floats:
    """Catalog coverage: the share of the catalog that is among the first `k` items of at least one query.

    Items are told apart by `item_id`, the documents of a `run`, the columns of a matrix, or the rows of `item_factors`.
    It grows with the number of queries, so it has no interval. It needs no `qrels` or `y_true`.
    """
    if catalog_size is not None and catalog_size < shown.catalog_size:
        detail = f"catalog_size is {catalog_size:,}, but {shown.catalog_size:,} distinct items are scored."
        raise Invalid("invalid_option", detail, "catalog_size")
    return shown.items / (catalog_size or shown.catalog_size)


class RandomOrder(Dummy):
    """The mean over all orders of the items that each query retrieved."""

    strategies = ("uniform",)

    @cached_property
    def _sample(self) -> RowSample[Queries]:
        return RowSample(all_tied(cast(QueryRows, self.observations.rows)), self.observations.sample.weights)

    def score(self, scorer: Scorer) -> Outcome:
        if "ties" not in scorer.options:
            raise NoBaseline("Its rule for ties rules out the mean over all orders.")
        return replace(scorer, options={**scorer.options, "ties": "average"}).compute(self._sample)


QUESTIONS = {
    "query_id": Question("Query", CLASSES, is_required=True),
    "y_true": Question("Relevance", (*NUMBERS, "boolean"), is_required=True),
    "y_score": Question("Score", AMOUNTS, is_required=True, higher_means=("Nearer the top", "Further down")),
}

TERMS = {
    "ndcg": PlainName("NDCG", "How near the order is to the best one, with the first places counting most."),
    "mean_reciprocal_rank": PlainName("MRR", "1 if the first relevant item comes first, ½ if second, and so on."),
    "mean_average_precision": PlainName("MAP", "Precision at each relevant item, averaged."),
    "r_precision": PlainName("R-precision", "Precision in as many places as there are relevant items."),
    "precision_at_k": PlainName("Precision", "The share of the first places that hold a relevant item."),
    "recall_at_k": PlainName("Recall", "The share of the relevant items that are in the first places."),
    "hit_rate": PlainName("Hit rate", "The share of queries with a relevant item in the first places."),
}
CONTENTS = Contents(["ndcg@10", "ndcg", "mean_reciprocal_rank", "mean_average_precision"])


def default_names(context: Queries) -> list[str]:
    whole = ["ndcg", "mean_reciprocal_rank", "mean_average_precision"]
    if "k" in context.shared:
        return [*whole, "precision_at_k", "recall_at_k", "hit_rate"]
    return [*whole, "r_precision", "ndcg@10", "precision@10", "recall@10", "hit_rate@10"]


GRADES = Given("y_true", "grades", vocabulary("relevance relevant rel grade judgement judgment qrel"))
SCORES = Made(
    "y_score",
    "order",
    vocabulary("bm similarity sim cosine ranker reranker"),
    vocabulary("rank position pos distance dist"),
)
LAYOUTS = (
    Layout(
        GRADES, (SCORES,), (Given("query_id", "keys", vocabulary("query qid q search srch keyword anfrage")),), points=3
    ),
    # Users and sessions also make the rows of a classifier's table, so they need items beside them, and count for less.
    Layout(
        GRADES,
        (SCORES,),
        (Given("query_id", "keys", vocabulary("user uid session topic question request")),),
        beside=vocabulary("doc docid docno document item product passage url movie rank position"),
        points=0.75,
    ),
    Layout(replace(GRADES, needs_name=True), (SCORES,), (Given("query_id", "keys"),), points=0.5),
)

TASK = Task(
    "ranking",
    RankingFields,
    QueryRows,
    [family, across_queries],
    default_names,
    layouts=LAYOUTS,
    dummy=RandomOrder,
    outline=Outline(QUESTIONS, TERMS, lambda _: CONTENTS, ("query", "queries")),
    together="query_id",
    losses=("ndcg",),
    shuffle=shuffled,
)
