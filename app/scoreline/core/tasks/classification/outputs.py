"""Finds the columns of a table that could be a classifier's scores for a given truth."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from scoreline.core.arrays import Floats, Label
from scoreline.core.caching import cached_property
from scoreline.core.engine.profiles import Profile, complete, significance
from scoreline.core.engine.recognition import Candidates
from scoreline.core.names import SIDE_RESULT, Words
from scoreline.core.tasks.classification.classes import ROUNDING
from scoreline.core.tasks.classification.plausibility import is_cut, is_highest
from scoreline.core.tasks.classification.score_names import Spellings, class_of_score, mentions, sum_to_one

MISCALIBRATED = 3.0
"""In standard errors."""


@dataclass(frozen=True, eq=False)
class Scores:
    columns: Sequence[Profile]
    values: Floats
    """Flat, or with a column for each of `labels`."""

    labels: Sequence[Label] = ()
    owner: Label | None = None
    """The class that the name of a flat score points to."""

    @property
    def is_flat(self) -> bool:
        return self.values.ndim == 1

    @property
    def is_declared(self) -> bool:
        """Whether it is a model's output by its name or its shape, and so no feature that happens to predict well."""
        return not self.is_flat or self.owner is not None or self.columns[0].is_output

    @property
    def is_telling(self) -> bool:
        """Any other number is taken for a score only beside a truth that is named as such."""
        return self.is_declared or self.is_unit

    @cached_property
    def is_unit(self) -> bool:
        return not ((self.values < -ROUNDING) | (self.values > 1 + ROUNDING)).any()

    def evidence(self, truth: Profile) -> float:
        """How well it predicts the truth, in standard errors. Flat, it is negative if it is the first class's."""
        if self.is_flat:
            return significance(truth.codes, self.values)
        codes, values = complete(truth.codes_in(self.labels), self.values)
        if not len(codes):
            return 0.0
        centred = values - values.mean(axis=0)
        own = centred[np.arange(len(codes)), codes.astype(np.intp)]
        return float(np.nan_to_num(own.sum() / np.sqrt((centred**2).mean() * len(codes))))

    def is_calibrated(self, truth: Profile) -> bool:
        """A feature that the model leans on goes with its scores too, but does not come true as often as they say."""
        if not self.is_unit:
            return False
        codes, values = complete(truth.codes if self.is_flat else truth.codes_in(self.labels), self.values)
        if self.is_flat:
            happened, chances = codes == (self.evidence(truth) >= 0), values
        else:
            happened, chances = codes == values.argmax(axis=1), values.max(axis=1)
        errors, variances = happened - chances, chances * (1 - chances)
        # Real models are a little off, which many rows would show.
        return len(codes) > 0 and all(
            abs(errors @ weights) <= MISCALIBRATED * np.sqrt(variances @ weights**2) + 0.03 * np.abs(weights).sum()
            for weights in (np.ones(len(codes)), chances - chances.mean())
        )

    def decides(self, predicted: Profile, classes: Sequence[Label]) -> bool:
        """Whether a cut of these scores, or the highest of them, gives that column."""
        codes, values = complete(predicted.codes_in(self.labels or classes), self.values)
        if not len(codes) or codes.min() < 0 or codes.min() == codes.max():
            return False
        if self.is_flat:
            return is_cut(codes == 1, values) or is_cut(codes == 0, values)
        return is_cut(codes == 1, values[:, 1]) if len(self.labels) == 2 else is_highest(codes.astype(np.intp), values)

    @property
    def is_confidence(self) -> bool:
        """The probability of whichever class was predicted, as PyCaret gives it, is the score of no class."""
        return self.is_flat and self.is_unit and self.owner is None and not (self.values < 0.5).any()


def scores_for(classes: Sequence[Label], table: Candidates) -> list[Scores]:
    found = [*_named_after_classes(classes, table), *_vectors(classes, table)]
    taken = {column for scores in found for column in scores.columns}
    # A tool that gives probabilities may give the margins behind them too.
    found = [scores for scores in found if scores.is_unit] or found
    for column in table.shortlist if len(classes) == 2 else ():
        if column.is_numeric and column not in taken and not column.truth_clue and not column.says(SIDE_RESULT):
            owner = class_of_score(column.name, None, classes)[0]
            found += (
                [Scores([column], column.sample, owner=owner)] if column.kind == "number" or column.is_amount else []
            )
    return [scores for scores in found if scores.is_telling] or found


def _named_after_classes(classes: Sequence[Label], table: Candidates) -> Iterator[Scores]:
    spellings, families = Spellings(classes), dict[tuple[Words, Words], dict[Label, Profile]]()
    for column in table.columns:
        if column.is_numeric and column.ends[0] is not None:
            for label, before, after in mentions(column.name, spellings):
                families.setdefault((before, after), {}).setdefault(label, column)
    for family in families.values():
        if len(family) > 1 and family.keys() >= set(classes):
            labels = sorted(family)
            columns = [family[label] for label in labels]
            if any(column.kind == "number" for column in columns) and _may_be_scores(columns, spellings.are_texts):
                scores = Scores(columns, np.column_stack([column.sample for column in columns]), labels)
                is_one_a_class = len(labels) == len(classes) and (spellings.are_texts or len(labels) > 2)
                if sum_to_one(scores.values) or (is_one_a_class and (scores.is_unit or columns[0].is_output)):
                    yield scores


def _may_be_scores(columns: Sequence[Profile], are_texts: bool) -> bool:
    """Spares stacking a thousand numbered features."""
    return are_texts or columns[0].is_output or all(0 <= each.ends[0] <= each.ends[1] <= 100 for each in columns)


def _vectors(classes: Sequence[Label], table: Candidates) -> Iterator[Scores]:
    for column in table.shortlist:
        width = column.sample.shape[1] if column.sample.ndim == 2 else 0
        labels = range(width) if set(classes) <= set(range(width)) else classes
        # Nothing tells the order in which a vector has classes that are text.
        fits = width == len(labels) > 1 and not isinstance(classes[0], str) and not column.truth_clue
        if fits and (column.is_output or sum_to_one(column.sample)):
            yield Scores([column], column.sample, list(labels))
