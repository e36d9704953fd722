"""Finds the true class among a table's columns, by which of them the scores and predictions foretell."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache, partial
from typing import Any

import numpy as np

from scoreline.core.arrays import Label, tally
from scoreline.core.caching import cached_property
from scoreline.core.engine.profiles import Profile, complete
from scoreline.core.engine.recognition import LIKELY, NAMED, POSSIBLE, RELATED, Candidates, Guess, likeliest_truths
from scoreline.core.names import AMBIGUOUS_LABEL, SIDE_RESULT, vocabulary
from scoreline.core.tasks.classification.outputs import Scores, scores_for

AFFIRMATIVE = vocabulary("yes y true t positive pos 1 spam fraud churn churned default malignant abnormal ja oui sí")
FEW_CLASSES = 20
TELLING_ROWS = 30
"""On fewer rows, a good score may well part the true classes without an error."""


@dataclass(frozen=True, eq=False)
class Hypothesis:
    """A column as the truth, and the columns that would then be a model's."""

    truth: Profile
    all_scores: Sequence[Scores]
    alike: Sequence[Profile]
    """The other columns that hold its classes."""

    @cached_property
    def scores(self) -> list[Scores]:
        usable = [each for each in self.all_scores if self.truth not in each.columns and not self._is_confidence(each)]
        usable = [each for each in usable if each.is_telling or (self.truth.truth_clue and self._predicts(each))]
        trusted = [each for each in usable if each.is_declared or self._comes_true(each)]
        return [each for each in trusted if self._predicts(each)] or trusted or usable

    @cached_property
    def predictions(self) -> list[Profile]:
        found = [each for each in self.alike if each.is_output or self.is_decided(each)]
        if found or any(scores.is_declared for scores in self.scores):
            return found
        agreeing = [each for each in self.alike if _agreement(self.truth, each) > RELATED]
        return agreeing or ([*self.alike] if self.truth.truth_clue else [])

    @cached_property
    def is_related(self) -> bool:
        return any(map(self._predicts, self.scores)) or any(
            _agreement(self.truth, each) > RELATED for each in self.predictions
        )

    @property
    def has_model(self) -> bool:
        return any(each.is_declared for each in self.scores) or any(each.is_output for each in self.predictions)

    @property
    def is_calibrated(self) -> bool:
        return any(map(self._comes_true, self.scores))

    @property
    def is_borne_out(self) -> bool:
        return self.is_calibrated and self.truth.n_present >= TELLING_ROWS

    @property
    def is_unrefuted(self) -> bool:
        """Few rows may fail to show that the scores foretell the truth, and yet not contradict them."""
        return any(each.is_declared and each.is_calibrated(self.truth) for each in self.scores) or self.is_calibrated

    @property
    def has_own_classes(self) -> bool:
        """A flag goes with any model that leans on it. Only the truth has the very classes that the model names."""
        if self.truth.kind != "text" and (len(self.truth.labels) <= 2 or not self.is_related):
            return False
        return any(not each.is_flat for each in self.scores) or any(each.is_output for each in self.predictions)

    def is_decided(self, column: Profile) -> bool:
        could_be = column.n_present >= TELLING_ROWS and column.truth_clue < 2
        return could_be and any(each.decides(column, self.truth.labels) for each in self.scores)

    def _predicts(self, scores: Scores) -> bool:
        evidence = scores.evidence(self.truth)
        return (abs(evidence) if scores.is_flat else evidence) > RELATED

    def _comes_true(self, scores: Scores) -> bool:
        return self._predicts(scores) and scores.is_calibrated(self.truth)

    def _is_confidence(self, scores: Scores) -> bool:
        return scores.is_confidence and (bool(self.alike) or not self._comes_true(scores))


def recognise(table: Candidates) -> Guess | None:
    discrete = [column for column in table.shortlist if column.is_discrete and not column.says(SIDE_RESULT)]
    scores = cache(partial(scores_for, table=table))
    found = {}
    for truth in discrete:
        if not truth.is_output and (truth.n_distinct > 1 or truth.truth_clue):
            classes = (0, 1) if set(truth.labels) <= {0, 1} else tuple(truth.labels)
            alike = [column for column in discrete if column is not truth and _holds_classes(column, truth)]
            hypothesis = Hypothesis(truth, scores(classes), alike)
            if hypothesis.scores or hypothesis.predictions:
                found[truth] = hypothesis
    truths = _truths(found)
    if not truths:
        return None
    first = next(found[truth] for truth in truths if truth in found)
    is_named = any(truth.truth_clue for truth in truths)
    if not (is_named or first.is_related or first.has_model):
        return None
    is_likely = (first.has_model and (first.is_related or is_named)) or first.is_calibrated
    guess = Guess((LIKELY if is_likely else POSSIBLE) + NAMED * is_named)
    if is_named or first.is_related or first.has_own_classes or first.truth.n_present < TELLING_ROWS:
        guess.choose("y_true", truths)
    else:
        # The table may hold no truth at all.
        guess.unsure["y_true"] = [truth.name for truth in truths]
    _add_outputs(guess, first, truths)
    return guess


def _truths(found: dict[Profile, Hypothesis]) -> list[Profile]:
    """The columns that the evidence leaves as the truth."""
    # A column that the scores give exactly is the prediction, whatever it is called.
    decided = [truth for truth, each in found.items() if each.is_decided(truth)]
    if any(each.is_output for truth in decided for each in found[truth].predictions):
        decided = [truth for truth in decided if not truth.truth_clue]
    possible = [truth for truth in found if truth not in decided] or list(found)
    possible = [truth for truth in possible if found[truth].has_model] or possible
    possible = [truth for truth in possible if found[truth].has_own_classes] or possible
    outputs = [column for each in found.values() for scores in each.scores for column in scores.columns[:1]]
    outputs += [column for each in found.values() for column in each.predictions]
    related = [truth for truth in possible if found[truth].is_related]
    truths = likeliest_truths(possible, related, [each for each in outputs if each.is_output])
    if len(truths) != 1:
        is_named = any(truth.truth_clue for truth in truths)
        return [truth for truth in truths if not is_named and found[truth].is_borne_out] or truths
    truth, hypothesis = truths[0], found[truths[0]]
    if truth.name == AMBIGUOUS_LABEL and not hypothesis.has_model:
        return [*hypothesis.predictions, truth]
    if truth.truth_clue or hypothesis.has_own_classes:
        return truths
    if hypothesis.is_borne_out:
        return [each for each in possible if found[each].is_unrefuted]
    # Few rows cannot rule the other columns out, and what the scores give exactly may be a truth after all.
    return list(dict.fromkeys([truth, *decided, *(possible if truth.n_present < 10 * TELLING_ROWS else ())]))


def _add_outputs(guess: Guess, first: Hypothesis, truths: Sequence[Profile]) -> None:
    predictions = [each for each in first.predictions if each not in truths]
    guess.outputs = {column.name for each in first.all_scores if each.is_declared for column in each.columns}
    if len(truths) > 1 and not first.has_model:
        others = {"y_score": [each.columns[0].name for each in first.scores]} if first.scores else {}
        guess.unsure |= others or {"y_pred": [each.name for each in (first.truth, *first.predictions)]}
        return
    scores = first.scores
    if not any(each.is_declared for each in scores) and not first.is_calibrated:
        if predictions:
            scores = [
                each for each in scores if any(each.decides(column, first.truth.labels) for column in predictions)
            ]
        elif len(scores) > 1 or not scores[0].is_unit:
            guess.unsure["y_score"] = [each.columns[0].name for each in scores]
            return
    if not (first.has_model or scores or first.truth.kind == "text") and (len(predictions) > 1 or not first.is_related):
        guess.unsure["y_pred"] = [each.name for each in predictions]
        return
    positive = _positive_class(first.truth, scores[0] if scores else None)
    scores = [each for each in scores if not each.is_flat or _positive_class(first.truth, each) == positive]
    guess.add_models(_models(scores, predictions, first.truth.labels))
    if len(truths) > 1:
        return
    if matrices := [each for each in scores if not each.is_flat and list(each.labels) != list(first.truth.labels)]:
        guess.request["labels"] = list(matrices[0].labels)
    if positive is None and any(each.is_flat for each in scores):
        guess.unsure["pos_label"] = list(first.truth.labels)
    elif positive is not None and (positive != 1 or not set(first.truth.labels) <= {-1, 0, 1}):
        guess.request["pos_label"] = positive


def _models(scores: Sequence[Scores], predictions: Sequence[Profile], classes: Sequence[Label]) -> list[dict[str, Any]]:
    models, left = [], list(predictions)
    for each in scores:
        names = [column.name for column in each.columns]
        model = {"name": names[-1], "y_score": names if len(names) > 1 else names[0]}
        own = [column for column in left if each.decides(column, classes)]
        if own or len(scores) == len(predictions) == 1:
            model["y_pred"] = (own or left)[0].name
            left.remove((own or left)[0])
        models.append(model)
    return models + [{"name": column.name, "y_pred": column.name} for column in left]


def _positive_class(truth: Profile, scores: Scores | None) -> Label | None:
    classes, is_usual = truth.labels, set(truth.labels) <= {0, 1} or set(truth.labels) <= {-1, 1}
    if scores and scores.is_flat:
        if scores.owner is not None:
            return scores.owner
        if abs(evidence := scores.evidence(truth)) > RELATED:
            return (1 if evidence > 0 else None) if is_usual else classes[evidence > 0]
    affirmed = [label for label in classes if isinstance(label, str) and label.casefold() in AFFIRMATIVE]
    return 1 if is_usual else affirmed[0] if len(affirmed) == 1 and len(classes) == 2 else None


def _holds_classes(column: Profile, truth: Profile) -> bool:
    if set(truth.labels) | set(column.labels) <= {0, 1}:
        return True
    if (column.kind == "text") != (truth.kind == "text"):
        return False
    true, predicted = complete(truth.codes, column.codes_in(truth.labels))
    if not len(true) or np.mean(predicted >= 0) < (0.5 if column.is_output or truth.kind == "text" else 0.9):
        return False
    # Many whole numbers that seldom match are amounts.
    return truth.kind == "text" or truth.n_distinct <= FEW_CLASSES or bool(np.mean(true == predicted) > 0.3)


def _agreement(truth: Profile, predicted: Profile) -> float:
    """How much more often than by chance the two are equal, in standard errors."""
    true, other = complete(truth.codes, predicted.codes_in(truth.labels))
    if not len(true):
        return 0.0
    one, two = (tally(each.astype(np.intp) + 1, len(truth.labels) + 1, None) / len(true) for each in (true, other))
    chance = one @ two
    variance = chance + chance**2 - (one * two) @ (one + two)
    return float((np.mean(true == other) - chance) * math.sqrt(len(true) / variance)) if variance > 1e-12 else 0.0
