"""Agreement: how far raters give the same items the same ratings."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Annotated, Any, ClassVar, Literal, Self, TypeAlias

import numpy as np

from scoreline.core.arrays import Bools, Floats, Weights, kinds, tally, whole
from scoreline.core.caching import cached_property
from scoreline.core.columns import Collapsed, Column, Role
from scoreline.core.engine.declaration import Family
from scoreline.core.engine.fields import (
    KEY_CELLS,
    Fields,
    KeyColumns,
    Keys,
    column_of,
    finite,
    holding,
    rectangular,
)
from scoreline.core.engine.outcome import Outcome, notices_by_cause
from scoreline.core.engine.prepared import Cases, with_gaps
from scoreline.core.engine.rows import Context, Inputs, Rows, required
from scoreline.core.engine.summaries.arithmetic import quotient
from scoreline.core.engine.summaries.base import Statistic, Term
from scoreline.core.engine.summaries.means import Mean
from scoreline.core.engine.task import CLASSES, LINKS, Given, Layout, Outline, PlainName, Question, Task
from scoreline.core.errors import Invalid, quote_some
from scoreline.core.inference.intervals.methods import SKILL, Score
from scoreline.core.limits import Limit
from scoreline.core.names import MISSING_LABELS, alike_but_for_case, vocabulary

CELLS = Limit(50_000_000, "items times the most ratings of any", "Leave out the items that nearly every rater saw.")
RATIOS = Limit(50_000_000, "distances on a ratio scale", "Round the ratings.")


def _as_numbers(column: Column, name: str) -> Column:
    """Text becomes the numbers of its categories."""
    values = column.values.astype(np.float64, copy=False)
    if alike := alike_but_for_case(column.texts or ()):
        detail = f"{name} holds {quote_some(alike)}, which would count as a disagreement. Spell each rating one way."
        raise Invalid("invalid_label", detail, name)
    if gaps := [code for code, text in enumerate(column.texts or ()) if text in MISSING_LABELS]:
        values[np.isin(values, gaps)] = np.nan
    return with_gaps(replace(column, values=values, texts=None, is_category=column.texts is not None))


class AgreementFields(Fields):
    example: ClassVar[dict[str, Any]] = {"ratings": [[1, 1, 2], [2, 2, 2], [3, 3, 4], [4, 4, 4], [1, 2, 1], [5, 3, 5]]}
    predictions: ClassVar[tuple[str, ...]] = ("ratings",)
    named_only: ClassVar[frozenset[str]] = frozenset({"rater_by"})
    long_keys: ClassVar[tuple[str, ...]] = ("rater_by",)

    ratings: Annotated[
        Column | None,
        Role.LABELS,
        holding(column_of(*KEY_CELLS, matrix=True), rectangular, finite, _as_numbers),
        "A row for each item and a column for each rater, or one column of a long table. Any rating may be missing.",
    ] = None
    rater_by: Annotated[Keys, "In a long table with a row for each rating, the column that names its rater."] = None
    pair_by: Annotated[KeyColumns, "In a long table, the columns that say which rows are one item."] = None

    @staticmethod
    def collapsing(inputs: Inputs) -> Callable[[str, Column], Column]:
        """An item's ratings stand side by side in the order of their raters, so a large crowd costs no room.

        A row of that matrix is full only if every rater rated the item.
        """
        items = Cases.of(inputs, "item", "pair_by")
        places = items.places("rater_by", inputs["rater_by"])
        width = min(int(places.max()) + 2, len(inputs["rater_by"].distinct[0]))
        CELLS.check(len(items.examples) * width, "ratings")

        def collapsed(name: str, column: Column) -> Column:
            if name != "ratings":
                return items.shared(name, column)
            return Collapsed(items.matrix(name, column, places, width), is_category=column.is_category)

        return collapsed


class Patterns:
    """The distinct rows of ratings. There are few, however many the items."""

    def __init__(self, ratings: Floats) -> None:
        from scipy.sparse import csr_array

        # Whole numbers are grouped without a sort, so a gap takes the place of a rating that nobody gave.
        gap = np.nan_to_num(np.fmin.reduce(ratings, axis=None))
        gap -= max(abs(gap), 1)
        examples, self.codes = kinds(*(whole(np.fmax(column, gap)) for column in ratings.T))
        ratings = ratings[examples]
        is_given = ~np.isnan(ratings)
        self.levels, places = np.unique(ratings[is_given], return_inverse=True)
        shape = len(examples), len(self.levels)
        self.counts: Any = csr_array((np.ones(len(places)), (is_given.nonzero()[0], places)), shape)
        """How many raters of each pattern gave each level."""

        self.sizes: Floats = is_given.sum(axis=1, dtype=np.float64)
        """How many ratings each pattern has."""


@dataclass(frozen=True, kw_only=True)
class Ratings(Context):
    are_text: bool
    are_whole: bool


@dataclass(eq=False)
class RatedItems(Rows[Ratings]):
    ratings: Floats

    needs_all_rows = True

    @classmethod
    def resolve(cls, inputs: Inputs, *others: Inputs) -> Ratings:
        column: Column = required(inputs.get("ratings"), "ratings")
        if column.values.ndim < 2 or column.values.shape[1] < 2:
            detail = "Agreement takes two raters or more: a column for each in ratings, or rater_by and pair_by."
            raise Invalid("shape_mismatch", detail, "ratings")
        are_whole = not (np.floor(column.values) < column.values).any()
        return Ratings(weighted="sample_weight" in inputs, are_text=column.is_category, are_whole=are_whole)

    @cached_property
    def patterns(self) -> Patterns:
        return Patterns(self.ratings)

    def require_numbers(self, what: str) -> None:
        if self.context.are_text:
            raise Invalid("not_a_number", f"ratings holds text, and {what} takes numbers. Number them.", "ratings")


def is_paired(rows: RatedItems) -> Bools:
    return (rows.patterns.sizes > 1)[rows.patterns.codes]


class PairsAndChance(Statistic):
    """The mean share of an item's pairs of ratings that agree, Σ (a level's mean share)², and the number of levels.

    An item with one rating counts towards the shares alone, as in Gwet's handbook (2014).
    """

    @classmethod
    def summarise(cls, rows: RatedItems, weights: Weights) -> Self:
        found = rows.patterns
        sizes = found.sizes
        weight = tally(found.codes, len(sizes), weights)
        paired = (sizes > 1) / (weight @ (sizes > 1))
        agreeing = (found.counts.power(2).sum(axis=1) - sizes) / np.maximum(sizes * (sizes - 1), 1)
        observed = weight @ (paired * agreeing)
        per_rating = 1 / np.maximum(sizes, 1) / (weight @ (sizes > 0))
        shares = (weight * per_rating) @ found.counts
        chance = shares @ shares

        def influence(slopes: Floats) -> Floats:
            on_chance = 2 * per_rating * (found.counts @ (shares - chance))
            return np.asarray(slopes[0] * paired * (agreeing - observed) + slopes[1] * on_chance)[found.codes]

        levels = np.count_nonzero(shares)
        return cls(np.array([min(observed, 1), chance if levels > 1 else 1, levels]), influence)


Scale: TypeAlias = Annotated[
    Literal["nominal", "ordinal", "interval", "ratio"] | None,
    "How far apart two ratings are. By default `nominal`, or `interval` if some are fractions.",
]


class Disagreement(Statistic):
    """Krippendorff's observed disagreement over the expected one."""

    @classmethod
    def summarise(cls, rows: RatedItems, weights: Weights, *, scale: Scale = None) -> Self:
        if scale != "nominal":
            rows.require_numbers(f"the {scale} scale")
        found = rows.patterns
        sizes = found.sizes
        weight = tally(found.codes, len(sizes), weights) * (sizes > 1)
        margin = weight @ found.counts
        total = margin.sum()
        within, from_level = _distances(found, margin, scale)
        within /= np.maximum(sizes - 1, 1)
        expected = margin @ from_level
        ratio = quotient((total - 1) * (weight @ within), expected)
        # The derivative of that quotient by a pattern's weight. Ranks are taken as given.
        moves = (
            ratio * sizes / (total - 1) + ((total - 1) * within - 2 * ratio * (found.counts @ from_level)) / expected
        )
        return cls(ratio, lambda slope: (slope * moves * (sizes > 1))[found.codes])


def _distances(found: Patterns, margin: Floats, scale: str | None) -> tuple[Floats, Floats]:
    """Sums of squared distances: between all the ratings of each pattern, and from each level to the `margin`."""
    counts = found.counts
    levels = found.levels
    total = margin.sum()
    if scale == "nominal":
        return found.sizes**2 - counts.power(2).sum(axis=1), total - margin
    if scale == "ratio":
        RATIOS.check(len(levels) * max(counts.shape), "ratings")
        if (levels < 0).any():
            raise Invalid("out_of_domain", f"ratings holds {levels[0]:g}. A ratio scale starts at 0.", "ratings")
        distances = np.nan_to_num((levels[:, None] - levels) / (levels[:, None] + levels)) ** 2
        return (counts.toarray() * (counts @ distances)).sum(axis=1), distances @ margin
    # The ordinal distance is the interval distance between mid-ranks.
    points = margin.cumsum() - margin / 2 if scale == "ordinal" else levels
    points = points - (margin / total) @ points
    squares = points * points
    return 2 * (found.sizes * (counts @ squares) - (counts @ points) ** 2), total * squares + margin @ squares


OF_PAIRS = Score(trials=lambda sample, _: sample.summary(Mean, term=Term(is_paired)).total)
"""Only items with two ratings say whether raters agree."""

family = Family(
    "agreement",
    columns=("ratings",),
    better="higher",
    bounds=(-1, 1),
    undefined="no item has two ratings, or all ratings are the same",
    batched=False,
    interval=OF_PAIRS,
)


@family.metric(weighted=False, implied=lambda _, ratings: {"scale": "nominal" if ratings.are_whole else "interval"})
def krippendorff_alpha(disagreement: Disagreement) -> Floats:
    """Krippendorff's alpha: 1 - the observed disagreement / that expected by chance (Krippendorff 2011)."""
    return np.minimum(1 - disagreement.value, 1)


@family.metric(bounds=(0, 1), undefined="no item has two ratings")
def percent_agreement(agreement: PairsAndChance) -> Floats:
    """Percent agreement: the share p of an item's pairs of ratings that are equal, averaged over items."""
    return agreement.value[..., 0]


@family.metric()
def fleiss_kappa(agreement: PairsAndChance) -> Floats:
    """Fleiss's kappa: (p - e) / (1 - e), where p is the percent agreement and e = Σ (a rating's share)²."""
    observed, chance, _ = np.moveaxis(agreement.value, -1, 0)
    return quotient(observed - chance, 1 - chance)


@family.metric()
def gwet_ac1(agreement: PairsAndChance) -> Floats:
    """Gwet's AC1: kappa with e = Σ share (1 - share) / (categories - 1), which one common rating does not depress."""
    observed, alike, levels = np.moveaxis(agreement.value, -1, 0)
    chance = (1 - alike) / (levels - 1)
    return quotient(observed - chance, 1 - chance)


def anova_terms(rows: RatedItems) -> Floats:
    """Of an item that all have rated: 1, its mean, that squared, its variance, and each rater's deviation."""
    rows.require_numbers("intraclass_correlation")
    ratings = rows.ratings - np.fmin.reduce(rows.ratings, axis=None)
    means = ratings.mean(axis=1)
    terms = np.column_stack([means * 0 + 1, means, means**2, ratings.var(axis=1, ddof=1), ratings - means[:, None]])
    terms[np.isnan(means)] = 0
    return terms


@family.metric(
    bounds=(None, 1),
    undefined="fewer than two items have a rating from every rater, or their ratings are all the same",
    weighted=False,
    interval=SKILL,
)
def intraclass_correlation(
    terms: Annotated[Mean, anova_terms],
    *,
    form: Annotated[
        Literal["ICC1", "ICC2", "ICC3", "ICC1k", "ICC2k", "ICC3k"],
        "1 ignores who rated, 2 counts a harsh rater as disagreeing, and 3 does not. With k, of the raters' mean.",
    ] = "ICC2",
) -> Outcome:
    """Intraclass correlation: the share of the variance of a rating that lies between items (Shrout and Fleiss 1979).

    Only the items that every rater rated count.
    """
    n, means, squares, variances, *deviations = np.moveaxis(terms.total, -1, 0)
    k = len(deviations)
    between = k * (squares - means**2 / n) / (n - 1)
    raters = np.square(deviations).sum(axis=0) / n / (k - 1)
    error = variances / n if "1" in form else np.maximum(variances - raters, 0) / (n - 1)
    noise = error + (raters - error) / n if "2" in form else error
    items = (between - error) / k
    value = quotient(items, items + (noise / k if form.endswith("k") else noise))
    is_partial = n < terms.weight[..., 0].round()
    message = "It rests on the {:,.0f} items that every rater rated. The others are left out."
    return Outcome(value, warnings=notices_by_cause(is_partial, "incomplete_items", n, message.format))


def default_names(ratings: Ratings) -> list[str]:
    of_categories = ["percent_agreement", "fleiss_kappa", "gwet_ac1"] if ratings.are_whole else []
    return ["krippendorff_alpha", *of_categories, *([] if ratings.are_text else ["intraclass_correlation"])]


RATERS = vocabulary("rater annotator coder reviewer judge grader labeler labeller worker")
LAYOUTS = [
    Layout(Given("ratings", "ratings", RATERS, needs_name=True, is_several=True), points=4),
    Layout(
        Given("ratings", "ratings", vocabulary("rating label score grade annotation"), needs_name=True),
        keys=(Given("rater_by", "keys", RATERS), Given("pair_by", "keys", vocabulary("item example task prompt id"))),
        points=3,
    ),
]

QUESTIONS = {
    "ratings": Question("Ratings", (*CLASSES, "number"), "A column for each rater, or one.", True, takes_several=True),
    "rater_by": Question("Rater", CLASSES, "If each row holds one rating."),
    "pair_by": Question("Item", CLASSES, "If each row holds one rating."),
    **LINKS,
}
BEYOND_CHANCE = "1 is full agreement, and 0 is what chance gives."
TERMS = {
    "krippendorff_alpha": PlainName("Krippendorff's alpha", BEYOND_CHANCE, "Agreement beyond chance is {value}"),
    "percent_agreement": PlainName("Agreement", "", "Two raters agree {percent} of the time", is_percent=True),
    "fleiss_kappa": PlainName("Fleiss's kappa", BEYOND_CHANCE),
    "gwet_ac1": PlainName("Gwet's AC1", BEYOND_CHANCE),
    "intraclass_correlation": PlainName("Intraclass correlation", BEYOND_CHANCE),
}

TASK = Task(
    "agreement",
    AgreementFields,
    RatedItems,
    [family],
    default_names,
    layouts=LAYOUTS,
    outline=Outline(QUESTIONS, TERMS, counted=("item", "items")),
)
