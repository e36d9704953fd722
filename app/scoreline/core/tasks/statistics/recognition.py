"""Any table has columns to describe, so this task fits where no other does."""

from scoreline.core.engine.recognition import Candidates, Guess
from scoreline.core.names import SCORE, vocabulary

MEASURE = SCORE | vocabulary("x value values correct accuracy reward rating")


def recognise(table: Candidates) -> Guess:
    numbers = [column for column in table.shortlist if column.is_numeric or column.kind == "boolean"]
    guess = Guess(0)
    guess.choose("x", [column for column in numbers if column.says(MEASURE)] or numbers)
    return guess
