"""The declaration of statistics: its default set, and the words of the page and the report."""

from scoreline.core.columns import Column
from scoreline.core.engine.partitions import Partitioning
from scoreline.core.engine.rows import Inputs
from scoreline.core.engine.task import (
    AMOUNTS,
    LINKS,
    WEIGHT,
    Contents,
    Given,
    Layout,
    Listing,
    Outline,
    PlainName,
    Question,
    Shown,
    Task,
)
from scoreline.core.names import SCORE, vocabulary
from scoreline.core.tasks.statistics import attempts, location, shape, spread
from scoreline.core.tasks.statistics.rows import StatisticsFields, StatisticsRows, Values

QUESTIONS = {
    "x": Question("Values", AMOUNTS, is_required=True, takes_several=True),
    "gold": Question("Trusted scores", (*AMOUNTS, "boolean"), "On a random part of the rows, to correct a judge."),
    **LINKS,
    **WEIGHT,
}

TERMS = {
    "mean": PlainName("Mean", "The average.", "The mean is {value}"),
    "median": PlainName("Median", "The middle value.", "Half of the values lie below {value}"),
    "standard_deviation": PlainName("Standard deviation", "The usual distance from the mean."),
    "minimum": PlainName("Minimum", "The least value."),
    "maximum": PlainName("Maximum", "The greatest value."),
    "skewness": PlainName("Skewness", "Above 0 when the longer tail is that of high values."),
    "kurtosis": PlainName("Kurtosis", "Higher when extreme values are more common."),
}
CONTENTS = Contents(["mean", "median", "minimum", "maximum"], plots=[Shown("histogram", {"bins": 30})])
OF_COLUMNS = Contents(listings=[Listing("Scores", [*map(Shown, CONTENTS.headline)], has_intervals=True)])

OUTLINE = Outline(QUESTIONS, TERMS, lambda rows: OF_COLUMNS if rows.context.columns else CONTENTS)


def default_names(context: Values) -> list[str]:
    """The standard deviation refuses weights unless `ddof` is 0, so under them another spread stands in."""
    deviation = "mean_absolute_deviation" if context.weighted else "standard_deviation"
    if context.has_gold:
        return ["mean"]
    if context.columns:
        return ["mean", deviation, "minimum", "median", "maximum"]
    return ["mean", deviation, "minimum", "median", "maximum", "quantiles", "skewness", "kurtosis"]


def _deciding_rows(inputs: Inputs) -> list[int]:
    """One row that is neither 0 nor 1 shows that a mean is no proportion."""
    x: Column | None = inputs.get("x")
    return [] if x is None else [x.first_row((x.values != 0) & (x.values != 1))]


LAYOUT = Layout(Given("x", "numbers", SCORE | vocabulary("x value values correct accuracy reward rating")), points=0.5)
"""Any table has columns to describe, so this fits where nothing else does."""

JUDGED = Layout(
    Given("x", "numbers", vocabulary("judge grader llm auto autorater"), needs_name=True),
    keys=(Given("gold", "few_numbers", vocabulary("gold human trusted expert"), vocabulary("label score rating")),),
    points=9,
)
RAG_SCORES = vocabulary("faithfulness relevancy relevance groundedness correctness coherence fluency context")
OF_RAG = Layout(Given("x", "numbers", RAG_SCORES, needs_name=True, is_several=True), points=3)

TASK = Task(
    "statistics",
    StatisticsFields,
    StatisticsRows,
    [location.family, spread.family, shape.family, attempts.family, shape.of_curves],
    default_names,
    layouts=[LAYOUT, JUDGED, OF_RAG],
    outline=OUTLINE,
    losses=("mean",),
    partitioning=Partitioning(_deciding_rows),
)
