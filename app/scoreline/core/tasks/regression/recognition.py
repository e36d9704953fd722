"""Finds a truth and predictions of it: amounts that go together on one scale."""

import numpy as np

from scoreline.core.engine.profiles import Profile, complete, correlation, significance
from scoreline.core.engine.recognition import LIKELY, NAMED, POSSIBLE, RELATED, Candidates, Guess, likeliest_truths
from scoreline.core.names import AMBIGUOUS_LABEL, MODEL, PREDICTION, PROBABILITY, SIDE_RESULT, vocabulary

SOME_AGREEMENT, CLOSE_AGREEMENT = 0.15, 0.6
ORDERED_CLASSES = 5
RIVAL = MODEL | vocabulary("baseline naive xgb xgboost lgbm lightgbm catboost rf ridge lasso arima ets mlp")


def recognise(table: Candidates) -> Guess | None:
    amounts = [column for column in table.shortlist if column.is_amount and not column.says(SIDE_RESULT)]
    has_true_rates = any(column.truth_clue and column.says(PROBABILITY) for column in amounts)
    outputs = [column for column in amounts if column.is_output and (has_true_rates or not column.says(PROBABILITY))]
    outputs = [column for column in outputs if column.says(PREDICTION)] or outputs
    possible = [column for column in amounts if not column.is_output]
    if not outputs:
        return _among_unnamed(possible)
    possible = [truth for truth in possible if not any(_are_classes(truth, output) for output in outputs)]
    related = [truth for truth in possible if any(_agreement(truth, output) > SOME_AGREEMENT for output in outputs)]
    truths = likeliest_truths(possible, related, outputs)
    is_named = any(truth.truth_clue for truth in truths)
    is_predicted = any(output.says(PREDICTION) for output in outputs)
    if not related and not (is_named and is_predicted):
        return None
    guess = Guess((LIKELY if is_predicted else POSSIBLE) + NAMED * is_named, outputs={each.name for each in outputs})
    if truth := guess.choose("y_true", truths):
        rivals = [column for column in possible if column is not truth and column.says(RIVAL)]
        outputs = [each for each in (*outputs, *rivals) if _agreement(truth, each) > SOME_AGREEMENT] or outputs
    guess.add_models([{"name": output.name, "y_pred": output.name} for output in outputs])
    return guess


def _among_unnamed(amounts: list[Profile]) -> Guess | None:
    """No name says which column is a prediction."""
    pairs = [(one, other) for one in amounts for other in amounts if one is not other and not _are_classes(one, other)]
    pairs = [pair for pair in pairs if _agreement(*pair) > (SOME_AGREEMENT if pair[0].truth_clue else CLOSE_AGREEMENT)]
    if not pairs:
        return None
    involved = [column for column in amounts if any(column in pair for pair in pairs)]
    truths = likeliest_truths(involved, involved, [])
    looks_fitted = truths[0].name == AMBIGUOUS_LABEL or any(_is_smoother(truths[0], each) for each in involved)
    if len(truths) == 1 and truths[0].truth_clue < 2 and looks_fitted:
        truths = involved
    elif len(truths) == len(involved) == 2:
        truths = [one for one, other in pairs if one.kind == "integer" and other.kind == "number"] or truths
    guess = Guess(POSSIBLE + NAMED * (len(truths) == 1))
    if not (truth := guess.choose("y_true", truths)):
        guess.choose("y_pred", involved)
        return guess
    partners = [other for one, other in pairs if one is truth]
    # A column that is merely on the same scale may be a feature.
    if len(partners) == 1 or all(_agreement(truth, each) > CLOSE_AGREEMENT for each in partners):
        guess.add_models([{"name": each.name, "y_pred": each.name} for each in partners])
    else:
        guess.choose("y_pred", partners)
    return guess


def _agreement(first: Profile, second: Profile) -> float:
    """Lin's concordance, which is 1 only for equal values; 0 if the two may be unrelated."""
    one, other = complete(first.sample, second.sample)
    if significance(one, other) < RELATED and correlation(one, other) < 0.9:
        return 0.0
    return float(1 - np.mean((one - other) ** 2) / (one.var() + other.var() + (one.mean() - other.mean()) ** 2))


def _is_smoother(first: Profile, second: Profile) -> bool:
    """As a fitted prediction is than its truth: it takes more values, or its errors follow the truth and not itself."""
    errors = second.sample - first.sample
    follows = significance(errors, second.sample) > RELATED > abs(significance(errors, first.sample))
    return follows or first.n_distinct > 1.5 * second.n_distinct


def _are_classes(truth: Profile, predicted: Profile) -> bool:
    """Whole numbers that often match exactly, and whose misses are no nearer than chance would put them."""
    if not (truth.labels and predicted.labels):
        return False
    one, other = complete(truth.sample, predicted.sample)
    misses = np.abs(one - other)[one != other]
    if len(misses) > 0.7 * len(one) and not (truth.n_distinct < ORDERED_CLASSES > predicted.n_distinct):
        return False
    return truth.n_distinct < ORDERED_CLASSES or len(misses) < 4 or bool(misses.mean() > 0.9 * one.std())
