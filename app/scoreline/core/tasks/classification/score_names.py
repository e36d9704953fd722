"""Tells which class a score column belongs to from its name: `cat`, `.pred_cat`, `p0` or `probability(1)`."""

import re
from collections.abc import Iterator, Mapping, Sequence
from itertools import takewhile
from typing import NamedTuple

import numpy as np

from scoreline.core.arrays import Floats, Label
from scoreline.core.columns import Column, Origin
from scoreline.core.errors import Invalid
from scoreline.core.names import LOGIT, MODEL, PREDICTION, PROBABILITY, SCORE, Words, vocabulary, words

OUTPUT = SCORE | PREDICTION
CLASS = vocabulary("class label y target")
NEGATION = vocabulary("not non no")
SIDES = {"false": 0, "no": 0, "neg": 0, "negative": 0, "true": 1, "yes": 1, "pos": 1, "positive": 1}
"""What people call the classes 0 and 1."""

LONGEST_NAME = 16
"""In words."""

PROBABILITY_SLACK = 1e-4
"""How far a probability may lie outside [0, 1]: sums of float32 or of rounded parts give 1.00001."""

MOST_SIBLINGS = 100
SUMMED_ROWS = 1000


class Spellings:
    """Finds the class that some words spell."""

    def __init__(self, classes: Sequence[Label]) -> None:
        self.classes = list(dict.fromkeys(classes))
        self._known = set(classes)
        self.are_texts = isinstance(classes[0], str)
        self._texts: dict[Words, list[Label]] = {}
        for label in self.classes if self.are_texts else ():
            self._texts.setdefault(words(str(label)), []).append(label)

    def of_words(self, spelled: Words) -> Label | None:
        """A number is given whether or not the data has that class."""
        if self.are_texts:
            alike = self._texts.get(spelled, []) if spelled else []
            return alike[0] if len(alike) == 1 else None
        if len(spelled) != 1:
            return None
        if spelled[0] in SIDES and self._known <= {-1, 0, 1}:
            return SIDES[spelled[0]] or (-1 if -1 in self.classes else 0)
        if not re.fullmatch(r"-?[0-9]{1,20}", spelled[0]):
            return None
        # A hyphen is a minus only where there is such a class.
        return number if (number := int(spelled[0])) in self._known else abs(number)

    def of_name(self, name: str) -> Label | None:
        """The class that the whole name spells, whether or not the data has it."""
        if self.are_texts:
            return name if name in self._known else self.of_words(words(name)) or name
        return int(name) if re.fullmatch(r"-[0-9]{1,20}", name) else self.of_words(words(name))


class Mention(NamedTuple):
    """A class within a name, and the words around it."""

    label: Label
    before: Words
    after: Words

    def siblings(self, names: Sequence[str], spellings: Spellings) -> dict[Label, str]:
        """The columns that are named in the same way, by class."""
        found: dict[Label, str] = {}
        for name in names:
            spelled = words(name)
            stop = len(spelled) - len(self.after)
            if spelled[: len(self.before)] == self.before and spelled[stop:] == self.after:
                label = spellings.of_words(spelled[len(self.before) : stop])
                if label is not None:
                    found.setdefault(label, name)
        return found


def mentions(name: str, spellings: Spellings) -> Iterator[Mention]:
    """The longest first, so that `not_spam` comes before `spam`, and then from the end."""
    spelled = words(name)[:LONGEST_NAME]
    for length in range(len(spelled), 0, -1):
        for start in range(len(spelled) - length, -1, -1):
            label = spellings.of_words(spelled[start : start + length])
            if label is not None:
                yield Mention(label, spelled[:start], spelled[start + length :])


def sum_to_one(scores: Floats) -> bool:
    """Or to 100, as percentages do, or to 0, as the two sides of a margin do."""
    sums = scores[:SUMMED_ROWS].sum(axis=1)
    sums, slack = sums[np.isfinite(sums)], min(0.01 * scores.shape[1], 0.05)
    totals = {1: slack, 100: 100 * slack, 0: 1e-6}
    return bool(len(sums)) and any((np.abs(sums - total) <= most).all() for total, most in totals.items())


def class_of_score(
    name: str, origin: Origin | None, classes: Sequence[Label], assumed: Label | None = None
) -> tuple[Label | None, dict[Label, str]]:
    """The class whose score a column is, if its name tells, and the table's columns for each class.

    No other column is read just to confirm the class that is `assumed` anyway.
    """
    spellings, names = Spellings(classes), origin.names if origin else ()
    if (label := spellings.of_name(name)) is not None and label in classes:
        return label, Mention(label, (), ()).siblings(names, spellings)
    for mention in mentions(name, spellings):
        siblings = mention.siblings(names, spellings)
        if mention.label != assumed and siblings.keys() >= set(classes) and _are_one_distribution(siblings, origin):
            return mention.label, siblings
        if mention.label in classes and _reads_as_class(name, mention, siblings, spellings):
            if NEGATION.isdisjoint(mention.before[-1:]):
                return mention.label, siblings
            others = [label for label in spellings.classes if label != mention.label]
            return others[0] if len(others) == 1 else None, {}
    return None, {}


def _are_one_distribution(siblings: Mapping[Label, str], origin: Origin | None) -> bool:
    if origin is None or not 2 <= len(siblings) <= MOST_SIBLINGS:
        return False
    try:
        scores = origin.numbers(list(siblings.values()))
    except Invalid:
        return False
    rows = slice(SUMMED_ROWS) if scores.missing is None else np.flatnonzero(~scores.missing.any(axis=1))
    return scores.values.ndim == 2 and sum_to_one(scores.values[rows])


def _reads_as_class(name: str, mention: Mention, siblings: Mapping[Label, str], spellings: Spellings) -> bool:
    """With no sum to go by, the other words decide. A digit or a letter may just as well number a model."""
    around, neighbour = {*mention.before, *mention.after}, (mention.before[-1:] or mention.after[:1] or ("",))[0]
    if neighbour in MODEL or around.isdisjoint(OUTPUT):
        return False
    spelled = words(name)[len(mention.before)]
    if spellings.are_texts and len(str(mention.label)) > 1 and not str(mention.label).isdigit():
        return True
    if not spellings.are_texts and spelled in SIDES:
        return neighbour in OUTPUT | CLASS and not SIDES.keys() & around
    if not mention.before and spelled in CLASS | OUTPUT:
        return False
    if len(siblings) > 1:
        # The probabilities of two classes would have summed to 1. Logits, and one model a class, need not.
        is_complete = siblings.keys() == set(spellings.classes)
        return is_complete and (len(siblings) > 2 or neighbour in LOGIT | CLASS or spellings.are_texts)
    return neighbour in PROBABILITY | LOGIT | CLASS or name.startswith(".pred_")


def classes_of_matrix(headers: Sequence[str], classes: Sequence[Label]) -> Iterator[list[Label | None]]:
    """Readings of a matrix's names as classes: as they stand, and without what all of them start and end with."""
    spellings = Spellings(classes)
    yield [spellings.of_name(header) for header in headers]
    # Tools put a prefix before the class, as in prob_cat. The text is kept, since the data may lack that class.
    prefix = headers[0][: max(map(headers[0].rfind, " _.:")) + 1]
    if prefix and all(header.startswith(prefix) for header in headers):
        yield [spellings.of_name(header.removeprefix(prefix)) for header in headers]
    spelled, before, after = _shared_ends(headers)
    # The classes may share words too, as Class1 and Class2 do.
    for start in range(min(before, LONGEST_NAME), -1, -1):
        for end in range(min(after, LONGEST_NAME), -1, -1):
            middles = [each[start : len(each) - end] for each in spelled]
            named = [spellings.of_words(middle) for middle in middles]
            if spellings.are_texts and (start, end) == (before, after):
                named = [label or " ".join(middle) or None for label, middle in zip(named, middles, strict=True)]
            yield named


def refuse_confidence(scores: Column, classes: int) -> None:
    """PyCaret's score is the probability of whichever class it predicted, and so is never below an even share."""
    is_named_so = (
        scores.origin and "prediction_label" in scores.origin.names and scores.headers == ("prediction_score",)
    )
    if is_named_so and scores.values.min() >= 1 / max(classes, 2) - PROBABILITY_SLACK:
        detail = (
            "y_score is the column 'prediction_score', the confidence in each row's prediction_label, and so no one "
            "class's score. Send y_pred=prediction_label, or a score for each class (in PyCaret, raw_score=True)."
        )
        raise Invalid("labels_mismatch", detail, "y_score")


def refuse_other_order(name: str, column: Column, truth: Column) -> None:
    """Matrices of labels pair by position, which is wrong where their names say that the order differs."""
    if len(column.headers) == len(truth.headers) > 1:
        own, true = _distinctive(column.headers), _distinctive(truth.headers)
        if own != true and sorted(own) == sorted(true):
            wanted = ",".join(column.headers[own.index(label)] for label in true)
            detail = f"The columns of {name} name the labels in another order than those of y_true."
            raise Invalid("labels_mismatch", f"{detail} Send {name}={wanted[:200]}.", name)


def _shared_ends(headers: Sequence[str]) -> tuple[list[Words], int, int]:
    """The words of each name, and how many of them all names start and end with."""
    spelled = [words(header) for header in headers]
    places = (zip(*(each[::step] for each in spelled), strict=False) for step in (1, -1))
    before, after = (len(list(takewhile(lambda place: len(set(place)) == 1, each))) for each in places)
    return spelled, before, after


def _distinctive(headers: Sequence[str]) -> list[Words]:
    spelled, before, after = _shared_ends(headers)
    return [each[before : len(each) - after] for each in spelled]
