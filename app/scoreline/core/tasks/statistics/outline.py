"""Statistics as the page asks for them and a report tells them."""

from scoreline.core.engine.outline import AMOUNTS, LINKS, WEIGHT, Contents, Outline, Question, Shown, Term

QUESTIONS = {"x": Question("Values", AMOUNTS, is_required=True), **LINKS, **WEIGHT}

TERMS = {
    "mean": Term("Mean", "The average.", "The mean is {value}"),
    "median": Term("Median", "The middle value.", "Half of the values lie below {value}"),
    "standard_deviation": Term("Standard deviation", "The usual distance from the mean."),
    "minimum": Term("Minimum", "The least value."),
    "maximum": Term("Maximum", "The greatest value."),
    "skewness": Term("Skewness", "Above 0 when the longer tail is that of high values."),
    "kurtosis": Term("Kurtosis", "Higher when extreme values are more common."),
}
CONTENTS = Contents(["mean", "median", "minimum", "maximum"], plots=[Shown("histogram", {"bins": 30})])

OUTLINE = Outline(QUESTIONS, TERMS, lambda _: CONTENTS)
