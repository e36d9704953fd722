"""Finds queries, each with several rows that differ in relevance, and the scores that order them."""

from scoreline.core.engine.profiles import Profile, significance
from scoreline.core.engine.recognition import (
    EVIDENT,
    LIKELY,
    NAMED,
    RELATED,
    Candidates,
    Guess,
    likeliest_truths,
)
from scoreline.core.names import vocabulary

QUERY = vocabulary("query qid q search srch keyword anfrage")
PERHAPS_QUERY = vocabulary("user uid session topic question request")
ITEM = vocabulary("doc docid docno document item product passage url movie")
RELEVANCE = vocabulary("relevance relevant rel grade judgement judgment qrel")
POSITION = vocabulary("rank position pos")
RETRIEVAL_SCORE = vocabulary("bm similarity sim cosine ranker reranker")
MOST_GRADES = 11


def recognise(table: Candidates) -> Guess | None:
    columns = table.shortlist
    grades = [column for column in columns if _is_grade(column)]
    judged = [column for column in grades if column.says(RELEVANCE)]
    keys = [column for column in table.columns if _repeats(column) and column not in judged and not column.is_output]
    keys = [column for column in keys if not (column.truth_clue or column.says(POSITION | ITEM))]
    named = [column for column in keys if column.says(QUERY) and _names_a_key(column, QUERY)]
    has_items = any(column.says(ITEM | POSITION) for column in table.columns)
    perhaps = [column for column in keys if _names_a_key(column, PERHAPS_QUERY)] if has_items or judged else []
    queries = named or perhaps or ([column for column in keys if column not in grades] if judged else [])
    grades = judged or [column for column in grades if column not in queries]
    amounts = [column for column in columns if column.is_amount and column not in (*grades, *queries)]
    amounts = [column for column in amounts if not column.says(POSITION | ITEM) or column.is_output]
    scores = [column for column in amounts if column.is_output or column.says(RETRIEVAL_SCORE)]
    if not (queries and grades and (amounts or judged)):
        return None
    related = [grade for grade in grades if any(_orders(score, grade) for score in scores or amounts)]
    truths = likeliest_truths(grades, related, scores)
    # Users and sessions also make the rows of a classifier's or a regressor's table.
    guess = Guess(EVIDENT + NAMED if named or judged else LIKELY + NAMED * any(each.truth_clue for each in truths))
    # A query's id and its text say the same.
    guess.choose("query_id", queries[:1] if named and len({each.n_distinct for each in named}) == 1 else queries)
    truth = guess.choose("y_true", truths)
    if scores:
        guess.add_models([{"name": score.name, "y_score": score.name} for score in scores])
    else:
        ordering = [column for column in amounts if truth and _orders(column, truth)]
        guess.choose("y_score", ordering or amounts)
    guess.outputs = {column.name for column in columns if column.says(POSITION | ITEM)}
    return guess


def _is_grade(column: Profile) -> bool:
    is_whole = column.kind in ("integer", "boolean") and 2 <= column.n_distinct <= MOST_GRADES
    return is_whole and not (column.is_output or column.says(POSITION | ITEM)) and column.ends[1] <= MOST_GRADES


def _repeats(column: Profile) -> bool:
    return column.kind in ("integer", "text") and 0 < column.n_distinct <= column.n_present / 2


def _names_a_key(column: Profile, names: frozenset[str]) -> bool:
    """`query_id` does, and `query_length` does not."""
    return column.says(names) and all(word in names or word in ("id", "text", "term", "no") for word in column.words)


def _orders(score: Profile, grade: Profile) -> bool:
    return significance(score.sample, grade.sample) > RELATED
