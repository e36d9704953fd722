"""What a column's name and values say about it, before it is set beside any other."""

import re
from collections.abc import Mapping, Sequence, Set
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from scoreline.core.arrays import EXACT_INTEGERS, Bools, Floats, Ints, Label
from scoreline.core.caching import cached_property
from scoreline.core.columns import Column
from scoreline.core.engine.task import Kind, Values
from scoreline.core.names import LOGIT, PREDICTION, PROBABILITY, SCORE, Words, vocabulary, words
from scoreline.core.tasks.classification.score_names import PROBABILITY_SLACK
from scoreline.readers.spelling import UNIT, Notation
from scoreline.readers.times import DATE

TRUTH = vocabulary(
    "true truth ytrue groundtruth gt actual actuals gold obs observed measured istwert ist réel observé observado"
)
USUALLY_TRUTH = vocabulary("y label labels target targets class outcome response reference real test")
"""At the end of a name, or before one of `FILLERS`. A feature may be called so too."""

FILLERS = vocabulary("id ids idx index name value values text encoded")
MODEL_NAMES = vocabulary(
    "model baseline naive champion challenger xgb xgboost lgb lgbm lightgbm catboost gbm rf svm knn ridge lasso "
    "logreg arima ets theta prophet mlp lstm bert ensemble"
)
VERSIONS = vocabulary("old new prod production current previous candidate legacy")
OUTCOME = vocabulary("err error errors resid residual residuals diff correct incorrect wrong misclassified loss ape")
SIDE_RESULT = OUTCOME | vocabulary("lower upper lo hi std se threshold ms")
IDENTIFIER = vocabulary("id uid uuid index idx row nr no number key unnamed")
SUBJECT = vocabulary(
    "patient subject participant person user customer client account household member session series store sku "
    "speaker author student prompt question"
)
CATEGORY = vocabulary("region country state class category type segment group fold label model channel")
TIME = vocabulary("time timestamp ts ds date datetime epoch at")
PERIOD = vocabulary("day week month period step t")
KEY_WORDS = IDENTIFIER | SUBJECT | TIME | PERIOD
BIRTH = vocabulary("birth birthdate birthday born dob")

SAMPLED_ROWS = 2000
SAMPLED_CELLS = 4_000_000
MOST_LABELS = 1000
FEW_VALUES = 50
MOST_GRADES = 11
FEWEST_UNITS = 10
FEWEST_NAMELESS_UNITS = 100
"""More than an age, a state or another ordinary category has values."""

RECENT = 1.2e9, 2.1e9
"""The Unix times of 2008 to 2036. Amounts seldom all lie in so narrow a range."""

KINDS: dict[str, Kind] = {"b": "boolean", "i": "integer", "u": "integer", "f": "number", "M": "time"}
TIMESTAMP = re.compile(r"\d{4}-\d\d-\d\d([T ]\d\d:\d\d(:\d\d(\.\d+)?)?(Z|[+-]\d\d(:?\d\d)?)?)?")
ANY_NOTATION = Notation(".", groups=True)
"""Which mark is which hardly changes how a column goes with the others."""


def sampled_rows(rows: int, columns: int) -> Ints:
    """At random, since tables are often sorted, or repeat a pattern."""
    size = min(rows, SAMPLED_ROWS, max(SAMPLED_CELLS // max(columns, 1), 50))
    return np.arange(rows) if size == rows else np.sort(np.random.default_rng(0).choice(rows, size, replace=False))


@dataclass(frozen=True, eq=False)
class Profile:
    name: str
    kind: Kind
    sample: Floats
    """The same rows of every column, with NaN for a missing cell. Text is numbered in order; lists are a matrix."""

    n_present: int = 0
    n_distinct: int = 0
    least: Any = None
    greatest: Any = None
    values: Sequence[Any] = ()
    """The distinct ones in order, when they are few."""

    is_dated: bool = False
    """Whether its text spells dates."""

    hint: str = ""
    """A word that is known to describe it, and that counts as part of its name."""

    @cached_property
    def words(self) -> Words:
        return words(f"{self.hint} {self.name}" if self.hint else self.name)

    def says(self, vocabulary: Set[str]) -> bool:
        return not vocabulary.isdisjoint(self.words)

    def says_only(self, vocabulary: frozenset[str], fillers: frozenset[str] = frozenset()) -> bool:
        """`query_id` names a query, and `query_length` does not."""
        return self.says(vocabulary) and set(self.words) <= vocabulary | fillers | FILLERS | IDENTIFIER

    @cached_property
    def is_output(self) -> bool:
        """Whether its name says that it is a prediction or a score."""
        # `true_score` is a truth, and `prob_true` the score of a class.
        is_score = (self.says(SCORE - {"p"}) or (self.words[:1] == ("p",) and not self.holds("flags"))) and (
            not self.says(TRUTH) or (self.says(PROBABILITY) and self.words[-1] == "true")
        )
        return (is_score or self.says(PREDICTION)) and not self.says(SIDE_RESULT)

    @property
    def names_a_model(self) -> bool:
        spelled = {word for word in self.words if not word.isdigit()}
        return self.says(MODEL_NAMES) or bool(spelled and spelled <= VERSIONS)

    @property
    def is_predicted(self) -> bool:
        """Whether that name leaves no doubt. A `score` may be a credit score."""
        return self.is_output and (self.says(PREDICTION | LOGIT) or self.words[:2] == ("y", "score"))

    @cached_property
    def truth_points(self) -> float:
        """How surely its name says that it is the truth."""
        if self.is_output or self.says(SIDE_RESULT):
            return 0
        if self.says(TRUTH):
            return 6 if self.words == ("y", "true") else 3
        if self.name == "Label":
            # PyCaret 2 calls its prediction so.
            return 0.5
        return 2 * any(word in USUALLY_TRUTH for word in [word for word in self.words if word not in FILLERS][-1:])

    @cached_property
    def is_named_as_key(self) -> bool:
        if self.kind not in ("integer", "text") or self.truth_points or self.is_output:
            return False
        return self.is_index or self.words[-1] in IDENTIFIER or self.says_only(SUBJECT)

    @property
    def is_index(self) -> bool:
        """Whether it has no name of its own, as when pandas saves its index."""
        return self.words[:1] in ((), ("unnamed",)) or self.name in ("index", "__index_level_0__")

    @cached_property
    def is_identifier(self) -> bool:
        """A row number or an id, which measures nothing and makes no groups."""
        if self.is_named_as_key:
            return self.n_distinct > self.n_present / 2
        is_measure = self.truth_points or self.is_output or self.says({"rank"})
        if is_measure or self.is_dated or not 2 < self.n_distinct == self.n_present:
            return False
        if self.kind != "integer":
            return self.kind == "text"
        is_numbering = self.greatest - self.least + 1 == self.n_distinct
        return is_numbering or (self.n_distinct > FEW_VALUES and bool((np.diff(self.sample) > 0).all()))

    @cached_property
    def is_time(self) -> bool:
        """Dates, timestamps or Unix times."""
        if self.kind not in ("integer", "number") or not self.n_distinct:
            return self.kind == "time" or self.is_dated
        is_recent = any(self.lies_within(RECENT[0] * unit, RECENT[1] * unit) for unit in (1, 1e3))
        return bool(self.least > 3e8 if self.says(TIME) else is_recent and not self.says(IDENTIFIER | {"phone"}))

    @cached_property
    def may_be_output(self) -> bool:
        return self.truth_points < 2 and not (self.says(SIDE_RESULT) or self.is_identifier or self.is_time)

    @property
    def may_order_rows(self) -> bool:
        """A time, or a number that counts periods. A bare `time` or `month` must rise, or it is a feature."""
        if self.is_time:
            return not self.says(BIRTH)
        if self.kind not in ("integer", "number") or not self.says_only(TIME | PERIOD):
            return False
        rises = bool(np.count_nonzero(np.diff(self.sample) < 0) < len(self.sample) / 20)
        return rises or self.says({"date", "ds", "day", "week"})

    @property
    def may_be_unit(self) -> bool:
        """Whether it could say whose each row is. Only the errors can settle that for a column with no telling name."""
        if self.kind not in ("integer", "text") or self.is_time or self.truth_points or self.is_output:
            return False
        if self.says(CATEGORY | SIDE_RESULT):
            return False
        return self.n_distinct >= (FEWEST_UNITS if self.is_named_as_key else FEWEST_NAMELESS_UNITS)

    @cached_property
    def is_numeric(self) -> bool:
        return self.kind in ("number", "integer") and not (self.is_identifier or self.is_named_as_key or self.is_time)

    @cached_property
    def labels(self) -> Sequence[Label]:
        return self.values if self.kind in ("integer", "boolean", "text") else ()

    def lies_within(self, least: float, greatest: float) -> bool:
        return bool(least <= self.least and self.greatest <= greatest)

    @property
    def is_share(self) -> bool:
        return self.lies_within(-PROBABILITY_SLACK, 1 + PROBABILITY_SLACK)

    def holds(self, values: Values) -> bool:
        match values:
            case "classes":
                return bool(self.labels) and not (self.is_identifier or self.is_named_as_key or self.is_time)
            case "amounts":
                return self.is_numeric and self.n_distinct > 2
            case "numbers":
                return self.is_numeric or self.kind == "boolean"
            case "grades":
                is_whole = self.kind in ("integer", "boolean") and self.holds("classes")
                return is_whole and 2 <= self.n_distinct <= MOST_GRADES and self.greatest <= MOST_GRADES
            case "flags":
                return self.n_distinct == 2 and self.kind != "number" and not self.is_time
            case "keys":
                return self.kind in ("integer", "text") and 0 < self.n_distinct <= self.n_present / 2
            case "ratings":
                return self.holds("classes") or (self.kind == "number" and self.n_distinct > 1)
            case "few_numbers":
                return self.holds("numbers") and 0 < self.n_present <= len(self.sample) / 2
            case "times":
                return self.may_order_rows
            case "coordinates":
                return self.holds("amounts") and (self.kind == "number" or self.n_distinct > 2 * MOST_GRADES)

    @cached_property
    def present(self) -> Bools:
        missing = np.isnan(self.sample)
        return ~(missing if missing.ndim == 1 else np.asarray(missing.any(axis=1)))

    @cached_property
    def codes(self) -> Floats:
        """Each row's place in `labels`."""
        if self.kind == "text":
            return self.sample
        return np.where(self.present, np.searchsorted(np.array(self.labels, float), self.sample), np.nan)

    def codes_in(self, labels: Sequence[Label]) -> Floats:
        """Each row's place in another column's labels; -1 where they lack it."""
        places = {label: place for place, label in enumerate(labels)}
        own = np.array([*(places.get(label, -1) for label in self.labels), np.nan])
        return np.asarray(own[np.nan_to_num(self.codes, nan=-1).astype(np.intp)])


def may_be_id_or_time(name: str, column: Column) -> bool:
    """From the name and one cell, which spares most columns a profile."""
    if not len(column) or not column.is_flat:
        return False
    is_fraction = column.values.dtype.kind == "f" and column.values[0].item() % 1 > 0
    telling = TIME | PERIOD if is_fraction else KEY_WORDS
    if column.values.dtype.kind == "M" or not words(name) or not telling.isdisjoint(words(name)):
        return True
    if column.texts is not None:
        return 2 * len(column.texts) > len(column) or any(
            text[:1].isdigit() or DATE.match(text) for text in column.texts[-3:]
        )
    return bool(column.values[0 if column.missing is None else column.missing.argmin()] > RECENT[0])


def profile_of(name: str, column: Column | None, rows: Ints) -> Profile:
    """Its counts are of the whole column, and its sample is of `rows`. None is a column that cannot be read."""
    if column is None or column.values.dtype.kind not in KINDS:
        return Profile(name, "other", np.full(len(rows), np.nan))
    if not column.is_flat:
        is_matrix = column.values.ndim == 2 and column.texts is None and 0 < column.values.shape[1] <= MOST_LABELS
        n_missing = 0 if column.missing is None else int(column.rows_with(column.missing).sum())
        sample = _sample(column, rows) if is_matrix else np.full(len(rows), np.nan)
        return Profile(name, "list", sample, len(column) - n_missing)
    present = np.sort(column.values if column.missing is None else column.values[~column.missing])
    distinct = present[np.append(True, present[1:] != present[:-1])[: len(present)]]
    profile = Profile(name, KINDS[distinct.dtype.kind], _sample(column, rows), len(present), len(distinct))
    if not len(distinct):
        return profile if column.texts is None else replace(profile, kind="text")
    if column.texts is not None:
        return _of_texts(profile, [column.texts[code] for code in distinct.tolist()], distinct)
    kind = profile.kind
    if kind == "number" and _are_whole(distinct[:FEW_VALUES]) and _are_whole(distinct):
        kind = "integer"
        distinct = distinct.astype(np.int64)
    least, greatest = _plain(distinct[[0, -1]])
    are_few = len(distinct) <= (FEW_VALUES if kind == "number" else MOST_LABELS)
    return replace(profile, kind=kind, least=least, greatest=greatest, values=_plain(distinct) if are_few else ())


def profiles_of(columns: Mapping[str, Column]) -> list[Profile]:
    """For columns that are a sample already."""
    return [profile_of(name, column, np.arange(len(column))) for name, column in columns.items()]


def _of_texts(profile: Profile, texts: list[str], codes: NDArray[Any]) -> Profile:
    profile = replace(profile, kind="text", is_dated=all(map(DATE.match, texts[-3:])))
    if all(map(TIMESTAMP.fullmatch, texts)):
        profile = replace(profile, kind="time", least=min(texts), greatest=max(texts))
    if len(texts) > MOST_LABELS:
        return profile
    places = np.argsort(sorted(range(len(texts)), key=texts.__getitem__))
    sample = np.append(places, np.nan)[np.searchsorted(codes, profile.sample)]
    return replace(profile, values=sorted(texts), sample=sample)


def as_numbers(profile: Profile, column: Column, rows: Ints) -> Profile:
    """A stray word, a mark as in 5,116 or a unit leaves numbers as text. They count as numbers, as in scoring."""
    if profile.kind != "text" or column.texts is None:
        return profile
    cells = [column.texts[code] for code in column.values[rows[profile.present]].tolist()]
    numbers = [ANY_NOTATION.standard(UNIT.sub("", cell).strip()) or "nan" for cell in cells]
    strays = numbers.count("nan")
    has_marks = any(
        number != cell or "." in cell for number, cell in zip(numbers, cells, strict=True) if number != "nan"
    )
    if strays > max(len(cells) / 10, 1) or 2 * strays >= len(cells):
        return profile
    if not has_marks and not (strays and profile.n_distinct > 2 * MOST_GRADES):
        return profile
    values = np.full(len(rows), np.nan)
    values[profile.present] = np.array(numbers, np.float64) / (100 if "%" in cells[0] else 1)
    amounts = profile_of(profile.name, Column(values, missing=np.isnan(values)), np.arange(len(values)))
    return replace(amounts, n_present=profile.n_present, n_distinct=profile.n_distinct)


def _sample(column: Column, rows: Ints) -> Floats:
    values = column.values[rows].astype(np.float64)
    values[~np.isfinite(values) if column.missing is None else column.missing[rows] | ~np.isfinite(values)] = np.nan
    return values


def _are_whole(values: Floats) -> bool:
    return bool(((np.abs(values) < EXACT_INTEGERS) & (np.floor(values) == values)).all())


def _plain(values: NDArray[Any]) -> list[Any]:
    return list(np.datetime_as_string(values, timezone="UTC").tolist() if values.dtype.kind == "M" else values.tolist())


def complete(first: Floats, second: Floats) -> tuple[Floats, Floats]:
    """The rows in which neither is missing."""
    rows = ~np.isnan(first + (second if second.ndim == 1 else second.sum(axis=1)))
    return first[rows], second[rows]


def correlation(first: Floats, second: Floats) -> float:
    first, second = complete(first, second)
    if len(first) < 2:
        return 0.0
    first = first - first.mean()
    second = second - second.mean()
    return float(np.nan_to_num(first @ second / np.sqrt((first @ first) * (second @ second))))


def significance(first: Floats, second: Floats) -> float:
    """Their correlation, in standard errors of that of unrelated columns."""
    return correlation(first, second) * float(np.sqrt(np.count_nonzero(~np.isnan(first + second))))
