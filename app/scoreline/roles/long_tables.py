"""Recognises a table with a row for each model and case, whose rows would count as fresh evidence if pooled."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import combinations
from typing import NamedTuple

import numpy as np

from scoreline.core.arrays import Ints, kinds
from scoreline.core.columns import Column
from scoreline.core.errors import quote, quote_some
from scoreline.core.limits import MODELS
from scoreline.core.names import vocabulary, words
from scoreline.roles.profiles import FEWEST_UNITS, profile_of

MODEL = vocabulary(
    "model models method algorithm algo estimator classifier regressor learner forecaster ranker predictor system "
    "variant variable version arm approach architecture config checkpoint experiment llm wflow"
)
BESIDE_MODEL = vocabulary("name id type key label")
"""With any other word, as in `car_model` or `payment_method`, the column is a feature."""

MOST_KEYS = 4
MOST_TRIED = 6
FEWEST_ROWS_A_CASE = 1.5
POSITION = "position"


class LongTable(NamedTuple):
    model_by: str
    pair_by: dict[str, Column]

    def __str__(self) -> str:
        return f"The table has a row for each {quote(self.model_by)} and {quote_some(self.pair_by)}"


def may_name_models(name: str) -> bool:
    spelled = set(words(name))
    return not MODEL.isdisjoint(spelled) and spelled <= MODEL | BESIDE_MODEL


def has_several_models(column: Column) -> bool:
    return column.is_flat and column.missing is None and 1 < len(column.factors[0]) <= MODELS.most


def long_table(columns: Mapping[str, Column], truths: Sequence[Column] | None) -> LongTable | None:
    """The name says which column may hold the models. The cases must then recur, with the same `truths`.

    Scores that were computed elsewhere have none. There every model must have every case, equally often.
    """
    flat = {name: column for name, column in columns.items() if column.is_flat}
    for name in filter(may_name_models, flat):
        if not has_several_models(flat[name]) or any(len(each) != len(flat[name]) for each in truths or ()):
            continue
        models = flat[name].factors[1]
        refuted: list[set[str]] = []
        for keys in _keys({other: each for other, each in flat.items() if other != name}, models, truths or ()):
            # That a column agrees says nothing if it never varies, or is itself a key.
            is_telling = truths is None or any(each.varies and each not in keys.values() for each in truths)
            if not is_telling or any(each <= keys.keys() for each in refuted):
                continue
            firsts, cases = kinds(*(each.values for each in keys.values()))
            counts = np.bincount(kinds(cases, models)[1])
            has_samples = counts.min() == counts.max() and any(_is_id(*key) for key in keys.items())
            if len(counts) < FEWEST_ROWS_A_CASE * len(firsts) or not (counts.max() == 1 or has_samples):
                continue
            if truths is None and len(firsts) < FEWEST_UNITS:
                continue
            if all(
                np.array_equal(each.values, each.take(firsts[cases]).values, equal_nan=True) for each in truths or ()
            ):
                return LongTable(name, keys)
            # A further key would only set apart the rows that disagree.
            refuted += [set(keys)] * bool(counts.max() == 1)
    return None


def _is_id(name: str, column: Column) -> bool:
    profile = profile_of(name, column, np.arange(1))
    return profile.is_named_as_key and profile.may_be_unit


def _keys(columns: Mapping[str, Column], models: Ints, truths: Sequence[Column]) -> Iterator[dict[str, Column]]:
    """Few columns before many; then the order of the rows; and last an id alone, which may have several samples."""
    usable = (name for name, each in columns.items() if each.missing is None and each.values.dtype.kind != "f")
    sizes = {name: len(columns[name].factors[0]) for name in usable}
    recurring = [name for name, size in sizes.items() if size > 1 and size * FEWEST_ROWS_A_CASE <= len(models)]
    tried = sorted(recurring, key=lambda name: -sizes[name])[:MOST_TRIED]
    rows = np.bincount(models)
    for count in range(1, MOST_KEYS + 1):
        for names in combinations(tried, count):
            if np.prod([float(sizes[name]) for name in names]) >= rows.max():
                yield {name: columns[name] for name in names}
    # Two samples that are sorted by class agree row by row without being the same cases.
    flat = (each.values for each in truths if each.is_flat)
    if rows.min() == rows.max() and any(
        np.count_nonzero(np.diff(each[models == 0])) >= len(np.unique(each)) for each in flat
    ):
        places = np.empty(len(models), np.int64)
        places[np.argsort(models, kind="stable")] = np.arange(len(models)) % rows[0]
        yield {POSITION: Column(places)}
    yield from ({name: columns[name]} for name in tried if sizes[name] < rows.max())
