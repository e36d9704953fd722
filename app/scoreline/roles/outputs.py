"""Finds the columns that could be a model's output for a given truth. Each `Relation` has a function here."""

import dataclasses
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np

from scoreline.core.arrays import Floats, Label, kinds, tally
from scoreline.core.engine.task import Made, Relation
from scoreline.core.names import PREDICTION, PROBABILITY, SCORE, Words, vocabulary
from scoreline.core.tasks.classification.plausibility import is_cut, is_highest
from scoreline.core.tasks.classification.score_names import (
    PROBABILITY_SLACK,
    Spellings,
    class_of_score,
    mentions,
    sum_to_one,
)
from scoreline.roles.profiles import Profile, complete, correlation, significance

RELATED = 2.5
"""In standard errors: from here on, two columns have to do with each other."""

TELLING_ROWS = 30
"""On fewer rows, a good score may well part the true classes without an error."""

FEW_CLASSES = 20
ORDERED_CLASSES = 5
SOME_AGREEMENT = 0.15
CLOSE_AGREEMENT = 0.6
KINDS_OF_OUTPUT = PREDICTION | SCORE | vocabulary("class label")
AFFIRMATIVE = vocabulary("yes y true t positive pos 1 spam fraud churn churned default malignant abnormal ja oui sí")


@dataclass(frozen=True, eq=False)
class Output:
    field: str
    columns: Sequence[Profile]
    is_declared: bool
    """Whether its name or its shape says that it is a prediction, and no feature that happens to predict well."""

    is_related: bool
    is_close: bool = False
    """Whether it fits this truth as a feature seldom would: it is calibrated, or has its very classes or values."""

    is_on_scale: bool = True
    """False for a score that is no probability, as a margin is, but a credit score too."""

    is_doubtful: bool = False
    """Whether it may not be what the field takes, as a rank is not."""

    options: Mapping[str, Any] = dataclasses.field(default_factory=dict)
    """The further fields that it needs, such as `labels`. None for one that is needed and not known."""

    decides: Callable[[Profile], bool] = lambda _: False
    """Whether a cut of these scores, or the highest of them, gives that column."""

    @property
    def is_named(self) -> bool:
        return self.is_declared or self.columns[0].names_a_model

    @property
    def owner(self) -> set[str]:
        """The words of its name that tell its model from others: `old` in `old_score` and `old_pred`."""
        return set(self.columns[0].words) - KINDS_OF_OUTPUT

    @property
    def names(self) -> str | list[str]:
        return self.columns[0].name if len(self.columns) == 1 else [each.name for each in self.columns]


@dataclass(frozen=True)
class OutputSearch:
    made: Made
    truth: Profile
    columns: Sequence[Profile]
    """Those to try by themselves."""

    families: Sequence[Profile]
    """Those that may be part of a matrix, of which there can be many more."""

    event: Profile | None = None

    def declares(self, column: Profile) -> bool:
        return column.is_output or column.says(self.made.names)


def outputs_of(search: OutputSearch) -> Iterator[Output]:
    return FINDERS[search.made.relation](search)


def _same_classes(search: OutputSearch) -> Iterator[Output]:
    truth = search.truth
    for column in search.columns:
        if not column.n_present and column.says(PREDICTION):
            yield Output(search.made.field, [column], is_declared=True, is_related=False)
        elif column.holds("classes") and _holds_classes_of(truth, column):
            is_related = _agreement(truth, column) > RELATED
            # A flag goes with any model that leans on it. Only the truth has the very classes that the model names.
            is_close = truth.kind == "text" or (min(truth.n_distinct, column.n_distinct) > 2 and is_related)
            yield Output(search.made.field, [column], search.declares(column), is_related, is_close)


def _holds_classes_of(truth: Profile, column: Profile) -> bool:
    if {*truth.labels, *column.labels} <= {0, 1}:
        return True
    if (column.kind == "text") != (truth.kind == "text"):
        return False
    true, predicted = complete(truth.codes, column.codes_in(truth.labels))
    if not len(true) or np.mean(predicted >= 0) < (0.5 if column.is_output or truth.kind == "text" else 0.9):
        return False
    # Many whole numbers that seldom match are amounts.
    return truth.kind == "text" or truth.n_distinct <= FEW_CLASSES or bool(np.mean(true == predicted) > 0.3)


def _agreement(truth: Profile, predicted: Profile) -> float:
    """How much more often than by chance the two are equal, in standard errors (Fleiss's test of kappa)."""
    true, other = complete(truth.codes, predicted.codes_in(truth.labels))
    if not len(true):
        return 0.0
    one, two = (tally(each.astype(np.intp) + 1, len(truth.labels) + 1, None) / len(true) for each in (true, other))
    chance = one @ two
    variance = chance + chance**2 - (one * two) @ (one + two)
    return float((np.mean(true == other) - chance) * np.sqrt(len(true) / variance)) if variance > 1e-12 else 0.0


def _class_scores(search: OutputSearch) -> Iterator[Output]:
    truth = search.truth
    classes = (0, 1) if set(truth.labels) <= {0, 1} else truth.labels
    taken = set[Profile]()
    for labels, columns in (*_named_after_classes(classes, search.families), *_vectors(classes, search.columns)):
        taken.update(columns)
        yield _score_matrix(search, labels, columns)
    has_predictions = any(each.is_related or each.is_declared for each in _same_classes(search))
    for column in search.columns if len(classes) == 2 else ():
        if column not in taken and (column.holds("amounts") or (column.kind == "number" and column.n_present)):
            owner = class_of_score(column.name, None, classes)[0]
            # PyCaret gives the probability of whichever class it predicted, which is the score of no class.
            if not (has_predictions and owner is None and column.lies_within(0.5, 1)):
                yield _flat_score(search, column, classes, owner)


def _flat_score(search: OutputSearch, column: Profile, classes: Sequence[Label], owner: Label | None) -> Output:
    codes, scores = complete(search.truth.codes_in(classes), column.sample)
    evidence = significance(codes, scores)
    is_usual = set(classes) in ({0, 1}, {-1, 1})
    positive = owner
    if owner is None and abs(evidence) > RELATED:
        positive = None if is_usual and evidence < 0 else classes[evidence > 0]
    elif owner is None:
        positive = usual_positive(classes)

    def decides(predicted: Profile) -> bool:
        chosen, own = complete(predicted.codes_in(classes), column.sample)
        return set(chosen.tolist()) == {0, 1} and (is_cut(chosen == 1, own) or is_cut(chosen == 0, own))

    return Output(
        search.made.field,
        [column],
        is_declared=search.declares(column) or owner is not None,
        is_related=abs(evidence) > RELATED,
        is_close=column.is_share and _is_calibrated(codes == (positive != classes[0]), scores),
        is_on_scale=column.is_share,
        is_doubtful=column.says(search.made.reversed_names) and evidence < RELATED,
        options={} if is_usual and positive == 1 else {"pos_label": positive},
        decides=decides,
    )


def usual_positive(classes: Sequence[Label]) -> Label | None:
    if set(classes) <= {0, 1} or set(classes) <= {-1, 1}:
        return 1
    affirmed = [label for label in classes if isinstance(label, str) and label.casefold() in AFFIRMATIVE]
    return affirmed[0] if len(affirmed) == 1 and len(classes) == 2 else None


def _score_matrix(search: OutputSearch, labels: list[Label], columns: list[Profile]) -> Output:
    matrix = np.column_stack([column.sample for column in columns])
    codes, scores = complete(search.truth.codes_in(labels), matrix)
    centred = scores - scores.sum(axis=0) / max(len(scores), 1)
    own = centred[np.arange(len(codes)), codes.astype(np.intp)]
    is_related = bool(own.sum() > RELATED * np.sqrt((centred**2).sum() / len(labels)))
    is_unit = not ((scores < -PROBABILITY_SLACK) | (scores > 1 + PROBABILITY_SLACK)).any()
    has_own_classes = search.truth.kind == "text" or (search.truth.n_distinct > 2 and is_related)

    def decides(predicted: Profile) -> bool:
        chosen, rows = complete(predicted.codes_in(labels), matrix)
        if not len(chosen) or not 0 <= chosen.min() < chosen.max():
            return False
        return is_cut(chosen == 1, rows[:, 1]) if len(labels) == 2 else is_highest(chosen.astype(np.intp), rows)

    return Output(
        search.made.field,
        columns,
        is_declared=True,
        is_related=is_related,
        is_close=has_own_classes or (is_unit and _is_calibrated(codes == scores.argmax(axis=1), scores.max(axis=1))),
        is_on_scale=is_unit,
        options={} if labels == list(search.truth.labels) else {"labels": labels},
        decides=decides,
    )


def _is_calibrated(happened: Any, chances: Floats) -> bool:
    """A feature that the model leans on goes with its scores too, but does not come true as often as they say."""
    errors = happened - chances
    variances = chances * (1 - chances)
    # Three standard errors in level and in slope, and 0.03 more, since many rows would show any real model to be off.
    return len(chances) > 0 and all(
        abs(errors @ weights) <= 3 * np.sqrt(variances @ weights**2) + 0.03 * np.abs(weights).sum()
        for weights in (np.ones(len(chances)), chances - chances.mean())
    )


Matrix: TypeAlias = tuple[list[Label], list[Profile]]


def _named_after_classes(classes: Sequence[Label], columns: Sequence[Profile]) -> Iterator[Matrix]:
    spellings = Spellings(classes)
    numbers = [each for each in columns if each.is_numeric and each.n_present]
    # A thousand numbered features are not worth stacking.
    numbers = [each for each in numbers if spellings.are_texts or each.is_output or each.lies_within(0, 100)]
    families: dict[tuple[Words, Words], dict[Label, Profile]] = {}
    for column in numbers:
        for label, before, after in mentions(column.name, spellings):
            families.setdefault((before, after), {}).setdefault(label, column)
    for around, family in families.items():
        if len(family) > 1 and family.keys() >= set(classes) and any(each.kind == "number" for each in family.values()):
            if spellings.are_texts and not _sum_to_one(family):
                family = _with_absent_classes(family, numbers)
            labels = sorted(family)
            is_one_a_class = len(labels) == len(classes) and (spellings.are_texts or len(labels) > 2)
            # `discount_cat` and `discount_dog` are features, whatever their range.
            are_scores = all(each.is_output or (each.is_share and not any(around)) for each in family.values())
            if _sum_to_one(family) or (is_one_a_class and are_scores):
                yield labels, [family[label] for label in labels]


def _with_absent_classes(family: dict[Label, Profile], numbers: Sequence[Profile]) -> dict[Label, Profile]:
    """The scores of classes that no row has are named like the others, and bring their sum to 1."""
    label, column = next(iter(family.items()))
    before, _, after = column.name.partition(str(label))
    alike: dict[Label, Profile] = {
        each.name.removeprefix(before).removesuffix(after): each
        for each in numbers
        if each.name.startswith(before) and each.name.endswith(after) and each.is_share
    }
    others = {name: each for name, each in alike.items() if each not in family.values()}
    for extra in (others, *({name: each} for name, each in list(others.items())[:FEW_CLASSES])):
        if _sum_to_one(whole := {**family, **extra}):
            return whole
    return family


def _sum_to_one(family: Mapping[Label, Profile]) -> bool:
    return sum_to_one(np.column_stack([column.sample for column in family.values()]))


def _vectors(classes: Sequence[Label], columns: Sequence[Profile]) -> Iterator[Matrix]:
    # Nothing tells the order in which a vector has classes that are text.
    for column in () if isinstance(classes[0], str) else columns:
        width = column.sample.shape[1] if column.sample.ndim == 2 else 0
        labels = range(width) if set(classes) <= set(range(width)) else classes
        if width == len(labels) > 1 and (column.is_output or sum_to_one(column.sample)):
            yield list(labels), [column]


def _same_scale(search: OutputSearch) -> Iterator[Output]:
    truth = search.truth
    for column in search.columns:
        is_predicted = column.says(PREDICTION)
        if not (column.holds("amounts") or (is_predicted and column.n_distinct < 2 and column.kind != "text")):
            continue
        if (column.says(PROBABILITY) and not truth.says(PROBABILITY)) or _are_classes(truth, column):
            continue
        agreement = _concordance(truth, column)
        if agreement > SOME_AGREEMENT or is_predicted or column.names_a_model:
            is_declared = is_predicted or (column.is_output and agreement > CLOSE_AGREEMENT)
            yield Output(
                search.made.field, [column], is_declared, agreement > SOME_AGREEMENT, agreement > CLOSE_AGREEMENT
            )


def _concordance(first: Profile, second: Profile) -> float:
    """Lin's, which is 1 only for equal values; 0 if the two may be unrelated."""
    if second.sample.ndim > 1:
        return 0.0
    one, other = complete(first.sample, second.sample)
    if significance(one, other) < RELATED and correlation(one, other) < 0.9:
        return 0.0
    return float(1 - np.mean((one - other) ** 2) / (one.var() + other.var() + (one.mean() - other.mean()) ** 2))


def _are_classes(truth: Profile, predicted: Profile) -> bool:
    """Whole numbers that often match exactly, and whose misses are no nearer than chance would put them."""
    if not (truth.labels and predicted.labels):
        return False
    one, other = complete(truth.sample, predicted.sample)
    misses = np.abs(one - other)[one != other]
    if len(misses) > 0.7 * len(one) and max(truth.n_distinct, predicted.n_distinct) >= ORDERED_CLASSES:
        return False
    return truth.n_distinct < ORDERED_CLASSES or len(misses) < 4 or bool(misses.mean() > 0.9 * one.std())


def _numbered(search: OutputSearch) -> Iterator[tuple[list[float], list[Profile], Floats]]:
    """Columns whose names differ by one number: those numbers in order, the columns, and each row's steps."""
    families: dict[Words, dict[float, Profile]] = {}
    for column in search.families:
        numbers = [word for word in column.words if word[-1].isdigit()]
        if len(numbers) == 1 and column.is_numeric and column.n_present:
            stem = tuple(word for word in column.words if word not in numbers)
            families.setdefault(stem, {})[abs(float(numbers[0]))] = column
    for family in families.values():
        if 1 < len(family) <= 100:
            columns = [family[number] for number in sorted(family)]
            yield sorted(family), columns, np.diff([column.sample for column in columns], axis=0)


def _quantiles(search: OutputSearch) -> Iterator[Output]:
    for numbers, columns, steps in _numbered(search):
        levels = numbers if numbers[-1] < 1 else [number / 100 for number in numbers]
        is_named = numbers[-1] < 1 or (columns[0].says(search.made.names) and numbers[-1] > 50)
        if is_named and levels[0] > 0 and levels[-1] < 1 and np.mean(steps >= 0) > 0.8:
            agreement = _concordance(search.truth, columns[len(columns) // 2])
            is_related = agreement > SOME_AGREEMENT
            yield Output(search.made.field, columns, True, is_related, is_related, options={"quantiles": levels})


def _survival_curves(search: OutputSearch) -> Iterator[Output]:
    for times, columns, steps in _numbered(search):
        if all(each.is_share for each in columns) and not (steps > PROBABILITY_SLACK).any():
            is_related = _lateness(search, columns[len(columns) // 2]) > RELATED
            yield Output(search.made.field, columns, True, is_related, is_close=True, options={"times": times})


def _lateness(search: OutputSearch, column: Profile) -> float:
    """How clearly the column rises with the time of the event. Censored rows do not count."""
    assert search.event
    seen = search.event.sample == np.nanmax(search.event.sample)
    return significance(column.sample[seen], search.truth.sample[seen])


def _order(search: OutputSearch) -> Iterator[Output]:
    """Scores that should rise with the truth or, as risks, fall with the time of an event."""
    are_risks = search.made.relation == "risks"
    for column in search.columns:
        if column.holds("amounts"):
            evidence = -_lateness(search, column) if are_risks else significance(column.sample, search.truth.sample)
            is_reversed = column.says(search.made.reversed_names)
            is_doubtful = evidence < (RELATED if is_reversed else -RELATED)
            is_declared = search.declares(column) or column.says_only(search.made.reversed_names)
            # A probability that is not called a risk may be a classifier's, and the time one of its features.
            is_telling = not (are_risks and column.is_share) or column.says(search.made.names)
            is_related = is_telling and abs(evidence) > RELATED
            yield Output(search.made.field, [column], is_declared, is_related, is_doubtful=is_doubtful)


def _clusters(search: OutputSearch) -> Iterator[Output]:
    """A column that is named so, or predictions that match the classes only under other names."""
    truth = search.truth
    for column in search.columns:
        is_named = column.says(search.made.names)
        if (
            column.holds("classes")
            and column.n_distinct > 1
            and (is_named or (column.is_output and column.kind != "text"))
        ):
            one, other = complete(truth.codes, column.codes)
            renamed = _best_renaming(one, other)
            guessed = _best_renaming(one, np.zeros_like(one))
            is_related = renamed - guessed > 0.4 * (1 - guessed) and len(one) > 4 * column.n_distinct
            if is_named:
                yield Output(search.made.field, [column], is_declared=True, is_related=is_related)
            elif is_related and np.mean(truth.codes == column.codes_in(truth.labels)) < renamed - 0.3:
                # Classes that a tool has numbered look the same, so only numbers that are mixed up tell for sure.
                is_sure = truth.kind == "integer" and truth.n_distinct == column.n_distinct > 2
                yield Output(search.made.field, [column], True, True, is_close=is_sure, is_doubtful=not is_sure)


def _best_renaming(classes: Floats, clusters: Floats) -> float:
    """The accuracy of calling each cluster after its commonest class."""
    if not len(classes):
        return 0.0
    examples, pairs = kinds(clusters, classes)
    commonest = np.zeros(int(clusters.max()) + 1)
    np.maximum.at(commonest, clusters[examples].astype(np.intp), np.bincount(pairs))
    return float(commonest.sum() / len(classes))


FINDERS: dict[Relation, Callable[[OutputSearch], Iterator[Output]]] = {
    "same_classes": _same_classes,
    "class_scores": _class_scores,
    "same_scale": _same_scale,
    "quantiles": _quantiles,
    "order": _order,
    "risks": _order,
    "survival_curves": _survival_curves,
    "clusters": _clusters,
}
